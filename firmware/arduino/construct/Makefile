# Builds with Debian's arduino-mk. `make` gives build-uno/construct.elf and .hex;
# `make upload MONITOR_PORT=/dev/ttyACM0` flashes a board.
BOARD_TAG = uno
TARGET = construct
ARDUINO_DIR ?= /usr/share/arduino
# Debian's Arduino core needs this macro, which its avr-gcc leaves out in C++.
CPPFLAGS += -DDECIMAL_DIG=__DECIMAL_DIG__

include $(ARDUINO_DIR)/Arduino.mk

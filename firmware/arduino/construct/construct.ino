// Construct's firmware for the Arduino Uno. The protocol is in firmware/protocol.
//
// It uses no heap. A line that is not a whole, valid request changes no pin.

#include <Arduino.h>

const long BAUD = 115200;
const size_t MAX_LINE = 255;
const size_t MAX_ID = 15;
// Pins 0 and 1 carry the serial line itself. 14 to 19 are A0 to A5.
const int FIRST_PIN = 2;
const int LAST_PIN = NUM_DIGITAL_PINS - 1;

static char line[MAX_LINE + 1];
static size_t length = 0;
static bool overflowed = false;
static char id[MAX_ID + 1];

static const char *skipSpaces(const char *at) {
  while (*at == ' ' || *at == '\t') at++;
  return at;
}

// Where the value of `key` starts, or NULL.
static const char *valueOf(const char *key) {
  size_t size = strlen(key);
  for (const char *at = strchr(line, '"'); at; at = strchr(at + 1, '"')) {
    if (strncmp(at + 1, key, size) != 0 || at[size + 1] != '"') continue;
    const char *colon = skipSpaces(at + size + 2);
    if (*colon == ':') return skipSpaces(colon + 1);
  }
  return NULL;
}

// Takes only plain text, which can be echoed in a reply as it is.
static bool readText(const char *key, char *text, size_t most) {
  const char *at = valueOf(key);
  if (!at || *at++ != '"') return false;
  size_t size = 0;
  while (size < most && isprint(at[size]) && at[size] != '"' && at[size] != '\\') size++;
  if (at[size] != '"') return false;
  memcpy(text, at, size);
  text[size] = '\0';
  return true;
}

// A whole number below 1000, or -1.
static int readNumber(const char *key) {
  const char *at = valueOf(key);
  if (!at || !isdigit(*at)) return -1;
  int number = 0;
  for (int digits = 0; digits < 3 && isdigit(*at); digits++) number = number * 10 + (*at++ - '0');
  at = skipSpaces(at);
  return *at == ',' || *at == '}' ? number : -1;
}

// One object with balanced braces: not a line that was cut short, nor two that ran together.
static bool isWhole() {
  const char *at = skipSpaces(line);
  if (*at != '{') return false;
  int depth = 0;
  for (; *at; at++) {
    if (*at == '{') depth++;
    if (*at == '}' && --depth == 0) return *skipSpaces(at + 1) == '\0';
  }
  return false;
}

static void beginReply(bool ok) {
  Serial.print(F("{\"id\":\""));
  Serial.print(id);
  Serial.print(ok ? F("\",\"ok\":true,\"result\":\"") : F("\",\"ok\":false,\"result\":\"\",\"error\":\""));
}

static void endReply() { Serial.println(F("\"}")); }

static void reply(bool ok, const __FlashStringHelper *text) {
  beginReply(ok);
  Serial.print(text);
  endReply();
}

static void describe() {
  beginReply(true);
  Serial.print(F("{\\\"protocol\\\":1,\\\"gpio\\\":["));
  for (int pin = FIRST_PIN; pin <= LAST_PIN; pin++) {
    if (pin != FIRST_PIN) Serial.print(',');
    Serial.print(pin);
  }
  Serial.print(F("],\\\"led_pin\\\":"));
  Serial.print(LED_BUILTIN);
  Serial.print('}');
  endReply();
}

static void gpio(bool write) {
  int pin = readNumber("pin");
  if (pin < FIRST_PIN || pin > LAST_PIN) return reply(false, F("Invalid pin"));
  // A read leaves the pin's direction alone, so looking at a relay does not drop it.
  if (!write) return reply(true, digitalRead(pin) ? F("1") : F("0"));
  int value = readNumber("value");
  if (value != 0 && value != 1) return reply(false, F("Invalid value"));
  // The level comes before the direction, or an active-low relay would see a pulse.
  digitalWrite(pin, value);
  pinMode(pin, OUTPUT);
  reply(true, F("done"));
}

static void handleLine() {
  char command[16];
  if (!readText("id", id, MAX_ID)) id[0] = '\0';
  if (overflowed) return reply(false, F("Line too long"));
  if (!isWhole() || !readText("cmd", command, sizeof command - 1)) return reply(false, F("Malformed request"));
  if (strcmp(command, "ping") == 0) return reply(true, F("pong"));
  if (strcmp(command, "capabilities") == 0) return describe();
  if (strcmp(command, "gpio_read") == 0) return gpio(false);
  if (strcmp(command, "gpio_write") == 0) return gpio(true);
  reply(false, F("Unknown command"));
}

void setup() {
  Serial.begin(BAUD);
  // The blank line ends whatever was being sent when the board was reset.
  Serial.println();
  Serial.println(F("{\"event\":\"boot\"}"));
}

void loop() {
  int received = Serial.read();
  if (received < 0) return;
  if (received == '\n' || received == '\r') {
    line[length] = '\0';
    if (length > 0) handleLine();
    length = 0;
    overflowed = false;
  } else if (length < MAX_LINE) {
    line[length++] = received;
  } else {
    overflowed = true;
  }
}

//! The header of the Raspberry Pi that the node runs on, by BCM number.
//!
//! No pin is held or reset between calls, so a level lasts through a restart of the node.

use construct_base::{Result, fault};
use construct_mesh::async_trait;
use rppal::gpio::{Error, Gpio, Level, Mode, Pin};

use super::Driver;

pub(super) struct Pi(Gpio);

impl Pi {
    pub fn open() -> Result<Self> {
        Gpio::new().map(Self).map_err(|error| match error {
            Error::UnknownModel => fault!(Unavailable, "this machine is not a Raspberry Pi; try the `virtual` board"),
            Error::PermissionDenied(path) => fault!(Unavailable, "may not open {path}; add this user to group gpio"),
            error => fault!(Unavailable, "cannot open the Pi's pins: {error}"),
        })
    }

    fn pin(&self, number: u8) -> Result<Pin> {
        let pin = self.0.get(number).map_err(|error| fault!(Failed, "cannot use pin {number}: {error}"))?;
        match pin.mode() {
            Mode::Input | Mode::Output | Mode::Null => Ok(pin),
            mode => Err(fault!(Failed, "pin {number} serves I2C, SPI or a UART ({mode}); free it in config.txt")),
        }
    }
}

#[async_trait]
impl Driver for Pi {
    /// 0 and 1 belong to the HAT EEPROM.
    fn pins(&self) -> Vec<u8> {
        (2..=27).collect()
    }

    fn outputs(&self) -> Vec<(u8, bool)> {
        let pins = self.pins().into_iter().filter_map(|number| self.0.get(number).ok());
        pins.filter(|pin| pin.mode() == Mode::Output).map(|pin| (pin.pin(), pin.read() == Level::High)).collect()
    }

    async fn read(&mut self, pin: u8) -> Result<bool> {
        let pin = self.pin(pin)?;
        if pin.mode() != Mode::Null {
            return Ok(pin.read() == Level::High);
        }
        // On a Pi 5 a pin has no function, and cannot be read, until it is given one.
        let mut input = pin.into_input();
        input.set_reset_on_drop(false);
        Ok(input.is_high())
    }

    async fn write(&mut self, pin: u8, high: bool) -> Result<()> {
        let pin = self.pin(pin)?;
        let mut output = if high { pin.into_output_high() } else { pin.into_output_low() };
        output.set_reset_on_drop(false);
        Ok(())
    }
}

//! Hosts in network namespaces of their own, on a bridge that touches no other network. Needs root.

use std::ffi::OsStr;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::succeed;

pub struct Network {
    /// The first holds the bridge.
    namespaces: Vec<String>,
}

#[derive(Clone)]
pub struct Host(String);

fn ip(arguments: &str) {
    succeed(Command::new("ip").args(arguments.split(' ')));
}

impl Network {
    pub fn create() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let switch = format!("construct-{}-{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        ip(&format!("netns add {switch}"));
        let network = Self { namespaces: vec![switch.clone()] };
        ip(&format!("-n {switch} link add name switch up type bridge"));
        network
    }

    /// Adds a host at 10.77.0.`number`.
    pub fn host(&mut self, number: u8) -> Host {
        let switch = self.namespaces[0].clone();
        let name = format!("{switch}-{number}");
        ip(&format!("netns add {name}"));
        self.namespaces.push(name.clone());
        ip(&format!("-n {switch} link add name port{number} up master switch type veth peer name eth0 netns {name}"));
        ip(&format!("-n {name} link set lo up"));
        ip(&format!("-n {name} link set eth0 up"));
        let host = Host(name);
        host.move_to(number);
        host
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        for namespace in &self.namespaces {
            Command::new("ip").args(["netns", "delete", namespace]).status().ok();
        }
    }
}

impl Host {
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("ip");
        command.args(["netns", "exec", &self.0]).arg(program);
        command
    }

    /// Replaces the host's address, as a new DHCP lease does.
    pub fn move_to(&self, number: u8) {
        ip(&format!("-n {} address flush dev eth0", self.0));
        ip(&format!("-n {} address add 10.77.0.{number}/24 dev eth0", self.0));
    }
}

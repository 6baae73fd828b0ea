//! Our Uno firmware, running in simavr with its serial line on a pseudo-terminal.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{Receiver, channel};

use crate::{PATIENCE, Process, project, succeed};

pub struct Uno {
    pub port: String,
    process: Process,
    lines: Receiver<String>,
    changes: Vec<(u8, u8)>,
}

fn built() -> &'static PathBuf {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = crate::target().join("uno");
        let objects = format!("OBJDIR={}", folder.display());
        succeed(Command::new("make").arg(objects).current_dir(project("firmware/arduino/construct")));
        let mut compile = Command::new("cc");
        compile.arg("-O2").arg(project("tests/rigs/simboard.c")).arg("-o").arg(folder.join("simboard"));
        succeed(compile.args(["-lsimavr", "-lelf", "-lutil"]));
        folder
    })
}

impl Uno {
    pub fn plug_in() -> Self {
        let mut command = Command::new(built().join("simboard"));
        command.arg(built().join("construct.elf")).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = Process(command.spawn().unwrap());
        let (output, (sender, lines)) = (BufReader::new(process.0.stdout.take().unwrap()), channel());
        std::thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        let port = lines.iter().find_map(|line| line.strip_prefix("pty ").map(str::to_owned)).unwrap();
        Self { port, process, lines, changes: Vec::new() }
    }

    /// Once the simulator has answered, every earlier change of a pin has been seen.
    fn tell(&mut self, order: &str) {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{order}").unwrap();
        loop {
            match self.lines.recv_timeout(PATIENCE).unwrap().split(' ').collect::<Vec<_>>()[..] {
                ["ok"] => return,
                ["pin", pin, level] => self.changes.push((pin.parse().unwrap(), level.parse().unwrap())),
                ref other => panic!("the simulator said {other:?}"),
            }
        }
    }

    /// Applies a level to a pin from outside.
    pub fn drive(&mut self, pin: u8, level: u8) {
        self.tell(&format!("pin {pin} {level}"));
    }

    pub fn reset(&mut self) {
        self.tell("reset");
    }

    /// Every level that a pin has changed to, in order. It starts low.
    pub fn trace(&mut self, pin: u8) -> Vec<u8> {
        self.tell("adc 5 0");
        self.changes.iter().filter(|(changed, _)| *changed == pin).map(|(_, level)| *level).collect()
    }
}

//! Tests of `paimon-sql` as a process, through pipes.
//!
//! The shell needs a terminal, and is tested in the counterpart suite.
#![cfg(test)]

mod config;
mod crashes;
#[cfg(unix)]
mod descriptors;
mod formats;
mod ingest;
mod pipes;
mod print;
mod races;
mod scripts;
mod slt_engine;
mod streaming;
mod usage;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

/// The working folder of the processes of one test.
struct Folder(TempDir);

#[derive(Debug)]
struct Ended {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = Command::new(env!("CARGO_BIN_EXE_paimon-sql"));
        command
            .args(arguments)
            .current_dir(&self.0)
            .env("XDG_CONFIG_HOME", self.0.path())
            .env("TZ", "UTC");
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.spawn().unwrap()
    }

    fn run(&self, arguments: &[&str]) -> Ended {
        wait(self.spawn(arguments))
    }

    fn run_with_input(&self, arguments: &[&str], input: &str) -> Ended {
        let mut child = self.spawn(arguments);
        send(&mut child, input);
        wait(child)
    }

    /// The output of statements that must succeed.
    fn print(&self, format: &str, sql: &str) -> String {
        let ended = self.run(&["--format", format, "-c", sql]);
        assert_eq!(ended.status, 0, "{ended:?}");
        ended.stdout
    }
}

fn send(child: &mut Child, text: &str) {
    child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(text.as_bytes())
        .unwrap();
}

fn wait(child: Child) -> Ended {
    let output = child.wait_with_output().unwrap();
    Ended {
        status: output.status.code().expect("ended by a signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

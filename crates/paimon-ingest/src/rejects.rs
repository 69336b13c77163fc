//! The file that takes bad events, one JSON object each.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::error::Failure;
use crate::source::{Chunk, Message};
use crate::{Error, Result};

pub struct Rejects {
    path: PathBuf,
    file: File,
    is_synced: bool,
}

impl Rejects {
    pub fn open(path: PathBuf, inputs: &[PathBuf]) -> Result<Self> {
        let mut inputs = inputs.iter().flat_map(|input| input.canonicalize());
        if path
            .canonicalize()
            .is_ok_and(|path| inputs.any(|input| input == path))
        {
            return Err(Failure::RejectsAreInput(path).into());
        }
        match File::options().create(true).append(true).open(&path) {
            Ok(file) => Ok(Self {
                path,
                file,
                is_synced: true,
            }),
            Err(cause) => Err(Failure::Rejects { path, cause }.into()),
        }
    }

    pub fn add(&mut self, chunk: &Chunk, message: &Message, error: &Error) -> Result<()> {
        let start = message.key.as_ref().unwrap_or(&message.value).start;
        let record = serde_json::json!({
            "input": &*chunk.name,
            "line": message.line,
            "error": error.to_string(),
            "event": String::from_utf8_lossy(&chunk.bytes[start..message.value.end]),
        });
        self.is_synced = false;
        let written = self.file.write_all(format!("{record}\n").as_bytes());
        self.checked(written)
    }

    /// Call it before a commit, which moves the position past these events.
    pub fn sync(&mut self) -> Result<()> {
        if self.is_synced {
            return Ok(());
        }
        let synced = match self.file.sync_data() {
            // A pipe or a terminal has nothing to sync.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Ok(()),
            other => other,
        };
        self.is_synced = true;
        self.checked(synced)
    }

    fn checked(&self, result: io::Result<()>) -> Result<()> {
        let path = self.path.clone();
        Ok(result.map_err(|cause| Failure::Rejects { path, cause })?)
    }
}

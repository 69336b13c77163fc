//! Where messages come from. A source knows nothing of their format, nor of tables.

mod file;
mod lines;

use std::ops::Range;
use std::sync::Arc;

pub use file::Files;

use crate::{Mark, Position, Result};

/// A longer message is a bad event.
pub const MAX_MESSAGE_BYTES: usize = 32 << 20;

/// Runs on a thread of its own, and so may block.
pub trait Source: Send {
    /// Makes the next read start after `resume`. Some tables may already have messages up to
    /// `furthest`, so each message in between must come with the mark that it had before.
    fn seek(&mut self, resume: Position, furthest: Position);

    /// The next messages, of which there may be none for now. `None` is the end.
    fn read(&mut self) -> Result<Option<Chunk>>;
}

#[derive(Debug)]
pub struct Chunk {
    /// What users call the stream, such as a file's path.
    pub name: Arc<str>,
    pub bytes: Vec<u8>,
    pub messages: Vec<Message>,
    /// How much the source has beyond this chunk, if it can tell.
    pub bytes_behind: Option<u64>,
}

/// Its ranges are in the bytes of its chunk.
#[derive(Debug)]
pub struct Message {
    pub key: Option<Range<usize>>,
    pub value: Range<usize>,
    /// Whether the message passed [`MAX_MESSAGE_BYTES`], so that `value` is only its start.
    pub oversized: bool,
    /// By which users find the message in the stream.
    pub line: u64,
    pub mark: Option<Mark>,
}

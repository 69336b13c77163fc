//! Cuts bytes into one message per line, and keeps count of all that it has passed.

use std::io::{self, ErrorKind, Read};
use std::mem;
use std::ops::Range;
use std::sync::Arc;

use crc32fast::Hasher;
use serde::de::IgnoredAny;

use super::{Chunk, MAX_MESSAGE_BYTES, Message};
use crate::Mark;

/// The part of a file by which it is told from others.
pub const START_BYTES: usize = 64 << 10;
const READ_BYTES: usize = 256 << 10;
const OVERSIZED_EXCERPT: usize = 1 << 10;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// What is known of the bytes before some place in a stream.
#[derive(Clone, Default)]
pub struct Passed {
    pub offset: u64,
    lines: u64,
    start: Hasher,
    whole: Hasher,
}

impl Passed {
    pub fn add(&mut self, bytes: &[u8]) {
        let room = (START_BYTES as u64).saturating_sub(self.offset) as usize;
        if room > 0 {
            self.start.update(&bytes[..room.min(bytes.len())]);
        }
        self.whole.update(bytes);
        self.lines += memchr::memchr_iter(b'\n', bytes).count() as u64;
        self.offset += bytes.len() as u64;
    }

    /// The CRC-32 of the start in the high half, and that of all bytes in the low half.
    pub fn fingerprint(&self) -> u64 {
        u64::from(self.start.clone().finalize()) << 32 | u64::from(self.whole.clone().finalize())
    }
}

pub struct Lines {
    pub name: Arc<str>,
    /// `None` if the bytes can't be read again.
    stream: Option<Arc<str>>,
    passed: Passed,
    /// The line that has not ended yet.
    unfinished: Vec<u8>,
    /// The start of that line, once it is too long to be held.
    oversized: Option<Vec<u8>>,
}

impl Lines {
    pub fn new(name: Arc<str>, stream: Option<Arc<str>>, passed: Passed) -> Self {
        Self {
            name,
            stream,
            passed,
            unfinished: Vec::new(),
            oversized: None,
        }
    }

    /// The number of bytes that have been read.
    pub fn offset(&self) -> u64 {
        self.passed.offset + self.unfinished.len() as u64
    }

    pub fn mark(&self) -> Option<Mark> {
        self.stream.clone().map(|stream| Mark {
            stream,
            offset: self.passed.offset,
            fingerprint: self.passed.fingerprint(),
        })
    }

    /// Reads once, and gives the lines that this ends. `None` if there was nothing to read.
    pub fn read(&mut self, reader: &mut dyn Read) -> io::Result<Option<Chunk>> {
        let held = self.unfinished.len();
        self.unfinished.resize(held + READ_BYTES, 0);
        let count = match reader.read(&mut self.unfinished[held..]) {
            Ok(count) => Some(count),
            Err(error) if error.kind() == ErrorKind::Interrupted => None,
            Err(error) => return Err(error),
        };
        self.unfinished.truncate(held + count.unwrap_or(0));
        if count == Some(0) {
            return Ok(None);
        }
        let Some(last) = memchr::memrchr(b'\n', &self.unfinished[held..]) else {
            if self.oversized.is_some() || self.unfinished.len() > MAX_MESSAGE_BYTES {
                let start = || self.unfinished[..OVERSIZED_EXCERPT].to_vec();
                self.oversized = Some(self.oversized.take().unwrap_or_else(start));
                self.passed.add(&mem::take(&mut self.unfinished));
            }
            return Ok(Some(self.chunk(Vec::new())));
        };
        let rest = self.unfinished.split_off(held + last + 1);
        let ended = mem::replace(&mut self.unfinished, rest);
        Ok(Some(self.chunk(ended)))
    }

    /// The last line, if no line feed ended it.
    pub fn finish(&mut self) -> Chunk {
        let last = mem::take(&mut self.unfinished);
        let mut chunk = self.chunk(last);
        if self.oversized.is_some() {
            self.add_line(&mut chunk, 0..0);
        }
        chunk
    }

    /// `bytes` are whole lines.
    pub fn chunk(&mut self, bytes: Vec<u8>) -> Chunk {
        let (mut start, length) = (0, bytes.len());
        let mut chunk = Chunk {
            name: self.name.clone(),
            bytes,
            messages: Vec::new(),
            bytes_behind: None,
        };
        while start < length {
            let feed = memchr::memchr(b'\n', &chunk.bytes[start..length]);
            let end = feed.map_or(length, |at| start + at + 1);
            self.add_line(&mut chunk, start..end);
            start = end;
        }
        chunk
    }

    fn add_line(&mut self, chunk: &mut Chunk, mut range: Range<usize>) {
        let line = self.passed.lines + 1;
        self.passed.add(&chunk.bytes[range.clone()]);
        // Files that were joined have one in the middle.
        if chunk.bytes[range.clone()].starts_with(BYTE_ORDER_MARK) {
            range.start += BYTE_ORDER_MARK.len();
        }
        range.end = range.start + chunk.bytes[range.clone()].trim_ascii_end().len();
        let oversized = self.oversized.is_some() || range.len() > MAX_MESSAGE_BYTES;
        if let Some(start) = self.oversized.take() {
            range = chunk.bytes.len()..chunk.bytes.len() + start.len();
            chunk.bytes.extend(start);
        } else if oversized {
            range.end = range.start + OVERSIZED_EXCERPT;
        }
        if range.is_empty() {
            return;
        }
        let tab = key_length(&chunk.bytes[range.clone()]).map(|length| range.start + length);
        chunk.messages.push(Message {
            key: tab.map(|tab| range.start..tab),
            value: tab.map_or(range.start, |tab| tab + 1)..range.end,
            oversized,
            line,
            mark: self.mark(),
        });
    }
}

/// Kafka's console consumer prints a message's key before it, with a tab between them.
fn key_length(line: &[u8]) -> Option<usize> {
    let tab = memchr::memchr(b'\t', line)?;
    let is_json = serde_json::from_slice::<IgnoredAny>(&line[..tab]).is_ok();
    is_json.then_some(tab)
}

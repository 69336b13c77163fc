//! Files of one message per line, standard input, and a file that grows and is rotated.
//!
//! A file is known by its content, not its path. It is the stream whose stored fingerprint its
//! first bytes have, and otherwise a new one.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use super::lines::{Lines, Passed, START_BYTES};
use super::{Chunk, Source};
use crate::error::Failure;
use crate::{Position, Result};

const POLL_INTERVAL: Duration = Duration::from_millis(25);
const STANDARD_INPUT: &str = "-";

pub struct Files {
    waiting: VecDeque<PathBuf>,
    /// Whether the last file is followed as it grows.
    follows: bool,
    current: Option<Open>,
    resume: Position,
    furthest: Position,
}

struct Open {
    path: PathBuf,
    input: Input,
    lines: Lines,
}

enum Input {
    /// `start` holds the first bytes that were read, to notice when others take their place.
    File {
        file: File,
        start: Vec<u8>,
    },
    Pipe(Box<dyn Read + Send>),
}

impl Files {
    /// Fails if a file is missing, before any is read.
    pub fn new(paths: Vec<PathBuf>, follows: bool) -> Result<Self> {
        for path in paths
            .iter()
            .filter(|path| *path != Path::new(STANDARD_INPUT))
        {
            path.metadata().map_err(unreadable(path))?;
        }
        Ok(Self {
            waiting: paths.into(),
            follows,
            current: None,
            resume: Position::default(),
            furthest: Position::default(),
        })
    }

    /// Whether any input can be read again, and so has a position.
    pub fn has_position(&self) -> bool {
        self.waiting.iter().any(|path| is_file(path))
    }

    fn open(&self, path: &Path) -> io::Result<Open> {
        let (mut name, mut stream, mut passed) = (path.to_string_lossy(), None, Passed::default());
        let input = if path == Path::new(STANDARD_INPUT) {
            name = "standard input".into();
            Input::Pipe(Box::new(io::stdin()))
        } else if is_file(path) {
            let mut file = File::open(path)?;
            let start = start_of(&mut file)?;
            let known = self.recognize(&start);
            if let Some(known) = &known {
                passed = self.pass_applied(&mut file, known)?;
            }
            file.seek(SeekFrom::Start(passed.offset))?;
            stream = Some(known.unwrap_or_else(|| self.new_stream(&start)));
            Input::File { file, start }
        } else {
            Input::Pipe(Box::new(File::open(path)?))
        };
        Ok(Open {
            lines: Lines::new(name.into(), stream, passed),
            path: path.into(),
            input,
        })
    }

    fn recognize(&self, start: &[u8]) -> Option<Arc<str>> {
        let matching = self.furthest.0.iter().filter(|(_, (offset, fingerprint))| {
            let known = start.get(..(*offset).min(START_BYTES as u64) as usize);
            known.is_some_and(|known| u64::from(crc32fast::hash(known)) == fingerprint >> 32)
        });
        let longest = matching.max_by_key(|(_, (offset, _))| *offset);
        longest.map(|(stream, _)| stream.clone())
    }

    /// Named by the first line, so that tables which were fed apart agree on the name.
    fn new_stream(&self, start: &[u8]) -> Arc<str> {
        let line = &start[..memchr::memchr(b'\n', start).unwrap_or(start.len())];
        let prefix = format!("{:08x}-", crc32fast::hash(line));
        let namesakes = self.furthest.0.keys().filter(|it| it.starts_with(&prefix));
        format!("{prefix}{}", namesakes.count()).into()
    }

    /// Checks that what was applied is still the same, and tells where to go on.
    fn pass_applied(&self, file: &mut File, stream: &str) -> io::Result<Passed> {
        let (furthest, fingerprint) = self.furthest.0[stream];
        let mut passed = Passed::default();
        file.rewind()?;
        pass(file, &mut passed, self.resume.offset(stream).unwrap_or(0))?;
        let resumed = passed.clone();
        pass(file, &mut passed, furthest)?;
        if (passed.offset, passed.fingerprint()) != (furthest, fingerprint) {
            return Err(io::Error::other(format!(
                "it starts as a file of which {furthest} bytes were applied, but is shorter or \
                 differs within them; restore those bytes, or apply all of it as another job"
            )));
        }
        Ok(resumed)
    }
}

impl Source for Files {
    fn seek(&mut self, resume: Position, furthest: Position) {
        (self.resume, self.furthest) = (resume, furthest);
    }

    fn read(&mut self) -> Result<Option<Chunk>> {
        let mut open = match self.current.take() {
            Some(open) => open,
            None => match self.waiting.pop_front() {
                Some(path) => self.open(&path).map_err(unreadable(&path))?,
                None => return Ok(None),
            },
        };
        let follows = self.follows && self.waiting.is_empty();
        let follows = follows && matches!(open.input, Input::File { .. });
        if let Some(mut chunk) = open.read(follows).map_err(unreadable(&open.path))? {
            let later = self.waiting.iter().flat_map(|path| path.metadata());
            let later: u64 = later.map(|file| file.len()).sum();
            chunk.bytes_behind = chunk.bytes_behind.map(|own| own + later);
            self.current = Some(open);
            return Ok(Some(chunk));
        }
        let mut last = open.lines.finish();
        last.bytes_behind = self.waiting.is_empty().then_some(0);
        if let Some(end) = open.lines.mark().filter(|end| end.offset > 0) {
            self.resume.advance(&end);
            self.furthest.advance(&end);
        }
        if follows {
            self.waiting.push_back(open.path);
        }
        Ok(Some(last))
    }
}

impl Open {
    /// `None` at the end, which for a followed file is when another has taken its place.
    fn read(&mut self, follows: bool) -> io::Result<Option<Chunk>> {
        let (file, start) = match &mut self.input {
            Input::Pipe(pipe) => return self.lines.read(pipe),
            Input::File { file, start } => (file, start),
        };
        let offset = self.lines.offset();
        // Asked before the read, so that the lines written just before a rotation are still read.
        let mut is_replaced = false;
        if follows {
            if !continues(file, start, offset)? {
                return Ok(None);
            }
            file.seek(SeekFrom::Start(offset))?;
            is_replaced = match File::open(&self.path) {
                // The writer keeps to the old file until it has written to the new one.
                Ok(mut new) => {
                    new.metadata()?.len() > 0 && !continues(&mut new, &mut start.clone(), offset)?
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => false,
                Err(error) => return Err(error),
            };
        }
        let mut chunk = match self.lines.read(file)? {
            Some(chunk) => chunk,
            None if !follows || is_replaced => return Ok(None),
            None => {
                std::thread::sleep(POLL_INTERVAL);
                self.lines.chunk(Vec::new())
            }
        };
        chunk.bytes_behind = Some(file.metadata()?.len().saturating_sub(self.lines.offset()));
        Ok(Some(chunk))
    }
}

/// Whether the file is the one of which `offset` bytes were read. If so, `start` grows with it.
fn continues(file: &mut File, start: &mut Vec<u8>, offset: u64) -> io::Result<bool> {
    let now = start_of(file)?;
    let is_same = now.starts_with(start) && file.metadata()?.len() >= offset;
    // An empty file has no identity yet, so it is opened again once it has one.
    if !is_same || (start.is_empty() && !now.is_empty() && offset == 0) {
        return Ok(false);
    }
    *start = now;
    Ok(true)
}

fn is_file(path: &Path) -> bool {
    path != Path::new(STANDARD_INPUT) && path.is_file()
}

fn start_of(file: &mut File) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(START_BYTES);
    file.rewind()?;
    file.take(START_BYTES as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn pass(file: &mut File, passed: &mut Passed, end: u64) -> io::Result<()> {
    let mut rest = file.take(end.saturating_sub(passed.offset));
    let mut buffer = vec![0; START_BYTES];
    loop {
        match rest.read(&mut buffer)? {
            0 => return Ok(()),
            count => passed.add(&buffer[..count]),
        }
    }
}

fn unreadable(path: &Path) -> impl FnOnce(io::Error) -> Failure + use<> {
    let path = path.to_owned();
    move |cause| Failure::Input { path, cause }
}

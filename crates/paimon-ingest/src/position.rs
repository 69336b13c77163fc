//! How far a source has been read.
//!
//! A source has any number of streams, such as files or the partitions of a topic. Offsets grow
//! within a stream, and nothing is assumed of the order between streams.

use std::collections::BTreeMap;
use std::sync::Arc;

/// The place of one event in its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub(crate) stream: Arc<str>,
    pub(crate) offset: u64,
    /// By which the source knows the stream again, if its name is not enough.
    pub(crate) fingerprint: u64,
}

impl Mark {
    /// Each event of a stream must have a greater offset than the one before it.
    pub fn new(stream: impl Into<Arc<str>>, offset: u64) -> Self {
        Self {
            stream: stream.into(),
            offset,
            fingerprint: 0,
        }
    }
}

/// The last event of each stream, up to which all have been applied.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position(pub(crate) Places);

/// An offset and a fingerprint for each stream. Snapshots store this as JSON.
pub(crate) type Places = BTreeMap<Arc<str>, (u64, u64)>;

impl Position {
    /// `None` if nothing of the stream has been applied.
    pub fn offset(&self, stream: &str) -> Option<u64> {
        self.0.get(stream).map(|(offset, _)| *offset)
    }

    pub(crate) fn covers(&self, mark: &Mark) -> bool {
        self.offset(&mark.stream) >= Some(mark.offset)
    }

    pub(crate) fn advance(&mut self, mark: &Mark) {
        self.raise(&mark.stream, (mark.offset, mark.fingerprint));
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        for (stream, place) in &other.0 {
            self.raise(stream, *place);
        }
    }

    fn raise(&mut self, stream: &Arc<str>, place: (u64, u64)) {
        match self.0.get_mut(stream) {
            Some(known) => *known = place.max(*known),
            None => drop(self.0.insert(stream.clone(), place)),
        }
    }
}

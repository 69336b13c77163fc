//! What a run tells its caller.

use std::time::Duration;

/// How far an [`Ingest`](crate::Ingest) has come.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) applied: u64,
    pub(crate) skipped: u64,
    pub(crate) rejected: u64,
    pub(crate) commits: u64,
    pub(crate) bytes_behind: Option<u64>,
    pub(crate) lag: Option<Duration>,
    pub(crate) notes: Vec<String>,
}

impl Report {
    /// The events that were applied, and are committed once the run has ended well.
    pub fn applied(&self) -> u64 {
        self.applied
    }

    /// The messages that change no row, are of a table that is left out, or were applied before.
    pub fn skipped(&self) -> u64 {
        self.skipped
    }

    /// The events that went to the reject file.
    pub fn rejected(&self) -> u64 {
        self.rejected
    }

    /// The commits that were made, in all tables.
    pub fn commits(&self) -> u64 {
        self.commits
    }

    /// The input that is still to be read, if that is known.
    pub fn bytes_behind(&self) -> Option<u64> {
        self.bytes_behind
    }

    /// How old the last event was when it was applied, if it told its time.
    pub fn lag(&self) -> Option<Duration> {
        self.lag
    }

    /// What was done to tables since the report before, in words.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

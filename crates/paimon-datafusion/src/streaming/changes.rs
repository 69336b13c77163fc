//! What a [`Follower`](super::Follower) gives an application.

use std::fmt;

use datafusion::arrow::array::RecordBatch;
use paimon_core::Table;
use paimon_format::RowKind as Stored;

use crate::Result;

/// What a row does to a table. It is displayed as Flink's `op` column shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RowKind {
    /// `+I`: a new row, or an upsert.
    Insert,
    /// `-U`: the old row of an update.
    UpdateBefore,
    /// `+U`: the new row of an update.
    UpdateAfter,
    /// `-D`: a deleted row.
    Delete,
}

impl RowKind {
    pub(super) fn from_code(code: i8) -> Self {
        match Stored::from_code(code) {
            Some(Stored::UpdateBefore) => Self::UpdateBefore,
            Some(Stored::UpdateAfter) => Self::UpdateAfter,
            _ if Stored::retracts(code) => Self::Delete,
            _ => Self::Insert,
        }
    }

    pub(super) fn stored(self) -> Stored {
        match self {
            Self::Insert => Stored::Insert,
            Self::UpdateBefore => Stored::UpdateBefore,
            Self::UpdateAfter => Stored::UpdateAfter,
            Self::Delete => Stored::Delete,
        }
    }
}

impl fmt::Display for RowKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.stored().symbol())
    }
}

/// Some changes of a table, in order. One commit may give many of these.
#[derive(Clone, Debug)]
pub struct Changes {
    pub(super) rows: RecordBatch,
    pub(super) kinds: Vec<RowKind>,
    pub(super) position: Option<Position>,
    pub(super) notes: Vec<String>,
}

impl Changes {
    /// The query's columns. There may be no rows.
    pub fn rows(&self) -> &RecordBatch {
        &self.rows
    }

    /// The kind of each row.
    pub fn kinds(&self) -> &[RowKind] {
        &self.kinds
    }

    /// Set at the end of a commit, where a follower can resume.
    pub fn position(&self) -> Option<&Position> {
        self.position.as_ref()
    }

    /// What the user should be told, such as that an overwrite was left out.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }
}

/// A place between two commits of a table.
#[derive(Clone)]
pub struct Position {
    pub(super) table: Table,
    pub(super) next_snapshot: i64,
}

impl Position {
    /// The value of `scan.snapshot-id` with which a follower would go on from here.
    pub fn next_snapshot(&self) -> i64 {
        self.next_snapshot
    }

    /// Records that all changes up to here are dealt with, if the query has a `consumer-id`.
    /// That consumer then resumes here, and earlier snapshots may expire.
    pub async fn acknowledge(&self) -> Result<()> {
        Ok(paimon_core::follow::acknowledge(&self.table, self.next_snapshot).await?)
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut shown = f.debug_struct("Position");
        shown.field("next_snapshot", &self.next_snapshot);
        shown.finish_non_exhaustive()
    }
}

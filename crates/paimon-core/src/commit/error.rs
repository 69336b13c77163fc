use paimon_format::{BinaryRow, BucketId, Snapshot};

use crate::{Error, Table, TableName};

/// Why changes don't fit the table any more, sorted by what their writer can do about it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// The bucket now holds some of our keys with sequence numbers that are not below ours.
    /// Renumber the new files, and redo their compaction and changelog.
    Sequence(BucketId),
    /// The partition's keys were assigned to dynamic buckets anew. Reload the index and re-route.
    HashIndex(BinaryRow),
    /// Files or deletion vectors that we replace or relied on have changed. Redo the work.
    Files(BucketId),
    /// Rows that the statement read have changed. Run it again.
    Rows,
    /// A rollback or a search for orphans may be deleting the new files. Write them all again.
    Unsaved,
}

impl Conflict {
    pub(crate) fn error(self, table: &Table, latest: Option<&Snapshot>) -> Error {
        Error::from(CommitError::Conflict {
            table: table.name().clone(),
            conflicts: vec![self],
            latest: latest.cloned().map(Box::new),
        })
    }
}

/// Nothing was published, unless the outcome is unknown.
#[derive(Debug, thiserror::Error)]
pub enum CommitError {
    #[error(
        "another writer changed `{table}` while this statement ran, and nothing was committed; \
         run it again"
    )]
    Conflict {
        table: TableName,
        conflicts: Vec<Conflict>,
        /// The snapshot on which to base the repaired changes.
        latest: Option<Box<Snapshot>>,
    },

    #[error(
        "`{table}`{} has {existing} buckets, but the write is for {written}; run \
         `CALL sys.rescale` or `INSERT OVERWRITE` first, or set 'bucket' back to {existing}",
        if .partition.is_empty() { String::new() } else { format!(" in partition {partition}") }
    )]
    BucketCount {
        table: TableName,
        partition: String,
        existing: i32,
        written: i32,
    },

    #[error(
        "other writers kept committing to `{table}` first, {attempts} times, and nothing was \
         committed; run the statement again, or raise 'commit.timeout' or 'commit.max-retries'"
    )]
    Contended { table: TableName, attempts: u32 },

    #[error(
        "it is unknown whether the commit to `{table}` took place: {cause}. It did if \
         `{}$snapshots` has a row with commit_user '{user}' (snapshot {id}); look before \
         running the statement again", .table.table
    )]
    OutcomeUnknown {
        table: TableName,
        id: i64,
        user: String,
        cause: Box<Error>,
    },

    #[error(
        "`{table}` was dropped or replaced while this statement ran, and nothing was committed"
    )]
    TableGone { table: TableName },

    #[error(
        "{change} of `{table}` was altered while this statement ran, and nothing was committed; \
         run it again"
    )]
    Redefined { table: TableName, change: String },

    #[error(
        "snapshot {id} of `{table}` was left by a writer that died during a rollback, and nothing \
         was committed; remove it with CALL sys.rollback_to('{table}', snapshot_id => {})", .id - 1
    )]
    Stray { table: TableName, id: i64 },

    #[error(
        "`{table}` uses {feature}, which paimon-sql cannot keep up to date; \
         it can be read here, but change it with Flink or Spark"
    )]
    Unmaintainable { table: TableName, feature: String },

    #[error(
        "another process has committed to `{table}` as '{user}', or the table was rolled back, \
         and nothing was committed; run only one copy of the job, and start it again"
    )]
    Superseded { table: TableName, user: String },

    #[error(
        "it is unknown how far '{user}' has written `{table}`: the job was killed in a commit or \
         the table was rolled back, and the snapshots that would tell have expired; check the \
         table's rows, and start a job of another name from there"
    )]
    PositionLost { table: TableName, user: String },

    #[error(
        "{user:?} cannot be a commit user: it must have 1 to {longest} bytes, \
         without slashes or control characters"
    )]
    InvalidUser { user: String, longest: usize },

    #[error("only partition columns can choose the partitions of `{table}` to replace")]
    NotByPartition { table: TableName },
}

impl Error {
    /// Whether a commit may have been published in spite of this error. If so, delete no file.
    pub fn leaves_outcome_unknown(&self) -> bool {
        matches!(self, Self::Commit(CommitError::OutcomeUnknown { .. }))
    }

    /// Whether another writer got in the way, so that doing the work again can succeed.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Commit(CommitError::Conflict { .. }))
    }
}

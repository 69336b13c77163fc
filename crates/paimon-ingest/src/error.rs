//! The crate's one public error, and its causes.

use std::path::PathBuf;
use std::sync::Arc;

use paimon_core::TableName;

/// The result of applying events.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why ingestion failed. Its text names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Failure>);

impl Error {
    /// Whether one event is at fault, so that those after it could still be applied.
    pub fn is_bad_event(&self) -> bool {
        match &*self.0 {
            Failure::At { cause, .. } => cause.is_bad_event(),
            other => matches!(other, Failure::BadEvent(_)),
        }
    }

    pub(crate) fn at(self, input: &Arc<str>, line: u64) -> Self {
        let (input, cause) = (input.clone(), self);
        match &*cause.0 {
            Failure::BadEvent(_) => Failure::At { input, line, cause }.into(),
            // These are evaluated for many rows at once.
            Failure::Computed { .. } => Failure::Before { input, line, cause }.into(),
            _ => cause,
        }
    }
}

/// A type that `?` turns into an [`Error`]. A blanket `From` would offer these types to users.
macro_rules! causes {
    ($($cause:ty),*) => {$(
        #[doc(hidden)]
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self(Box::new(cause.into()))
            }
        }
    )*};
}

causes!(
    Failure,
    BadEvent,
    arrow::error::ArrowError,
    paimon_core::Error,
    paimon_format::FormatError
);

impl From<paimon_datafusion::Error> for Error {
    fn from(cause: paimon_datafusion::Error) -> Self {
        Failure::Session(cause).into()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    #[error(transparent)]
    BadEvent(#[from] BadEvent),
    #[error("{input}, line {line}: {cause}")]
    At {
        input: Arc<str>,
        line: u64,
        cause: Error,
    },
    #[error("{input}, at or before line {line}: {cause}")]
    Before {
        input: Arc<str>,
        line: u64,
        cause: Error,
    },
    #[error("cannot read {}: {cause}", path.display())]
    Input {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("cannot write rejected events to {}: {cause}", path.display())]
    Rejects {
        path: PathBuf,
        cause: std::io::Error,
    },
    #[error("{} is an input, so it can't take rejected events too; name another file", .0.display())]
    RejectsAreInput(PathBuf),
    #[error("unknown format '{0}'; use debezium-json, canal-json, maxwell-json or json")]
    UnknownFormat(String),
    #[error("a pattern of table names is no regular expression: {0}")]
    Pattern(regex::Error),
    #[error("cannot compute `{column}`: {cause}")]
    Computed {
        column: String,
        cause: paimon_datafusion::Error,
    },
    #[error(
        "`{table}` has the {what} ({stored}), not ({wanted}); leave the key out, or name another table"
    )]
    OtherKey {
        table: TableName,
        what: &'static str,
        stored: String,
        wanted: String,
    },
    #[error("a key or computed column is given for `{0}`, which is not the table being fed")]
    OtherTable(String),
    #[error(
        "the position in `{0}` is unreadable ({1}); feed the events that it lacks as another job"
    )]
    Checkpoint(TableName, serde_json::Error),
    #[error(
        "an earlier call failed or was cancelled; open a new applier and go on from its position"
    )]
    Broken,
    #[error("the thread that reads the input stopped")]
    ReaderStopped,
    #[error(transparent)]
    Json(serde_json::Error),
    #[error(transparent)]
    Arrow(#[from] arrow::error::ArrowError),
    #[error(transparent)]
    Core(#[from] paimon_core::Error),
    #[error(transparent)]
    Format(#[from] paimon_format::FormatError),
    #[error(transparent)]
    Session(#[from] paimon_datafusion::Error),
}

/// What is wrong with one event.
#[derive(Debug, thiserror::Error)]
pub(crate) enum BadEvent {
    #[error("the event is longer than {} MiB", crate::source::MAX_MESSAGE_BYTES >> 20)]
    Oversized,
    #[error("the event is not UTF-8; convert the input")]
    NotUtf8,
    #[error("malformed event: {}; each line must hold one event of the format", located(.0))]
    Malformed(#[from] serde_json::Error),
    #[error("the event has no `{0}`; is the format the right one?")]
    Missing(&'static str),
    #[error("unknown operation '{0}'; is the format the right one?")]
    Operation(String),
    #[error("`{column}` is declared as '{declared}', which is unknown or incomplete")]
    Type { column: String, declared: String },
    #[error("`{column}` holds {value}, which is not encoded as its declared type")]
    Encoding { column: String, value: String },
    #[error(
        "the update has no whole document; set the connector's capture.mode to change_streams_update_full"
    )]
    PartialDocument,
    #[error(
        "the delete has neither `before` nor a key; put each message's key and a tab before it"
    )]
    NamelessDelete,
    #[error(
        "the update leaves out the value of `{0}`; set the source table's REPLICA IDENTITY to FULL"
    )]
    Unavailable(String),
    #[error("the event names no table; apply it to one table instead of a database")]
    NoTable,
    #[error("`{0}` and `{1}` would go to one table; include one, or both if they belong together")]
    TwoSources(String, String),
    #[error("no column of the event has a type or a value, so no table can be created for it")]
    NoValues,
    #[error("the event has no value for the key column `{0}`; names are case-sensitive")]
    NoKeyColumn(String),
    #[error("the event names a column twice")]
    RepeatedColumn,
    #[error(
        "`{0}` is computed, but the event has such a column too; give the computed one another name"
    )]
    Computed(String),
    #[error(
        "`{column}` can't change from {from} to {to}; ALTER the column to a type that holds both"
    )]
    TypeChange {
        column: String,
        from: String,
        to: String,
    },
    #[error(
        "`{column}` is {kind}, which can't hold {value} exactly; {}",
        if *is_key { "a key can't widen, so feed a table whose key has another type" } else { "ALTER the column to a type that can" }
    )]
    Value {
        column: String,
        kind: String,
        value: String,
        is_key: bool,
    },
    #[error(transparent)]
    Schema(paimon_core::catalog::SchemaError),
    #[error("`{0}` can't be NULL, but the event has no value for it")]
    Null(String),
    #[error(
        "the old row has no value for `{0}`, which is needed to find it; have the source send whole old rows"
    )]
    IncompleteOldRow(String),
    #[error(
        "the update has no old row to take out of the aggregates; have the source send whole old rows"
    )]
    NoOldRow,
    #[error("the table can't take this update or delete: {0}")]
    Retraction(String),
    #[error("a truncate must be the only change of its event")]
    MixedTruncate,
}

/// The parser's message with only the column, since its line is always the first.
fn located(error: &serde_json::Error) -> String {
    error
        .to_string()
        .replace(" at line 1 column ", " at column ")
}

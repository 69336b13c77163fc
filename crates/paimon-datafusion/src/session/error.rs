//! Statements that a session refuses as a whole.

use crate::error::Cause;

#[derive(Debug, thiserror::Error)]
pub(crate) enum SessionError {
    #[error("this session is read-only, and the statement would write")]
    ReadOnly,

    #[error("'{key}' = '{value}' is not supported; it can only be {supported}")]
    UnsupportedSetting {
        key: String,
        value: String,
        supported: String,
    },

    #[error("'{key}' cannot be set, because Flink's rules for names and literals always apply")]
    FixedSetting { key: String },

    #[error("EXPLAIN takes a query, or a statement that changes rows")]
    NothingToExplain,

    #[error("EXPLAIN ANALYZE makes no table; analyze the query alone, or an INSERT of it")]
    AnalyzesDefinition,

    #[error("could not start the threads for a deeply nested query: {0}")]
    NoThreads(&'static std::io::Error),

    #[error("a statement set takes only INSERT statements; finish it with END")]
    InStatementSet,

    #[error("a statement set takes no parameters and no ingested rows; finish it with END")]
    ValuesInStatementSet,

    #[error("there is no statement set to end; start one with BEGIN STATEMENT SET")]
    NoStatementSet,
}

impl Cause for SessionError {}

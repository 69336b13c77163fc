use paimon_core::TableName;

use crate::Error;

#[derive(Debug, thiserror::Error)]
pub(super) enum StreamError {
    #[error(
        "a streaming query cannot have {0}, only filters and projections of one table; {remedy}",
        remedy = match .0.as_str() {
            super::shape::AGGREGATION => "insert into a table with 'merge-engine' = 'aggregation' \
                to keep a rollup, or SET 'execution.runtime-mode' = 'batch'",
            _ => "SET 'execution.runtime-mode' = 'batch' to run it once",
        }
    )]
    Unsupported(String),

    #[error(
        "{0} depends on the time or on chance, so the retraction of a row would not match the row; \
         compute it from the table's columns alone"
    )]
    Unrepeatable(String),

    #[error("the query reads no Paimon table that can be followed; run it with `Session::sql`")]
    NothingToFollow,

    #[error(
        "`${0}` cannot be followed with 'streaming-read-overwrite'; follow the table itself instead"
    )]
    OverwriteInLog(String),

    #[error("a streaming INSERT cannot {0}; SET 'execution.runtime-mode' = 'batch' to run it once")]
    Pipe(&'static str),

    #[error("`{from}` can have updates and deletes, which `{to}` cannot take: {reason}")]
    Retractions {
        from: TableName,
        to: TableName,
        reason: &'static str,
    },

    #[error(
        "`{to}` has been fed from `{from}` by another query; SET 'pipeline.name' = '{usual}' to go \
         on from where that one stopped, or set another name to start from the beginning",
        usual = super::pipe::USUAL_NAME
    )]
    OtherQuery { from: TableName, to: TableName },

    #[error(
        "the last commit of '{user}' to `{to}` holds no position of a pipe; \
         SET 'pipeline.name' to a name that no other job uses"
    )]
    NoPosition { user: String, to: TableName },

    #[error(
        "the schema of `{table}` has changed, and the statement no longer fits: {cause}. All \
         earlier changes are committed; alter the target or the statement, and run it again"
    )]
    Outgrown { table: TableName, cause: Error },

    #[error("the rows for `{table}` have the columns ({given}), but must have ({wanted})")]
    Columns {
        table: TableName,
        given: String,
        wanted: String,
    },

    #[error("there are {kinds} row kinds for {rows} rows; give one for each row")]
    Kinds { kinds: usize, rows: usize },
}

impl crate::error::Cause for StreamError {}

//! What can be wrong with a query, apart from its expressions.

use datafusion::sql::sqlparser::tokenizer::Location;

use crate::Error;
use crate::error::Cause;

#[derive(Debug, thiserror::Error)]
pub(super) enum QueryError {
    #[error("{0} is not supported")]
    Unsupported(String),

    #[error("views and subqueries are nested more than {0} deep")]
    TooDeep(usize),

    #[error("the FROM clause has more than {0} tables")]
    TooManyTables(usize),

    #[error("{given} column names are given for `{name}`, which has {columns} columns")]
    ColumnList {
        name: String,
        given: usize,
        columns: usize,
    },

    #[error("column `{column}` appears twice in the column list of `{name}`")]
    RepeatedColumn { name: String, column: String },

    #[error("the sides of {operation} have {left} and {right} columns; they must have as many")]
    Width {
        operation: String,
        left: usize,
        right: usize,
    },

    #[error("row {row} of VALUES has {found} values, but the first has {expected}")]
    RaggedValues {
        row: usize,
        found: usize,
        expected: usize,
    },

    #[error("column {column} of {operation} mixes {types}; CAST them to one type")]
    NoCommonType {
        operation: String,
        column: usize,
        types: String,
    },

    #[error("`{0}` is defined twice in one WITH clause")]
    RepeatedWith(String),

    #[error("window `{0}` is not defined in the WINDOW clause")]
    UnknownWindow(String),

    #[error("SELECT * needs a FROM clause")]
    StarWithoutFrom,

    #[error("`{name}` is neither a table of the FROM clause nor a ROW column{near}")]
    UnknownStar { name: String, near: String },

    #[error(
        "join column `{column}` must appear once on each side, but the {side} has it {count} times"
    )]
    JoinColumn {
        column: String,
        side: &'static str,
        count: usize,
    },

    #[error("UNNEST takes an ARRAY, a MAP or a MULTISET, and not {0}")]
    NotACollection(String),

    #[error("unknown table function `{name}`{near}")]
    UnknownTableFunction { name: String, near: String },

    #[error("{problem}; write {usage}")]
    TimeWindow {
        problem: String,
        usage: &'static str,
    },

    #[error("{0} needs a window with the same arguments in GROUP BY")]
    NoGroupWindow(String),

    #[error("`{0}` is not a Paimon table, so it has no versions")]
    NoVersions(String),

    #[error(
        "`{0}` is not a table, so it takes no OPTIONS hint; put the hint on the table inside it"
    )]
    HintOnView(String),

    #[error("AS OF takes a timestamp, and not {0}")]
    NotATimestamp(String),

    #[error("parameter {0} has no value; bind one to a prepared statement, where it is ? or $1")]
    UnboundParameter(String),

    #[error("the view refers to itself: {0}")]
    ViewCycle(String),

    #[error("view `{view}` can no longer be read: {cause}")]
    BrokenView { view: String, cause: Error },

    #[error("computed column `{column}` of `{table}` cannot be read: {cause}")]
    BrokenColumn {
        table: String,
        column: String,
        cause: Error,
    },
}

impl Cause for QueryError {}

impl QueryError {
    pub(super) fn at(self, location: Location) -> Error {
        Error::from(self).at(location)
    }
}

pub(super) fn unsupported(what: impl ToString) -> Error {
    QueryError::Unsupported(what.to_string()).into()
}

/// Refuses the first of the clauses that is present. DataFusion would pass over some in silence.
pub(super) fn refuse_any<const N: usize>(clauses: [(bool, &str); N]) -> Result<(), Error> {
    match clauses.into_iter().find(|(present, _)| *present) {
        Some((_, clause)) => Err(unsupported(clause)),
        None => Ok(()),
    }
}

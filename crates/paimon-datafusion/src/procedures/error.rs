use paimon_core::TableName;

use super::Procedure;

#[derive(Debug, thiserror::Error)]
pub(super) enum ProcedureError {
    #[error("there is no procedure `{name}` (SHOW PROCEDURES lists them){suggestion}")]
    Unknown { name: String, suggestion: String },

    #[error("procedures are in the database `sys`; write CALL sys.{0}(…)")]
    NotInSys(&'static str),

    #[error("{procedure} has no parameter `{name}`{suggestion}")]
    UnknownParameter {
        procedure: &'static Procedure,
        name: String,
        suggestion: String,
    },

    #[error("{procedure} takes fewer arguments than the {given} given")]
    TooManyArguments {
        procedure: &'static Procedure,
        given: usize,
    },

    #[error("`{name}` is given twice in the call of {procedure}")]
    RepeatedArgument {
        procedure: &'static Procedure,
        name: &'static str,
    },

    #[error("an argument without a name follows a named one in the call of {0}; name it too")]
    UnnamedArgument(&'static Procedure),

    #[error("{procedure} needs a value for `{name}`")]
    MissingArgument {
        procedure: &'static Procedure,
        name: &'static str,
    },

    #[error("`{name}` of sys.{} is '{value}'; give {expected}", .procedure.name)]
    InvalidArgument {
        procedure: &'static Procedure,
        name: &'static str,
        value: String,
        expected: String,
    },

    #[error("sys.{} takes `{}` or `{}`, not both", .procedure.name, .names[0], .names[1])]
    ExclusiveArguments {
        procedure: &'static Procedure,
        names: [&'static str; 2],
    },

    #[error("`{table}` has no snapshot with a {what} {value}; `{}$snapshots` lists those it has", .table.table)]
    NoSuchSnapshot {
        table: TableName,
        what: &'static str,
        value: i64,
    },

    #[error("`{column}` is not a partition column of `{table}`; {}", describe_partitioning(.columns))]
    NotPartitionColumn {
        table: TableName,
        column: String,
        columns: Vec<String>,
    },

    #[error(
        "`*` stands for the {source_columns} columns of the source, but `{table}` has {columns}; list the values"
    )]
    StarMismatch {
        table: TableName,
        columns: usize,
        source_columns: usize,
    },

    #[error("view `{view}` already has the dialect '{dialect}'; use the action 'update'")]
    DialectExists { view: String, dialect: String },

    #[error("view `{view}` has no dialect '{dialect}'; use the action 'add'")]
    NoSuchDialect { view: String, dialect: String },

    #[error("in `{statement}`: {cause}")]
    InStatement {
        statement: String,
        cause: crate::Error,
    },
}

impl crate::error::Cause for ProcedureError {}

fn describe_partitioning(columns: &[String]) -> String {
    match columns {
        [] => "the table has no partitions".into(),
        _ => format!("it is partitioned by {}", columns.join(", ")),
    }
}

use paimon_core::TableName;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ClusterError {
    #[error("the cluster cannot run this statement: {0}; run it without the cluster")]
    CannotShip(String),

    #[error(
        "a task did not answer exactly once, and nothing was committed; run the statement again"
    )]
    Answers,

    #[error(
        "cannot pass a message within the cluster: {0}; make sure that all its processes run the \
         same build of paimon-sql"
    )]
    Message(String),

    #[error(
        "cannot reach the warehouse: `{table}` is not at {location}; every executor must see the \
         warehouse at the same path or URI as the client"
    )]
    Missing { table: TableName, location: String },

    #[error("cannot reach the warehouse, for `{table}` at {location}: {cause}")]
    Unreachable {
        table: TableName,
        location: String,
        cause: Box<paimon_core::Error>,
    },
}

impl crate::error::Cause for ClusterError {}

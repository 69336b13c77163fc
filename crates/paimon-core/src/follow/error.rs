use crate::TableName;

#[derive(Debug, thiserror::Error)]
pub enum FollowError {
    #[error(
        "snapshot {id} of `{table}` has expired before its changes were read; start anew from the \
         table's present state, and set 'consumer-id' to keep unread snapshots"
    )]
    Expired { table: TableName, id: i64 },

    #[error(
        "`{table}` was rolled back, dropped or replaced, so snapshot {id} does not follow on what \
         was read; start anew from the table's present state"
    )]
    Diverged { table: TableName, id: i64 },

    #[error(
        "snapshot {id} of `{table}` was written with another 'changelog-producer', so changes \
         would be lost or repeated; start anew from the table's present state"
    )]
    ProducerChanged { table: TableName, id: i64 },

    #[error(
        "column `{column}` of `{table}` was dropped or changed its type before snapshot {id}; \
         run the query again"
    )]
    ColumnChanged {
        table: TableName,
        column: String,
        id: i64,
    },

    #[error("{what} cannot be followed; {remedy}")]
    Unsupported { what: String, remedy: &'static str },
}

use crate::TableName;

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(
        "two executors changed one bucket of `{table}`, and nothing was committed; \
         make sure that all run the same build of paimon-sql"
    )]
    SharedBucket { table: TableName },

    #[error(
        "column `{column}` of `{table}` is NOT NULL, but a row has no value for it; give it one, \
         or SET 'table.exec.sink.not-null-enforcer' = 'DROP' to leave such rows out"
    )]
    Null { table: TableName, column: String },

    #[error("the default of column `{column}` does not fit its type: {cause}; set another")]
    Default {
        column: String,
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    #[error(
        "column `{column}` is the table's 'rowkind.field' and holds {value}; \
         it must hold '+I', '-U', '+U' or '-D'"
    )]
    RowKind { column: String, value: String },

    #[error("the index of `{table}` names bucket {bucket}, which no dynamic bucket can be")]
    BucketNumber { table: TableName, bucket: i32 },

    #[error(
        "`{table}` has rows that wait for their buckets, which this statement would miss; \
         run CALL sys.compact('{table}') first"
    )]
    Postponed { table: TableName },

    #[error(
        "a key of `{table}` moves to another partition, but 'ignore-delete' would keep its old \
         row too; keep the key in its partition, or turn the option off"
    )]
    MoveIgnored { table: TableName },

    #[error(
        "MERGE is refused on `{table}`, because a row that it inserts would lose to an earlier \
         version of its key, or be combined with it. If that was deleted, give the row a newer \
         sequence value or run CALL sys.compact('{table}') first; otherwise match on the primary \
         key, or use INSERT"
    )]
    InsertOverruled { table: TableName },

    #[error(
        "`{table}` cannot be rescaled; that takes a table whose 'bucket' is positive, or one \
         whose 'bucket' is -2 together with a positive bucket_num"
    )]
    NotRescalable { table: TableName },

    #[error(
        "`{table}` has no primary key, so it cannot take an update or a delete; write to a table \
         with a primary key, or set 'ignore-delete' to keep only new rows"
    )]
    AppendRetraction { table: TableName },

    #[error("rows for `{table}` wait for their commit; commit them before its schema changes")]
    PendingRows { table: TableName },

    #[error(
        "this writer of `{table}` has failed or was cancelled, and may have lost rows; \
         open a new one, and go on from its last commit"
    )]
    Broken { table: TableName },

    #[error(
        "a rollback of `{table}` or sys.remove_orphan_files may have deleted this statement's \
         files while it ran, and nothing was committed; run it again"
    )]
    Unsaved { table: TableName },

    #[error("rows to change lie in a file that `{table}` does not have; nothing was committed")]
    ForeignFile { table: TableName },
}

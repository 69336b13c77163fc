//! Rewrites a bucket's files into fewer and better ones, without changing what it holds.
//!
//! A primary-key bucket is a tree of levels. `universal` picks the runs to merge, `keyed` decides
//! which of their files to rewrite and which only to move, and `rewrite` merges them. That is also
//! where changelogs and deletion vectors come from. An append table only joins its small files.
//!
//! A writer compacts its buckets with [`compact_bucket`] before it commits. [`TableCompaction`] works
//! on a whole table, can also sort it, and commits by itself.

mod append;
mod bucket;
mod changelog;
mod cluster;
mod curve;
mod due;
mod error;
mod expiry;
mod job;
mod keyed;
mod lookup;
mod order;
mod rewrite;
mod table;
mod universal;
mod work;

use std::sync::Arc;

pub(crate) use bucket::Bucket;
pub(crate) use cluster::write_order;
pub use due::due_files;
pub use error::CompactError;
pub use job::{BucketJob, Compactors};
pub use order::{RowOrder, Sorter};
use paimon_format::{BucketId, DataFileMeta, IndexFileMeta, SchemaId, TableSchema};
pub use table::TableCompaction;
use work::Work;

use crate::commit::FileChanges;
use crate::{Result, Table};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Effort {
    /// What the table's options ask for after a write, which is often nothing.
    AsNeeded,
    /// One sorted run at the top level, or no small files, and no deleted rows.
    Full,
}

/// Compacts one bucket, given all its live files and index files. It does not heed `write-only`.
pub async fn compact_bucket(
    table: &Table,
    bucket: &BucketId,
    files: Vec<Arc<DataFileMeta>>,
    indexes: &[IndexFileMeta],
    effort: Effort,
) -> Result<FileChanges> {
    let newest_schema = files.iter().map(|file| file.schema_id).max();
    let table = knowing_schema(table, newest_schema.unwrap_or(0)).await?;
    let bucket = Bucket::new(&table, bucket, files, indexes);
    Work::Compact(effort).run(bucket).await
}

/// A rewrite by an older schema than its files' would drop the columns that were added since.
async fn knowing_schema(table: &Table, id: SchemaId) -> Result<Table> {
    Ok(match id > table.schema().id {
        true => table.with_schema(table.schemas().get(id).await?),
        false => table.clone(),
    })
}

/// Checks the options of record-level expiry and of clustering.
pub fn check_options(schema: &TableSchema) -> Result<()> {
    expiry::Cutoff::new(schema, &schema.options, 0)?;
    cluster::incremental_order(schema, &schema.options).map(drop)
}

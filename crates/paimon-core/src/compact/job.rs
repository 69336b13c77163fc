//! The compaction of one bucket, as a value that another process can run.

use std::sync::Arc;

use async_trait::async_trait;
use paimon_format::{BucketId, DataFileMeta, IndexFileMeta};
use serde::{Deserialize, Serialize};

use super::{Bucket, Effort, RowOrder, Sorter, Work};
use crate::commit::BucketChange;
use crate::{Result, Table};

#[derive(Serialize, Deserialize)]
pub struct BucketJob {
    pub(super) id: BucketId,
    pub(super) total_buckets: i32,
    pub(super) files: Vec<Arc<DataFileMeta>>,
    pub(super) indexes: Vec<IndexFileMeta>,
    pub(super) goal: Goal,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Goal {
    Compact(Effort),
    Cluster(Effort, RowOrder),
    Sort(RowOrder),
}

/// Other processes that run the jobs of a table's compaction.
#[async_trait]
pub trait Compactors: Send + Sync {
    /// The changes of all the jobs, in any order.
    async fn run(&self, table: &Table, jobs: Vec<BucketJob>) -> Result<Vec<BucketChange>>;
}

impl BucketJob {
    /// The size of the bucket.
    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.file_size).sum()
    }

    pub async fn run(self, table: Table, sorter: Sorter) -> Result<BucketChange> {
        let work = match self.goal {
            Goal::Compact(effort) => Work::Compact(effort),
            Goal::Cluster(effort, order) => Work::Cluster(effort, order, sorter),
            Goal::Sort(order) => Work::Sort(order, sorter),
        };
        let bucket = Bucket::new(&table, &self.id, self.files, &self.indexes);
        Ok(BucketChange {
            compact: work.run(bucket).await?,
            bucket: self.id,
            total_buckets: self.total_buckets,
            ..BucketChange::default()
        })
    }
}

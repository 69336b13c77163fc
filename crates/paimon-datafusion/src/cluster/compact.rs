//! Deals the buckets of a compaction out to executors.

use std::cmp::Reverse;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::error::ArrowError;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::common::collect;
use paimon_core::Table;
use paimon_core::commit::{BucketChange, discard};
use paimon_core::compact::{BucketJob, Compactors};

use super::task::{message, message_schema};
use super::{ClusterRun, Task, address_of, messages};
use crate::Result;
use crate::compact::sorter;

/// Spare tasks even out the load, and a lost one costs less.
const TASKS_PER_SLOT: usize = 4;

pub(crate) struct ClusterCompactors {
    pub remote: ClusterRun,
    pub context: Arc<TaskContext>,
}

impl ClusterCompactors {
    async fn deal(&self, table: &Table, mut jobs: Vec<BucketJob>) -> Result<Vec<BucketChange>> {
        if jobs.is_empty() {
            return Ok(Vec::new());
        }
        let address = address_of(table).await?;
        jobs.sort_by_key(|job| Reverse(job.bytes()));
        let count = jobs.len().min(self.remote.slots() * TASKS_PER_SLOT);
        let mut tasks = Vec::new();
        for first in 0..count {
            let dealt = Vec::from_iter(jobs.iter().skip(first).step_by(count));
            tasks.push(vec![message(&dealt)?]);
        }
        let input = MemorySourceConfig::try_new_exec(&tasks, message_schema(), None)?;
        let task = Task::Compact(Box::new(address));
        let answers: Vec<Vec<BucketChange>> = self.remote.run(task, input, &self.context).await?;
        Ok(answers.into_iter().flatten().collect())
    }
}

#[async_trait]
impl Compactors for ClusterCompactors {
    async fn run(
        &self,
        table: &Table,
        jobs: Vec<BucketJob>,
    ) -> paimon_core::Result<Vec<BucketChange>> {
        let changes = self.deal(table, jobs).await;
        changes.map_err(|error| ArrowError::ExternalError(Box::new(error)).into())
    }
}

/// An executor's part.
pub(super) async fn run(
    table: Table,
    input: SendableRecordBatchStream,
    context: Arc<TaskContext>,
) -> Result<Vec<BucketChange>> {
    let mut changes = Vec::new();
    for jobs in messages(&collect(input).await?) {
        for job in jobs.unpack::<Vec<BucketJob>>()? {
            match job.run(table.clone(), sorter(context.clone())).await {
                Ok(change) => changes.push(change),
                Err(error) => {
                    discard(&table, &changes).await;
                    return Err(error.into());
                }
            }
        }
    }
    Ok(changes)
}

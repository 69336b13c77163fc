//! A write on a cluster: executors write shares of its files, and this process commits them.
//!
//! Rows are shuffled so that each bucket has one writer, and sorted back into the statement's
//! order. A task that runs again writes files of new names, and only those of the attempt whose
//! answer arrives are committed. After a conflict all shares are written again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::execute_stream_partitioned;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_core::commit::Backoff;
use paimon_core::write::{OnNull, Share, TableWrite, WriteKind, WriteRequest};
use paimon_core::{Table, TableAddress};
use paimon_format::{BucketMode, Snapshot};
use serde::{Deserialize, Serialize};

use super::changes::{ChangeRules, Changes};
use super::feed::feed_all;
use super::route::shuffled;
use super::sink::input_schema;
use super::{Mode, PoolBudget, Sink};
use crate::Result;
use crate::cluster::{ClusterRun, Plan, Task, Worker, address_of};
use crate::compact::sorter;

/// The most rows that this process sends to the cluster within a plan.
const MOST_FED_BYTES: usize = 64 << 20;

/// What every task of one write is told.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WriteOrder {
    table: TableAddress,
    base: Option<Snapshot>,
    kind: WriteKind,
    on_null: OnNull,
    pub(super) rules: Option<ChangeRules>,
    pub(super) shares: usize,
    /// The columns of the rows, without those that routing adds.
    width: usize,
    owns_buckets: bool,
}

impl Sink {
    /// As [`Self::write`]. If it `feeds` the cluster, `input` can run only in this process.
    pub(super) async fn write_on(
        &self,
        remote: &ClusterRun,
        mut input: Plan,
        feeds: bool,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        if self.table().address().await?.is_none() {
            self.note("the client wrote these rows itself: only it has the table's store".into());
            let rows = execute_stream_partitioned(input, context.clone())?;
            return self.write(rows, context).await;
        }
        if feeds {
            input = match gather(input, context).await? {
                Ok(in_memory) => in_memory,
                Err(too_large) => {
                    self.note(format!(
                        "the client wrote these rows itself: it computed them, and sends at most \
                         {} MiB to the cluster",
                        MOST_FED_BYTES >> 20
                    ));
                    return self.write(too_large, context).await;
                }
            };
        }
        let mut backoff = Backoff::insisting(self.table())?;
        loop {
            let (write, order) = self.order(remote, &input, context).await?;
            if let Err(outdated) = write.check_base().await {
                return self.conclude(Err(outdated)).await.map(|()| 0);
            }
            let order = Arc::new(order);
            let rows = match is_spread(self.table(), &order.rules)? {
                true => input.clone(),
                false => shuffled(input.clone(), &order, self.table(), remote)?,
            };
            let answers = remote.run::<(u64, Share)>(Task::Write(order), rows, context);
            let (counts, shares): (Vec<u64>, Vec<Share>) = answers.await?.into_iter().unzip();
            let written = write.commit_shares(shares).await;
            // Changes must be computed again, by planning their statement anew.
            let is_repeatable = !matches!(self.mode, Mode::Change { .. });
            if !(is_repeatable && written.as_ref().is_err_and(|it| it.is_conflict())) {
                return self.conclude(written).await.map(|()| counts.iter().sum());
            }
            backoff.wait().await?;
        }
    }

    async fn order(
        &self,
        remote: &ClusterRun,
        input: &Plan,
        context: &Arc<TaskContext>,
    ) -> Result<(Arc<TableWrite>, WriteOrder)> {
        let table = self.table();
        let address = address_of(table).await?;
        let (kind, base, rules) = match &self.mode {
            Mode::Change { base, rules } => (
                WriteKind::Change,
                base.as_deref().cloned(),
                Some(rules.clone()),
            ),
            Mode::Overwrite(what) => {
                let kind = WriteKind::Overwrite(what.clone());
                (kind, table.snapshots().latest().await?, None)
            }
            _ => (WriteKind::Insert, table.snapshots().latest().await?, None),
        };
        let mut order = WriteOrder {
            table: address,
            base,
            kind,
            on_null: self.on_null,
            rules,
            shares: input.properties().partitioning.partition_count(),
            width: input.schema().fields().len(),
            owns_buckets: true,
        };
        let write = order.start_on(table.clone(), context).await?;
        let spreads = is_spread(table, &order.rules)?;
        if !spreads {
            order.shares = (remote.slots()).min(write.most_groups().unwrap_or(usize::MAX));
        }
        // An update can move a row of an append table to another share's bucket.
        let may_stray = order.rules.is_some() && !table.schema().has_primary_key();
        order.owns_buckets = order.shares == 1 || !(spreads || may_stray);
        Ok((write, order))
    }
}

/// Whether rows are written wherever they are. All would else go to the table's only bucket.
fn is_spread(table: &Table, rules: &Option<ChangeRules>) -> Result<bool> {
    let schema = table.schema();
    let has_one_bucket =
        schema.bucket_mode()? == BucketMode::Unaware && schema.partition_keys.is_empty();
    Ok(has_one_bucket && rules.is_none())
}

impl WriteOrder {
    pub(crate) async fn start(
        &self,
        worker: &Worker,
        context: &Arc<TaskContext>,
    ) -> Result<(Table, Arc<TableWrite>)> {
        let table = worker.open(&self.table).await?;
        Ok((table.clone(), self.start_on(table, context).await?))
    }

    async fn start_on(&self, table: Table, context: &Arc<TaskContext>) -> Result<Arc<TableWrite>> {
        let write = TableWrite::start(WriteRequest {
            table,
            base: self.base.clone(),
            kind: self.kind.clone(),
            on_null: self.on_null,
            budget: PoolBudget::new(context.memory_pool()),
        });
        Ok(write.await?)
    }

    /// An executor's part: the count of its rows, and their files.
    pub(crate) async fn write(
        &self,
        rows: SendableRecordBatchStream,
        worker: &Worker,
        context: &Arc<TaskContext>,
    ) -> Result<(u64, Share)> {
        let (table, write) = self.start(worker, context).await?;
        write.cluster_with(sorter(context.clone()))?;
        let changes = (self.rules.as_ref())
            .map(|rules| Arc::new(Changes::new(&table, rules, context.memory_pool())));
        let columns = Vec::from_iter(0..self.width);
        let schema = Arc::new(rows.schema().project(&columns)?);
        let rows = rows.map(move |batch| Ok(batch?.project(&columns)?));
        let rows: SendableRecordBatchStream = Box::pin(RecordBatchStreamAdapter::new(schema, rows));
        let written = async {
            let (lanes, count) =
                feed_all(&write, vec![rows], &input_schema(&table), changes).await?;
            Ok::<_, crate::Error>((count, write.share(lanes, self.owns_buckets).await?))
        };
        let written = written.await;
        if written.is_err() {
            write.abort().await;
        }
        written
    }
}

/// The rows of `input` as a scan of memory, or, if they are too many, as streams from their start.
async fn gather(
    input: Plan,
    context: &Arc<TaskContext>,
) -> Result<Result<Plan, Vec<SendableRecordBatchStream>>> {
    let (schema, bytes) = (input.schema(), AtomicUsize::new(0));
    let streams = execute_stream_partitioned(input, context.clone())?;
    let mut streams = Vec::from_iter(streams.into_iter().map(StreamExt::fuse));
    let mut heads = Vec::new();
    for stream in &mut streams {
        let bytes = &bytes;
        heads.push(async move {
            let mut head = Vec::new();
            while bytes.load(Ordering::Relaxed) <= MOST_FED_BYTES
                && let Some(batch) = stream.try_next().await?
            {
                bytes.fetch_add(batch.get_array_memory_size(), Ordering::Relaxed);
                head.push(batch);
            }
            Ok::<_, crate::Error>(head)
        });
    }
    let heads = try_join_all(heads).await?;
    if bytes.into_inner() <= MOST_FED_BYTES {
        let in_memory: Plan = MemorySourceConfig::try_new_exec(&heads, schema, None)?;
        return Ok(Ok(in_memory));
    }
    let whole = heads.into_iter().zip(streams).map(|(head, rest)| {
        let batches = stream::iter(head.into_iter().map(Ok)).chain(rest);
        Box::pin(RecordBatchStreamAdapter::new(schema.clone(), batches))
            as SendableRecordBatchStream
    });
    Ok(Err(whole.collect()))
}

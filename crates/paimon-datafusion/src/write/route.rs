//! Sends each row of a write on a cluster to its share, and keeps the statement's order.
//!
//! A shuffle interleaves its inputs, while the last row of a key must win. So each row carries the
//! number of its partition and its place there, by which its share is sorted.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{
    ArrayRef, AsArray, BooleanArray, Int8Array, RecordBatch, UInt64Array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use datafusion::common::hash_utils::create_hashes;
use datafusion::common::internal_datafusion_err;
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::{Partitioning, PhysicalSortExpr};
use datafusion::physical_plan::repartition::{REPARTITION_RANDOM_STATE, RepartitionExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_core::Table;
use paimon_core::write::TableWrite;
use paimon_format::{BucketId, BucketMode, RowKind};

use super::sink::input_schema;
use super::{WriteOrder, conform};
use crate::Result;
use crate::cluster::{ClusterRun, Plan, Task, TaskExec};

const SHARE: &str = "_SHARE";
const PLACE: &str = "_PLACE";
/// The low bits of a place, which count the rows of one partition.
const ROW_BITS: u32 = 44;

pub(crate) fn routed_schema(rows: &Schema) -> SchemaRef {
    let added = [SHARE, PLACE].map(|name| Arc::new(Field::new(name, DataType::UInt64, false)));
    let fields = rows.fields().iter().cloned().chain(added);
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

/// `rows` with one partition for each share.
pub(super) fn shuffled(
    rows: Plan,
    order: &Arc<WriteOrder>,
    table: &Table,
    remote: &ClusterRun,
) -> Result<Plan> {
    let partitions = rows.properties().partitioning.partition_count();
    if partitions == 1 && order.shares == 1 {
        return Ok(rows);
    }
    // A task sees its partitions numbered from zero, so their true numbers come as data.
    let schema = Arc::new(Schema::new(vec![Field::new(
        PLACE,
        DataType::UInt64,
        false,
    )]));
    let mut starts = Vec::new();
    for partition in 0..partitions as u64 {
        let start = Arc::new(UInt64Array::from(vec![partition << ROW_BITS]));
        starts.push(vec![RecordBatch::try_new(schema.clone(), vec![start])?]);
    }
    let starts: Plan = MemorySourceConfig::try_new_exec(&starts, schema, None)?;
    let width = rows.schema().fields().len();
    let task = Arc::new(Task::Route(order.clone()));
    let routed = TaskExec::plan(task, vec![rows, starts], remote.cluster.worker())?;
    let by_share = Partitioning::Hash(vec![Arc::new(Column::new(SHARE, width))], order.shares);
    let shares = Arc::new(RepartitionExec::try_new(routed, by_share)?);
    if table.schema().bucket_mode()? == BucketMode::Unaware {
        return Ok(shares);
    }
    let by_place = PhysicalSortExpr::new_default(Arc::new(Column::new(PLACE, width + 1)));
    let sorted = SortExec::new([by_place].into(), shares);
    Ok(Arc::new(sorted.with_preserve_partitioning(true)))
}

/// An executor's part: the rows in [`routed_schema`].
pub(crate) async fn route(
    order: Arc<WriteOrder>,
    (table, write): (Table, Arc<TableWrite>),
    rows: SendableRecordBatchStream,
    mut start: SendableRecordBatchStream,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let start = start.try_next().await?;
    let start = start.ok_or_else(|| internal_datafusion_err!("a partition lost its number"))?;
    let is_change = order.rules.is_some();
    let router = Router {
        values: input_schema(&table),
        output: routed_schema(&rows.schema()),
        labels: labels(order.shares)?,
        files: match is_change && !table.schema().has_primary_key() {
            true => write.buckets_of_files().await?,
            false => HashMap::new(),
        },
        next_place: start.column(0).as_primitive::<UInt64Type>().value(0),
        is_change,
        table,
        write,
    };
    Ok(stream::try_unfold((router, rows), next).boxed())
}

type Routing = (Router, SendableRecordBatchStream);

async fn next((mut router, mut rows): Routing) -> Result<Option<(RecordBatch, Routing)>> {
    let Some(batch) = rows.try_next().await? else {
        return Ok(None);
    };
    let routed = router.route(batch).await?;
    Ok(Some((routed, (router, rows))))
}

/// For each share, a value that the shuffle hashes to that partition, so that no two collide.
fn labels(shares: usize) -> Result<Vec<u64>> {
    let count = (shares * 32) as u64;
    let candidates: ArrayRef = Arc::new(UInt64Array::from_iter_values(0..count));
    let mut hashes = vec![0; count as usize];
    let state = REPARTITION_RANDOM_STATE;
    create_hashes(&[candidates], state.random_state(), &mut hashes)?;
    let mut labels = vec![0; shares];
    for (candidate, hash) in (0..).zip(hashes) {
        labels[(hash % shares as u64) as usize] = candidate;
    }
    Ok(labels)
}

struct Router {
    table: Table,
    write: Arc<TableWrite>,
    /// Whether rows have a kind and an identity, as [`super::changes`] describes.
    is_change: bool,
    values: SchemaRef,
    output: SchemaRef,
    labels: Vec<u64>,
    /// Where the files lie whose rows are changed.
    files: HashMap<String, BucketId>,
    next_place: u64,
}

impl Router {
    async fn route(&mut self, batch: RecordBatch) -> Result<RecordBatch> {
        let labels = self.labels_of(&batch).await?;
        let (_, mut columns, rows) = batch.into_parts();
        let first = self.next_place;
        self.next_place += rows as u64;
        columns.push(Arc::new(UInt64Array::from(labels)));
        columns.push(Arc::new(UInt64Array::from_iter_values(
            first..self.next_place,
        )));
        Ok(RecordBatch::try_new(self.output.clone(), columns)?)
    }

    /// A row that changes another goes where that one is, whatever its own values.
    async fn labels_of(&self, batch: &RecordBatch) -> Result<Vec<u64>> {
        let mut values = conform(batch, &self.values)?;
        let extras = &batch.columns()[values.num_columns()..];
        let kinds: Option<&Int8Array> = self.is_change.then(|| extras[0].as_primitive());
        if let Some(kinds) = kinds {
            values = self.with_old_keys(values, kinds, &extras[1..])?;
        }
        let mut labels = vec![0; batch.num_rows()];
        for (group, rows) in self.write.groups(&values, kinds).await? {
            let label = self.label(&group);
            rows.iter().for_each(|&row| labels[row as usize] = label);
        }
        if let Some(kinds) = kinds.filter(|_| !self.files.is_empty()) {
            let names = cast(&extras[1], &DataType::Utf8View)?;
            for ((label, kind), name) in labels.iter_mut().zip(kinds).zip(names.as_string_view()) {
                let name = name.filter(|_| kind != Some(RowKind::Insert as i8));
                if let Some(bucket) = name.and_then(|name| self.files.get(name)) {
                    *label = self.label(bucket);
                }
            }
        }
        Ok(labels)
    }

    fn with_old_keys(
        &self,
        values: RecordBatch,
        kinds: &Int8Array,
        identity: &[ArrayRef],
    ) -> Result<RecordBatch> {
        let is_new = kinds.iter().map(|kind| kind == Some(RowKind::Insert as i8));
        let is_new = BooleanArray::from(Vec::from_iter(is_new));
        let (schema, mut columns, _) = values.into_parts();
        for (name, old) in self.table.schema().primary_keys.iter().zip(identity) {
            let column = &mut columns[schema.index_of(name)?];
            *column = zip(&is_new, &*column, &cast(old, column.data_type())?)?;
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    /// The buckets of a partition go round the shares.
    fn label(&self, group: &BucketId) -> u64 {
        let first = u64::from(crc32fast::hash(group.partition.serialized()));
        let share = (first + u64::from(group.bucket.unsigned_abs())) % self.labels.len() as u64;
        self.labels[share as usize]
    }
}

//! Runs a table's compaction, lending it DataFusion's sort, which spills.

use std::sync::Arc;

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use datafusion::execution::{SessionState, TaskContext};
use datafusion::physical_expr::PhysicalSortExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use datafusion::physical_plan::{ExecutionPlan, SendableRecordBatchStream};
use futures::{StreamExt, TryStreamExt, stream};
use paimon_core::compact::{Compactors, Sorter, TableCompaction};
use paimon_core::write::sort_buckets;
use paimon_core::{BatchStream, Table};
use paimon_format::{BucketMode, Snapshot};
use parking_lot::Mutex;

use crate::Result;
use crate::cluster::{ClusterCompactors, ClusterRun};
use crate::write::PoolBudget;

pub(crate) async fn run(
    table: &Table,
    request: TableCompaction,
    state: &SessionState,
) -> Result<Option<Snapshot>> {
    let sorter = sorter(state.task_ctx());
    match &request.order {
        // Rows in a primary-key file are sorted by key, so an order can only choose their bucket.
        Some(order) if table.schema().bucket_mode()? == BucketMode::Dynamic => {
            let budget = PoolBudget::new(&state.runtime_env().memory_pool);
            Ok(
                sort_buckets(table, request.partitions, order, &sorter, budget)
                    .await?
                    .snapshot,
            )
        }
        _ => {
            let context = state.task_ctx();
            let mut remote = ClusterRun::of(state.config()).await?;
            if remote.is_some() && table.address().await?.is_none() {
                remote = None;
            }
            let others = remote.map(|remote| ClusterCompactors { remote, context });
            let others = others.as_ref().map(|others| others as &dyn Compactors);
            Ok(request.run_on(others, table, &sorter).await?)
        }
    }
}

pub(crate) fn sorter(context: Arc<TaskContext>) -> Sorter {
    Arc::new(move |schema, rows| sort_by_last_column(schema, rows, context.clone()))
}

fn sort_by_last_column(
    schema: SchemaRef,
    rows: BatchStream,
    context: Arc<TaskContext>,
) -> paimon_core::Result<BatchStream> {
    let in_core = |error: DataFusionError| ArrowError::from(error).into();
    let last = schema.fields().len() - 1;
    let by = PhysicalSortExpr::new_default(Arc::new(Column::new(schema.field(last).name(), last)));
    let rows = Arc::new(ReadOnce {
        schema: schema.clone(),
        rows: Mutex::new(Some(rows)),
    });
    let sorted = StreamingTableExec::try_new(schema, vec![rows], None, [], false, None)
        .and_then(|input| SortExec::new([by].into(), Arc::new(input)).execute(0, context));
    Ok(sorted.map_err(in_core)?.map_err(in_core).boxed())
}

struct ReadOnce {
    schema: SchemaRef,
    rows: Mutex<Option<BatchStream>>,
}

impl std::fmt::Debug for ReadOnce {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ReadOnce").finish_non_exhaustive()
    }
}

impl PartitionStream for ReadOnce {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let rows = stream::iter(self.rows.lock().take()).flatten();
        let rows = rows.map_err(|error| DataFusionError::External(error.into()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), rows))
    }
}

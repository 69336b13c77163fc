//! The plan node that runs the plan below it as a job, and fetches the job's partitions.

use std::fmt;
use std::sync::Arc;

use ballista_core::client::BallistaClient;
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::serde::protobuf::{KeyValuePair, PartitionLocation};
use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, Result, internal_datafusion_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::metrics::{
    ExecutionPlanMetricsSet, MetricBuilder, MetricType, MetricsSet,
};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::OnceCell;

use super::link::{Finished, Link};
use crate::error::Cause;
use crate::plan::{Codec, Plan, Subqueries};
use crate::protocol::{FETCH_TRIES, FETCH_WAIT_MILLIS, Job, MESSAGE_BYTES, with_deadlines};

/// It has the partitions and the order of the plan that it stands for.
#[derive(Clone, Debug)]
pub(super) struct ClusterExec {
    pub link: Arc<Link>,
    pub codec: Codec,
    /// Its child, for `EXPLAIN`. It never runs here.
    pub shown: Plan,
    pub prepared: Plan,
    pub settings: Vec<KeyValuePair>,
    pub held_back: Option<String>,
    /// All partitions must come from one run.
    pub job: Arc<OnceCell<Result<Finished, Arc<DataFusionError>>>>,
    pub metrics: ExecutionPlanMetricsSet,
}

impl ClusterExec {
    async fn submit(&self) -> Result<Finished> {
        let job = Job {
            plan: self.codec.encode(&self.prepared, Subqueries::Answered)?,
            settings: self.settings.clone(),
        };
        let count = |name: String, value: usize| {
            let metric = MetricBuilder::new(&self.metrics).with_type(MetricType::Summary);
            metric.global_counter(name).add(value);
        };
        count("plan_bytes".into(), job.plan.len());
        let finished = self.link.run(job).await?;
        for counted in &finished.outcome.counts {
            count(counted.name.clone(), counted.value as usize);
        }
        Ok(finished)
    }

    async fn read(self, partition: usize) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let run = || async { self.submit().await.map_err(Arc::new) };
        let finished = self.job.get_or_init(run).await.as_ref();
        let finished = finished.map_err(|error| DataFusionError::Shared(error.clone()))?;
        // Ballista also lists what a task gave before it had to run again. The last is the one.
        let location = finished.outcome.locations.iter().rfind(|location| {
            let id = location.partition_id.as_ref();
            id.is_some_and(|id| id.partition_id as usize == partition)
        });
        let location =
            location.ok_or_else(|| internal_datafusion_err!("a job lost a partition"))?;
        let batches = fetch(location.clone()).await?;
        let rows = MetricBuilder::new(&self.metrics).output_rows(partition);
        // The closure holds this node, and so keeps the job.
        let conformed = batches.map(move |batch| {
            let batch = conform(batch?, self.schema())?;
            rows.add(batch.num_rows());
            Ok(batch)
        });
        Ok(conformed.boxed())
    }
}

async fn fetch(location: PartitionLocation) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let (layout, file) = (location.layout(), location.file_id);
    let parts = location.executor_meta.zip(location.partition_id);
    let (executor, id) = parts.ok_or_else(|| internal_datafusion_err!("a result has no place"))?;
    let address = format!("{}:{}", executor.host, executor.port);
    let failed = move |cause: String| {
        let address = address.clone();
        DataFusionError::from(Cause::Fetch { address, cause })
    };
    let (host, port) = (executor.host.as_str(), executor.port as u16);
    let (tries, wait) = (FETCH_TRIES, FETCH_WAIT_MILLIS);
    let deadlines = Some(Arc::new(BallistaConfigGrpcEndpoint::new(with_deadlines())));
    let client = BallistaClient::try_new(
        host,
        port,
        MESSAGE_BYTES,
        false,
        deadlines,
        tries,
        wait,
        0,
        0,
    );
    let mut client = client
        .await
        .map_err(|_| failed("it does not answer".into()))?;
    let id = id.into();
    let batches = client.fetch_partition(&executor.id, &id, file, layout, false);
    let batches = batches.await.map_err(|error| failed(error.to_string()))?;
    Ok(batches.map_err(move |it| failed(it.to_string())).boxed())
}

/// A decoded plan loses some of its fields' names and metadata.
fn conform(batch: RecordBatch, schema: SchemaRef) -> Result<RecordBatch> {
    let (_, columns, rows) = batch.into_parts();
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(
        schema, columns, &options,
    )?)
}

impl DisplayAs for ClusterExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: scheduler={}", self.name(), self.link.address)?;
        match &self.held_back {
            Some(reason) => write!(f, ", rest_in_client=[{reason}]"),
            None => Ok(()),
        }
    }
}

impl ExecutionPlan for ClusterExec {
    fn name(&self) -> &str {
        "ClusterExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.shown.properties()
    }

    fn metrics(&self) -> Option<MetricsSet> {
        Some(self.metrics.clone_inner())
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.shown]
    }

    /// No optimizer follows the one that makes this node. A recursive query only resets it.
    fn with_new_children(self: Arc<Self>, _: Vec<Plan>) -> Result<Plan> {
        Ok(self)
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let batches = stream::once(self.clone().read(partition)).try_flatten();
        let batches = RecordBatchStreamAdapter::new(self.schema(), batches.boxed());
        Ok(Box::pin(batches))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}

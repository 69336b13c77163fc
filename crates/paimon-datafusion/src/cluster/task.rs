//! The plan node for what executors do beside queries: routing, writing and compacting.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{LargeBinaryArray, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{DataFusionError, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_core::TableAddress;
use serde::{Deserialize, Serialize};

use super::{Packed, Plan, Worker, compact};
use crate::Result;
use crate::write::{WriteOrder, route, routed_schema};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Task {
    /// Tells each row its share of a write. A second input numbers the partitions of the first.
    Route(Arc<WriteOrder>),
    /// Answers with the files of a share.
    Write(Arc<WriteOrder>),
    /// Takes messages that list buckets, and answers with their changes.
    Compact(Box<TableAddress>),
}

#[derive(Debug)]
pub(crate) struct TaskExec {
    pub task: Arc<Task>,
    inputs: Vec<Plan>,
    worker: Arc<Worker>,
    properties: Arc<PlanProperties>,
}

impl TaskExec {
    pub fn plan(task: Arc<Task>, inputs: Vec<Plan>, worker: &Arc<Worker>) -> Result<Plan> {
        let (schema, first) = match (task.as_ref(), inputs.as_slice()) {
            (Task::Route(_), [rows, _]) => (routed_schema(&rows.schema()), rows),
            (Task::Write(_) | Task::Compact(_), [input]) => (message_schema(), input),
            _ => return Ok(internal_err!("a task has the wrong number of inputs")?),
        };
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(first.properties().partitioning.partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Ok(Arc::new(Self {
            task,
            inputs,
            worker: worker.clone(),
            properties: Arc::new(properties),
        }))
    }
}

pub(super) fn message_schema() -> SchemaRef {
    let message = Field::new("message", DataType::LargeBinary, false);
    Arc::new(Schema::new(vec![message]))
}

pub(super) fn message(value: &impl Serialize) -> Result<RecordBatch> {
    let column = Arc::new(LargeBinaryArray::from_iter_values([Packed::new(value)?.0]));
    Ok(RecordBatch::try_new(message_schema(), vec![column])?)
}

async fn run(
    task: Arc<Task>,
    mut inputs: Vec<SendableRecordBatchStream>,
    worker: Arc<Worker>,
    context: Arc<TaskContext>,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let input = inputs.remove(0);
    let answer = match task.as_ref() {
        Task::Route(order) => {
            let write = order.start(&worker, &context).await?;
            return route(order.clone(), write, input, inputs.remove(0)).await;
        }
        Task::Write(order) => message(&order.write(input, &worker, &context).await?),
        Task::Compact(table) => {
            let table = worker.open(table).await?;
            message(&compact::run(table, input, context).await?)
        }
    };
    Ok(stream::iter([answer]).boxed())
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        match *self.task {
            Task::Route(_) => "PaimonRouteExec",
            Task::Write(_) => "PaimonWriteShareExec",
            Task::Compact(_) => "PaimonCompactExec",
        }
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false; self.inputs.len()]
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<Plan>) -> datafusion::common::Result<Plan> {
        Ok(Self::plan(self.task.clone(), inputs, &self.worker)?)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> datafusion::common::Result<TreeNodeRecursion>,
    ) -> datafusion::common::Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> datafusion::common::Result<SendableRecordBatchStream> {
        let mut inputs = Vec::new();
        for input in &self.inputs {
            inputs.push(input.execute(partition, context.clone())?);
        }
        let batches = run(self.task.clone(), inputs, self.worker.clone(), context);
        let batches = stream::once(batches).try_flatten();
        let batches = batches.map_err(DataFusionError::from).boxed();
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches,
        )))
    }
}

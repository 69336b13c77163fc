//! The plan node that writes its input and commits it. Its one row holds the count of rows.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, UInt64Array};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::common::Result;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::take_function_args;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType, EvaluationType};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties,
    execute_stream_partitioned,
};
use futures::stream;

use super::{Mode, Sink};
use crate::cluster::ClusterRun;

#[derive(Debug)]
pub(crate) struct WriteExec {
    sink: Sink,
    input: Arc<dyn ExecutionPlan>,
    /// The cluster that writes, and whether this process must feed it the input.
    remote: Option<(ClusterRun, bool)>,
    properties: Arc<PlanProperties>,
}

impl WriteExec {
    pub(super) fn new(sink: Sink, input: Arc<dyn ExecutionPlan>) -> Self {
        let schema = Schema::new(vec![Field::new("count", DataType::UInt64, false)]);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(Arc::new(schema)),
            Partitioning::UnknownPartitioning(1),
            EmissionType::Final,
            Boundedness::Bounded,
        );
        Self {
            sink,
            input,
            remote: None,
            properties: Arc::new(properties.with_evaluation_type(EvaluationType::Eager)),
        }
    }

    pub(crate) fn input(&self) -> &Arc<dyn ExecutionPlan> {
        &self.input
    }

    pub(crate) fn writes_rows(&self) -> bool {
        !matches!(self.sink.mode, Mode::Remove(_))
    }

    pub(crate) fn on_cluster(
        &self,
        remote: &ClusterRun,
        input: Arc<dyn ExecutionPlan>,
        feeds: bool,
    ) -> Self {
        Self {
            remote: Some((remote.clone(), feeds)),
            ..Self::new(self.sink.clone(), input)
        }
    }
}

impl DisplayAs for WriteExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = match self.remote {
            None => "",
            Some((_, false)) => ", on=cluster",
            Some((_, true)) => ", on=cluster, input=client",
        };
        write!(f, "{}: {}{place}", self.name(), self.sink)
    }
}

impl ExecutionPlan for WriteExec {
    fn name(&self) -> &str {
        "PaimonWriteExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    /// Keeps the optimizer from dropping an `ORDER BY`, which decides the later row of a key.
    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn with_new_children(
        self: Arc<Self>,
        children: Vec<Arc<dyn ExecutionPlan>>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let [input] = take_function_args(self.name(), children)?;
        Ok(Arc::new(Self {
            remote: self.remote.clone(),
            ..Self::new(self.sink.clone(), input)
        }))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn execute(&self, _: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let (input, remote) = (self.input.clone(), self.remote.clone());
        let (sink, schema) = (self.sink.clone(), self.schema());
        let count = async move {
            let rows = match remote {
                Some((remote, feeds)) => sink.write_on(&remote, input, feeds, &context).await?,
                None => {
                    let inputs = execute_stream_partitioned(input, context.clone())?;
                    sink.write(inputs, &context).await?
                }
            };
            let count = Arc::new(UInt64Array::from(vec![rows]));
            Ok(RecordBatch::try_new(schema, vec![count])?)
        };
        let count = RecordBatchStreamAdapter::new(self.schema(), stream::once(count));
        Ok(Box::pin(count))
    }
}

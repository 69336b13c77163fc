//! Passes a join's build side through, and notes its keys for the scans on the other side.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::filter_pushdown::{FilterDescription, FilterPushdownPhase};
use datafusion::physical_plan::statistics::{ChildStats, StatisticsArgs};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, PlanProperties,
    apply_expression_roots,
};
use futures::{StreamExt, ready, stream};

use super::{Expr, Plan};
use crate::scan::JoinKeys;

#[derive(Clone, Debug)]
pub(super) struct CollectKeysExec {
    input: Plan,
    key: Expr,
    keys: Arc<JoinKeys>,
    /// How many partitions have been run.
    starts: Arc<AtomicUsize>,
}

impl CollectKeysExec {
    pub fn new(input: Plan, key: Expr) -> Self {
        Self {
            keys: Arc::new(JoinKeys::new(input.output_partitioning().partition_count())),
            input,
            key,
            starts: Arc::default(),
        }
    }

    pub fn keys(&self) -> &Arc<JoinKeys> {
        &self.keys
    }
}

impl DisplayAs for CollectKeysExec {
    fn fmt_as(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        match format {
            DisplayFormatType::TreeRender => write!(f, "key={}", self.key),
            _ => write!(f, "CollectKeysExec: key={}", self.key),
        }
    }
}

impl ExecutionPlan for CollectKeysExec {
    fn name(&self) -> &str {
        "CollectKeysExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Expr) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        apply_expression_roots([&self.key], visit)
    }

    fn with_new_children(self: Arc<Self>, mut children: Vec<Plan>) -> Result<Plan> {
        let input = children.pop().unwrap_or_else(|| self.input.clone());
        let partitions = |plan: &Plan| plan.output_partitioning().partition_count();
        if partitions(&input) != partitions(&self.input) {
            self.keys.give_up();
        }
        Ok(Arc::new(Self {
            input,
            ..Self::clone(&self)
        }))
    }

    fn execute(
        &self,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        // In a second run, as of a recursive query, the keys of the first are stale.
        let partitions = self.input.output_partitioning().partition_count();
        if self.starts.fetch_add(1, Ordering::SeqCst) >= partitions {
            self.keys.give_up();
        }
        let (key, keys) = (self.key.clone(), self.keys.clone());
        let mut batches = self.input.execute(partition, context)?;
        let batches = stream::poll_fn(move |task| {
            let next = ready!(batches.poll_next_unpin(task));
            let values = next.as_ref().map(|batch| {
                let batch = batch.as_ref().ok()?;
                key.evaluate(batch).ok()?.into_array(batch.num_rows()).ok()
            });
            match values {
                Some(Some(values)) => keys.add(&values),
                Some(None) => keys.give_up(),
                None => keys.finish_partition(),
            }
            Poll::Ready(next)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(
            self.schema(),
            batches.fuse(),
        )))
    }

    fn child_stats_requests(&self, partition: Option<usize>) -> Vec<ChildStats> {
        vec![ChildStats::At(partition)]
    }

    fn statistics_from_inputs(
        &self,
        inputs: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        Ok(inputs[0].clone())
    }

    fn gather_filters_for_pushdown(
        &self,
        _: FilterPushdownPhase,
        filters: Vec<Expr>,
        _: &ConfigOptions,
    ) -> Result<FilterDescription> {
        FilterDescription::from_children(filters, &self.children())
    }
}

//! A node that passes rows through, and keeps Ballista from changing the plan below it.
//!
//! Ballista optimizes each stage on its own, without knowing what the next one relies on. It
//! would drop a sort that no node of the stage requires, and swap or repartition a join by its
//! inputs' statistics.

use std::fmt;
use std::sync::Arc;

use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::take_function_args;
use datafusion::common::{Result, Statistics};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{Distribution, LexOrdering, OrderingRequirements, PhysicalExpr};
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, InputDistributionRequirements, PlanProperties,
    StatisticsArgs,
};

use super::Plan;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pin {
    /// The input stays in one partition, and in its order.
    Whole,
    /// Each partition stays in its order.
    Sorted,
    /// The input seems small, so that it stays the broadcast side of its join.
    Broadcast,
    /// The input has no statistics, so that its join stays partitioned.
    Partitioned,
}

impl Pin {
    pub const ALL: [Self; 4] = [
        Self::Whole,
        Self::Sorted,
        Self::Broadcast,
        Self::Partitioned,
    ];

    pub fn on(self, input: Plan) -> Plan {
        let order = input.properties().output_ordering().cloned();
        Arc::new(PinnedExec {
            pin: self,
            order: order.filter(|_| matches!(self, Self::Whole | Self::Sorted)),
            input,
        })
    }
}

#[derive(Debug)]
pub(super) struct PinnedExec {
    pub pin: Pin,
    pub input: Plan,
    order: Option<LexOrdering>,
}

impl DisplayAs for PinnedExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.name(), self.pin)
    }
}

impl ExecutionPlan for PinnedExec {
    fn name(&self) -> &str {
        "PinnedExec"
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn input_distribution_requirements(&self) -> InputDistributionRequirements {
        InputDistributionRequirements::new(vec![match self.pin {
            Pin::Whole => Distribution::SinglePartition,
            _ => Distribution::UnspecifiedDistribution,
        }])
    }

    fn required_input_ordering(&self) -> Vec<Option<OrderingRequirements>> {
        vec![self.order.clone().map(Into::into)]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn maintains_input_order(&self) -> Vec<bool> {
        vec![true]
    }

    fn statistics_from_inputs(
        &self,
        _: &[Arc<Statistics>],
        _: &StatisticsArgs,
    ) -> Result<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if self.pin == Pin::Broadcast {
            statistics.total_byte_size = Precision::Inexact(1);
        }
        Ok(Arc::new(statistics))
    }

    fn with_new_children(self: Arc<Self>, children: Vec<Plan>) -> Result<Plan> {
        let [input] = take_function_args(self.name(), children)?;
        let (pin, order) = (self.pin, self.order.clone());
        Ok(Arc::new(Self { pin, input, order }))
    }

    fn execute(&self, index: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        self.input.execute(index, task)
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}

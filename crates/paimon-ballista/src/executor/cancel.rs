//! Stops the plan of a task that was cancelled.
//!
//! Ballista only stops waiting for such a task, whose rows it has spawned another to write.

use std::fmt;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, exec_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use futures::{StreamExt, stream};
use tokio::sync::watch;

use crate::plan::Plan;

/// The stage, whose rows end in an error once the sender is dropped.
pub(super) fn cancellable(stage: Plan) -> Result<(Plan, watch::Sender<()>)> {
    let (sender, alive) = watch::channel(());
    let guarded = |input: &Plan| {
        let (input, alive) = (input.clone(), alive.clone());
        Arc::new(CancelExec { input, alive }) as Plan
    };
    let inputs = stage.children().into_iter().map(guarded).collect();
    Ok((replace_children_if_necessary(stage, inputs)?, sender))
}

#[derive(Debug)]
struct CancelExec {
    input: Plan,
    alive: watch::Receiver<()>,
}

impl ExecutionPlan for CancelExec {
    fn execute(&self, index: usize, task: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let state = (self.input.execute(index, task)?, self.alive.clone());
        let rows = stream::try_unfold(state, |(mut rows, mut alive)| async move {
            let next = tokio::select! {
                biased;
                _ = alive.changed() => return exec_err!("the task was cancelled"),
                next = rows.next() => next.transpose()?,
            };
            Ok(next.map(|batch| (batch, (rows, alive))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), rows)))
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Plan>) -> Result<Plan> {
        let input = inputs.pop().unwrap_or_else(|| self.input.clone());
        let alive = self.alive.clone();
        Ok(Arc::new(Self { input, alive }))
    }

    fn name(&self) -> &str {
        "CancelExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn children(&self) -> Vec<&Plan> {
        vec![&self.input]
    }
}

impl DisplayAs for CancelExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

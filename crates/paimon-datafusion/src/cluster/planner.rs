//! Plans a statement for the cluster, and decides which parts of the plan go there.
//!
//! Each largest part that reads a Paimon table and can travel does. What cannot, such as a scan
//! of the client's files or a function of the application's, runs here with all that is above it.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::source_as_provider;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_optimizer::ensure_requirements::EnsureRequirements;
use datafusion::physical_plan::execution_plan::replace_children_if_necessary;
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};

use super::{ClusterRun, Plan};
use crate::scan::{PaimonTable, ShippedScan};
use crate::write::{Sink, WriteExec};

#[derive(Debug)]
pub(crate) struct ClusterPlanner;

#[async_trait]
impl QueryPlanner for ClusterPlanner {
    async fn create_physical_plan(
        &self,
        plan: &LogicalPlan,
        session: &dyn datafusion::catalog::Session,
    ) -> Result<Plan> {
        let planner = DefaultPhysicalPlanner::default();
        let remote = match touches_table(plan)? {
            true => ClusterRun::of(session.config()).await?,
            false => None,
        };
        let Some(remote) = remote else {
            return planner.create_physical_plan(plan, session).await;
        };
        let state = session.as_any().downcast_ref::<SessionState>();
        let state = state.ok_or_else(|| internal_datafusion_err!("a session has no state"))?;
        let state = state_for(state, remote);
        planner.create_physical_plan(plan, &state).await
    }
}

fn state_for(state: &SessionState, remote: ClusterRun) -> SessionState {
    let mut config = (state.config().clone()).with_extension(Arc::new(remote.clone()));
    *config.options_mut() = ConfigOptions::clone(&remote.options);
    let mut rules: Vec<Arc<dyn PhysicalOptimizerRule + Send + Sync>> = Vec::new();
    for rule in state.physical_optimizers() {
        if rule.name() == EnsureRequirements::new().name() {
            rules.push(Arc::new(Rule::Adapt(remote.clone())));
        }
        rules.push(rule.clone());
    }
    rules.push(Arc::new(Rule::Place(remote)));
    let builder = SessionStateBuilder::new_from_existing(state.clone()).with_config(config);
    builder.with_physical_optimizer_rules(rules).build()
}

fn touches_table(plan: &LogicalPlan) -> Result<bool> {
    let mut found = false;
    plan.apply_with_subqueries(|node| {
        let source = match node {
            LogicalPlan::TableScan(scan) => &scan.source,
            LogicalPlan::Dml(statement) => &statement.target,
            _ => return Ok(TreeNodeRecursion::Continue),
        };
        found |= source_as_provider(source).is_ok_and(|provider| {
            provider.downcast_ref::<PaimonTable>().is_some()
                || provider.downcast_ref::<Sink>().is_some()
        });
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(found)
}

#[derive(Debug)]
enum Rule {
    Adapt(ClusterRun),
    Place(ClusterRun),
}

impl PhysicalOptimizerRule for Rule {
    fn optimize(&self, plan: Plan, _: &ConfigOptions) -> Result<Plan> {
        match self {
            Self::Adapt(remote) => remote.cluster.adapt(plan),
            Self::Place(remote) => place(plan, remote, None),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Adapt(_) => "adapt_to_cluster",
            Self::Place(_) => "place_on_cluster",
        }
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn place(plan: Plan, remote: &ClusterRun, held_back: Option<&str>) -> Result<Plan> {
    let ship = |plan: &Plan| remote.cluster.ship(plan, &remote.options, held_back);
    if let Some(write) = plan.downcast_ref::<WriteExec>()
        && write.writes_rows()
    {
        let input = write.input().clone();
        return Ok(Arc::new(match ship(&input) {
            Ok(_) => write.on_cluster(remote, input, false),
            Err(_) => write.on_cluster(remote, place(input, remote, None)?, true),
        }));
    }
    let is_ours = |node: &Plan| Ok(ShippedScan::has_splits(node) || node.is::<WriteExec>());
    if !plan.exists(is_ours)? {
        return Ok(plan);
    }
    let reason = match plan.name() {
        // These only drive the plan below them.
        "AnalyzeExec" | "PaimonWriteExec" | "ScalarSubqueryExec" => None,
        // The rows come here anyway, so a stage that only moves them would be wasted.
        "CoalescePartitionsExec" | "RepartitionExec" | "SortPreservingMergeExec" => {
            held_back.map(String::from)
        }
        _ => match ship(&plan) {
            Ok(shipped) => return Ok(shipped),
            Err(reason) => Some(reason),
        },
    };
    let children = plan.children().into_iter();
    let children = children.map(|child| place(child.clone(), remote, reason.as_deref()));
    let children = children.collect::<Result<_>>()?;
    replace_children_if_necessary(plan, children)
}

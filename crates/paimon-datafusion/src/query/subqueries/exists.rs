//! Lets `EXISTS` stand in a select list or an aggregate.
//!
//! DataFusion turns it into a join that marks the matching rows, but only inside a filter. So each
//! one is put in a filter for that rule to rewrite, and the join and its mark are taken back out.

use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Expr, Filter, LogicalPlan};
use datafusion::optimizer::decorrelate_predicate_subquery::DecorrelatePredicateSubquery;
use datafusion::optimizer::{ApplyOrder, Optimizer, OptimizerConfig, OptimizerRule};

use crate::query::long_conditions::PackLongConditions;

/// DataFusion's rules and ours. This one comes just before the one that it uses.
pub(crate) fn optimizer_rules() -> Vec<Arc<dyn OptimizerRule + Send + Sync>> {
    let mut rules = Optimizer::new().rules;
    let decorrelate = DecorrelatePredicateSubquery::new();
    let position = rules
        .iter()
        .position(|rule| rule.name() == decorrelate.name());
    rules.insert(position.unwrap_or_default(), Arc::new(ExistsAsValue));
    rules.insert(0, Arc::new(PackLongConditions));
    rules
}

#[derive(Debug)]
struct ExistsAsValue;

impl OptimizerRule for ExistsAsValue {
    fn name(&self) -> &str {
        "exists_as_value"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        config: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        let mut input = match &plan {
            LogicalPlan::Projection(projection) => projection.input.clone(),
            LogicalPlan::Aggregate(aggregate) => aggregate.input.clone(),
            _ => return Ok(Transformed::no(plan)),
        };
        let names = NamePreserver::new(&plan);
        let rewritten = plan.map_expressions(|expr| {
            if !expr.exists(|part| Ok(matches!(part, Expr::Exists(_))))? {
                return Ok(Transformed::no(expr));
            }
            let name = names.save(&expr);
            let marked = expr.transform_up(|part| match part {
                Expr::Exists(_) => mark(part, &mut input, config),
                _ => Ok(Transformed::no(part)),
            })?;
            Ok(marked.update_data(|expr| name.restore(expr)))
        })?;
        if !rewritten.transformed {
            return Ok(rewritten);
        }
        let joined = rewritten
            .data
            .map_children(|_| Ok(Transformed::yes(LogicalPlan::clone(&input))))?;
        joined.map_data(LogicalPlan::recompute_schema)
    }
}

/// Joins the subquery to `input`, and gives the column that says whether a row found a match.
fn mark(
    exists: Expr,
    input: &mut Arc<LogicalPlan>,
    config: &dyn OptimizerConfig,
) -> Result<Transformed<Expr>> {
    let filter = Filter::try_new(exists.clone().is_true(), input.clone())?;
    let rewritten =
        DecorrelatePredicateSubquery::new().rewrite(LogicalPlan::Filter(filter), config)?;
    if let LogicalPlan::Projection(without_mark) = rewritten.data
        && let LogicalPlan::Filter(filter) = without_mark.input.as_ref()
    {
        *input = filter.input.clone();
        return Ok(Transformed::yes(filter.predicate.clone()));
    }
    Ok(Transformed::no(exists))
}

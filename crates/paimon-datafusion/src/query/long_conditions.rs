//! Keeps a filter of hundreds of `AND`s from taking minutes to plan.
//!
//! DataFusion strings a filter's terms into one chain, on which several of its steps take quadratic
//! time or worse. So most terms of a long filter are packed into one that it does not take apart.

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::utils::{split_conjunction, split_conjunction_owned};
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};
use indexmap::IndexMap;
use itertools::Itertools;

use super::subqueries::outer_columns::has_subquery;

/// So many terms on each table stay apart, for the scan to prune by.
const TERMS_APART: usize = 64;

#[derive(Debug)]
pub(super) struct PackLongConditions;

impl OptimizerRule for PackLongConditions {
    fn name(&self) -> &str {
        "pack_long_conditions"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::TopDown)
    }

    fn rewrite(
        &self,
        plan: LogicalPlan,
        _: &dyn OptimizerConfig,
    ) -> Result<Transformed<LogicalPlan>> {
        match &plan {
            LogicalPlan::Filter(filter)
                if split_conjunction(&filter.predicate).len() > 2 * TERMS_APART =>
            {
                plan.map_expressions(|condition| Ok(Transformed::yes(packed(condition))))
            }
            _ => Ok(Transformed::no(plan)),
        }
    }
}

/// Terms on several tables, or with subqueries, stay apart to become joins.
fn packed(condition: Expr) -> Expr {
    let (mut apart, mut by_table) = (Vec::new(), IndexMap::<_, Vec<Expr>>::new());
    for term in split_conjunction_owned(condition) {
        let columns = Vec::from_iter(term.column_refs().into_iter().cloned());
        let table = columns
            .into_iter()
            .map(|c| c.relation)
            .all_equal_value()
            .ok();
        let joins = term.contains_outer() || has_subquery(&term);
        match table.filter(|_| !joins) {
            Some(table) => by_table.entry(table).or_default().push(term),
            None => apart.push(term),
        }
    }
    for mut terms in by_table.into_values() {
        let rest = terms.split_off(terms.len().min(TERMS_APART));
        apart.extend(terms);
        apart.extend(rest.into_iter().tree_reduce(Expr::and).map(Expr::is_true));
    }
    apart.into_iter().tree_reduce(Expr::and).unwrap_or_default()
}

//! Finds and replaces the columns of enclosing queries that a plan names.
//!
//! Such a name means the nearest query that has the column, so a subquery's search stops at the
//! input of the node that holds it, and a lateral subquery's at the left side of its join.

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::utils::find_out_reference_exprs;
use datafusion::logical_expr::{Expr, LogicalPlan, Subquery};
use indexmap::IndexSet;
use itertools::Itertools;

/// Outer columns, each with what is to stand in its place.
pub(in crate::query) type Replacements = [(Column, Expr)];

pub(in crate::query) fn subquery_of(expr: &Expr) -> Option<&Subquery> {
    match expr {
        Expr::ScalarSubquery(subquery) => Some(subquery),
        Expr::Exists(exists) => Some(&exists.subquery),
        Expr::InSubquery(member) => Some(&member.subquery),
        Expr::SetComparison(compared) => Some(&compared.subquery),
        _ => None,
    }
}

pub(in crate::query) fn has_subquery(expr: &Expr) -> bool {
    matches!(
        expr.exists(|part| Ok(subquery_of(part).is_some())),
        Ok(true)
    )
}

/// Whether the right side of a join is marked as naming outer columns.
pub(super) fn is_lateral(right: &LogicalPlan) -> bool {
    matches!(right, LogicalPlan::SubqueryAlias(named) if matches!(*named.input, LogicalPlan::Subquery(_)))
}

/// The outer columns that the plan or a subquery in it names, and that it does not supply itself.
pub(in crate::query) fn free_columns(plan: &LogicalPlan) -> Result<IndexSet<Column>> {
    let mut free = IndexSet::new();
    plan.apply_expressions(|expr| {
        for reference in find_out_reference_exprs(expr) {
            if let Expr::OuterReferenceColumn(_, column) = reference {
                free.insert(column);
            }
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    let inputs = plan.inputs();
    plan.apply_subqueries(|subquery| {
        let named = free_columns(subquery)?.into_iter();
        free.extend(named.filter(|column| !supply(&inputs, column)));
        Ok(TreeNodeRecursion::Continue)
    })?;
    for (index, input) in inputs.iter().enumerate() {
        let before = &inputs[..if is_lateral(input) { index } else { 0 }];
        let named = free_columns(input)?.into_iter();
        free.extend(named.filter(|column| !supply(before, column)));
    }
    Ok(free)
}

fn supply(plans: &[&LogicalPlan], column: &Column) -> bool {
    plans.iter().any(|plan| plan.schema().has_column(column))
}

/// The replacements for columns that none of the plans supplies.
pub(super) fn beyond(plans: &[&LogicalPlan], replacements: &Replacements) -> Vec<(Column, Expr)> {
    let beyond = replacements.iter().filter(|(old, _)| !supply(plans, old));
    beyond.cloned().collect()
}

/// Replaces in one node's expressions by `own`, and in its subqueries by `nested`. Schemas stay as
/// they are.
pub(super) fn replace_in_node(
    node: LogicalPlan,
    own: &Replacements,
    nested: &Replacements,
) -> Result<LogicalPlan> {
    let nested = beyond(&node.inputs(), nested);
    let replace = |part: Expr| {
        let is_named = |old: &Column| matches!(&part, Expr::OuterReferenceColumn(_, c) if c == old);
        Ok(match own.iter().find(|(old, _)| is_named(old)) {
            Some((_, new)) => Transformed::yes(new.clone()),
            None => Transformed::no(part),
        })
    };
    let node = node
        .map_expressions(|expr| expr.transform_up(replace))?
        .data;
    let node = node.map_subqueries(|inner| replace_in_plan(inner, &nested).map(Transformed::yes));
    Ok(node?.data)
}

/// Makes the plan name other outer columns.
pub(super) fn replace_in_plan(
    plan: LogicalPlan,
    replacements: &Replacements,
) -> Result<LogicalPlan> {
    let first = plan.inputs().into_iter().take(1).collect_vec();
    let lateral = beyond(&first, replacements);
    let node = replace_in_node(plan, replacements, replacements)?;
    let node = node.map_children(|input| {
        let replacements = match is_lateral(&input) {
            true => &lateral,
            false => replacements,
        };
        replace_in_plan(input, replacements).map(Transformed::yes)
    });
    let mut node = node?.data;
    if let LogicalPlan::Subquery(inner) = &mut node {
        inner.outer_ref_columns = inner.subquery.all_out_ref_exprs();
    }
    Ok(node)
}

//! Brings each correlated subquery into a form that DataFusion can turn into a join.
//!
//! It does so only where the enclosing query's columns appear in filters that it can lift out. Any
//! other subquery is computed once for all distinct values of those columns (see [`Dependent`]), and
//! one filter on top ties its rows to the enclosing query's.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result, ScalarValue, TableReference};
use datafusion::functions::core::expr_fn::coalesce;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::{conjunction, split_conjunction};
use datafusion::logical_expr::{
    Aggregate, BinaryExpr, Distinct, Expr, LogicalPlan, LogicalPlanBuilder, Operator, Subquery, lit,
};
use itertools::Itertools;

use super::dependent::Dependent;
use super::outer_columns::{free_columns, has_subquery, is_lateral, subquery_of};
use super::single_value::single_value;
use crate::query::columns::{all_columns, append, column, project, qualified};
use crate::query::depth;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Scalar,
    Lateral,
    /// `EXISTS`, `IN`, `ANY` or `ALL`.
    Set,
}

/// Goes from the outside in, so that each subquery names only the query directly around it.
pub(in crate::query) fn simplify(plan: LogicalPlan) -> Result<LogicalPlan> {
    Ok(plan.transform_down_with_subqueries(simplify_node)?.data)
}

fn simplify_node(node: LogicalPlan) -> Result<Transformed<LogicalPlan>> {
    if let LogicalPlan::Join(join) = &node
        && is_lateral(&join.right)
    {
        let mut join = join.clone();
        let right = LogicalPlan::clone(&join.right).map_children(|mut inner| {
            if let LogicalPlan::Subquery(subquery) = &mut inner {
                simplify_subquery(subquery, &join.left, Use::Lateral)?;
            }
            Ok(Transformed::yes(inner))
        });
        join.right = right?.data.into();
        return Ok(Transformed::yes(LogicalPlan::Join(join)));
    }
    if !has_correlated_subquery(&node)? {
        return Ok(Transformed::no(node));
    }
    if let Some(aggregate) = with_subqueries_below(&node)? {
        return Ok(Transformed::yes(aggregate));
    }
    let outer = rows_reaching_subqueries(&node)?;
    node.map_expressions(|expr| {
        expr.transform_down(|mut part| {
            let (subquery, used_as) = match &mut part {
                Expr::ScalarSubquery(subquery) => (subquery, Use::Scalar),
                Expr::Exists(exists) => (&mut exists.subquery, Use::Set),
                Expr::InSubquery(member) => (&mut member.subquery, Use::Set),
                Expr::SetComparison(compared) => (&mut compared.subquery, Use::Set),
                _ => return Ok(Transformed::no(part)),
            };
            simplify_subquery(subquery, &outer, used_as)?;
            Ok(Transformed::yes(part))
        })
    })
}

fn has_correlated_subquery(node: &LogicalPlan) -> Result<bool> {
    let search = node.apply_subqueries(|subquery| match free_columns(subquery)?.is_empty() {
        true => Ok(TreeNodeRecursion::Continue),
        false => Ok(TreeNodeRecursion::Stop),
    })?;
    Ok(search == TreeNodeRecursion::Stop)
}

/// An aggregate whose subqueries are columns of its input, where DataFusion can make joins of them.
fn with_subqueries_below(node: &LogicalPlan) -> Result<Option<LogicalPlan>> {
    let LogicalPlan::Aggregate(aggregate) = node else {
        return Ok(None);
    };
    let (names, mut moved) = (NamePreserver::new(node), Vec::new());
    let rest = node.clone().map_expressions(|expr| {
        let name = names.save(&expr);
        let rest = expr.transform_down(|part| {
            if subquery_of(&part).is_none() {
                return Ok(Transformed::no(part));
            }
            let name = format!("#subquery{}", moved.len());
            moved.push(part.alias(&name));
            Ok(Transformed::yes(column(&name)))
        });
        Ok(rest?.update_data(|expr| name.restore(expr)))
    });
    let rest = rest?.data;
    let input = append(LogicalPlan::clone(&aggregate.input), moved)?;
    let placed = rest.map_children(|_| Ok(Transformed::yes(input.clone())));
    Ok(Some(placed?.data))
}

/// A filter's other terms are applied first, since its input may be the product of large tables.
fn rows_reaching_subqueries(node: &LogicalPlan) -> Result<LogicalPlan> {
    let input = node.inputs().first().copied().unwrap_or(node).clone();
    let LogicalPlan::Filter(filter) = node else {
        return Ok(input);
    };
    let is_plain = |term: &&Expr| !has_subquery(term) && !term.is_volatile();
    let terms = split_conjunction(&filter.predicate).into_iter();
    match conjunction(terms.filter(is_plain).cloned()) {
        Some(plain) => LogicalPlanBuilder::from(input).filter(plain)?.build(),
        None => Ok(input),
    }
}

fn simplify_subquery(subquery: &mut Subquery, outer: &LogicalPlan, used_as: Use) -> Result<()> {
    let above = match used_as {
        Use::Set => Above::Filters,
        Use::Scalar | Use::Lateral => Above::Projections,
    };
    if can_be_lifted(&subquery.subquery, above)? {
        return Ok(());
    }
    let plan = LogicalPlan::clone(&subquery.subquery);
    let names = plan.schema().fields().iter().map(|f| f.name().clone());
    let names = names.collect_vec();
    let mut plan = keyed(plan, outer)?;
    if used_as == Use::Scalar {
        plan = single_value(plan)?;
        let values = all_columns(&plan).into_iter().zip(names);
        plan = project(plan, values.map(|(v, name)| v.alias(name)).collect())?;
    }
    depth::check(&plan)?;
    subquery.outer_ref_columns = plan.all_out_ref_exprs();
    subquery.subquery = Arc::new(plan);
    Ok(())
}

/// The subquery for all rows of `outer` at once, filtered by equalities with the columns it names.
fn keyed(subquery: LogicalPlan, outer: &LogicalPlan) -> Result<LogicalPlan> {
    let named: Vec<Column> = free_columns(&subquery)?.into_iter().collect();
    let width = subquery.schema().fields().len();
    let plan = Dependent::on(outer, named.clone())?.compute(subquery)?;
    let mut exprs = all_columns(&plan);
    let mut equalities = Vec::new();
    for (own, theirs) in exprs.split_off(width).into_iter().zip(named) {
        let field = outer.schema().qualified_field_from_column(&theirs)?.1;
        // A null is matched by way of two values that are never null.
        let filler = lit(ScalarValue::new_default(field.data_type())?);
        let parts = |value: Expr| {
            let is_null = value.clone().is_null();
            [is_null, coalesce(vec![value, filler.clone()])]
        };
        let theirs = Expr::OuterReferenceColumn(Arc::clone(field), theirs);
        for (own, theirs) in parts(own).into_iter().zip(parts(theirs)) {
            let name = format!("#equal{}", equalities.len());
            equalities.push(column(&name).eq(theirs));
            exprs.push(own.alias(name));
        }
    }
    let plan = qualified(project(plan, exprs)?, TableReference::bare("#correlated"))?;
    let shown = all_columns(&plan).into_iter().take(width);
    let tie = conjunction(equalities).unwrap_or(lit(true));
    LogicalPlanBuilder::from(plan)
        .filter(tie)?
        .project(shown)?
        .build()
}

/// The hardest that lies between a node and the top of its subquery.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Above {
    Projections,
    /// Something that tells no row from the one row which an aggregate makes of none.
    Filters,
    Aggregate,
}

/// Whether DataFusion gives the right rows by lifting the correlated filters to the top.
fn can_be_lifted(plan: &LogicalPlan, above: Above) -> Result<bool> {
    if free_columns(plan)?.is_empty() {
        return Ok(true);
    }
    if has_correlated_subquery(plan)? {
        return Ok(false);
    }
    match plan {
        LogicalPlan::Filter(filter) => {
            let mut terms = split_conjunction(&filter.predicate).into_iter();
            let rises =
                |term: &Expr| !has_subquery(term) && (above < Above::Aggregate || is_key(term));
            let rise = terms.all(|term| !term.contains_outer() || rises(term));
            // It would take an outer column for an inner one of the same name.
            let inner = filter.input.schema();
            let is_hidden = free_columns(plan)?.iter().any(|c| inner.has_column(c));
            Ok(rise && !is_hidden && can_be_lifted(&filter.input, above.max(Above::Filters))?)
        }
        _ if plan.contains_outer_reference() => Ok(false),
        LogicalPlan::Projection(projection) => can_be_lifted(&projection.input, above),
        LogicalPlan::SubqueryAlias(alias) => can_be_lifted(&alias.input, above),
        LogicalPlan::Distinct(Distinct::All(input)) => {
            can_be_lifted(input, above.max(Above::Filters))
        }
        LogicalPlan::Aggregate(Aggregate {
            input, group_expr, ..
        }) => {
            let passes = match group_expr.as_slice() {
                [] => above == Above::Projections,
                [Expr::GroupingSet(_), ..] => false,
                _ => above < Above::Aggregate,
            };
            Ok(passes && can_be_lifted(input, Above::Aggregate)?)
        }
        _ => Ok(false),
    }
}

/// Whether the term equates one of the subquery's columns with something of the enclosing query.
fn is_key(term: &Expr) -> bool {
    let is_pair =
        |own: &Expr, theirs: &Expr| matches!(own, Expr::Column(_)) && !theirs.any_column_refs();
    matches!(term, Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq, right })
        if is_pair(left, right) || is_pair(right, left))
}

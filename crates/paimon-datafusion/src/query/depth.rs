//! How deep a plan is. DataFusion recurses on plans and expressions, so this bounds its stack.
//!
//! The limits on a statement's text are not enough: views, `WITH` and computed columns add to it.

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, LogicalPlan, Operator};

use super::subqueries::outer_columns::subquery_of;

const MAX_LEVELS: usize = 25_000;
/// Each mention of a view or of a `WITH` query is a copy, so plans can double with each level.
const MAX_NODES: usize = 100_000;

/// DataFusion's check of a plan takes twice as long for each subquery in another's expression.
const MAX_SUBQUERIES: usize = 16;

/// The levels of nodes and operations on the longest way down the plan, unless it is too large.
pub(crate) fn check(plan: &LogicalPlan) -> Result<usize> {
    let levels = Measure::default().plan(plan)?;
    if levels > MAX_LEVELS {
        return plan_err!(
            "the query has more than {MAX_LEVELS} steps on top of one another; keep a part of it in a table"
        );
    }
    Ok(levels)
}

#[derive(Default)]
struct Measure {
    nodes: usize,
    /// How many the walk is inside.
    subqueries: usize,
}

impl Measure {
    fn plan(&mut self, plan: &LogicalPlan) -> Result<usize> {
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return plan_err!(
                "with its views and WITH queries spelled out, the query has more than {MAX_NODES} steps; keep a part of it in a table"
            );
        }
        let (mut own, mut below) = (0, 0);
        plan.apply_expressions(|expr| {
            let mut links = 0;
            own = own.max(self.expr(expr, &mut links)? + links);
            Ok(TreeNodeRecursion::Continue)
        })?;
        if let LogicalPlan::Join(join) = plan {
            own += join.on.len();
        }
        for input in plan.inputs() {
            below = below.max(self.plan(input)?);
        }
        Ok(1 + own + below)
    }

    fn subquery(&mut self, plan: &LogicalPlan) -> Result<usize> {
        if self.subqueries == MAX_SUBQUERIES {
            return plan_err!(
                "subqueries in expressions are nested more than {MAX_SUBQUERIES} deep; write some as joins"
            );
        }
        self.subqueries += 1;
        let levels = self.plan(plan);
        self.subqueries -= 1;
        levels
    }

    /// `links` counts the terms that the optimizer may string into one chain.
    fn expr(&mut self, expr: &Expr, links: &mut usize) -> Result<usize> {
        let is_truth = |value: &Expr| matches!(value.as_literal(), Some(ScalarValue::Boolean(_)));
        *links += match expr {
            Expr::Column(_) | Expr::Literal(..) => return Ok(0),
            Expr::Alias(alias) => return self.expr(&alias.expr, links),
            Expr::BinaryExpr(binary) => matches!(binary.op, Operator::And | Operator::Or).into(),
            Expr::Case(case) => {
                let results = case.when_then_expr.iter();
                results.filter(|(_, result)| is_truth(result)).count()
            }
            _ => 0,
        };
        let mut below = match subquery_of(expr) {
            Some(inner) => self.subquery(&inner.subquery)?,
            None => 0,
        };
        expr.apply_children(|operand| {
            below = below.max(self.expr(operand, links)?);
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(1 + below)
    }
}

//! Joins a FROM item to those before it.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchemaRef, JoinType, Spans};
use datafusion::logical_expr::{Expr, LogicalPlan, LogicalPlanBuilder, Subquery, lit};
use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Join, JoinConstraint, JoinOperator, TableFactor, Value,
};
use flink_sql::build;
use itertools::Itertools;

use crate::query::binder::{Binder, Scope};
use crate::query::columns::{all_columns, append, column, project, qualified};
use crate::query::subqueries::outer_columns::{free_columns, has_subquery, subquery_of};

use super::{Relation, Visible, is_lateral, name_of};
use crate::Result;
use crate::catalog::AnyCase;
use crate::query::error::{QueryError, unsupported};
use crate::query::planner::Planner;

impl Binder<'_> {
    pub async fn join(&mut self, left: Relation, join: Join, scope: &Scope) -> Result<Relation> {
        let (kind, constraint) = kind_of(join.join_operator)?;
        let factor = Box::new(join.relation);
        let right = if !is_lateral(&factor) {
            self.factor(factor, Some(&left.plan), scope).await?
        } else if !matches!(kind, JoinType::Inner | JoinType::Left) {
            return Err(unsupported(format!("a {kind} join with LATERAL or UNNEST")));
        } else if matches!(*factor, TableFactor::UNNEST { .. }) {
            return Box::pin(self.join_unnest(left, factor, kind, constraint, scope)).await;
        } else {
            let inner = scope.inside(left.plan.schema());
            self.has_subqueries = true;
            correlated(self.factor(factor, None, &inner).await?)?
        };
        Box::pin(self.join_planned(left, right, kind, constraint, scope)).await
    }

    async fn join_planned(
        &mut self,
        left: Relation,
        right: Relation,
        kind: JoinType,
        constraint: JoinConstraint,
        scope: &Scope,
    ) -> Result<Relation> {
        let schema = Arc::new(left.plan.schema().join(right.plan.schema())?);
        let shared = shared_columns(self.cx.any_case(), &constraint, &left, &right)?;
        let mut condition = match constraint {
            JoinConstraint::On(condition) => Some(condition),
            _ => {
                let equal = |[a, b]: &[Visible; 2]| {
                    build::binary(a.expr(&schema), BinaryOperator::Eq, b.expr(&schema))
                };
                build::balanced(shared.iter().map(equal).collect(), &BinaryOperator::And)
            }
        };
        left.resolve_join_columns(&mut condition);
        right.resolve_join_columns(&mut condition);
        let condition = match condition {
            Some(condition) => Some(self.condition(condition, &schema, scope).await?),
            None => None,
        };
        let plan = joined([left.plan, right.plan], kind, condition)?;
        let columns = match kind {
            JoinType::LeftSemi | JoinType::LeftAnti => left.columns,
            JoinType::RightSemi | JoinType::RightAnti => right.columns,
            _ => joined_columns(kind, shared, [left.columns, right.columns].concat()),
        };

        Ok(Relation { plan, columns })
    }

    async fn join_unnest(
        &mut self,
        left: Relation,
        factor: Box<TableFactor>,
        kind: JoinType,
        constraint: JoinConstraint,
        scope: &Scope,
    ) -> Result<Relation> {
        let keep_empty = kind == JoinType::Left;
        let mut joined = self.unnest(left, factor, keep_empty, scope).await?;
        match constraint {
            JoinConstraint::None => {}
            JoinConstraint::On(ast::Expr::Value(on)) if on.value == Value::Boolean(true) => {}
            JoinConstraint::On(mut condition) if !keep_empty => {
                joined.resolve_join_columns(&mut condition);
                let condition = self
                    .condition(condition, joined.plan.schema(), scope)
                    .await?;
                joined.plan = LogicalPlanBuilder::from(joined.plan)
                    .filter(condition)?
                    .build()?;
            }
            _ => {
                return Err(unsupported(
                    "LEFT JOIN UNNEST with a condition other than ON TRUE",
                ));
            }
        }
        Ok(joined)
    }

    /// Plans a condition on rows of `schema`, with its subqueries.
    async fn condition(
        &mut self,
        mut condition: ast::Expr,
        schema: &DFSchemaRef,
        scope: &Scope,
    ) -> Result<Expr> {
        let mut planner = Planner::new(self.cx, scope);
        self.subqueries(&mut condition, &mut planner, &scope.inside(schema))
            .await?;
        planner.expr(condition, schema)
    }
}

fn kind_of(operator: JoinOperator) -> Result<(JoinType, JoinConstraint)> {
    use JoinOperator::*;
    Ok(match operator {
        Join(on) | Inner(on) | CrossJoin(on) => (JoinType::Inner, on),
        Left(on) | LeftOuter(on) => (JoinType::Left, on),
        Right(on) | RightOuter(on) => (JoinType::Right, on),
        FullOuter(on) => (JoinType::Full, on),
        Semi(on) | LeftSemi(on) => (JoinType::LeftSemi, on),
        Anti(on) | LeftAnti(on) => (JoinType::LeftAnti, on),
        RightSemi(on) => (JoinType::RightSemi, on),
        RightAnti(on) => (JoinType::RightAnti, on),
        CrossApply | OuterApply => return Err(unsupported("APPLY, in place of JOIN LATERAL,")),
        AsOf { .. } => return Err(unsupported("ASOF JOIN")),
        _ => return Err(unsupported("this kind of join")),
    })
}

/// DataFusion turns no subquery of a join's condition into a join.
fn joined(sides: [LogicalPlan; 2], kind: JoinType, condition: Option<Expr>) -> Result<LogicalPlan> {
    let [left, right] = sides;
    let builder = LogicalPlanBuilder::from(left);
    let joined = match (kind, condition) {
        (JoinType::Inner, None) => builder.cross_join(right)?,
        (JoinType::Inner, Some(on)) if has_subquery(&on) => {
            builder.cross_join(right)?.filter(on)?
        }
        (_, Some(on)) if has_subquery(&on) => {
            return joined_on_subqueries([builder.build()?, right], kind, on);
        }
        (_, on) => builder.join_on(right, kind, [on.unwrap_or(lit(true))])?,
    };
    Ok(joined.build()?)
}

/// Computes each subquery before the join, as a column of the side that it names.
fn joined_on_subqueries(
    mut sides: [LogicalPlan; 2],
    kind: JoinType,
    condition: Expr,
) -> Result<LogicalPlan> {
    let mut added = Vec::new();
    let condition = condition.transform_down(|part| {
        let Some(inner) = subquery_of(&part) else {
            return Ok(Transformed::no(part));
        };
        let mut named = free_columns(&inner.subquery)?;
        named.extend(part.column_refs().into_iter().cloned());
        let is_named = |side: &LogicalPlan| named.iter().any(|c| side.schema().has_column(c));
        let side = match (is_named(&sides[0]), is_named(&sides[1])) {
            (true, true) => {
                return Err(unsupported("in an outer join's ON, a subquery on both sides").into());
            }
            (_, is_right) => &mut sides[usize::from(is_right)],
        };
        let name = format!("#on{}", added.len());
        *side = append(side.clone(), [part.alias(&name)])?;
        let value = column(&name);
        added.push(name);
        Ok(Transformed::new(value, true, TreeNodeRecursion::Jump))
    });
    let condition = condition?.data;
    let plan = joined(sides, kind, Some(condition))?;
    let mut shown = all_columns(&plan);
    shown.retain(|value| value.try_as_col().is_none_or(|c| !added.contains(&c.name)));
    project(plan, shown)
}

/// Marks a lateral subquery that names columns of the left side, for DataFusion to decorrelate.
fn correlated(relation: Relation) -> Result<Relation> {
    let is_correlated = !free_columns(&relation.plan)?.is_empty();
    match relation.plan {
        LogicalPlan::SubqueryAlias(named) if is_correlated => {
            let subquery = LogicalPlan::Subquery(Subquery {
                outer_ref_columns: named.input.all_out_ref_exprs(),
                subquery: named.input,
                spans: Spans::new(),
            });
            Ok(qualified(subquery, named.alias)?.into())
        }
        _ => Ok(relation),
    }
}

/// The left and the right column of each name that `USING` or `NATURAL` joins by.
fn shared_columns(
    any_case: &AnyCase,
    constraint: &JoinConstraint,
    left: &Relation,
    right: &Relation,
) -> Result<Vec<[Visible; 2]>> {
    let names: Vec<String> = match constraint {
        JoinConstraint::Using(names) => {
            let names = names
                .iter()
                .map(|name| Ok(name_of(name)?.0.parts().join(".")));
            names.collect::<Result<_>>()?
        }
        JoinConstraint::Natural => {
            let names = left.columns.iter().map(|column| column.name.clone());
            names
                .filter(|name| right.columns.iter().any(|c| c.name == *name))
                .collect()
        }
        JoinConstraint::On(_) | JoinConstraint::None => Vec::new(),
    };
    let only = |relation: &Relation, name: &str, side| {
        let mut name = name.to_owned();
        any_case.respell(&mut name, relation.columns.iter().map(|c| c.name.as_str()));
        let found = relation.columns.iter().filter(|column| column.name == name);
        found
            .cloned()
            .exactly_one()
            .map_err(|found| QueryError::JoinColumn {
                column: name.to_owned(),
                side,
                count: found.count(),
            })
    };
    let pairs = names.iter().unique();
    pairs
        .map(|name| Ok([only(left, name, "left")?, only(right, name, "right")?]))
        .collect()
}

/// The shared columns come first, once each.
fn joined_columns(
    kind: JoinType,
    shared: Vec<[Visible; 2]>,
    mut rest: Vec<Visible>,
) -> Vec<Visible> {
    rest.retain(|column| shared.iter().flatten().all(|it| it.name != column.name));
    let merged = shared.into_iter().map(|[left, right]| Visible {
        name: left.name,
        sources: match kind {
            JoinType::Full => [left.sources, right.sources].concat(),
            JoinType::Right => right.sources,
            _ => left.sources,
        },
        merged: true,
    });
    merged.chain(rest).collect()
}

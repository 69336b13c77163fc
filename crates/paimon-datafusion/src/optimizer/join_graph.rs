//! Takes a tree of inner and semi joins apart into its inputs and its conditions.
//!
//! Each column of an input gets a number, by which the conditions refer to it.

use std::sync::Arc;

use datafusion::arrow::datatypes::FieldRef;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::common::{JoinSide, JoinType, NullEquality, Result, internal_datafusion_err};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::split_conjunction;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr_common::physical_expr::is_volatile;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::projection::ProjectionExec;

use super::estimate::{Estimate, Size, Values, key_count, values_of};
use super::{Expr, Plan};

#[derive(Default)]
pub(super) struct JoinGraph {
    pub inputs: Vec<Input>,
    /// Those of the inner joins.
    pub conditions: Vec<Condition>,
    /// By column number.
    pub fields: Vec<FieldRef>,
    pub values: Vec<Values>,
}

pub(super) struct Input {
    pub plan: Plan,
    pub columns: Vec<usize>,
    pub size: Size,
    /// There are some if the input is a semi join's subquery, which only filters the others.
    pub semi_conditions: Vec<Condition>,
}

#[derive(Clone)]
pub(super) struct Condition {
    pub test: Test,
    pub columns: Vec<usize>,
}

#[derive(Clone)]
pub(super) enum Test {
    /// Each side is a function of one column, and those are the condition's two.
    Keys(Expr, Expr),
    Other(Expr),
}

impl JoinGraph {
    /// Adds a plan's inputs and conditions, and gives the numbers of its columns.
    pub fn add(&mut self, plan: &Plan) -> Result<Vec<usize>> {
        if let Some(join) = plan
            .downcast_ref::<HashJoinExec>()
            .filter(|it| can_move(it))
        {
            return self.add_join(join);
        }
        if let Some((input, picked)) = picked_from_join(plan) {
            let columns = self.add(input)?;
            return Ok(picked.into_iter().map(|index| columns[index]).collect());
        }
        self.add_input(plan)
    }

    fn add_input(&mut self, plan: &Plan) -> Result<Vec<usize>> {
        let estimate = Estimate::of(plan);
        let estimate =
            estimate.ok_or_else(|| internal_datafusion_err!("a join lost its estimate"))?;
        let first = self.fields.len();
        self.fields.extend(plan.schema().fields().iter().cloned());
        self.values.extend(estimate.columns);
        let columns = Vec::from_iter(first..self.fields.len());
        self.inputs.push(Input {
            plan: plan.clone(),
            columns: columns.clone(),
            size: estimate.size,
            semi_conditions: Vec::new(),
        });
        Ok(columns)
    }

    fn add_join(&mut self, join: &HashJoinExec) -> Result<Vec<usize>> {
        // A subquery is added last.
        let (left, right, shown) = match join.join_type() {
            JoinType::LeftSemi => {
                let left = self.add(join.left())?;
                (left.clone(), self.add_input(join.right())?, left)
            }
            JoinType::RightSemi => {
                let right = self.add(join.right())?;
                (self.add_input(join.left())?, right.clone(), right)
            }
            _ => {
                let (left, right) = (self.add(join.left())?, self.add(join.right())?);
                (left.clone(), right.clone(), [left, right].concat())
            }
        };
        let mut conditions = Vec::new();
        for (ours, theirs) in join.on() {
            let ours = self.numbered(ours, |index| left[index])?;
            let theirs = self.numbered(theirs, |index| right[index])?;
            conditions.push(Condition {
                columns: [columns_of(&ours), columns_of(&theirs)].concat(),
                test: Test::Keys(ours, theirs),
            });
        }
        if let Some(filter) = join.filter() {
            let whole = self.numbered(filter.expression(), |index| {
                let column = &filter.column_indices()[index];
                match column.side {
                    JoinSide::Left => left[column.index],
                    _ => right[column.index],
                }
            })?;
            conditions.extend(split_conjunction(&whole).into_iter().map(|part| Condition {
                columns: columns_of(part),
                test: Test::Other(part.clone()),
            }));
        }
        match self
            .inputs
            .last_mut()
            .filter(|_| *join.join_type() != JoinType::Inner)
        {
            Some(subquery) => subquery.semi_conditions = conditions,
            None => self.conditions.extend(conditions),
        }
        Ok(match &join.projection {
            Some(kept) => kept.iter().map(|&index| shown[index]).collect(),
            None => shown,
        })
    }

    fn numbered(&self, expr: &Expr, number: impl Fn(usize) -> usize) -> Result<Expr> {
        map_columns(expr, |old| {
            let number = number(old.index());
            Column::new(self.fields[number].name(), number)
        })
    }
}

/// Whether the join may be done earlier or later. One whose key's values are not counted stays
/// where the query has it: it might multiply the rows.
pub(super) fn can_move(join: &HashJoinExec) -> bool {
    let is_simple = |key: &Expr| collect_columns(key).len() == 1 && !is_volatile(key);
    let is_counted = || {
        let (left, right) = (Estimate::of(join.left())?, Estimate::of(join.right())?);
        key_count(join.on().iter().map(|(ours, theirs)| {
            [
                values_of(ours, &left.columns),
                values_of(theirs, &right.columns),
            ]
        }))
    };
    matches!(
        join.join_type(),
        JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi
    ) && join.null_equality() == NullEquality::NullEqualsNothing
        && !join.null_aware
        && join.fetch().is_none()
        && join
            .on()
            .iter()
            .all(|(ours, theirs)| is_simple(ours) && is_simple(theirs))
        && join
            .filter()
            .is_none_or(|filter| !is_volatile(filter.expression()))
        && is_counted().is_some()
}

/// The input and its columns, if the plan only picks columns from a join that can move.
fn picked_from_join(plan: &Plan) -> Option<(&Plan, Vec<usize>)> {
    let projection = plan.downcast_ref::<ProjectionExec>()?;
    let input = projection.input();
    let picked = (projection.expr().iter()).map(|it| it.expr.downcast_ref().map(Column::index));
    let picked = picked.collect::<Option<_>>()?;
    let is_join = input.downcast_ref::<HashJoinExec>().is_some_and(can_move);
    (is_join || picked_from_join(input).is_some()).then_some((input, picked))
}

fn columns_of(expr: &Expr) -> Vec<usize> {
    collect_columns(expr).iter().map(Column::index).collect()
}

pub(super) fn map_columns(expr: &Expr, new: impl Fn(&Column) -> Column) -> Result<Expr> {
    let mapped = expr.clone().transform(|expr| {
        Ok(match expr.downcast_ref::<Column>() {
            Some(old) => Transformed::yes(Arc::new(new(old)) as _),
            None => Transformed::no(expr),
        })
    });
    Ok(mapped?.data)
}

//! Plans the subqueries inside expressions.
//!
//! Each is planned by the binder, and `SELECT * FROM input` is left in its place. DataFusion's `IN`
//! takes one column, and treats nulls rightly only as a whole term of a filter, so any other is
//! respelled with `EXISTS`.

pub(super) mod correlation;
mod dependent;
pub(super) mod exists;
pub(super) mod outer_columns;
pub(super) mod single_value;

use std::collections::HashSet;
use std::convert::Infallible;
use std::ops::ControlFlow;
use std::sync::Arc;

use datafusion::common::TableReference;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::sql::sqlparser::ast::helpers::attached_token::AttachedToken;
use datafusion::sql::sqlparser::ast::{
    BinaryOperator, CaseWhen, Expr, Ident, Query, Select, Value, VisitMut, VisitorMut,
};
use flink_casts::Zone;
use flink_sql::build::{self, binary, negate_if};
use itertools::Itertools;

use crate::query::binder::{Binder, Scope};
use crate::query::columns::{column, project, qualified, renamed};

use self::outer_columns::free_columns;
use self::single_value::single_value;
use crate::query::error::QueryError;
use crate::query::planner::{Planner, input_name, input_named};
use crate::{Error, Result};

impl Binder<'_> {
    pub(super) async fn subqueries(
        &mut self,
        node: &mut (impl VisitMut + Send),
        planner: &mut Planner<'_>,
        scope: &Scope,
    ) -> Result<()> {
        let mut taker = Taker {
            planner,
            taken: Vec::new(),
        };
        let ControlFlow::Continue(()) = node.visit(&mut taker);
        if taker.taken.is_empty() {
            return Ok(());
        }
        self.has_subqueries = true;
        for (name, query, role) in taker.taken {
            let plan = role.adapt(self.query(query, scope).await?)?;
            planner.define(&name, plan);
        }
        let filters = HashSet::new();
        let outcome = node.visit(&mut Memberships { planner, filters });
        outcome.break_value().map_or(Ok(()), Err)
    }
}

#[derive(Clone, Copy)]
enum Role {
    Scalar,
    Exists,
    Set,
    /// The set of `ANY` or `ALL`.
    Compared,
}

impl Role {
    fn adapt(self, plan: LogicalPlan) -> Result<LogicalPlan> {
        let plan = match self {
            Self::Scalar => without_element_types(plan)?,
            _ => plan,
        };
        match (self, is_correlated(&plan)) {
            (Self::Scalar, true) if plan.max_rows().is_none_or(|rows| rows > 1) => {
                single_value(plan)
            }
            (Self::Scalar, false) if hides_null(&plan) => single_value(plan),
            (Self::Exists, false) => {
                Ok(LogicalPlanBuilder::from(plan).limit(0, Some(1))?.build()?)
            }
            // DataFusion moves the other operand inside, where it must not meet a column of its name.
            (Self::Compared, _) => qualified(plan, TableReference::bare("#compared")),
            _ => Ok(plan),
        }
    }
}

/// DataFusion holds a subquery's value as a scalar, which forgets what an array's elements are
/// declared as.
fn without_element_types(plan: LogicalPlan) -> Result<LogicalPlan> {
    let fields = plan.schema().fields().iter();
    let Ok(field) = fields.exactly_one().map(Arc::clone).map_err(drop) else {
        return Ok(plan);
    };
    let bare = flink_functions::undeclared_elements(&field);
    if bare.data_type() == field.data_type() {
        return Ok(plan);
    }
    let value = flink_functions::cast(column(field.name()), &field, &bare, Zone::UTC)?;
    project(plan, vec![value.alias(field.name())])
}

/// A subquery without rows is NULL, but DataFusion takes it to be as nullable as its column.
fn hides_null(plan: &LogicalPlan) -> bool {
    fn has_a_row(plan: &LogicalPlan) -> bool {
        match plan {
            LogicalPlan::Projection(projection) => has_a_row(&projection.input),
            LogicalPlan::Aggregate(aggregate) => aggregate.group_expr.is_empty(),
            LogicalPlan::EmptyRelation(empty) => empty.produce_one_row,
            _ => false,
        }
    }
    !has_a_row(plan)
        && plan
            .schema()
            .fields()
            .iter()
            .any(|field| !field.is_nullable())
}

fn is_correlated(plan: &LogicalPlan) -> bool {
    !free_columns(plan).is_ok_and(|named| named.is_empty())
}

struct Taker<'p, 'a> {
    planner: &'p mut Planner<'a>,
    taken: Vec<(String, Box<Query>, Role)>,
}

impl VisitorMut for Taker<'_, '_> {
    type Break = Infallible;

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Infallible> {
        let (query, role) = match expr {
            Expr::Subquery(query) => (query, Role::Scalar),
            Expr::Exists { subquery, .. } => (subquery, Role::Exists),
            Expr::InSubquery { subquery, .. } => (subquery, Role::Set),
            Expr::AnyOp { right, .. } | Expr::AllOp { right, .. } => match right.as_mut() {
                Expr::Subquery(query) => (query, Role::Compared),
                _ => return ControlFlow::Continue(()),
            },
            _ => return ControlFlow::Continue(()),
        };
        if input_name(query).is_none() {
            let name = self.planner.reserve();
            let query = std::mem::replace(query, build::select_all(input_named(&name)));
            self.taken.push((name, query, role));
        }
        ControlFlow::Continue(())
    }
}

/// Respells `IN (subquery)`.
struct Memberships<'p, 'a> {
    planner: &'p mut Planner<'a>,
    /// The inputs of those that are whole terms of a filter, to which NULL is as good as FALSE.
    filters: HashSet<String>,
}

impl VisitorMut for Memberships<'_, '_> {
    type Break = Error;

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        for condition in select.selection.iter().chain(&select.having) {
            self.find_filters(condition);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<Error> {
        if let Expr::InSubquery {
            expr: operand,
            subquery,
            negated,
        } = expr
        {
            match self.respell(operand, subquery, *negated) {
                Ok(Some(respelled)) => *expr = respelled,
                Ok(None) => {}
                Err(error) => return ControlFlow::Break(error),
            }
        }
        ControlFlow::Continue(())
    }
}

impl Memberships<'_, '_> {
    fn find_filters(&mut self, condition: &Expr) {
        match condition {
            Expr::Nested(inner) => self.find_filters(inner),
            Expr::BinaryOp {
                left,
                op: BinaryOperator::And,
                right,
            } => [left, right]
                .iter()
                .for_each(|term| self.find_filters(term)),
            Expr::InSubquery { subquery, .. } => {
                self.filters.extend(input_name(subquery).map(str::to_owned))
            }
            _ => {}
        }
    }

    fn respell(&mut self, operand: &Expr, subquery: &Query, negated: bool) -> Result<Option<Expr>> {
        let Some((name, set)) = self.planner.input_of(subquery) else {
            return Ok(None);
        };
        let operands = match operand {
            Expr::Tuple(operands) => operands.clone(),
            one => vec![one.clone()],
        };
        let (left, right) = (operands.len(), set.schema().fields().len());
        if left != right {
            let operation = "IN".to_owned();
            return Err(QueryError::Width {
                operation,
                left,
                right,
            }
            .into());
        }
        let mut is_filter = self.filters.contains(&name);
        if is_filter && left == 1 && !(negated && is_correlated(set)) {
            // DataFusion's `NOT IN` overlooks the set's nulls if the operand is a constant.
            if !negated || matches!(operand, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
                return Ok(None);
            }
            is_filter = false;
        }

        // Under these names, the set's columns hide none that the operand names.
        let names = (0..left)
            .map(|index| format!("{name}_{index}"))
            .collect_vec();
        let set = renamed(set.clone(), &name, &names)?;
        let pairs = operands.into_iter().zip(&names).map(|(operand, name)| {
            binary(
                operand,
                BinaryOperator::Eq,
                Expr::Identifier(Ident::new(name)),
            )
        });
        let Some(equal) = build::balanced(pairs.collect(), &BinaryOperator::And) else {
            return Ok(None);
        };
        let equal = Box::new(equal);
        if is_filter && negated {
            let may_be_member = self.exists(set, Some(Expr::IsNotFalse(equal)));
            return Ok(Some(negate_if(may_be_member, true)));
        }
        let found = self.exists(set.clone(), Some(*equal.clone()));
        if is_filter {
            return Ok(Some(found));
        }
        let unknown = match names.as_slice() {
            // Unlike the general form, this compares no row with every other.
            [name] => {
                let nulls = LogicalPlanBuilder::from(set.clone()).filter(column(name).is_null())?;
                let has_null = self.exists(Role::Exists.adapt(nulls.build()?)?, None);
                let has_rows = self.exists(Role::Exists.adapt(set)?, None);
                let is_null = Expr::IsNull(Box::new(operand.clone()));
                binary(
                    has_null,
                    BinaryOperator::Or,
                    binary(is_null, BinaryOperator::And, has_rows),
                )
            }
            _ => self.exists(set, Some(Expr::IsNull(equal))),
        };
        let is_member = three_valued(found, unknown);
        Ok(Some(negate_if(is_member, negated)))
    }

    fn exists(&mut self, set: LogicalPlan, condition: Option<Expr>) -> Expr {
        Expr::Exists {
            subquery: build::select_where(self.planner.input(set), condition),
            negated: false,
        }
    }
}

fn three_valued(is_true: Expr, is_unknown: Expr) -> Expr {
    let when = |condition, value| CaseWhen {
        condition,
        result: Expr::value(value),
    };
    Expr::Case {
        case_token: AttachedToken::empty(),
        end_token: AttachedToken::empty(),
        operand: None,
        conditions: vec![
            when(is_true, Value::Boolean(true)),
            when(is_unknown, Value::Null),
        ],
        else_result: Some(Box::new(Expr::value(Value::Boolean(false)))),
    }
}

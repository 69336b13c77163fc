//! Decides whether a plan can be kept right, change by change, without any state.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, ScalarValue};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};

use super::{Followed, StreamError};
use crate::session::Context;
use crate::{Error, Result, query};

pub(super) const AGGREGATION: &str = "GROUP BY or an aggregate function";

#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub source: Followed,
    /// One for each column.
    pub origins: Vec<Origin>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// This column of the source, as it is.
    Column(String),
    Computed,
    /// The same row of the source could give another value.
    Unrepeatable,
}

impl Shape {
    /// `None` if the plan follows no table.
    pub fn of(cx: &Context, plan: &LogicalPlan) -> Result<Option<Self>> {
        let mut follows = false;
        plan.apply_with_subqueries(|node| {
            follows |= followed(node).is_some();
            Ok(TreeNodeRecursion::Continue)
        })?;
        follows.then(|| Self::of_node(cx, plan)).transpose()
    }

    fn of_node(cx: &Context, plan: &LogicalPlan) -> Result<Self> {
        if let Some(source) = followed(plan) {
            let names = plan.schema().fields().iter().map(|it| it.name().clone());
            return Ok(Self {
                origins: names.map(Origin::Column).collect(),
                source,
                limit: None,
            });
        }
        let mut has_subquery = false;
        plan.apply_subqueries(|_| {
            has_subquery = true;
            Ok(TreeNodeRecursion::Stop)
        })?;
        match plan {
            _ if has_subquery => Err(refuse("a subquery")),
            LogicalPlan::SubqueryAlias(alias) => Self::of_node(cx, &alias.input),
            LogicalPlan::Projection(projection) => {
                let shape = Self::of_node(cx, &projection.input)?;
                let exprs = projection.expr.iter();
                let origins = exprs.map(|it| shape.origin(it, &projection.input));
                let origins = origins.collect::<Result<_>>()?;
                Ok(Self { origins, ..shape })
            }
            LogicalPlan::Filter(filter) => {
                let shape = Self::of_node(cx, &filter.input)?;
                if shape.limit.is_some() {
                    return Err(refuse("a LIMIT below a filter"));
                }
                if shape.source.may_retract()?
                    && shape.origin(&filter.predicate, &filter.input)? == Origin::Unrepeatable
                {
                    return Err(StreamError::Unrepeatable("the filter".into()).into());
                }
                Ok(shape)
            }
            LogicalPlan::Limit(limit) => {
                let mut shape = Self::of_node(cx, &limit.input)?;
                if count(cx, limit.skip.as_deref())?.is_some_and(|rows| rows > 0) {
                    return Err(refuse("OFFSET"));
                }
                let limits = [shape.limit, count(cx, limit.fetch.as_deref())?];
                shape.limit = limits.into_iter().flatten().min();
                Ok(shape)
            }
            LogicalPlan::Aggregate(_) => Err(refuse(AGGREGATION)),
            LogicalPlan::Join(_) => Err(refuse("a join or a subquery")),
            LogicalPlan::Window(_) => Err(refuse("a window function (OVER)")),
            LogicalPlan::Sort(_) => Err(refuse("ORDER BY")),
            LogicalPlan::Distinct(_) => Err(refuse("DISTINCT")),
            LogicalPlan::Union(_) => Err(refuse("UNION")),
            LogicalPlan::Unnest(_) => Err(refuse("UNNEST or a table function")),
            LogicalPlan::RecursiveQuery(_) => Err(refuse("WITH RECURSIVE")),
            other => Err(refuse(&format!("`{}`", other.display()))),
        }
    }

    fn origin(&self, expr: &Expr, input: &LogicalPlan) -> Result<Origin> {
        let of_column = |column: &Column| {
            let index = input.schema().index_of_column(column);
            index.map(|index| self.origins[index].clone())
        };
        match expr {
            Expr::Alias(alias) => return self.origin(&alias.expr, input),
            Expr::Column(column) => return Ok(of_column(column)?),
            _ => {}
        }
        let is_unrepeatable = expr.exists(|part| {
            Ok(match part {
                Expr::Column(column) => of_column(column)? == Origin::Unrepeatable,
                Expr::ScalarFunction(call) => {
                    call.func.signature().volatility != Volatility::Immutable
                }
                _ => false,
            })
        })?;
        Ok(match is_unrepeatable {
            true => Origin::Unrepeatable,
            false => Origin::Computed,
        })
    }
}

fn followed(plan: &LogicalPlan) -> Option<Followed> {
    let LogicalPlan::TableScan(scan) = plan else {
        return None;
    };
    let provider = source_as_provider(&scan.source).ok()?;
    provider.downcast_ref::<Followed>().cloned()
}

fn count(cx: &Context, rows: Option<&Expr>) -> Result<Option<usize>> {
    let Some(rows) = rows else {
        return Ok(None);
    };
    match query::evaluate(cx, rows.clone())?.cast_to(&DataType::UInt64)? {
        ScalarValue::UInt64(rows) => Ok(rows.map(|it| it.try_into().unwrap_or(usize::MAX))),
        _ => Ok(None),
    }
}

fn refuse(what: &str) -> Error {
    StreamError::Unsupported(what.into()).into()
}

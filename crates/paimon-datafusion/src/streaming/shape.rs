//! Decides whether a plan can be kept right, change by change, without any state.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};

use super::{Followed, StreamError};
use crate::session::Context;
use crate::{Error, Result, query};

pub(super) const AGGREGATION: &str = "GROUP BY or an aggregate function";

#[derive(Clone, Debug)]
pub(super) struct Shape {
    pub source: Followed,
    /// For each column, whether the same row of the source could give it another value.
    pub unrepeatable: Vec<bool>,
    pub limit: Option<usize>,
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
            return Ok(Self {
                unrepeatable: vec![false; plan.schema().fields().len()],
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
                let unrepeatable = exprs.map(|it| shape.is_unrepeatable(it, &projection.input));
                let unrepeatable = unrepeatable.collect::<Result<_>>()?;
                Ok(Self {
                    unrepeatable,
                    ..shape
                })
            }
            LogicalPlan::Filter(filter) => {
                let shape = Self::of_node(cx, &filter.input)?;
                if shape.limit.is_some() {
                    return Err(refuse("a LIMIT below a filter"));
                }
                if shape.source.may_retract()?
                    && shape.is_unrepeatable(&filter.predicate, &filter.input)?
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

    fn is_unrepeatable(&self, expr: &Expr, input: &LogicalPlan) -> Result<bool> {
        Ok(expr.exists(|part| {
            Ok(match part {
                Expr::Column(column) => {
                    self.unrepeatable[input.schema().index_of_column(column)?]
                }
                Expr::ScalarFunction(call) => {
                    call.func.signature().volatility != Volatility::Immutable
                }
                _ => false,
            })
        })?)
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

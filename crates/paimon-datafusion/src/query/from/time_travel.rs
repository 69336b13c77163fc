//! `FOR SYSTEM_TIME AS OF`, `TIMESTAMP AS OF` and `VERSION AS OF`, as the table options they stand for.

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, TimestampMillisecondType};
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Column, DFSchema};
use datafusion::logical_expr::{Expr, LogicalPlan, Volatility};
use datafusion::sql::sqlparser::ast::{self, TableVersion};
use flink_casts::type_name;
use flink_casts::types::timestamp_field;
use paimon_format::options::{SCAN_TIMESTAMP_MILLIS, SCAN_VERSION};

use crate::Result;
use crate::query::columns::field_of;
use crate::query::error::{QueryError, unsupported};
use crate::query::{evaluate, plan_expr};
use crate::session::Context;

/// `None` for a lookup join, which is as of a processing time of `left`, and so reads the present.
pub(super) fn option_for(
    cx: &Context,
    version: TableVersion,
    left: Option<&LogicalPlan>,
) -> Result<Option<(String, String)>> {
    let time = match version {
        TableVersion::VersionAsOf(version) => {
            let version = match flink_sql::parameter_index(&version) {
                Some(_) => cx.evaluate(&version)?.to_string(),
                None => version.to_string(),
            };
            return Ok(Some((SCAN_VERSION.key().into(), version)));
        }
        TableVersion::ForSystemTimeAsOf(time) | TableVersion::TimestampAsOf(time) => time,
        other => return Err(unsupported(format!("`{other}`"))),
    };
    if let Some(left) = left.filter(|_| is_name(&time))
        && let Expr::Column(column) = plan_expr(cx, time.clone(), left.schema())?
    {
        return match is_processing_time(&column, left) {
            true => Ok(None),
            false => Err(unsupported(
                "a temporal join on an event time, in place of PROCTIME(),",
            )),
        };
    }
    let millis = millis(cx, time)?;
    Ok(Some((
        SCAN_TIMESTAMP_MILLIS.key().into(),
        millis.to_string(),
    )))
}

fn is_name(expr: &ast::Expr) -> bool {
    matches!(
        expr,
        ast::Expr::Identifier(_) | ast::Expr::CompoundIdentifier(_)
    )
}

/// A time without a zone is on the session's clock.
fn millis(cx: &Context, time: ast::Expr) -> Result<i64> {
    let no_columns = DFSchema::empty();
    let time = plan_expr(cx, time, &no_columns)?;
    let found = field_of(&time, &no_columns)?;
    if !matches!(
        found.data_type(),
        DataType::Timestamp(..) | DataType::Date32
    ) && !found.data_type().is_string()
    {
        return Err(QueryError::NotATimestamp(type_name(&found)).into());
    }
    let instant = flink_functions::cast(time, &found, &timestamp_field(3, true), cx.zone())?;
    let instant = evaluate(cx, instant)?.to_array()?;
    let instant = instant.as_primitive_opt::<TimestampMillisecondType>();
    let millis = instant.and_then(|instant| instant.iter().next()?);
    Ok(millis.ok_or_else(|| QueryError::NotATimestamp("NULL".into()))?)
}

/// Whether the column is computed from the clock alone.
fn is_processing_time(column: &Column, plan: &LogicalPlan) -> bool {
    let Some(index) = plan.schema().maybe_index_of_column(column) else {
        return false;
    };
    match plan {
        LogicalPlan::SubqueryAlias(alias) => {
            let inner = Column::from(alias.input.schema().qualified_field(index));
            is_processing_time(&inner, &alias.input)
        }
        LogicalPlan::Projection(projection) => {
            projection
                .expr
                .get(index)
                .is_some_and(|expr| match expr.clone().unalias() {
                    Expr::Column(inner) => is_processing_time(&inner, &projection.input),
                    expr => !expr.any_column_refs() && reads_clock(&expr),
                })
        }
        _ => plan
            .inputs()
            .iter()
            .any(|input| is_processing_time(column, input)),
    }
}

fn reads_clock(expr: &Expr) -> bool {
    let varies = |part: &Expr| {
        Ok(
            matches!(part, Expr::ScalarFunction(call) if call.func.signature().volatility != Volatility::Immutable),
        )
    };
    expr.exists(varies).unwrap_or_default()
}

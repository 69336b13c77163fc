//! Turns Flink's queries into DataFusion's logical plans.
//!
//! DataFusion's SQL planner loads one provider per name, and differs from Flink in much that
//! concerns whole relations. So the [`Binder`] walks the query itself. It loads each table at the
//! version asked for, and plans joins, set operations, VALUES and subqueries. DataFusion is handed
//! one `SELECT` block at a time, whose inputs are already planned (see [`Planner`]).

mod binder;
mod columns;
mod depth;
mod error;
mod from;
mod long_conditions;
mod parameters;
mod paths;
mod planner;
mod scans;
mod select;
mod set_operations;
mod subqueries;
mod values;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::simplify::SimplifyContext;
use datafusion::logical_expr::{Expr, LogicalPlan};
use datafusion::optimizer::simplify_expressions::ExprSimplifier;
use flink_sql::ast::{self, Name};

use self::binder::{Binder, Scope};
pub(crate) use self::depth::check as check_depth;
pub(crate) use self::from::tables::with_declared_columns;
pub(crate) use self::from::views::run as run_view_statement;
pub(crate) use self::parameters::Parameters;
use self::planner::Planner;
pub(crate) use self::scans::{scan_as, scan_of};
pub(crate) use self::subqueries::exists::optimizer_rules;
pub(crate) use self::subqueries::single_value::single_value_function;
use crate::Result;
use crate::session::Context;

pub(crate) async fn plan(
    cx: &Context,
    query: Box<ast::Query>,
    tables: Vec<(Name, LogicalPlan)>,
) -> Result<LogicalPlan> {
    let scope = Scope {
        named: tables,
        ..Scope::default()
    };
    let mut binder = Binder::new(cx);
    let plan = binder.query(query, &scope).await?;
    match binder.has_subqueries {
        true => Ok(subqueries::correlation::simplify(plan)?),
        false => Ok(plan),
    }
}

pub(crate) fn plan_expr(cx: &Context, expr: ast::Expr, schema: &DFSchema) -> Result<Expr> {
    Planner::new(cx, &Scope::default()).expr(expr, schema)
}

/// The value of an expression that names no column.
pub(crate) fn evaluate(cx: &Context, expr: Expr) -> Result<ScalarValue> {
    if let Expr::Literal(value, _) = expr {
        return Ok(value);
    }
    let no_columns = DFSchema::empty();
    let expr = simplify(cx, expr, &no_columns)?;
    if let Expr::Literal(value, _) = expr {
        return Ok(value);
    }
    let one_row = RecordBatchOptions::new().with_row_count(Some(1));
    let batch = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &one_row)?;
    let physical = cx.state().create_physical_expr(expr, &no_columns)?;
    let values = physical.evaluate(&batch)?.into_array(1)?;
    Ok(ScalarValue::try_from_array(&values, 0)?)
}

/// The expression as the optimizer would leave it, which some functions need in order to run.
pub(crate) fn simplify(cx: &Context, expr: Expr, schema: &DFSchema) -> Result<Expr> {
    let context = SimplifyContext::builder()
        .with_schema(schema.clone().into())
        .with_config_options(cx.state().config_options().clone())
        .with_query_execution_start_time(cx.state().execution_props().query_execution_start_time);
    let simplifier = ExprSimplifier::new(context.build());
    Ok(simplifier.simplify(simplifier.coerce(expr, schema)?)?)
}

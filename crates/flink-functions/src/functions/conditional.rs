//! `CASE` and its abbreviations. Only the branch that is chosen is evaluated.

use datafusion::arrow::array::new_empty_array;
use datafusion::arrow::compute::is_not_null;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::datatypes::DataType;
use datafusion::common::tree_node::TreeNode;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::core::expr_fn as core;
use datafusion::logical_expr::{Case, Expr};
use flink_casts::types::field_of;
use itertools::Itertools;

use super::Function;
use crate::call::Call;
use crate::cast::redeclare;
use crate::kernel::Kernel;
use crate::short_circuit::boolean_case;
use crate::signature::Parameter::*;
use crate::typed::Typed;
use crate::types::is_dated;

pub(super) const FUNCTIONS: &[Function] = &[
    ("case when", &[Any, Any, Any, More], case),
    ("case of", &[Any, Any, Any, Any, More], case_of),
    ("if", &[Boolean, Any, Any], case),
    ("coalesce", &[Any, More], coalesce),
    ("coalesce of", &[Any, More], coalesce_of),
    ("ifnull", &[Any, Any], coalesce),
    ("nullif", &[Any, Any], null_if),
    ("greatest", &[Any, More], |call| {
        extreme(call, core::greatest)
    }),
    ("least", &[Any, More], |call| extreme(call, core::least)),
];

/// Conditions and results in turn, then the result of ELSE.
fn case(mut call: Call) -> Result<Expr> {
    let last = call.args.len() - 1;
    let is_result = |i| i % 2 == 1 || i == last;
    let mut conditions = call.args.iter().take(last).step_by(2);
    if !conditions.all(|arg| matches!(arg.data_type(), DataType::Boolean | DataType::Null)) {
        return call.mismatch();
    }
    call.cast_args(|i| !is_result(i), &field_of(DataType::Boolean))?;
    let common = call.unify(is_result)?;
    let scope = call.scope;
    let mut operands = call.exprs().into_iter().map(Box::new);
    let otherwise = operands.next_back();
    let case = Case::new(None, operands.tuples().collect(), otherwise);
    if common.data_type() == &DataType::Boolean {
        return Ok(boolean_case(case));
    }
    redeclare(scope.typed(Expr::Case(case))?, &common)
}

/// As [`case`], with values for conditions, and last the operand that they are compared with.
fn case_of(mut call: Call) -> Result<Expr> {
    let Some(operand) = call.args.pop() else {
        return call.mismatch();
    };
    let last = call.args.len() - 1;
    for value in call.args.iter_mut().take(last).step_by(2) {
        *value = call.scope.call("=", [operand.clone(), value.clone()])?;
    }
    case(call)
}

fn coalesce(mut call: Call) -> Result<Expr> {
    // Flink takes a date for the common type of dates and timestamps.
    let is_date = |arg: &Typed| arg.data_type() == &DataType::Date32;
    if call.args.iter().any(is_date) && call.args.iter().all(|arg| is_dated(arg.data_type())) {
        call.cast_args(|_| true, &field_of(DataType::Date32))?;
    }
    let (common, scope) = (call.unify(|_| true)?, call.scope);
    let is_coalesce =
        |node: &Expr| Ok(matches!(node, Expr::ScalarFunction(f) if f.name() == "coalesce"));
    if !call.arg(0)?.expr.exists(is_coalesce)? {
        return redeclare(scope.typed(core::coalesce(call.exprs()))?, &common);
    }
    // DataFusion's repeats its first argument, so it would double with each level of nesting.
    call.scope.call("coalesce of", call.args).map(|it| it.expr)
}

/// The arguments have one type.
fn coalesce_of(call: Call) -> Result<Expr> {
    let kernel = Kernel::of_columns("coalesce", &call.field(0)?, |columns| {
        let mut columns = columns.iter().rev();
        let last = columns
            .next()
            .cloned()
            .unwrap_or_else(|| new_empty_array(&DataType::Null));
        Ok(columns.try_fold(last, |rest, first| zip(&is_not_null(first)?, first, &rest))?)
    });
    Ok(call.total().run(kernel))
}

fn null_if(mut call: Call) -> Result<Expr> {
    let [value, other] = call.take()?;
    let equal = call.scope.call("=", [value.clone(), other])?;
    call.args = vec![equal, Typed::literal(ScalarValue::Null), value];
    case(call)
}

/// Unlike DataFusion's, these are NULL if any argument is.
fn extreme(mut call: Call, pick: fn(Vec<Expr>) -> Expr) -> Result<Expr> {
    let (common, scope) = (call.unify(|_| true)?, call.scope);
    let nullable = call.args.iter().filter(|arg| arg.field.is_nullable());
    let any_null = nullable
        .map(|arg| arg.expr.clone().is_null())
        .tree_reduce(Expr::or);
    let picked = scope.typed(pick(call.exprs()))?.cast(&common, scope.zone)?;
    let Some(any_null) = any_null else {
        return Ok(picked.expr);
    };
    let args = [
        scope.typed(any_null)?,
        Typed::literal(ScalarValue::Null),
        picked,
    ];
    Ok(scope.call("if", args)?.expr)
}

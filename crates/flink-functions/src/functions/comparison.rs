//! Comparisons, with both sides brought to one type.
//!
//! Where a column meets only literals that its own type can hold, the literals are converted and
//! the column stays bare, so that the scan can prune by it.

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::math::expr_fn::isnan;
use datafusion::logical_expr::{self as logical, Expr, Operator, binary_expr};
use flink_casts::Zone;
use flink_casts::time::Moment;
use flink_casts::types::{field_of, precision, timestamp_field};
use itertools::Itertools;

use super::Function;
use crate::call::Call;
use crate::short_circuit::is_repeatable;
use crate::signature::Parameter::*;
use crate::typed::Typed;
use crate::types::{MAX_PRECISION, common_type, digits};

pub(super) const FUNCTIONS: &[Function] = &[
    ("=", &[Any, Any], |call| compare(call, Operator::Eq)),
    ("<>", &[Any, Any], |call| compare(call, Operator::NotEq)),
    ("<", &[Any, Any], |call| compare(call, Operator::Lt)),
    ("<=", &[Any, Any], |call| compare(call, Operator::LtEq)),
    (">", &[Any, Any], |call| compare(call, Operator::Gt)),
    (">=", &[Any, Any], |call| compare(call, Operator::GtEq)),
    ("is distinct from", &[Any, Any], |call| {
        compare(call, Operator::IsDistinctFrom)
    }),
    ("is not distinct from", &[Any, Any], |call| {
        compare(call, Operator::IsNotDistinctFrom)
    }),
    ("between and", &[Any, Any, Any], between),
    ("in list", &[Any, More], in_list),
];

fn compare(mut call: Call, op: Operator) -> Result<Expr> {
    let any = |test: fn(&DataType) -> bool| call.args.iter().any(|arg| test(arg.data_type()));
    let orders = matches!(
        op,
        Operator::Lt | Operator::LtEq | Operator::Gt | Operator::GtEq
    );
    // Flink refuses the first pair, and finds no boolean equal to any string.
    let is_boolean = |data_type: &DataType| data_type == &DataType::Boolean;
    if !orders && any(DataType::is_string) && (any(DataType::is_numeric) || any(is_boolean)) {
        return call.mismatch();
    }
    align(&mut call)?;
    // Arrow gives NaN a place in the order; in Java it is neither less nor greater than anything.
    let doubles = call
        .args
        .iter()
        .filter(|arg| orders && arg.data_type().is_floating());
    let doubles = doubles.filter(|arg| is_repeatable(&arg.expr));
    let numbers: Vec<_> = doubles.map(|arg| !isnan(arg.expr.clone())).collect();
    let [left, right] = call.take()?;
    Ok(numbers
        .into_iter()
        .fold(binary_expr(left.expr, op, right.expr), Expr::and))
}

fn between(mut call: Call) -> Result<Expr> {
    align(&mut call)?;
    let [value, low, high] = call.take()?;
    Ok(value.expr.between(low.expr, high.expr))
}

fn in_list(mut call: Call) -> Result<Expr> {
    // Unlike `=`, IN reads its literals as FLOATs beside a FLOAT.
    let value = call.field(0)?;
    let is_number = |arg: &Typed| arg.constant().is_some() && arg.data_type().is_numeric();
    if value.data_type() == &DataType::Float32 && call.args.iter().skip(1).all(is_number) {
        call.cast_args(|_| true, &value)?;
    }
    align(&mut call)?;
    let [value] = call.take()?;
    Ok(value.expr.in_list(call.exprs(), false))
}

/// Gives all arguments one Arrow type.
fn align(call: &mut Call) -> Result<()> {
    if call.args.iter().map(Typed::data_type).all_equal() {
        return Ok(());
    }
    let zone = call.scope.zone;
    let is_text = |arg: &Typed| arg.data_type().is_string() || arg.data_type().is_null();
    let mut variables = call.args.iter().filter(|arg| arg.expr.any_column_refs());
    let column = variables.next().filter(|_| variables.next().is_none());
    let column = column.map(|column| column.field.clone());
    if call.args.iter().all(is_text) {
        let strings = column.filter(|column| column.data_type().is_string());
        let strings = strings.map_or(DataType::Utf8View, |column| column.data_type().clone());
        let differs: Vec<_> = call
            .args
            .iter()
            .map(|arg| arg.data_type() != &strings)
            .collect();
        return call.cast_args(
            |i| differs.get(i) == Some(&true),
            &field_of(strings.clone()),
        );
    }
    if let Some(column) = &column {
        for arg in &mut call.args {
            if let Some(edge) = edge_of_nanoseconds(arg, column, zone) {
                *arg = edge;
            }
        }
    }
    // A string is read as a value of the other side's type.
    let others = call.args.iter().filter(|arg| !is_text(arg));
    let others: Vec<_> = others.map(|arg| arg.field.clone()).collect();
    let Some(mut common) = common_type(&others) else {
        return call.mismatch();
    };

    if let Some(wide) = beyond_decimal(&others) {
        common = field_of(wide);
    }
    if let Some(column) = column.filter(|column| !column.data_type().is_string()) {
        if let DataType::Timestamp(_, zoned) = column.data_type() {
            common = timestamp_field(precision(&common), zoned.is_some());
        }
        let args = call.args.iter();
        if let Some(args) = args
            .map(|arg| narrowed(arg, &column, &common, zone))
            .collect()
        {
            call.args = args;
            return Ok(());
        }
    }
    if let DataType::Decimal256(..) = common.data_type() {
        for arg in &mut call.args {
            arg.expr = logical::cast(std::mem::take(&mut arg.expr), common.data_type().clone());
        }
        return Ok(());
    }
    call.cast_args(|_| true, &common)
}

/// For a constant that a column of nanoseconds cannot hold, the nearest count that it can.
fn edge_of_nanoseconds(arg: &Typed, column: &Field, zone: Zone) -> Option<Typed> {
    let DataType::Timestamp(TimeUnit::Nanosecond, zoned) = column.data_type() else {
        return None;
    };
    arg.constant()?;
    let coarse = timestamp_field(3, zoned.is_some());
    let Some(ScalarValue::TimestampMillisecond(Some(millis), _)) =
        arg.clone().cast(&coarse, zone).ok()?.constant().cloned()
    else {
        return None;
    };
    let edge = Moment::from_units(millis, 3).nanosecond_edge()?;
    Some(Typed::literal_of(
        ScalarValue::TimestampNanosecond(Some(edge), zoned.clone()),
        column,
    ))
}

/// A type to compare exact numbers in, if no DECIMAL holds them all.
fn beyond_decimal(fields: &[Field]) -> Option<DataType> {
    let (whole, scale) = fields.iter().try_fold((0, 0), |(whole, scale), field| {
        let (p, s) = digits(field.data_type())?;
        Some((whole.max(p - s), scale.max(s)))
    })?;
    (whole + scale > MAX_PRECISION).then_some(DataType::Decimal256(76, scale as i8))
}

/// `arg` in the type of `column`, unless that would change how it compares in `common`.
fn narrowed(arg: &Typed, column: &Field, common: &Field, zone: Zone) -> Option<Typed> {
    if arg.expr.any_column_refs() {
        return Some(arg.clone());
    }
    let wide = match common.data_type() {
        DataType::Decimal256(..) => arg.clone(),
        _ => arg.clone().cast(common, zone).ok()?,
    };
    let narrow = wide.clone().cast(column, zone).ok()?;
    let back = narrow.clone().cast(&wide.field, zone).ok()?;
    (back.constant()? == wide.constant()?).then_some(narrow)
}

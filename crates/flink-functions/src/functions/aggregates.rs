//! Aggregate functions, each an expression over DataFusion's own accumulators.
//!
//! They therefore run as fast as those, spill as those do, and work with DISTINCT, FILTER and OVER.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray};
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};
use datafusion::common::{Result, plan_err};
use datafusion::functions_aggregate::{
    array_agg::array_agg_udaf, average::avg_udaf, count::count_udaf, first_last,
    grouping::grouping_udaf, min_max, string_agg::string_agg_udaf, sum::sum_udaf,
};
use datafusion::functions_window::{lead_lag, nth_value};
use datafusion::logical_expr::expr::NullTreatment;
use datafusion::logical_expr::{AggregateUDF, Expr, Operator, WindowUDF, lit};
use flink_casts::types::{array_type, element, field_of};

use super::{Function, decimals};
use crate::call::Call;
use crate::cast::{redeclare, undeclared};
use crate::java::hash;
use crate::kernel::items::{Access, multisets};
use crate::kernel::rows::Column;
use crate::signature::Parameter::*;
use crate::typed::Typed;
use crate::types::{MAX_PRECISION, STRING, decimal, digits, multiset};

pub(super) const FUNCTIONS: &[Function] = &[
    ("sum", &[Number], |call| Ok(sum(&call, call.arg(0)?)?.expr)),
    ("avg", &[Number], average),
    ("min", &[Any], |call| {
        keeping_type(&call, min_max::min_udaf())
    }),
    ("max", &[Any], |call| {
        keeping_type(&call, min_max::max_udaf())
    }),
    ("var_pop", &[Number], |call| spread(call, 0, false)),
    ("var_samp", &[Number], |call| spread(call, 1, false)),
    ("variance", &[Number], |call| spread(call, 1, false)),
    ("stddev_pop", &[Number], |call| spread(call, 0, true)),
    ("stddev_samp", &[Number], |call| spread(call, 1, true)),
    ("stddev", &[Number], |call| spread(call, 1, true)),
    ("first_value", &[Any], |call| {
        edge(
            call,
            first_last::first_value_udaf(),
            nth_value::first_value_udwf(),
        )
    }),
    ("last_value", &[Any], |call| {
        edge(
            call,
            first_last::last_value_udaf(),
            nth_value::last_value_udwf(),
        )
    }),
    ("listagg", &[Text, Optional, Text], list),
    ("array_agg", &[Any], |call| {
        Ok(collected(&call, call.arg(0)?)?.expr)
    }),
    ("collect", &[Any], collect),
    ("json_arrayagg", &[Text, Any], |call| {
        json(call, "json_array of")
    }),
    ("json_objectagg", &[Text, Text, Any], |call| {
        json(call, "json_object of")
    }),
    ("approx_count_distinct", &[Any], count_distinct),
    ("lag", &[Any, Optional, Integer, Any], |call| {
        neighbour(call, lead_lag::lag_udwf())
    }),
    ("lead", &[Any, Optional, Integer, Any], |call| {
        neighbour(call, lead_lag::lead_udwf())
    }),
    ("grouping", &[Any, More], grouping),
    ("grouping_id", &[Any, More], grouping),
];

/// One of DataFusion's aggregates over `args`, with the clauses that the call was written with.
fn aggregate(call: &Call, function: Arc<AggregateUDF>, args: &[Typed]) -> Result<Typed> {
    let args = args.iter().map(undeclared).collect::<Result<_>>()?;
    let mut expr = call.clauses.clone().unwrap_or_default();
    match &mut expr {
        Expr::AggregateFunction(plain) => (plain.func, plain.params.args) = (function, args),
        Expr::WindowFunction(over) => (over.fun, over.params.args) = (function.into(), args),
        _ => return plan_err!("{} is an aggregate function", call.name),
    }
    call.scope.typed(expr)
}

fn count(call: &Call, value: &Typed) -> Result<Typed> {
    aggregate(call, count_udaf(), std::slice::from_ref(value))
}

/// The sum of integers is a BIGINT. That is our one exception: Flink's keeps their type and wraps.
fn sum(call: &Call, value: &Typed) -> Result<Typed> {
    let result = match digits(value.data_type()) {
        _ if value.data_type().is_integer() => field_of(DataType::Int64),
        Some((_, scale)) => decimal(MAX_PRECISION, scale),
        None => value.field.clone(),
    };
    aggregate(call, sum_udaf(), std::slice::from_ref(value))?.cast(&result, call.scope.zone)
}

/// The average of integers is an integer of their type.
fn average(call: Call) -> Result<Expr> {
    let (value, zone) = (call.arg(0)?, call.scope.zone);
    let average = match digits(value.data_type()) {
        None => aggregate(&call, avg_udaf(), &call.args)?,
        Some((_, scale)) if value.data_type().is_decimal() => {
            let count = count(&call, value)?.cast(&decimal(20, 0), zone)?;
            let result = decimal(MAX_PRECISION, scale.max(6));
            let sum = sum(&call, value)?;
            return Ok(decimals::compute_as(sum, Operator::Divide, count, &result));
        }
        Some(_) => call
            .scope
            .call("/", [sum(&call, value)?, count(&call, value)?])?,
    };
    Ok(average.cast(&value.field, zone)?.expr)
}

fn keeping_type(call: &Call, function: Arc<AggregateUDF>) -> Result<Expr> {
    redeclare(aggregate(call, function, &call.args)?, &call.field(0)?)
}

/// The variance or its root, in the type of an average. Flink computes it as
/// `(sum(x * x) - sum(x) * sum(x) / n) / (n - lost)`, which truncates twice for integers.
fn spread(call: Call, lost: i64, root: bool) -> Result<Expr> {
    let (value, scope) = (call.arg(0)?, call.scope);
    let result = match digits(value.data_type()) {
        Some((_, scale)) if value.data_type().is_decimal() => decimal(MAX_PRECISION, scale.max(6)),
        _ => value.field.clone(),
    };
    let value = match value.data_type().is_integer() {
        true => value.clone().cast(&field_of(DataType::Int64), scope.zone)?,
        false => value.clone(),
    };
    let square = |x: &Typed| scope.call("*", [x.clone(), x.clone()]);
    let n = count(&call, &value)?;
    let correction = scope.call("/", [square(&sum(&call, &value)?)?, n.clone()])?;
    let deviations = scope.call("-", [sum(&call, &square(&value)?)?, correction])?;
    let freedom = scope.call("-", [n, Typed::literal(lost)])?;
    let freedom = scope.call("nullif", [freedom, Typed::literal(0i64)])?;
    let mut spread = scope.call("/", [deviations, freedom])?;
    if root {
        spread = scope.call("sqrt", [spread])?;
    }
    Ok(spread.cast(&result, scope.zone)?.expr)
}

/// FIRST_VALUE and LAST_VALUE skip NULLs unless they are told not to.
fn edge(mut call: Call, grouped: Arc<AggregateUDF>, windowed: Arc<WindowUDF>) -> Result<Expr> {
    let [value] = call.take()?;
    let mut expr = call.clauses.take().unwrap_or_default();
    let (args, nulls) = match &mut expr {
        Expr::AggregateFunction(plain) => {
            plain.func = grouped;
            (&mut plain.params.args, &mut plain.params.null_treatment)
        }
        Expr::WindowFunction(over) => {
            over.fun = windowed.into();
            (&mut over.params.args, &mut over.params.null_treatment)
        }
        _ => return call.mismatch(),
    };
    args.push(undeclared(&value)?);
    nulls.get_or_insert(NullTreatment::IgnoreNulls);
    redeclare(call.scope.typed(expr)?, &value.field)
}

fn list(call: Call) -> Result<Expr> {
    let call = call.or_default(1, ",");
    let joined = aggregate(&call, string_agg_udaf(), &call.args)?;
    Ok(joined.cast(&field_of(STRING), call.scope.zone)?.expr)
}

fn grouping(call: Call) -> Result<Expr> {
    let bits = aggregate(&call, grouping_udaf(), &call.args)?;
    Ok(bits.cast(&field_of(DataType::Int64), call.scope.zone)?.expr)
}

fn collected(call: &Call, value: &Typed) -> Result<Typed> {
    let values = aggregate(call, array_agg_udaf(), std::slice::from_ref(value))?;
    values.cast(&field_of(array_type(&value.field)), call.scope.zone)
}

fn collect(call: Call) -> Result<Expr> {
    let values = collected(&call, call.arg(0)?)?;
    Ok(call.scope.call("multiset of", [values])?.expr)
}

/// A multiset of an array's values that are not NULL: integers and strings in the order of Flink's
/// hash table, and others sorted.
pub(super) fn multiset_of(mut call: Call) -> Result<Expr> {
    let Some(value) = element(call.arg(0)?.data_type()) else {
        return call.mismatch();
    };
    let result = multiset(value);
    call.name = "collect";
    call.never_null()
        .choose(&result, (Access::ByValue, multisets), |items| {
            let mut counts = BTreeMap::new();
            for item in items.of(0).into_iter().flatten() {
                if let Some(key) = items.key(item) {
                    counts.entry(key).or_insert((item, 0)).1 += 1;
                }
            }
            let mut counts: Vec<_> = counts.into_values().collect();
            if let Some(values) = items.row.columns.first().and_then(Column::collections)
                && let Some(hash) = hash_of(&values.keys)
            {
                counts.sort_unstable();
                hash::sort_as_table(&mut counts, 16, |((_, index), _)| hash(*index));
            }
            Ok(counts)
        })
}

/// Java's hash of each value, by its index.
fn hash_of(values: &ArrayRef) -> Option<Box<dyn Fn(usize) -> u32 + '_>> {
    if let Some(values) = values.as_primitive_opt::<Int32Type>() {
        return Some(Box::new(move |index| values.value(index) as u32));
    }
    if let Some(values) = values.as_primitive_opt::<Int64Type>() {
        return Some(Box::new(move |index| hash::of_long(values.value(index))));
    }
    if let Some(values) = values.as_string_opt::<i32>() {
        return Some(Box::new(move |index| {
            hash::of_string_data(values.value(index))
        }));
    }
    let values = values.as_string_view_opt()?;
    Some(Box::new(move |index| {
        hash::of_string_data(values.value(index))
    }))
}

/// Collects the keys, if there are any, and the JSON of the values for `finish` to join.
fn json(mut call: Call, finish: &str) -> Result<Expr> {
    let mut args = Vec::from(call.take::<1>()?);
    let value = call
        .scope
        .call("json_string", Vec::from_iter(call.args.pop()))?;
    for column in call.args.iter().chain([&value]) {
        args.push(collected(&call, column)?);
    }
    Ok(call.scope.call(finish, args)?.expr)
}

/// The exact count is within any error that an estimate may have.
fn count_distinct(mut call: Call) -> Result<Expr> {
    match &mut call.clauses {
        Some(Expr::AggregateFunction(plain)) => plain.params.distinct = true,
        Some(Expr::WindowFunction(over)) => over.params.distinct = true,
        _ => {}
    }
    Ok(count(&call, call.arg(0)?)?.expr)
}

/// LAG and LEAD. DataFusion's own take only a literal as the default.
fn neighbour(call: Call, function: Arc<WindowUDF>) -> Result<Expr> {
    let Some(Expr::WindowFunction(over)) = call.clauses.clone() else {
        return plan_err!("{} needs an OVER clause", call.name.to_uppercase());
    };
    let (scope, mut call) = (call.scope, call.or_default(1, 1));
    let [value, offset] = call.take()?;
    let shifted = |value: Expr| {
        let mut over = over.clone();
        (over.fun, over.params.args) = (function.clone().into(), vec![value, offset.expr.clone()]);
        scope.typed(Expr::WindowFunction(over))
    };
    let found = scope.typed(redeclare(shifted(undeclared(&value)?)?, &value.field)?)?;
    let Some(default) = call.args.pop() else {
        return Ok(found.expr);
    };
    let (exists, default) = (shifted(lit(true))?, default.cast(&value.field, scope.zone)?);
    Ok(scope.call("if", [exists, found, default])?.expr)
}

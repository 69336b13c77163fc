//! `CAST` and `TRY_CAST` as expressions.
//!
//! The cast of a literal is a literal, and a cast that only widens becomes Arrow's own during
//! optimization, so that neither hides anything from pruning. Until then it stays a function,
//! because DataFusion would give `SUM(x)` and `SUM(CAST(x AS BIGINT))` the same name.

use datafusion::arrow::datatypes::{DataType, Field, TimeUnit};
use datafusion::common::{DataFusionError, Result, plan_err};
use datafusion::logical_expr::Expr;
use flink_casts::types::{array_type, declared, field_of, precision};
use flink_casts::{CastError, CastOptions, Rules, Zone, can_cast, type_name};

use crate::kernel::{Kernel, Nulls, only_value};
use crate::recipe::{self, Origin};
use crate::typed::Typed;
use crate::types::digits;

/// Flink's `CAST` of `expr`, whose type is `from`.
pub fn cast(expr: Expr, from: &Field, to: &Field, zone: Zone) -> Result<Expr> {
    let field = from.clone().with_name("");
    Ok(Typed { expr, field }.cast(to, zone)?.expr)
}

pub(crate) fn cast_by(value: Typed, to: &Field, rules: Rules, zone: Zone) -> Result<Typed> {
    let (from, to) = (value.field.clone(), to.clone().with_name(""));
    if from.data_type() == to.data_type() && from.metadata() == to.metadata() {
        return Ok(value);
    }
    let options = CastOptions { rules, zone };
    if let Some(constant) = value.constant()
        && let Ok(array) = flink_casts::cast(&constant.to_array()?, &from, &to, options)
    {
        return Ok(Typed::literal_of(only_value(&array)?, &to));
    }
    let name = type_name(&to);
    if !can_cast(&from, &to, rules) {
        return plan_err!("cannot cast {} to {name}", value.type_name());
    }
    let widens = widens(&from, &to);
    let (name, nulls) = match rules {
        _ if widens => (format!("cast<{name}>"), Nulls::OfArguments),
        Rules::TryCast => (format!("try_cast<{name}>"), Nulls::Possible),
        _ if to.data_type().is_decimal() => (format!("cast<{name}>"), Nulls::Possible),
        _ => (format!("cast<{name}>"), Nulls::OfArguments),
    };
    let parses = from.data_type().is_string() && !to.data_type().is_string();
    let maker = match rules {
        Rules::TryCast => recipe::TRY_CAST,
        _ => recipe::CAST,
    };
    let origin = Origin::of_types(maker, &[&from, &to], zone);
    let kernel = Kernel::of_one(name, &to.clone(), move |values| {
        flink_casts::cast(values, &from, &to, options).map_err(failed)
    });
    let kernel = kernel
        .failing(parses && rules == Rules::Cast)
        .made_by(origin);
    Ok(kernel.nulls(nulls).arrow_cast(widens).call(vec![value]))
}

/// Gives back to an expression the metadata that one of DataFusion's own dropped.
pub(crate) fn redeclare(value: Typed, field: &Field) -> Result<Expr> {
    Ok(if value.data_type() != field.data_type() {
        value.cast(field, Zone::UTC)?.expr
    } else if value.field.metadata() != field.metadata() {
        identity(format!("as<{}>", type_name(field)), value, field)
    } else {
        value.expr
    })
}

/// `value` as a call that the optimizer removes, but that until then has its own name and type.
pub(crate) fn identity(name: String, value: Typed, field: &Field) -> Expr {
    let kernel = Kernel::of_one(name, field, |values| Ok(values.clone()));
    let kernel = kernel.nulls(Nulls::OfArguments).arrow_cast(true);
    kernel.call(vec![value]).expr
}

/// `value` for one of DataFusion's accumulators, which fail on arrays whose elements have metadata.
pub(crate) fn undeclared(value: &Typed) -> Result<Expr> {
    let bare = undeclared_elements(&value.field);
    Ok(value.clone().cast(&bare, Zone::UTC)?.expr)
}

/// The type, but if it is an array's, without the metadata of its elements.
pub fn undeclared_elements(field: &Field) -> Field {
    match field.data_type() {
        DataType::List(element) => {
            let element = undeclared_elements(&field_of(element.data_type().clone()));
            field_of(array_type(&element))
        }
        _ => field.clone(),
    }
}

pub(crate) fn failed(error: CastError) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// Whether every value stays what it is, so that Arrow's cast agrees with Flink's.
fn widens(from: &Field, to: &Field) -> bool {
    use DataType::*;
    let (source, target) = (from.data_type(), to.data_type());
    match (source, target) {
        (_, Float32 | Float64) => source.is_integer() || source.is_floating(),
        // Nanoseconds do not reach every date.
        (Date32, Timestamp(unit, None)) => *unit != TimeUnit::Nanosecond,
        // Between two units, DataFusion would move the cast to a literal and truncate that.
        (Timestamp(..), Timestamp(..)) => source == target && precision(from) <= precision(to),
        (Time32(_), Time32(_)) => source == target,
        _ if source.is_string() && target.is_string() => match (declared(from), declared(to)) {
            (_, None) => true,
            (Some((_, Some(length))), Some(("VARCHAR", Some(limit)))) => length <= limit,
            _ => false,
        },
        (UInt8 | UInt16 | UInt32 | UInt64, _) => target == &Int64,
        _ if source.is_decimal() && !target.is_decimal() => false,
        _ => match digits(source).zip(digits(target)) {
            Some(((p1, s1), (p2, s2))) => s1 <= s2 && p1 - s1 <= p2 - s2,
            None => false,
        },
    }
}

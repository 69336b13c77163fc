//! `ROUND`, `TRUNCATE`, `FLOOR` and `CEIL`. They keep the kind of number, and halves round away
//! from zero. A double is rounded by its decimal spelling, so `ROUND(1.005E0, 2)` is 1.01.

use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions::math::expr_fn as math;
use datafusion::logical_expr::Expr;
use flink_casts::number::{decimal_to_double, divide_rounding, power_of_ten, rescale};

use super::{Function, time_units};
use crate::call::Call;
use crate::kernel::rows::{Row, Stop};
use crate::signature::Parameter::*;
use crate::types::{decimal, digits};

pub(super) const FUNCTIONS: &[Function] = &[
    ("round", &[Number, Optional, Integer], |call| {
        to_places(call, divide_rounding)
    }),
    ("truncate", &[Number, Optional, Integer], |call| {
        to_places(call, i128::checked_div)
    }),
    ("floor", &[Any, Optional, Text], |call| {
        to_whole(call, false)
    }),
    ("ceil", &[Any, Optional, Text], |call| to_whole(call, true)),
];

/// Divides by a power of ten, in the way of one of these functions.
type Divide = fn(i128, i128) -> Option<i128>;

fn drop_digits(value: i128, count: i64, divide: Divide) -> i128 {
    let factor = u32::try_from(count).ok().and_then(power_of_ten);
    factor.and_then(|factor| divide(value, factor)).unwrap_or(0)
}

/// Sets the last `count` digits to zero.
fn clear_digits(value: i128, count: i64, divide: Divide) -> Option<i128> {
    match drop_digits(value, count.max(0), divide) {
        0 => Some(0),
        kept => rescale(kept, count.max(0) as i32),
    }
}

fn to_places(call: Call, divide: Divide) -> Result<Expr> {
    let field = call.field(0)?;
    let call = call.or_default(1, 0);
    let places = |row: Row| Ok(row.integer(1)?.clamp(-1000, 1000));
    match (field.data_type(), digits(field.data_type())) {
        (DataType::Decimal128(..), Some((precision, scale))) => {
            let written = call.arg(1)?.constant().map(|n| n.cast_to(&DataType::Int32));
            let (result, cut) = match written {
                Some(Ok(ScalarValue::Int32(Some(places)))) if places < scale => {
                    let kept = places.max(0);
                    (decimal(precision - scale + kept + 1, kept), scale - kept)
                }
                _ => (field, 0),
            };
            call.each_as(&result, move |row| {
                let cleared =
                    clear_digits(row.unscaled(0)?, i64::from(scale) - places(row)?, divide);
                cleared
                    .and_then(|value| rescale(value, -cut))
                    .ok_or(Stop::Null)
            })
        }
        (_, Some(_)) => {
            let scope = call.scope;
            let wide = call.total().each(DataType::Int64, move |row| {
                let cleared = clear_digits(row.integer(0)?.into(), -places(row)?, divide);
                cleared.map(|value| value as i64).ok_or(Stop::Null)
            })?;
            Ok(scope.typed(wide)?.cast(&field, scope.zone)?.expr)
        }
        _ => call.total().each_as(&field, move |row| {
            let value = row.real(0)?;
            Ok(round_double(value, places(row)?, divide).unwrap_or(value))
        }),
    }
}

/// `None` where there is nothing to round.
fn round_double(value: f64, places: i64, divide: Divide) -> Option<f64> {
    let spelled = format!("{value:e}");
    let (mantissa, exponent) = spelled.split_once('e')?;
    let fraction = mantissa
        .split_once('.')
        .map_or(0, |(_, fraction)| fraction.len());
    let scale = fraction as i64 - exponent.parse::<i64>().ok()?;
    if scale < places {
        return None;
    }
    let kept = drop_digits(
        mantissa.replace('.', "").parse().ok()?,
        scale - places,
        divide,
    );
    match i8::try_from(places) {
        Ok(places) => Some(decimal_to_double(kept, places)),
        Err(_) => format!("{kept}e{}", -places).parse().ok(),
    }
}

fn to_whole(mut call: Call, up: bool) -> Result<Expr> {
    if call.args.len() == 2 {
        return time_units::round(call, up);
    }
    let data_type = call.arg(0)?.data_type().clone();
    if let DataType::Decimal128(precision, scale) = data_type {
        let one = power_of_ten(scale.max(0) as u32).unwrap_or(1);
        let result = decimal(precision.into(), 0);
        return call.total().each_as(&result, move |row| {
            let value = row.unscaled(0)?;
            Ok(value.div_euclid(one) + i128::from(up && value % one != 0))
        });
    }
    if !data_type.is_numeric() && !data_type.is_null() {
        return call.mismatch();
    }
    let [value] = call.take()?;
    Ok(match (data_type.is_floating(), up) {
        (false, _) => value.expr,
        (true, false) => math::floor(value.expr),
        (true, true) => math::ceil(value.expr),
    })
}

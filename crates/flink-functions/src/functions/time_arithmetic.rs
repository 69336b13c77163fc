//! Adding intervals, and measuring between dates.
//!
//! An instant moves as UTC counts, whatever the session's time zone.

use chrono::{Datelike, Months};
use datafusion::arrow::datatypes::{DataType, IntervalMonthDayNano};
use datafusion::common::{Result, ScalarValue, plan_err};
use datafusion::logical_expr::{Expr, Operator, binary_expr};
use flink_casts::time::{Moment, SECONDS_PER_DAY};
use flink_casts::types::{precision, timestamp_field};

use super::Function;
use super::literals::interval_literal;
use super::time_units::unit_length;
use crate::call::Call;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::syntax::Length;
use crate::typed::Typed;
use crate::types::{is_dated, is_instant, is_interval};

const MILLIS_PER_DAY: i64 = SECONDS_PER_DAY * 1000;

pub(super) const FUNCTIONS: &[Function] = &[
    ("timestampadd", &[Text, Integer, Temporal], add_units),
    ("timestampdiff", &[Text, Temporal, Temporal], difference),
    ("periods overlap", &[Temporal, Any, Temporal, Any], overlaps),
];

pub(super) fn day_time(millis: i64) -> Option<IntervalMonthDayNano> {
    let days = i32::try_from(millis / MILLIS_PER_DAY).ok()?;
    let nanos = millis % MILLIS_PER_DAY * 1_000_000;
    Some(IntervalMonthDayNano::new(0, days, nanos))
}

/// An interval's months, and the rest of it in milliseconds.
pub(super) fn months_and_millis(interval: IntervalMonthDayNano) -> (i64, i64) {
    let millis = i64::from(interval.days) * MILLIS_PER_DAY + interval.nanoseconds / 1_000_000;
    (interval.months.into(), millis)
}

fn out_of_range() -> Stop {
    Stop::Failed("the result is out of the range of dates and intervals".into())
}

/// An operator with a date, time or interval on at least one side.
pub(super) fn operate(mut call: Call, op: Operator) -> Result<Expr> {
    use Operator::*;
    let commutes = matches!(op, Plus | Multiply);
    if commutes && !is_interval(call.arg(1)?.data_type()) {
        call.args.reverse();
    }
    let (left, right) = (call.field(0)?, call.field(1)?);
    let sign = if op == Minus { -1 } else { 1 };
    match (op, left.data_type()) {
        (Plus | Minus, moment) if Temporal.accepts(moment) && is_interval(right.data_type()) => {
            shift(call, sign)
        }
        (Plus | Minus, other) if is_interval(other) && is_interval(right.data_type()) => {
            let result = call.unify(|_| true)?;
            call.total().each_as(&result, move |row| {
                let [a, b] = [row.interval(0)?, row.interval(1)?].map(months_and_millis);
                interval(Some(a.0 + sign * b.0), Some(a.1 + sign * b.1))
            })
        }
        (Multiply, factor) if Integer.accepts(factor) && is_interval(right.data_type()) => {
            call.total().each_as(&right, |row| {
                let (factor, (months, millis)) =
                    (row.integer(0)?, months_and_millis(row.interval(1)?));
                interval(months.checked_mul(factor), millis.checked_mul(factor))
            })
        }
        (Minus, moment) if Temporal.accepts(moment) && Temporal.accepts(right.data_type()) => {
            plan_err!("dates and times cannot be subtracted; use TIMESTAMPDIFF(unit, from, to)")
        }
        // Flink has no such operation, but DataFusion may.
        _ => {
            let [left, right] = call.take()?;
            Ok(binary_expr(left.expr, op, right.expr))
        }
    }
}

fn interval(months: Option<i64>, millis: Option<i64>) -> Answer<IntervalMonthDayNano> {
    let months = months.and_then(|months| i32::try_from(months).ok());
    let parts = months.zip(millis.and_then(day_time));
    let (months, rest) = parts.ok_or_else(out_of_range)?;
    Ok(IntervalMonthDayNano { months, ..rest })
}

/// The day is kept if the month has it, and is the month's last otherwise.
pub(super) fn add_months(moment: Moment, months: i64) -> Option<Moment> {
    let count = Months::new(months.unsigned_abs().try_into().ok()?);
    match months {
        0 => Some(moment),
        1.. => moment
            .to_calendar()?
            .checked_add_months(count)
            .map(Moment::from),
        _ => moment
            .to_calendar()?
            .checked_sub_months(count)
            .map(Moment::from),
    }
}

/// The result has the type of the moment. A date moves by whole days only, and a time wraps.
fn shift(call: Call, sign: i64) -> Result<Expr> {
    let mut result = call.field(0)?;
    let is_date = matches!(result.data_type(), DataType::Date32 | DataType::Date64);
    if let Some(ScalarValue::IntervalMonthDayNano(Some(length))) = call.arg(1)?.constant()
        && length.nanoseconds % 1_000_000_000 != 0
        && matches!(result.data_type(), DataType::Timestamp(..) if precision(&result) == 0)
    {
        // Flink keeps the fraction although the type has none.
        result = timestamp_field(3, is_instant(result.data_type()));
    }
    call.each_as(&result, move |row| {
        let (moment, (months, millis)) = (row.moment(0)?, months_and_millis(row.interval(1)?));
        let millis = if is_date {
            millis - millis % MILLIS_PER_DAY
        } else {
            millis
        };
        let moment = add_months(moment, sign * months).ok_or_else(out_of_range)?;
        let step = Moment::from_units(sign * millis, 3);
        let mut sum = Moment::from_units((moment.nanos + step.nanos).into(), 9);
        sum.seconds += moment.seconds.saturating_add(step.seconds);
        Ok(sum)
    })
}

fn add_units(mut call: Call) -> Result<Expr> {
    let (length, scope) = (unit_length(&call.literal(0)?)?, call.scope);
    let [_, count, mut moment] = call.take()?;
    if matches!(length, Length::Millis(..MILLIS_PER_DAY)) && moment.data_type() == &DataType::Date32
    {
        moment = moment.cast(&timestamp_field(6, false), scope.zone)?;
    }
    if matches!(length, Length::Millis(..1000))
        && is_dated(moment.data_type())
        && precision(&moment.field) < 3
    {
        let finer = timestamp_field(3, is_instant(moment.data_type()));
        moment = moment.cast(&finer, scope.zone)?;
    }
    let step = scope.call("*", [count, scope.typed(interval_literal(length)?)?])?;
    Ok(scope.call("+", [moment, step])?.expr)
}

/// Whole units from the first moment to the second. The count is an INT, and wraps.
fn difference(mut call: Call) -> Result<Expr> {
    let length = unit_length(&call.literal(0)?)?;
    if is_dated(call.arg(1)?.data_type()) != is_dated(call.arg(2)?.data_type()) {
        return call.mismatch();
    }
    if is_instant(call.arg(1)?.data_type()) != is_instant(call.arg(2)?.data_type()) {
        call.unify(|i| i > 0)?;
    }
    call.total().each(DataType::Int32, move |row: Row| {
        let (from, to) = (row.moment(1)?, row.moment(2)?);
        let count = match length {
            Length::Months(months) => months_between(from, to).map(|count| count / months),
            Length::Millis(millis) => (to.to_units(3).zip(from.to_units(3)))
                .and_then(|(to, from)| Some(to.checked_sub(from)? / millis)),
        };
        Ok(i64::from(count.ok_or_else(out_of_range)? as i32))
    })
}

/// As Calcite counts: by the dates, less one if that reaches the day but not yet the time.
fn months_between(from: Moment, to: Moment) -> Option<i64> {
    let (early, late) = (from.min(to), from.max(to));
    let month = |moment: Moment| {
        let date = moment.to_calendar()?;
        Some(i64::from(date.year()) * 12 + i64::from(date.month()))
    };
    let mut count = month(late)? - month(early)?;
    count -= i64::from(add_months(early, count)?.days() > late.days());
    let count = if to < from { -count } else { count };
    let reached = add_months(from, count)?;
    Some(count - i64::from(reached.days() == to.days() && to < reached))
}

/// Each period is a start and an end or a length, in either order, and includes both its ends.
fn overlaps(mut call: Call) -> Result<Expr> {
    let scope = call.scope;
    let mut period = || -> Result<[Typed; 2]> {
        let [start, mut end] = call.take()?;
        if is_interval(end.data_type()) {
            end = scope.call("+", [start.clone(), end])?;
        }
        let ends = [start, end];
        Ok([
            scope.call("least", ends.clone())?,
            scope.call("greatest", ends)?,
        ])
    };
    let ([start, end], [other_start, other_end]) = (period()?, period()?);
    let reaches = |end, start| scope.call(">=", [end, start]).map(|test| test.expr);
    Ok(reaches(end, other_start)?.and(reaches(other_end, start)?))
}

//! `EXTRACT` and its abbreviations, and `FLOOR` and `CEIL` to a unit of time.
//!
//! An instant is taken as the clocks of the session's time zone show it.

use chrono::{Datelike, NaiveDate, NaiveDateTime, Timelike};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, plan_err};
use datafusion::functions::datetime::date_part;
use datafusion::logical_expr::{Expr, lit};
use flink_casts::Zone;
use flink_casts::time::{Moment, SECONDS_PER_DAY};
use flink_casts::types::{field_of, precision, timestamp_field};

use super::Function;
use super::time_arithmetic::{add_months, months_and_millis};
use crate::call::Call;
use crate::kernel::rows::{Row, Stop};
use crate::signature::Parameter::*;
use crate::syntax::Length;
use crate::types::{is_dated, is_instant, is_interval};

pub(super) const FUNCTIONS: &[Function] = &[
    ("extract", &[Any, Text], |call| {
        extract(&call.literal(1)?, call)
    }),
    ("year", &[Any], |call| extract("YEAR", call)),
    ("quarter", &[Any], |call| extract("QUARTER", call)),
    ("month", &[Any], |call| extract("MONTH", call)),
    ("week", &[Any], |call| extract("WEEK", call)),
    ("dayofyear", &[Any], |call| extract("DOY", call)),
    ("dayofmonth", &[Any], |call| extract("DAY", call)),
    ("dayofweek", &[Any], |call| extract("DOW", call)),
    ("hour", &[Any], |call| extract("HOUR", call)),
    ("minute", &[Any], |call| extract("MINUTE", call)),
    ("second", &[Any], |call| extract("SECOND", call)),
];

pub(super) fn unit_length(unit: &str) -> Result<Length> {
    Ok(match unit {
        "MILLENNIUM" => Length::Months(12_000),
        "CENTURY" => Length::Months(1200),
        "DECADE" => Length::Months(120),
        "YEAR" => Length::Months(12),
        "QUARTER" => Length::Months(3),
        "MONTH" => Length::Months(1),
        "WEEK" => Length::Millis(7 * SECONDS_PER_DAY * 1000),
        "DAY" => Length::Millis(SECONDS_PER_DAY * 1000),
        "HOUR" => Length::Millis(3_600_000),
        "MINUTE" => Length::Millis(60_000),
        "SECOND" => Length::Millis(1000),
        "MILLISECOND" => Length::Millis(1),
        _ => return plan_err!("{unit} is no unit here; use one from MILLISECOND to MILLENNIUM"),
    })
}

type Part = fn(NaiveDateTime) -> i64;

fn part_of_time(unit: &str) -> Option<Part> {
    Some(match unit {
        "HOUR" => |at| at.hour().into(),
        "MINUTE" => |at| at.minute().into(),
        "SECOND" => |at| at.second().into(),
        "MILLISECOND" => |at| (at.nanosecond() / 1_000_000).into(),
        "MICROSECOND" => |at| (at.nanosecond() / 1000).into(),
        "NANOSECOND" => |at| at.nanosecond().into(),
        _ => return None,
    })
}

fn part_of_date(unit: &str) -> Option<Part> {
    Some(match unit {
        "MILLENNIUM" => |at| ((at.year() + 999) / 1000).into(),
        "CENTURY" => |at| ((at.year() + 99) / 100).into(),
        "DECADE" => |at| (at.year() / 10).into(),
        "YEAR" => |at| at.year().into(),
        "ISOYEAR" => |at| at.iso_week().year().into(),
        "QUARTER" => |at| at.quarter().into(),
        "MONTH" => |at| at.month().into(),
        "WEEK" => |at| at.iso_week().week().into(),
        "DOY" | "DAYOFYEAR" => |at| at.ordinal().into(),
        "DAY" => |at| at.day().into(),
        "DOW" | "DAYOFWEEK" => |at| at.weekday().number_from_sunday().into(),
        "ISODOW" => |at| at.weekday().number_from_monday().into(),
        "EPOCH" => |at| at.and_utc().timestamp(),
        _ => return part_of_time(unit),
    })
}

fn extract(unit: &str, mut call: Call) -> Result<Expr> {
    let (field, scope) = (call.field(0)?, call.scope);
    let unit = unit.trim_end_matches('S');
    if is_interval(field.data_type()) {
        return extract_from_interval(unit, call);
    }
    if is_instant(field.data_type()) || field.data_type().is_null() {
        call.cast_args(|i| i == 0, &timestamp_field(precision(&field), false))?;
    }
    let part = match call.arg(0)?.data_type() {
        // DataFusion turns a comparison of this with a literal into a range that a scan can prune.
        dated if is_dated(dated) && unit == "YEAR" && precision(&field) <= 6 => {
            let [value] = call.take()?;
            let year = scope.typed(date_part().call(vec![lit("YEAR"), value.expr]))?;
            return Ok(year.cast(&field_of(DataType::Int64), scope.zone)?.expr);
        }
        dated if is_dated(dated) => part_of_date(unit),
        time if Temporal.accepts(time) => part_of_time(unit),
        _ => return call.mismatch(),
    };
    let Some(part) = part else {
        return plan_err!("a {} has no {unit}", call.arg(0)?.type_name());
    };
    call.total().each(DataType::Int64, move |row| {
        let at = row.moment(0)?.to_calendar();
        at.map(part)
            .ok_or_else(|| Stop::Failed("the date is out of range".into()))
    })
}

fn extract_from_interval(unit: &str, call: Call) -> Result<Expr> {
    let part: fn((i64, i64)) -> i64 = match unit {
        "YEAR" => |(months, _)| months / 12,
        "QUARTER" => |(months, _)| (months % 12 - 1) / 3 + 1,
        "MONTH" => |(months, _)| months % 12,
        "DAY" => |(_, millis)| millis / (SECONDS_PER_DAY * 1000),
        "HOUR" => |(_, millis)| millis / 3_600_000 % 24,
        "MINUTE" => |(_, millis)| millis / 60_000 % 60,
        "SECOND" => |(_, millis)| millis / 1000 % 60,
        "MILLISECOND" => |(_, millis)| millis % 1000,
        "EPOCH" => |(_, millis)| millis / 1000,
        _ => return plan_err!("an interval has no {unit}"),
    };
    let value = move |row: Row| Ok(part(months_and_millis(row.interval(0)?)));
    call.total().each(DataType::Int64, value)
}

/// `FLOOR(moment TO unit)`, or `CEIL` if `up`.
pub(super) fn round(call: Call, up: bool) -> Result<Expr> {
    let (field, length) = (call.field(0)?, unit_length(&call.literal(1)?)?);
    if !Temporal.accepts(field.data_type()) {
        return call.mismatch();
    }
    let zone = if is_instant(field.data_type()) {
        call.scope.zone
    } else {
        Zone::UTC
    };
    // For Flink the ceiling of a date to the day is always the next day.
    let whole_day = field.data_type() == &DataType::Date32 && call.literal(1)? == "DAY";
    call.each_as(&field, move |row| {
        let mut local = row.moment(0)?.to_local(zone);
        local.seconds += i64::from(whole_day);
        let rounded = round_local(local, length, up);
        Ok(rounded.ok_or(Stop::Null)?.to_instant(zone))
    })
}

fn round_local(moment: Moment, length: Length, up: bool) -> Option<Moment> {
    let day = Moment::from_seconds(moment.days() * SECONDS_PER_DAY);
    match length {
        Length::Millis(millis) => {
            // Weeks start on Sunday, as 4 January 1970 was. Above a day, Flink ignores the time.
            let weeks = millis > SECONDS_PER_DAY * 1000;
            let (moment, origin) = if weeks {
                (day, 3 * SECONDS_PER_DAY * 1000)
            } else {
                (moment, 0)
            };
            let count = moment.to_units(3)?;
            let floor = count - (count - origin).rem_euclid(millis);
            // Only to the millisecond does Flink look at the digits below it.
            let beyond = up && (floor < count || millis == 1 && moment.truncate(3) < moment);
            Some(Moment::from_units(
                floor + if beyond { millis } else { 0 },
                3,
            ))
        }
        Length::Months(months) => {
            // Centuries and millennia start with their year 1.
            let origin = NaiveDate::from_ymd_opt(i32::from(months > 120), 1, 1)?;
            let date = day.to_calendar()?;
            let count = i64::from(date.year() - origin.year()) * 12 + i64::from(date.month0());
            let origin = Moment::from(NaiveDateTime::from(origin));
            let floor = add_months(origin, count - count.rem_euclid(months))?;
            add_months(floor, if up && floor < day { months } else { 0 })
        }
    }
}

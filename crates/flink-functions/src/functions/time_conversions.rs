//! The clock, and dates to and from text and epoch numbers.

use std::ops::RangeInclusive;

use chrono::Utc;
use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::common::Result;
use datafusion::functions::datetime::expr_fn::now;
use datafusion::logical_expr::Expr;
use flink_casts::Zone;
use flink_casts::pattern::{DEFAULT_PATTERN, DateFormat, Kind};
use flink_casts::time::{Moment, parse_date, parse_timestamp};
use flink_casts::types::{field_of, timestamp_field};

use super::Function;
use crate::call::Call;
use crate::kernel::compiled::Compiled;
use crate::kernel::rows::{Answer, Row, Stop};
use crate::signature::Parameter::*;
use crate::types::{TIME, is_instant};

/// The years 0000 to 9999.
const EPOCH_MILLIS: RangeInclusive<f64> = -62_167_219_200_000.0..=253_402_300_799_999.0;

pub(super) const FUNCTIONS: &[Function] = &[
    ("now", &[], |call| clock(call, timestamp_field(3, true))),
    ("current_timestamp", &[], |call| {
        clock(call, timestamp_field(3, true))
    }),
    ("proctime", &[], |call| {
        clock(call, timestamp_field(3, true))
    }),
    ("localtimestamp", &[], |call| {
        clock(call, timestamp_field(3, false))
    }),
    ("current_date", &[], |call| {
        clock(call, field_of(DataType::Date32))
    }),
    ("current_time", &[], |call| clock(call, field_of(TIME))),
    ("localtime", &[], |call| clock(call, field_of(TIME))),
    ("current_row_timestamp", &[], |call| {
        let read = |_: Row| Ok(Moment::from(Utc::now().naive_utc()));
        call.total()
            .volatile()
            .each_as(&timestamp_field(3, true), read)
    }),
    ("date_format", &[Any, Text], date_format),
    ("from_unixtime", &[Integer, Optional, Text], from_unix_time),
    ("unix_timestamp", &[Optional, Text, Text], unix_timestamp),
    ("to_date", &[Text, Optional, Text], to_date),
    ("to_timestamp", &[Text, Optional, Text], to_timestamp),
    ("to_timestamp_ltz", &[Number, Integer], to_instant),
    ("convert_tz", &[Text, Text, Text], convert_zone),
];

/// The time at which the statement started.
fn clock(mut call: Call, result: Field) -> Result<Expr> {
    let zone = if is_instant(result.data_type()) {
        Zone::UTC
    } else {
        call.scope.zone
    };
    call.args = vec![call.scope.typed(now())?];
    call.never_null()
        .each_as(&result, move |row| Ok(row.moment(0)?.to_local(zone)))
}

fn compile(pattern: &str, kind: Kind) -> Answer<DateFormat> {
    DateFormat::new(pattern, kind).map_err(|error| Stop::Failed(error.to_string()))
}

/// The pattern, which is the second argument.
fn pattern(call: Call, kind: Kind) -> (Call, Compiled<DateFormat>) {
    let call = call.or_default(1, DEFAULT_PATTERN);
    let pattern = Compiled::new(&call, 1, move |pattern| compile(pattern, kind));
    (call, pattern)
}

fn date_format(call: Call) -> Result<Expr> {
    let data_type = call.arg(0)?.data_type();
    if data_type.is_string() {
        let (call, pattern) = pattern(call, Kind::SimpleDateFormat);
        let default = compile(DEFAULT_PATTERN, Kind::SimpleDateFormat);
        return call.each_text(move |row| {
            let local = default
                .as_ref()
                .map_err(Stop::clone)?
                .parse_local(row.text(0)?);
            Ok(pattern
                .get(row)?
                .format(local.ok_or(Stop::Null)?, Zone::UTC)
                .ok_or(Stop::Null)?
                .into())
        });
    }
    if !Temporal.accepts(data_type) {
        return call.mismatch();
    }
    let zone = if is_instant(data_type) {
        call.scope.zone
    } else {
        Zone::UTC
    };
    let (call, pattern) = pattern(call, Kind::DateTimeFormatter);
    call.each_text(move |row| {
        Ok(pattern
            .get(row)?
            .format(row.moment(0)?, zone)
            .ok_or(Stop::Null)?
            .into())
    })
}

fn from_unix_time(call: Call) -> Result<Expr> {
    let zone = call.scope.zone;
    let (call, pattern) = pattern(call, Kind::SimpleDateFormat);
    call.each_text(move |row| {
        let instant = Moment::from_seconds(row.integer(0)?);
        Ok(pattern
            .get(row)?
            .format(instant, zone)
            .ok_or(Stop::Null)?
            .into())
    })
}

/// Text that does not fit the pattern gives the least BIGINT.
fn unix_timestamp(mut call: Call) -> Result<Expr> {
    if call.args.is_empty() {
        call.args = vec![call.scope.typed(now())?];
        return call
            .never_null()
            .each(DataType::Int64, |row| Ok(row.moment(0)?.seconds));
    }
    let zone = call.scope.zone;
    let (call, pattern) = pattern(call, Kind::SimpleDateFormat);
    call.total().each(DataType::Int64, move |row| {
        let instant = pattern.get(row)?.parse_instant(row.text(0)?, zone);
        Ok(instant.map_or(i64::MIN, |instant| instant.seconds))
    })
}

fn to_date(call: Call) -> Result<Expr> {
    if call.args.len() == 1 {
        return call.each(DataType::Date32, |row| {
            parse_date(row.text(0)?).ok_or(Stop::Null)
        });
    }
    let (call, pattern) = pattern(call, Kind::SimpleDateFormat);
    call.each(DataType::Date32, move |row| {
        pattern
            .get(row)?
            .parse_local(row.text(0)?)
            .ok_or(Stop::Null)
    })
}

/// Text that does not fit the pattern may still be in SQL's own form.
fn to_timestamp(call: Call) -> Result<Expr> {
    let (call, pattern) = pattern(call, Kind::DateTimeFormatter);
    call.each_as(&timestamp_field(3, false), move |row| {
        let text = row.text(0)?;
        let local = pattern.get(row)?.parse_local(text);
        local.or_else(|| parse_timestamp(text)).ok_or(Stop::Null)
    })
}

/// A DOUBLE keeps its fraction of a second, and a DECIMAL loses it.
fn to_instant(mut call: Call) -> Result<Expr> {
    if call.arg(0)?.data_type().is_decimal() {
        call.cast_args(|i| i == 0, &field_of(DataType::Int64))?;
    }
    call.cast_args(|i| i == 0, &field_of(DataType::Float64))?;
    call.each_as(&timestamp_field(3, true), |row| {
        let millis = match row.integer(1)? {
            0 => row.real(0)? * 1000.0,
            3 => row.real(0)?,
            other => {
                let reason =
                    format!("the precision is 0 for seconds or 3 for milliseconds, not {other}");
                return Err(Stop::Failed(reason));
            }
        };
        let in_range = EPOCH_MILLIS.contains(&millis);
        in_range
            .then(|| Moment::from_units(millis as i64, 3))
            .ok_or(Stop::Null)
    })
}

/// As in Java, a zone that is not known is UTC.
fn convert_zone(call: Call) -> Result<Expr> {
    let zone = |name: &str| Ok(Zone::of_java_name(name).unwrap_or(Zone::UTC));
    let [from, to] = [1, 2].map(|position| Compiled::new(&call, position, zone));
    let pattern = compile(DEFAULT_PATTERN, Kind::SimpleDateFormat);
    call.each_text(move |row| {
        let pattern = pattern.as_ref().map_err(Stop::clone)?;
        let instant = pattern.parse_instant(row.text(0)?, **from.get(row)?);
        Ok(pattern
            .format(instant.ok_or(Stop::Null)?, **to.get(row)?)
            .ok_or(Stop::Null)?
            .into())
    })
}

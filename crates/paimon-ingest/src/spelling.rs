//! Numbers, times and bytes to and from text, exactly or not at all.

use std::borrow::Cow;

use base64::prelude::*;
use chrono::DateTime;
use flink_casts::number::parse_decimal;
use flink_casts::time::{Moment, SECONDS_PER_DAY, parse_time, parse_timestamp};

use crate::Value;

pub const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * 1_000_000_000;

pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}

/// The bytes of a string that has one character for each.
pub fn from_latin1(text: &str) -> Option<Vec<u8>> {
    text.chars().map(|it| u8::try_from(it).ok()).collect()
}

/// A big-endian number in two's complement, as Java's `BigInteger` gives it.
pub fn from_unscaled_bytes(bytes: &[u8], scale: u8) -> Option<Value<'static>> {
    let negative = *bytes.first()? >= 0x80;
    let mut wide = [if negative { 0xff } else { 0 }; 16];
    if let Some(start) = wide.len().checked_sub(bytes.len()) {
        wide[start..].copy_from_slice(bytes);
        return Some(Value::Decimal(i128::from_be_bytes(wide), scale));
    }
    let number =
        (bytes.len() <= 1 << 16).then(|| num_bigint::BigInt::from_signed_bytes_be(bytes))?;
    Some(Value::Number(with_point(&number.to_string(), scale).into()))
}

/// Debezium's object for a decimal whose column has no fixed scale.
pub fn scaled_decimal(object: &str) -> Option<Value<'static>> {
    #[derive(serde::Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Scaled {
        scale: u8,
        value: String,
    }
    let Scaled { scale, value } = serde_json::from_str(object).ok()?;
    from_unscaled_bytes(&from_base64(&value)?, scale)
}

fn with_point(unscaled: &str, scale: u8) -> String {
    let digits = unscaled.trim_start_matches('-');
    let sign = &unscaled[..unscaled.len() - digits.len()];
    let digits = format!("{digits:0>width$}", width = usize::from(scale) + 1);
    match digits.split_at(digits.len() - usize::from(scale)) {
        (whole, "") => format!("{sign}{whole}"),
        (whole, fraction) => format!("{sign}{whole}.{fraction}"),
    }
}

/// The digits of a numeral from its first to its last that is not zero, and the power of ten that
/// the last counts.
fn significant(numeral: &str) -> Option<(impl Iterator<Item = u8> + Clone, i64)> {
    let (mantissa, exponent) = match numeral.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => (mantissa, exponent.parse::<i32>().ok()?),
        None => (numeral, 0),
    };
    let places = mantissa.split_once('.').map_or(0, |(_, rest)| rest.len());
    let body = mantissa.trim_start_matches(['+', '-', '0', '.']);
    let kept = body.trim_end_matches(['0', '.']);
    let zeros = body[kept.len()..].matches('0').count();
    let power = match kept.is_empty() {
        true => 0,
        false => i64::from(exponent) + zeros as i64 - places as i64,
    };
    Some((kept.bytes().filter(|byte| *byte != b'.'), power))
}

/// The decimal places that a numeral needs.
pub fn scale_of(numeral: &str) -> Option<u8> {
    u8::try_from((-significant(numeral)?.1).max(0)).ok()
}

pub fn exact_decimal(numeral: &str, scale: u8) -> Option<i128> {
    (scale_of(numeral)? <= scale).then(|| parse_decimal(numeral, scale.into()))?
}

/// A decimal with the places that are written, or text if it is none that DECIMAL could hold.
pub fn decimal(numeral: &str) -> Value<'static> {
    let written = numeral
        .split_once('.')
        .map_or(0, |(_, rest)| rest.len().min(18));
    let scale = scale_of(numeral).unwrap_or(0).max(written as u8);
    match exact_decimal(numeral, scale) {
        Some(unscaled) => Value::Decimal(unscaled, scale),
        None => Value::Text(numeral.to_owned().into()),
    }
}

/// Whether the numeral is what printing `number` could give, at the least digits or at its own.
pub fn spells(numeral: &str, number: impl std::fmt::LowerExp) -> bool {
    let Some((digits, power)) = significant(numeral) else {
        return false;
    };
    let is_same = |printed: String| {
        significant(&printed).is_some_and(|it| it.1 == power && it.0.eq(digits.clone()))
    };
    let places = digits.clone().count().saturating_sub(1).min(800);
    is_same(format!("{number:e}")) || is_same(format!("{number:.places$e}"))
}

/// A date and time, as a `Timestamp` or, with an offset from UTC, an `Instant`.
pub fn timestamp(text: &str) -> Option<Value<'static>> {
    let spaced = match text.split_once('T') {
        Some((date, time)) => Cow::from(format!("{date} {time}")),
        None => text.into(),
    };
    if let Some(local) = parse_timestamp(&spaced) {
        return Some(Value::Timestamp(local.to_nanos()));
    }
    let instant = DateTime::parse_from_rfc3339(text)
        .or_else(|_| DateTime::parse_from_str(&spaced, "%Y-%m-%d %H:%M:%S%.f%#z"));
    let instant = Moment::from(instant.ok()?.naive_utc());
    Some(Value::Instant(instant.to_nanos()))
}

/// Nanoseconds since midnight.
pub fn time(text: &str) -> Option<i64> {
    let moment = text.contains(':').then(|| parse_time(text))??;
    moment.to_nanos().try_into().ok()
}

/// The value as a STRING column keeps it.
pub fn text<'a>(value: &'a Value<'_>) -> Option<Cow<'a, str>> {
    let calendar = |nanos| Moment::from_nanos(nanos)?.to_calendar();
    Some(Cow::Owned(match value {
        Value::Null => return None,
        Value::Number(it) | Value::Text(it) | Value::Json(it) => return Some(Cow::Borrowed(it)),
        Value::Boolean(it) => it.to_string(),
        Value::Integer(it) => it.to_string(),
        Value::Float(it) => flink_casts::spell_double(*it),
        Value::Decimal(unscaled, scale) => with_point(&unscaled.to_string(), *scale),
        Value::Bytes(it) => BASE64_STANDARD.encode(it),
        Value::Date(days) => calendar(i128::from(*days) * NANOS_PER_DAY)?
            .date()
            .to_string(),
        Value::Time(nanos) => {
            // MySQL's TIME may be negative or more than a day.
            let (sign, length) = (if *nanos < 0 { "-" } else { "" }, nanos.unsigned_abs());
            let rest = calendar(length.into())?.format("%M:%S%.f");
            format!("{sign}{:02}:{rest}", length / 3_600_000_000_000)
        }
        Value::Timestamp(nanos) => calendar(*nanos)?.to_string(),
        Value::Instant(nanos) => format!("{}Z", calendar(*nanos)?),
        Value::Array(values) => {
            let elements = values.iter().map(|value| match value {
                Value::Null => Some("null".into()),
                Value::Boolean(_) | Value::Integer(_) | Value::Decimal(..) => text(value),
                Value::Number(_) | Value::Array(_) | Value::Json(_) => text(value),
                Value::Float(number) if number.is_finite() => text(value),
                _ => Some(serde_json::to_string(&text(value)?).ok()?.into()),
            });
            format!("[{}]", elements.collect::<Option<Vec<_>>>()?.join(","))
        }
    }))
}

/// The start of a value, for a message.
pub fn excerpt(value: &Value<'_>) -> String {
    let whole = text(value).unwrap_or_else(|| format!("{value:?}").into());
    match whole.char_indices().nth(80) {
        Some((end, _)) => format!("'{}…'", &whole[..end]),
        None => format!("'{whole}'"),
    }
}

//! Whether a column can hold a value, and as what. Nothing is rounded, cut or guessed.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use flink_casts::Zone;
use flink_casts::number::{fits, rescale};
use flink_casts::time::Moment;
use flink_casts::types::unit_digits;
use paimon_format::{DataType, TypeKind, timestamp_unit};

use crate::event::Encoding;
use crate::spelling::{self, NANOS_PER_DAY, exact_decimal, from_base64};
use crate::{Value, json};

/// The days of the years 0 to 9999.
const DAYS: RangeInclusive<i128> = -719_528..=2_932_896;
/// Any number of this many digits comes back from a DOUBLE as it went in.
const DOUBLE_DIGITS: usize = 15;

/// A value as its column stores it.
#[derive(Clone, Debug)]
pub enum Cell<'a> {
    Null,
    Boolean(bool),
    /// An integer, an unscaled decimal, or a count of the type's unit of time.
    Whole(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    /// The elements of an array, the fields of a row, or a map's keys and values in turn.
    Parts(Vec<Cell<'static>>),
}

impl Cell<'_> {
    fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Null => Cell::Null,
            Self::Boolean(it) => Cell::Boolean(it),
            Self::Whole(it) => Cell::Whole(it),
            Self::Float(it) => Cell::Float(it),
            Self::Text(it) => Cell::Text(it.into_owned().into()),
            Self::Bytes(it) => Cell::Bytes(it.into_owned().into()),
            Self::Parts(it) => Cell::Parts(it),
        }
    }

    /// What stands in a NOT NULL column of a delete that gives only its key.
    pub fn filler(kind: &TypeKind) -> Self {
        match kind {
            TypeKind::Boolean => Self::Boolean(false),
            TypeKind::Float | TypeKind::Double => Self::Float(0.0),
            TypeKind::Char(_) | TypeKind::VarChar(_) => Self::Text("".into()),
            TypeKind::Binary(_) | TypeKind::VarBinary(_) => Self::Bytes(Vec::new().into()),
            TypeKind::Row(fields) => {
                Self::Parts(fields.iter().map(|it| Cell::filler(it.kind())).collect())
            }
            _ if kind.is_scalar() => Self::Whole(0),
            _ => Self::Parts(Vec::new()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Fitter {
    pub encoding: Encoding,
    /// Where a point in time meets a time without a zone.
    pub zone: Zone,
}

impl Fitter {
    pub fn fit<'a>(self, value: &'a Value<'_>, kind: &TypeKind) -> Option<Cell<'a>> {
        use TypeKind::*;
        Some(match (kind, value) {
            (_, Value::Null) => Cell::Null,
            (Boolean, Value::Boolean(it)) => Cell::Boolean(*it),
            (Boolean, _) => match &*spelling::text(value)?.to_ascii_lowercase() {
                "1" | "true" => Cell::Boolean(true),
                "0" | "false" => Cell::Boolean(false),
                _ => return None,
            },
            (TinyInt | SmallInt | Int | BigInt, _) => {
                let (whole, limit) = (unscaled(value, 0)?, 1 << (kind.integer_bits()? - 1));
                (-limit..limit)
                    .contains(&whole)
                    .then_some(Cell::Whole(whole))?
            }
            (Decimal { precision, scale }, _) => {
                Cell::Whole(self.decimal(value, *precision, *scale)?)
            }
            (Double, _) => Cell::Float(double(value)?),
            (Float, _) => Cell::Float(float(value)?.into()),
            (Char(length) | VarChar(length), _) => {
                let (text, length) = (spelling::text(value)?, *length as usize);
                (text.len() <= length || text.chars().count() <= length)
                    .then_some(Cell::Text(text))?
            }
            (Binary(length) | VarBinary(length), _) => {
                let bytes = self.bytes(value)?;
                (bytes.len() <= *length as usize).then_some(Cell::Bytes(bytes))?
            }
            (Date, _) => Cell::Whole(self.days(value).filter(|days| DAYS.contains(days))?),
            (Time(precision), _) => {
                let nanos = self.time(value, *precision)?;
                let is_exact = (0..NANOS_PER_DAY).contains(&nanos) && nanos % 1_000_000 == 0;
                is_exact.then_some(Cell::Whole(nanos / 1_000_000))?
            }
            (Timestamp(precision) | TimestampLtz(precision), _) => {
                let moment = self.moment(value, *precision, matches!(kind, TimestampLtz(_)))?;
                let is_exact = moment.truncate((*precision).into()) == moment;
                let count = moment.to_units(unit_digits(timestamp_unit(*precision)))?;
                (is_exact && DAYS.contains(&moment.days().into()))
                    .then_some(Cell::Whole(count.into()))?
            }
            (Array(element), Value::Array(values)) => self.elements(values, element)?,
            (_, Value::Json(text) | Value::Text(text)) => self.nested(text, kind)?,
            _ => return None,
        })
    }

    pub fn is_debezium(self) -> bool {
        matches!(self.encoding, Encoding::Debezium { .. })
    }

    fn decimal(self, value: &Value<'_>, precision: u8, scale: u8) -> Option<i128> {
        let exact = |value: &Value<'_>| unscaled(value, scale).filter(|it| fits(*it, precision));
        match value {
            Value::Text(text) if self.is_debezium() => {
                let bytes =
                    from_base64(text).and_then(|it| spelling::from_unscaled_bytes(&it, scale));
                // A few strings, such as "1000", read both ways.
                exact(value).xor(bytes.as_ref().and_then(exact))
            }
            Value::Json(object) => exact(&spelling::scaled_decimal(object)?),
            _ => exact(value),
        }
    }

    fn bytes<'a>(self, value: &'a Value<'_>) -> Option<Cow<'a, [u8]>> {
        match (value, self.encoding) {
            (Value::Bytes(bytes), _) => Some(Cow::Borrowed(bytes)),
            (Value::Text(text), Encoding::Canal) => spelling::from_latin1(text).map(Cow::Owned),
            (Value::Text(text), _) => from_base64(text).map(Cow::Owned),
            _ => None,
        }
    }

    fn days(self, value: &Value<'_>) -> Option<i128> {
        match value {
            Value::Date(days) => Some((*days).into()),
            Value::Integer(days) if self.is_debezium() => Some((*days).into()),
            Value::Text(text) => match spelling::timestamp(text)? {
                Value::Timestamp(nanos) if nanos % NANOS_PER_DAY == 0 => {
                    Some(nanos / NANOS_PER_DAY)
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn time(self, value: &Value<'_>, precision: u8) -> Option<i128> {
        match (value, self.encoding) {
            (Value::Time(nanos), _) => Some((*nanos).into()),
            (Value::Text(text), _) => spelling::time(text).map(Into::into),
            (Value::Integer(count), Encoding::Debezium { mysql }) => {
                let count = i128::from(*count);
                let is_micros = mysql || precision > 3 || count * 1_000_000 >= NANOS_PER_DAY;
                Some(count * if is_micros { 1_000 } else { 1_000_000 })
            }
            _ => None,
        }
    }

    fn moment(self, value: &Value<'_>, precision: u8, is_instant: bool) -> Option<Moment> {
        let local = match value {
            Value::Text(text) => {
                return self.moment(&spelling::timestamp(text)?, precision, is_instant);
            }
            Value::Instant(nanos) => {
                let instant = Moment::from_nanos(*nanos).filter(|it| it.to_calendar().is_some())?;
                return Some(if is_instant {
                    instant
                } else {
                    instant.to_local(self.zone)
                });
            }
            Value::Timestamp(nanos) => *nanos,
            Value::Date(days) => i128::from(*days) * NANOS_PER_DAY,
            Value::Integer(count) if self.is_debezium() => counted_nanos(*count, precision)?,
            _ => return None,
        };
        let local = Moment::from_nanos(local).filter(|it| it.to_calendar().is_some())?;
        Some(if is_instant {
            local.to_instant(self.zone)
        } else {
            local
        })
    }

    fn part(self, value: &Value<'_>, of: &DataType) -> Option<Cell<'static>> {
        let allowed = of.nullable || *value != Value::Null;
        allowed
            .then(|| self.fit(value, &of.kind))?
            .map(Cell::into_owned)
    }

    fn elements(self, values: &[Value<'_>], element: &DataType) -> Option<Cell<'static>> {
        let cells = values.iter().map(|value| self.part(value, element));
        cells.collect::<Option<_>>().map(Cell::Parts)
    }

    fn nested(self, text: &str, kind: &TypeKind) -> Option<Cell<'static>> {
        if let TypeKind::Array(element) = kind {
            return self.elements(&json::array(text).ok()?, element);
        }
        let object = json::object(text).ok()?;
        let mut parts = Vec::new();
        if let TypeKind::Row(fields) = kind {
            let mut given = object.0.iter().filter(|(_, value)| *value != Value::Null);
            if given.any(|(name, _)| fields.iter().all(|field| field.name != *name)) {
                return None;
            }
            for field in fields {
                let value = object.get(&field.name).unwrap_or(&Value::Null);
                parts.push(self.part(value, &field.data_type)?);
            }
        } else {
            let (key_type, value_type) = kind.entry_types()?;
            for (key, value) in object.0 {
                parts.push(self.part(&Value::Text(key), key_type)?);
                parts.push(self.part(&value, value_type)?);
            }
        }
        Some(Cell::Parts(parts))
    }
}

/// Debezium counts in the unit that the source column's precision needs.
fn counted_nanos(count: i64, precision: u8) -> Option<i128> {
    let digits = unit_digits(timestamp_unit(precision.max(3)));
    let nanos = i128::from(count) * 10_i128.pow(9 - digits);
    // A time in the first weeks of 1970 is far more likely one in a coarser unit.
    let is_doubtful = digits > 3 && (1..NANOS_PER_DAY * 60).contains(&nanos.abs());
    (!is_doubtful).then_some(nanos)
}

fn numeral<'a>(value: &'a Value<'_>) -> Option<Cow<'a, str>> {
    use Value::*;
    matches!(
        value,
        Integer(_) | Float(_) | Decimal(..) | Number(_) | Text(_)
    )
    .then(|| spelling::text(value))?
}

fn unscaled(value: &Value<'_>, scale: u8) -> Option<i128> {
    match value {
        Value::Integer(whole) => rescale((*whole).into(), scale.into()),
        Value::Boolean(it) if scale == 0 => Some((*it).into()),
        Value::Decimal(unscaled, own) if *own <= scale => rescale(*unscaled, (scale - own).into()),
        _ => exact_decimal(&numeral(value)?, scale),
    }
}

fn double(value: &Value<'_>) -> Option<f64> {
    if let Value::Float(number) = value {
        return Some(*number);
    }
    let numeral = numeral(value)?;
    let number: f64 = numeral.parse().ok()?;
    let is_exact = match number.is_finite() {
        true if numeral.len() <= DOUBLE_DIGITS && number.is_normal() => true,
        true => spelling::spells(&numeral, number),
        false => matches!(&*numeral, "NaN" | "Infinity" | "-Infinity"),
    };
    is_exact.then_some(number)
}

fn float(value: &Value<'_>) -> Option<f32> {
    let wide = double(value)?;
    let narrow = wide as f32;
    let is_exact = !wide.is_finite() || f64::from(narrow) == wide;
    (is_exact || spelling::spells(&numeral(value)?, narrow)).then_some(narrow)
}

//! The schemas that messages carry: each column's type, and how its values are encoded.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use paimon_format::TypeKind;

use crate::error::BadEvent;
use crate::spelling::{self, from_base64, from_latin1, from_unscaled_bytes};
use crate::{Row, Types, Value, json};

const MOST_CACHED_BYTES: usize = 16 << 20;

/// Every message repeats its schema, so each is read once and then known by its text.
#[derive(Default)]
pub struct Schemas {
    by_text: HashMap<Arc<str>, Arc<Schema>>,
    bytes: usize,
    last: Option<(Arc<str>, Arc<Schema>)>,
}

impl Schemas {
    pub fn get(
        &mut self,
        text: &str,
        read: fn(&str) -> Result<Schema, BadEvent>,
    ) -> Result<Arc<Schema>, BadEvent> {
        if let Some((_, schema)) = self.last.as_ref().filter(|(last, _)| **last == *text) {
            return Ok(schema.clone());
        }
        if self.bytes > MOST_CACHED_BYTES {
            *self = Self::default();
        }
        let (text, schema) = match self.by_text.get_key_value(text) {
            Some((text, schema)) => (text.clone(), schema.clone()),
            None => {
                let (text, schema) = (Arc::<str>::from(text), Arc::new(read(text)?));
                self.bytes += text.len();
                self.by_text.insert(text.clone(), schema.clone());
                (text, schema)
            }
        };
        self.last = Some((text, schema.clone()));
        Ok(schema)
    }
}

pub struct Schema {
    pub types: Types,
    wires: IndexMap<String, Wire>,
}

/// A column's type, unless its values have to tell it, and their encoding.
pub type Column = (Option<TypeKind>, Wire);

impl FromIterator<(String, Column)> for Schema {
    fn from_iter<I: IntoIterator<Item = (String, Column)>>(columns: I) -> Self {
        let (mut types, mut wires) = (Vec::new(), IndexMap::new());
        for (name, (kind, wire)) in columns {
            types.extend(kind.map(|kind| (name.clone(), kind)));
            wires.insert(name, wire);
        }
        Self {
            types: Types(types.into()),
            wires,
        }
    }
}

impl Schema {
    pub fn decode<'a>(&self, mut row: Row<'a>) -> Result<Row<'a>, BadEvent> {
        for (place, (name, value)) in row.0.iter_mut().enumerate() {
            let wire = match self.wires.get_index(place) {
                Some((expected, wire)) if expected == name => Some(wire),
                _ => self.wires.get(&**name),
            };
            if let Some(wire) = wire.filter(|wire| **wire != Wire::Plain) {
                *value = wire.decode(value).ok_or_else(|| BadEvent::Encoding {
                    column: name.to_string(),
                    value: spelling::excerpt(value),
                })?;
            }
        }
        Ok(row)
    }
}

#[derive(Debug, PartialEq)]
pub enum Wire {
    Plain,
    Float,
    Double,
    Base64,
    /// A bit string in Base64, with its lowest byte first.
    ReversedBase64,
    Latin1,
    /// A bit string of so many bytes, as a number.
    Bits(usize),
    /// The unscaled bytes in Base64, or a plain number.
    Decimal(u8),
    SpelledDecimal,
    /// An object of a scale and unscaled bytes.
    ScaledDecimal,
    Days,
    /// A count of units of so many nanoseconds.
    Time(i64),
    Timestamp(i64),
    /// ISO 8601 with a `Z` that doesn't mean UTC.
    LocalIso,
    /// The number of one of these names, from 1.
    Enum(Vec<String>),
    /// A bit for each of these names.
    Set(Vec<String>),
    Array(Box<Wire>),
}

impl Wire {
    fn decode(&self, value: &Value<'_>) -> Option<Value<'static>> {
        let bytes = |bytes: Vec<u8>| Value::Bytes(bytes.into());
        let text = |text: &str| Value::Text(text.to_owned().into());
        Some(match (self, value) {
            (Self::Plain, _) | (_, Value::Null) => json::owned(value.clone()),
            (Self::Float, _) => Value::Float(spelling::text(value)?.parse::<f32>().ok()?.into()),
            (Self::Double, _) => Value::Float(spelling::text(value)?.parse().ok()?),
            (Self::Base64, Value::Text(it)) => bytes(from_base64(it)?),
            (Self::ReversedBase64, Value::Text(it)) => {
                bytes(from_base64(it)?.into_iter().rev().collect())
            }
            (Self::Latin1, Value::Text(it)) => bytes(from_latin1(it)?),
            (Self::Bits(length), _) => {
                let all = spelling::text(value)?.parse::<u64>().ok()?.to_be_bytes();
                let (unused, used) = all.split_at(all.len().checked_sub(*length)?);
                unused
                    .iter()
                    .all(|byte| *byte == 0)
                    .then(|| bytes(used.into()))?
            }
            (Self::Decimal(scale), Value::Text(it)) => {
                from_unscaled_bytes(&from_base64(it)?, *scale)?
            }
            (Self::Decimal(_), Value::Integer(_) | Value::Number(_)) => json::owned(value.clone()),
            (Self::SpelledDecimal, _) => spelling::decimal(&spelling::text(value)?),
            (Self::ScaledDecimal, Value::Json(object)) => spelling::scaled_decimal(object)?,
            (Self::Days, Value::Integer(days)) => Value::Date((*days).try_into().ok()?),
            (Self::Time(unit), Value::Integer(count)) => Value::Time(count.checked_mul(*unit)?),
            (Self::Timestamp(unit), Value::Integer(count)) => {
                Value::Timestamp(i128::from(*count) * i128::from(*unit))
            }
            (Self::LocalIso, Value::Text(it)) => text(it.trim_end_matches('Z')),
            (Self::Enum(names), _) => {
                let spelled = spelling::text(value)?;
                match spelled.parse::<usize>() {
                    Ok(0) => text(""),
                    Ok(number) => text(names.get(number - 1)?),
                    Err(_) => text(&spelled),
                }
            }
            (Self::Set(names), _) => {
                let spelled = spelling::text(value)?;
                Value::Array(match spelled.parse::<u64>() {
                    Ok(bits) => {
                        let set = (0..64).filter(|bit| bits >> bit & 1 == 1);
                        set.map(|bit| names.get(bit).map(|it| text(it)))
                            .collect::<Option<_>>()?
                    }
                    Err(_) => spelled.split_terminator(',').map(text).collect(),
                })
            }
            (Self::Array(element), Value::Json(array)) => {
                let values = json::array(array).ok()?;
                Value::Array(
                    values
                        .iter()
                        .map(|it| element.decode(it))
                        .collect::<Option<_>>()?,
                )
            }
            _ => return None,
        })
    }
}

/// DECIMAL, or STRING where that has too few digits.
pub fn decimal_kind(precision: u32, scale: u8) -> TypeKind {
    match u8::try_from(precision.max(scale.into())) {
        Ok(precision @ 1..=38) => TypeKind::Decimal { precision, scale },
        _ => TypeKind::STRING,
    }
}

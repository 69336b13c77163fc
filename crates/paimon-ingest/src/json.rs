//! JSON to rows and values, borrowing from the text and keeping each digit of a number.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde::{Deserialize, de};
use serde_json::value::RawValue;

use crate::{Row, Value};

/// A string that is copied only if it has escapes.
#[derive(Debug, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// A JSON object as a row.
#[derive(Debug)]
pub struct Object<'a>(pub Row<'a>);

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor).map(Object)
    }
}

pub struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Row<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of columns")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Row<'de>, A::Error> {
        let mut values = Vec::with_capacity(12);
        while let Some((Text(name), raw)) = map.next_entry()? {
            values.push((name, value(raw).map_err(de::Error::custom)?));
        }
        Ok(Row(values))
    }
}

pub fn value(raw: &RawValue) -> serde_json::Result<Value<'_>> {
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        None | Some(b'n') => Value::Null,
        Some(b't') => Value::Boolean(true),
        Some(b'f') => Value::Boolean(false),
        Some(b'{' | b'[') => Value::Json(text.into()),
        Some(b'"') if text.contains('\\') => {
            Value::Text(serde_json::from_str::<String>(text)?.into())
        }
        Some(b'"') => Value::Text(text[1..text.len() - 1].into()),
        Some(_) => text
            .parse()
            .map_or(Value::Number(text.into()), Value::Integer),
    })
}

pub fn object(text: &str) -> serde_json::Result<Row<'_>> {
    serde_json::from_str(text).map(|Object(row)| row)
}

pub fn array(text: &str) -> serde_json::Result<Vec<Value<'_>>> {
    let elements: Vec<&RawValue> = serde_json::from_str(text)?;
    elements.into_iter().map(value).collect()
}

/// The value, no longer borrowed from its text.
pub fn owned(value: Value<'_>) -> Value<'static> {
    match value {
        Value::Null => Value::Null,
        Value::Boolean(it) => Value::Boolean(it),
        Value::Integer(it) => Value::Integer(it),
        Value::Float(it) => Value::Float(it),
        Value::Decimal(unscaled, scale) => Value::Decimal(unscaled, scale),
        Value::Number(it) => Value::Number(it.into_owned().into()),
        Value::Text(it) => Value::Text(it.into_owned().into()),
        Value::Bytes(it) => Value::Bytes(it.into_owned().into()),
        Value::Date(it) => Value::Date(it),
        Value::Time(it) => Value::Time(it),
        Value::Timestamp(it) => Value::Timestamp(it),
        Value::Instant(it) => Value::Instant(it),
        Value::Array(it) => Value::Array(it.into_iter().map(owned).collect()),
        Value::Json(it) => Value::Json(it.into_owned().into()),
    }
}

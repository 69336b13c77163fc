//! MongoDB's documents in Extended JSON. Each top-level field is a column.

use serde_json::value::RawValue;

use crate::error::BadEvent;
use crate::spelling::{self, from_base64};
use crate::{Row, Value, json};

pub const ID: &str = "_id";

pub fn document(text: &str) -> Result<Row<'static>, BadEvent> {
    let fields = json::object(text)?.0.into_iter();
    Ok(fields
        .map(|(name, value)| (name.into_owned(), field(value)))
        .collect())
}

/// The row that a message's key stands for. Its `id` is JSON inside a string.
pub fn key(key: &Row<'_>) -> Result<Row<'static>, BadEvent> {
    let id = match key.get("id").ok_or(BadEvent::Missing("id"))? {
        Value::Text(text) => field(json::value(serde_json::from_str::<&RawValue>(text)?)?),
        other => field(other.clone()),
    };
    Ok(Row::from_iter([(ID, id)]))
}

/// A wrapper of a type that Paimon lacks stays JSON.
fn field(value: Value<'_>) -> Value<'static> {
    unwrapped(&value).unwrap_or_else(|| json::owned(value))
}

fn unwrapped(value: &Value<'_>) -> Option<Value<'static>> {
    let Value::Json(text) = value else {
        return None;
    };
    let wrapper = text.contains('$').then(|| json::object(text).ok())??;
    let (tag, inner) = wrapper.0.first()?;
    let instant = |millis: i64| Value::Instant(i128::from(millis) * 1_000_000);
    Some(match (&**tag, inner) {
        ("$oid" | "$uuid" | "$symbol", Value::Text(_)) => json::owned(inner.clone()),
        ("$numberInt" | "$numberLong", Value::Text(it)) => Value::Integer(it.parse().ok()?),
        ("$numberDouble", Value::Text(it)) => Value::Float(it.parse().ok()?),
        ("$numberDecimal", Value::Text(it)) => spelling::decimal(it),
        ("$date", Value::Integer(millis)) => instant(*millis),
        ("$date", Value::Text(it)) => spelling::timestamp(it)?,
        ("$date", _) => match unwrapped(inner)? {
            Value::Integer(millis) => instant(millis),
            _ => return None,
        },
        ("$binary", Value::Json(parts)) => {
            let parts = json::object(parts).ok()?;
            Value::Bytes(from_base64(&spelling::text(parts.get("base64")?)?)?.into())
        }
        ("$binary", Value::Text(it)) => Value::Bytes(from_base64(it)?.into()),
        _ => return None,
    })
}

//! Debezium's envelope, alone or as the payload beside a schema.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::schemas::Schemas;
use super::{Decoded, connect, mongodb};
use crate::error::BadEvent;
use crate::event::Encoding;
use crate::json::{self, ObjectVisitor, Text};
use crate::{Change, Event, Row, Value};

/// What PostgreSQL's connector sends for a long value that an update didn't change.
const UNAVAILABLE: &str = "__debezium_unavailable_value";

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a Debezium event")]
struct Envelope<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    #[serde(borrow)]
    payload: Option<Box<Envelope<'a>>>,
    #[serde(borrow)]
    before: Option<Image<'a>>,
    #[serde(borrow)]
    after: Option<Image<'a>>,
    #[serde(borrow)]
    source: Option<Source<'a>>,
    #[serde(borrow)]
    op: Option<Text<'a>>,
    /// Older MongoDB connectors name a deleted document here.
    #[serde(borrow)]
    filter: Option<Image<'a>>,
    ddl: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source<'a> {
    #[serde(borrow)]
    connector: Option<Text<'a>>,
    #[serde(borrow)]
    db: Option<Text<'a>>,
    #[serde(borrow)]
    schema: Option<Text<'a>>,
    #[serde(borrow)]
    table: Option<Text<'a>>,
    #[serde(borrow)]
    collection: Option<Text<'a>>,
    ts_ms: Option<i64>,
}

enum Image<'a> {
    Row(Row<'a>),
    /// MongoDB's are JSON inside a string.
    Document(String),
}

impl<'de: 'a, 'a> Deserialize<'de> for Image<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = Image<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                ObjectVisitor.expecting(f)
            }

            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Image<'de>, A::Error> {
                ObjectVisitor.visit_map(map).map(Image::Row)
            }

            fn visit_str<E>(self, text: &str) -> Result<Image<'de>, E> {
                Ok(Image::Document(text.into()))
            }
        }
        deserializer.deserialize_any(Either)
    }
}

pub fn decode<'a>(key: Option<&'a str>, value: &'a str, schemas: &mut Schemas) -> Decoded<'a> {
    let key = key.map(|key| key_row(key, schemas)).transpose()?;
    let Some(outer) = serde_json::from_str::<Option<Envelope>>(value)? else {
        return Ok(key.map(|key| Event::new([Change::Delete(key)])));
    };
    let schema = outer.schema;
    let envelope = match outer {
        Envelope {
            payload: Some(payload),
            ..
        } => *payload,
        bare => bare,
    };
    let Some(Text(operation)) = envelope.op else {
        return match envelope.ddl.is_some() || is_signal(value) {
            true => Ok(None),
            false => Err(BadEvent::Missing("op")),
        };
    };
    let source = envelope.source.unwrap_or_default();
    let connector = source.connector.as_ref().map_or("", |it| &it.0);
    let images = [&envelope.before, &envelope.after, &envelope.filter];
    let is_mongodb = connector == "mongodb"
        || images
            .iter()
            .any(|it| matches!(it, Some(Image::Document(_))));
    let schema = schema.filter(|_| !is_mongodb);
    let schema = schema
        .map(|it| schemas.get(it.get(), connect::read))
        .transpose()?;
    let key = key
        .map(|key| {
            if is_mongodb {
                mongodb::key(&key)
            } else {
                Ok(key)
            }
        })
        .transpose()?;

    let (before, mut after) = (envelope.before.or(envelope.filter), envelope.after);
    if let Some(Image::Row(after)) = &mut after {
        fill_unavailable(after, before.as_ref())?;
    }
    let row = |image: Image<'a>| match (image, &schema) {
        (Image::Document(text), _) => mongodb::document(&text),
        (Image::Row(row), Some(schema)) => schema.decode(row),
        (Image::Row(row), None) => Ok(row),
    };
    let names = match &key {
        _ if is_mongodb => vec![mongodb::ID.into()],
        key => Vec::from_iter(
            key.iter()
                .flat_map(|key| &key.0)
                .map(|(name, _)| name.clone()),
        ),
    };
    let change = match (&*operation, after) {
        ("c" | "r", Some(after)) => Change::Insert(row(after)?),
        ("u", Some(after)) => Change::Update {
            before: before.map(row).transpose()?,
            after: row(after)?,
        },
        ("u", None) if is_mongodb => return Err(BadEvent::PartialDocument),
        ("c" | "r" | "u", None) => return Err(BadEvent::Missing("after")),
        ("d", _) => {
            let before = before.map(row).transpose()?;
            Change::Delete(before.or(key).ok_or(BadEvent::NamelessDelete)?)
        }
        ("t", _) => Change::Truncate,
        ("m", _) => return Ok(None),
        (other, _) => return Err(BadEvent::Operation(other.into())),
    };
    Ok(Some(Event {
        changes: vec![change],
        encoding: match (&schema, is_mongodb) {
            (None, false) => Encoding::Debezium {
                mysql: matches!(connector, "mysql" | "mariadb"),
            },
            _ => Encoding::Plain,
        },
        types: schema.map(|schema| schema.types.clone()),
        database: source.schema.or(source.db).map(|it| it.0),
        table: source.table.or(source.collection).map(|it| it.0),
        key: names,
        time: source.ts_ms.filter(|time| *time > 0),
    }))
}

fn key_row<'a>(text: &'a str, schemas: &mut Schemas) -> Result<Row<'a>, BadEvent> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct WithSchema<'a> {
        #[serde(borrow)]
        schema: &'a RawValue,
        #[serde(borrow)]
        payload: json::Object<'a>,
    }
    match serde_json::from_str::<WithSchema>(text) {
        Ok(key) => schemas
            .get(key.schema.get(), connect::read)?
            .decode(key.payload.0),
        Err(_) => Ok(json::object(text)?),
    }
}

/// Whether a message is a heartbeat, the border of a transaction, or a tombstone with a schema.
fn is_signal(text: &str) -> bool {
    let Ok(message) = serde_json::from_str::<serde_json::Value>(text) else {
        return false;
    };
    let payload = message.get("schema").and(message.get("payload"));
    let payload = payload.unwrap_or(&message);
    let has_only =
        |name| payload.get(name).is_some() && payload.as_object().is_some_and(|it| it.len() == 1);
    let status = payload.get("status").and_then(|it| it.as_str());
    payload.is_null()
        || has_only("ts_ms")
        || (matches!(status, Some("BEGIN" | "END")) && payload.get("event_count").is_some())
}

fn fill_unavailable<'a>(after: &mut Row<'a>, before: Option<&Image<'a>>) -> Result<(), BadEvent> {
    for (name, value) in after.0.iter_mut().filter(|(_, it)| is_unavailable(it)) {
        let old = match before {
            Some(Image::Row(before)) => before.get(name),
            _ => None,
        };
        let old = old.filter(|old| **old != Value::Null && !is_unavailable(old));
        *value = old
            .ok_or_else(|| BadEvent::Unavailable(name.to_string()))?
            .clone();
    }
    Ok(())
}

fn is_unavailable(value: &Value<'_>) -> bool {
    const IN_BASE64: &str = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
    match value {
        Value::Text(text) => text == UNAVAILABLE || text == IN_BASE64,
        Value::Json(text) => text.get(2..).is_some_and(|it| it.starts_with(UNAVAILABLE)),
        _ => false,
    }
}

//! Maxwell's messages, which carry no types.

use serde::Deserialize;

use super::Decoded;
use crate::error::BadEvent;
use crate::json::{Object, Text};
use crate::{Change, Event};

#[derive(Default, Deserialize)]
#[serde(default, expecting = "a Maxwell event")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    operation: Option<Text<'a>>,
    #[serde(borrow)]
    data: Option<Object<'a>>,
    #[serde(borrow)]
    old: Option<Object<'a>>,
    #[serde(borrow)]
    database: Option<Text<'a>>,
    #[serde(borrow)]
    table: Option<Text<'a>>,
    #[serde(borrow)]
    primary_key_columns: Option<Vec<Text<'a>>>,
    ts: Option<i64>,
}

pub fn decode(text: &str) -> Decoded<'_> {
    let message: Message = serde_json::from_str(text)?;
    let Text(operation) = message.operation.ok_or(BadEvent::Missing("type"))?;
    let data = message.data.map(|it| it.0).ok_or(BadEvent::Missing("data"));
    let change = match &*operation {
        "insert" | "bootstrap-insert" => Change::Insert(data?),
        "delete" => Change::Delete(data?),
        "update" => {
            let after = data?;
            let before = message.old.map(|Object(old)| after.before(old));
            Change::Update { before, after }
        }
        "table-truncate" | "truncate" => Change::Truncate,
        "bootstrap-start" | "bootstrap-complete" | "heartbeat" => return Ok(None),
        ddl if ddl.starts_with("table-") || ddl.starts_with("database-") => return Ok(None),
        other => return Err(BadEvent::Operation(other.into())),
    };
    let key = message.primary_key_columns.into_iter().flatten();
    Ok(Some(Event {
        database: message.database.map(|it| it.0),
        table: message.table.map(|it| it.0),
        time: message.ts.and_then(|seconds| seconds.checked_mul(1000)),
        ..Event::new([change]).with_key(key.map(|it| it.0))
    }))
}

//! Canal's flat messages, each of which may change many rows. All values are strings.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::schemas::Schemas;
use super::{Decoded, mysql};
use crate::error::BadEvent;
use crate::event::Encoding;
use crate::json::{Object, Text};
use crate::{Change, Event};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "a Canal event")]
struct Message<'a> {
    #[serde(borrow, rename = "type")]
    operation: Option<Text<'a>>,
    #[serde(borrow)]
    data: Option<Vec<Object<'a>>>,
    #[serde(borrow)]
    old: Option<Vec<Option<Object<'a>>>>,
    #[serde(borrow)]
    database: Option<Text<'a>>,
    #[serde(borrow)]
    table: Option<Text<'a>>,
    #[serde(borrow)]
    pk_names: Option<Vec<Text<'a>>>,
    #[serde(borrow)]
    mysql_type: Option<&'a RawValue>,
    is_ddl: Option<bool>,
    es: Option<i64>,
}

pub fn decode<'a>(text: &'a str, schemas: &mut Schemas) -> Decoded<'a> {
    let message: Message = serde_json::from_str(text)?;
    let Text(operation) = message.operation.ok_or(BadEvent::Missing("type"))?;
    let schema = message
        .mysql_type
        .map(|it| schemas.get(it.get(), mysql::read))
        .transpose()?;
    let row = |Object(row): Object<'a>| match &schema {
        Some(schema) => schema.decode(row),
        None => Ok(row),
    };
    let mut changes = Vec::new();
    if operation == "TRUNCATE" {
        changes.push(Change::Truncate);
    } else if message.is_ddl == Some(true) || matches!(&*operation, "QUERY" | "TIDB_WATERMARK") {
        return Ok(None);
    } else {
        let mut old = message.old.into_iter().flatten();
        for data in message.data.ok_or(BadEvent::Missing("data"))? {
            let data = row(data)?;
            changes.push(match &*operation {
                "INSERT" | "ROW" | "INIT" => Change::Insert(data),
                "DELETE" => Change::Delete(data),
                "UPDATE" => Change::Update {
                    before: old
                        .next()
                        .flatten()
                        .map(row)
                        .transpose()?
                        .map(|old| data.before(old)),
                    after: data,
                },
                other => return Err(BadEvent::Operation(other.into())),
            });
        }
    }
    Ok(Some(Event {
        changes,
        database: message.database.map(|it| it.0),
        table: message.table.map(|it| it.0),
        key: message
            .pk_names
            .into_iter()
            .flatten()
            .map(|it| it.0)
            .collect(),
        types: schema.map(|schema| schema.types.clone()),
        encoding: Encoding::Canal,
        time: message.es,
    }))
}

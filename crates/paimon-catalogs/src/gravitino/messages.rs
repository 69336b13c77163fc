//! Tables, views and their changes as the JSON of Gravitino's API.
//!
//! What that API can't say is refused here, since the server would drop it without a word.

use itertools::Itertools;
use paimon_core::catalog::{CatalogError, Position, SchemaChange, View};
use paimon_core::{Error, Result};
use paimon_format::options::{BUCKET, BUCKET_KEY};
use paimon_format::{Field, TableSchema, TypeKind, UNBOUNDED_LENGTH};
use serde_json::{Value, json};

/// The number of buckets that leaves it to the table.
const AUTO: i32 = -1;

pub(super) fn unsupported(what: impl std::fmt::Display) -> Error {
    let reason = format!("Gravitino's API has no {what}; open the catalog behind it for that");
    CatalogError::Unsupported(reason).into()
}

/// `had_bucket_key` tells of a `bucket-key` that the schema has dropped as needless.
pub(super) fn table(name: &str, schema: &TableSchema, had_bucket_key: bool) -> Result<Value> {
    let mut properties = schema.options.clone();
    properties.retain(|key, _| key != BUCKET.key() && key != BUCKET_KEY.key());
    let partitions = schema.partition_keys.iter();
    let partitions = partitions.map(|key| json!({"strategy": "identity", "fieldName": [key]}));
    let mut table = json!({
        "name": name,
        "columns": columns(&schema.fields)?,
        "comment": schema.comment,
        "properties": properties,
        "partitioning": partitions.collect_vec(),
    });
    if schema.has_primary_key() {
        let names = schema.primary_keys.iter().map(|key| [key]).collect_vec();
        table["indexes"] =
            json!([{"indexType": "primary_key", "name": "primary", "fieldNames": names}]);
    }
    if had_bucket_key || schema.options.is_set(&BUCKET) {
        // The server turns these fields into a `bucket-key`, which Java refuses for dynamic buckets.
        let keys = schema.options.read(&BUCKET_KEY)?;
        let fields = keys
            .iter()
            .map(|key| json!({"type": "field", "fieldName": [key]}));
        let number = schema.options.read_key(BUCKET.key())?.unwrap_or(AUTO);
        table["distribution"] =
            json!({"strategy": "hash", "number": number, "funcArgs": fields.collect_vec()});
    }
    Ok(table)
}

/// What a view's creation and its replacement have in common.
pub(super) fn view(view: &View) -> Result<Value> {
    let mut texts = view.dialects.clone();
    texts.insert("query".into(), view.query.clone());
    let texts = texts
        .iter()
        .map(|(dialect, sql)| json!({"type": "sql", "dialect": dialect, "sql": sql}));
    Ok(json!({
        "columns": columns(&view.fields)?,
        "comment": view.comment,
        "representations": texts.collect_vec(),
    }))
}

/// The updates that make one change to `schema`.
pub(super) fn updates(schema: &TableSchema, change: &SchemaChange) -> Result<Vec<Value>> {
    use SchemaChange::*;
    let of_column = |kind: &str, path: &[String], key: &str, value: Value| match path {
        [_] => Ok(json!({"@type": kind, "fieldName": path, key: value})),
        _ => Err(unsupported("change inside a column")),
    };
    Ok(vec![match change {
        SetOption { key, value } => {
            json!({"@type": "setProperty", "property": key, "value": value})
        }
        RemoveOption(key) => json!({"@type": "removeProperty", "property": key}),
        SetComment(text) => {
            json!({"@type": "updateComment", "newComment": text.as_deref().unwrap_or_default()})
        }
        AddColumn {
            parents,
            field,
            position,
        } => {
            let path = [&parents[..], std::slice::from_ref(&field.name)].concat();
            let mut column = column(field)?;
            let mut update = of_column("addColumn", &path, "type", column["type"].take())?;
            update["nullable"] = column["nullable"].take();
            update["comment"] = column["comment"].take();
            update["position"] = position.as_ref().map_or(json!("default"), place);
            update
        }
        DropColumn(path) => of_column("deleteColumn", path, "ifExists", json!(false))?,
        RenameColumn { path, to } if path.len() == 1 => {
            json!({"@type": "renameColumn", "oldFieldName": path, "newFieldName": to})
        }
        SetType { path, to } if path.len() == 1 => {
            let old = schema.field(&path[0]).ok().map(|field| &field.data_type);
            let is_retyped = old.is_none_or(|old| old.kind != to.kind);
            let mut updates = Vec::new();
            if is_retyped {
                updates.push(of_column(
                    "updateColumnType",
                    path,
                    "newType",
                    data_type(&to.kind)?,
                )?);
            }
            // A new type makes the column nullable.
            if to.nullable != (is_retyped || old.is_some_and(|old| old.nullable)) {
                updates.push(of_column(
                    "updateColumnNullability",
                    path,
                    "nullable",
                    json!(to.nullable),
                )?);
            }
            return Ok(updates);
        }
        SetDescription { path, text } => of_column(
            "updateColumnComment",
            path,
            "newComment",
            json!(text.as_deref().unwrap_or_default()),
        )?,
        MoveColumn { path, to } => {
            of_column("updateColumnPosition", path, "newPosition", place(to))?
        }
        RenameColumn { .. } | SetType { .. } => return Err(unsupported("change inside a column")),
        SetDefault { .. } => return Err(unsupported("default value for a Paimon column")),
        DropPrimaryKey => return Err(unsupported("way to drop a primary key")),
    }])
}

fn place(position: &Position) -> Value {
    match position {
        Position::First => json!("first"),
        Position::After(column) => json!({"after": column}),
    }
}

fn columns(fields: &[Field]) -> Result<Vec<Value>> {
    fields.iter().map(column).collect()
}

fn column(field: &Field) -> Result<Value> {
    if field.default_value.is_some() {
        return Err(unsupported("default value for a Paimon column"));
    }
    let mut column = json!({
        "name": field.name,
        "type": data_type(field.kind())?,
        "nullable": field.data_type.nullable,
    });
    if let Some(text) = &field.description {
        column["comment"] = json!(text);
    }
    Ok(column)
}

fn data_type(kind: &TypeKind) -> Result<Value> {
    use TypeKind::*;
    Ok(match kind {
        Boolean => json!("boolean"),
        TinyInt => json!("byte"),
        SmallInt => json!("short"),
        Int => json!("integer"),
        BigInt => json!("long"),
        Float => json!("float"),
        Double => json!("double"),
        Date => json!("date"),
        Decimal { precision, scale } => json!(format!("decimal({precision},{scale})")),
        Char(length) => json!(format!("char({length})")),
        VarChar(UNBOUNDED_LENGTH) => json!("string"),
        VarChar(length) => json!(format!("varchar({length})")),
        Binary(length) => json!(format!("fixed({length})")),
        VarBinary(UNBOUNDED_LENGTH) => json!("binary"),
        Time(digits) => json!(format!("time({digits})")),
        Timestamp(digits) => json!(format!("timestamp({digits})")),
        TimestampLtz(digits) => json!(format!("timestamp_tz({digits})")),
        Array(element) => {
            json!({"type": "list", "elementType": data_type(&element.kind)?, "containsNull": element.nullable})
        }
        Map { key, value } => json!({
            "type": "map",
            "keyType": data_type(&key.kind)?,
            "valueType": data_type(&value.kind)?,
            "valueContainsNull": value.nullable,
        }),
        Row(fields) => json!({"type": "struct", "fields": columns(fields)?}),
        Multiset(element) if element.kind.is_scalar() => {
            json!({"type": "external", "catalogString": kind.to_string()})
        }
        other => return Err(unsupported(format!("type for {other}"))),
    })
}

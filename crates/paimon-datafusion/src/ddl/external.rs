//! Names for tables that lie elsewhere: Hive's `CREATE EXTERNAL TABLE`, and Flink's `'path'`.
//!
//! Columns that are given are only checked. The name always shows the table's own, as they are now.

use flink_sql::ast::{CreateExternalTable, ExternalStorage};
use itertools::Itertools;
use paimon_core::catalog::{EntryKind, ExternalTable, create_table_at, open_table_at};
use paimon_format::{Field, Options, TableSchema, TypeKind};

use super::error::DdlError;
use super::{columns, create, temporary};
use crate::Result;
use crate::catalog::{
    Column, Columns, FullName, Source, Temporary, TemporaryKind, is_column_option, paimon_type,
};
use crate::session::Context;

pub(super) const PAIMON_HANDLER: &str = "org.apache.paimon.hive.PaimonStorageHandler";

pub(super) async fn create_external_table(
    cx: &Context,
    statement: CreateExternalTable,
) -> Result<()> {
    let name = cx.catalogs().qualify(&statement.name)?;
    if !cx
        .catalogs()
        .should_create(&name, statement.mode, false)
        .await?
    {
        return Ok(());
    }
    let mut schema = define(cx, &statement)?;
    let location = statement
        .location
        .or_else(|| schema.options.shift_remove("paimon_location"));
    let location = location.ok_or(DdlError::Refused("an external table needs a LOCATION"))?;
    if let Some(jar) = statement.using {
        cx.note(format!("'{jar}' is not needed, and was not loaded"));
    }
    match statement.storage {
        ExternalStorage::Handler(class) if class != PAIMON_HANDLER => {
            return Err(DdlError::Handler(class).into());
        }
        ExternalStorage::Format(format) if format != "paimon" => {
            let options = [
                ("connector", "filesystem".into()),
                ("path", location),
                ("format", format),
            ];
            schema
                .options
                .extend(options.map(|(key, value)| (key.into(), value)));
            schema.options.extend(statement.serde_properties);
            return temporary::create_connector(cx, &name, schema, false).await;
        }
        _ => {}
    }
    for (key, _) in &statement.serde_properties {
        cx.note(format!("'{key}' is kept with the table, but not used"));
    }
    let table = ExternalTable {
        serde_properties: Options::from_iter(statement.serde_properties),
        ..checked(cx, &name, &location, schema).await?
    };
    keep(cx, &name, &table).await
}

/// `'connector' = 'paimon'` with a `'path'`, where `'auto-create'` makes a table that is missing.
pub(super) async fn create_at_path(
    cx: &Context,
    name: &FullName,
    path: &str,
    mut schema: TableSchema,
    temporary: bool,
) -> Result<()> {
    let auto_create = schema.options.read_key("auto-create")?.unwrap_or(false);
    schema.options.shift_remove("auto-create");
    let catalog = cx.catalogs().catalog(&name.catalog).await?;
    let (environment, table_name) = (catalog.environment(), name.table_name());
    let location = environment.locate(path)?;
    if auto_create
        && open_table_at(environment, &table_name, location.clone())
            .await?
            .is_none()
    {
        cx.check_writable()?;
        create_table_at(environment, &table_name, location, schema.clone()).await?;
    }
    let table = checked(cx, name, path, schema).await?;
    if !temporary {
        return keep(cx, name, &table).await;
    }
    let (kind, is_declared) = (
        TemporaryKind::Paimon {
            table,
            scratch: None,
        },
        true,
    );
    cx.catalogs()
        .put_temporary(name, Temporary { kind, is_declared })
}

/// Stores the definition. It may replace another, but never a table whose data would go with it.
async fn keep(cx: &Context, name: &FullName, table: &ExternalTable) -> Result<()> {
    let (catalog, name) = (cx.catalogs().catalog_for(name).await?, name.table_name());
    if catalog.kind_of(&name).await? == Some(EntryKind::External) {
        catalog.remove(EntryKind::External, &name).await?;
    }
    Ok(catalog.create_external_table(&name, table).await?)
}

fn define(cx: &Context, statement: &CreateExternalTable) -> Result<TableSchema> {
    let mut declared = columns::declared(cx, &statement.elements)?;
    for (name, data_type) in &statement.partitioned_by {
        if let Some(data_type) = data_type.as_ref().filter(|_| !declared.columns.is_empty()) {
            let field = Field::new(0, name, paimon_type(data_type));
            declared.columns.push(Column {
                field,
                source: Source::Stored,
            });
        }
    }
    let schema = TableSchema {
        primary_keys: columns::primary_key(&statement.elements),
        partition_keys: statement
            .partitioned_by
            .iter()
            .map(|(name, _)| name.clone())
            .collect(),
        options: Options::from_iter(statement.options.clone()),
        comment: statement.comment.clone(),
        ..TableSchema::default()
    };
    create::complete(cx, declared, schema)
}

/// The definition of a name for the table at `location`, if that table is as `given`.
async fn checked(
    cx: &Context,
    name: &FullName,
    location: &str,
    given: TableSchema,
) -> Result<ExternalTable> {
    let catalog = cx.catalogs().catalog(&name.catalog).await?;
    let mut external = ExternalTable {
        location: catalog.environment().locate(location)?.to_string(),
        comment: given.comment.clone(),
        ..ExternalTable::default()
    };
    let table = external
        .open(catalog.environment(), &name.table_name())
        .await?;
    let differences = differences(&given, table.schema());
    if !differences.is_empty() {
        let location = external.location;
        return Err(DdlError::Mismatch {
            location,
            differences,
        }
        .into());
    }
    // An option that repeats the table's must not outlast a later change of it.
    let is_own = |(key, value): &(&String, &String)| {
        is_column_option(key) || table.options().get(*key) != Some(*value)
    };
    external.options = given.options.iter().filter(is_own).collect();
    Columns::of(
        &table.schema().fields,
        table.with_options(&external.options)?.options(),
    )?;
    Ok(external)
}

fn differences(given: &TableSchema, actual: &TableSchema) -> Vec<String> {
    let mut found = Vec::new();
    for field in &given.fields {
        match named(&actual.fields, &field.name) {
            None => found.push(format!("the table has no column `{}`", field.name)),
            Some(real) if !is_alike(field.kind(), real.kind()) => found.push(format!(
                "column `{}` is {} in the table, not {}",
                real.name,
                real.kind(),
                field.kind()
            )),
            Some(_) => {}
        }
    }
    for real in actual.fields.iter().filter(|_| !given.fields.is_empty()) {
        if named(&given.fields, &real.name).is_none() {
            found.push(format!(
                "the table's column `{}` {} is missing",
                real.name,
                real.kind()
            ));
        }
    }
    let keys = [
        ("primary key", &given.primary_keys, &actual.primary_keys),
        (
            "partition key",
            &given.partition_keys,
            &actual.partition_keys,
        ),
    ];
    for (what, given, actual) in keys {
        let [given, actual] = [given, actual].map(|names| names.iter().join(", "));
        if !given.is_empty() && given.to_lowercase() != actual.to_lowercase() {
            found.push(format!("the table's {what} is ({actual}), not ({given})"));
        }
    }
    found
}

/// Hive's names match in any case.
fn named<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    let exact = fields.iter().find(|field| field.name == name);
    exact.or_else(|| {
        fields
            .iter()
            .find(|field| field.name.to_lowercase() == name.to_lowercase())
    })
}

/// Whether the types differ at most in what Hive's types can't say.
fn is_alike(given: &TypeKind, actual: &TypeKind) -> bool {
    use TypeKind::*;
    match (given, actual) {
        (Char(_) | VarChar(_), Char(_) | VarChar(_) | Time(_))
        | (Binary(_) | VarBinary(_), Binary(_) | VarBinary(_) | Blob)
        | (Timestamp(_) | TimestampLtz(_), Timestamp(_) | TimestampLtz(_)) => true,
        (Array(given), Array(actual))
        | (Multiset(given) | Map { key: given, .. }, Multiset(actual)) => {
            is_alike(&given.kind, &actual.kind)
        }
        (
            Map { key, value },
            Map {
                key: actual_key,
                value: actual_value,
            },
        ) => is_alike(&key.kind, &actual_key.kind) && is_alike(&value.kind, &actual_value.kind),
        (Row(given), Row(actual)) => {
            let matches = |field: &Field| {
                named(actual, &field.name).is_some_and(|real| is_alike(field.kind(), real.kind()))
            };
            given.len() == actual.len() && given.iter().all(matches)
        }
        _ => given == actual,
    }
}

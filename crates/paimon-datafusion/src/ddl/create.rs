//! CREATE TABLE, also with LIKE, AS and OR REPLACE.

use datafusion::logical_expr::LogicalPlan;
use flink_sql::ast::{
    CreateMode, CreateTable, Distribution, Insert, Properties, Statement, Target,
};
use paimon_core::Table;
use paimon_core::catalog::{CatalogError, EntryKind, FilesKind};
use paimon_core::near::nearest;
use paimon_format::options::{BUCKET, BUCKET_KEY, declared};
use paimon_format::{Options, TableSchema};

use super::error::DdlError;
use super::pending::Pending;
use super::{columns, external, like, temporary};
use crate::catalog::{Column, Columns, FullName, Source, as_connector, field_of_arrow};
use crate::session::{Context, Outcome};
use crate::{Result, connectors, dml};

pub(super) async fn create_table(cx: &Context, statement: CreateTable) -> Result<Outcome> {
    let name = cx.catalogs().qualify(&statement.name)?;
    let (mode, temporary) = (statement.mode, statement.temporary);
    if !cx.catalogs().should_create(&name, mode, temporary).await? {
        return Ok(Outcome::done());
    }
    let query = match &statement.query {
        Some(query) => Some(cx.plan_query(query).await?),
        None => None,
    };
    let mut schema = define(cx, &statement, query.as_ref()).await?;
    cx.catalogs().check_keys(schema.options.keys())?;
    let connector = schema.options.get("connector");
    if connector.is_some_and(|connector| connector != "paimon") {
        temporary::create_connector(cx, &name, schema, temporary).await?;
        return fill_connector(cx, &name, statement, query, true).await;
    }
    let has_connector = schema.options.shift_remove("connector").is_some();
    if let Some(kind) = FilesKind::of(&schema.options).filter(|_| !temporary) {
        create_files_table(cx, &name, kind, schema).await?;
        return fill_connector(cx, &name, statement, query, false).await;
    }
    if (has_connector || temporary)
        && let Some(path) = schema.options.shift_remove("path")
    {
        if query.is_some() {
            let reason = "AS can't fill the table at a 'path'; name it first, then INSERT";
            return Err(DdlError::Refused(reason).into());
        }
        external::create_at_path(cx, &name, &path, schema, temporary).await?;
        return Ok(Outcome::done());
    }
    if temporary {
        let (table, object) = temporary::scratch_table(cx, &name, schema).await?;
        let outcome = fill(cx, &table, query).await?;
        cx.catalogs().put_temporary(&name, object)?;
        return Ok(outcome);
    }
    create_in_catalog(cx, &name, schema, mode, query).await
}

async fn create_files_table(
    cx: &Context,
    name: &FullName,
    kind: FilesKind,
    schema: TableSchema,
) -> Result<()> {
    let catalog = cx.catalogs().catalog_for(name).await?;
    if kind == FilesKind::Format {
        // Only the connector knows which options and types each format takes.
        let mut files = as_connector(name, kind.first_schema(schema.clone())?);
        files.options.set("path", "/");
        connectors::define(cx, files).await?;
    }
    Ok(catalog
        .create_files_table(&name.table_name(), kind, schema)
        .await?)
}

async fn create_in_catalog(
    cx: &Context,
    name: &FullName,
    schema: TableSchema,
    mode: CreateMode,
    query: Option<LogicalPlan>,
) -> Result<Outcome> {
    let had_bucket_key = schema.options.is_set(&BUCKET_KEY);
    let catalog = cx.catalogs().catalog_for(name).await?;
    let pending = match Pending::create(catalog, name.table_name(), schema, mode).await {
        // Another process has just made it.
        Err(paimon_core::Error::Catalog(CatalogError::EntryExists { .. }))
            if mode == CreateMode::IfNotExists =>
        {
            return Ok(Outcome::done());
        }
        created => created?,
    };
    if had_bucket_key && !pending.table().options().is_set(&BUCKET_KEY) {
        cx.note("without 'bucket', buckets are dynamic and follow the primary key, so 'bucket-key' is left out");
    }
    note_doubts(cx, pending.table(), &Options::default());
    let table = cx.with_options(&name.catalog, pending.table(), &Vec::new());
    let filled = async { fill(cx, &table?, query).await }.await;
    match filled {
        Ok(_) => pending.keep().await?,
        Err(_) => pending.abandon().await?,
    }
    filled
}

/// Tells of options that were set since `before` and look misspelled, and of a table that only
/// another engine can write.
pub(super) fn note_doubts(cx: &Context, table: &Table, before: &Options) {
    let known = || declared().flat_map(|option| option.aliases.iter().copied().chain([option.key]));
    for key in table
        .schema()
        .options
        .keys()
        .filter(|key| !before.contains_key(*key))
    {
        if let Some(meant) = nearest(key, known()).filter(|_| known().all(|known| known != key)) {
            cx.note(format!(
                "'{key}' is kept, but has no effect; did you mean '{meant}'?"
            ));
        }
    }
    if let Err(reason) = paimon_core::write::check_writable(table) {
        cx.note(reason.to_string());
    }
}

async fn fill(cx: &Context, table: &Table, query: Option<LogicalPlan>) -> Result<Outcome> {
    let Some(query) = query else {
        return Ok(Outcome::done());
    };
    let columns = column_names(&query);
    Ok(Outcome::affected(cx.fill(table, query, &columns).await?))
}

async fn fill_connector(
    cx: &Context,
    name: &FullName,
    statement: CreateTable,
    plan: Option<LogicalPlan>,
    temporary: bool,
) -> Result<Outcome> {
    let Some((source, plan)) = statement.query.zip(plan) else {
        return Ok(Outcome::done());
    };
    let insert = Insert {
        target: Target {
            name: name.to_name(),
            alias: None,
            options: Vec::new(),
        },
        overwrite: false,
        partition: Vec::new(),
        columns: column_names(&plan),
        source,
    };
    let filled = dml::run(cx, Statement::Insert(insert.into())).await;
    if filled.is_err() {
        cx.catalogs()
            .remove(EntryKind::Table, name, true, temporary)
            .await?;
    }
    filled
}

fn column_names(query: &LogicalPlan) -> Vec<String> {
    query
        .schema()
        .fields()
        .iter()
        .map(|field| field.name().clone())
        .collect()
}

/// The table that a statement describes. The catalog checks its keys and options.
async fn define(
    cx: &Context,
    statement: &CreateTable,
    query: Option<&LogicalPlan>,
) -> Result<TableSchema> {
    let mut declared = columns::declared(cx, &statement.elements)?;
    let mut schema = TableSchema {
        primary_keys: columns::primary_key(&statement.elements),
        partition_keys: statement.partitioned_by.clone(),
        options: Options::from_iter(statement.options.clone()),
        comment: statement.comment.clone(),
        ..TableSchema::default()
    };
    for (key, value) in statement.distribution.iter().flat_map(distribution_options) {
        if let Some(value) = schema
            .options
            .insert(key.clone(), value.clone())
            .filter(|old| *old != value)
        {
            return Err(DdlError::Distribution { key, value }.into());
        }
    }
    if let Some(clause) = &statement.like {
        like::inherit(cx, clause, &mut declared, &mut schema).await?;
    }
    // The query's columns come last. One that the statement also defines takes that definition.
    for field in query.iter().flat_map(|query| query.schema().fields()) {
        let column = match declared.index_of(field.name()) {
            Some(index) => declared.columns.remove(index),
            None => Column {
                field: field_of_arrow(field)?,
                source: Source::Stored,
            },
        };
        declared.columns.push(column);
    }
    complete(cx, declared, schema)
}

/// Checks the columns, and puts them into the schema.
pub(super) fn complete(
    cx: &Context,
    mut declared: Columns,
    mut schema: TableSchema,
) -> Result<TableSchema> {
    for key in &schema.primary_keys {
        let index = columns::index_of(&declared, key)?;
        declared.columns[index].field.data_type.nullable = false;
    }
    for key in schema.primary_keys.iter().chain(&schema.partition_keys) {
        if declared
            .index_of(key)
            .is_some_and(|index| !declared.columns[index].is_stored())
        {
            return Err(
                DdlError::column(key, "is not stored, so it can't be part of a key").into(),
            );
        }
    }
    columns::resolve(cx, &mut declared)?;
    schema.fields = declared.stored_fields();
    schema.options.extend((*declared.to_options()).clone());
    Ok(schema)
}

pub(super) fn distribution_options(distribution: &Distribution) -> Properties {
    let count = distribution.buckets.map(|count| count.to_string());
    let columns = Some(distribution.columns.join(",")).filter(|list| !list.is_empty());
    let options = [(BUCKET.key(), count), (BUCKET_KEY.key(), columns)].into_iter();
    options
        .filter_map(|(key, value)| Some((key.into(), value?)))
        .collect()
}

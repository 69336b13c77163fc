//! SHOW CREATE: the statement that would make an object again, with its secrets masked.

use flink_sql::ast::Name;
use flink_sql::{quote_identifier, quote_literal};
use itertools::Itertools;
use paimon_core::catalog::{self, ExternalTable};
use paimon_format::options::BRANCH;
use paimon_format::{Options, TableSchema};

use super::alter::constraint_name;
use super::describe;
use super::error::DdlError;
use super::external::PAIMON_HANDLER;
use crate::Result;
use crate::catalog::{
    Column, Columns, Entry, FullName, Source, TemporaryKind, is_column_option, type_text,
};
use crate::session::Context;

pub(super) async fn catalog(cx: &Context, name: &str) -> Result<String> {
    let named = cx.catalogs().named(name).await?;
    let mut options = named.options().clone();
    options.entry("type".into()).or_insert("paimon".into());
    Ok(lines([
        Some(format!("CREATE CATALOG {}", quote_identifier(name))),
        comment(&named.comment),
        properties("WITH", &options),
    ]))
}

pub(super) async fn view(cx: &Context, name: &Name) -> Result<String> {
    let name = cx.catalogs().qualify(name)?;
    let Entry::View(view) = cx.lookup(&name).await? else {
        let what = "not a view; try SHOW CREATE TABLE";
        return Err(DdlError::WrongObject { name, what }.into());
    };
    let columns = name_list(view.fields.iter().map(|field| &field.name));
    Ok(lines([
        Some(format!("{} ({columns})", opening(cx, "VIEW", &name))),
        comment(&view.comment),
        view.texts().next().map(|query| format!("AS {query}")),
    ]))
}

pub(super) async fn table(cx: &Context, name: &Name) -> Result<String> {
    let name = cx.catalogs().qualify(name)?;
    let temporary = cx.catalogs().temporary(&name).map(|found| found.kind);
    let catalog = cx.catalogs().catalog(&name.catalog).await?;
    let lasting = match temporary {
        Some(_) => None,
        None => catalog.find(&name.table_name()).await?,
    };
    if let Some(catalog::Entry::External(external)) = &lasting
        && !external.options.keys().any(|key| is_column_option(key))
    {
        return Ok(external_table(&name, external));
    }
    let entry = cx.lookup(&name).await?;
    let is_format = matches!(lasting, Some(catalog::Entry::Format(_)));
    let path = match &entry {
        Entry::Paimon { table, .. } if cx.catalogs().is_external(&name).await? => {
            Some(table.location().to_string())
        }
        _ => None,
    };
    let definition = match lasting {
        Some(catalog::Entry::Format(mut schema)) => {
            schema.options.shift_remove(catalog::LISTED_PARTITIONS);
            Some(schema)
        }
        _ => describe::definition(entry).await?,
    };
    let Some(mut schema) = definition else {
        let what = "a view or system table; SHOW CREATE VIEW shows a view";
        return Err(DdlError::WrongObject { name, what }.into());
    };
    let elements = elements(&schema)?;
    schema.options.retain(|key, _| !is_column_option(key));
    if let Some(path) = path {
        schema.options.set("connector", "paimon");
        schema.options.set("path", path);
    } else if !is_format && !matches!(temporary, Some(TemporaryKind::Connector(_))) {
        schema
            .options
            .retain(|key, _| key != BRANCH.key() && key != "path");
    }
    let partitions = Some(name_list(&schema.partition_keys)).filter(|list| !list.is_empty());
    Ok(lines([
        Some(match elements.is_empty() {
            true => opening(cx, "TABLE", &name),
            false => format!("{} (\n  {elements}\n)", opening(cx, "TABLE", &name)),
        }),
        comment(&schema.comment),
        partitions.map(|list| format!("PARTITIONED BY ({list})")),
        properties("WITH", &schema.options),
    ]))
}

/// It has no columns, so that it still runs after the table's have changed.
fn external_table(name: &FullName, table: &ExternalTable) -> String {
    lines([
        Some(format!("CREATE EXTERNAL TABLE {name}")),
        comment(&table.comment),
        Some(format!("STORED BY {}", quote_literal(PAIMON_HANDLER))),
        properties("WITH SERDEPROPERTIES", &table.serde_properties),
        Some(format!("LOCATION {}", quote_literal(&table.location))),
        properties("TBLPROPERTIES", &table.options),
    ])
}

fn opening(cx: &Context, what: &str, name: &FullName) -> String {
    match cx.catalogs().temporary(name) {
        Some(_) => format!("CREATE TEMPORARY {what} {name}"),
        None => format!("CREATE {what} {name}"),
    }
}

fn elements(schema: &TableSchema) -> Result<String> {
    let declared = Columns::of(&schema.fields, &schema.options)?;
    let watermark = declared.watermark.as_ref().map(|watermark| {
        let column = quote_identifier(&watermark.column);
        format!("WATERMARK FOR {column} AS {}", watermark.expression)
    });
    let key = schema.has_primary_key().then(|| {
        let name = quote_identifier(&constraint_name(&schema.primary_keys));
        let columns = name_list(&schema.primary_keys);
        format!("CONSTRAINT {name} PRIMARY KEY ({columns}) NOT ENFORCED")
    });
    Ok(declared
        .columns
        .iter()
        .map(column)
        .chain(watermark)
        .chain(key)
        .join(",\n  "))
}

fn column(column: &Column) -> String {
    let (field, is_typed) = (&column.field, !matches!(column.source, Source::Computed(_)));
    let words = [
        Some(quote_identifier(&field.name)),
        is_typed.then(|| type_text(field.kind())),
        (is_typed && !field.data_type.nullable).then(|| "NOT NULL".into()),
        describe::extras(column),
        comment(&field.description),
    ];
    words.into_iter().flatten().join(" ")
}

fn name_list<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names
        .into_iter()
        .map(|name| quote_identifier(name))
        .join(", ")
}

fn comment(text: &Option<String>) -> Option<String> {
    let text = text.as_ref().filter(|text| !text.is_empty())?;
    Some(format!("COMMENT {}", quote_literal(text)))
}

fn properties(clause: &str, options: &Options) -> Option<String> {
    let masked = options.masked();
    let pair = |(key, value): (&String, &String)| {
        format!("  {} = {}", quote_literal(key), quote_literal(value))
    };
    let pairs = masked.iter().sorted().map(pair).join(",\n");
    (!options.is_empty()).then(|| format!("{clause} (\n{pairs}\n)"))
}

fn lines<const N: usize>(clauses: [Option<String>; N]) -> String {
    clauses.into_iter().flatten().join("\n")
}

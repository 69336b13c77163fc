//! Completes the definition of a table of files from its path and from the files themselves.

use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use datafusion::catalog::TableProvider;
use flink_sql::ast::{CopyTo, Properties};
use itertools::Itertools;
use paimon_format::{Field, Options, TableSchema, TypeKind, UNBOUNDED_LENGTH};

use super::listing::{list, partition_folders};
use super::sink::FileSink;
use super::{COMPRESSION, FORMAT, FileTable, INFERRED, PATH, required};
use crate::Result;
use crate::catalog::field_of_arrow;
use crate::connectors::CONNECTOR;
use crate::connectors::error::ConnectorError;
use crate::connectors::sink_table::SinkTable;
use crate::session::Context;

const EXTENSIONS: [(&str, &str); 9] = [
    ("csv", "csv"),
    ("tsv", "csv"),
    ("txt", "csv"),
    ("json", "json"),
    ("jsonl", "json"),
    ("ndjson", "json"),
    ("parquet", "parquet"),
    ("orc", "orc"),
    ("avro", "avro"),
];

/// DataFusion's and Hive's keys, without `format.` before them, and ours.
const SYNONYMS: [(&str, &str, &str); 13] = [
    ("csv", "has_header", "header"),
    ("csv", "header", "header"),
    ("csv", "delimiter", "field-delimiter"),
    ("csv", "field.delim", "field-delimiter"),
    ("csv", "separatorChar", "field-delimiter"),
    ("csv", "quote", "quote-character"),
    ("csv", "quoteChar", "quote-character"),
    ("csv", "escape", "escape-character"),
    ("csv", "null_value", "null-literal"),
    ("csv", "skip.header.line.count", "skip-lines"),
    ("parquet", "compression", "compression"),
    ("orc", "compression", "compress"),
    ("avro", "compression", "codec"),
];

/// The table that `FROM 'path'` stands for.
pub(crate) async fn table_of_path(
    cx: &Context,
    path: &str,
    hints: &Properties,
) -> Result<TableSchema> {
    let mut schema = TableSchema {
        options: options_of(path, hints),
        ..TableSchema::default()
    };
    complete(cx, &mut schema).await?;
    Ok(schema)
}

fn options_of(path: &str, given: &Properties) -> Options {
    let own = [(CONNECTOR, "filesystem"), (PATH, path)]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    own.into_iter().chain(given.iter().cloned()).collect()
}

/// Finds the format and the columns, where they are not given.
pub(in crate::connectors) async fn complete(cx: &Context, schema: &mut TableSchema) -> Result<()> {
    let path = required(&schema.options, PATH)?.to_owned();
    if !schema.options.contains_key(FORMAT) {
        let format = match format_of(&path) {
            Some(format) => Some(format),
            None => {
                let files = list(&cx.environment().locate(&path)?).await?;
                files
                    .iter()
                    .find_map(|file| format_of(file.location.name()))
            }
        };
        schema
            .options
            .set(FORMAT, format.ok_or(ConnectorError::UnknownFormat(path))?);
    }
    respell(&mut schema.options);
    if schema
        .fields
        .iter()
        .any(|field| !schema.partition_keys.contains(&field.name))
    {
        return Ok(());
    }
    let table = FileTable::new(cx, schema)?;
    let files = table.files().await?;
    let mut found = None;
    for file in &files {
        let fields = table.format.columns(cx.state(), file).await?;
        if !fields.is_empty() {
            found = Some((file, fields));
            break;
        }
    }
    let (file, in_file) =
        found.ok_or_else(|| ConnectorError::NothingToInfer(table.location.to_string()))?;
    if schema.partition_keys.is_empty() {
        let keys = partition_folders(&table.location, &file.location)
            .into_iter()
            .map(|(key, _)| key);
        schema.partition_keys = keys
            .filter(|key| in_file.find(key).is_none())
            .unique()
            .collect();
    }
    let in_file = in_file
        .iter()
        .filter(|field| !schema.partition_keys.contains(field.name()));
    let in_file = in_file.map(|field| field_of_arrow(&field.as_ref().clone().with_nullable(true)));
    let in_folders = schema.partition_keys.iter().map(|key| {
        let text = || Field::new(0, key, TypeKind::VarChar(UNBOUNDED_LENGTH).nullable());
        Ok(schema.field(key).cloned().unwrap_or_else(|_| text()))
    });
    schema.fields = numbered(in_file.chain(in_folders))?;
    schema.options.set(INFERRED, true);
    Ok(())
}

fn numbered(fields: impl Iterator<Item = Result<Field>>) -> Result<Vec<Field>> {
    fields
        .zip(0..)
        .map(|(field, id)| Ok(Field { id, ..field? }))
        .collect()
}

/// The format that the last known extension stands for, as in `a.csv.gz`.
fn format_of(path: &str) -> Option<&'static str> {
    let extensions = path.rsplit('/').next()?.split('.').skip(1).collect_vec();
    extensions.into_iter().rev().take(2).find_map(|found| {
        let known = EXTENSIONS
            .iter()
            .find(|(extension, _)| extension.eq_ignore_ascii_case(found));
        known.map(|(_, format)| *format)
    })
}

fn respell(options: &mut Options) {
    let format = options.get(FORMAT).cloned().unwrap_or_default();
    let respelled = options.drain(..).map(|(key, value)| {
        let bare = key.strip_prefix("format.").unwrap_or(&key);
        match SYNONYMS
            .iter()
            .find(|(of, theirs, _)| *of == format && *theirs == bare)
        {
            Some((_, _, ours)) => (format!("{format}.{ours}"), value),
            None if bare == COMPRESSION => (COMPRESSION.into(), value),
            None => (key, value),
        }
    });
    *options = respelled.collect();
}

/// The table that `COPY … TO` fills with rows of these columns, and what writes it.
///
/// A path with an extension is one file, which is replaced. Any other is a folder.
pub(crate) fn copy_target(
    cx: &Context,
    copy: &CopyTo,
    columns: &Fields,
) -> Result<(TableSchema, Arc<dyn TableProvider>)> {
    let mut options = options_of(&copy.path, &copy.options);
    let named = format_of(&copy.path);
    let format = copy
        .format
        .clone()
        .or_else(|| options.get(FORMAT).cloned())
        .or(named.map(str::to_owned));
    let format = format.ok_or_else(|| ConnectorError::UnknownFormat(copy.path.clone()))?;
    options.set(FORMAT, &format);
    respell(&mut options);
    let path = copy.path.to_ascii_lowercase();
    if format == "csv" {
        options.entry("csv.header".into()).or_insert("true".into());
        if path.rsplit('.').take(2).contains(&"tsv") {
            options
                .entry("csv.field-delimiter".into())
                .or_insert("\t".into());
        }
    }
    let schema = TableSchema {
        fields: numbered(
            columns
                .iter()
                .map(|field| field_of_arrow(&field.as_ref().clone().with_nullable(true))),
        )?,
        partition_keys: copy.partitioned_by.clone(),
        options,
        ..TableSchema::default()
    };
    schema.fields_named(&schema.partition_keys)?;
    let table = FileTable::new(cx, &schema)?;
    let has_extension = table.location.name().contains('.') && !path.ends_with('/');
    let sink = FileSink::new(
        table,
        has_extension && schema.partition_keys.is_empty(),
        None,
    )?;
    let provider = Arc::new(SinkTable::new(&schema.fields, Arc::new(sink)));
    Ok((schema, provider))
}

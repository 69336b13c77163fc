//! The `filesystem` connector: a file, or the files under a folder, as a table.
//!
//! A partition is a folder `key=value`, and its columns are not in the files. Names that start with
//! `.` or `_` are not data, which lets a writer hide its files until all of them are complete.

mod blocking;
mod compression;
mod decoding;
mod definition;
mod file_writer;
mod format;
mod listing;
mod parquet_file;
mod registered;
mod sink;
mod source;
mod spelling;

use std::sync::Arc;

use datafusion::arrow::datatypes::Fields;
use datafusion::datasource::file_format::file_compression_type::FileCompressionType;
use flink_casts::Zone;
use paimon_core::Environment;
use paimon_core::catalog::LISTED_PARTITIONS;
use paimon_core::storage::Location;
use paimon_format::{Field, Options, TableSchema};
use regex::Regex;

pub(super) use self::definition::complete;
pub(crate) use self::definition::{copy_target, table_of_path};
use self::format::Format;
use self::registered::Registered;
use super::check_keys;
use super::error::ConnectorError;
use crate::Result;
use crate::catalog::{Columns, Source};
use crate::session::Context;

const PATH: &str = "path";
const FORMAT: &str = "format";
const COMPRESSION: &str = "compression";
const DEFAULT_PARTITION: &str = "partition.default-name";
const PATH_PATTERN: &str = "source.path.regex-pattern";
const COMMIT_POLICY: &str = "sink.partition-commit.policy.kind";
const SUCCESS_FILE: &str = "sink.partition-commit.success-file.name";
/// Marks a table whose columns were taken from its first file, and that later files must match.
const INFERRED: &str = "columns-inferred";

/// Flink's keys that only tune how, or in a stream when, files are written.
const TUNING: [&str; 7] = [
    "auto-compaction",
    "compaction.",
    "partition.time-extractor.",
    "sink.partition-commit.",
    "sink.rolling-policy.",
    "sink.shuffle-by-partition.enable",
    "source.report-statistics",
];

#[derive(Debug)]
pub(super) struct FileTable {
    environment: Arc<Environment>,
    zone: Zone,
    location: Location,
    format: Format,
    /// Of the text files that are written into a folder.
    compression: FileCompressionType,
    /// In the table's order, with the partition columns among them.
    fields: Vec<Field>,
    partition_fields: Vec<Field>,
    /// The name and key of each metadata column.
    metadata: Vec<(String, String)>,
    registered: Option<Registered>,
    inferred: bool,
    default_partition: String,
    path_pattern: Option<Regex>,
    success_file: Option<String>,
}

impl FileTable {
    pub(super) fn new(cx: &Context, schema: &TableSchema) -> Result<Self> {
        let options = &schema.options;
        let format_name = required(options, FORMAT)?.to_ascii_lowercase();
        let format = Format::new(&format_name, options, cx.zone())?;
        let own = [
            PATH,
            FORMAT,
            COMPRESSION,
            DEFAULT_PARTITION,
            PATH_PATTERN,
            INFERRED,
            LISTED_PARTITIONS,
            &format!("{format_name}."),
        ];
        check_keys(options, &[own.as_slice(), &TUNING].concat())?;
        let columns = Columns::of(&schema.fields, options)?.columns.into_iter();
        let metadata = columns.filter_map(|column| match column.source {
            Source::Metadata { key, .. } => Some((column.field.name, key)),
            _ => None,
        });
        let pattern = |text: &String| {
            Regex::new(&format!("^(?:{text})$"))
                .map_err(|_| ConnectorError::invalid(PATH_PATTERN, text, "a regular expression"))
        };
        let location = cx.environment().locate(required(options, PATH)?)?;
        let table = Self {
            environment: cx.environment(),
            zone: cx.zone(),
            registered: Registered::of(&cx.environment(), &location, schema)?,
            location,
            compression: compression(options, &format)?,
            format,
            fields: schema.fields.clone(),
            partition_fields: schema.partition_fields(),
            metadata: metadata.collect(),
            inferred: options.read_key(INFERRED)?.unwrap_or(false),
            default_partition: options
                .get(DEFAULT_PARTITION)
                .map_or("__DEFAULT_PARTITION__", String::as_str)
                .into(),
            path_pattern: options.get(PATH_PATTERN).map(pattern).transpose()?,
            success_file: success_file(options)?,
        };
        table.format.check_columns(&table.arrow_file_fields())?;
        table.constant_fields()?;
        Ok(table)
    }

    /// The columns that are in the files.
    fn file_fields(&self) -> impl Iterator<Item = &Field> {
        self.fields
            .iter()
            .filter(|field| !self.partition_fields.contains(field))
    }

    fn arrow_file_fields(&self) -> Fields {
        self.file_fields().map(Field::to_arrow).collect()
    }
}

fn compression(options: &Options, format: &Format) -> Result<FileCompressionType> {
    let Some(name) = options.get(COMPRESSION) else {
        return Ok(FileCompressionType::UNCOMPRESSED);
    };
    let codec = name
        .parse()
        .ok()
        .filter(|_| matches!(format, Format::Text(..)));
    let expected = "gzip, bzip2, xz or zstd, for csv and json only";
    Ok(codec.ok_or_else(|| ConnectorError::invalid(COMPRESSION, name, expected))?)
}

fn required<'a>(options: &'a Options, key: &str) -> Result<&'a str> {
    Ok(options
        .get(key)
        .ok_or_else(|| ConnectorError::MissingOption(key.into()))?)
}

fn success_file(options: &Options) -> Result<Option<String>> {
    match options.get(COMMIT_POLICY).map(String::as_str) {
        None => Ok(None),
        Some("success-file") => Ok(Some(
            options
                .get(SUCCESS_FILE)
                .map_or("_SUCCESS", String::as_str)
                .into(),
        )),
        Some(other) => Err(ConnectorError::invalid(COMMIT_POLICY, other, "'success-file'").into()),
    }
}

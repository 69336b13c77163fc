//! The five file formats: their options, their columns, and their rows as a table's types.
//!
//! Parquet is scanned by DataFusion, which prunes it, unless a file spells names otherwise than the
//! table. The others are decoded here, a file at a time.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use datafusion::arrow::array::{RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::CastOptions;
use datafusion::arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::catalog::Session;
use datafusion::common::nested_struct::cast_column;
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::file_format::parquet::ParquetFormat;
use flink_casts::Zone;
use flink_formats::{Reading, Syntax, TextFormat};
use itertools::Itertools;
use object_store::ObjectMeta;
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::reader::ChunkReader;
use paimon_core::storage::{FileInfo, Location};
use paimon_format::Options;
use paimon_format::options::{FILE_COMPRESSION, FILE_FORMAT, ORC_TIMESTAMP_LTZ_LEGACY_TYPE};

use super::blocking::BlockingFile;
use super::{FORMAT, parquet_file, spelling};
use crate::connectors::error::ConnectorError;
use crate::{Error, Result};

type Cause = Box<dyn std::error::Error + Send + Sync>;
type Batches = Box<dyn Iterator<Item = Result<RecordBatch, Cause>>>;

/// Flink's options that change what a file means, and the one value of each that is implemented.
const FIXED_OPTIONS: [(&str, &str); 2] = [
    ("avro.encoding", "binary"),
    ("parquet.utc-timezone", "true"),
];

#[derive(Clone, Debug)]
pub(super) enum Format {
    Text(Syntax, Arc<TextFormat>),
    /// With the options that the core's encoder takes.
    Binary(Binary, Options),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Parquet,
    Orc,
    Avro,
}

impl Format {
    pub(super) fn new(name: &str, options: &Options, zone: Zone) -> Result<Self> {
        let text = |syntax| -> Result<Self> {
            let own = options.iter().filter_map(|(key, value)| {
                Some((key.strip_prefix(name)?.strip_prefix('.')?, value.as_str()))
            });
            Ok(Self::Text(
                syntax,
                TextFormat::new(syntax, own, zone)?.into(),
            ))
        };
        let (format, codec) = match name {
            "csv" => return text(Syntax::Csv),
            "json" => return text(Syntax::Json),
            "parquet" => (Binary::Parquet, "snappy"),
            "orc" => (Binary::Orc, "zlib"),
            "avro" => (Binary::Avro, "snappy"),
            other => {
                return Err(ConnectorError::invalid(
                    FORMAT,
                    other,
                    "csv, json, parquet, orc or avro",
                )
                .into());
            }
        };
        for (key, only) in FIXED_OPTIONS {
            if let Some(value) = options
                .get(key)
                .filter(|value| !value.eq_ignore_ascii_case(only))
            {
                return Err(ConnectorError::invalid(key, value, format!("'{only}'")).into());
            }
        }
        let mut encoding: Options = options
            .iter()
            .filter(|(key, _)| key.starts_with(name))
            .collect();
        encoding.set(FILE_FORMAT.key(), name);
        encoding.set(FILE_COMPRESSION.key(), codec);
        encoding.set(ORC_TIMESTAMP_LTZ_LEGACY_TYPE.key(), false);
        encoding.validate()?;
        Ok(Self::Binary(format, encoding))
    }

    pub(super) fn extension(&self) -> &'static str {
        match self {
            Self::Text(Syntax::Csv, _) => "csv",
            Self::Text(Syntax::Json, _) => "json",
            Self::Binary(Binary::Parquet, _) => "parquet",
            Self::Binary(Binary::Orc, _) => "orc",
            Self::Binary(Binary::Avro, _) => "avro",
        }
    }

    pub(super) fn check_columns(&self, fields: &Fields) -> Result<()> {
        match self {
            Self::Text(_, text) => Ok(text.check_columns(fields)?),
            Self::Binary(..) => Ok(()),
        }
    }

    /// The columns that the file has, or seems to have.
    pub(super) async fn columns(&self, state: &dyn Session, file: &FileInfo) -> Result<Fields> {
        let (format, bytes) = (self.clone(), BlockingFile::new(file));
        if let Self::Binary(Binary::Parquet, _) = self {
            let objects = [object_of(file)?];
            let schema = parquet(state)
                .infer_schema(state, file.location.store(), &objects)
                .await;
            return Ok(schema
                .map_err(|cause| unreadable(&file.location, Error::from(cause)))?
                .fields
                .clone());
        }
        let columns = move || -> Result<Fields, Cause> {
            Ok(match format {
                Self::Text(_, text) => text.infer(bytes.decompressed()?)?,
                Self::Binary(Binary::Orc, _) => {
                    ArrowReaderBuilder::try_new(bytes)?.schema().fields.clone()
                }
                Self::Binary(..) => arrow_avro::reader::ReaderBuilder::new()
                    .build(bytes.buffered())?
                    .schema()
                    .fields
                    .clone(),
            })
        };
        let columns = tokio::task::spawn_blocking(|| guarded(columns))
            .await
            .map_err(paimon_core::Error::from)?;
        columns.map_err(|cause| unreadable(&file.location, cause))
    }

    /// Blocks. Gives `take` each batch of a file, until it answers false.
    pub(super) fn decode(
        &self,
        file: BlockingFile,
        reading: &Reading,
        mut take: impl FnMut(RecordBatch) -> Result<bool>,
    ) -> Result<()> {
        let location = file.location.clone();
        let failed = |cause| unreadable(&location, cause);
        let mut batches = guarded(|| self.open(file, reading)).map_err(failed)?;
        while let Some(batch) = guarded(|| batches.next().transpose()).map_err(failed)?
            && take(batch)?
        {}
        Ok(())
    }

    fn open(&self, file: BlockingFile, reading: &Reading) -> Result<Batches, Cause> {
        let wanted = Arc::new(Schema::new(reading.fields.clone()).project(&reading.projection)?);
        Ok(match self {
            Self::Text(_, text) => Box::new(
                text.read(file.decompressed()?, reading)?
                    .map(|batch| Ok(batch?)),
            ),
            Self::Binary(Binary::Orc, _) => {
                let reader = ArrowReaderBuilder::try_new(file)?.with_batch_size(reading.batch_size);
                let found = reader.schema();
                let names = spelling::positions(found.fields(), wanted.fields()).into_iter();
                let names = names.map(|at| found.field(at).name()).collect_vec();
                let columns =
                    ProjectionMask::named_roots(reader.file_metadata().root_data_type(), &names);
                Box::new(
                    reader
                        .with_projection(columns)
                        .build()
                        .map(move |batch| conform(&batch?, &wanted)),
                )
            }
            Self::Binary(Binary::Parquet, _) => {
                let reader = parquet_file::open(file, &wanted, reading.batch_size)?;
                Box::new(reader.map(move |batch| conform(&batch?, &wanted)))
            }
            Self::Binary(..) => {
                let reader =
                    arrow_avro::reader::ReaderBuilder::new().with_batch_size(reading.batch_size);
                let reader = reader.build(file.clone().buffered())?;
                // The library takes a block that is cut short for the end of the file.
                let marker = reader.avro_header().sync();
                let length = marker.len() as u64;
                if file.get_bytes(file.len().saturating_sub(length), length)? != marker.as_slice() {
                    return Err("it ends in the middle of a block".into());
                }
                Box::new(reader.map(move |batch| conform(&batch?, &wanted)))
            }
        })
    }
}

pub(super) fn parquet(state: &dyn Session) -> ParquetFormat {
    ParquetFormat::new().with_options(state.default_table_options().parquet)
}

pub(super) fn object_of(file: &FileInfo) -> Result<ObjectMeta> {
    Ok(ObjectMeta {
        location: file.location.path()?,
        last_modified: chrono::DateTime::from_timestamp_millis(file.modified_millis)
            .unwrap_or_default(),
        size: file.size,
        e_tag: None,
        version: None,
    })
}

pub(super) fn unreadable(location: &Location, cause: impl Into<Cause>) -> Error {
    let (file, cause) = (location.to_string(), cause.into());
    ConnectorError::Unreadable { file, cause }.into()
}

/// Runs a library's decoder, some of which panic on damaged bytes.
fn guarded<T>(decode: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err("its content is damaged".into()))
}

/// Matches columns by name. One that an older file lacks is NULL, and a value that does not fit fails.
fn conform(batch: &RecordBatch, wanted: &SchemaRef) -> Result<RecordBatch, Cause> {
    let batch = spelling::respell(batch, wanted.fields())?;
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let columns = wanted
        .fields()
        .iter()
        .map(|field| match batch.column_by_name(field.name()) {
            Some(column) => cast_column(column, field.data_type(), &strict),
            None => Ok(new_null_array(field.data_type(), batch.num_rows())),
        });
    let count = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        wanted.clone(),
        columns.try_collect()?,
        &count,
    )?)
}

//! Scans a table's files. Those whose partition or metadata fails a filter are never opened.

use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::can_cast_types;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, ScalarValue, Statistics};
use datafusion::datasource::file_format::FileFormat;
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{FileGroup, FileScanConfigBuilder};
use datafusion::datasource::table_schema::TableSchema;
use datafusion::error::Result as DataFusionResult;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableType, ident,
};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::empty::EmptyExec;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use flink_casts::type_name;
use flink_formats::Reading;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use paimon_core::near::suggestion;
use paimon_core::storage::FileInfo;

use super::blocking::BlockingFile;
use super::decoding::Decoding;
use super::format::{Binary, Format, object_of, parquet, unreadable};
use super::{FileTable, parquet_file, spelling};
use crate::connectors::error::ConnectorError;
use crate::query::scan_as;
use crate::session::Context;
use crate::{Error, Result};

const FOOTERS_AT_ONCE: usize = 16;

impl FileTable {
    pub(in crate::connectors) async fn read(self, cx: &Context, name: &str) -> Result<LogicalPlan> {
        let files = self.files().await?;
        let declared = self.arrow_file_fields();
        let in_files = match self.format {
            Format::Binary(..) if !files.is_empty() => {
                self.as_in_files(cx, &declared, &files).await?
            }
            _ => declared.clone(),
        };
        let names = self
            .fields
            .iter()
            .map(|field| &field.name)
            .chain(self.metadata.iter().map(|(name, _)| name));
        let columns = names.map(|name| {
            match declared
                .find(name)
                .and_then(|(index, _)| in_files.get(index))
            {
                Some(own) if own.name() != name => ident(own.name()).alias(name),
                _ => ident(name),
            }
        });
        let columns = columns.collect_vec();
        let constant_fields = self.constant_fields()?;
        let count = RecordBatchOptions::new().with_row_count(Some(files.len()));
        let constants = self.constants(&files)?;
        let source = FileSource {
            constants: RecordBatch::try_new_with_options(
                Schema::new(constant_fields.clone()).into(),
                constants,
                &count,
            )?,
            schema: TableSchema::builder(Schema::new(in_files).into())
                .with_table_partition_cols(constant_fields)
                .build(),
            files,
            table: self,
        };
        Ok(LogicalPlanBuilder::from(scan_as(name, Arc::new(source))?)
            .project(columns)?
            .build()?)
    }

    /// The declared columns under the names that the files give them, which may differ in case.
    async fn as_in_files(
        &self,
        cx: &Context,
        declared: &Fields,
        files: &[FileInfo],
    ) -> Result<Fields> {
        let (mut seen, mut unread) = (Vec::<(&FileInfo, FieldRef)>::new(), files.iter());
        let mut fields = Vec::new();
        for field in declared {
            let (file, own) = loop {
                let named = |same: fn(&str, &str) -> bool| {
                    seen.iter().find(|(_, own)| same(own.name(), field.name()))
                };
                if let Some(found) = named(str::eq).or_else(|| named(str::eq_ignore_ascii_case)) {
                    break found.clone();
                }
                let file = unread.next().ok_or_else(|| ConnectorError::MissingColumn {
                    path: self.location.to_string(),
                    column: field.name().clone(),
                    near: suggestion(field.name(), seen.iter().map(|(_, own)| own.name())),
                })?;
                let columns = self.format.columns(cx.state(), file).await?;
                seen.extend(columns.iter().map(|own| (file, own.clone())));
            };
            if !is_readable_as(own.data_type(), field.data_type()) {
                return Err(Error::from(ConnectorError::ColumnType {
                    file: file.location.to_string(),
                    column: field.name().clone(),
                    found: type_name(&own),
                    declared: type_name(field),
                }));
            }
            fields.push(Field::clone(field).with_name(own.name()));
        }
        Ok(fields.into())
    }
}

/// Arrow's casts fail on a value that is out of range, but would cut a fraction off in silence.
fn is_readable_as(found: &DataType, declared: &DataType) -> bool {
    let has_fraction = found.is_floating() || matches!(found, DataType::Decimal128(_, 1..));
    found.is_nested() && declared.is_nested()
        || can_cast_types(found, declared) && !(has_fraction && declared.is_integer())
}

#[derive(Debug)]
struct FileSource {
    table: FileTable,
    /// The files' own columns, and then the constant ones.
    schema: TableSchema,
    files: Vec<FileInfo>,
    /// A row for each file.
    constants: RecordBatch,
}

type FileAndConstants<'a> = (&'a FileInfo, Vec<ScalarValue>);

impl FileSource {
    fn matching(&self, state: &dyn Session, filters: &[Expr]) -> Result<Vec<FileAndConstants<'_>>> {
        let schema = DFSchema::try_from(self.constants.schema())?;
        let mut kept = (0..self.files.len()).collect_vec();
        for filter in filters {
            if !filter.is_volatile()
                && filter
                    .column_refs()
                    .iter()
                    .all(|column| schema.has_column(column))
            {
                let holds = state.create_physical_expr(filter.clone().is_true(), &schema)?;
                let holds = holds
                    .evaluate(&self.constants)?
                    .into_array(self.files.len())?;
                kept.retain(|&file| holds.as_boolean().value(file));
            }
        }
        let with_constants = |file: usize| {
            let values = self
                .constants
                .columns()
                .iter()
                .map(|column| ScalarValue::try_from_array(column, file));
            Ok((&self.files[file], values.try_collect()?))
        };
        kept.into_iter().map(with_constants).collect()
    }

    async fn are_spelled_alike(
        &self,
        state: &dyn Session,
        files: &[FileAndConstants<'_>],
    ) -> Result<bool> {
        let footers = files
            .iter()
            .map(|(file, _)| self.table.format.columns(state, file))
            .collect_vec();
        let mut footers = stream::iter(footers).buffered(FOOTERS_AT_ONCE);
        while let Some(found) = footers.try_next().await? {
            if spelling::respelled(&found, self.schema.file_schema().fields()) != found {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn parquet_file(
        &self,
        state: &dyn Session,
        (file, constants): FileAndConstants<'_>,
    ) -> Result<PartitionedFile> {
        let (object, schema) = (object_of(file)?, self.schema.file_schema().clone());
        let statistics = parquet(state)
            .infer_stats(state, file.location.store(), schema, &object)
            .await;
        let statistics =
            statistics.map_err(|cause| unreadable(&file.location, Error::from(cause)))?;
        Ok(PartitionedFile::new_from_meta(object)
            .with_partition_values(constants)
            .with_statistics(statistics.into()))
    }

    async fn scan_parquet(
        &self,
        state: &dyn Session,
        files: Vec<FileAndConstants<'_>>,
        projection: Vec<usize>,
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        // Two catalogs may reach one bucket with different keys, so its URI is not name enough.
        let client = Arc::as_ptr(self.table.location.store()).cast::<()>().addr();
        let store = ObjectStoreUrl::parse(format!("store://at-{client:x}"))?;
        state
            .runtime_env()
            .register_object_store(store.as_ref(), self.table.location.store().clone());
        let files = files
            .into_iter()
            .map(|file| self.parquet_file(state, file))
            .collect_vec();
        let files: Vec<_> = stream::iter(files)
            .buffered(FOOTERS_AT_ONCE)
            .try_collect()
            .await?;
        let statistics = files.iter().filter_map(|file| file.statistics.as_deref());
        let statistics = Statistics::try_merge_iter(statistics, &self.schema())?;
        let groups = FileGroup::new(files).split_files(state.config().target_partitions());
        let in_micros = parquet_file::takes_micros(self.schema.file_schema());
        let format = parquet(state).with_coerce_int96(in_micros.then(|| "us".into()));
        let config = FileScanConfigBuilder::new(store, format.file_source(self.schema.clone()))
            .with_file_groups(groups)
            .with_statistics(statistics)
            .with_projection_indices(Some(projection))?
            .with_limit(limit);
        Ok(format.create_physical_plan(state, config.build()).await?)
    }
}

#[async_trait]
impl TableProvider for FileSource {
    fn schema(&self) -> SchemaRef {
        self.schema.table_schema().clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Temporary
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> DataFusionResult<Vec<TableProviderFilterPushDown>> {
        Ok(vec![TableProviderFilterPushDown::Inexact; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DataFusionResult<Arc<dyn ExecutionPlan>> {
        let files = self.matching(state, filters)?;
        let projection = projection
            .cloned()
            .unwrap_or_else(|| (0..self.schema().fields().len()).collect());
        let schema = Arc::new(self.schema().project(&projection)?);
        if files.is_empty() {
            return Ok(Arc::new(EmptyExec::new(schema)));
        }
        if matches!(self.table.format, Format::Binary(Binary::Parquet, _))
            && self.are_spelled_alike(state, &files).await?
        {
            return Ok(self.scan_parquet(state, files, projection, limit).await?);
        }
        let fields = self.schema.file_schema().fields().clone();
        let reading = Reading {
            projection: projection
                .iter()
                .copied()
                .filter(|index| *index < fields.len())
                .collect(),
            fields,
            inferred: self.table.inferred,
            batch_size: state.config().batch_size(),
        };
        let groups = files
            .chunks(
                files
                    .len()
                    .div_ceil(state.config().target_partitions().max(1)),
            )
            .map(|files| {
                Arc::new(Decoding {
                    format: self.table.format.clone(),
                    files: files
                        .iter()
                        .map(|(file, constants)| (BlockingFile::new(file), constants.clone()))
                        .collect(),
                    reading: reading.clone(),
                    projection: projection.clone(),
                    schema: schema.clone(),
                }) as Arc<dyn PartitionStream>
            });
        Ok(Arc::new(StreamingTableExec::try_new(
            schema.clone(),
            groups.collect(),
            None,
            [],
            false,
            limit,
        )?))
    }
}

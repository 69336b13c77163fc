//! The leaf of a scan that can run in another process.
//!
//! Each "file" is a bundle of packed splits. The scheduler hands a task its own bundles without
//! looking into them, and only the executor opens the table.

use std::fmt;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig, FileScanConfigBuilder, FileSource,
};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::{ProjectionExpr, ProjectionExprs};
use datafusion::physical_plan::DisplayFormatType;
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt, stream};
use object_store::ObjectStore;
use paimon_core::TableAddress;
use paimon_core::predicate::Predicate;
use paimon_core::read::{Layout, ReadRequest, read_split};
use paimon_core::scan::{PlanCounts, Split};
use paimon_format::{Field, arrow_schema};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::counts::{Counts, counter, of_plan};
use super::{column_filters, external};
use crate::cluster::{Packed, Plan, Worker};

/// Enough for the splits' shared parts to compress away.
const SPLITS_PER_BUNDLE: usize = 256;

/// What all splits of one scan share.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct ScanOrder {
    table: TableAddress,
    layout: Layout,
    fields: Vec<Field>,
    predicate: Predicate,
    filters: Vec<ByteBuf>,
}

impl ScanOrder {
    pub fn new(
        table: TableAddress,
        layout: Layout,
        fields: Vec<Field>,
        predicate: Predicate,
        filters: &[Arc<dyn PhysicalExpr>],
        worker: &Worker,
    ) -> Self {
        // Filters only prune, so one that cannot travel is left out.
        let filters = filters.iter().flat_map(worker.filters.encode);
        Self {
            table,
            layout,
            fields,
            predicate,
            filters: filters.map(ByteBuf::from).collect(),
        }
    }
}

pub(super) fn file_group(splits: &[Split]) -> crate::Result<FileGroup> {
    let bundles = splits.chunks(SPLITS_PER_BUNDLE);
    let bundles = bundles.map(|splits| Ok(bundle(Packed::new(&splits)?)));
    Ok(FileGroup::new(bundles.collect::<crate::Result<_>>()?))
}

fn bundle(splits: Packed) -> PartitionedFile {
    PartitionedFile::new("splits", splits.0.len() as u64).with_extension(splits)
}

/// A scan's plan node, as it travels.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShippedScan {
    order: Arc<ScanOrder>,
    columns: Vec<(usize, String)>,
    limit: Option<usize>,
    groups: Vec<Vec<Packed>>,
}

fn parts_of(plan: &Plan) -> Option<(&FileScanConfig, &ShippedSource)> {
    let source = plan.downcast_ref::<DataSourceExec>()?.data_source();
    let config = source.downcast_ref::<FileScanConfig>()?;
    Some((config, config.file_source.downcast_ref()?))
}

impl ShippedScan {
    pub fn has_splits(plan: &Plan) -> bool {
        let mut groups = parts_of(plan).into_iter().flat_map(|it| &it.0.file_groups);
        groups.any(|group| !group.is_empty())
    }

    pub fn of(plan: &Plan) -> Option<Self> {
        let (config, source) = parts_of(plan)?;
        let column = |shown: &ProjectionExpr| {
            let index = shown.expr.downcast_ref::<Column>()?.index();
            Some((index, shown.alias.clone()))
        };
        let group = |group: &FileGroup| {
            let bundles = group.iter().map(|file| file.extension::<Packed>().cloned());
            bundles.collect::<Option<Vec<_>>>()
        };
        let columns = source.projection.source.iter().map(column);
        Some(Self {
            order: source.order.clone(),
            columns: columns.collect::<Option<_>>()?,
            limit: config.limit,
            groups: (config.file_groups.iter().map(group)).collect::<Option<_>>()?,
        })
    }

    pub fn into_plan(self, worker: &Arc<Worker>) -> crate::Result<Plan> {
        let schema = arrow_schema(&self.order.fields);
        let mut columns = Vec::new();
        for (index, alias) in self.columns {
            let field = schema.fields().get(index);
            let field = field.ok_or_else(|| internal_datafusion_err!("a scan lost a column"))?;
            let column = Arc::new(Column::new(field.name(), index));
            columns.push(ProjectionExpr::new(column, alias));
        }
        let source = ShippedSource {
            projection: SplitProjection::new(&schema, &ProjectionExprs::new(columns)),
            ..ShippedSource::new(self.order, schema.clone(), worker, &PlanCounts::default())
        };
        let groups = self.groups.into_iter();
        let groups = groups.map(|group| FileGroup::new(group.into_iter().map(bundle).collect()));
        let config =
            FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), Arc::new(source))
                .with_file_groups(groups.collect())
                .with_limit(self.limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }
}

#[derive(Clone)]
pub(super) struct ShippedSource {
    order: Arc<ScanOrder>,
    schema: TableSchema,
    projection: SplitProjection,
    worker: Arc<Worker>,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
}

impl ShippedSource {
    pub fn new(
        order: Arc<ScanOrder>,
        schema: SchemaRef,
        worker: &Arc<Worker>,
        counts: &PlanCounts,
    ) -> Self {
        let schema = TableSchema::from(schema);
        Self {
            order,
            projection: SplitProjection::unprojected(&schema),
            schema,
            worker: worker.clone(),
            batch_size: ConfigOptions::new().execution.batch_size.into(),
            metrics: of_plan(counts),
        }
    }

    async fn read(self, bundle: Packed) -> crate::Result<BoxStream<'static, Result<RecordBatch>>> {
        let order = self.order.as_ref();
        let table = self.worker.open(&order.table).await?;
        let splits: Vec<Split> = bundle.unpack()?;
        counter(&self.metrics, "splits_read").add(splits.len());
        let decode =
            |bytes: &ByteBuf| (self.worker.filters.decode)(bytes, self.schema.file_schema());
        let filters = Vec::from_iter(order.filters.iter().flat_map(decode));
        let stored = |field: &Field| order.layout.is_stored(field).then(|| field.clone());
        let stored = Vec::from_iter(order.fields.iter().map(stored));
        let counts = Arc::new(Counts::new(&self.metrics));
        let read = self.projection.file_indices.iter();
        let request = ReadRequest {
            layout: order.layout,
            fields: read.map(|&index| order.fields[index].clone()).collect(),
            predicate: order.predicate.clone(),
            filters: column_filters::of(&filters, &stored),
            batch_size: self.batch_size,
            counts: counts.reader.clone(),
        };
        let open = move |split: Split| read_split(&table, &split, request.clone());
        Ok(counts.following(stream::iter(splits).map(open).try_flatten().boxed()))
    }
}

impl FileOpener for ShippedSource {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let bundle = file.extension::<Packed>().cloned();
        let bundle = bundle.ok_or_else(|| internal_datafusion_err!("a scan lost its splits"))?;
        Ok(self.clone().read(bundle).map_err(external).boxed())
    }
}

impl FileSource for ShippedSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let opener = Arc::new(self.clone());
        ProjectionOpener::try_new(self.projection.clone(), opener, self.schema.file_schema())
    }

    fn file_type(&self) -> &str {
        "paimon"
    }

    fn fmt_extra(&self, _: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, ", table={}", self.order.table.name)
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn supports_repartitioning(&self) -> bool {
        false
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        let mut source = self.clone();
        source.batch_size = batch_size;
        Arc::new(source)
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    /// Only columns: an expression that cannot travel must not hold the scan back.
    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        if (projection.iter()).any(|shown| shown.expr.downcast_ref::<Column>().is_none()) {
            return Ok(None);
        }
        let (merged, mut source) = (self.projection.source.try_merge(projection)?, self.clone());
        source.projection = SplitProjection::new(self.schema.file_schema(), &merged);
        Ok(Some(Arc::new(source)))
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }
}

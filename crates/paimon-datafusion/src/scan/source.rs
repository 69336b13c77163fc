//! The leaf of a scan: opens each split with the core's reader.

use std::fmt;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result, internal_datafusion_err};
use datafusion::datasource::listing::PartitionedFile;
use datafusion::datasource::physical_plan::{
    FileGroup, FileOpenFuture, FileOpener, FileScanConfig, FileSource,
};
use datafusion::datasource::projection::{ProjectionOpener, SplitProjection};
use datafusion::datasource::source::DataSourceExec;
use datafusion::datasource::table_schema::TableSchema;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::projection::ProjectionExprs;
use datafusion::physical_expr::{DynamicFilterTracking, PhysicalExpr};
use datafusion::physical_expr_common::physical_expr::snapshot_physical_expr;
use datafusion::physical_plan::filter_pushdown::{FilterPushdownPropagation, PushedDown};
use datafusion::physical_plan::metrics::ExecutionPlanMetricsSet;
use datafusion::physical_plan::{DisplayFormatType, apply_expression_roots};
use futures::{FutureExt, StreamExt, future, stream};
use itertools::Itertools;
use object_store::ObjectStore;
use paimon_core::Table;
use paimon_core::data_file::ColumnFilter;
use paimon_core::predicate::Predicate;
use paimon_core::read::{Layout, ReadRequest, read_split};
use paimon_core::scan::{FileStats, PlanCounts, Split};
use paimon_format::Field;

use super::counts::{Counts, of_plan};
use super::filter::Translator;
use super::{JoinKeys, external};

/// What all splits of one scan share.
#[derive(Debug)]
pub(super) struct Planned {
    pub table: Table,
    pub layout: Layout,
    pub fields: Vec<Field>,
    pub translator: Translator,
    pub predicate: Predicate,
    pub filters: Vec<ColumnFilter>,
    pub stats: FileStats,
    pub takes_dynamic_filters: bool,
}

/// Marks the settings of a session whose optimizer sends no dynamic filter to the wrong column.
/// DataFusion's own does, where two joined tables have columns of one name.
pub(crate) struct SafeDynamicFilters;

#[derive(Clone)]
pub(super) struct PaimonSource {
    planned: Arc<Planned>,
    schema: TableSchema,
    projection: SplitProjection,
    /// Filters that a join or a top-k sort tightens while the query runs.
    dynamic_filters: Vec<Arc<dyn PhysicalExpr>>,
    /// Columns of which a join keeps only the values that its other side has.
    join_keys: Vec<(Field, Arc<JoinKeys>)>,
    batch_size: usize,
    metrics: ExecutionPlanMetricsSet,
}

impl PaimonSource {
    pub fn new(planned: Planned, schema: TableSchema, counts: PlanCounts) -> Self {
        Self {
            planned: Arc::new(planned),
            projection: SplitProjection::unprojected(&schema),
            schema,
            dynamic_filters: Vec::new(),
            join_keys: Vec::new(),
            batch_size: ConfigOptions::new().execution.batch_size.into(),
            metrics: of_plan(&counts),
        }
    }
}

pub(super) fn file_group(splits: Vec<Split>) -> FileGroup {
    let file = |split: Split| {
        let name = split.files().next().map_or("", |file| &file.meta.file_name);
        PartitionedFile::new(name, split.bytes()).with_extension(split)
    };
    FileGroup::new(splits.into_iter().map(file).collect())
}

/// The scan, told of the keys that its output `column` is joined with, if it is one of ours.
pub(crate) fn with_join_keys(
    scan: &DataSourceExec,
    column: usize,
    keys: &Arc<JoinKeys>,
) -> Option<DataSourceExec> {
    let mut config = scan.data_source().downcast_ref::<FileScanConfig>()?.clone();
    let mut source = config.file_source.downcast_ref::<PaimonSource>()?.clone();
    let shown = &source.projection.source.iter().nth(column)?.expr;
    let index = JoinKeys::column(shown, source.schema.file_schema()).map(Column::index)?;
    let field = source.planned.translator.0.get(index)?.clone()?;
    source.join_keys.push((field, keys.clone()));
    config.file_source = Arc::new(source);
    Some(scan.clone().with_data_source(Arc::new(config)))
}

impl FileSource for PaimonSource {
    fn create_file_opener(
        &self,
        _: Arc<dyn ObjectStore>,
        _: &FileScanConfig,
        _: usize,
    ) -> Result<Arc<dyn FileOpener>> {
        let counts = Arc::new(Counts::new(&self.metrics));
        let opener = Arc::new(SplitOpener {
            source: self.clone(),
            counts,
        });
        ProjectionOpener::try_new(self.projection.clone(), opener, self.schema.file_schema())
    }

    fn table_schema(&self) -> &TableSchema {
        &self.schema
    }

    fn with_batch_size(&self, batch_size: usize) -> Arc<dyn FileSource> {
        Arc::new(Self {
            batch_size,
            ..self.clone()
        })
    }

    fn projection(&self) -> Option<&ProjectionExprs> {
        Some(&self.projection.source)
    }

    fn metrics(&self) -> &ExecutionPlanMetricsSet {
        &self.metrics
    }

    fn file_type(&self) -> &str {
        "paimon"
    }

    fn fmt_extra(&self, format: DisplayFormatType, f: &mut fmt::Formatter) -> fmt::Result {
        let separator = if format == DisplayFormatType::TreeRender {
            "\n"
        } else {
            ", "
        };
        write!(f, "{separator}table={}", self.planned.table.name())?;
        for (field, _) in &self.join_keys {
            write!(f, "{separator}join_key={}", field.name)?;
        }
        self.dynamic_filters
            .iter()
            .try_for_each(|filter| write!(f, "{separator}filter={filter}"))
    }

    /// Byte ranges mean nothing to a split. The plan cuts splits itself.
    fn supports_repartitioning(&self) -> bool {
        false
    }

    /// The other filters came with the scan. None is enforced here: they only prune.
    fn try_pushdown_filters(
        &self,
        filters: Vec<Arc<dyn PhysicalExpr>>,
        _: &ConfigOptions,
    ) -> Result<FilterPushdownPropagation<Arc<dyn FileSource>>> {
        let answer = FilterPushdownPropagation::with_parent_pushdown_result(vec![
            PushedDown::No;
            filters.len()
        ]);
        if !self.planned.takes_dynamic_filters {
            return Ok(answer);
        }
        let mut source = self.clone();
        source.dynamic_filters.extend(
            filters
                .into_iter()
                .filter(|filter| DynamicFilterTracking::classify(filter).contains_dynamic_filter()),
        );
        Ok(answer.with_updated_node(Arc::new(source) as _))
    }

    fn try_pushdown_projection(
        &self,
        projection: &ProjectionExprs,
    ) -> Result<Option<Arc<dyn FileSource>>> {
        let merged = self.projection.source.try_merge(projection)?;
        let projection = SplitProjection::new(self.schema.file_schema(), &merged);
        Ok(Some(Arc::new(Self {
            projection,
            ..self.clone()
        })))
    }

    fn apply_expressions(
        &self,
        visit: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        let projected = self.projection.source.iter().map(|column| &column.expr);
        apply_expression_roots(self.dynamic_filters.iter().chain(projected), visit)
    }
}

struct SplitOpener {
    source: PaimonSource,
    counts: Arc<Counts>,
}

impl FileOpener for SplitOpener {
    fn open(&self, file: PartitionedFile) -> Result<FileOpenFuture> {
        let split = file
            .extension::<Split>()
            .ok_or_else(|| internal_datafusion_err!("a scan lost its split"))?;
        let Planned {
            table,
            layout,
            fields,
            translator,
            predicate,
            filters,
            stats,
            ..
        } = &*self.source.planned;
        let current = self
            .source
            .dynamic_filters
            .iter()
            .cloned()
            .map(snapshot_physical_expr);
        let dynamic = translator.all(&current.collect::<Result<Vec<_>>>()?);
        if !dynamic.is_true() && !stats.may_match(table, split, &dynamic).map_err(external)? {
            self.counts.splits_skipped.add(1);
            return Ok(future::ok(stream::empty().boxed()).boxed());
        }
        let joined = self.source.join_keys.iter();
        let joined = joined.filter_map(|(field, keys)| keys.filter(field));
        let request = ReadRequest {
            layout: *layout,
            fields: self
                .source
                .projection
                .file_indices
                .iter()
                .map(|&index| fields[index].clone())
                .collect_vec(),
            predicate: Predicate::all([predicate.clone(), dynamic]),
            filters: filters.iter().cloned().chain(joined).collect(),
            batch_size: self.source.batch_size,
            counts: self.counts.reader.clone(),
        };
        let batches = read_split(table, split, request).map_err(external)?;
        Ok(future::ok(self.counts.clone().following(batches)).boxed())
    }
}

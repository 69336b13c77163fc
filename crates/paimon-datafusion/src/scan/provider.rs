//! One version of a table, as DataFusion's planner sees it.

use std::collections::HashSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DFSchema, Result, plan_err};
use datafusion::datasource::physical_plan::{FileScanConfigBuilder, FileSource};
use datafusion::datasource::source::DataSourceExec;
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::union::UnionExec;
use itertools::Itertools;
use paimon_core::Table;
use paimon_core::predicate::Predicate;
use paimon_core::read::Layout;
use paimon_core::scan::{Levels, Scan, Split, Version, cut_for_parallelism, live_files};
use paimon_format::{BinaryRow, arrow_schema};

use super::filter::Translator;
use super::shipped::{self, ScanOrder, ShippedSource};
use super::source::{PaimonSource, Planned, SafeDynamicFilters, file_group};
use super::{column_filters, external, partitions, statistics};
use crate::cluster::ClusterRun;

/// A scan this small is read by one task, and so returns its rows in the order they were written.
const FEW_ROWS: u64 = 50_000;
const FEW_SPLITS: usize = 32;

#[derive(Debug)]
pub struct PaimonTable {
    table: Table,
    layout: Layout,
    schema: SchemaRef,
    /// The table, with any primary branch before it and any fallback branch after it.
    /// Each supplies the partitions that those before it lack.
    layers: Vec<Scan>,
}

/// What DataFusion asks of one scan.
struct Request<'a> {
    state: &'a dyn Session,
    projection: Option<&'a Vec<usize>>,
    filters: &'a [Expr],
    limit: Option<usize>,
}

impl PaimonTable {
    pub fn new(
        table: Table,
        version: Version,
        levels: Levels,
        layout: Layout,
    ) -> crate::Result<Self> {
        Ok(Self {
            schema: arrow_schema(&layout.fields(&table)?),
            layers: vec![Scan {
                table: table.clone(),
                version,
                levels,
            }],
            table,
            layout,
        })
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// The branches must have this table's columns.
    pub(super) fn between_branches(
        mut self,
        primary: Option<Scan>,
        fallback: Option<Scan>,
    ) -> Self {
        self.layers = primary
            .into_iter()
            .chain(self.layers)
            .chain(fallback)
            .collect();
        self
    }

    fn is_exact(&self, filter: &Expr) -> bool {
        !matches!(self.layout, Layout::Binlog { .. })
            && partitions::is_decided_by_partition(filter, &self.table)
    }

    /// Plans one layer without the `covered` partitions, to which it adds its own.
    async fn plan_layer(
        &self,
        scan: &Scan,
        request: &Request<'_>,
        covered: &mut HashSet<BinaryRow>,
    ) -> crate::Result<Arc<dyn ExecutionPlan>> {
        let Request {
            state,
            projection,
            filters,
            limit,
        } = *request;
        let table = &scan.table;
        let fields = self.layout.fields(table)?;
        let translator = Translator(
            fields
                .iter()
                .map(|field| self.layout.is_stored(field).then(|| field.clone()))
                .collect(),
        );
        let schema = DFSchema::try_from(self.schema())?;
        // A filter that can't be planned alone, such as one with a subquery, just doesn't prune.
        let physical = filters
            .iter()
            .flat_map(|filter| state.create_physical_expr(filter.clone(), &schema));
        let physical = physical.collect_vec();
        let predicate = translator.all(&physical);

        let mut plan = scan.plan(&predicate).await?;
        let exact = filters
            .iter()
            .filter(|filter| self.is_exact(filter))
            .cloned()
            .collect_vec();
        let planned_files = plan.counts.files.read;
        partitions::retain(state, table, &exact, &mut plan.splits)?;
        plan.splits
            .retain(|split| !covered.contains(&split.bucket.partition));
        if let Some(snapshot) = scan.version.snapshot().filter(|_| self.layers.len() > 1) {
            let in_partitions = predicate.restricted_to(&table.schema().partition_fields());
            let files = live_files(table, snapshot, &in_partitions).await?;
            covered.extend(files.into_iter().map(|entry| entry.bucket.partition));
        }

        let reads_whole_splits = exact.len() == filters.len();
        let hides_retractions =
            table.schema().has_primary_key() && !self.layout.shows_retractions();
        let countable = reads_whole_splits
            && self.layout
                != Layout::Binlog {
                    pairs_updates: true,
                };
        let rows = |split: &Split| split.exact_rows(hides_retractions).filter(|_| countable);
        if let Some(limit) = limit {
            keep_enough(&mut plan.splits, limit as u64, rows);
        }
        plan.counts.files.read = plan.splits.iter().flat_map(Split::files).count();
        plan.counts.files.skipped += planned_files - plan.counts.files.read;

        let analyzed = match scan.version.snapshot() {
            Some(snapshot) => table.statistics(snapshot).await?,
            None => None,
        };
        let is_read = |index| projection.is_none_or(|read| read.contains(&index));
        let estimated = translator
            .0
            .iter()
            .enumerate()
            .map(|(index, field)| field.as_ref().filter(|_| is_read(index)));
        let exact_rows = plan
            .splits
            .iter()
            .map(rows)
            .sum::<Option<u64>>()
            .filter(|&rows| limit.is_none_or(|limit| rows <= limit as u64));
        let statistics = statistics::estimate(
            &plan,
            &estimated.collect_vec(),
            &table.schema().primary_keys,
            exact_rows,
            analyzed.as_ref(),
        );

        let groups = self.spread(plan.splits, &predicate, state.config().target_partitions())?;
        let predicate = match reads_whole_splits {
            true => Predicate::TRUE,
            false => predicate,
        };
        let (source, groups) = if let Some(remote) = state.config().get_extension::<ClusterRun>()
            && let Some(address) = table.address().await?
        {
            let worker = remote.cluster.worker();
            let order = ScanOrder::new(address, self.layout, fields, predicate, &physical, worker);
            let source = ShippedSource::new(order.into(), self.schema(), worker, &plan.counts);
            let groups = groups.iter().map(|splits| shipped::file_group(splits));
            let groups = groups.collect::<crate::Result<Vec<_>>>()?;
            (Arc::new(source) as Arc<dyn FileSource>, groups)
        } else {
            let planned = Planned {
                table: table.clone(),
                layout: self.layout,
                fields,
                filters: column_filters::of(&physical, &translator.0),
                translator,
                predicate,
                stats: plan.stats,
                takes_dynamic_filters: state
                    .config()
                    .get_extension::<SafeDynamicFilters>()
                    .is_some(),
            };
            let source = PaimonSource::new(planned, self.schema().into(), plan.counts);
            let groups = groups.into_iter().map(file_group).collect_vec();
            (Arc::new(source) as Arc<dyn FileSource>, groups)
        };
        // The splits bring their own store, so the one named here is never used.
        let config = FileScanConfigBuilder::new(ObjectStoreUrl::local_filesystem(), source)
            .with_file_groups(groups)
            .with_statistics(statistics)
            .with_projection_indices(projection.cloned())?
            .with_limit(limit);
        Ok(DataSourceExec::from_data_source(config.build()))
    }

    fn spread(
        &self,
        mut splits: Vec<Split>,
        predicate: &Predicate,
        cores: usize,
    ) -> crate::Result<Vec<Vec<Split>>> {
        let is_small = splits.len() <= FEW_SPLITS
            && splits.iter().map(Split::most_rows).sum::<u64>() <= FEW_ROWS;
        let readers = if is_small { 1 } else { cores };
        // Only one piece of a split would hold the key, but each would look for it.
        let key = self.table.schema().key_fields();
        let is_lookup = key
            .first()
            .and_then(|first| predicate.possible_values(first.id));
        let is_lookup = is_lookup.is_some_and(|values| values.len() == 1);
        // A cut could part an update's two records.
        if !is_lookup && !matches!(self.layout, Layout::Binlog { .. }) {
            splits = cut_for_parallelism(&self.table, splits, readers)?;
        }
        let mut groups = vec![Vec::new(); readers.min(splits.len()).max(1)];
        let per_group = splits.len().div_ceil(groups.len());
        for (position, split) in splits.into_iter().enumerate() {
            groups[position / per_group].push(split);
        }
        Ok(groups)
    }
}

/// Drops the splits after those that surely hold `limit` rows.
fn keep_enough(splits: &mut Vec<Split>, limit: u64, rows: impl Fn(&Split) -> Option<u64>) {
    let mut found = 0;
    splits.retain(|split| {
        let is_needed = found < limit;
        found += rows(split).unwrap_or(0);
        is_needed
    });
}

#[async_trait]
impl TableProvider for PaimonTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match self.is_exact(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Inexact,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        operation: InsertOp,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        if self.layout != Layout::Rows {
            return plan_err!(
                "a system table of `{}` cannot be written",
                self.table.name()
            );
        }
        crate::write::plan_insert(&self.table, input, operation)
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let request = Request {
            state,
            projection,
            filters,
            limit,
        };
        let (mut plans, mut covered) = (Vec::new(), HashSet::new());
        for scan in &self.layers {
            plans.push(
                self.plan_layer(scan, &request, &mut covered)
                    .await
                    .map_err(external)?,
            );
        }
        UnionExec::try_new(plans)
    }
}

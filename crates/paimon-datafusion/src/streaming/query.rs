//! Runs a query's filters and projections on batches of changes, keeping each row's kind.

use std::sync::Arc;

use datafusion::arrow::array::{AsArray, Int8Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{filter, filter_record_batch};
use datafusion::arrow::datatypes::{Field, Fields, Int8Type, Schema, SchemaRef};
use datafusion::common::cast::{as_boolean_array, as_int8_array};
use datafusion::common::{DFSchema, internal_datafusion_err};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use datafusion::physical_expr::PhysicalExpr;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use itertools::Itertools;
use paimon_core::Table;
use paimon_core::follow::Changes;
use paimon_core::read::ReadRequest;
use paimon_format::arrow_schema;
use paimon_format::options::{CHANGELOG_PRODUCER, ChangelogProducer};

use super::shape::{Origin, Shape};
use crate::Result;
use crate::scan::Translator;
use crate::session::Context;
use crate::write::conform;

/// Rows, and the code of each one's kind.
pub(super) type Rows = BoxStream<'static, Result<(RecordBatch, Int8Array)>>;

#[derive(Clone, Debug)]
pub(super) struct Query {
    pub shape: Shape,
    pub schema: SchemaRef,
    /// Whether each update and delete must retract the whole old row, whatever the query.
    pub needs_old_rows: bool,
    plan: LogicalPlan,
    state: Arc<SessionState>,
}

enum Stage {
    Filter(Arc<dyn PhysicalExpr>),
    Project(Vec<Arc<dyn PhysicalExpr>>, Fields),
}

impl Query {
    /// `None` if the plan follows no table.
    pub fn new(cx: &Context, plan: LogicalPlan) -> Result<Option<Self>> {
        let Some(shape) = Shape::of(cx, &plan)? else {
            return Ok(None);
        };
        // A delete may hold only its key.
        let fields = plan.schema().fields().iter();
        let fields = fields.map(|field| Field::clone(field).with_nullable(true));
        let query = Self {
            shape,
            schema: Arc::new(Schema::new(fields.collect_vec())),
            needs_old_rows: false,
            plan,
            state: Arc::new(cx.state().clone()),
        };
        // A mistake should show now, and not at the first change.
        query.compile()?;
        Ok(Some(query))
    }

    pub fn table(&self) -> &Table {
        &self.shape.source.table
    }

    pub async fn run(&self, changes: &Changes) -> Result<Rows> {
        let Some((stages, request, depends_on_values)) = self.compile()? else {
            return Ok(stream::empty().boxed());
        };
        // A changelog is shown as it was written.
        let has_changelog =
            self.table().options().read(&CHANGELOG_PRODUCER)? != ChangelogProducer::None;
        let needs_old_rows = self.needs_old_rows || depends_on_values && !has_changelog;
        let batches = changes.read(self.table(), request, needs_old_rows).await?;
        let schema = self.schema.clone();
        Ok(batches.map(move |it| apply(&stages, it?, &schema)).boxed())
    }

    /// The stages, what they read, and whether upserts alone would be too little for them. `None`
    /// if no row can pass. It is done for each commit, so that `CURRENT_TIMESTAMP` moves on.
    fn compile(&self) -> Result<Option<(Vec<Stage>, ReadRequest, bool)>> {
        let mut state = SessionState::clone(&self.state);
        state.mark_start_execution();
        let plan = state.optimize(&self.plan)?;
        let (mut node, mut stages) = (&plan, Vec::new());
        let scan = loop {
            node = match node {
                LogicalPlan::TableScan(scan) => break scan,
                LogicalPlan::EmptyRelation(_) => return Ok(None),
                LogicalPlan::SubqueryAlias(alias) => alias.input.as_ref(),
                LogicalPlan::Limit(limit) => limit.input.as_ref(),
                LogicalPlan::Filter(it) => {
                    let test =
                        state.create_physical_expr(it.predicate.clone(), it.input.schema())?;
                    stages.push(Stage::Filter(test));
                    it.input.as_ref()
                }
                LogicalPlan::Projection(it) => {
                    let exprs = it.expr.iter().cloned();
                    let exprs =
                        exprs.map(|expr| state.create_physical_expr(expr, it.input.schema()));
                    stages.push(Stage::Project(
                        exprs.try_collect()?,
                        it.schema.fields().clone(),
                    ));
                    it.input.as_ref()
                }
                other => {
                    let node = other.display();
                    return Err(internal_datafusion_err!("{node} in a streaming plan").into());
                }
            };
        };
        stages.reverse();
        let request = self.request(&state, scan)?;
        let keys = &self.table().schema().primary_keys;
        let mut tested = scan.filters.iter().flat_map(|it| it.column_refs());
        let is_shown = |key: &String| self.shape.origins.contains(&Origin::Column(key.clone()));
        let depends_on_values =
            tested.any(|column| !keys.contains(&column.name)) || !keys.iter().all(is_shown);
        Ok(Some((stages, request, depends_on_values)))
    }

    fn request(&self, state: &SessionState, scan: &TableScan) -> Result<ReadRequest> {
        let (layout, all) = (self.shape.source.layout, &self.shape.source.fields);
        let stored = all
            .iter()
            .map(|it| layout.is_stored(it).then(|| it.clone()));
        let schema = DFSchema::try_from(arrow_schema(all))?;
        let filters = scan.filters.iter().cloned().map(unnormalize_col);
        let filters = filters.flat_map(|filter| state.create_physical_expr(filter, &schema));
        Ok(ReadRequest {
            layout,
            fields: match &scan.projection {
                Some(columns) => columns.iter().map(|&at| all[at].clone()).collect(),
                None => all.clone(),
            },
            predicate: Translator(stored.collect()).all(&filters.collect_vec()),
            filters: Vec::new(),
            batch_size: state.config().batch_size(),
            counts: Arc::default(),
        })
    }
}

/// The last column of `rows` holds their kinds.
fn apply(
    stages: &[Stage],
    mut rows: RecordBatch,
    schema: &SchemaRef,
) -> Result<(RecordBatch, Int8Array)> {
    let mut kinds = as_int8_array(&rows.remove_column(rows.num_columns() - 1))?.clone();
    for stage in stages {
        let count = rows.num_rows();
        if count == 0 {
            return Ok((RecordBatch::new_empty(schema.clone()), kinds));
        }
        match stage {
            Stage::Filter(test) => {
                let passes = test.evaluate(&rows)?.into_array(count)?;
                let passes = as_boolean_array(&passes)?;
                kinds = filter(&kinds, passes)?.as_primitive::<Int8Type>().clone();
                rows = filter_record_batch(&rows, passes)?;
            }
            Stage::Project(exprs, fields) => {
                let columns = exprs.iter().map(|it| it.evaluate(&rows)?.into_array(count));
                let columns: Vec<_> = columns.try_collect()?;
                let fields = fields.iter().zip(&columns).map(|(field, column)| {
                    let field = Field::clone(field).with_nullable(true);
                    field.with_data_type(column.data_type().clone())
                });
                let schema = Arc::new(Schema::new(fields.collect_vec()));
                let options = RecordBatchOptions::new().with_row_count(Some(count));
                rows = RecordBatch::try_new_with_options(schema, columns, &options)?;
            }
        }
    }
    Ok((conform(&rows, schema)?, kinds))
}

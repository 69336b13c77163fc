//! Statements that change a table's rows.
//!
//! Each becomes an ordinary query whose rows feed a [`Sink`]. DataFusion's own `delete_from` and
//! `update` are not used: they see only the filters that survive optimization, so a condition with
//! a subquery would reach them as no condition at all.

mod assignment;
mod changes;
mod engines;
mod error;
mod insert;
mod merge;
mod partitions;
mod target;
mod update;

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::UInt64Type;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};

use flink_sql::ast::{Insert, Statement};
use paimon_core::Table;
use paimon_core::commit::Backoff;
use paimon_core::write::OnNull;
use paimon_format::BucketMode;

use self::error::DmlError;
use crate::Result;
use crate::session::{Context, Outcome, deep_frame};
use crate::write::{Mode, Sink};

/// Runs an INSERT, UPDATE, DELETE, MERGE, TRUNCATE or COPY.
///
/// If another writer changes rows that the statement has read, it is planned and run again.
pub(crate) async fn run(cx: &Context, statement: Statement) -> Result<Outcome> {
    let mut backoff: Option<Backoff> = None;
    loop {
        let Some(prepared) = prepare(cx, &statement).await? else {
            return Ok(Outcome::done());
        };
        if let Some((backoff, sink)) = backoff.as_ref().zip(prepared.sink.as_ref()) {
            backoff.favour(sink.table());
        }
        let result = prepared.execute(cx).await;
        let Some(sink) = prepared.sink.filter(|sink| sink.report().conflicted) else {
            return result.map(Outcome::affected);
        };
        let backoff = match &mut backoff {
            Some(backoff) => backoff,
            None => backoff.insert(Backoff::insisting(sink.table())?),
        };
        backoff.wait().await?;
    }
}

/// Runs a statement set. All are planned first, so each reads the tables as they were before any.
pub(crate) async fn run_set(cx: &Context, inserts: Vec<Insert>) -> Result<Outcome> {
    let mut prepared = Vec::new();
    for statement in &inserts {
        prepared.push(insert::prepare(cx, statement).await?);
    }
    let mut rows = 0;
    for (done, statement) in prepared.iter().enumerate() {
        rows += statement.execute(cx).await.map_err(|cause| match done {
            0 => cause,
            _ => DmlError::PartOfSet { done, cause }.into(),
        })?;
    }
    Ok(Outcome::affected(rows))
}

impl Context {
    /// The write of `CREATE TABLE AS`. The query's values go to the listed columns, or else to all.
    pub(crate) async fn fill(
        &self,
        table: &Table,
        query: LogicalPlan,
        columns: &[String],
    ) -> Result<u64> {
        let values = insert::values(
            self,
            table.schema(),
            table.name(),
            &Vec::new(),
            columns,
            query,
        )?;
        let prepared = Prepared::new(self, table.clone(), Mode::Insert, values)?;
        prepared.execute(self).await
    }
}

/// The plan of a statement that changes rows, for EXPLAIN. Executing it runs the statement.
pub(crate) async fn plan(cx: &Context, statement: &Statement) -> Result<Option<LogicalPlan>> {
    Ok(prepare(cx, statement).await?.map(|prepared| prepared.plan))
}

async fn prepare(cx: &Context, statement: &Statement) -> Result<Option<Prepared>> {
    Ok(Some(match statement {
        Statement::Insert(statement) => insert::prepare(cx, statement).await?,
        Statement::Copy(statement) => insert::prepare_copy(cx, statement).await?,
        Statement::Update(statement) => update::prepare_update(cx, statement).await?,
        Statement::Delete(statement) => update::prepare_delete(cx, statement).await?,
        Statement::Merge(statement) => merge::prepare(cx, statement).await?,
        Statement::Truncate(statement) => partitions::prepare_truncate(cx, statement).await?,
        _ => return Ok(None),
    }))
}

/// A statement that is ready to run.
struct Prepared {
    plan: LogicalPlan,
    /// None if the target is not a Paimon table.
    sink: Option<Sink>,
}

impl Prepared {
    fn new(cx: &Context, table: Table, mode: Mode, rows: LogicalPlan) -> Result<Self> {
        // Dropping the new row of an update would delete the old one.
        let may_drop = !matches!(mode, Mode::Change { .. });
        let on_null = match cx.setting("table.exec.sink.not-null-enforcer") {
            Some(enforcer) if may_drop && enforcer.eq_ignore_ascii_case("drop") => OnNull::DropRow,
            _ => OnNull::Fail,
        };
        let name = table.name().to_string();
        let operation = match mode {
            Mode::Overwrite(_) => InsertOp::Overwrite,
            _ => InsertOp::Append,
        };
        let sink = Sink::new(table, mode, on_null)?;
        Ok(Self {
            sink: Some(sink.clone()),
            ..Self::for_provider(name, Arc::new(sink), operation, rows)?
        })
    }

    fn for_provider(
        name: String,
        provider: Arc<dyn TableProvider>,
        operation: InsertOp,
        rows: LogicalPlan,
    ) -> Result<Self> {
        let (name, target) = (TableReference::bare(name), provider_as_source(provider));
        let plan = LogicalPlanBuilder::insert_into(rows, name, target, operation)?.build()?;
        Ok(Self { plan, sink: None })
    }

    async fn execute(&self, cx: &Context) -> Result<u64> {
        let mut state = cx.state().clone();
        if let Some(sink) = &self.sink
            && sink.table().schema().bucket_mode()? != BucketMode::Unaware
        {
            // The order of rows matters here, and these two deal one input's rows out by chance.
            let options = state.config_mut().options_mut();
            options.optimizer.enable_round_robin_repartition = false;
            options.execution.enable_file_stream_work_stealing = false;
        }
        let batches = deep_frame(state, self.plan.clone())?.collect().await?;
        for note in self.sink.iter().flat_map(|sink| sink.report().notes) {
            cx.note(note);
        }
        let counts = batches.iter().flat_map(|batch| batch.columns());
        let counts = counts.filter_map(|counts| counts.as_primitive_opt::<UInt64Type>());
        Ok(counts.flatten().flatten().sum())
    }
}

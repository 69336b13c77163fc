//! Where a statement's rows go, and what there is to tell about it afterwards.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::datatypes::{Int64Type, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::not_impl_err;
use datafusion::execution::memory_pool::MemoryPool;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::dml::InsertOp;
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use futures::{TryStreamExt, stream};
use itertools::Itertools;
use paimon_core::Table;
use paimon_core::commit::{Commit, Overwrite};
use paimon_core::maintenance::after_commit;
use paimon_core::stream::StreamRequest;
use paimon_core::write::{OnNull, TableWrite, WriteKind, WriteRequest, Written, check_writable};
use paimon_format::Snapshot;
use parking_lot::Mutex;

use super::budget::PoolBudget;
use super::changes::{ChangeRules, Changes};
use super::exec::WriteExec;
use super::feed::feed_all;
use crate::Result;
use crate::compact::sorter;

#[derive(Clone, Debug)]
pub(crate) enum Mode {
    Insert,
    Overwrite(Overwrite),
    /// Rows as [`super::changes`] describes them, which were computed from `base`.
    Change {
        base: Option<Box<Snapshot>>,
        rules: ChangeRules,
    },
    /// A commit that empties partitions. The input only counts the rows that go.
    Remove(Box<Commit>),
}

/// As a `TableProvider` it stands for the table in the one logical plan that writes to it.
#[derive(Clone, Debug)]
pub(crate) struct Sink {
    table: Table,
    pub(super) mode: Mode,
    pub(super) on_null: OnNull,
    /// The table's columns, all nullable: the core's checks name the column and the remedy.
    schema: SchemaRef,
    report: Arc<Mutex<Report>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Report {
    pub notes: Vec<String>,
    /// Whether the write failed because rows that it had read were changed.
    pub conflicted: bool,
}

impl Sink {
    pub(crate) fn new(table: Table, mode: Mode, on_null: OnNull) -> Result<Self> {
        check_writable(&table)?;
        Ok(Self {
            schema: input_schema(&table),
            table,
            mode,
            on_null,
            report: Arc::default(),
        })
    }

    pub(crate) fn table(&self) -> &Table {
        &self.table
    }

    /// What a job that commits as `user` needs to write here.
    pub(crate) fn stream_request(&self, user: &str, pool: &Arc<dyn MemoryPool>) -> StreamRequest {
        StreamRequest {
            table: self.table.clone(),
            user: Some(user.into()),
            on_null: self.on_null,
            budget: PoolBudget::new(pool),
        }
    }

    pub(crate) fn report(&self) -> Report {
        self.report.lock().clone()
    }

    /// Writes and commits all rows, and counts them. The rows of a later input are later rows.
    pub(super) async fn write(
        &self,
        inputs: Vec<SendableRecordBatchStream>,
        context: &Arc<TaskContext>,
    ) -> Result<u64> {
        let pool = context.memory_pool();
        let latest = async || self.table.snapshots().latest().await;
        let (kind, base, changes) = match &self.mode {
            Mode::Insert => (WriteKind::Insert, latest().await?, None),
            Mode::Overwrite(what) => (WriteKind::Overwrite(what.clone()), latest().await?, None),
            Mode::Change { base, rules } => {
                let changes = Arc::new(Changes::new(&self.table, rules, pool));
                (WriteKind::Change, base.as_deref().cloned(), Some(changes))
            }
            Mode::Remove(commit) => return self.remove(commit, inputs).await,
        };
        let write = TableWrite::start(WriteRequest {
            table: self.table.clone(),
            base,
            kind,
            on_null: self.on_null,
            budget: PoolBudget::new(pool),
        });
        let write = write.await?;
        write.cluster_with(sorter(context.clone()))?;
        match feed_all(&write, inputs, &self.schema, changes).await {
            Ok((lanes, rows)) => self
                .conclude(write.commit(lanes).await)
                .await
                .map(|()| rows),
            Err(error) => {
                write.abort().await;
                Err(error)
            }
        }
    }

    async fn remove(&self, commit: &Commit, count: Vec<SendableRecordBatchStream>) -> Result<u64> {
        let rows = read_count(count).await?;
        let written = commit.publish(&[]).await.map(|committed| Written {
            snapshot: committed.snapshot,
            ..Written::default()
        });
        self.conclude(written).await.map(|()| rows)
    }

    pub(super) fn note(&self, text: String) {
        self.report.lock().notes.push(text);
    }

    pub(super) async fn conclude(&self, written: paimon_core::Result<Written>) -> Result<()> {
        self.report.lock().conflicted = written.as_ref().is_err_and(|it| it.is_conflict());
        let written = written?;
        let name = self.table.name();
        let mut notes = Vec::new();
        if let Some(error) = written.compaction_failure {
            notes.push(format!(
                "the rows are committed, but their compaction failed: {error}"
            ));
        }
        if written.awaits_compaction {
            notes.push(format!(
                "the rows await compaction: queries show them after CALL sys.compact('{name}')"
            ));
        }
        if let Some(snapshot) = &written.snapshot {
            let failures = after_commit(&self.table, snapshot).await.into_iter();
            notes.extend(failures.map(|it| format!("the upkeep after the commit failed: {it}")));
        }
        self.report.lock().notes.extend(notes);
        Ok(())
    }
}

pub(super) fn input_schema(table: &Table) -> SchemaRef {
    let fields = table.schema().fields.iter();
    let fields = fields.map(|field| field.to_arrow().with_nullable(true));
    Arc::new(Schema::new(fields.collect_vec()))
}

async fn read_count(inputs: Vec<SendableRecordBatchStream>) -> Result<u64> {
    let batches: Vec<_> = stream::select_all(inputs).try_collect().await?;
    let counts = batches.iter().flat_map(RecordBatch::columns);
    let counts = counts.filter_map(|counts| counts.as_primitive_opt::<Int64Type>());
    Ok(counts.flatten().flatten().map(i64::cast_unsigned).sum())
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = match self.mode {
            Mode::Insert => "insert",
            Mode::Overwrite(_) => "overwrite",
            Mode::Change { .. } => "change",
            Mode::Remove(_) => "remove partitions",
        };
        write!(f, "table={}, mode={mode}", self.table.name())
    }
}

#[async_trait]
impl TableProvider for Sink {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    async fn scan(
        &self,
        _: &dyn Session,
        _: Option<&Vec<usize>>,
        _: &[Expr],
        _: Option<usize>,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        not_impl_err!("reading from the target of a write")
    }

    async fn insert_into(
        &self,
        _: &dyn Session,
        input: Arc<dyn ExecutionPlan>,
        _: InsertOp,
    ) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(WriteExec::new(self.clone(), input)))
    }
}

//! A table of keys, values and partitions in a store that several processes reach.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use paimon_core::catalog::create_table_at;
use paimon_core::predicate::Predicate;
use paimon_core::read::{Layout, ReadRequest, read_split};
use paimon_core::scan::{Levels, Scan};
use paimon_core::write::{FixedBudget, Lane, OnNull, TableWrite, WriteKind, WriteRequest};
use paimon_core::{Environment, Result, Table, TableName, maintenance};
use paimon_format::{Field, Snapshot, TableSchema, TypeKind, arrow_schema};
use rand::prelude::*;

use crate::ledger::Rows;
use crate::store::{Faults, FaultyStore};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Engine {
    Append,
    Sum,
    Replace,
}

#[derive(Clone, Copy, Debug)]
pub struct Kind {
    pub engine: Engine,
    /// By a column that is no part of the key.
    pub is_partitioned: bool,
    pub options: &'static str,
}

const fn kind(engine: Engine, is_partitioned: bool, options: &'static str) -> Kind {
    Kind {
        engine,
        is_partitioned,
        options,
    }
}

pub const APPEND: Kind = kind(Engine::Append, false, "compaction.min.file-num=3");
pub const DYNAMIC: Kind = kind(Engine::Sum, false, "dynamic-bucket.target-row-num=2");
pub const REPLACING: Kind = kind(Engine::Replace, false, "bucket=2");
pub const KINDS: [Kind; 11] = [
    APPEND,
    kind(Engine::Append, true, "bucket=2 bucket-key=k"),
    kind(Engine::Sum, false, "bucket=2 changelog-producer=input"),
    DYNAMIC,
    kind(Engine::Sum, true, "dynamic-bucket.target-row-num=2"),
    kind(Engine::Sum, false, "bucket=1 deletion-vectors.enabled=true"),
    kind(Engine::Sum, false, "bucket=1 changelog-producer=lookup"),
    REPLACING,
    kind(Engine::Replace, false, "dynamic-bucket.target-row-num=2"),
    kind(Engine::Replace, true, ""),
    kind(
        Engine::Replace,
        false,
        "bucket=1 deletion-vectors.enabled=true",
    ),
];

pub struct World {
    seed: u64,
    store: Arc<InMemory>,
    /// Each look at it takes a millisecond.
    clock: Arc<AtomicI64>,
    /// As a process sees it whose requests are all answered at once.
    pub table: Table,
}

impl World {
    /// `options` are written `key=value key=value`.
    pub async fn new(seed: u64, kind: Kind, options: &str) -> Self {
        let engine = match kind.engine {
            Engine::Sum => "merge-engine=aggregation fields.v.aggregate-function=sum",
            Engine::Append | Engine::Replace => "",
        };
        let options = format!(
            "{} {engine} file.format=avro file.compression=none manifest.compression=none \
             commit.min-retry-wait=0 commit.max-retry-wait=1h manifest.merge-min-count=3 \
             num-sorted-run.compaction-trigger=3 snapshot.num-retained.min=1 {options}",
            kind.options,
        );
        let field = |id, name| Field::new(id, name, TypeKind::BigInt.nullable());
        let schema = TableSchema {
            fields: vec![field(0, "k"), field(1, "v"), field(2, "p")],
            primary_keys: Vec::from_iter((kind.engine != Engine::Append).then(|| "k".into())),
            partition_keys: Vec::from_iter(kind.is_partitioned.then(|| "p".into())),
            options: (options.split_whitespace().flat_map(|it| it.split_once('='))).collect(),
            ..TableSchema::default()
        };
        let (store, clock) = (Arc::default(), Arc::new(AtomicI64::new(1)));
        let environment = environment(&store, &clock, seed << 8, Faults::default());
        let location = environment.locate(TABLE).unwrap();
        let name = TableName::new("db", "t");
        let table = create_table_at(&environment, &name, location, schema).await;
        Self {
            seed,
            store,
            clock,
            table: table.unwrap(),
        }
    }

    /// The table as another process sees it, which has its own cache.
    pub fn connect(&self, process: u8, faults: Faults) -> Table {
        let seed = (self.seed << 8) + 1 + u64::from(process);
        let environment = environment(&self.store, &self.clock, seed, faults);
        let location = environment.locate(TABLE).unwrap();
        let (name, schema) = (self.table.name().clone(), self.table.schema().clone());
        Table::new(environment, name, location, schema)
    }

    /// A world of its own with the same files.
    pub fn copy(&self) -> Self {
        let mut copy = Self {
            store: Arc::new(self.store.fork()),
            clock: self.clock.clone(),
            table: self.table.clone(),
            seed: self.seed + 1,
        };
        copy.table = copy.connect(200, Faults::default());
        copy
    }

    /// The latest rows, in order, if every snapshot and tag can be read.
    pub async fn verified_rows(&self) -> Result<Rows, String> {
        let checked = async {
            let verdict = maintenance::verify(&self.table).await?;
            Result::<_>::Ok((verdict, read_latest(&self.table, Levels::All).await?))
        };
        let (verdict, rows) = checked.await.map_err(|it| it.to_string())?;
        match verdict.damaged.first() {
            Some((version, fault)) => Err(format!("{version}: {fault}")),
            None => Ok(rows),
        }
    }
}

const TABLE: &str = "memory://test/t";

fn environment(
    store: &Arc<InMemory>,
    clock: &Arc<AtomicI64>,
    seed: u64,
    faults: Faults,
) -> Arc<Environment> {
    let store = FaultyStore {
        store: store.clone(),
        random: Arc::new(StdRng::seed_from_u64(!seed).into()),
        faults,
    };
    let clock = clock.clone();
    let environment = Environment::default()
        .with_store("memory://test", Arc::new(store))
        .with_clock(Arc::new(move || clock.fetch_add(1, Ordering::Relaxed)));
    Arc::new(environment.with_seed(seed))
}

/// A write that has its rows and has yet to commit.
pub struct Pending(Arc<TableWrite>, Lane);

impl Pending {
    /// Each row's partition follows from its value, so that keys move.
    pub async fn new(
        table: &Table,
        base: Option<Snapshot>,
        kind: WriteKind,
        rows: &[(i64, i64)],
    ) -> Result<Self> {
        let (keys, values): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
        let partition = |value: &i64| i64::from((*value).max(1).ilog2() % 3);
        let partitions = Vec::from_iter(values.iter().map(partition));
        let columns = [keys, values, partitions].map(Int64Array::from);
        let columns = columns.map(|column| Arc::new(column) as ArrayRef);
        let batch = RecordBatch::try_new(arrow_schema(&table.schema().fields), columns.into())?;
        let write = TableWrite::start(WriteRequest {
            table: table.clone(),
            base,
            kind,
            on_null: OnNull::Fail,
            budget: Arc::new(FixedBudget(64 << 20)),
        });
        let write = write.await?;
        let mut lane = write.lane(1)?;
        lane.write(&batch, None).await?;
        Ok(Self(write, lane))
    }

    pub async fn insert(table: &Table, rows: &[(i64, i64)]) -> Result<Self> {
        let base = table.snapshots().latest().await?;
        Self::new(table, base, WriteKind::Insert, rows).await
    }

    pub async fn commit(self) -> Result<Snapshot> {
        Ok(self.0.commit(vec![self.1]).await?.snapshot.unwrap())
    }
}

pub async fn insert(table: &Table, rows: &[(i64, i64)]) -> Result<Snapshot> {
    Pending::insert(table, rows).await?.commit().await
}

pub async fn read_latest(table: &Table, levels: Levels) -> Result<Rows> {
    read(table, table.snapshots().latest().await?, levels).await
}

/// In order.
pub async fn read(table: &Table, snapshot: Option<Snapshot>, levels: Levels) -> Result<Rows> {
    let scan = Scan {
        table: table.clone(),
        version: snapshot.into(),
        levels,
    };
    let mut rows = Vec::new();
    for split in scan.plan(&Predicate::TRUE).await?.splits {
        let request = ReadRequest {
            layout: Layout::Rows,
            fields: table.schema().fields[..2].to_vec(),
            predicate: Predicate::TRUE,
            filters: Vec::new(),
            batch_size: 100,
            counts: Arc::default(),
        };
        let mut batches = read_split(table, &split, request)?;
        while let Some(batch) = batches.try_next().await? {
            let column = |at| {
                batch
                    .column(at)
                    .as_primitive::<Int64Type>()
                    .values()
                    .to_vec()
            };
            rows.extend(column(0).into_iter().zip(column(1)));
        }
    }
    rows.sort_unstable();
    Ok(rows)
}

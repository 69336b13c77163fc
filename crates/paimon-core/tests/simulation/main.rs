//! Several writers, with compaction, tags and expiry, share a table on a faulty store.
//!
//! Statement `n` adds `4^n` to a few keys, by an insert where the table sums, or else by reading
//! and writing back. So each key's total says how often each statement took effect on it: once if
//! it was acknowledged, never if it failed, and on all its keys or none if it was killed.
//!
//! `SIMULATION_SEEDS=1000` runs more seeds.
#![cfg(test)]

mod store;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch};
use arrow::datatypes::Int64Type;
use futures::stream::FuturesUnordered;
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use paimon_core::catalog::{create_table_at, open_table_at};
use paimon_core::compact::{Sorter, TableCompaction};
use paimon_core::maintenance::Retention;
use paimon_core::predicate::Predicate;
use paimon_core::read::{Layout, ReadRequest, read_split};
use paimon_core::scan::{Levels, Scan};
use paimon_core::write::{FixedBudget, OnNull, TableWrite, WriteKind, WriteRequest};
use paimon_core::{Environment, Result, Table, TableName, maintenance};
use paimon_format::{Field, Snapshot, TableSchema, TypeKind, arrow_schema};
use rand::prelude::*;

use store::{FaultyStore, pause};

const WRITERS: u32 = 3;
const STATEMENTS: u32 = 6;
const KEYS: i64 = 6;
const SUM: &str = "merge-engine=aggregation fields.v.aggregate-function=sum";

/// An append table first, then tables that sum, then tables that replace.
const KINDS: [&str; 7] = [
    "compaction.min.file-num=3",
    "bucket=2",
    "dynamic-bucket.target-row-num=2",
    "bucket=1 deletion-vectors.enabled=true",
    "bucket=1 changelog-producer=lookup",
    "dynamic-bucket.target-row-num=2",
    "bucket=1 deletion-vectors.enabled=true",
];
const FIRST_REPLACING: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Outcome {
    Acknowledged,
    Failed,
    Unknown,
}

struct World {
    seed: u64,
    kind: usize,
    store: Arc<InMemory>,
    broken: bool,
}

impl World {
    fn environment(
        &self,
        store: Arc<dyn object_store::ObjectStore>,
        process: u32,
    ) -> Arc<Environment> {
        let environment = Environment::default().with_store("memory://test", store);
        Arc::new(environment.with_seed(self.seed * 100 + u64::from(process)))
    }

    fn connect(&self, process: u32, failures: f64) -> Arc<Environment> {
        let store = FaultyStore {
            store: self.store.clone(),
            random: Arc::new(StdRng::seed_from_u64(!self.seed ^ (u64::from(process) << 32)).into()),
            failures,
            replaces: self.broken,
        };
        self.environment(Arc::new(store), process)
    }

    async fn create_table(&self) -> Table {
        let engine = if (1..FIRST_REPLACING).contains(&self.kind) {
            SUM
        } else {
            ""
        };
        let options = format!(
            "{} {engine} file.format=avro file.compression=none manifest.compression=none \
             commit.min-retry-wait=0 manifest.merge-min-count=3 num-sorted-run.compaction-trigger=3 \
             snapshot.num-retained.min=1 snapshot.num-retained.max={}",
            KINDS[self.kind],
            2 + self.seed % 5,
        );
        let field = |id, name| Field::new(id, name, TypeKind::BigInt.nullable());
        let schema = TableSchema {
            fields: vec![field(0, "k"), field(1, "v")],
            primary_keys: Vec::from_iter((self.kind > 0).then(|| "k".into())),
            options: options
                .split_whitespace()
                .flat_map(|it| it.split_once('='))
                .collect(),
            ..TableSchema::default()
        };
        let environment = self.environment(self.store.clone(), WRITERS);
        let location = environment.locate("memory://test/t").unwrap();
        let name = TableName::new("db", "t");
        create_table_at(&environment, &name, location, schema)
            .await
            .unwrap()
    }

    async fn writer(&self, process: u32) -> Vec<(u32, Vec<i64>, Outcome)> {
        let mut random = StdRng::seed_from_u64(self.seed * 100 + u64::from(process));
        let failures = [0.0, 0.002, 0.01][self.seed as usize % 3];
        let (environment, is_reliable) = (self.connect(process, failures), failures == 0.0);
        let mut statements = Vec::new();
        for number in (0..STATEMENTS).map(|it| it * WRITERS + process) {
            let (name, location) = (
                TableName::new("db", "t"),
                environment.locate("memory://test/t"),
            );
            let Ok(Some(table)) = open_table_at(&environment, &name, location.unwrap()).await
            else {
                continue;
            };
            let keys = (0..KEYS).choose_multiple(&mut random, 2);
            let lifetime = random
                .random_ratio(1, 8)
                .then(|| random.random_range(0..300));
            let (outcome, snapshot) = tokio::select! {
                biased;
                result = self.add(&table, &keys, 1 << (2 * number)) => match result {
                    Ok(snapshot) => (Outcome::Acknowledged, snapshot),
                    Err(error) if error.leaves_outcome_unknown() => (Outcome::Unknown, None),
                    Err(error) => {
                        // Without faults, only a base that has expired may fail a statement.
                        assert!(!is_reliable || self.broken || error.is_not_found(), "seed {}: {error}", self.seed);
                        (Outcome::Failed, None)
                    }
                },
                () = killed_after(lifetime) => (Outcome::Unknown, None),
            };
            statements.push((number, keys, outcome));
            if let Some(snapshot) = snapshot {
                upkeep(&table, &snapshot, random.random_range(0..8)).await;
            }
        }
        statements
    }

    async fn add(&self, table: &Table, keys: &[i64], amount: i64) -> Result<Option<Snapshot>> {
        let replaces = self.kind >= FIRST_REPLACING;
        loop {
            let base = table.snapshots().latest().await?;
            let old = match replaces {
                true => BTreeMap::from_iter(read(table, base.clone()).await?),
                false => BTreeMap::new(),
            };
            let values = keys.iter().map(|key| old.get(key).unwrap_or(&0) + amount);
            let columns = [keys.to_vec(), values.collect()];
            let columns = columns.map(|it| Arc::new(Int64Array::from(it)) as ArrayRef);
            let batch = RecordBatch::try_new(arrow_schema(&table.schema().fields), columns.into())?;
            let write = TableWrite::start(WriteRequest {
                table: table.clone(),
                base,
                kind: if replaces {
                    WriteKind::Change
                } else {
                    WriteKind::Insert
                },
                on_null: OnNull::Fail,
                budget: Arc::new(FixedBudget(1 << 20)),
            });
            let write = write.await?;
            let mut lane = write.lane(1)?;
            lane.write(&batch, None).await?;
            match write.commit(vec![lane]).await {
                Err(error) if replaces && error.is_conflict() => {}
                written => return Ok(written?.snapshot),
            }
        }
    }
}

/// Any of this may fail, as long as it does no damage.
async fn upkeep(table: &Table, snapshot: &Snapshot, choice: u32) {
    let no_sorting: Sorter = Arc::new(|_, batches| Ok(batches));
    let _ = match choice {
        0 => TableCompaction::default()
            .run(table, &no_sorting)
            .await
            .map(drop),
        1 => maintenance::create_tag(table, "kept", snapshot, None).await,
        2 => maintenance::delete_tag(table, "kept").await.map(drop),
        _ => Ok(()),
    };
    maintenance::after_commit(table, snapshot).await;
}

async fn killed_after(turns: Option<u32>) {
    match turns {
        Some(turns) => pause(turns).await,
        None => std::future::pending().await,
    }
}

async fn read(table: &Table, snapshot: Option<Snapshot>) -> Result<Vec<(i64, i64)>> {
    let scan = Scan {
        table: table.clone(),
        version: snapshot.into(),
        levels: Levels::All,
    };
    let mut rows = Vec::new();
    for split in scan.plan(&Predicate::TRUE).await?.splits {
        let request = ReadRequest {
            layout: Layout::Rows,
            fields: table.schema().fields.clone(),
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
    Ok(rows)
}

/// The number of statements that were acknowledged, or the guarantee that was broken.
async fn simulate(seed: u64, broken: bool) -> Result<usize, String> {
    let (kind, store) = (seed as usize % KINDS.len(), Arc::default());
    let world = World {
        seed,
        kind,
        store,
        broken,
    };
    let table = world.create_table().await;
    let writers = FuturesUnordered::from_iter((0..WRITERS).map(|process| world.writer(process)));
    let statements = writers.concat().await;

    let latest = table
        .snapshots()
        .latest()
        .await
        .map_err(|it| it.to_string())?;
    let mut totals = BTreeMap::new();
    for (key, value) in read(&table, latest).await.map_err(|it| it.to_string())? {
        if kind > 0 && totals.contains_key(&key) {
            return Err(format!("key {key} is doubled"));
        }
        *totals.entry(key).or_insert(0) += value;
    }
    for (number, keys, outcome) in &statements {
        let times = |key: &i64| totals.get(key).map_or(0, |total| total >> (2 * number) & 3);
        match (outcome, Vec::from_iter(keys.iter().map(times)).as_slice()) {
            (Outcome::Acknowledged | Outcome::Unknown, [1, 1]) => {}
            (Outcome::Failed | Outcome::Unknown, [0, 0]) => {}
            (_, times) => {
                return Err(format!(
                    "statement {number}, {outcome:?}, took effect {times:?} times"
                ));
            }
        }
    }
    let verdict = maintenance::verify(&table)
        .await
        .map_err(|it| it.to_string())?;
    if let Some((version, fault)) = verdict.damaged.first() {
        return Err(format!("{version}: {fault}"));
    }
    Ok(statements
        .iter()
        .filter(|it| it.2 == Outcome::Acknowledged)
        .count())
}

#[tokio::test]
async fn acknowledged_statements_count_once_and_failed_ones_never() {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(21, |it| it.parse().unwrap());
    let (mut acknowledged, mut broken) = (0, Vec::new());
    for seed in 0..seeds {
        match simulate(seed, false).await {
            Ok(count) => acknowledged += count as u64,
            Err(fault) => broken.push(format!("seed {seed}: {fault}")),
        }
    }
    assert!(broken.is_empty(), "{}", broken.join("\n"));
    assert!(
        acknowledged > seeds * u64::from(WRITERS * STATEMENTS) / 3,
        "{acknowledged}"
    );
}

#[tokio::test]
async fn a_commit_that_replaces_a_snapshot_is_caught() {
    let mut caught = false;
    for seed in [0, 21, 42] {
        caught = caught || simulate(seed, true).await.is_err();
    }
    assert!(caught);
}

/// Two expiries that end at different snapshots, and on odd seeds a rollback, all at once.
#[tokio::test]
async fn overlapping_expiries_and_rollback_leave_a_sound_table() {
    for seed in 0..20 {
        let world = World {
            seed,
            kind: 0,
            store: Arc::default(),
            broken: false,
        };
        let table = world.create_table().await;
        let mut snapshots = Vec::new();
        for key in 0..6 {
            snapshots.extend(world.add(&table, &[key], 1).await.unwrap());
        }
        let open = |process| {
            let environment = world.connect(process, 0.0);
            let location = environment.locate("memory://test/t").unwrap();
            Table::new(
                environment,
                table.name().clone(),
                location,
                table.schema().clone(),
            )
        };
        let expire = async |process, limit| {
            let usual = Retention::of_snapshots(&table).unwrap();
            let retention = Retention {
                max: 1,
                limit,
                ..usual
            };
            maintenance::expire_snapshots(&open(process), retention).await
        };
        let roll_back =
            async { seed % 2 == 1 && maintenance::rollback(&open(2), &snapshots[3]).await.is_ok() };
        let (_, _, rolled_back) = tokio::join!(expire(0, 2), expire(1, 50), roll_back);
        let verdict = maintenance::verify(&table).await.unwrap();
        assert!(verdict.damaged.is_empty(), "seed {seed}: {verdict:?}");
        let expected = if rolled_back {
            &snapshots[3]
        } else {
            snapshots.last().unwrap()
        };
        assert_eq!(
            verdict.last_sound_snapshot,
            Some(expected.id),
            "seed {seed}"
        );
    }
}

//! Three processes write, read, compact, tag and expire one table, and are killed now and then.
//!
//! A seed chooses the kind of table, its retention, and one of the [`Weather`]s.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use async_trait::async_trait;
use futures::future::try_join_all;
use paimon_core::compact::{Sorter, TableCompaction};
use paimon_core::metadata::Publisher;
use paimon_core::scan::Levels;
use paimon_core::storage::{Location, StorageError};
use paimon_core::write::WriteKind;
use paimon_core::{Error, Result, Table, maintenance};
use paimon_format::Snapshot;
use rand::prelude::*;

use crate::ledger::{Ledger, Outcome, amount};
use crate::store::{Faults, pause};
use crate::world::{Engine, KINDS, Kind, Pending, World, insert, read, read_latest};

const PROCESSES: u8 = 3;
const STATEMENTS: usize = 4;
const KEYS: i64 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Weather {
    /// Requests stall and are repeated, but none fails. So no statement may.
    Slow,
    /// One request in so many fails, or takes effect and reports a failure.
    Failing(u32),
    /// Requests stall, and a process rolls the table back. None is killed.
    RollingBack,
}

/// Ways to break the commit on purpose.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Sabotage {
    /// A snapshot replaces the one that has its id.
    Replace,
    /// Some snapshots are acknowledged and never written.
    Pretend,
    /// An update does not check whether its rows have changed.
    IgnoreConflicts,
    /// A statement that was cut off is run again, without finding out whether it took effect.
    RepeatBlindly,
    /// Orphans are deleted without a word to the writers.
    SweepUnannounced,
}

#[derive(Debug)]
struct Pretending;

#[async_trait]
impl Publisher for Pretending {
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool> {
        let pretends = snapshot.id > 1 && table.environment().random().is_multiple_of(8);
        Ok(pretends || table.snapshots().create(snapshot).await?)
    }
}

struct Run {
    seed: u64,
    kind: Kind,
    weather: Weather,
    sabotage: Option<Sabotage>,
    world: World,
    ledger: RefCell<Ledger>,
    /// A tag whose creation was cut off may name a snapshot that expired just then.
    doubts_tag: Cell<bool>,
}

impl Run {
    async fn process(&self, process: u8) -> Result<(), String> {
        let mut random = StdRng::seed_from_u64(self.seed * 100 + u64::from(process));
        let faults = Faults {
            stalls: true,
            repeats: self.weather != Weather::RollingBack,
            fails_one_in: match self.weather {
                Weather::Failing(rarity) => Some(rarity),
                Weather::Slow | Weather::RollingBack => None,
            },
            replaces: self.sabotage == Some(Sabotage::Replace),
            ..Faults::default()
        };
        let mut table = self.world.connect(process, faults);
        if self.sabotage == Some(Sabotage::Pretend) {
            table = table.with_publisher(Arc::new(Pretending));
        }
        for _ in 0..STATEMENTS {
            if let Some(snapshot) = self.statement(&table, &mut random).await? {
                self.upkeep(&table, &snapshot, random.random_range(0..8))
                    .await;
                if self.weather == Weather::RollingBack && process == 0 && random.random() {
                    self.roll_back(&table, &snapshot).await;
                }
            }
            if random.random() {
                self.query(&table).await?;
            }
        }
        Ok(())
    }

    async fn statement(
        &self,
        table: &Table,
        random: &mut StdRng,
    ) -> Result<Option<Snapshot>, String> {
        let first = random.random_range(0..KEYS);
        let keys = [first, (first + random.random_range(1..KEYS)) % KEYS];
        let is_killed = self.weather != Weather::RollingBack && random.random_ratio(1, 8);
        let lifetime = random.random_range(0..200);
        let number = self.ledger.borrow_mut().begin(keys);
        let mut ended = tokio::select! {
            biased;
            ended = self.add(table, keys, amount(number)) => Some(ended),
            () = pause(lifetime), if is_killed => None,
        };
        if ended.is_none() && self.sabotage == Some(Sabotage::RepeatBlindly) {
            ended = Some(self.add(table, keys, amount(number)).await);
        }
        let (outcome, snapshot) = match ended {
            None => (Outcome::Unknown, None),
            Some(Ok(snapshot)) => (Outcome::Acknowledged, Some(snapshot)),
            Some(Err(error)) if error.leaves_outcome_unknown() => (Outcome::Unknown, None),
            Some(Err(_)) if matches!(self.weather, Weather::Failing(_)) => (Outcome::Failed, None),
            Some(Err(error)) => return Err(format!("statement {number} failed: {error}")),
        };
        self.ledger.borrow_mut().end(number, outcome);
        Ok(snapshot)
    }

    /// Inserts where the table sums. Otherwise it reads and writes back, as an `UPDATE` does.
    async fn add(&self, table: &Table, keys: [i64; 2], amount: i64) -> Result<Snapshot> {
        if self.kind.engine != Engine::Replace {
            return insert(table, &keys.map(|key| (key, amount))).await;
        }
        let kind = match self.sabotage {
            Some(Sabotage::IgnoreConflicts) => WriteKind::Insert,
            _ => WriteKind::Change,
        };
        let snapshots = table.snapshots();
        loop {
            let base = snapshots.latest().await?;
            let updated = async {
                let old = BTreeMap::from_iter(read(table, base.clone(), Levels::All).await?);
                let rows = keys.map(|key| (key, old.get(&key).unwrap_or(&0) + amount));
                let pending = Pending::new(table, base.clone(), kind.clone(), &rows).await?;
                pending.commit().await
            };
            let updated = updated.await;
            let is_worth_repeating = match &updated {
                Err(error) if error.is_not_found() => {
                    snapshots.latest_unless(base.as_ref()).await?.is_some()
                }
                Err(error) => error.is_conflict(),
                Ok(_) => false,
            };
            if !is_worth_repeating {
                return updated;
            }
        }
    }

    /// Any of this may fail, as long as it does no damage.
    async fn upkeep(&self, table: &Table, snapshot: &Snapshot, choice: u32) {
        let no_sorting: Sorter = Arc::new(|_, batches| Ok(batches));
        let now = table.environment().now_millis();
        let _ = match choice {
            0 => (TableCompaction::default().run(table, &no_sorting).await).map(drop),
            1 => {
                let created = maintenance::create_tag(table, "kept", snapshot, None).await;
                if let Err(Error::Storage(StorageError::Failed { .. })) = created {
                    self.doubts_tag.set(true);
                }
                Ok(())
            }
            2 => maintenance::delete_tag(table, "kept").await.map(drop),
            3 if self.sabotage == Some(Sabotage::SweepUnannounced) => {
                let orphans = maintenance::find_orphans(table, now).await.into_iter();
                Location::delete_all(orphans.flatten().map(|it| it.location)).await
            }
            3 if self.weather != Weather::RollingBack => {
                maintenance::remove_orphans(table, now).await.map(drop)
            }
            _ => Ok(()),
        };
        maintenance::after_commit(table, snapshot).await;
    }

    async fn roll_back(&self, table: &Table, own: &Snapshot) {
        let Ok(Some(target)) = table.snapshots().find(own.id - 1).await else {
            return;
        };
        if let Ok(rows) = read(table, Some(target.clone()), Levels::All).await {
            let doomed = self.ledger.borrow_mut().begin_rollback(&rows);
            let undone = maintenance::rollback(table, &target).await.map(|()| doomed);
            self.ledger
                .borrow_mut()
                .end_rollback(undone.unwrap_or_default());
        }
    }

    /// It may only fail by a fault of the store, or because its snapshot goes.
    async fn query(&self, table: &Table) -> Result<(), String> {
        let known = self.ledger.borrow().outcomes();
        // A failed compaction or a rollback may leave rows at level 0.
        let levels = match self.weather {
            Weather::Slow => Levels::Visible,
            Weather::Failing(_) | Weather::RollingBack => Levels::All,
        };
        match read_latest(table, levels).await {
            Ok(rows) => (self.ledger.borrow()).check(&known, &rows, self.is_keyed()),
            Err(error) if error.is_not_found() => Ok(()),
            Err(_) if matches!(self.weather, Weather::Failing(_)) => Ok(()),
            Err(error) => Err(format!("a query failed: {error}")),
        }
    }

    fn is_keyed(&self) -> bool {
        self.kind.engine != Engine::Append
    }
}

/// The statements' outcomes, or the guarantee that was broken.
async fn simulate(seed: u64, sabotage: Option<Sabotage>) -> Result<Vec<Outcome>, String> {
    let kind = KINDS[seed as usize % KINDS.len()];
    let failing = [Weather::Failing(100), Weather::Failing(500)];
    let weather = [Weather::Slow, failing[0], failing[1], Weather::RollingBack][seed as usize % 4];
    let mut options = format!(
        "snapshot.num-retained.max={}",
        [1, 2, 3, 6, 99][seed as usize % 5]
    );
    // Writers then take turns at once. A turn that a failure leaves behind would end by the clock.
    if seed.is_multiple_of(3) && !failing.contains(&weather) {
        options += " commit.max-retry-wait=0";
    }
    let run = Run {
        seed,
        kind,
        weather,
        sabotage,
        world: World::new(seed, kind, &options).await,
        ledger: RefCell::default(),
        doubts_tag: Cell::default(),
    };
    let checked = async {
        try_join_all((0..PROCESSES).map(|process| run.process(process))).await?;
        if run.doubts_tag.get() {
            run.world.table.tags().delete("kept").await.unwrap();
        }
        let rows = run.world.verified_rows().await?;
        let ledger = run.ledger.borrow();
        ledger.check(&ledger.outcomes(), &rows, run.is_keyed())?;
        Ok(ledger.outcomes())
    };
    let describe =
        |fault: String| format!("seed {seed}, {weather:?}, {kind:?}, {options}: {fault}");
    checked.await.map_err(describe)
}

/// A runtime of its own keeps what one seed leaves running from disturbing the next.
fn run(seed: u64, sabotage: Option<Sabotage>) -> Result<Vec<Outcome>, String> {
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    let runtime = runtime.enable_time().build().unwrap();
    runtime.block_on(Box::pin(simulate(seed, sabotage)))
}

#[test]
fn acknowledged_statements_count_once_and_failed_ones_never() {
    let seeds = std::env::var("SIMULATION_SEEDS").unwrap_or("0..200".into());
    let (first, end) = seeds.split_once("..").unwrap_or(("0", &seeds));
    let (next, end) = (
        AtomicU64::new(first.parse().unwrap()),
        end.parse::<u64>().unwrap(),
    );
    let work = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        Vec::from_iter(
            seeds
                .take_while(|seed| *seed < end)
                .map(|seed| run(seed, None)),
        )
    };
    let ended = std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().unwrap().get();
        let threads = Vec::from_iter((0..cores).map(|_| scope.spawn(work)));
        Vec::from_iter(threads.into_iter().flat_map(|it| it.join().unwrap()))
    });
    let faults = Vec::from_iter(ended.iter().filter_map(|it| it.clone().err()));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let mut counts = BTreeMap::<_, usize>::new();
    for outcome in ended.iter().flatten().flatten() {
        *counts.entry(format!("{outcome:?}")).or_default() += 1;
    }
    println!("{} seeds: {counts:?}", ended.len());
    assert!(counts["Acknowledged"] > counts.values().sum::<usize>() / 3);
}

/// Each is a race that fewer than one seed in a thousand has.
#[test]
fn rare_races_do_no_harm() {
    for seed in [2805, 5035, 7187, 8051, 8257] {
        run(seed, None).unwrap();
    }
}

#[test]
fn a_commit_that_is_broken_on_purpose_is_caught() {
    for (sabotage, sign) in [
        (Sabotage::Replace, "Acknowledged, took effect [0, 0] times"),
        (Sabotage::Pretend, "Acknowledged, took effect [0, 0] times"),
        (Sabotage::IgnoreConflicts, "Acknowledged, took effect"),
        (Sabotage::RepeatBlindly, "took effect [2, 2] times"),
        (Sabotage::SweepUnannounced, "does not exist"),
    ] {
        let is_caught = |seed: &u64| run(*seed, Some(sabotage)).is_err_and(|it| it.contains(sign));
        let seed = (0..100).find(is_caught);
        println!("{sabotage:?} is caught by seed {seed:?}");
        assert!(
            seed.is_some_and(|seed| run(seed, None).is_ok()),
            "{sabotage:?}"
        );
    }
}

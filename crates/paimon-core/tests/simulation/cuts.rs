//! A process loses its store for good, or finds it full, after each number of requests in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use paimon_core::maintenance::{self, after_commit};
use paimon_core::scan::Levels;
use paimon_core::{Result, Table};

use crate::ledger::Rows;
use crate::store::{Faults, Outage};
use crate::world::{DYNAMIC, REPLACING, World, insert, read_latest};

/// Runs `work` on copies of the world, with the outage after 0, 1, 2… requests until it is spared.
/// `check` gets each copy afterwards, with what `work` was told.
async fn cut_at_every_request(
    world: &World,
    only_writes: bool,
    work: impl AsyncFn(&Table) -> Result<()>,
    check: impl AsyncFn(World, Result<()>),
) {
    for requests in 0.. {
        let (world, left) = (world.copy(), Arc::new(AtomicI64::new(requests)));
        let outage = Some(Outage {
            left: left.clone(),
            only_writes,
        });
        let faults = Faults {
            outage,
            ..Faults::default()
        };
        let told = work(&world.connect(0, faults)).await;
        // It would lapse by the clock.
        let turn = world.table.location().child("snapshot/TURN");
        turn.delete().await.unwrap();
        println!("after {requests} requests: {told:?}");
        check(world, told).await;
        if left.load(Ordering::Relaxed) >= 0 {
            return assert!(requests > 3);
        }
    }
}

#[tokio::test]
async fn an_insert_with_its_compaction_and_expiry_is_whole_or_absent() {
    let world = World::new(0, DYNAMIC, "snapshot.num-retained.max=2").await;
    insert(&world.table, &[(1, 1), (2, 1)]).await.unwrap();
    insert(&world.table, &[(1, 1), (2, 1)]).await.unwrap();
    let (before, after) = (vec![(1, 2), (2, 2)], vec![(1, 12), (2, 2), (3, 10)]);
    let work = async |table: &Table| {
        after_commit(table, &insert(table, &[(1, 10), (3, 10)]).await?).await;
        Result::<()>::Ok(())
    };
    let check = async |world: World, told: Result<()>| {
        let rows = world.verified_rows().await.unwrap();
        match told {
            Ok(()) => assert_eq!(rows, after),
            Err(error) if error.leaves_outcome_unknown() => {
                assert!(rows == before || rows == after)
            }
            Err(_) => assert_eq!(rows, before),
        }
        let snapshot = insert(&world.table, &[(3, 100)]).await.unwrap();
        assert!(after_commit(&world.table, &snapshot).await.is_empty());
        assert_eq!(world.verified_rows().await.unwrap().len(), 3);
    };
    for only_writes in [false, true] {
        cut_at_every_request(&world, only_writes, &work, &check).await;
    }
}

#[tokio::test]
async fn a_rollback_leaves_one_of_the_tables_snapshots_and_can_be_run_again() {
    let world = World::new(0, REPLACING, "write-only=true").await;
    let target = insert(&world.table, &[(1, 1)]).await.unwrap();
    for value in 2..=3 {
        insert(&world.table, &[(1, value)]).await.unwrap();
    }
    let work = async |table: &Table| maintenance::rollback(table, &target).await;
    let check = async |world: World, told: Result<()>| {
        let rows = world.verified_rows().await.unwrap();
        assert!(rows == [(1, 1)] || told.is_err() && matches!(rows[..], [(1, 2 | 3)]));
        insert(&world.table, &[(2, 2)]).await.unwrap();
        work(&world.table).await.unwrap();
        assert_eq!(world.verified_rows().await.unwrap(), [(1, 1)]);
    };
    cut_at_every_request(&world, false, &work, check).await;
}

#[tokio::test]
async fn a_fast_forward_shows_the_old_rows_or_the_new() {
    for (own_commits, branch_commits) in [(3, 1), (1, 1), (1, 3)] {
        let world = World::new(0, REPLACING, "write-only=true").await;
        let table = &world.table;
        let fork = insert(table, &[(0, 0)]).await.unwrap();
        maintenance::create_tag(table, "fork", &fork, None)
            .await
            .unwrap();
        maintenance::create_branch(table, "b", Some("fork"))
            .await
            .unwrap();
        let mut states: Vec<Rows> = Vec::new();
        for (table, keys) in [
            (table.clone(), 10..10 + own_commits),
            (table.on_branch("b"), 20..20 + branch_commits),
        ] {
            for key in keys {
                insert(&table, &[(key, 1)]).await.unwrap();
            }
            states.push(read_latest(&table, Levels::All).await.unwrap());
        }
        let work = async |table: &Table| maintenance::fast_forward(table, "b").await;
        let check = async |world: World, told: Result<()>| {
            let rows = read_latest(&world.table, Levels::All).await.unwrap();
            assert!(
                rows == states[1] || told.is_err() && rows == states[0],
                "{rows:?}"
            );
            work(&world.table).await.unwrap();
            assert_eq!(world.verified_rows().await.unwrap(), states[1]);
        };
        cut_at_every_request(&world, false, &work, check).await;
    }
}

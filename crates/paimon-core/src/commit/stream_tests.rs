//! A job's position, under kills, expiry by us and by another engine, and rollbacks.

use rand::prelude::*;

use super::fixture::Fixture;
use super::stream::Claim;
use super::*;
use crate::maintenance::{Retention, expire_snapshots, rollback};

fn stamp(previous: Option<i64>) -> Stamp {
    Stamp {
        user: "job".into(),
        identifier: previous.unwrap_or(0) + 1,
        properties: Vec::new(),
        previous,
        is_resumable: true,
    }
}

async fn commit(table: &Table, stamp: Stamp) -> Result<Committed> {
    Commit::new(table, None).stamped(stamp).publish(&[]).await
}

/// Claims a commit and never settles it, whether it `lands` or not.
async fn commit_and_die(table: &Table, previous: Option<i64>, lands: bool) {
    let latest = table.snapshots().latest().await.unwrap();
    let claim = Claim::make(table, "job", previous, latest.as_ref());
    claim.await.unwrap();
    if lands {
        let unrecorded = Stamp {
            is_resumable: false,
            ..stamp(previous)
        };
        commit(table, unrecorded).await.unwrap();
    }
}

async fn last(table: &Table) -> Result<Option<i64>> {
    let last = last_commit(table, "job").await?;
    Ok(last.map(|it| it.commit_identifier))
}

/// Another writer commits, and all earlier snapshots expire.
async fn overtake(table: &Table, by_us: bool) {
    let latest = Commit::new(table, None).publish_empty().await.unwrap();
    if by_us {
        let only_the_latest = Retention {
            min: 1,
            max: 1,
            older_than_millis: i64::MAX,
            limit: u32::MAX,
        };
        expire_snapshots(table, only_the_latest).await.unwrap();
    }
    for id in table.snapshots().ids().await.unwrap() {
        if id < latest.id {
            table.snapshots().location(id).delete().await.unwrap();
        }
    }
}

#[tokio::test]
async fn the_position_is_right_or_is_said_to_be_lost() {
    let mut losses = 0;
    for seed in 0..60 {
        let table = &Fixture::new(seed, &[]).await.table;
        let mut random = StdRng::seed_from_u64(seed);
        let (mut model, mut is_open, mut may_be_lost) = (None, false, false);
        for _ in 0..20 {
            match random.random_range(0..8) {
                0 | 1 => {
                    commit(table, stamp(model)).await.unwrap();
                    let twin = commit(table, stamp(model)).await;
                    assert!(matches!(
                        twin,
                        Err(Error::Commit(CommitError::Superseded { .. }))
                    ));
                    (model, is_open) = (Some(stamp(model).identifier), false);
                    may_be_lost = false;
                }
                2 | 3 => {
                    let lands = random.random();
                    commit_and_die(table, model, lands).await;
                    model = model.max(lands.then_some(stamp(model).identifier));
                    (is_open, may_be_lost) = (true, false);
                }
                4 | 5 => overtake(table, true).await,
                6 => drop(Commit::new(table, None).publish_empty().await.unwrap()),
                _ => {
                    overtake(table, false).await;
                    may_be_lost = is_open;
                }
            }
            match last(table).await {
                Err(Error::Commit(CommitError::PositionLost { .. })) if may_be_lost => {
                    losses += 1;
                    break;
                }
                found => assert_eq!(found.unwrap(), model, "seed {seed}"),
            }
        }
    }
    assert!(losses > 0);
}

#[tokio::test]
async fn a_commit_that_was_rolled_back_does_not_count() {
    let table = &Fixture::new(0, &[]).await.table;
    let first = commit(table, stamp(None)).await.unwrap().snapshot.unwrap();
    commit(table, stamp(Some(1))).await.unwrap();
    rollback(table, &first).await.unwrap();
    assert_eq!(last(table).await.unwrap(), Some(1));
    // Its snapshot id is used again, and then expires.
    Commit::new(table, None).publish_empty().await.unwrap();
    overtake(table, true).await;
    assert_eq!(last(table).await.unwrap(), Some(1));
}

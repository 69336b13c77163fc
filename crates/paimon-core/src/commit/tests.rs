use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use paimon_format::*;
use rand::prelude::*;

use super::fixture::{Fixture, Rows, apply, random_values};
use super::*;
use crate::Result;
use crate::maintenance::{Retention, expire_snapshots, find_orphans, rollback};
use crate::metadata::Publisher;
use crate::storage::StorageError;

/// Fails before or after the write, or denies a write that it made.
#[derive(Debug)]
struct Unreliable;

#[async_trait]
impl Publisher for Unreliable {
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool> {
        let failure = || Err(table.location().failed("write", "the connection broke"));
        let fault = table.environment().random() % 8;
        if fault == 0 {
            return failure();
        }
        let created = table.snapshots().create(snapshot).await?;
        match fault {
            1 => failure(),
            _ => Ok(created && fault != 2),
        }
    }
}

/// Writers work on stale snapshots. Whatever is accepted must leave the rows that a map would
/// have, and only a writer that missed something may be refused.
#[tokio::test]
async fn accepted_commits_match_a_model() {
    let (mut refused, mut rebased) = (0, 0);
    for seed in 0..12 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut fixture = Fixture::new(seed, &[("changelog-producer", "input")]).await;
        let table = fixture.table.with_publisher(Arc::new(Unreliable));
        let mut history: Vec<(Option<Snapshot>, Rows)> = vec![(None, Rows::new())];
        for _ in 0..60 {
            let lag = random.random_range(0..history.len().min(3));
            let (base, seen) = history[history.len() - 1 - lag].clone();
            let mut rows = history[history.len() - 1].1.clone();
            let (partition, values) = (random.random_range(0..2), random_values(&mut random));
            let of_partition = |rows: &Rows| {
                Vec::from_iter(
                    rows.clone()
                        .into_iter()
                        .filter(|((p, _), _)| *p == partition),
                )
            };
            let is_stale = of_partition(&seen) != of_partition(&rows);
            let fields = table.schema().partition_fields();
            let predicate = Predicate::equals(&fields, &[Datum::Integer(partition)]);
            let mut commit = Commit::new(&table, base.clone());
            let (overwrites, reads) = (random.random_ratio(1, 8), random.random_ratio(1, 4));
            if overwrites {
                commit = commit.overwrite(Overwrite::Matching(predicate.clone()));
                rows.retain(|(p, _), _| *p != partition);
            }
            if reads && !values.is_empty() {
                commit = commit.if_unchanged(predicate);
            }
            let on = base.as_ref().filter(|_| !overwrites);
            let changes = [fixture.write(on, partition, &values, random.random()).await];
            match commit.publish(&changes).await {
                Ok(committed) => {
                    assert!(!(reads && !values.is_empty() && is_stale), "seed {seed}");
                    assert!(lag > 0 || committed.lost_compaction.is_none());
                    apply(&mut rows, partition, &values);
                    rebased += usize::from(lag > 0);
                    history.extend(committed.snapshot.map(|it| (Some(it), rows)));
                }
                Err(error) => {
                    assert!(error.is_conflict() && lag > 0, "seed {seed}: {error}");
                    refused += 1;
                    discard(&table, &changes).await;
                }
            }
            let (snapshot, rows) = &history[history.len() - 1];
            assert_eq!(&table.snapshots().latest().await.unwrap(), snapshot);
            if let Some(snapshot) = snapshot {
                assert_eq!(&fixture.read(snapshot).await, rows, "seed {seed}");
                assert!(table.manifests().data(snapshot).await.unwrap().len() <= 5);
            }
        }
        let orphans = find_orphans(&table, table.environment().now_millis()).await;
        assert!(orphans.unwrap().is_empty(), "seed {seed}");
    }
    assert!(refused > 20 && rebased > 100, "{refused} {rebased}");
}

async fn insert(fixture: &mut Fixture, key: i64) -> Snapshot {
    let base = fixture.table.snapshots().latest().await.unwrap();
    let values = BTreeMap::from([(key, Some(key))]);
    let changes = [fixture.write(base.as_ref(), 0, &values, false).await];
    let committed = Commit::new(&fixture.table, base).publish(&changes).await;
    committed.unwrap().snapshot.unwrap()
}

/// What a writer that stalled between reading `parent` and publishing would do.
async fn publish_late(table: &Table, parent: &Snapshot) -> Result<bool> {
    publish::publish(table, Some(parent), &child_of(table, parent).await).await
}

async fn child_of(table: &Table, parent: &Snapshot) -> Snapshot {
    let (header, step) = (Snapshot::default(), Step::empty(CommitKind::Append));
    let draft = Draft::new(table, header, 0, Some(parent), &step).await;
    draft.unwrap().snapshot
}

#[tokio::test]
async fn an_id_freed_by_expiry_or_rollback_is_not_taken_for_success() {
    let mut fixture = Fixture::new(0, &[]).await;
    let mut snapshots = Vec::new();
    for key in 0..8 {
        snapshots.push(insert(&mut fixture, key).await);
    }
    let table = &fixture.table;
    let retention = Retention {
        min: 4,
        older_than_millis: i64::MAX,
        ..Retention::of_snapshots(table).unwrap()
    };
    expire_snapshots(table, retention).await.unwrap();
    rollback(table, &snapshots[5]).await.unwrap();
    for parent in [1, 2] {
        assert!(!publish_late(table, &snapshots[parent]).await.unwrap());
    }
    for parent in [6, 7] {
        let error = publish_late(table, &snapshots[parent]).await.unwrap_err();
        assert!(error.is_conflict(), "{error}");
    }
    assert_eq!(table.snapshots().ids().await.unwrap(), [5, 6]);
    assert!(publish_late(table, &snapshots[5]).await.unwrap());
}

#[tokio::test]
async fn nothing_is_built_on_what_a_writer_left_when_it_died_during_a_rollback() {
    let mut fixture = Fixture::new(0, &[("commit.max-retry-wait", "0")]).await;
    let table = fixture.table.clone();
    let first = insert(&mut fixture, 1).await;
    let stray = child_of(&table, &insert(&mut fixture, 2).await).await;
    rollback(&table, &first).await.unwrap();
    table.snapshots().create(&stray).await.unwrap();
    let second = insert(&mut fixture, 3).await;
    assert_eq!(table.snapshots().require_latest().await.unwrap(), second);

    let error = Commit::new(&table, None).publish_empty().await.unwrap_err();
    assert!(error.to_string().contains("snapshot_id => 2"), "{error}");
    rollback(&table, &second).await.unwrap();
    let third = insert(&mut fixture, 4).await;
    let keys = fixture.read(&third).await.into_values();
    assert_eq!(Vec::from_iter(keys), [1, 3, 4]);
}

#[tokio::test]
async fn a_late_commit_to_a_dropped_table_leaves_no_snapshot() {
    let mut fixture = Fixture::new(0, &[]).await;
    let parent = insert(&mut fixture, 1).await;
    let table = &fixture.table;
    let late = child_of(table, &parent).await;
    table.location().delete_folder().await.unwrap();
    let published = publish::publish(table, Some(&parent), &late).await;
    let error = published.unwrap_err();
    assert!(error.to_string().contains("was dropped"), "{error}");
    assert!(table.snapshots().ids().await.unwrap().is_empty());
}

#[tokio::test]
async fn the_only_true_snapshot_is_not_withdrawn_beside_a_late_one() {
    let mut fixture = Fixture::new(0, &[]).await;
    let table = fixture.table.clone();
    let late = child_of(&table, &insert(&mut fixture, 1).await).await;
    insert(&mut fixture, 2).await;
    let parent = insert(&mut fixture, 3).await;
    for id in 1..=3 {
        table.snapshots().location(id).delete().await.unwrap();
    }
    table.snapshots().create(&late).await.unwrap();
    assert!(publish_late(&table, &parent).await.unwrap());
    assert_eq!(table.snapshots().latest_id().await.unwrap(), Some(4));
}

#[tokio::test]
async fn expiry_passes_a_gap_in_the_history() {
    let mut fixture = Fixture::new(0, &[]).await;
    for key in 0..5 {
        insert(&mut fixture, key).await;
    }
    let table = &fixture.table;
    table.snapshots().location(2).delete().await.unwrap();
    let retention = Retention {
        min: 2,
        older_than_millis: i64::MAX,
        ..Retention::of_snapshots(table).unwrap()
    };
    expire_snapshots(table, retention).await.unwrap();
    assert_eq!(table.snapshots().ids().await.unwrap(), [4, 5]);
}

#[tokio::test]
async fn a_store_that_stays_down_leaves_the_outcome_unknown_and_the_files_alone() {
    #[derive(Debug)]
    struct Down;
    #[async_trait]
    impl Publisher for Down {
        async fn publish(&self, _: &Table, _: &Snapshot) -> Result<bool> {
            let location = "the catalog".into();
            Err(StorageError::NotFound { location }.into())
        }
    }
    let table = Fixture::new(0, &[])
        .await
        .table
        .with_publisher(Arc::new(Down));
    let error = Commit::new(&table, None)
        .user("job", 7)
        .compact_manifests()
        .await;
    let error = error.unwrap_err();
    assert!(error.leaves_outcome_unknown() && error.to_string().contains("commit_user 'job'"));
    let manifests = table.location().child("manifest").list().await.unwrap();
    assert_eq!(manifests.files.len(), 2);
}

#[tokio::test]
async fn changed_indexes_and_bucket_counts_are_told_apart() {
    let mut fixture = Fixture::new(0, &[]).await;
    let base = insert(&mut fixture, 0).await;
    let change = |bucket, total_buckets, index_type: &str| {
        let index = IndexFileMeta {
            index_type: index_type.into(),
            file_name: fixture.table.environment().new_uuid().to_string(),
            ..IndexFileMeta::default()
        };
        [BucketChange {
            bucket: BucketId {
                bucket,
                ..fixture.bucket(0)
            },
            total_buckets,
            append: FileChanges {
                added_indexes: vec![index],
                ..FileChanges::default()
            },
            compact: FileChanges::default(),
        }]
    };
    let commit = Commit::new(&fixture.table, Some(base));
    let conflicts = async |changes: [BucketChange; 1]| match commit.publish(&changes).await {
        Err(Error::Commit(CommitError::Conflict { conflicts, .. })) => conflicts,
        other => other.map(|_| Vec::new()).unwrap(),
    };
    let bucket = fixture.bucket(0);
    assert_eq!(conflicts(change(0, 1, DELETION_VECTORS_INDEX)).await, []);
    let found = conflicts(change(0, 1, DELETION_VECTORS_INDEX)).await;
    assert_eq!(found, [Conflict::Files(bucket.clone())]);
    assert_eq!(conflicts(change(0, -1, HASH_INDEX)).await, []);
    let found = conflicts(change(1, -1, HASH_INDEX)).await;
    assert_eq!(found, [Conflict::HashIndex(bucket.partition)]);
    let error = commit.publish(&change(1, 2, HASH_INDEX)).await.unwrap_err();
    assert!(error.to_string().contains("in partition p=0 has 1 buckets"));
}

#[tokio::test]
async fn large_manifests_are_rewritten_only_for_many_deletions() {
    let mut fixture = Fixture::new(0, &[]).await;
    let table = fixture.table.clone();
    let load = Vec::from_iter((1..4).map(|partition| {
        let file = |number| DataFileMeta {
            file_name: format!("{partition}-{number}"),
            ..DataFileMeta::default()
        };
        let added = (0..ManifestEncoder::MIN_ENTRIES)
            .map(|n| file(n).into())
            .collect();
        BucketChange {
            bucket: fixture.bucket(partition),
            total_buckets: 1,
            append: FileChanges {
                added,
                ..FileChanges::default()
            },
            compact: FileChanges::default(),
        }
    }));
    let loaded = Commit::new(&table, None).publish(&load).await.unwrap();
    let large = table
        .manifests()
        .data(&loaded.snapshot.unwrap())
        .await
        .unwrap();
    let second = [fixture.bucket(2).partition].into();
    let drop = Commit::new(&table, None).overwrite(Overwrite::Partitions(second));
    drop.publish(&[]).await.unwrap();
    for key in 0..10 {
        insert(&mut fixture, key).await;
    }
    let latest = table.snapshots().require_latest().await.unwrap();
    let list = table.manifests().data(&latest).await.unwrap();
    assert_eq!(list[..2], [large[0].clone(), large[2].clone()]);
    assert_eq!(
        list[2..]
            .iter()
            .map(|it| it.added_files + it.deleted_files)
            .sum::<u64>(),
        10
    );
}

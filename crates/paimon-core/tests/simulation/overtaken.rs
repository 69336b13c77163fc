//! Something happens to a table between the start of a write and its commit.

use paimon_core::Table;
use paimon_core::catalog::{Position, SchemaChange, alter_in_folder};
use paimon_core::maintenance::{self, Retention, after_commit};
use paimon_core::scan::Levels;
use paimon_core::write::WriteKind;

use crate::store::Faults;
use crate::world::{
    APPEND, DYNAMIC, Engine, KINDS, Pending, REPLACING, World, insert, read_latest,
};

#[tokio::test]
async fn of_two_writes_of_a_key_the_later_commit_wins() {
    for kind in KINDS.into_iter().filter(|it| it.engine == Engine::Replace) {
        let world = World::new(0, kind, "").await;
        let early = Pending::insert(&world.table, &[(1, 1)]).await.unwrap();
        insert(&world.table, &[(3, 2), (2, 2), (1, 2)])
            .await
            .unwrap();
        early.commit().await.unwrap();
        assert_eq!(
            world.verified_rows().await.unwrap(),
            [(1, 1), (2, 2), (3, 2)]
        );
    }
}

#[tokio::test]
async fn an_insert_outlives_the_snapshot_on_which_it_began() {
    for kind in KINDS {
        let world = World::new(0, kind, "snapshot.num-retained.max=1").await;
        let base = Some(insert(&world.table, &[(1, 1), (2, 1)]).await.unwrap());
        let slow = world.connect(0, Faults::default());
        let begun = Pending::insert(&slow, &[(2, 1), (7, 1)]).await.unwrap();
        for key in 3..7 {
            let snapshot = insert(&world.table, &[(1, 1), (key, 1)]).await.unwrap();
            assert!(after_commit(&world.table, &snapshot).await.is_empty());
        }
        begun.commit().await.unwrap();
        let slower = world.connect(1, Faults::default());
        let late = Pending::new(&slower, base, WriteKind::Insert, &[(3, 1), (8, 1)]).await;
        late.unwrap().commit().await.unwrap();
        let rows = world.verified_rows().await.unwrap();
        let total: i64 = rows.iter().map(|row| row.1).sum();
        let expected = match kind.engine {
            Engine::Append => (14, 14),
            Engine::Sum => (8, 14),
            Engine::Replace => (8, 8),
        };
        assert_eq!((rows.len(), total), expected, "{kind:?}");
    }
}

#[tokio::test]
async fn a_write_fails_if_its_files_no_longer_fit_the_table() {
    let world = World::new(0, DYNAMIC, "").await;
    let set = async |key: &str, value: &str| {
        let (key, value) = (key.into(), value.into());
        let change = SchemaChange::SetOption { key, value };
        alter_in_folder(&world.table, &[change]).await.unwrap()
    };
    let pending = Pending::insert(&world.table, &[(1, 1)]).await.unwrap();
    let altered = set("bucket", "4").await;
    let error = pending.commit().await.unwrap_err().to_string();
    assert!(
        error.contains("option 'bucket' of `db.t` was altered"),
        "{error}"
    );

    let pending = Pending::insert(&altered, &[(2, 2)]).await.unwrap();
    set("target-file-size", "1 mb").await;
    pending.commit().await.unwrap();
    assert_eq!(world.verified_rows().await.unwrap(), [(2, 2)]);
}

#[tokio::test]
async fn a_writer_with_an_older_schema_keeps_the_newer_columns() {
    let world = World::new(0, REPLACING, "bucket=1 full-compaction.delta-commits=1").await;
    let old = &world.table;
    let new_column = [
        SchemaChange::DropColumn(vec!["v".into()]),
        SchemaChange::AddColumn {
            parents: Vec::new(),
            field: old.schema().fields[1].clone(),
            position: Some(Position::After("k".into())),
        },
    ];
    let new = alter_in_folder(old, &new_column).await.unwrap();
    let base = Some(insert(&new, &[(1, 5), (3, 5)]).await.unwrap());
    let update = Pending::new(old, base, WriteKind::Change, &[(1, 6)]).await;
    assert!(update.unwrap().commit().await.unwrap_err().is_conflict());
    insert(old, &[(2, 2)]).await.unwrap();
    let rows = read_latest(&new, Levels::Top).await.unwrap();
    assert_eq!((rows.len(), rows[0], rows[2]), (3, (1, 5), (3, 5)));
}

/// Only a large insert into an append table has files before its commit begins, and can't redo them.
#[tokio::test]
async fn no_commit_names_a_file_that_was_removed_as_an_orphan() {
    let world = World::new(0, APPEND, "target-file-row-num=1000").await;
    let rows = Vec::from_iter((0..5000).map(|key| (key, 1)));
    let pending = Pending::insert(&world.table, &rows).await.unwrap();
    let now = world.table.environment().now_millis();
    let removed = maintenance::remove_orphans(&world.table, now)
        .await
        .unwrap();
    assert!(!removed.is_empty());
    let error = pending.commit().await.unwrap_err().to_string();
    assert!(
        error.contains("sys.remove_orphan_files may have deleted"),
        "{error}"
    );
    insert(&world.table, &[(1, 1)]).await.unwrap();
    assert_eq!(world.verified_rows().await.unwrap(), [(1, 1)]);
}

#[tokio::test]
async fn a_turn_whose_holder_died_lapses() {
    let world = World::new(0, REPLACING, "commit.min-retry-wait=100ms").await;
    let turn = world.table.location().child("snapshot/TURN");
    turn.write("a killed writer").await.unwrap();
    insert(&world.table, &[(1, 1)]).await.unwrap();
    assert!(!turn.exists().await.unwrap());
}

/// Two expiries that end at different snapshots, and on odd seeds a rollback, all at once.
#[tokio::test]
async fn overlapping_expiries_and_rollback_leave_a_sound_table() {
    for seed in 0..20 {
        let world = World::new(seed, APPEND, "").await;
        let mut snapshots = Vec::new();
        for key in 0..6 {
            snapshots.push(insert(&world.table, &[(key, 1)]).await.unwrap());
        }
        let faults = Faults {
            stalls: true,
            repeats: true,
            ..Faults::default()
        };
        let [first, second, third] = [0, 1, 2].map(|it| world.connect(it, faults.clone()));
        let expire = async |table: &Table, limit| {
            let retention = Retention {
                max: 1,
                limit,
                ..Retention::of_snapshots(table).unwrap()
            };
            maintenance::expire_snapshots(table, retention).await
        };
        let roll_back =
            async { seed % 2 == 1 && maintenance::rollback(&third, &snapshots[3]).await.is_ok() };
        let (_, _, rolled_back) = tokio::join!(expire(&first, 2), expire(&second, 50), roll_back);
        let rows = world.verified_rows().await.unwrap();
        assert_eq!(rows.len(), if rolled_back { 4 } else { 6 }, "seed {seed}");
    }
}

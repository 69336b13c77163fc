use std::time::Duration;

use futures::{StreamExt, TryStreamExt};
use libtest_mimic::Trial;
use paimon_datafusion::arrow::array::AsArray;
use paimon_datafusion::arrow::datatypes::Int32Type;
use paimon_datafusion::{Follower, Position, Session};
use sql_tests::{Result, Sandbox, run_script, trial};
use tokio::time::timeout;

use super::assert_fails;

pub fn trials() -> Vec<Trial> {
    vec![
        trial("streaming/follower/resumes_where_acknowledged", resumes()),
        trial("streaming/follower/waits_as_told", waits_as_told()),
        trial(
            "streaming/follower/never_leaves_a_gap",
            never_leaves_a_gap(),
        ),
    ]
}

const TABLE: &str = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH (
    'continuous.discovery-interval' = '5 ms', 'snapshot.num-retained.min' = '2',
    'snapshot.num-retained.max' = '2')";

/// The values of `v` in the next commit that has rows.
async fn commit(follower: &mut Follower) -> Result<(String, Position)> {
    let mut shown = String::new();
    loop {
        let changes = follower.try_next().await?.ok_or("the follower ended")?;
        let values = changes.rows().column(0).as_primitive::<Int32Type>();
        for (kind, value) in changes.kinds().iter().zip(values.values()) {
            shown += &format!("{kind}{value} ");
        }
        if let Some(position) = changes.position().filter(|_| !shown.is_empty()) {
            return Ok((shown.trim_end().into(), position.clone()));
        }
    }
}

async fn resumes() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    run_script(&session, TABLE).await?;
    let query = "SELECT v FROM t /*+ OPTIONS('consumer-id' = 'app') */";
    let mut follower = session.follow(query).await?;
    run_script(&session, "INSERT INTO t VALUES (1, 1)").await?;
    assert_eq!(follower.schema().index_of("v")?, 0);
    let (shown, position) = commit(&mut follower).await?;
    assert_eq!((shown.as_str(), position.next_snapshot()), ("+I1", 2));
    position.acknowledge().await?;
    run_script(&session, "ALTER TABLE t ADD w INT; UPDATE t SET v = 2").await?;
    assert_eq!(commit(&mut follower).await?.0, "-U1 +U2");

    run_script(&session, "DELETE FROM t WHERE k = 1; TRUNCATE TABLE t").await?;
    let mut follower = session.follow(query).await?;
    assert_eq!(commit(&mut follower).await?.0, "-U1 +U2");
    let deleted = follower.try_next().await?.ok_or("no delete")?;
    assert_eq!(deleted.kinds().len(), 1);
    let end = follower.try_next().await?.ok_or("no position")?;
    let note = "snapshot 4 of `default.t` is an overwrite, whose changes are left out";
    assert_eq!(end.notes(), [note]);

    assert_fails(session.follow("SELECT 1").await, "no Paimon table");
    let reader = Session::builder(sandbox.warehouse().to_string_lossy()).read_only(true);
    assert_fails(reader.open().await?.follow(query).await, "read-only");
    Ok(())
}

/// The times here only bound waits that would otherwise last for an hour.
async fn waits_as_told() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    run_script(&session, TABLE).await?;
    let query =
        |option| format!("SELECT v FROM t /*+ OPTIONS('scan.mode' = 'latest', {option}) */");
    let mut followers = Vec::new();
    for (option, is_prompt) in [
        ("'continuous.discovery-interval' = '5 ms'", true),
        ("'continuous.discovery-interval' = '1 h'", false),
        ("'streaming.read.snapshot.delay' = '1 h'", false),
    ] {
        let mut follower = session.follow(&query(option)).await?;
        let idle = timeout(Duration::from_millis(300), commit(&mut follower)).await;
        assert!(idle.is_err(), "{option}");
        followers.push((follower, is_prompt));
    }
    run_script(&session, "INSERT INTO t VALUES (1, 1)").await?;
    for (mut follower, is_prompt) in followers {
        // Less than the default interval.
        let patience = Duration::from_millis(if is_prompt { 8000 } else { 100 });
        let arrived = timeout(patience, commit(&mut follower)).await;
        assert_eq!(arrived.is_ok(), is_prompt);
    }
    Ok(())
}

async fn never_leaves_a_gap() -> Result {
    let insert = "INSERT INTO t VALUES (9, 9)";
    let rollback = "CALL sys.rollback_to(`table` => 't', snapshot_id => 1)";
    for (script, words) in [
        (
            [insert; 3].join(";"),
            "snapshot 3 of `default.t` has expired",
        ),
        (rollback.into(), "rolled back"),
        (format!("{rollback}; {insert}; {insert}"), "rolled back"),
        ("DROP TABLE t".into(), "dropped"),
        (
            format!("DROP TABLE t; {TABLE}; {insert}; {insert}; {insert}"),
            "replaced",
        ),
        (
            format!("ALTER TABLE t MODIFY v BIGINT; {insert}"),
            "column `v`",
        ),
    ] {
        let sandbox = Sandbox::empty()?;
        let session = sandbox.session().await?;
        run_script(&session, &format!("{TABLE}; {insert}; {insert}")).await?;
        let mut follower = session.follow("SELECT v FROM t").await?;
        assert_eq!(commit(&mut follower).await?.0, "+I9");
        run_script(&session, &script).await?;
        assert_fails(follower.try_next().await, words);
        assert!(follower.next().await.is_none());
    }
    Ok(())
}

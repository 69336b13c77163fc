//! Sessions that outrun, drop and cancel one another's work.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures::future::{join_all, poll_fn, try_join_all};
use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, rows, run_script, trial};

const SUMMING: &str = "'merge-engine' = 'aggregation', 'fields.v.aggregate-function' = 'sum'";

pub fn trials() -> Vec<Trial> {
    let outrun = [
        ("fixed", "WITH ('bucket' = '1',"),
        ("dynamic", "WITH ('dynamic-bucket.target-row-num' = '5000',"),
        ("cross_partition", "PARTITIONED BY (p) WITH ("),
    ];
    let outrun = outrun.map(|(name, rest)| {
        trial(
            format!("guarantees/slow_insert/{name}"),
            a_slow_insert_gets_through(rest),
        )
    });
    let others = [
        trial("guarantees/slow_update", a_slow_update_gets_through()),
        trial(
            "guarantees/cancel",
            a_cancelled_statement_is_whole_or_absent(),
        ),
        trial("guarantees/reader", a_reader_keeps_its_snapshot_or_fails()),
        trial(
            "guarantees/replace",
            a_replaced_table_is_never_missing_or_mixed(),
        ),
        trial("guarantees/branches", one_of_racing_branches_is_created()),
    ];
    outrun.into_iter().chain(others).collect()
}

/// Runs `slow` while two sessions insert without a pause. Gives the number of their inserts.
async fn beside_quick_inserts(sandbox: &Sandbox, slow: &str) -> Result<usize> {
    let is_done = Arc::new(AtomicBool::new(false));
    let mut rivals = Vec::new();
    for rival in 0..2 {
        let (session, is_done) = (sandbox.session().await?, is_done.clone());
        rivals.push(tokio::spawn(async move {
            let mut count = 0_usize;
            while !is_done.load(Ordering::Relaxed) {
                count += 1;
                let key = 20_000 - 2 * count - rival;
                rows(&session, &format!("INSERT INTO t VALUES ({key}, 1, 0)")).await?;
            }
            Result::Ok(count)
        }));
    }
    let ended = rows(&sandbox.session().await?, slow).await;
    is_done.store(true, Ordering::Relaxed);
    let counts = try_join_all(rivals).await?;
    ended?;
    counts.into_iter().sum()
}

/// So few tries would not do if they were left to luck.
const FEW_TRIES: &str = "/*+ OPTIONS('commit.max-retries' = '8', 'commit.max-retry-wait' = '0') */";

async fn a_slow_insert_gets_through(definition: &str) -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let columns = "k BIGINT PRIMARY KEY NOT ENFORCED, v INT, p INT";
    let create =
        format!("CREATE TABLE t ({columns}) {definition} {SUMMING}, 'write-only' = 'true')");
    rows(&session, &create).await?;
    let slow =
        format!("INSERT INTO t {FEW_TRIES} SELECT n, 1, 0 FROM generate_series(1, 20000) AS s(n)");
    let total = 20_000 + beside_quick_inserts(&sandbox, &slow).await?;
    let found = rows(&session, "SELECT COUNT(*), SUM(v) FROM t").await?;
    assert_eq!(found, [[20_000, total].map(|it| it.to_string())]);
    Ok(())
}

async fn a_slow_update_gets_through() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let create =
        "CREATE TABLE t AS SELECT -n AS k, 0 AS v, 0 AS p FROM generate_series(1, 50000) AS s(n)";
    rows(&session, create).await?;
    let slow = format!("UPDATE t {FEW_TRIES} SET v = v + 1 WHERE k < 0");
    let total = 50_000 + beside_quick_inserts(&sandbox, &slow).await?;
    let found = rows(&session, "SELECT COUNT(*), SUM(v) FROM t").await?;
    assert_eq!(found, [[total, total].map(|it| it.to_string())]);
    Ok(())
}

/// Drops the statement after it has been woken 1, 2, 3… times, until it gets to its end.
async fn a_cancelled_statement_is_whole_or_absent() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let create = format!(
        "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH ({SUMMING},
            'dynamic-bucket.target-row-num' = '1', 'num-sorted-run.compaction-trigger' = '3',
            'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '4');
         INSERT INTO t VALUES (1, 0), (2, 0)"
    );
    run_script(&session, &create).await?;
    for wakes in 1.. {
        let mut running = Box::pin(session.execute("INSERT INTO t VALUES (1, 1), (2, 1)"));
        let mut left = wakes;
        let ended = poll_fn(|context| match running.as_mut().poll(context) {
            Poll::Ready(ended) => Poll::Ready(Some(ended)),
            Poll::Pending if left == 1 => Poll::Ready(None),
            Poll::Pending => {
                left -= 1;
                Poll::Pending
            }
        });
        let has_ended = ended.await.transpose()?.is_some();
        drop(running);
        let found = rows(&session, "SELECT v FROM t").await?.concat();
        assert!(found.len() == 2 && found[0] == found[1], "{found:?}");
        assert!((usize::from(has_ended)..=wakes).contains(&found[0].parse::<usize>()?));
        if has_ended {
            assert!(wakes > 3, "{wakes}");
            break;
        }
    }
    let verdict = rows(&session, "CALL sys.verify('t')").await?;
    assert_eq!(verdict[0][1], "NULL", "{verdict:?}");
    Ok(())
}

async fn a_reader_keeps_its_snapshot_or_fails() -> Result {
    let sandbox = Sandbox::empty()?;
    let writer = sandbox.session().await?;
    rows(
        &writer,
        "CREATE TABLE t AS SELECT * FROM (VALUES (1), (3)) AS s (n)",
    )
    .await?;
    let sql = "SELECT n FROM t UNION ALL SELECT n + 1 FROM t";
    let early = sandbox.session().await?.sql(sql).await?;
    let late = sandbox.session().await?.sql(sql).await?;
    rows(&writer, "INSERT OVERWRITE t VALUES (5), (6), (7)").await?;
    let batches = early.collect().await?;
    assert_eq!(batches.iter().map(|it| it.num_rows()).sum::<usize>(), 4);

    let expire = "CALL sys.expire_snapshots(`table` => 't', retain_max => 1, retain_min => 1)";
    rows(&writer, expire).await?;
    let error = late.collect().await.err().ok_or("it read expired files")?;
    assert!(error.to_string().contains("may have expired"), "{error}");
    Ok(())
}

async fn one_of_racing_branches_is_created() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    run_script(
        &session,
        "CREATE TABLE t AS SELECT 1 AS n; CALL sys.create_tag('t', 'v')",
    )
    .await?;
    let create = "CALL sys.create_branch('t', 'b', 'v')";
    let runs = Vec::from_iter((0..6).map(|_| session.execute(create)));
    let created = join_all(runs).await.iter().flatten().count();
    assert_eq!(created, 1);
    assert_eq!(rows(&session, "SELECT * FROM `t$branch_b`").await?, [["1"]]);
    Ok(())
}

/// A statement that a replacement overtakes may fail, but never finds the name free.
async fn a_replaced_table_is_never_missing_or_mixed() -> Result {
    let sandbox = Sandbox::empty()?;
    let (owner, other) = (sandbox.session().await?, sandbox.session().await?);
    let replace = |round: usize| {
        format!("CREATE OR REPLACE TABLE t AS SELECT * FROM (VALUES ({round}), ({round})) AS s (n)")
    };
    rows(&owner, &replace(1)).await?;
    let replacing = tokio::spawn(async move {
        for round in 2..20 {
            rows(&owner, &replace(round)).await?;
        }
        Result::Ok(())
    });
    let query = "SELECT COUNT(*), COUNT(DISTINCT n) FROM t WHERE n > 0";
    while !replacing.is_finished() {
        let inserted = rows(&other, "INSERT INTO t VALUES (0)").await;
        let found = rows(&other, query).await;
        assert!(
            found.iter().all(|found| *found == [["2", "1"]]),
            "{found:?}"
        );
        for error in inserted.err().into_iter().chain(found.err()) {
            let error = format!("{error:?}");
            assert!(!error.contains("table or view"), "{error}");
        }
    }
    replacing.await??;
    assert_eq!(rows(&other, query).await?, [["2", "1"]]);
    assert_eq!(rows(&other, "SHOW TABLES").await?, [["t"]]);
    let verdict = rows(&other, "CALL sys.verify('t')").await?;
    assert_eq!(verdict[0][1], "NULL", "{verdict:?}");
    Ok(())
}

//! Statements under a memory limit that their data exceeds many times over.

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use sql_tests::{Result, Sandbox, rows, trial};

/// The ends of a `CREATE TABLE` with a key.
const KINDS: [(&str, &str); 5] = [
    ("write_only", "WITH ('bucket' = '1', 'write-only' = 'true'"),
    (
        "sums_with_lookup",
        "WITH ('bucket' = '1', 'changelog-producer' = 'lookup', 'target-file-row-num' = '2000',
            'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum'",
    ),
    (
        "vectors",
        "WITH ('bucket' = '1', 'deletion-vectors.enabled' = 'true', 'write-only' = 'true'",
    ),
    ("dynamic", "WITH ('dynamic-bucket.target-row-num' = '5000'"),
    (
        "cross_partition",
        "PARTITIONED BY (p) WITH ('bucket' = '-1'",
    ),
];

pub fn trials() -> Vec<Trial> {
    let mut trials = vec![trial("memory/queries", sorts_and_aggregations_spill())];
    for (name, options) in KINDS {
        let test = spilling_changes_no_row(options);
        trials.push(trial(format!("memory/{name}"), test));
    }
    trials
}

async fn limited(sandbox: &Sandbox, bytes: usize) -> Result<Session> {
    let builder = Session::builder(sandbox.warehouse().to_string_lossy());
    Ok(builder.memory_limit(bytes).open().await?)
}

async fn spilling_changes_no_row(options: &str) -> Result {
    let (roomy, tight) = (Sandbox::empty()?, Sandbox::empty()?);
    let expected = history(&roomy.session().await?, options).await?;
    let two_at_once = format!("{options}, 'sort-spill-threshold' = '2'");
    let found = history(&limited(&tight, 1 << 20).await?, &two_at_once).await?;
    assert!(expected.len() >= 10_000 && found == expected);
    Ok(())
}

/// The table's rows after four writes, and again after a compaction.
async fn history(session: &Session, options: &str) -> Result<Vec<Vec<String>>> {
    let columns = "id INT, p INT, n BIGINT, notes ARRAY<STRING>, PRIMARY KEY (id) NOT ENFORCED";
    rows(session, &format!("CREATE TABLE t ({columns}) {options})")).await?;
    for (count, step) in [(12_000, 7919), (1000, 7), (1000, 14), (1000, 3)] {
        let insert = format!(
            "INSERT INTO t SELECT MOD(n * {step}, 10000), MOD(n, 3), n,
                ARRAY['a note that is too long for a view', CAST(n AS STRING)]
            FROM generate_series(1, {count}) AS series(n)"
        );
        rows(session, &insert).await?;
    }
    let mut seen = Vec::new();
    for _ in 0..2 {
        let mut table = rows(session, "SELECT * FROM t").await?;
        table.sort();
        seen.extend(table);
        rows(session, "CALL sys.compact('default.t')").await?;
    }
    Ok(seen)
}

async fn sorts_and_aggregations_spill() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = limited(&sandbox, 24 << 20).await?;
    let forty_megabytes = "CREATE TABLE t AS SELECT MOD(n * 7919, 200000) AS id,
        CAST(n AS STRING) || REPEAT('x', 200) AS pad FROM generate_series(1, 200000) AS series(n)";
    rows(&session, forty_megabytes).await?;
    for query in [
        "SELECT COUNT(*) FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY id) AS place FROM t)
            WHERE place = id + 1 AND CHAR_LENGTH(pad) + place > 200",
        "SELECT SUM(copies) FROM (SELECT COUNT(*) AS copies FROM t GROUP BY pad)",
    ] {
        assert_eq!(rows(&session, query).await?, [["200000"]]);
        let plan = rows(&session, &format!("EXPLAIN ANALYZE {query}")).await?;
        let plan = plan.concat().concat();
        let mut counts = plan.split("spill_count=").skip(1);
        assert!(counts.any(|count| !count.starts_with('0')), "{plan}");
    }
    Ok(())
}

//! Each file of a table is made missing, empty and short in turn.

use std::fs;
use std::path::Path;

use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, rows, run_script, trial};

use super::files_in;

/// The ends of a `CREATE TABLE t (k BIGINT, v STRING, p INT`.
const KINDS: [(&str, &str); 4] = [
    (
        "indexed_parquet",
        ") PARTITIONED BY (p) WITH ('file-index.bloom-filter.columns' = 'k')",
    ),
    (
        "masked_avro",
        ") WITH ('file.format' = 'avro', 'deletion-vectors.enabled' = 'true',
            'compaction.delete-ratio-threshold' = '1')",
    ),
    (
        "dynamic_orc",
        ", PRIMARY KEY (k) NOT ENFORCED) WITH ('file.format' = 'orc', 'changelog-producer' = 'input')",
    ),
    (
        "keyed_vectors",
        ", PRIMARY KEY (k) NOT ENFORCED) WITH ('bucket' = '1', 'deletion-vectors.enabled' = 'true')",
    ),
];

/// The first insert fills several blocks of an Avro file.
const HISTORY: &str = "
    INSERT INTO t SELECT n, REPEAT(MD5(CAST(n AS STRING)), 20), 0 FROM generate_series(1, 300) AS s(n);
    CALL sys.create_tag('t', 'first');
    ALTER TABLE t ADD w INT;
    UPDATE t SET v = 'new', w = 1 WHERE k = 7;
    ANALYZE TABLE t COMPUTE STATISTICS";

const QUERIES: [&str; 3] = [
    "SELECT COUNT(*), SUM(k), SUM(CHAR_LENGTH(v)), SUM(w) FROM t",
    "SELECT v FROM t WHERE k = 7",
    "SELECT COUNT(*) FROM t",
];

pub fn trials() -> Vec<Trial> {
    let test = |(name, rest)| trial(format!("guarantees/damage/{name}"), sweep(rest));
    let others = [
        trial("guarantees/hints", broken_hints_block_nothing()),
        trial(
            "guarantees/hash_index",
            a_damaged_hash_index_doubles_no_key(),
        ),
    ];
    KINDS.map(test).into_iter().chain(others).collect()
}

async fn sweep(definition: &str) -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let create = format!("CREATE TABLE t (k BIGINT, v STRING, p INT{definition};{HISTORY}");
    run_script(&session, &create).await?;
    let mut expected = Vec::new();
    for query in QUERIES {
        expected.push(rows(&session, query).await?);
    }
    let newest = rows(&session, "SELECT MAX(snapshot_id) FROM `t$snapshots`").await?;
    let newest = format!("snapshot-{}", newest[0][0]);
    let mut errors = 0;
    for file in files_in(&sandbox.warehouse().join("default.db/t"))? {
        let name = file.file_name().ok_or("no name")?.to_string_lossy();
        let whole = fs::read(&file)?;
        for length in lengths(&whole) {
            // Nothing names these two, so nothing can miss them.
            if length.is_none() && [newest.as_str(), "schema-1"].contains(&&*name) {
                continue;
            }
            cut(&file, &whole, length)?;
            let (session, case) = (sandbox.session().await?, format!("{name} at {length:?}"));
            let errors_before = errors;
            for (query, expected) in QUERIES.iter().zip(&expected) {
                match rows(&session, query).await {
                    Ok(found) => assert_eq!(&found, expected, "{case}: {query}"),
                    Err(error) => {
                        assert!(format!("{error:?}").contains(&*name), "{case}: {error:?}");
                        errors += 1;
                    }
                }
            }
            if errors > errors_before {
                let verdict = rows(&session, "CALL sys.verify('t')").await;
                let verdict = format!("{verdict:?}");
                assert!(verdict.contains(&*name), "{case}: {verdict}");
            }
        }
        fs::write(&file, whole)?;
    }
    assert!(errors > 50, "{errors}");
    Ok(())
}

/// What to leave of a file. An Avro file's header and blocks all end as the file does.
fn lengths(file: &[u8]) -> Vec<Option<usize>> {
    let mut lengths = vec![None, Some(0), Some(file.len() / 2)];
    if file.starts_with(b"Obj\x01") {
        let marker = &file[file.len() - 16..];
        let ends = (16..file.len()).filter(|&end| file[..end].ends_with(marker));
        lengths.extend(ends.map(Some));
    }
    lengths
}

fn cut(file: &Path, whole: &[u8], length: Option<usize>) -> std::io::Result<()> {
    match length {
        Some(length) => fs::write(file, &whole[..length]),
        None => fs::remove_file(file),
    }
}

async fn broken_hints_block_nothing() -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let create = "CREATE TABLE t (n INT) WITH ('snapshot.num-retained.min' = '1',
        'snapshot.num-retained.max' = '3'); INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)";
    run_script(&session, create).await?;
    let folder = sandbox.warehouse().join("default.db/t/snapshot");
    let contents: [&[u8]; 8] = [
        b"1",
        b"2",
        b"",
        b"0",
        b"-5",
        b"99",
        b"9223372036854775807",
        b"\xff x",
    ];
    for (commits, content) in (2..).zip(contents.map(Some).into_iter().chain([None])) {
        for hint in ["LATEST", "EARLIEST"].map(|name| folder.join(name)) {
            cut(&hint, content.unwrap_or_default(), content.map(<[u8]>::len))?;
        }
        let found = rows(&session, "SELECT SUM(n) FROM t").await?;
        assert_eq!(found, [[commits.to_string()]], "{content:?}");
        rows(&session, "INSERT INTO t VALUES (1)").await?;
        let kept = rows(&session, "SELECT COUNT(*) FROM `t$snapshots`").await?;
        assert_eq!(kept, [["3"]], "{content:?}");
    }
    Ok(())
}

async fn a_damaged_hash_index_doubles_no_key() -> Result {
    let sandbox = Sandbox::empty()?;
    let create = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED)
        WITH ('dynamic-bucket.target-row-num' = '2'); INSERT INTO t VALUES (1), (2), (3), (4)";
    run_script(&sandbox.session().await?, create).await?;
    let file = files_in(&sandbox.warehouse().join("default.db/t/index"))?.remove(0);
    let name = file.file_name().ok_or("no name")?.to_string_lossy();
    let whole = fs::read(&file)?;
    for length in lengths(&whole) {
        cut(&file, &whole, length)?;
        let session = sandbox.session().await?;
        let inserted = rows(&session, "INSERT INTO t VALUES (4), (3), (2), (1)").await;
        assert!(format!("{inserted:?}").contains(&*name), "{inserted:?}");
        assert_eq!(rows(&session, "SELECT COUNT(*) FROM t").await?, [["4"]]);
    }
    Ok(())
}

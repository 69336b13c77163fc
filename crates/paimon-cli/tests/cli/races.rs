//! Processes that share a table on the local disk, and processes that are killed.

use std::io::{BufRead, BufReader};
use std::process::{Child, ChildStdout};

use serde_json::{Value, json};

use super::{Folder, send, wait};

const PROCESSES: usize = 4;
const INSERTS: usize = 50;

/// All processes write the same keys at about the same time.
fn no_insert_is_lost(definition: &str, rows: usize) {
    let folder = Folder::new();
    folder.print("csv", &format!("CREATE TABLE t {definition}"));
    let inserts = (0..INSERTS).map(|key| format!("INSERT INTO t VALUES ({key}, 1);"));
    let script = String::from_iter(inserts);
    all_succeed(&folder, &[script.as_str(); PROCESSES]);
    let found = folder.print("csv", "SELECT COUNT(*) AS n, SUM(v) AS total FROM t");
    assert_eq!(found, format!("n,total\n{rows},{}\n", PROCESSES * INSERTS));
}

fn summing(option: &str) -> String {
    format!(
        "(k INT PRIMARY KEY NOT ENFORCED, v INT) WITH ({option}, \
         'merge-engine' = 'aggregation', 'fields.v.aggregate-function' = 'sum')"
    )
}

#[test]
fn racing_inserts_all_reach_an_append_table() {
    no_insert_is_lost("(k INT, v INT)", PROCESSES * INSERTS);
}

#[test]
fn racing_inserts_all_reach_fixed_buckets() {
    no_insert_is_lost(&summing("'bucket' = '2'"), INSERTS);
}

#[test]
fn racing_inserts_double_no_key_in_dynamic_buckets() {
    no_insert_is_lost(&summing("'dynamic-bucket.target-row-num' = '10'"), INSERTS);
}

#[test]
fn a_killed_writer_leaves_the_table_whole() {
    let folder = Folder::new();
    let options = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '2'";
    folder.print("csv", &format!("CREATE TABLE t {}", summing(options)));
    let script = "INSERT INTO t VALUES (1, 1), (2, 1); SELECT 'done' AS state;".repeat(500);
    let mut total = 0;
    for round in 1..=5 {
        let mut child = folder.spawn(&["--format", "ndjson", "-c", &script]);
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        assert_eq!(lines.by_ref().take(round).count(), round);
        // The pause only varies the point at which the next statement is cut off.
        std::thread::sleep(std::time::Duration::from_millis(4 * round as u64));
        child.kill().unwrap();
        child.wait().unwrap();
        let acknowledged = total + round + lines.count();

        let found = folder.print("csv", "SELECT DISTINCT v FROM t");
        total = found.trim_start_matches("v\n").trim().parse().unwrap();
        assert!(
            (acknowledged..=acknowledged + 1).contains(&total),
            "{found}"
        );
        let verdict = folder.print("ndjson", "CALL sys.verify('t')");
        assert!(!verdict.contains("snapshot "), "{verdict}");
    }
}

#[test]
fn a_counter_equals_the_acknowledged_increments() {
    let folder = Folder::new();
    let tables = [
        ("keyed", "PRIMARY KEY NOT ENFORCED, n INT)"),
        ("copied", ", n INT)"),
        (
            "masked",
            ", n INT) WITH ('deletion-vectors.enabled' = 'true')",
        ),
    ];
    let for_each = |statement: fn(&str, &str) -> String| {
        String::from_iter(tables.map(|(name, rest)| statement(name, rest)))
    };
    let create = for_each(|t, rest| {
        format!("CREATE TABLE {t} (k INT {rest}; INSERT INTO {t} VALUES (1, 0);")
    });
    folder.print("csv", &create);
    let script = for_each(|t, _| {
        format!(
            "UPDATE {t} SET n = n + 1; MERGE INTO {t} t USING (VALUES (1)) AS s (k) ON t.k = s.k \
             WHEN MATCHED THEN UPDATE SET n = n + 1;"
        )
        .repeat(3)
    });
    all_succeed(&folder, &[script.as_str(); PROCESSES]);
    let found = folder.print("csv", &for_each(|t, _| format!("SELECT n FROM {t};")));
    let counters = found.lines().filter_map(|line| line.parse::<usize>().ok());
    assert_eq!(Vec::from_iter(counters), [6 * PROCESSES; 3]);
}

fn all_succeed(folder: &Folder, scripts: &[&str]) {
    let children = Vec::from_iter(scripts.iter().map(|script| folder.spawn(&["-c", script])));
    for ended in Vec::from_iter(children.into_iter().map(wait)) {
        assert_eq!(ended.status, 0, "{ended:?}");
    }
}

/// A long-lived process, whose caches are warm.
struct Engine(Child, BufReader<ChildStdout>);

impl Engine {
    fn start(folder: &Folder) -> Self {
        let mut child = folder.spawn(&["slt-engine"]);
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self(child, answers)
    }

    /// The values of all rows, or the error.
    fn ask(&mut self, sql: &str) -> Result<String, String> {
        send(&mut self.0, &json!({ "sql": sql }).to_string());
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        let mut answer: Value = serde_json::from_str(&line).unwrap();
        match serde_json::from_value::<Vec<Vec<String>>>(answer["result"].take()) {
            Ok(rows) => Ok(rows.concat().join(" ")),
            Err(_) => Err(line),
        }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.0.wait();
    }
}

/// Runs `beside` again and again while two processes add 1 to three keys, 20 times each.
fn while_writing(folder: &Folder, mut beside: impl FnMut(&mut Engine, usize)) -> Engine {
    let mut engine = Engine::start(folder);
    let table = summing("'dynamic-bucket.target-row-num' = '2'");
    engine.ask(&format!("CREATE TABLE t {table}")).unwrap();
    engine
        .ask("INSERT INTO t VALUES (1, 0), (2, 0), (3, 0)")
        .unwrap();
    let script = "INSERT INTO t (k, v) VALUES (1, 1), (2, 1), (3, 1);".repeat(20);
    std::thread::scope(|scope| {
        let writers = scope.spawn(|| all_succeed(folder, &[script.as_str(); 2]));
        for round in (0..).take_while(|_| !writers.is_finished()) {
            beside(&mut engine, round);
        }
    });
    let verdict = engine.ask("CALL sys.verify('t')").unwrap();
    assert!(verdict.ends_with("NULL NULL"), "{verdict}");
    engine
}

/// The number of rows, and of different values among them.
const SHAPE: &str = "SELECT COUNT(*), COUNT(DISTINCT v) FROM t";

#[test]
fn expiry_and_orphan_removal_harm_neither_writers_nor_readers() {
    let folder = Folder::new();
    let expire = "CALL sys.expire_snapshots(`table` => 't', retain_max => 1, retain_min => 1)";
    let mut reader = Engine::start(&folder);
    let mut engine = while_writing(&folder, |engine, _| {
        std::thread::scope(|scope| {
            scope.spawn(|| match reader.ask(SHAPE) {
                Ok(shape) => assert_eq!(shape, "3 1"),
                Err(error) => assert!(error.contains("expired"), "{error}"),
            });
            engine.ask(expire).unwrap();
        });
        let sweep = "CALL sys.remove_orphan_files('t', CAST(NOW() AS STRING))";
        engine.ask(sweep).unwrap();
    });
    assert_eq!(engine.ask("SELECT v FROM t").unwrap(), "40 40 40");
}

#[test]
fn rollbacks_beside_writers_leave_whole_statements() {
    let folder = Folder::new();
    let mut engine = while_writing(&folder, |engine, _| {
        let recent = "SELECT GREATEST(1, MAX(snapshot_id) - 2) FROM `t$snapshots`";
        let target = engine.ask(recent).unwrap();
        let rollback = format!("CALL sys.rollback_to(`table` => 't', snapshot_id => {target})");
        engine.ask(&rollback).unwrap();
        assert_eq!(engine.ask(SHAPE).unwrap(), "3 1");
    });
    assert_eq!(engine.ask(SHAPE).unwrap(), "3 1");
}

#[test]
fn changes_of_schema_beside_writers_lose_nothing() {
    let folder = Folder::new();
    let mut engine = while_writing(&folder, |engine, round| {
        let change = ["ADD w INT FIRST", "RENAME w TO x", "DROP x"][round % 3];
        engine.ask(&format!("ALTER TABLE t {change}")).unwrap();
        assert_eq!(engine.ask(SHAPE).unwrap(), "3 1");
    });
    assert_eq!(engine.ask("SELECT v FROM t").unwrap(), "40 40 40");
}

#[test]
fn no_cache_serves_a_dropped_recreated_or_rolled_back_table() {
    let folder = Folder::new();
    let mut engines = [Engine::start(&folder), Engine::start(&folder)];
    let steps = [
        ("CREATE TABLE t AS SELECT 1 AS a", Some("1")),
        ("INSERT INTO t VALUES (2)", Some("1 2")),
        (
            "CALL sys.rollback_to(`table` => 't', snapshot_id => 1); INSERT INTO t VALUES (3)",
            Some("1 3"),
        ),
        (
            "CALL sys.rollback_to(`table` => 't', snapshot_id => 1)",
            Some("1"),
        ),
        (
            "DROP TABLE t; CREATE TABLE t AS SELECT 'x' AS b, 4 AS a",
            Some("x 4"),
        ),
        (
            "CREATE OR REPLACE TABLE t AS SELECT 5 AS a, 'y' AS c",
            Some("5 y"),
        ),
        (
            "CALL sys.create_branch('t', 'b'); INSERT INTO `t$branch_b` VALUES (6, 'z'); CALL sys.fast_forward('t', 'b')",
            Some("6 z"),
        ),
        (
            "ALTER TABLE t RENAME TO u; CREATE TABLE t AS SELECT 7 AS a; DROP TABLE u",
            Some("7"),
        ),
        ("DROP TABLE t", None),
    ];
    for (statements, expected) in steps {
        for statement in statements.split(';') {
            engines[0].ask(statement).unwrap();
        }
        for engine in &mut engines {
            let found = engine.ask("SELECT * FROM t ORDER BY a");
            assert_eq!(found.as_deref().ok(), expected, "{statements}");
        }
    }
}

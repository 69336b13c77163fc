//! A process is killed, or its disk fills up, at some of the calls by which it changes files.
//!
//! `faults.c` does that from within. `CRASH_POINTS=1000` tries every call.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use super::Folder;

const TABLE: &str = "
    CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED, v INT) WITH (
        'dynamic-bucket.target-row-num' = '2', 'num-sorted-run.compaction-trigger' = '3',
        'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '2');
    INSERT INTO t VALUES (1, 1), (2, 1);
    INSERT INTO t VALUES (1, 2), (3, 2)";

/// Leaves the table as it is, if it is whole and can be written.
const PROBE: &str = "
    CREATE TABLE IF NOT EXISTS t (k INT, v INT);
    SELECT * FROM t ORDER BY k;
    INSERT INTO t (k, v) VALUES (3, 9);
    SELECT COUNT(*) AS n FROM t;
    CALL sys.verify('t')";

struct Bench(Folder);

impl Bench {
    fn new(script: &str) -> Self {
        let folder = Folder::new();
        folder.write("faults.c", include_str!("faults.c"));
        let bench = Self(folder);
        bench.shell("cc -shared -fPIC -o faults.so faults.c -ldl");
        bench.0.print("csv", script);
        bench.shell("cp -R warehouse original");
        bench
    }

    fn shell(&self, script: &str) {
        let mut command = Command::new("sh");
        let status = command
            .args(["-c", script])
            .current_dir(self.0.path(""))
            .status();
        assert!(status.unwrap().success(), "{script}");
    }

    /// Starts from the original warehouse.
    fn run(&self, statement: &str, variable: &str, value: &str) -> Output {
        self.shell("rm -rf warehouse calls && cp -R original warehouse");
        let mut command = Command::new(env!("CARGO_BIN_EXE_paimon-sql"));
        command.args(["-c", statement]).current_dir(self.0.path(""));
        command.env("LD_PRELOAD", self.0.path("faults.so"));
        command.env(variable, value).output().unwrap()
    }

    fn calls(&self, statement: &str) -> Vec<String> {
        assert!(self.run(statement, "FAULT_LOG", "calls").status.success());
        let calls = fs::read_to_string(self.0.path("calls")).unwrap();
        calls.lines().map(str::to_owned).collect()
    }

    fn rows(&self) -> Vec<String> {
        let printed = self.0.print("ndjson", PROBE);
        let mut lines = Vec::from_iter(printed.lines().map(str::to_owned));
        let verdict = lines.pop().unwrap();
        assert!(verdict.contains(r#""damaged":null"#), "{verdict}");
        lines
    }
}

fn takes_effect_wholly_or_not_at_all(statement: &str) {
    let bench = Bench::new(TABLE);
    let before = bench.rows();
    let calls = bench.calls(statement).len();
    let after = bench.rows();
    assert_ne!(before, after);
    let points = std::env::var("CRASH_POINTS").map_or(4, |it| it.parse().unwrap());
    let step = calls.div_ceil(points);
    let mut stopped = 0;
    for (fault, first) in [("KILL_AT", step / 2), ("FULL_AT", 0)] {
        for call in (first..calls).step_by(step) {
            let ended = bench.run(statement, fault, &call.to_string());
            let (told, rows) = (String::from_utf8_lossy(&ended.stderr), bench.rows());
            let is_right = match ended.status.code() {
                Some(0) => rows == after,
                Some(1) => rows == before && told.contains("No space left"),
                Some(_) => false,
                None => rows == before || rows == after,
            };
            assert!(is_right, "{fault}={call}: {ended:?} {rows:?}");
            stopped += usize::from(!ended.status.success());
        }
    }
    assert!(stopped > 0);
}

#[test]
fn an_insert_with_its_compaction_and_expiry() {
    takes_effect_wholly_or_not_at_all("INSERT INTO t VALUES (1, 3), (4, 3), (5, 3)");
}

#[test]
fn a_merge() {
    takes_effect_wholly_or_not_at_all(
        "MERGE INTO t USING (VALUES (1, 7), (6, 7)) AS s (k, v) ON t.k = s.k \
         WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT *",
    );
}

#[test]
fn an_overwrite() {
    takes_effect_wholly_or_not_at_all("INSERT OVERWRITE t VALUES (7, 7)");
}

#[test]
fn a_change_of_schema() {
    takes_effect_wholly_or_not_at_all("ALTER TABLE t ADD w INT");
}

#[test]
fn a_replacement() {
    takes_effect_wholly_or_not_at_all("CREATE OR REPLACE TABLE t AS SELECT k, -v AS v FROM t");
}

#[test]
fn a_drop() {
    takes_effect_wholly_or_not_at_all("DROP TABLE t");
}

#[test]
fn files_are_synced_before_the_snapshot_that_names_them() {
    let bench = Bench::new(
        "CREATE TABLE t (k INT, p INT, PRIMARY KEY (k, p) NOT ENFORCED) PARTITIONED BY (p)",
    );
    let calls = bench.calls("INSERT INTO t VALUES (1, 1), (2, 2)");
    let synced = Vec::from_iter(calls.iter().filter_map(|it| it.strip_prefix("sync ")));
    // The snapshot is synced under a temporary name, and its folder once it has its own.
    let snapshot = synced.iter().position(|path| path.contains("/snapshot/"));
    let (earlier, later) = synced.split_at(snapshot.unwrap());
    assert!(
        later.iter().any(|path| path.ends_with("/t/snapshot")),
        "{later:?}"
    );
    let table = bench
        .0
        .path("warehouse/default.db/t")
        .canonicalize()
        .unwrap();
    let mut places = vec![table];
    let mut checked = 0;
    while let Some(place) = places.pop() {
        if !place.ends_with("schema") && !place.ends_with("snapshot") {
            assert!(earlier.iter().any(|it| Path::new(it) == place), "{place:?}");
            places.extend(
                place
                    .read_dir()
                    .into_iter()
                    .flatten()
                    .map(|it| it.unwrap().path()),
            );
            checked += 1;
        }
    }
    assert!(checked > 12, "{checked}");
}

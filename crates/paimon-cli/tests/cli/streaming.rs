//! Statements and commands that run until they are told to stop.
#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command};
use std::time::Duration;

use crate::{Ended, Folder, wait};

const STREAMING: &str = "SET 'execution.runtime-mode' = 'streaming';
    SET 'continuous.discovery-interval' = '10 ms';";

fn interrupt(child: Child) -> Ended {
    let kill = format!("kill -INT {}", child.id());
    let killed = Command::new("sh").args(["-c", &kill]).status();
    assert!(killed.unwrap().success());
    wait(child)
}

/// Waits for the work of `child`, which must not outlive a failure.
fn await_answer(folder: &Folder, child: &mut Child, query: &str, answer: &str) {
    for _ in 0..600 {
        if folder.print("csv", query).lines().nth(1) == Some(answer) {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    child.kill().unwrap();
    panic!("{query} gives {}", folder.print("csv", query));
}

#[test]
fn a_follower_prints_whole_lines_at_once_and_ends_cleanly() {
    let folder = Folder::new();
    folder.print("csv", "CREATE TABLE t (a STRING)");
    let query = "SELECT * FROM t /*+ OPTIONS('consumer-id' = 'c') */;";
    folder.write("follow.sql", format!("{STREAMING} {query}"));
    for (format, end) in [
        ("table", "-+\n2 rows in set\n"),
        ("vertical", "2 rows in set\n"),
        ("csv", ""),
        ("json", "]\n"),
        ("ndjson", ""),
    ] {
        let mut child = folder.spawn(&["--format", format, "-f", "follow.sql"]);
        let mut output = BufReader::new(child.stdout.take().unwrap());
        let mut text = String::new();
        for value in ["first", "second"] {
            folder.print("csv", &format!("INSERT INTO t VALUES ('{value}')"));
            while !text.contains(value) {
                assert_ne!(output.read_line(&mut text).unwrap(), 0, "{text}");
            }
        }
        let caught_up = "SELECT MAX(next_snapshot_id - snapshot_id) = COUNT(*) \
            FROM t$consumers, t$snapshots";
        await_answer(&folder, &mut child, caught_up, "TRUE");
        let ended = interrupt(child);
        output.read_to_string(&mut text).unwrap();
        assert_eq!(ended.status, 0, "{ended:?}");
        assert!(text.ends_with(end), "{text}");
        assert_eq!(text.matches("+I").count(), 2, "{text}");
        if format == "json" {
            serde_json::from_str::<serde_json::Value>(&text).unwrap();
        }
    }
}

#[test]
fn a_pipe_that_is_killed_again_and_again_copies_each_row_once() {
    let folder = Folder::new();
    folder.print("csv", "CREATE TABLE a (n INT); CREATE TABLE b (n INT)");
    let pipe = format!("{STREAMING} INSERT INTO b SELECT * FROM a");
    let insert = |n| format!("INSERT INTO a VALUES ({n});");
    folder.print("csv", &insert(0));
    folder.print(
        "csv",
        &format!("SET 'scan.bounded.mode' = 'latest-snapshot'; {pipe}"),
    );
    folder.print("csv", &String::from_iter((1..=40).map(insert)));
    for round in 0..6 {
        // It dies somewhere after its next commit.
        let snapshots = folder.path("warehouse/default.db/b/snapshot");
        let count = || snapshots.read_dir().unwrap().count();
        let before = count();
        let mut child = folder.spawn(&["-c", &pipe]);
        while count() == before && before < 40 && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_millis(3 * round));
        child.kill().unwrap();
        child.wait().unwrap();
    }
    let mut child = folder.spawn(&["-c", &pipe]);
    folder.print("csv", &insert(41));
    await_answer(&folder, &mut child, "SELECT MAX(n) FROM b", "41");
    let ended = interrupt(child);
    assert_eq!((ended.status, ended.stderr.as_str()), (0, ""));
    assert!(ended.stdout.ends_with("affected\n"), "{ended:?}");
    let counts = "SELECT COUNT(*) AS a, COUNT(DISTINCT n) AS b FROM b";
    assert_eq!(folder.print("csv", counts), "a,b\n42,42\n");
}

#[test]
fn a_write_only_table_stays_compact_while_maintain_runs() {
    let folder = Folder::new();
    let table = "CREATE TABLE t (k INT PRIMARY KEY NOT ENFORCED) WITH ('write-only' = 'true',
        'snapshot.num-retained.min' = '5', 'snapshot.num-retained.max' = '5');";
    let inserts = |keys: std::ops::Range<i32>| {
        String::from_iter(keys.map(|key| format!("INSERT INTO t VALUES ({key});")))
    };
    folder.print("csv", &format!("{table} {}", inserts(0..6)));
    let due = folder.run(&["--read-only", "--format", "csv", "maintain", "--dry-run"]);
    assert!(
        due.stdout.contains("default,t,compact files,6,due,"),
        "{due:?}"
    );
    let refused = folder.run(&["--read-only", "maintain", "--interval", "1s"]);
    assert!(
        refused.status == 1 && refused.stderr.contains("read-only"),
        "{refused:?}"
    );

    let mut child = folder.spawn(&["maintain", "--interval", "20ms"]);
    for round in 1..5 {
        folder.print("csv", &inserts(round * 10..round * 10 + 10));
        let compact = "SELECT (SELECT COUNT(*) FROM t$files) <= 5 \
            AND (SELECT COUNT(*) FROM t$snapshots) <= 5";
        await_answer(&folder, &mut child, compact, "TRUE");
    }
    let ended = interrupt(child);
    assert!(
        ended.status == 0 && !ended.stdout.contains("failed"),
        "{ended:?}"
    );
    assert_eq!(
        folder.print("csv", "SELECT COUNT(*) AS n FROM t"),
        "n\n46\n"
    );

    folder.write("warehouse/default.db/t/schema/schema-0", "broken");
    assert_eq!(folder.run(&["maintain", "--exclude", "t"]).status, 0);
    let ended = folder.run(&["maintain", "--catalog", "paimon"]);
    assert!(
        ended.status == 1 && ended.stdout.contains("failed"),
        "{ended:?}"
    );
}

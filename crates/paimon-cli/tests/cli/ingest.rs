//! `ingest` as a process: killed at random, following a file, and reading standard input.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};

use crate::Folder;

const EVENTS: usize = 400;

/// A source database of a keyed table, a log and a table of sums, with the events so far.
#[derive(Default)]
struct Model {
    keyed: BTreeMap<i64, Value>,
    log: Vec<usize>,
    amounts: Vec<Value>,
    events: String,
}

impl Model {
    fn emit(&mut self, table: &str, op: &str, before: Option<Value>, after: Option<Value>) {
        let event = json!({"source": {"table": table}, "op": op, "before": before, "after": after});
        self.events += &format!("{event}\n");
    }

    fn step(&mut self, step: usize, random: &mut StdRng) {
        let key = random.random_range(0..30);
        match random.random_range(0..100) {
            0 => {
                self.keyed.clear();
                self.emit("keyed", "t", None, None);
            }
            1..50 => {
                // Columns come, and `v` stops being whole.
                let v = if step < EVENTS / 2 {
                    json!(step)
                } else {
                    json!(step as f64 + 0.5)
                };
                let mut row = json!({"id": key, "part": random.random_range(0..3), "v": v});
                row[format!("c{}", step * 3 / EVENTS)] = json!(step);
                let moved =
                    Some(random.random_range(0..30)).filter(|_| !self.keyed.contains_key(&key));
                let before = self.keyed.remove(&moved.unwrap_or(key));
                self.keyed.insert(key, row.clone());
                self.emit(
                    "keyed",
                    if before.is_some() { "u" } else { "c" },
                    before,
                    Some(row),
                );
            }
            50..60 => {
                if let Some(before) = self.keyed.remove(&key) {
                    self.emit("keyed", "d", Some(before), None);
                }
            }
            60..80 => {
                self.log.push(step);
                self.emit("log", "c", None, Some(json!({"step": step})));
            }
            _ => {
                let row = json!({"k": key % 3, "n": step});
                let replaces = !self.amounts.is_empty() && random.random();
                let before = replaces.then(|| self.amounts.swap_remove(0));
                self.amounts.push(row.clone());
                self.emit("sums", if replaces { "u" } else { "c" }, before, Some(row));
            }
        }
    }
}

fn query(folder: &Folder, sql: &str) -> Vec<Value> {
    serde_json::from_str(&folder.print("json", sql)).unwrap()
}

/// Waits until the process has made another commit, or has ended.
fn await_commit(folder: &Folder, child: &mut Child) {
    let hints = || {
        let hint = |table| folder.path(&format!("warehouse/default.db/{table}/snapshot/LATEST"));
        ["keyed", "log", "sums"].map(|table| fs::read(hint(table)).ok())
    };
    let before = hints();
    while hints() == before && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(1));
    }
}

#[test]
fn killed_at_random_it_applies_each_event_once() {
    let seeds = std::env::var("INGEST_SEEDS").map_or(3, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (folder, mut random) = (Folder::new(), StdRng::seed_from_u64(seed));
        let mut model = Model::default();
        (0..EVENTS).for_each(|step| model.step(step, &mut random));
        folder.write("events", &model.events);
        folder.print(
            "csv",
            "CREATE TABLE sums (k INT PRIMARY KEY NOT ENFORCED, n BIGINT) WITH \
             ('merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum')",
        );
        let arguments = "ingest events --changelog-format debezium-json --database default \
                         --primary-key id,part --partition-key part --commit-size 4K";
        let arguments = Vec::from_iter(arguments.split_whitespace());
        let mut kills = 0;
        loop {
            let mut child = folder.spawn(&arguments);
            (0..random.random_range(1..4)).for_each(|_| await_commit(&folder, &mut child));
            sleep(Duration::from_micros(random.random_range(0..20_000)));
            child.kill().unwrap();
            let ended = child.wait_with_output().unwrap();
            match ended.status.code() {
                None => kills += 1,
                Some(0) => break,
                Some(_) => panic!("seed {seed}: {ended:?}"),
            }
        }
        assert!(kills > 0, "seed {seed}: no kill came in time");

        let numbers = |row: &Value| -> BTreeMap<String, f64> {
            let values = row.as_object().unwrap().iter();
            values
                .filter_map(|(name, it)| Some((name.clone(), it.as_f64()?)))
                .collect()
        };
        let found = query(&folder, "SELECT * FROM keyed ORDER BY id");
        let wanted = Vec::from_iter(model.keyed.values().map(numbers));
        assert_eq!(
            Vec::from_iter(found.iter().map(numbers)),
            wanted,
            "seed {seed}"
        );
        let wanted = Vec::from_iter(model.log.iter().map(|step| json!({"step": step})));
        assert_eq!(
            query(&folder, "SELECT * FROM log ORDER BY step"),
            wanted,
            "seed {seed}"
        );
        for row in query(&folder, "SELECT * FROM sums") {
            let own = model.amounts.iter().filter(|it| it["k"] == row["k"]);
            assert_eq!(
                row["n"],
                own.filter_map(|it| it["n"].as_i64()).sum::<i64>(),
                "seed {seed}"
            );
        }
        let total: i64 = model.amounts.iter().filter_map(|it| it["n"].as_i64()).sum();
        assert_eq!(
            query(&folder, "SELECT SUM(n) AS n FROM sums"),
            [json!({"n": total})]
        );
    }
}

#[test]
fn it_follows_a_file_that_grows_and_is_rotated() {
    let folder = Folder::new();
    folder.write("events", "");
    let arguments = "ingest events --changelog-format json --table log --commit-interval 10ms";
    let mut arguments = Vec::from_iter(arguments.split(' '));
    let mut child = folder.spawn(&[&arguments[..], &["--follow"]].concat());
    let append = |name, text: &str| {
        let file = File::options()
            .append(true)
            .create(true)
            .open(folder.path(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    };
    let mut await_sum = |sum: i64| {
        let sql = "SELECT SUM(n) FROM log";
        let shows = |_| {
            folder
                .run(&["--format", "csv", "-c", sql])
                .stdout
                .ends_with(&format!("\n{sum}\n"))
        };
        if !(0..600)
            .inspect(|_| sleep(Duration::from_millis(50)))
            .any(shows)
        {
            child.kill().unwrap();
            panic!("the sum never came to {sum}");
        }
    };
    append("events", "{\"n\":1}\n{\"n\":");
    await_sum(1);
    append("events", "2}\n");
    await_sum(3);
    fs::rename(folder.path("events"), folder.path("events.1")).unwrap();
    append("events.1", "{\"n\":4}\n");
    append("events", "{\"n\":8}\n");
    await_sum(15);
    folder.write("events", "{\"n\":16}\n{\"n\":32}\n");
    await_sum(63);
    child.kill().unwrap();
    child.wait().unwrap();

    arguments.push("events.1");
    let ended = folder.run(&arguments);
    assert!(ended.stderr.starts_with("0 events applied"), "{ended:?}");
}

#[test]
fn standard_input_has_no_position() {
    let folder = Folder::new();
    let arguments = ["ingest", "--changelog-format", "json", "--table", "t", "-"];
    assert_eq!(folder.run_with_input(&arguments, "{\"n\":1}").status, 0);
    let ended = folder.run_with_input(&arguments, "{\"n\":1}\nno\n");
    assert_eq!((ended.status, &*ended.stdout), (1, ""));
    assert!(
        ended.stderr.contains("standard input, line 2: malformed"),
        "{ended:?}"
    );
    assert_eq!(query(&folder, "SELECT n FROM t").len(), 2);
    let ended = folder.run(&[&arguments[..], &["--read-only"]].concat());
    assert!(ended.stderr.contains("read-only"), "{ended:?}");
}

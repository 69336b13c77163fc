//! Random changes and schema changes go through two pipes, which are paused and killed at random.
//! A filtered copy and a rollup must end equal to the model. `PIPE_SEEDS=0..100` runs more.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::task::Poll;

use futures::FutureExt;
use futures::future::BoxFuture;
use libtest_mimic::Trial;
use paimon_datafusion::Session;
use rand::prelude::*;
use sql_tests::{Result, Sandbox, rows, run_script, seeds, trial};

const STEPS: usize = 24;
const SOURCES: [&str; 7] = [
    "WITH ('bucket' = '2')",
    "WITH ('changelog-producer' = 'input')",
    "WITH ('changelog-producer' = 'lookup', 'bucket' = '2')",
    "WITH ('changelog-producer' = 'full-compaction')",
    "WITH ('deletion-vectors.enabled' = 'true', 'streaming-read-overwrite' = 'true')",
    "PARTITIONED BY (g)",
    "PARTITIONED BY (g) WITH ('changelog-producer' = 'lookup')",
];
const COLUMNS: &str = "(k INT PRIMARY KEY NOT ENFORCED, g INT, v INT)";
/// Other writers soon expire the snapshots that hold a pipe's position.
const BRIEF: &str = "'snapshot.num-retained.min' = '1', 'snapshot.num-retained.max' = '2'";
const PIPES: [&str; 2] = [
    "INSERT INTO filtered SELECT * FROM a WHERE MOD(v, 3) <> 0",
    "INSERT INTO totals SELECT g, 1, v FROM a",
];

pub fn trials() -> Result<Vec<Trial>> {
    let seeds = seeds("PIPE_SEEDS", 0..SOURCES.len() as u64)?;
    let each = seeds.map(|seed| trial(format!("streaming/pipe_model/{seed}"), check(seed)));
    Ok(each.collect())
}

/// By key: the group, the value, and the columns that were added.
type Model = BTreeMap<i64, Vec<Option<i64>>>;

struct World {
    session: Session,
    random: StdRng,
    source: &'static str,
    model: Model,
    added_columns: usize,
}

async fn check(seed: u64) -> Result {
    let sandbox = Sandbox::empty()?;
    let source = SOURCES[seed as usize % SOURCES.len()];
    let mut world = World {
        session: sandbox.session().await?,
        random: StdRng::seed_from_u64(seed),
        source,
        model: Model::new(),
        added_columns: 0,
    };
    let tables = format!(
        "CREATE TABLE a {COLUMNS} {source};
         CREATE TABLE filtered {COLUMNS} WITH ({BRIEF});
         CREATE TABLE totals (g INT PRIMARY KEY NOT ENFORCED, n INT, v BIGINT) WITH ({BRIEF},
            'merge-engine' = 'aggregation', 'fields.default-aggregate-function' = 'sum')"
    );
    run_script(&world.session, &tables).await?;
    let piping = sandbox.session().await?;
    let streaming = "SET 'execution.runtime-mode' = 'streaming';
        SET 'continuous.discovery-interval' = '1 ms'";
    run_script(&piping, streaming).await?;

    let mut pipes = PIPES.map(|sql| Pipe::start(&piping, sql));
    for _ in 0..STEPS {
        let disturbs = world.change().await?;
        for (pipe, sql) in pipes.iter_mut().zip(PIPES) {
            pipe.is_disturbed |= disturbs;
            let is_alive = pipe.advance(world.random.random_range(0..250)).await?;
            if !is_alive || world.random.random_bool(0.3) {
                *pipe = Pipe::start(&piping, sql);
            }
        }
    }
    drop(pipes);
    run_script(&piping, "SET 'scan.bounded.mode' = 'latest-snapshot'").await?;
    for sql in PIPES {
        match piping.execute(sql).await {
            Err(error) if error.to_string().contains(LATE_COMMIT) => {
                run_script(&piping, sql).await?
            }
            outcome => drop(outcome?),
        }
    }
    world.compare().await
}

/// A killed pipe's snapshot may still be on its way to the disk when the next pipe starts.
const LATE_COMMIT: &str = "another process has committed";

/// A statement that runs only while it is advanced, and is killed by being dropped.
struct Pipe {
    running: BoxFuture<'static, paimon_datafusion::Result<()>>,
    /// Whether it may have planned between two ALTERs, or been paused while its files expired.
    is_disturbed: bool,
}

impl Pipe {
    fn start(session: &Session, sql: &'static str) -> Self {
        let session = session.clone();
        Self {
            running: async move { session.execute(sql).await.map(drop) }.boxed(),
            is_disturbed: false,
        }
    }

    /// False if it stopped for a reason that calls for a restart.
    async fn advance(&mut self, mut wakes: usize) -> Result<bool> {
        let ended = poll_fn(|cx| match self.running.poll_unpin(cx) {
            Poll::Ready(outcome) => Poll::Ready(Some(outcome)),
            Poll::Pending if wakes == 0 => Poll::Ready(None),
            Poll::Pending => {
                wakes -= 1;
                Poll::Pending
            }
        });
        match ended.await {
            None => Ok(true),
            Some(Ok(())) => Err("a pipe ended by itself".into()),
            Some(Err(it)) if self.is_disturbed || it.to_string().contains(LATE_COMMIT) => Ok(false),
            Some(Err(error)) => Err(error.into()),
        }
    }
}

impl World {
    /// Tells whether a running pipe may fail of it.
    async fn change(&mut self) -> Result<bool> {
        let (key, added) = (self.random.random_range(0..12), self.added_columns);
        let choice = self.random.random_range(0..14);
        let sql = match choice {
            0 => {
                self.added_columns += 1;
                self.model.values_mut().for_each(|row| row.push(None));
                format!("ALTER TABLE filtered ADD c{added} INT; ALTER TABLE a ADD c{added} INT")
            }
            1 => "ALTER TABLE filtered MODIFY v BIGINT; ALTER TABLE a MODIFY v BIGINT".into(),
            2 => ["INSERT INTO totals VALUES (-1, 0, 0)"; 3].join(";"),
            3 => ["INSERT INTO filtered (k) VALUES (-1)"; 3].join(";"),
            4 => "CALL sys.compact('a')".into(),
            5 | 6 => {
                self.model.retain(|k, _| k % 4 != key % 4);
                format!("DELETE FROM a WHERE MOD(k, 4) = {}", key % 4)
            }
            7 => {
                for (_, row) in self.model.range_mut(key..) {
                    row[1] = row[1].map(|value| value + 1);
                }
                format!("UPDATE a SET v = v + 1 WHERE k >= {key}")
            }
            8 if self.source.contains("overwrite") => {
                self.model.clear();
                format!("INSERT OVERWRITE a VALUES {}", self.upserts())
            }
            _ => format!("INSERT INTO a VALUES {}", self.upserts()),
        };
        run_script(&self.session, &sql).await?;
        Ok(choice < 4)
    }

    fn upserts(&mut self) -> String {
        let mut tuples = Vec::new();
        for _ in 0..self.random.random_range(1..6) {
            let key = self.random.random_range(0..12);
            let mut row = vec![Some(self.random.random_range(0..3))];
            row.resize_with(2 + self.added_columns, || {
                Some(self.random.random_range(0..100))
            });
            tuples.push(format!("({})", spell(key, &row).join(", ")));
            self.model.insert(key, row);
        }
        tuples.join(", ")
    }

    async fn compare(&self) -> Result {
        let (mut filtered, mut totals) = (Vec::new(), BTreeMap::<_, [i64; 2]>::new());
        for (key, row) in &self.model {
            let (group, value) = row[0].zip(row[1]).ok_or("a row has no value")?;
            filtered.extend((value % 3 != 0).then(|| spell(*key, row)));
            let [count, sum] = totals.entry(group).or_default();
            (*count, *sum) = (*count + 1, *sum + value);
        }
        let totals = Vec::from_iter(totals.iter().map(|(g, sums)| spell(*g, &sums.map(Some))));
        let found = "SELECT * FROM filtered WHERE k >= 0 ORDER BY k";
        assert_eq!(rows(&self.session, found).await?, filtered);
        let found = "SELECT * FROM totals WHERE n <> 0 OR v <> 0 ORDER BY g";
        assert_eq!(rows(&self.session, found).await?, totals);
        Ok(())
    }
}

fn spell(key: i64, row: &[Option<i64>]) -> Vec<String> {
    let values = std::iter::once(Some(key)).chain(row.iter().copied());
    let spell = |value: Option<i64>| value.map_or("NULL".into(), |it| it.to_string());
    values.map(spell).collect()
}

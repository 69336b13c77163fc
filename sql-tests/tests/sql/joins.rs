//! Random joins give the same rows whether or not they are reordered and filter their scans.

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use rand::prelude::*;
use sql_tests::{Result, Sandbox, rows, seeds, trial};

/// Each has the same columns, so that a column that is found by its name is the wrong one.
const TABLES: [(&str, u32, &str); 4] = [
    (
        "facts",
        400,
        ") WITH ('parquet.page.row.count.limit' = '50')",
    ),
    (
        "merged",
        120,
        ", PRIMARY KEY (id) NOT ENFORCED) WITH ('bucket' = '2', 'write-only' = 'true')",
    ),
    (
        "thinned",
        60,
        ") WITH ('deletion-vectors.enabled' = 'true')",
    ),
    ("tiny", 8, ")"),
];
/// Columns of one group can be joined with each other. `far` spans too much for an exact bitmap.
const KEYS: [&[&str]; 4] = [
    &["id", "id", "other"],
    &["id", "other"],
    &["name"],
    &["far"],
];

pub fn trials() -> Vec<Trial> {
    vec![trial("joins/random", random_joins())]
}

async fn random_joins() -> Result {
    let sandbox = Sandbox::empty()?;
    let (tuned, plain) = (sandbox.session().await?, sandbox.session().await?);
    for (session, key, value) in [
        (&tuned, "hash_join_single_partition_threshold_rows", "5"),
        (&plain, "join_reordering", "false"),
        (&plain, "enable_dynamic_filter_pushdown", "false"),
    ] {
        rows(
            session,
            &format!("SET 'datafusion.optimizer.{key}' = '{value}'"),
        )
        .await?;
    }
    load(&plain).await?;
    let (mut answered, mut filtered) = (0, 0);
    for seed in seeds("JOIN_SEEDS", 0..30)? {
        let sql = query(&mut StdRng::seed_from_u64(seed));
        let (mut expected, mut found) = (rows(&plain, &sql).await?, rows(&tuned, &sql).await?);
        expected.sort();
        found.sort();
        if found != expected {
            return Err(format!("seed {seed}: {sql}\ngave {found:?}\nand not {expected:?}").into());
        }
        answered += usize::from(!expected.is_empty());
        let plan = rows(&tuned, &format!("EXPLAIN {sql}")).await?;
        filtered += usize::from(plan.concat().concat().contains("join_key="));
    }
    match answered >= 10 && filtered >= 10 {
        true => Ok(()),
        false => Err(format!("only {answered} had rows, and {filtered} filtered a scan").into()),
    }
}

async fn load(session: &Session) -> Result {
    for (name, count, definition) in TABLES {
        let columns = "id BIGINT, other INT, name STRING, far BIGINT";
        rows(
            session,
            &format!("CREATE TABLE {name} ({columns}{definition}"),
        )
        .await?;
        for (first, factor) in [(0, 7), (count / 3, 11)] {
            let insert = format!(
                "INSERT INTO {name} SELECT n, CAST(NULLIF(n * {factor} % 90, 3) AS INT), \
                 'name ' || CAST(NULLIF(n % 70, 5) AS STRING), (n % 80 - 40) * 1000000000000 \
                 FROM generate_series({first}, {}) AS numbers(n)",
                first + count / 2
            );
            rows(session, &insert).await?;
        }
    }
    rows(session, "DELETE FROM thinned WHERE other % 4 = 0")
        .await
        .map(drop)
}

fn query(random: &mut StdRng) -> String {
    let count = random.random_range(2..5);
    let mut from = format!("{} t0", input(random));
    for next in 1..count {
        let kind = pick(random, &["", "", "", "", "", "LEFT", "RIGHT", "FULL"]);
        from += &format!(
            " {kind} JOIN {} t{next} ON {}",
            input(random),
            condition(random, next)
        );
    }
    let test = pick(random, &["", "", "EXISTS", "EXISTS", "NOT EXISTS"]);
    if !test.is_empty() {
        let (input, condition) = (input(random), condition(random, count));
        from += &format!(" WHERE {test} (SELECT 1 FROM {input} t{count} WHERE {condition})");
    }
    let [a, b] = [(); 2].map(|()| random.random_range(0..count));
    match random.random_ratio(1, 6) {
        true => format!("SELECT COUNT(*) FROM {from}"),
        false => format!("SELECT t{a}.id, t{b}.name, t{b}.other FROM {from}"),
    }
}

fn input(random: &mut StdRng) -> String {
    let table = pick(random, &TABLES).0;
    match random.random_range(0..7) {
        0 => format!("(SELECT * FROM {table} WHERE other < 30)"),
        1 => format!("(SELECT other AS id, id AS other, name, far FROM {table} WHERE id > 3)"),
        2 => format!(
            "(SELECT id, SUM(other) other, MAX(name) name, MIN(far) far FROM {table} GROUP BY id)"
        ),
        3 => format!("(SELECT * FROM {table} ORDER BY other, id, name LIMIT 30)"),
        _ => table.into(),
    }
}

/// Ties table `next` to those before it.
fn condition(random: &mut StdRng, next: usize) -> String {
    let equality = |random: &mut StdRng| {
        let (columns, earlier) = (pick(random, &KEYS), random.random_range(0..next));
        format!(
            "t{next}.{} = t{earlier}.{}",
            pick(random, columns),
            pick(random, columns)
        )
    };
    let (first, earlier) = (equality(random), random.random_range(0..next));
    match random.random_range(0..6) {
        0 => format!("{first} AND {}", equality(random)),
        1 => format!("{first} AND t{next}.other + t0.id >= t{earlier}.other"),
        _ => first,
    }
}

fn pick<T: Copy>(random: &mut StdRng, choices: &[T]) -> T {
    choices[random.random_range(0..choices.len())]
}

//! Runs the scripts that made Java's tables, and compares each table, tag and branch with Java's.

mod java_api;

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use sql_tests::{Result, Sandbox, path, rows, trial};

const DATABASES: [&str; 9] = [
    "append", "engines", "evolve", "history", "pk", "pruning", "types", "v09", "v20",
];

/// The tables that can't be made here, each with a word of the refusal.
const REFUSED: [(&str, &str); 6] = [
    ("v09.orc_manifests", "manifest.format"),
    ("v20.blobs", "blob-field"),
    ("v20.data_evolution", "row-tracking"),
    ("v20.row_tracking", "row-tracking"),
    ("v20.variant", "VARIANT"),
    ("v20.variant_shredded", "VARIANT"),
];

/// Where the steps of the tables whose names start so must say something else to give Java's rows.
const REWORDED: [(&str, &str, &str); 3] = [
    // Java's ORC files lose the trailing spaces of a CHAR, and ours keep them.
    ("types.edge_orc", "\"a    \"", "\"a\""),
    // LZO is read, not written.
    ("types.codecs_orc", "= 'lzo'", "= 'none'"),
    // Paimon 2.0 places postponed rows at once. Earlier releases, and we, do it by compaction.
    (
        "v20.postpone",
        "CALL",
        "CALL sys.compact('v20.postpone'); CALL",
    ),
];

pub fn trials() -> Vec<Trial> {
    DATABASES
        .map(|database| trial(format!("made-by/{database}"), replay(database)))
        .into()
}

async fn replay(database: &str) -> Result {
    let script = std::fs::read_to_string(path(&format!("golden/made-by/{database}.sql")))?;
    let (sandbox, golden) = (Sandbox::empty()?, Sandbox::golden()?);
    let (ours, javas) = (sandbox.session().await?, golden.session().await?);
    // Each table's part starts with a comment that names it.
    let heading = format!("\n-- {database}.");
    let mut parts = script.split(&heading);
    run(&sandbox, &ours, parts.next().unwrap_or_default()).await?;
    let mut failures = Vec::new();
    for part in parts {
        let (table, _) = part.split_once(':').ok_or("a part has no name")?;
        let (_, steps) = part.split_once('\n').unwrap_or_default();
        let name = format!("{database}.{table}");
        let reworded = REWORDED.iter().find(|(start, ..)| name.starts_with(start));
        let steps = reworded.map_or(steps.into(), |(_, from, to)| steps.replace(from, to));
        let refusal = REFUSED.iter().find(|(refused, _)| *refused == name);
        let outcome = match (run(&sandbox, &ours, &steps).await, refusal) {
            (Ok(()), None) => compare(&ours, &javas, database, table).await,
            (Ok(()), Some(_)) => Err("it is no longer refused".into()),
            (Err(error), Some((_, word)))
                if error.message().is_some_and(|it| it.contains(word)) =>
            {
                Ok(())
            }
            (failed, _) => failed,
        };
        if let Err(error) = outcome {
            failures.push(format!("{name}: {}", error.message().unwrap_or_default()));
        }
    }
    match failures.is_empty() {
        true => Ok(()),
        false => Err(failures.join("\n").into()),
    }
}

async fn run(sandbox: &Sandbox, session: &Session, script: &str) -> Result {
    let script = format!("\n{script}");
    for (index, step) in script.split("\n-- Java API: ").enumerate() {
        if index > 0 {
            java_api::replay(sandbox, session, step).await?;
        }
        let (_, sql) = step.split_once('\n').unwrap_or_default();
        for statement in flink_sql::split(sql).statements {
            rows(session, statement.text).await?;
        }
    }
    Ok(())
}

async fn compare(ours: &Session, javas: &Session, database: &str, table: &str) -> Result {
    let named = |suffix: &str| format!("{database}.`{table}{suffix}`");
    let tags = format!("SELECT tag_name FROM {}", named("$tags"));
    let branches = format!("SELECT branch_name FROM {}", named("$branches"));
    let mut sources = vec![named("")];
    for tag in rows(javas, &tags).await?.concat() {
        sources.push(format!(
            "{} /*+ OPTIONS('scan.tag-name' = '{tag}') */",
            named("")
        ));
    }
    for branch in rows(javas, &branches).await?.concat() {
        sources.push(named(&format!("$branch_{branch}")));
    }
    let selects = sources
        .iter()
        .map(|source| format!("SELECT * FROM {source}"));
    for query in [format!("DESCRIBE {}", named("")), tags, branches]
        .into_iter()
        .chain(selects)
    {
        let (mut actual, mut expected) = (rows(ours, &query).await?, rows(javas, &query).await?);
        actual.sort();
        expected.sort();
        let differs = |row: &usize| actual.get(*row) != expected.get(*row);
        if let Some(row) = (0..actual.len().max(expected.len())).find(differs) {
            let (actual, expected) = (actual.get(row), expected.get(row));
            return Err(
                format!("{query} gives {actual:?} where Java's table has {expected:?}").into(),
            );
        }
    }
    Ok(())
}

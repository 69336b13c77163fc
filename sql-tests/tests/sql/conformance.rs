//! The conformance suite, on the catalogs that need no other program.

use futures::future::try_join_all;
use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, rows, slt, trial};

const CATALOGS: [&str; 4] = ["filesystem", "rest", "sqlite", "sqlite-locked"];
const WRITERS: usize = 4;
const COMMITS: usize = 5;

pub fn trials() -> Result<Vec<Trial>> {
    let mut files = Vec::new();
    slt::find_files("conformance", &mut files)?;
    let mut trials = Vec::new();
    for catalog in CATALOGS {
        for file in files.clone() {
            let name = format!("{file}/{catalog}");
            trials.push(trial(name, async move {
                slt::run_in(sandbox(catalog).await?, &file, catalog).await
            }));
        }
        trials.push(trial(
            format!("conformance/concurrent_commits/{catalog}"),
            concurrent_commits(catalog),
        ));
    }
    Ok(trials)
}

async fn sandbox(catalog: &str) -> Result<Sandbox> {
    let sandbox = Sandbox::empty()?;
    if catalog == "filesystem" {
        return Ok(sandbox);
    }
    if catalog == "rest" {
        return sandbox.served().await;
    }
    let uri = format!("jdbc:sqlite:{}/catalog.db", sandbox.folder().display());
    let sandbox = sandbox
        .with_option("metastore", "jdbc")
        .with_option("uri", uri);
    Ok(sandbox.with_option("lock.enabled", (catalog == "sqlite-locked").to_string()))
}

/// The writers also race to set the catalog up, and to make the table.
async fn concurrent_commits(catalog: &str) -> Result {
    let sandbox = sandbox(catalog).await?;
    let mut writers = Vec::new();
    for writer in 0..WRITERS {
        let session = sandbox.session().await?;
        writers.push(async move {
            rows(&session, "CREATE DATABASE IF NOT EXISTS racing").await?;
            rows(
                &session,
                "CREATE TABLE IF NOT EXISTS racing.t (writer INT, n INT)",
            )
            .await?;
            for n in 0..COMMITS {
                rows(
                    &session,
                    &format!("INSERT INTO racing.t VALUES ({writer}, {n})"),
                )
                .await?;
            }
            Result::Ok(())
        });
    }
    try_join_all(writers.into_iter().map(tokio::spawn))
        .await?
        .into_iter()
        .collect::<Result>()?;
    let found = rows(
        &sandbox.session().await?,
        "SELECT * FROM racing.t ORDER BY 1, 2",
    )
    .await?;
    let of_writer =
        |writer: usize| (0..COMMITS).map(move |n| vec![writer.to_string(), n.to_string()]);
    assert_eq!(found, Vec::from_iter((0..WRITERS).flat_map(of_writer)));
    Ok(())
}

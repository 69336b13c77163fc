//! What needs a follower, a pipe or a writer that stays open while a table changes.

mod follower;
mod pipe_model;
mod writer;

use libtest_mimic::Trial;
use paimon_datafusion::Session;
use sql_tests::{Result, rows};

pub fn trials() -> Result<Vec<Trial>> {
    let all = [follower::trials(), writer::trials(), pipe_model::trials()?];
    Ok(all.into_iter().flatten().collect())
}

async fn run(session: &Session, script: &str) -> Result {
    for statement in script.split(';') {
        rows(session, statement).await?;
    }
    Ok(())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: paimon_datafusion::Result<T>, words: &str) {
    let told = result.map_err(|error| error.to_string());
    assert!(
        told.as_ref().is_err_and(|it| it.contains(words)),
        "{told:?}"
    );
}

//! What needs a follower, a pipe or a writer that stays open while a table changes.

mod follower;
mod pipe_model;
mod writer;

use libtest_mimic::Trial;
use sql_tests::Result;

pub fn trials() -> Result<Vec<Trial>> {
    let all = [follower::trials(), writer::trials(), pipe_model::trials()?];
    Ok(all.into_iter().flatten().collect())
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: paimon_datafusion::Result<T>, words: &str) {
    let told = result.map_err(|error| error.to_string());
    assert!(
        told.as_ref().is_err_and(|it| it.contains(words)),
        "{told:?}"
    );
}

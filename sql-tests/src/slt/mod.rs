//! Makes one trial of each `.slt` file, named by its path.

mod connection;
mod corrections;

use std::path::Path;
use std::sync::Arc;

use libtest_mimic::Trial;
use sqllogictest::{
    DefaultColumnType, Record, Runner, default_normalizer, default_validator,
    strict_column_validator,
};

use self::connection::{Connection, SANDBOX};
use crate::{Result, Sandbox, trial};

/// The files in these folders start on Java's tables, and all others on an empty warehouse.
const ON_GOLDEN_WAREHOUSE: [&str; 2] = ["golden/read/", "slt/golden-warehouse/"];

/// When this variable is set, our own files are rewritten with the results that they give.
const COMPLETE: &str = "SLT_COMPLETE";

/// How much of one failure is shown.
const MAX_LINES: usize = 40;

pub fn trials() -> Result<Vec<Trial>> {
    let mut names = Vec::new();
    find_files("golden", &mut names)?;
    find_files("slt", &mut names)?;
    names.sort();
    let trials = names.into_iter().map(|name| trial(name.clone(), run(name)));
    Ok(trials.collect())
}

pub fn find_files(folder: &str, names: &mut Vec<String>) -> Result {
    for entry in std::fs::read_dir(crate::path(folder))? {
        let entry = entry?;
        let name = format!("{folder}/{}", entry.file_name().display());
        if entry.file_type()?.is_dir() {
            find_files(&name, names)?;
        } else if name.ends_with(".slt") {
            names.push(name);
        }
    }
    Ok(())
}

/// What the file of this name starts on.
pub async fn sandbox_for(name: &str) -> Result<Sandbox> {
    let on_golden = ON_GOLDEN_WAREHOUSE.iter().any(|at| name.starts_with(at));
    Ok(match on_golden {
        true => Sandbox::golden()?,
        false if name.starts_with("slt/rest/") => Sandbox::empty()?.served().await?,
        false => Sandbox::empty()?,
    })
}

async fn run(name: String) -> Result {
    let sandbox = Arc::new(sandbox_for(&name).await?);
    if name.starts_with("slt/") && std::env::var_os(COMPLETE).is_some() {
        SANDBOX.scope(sandbox, complete(&crate::path(&name))).await
    } else {
        SANDBOX.scope(sandbox, check(&name, "")).await
    }
}

/// Runs a file in this sandbox. `label` is what its `skipif` and `onlyif` test for.
pub async fn run_in(sandbox: Sandbox, name: &str, label: &str) -> Result {
    SANDBOX.scope(Arc::new(sandbox), check(name, label)).await
}

/// Goes on after a record fails, so as to report them all.
async fn check(name: &str, label: &str) -> Result {
    let mut runner = Runner::new(Connection::open);
    runner.add_label(label);
    runner.with_column_validator(strict_column_validator);
    let mut failures = Vec::new();
    for mut record in sqllogictest::parse_file::<DefaultColumnType>(crate::path(name))? {
        corrections::correct(name, &mut record);
        if matches!(record, Record::Halt { .. }) {
            failures.push("the file has a `halt`, so the rest of it did not run".to_owned());
            break;
        }
        if let Err(error) = runner.run_async(record).await {
            let problem = error.kind().display(false).to_string();
            let lines: Vec<_> = problem.lines().take(MAX_LINES).collect();
            failures.push(format!("at {}\n{}", error.location(), lines.join("\n")));
        }
    }
    match failures.len() {
        0 => Ok(()),
        count => Err(format!("{}\n\n{count} of its records failed", failures.join("\n\n")).into()),
    }
}

async fn complete(path: &Path) -> Result {
    let mut runner = Runner::new(Connection::open);
    let columns = strict_column_validator;
    let update = runner.update_test_file(path, " ", default_validator, default_normalizer, columns);
    Ok(update.await?)
}

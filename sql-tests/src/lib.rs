//! What the tests that need a whole session share: warehouses, results as text, and trials.
//!
//! `README.md` in this folder says how to run and add tests.

mod sandbox;
pub mod slt;

use std::ops::Range;
use std::path::PathBuf;
use std::sync::LazyLock;

use libtest_mimic::{Failed, Trial};
use paimon_cli::slt::{Answer, answer};
use paimon_datafusion::Session;
use tokio::runtime::Runtime;

pub use crate::sandbox::Sandbox;

/// `?` turns any error that can be displayed into a failure of the test.
pub type Result<T = ()> = std::result::Result<T, Failed>;

/// A path within the `sql-tests` folder.
pub fn path(relative: &str) -> PathBuf {
    // Cargo sets it again at run time, when the clone may lie elsewhere than at the build.
    let folder = std::env::var_os("CARGO_MANIFEST_DIR");
    PathBuf::from(folder.unwrap_or(env!("CARGO_MANIFEST_DIR").into())).join(relative)
}

/// A test that runs on the same kind of runtime as the `paimon-sql` command.
pub fn trial(
    name: impl Into<String>,
    test: impl Future<Output = Result> + Send + 'static,
) -> Trial {
    static RUNTIME: LazyLock<std::io::Result<Runtime>> = LazyLock::new(paimon_cli::runtime);
    Trial::test(name, move || {
        let runtime = RUNTIME.as_ref()?;
        runtime.block_on(runtime.spawn(test))?
    })
}

/// Runs one statement. Gives its rows, if it has any, spelled as in `.slt` files.
pub async fn rows(session: &Session, sql: &str) -> Result<Vec<Vec<String>>> {
    match answer(session, sql).await {
        Ok(Answer::Rows { rows, .. }) => Ok(rows),
        Ok(Answer::Done { .. }) => Ok(Vec::new()),
        Err(error) => Err(format!("{error}\n[SQL] {sql}").into()),
    }
}

/// Runs statements that have semicolons only between them.
pub async fn run_script(session: &Session, script: &str) -> Result {
    for statement in script.split(';') {
        rows(session, statement).await?;
    }
    Ok(())
}

/// The seeds that an environment variable gives as `first..end`, or else the `usual` ones.
pub fn seeds(variable: &str, usual: Range<u64>) -> Result<Range<u64>> {
    let Ok(text) = std::env::var(variable) else {
        return Ok(usual);
    };
    let (first, end) = text.split_once("..").unwrap_or(("0", &text));
    Ok(first.parse()?..end.parse()?)
}

//! Runs the `sql` blocks of each page of the manual, in order, on an empty warehouse.
//!
//! A `text` block right after one holds the rows of its last statement, with ` | ` between values.
//! Paths that start with `./` are moved into the test's own folder.

use libtest_mimic::Trial;
use sql_tests::{Result, Sandbox, path, rows, trial};

pub fn trials() -> Result<Vec<Trial>> {
    let mut pages = vec!["README.md".to_owned()];
    for folder in ["docs", "docs/sql"] {
        for entry in std::fs::read_dir(path("..").join(folder))? {
            pages.push(format!("{folder}/{}", entry?.file_name().display()));
        }
    }
    pages.retain(|page| page.ends_with(".md"));
    pages.sort();
    let mut trials = Vec::new();
    for page in pages {
        let text = std::fs::read_to_string(path("..").join(&page))?;
        if text.contains("```sql\n") {
            trials.push(trial(format!("documentation/{page}"), run(text)));
        }
    }
    Ok(trials)
}

async fn run(page: String) -> Result {
    let sandbox = Sandbox::empty()?;
    let session = sandbox.session().await?;
    let own_folder = format!("'{}/", sandbox.folder().display());
    for block in page.split("```sql\n").skip(1) {
        let (script, after) = block.split_once("```").ok_or("a block is never closed")?;
        let script = script.replace("'./", &own_folder);
        let script = script.replace("sqlite:./", &own_folder.replacen('\'', "sqlite:", 1));
        let script = flink_sql::split(&script);
        let mut found = Vec::new();
        for statement in script.statements.iter().chain(&script.rest) {
            found = rows(&session, statement.text).await?;
        }
        if let Some(shown) = after.trim_start().strip_prefix("```text\n") {
            let shown: Vec<_> = shown.lines().take_while(|line| *line != "```").collect();
            let found: Vec<_> = found.iter().map(|row| row.join(" | ")).collect();
            if found != shown {
                return Err(format!("the page shows {shown:?}, but the rows are {found:?}").into());
            }
        }
    }
    Ok(())
}

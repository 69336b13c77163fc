//! Runs the `sql` blocks of each page of the manual, in order, on an empty warehouse.
//!
//! A `text` block right after one holds the rows of its last statement, with ` | ` between values.
//! Paths that start with `./` are moved into the test's own folder. Each page's links are
//! checked too.

use std::path::Path;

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
        let (file, links) = (path("..").join(&page), links(&text));
        trials.push(Trial::test(format!("links/{page}"), move || {
            links.iter().try_for_each(|link| check_link(&file, link))
        }));
        if text.contains("```sql\n") {
            trials.push(trial(format!("documentation/{page}"), run(text)));
        }
    }
    Ok(trials)
}

/// The targets of a page's links within the repository.
fn links(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2);
    let targets = prose.flat_map(|text| text.split("](").skip(1));
    let targets = targets.filter_map(|rest| Some(rest.split_once(')')?.0));
    let local = targets.filter(|target| !target.contains("://"));
    local.map(str::to_owned).collect()
}

fn check_link(page: &Path, link: &str) -> Result {
    let (name, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = match name {
        "" => page.to_owned(),
        _ => page.with_file_name(name),
    };
    if !target.exists() {
        return Err(format!("the link to {link} leads to no file").into());
    }
    if anchor.is_empty() {
        return Ok(());
    }
    let text = std::fs::read_to_string(target)?;
    let headings = text.lines().filter(|line| line.starts_with('#'));
    match headings.map(anchor_of).any(|found| found == anchor) {
        true => Ok(()),
        false => Err(format!("the link to {link} leads to no heading").into()),
    }
}

fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches(['#', ' ']).to_lowercase();
    let kept = words.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
    kept.replace(' ', "-")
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

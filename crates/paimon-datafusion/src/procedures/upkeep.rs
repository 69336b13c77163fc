//! `sys.maintain`, which Java lacks: one round of upkeep over a catalog.

use std::sync::Arc;

use datafusion::arrow::array::{Int64Array, StringViewArray};
use paimon_core::TableName;
use paimon_core::upkeep::{Finding, Status, Task, Upkeep};

use super::Call;
use super::arguments::texts;
use crate::Result;
use crate::compact::sorter;
use crate::session::Outcome;

/// Answers with a row for each task that was due, and for each table that it could not look after.
pub(super) async fn maintain(call: &Call<'_>) -> Result<Outcome> {
    let dry_run = call.get("dry_run")? == Some(true);
    if !dry_run {
        call.cx.check_writable()?;
    }
    let including = call.pattern("including_tables")?;
    let excluding = call.pattern("excluding_tables")?;
    let wanted = |name: &TableName| {
        let matches =
            |it: &regex::Regex| it.is_match(&name.to_string()) || it.is_match(&name.table);
        including.as_ref().is_none_or(matches) && !excluding.as_ref().is_some_and(matches)
    };
    let upkeep = Upkeep {
        dry_run,
        cleans_orphans: call.get("orphans")? != Some(false),
        sorter: sorter(call.cx.state().task_ctx()),
    };
    let catalog = call.catalog().await?;
    let findings = upkeep.run_on_catalog(catalog.as_ref(), &wanted).await?;

    let names = findings.iter().map(|it| &it.table);
    let tasks = findings.iter().map(|it| it.task.map(Task::name));
    let amounts = (findings.iter()).map(|it| (it.amount > 0).then_some(it.amount as i64));
    let (statuses, causes): (Vec<_>, Vec<_>) = findings.iter().map(status).unzip();
    call.answer([
        ("database_name", texts(names.clone().map(|it| &it.database))),
        ("table_name", texts(names.map(|it| &it.table))),
        ("task", Arc::new(StringViewArray::from_iter(tasks))),
        ("amount", Arc::new(Int64Array::from_iter(amounts))),
        ("status", texts(statuses)),
        ("cause", Arc::new(StringViewArray::from(causes))),
    ])
}

fn status(finding: &Finding) -> (&'static str, Option<&str>) {
    match &finding.status {
        Status::Due => ("due", None),
        Status::Done => ("done", None),
        Status::Skipped(cause) => ("skipped", Some(cause)),
        Status::Failed(cause) => ("failed", Some(cause)),
    }
}

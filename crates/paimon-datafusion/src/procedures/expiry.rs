//! Procedures that free storage, and those on the consumers that hold it.

use flink_sql::ast::Properties;
use paimon_core::maintenance::{self, ORPHAN_AGE, Retention};
use paimon_format::Consumer;

use super::Call;
use crate::Result;
use crate::session::Outcome;

/// How many of the orphans that a dry run finds are named.
const NAMED_ORPHANS: usize = 100;

pub(super) async fn expire_snapshots(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table_with_options().await?;
    let retention = retention(call, Retention::of_snapshots(&table)?)?;
    let expired = maintenance::expire_snapshots(&table, retention).await?;
    call.lines("result", [expired.to_string()])
}

pub(super) async fn expire_changelogs(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table().await?;
    // As in Java, the table's options play no part here.
    let everything = Retention {
        min: 1,
        max: u32::MAX,
        older_than_millis: i64::MIN,
        limit: u32::MAX,
    };
    let retention = retention(call, everything)?;
    if call.get("delete_all")? == Some(true) {
        maintenance::delete_changelogs(&table).await?;
        return call.lines("result", ["Delete all separated changelogs success."]);
    }
    let expired = maintenance::expire_changelogs(&table, retention).await?;
    call.lines("result", [expired.to_string()])
}

fn retention(call: &Call, usual: Retention) -> Result<Retention> {
    Ok(Retention {
        min: call.get("retain_min")?.unwrap_or(usual.min),
        max: call.get("retain_max")?.unwrap_or(usual.max),
        older_than_millis: call.time("older_than")?.unwrap_or(usual.older_than_millis),
        limit: call.get("max_deletes")?.unwrap_or(usual.limit),
    })
}

/// Answers with the number of files, then their size in bytes.
pub(super) async fn remove_orphan_files(call: &Call<'_>) -> Result<Outcome> {
    let (older_than, dry_run) = (call.time("older_than")?, call.get("dry_run")? == Some(true));
    // These two only tune Flink's job.
    call.get::<u32>("parallelism")?;
    call.choice("mode", &["local", "distributed"])?;
    let name = call.table_name("table")?;
    let names = match name.qualifiers.last() {
        Some(database) if name.object == "*" => call.tables_in(database).await?,
        _ => vec![name],
    };
    let mut orphans = Vec::new();
    for name in names {
        let table = call.open(&name, &Properties::new()).await?;
        let before = older_than.unwrap_or(maintenance::millis_ago(&table, ORPHAN_AGE));
        orphans.extend(match dry_run {
            true => maintenance::find_orphans(&table, before).await?,
            false => maintenance::remove_orphans(&table, before).await?,
        });
    }
    let (count, bytes) = (orphans.len(), orphans.iter().map(|it| it.size).sum::<u64>());
    for orphan in orphans.iter().filter(|_| dry_run).take(NAMED_ORPHANS) {
        call.cx.note(format!("would delete {}", orphan.location));
    }
    call.lines("result", [count.to_string(), bytes.to_string()])
}

pub(super) async fn purge_files(call: &Call<'_>) -> Result<Outcome> {
    maintenance::purge(&call.table().await?).await?;
    call.success()
}

pub(super) async fn reset_consumer(call: &Call<'_>) -> Result<Outcome> {
    let (table, name) = (call.table().await?, call.require::<String>("consumer_id")?);
    match call.get("next_snapshot_id")? {
        Some(id) => {
            let next_snapshot = table.snapshots().get(id).await?.id;
            table
                .consumers()
                .put(&name, &Consumer { next_snapshot })
                .await?;
        }
        None => table.consumers().delete(&name).await?,
    }
    call.success()
}

pub(super) async fn clear_consumers(call: &Call<'_>) -> Result<Outcome> {
    let including = call.pattern("including_consumers")?;
    let excluding = call.pattern("excluding_consumers")?;
    let table = call.table().await?;
    for name in table.consumers().names().await? {
        if including.as_ref().is_none_or(|it| it.is_match(&name))
            && !excluding.as_ref().is_some_and(|it| it.is_match(&name))
        {
            table.consumers().delete(&name).await?;
        }
    }
    call.success()
}

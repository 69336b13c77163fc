//! Procedures on tags.

use paimon_core::{Table, maintenance};
use paimon_format::Snapshot;

use super::arguments::{number, texts};
use super::{Call, ProcedureError};
use crate::Result;
use crate::session::Outcome;

pub(super) async fn create_tag(call: &Call<'_>) -> Result<Outcome> {
    let (table, name) = (call.table().await?, call.require::<String>("tag")?);
    let snapshot = chosen_snapshot(call, &table).await?;
    maintenance::create_tag(&table, &name, &snapshot, call.get("time_retained")?).await?;
    call.success()
}

pub(super) async fn replace_tag(call: &Call<'_>) -> Result<Outcome> {
    let (table, name) = (call.table().await?, call.require::<String>("tag")?);
    let snapshot = chosen_snapshot(call, &table).await?;
    maintenance::replace_tag(&table, &name, &snapshot, call.get("time_retained")?).await?;
    call.success()
}

async fn chosen_snapshot(call: &Call<'_>, table: &Table) -> Result<Snapshot> {
    Ok(match call.get("snapshot_id")? {
        Some(id) => maintenance::find_version(table, id).await?,
        None => table.snapshots().require_latest().await?,
    })
}

pub(super) async fn create_tag_from_timestamp(call: &Call<'_>) -> Result<Outcome> {
    let value = call.require("timestamp")?;
    tag_first_from(call, "time at or after", value, |it| Some(it.time_millis)).await
}

pub(super) async fn create_tag_from_watermark(call: &Call<'_>) -> Result<Outcome> {
    let value = call.require("watermark")?;
    tag_first_from(
        call,
        "watermark at or after",
        value,
        Snapshot::known_watermark,
    )
    .await
}

/// Tags the first snapshot, live or kept by a tag, whose `time` is at least `value`.
async fn tag_first_from(
    call: &Call<'_>,
    what: &'static str,
    value: i64,
    time: fn(&Snapshot) -> Option<i64>,
) -> Result<Outcome> {
    let (table, name) = (call.table().await?, call.require::<String>("tag")?);
    let is_early = |snapshot: &Snapshot| time(snapshot) < Some(value);
    let (_, live) = table.snapshots().around(&is_early).await?;
    let tagged = table
        .tags()
        .all()
        .await?
        .into_iter()
        .map(|tag| tag.value.snapshot);
    let first = (tagged.filter(|it| !is_early(it)).chain(live)).min_by_key(|it| it.id);
    let snapshot = first.ok_or_else(|| ProcedureError::NoSuchSnapshot {
        table: table.name().clone(),
        what,
        value,
    })?;
    maintenance::create_tag(&table, &name, &snapshot, call.get("time_retained")?).await?;
    let watermark = snapshot
        .watermark
        .map_or("null".into(), |it| it.to_string());
    call.answer([
        ("tagName", texts([name])),
        ("snapshot", number(snapshot.id)),
        ("commit_time", number(snapshot.time_millis)),
        ("watermark", texts([watermark])),
    ])
}

pub(super) async fn rename_tag(call: &Call<'_>) -> Result<Outcome> {
    let (from, to): (String, String) = (call.require("tagName")?, call.require("targetTagName")?);
    maintenance::rename_tag(&call.table().await?, &from, &to).await?;
    call.lines(
        "result",
        [format!("Rename [{from}] to [{to}] successfully.")],
    )
}

pub(super) async fn delete_tag(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table().await?;
    let existing = table.tags().names().await?;
    for name in call.names("tag", &existing)? {
        if !maintenance::delete_tag(&table, &name).await? {
            (call.cx).note(format!("`{}` has no tag `{name}` to delete", table.name()));
        }
    }
    call.success()
}

pub(super) async fn expire_tags(call: &Call<'_>) -> Result<Outcome> {
    let expired = maintenance::expire_tags(&call.table().await?, call.time("older_than")?).await?;
    match expired.is_empty() {
        true => call.lines("expired_tags", ["No expired tags."]),
        false => call.lines("expired_tags", expired),
    }
}

pub(super) async fn trigger_tag_automatic_creation(call: &Call<'_>) -> Result<Outcome> {
    maintenance::create_due_tags(&call.table().await?).await?;
    call.success()
}

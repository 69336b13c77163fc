//! Procedures that change which history a table has: branches and rollback.

use paimon_core::{Table, maintenance};
use paimon_format::Snapshot;

use super::arguments::number;
use super::{Call, ProcedureError};
use crate::Result;
use crate::session::Outcome;

pub(super) async fn create_branch(call: &Call<'_>) -> Result<Outcome> {
    let (table, name) = (call.table().await?, call.require::<String>("branch")?);
    if call.get("ignoreIfExists")? != Some(true) || !table.branches().exists(&name).await? {
        maintenance::create_branch(&table, &name, call.text("tag")).await?;
    }
    call.success()
}

pub(super) async fn rename_branch(call: &Call<'_>) -> Result<Outcome> {
    let (from, to): (String, String) = (call.require("from_branch")?, call.require("to_branch")?);
    maintenance::rename_branch(&call.table().await?, &from, &to).await?;
    call.success()
}

pub(super) async fn delete_branch(call: &Call<'_>) -> Result<Outcome> {
    let table = call.table().await?;
    let names = call.names("branch", &table.branches().folder_names().await?)?;
    maintenance::delete_branches(&table, &names).await?;
    call.success()
}

pub(super) async fn fast_forward(call: &Call<'_>) -> Result<Outcome> {
    maintenance::fast_forward(&call.table().await?, &call.require::<String>("branch")?).await?;
    call.success()
}

pub(super) async fn rollback_to(call: &Call<'_>) -> Result<Outcome> {
    call.check_exclusive(["tag", "snapshot_id"])?;
    let table = call.table().await?;
    let target = match call.text("tag") {
        Some(tag) => table.tags().get(tag).await?.snapshot,
        None => maintenance::find_version(&table, call.require("snapshot_id")?).await?,
    };
    roll_back(call, &table, &target).await
}

pub(super) async fn rollback_to_timestamp(call: &Call<'_>) -> Result<Outcome> {
    let (table, value) = (call.table().await?, call.require("timestamp")?);
    let target = table.snapshots().at_or_before_time(value).await?;
    let target = target.ok_or_else(|| none_before(&table, "time at or before", value))?;
    roll_back(call, &table, &target).await
}

pub(super) async fn rollback_to_watermark(call: &Call<'_>) -> Result<Outcome> {
    let (table, value) = (call.table().await?, call.require("watermark")?);
    let target = table.snapshots().at_or_before_watermark(value).await?;
    let target = target.ok_or_else(|| none_before(&table, "watermark at or before", value))?;
    roll_back(call, &table, &target).await
}

fn none_before(table: &Table, what: &'static str, value: i64) -> ProcedureError {
    let table = table.name().clone();
    ProcedureError::NoSuchSnapshot { table, what, value }
}

async fn roll_back(call: &Call<'_>, table: &Table, target: &Snapshot) -> Result<Outcome> {
    // By its id alone, since the latest snapshot may be damaged.
    let previous = table.snapshots().ids().await?.pop();
    maintenance::rollback(table, target).await?;
    call.answer([
        (
            "previous_snapshot_id",
            number(previous.unwrap_or(target.id)),
        ),
        ("current_snapshot_id", number(target.id)),
    ])
}

//! Creates, changes and deletes tags.

use std::time::Duration;

use chrono::DateTime;
use paimon_format::options::TAG_DEFAULT_TIME_RETAINED;
use paimon_format::{Snapshot, Tag};

use super::garbage::release;
use super::millis;
use crate::metadata::HistoryChange;
use crate::{Result, Table};

/// The snapshot of this id, or else a tag's copy of it.
pub async fn find_version(table: &Table, id: i64) -> Result<Snapshot> {
    if let Some(snapshot) = table.snapshots().find(id).await? {
        return Ok(snapshot);
    }
    let tags = table.tags().all().await?.into_iter();
    match tags.map(|tag| tag.value.snapshot).find(|it| it.id == id) {
        Some(snapshot) => Ok(snapshot),
        None => table.snapshots().get(id).await,
    }
}

/// Without `retained`, the tag is kept for `tag.default-time-retained`, or else for good.
pub async fn create_tag(
    table: &Table,
    name: &str,
    snapshot: &Snapshot,
    retained: Option<Duration>,
) -> Result<()> {
    if (HistoryChange::CreateTag {
        name,
        snapshot,
        retained,
    })
    .delegate(table)
    .await?
    {
        return Ok(());
    }
    let tag = new_tag(table, snapshot, retained)?;
    // Also beforehand, so that a crash seldom leaves a tag whose files are gone.
    check_still_held(table, "", snapshot).await?;
    table.tags().create(name, &tag).await?;
    if let Err(error) = check_still_held(table, name, snapshot).await {
        table.tags().delete(name).await?;
        return Err(error);
    }
    Ok(())
}

pub async fn replace_tag(
    table: &Table,
    name: &str,
    snapshot: &Snapshot,
    retained: Option<Duration>,
) -> Result<()> {
    let (old, new) = (
        table.tags().get(name).await?,
        new_tag(table, snapshot, retained)?,
    );
    table.tags().put(name, &new).await?;
    if old.snapshot.is_same_commit(snapshot) {
        return Ok(());
    }
    if let Err(error) = check_still_held(table, name, snapshot).await {
        table.tags().put(name, &old).await?;
        return Err(error);
    }
    release_tagged(table, old.snapshot).await
}

pub async fn rename_tag(table: &Table, name: &str, new_name: &str) -> Result<()> {
    let tag = table.tags().get(name).await?;
    table.tags().create(new_name, &tag).await?;
    table.tags().delete(name).await
}

/// Deletes the tag, and the files that only it needed. False if there is no such tag.
pub async fn delete_tag(table: &Table, name: &str) -> Result<bool> {
    let Some(tag) = table.tags().find(name).await? else {
        return Ok(false);
    };
    if HistoryChange::DeleteTag(name).delegate(table).await? {
        return Ok(true);
    }
    table.tags().delete(name).await?;
    release_tagged(table, tag.snapshot).await?;
    Ok(true)
}

/// Deletes the tags whose time is over, and those made before `older_than_millis`.
pub async fn expire_tags(table: &Table, older_than_millis: Option<i64>) -> Result<Vec<String>> {
    let now = table.environment().now_millis();
    let mut expired = Vec::new();
    for tag in table.tags().all().await? {
        let created = tag
            .value
            .create_time
            .map(|it| it.and_utc().timestamp_millis());
        let end = created.zip(tag.value.time_retained);
        let is_over = end.is_some_and(|(created, kept)| created.saturating_add(millis(kept)) < now);
        let is_old = Some(created.unwrap_or(tag.modified_millis)) < older_than_millis;
        if (is_over || is_old) && delete_tag(table, &tag.name).await? {
            expired.push(tag.name);
        }
    }
    Ok(expired)
}

fn new_tag(table: &Table, snapshot: &Snapshot, retained: Option<Duration>) -> Result<Tag> {
    let time_retained = retained.or(table.options().read(&TAG_DEFAULT_TIME_RETAINED)?);
    let now = DateTime::from_timestamp_millis(table.environment().now_millis());
    Ok(Tag {
        snapshot: snapshot.clone(),
        create_time: time_retained.and(now).map(|now| now.naive_utc()),
        time_retained,
    })
}

/// A new tag is sound if its source outlasted its creation: an expiry that comes later sees it.
async fn check_still_held(table: &Table, name: &str, snapshot: &Snapshot) -> Result<()> {
    // A write that a client repeated can bring back a snapshot whose files have expired.
    let list = table.manifests().location(&snapshot.base_manifest_list);
    if is_in_history(table, snapshot).await? && list.exists().await? {
        return Ok(());
    }
    let tags = table.tags().all().await?;
    if (tags.iter()).any(|tag| tag.name != name && tag.value.snapshot.is_same_commit(snapshot)) {
        return Ok(());
    }
    Err(table.snapshots().location(snapshot.id).not_found())
}

async fn release_tagged(table: &Table, snapshot: Snapshot) -> Result<()> {
    match is_in_history(table, &snapshot).await? {
        true => Ok(()),
        false => release(table, [snapshot]).await,
    }
}

pub(super) async fn is_in_history(table: &Table, snapshot: &Snapshot) -> Result<bool> {
    let found = table.snapshots().find(snapshot.id).await?;
    Ok(found.is_some_and(|found| found.is_same_commit(snapshot)))
}

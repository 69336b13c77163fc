//! Takes a table back to an earlier version, or to none.

use paimon_format::Snapshot;

use super::garbage::release;
use super::holders::{self, Reach};
use super::tags::is_in_history;
use super::{
    ORPHAN_AGE, Retention, create_tag, delete_changelogs, delete_tag, expire_snapshots, millis_ago,
    remove_orphans,
};
use crate::commit::{Commit, Overwrite};
use crate::metadata::{HistoryChange, Snapshots, Turn};
use crate::predicate::Predicate;
use crate::storage::StorageError;
use crate::{Error, MAIN_BRANCH, Result, Table};

/// Makes `target`, a snapshot or a tag's copy of one, the latest. Later tags are deleted.
pub async fn rollback(table: &Table, target: &Snapshot) -> Result<()> {
    if HistoryChange::Rollback(target).delegate(table).await? {
        return Ok(());
    }
    // An expiry that runs meanwhile may take the target's snapshot, but not a tag's files.
    let pin = format!("rollback-{}", table.environment().new_uuid());
    create_tag(table, &pin, target, Some(ORPHAN_AGE)).await?;
    let removed = Turn::during(table, remove_after(table, target)).await;
    table.tags().delete(&pin).await?;
    release(table, removed?).await
}

async fn remove_after(table: &Table, target: &Snapshot) -> Result<Vec<Snapshot>> {
    let snapshots = table.snapshots();
    let restore = async || {
        if !is_in_history(table, target).await? {
            if !snapshots.create(target).await? {
                return Err(snapshots
                    .location(target.id)
                    .failed("restore", "its id is in use"));
            }
            snapshots.hint_earliest(target.id).await;
        }
        Ok(())
    };
    restore().await?;
    let mut removed = remove_snapshots(table, target.id + 1).await?;
    restore().await?;
    snapshots.hint_latest(target.id).await;
    removed.extend(remove_changelogs(table, target.id).await?);
    for tag in table.tags().all().await? {
        if tag.value.snapshot.id > target.id {
            table.tags().delete(&tag.name).await?;
            removed.push(tag.value.snapshot);
        }
    }
    Ok(removed)
}

/// Removes the snapshots from `first` on, with any that are committed meanwhile. The newest goes
/// first, so that the history is whole at every moment.
pub(super) async fn remove_snapshots(table: &Table, first: i64) -> Result<Vec<Snapshot>> {
    let (snapshots, mut removed) = (table.snapshots(), Vec::new());
    loop {
        let (ids, readable) = newest_first(&snapshots, first).await?;
        if ids.is_empty() {
            return Ok(removed);
        }
        snapshots.record_rollback(&readable).await?;
        removed.extend(readable);
        delete_in_order(&snapshots, ids).await?;
        // The old hint would vouch for a stray that takes its id.
        snapshots.forget_latest().await?;
    }
}

pub(super) async fn remove_changelogs(table: &Table, first: i64) -> Result<Vec<Snapshot>> {
    let (ids, readable) = newest_first(&table.changelogs(), first).await?;
    delete_in_order(&table.changelogs(), ids).await?;
    Ok(readable)
}

/// The ids from `first` on, and those of their versions that can be read. The others must go too,
/// since a rollback is the remedy for damage.
pub(super) async fn newest_first(
    history: &Snapshots<'_>,
    first: i64,
) -> Result<(Vec<i64>, Vec<Snapshot>)> {
    let mut ids = history.ids().await?;
    ids.retain(|&id| id >= first);
    ids.reverse();
    let mut readable = Vec::new();
    for &id in &ids {
        match history.find(id).await {
            Err(Error::Storage(StorageError::Undecodable { .. })) => {}
            found => readable.extend(found?),
        }
    }
    Ok((ids, readable))
}

pub(super) async fn delete_in_order(history: &Snapshots<'_>, ids: Vec<i64>) -> Result<()> {
    for &id in &ids {
        history.location(id).delete().await?;
    }
    match ids.is_empty() {
        true => Ok(()),
        false => history.sync().await,
    }
}

/// Empties the table and deletes all of its history: branches, tags, consumers and snapshots.
pub async fn purge(table: &Table) -> Result<()> {
    if table.branch() == MAIN_BRANCH {
        for name in table.branches().folder_names().await? {
            remove_branch(table, &name).await?;
        }
    }
    for name in table.tags().names().await? {
        delete_tag(table, &name).await?;
    }
    for name in table.consumers().names().await? {
        table.consumers().delete(&name).await?;
    }
    let truncate = Commit::new(table, None).overwrite(Overwrite::Matching(Predicate::TRUE));
    truncate.publish(&[]).await?;
    let only_the_latest = Retention {
        min: 1,
        max: 1,
        older_than_millis: i64::MAX,
        limit: u32::MAX,
    };
    let expired = table.snapshots().all().await?;
    expire_snapshots(table, only_the_latest).await?;
    delete_changelogs(table).await?;
    release(table, expired).await?;
    remove_orphans(table, millis_ago(table, ORPHAN_AGE))
        .await
        .map(drop)
}

/// Deletes a branch's folder, and the files that only the branch needed.
pub(super) async fn remove_branch(table: &Table, name: &str) -> Result<()> {
    let branch = table.on_branch(name);
    // A damaged branch must be deletable. Its files are then left as orphans.
    let versions = holders::on_branch(&branch, Reach::Everything).await;
    let folder = branch.branch_location();
    folder.child("schema").delete_folder().await?;
    folder.delete_folder().await?;
    release(table, versions.into_iter().flatten().map(|it| it.snapshot)).await
}

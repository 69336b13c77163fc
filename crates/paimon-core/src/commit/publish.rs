//! Publishes a snapshot, and finds out for certain whether that worked.
//!
//! A store's answer is not enough. A write may land and report a failure, and a retried one may
//! find itself in the way. An id may also be free for the wrong reason: its snapshot has expired,
//! or its parent was rolled back. A snapshot put there is outside the history and is withdrawn.

use paimon_format::Snapshot;

use super::{Backoff, CommitError};
use crate::catalog::CatalogError;
use crate::{Error, Result, Table};

/// How often the store may fail before the outcome counts as unknown.
const MAX_FAILURES: u32 = 8;

/// False if the snapshot is surely not part of the history. Any error leaves that unknown.
pub async fn publish(
    table: &Table,
    parent: Option<&Snapshot>,
    snapshot: &Snapshot,
) -> Result<bool> {
    let mut backoff = Backoff::new(table)?;
    let mut failures = 0;
    table.environment().begin_publication();
    loop {
        let cause = match try_publish(table, parent, snapshot).await {
            Ok(published) => return Ok(published),
            Err(refusal @ Error::Catalog(CatalogError::Refused { .. })) if failures == 0 => {
                return Err(refusal);
            }
            Err(cause) => cause,
        };
        failures += 1;
        if failures == MAX_FAILURES || backoff.wait().await.is_err() {
            return Err(Error::from(CommitError::OutcomeUnknown {
                table: table.name().clone(),
                id: snapshot.id,
                user: snapshot.commit_user.clone(),
                cause: Box::new(cause),
            }));
        }
    }
}

/// Safe to repeat.
async fn try_publish(
    table: &Table,
    parent: Option<&Snapshot>,
    snapshot: &Snapshot,
) -> Result<bool> {
    let snapshots = table.snapshots();
    let created = table.publisher().publish(table, snapshot).await;
    if !matches!(created, Ok(true)) {
        let Some(found) = snapshots.find(snapshot.id).await? else {
            created?;
            let file = snapshots.location(snapshot.id);
            return Err(file.failed("write", "it is said to exist, but cannot be found"));
        };
        if !found.is_same_commit(snapshot) {
            return Ok(false);
        }
    }
    // Snapshots expire oldest first, so while the parent is there its successor's id is in order.
    let parent_now = match parent {
        Some(parent) => snapshots.find(parent.id).await?,
        None => None,
    };
    if parent
        .zip(parent_now)
        .is_some_and(|(a, b)| a.is_same_commit(&b))
    {
        return Ok(true);
    }
    belongs_without_parent(table, snapshot).await
}

/// Decides by the rest of the history about a snapshot whose parent is not there.
async fn belongs_without_parent(table: &Table, snapshot: &Snapshot) -> Result<bool> {
    let snapshots = table.snapshots();
    let ids = snapshots.ids().await?;
    let (id, file) = (snapshot.id, snapshots.location(snapshot.id));
    let next = ids.iter().copied().find(|&other| other > id);
    let belongs = match next {
        Some(next) => match snapshots.get(next).await?.descends_from(snapshot) {
            Some(descends) => descends,
            // Another engine's snapshots name no ancestors, but nothing expires before the first.
            None if id == 1 && next == 2 => true,
            None => return Err(file.failed("confirm", "its neighbours have expired")),
        },
        // After a rollback older snapshots are left; after an expiry none is.
        None => ids == [id],
    };
    if !belongs || next.is_some_and(|next| next > id + 1) {
        let found = snapshots.find(id).await?;
        if found.is_some_and(|found| found.is_same_commit(snapshot)) {
            file.delete().await?;
        }
    }
    Ok(belongs)
}

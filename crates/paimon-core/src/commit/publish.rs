//! Publishes a snapshot, and finds out for certain whether that worked.
//!
//! A store's answer is not enough. A write may land and report a failure, and a retried one may
//! find itself in the way. An id may also be free for the wrong reason: its snapshot has expired,
//! its parent was rolled back, or the table is gone. A snapshot put there is outside the history
//! and is withdrawn.

use paimon_format::Snapshot;

use super::{Backoff, CommitError, Conflict, definition};
use crate::catalog::CatalogError;
use crate::{Error, Result, Table};

/// How often the store may fail before the outcome counts as unknown.
const MAX_FAILURES: u32 = 8;

enum Standing {
    Published,
    /// Published, and others have come after it. A repeated write may have brought it back from
    /// expiry. If it then became the hint, a gap after it would make it pass for the latest.
    Followed,
    /// Not in the history, and its files may be committed again.
    Lost,
    /// Not in the history any more, and the rollback may be deleting its files.
    RolledBack,
    /// If it is not there to be withdrawn, it may have gone along with a renamed table.
    TableGone {
        withdrawn: bool,
    },
}

/// False if another commit came first. Nothing was published after an error either, unless that
/// [leaves the outcome unknown](Error::leaves_outcome_unknown).
pub async fn publish(
    table: &Table,
    parent: Option<&Snapshot>,
    snapshot: &Snapshot,
) -> Result<bool> {
    let mut backoff = Backoff::new(table)?;
    let mut publication = Publication {
        table,
        parent,
        snapshot,
        writes: 0,
    };
    let mut failures = 0;
    table.environment().begin_publication();
    let cause = loop {
        let cause = match publication.try_once().await {
            Ok(Standing::Published) => {
                table.snapshots().hint_latest(snapshot.id).await;
                return Ok(true);
            }
            Ok(Standing::Followed) => return Ok(true),
            Ok(Standing::Lost) => return Ok(false),
            Ok(Standing::RolledBack) => {
                let latest = table.snapshots().latest().await?;
                return Err(Conflict::Unsaved.error(table, latest.as_ref()));
            }
            Ok(Standing::TableGone { withdrawn: true }) => return Err(definition::gone(table)),
            Ok(Standing::TableGone { withdrawn: false }) => {
                let reason = "the table was dropped, renamed or replaced at that moment";
                break table.location().failed("confirm a commit to", reason);
            }
            Err(refusal @ Error::Catalog(CatalogError::Refused { .. })) if failures == 0 => {
                return Err(refusal);
            }
            Err(cause) => cause,
        };
        failures += 1;
        if failures == MAX_FAILURES || backoff.wait().await.is_err() {
            break cause;
        }
    };
    Err(Error::from(CommitError::OutcomeUnknown {
        table: table.name().clone(),
        id: snapshot.id,
        user: snapshot.commit_user.clone(),
        cause: Box::new(cause),
    }))
}

struct Publication<'a> {
    table: &'a Table,
    parent: Option<&'a Snapshot>,
    snapshot: &'a Snapshot,
    /// How many writes of the snapshot may have landed.
    writes: u32,
}

impl Publication<'_> {
    /// Safe to repeat.
    async fn try_once(&mut self) -> Result<Standing> {
        let (table, snapshot) = (self.table, self.snapshot);
        let snapshots = table.snapshots();
        if self.writes > 0
            && snapshots.was_rolled_back(snapshot).await?.0
            && !self.is_there().await?
        {
            return Ok(Standing::RolledBack);
        }
        let created = table.publisher().publish(table, snapshot).await;
        self.writes += u32::from(!matches!(created, Ok(false)));
        // A server refuses an id that has expired, so there need be no rival to find.
        if self.writes == 0 && table.publisher().keeper().is_some() {
            return Ok(Standing::Lost);
        }
        if !matches!(created, Ok(true)) {
            let Some(found) = snapshots.find(snapshot.id).await? else {
                created?;
                let file = snapshots.location(snapshot.id);
                return Err(file.failed("write", "it is said to exist, but cannot be found"));
            };
            if !found.is_same_commit(snapshot) {
                return Ok(Standing::Lost);
            }
        }
        // Snapshots expire oldest first, so while the parent is there its successor's id is in order.
        if let Some(parent) = self.parent
            && let Some(found) = snapshots.find(parent.id).await?
            && found.is_same_commit(parent)
        {
            return Ok(Standing::Published);
        }
        self.standing_without_parent().await
    }

    /// Decides by the rest of the history.
    async fn standing_without_parent(&self) -> Result<Standing> {
        let (snapshots, snapshot, id) = (self.table.snapshots(), self.snapshot, self.snapshot.id);
        let (ids, exists) = futures::try_join!(snapshots.ids(), definition::exists(self.table))?;
        if !exists {
            let withdrawn = self.withdraw().await?;
            return Ok(Standing::TableGone { withdrawn });
        }
        let previous = ids.iter().copied().rfind(|&other| other < id);
        let next = ids.iter().copied().find(|&other| other > id);
        let is_followed = match next {
            Some(next) => snapshots.get(next).await?.descends_from(snapshot),
            None => None,
        };
        let is_there = ids.contains(&id);
        // Expiry leaves no gap, so this is a write to an id that was freed before.
        let is_apart = is_there && next.is_some_and(|next| next > id + 1);
        // Only a local disk has no client that repeats a write by itself.
        let is_only_write = self.writes == 1 && self.table.location().on_disk().is_some();
        let standing = match (is_followed, next) {
            (Some(true), _) => Standing::Followed,
            _ if previous.or(next).is_some() && self.was_rolled_back(previous).await? => {
                Standing::RolledBack
            }
            (Some(false), _) => Standing::Lost,
            (None, None) if is_there => Standing::Published,
            // Another engine's snapshots name no ancestors, but nothing expires before the first.
            (None, Some(2)) if id == 1 => Standing::Followed,
            (None, _) if is_apart && is_only_write => Standing::Lost,
            (None, _) => {
                let file = snapshots.location(id);
                return Err(file.failed("confirm", "its neighbours have expired"));
            }
        };
        if is_apart || !matches!(standing, Standing::Published | Standing::Followed) {
            self.withdraw().await?;
        }
        Ok(standing)
    }

    /// Java records no rollback. But no expiry takes a parent and leaves an older ancestor.
    async fn was_rolled_back(&self, previous: Option<i64>) -> Result<bool> {
        let snapshots = self.table.snapshots();
        let (itself, parent) = snapshots.was_rolled_back(self.snapshot).await?;
        let older = snapshots.find_each(Vec::from_iter(previous)).await?;
        let is_ancestor = |older: &Snapshot| self.snapshot.descends_from(older) == Some(true);
        Ok(itself || parent || older.iter().any(is_ancestor))
    }

    /// False if the snapshot was not there.
    async fn withdraw(&self) -> Result<bool> {
        let is_there = self.is_there().await?;
        if is_there {
            let file = self.table.snapshots().location(self.snapshot.id);
            file.delete().await?;
        }
        Ok(is_there)
    }

    async fn is_there(&self) -> Result<bool> {
        let found = self.table.snapshots().find(self.snapshot.id).await?;
        Ok(found.is_some_and(|found| found.is_same_commit(self.snapshot)))
    }
}

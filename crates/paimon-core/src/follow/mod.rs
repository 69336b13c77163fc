//! Follows a table: its rows at some snapshot, and then the changes of each later commit.
//!
//! A follower never passes over a change in silence. A snapshot that has expired, a rollback and a
//! replaced table are errors, and an overwrite that the options leave out is reported.

mod changes;
mod error;
mod start;

use flink_casts::Zone;
use paimon_format::options::*;
use paimon_format::{CommitKind, Consumer, Field, Snapshot};

pub use changes::Changes;
pub use error::FollowError;
use start::Start;

use crate::maintenance::millis_ago;
use crate::metadata::Schemas;
use crate::scan::{Levels, Version};
use crate::{Result, Table};

/// How far a table has been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub next_snapshot: i64,
    /// The delta manifest list of the snapshot before. Ids come back after a rollback; this doesn't.
    pub after: Option<String>,
}

/// One commit's changes, with any later commits that have none.
#[derive(Debug)]
pub struct Step {
    pub changes: Option<Changes>,
    /// Where to go on once the changes are dealt with.
    pub position: Position,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Follower {
    table: Table,
    /// The rows to begin with, until they have been given out.
    first_rows: Option<Version>,
    position: Position,
    /// Whether the position has been given out.
    is_announced: bool,
    last_snapshot: i64,
    has_ended: bool,
}

/// Whether compactions write what each key was before and is after.
fn has_exact_changelog(table: &Table) -> Result<bool> {
    Ok(matches!(
        table.options().read(&CHANGELOG_PRODUCER)?,
        ChangelogProducer::Lookup | ChangelogProducer::FullCompaction
    ))
}

/// Whether following the table can give anything but inserts.
pub fn may_retract(table: &Table) -> Result<bool> {
    let options = table.options();
    let updates =
        table.schema().has_primary_key() && options.read(&MERGE_ENGINE)? != MergeEngine::FirstRow;
    Ok(updates || options.read(&STREAMING_READ_OVERWRITE)?)
}

/// Records `position` for the table's `consumer-id`, if it has one.
pub async fn acknowledge(table: &Table, next_snapshot: i64) -> Result<()> {
    match table.options().read(&CONSUMER_ID)? {
        Some(name) => (table.consumers().put(&name, &Consumer { next_snapshot })).await,
        None => Ok(()),
    }
}

impl Follower {
    /// `resume` outranks the consumer and the options. Local times are read in `zone`.
    pub async fn start(table: &Table, resume: Option<Position>, zone: Zone) -> Result<Self> {
        start::check(table)?;
        let is_announced = resume.is_some();
        let from = |next_snapshot| Position {
            next_snapshot,
            after: None,
        };
        let (first_rows, position) = match resume {
            Some(position) => (None, position),
            None => match start::choose(table, zone).await? {
                Start::Rows(version) => (Some(version), from(1)),
                Start::Changes(id) => (None, from(id.max(1))),
            },
        };
        let last_snapshot = match table.options().read(&SCAN_BOUNDED_MODE)? {
            BoundedMode::Unbounded => i64::MAX,
            BoundedMode::LatestSnapshot => table.snapshots().latest_id().await?.unwrap_or(0),
        };
        Ok(Self {
            table: table.clone(),
            first_rows,
            position,
            is_announced,
            last_snapshot,
            has_ended: false,
        })
    }

    /// Waits for the next step. `None` once a bound is reached. After an error, or if the wait is
    /// cancelled, the follower must not be used again.
    pub async fn next(&mut self) -> Result<Option<Step>> {
        let interval = self.table.options().read(&CONTINUOUS_DISCOVERY_INTERVAL)?;
        while !self.has_ended {
            let next_look = tokio::time::sleep(interval);
            if let Some(step) = self.look().await? {
                return Ok(Some(step));
            }
            if !self.has_ended {
                next_look.await;
            }
        }
        Ok(None)
    }

    async fn look(&mut self) -> Result<Option<Step>> {
        let (mut changes, mut notes) = (None, Vec::new());
        if let Some(mut version) = self.first_rows.take() {
            if version.snapshot().is_none() && self.last_snapshot > 0 {
                version = self.table.snapshots().earliest().await?.into();
            }
            let Some(snapshot) = version.snapshot().cloned() else {
                (self.first_rows, self.has_ended) = (Some(version), self.last_snapshot == 0);
                return Ok(None);
            };
            self.check_table(&snapshot).await?;
            self.pass(&snapshot);
            // Rows that are yet to be compacted will come as changelog.
            let levels = match self.table.options().read(&CHANGELOG_PRODUCER)? {
                ChangelogProducer::Lookup => Levels::Compacted,
                ChangelogProducer::FullCompaction => Levels::Top,
                ChangelogProducer::None | ChangelogProducer::Input => Levels::All,
            };
            changes = Some(Changes::rows(snapshot, version, levels));
        }
        // Where the follower begins is a step too, so that a restart begins there again.
        while (self.is_announced || self.position.after.is_some())
            && let Some(snapshot) = self.next_snapshot().await?
        {
            let own = Changes::of_commit(&self.table, &snapshot)?;
            if own.is_some() && changes.is_some() {
                break;
            }
            let adds_rows = snapshot.commit_kind == CommitKind::Append;
            if own.is_some() || adds_rows {
                self.check_table(&snapshot).await?;
                self.check_producer(&snapshot).await?;
            } else if snapshot.commit_kind == CommitKind::Overwrite {
                notes.push(format!(
                    "snapshot {} of `{}` is an overwrite, whose changes are left out",
                    snapshot.id,
                    self.table.name()
                ));
            }
            changes = changes.or(own);
            self.pass(&snapshot);
        }
        let is_news = !std::mem::replace(&mut self.is_announced, true);
        Ok(is_news.then(|| Step {
            changes,
            position: self.position.clone(),
            notes,
        }))
    }

    fn pass(&mut self, snapshot: &Snapshot) {
        self.is_announced = false;
        self.position = Position {
            next_snapshot: snapshot.id.saturating_add(1),
            after: Some(snapshot.delta_manifest_list.clone()),
        };
    }

    /// `None` if it is not there or not due yet, or lies beyond a bound.
    async fn next_snapshot(&mut self) -> Result<Option<Snapshot>> {
        let (table, id) = (&self.table, self.position.next_snapshot);
        let (snapshots, name) = (table.snapshots(), table.name().clone());
        // In this order: while a snapshot is there, its successor has not expired.
        let mut next = snapshots.find(id).await?;
        let previous = snapshots.find(id - 1).await?;
        if let Some(previous) = &previous {
            let seen = &previous.delta_manifest_list;
            if self.position.after.get_or_insert_with(|| seen.clone()) != seen {
                return Err(FollowError::Diverged { table: name, id }.into());
            }
        } else if next.is_none() {
            let latest = snapshots.latest_id().await?.unwrap_or(0);
            if latest < id - 1 {
                return Err(FollowError::Diverged { table: name, id }.into());
            }
            if latest >= id && id <= self.last_snapshot {
                next = match snapshots.find(id).await? {
                    None => table.changelogs().find(id).await?,
                    found => found,
                };
                if next.is_none() {
                    return Err(FollowError::Expired { table: name, id }.into());
                }
            }
        }
        let bound = table.options().read(&SCAN_BOUNDED_WATERMARK)?;
        let is_beyond = |it: &Snapshot| bound.is_some() && it.watermark > bound;
        self.has_ended = id > self.last_snapshot || previous.iter().chain(&next).any(is_beyond);
        let delay = table.options().read(&STREAMING_READ_SNAPSHOT_DELAY)?;
        let due = delay.map_or(i64::MAX, |delay| millis_ago(table, delay));
        Ok(next.filter(|next| !self.has_ended && next.time_millis <= due))
    }

    /// Fails if the snapshot belongs to another table of the same name.
    async fn check_table(&self, snapshot: &Snapshot) -> Result<()> {
        let ours = self.table.schema();
        let schemas = Schemas::new(&self.table.branch_location());
        match schemas.get(ours.id).await {
            Ok(stored) if stored.time_millis == ours.time_millis => Ok(()),
            Err(error) if !error.is_not_found() => Err(error),
            _ => {
                let (table, id) = (self.table.name().clone(), snapshot.id);
                Err(FollowError::Diverged { table, id }.into())
            }
        }
    }

    async fn check_producer(&self, snapshot: &Snapshot) -> Result<()> {
        let theirs = self.table.schemas().get(snapshot.schema_id).await?;
        let ours = self.table.schema().options.read(&CHANGELOG_PRODUCER)?;
        if theirs.options.read(&CHANGELOG_PRODUCER)? != ours {
            let (table, id) = (self.table.name().clone(), snapshot.id);
            return Err(FollowError::ProducerChanged { table, id }.into());
        }
        Ok(())
    }
}

/// Fails unless a later schema still has each of the table's `fields`, in the same type.
async fn check_columns(table: &Table, snapshot: &Snapshot, fields: &[Field]) -> Result<()> {
    if snapshot.schema_id <= table.schema().id {
        return Ok(());
    }
    let later = table.schemas().get(snapshot.schema_id).await?;
    let is_changed = |field: &&Field| {
        let (old, new) = (
            table.schema().field_by_id(field.id),
            later.field_by_id(field.id),
        );
        let gains_nulls = |new: &Field| new.data_type.nullable && !field.data_type.nullable;
        old.is_some_and(|old| new.is_none_or(|new| new.kind() != old.kind() || gains_nulls(new)))
    };
    match fields.iter().find(is_changed) {
        Some(field) => Err(FollowError::ColumnChanged {
            table: table.name().clone(),
            column: field.name.clone(),
            id: snapshot.id,
        }
        .into()),
        None => Ok(()),
    }
}

//! Expires snapshots, and the changelogs that outlive them, oldest first.
//!
//! When changelogs are kept for longer, an expired snapshot moves to `changelog/` and leaves some
//! files for later: its changelog, or without a producer its manifests and appended files. That is
//! Java's division too, so either engine can finish what the other began.

use paimon_format::options::{
    CHANGELOG_NUM_RETAINED_MAX, CHANGELOG_NUM_RETAINED_MIN, CHANGELOG_PRODUCER,
    CHANGELOG_TIME_RETAINED, CONSUMER_CHANGELOG_ONLY, ChangelogProducer, SNAPSHOT_EXPIRE_LIMIT,
    SNAPSHOT_NUM_RETAINED_MAX, SNAPSHOT_NUM_RETAINED_MIN, SNAPSHOT_TIME_RETAINED,
};
use paimon_format::{FileSource, ManifestEntry, Snapshot};

use super::garbage::Garbage;
use super::holders::Reach;
use super::tags::is_in_history;
use super::{MaintenanceError, millis_ago};
use crate::commit::note_expiring;
use crate::metadata::Snapshots;
use crate::{Result, Table};

/// What to keep: `min` at least and `max` at most, and between those what is recent.
#[derive(Clone, Copy, Debug)]
pub struct Retention {
    pub min: u32,
    pub max: u32,
    pub older_than_millis: i64,
    /// The most that expire at once.
    pub limit: u32,
}

impl Retention {
    pub fn of_snapshots(table: &Table) -> Result<Self> {
        let options = table.options();
        Ok(Self {
            min: options.read(&SNAPSHOT_NUM_RETAINED_MIN)?,
            max: options.read(&SNAPSHOT_NUM_RETAINED_MAX)?,
            older_than_millis: millis_ago(table, options.read(&SNAPSHOT_TIME_RETAINED)?),
            limit: options.read(&SNAPSHOT_EXPIRE_LIMIT)?,
        })
    }

    pub fn of_changelogs(table: &Table) -> Result<Self> {
        let (options, usual) = (table.options(), Self::of_snapshots(table)?);
        let age = options.read(&CHANGELOG_TIME_RETAINED)?;
        Ok(Self {
            min: (options.read(&CHANGELOG_NUM_RETAINED_MIN)?).unwrap_or(usual.min),
            max: (options.read(&CHANGELOG_NUM_RETAINED_MAX)?).unwrap_or(usual.max),
            older_than_millis: age.map_or(usual.older_than_millis, |age| millis_ago(table, age)),
            limit: usual.limit,
        })
    }

    fn check(self, what: &'static str) -> Result<()> {
        let Self { min, max, .. } = self;
        let remedy = match min {
            0 => "keep a minimum of 1 or more",
            _ if max < min => "lower the minimum too, or raise the maximum",
            _ => return Ok(()),
        };
        let error = MaintenanceError::Retention {
            what,
            min,
            max,
            remedy,
        };
        Err(error.into())
    }

    /// The versions to expire, followed by the first to keep, which is `end` at the latest.
    /// A snapshot is `aged_by_next`: it grows old only from when another has replaced it.
    async fn choose(
        self,
        history: &Snapshots<'_>,
        latest: i64,
        end: i64,
        aged_by_next: bool,
    ) -> Result<Vec<Snapshot>> {
        let Some(earliest) = history.earliest().await? else {
            return Ok(Vec::new());
        };
        let first_kept = |count: u32| latest.saturating_sub(i64::from(count) - 1);
        let end = end.min(first_kept(self.min));
        let end = end.min(earliest.id.saturating_add(self.limit.into()));
        let mut versions = vec![earliest];
        while let Some(last) = versions.last().filter(|last| last.id < end) {
            let is_surplus = last.id < first_kept(self.max);
            if !is_surplus && last.time_millis >= self.older_than_millis {
                break;
            }
            let Some(next) = successor(history, last.id, end).await? else {
                break;
            };
            if !is_surplus && aged_by_next && next.time_millis >= self.older_than_millis {
                break;
            }
            versions.push(next);
        }
        Ok(versions)
    }
}

/// A gap, which damage or a killed writer can leave, must not end all expiry.
async fn successor(history: &Snapshots<'_>, id: i64, end: i64) -> Result<Option<Snapshot>> {
    if let Some(next) = history.find(id + 1).await? {
        return Ok(Some(next));
    }
    let ids = history.ids().await?;
    match ids.iter().find(|&&other| other > id && other <= end) {
        // If it is gone too, another process is ahead of us.
        Some(&next) if ids.contains(&id) => history.find(next).await,
        _ => Ok(None),
    }
}

pub(super) async fn expire_by_options(table: &Table, latest: &Snapshot) -> Result<()> {
    let retention = Retention::of_snapshots(table)?;
    if latest.id > retention.min.into() {
        expire_snapshots_up_to(table, latest.id, retention).await?;
        if keeps_changelogs(table)? {
            expire_changelogs(table, Retention::of_changelogs(table)?).await?;
        }
    }
    Ok(())
}

/// Returns how many snapshots expired. None that a consumer has yet to read does.
pub async fn expire_snapshots(table: &Table, retention: Retention) -> Result<usize> {
    let latest = table.snapshots().latest_id().await?;
    expire_snapshots_up_to(table, latest.unwrap_or(0), retention).await
}

/// How many snapshots the table's options would let go, in however many steps.
pub(crate) async fn due_snapshots(table: &Table) -> Result<usize> {
    let retention = Retention {
        limit: u32::MAX,
        ..Retention::of_snapshots(table)?
    };
    let latest = table.snapshots().latest_id().await?.unwrap_or(0);
    let versions = expiring(table, latest, retention).await?;
    Ok(versions.len().saturating_sub(1))
}

/// Expires those, and the changelogs that are due. Later commits wait for the next call.
pub(crate) async fn expire_due_snapshots(table: &Table) -> Result<usize> {
    let latest = table.snapshots().latest_id().await?.unwrap_or(0);
    let (retention, mut total) = (Retention::of_snapshots(table)?, 0);
    while let count @ 1.. = expire_snapshots_up_to(table, latest, retention).await? {
        total += count;
    }
    if keeps_changelogs(table)? {
        let retention = Retention::of_changelogs(table)?;
        while expire_changelogs(table, retention).await? == retention.limit.max(1) as usize {}
    }
    Ok(total)
}

/// The snapshots to expire, followed by the first to keep.
async fn expiring(table: &Table, latest: i64, retention: Retention) -> Result<Vec<Snapshot>> {
    retention.check("snapshots")?;
    let snapshots = table.snapshots();
    let mut versions = retention.choose(&snapshots, latest, i64::MAX, true).await?;
    if versions.len() > 1
        && !(keeps_changelogs(table)? && table.options().read(&CONSUMER_CHANGELOG_ONLY)?)
    {
        let unread = first_unread(table).await?;
        versions.retain(|snapshot| snapshot.id <= unread);
    }
    Ok(versions)
}

async fn expire_snapshots_up_to(table: &Table, latest: i64, retention: Retention) -> Result<usize> {
    let (snapshots, changelogs) = (table.snapshots(), table.changelogs());
    let versions = expiring(table, latest, retention).await?;
    let keeps_changelogs = keeps_changelogs(table)?;
    let Some((first_kept, expired @ [_, ..])) = versions.split_last() else {
        return Ok(0);
    };
    let deltas_are_changelog =
        keeps_changelogs && table.options().read(&CHANGELOG_PRODUCER)? == ChangelogProducer::None;
    let mut garbage = Garbage::new(table);
    for (snapshot, next) in expired.iter().zip(&versions[1..]) {
        // A late writer has reused an expired id, and may yet commit the same files again.
        if next.id != snapshot.id + 1 || next.descends_from(snapshot) == Some(false) {
            continue;
        }
        if deltas_are_changelog {
            garbage.add_deleted_files(next, is_compacted).await?;
        } else {
            garbage.add_deleted_files(next, |_| true).await?;
            garbage.add_data_manifests(snapshot).await?;
        }
        if !keeps_changelogs {
            garbage.add_changelog(snapshot).await?;
        }
        if (&snapshot.index_manifest, &snapshot.statistics)
            != (&next.index_manifest, &next.statistics)
        {
            garbage.add_indexes(snapshot).await?;
        }
    }
    note_expiring(table, expired).await?;
    if !remove_oldest(table, &versions, keeps_changelogs).await? {
        return Ok(0);
    }
    snapshots.hint_earliest(first_kept.id).await;
    if keeps_changelogs {
        changelogs.hint_latest(first_kept.id - 1).await;
    }
    garbage.collect(Reach::BeforeSnapshots).await?;
    Ok(expired.len())
}

/// Removes all of `versions` but the last. False if a rollback came in between, after which files
/// that seemed to be garbage may be in use again.
async fn remove_oldest(table: &Table, versions: &[Snapshot], as_changelogs: bool) -> Result<bool> {
    let snapshots = table.snapshots();
    // One at a time: commits rely on a snapshot never outliving its successor.
    for (snapshot, next) in versions.iter().zip(versions.iter().skip(1)) {
        if !is_in_history(table, next).await? {
            match is_in_history(table, snapshot).await? {
                true => return Ok(false),
                // Another expiry is ahead of us, but may stop short of where we do.
                false => continue,
            }
        }
        if as_changelogs {
            table.changelogs().create(snapshot).await?;
        }
        if !remove(table, snapshot, next).await? {
            return Ok(false);
        }
        // A repeated write may have brought the parent back, whose writer saw no gap after it.
        if let Some(parent) = snapshots.find(snapshot.id - 1).await?
            && snapshot.descends_from(&parent) == Some(true)
            && is_in_history(table, next).await?
            && !remove(table, &parent, next).await?
        {
            return Ok(false);
        }
    }
    Ok(true)
}

/// False if a rollback had made it the only snapshot just then, so that it was put back.
async fn remove(table: &Table, snapshot: &Snapshot, later: &Snapshot) -> Result<bool> {
    let snapshots = table.snapshots();
    snapshots.location(snapshot.id).delete().await?;
    let was_the_only = !snapshots.location(later.id).exists().await?
        && snapshots.ids().await?.is_empty()
        && !table.schemas().ids().await?.is_empty();
    if was_the_only {
        snapshots.create(snapshot).await?;
    }
    Ok(!was_the_only)
}

/// Returns how many changelogs expired. The counts of `retention` include the live snapshots.
pub async fn expire_changelogs(table: &Table, retention: Retention) -> Result<usize> {
    retention.check("changelogs")?;
    let latest = table.snapshots().latest_id().await?.unwrap_or(0);
    let (changelogs, unread) = (table.changelogs(), first_unread(table).await?);
    let mut versions = retention.choose(&changelogs, latest, unread, false).await?;
    let Some(first_kept) = versions.pop().filter(|_| !versions.is_empty()) else {
        return Ok(0);
    };
    delete(table, &versions).await?;
    changelogs.hint_earliest(first_kept.id).await;
    Ok(versions.len())
}

/// Deletes all changelogs that have outlived their snapshots, except those that consumers need.
pub async fn delete_changelogs(table: &Table) -> Result<usize> {
    let unread = first_unread(table).await?;
    let mut versions = table.changelogs().all().await?;
    versions.retain(|changelog| changelog.id < unread);
    delete(table, &versions).await?;
    Ok(versions.len())
}

async fn delete(table: &Table, changelogs: &[Snapshot]) -> Result<()> {
    let mut garbage = Garbage::new(table);
    for changelog in changelogs {
        garbage.add_changelog(changelog).await?;
        garbage.add_data_manifests(changelog).await?;
        garbage.add_deleted_files(changelog, |_| true).await?;
    }
    for changelog in changelogs {
        table.changelogs().location(changelog.id).delete().await?;
    }
    garbage.collect(Reach::BeforeChangelogs).await
}

fn is_compacted(entry: &ManifestEntry) -> bool {
    entry.file.file_source == Some(FileSource::Compact)
}

fn keeps_changelogs(table: &Table) -> Result<bool> {
    let options = table.options();
    let more = |changelogs, snapshots| -> Result<bool> {
        Ok(options.read(changelogs)? > Some(options.read(snapshots)?))
    };
    Ok(
        more(&CHANGELOG_NUM_RETAINED_MIN, &SNAPSHOT_NUM_RETAINED_MIN)?
            || more(&CHANGELOG_NUM_RETAINED_MAX, &SNAPSHOT_NUM_RETAINED_MAX)?
            || options.read(&CHANGELOG_TIME_RETAINED)?
                > Some(options.read(&SNAPSHOT_TIME_RETAINED)?),
    )
}

/// The oldest snapshot that some consumer has yet to read.
async fn first_unread(table: &Table) -> Result<i64> {
    let consumers = table.consumers().all().await?;
    let positions = consumers.iter().map(|it| it.value.next_snapshot);
    Ok(positions.min().unwrap_or(i64::MAX))
}

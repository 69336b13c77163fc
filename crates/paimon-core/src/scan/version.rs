//! Turns the `scan.*` and `incremental-*` options into the snapshots to read.

use flink_casts::Zone;
use flink_casts::time::{Moment, parse_timestamp};
use itertools::Itertools;
use paimon_format::options::*;
use paimon_format::{CommitKind, Options, Snapshot};

use super::{ScanError, incremental};
use crate::{Result, Table};

/// What a query reads of a table's history.
#[derive(Clone, Debug)]
pub enum Version {
    Empty,
    Snapshot(Box<Snapshot>),
    /// Those files of a snapshot that were created at or after a time.
    CreatedSince(Box<Snapshot>, i64),
    /// The records that these commits appended, not merged by key.
    Appended(Vec<Snapshot>),
    /// The changelog files of these commits.
    Changelog(Vec<Snapshot>),
    /// What turns the first state into the second.
    Difference(Box<[Snapshot; 2]>),
}

impl From<Option<Snapshot>> for Version {
    fn from(snapshot: Option<Snapshot>) -> Self {
        snapshot.map_or(Self::Empty, Self::from)
    }
}

impl From<Snapshot> for Version {
    fn from(snapshot: Snapshot) -> Self {
        Self::Snapshot(Box::new(snapshot))
    }
}

impl Version {
    /// The version that the table's options ask for. Local times are read in `zone`.
    pub async fn choose(table: &Table, zone: Zone) -> Result<Self> {
        let options = table.options();
        let mode = checked_mode(options)?;
        let snapshots = table.snapshots();
        if let Some(id) = options.read(&SCAN_SNAPSHOT_ID)? {
            Ok(snapshots.get(id).await?.into())
        } else if let Some(name) = options.read(&SCAN_TAG_NAME)? {
            Ok(table.tags().get(&name).await?.snapshot.into())
        } else if let Some(version) = options.read(&SCAN_VERSION)? {
            Ok(named(table, &version).await?.into())
        } else if let Some(watermark) = options.read(&SCAN_WATERMARK)? {
            Ok(at_watermark(table, watermark).await?.into())
        } else if let Some(millis) = options.read(&SCAN_TIMESTAMP_MILLIS)? {
            Ok(at_time(table, millis, zone).await?.into())
        } else if let Some(text) = options.read(&SCAN_TIMESTAMP)? {
            let expected = "a date and time, such as '2024-03-01 12:00:00'";
            let millis = local_millis(&text, zone);
            let millis = millis.ok_or_else(|| SCAN_TIMESTAMP.invalid(text, expected))?;
            Ok(at_time(table, millis, zone).await?.into())
        } else if let Some(millis) = options.read(&SCAN_FILE_CREATION_TIME_MILLIS)? {
            created_since(table, millis).await
        } else if let Some(millis) = options.read(&SCAN_CREATION_TIME_MILLIS)? {
            match snapshots.around(&|s| s.time_millis < millis).await? {
                (Some(_), Some(first_after)) => Ok(first_after.into()),
                _ => created_since(table, millis).await,
            }
        } else if let Some(changes) = incremental::choose(table, mode, zone).await? {
            Ok(changes)
        } else if mode == ScanMode::CompactedFull {
            Ok(last_compacted(table).await?.into())
        } else {
            Ok(snapshots.latest().await?.into())
        }
    }

    /// The option, if any is set, that asks for another version than the latest.
    pub fn chosen_by(options: &Options) -> Option<&'static str> {
        let mut selectors = selectors(options).into_iter();
        selectors.find_map(|(key, is_set, _)| is_set.then_some(key))
    }

    /// The newest snapshot that the read touches.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        match self {
            Self::Empty => None,
            Self::Snapshot(snapshot) | Self::CreatedSince(snapshot, _) => Some(snapshot),
            Self::Appended(commits) | Self::Changelog(commits) => commits.last(),
            Self::Difference(states) => states.last(),
        }
    }

    /// Whether records are returned as they were written, so that a key may repeat.
    pub fn is_log(&self) -> bool {
        matches!(self, Self::Appended(_) | Self::Changelog(_))
    }
}

/// The options that choose a version, each with whether it is set and the scan modes that it fits.
fn selectors(options: &Options) -> [(&'static str, bool, &'static [ScanMode]); 11] {
    use ScanMode::*;
    macro_rules! selectors {
        ($($option:ident => $($mode:ident)|+,)*) => {
            [$(($option.key(), options.is_set(&$option), &[$($mode),+][..])),*]
        };
    }
    selectors! {
        SCAN_SNAPSHOT_ID => FromSnapshot | FromSnapshotFull,
        SCAN_TAG_NAME => FromSnapshot,
        SCAN_VERSION => FromSnapshot,
        SCAN_WATERMARK => FromSnapshot,
        SCAN_TIMESTAMP_MILLIS => FromTimestamp,
        SCAN_TIMESTAMP => FromTimestamp,
        SCAN_FILE_CREATION_TIME_MILLIS => FromFileCreationTime,
        SCAN_CREATION_TIME_MILLIS => FromCreationTimestamp,
        INCREMENTAL_BETWEEN => Incremental,
        INCREMENTAL_BETWEEN_TIMESTAMP => Incremental,
        INCREMENTAL_TO_AUTO_TAG => Incremental,
    }
}

/// The scan mode, once it is known to agree with the one option that chooses a version.
pub(crate) fn checked_mode(options: &Options) -> Result<ScanMode> {
    use ScanMode::Default;
    let selectors = selectors(options);
    let mode = options.read(&SCAN_MODE)?;
    let of_mode = selectors.iter().filter(|(.., modes)| modes.contains(&mode));
    let keys = of_mode.map(|(key, ..)| format!("'{key}'")).join(", ");
    let error = match selectors.iter().filter(|(_, set, _)| *set).collect_vec()[..] {
        [&(first, ..), &(second, ..), ..] => ScanError::TwoVersions { first, second },
        [&(key, _, modes)] if mode != Default && !modes.contains(&mode) => {
            let mode = mode.to_string();
            ScanError::WrongMode { mode, key }
        }
        [] if !keys.is_empty() => {
            let mode = mode.to_string();
            ScanError::IncompleteMode { mode, keys }
        }
        _ => return Ok(mode),
    };
    Err(error.into())
}

pub(crate) fn local_millis(text: &str, zone: Zone) -> Option<i64> {
    parse_timestamp(text.trim())?.to_instant(zone).to_units(3)
}

async fn named(table: &Table, version: &str) -> Result<Snapshot> {
    if table.tags().find(version).await?.is_none() {
        if let Some(Ok(watermark)) = version.strip_prefix("watermark-").map(str::parse) {
            return at_watermark(table, watermark).await;
        }
        if let Ok(id) = version.parse() {
            return table.snapshots().get(id).await;
        }
    }
    Ok(table.tags().get(version).await?.snapshot)
}

async fn at_watermark(table: &Table, requested: i64) -> Result<Snapshot> {
    let snapshots = table.snapshots();
    if let Some(snapshot) = snapshots.at_or_after_watermark(requested).await? {
        return Ok(snapshot);
    }
    let latest = match snapshots.require_latest().await?.known_watermark() {
        Some(watermark) => format!("the latest watermark is {watermark}"),
        None => "its snapshots have no watermarks".into(),
    };
    let table = table.name().clone();
    Err(ScanError::WatermarkNotReached {
        table,
        requested,
        latest,
    }
    .into())
}

async fn at_time(table: &Table, millis: i64, zone: Zone) -> Result<Snapshot> {
    let snapshots = table.snapshots();
    let spell = |millis| match Moment::from_units(millis, 3).to_local(zone).to_calendar() {
        Some(time) => time.to_string(),
        None => format!("{millis} ms"),
    };
    match snapshots.around(&|s| s.time_millis <= millis).await? {
        (Some(snapshot), _) => Ok(snapshot),
        (None, later) => {
            let earliest = match later {
                Some(earliest) => earliest,
                None => snapshots.require_latest().await?,
            };
            let error = ScanError::TooEarly {
                table: table.name().clone(),
                requested: spell(millis),
                earliest: earliest.id,
                earliest_time: spell(earliest.time_millis),
            };
            Err(error.into())
        }
    }
}

async fn created_since(table: &Table, millis: i64) -> Result<Version> {
    let latest = table.snapshots().latest().await?;
    Ok(latest.map_or(Version::Empty, |latest| {
        Version::CreatedSince(latest.into(), millis)
    }))
}

/// The newest compaction, or the latest snapshot if there was none. Where every n-th commit
/// compacts fully, only those count.
async fn last_compacted(table: &Table) -> Result<Option<Snapshot>> {
    let snapshots = table.snapshots();
    let period = table.options().read(&FULL_COMPACTION_DELTA_COMMITS)?;
    let period = i64::from(period.unwrap_or(1).max(1));
    let is_full = |commit: i64| commit == i64::MAX || commit % period == 0;
    for id in snapshots.ids().await?.into_iter().rev() {
        let snapshot = snapshots.find(id).await?;
        let wanted =
            |s: &Snapshot| s.commit_kind == CommitKind::Compact && is_full(s.commit_identifier);
        if snapshot.as_ref().is_some_and(wanted) {
            return Ok(snapshot);
        }
    }
    snapshots.latest().await
}

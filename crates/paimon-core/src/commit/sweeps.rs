//! Keeps a commit from naming files that a search for orphans is deleting.
//!
//! A running writer's files look like orphans. So a *sweep* of recent files first commits a snapshot
//! that tells up to which time it deletes. A writer that commits before that snapshot has its files
//! spared, and one that comes after it writes them anew.

use paimon_format::Snapshot;

use super::Commit;
use super::step::Step;
use crate::{Result, Table};

/// Each snapshot passes this on to the next.
const SWEPT_BEFORE: &str = "paimon-sql.orphans-before";
/// How much older than its writer says a store may date a file.
const DATING_MARGIN_MILLIS: i64 = 3_600_000;

/// Tells the branch's writers that unnamed files from before a time are about to be deleted.
pub async fn announce_sweep(table: &Table, before_millis: i64) -> Result<()> {
    let commit = Commit::new(table, None).property(SWEPT_BEFORE, before_millis.to_string());
    commit.publish_empty().await.map(drop)
}

pub(super) fn inherit(snapshot: &mut Snapshot, parent: &Snapshot) {
    let (own, inherited) = (swept_before(Some(snapshot)), swept_before(Some(parent)));
    // Each sweep raises it, so that writers notice one that follows another.
    let inherited = inherited.map(|it| it.saturating_add(own.is_some().into()));
    if let Some(millis) = own.max(inherited) {
        let properties = snapshot.properties.get_or_insert_default();
        properties.insert(SWEPT_BEFORE.into(), millis.to_string());
    }
}

pub(crate) fn swept_between(base: Option<&Snapshot>, latest: Option<&Snapshot>) -> bool {
    swept_before(latest) > swept_before(base)
}

/// Whether a sweep since `base` may delete files that `step` adds.
pub(super) fn endanger(base: Option<&Snapshot>, latest: Option<&Snapshot>, step: &Step) -> bool {
    let safe_from = swept_before(latest).map(|it| it.saturating_add(DATING_MARGIN_MILLIS));
    let mut changes = step.buckets.iter().map(|bucket| bucket.files);
    swept_between(base, latest)
        && changes.any(|files| {
            let mut written = files.added.iter().chain(&files.changelog);
            !files.added_indexes.is_empty() || written.any(|it| it.creation_time_millis < safe_from)
        })
}

fn swept_before(snapshot: Option<&Snapshot>) -> Option<i64> {
    snapshot?.property(SWEPT_BEFORE)?.parse().ok()
}

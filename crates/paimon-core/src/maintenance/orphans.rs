//! Finds the files that failed or killed writers left behind.
//!
//! A running writer's files look just the same. So only old ones count by default, and writers are
//! told before younger ones are deleted.

use std::collections::HashSet;
use std::time::Duration;

use super::garbage::Garbage;
use super::holders::Reach;
use super::{MaintenanceError, millis_ago};
use crate::commit::{announce_sweep, check_writable};
use crate::storage::{FileInfo, Location};
use crate::{MAIN_BRANCH, Result, Table};

/// How old a file must be, by default, to count as an orphan.
pub const ORPHAN_AGE: Duration = Duration::from_hours(24);

/// The files in the table's own folders that are older than a time and that no snapshot, tag or
/// changelog of any branch needs.
pub async fn find_orphans(table: &Table, older_than_millis: i64) -> Result<Vec<FileInfo>> {
    if older_than_millis > table.environment().now_millis() {
        return Err(MaintenanceError::FutureOrphans.into());
    }
    let mut files = table.location().list_all().await?;
    files.retain(|file| file.modified_millis < older_than_millis);
    unused_among(table, files).await
}

/// Deletes what [`find_orphans`] finds, and returns that.
pub async fn remove_orphans(table: &Table, older_than_millis: i64) -> Result<Vec<FileInfo>> {
    let mut orphans = find_orphans(table, older_than_millis).await?;
    if !orphans.is_empty() && older_than_millis > millis_ago(table, ORPHAN_AGE) {
        let others = table.branches().all().await?.into_iter().map(|it| it.name);
        for name in Vec::from_iter(others.chain([MAIN_BRANCH.into()])) {
            let branch = table.branches().open(&name).await?;
            if check_writable(&branch).is_ok() {
                announce_sweep(&branch, older_than_millis).await?;
            }
        }
        orphans = unused_among(table, orphans).await?;
    }
    let files = Vec::from_iter(orphans.iter().map(|file| file.location.clone()));
    Location::delete_all(files).await?;
    Ok(orphans)
}

async fn unused_among(table: &Table, mut files: Vec<FileInfo>) -> Result<Vec<FileInfo>> {
    let root = table.location().to_string();
    let mut garbage = Garbage::new(table);
    for FileInfo { location, .. } in &files {
        let path = location.to_string();
        if let Some(name) = path.strip_prefix(&root).and_then(owner_name) {
            garbage.add_unknown(name, location.clone());
        }
    }
    let unused = garbage.unused(Reach::Everything).await?;
    let unused: HashSet<_> = unused.iter().map(ToString::to_string).collect();
    files.retain(|file| unused.contains(&file.location.to_string()));
    files.sort_by_cached_key(|file| file.location.to_string());
    Ok(files)
}

/// The name by which metadata would refer to the file at a path in the table, if it is in a
/// place that is ours to clean.
fn owner_name(path: &str) -> Option<&str> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    let (name, is_cleaned) = match parts.as_slice() {
        // Java's blob packs are named by other files, not by manifests.
        [.., name] if name.contains(".managed.blob") => (name, false),
        ["manifest" | "index" | "statistics", name] => (name, true),
        ["snapshot" | "changelog", name] | ["branch", _, "snapshot" | "changelog", name] => {
            (name, name.starts_with('.') && name.ends_with(".tmp"))
        }
        [.., folder, name] => {
            let number = folder.strip_prefix("bucket-")?;
            (name, number == "postpone" || number.parse::<i32>().is_ok())
        }
        _ => return None,
    };
    // Hadoop's checksum of a file goes with that file.
    let checksummed = name
        .strip_prefix('.')
        .and_then(|it| it.strip_suffix(".crc"));
    is_cleaned.then_some(checksummed.unwrap_or(name))
}

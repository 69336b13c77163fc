//! Joins the small files of an append table, and rewrites those with many deleted rows.
//!
//! A bucketed table promises the order of its rows, so only neighbours are joined there.

use std::sync::Arc;

use futures::TryStreamExt;
use itertools::Itertools;
use paimon_format::options::{
    CLUSTERING_INCREMENTAL, COMPACTION_DELETE_RATIO_THRESHOLD, COMPACTION_FORCE_REWRITE_ALL_FILES,
    COMPACTION_MIN_FILE_NUM,
};
use paimon_format::{BucketMode, DataFileMeta, FileSource};

use super::Effort;
use super::bucket::{Bucket, Files};
use crate::data_file::{FileRead, FileWrite, RollingWriter};
use crate::tasks::ahead;
use crate::{BatchStream, Result};

/// Java's batch jobs never compact a table without buckets, so a short script takes the same
/// snapshots here as there.
const UNAWARE_MIN_FILES: usize = 20;
/// A file of this size costs less to rewrite than to keep apart.
const TINY_FILE_SIZE: u64 = 1 << 20;

pub(super) async fn compact(bucket: &mut Bucket, effort: Effort) -> Result<()> {
    // Joining clustered files would undo their order.
    if bucket.table.options().read(&CLUSTERING_INCREMENTAL)? {
        return Ok(());
    }
    for files in groups(bucket, effort)? {
        bucket.load_vectors(&files).await?;
        let rows = bucket.read(&files, &FileRead::new(bucket.table.schema().fields.clone()));
        replace(bucket, files, ahead(rows), 0).await?;
    }
    Ok(())
}

/// Writes `rows`, which come from `files`, to new files that take their place.
pub(super) async fn replace(
    bucket: &mut Bucket,
    files: Files,
    mut rows: BatchStream,
    level: i32,
) -> Result<()> {
    let write = FileWrite {
        first_sequence_number: files
            .iter()
            .map(|file| file.min_sequence_number)
            .min()
            .unwrap_or(0),
        ..FileWrite::new(level, FileSource::Compact)
    };
    let mut writer = RollingWriter::new(&bucket.table, &bucket.id, write)?;
    while let Some(batch) = rows.try_next().await? {
        writer.write(&batch).await?;
    }
    bucket.replace(files, writer.finish().await?);
    Ok(())
}

/// The sets of files to rewrite together, each in the order of its rows.
pub(super) fn groups(bucket: &Bucket, effort: Effort) -> Result<Vec<Files>> {
    let options = bucket.table.options();
    let unaware = bucket.table.schema().bucket_mode()? == BucketMode::Unaware;
    let (min_files, tolerated_share) = match effort {
        Effort::Full => (2, 0.0),
        Effort::AsNeeded => {
            let patient = unaware && !options.is_set(&COMPACTION_MIN_FILE_NUM);
            let min_files = if patient {
                UNAWARE_MIN_FILES
            } else {
                options.read(&COMPACTION_MIN_FILE_NUM)?
            };
            (
                min_files.max(2),
                options.read(&COMPACTION_DELETE_RATIO_THRESHOLD)?,
            )
        }
    };
    let forced = effort == Effort::Full && options.read(&COMPACTION_FORCE_REWRITE_ALL_FILES)?;
    let is_small = bucket.is_small()?;
    let is_due = |file: &Arc<DataFileMeta>| forced || bucket.deleted_share(file) > tolerated_share;
    let is_candidate = |file: &Arc<DataFileMeta>| is_small(file) || is_due(file);

    let mut files = bucket.files.clone();
    match unaware {
        true => files.retain(is_candidate),
        false => files.sort_by_key(|file| file.min_sequence_number),
    }
    let mut groups = Vec::new();
    for neighbours in files.split(|file| !is_candidate(file)) {
        let joined = match effort {
            Effort::Full => neighbours,
            Effort::AsNeeded => of_like_size(neighbours),
        };
        let joined = if joined.len() >= min_files {
            joined
        } else {
            &[]
        };
        let others = &neighbours[..neighbours.len() - joined.len()];
        groups.extend(
            others
                .iter()
                .filter(|file| is_due(file))
                .map(|file| vec![file.clone()]),
        );
        groups.push(joined.to_vec());
    }
    Ok(groups
        .into_iter()
        .filter(|group| !group.is_empty())
        .collect_vec())
}

/// Leaves out the first files while they outweigh all later ones. Otherwise a file that grows
/// towards the target size would be rewritten for every few small writes.
fn of_like_size(files: &[Arc<DataFileMeta>]) -> &[Arc<DataFileMeta>] {
    let mut later: u64 = files.iter().map(|file| file.file_size).sum();
    let start = files.iter().position(|file| {
        later -= file.file_size;
        file.file_size <= later.max(TINY_FILE_SIZE)
    });
    &files[start.unwrap_or(files.len())..]
}

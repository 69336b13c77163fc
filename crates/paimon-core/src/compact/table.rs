//! Compacts the buckets of a table, several at a time, and commits them as one snapshot.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use itertools::Itertools;
use paimon_format::options::{
    CLUSTERING_HISTORY_PARTITION_IDLE_TO_FULL_SORT, CLUSTERING_HISTORY_PARTITION_LIMIT,
};
use paimon_format::{BinaryRow, BucketId, BucketMode, ManifestEntry, POSTPONE_BUCKET, Snapshot};

use super::job::{BucketJob, Compactors, Goal};
use super::{CompactError, Effort, RowOrder, Sorter, cluster, knowing_schema};
use crate::commit::{
    Backoff, BucketChange, Commit, CommitError, Conflict, check_writable, discard,
};
use crate::merge::top_level;
use crate::predicate::Predicate;
use crate::scan::live_files;
use crate::tasks::in_parallel;
use crate::{Error, Result, Table};

/// What to compact, and how. The default is all of a table.
#[derive(Clone, Debug, Default)]
pub struct TableCompaction {
    pub partitions: Predicate,
    /// Only the partitions that have had no new file for this long.
    pub idle_for: Option<Duration>,
    pub buckets: Option<Vec<RangeInclusive<i32>>>,
    /// As in Java, the default is as needed for incremental clustering, and otherwise full.
    pub effort: Option<Effort>,
    /// Sorts all rows of each partition of an append table.
    pub order: Option<RowOrder>,
}

impl TableCompaction {
    /// Returns the new snapshot, unless there was nothing to do. Postponed rows are left alone.
    pub async fn run(&self, table: &Table, sorter: &Sorter) -> Result<Option<Snapshot>> {
        self.run_on(None, table, sorter).await
    }

    /// As [`Self::run`], but any `others` rewrite the files. This process still commits.
    pub async fn run_on(
        &self,
        others: Option<&dyn Compactors>,
        table: &Table,
        sorter: &Sorter,
    ) -> Result<Option<Snapshot>> {
        check_writable(table)?;
        let mut changes = Vec::new();
        let result = self.publish(others, table, sorter, &mut changes).await;
        if result
            .as_ref()
            .is_err_and(|error| !error.leaves_outcome_unknown())
        {
            discard(table, &changes).await;
        }
        result
    }

    async fn publish(
        &self,
        others: Option<&dyn Compactors>,
        table: &Table,
        sorter: &Sorter,
        changes: &mut Vec<BucketChange>,
    ) -> Result<Option<Snapshot>> {
        let goal = self.goal(table)?;
        let mut base = table.snapshots().latest().await?;
        let mut backoff = Backoff::new(table)?;
        // After a lost race, only the buckets that others changed are compacted again.
        let mut lost: Option<HashSet<BucketId>> = None;
        while let Some(snapshot) = &base {
            let mut chosen = self.choose(table, snapshot, &goal).await?;
            chosen.retain(|(entry, _)| {
                lost.as_ref()
                    .is_none_or(|lost| lost.contains(&entry.bucket))
            });
            let (done, failures): (Vec<_>, Vec<_>) =
                compact(others, table, sorter, snapshot, chosen)
                    .await?
                    .into_iter()
                    .partition_result();
            changes.extend(done.into_iter().filter(|change| !change.compact.is_empty()));
            failures.into_iter().try_for_each(Err)?;
            if changes.is_empty() {
                break;
            }
            changes.sort_by(|a, b| a.bucket.cmp(&b.bucket));
            let (conflicts, latest) = match Commit::new(table, base).publish(changes).await {
                Err(Error::Commit(CommitError::Conflict {
                    conflicts, latest, ..
                })) => (conflicts, latest),
                outcome => return Ok(outcome?.snapshot),
            };
            let stale = changes
                .extract_if(.., |change| {
                    conflicts.contains(&Conflict::Files(change.bucket.clone()))
                        || conflicts.contains(&Conflict::Unsaved)
                })
                .collect_vec();
            discard(table, &stale).await;
            lost = Some(stale.into_iter().map(|change| change.bucket).collect());
            base = latest.map(|latest| *latest);
            backoff.wait().await?;
        }
        Ok(None)
    }

    fn goal(&self, table: &Table) -> Result<Goal> {
        Ok(
            match (
                &self.order,
                cluster::incremental_order(table.schema(), table.options())?,
            ) {
                (Some(order), _) if table.schema().bucket_mode()? == BucketMode::Unaware => {
                    Goal::Sort(order.clone())
                }
                (Some(_), _) => {
                    return Err(CompactError::FixedOrder {
                        table: table.name().clone(),
                    }
                    .into());
                }
                (None, Some(order)) => {
                    Goal::Cluster(self.effort.unwrap_or(Effort::AsNeeded), order)
                }
                (None, None) => Goal::Compact(self.effort.unwrap_or(Effort::Full)),
            },
        )
    }

    /// All files of the buckets to work on.
    async fn choose(
        &self,
        table: &Table,
        snapshot: &Snapshot,
        goal: &Goal,
    ) -> Result<Vec<(ManifestEntry, Goal)>> {
        let mut files = live_files(table, snapshot, &self.partitions).await?;
        if let Some(idle_for) = self.idle_for {
            let idle: HashSet<_> = idle_partitions(table, &files, idle_for).collect();
            files.retain(|entry| idle.contains(&entry.bucket.partition));
        }
        files.retain(
            |ManifestEntry {
                 bucket: BucketId { bucket, .. },
                 ..
             }| {
                *bucket != POSTPONE_BUCKET
                    && self
                        .buckets
                        .as_ref()
                        .is_none_or(|ranges| ranges.iter().any(|range| range.contains(bucket)))
            },
        );
        let mut chosen = Vec::new();
        if let Goal::Cluster(_, order) = goal
            && !self.partitions.is_true()
        {
            let history = history_files(table, snapshot, &files).await?;
            chosen.extend(
                history
                    .into_iter()
                    .map(|entry| (entry, Goal::Cluster(Effort::Full, order.clone()))),
            );
        }
        chosen.extend(files.into_iter().map(|entry| (entry, goal.clone())));
        Ok(chosen)
    }
}

/// The partitions in which none of `files` is younger than `idle_for`, the longest idle first.
fn idle_partitions<'a>(
    table: &Table,
    files: impl IntoIterator<Item = &'a ManifestEntry>,
    idle_for: Duration,
) -> impl Iterator<Item = BinaryRow> {
    let since = i128::from(table.environment().now_millis()) - idle_for.as_millis().cast_signed();
    let times = files.into_iter().map(|entry| {
        (
            entry.bucket.partition.clone(),
            entry.file.creation_time_millis.unwrap_or(0),
        )
    });
    let newest = times
        .into_grouping_map()
        .max()
        .into_iter()
        .map(|(partition, time)| (time, partition))
        .sorted();
    newest
        .take_while(move |(time, _)| i128::from(*time) <= since)
        .map(|(_, partition)| partition)
}

/// The files of the idle partitions that are not fully clustered, and not among those `chosen`.
async fn history_files(
    table: &Table,
    snapshot: &Snapshot,
    chosen: &[ManifestEntry],
) -> Result<Vec<ManifestEntry>> {
    let Some(idle_for) = table
        .options()
        .read(&CLUSTERING_HISTORY_PARTITION_IDLE_TO_FULL_SORT)?
    else {
        return Ok(Vec::new());
    };
    let (top, limit) = (
        top_level(table.options())?,
        table.options().read(&CLUSTERING_HISTORY_PARTITION_LIMIT)?,
    );
    let chosen: HashSet<_> = chosen.iter().map(|entry| &entry.bucket.partition).collect();
    let mut files = live_files(table, snapshot, &Predicate::TRUE).await?;
    let unsorted = files
        .iter()
        .filter(|entry| entry.file.level < top && !chosen.contains(&entry.bucket.partition));
    let idle: HashSet<_> = idle_partitions(table, unsorted, idle_for)
        .take(limit)
        .collect();
    files.retain(|entry| idle.contains(&entry.bucket.partition));
    Ok(files)
}

/// The outcome for each bucket. One that fails does not stop the others, whose files would be lost.
async fn compact(
    others: Option<&dyn Compactors>,
    table: &Table,
    sorter: &Sorter,
    snapshot: &Snapshot,
    chosen: Vec<(ManifestEntry, Goal)>,
) -> Result<Vec<Result<BucketChange>>> {
    let table = &knowing_schema(table, snapshot.schema_id).await?;
    let indexes = table.manifests().index_entries(snapshot).await?;
    let indexes: HashMap<_, _> = indexes
        .iter()
        .map(|entry| (&entry.bucket, entry.file.clone()))
        .into_group_map();
    let mut jobs = BTreeMap::new();
    for (entry, goal) in chosen {
        let job = jobs.entry(entry.bucket).or_insert_with_key(|id| BucketJob {
            id: id.clone(),
            total_buckets: entry.total_buckets,
            files: Vec::new(),
            indexes: indexes.get(id).cloned().unwrap_or_default(),
            goal,
        });
        job.files.push(entry.file);
    }
    let jobs = Vec::from_iter(jobs.into_values());
    if let Some(others) = others {
        return Ok(others.run(table, jobs).await?.into_iter().map(Ok).collect());
    }
    let mut runs = Vec::new();
    for job in jobs {
        let run = job.run(table.clone(), sorter.clone());
        runs.push(async move { Ok(run.await) });
    }
    in_parallel(runs).await
}

//! Flushes and compacts a statement's buckets, commits them, and repairs what a race has spoiled.
//!
//! Sequence numbers and buckets are inside the files, so trying the commit again is not always
//! enough. A bucket in which another writer has used our numbers is written again with higher
//! ones. If another writer has put one of our keys elsewhere, all rows are routed again.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::TryStreamExt;
use paimon_format::{BucketId, Snapshot};

use super::dynamic::DynamicIndex;
use super::flush::Flush;
use super::lane::{Collected, Lane, Part};
use super::rebucket::as_compaction;
use super::routing::Buckets;
use super::stored::{Stored, partitions_of};
use super::{TableWrite, WriteError, WriteKind, cross_partition, kept_indexes, row_deletes};
use crate::commit::{
    Backoff, BucketChange, Commit, CommitError, Committed, Conflict, FileChanges, Overwrite,
    Partitions, discard, swept_between,
};
use crate::predicate::Predicate;
use crate::tasks::in_parallel;
use crate::{Error, Result};

#[derive(Debug, Default)]
pub struct Written {
    /// The newest snapshot that was published. There is none if nothing changed.
    pub snapshot: Option<Snapshot>,
    /// Whether queries won't show the rows until the table is compacted.
    pub awaits_compaction: bool,
    /// Why the rows were committed without their compaction, if not for a lost race.
    pub compaction_failure: Option<Error>,
}

impl TableWrite {
    /// Commits the rows of `lanes`, of which the later have the later rows.
    pub async fn commit(self: &Arc<Self>, lanes: Vec<Lane>) -> Result<Written> {
        let committed = async { Publisher::new(self, lanes).await?.run().await };
        let written = committed.await;
        if written.is_err() {
            self.abort().await;
        }
        written
    }

    pub(super) async fn hand_over(
        &self,
        commit: &Commit,
        changes: &[BucketChange],
    ) -> Result<Committed> {
        let files = self.uncommitted.release();
        let result = commit.publish(changes).await;
        if result
            .as_ref()
            .is_err_and(|it| !it.leaves_outcome_unknown())
        {
            self.uncommitted.restore(files);
        }
        result
    }
}

pub(super) struct Publisher {
    write: Arc<TableWrite>,
    pub kind: WriteKind,
    base: Option<Snapshot>,
    input: Collected,
    /// The input in other buckets than its lanes chose.
    rerouted: Option<Collected>,
    /// The files of the new rows.
    pub flushed: BTreeMap<BucketId, FileChanges>,
}

impl Publisher {
    pub async fn new(write: &Arc<TableWrite>, lanes: Vec<Lane>) -> Result<Self> {
        Ok(Self {
            write: write.clone(),
            kind: write.kind.clone(),
            base: write.base.clone(),
            input: Collected::from_lanes(lanes).await?,
            rerouted: None,
            flushed: BTreeMap::new(),
        })
    }

    /// Gives what must be repaired before the first try.
    pub async fn begin(&mut self) -> Result<Vec<Conflict>> {
        let write = self.write.clone();
        self.check_columns_are_known().await?;
        let mut conflicts = Vec::new();
        if matches!(write.router.buckets, Buckets::CrossPartition) {
            if let WriteKind::Overwrite(replaced @ Overwrite::Written) = &mut self.kind {
                *replaced =
                    Overwrite::Partitions(cross_partition::partitions(&write, &self.input).await?);
            }
            // Its rows have yet to be routed.
            conflicts.push(Conflict::Rows);
        }
        Ok(conflicts)
    }

    async fn run(mut self) -> Result<Written> {
        let write = self.write.clone();
        let mut conflicts = self.begin().await?;
        let mut backoff = Backoff::insisting(&write.table)?;
        let mut raced = false;
        loop {
            // After a lost race the compaction waits, so that the next try comes sooner.
            let compacts = !raced || matches!(self.kind, WriteKind::Overwrite(_));
            raced = true;
            let prepared = async {
                self.repair(&conflicts).await?;
                self.changes(compacts).await
            };
            let changes = match prepared.await {
                Ok(changes) => changes,
                Err(error) => {
                    conflicts = self.leave_vanished_base(error).await?;
                    backoff.wait().await?;
                    continue;
                }
            };
            let mut outcome = self.publish(&changes).await;
            if self.is_worth_asking_again(&outcome) {
                backoff.wait().await?;
                // A repair is wasted unless it starts from the table as it is after the wait.
                outcome = self.publish(&changes).await;
            }
            match outcome {
                Ok(committed) => return write.conclude(committed, &changes, compacts).await,
                Err(Error::Commit(CommitError::Conflict {
                    conflicts: found,
                    latest,
                    ..
                })) if found.iter().all(|it| self.can_repair(it)) => {
                    if found.contains(&Conflict::Unsaved) {
                        backoff.wait().await?;
                    }
                    self.discard_derived_files(changes).await;
                    (self.base, conflicts) = (latest.map(|latest| *latest), found);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Rows that were read by an older schema than their snapshot's lack the newer columns.
    pub async fn check_columns_are_known(&self) -> Result<()> {
        let (table, base) = (&self.write.table, self.base.as_ref());
        let schema_id = base.map_or(0, |base| base.schema_id);
        if schema_id <= table.schema().id || self.kind.ignores_stored_rows() {
            return Ok(());
        }
        // If that schema is lost, running again would not help.
        table.schemas().get(schema_id).await?;
        Err(Conflict::Rows.error(table, base))
    }

    /// Files that a rollback may be deleting must never be offered again.
    fn is_worth_asking_again(&self, outcome: &Result<Committed>) -> bool {
        let Err(Error::Commit(CommitError::Conflict { conflicts, .. })) = outcome else {
            return false;
        };
        (conflicts.iter()).all(|it| self.can_repair(it) && *it != Conflict::Unsaved)
    }

    /// Moves on to the latest snapshot if `error` may be due to an expiry or a rollback of the base.
    /// Gives what must then be repaired, since it is unknown what happened in between.
    async fn leave_vanished_base(&mut self, error: Error) -> Result<Vec<Conflict>> {
        let (table, base) = (&self.write.table, self.base.as_ref());
        if !error.is_not_found() {
            return Err(error);
        }
        let latest = table.snapshots().latest_unless(base).await?.ok_or(error)?;
        if !self.can_repair(&Conflict::Rows) {
            return Err(Conflict::Rows.error(table, Some(&latest)));
        }
        let mut conflicts = vec![Conflict::Rows];
        conflicts.extend(swept_between(base, Some(&latest)).then_some(Conflict::Unsaved));
        self.base = Some(latest);
        Ok(conflicts)
    }

    fn rows(&self) -> &Collected {
        self.rerouted.as_ref().unwrap_or(&self.input)
    }

    /// Not so if some went straight to their files.
    fn holds_all_rows(&self) -> bool {
        let mut parts = self.input.buckets.values().flat_map(|parts| parts.iter());
        !parts.any(|part| matches!(part, Part::Written(_)))
    }

    async fn stored(&self, partitions: &Partitions) -> Result<Stored> {
        Stored::load(
            &self.write.table,
            self.base.as_ref(),
            &self.kind,
            partitions,
        )
        .await
    }

    pub async fn changes(&mut self, compacts: bool) -> Result<Vec<BucketChange>> {
        let write = self.write.clone();
        let stored = match self.input.deletions.is_empty() {
            true => {
                self.stored(&partitions_of(self.rows().buckets.keys()))
                    .await?
            }
            false => self.stored(&Partitions::ALL).await?,
        };
        self.flush(&stored).await?;
        let mut appended = row_deletes::apply(&write, &stored, &self.input.deletions).await?;
        for (bucket, files) in &self.flushed {
            let changes = appended.entry(bucket.clone()).or_default();
            changes.added.extend(files.added.iter().cloned());
            changes.changelog.clone_from(&files.changelog);
            if let Buckets::Dynamic { index, .. } = &write.router.buckets {
                let index = index.lock().await.write(bucket).await?;
                write.uncommitted.track(bucket, &index);
                changes.added_indexes = index.added_indexes;
                changes.removed_indexes = index.removed_indexes;
            }
        }
        let changes = appended.into_iter().map(|(bucket, append)| BucketChange {
            total_buckets: write.router.total_buckets(&bucket.partition),
            bucket,
            append,
            compact: FileChanges::default(),
        });
        match compacts {
            true => write.compacted(changes.collect(), &stored).await,
            false => Ok(changes.collect()),
        }
    }

    /// Writes the buckets that have no files yet.
    async fn flush(&mut self, stored: &Stored) -> Result<()> {
        let mut jobs = Vec::new();
        for (bucket, parts) in &self.rows().buckets {
            if !self.flushed.contains_key(bucket) {
                let flush = Flush {
                    write: self.write.clone(),
                    buffer: self.rows().buffer.clone(),
                    bucket: bucket.clone(),
                    parts: parts.clone(),
                    stored: stored.bucket(bucket),
                    first_sequence_number: stored.next_sequence_number(bucket),
                };
                jobs.push(async move { Ok((flush.bucket.clone(), flush.run().await?)) });
            }
        }
        self.flushed.extend(in_parallel(jobs).await?);
        Ok(())
    }

    pub async fn publish(&self, changes: &[BucketChange]) -> Result<Committed> {
        let table = &self.write.table;
        let mut commit = Commit::new(table, self.base.clone());
        if let Some(stamp) = self.write.stamp.get() {
            commit = commit.stamped(stamp.clone());
        }
        match &self.kind {
            WriteKind::Insert => {}
            WriteKind::Overwrite(replaced) => commit = commit.overwrite(replaced.clone()),
            WriteKind::Change => {
                let touched = partitions_of(changes.iter().map(|change| &change.bucket));
                let fields = table.schema().partition_fields();
                commit = commit.if_unchanged(touched.bounding_predicate(&fields)?);
            }
            WriteKind::Rewrite(read) => {
                let replaced = Overwrite::Matching(read.clone());
                commit = commit.overwrite(replaced).if_unchanged(read.clone());
            }
            WriteKind::Placement(postponed) => {
                let (changes, needless) = as_compaction(changes, postponed);
                let committed = self.write.hand_over(&commit, &changes).await?;
                discard(table, &needless).await;
                return Ok(committed);
            }
        }
        if matches!(self.write.router.buckets, Buckets::CrossPartition) {
            commit = commit.if_unchanged(Predicate::TRUE);
        }
        self.write.hand_over(&commit, changes).await
    }

    fn can_repair(&self, conflict: &Conflict) -> bool {
        match conflict {
            Conflict::Sequence(_) | Conflict::HashIndex(_) => true,
            // Rows that were not computed from the table only need to be routed again.
            Conflict::Rows | Conflict::Unsaved => self.kind.ignores_stored_rows(),
            Conflict::Files(_) => false,
        }
    }

    /// Removes what the next try makes anew: all but the files of the new rows.
    async fn discard_derived_files(&self, changes: Vec<BucketChange>) {
        for change in changes {
            let indexes = FileChanges {
                added_indexes: change.append.added_indexes,
                ..FileChanges::default()
            };
            for files in [indexes, change.compact] {
                files.discard(&self.write.table, &change.bucket).await;
            }
        }
    }

    pub async fn repair(&mut self, conflicts: &[Conflict]) -> Result<()> {
        if conflicts.is_empty() {
            return Ok(());
        }
        let write = self.write.clone();
        let table = &write.table;
        let is_unsaved = conflicts.contains(&Conflict::Unsaved);
        if is_unsaved && !self.holds_all_rows() {
            let table = table.name().clone();
            return Err(WriteError::Unsaved { table }.into());
        }
        // An append table's files fit any rows that it has.
        let starts_over =
            is_unsaved || conflicts.contains(&Conflict::Rows) && table.schema().has_primary_key();
        let routes_hold = match &write.router.buckets {
            Buckets::Dynamic { index, .. } => {
                let indexes = kept_indexes(table, self.base.as_ref(), &self.kind).await?;
                let mut index = index.lock().await;
                if starts_over {
                    *index = DynamicIndex::new(table, indexes, &write.budget);
                    false
                } else {
                    index.rebase(indexes).await?
                }
            }
            Buckets::CrossPartition => !starts_over,
            _ => true,
        };
        let is_stale = |bucket: &BucketId| {
            starts_over || !routes_hold || conflicts.contains(&Conflict::Sequence(bucket.clone()))
        };
        let stale = Vec::from_iter(self.flushed.extract_if(.., |bucket, _| is_stale(bucket)));
        for (bucket, files) in stale {
            files.discard(table, &bucket).await;
        }
        match routes_hold {
            true => Ok(()),
            false => self.reroute().await,
        }
    }

    async fn reroute(&mut self) -> Result<()> {
        self.rerouted = None;
        let mut lane = self.write.lane(1)?;
        if matches!(self.write.router.buckets, Buckets::CrossPartition) {
            let (base, kind) = (self.base.as_ref(), &self.kind);
            cross_partition::route(&self.write, base, kind, &self.input, &mut lane).await?;
        } else {
            let mut batches = self.input.replay();
            while let Some(batch) = batches.try_next().await? {
                lane.route(batch).await?;
            }
        }
        self.rerouted = Some(Collected::from_lanes(vec![lane]).await?);
        Ok(())
    }
}

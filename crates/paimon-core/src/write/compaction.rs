//! Compacts the buckets that a write touches: before its commit, or afterwards if it lost a race.

use std::sync::Arc;

use paimon_format::options::WRITE_ONLY;
use paimon_format::{POSTPONE_BUCKET, Snapshot};

use super::routing::Buckets;
use super::stored::{Stored, partitions_of};
use super::{TableWrite, WriteKind, Written};
use crate::Result;
use crate::commit::{Backoff, BucketChange, Commit, Committed};
use crate::compact::{Effort, compact_bucket};
use crate::merge::needs_lookup;
use crate::scan::hides_level_zero;
use crate::tasks::in_parallel;

impl TableWrite {
    /// A placement is itself the compaction that a write-only table waits for.
    fn compacts(&self) -> Result<bool> {
        let placing = matches!(self.kind, WriteKind::Placement(_));
        let postponing = matches!(self.router.buckets, Buckets::Postponed);
        Ok(placing || !(postponing || self.table.options().read(&WRITE_ONLY)?))
    }

    /// The changes, each with the compaction that its bucket needs afterwards.
    pub(super) async fn compacted(
        self: &Arc<Self>,
        changes: Vec<BucketChange>,
        stored: &Stored,
    ) -> Result<Vec<BucketChange>> {
        if !self.compacts()? {
            return Ok(changes);
        }
        let jobs = changes.into_iter().map(|mut change| {
            let (write, live) = (self.clone(), stored.bucket(&change.bucket));
            async move {
                let (id, live) = (&change.bucket, live.after(&change.append));
                let (files, vectors) = (live.files, &live.deletion_vectors);
                let compact = compact_bucket(&write.table, id, files, vectors, Effort::AsNeeded);
                change.compact = compact.await?;
                write.uncommitted.track(&change.bucket, &change.compact);
                Ok(change)
            }
        });
        let mut changes = in_parallel(jobs.collect()).await?;
        changes.sort_by(|left, right| left.bucket.cmp(&right.bucket));
        Ok(changes)
    }

    /// The rows are committed, so no compaction that fails from here on fails the statement.
    pub(super) async fn conclude(
        self: &Arc<Self>,
        committed: Committed,
        changes: &[BucketChange],
        was_compacted: bool,
    ) -> Result<Written> {
        let mut written = Written {
            snapshot: committed.snapshot,
            ..Written::default()
        };
        match committed.lost_compaction {
            Some(error) if !error.is_conflict() => written.compaction_failure = Some(error),
            None if was_compacted || !self.compacts()? => {}
            _ => match self.compact_again(changes).await {
                Ok(snapshot) => written.snapshot = snapshot.or(written.snapshot),
                Err(error) => written.compaction_failure = Some(error),
            },
        }
        let at_level_zero = !self.compacts()? || written.compaction_failure.is_some();
        let hidden = at_level_zero && hides_level_zero(&self.table)?;
        let mut buckets = changes.iter().map(|change| change.bucket.bucket);
        written.awaits_compaction = buckets.any(|bucket| hidden || bucket == POSTPONE_BUCKET);
        Ok(written)
    }

    /// Only where new rows need their lookup is a compaction tried until it gets through.
    async fn compact_again(self: &Arc<Self>, done: &[BucketChange]) -> Result<Option<Snapshot>> {
        let table = &self.table;
        let insists = table.schema().has_primary_key() && needs_lookup(table.options())?;
        let partitions = partitions_of(done.iter().map(|change| &change.bucket));
        let mut backoff = Backoff::insisting(table)?;
        loop {
            let latest = table.snapshots().latest().await?;
            let attempt = async {
                let stored = Stored::load(table, latest.as_ref(), &WriteKind::Insert, &partitions);
                let buckets = done.iter().map(|change| BucketChange {
                    bucket: change.bucket.clone(),
                    total_buckets: change.total_buckets,
                    ..BucketChange::default()
                });
                let changes = self.compacted(buckets.collect(), &stored.await?).await?;
                self.hand_over(&Commit::new(table, latest.clone()), &changes)
                    .await
            };
            let result = attempt.await;
            self.abort().await;
            let error = match result {
                Ok(committed) => return Ok(committed.snapshot),
                Err(error) => error,
            };
            let snapshots = table.snapshots();
            let has_expired =
                error.is_not_found() && snapshots.latest_unless(latest.as_ref()).await?.is_some();
            match error.is_conflict() || has_expired {
                true if insists => backoff.wait().await?,
                true => return Ok(None),
                false => return Err(error),
            }
        }
    }
}

//! The one routine by which a table's files change.
//!
//! A writer computes [`BucketChange`]s on some snapshot, its base. The routine checks that they
//! still fit the latest snapshot, writes manifests, and publishes the next snapshot if its id is
//! still free. If not, it starts over on the winner. What it can't settle alone it reports as a
//! [`Conflict`], with nothing published, and the writer repairs its changes.
//!
//! New rows and their compaction become two snapshots, as streaming readers expect. Once the first
//! is published the commit has succeeded, whatever becomes of the second.

mod backoff;
mod changes;
mod conflict;
mod definition;
mod draft;
mod error;
#[cfg(test)]
pub(crate) mod fixture;
mod manifest_merge;
mod partitions;
mod publish;
mod stamp;
mod step;
mod stream;
#[cfg(test)]
mod stream_tests;
mod sweeps;
#[cfg(test)]
mod tests;
mod writable;

use paimon_format::options::{COMMIT_FORCE_CREATE_SNAPSHOT, COMMIT_USER_PREFIX};
use paimon_format::{CommitKind, Snapshot, TableStatistics};
use tokio::time::Instant;

pub use backoff::Backoff;
pub use changes::{BucketChange, FileChanges, discard};
use conflict::{State, rows_changed};
use draft::Draft;
pub use error::{CommitError, Conflict};
pub(crate) use partitions::Partitions;
pub use publish::publish;
pub use stamp::Stamp;
pub use step::Overwrite;
use step::Step;
use stream::Claim;
pub use stream::last_commit;
pub(crate) use stream::note_expiring;
pub(crate) use sweeps::{announce_sweep, swept_between};
pub use writable::check_writable;

use crate::metadata::{Turn, to_json};
use crate::predicate::Predicate;
use crate::{Error, Result, Table};

#[derive(Clone, Debug)]
pub struct Commit {
    table: Table,
    base: Option<Snapshot>,
    overwrite: Option<Overwrite>,
    unchanged: Option<Partitions>,
    /// The fields of the new snapshots that are the committer's to choose.
    header: Snapshot,
    stamp: Option<Stamp>,
}

#[derive(Debug, Default)]
pub struct Committed {
    /// The newest snapshot that was published. There is none if nothing changed.
    pub snapshot: Option<Snapshot>,
    /// Why the rows were committed without their compaction.
    pub lost_compaction: Option<Error>,
}

impl Commit {
    /// `base` is the snapshot on which the changes were computed, if they depend on one.
    pub fn new(table: &Table, base: Option<Snapshot>) -> Self {
        let prefix = table.options().get(COMMIT_USER_PREFIX.key());
        let prefix = prefix.map(|it| format!("{it}_")).unwrap_or_default();
        Self {
            table: table.clone(),
            base,
            overwrite: None,
            unchanged: None,
            stamp: None,
            header: Snapshot {
                commit_user: format!("{prefix}{}", table.environment().new_uuid()),
                commit_identifier: i64::MAX,
                ..Snapshot::default()
            },
        }
    }

    /// Makes the changes replace whatever some partitions hold when they are published.
    pub fn overwrite(mut self, partitions: Overwrite) -> Self {
        self.overwrite = Some(partitions);
        self
    }

    /// Fails with [`Conflict::Rows`] if the rows of a partition that may match have changed since
    /// the base. A compaction is no change.
    pub fn if_unchanged(mut self, partitions: Predicate) -> Self {
        self.unchanged = Some(Partitions::Matching(partitions));
        self
    }

    /// By default the user is new and the identifier `i64::MAX`, as in Java's batch jobs.
    pub fn user(mut self, user: impl Into<String>, identifier: i64) -> Self {
        self.header.commit_user = user.into();
        self.header.commit_identifier = identifier;
        self
    }

    /// Makes it a job's next commit, which is published even if it changes no file.
    pub fn stamped(mut self, stamp: Stamp) -> Self {
        self.header = stamp.put_on(self.header);
        self.stamp = Some(stamp);
        self
    }

    pub fn property(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        let properties = self.header.properties.get_or_insert_default();
        properties.insert(key.into(), value.into());
        self
    }

    /// After an error the caller still owns the files of `changes`, to repair or to [`discard`].
    pub async fn publish(&self, changes: &[BucketChange]) -> Result<Committed> {
        if let Some(partitions) = &self.overwrite {
            return self.publish_overwrite(changes, partitions).await;
        }
        let (append, compact) = (Step::append(changes), Step::compact(changes));
        let mut committed = Committed::default();
        let is_forced = self.table.options().read(&COMMIT_FORCE_CREATE_SNAPSHOT)?;
        if !append.is_empty() || self.stamp.is_some() || is_forced && compact.is_empty() {
            committed.snapshot = Some(self.publish_step(&append, None).await?);
        }
        if compact.is_empty() {
            return Ok(committed);
        }
        let earlier = committed.snapshot.as_ref().map(|_| &append);
        match self.publish_step(&compact, earlier).await {
            Ok(snapshot) => committed.snapshot = Some(snapshot),
            Err(error) if earlier.is_none() => return Err(error),
            Err(error) => {
                for change in changes.iter().filter(|_| !error.leaves_outcome_unknown()) {
                    change.compact.discard(&self.table, &change.bucket).await;
                }
                committed.lost_compaction = Some(error);
            }
        }
        Ok(committed)
    }

    /// A snapshot that only marks the time.
    pub async fn publish_empty(&self) -> Result<Snapshot> {
        let step = Step::empty(CommitKind::Append);
        self.publish_step(&step, None).await
    }

    /// Rewrites all manifests, without the entries of deleted files.
    pub async fn compact_manifests(&self) -> Result<Snapshot> {
        let step = Step::empty(CommitKind::Compact);
        self.publish_step(&step, None).await
    }

    /// Records what `ANALYZE TABLE` found.
    pub async fn publish_statistics(mut self, statistics: &TableStatistics) -> Result<Snapshot> {
        check_writable(&self.table)?;
        let name = format!("stat-{}-0", self.table.environment().new_uuid());
        let file = self.table.statistics_location(&name);
        file.replace(to_json(&file, statistics)?).await?;
        self.header.statistics = Some(name);
        let step = Step::empty(CommitKind::Analyze);
        self.publish_step(&step, None).await
    }

    /// One snapshot, compaction included, so that no reader finds the partitions empty because
    /// their new rows are still at level 0. It has no changelog.
    async fn publish_overwrite(
        &self,
        changes: &[BucketChange],
        partitions: &Overwrite,
    ) -> Result<Committed> {
        let mut changes = changes.to_vec();
        let mut needless = Vec::new();
        for change in &mut changes {
            let mut files = change.append.then(std::mem::take(&mut change.compact));
            files.changelog = std::mem::take(&mut change.append.changelog);
            needless.push(files);
        }
        let step = Step::overwrite(&self.table, &changes, partitions)?;
        if step.is_empty() && self.stamp.is_none() {
            return Ok(Committed::default());
        }
        let snapshot = Some(self.publish_step(&step, None).await?);
        for (files, change) in needless.iter().zip(&changes) {
            files.discard(&self.table, &change.bucket).await;
        }
        Ok(Committed {
            snapshot,
            lost_compaction: None,
        })
    }

    /// `earlier` is the step of this commit that is published already.
    #[tracing::instrument(name = "commit", level = "debug", skip_all, fields(table = %self.table.name()))]
    async fn publish_step(&self, step: &Step<'_>, earlier: Option<&Step<'_>>) -> Result<Snapshot> {
        let table = &self.table;
        check_writable(table)?;
        table.publisher().check(table).await?;
        let (mut backoff, started) = (Backoff::insisting(table)?, Instant::now());
        let snapshots = table.snapshots();
        loop {
            let latest = match futures::join!(Turn::give_way(table), snapshots.latest()) {
                (false, latest) => latest?,
                (true, _) => snapshots.latest().await?,
            };
            let latest = latest.as_ref();
            if let Some(snapshot) = self.try_step(latest, step, earlier).await? {
                if latest.is_none() {
                    snapshots.hint_earliest(snapshot.id).await;
                }
                let measured = step.measured(earlier, &snapshot, backoff.failures() + 1);
                measured.record(table, started.elapsed());
                Turn::end(table).await;
                return Ok(snapshot);
            }
            if let Some(latest) = latest.filter(|_| Turn::held(table).is_some()) {
                self.check_not_blocked(latest.id + 1).await?;
            }
            backoff.wait().await?;
        }
    }

    /// None if `latest` is not the latest snapshot any more.
    async fn try_step(
        &self,
        latest: Option<&Snapshot>,
        step: &Step<'_>,
        earlier: Option<&Step<'_>>,
    ) -> Result<Option<Snapshot>> {
        let mut prepared = self.prepare(latest, step, earlier).await;
        // A snapshot between the base and the latest may have expired as it was read.
        if prepared.as_ref().is_err_and(Error::is_not_found) && self.is_latest(latest).await? {
            prepared = self.prepare(latest, step, earlier).await;
        }
        let draft = match prepared {
            Ok(draft) => draft,
            // What we read may have expired or been rolled back meanwhile.
            Err(error) if error.is_not_found() && !self.is_latest(latest).await? => {
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let claim = match &self.stamp {
            Some(stamp) if stamp.is_resumable && earlier.is_none() => {
                Some(Claim::make(&self.table, &stamp.user, stamp.previous, latest).await?)
            }
            _ => None,
        };
        let published = match draft.write(step).await {
            Ok(()) => publish::publish(&self.table, latest, &draft.snapshot).await,
            // A sweep may have taken a file that was to be synced.
            Err(_) if matches!(self.is_latest(latest).await, Ok(false)) => Ok(false),
            Err(error) => Err(error),
        };
        if published.as_ref().is_err_and(Error::leaves_outcome_unknown) {
            return published.map(|_| None);
        }
        if let Some(claim) = claim {
            let landed = matches!(published, Ok(true)).then_some(&draft.snapshot);
            claim.settle(&self.table, landed).await;
        }
        match published {
            Ok(true) => Ok(Some(draft.snapshot)),
            lost => {
                draft.discard().await;
                lost.map(|_| None)
            }
        }
    }

    /// Only its own writer may withdraw a stray: no store can delete a file only if it is unchanged.
    async fn check_not_blocked(&self, id: i64) -> Result<()> {
        let snapshots = self.table.snapshots();
        match snapshots.find(id).await? {
            Some(found) if snapshots.is_stray(&found).await? => {
                let table = self.table.name().clone();
                Err(CommitError::Stray { table, id }.into())
            }
            _ => Ok(()),
        }
    }

    async fn is_latest(&self, snapshot: Option<&Snapshot>) -> Result<bool> {
        Ok(same(
            self.table.snapshots().latest().await?.as_ref(),
            snapshot,
        ))
    }

    async fn prepare(
        &self,
        latest: Option<&Snapshot>,
        step: &Step<'_>,
        earlier: Option<&Step<'_>>,
    ) -> Result<Draft<'_>> {
        let table = &self.table;
        let (schema_id, conflicts) = futures::try_join!(
            definition::latest_schema_id(table),
            self.conflicts(latest, step, earlier)
        )?;
        if !conflicts.is_empty() {
            return Err(Error::from(CommitError::Conflict {
                table: self.table.name().clone(),
                conflicts,
                latest: latest.cloned().map(Box::new),
            }));
        }
        Draft::new(&self.table, self.header.clone(), schema_id, latest, step).await
    }

    async fn conflicts(
        &self,
        latest: Option<&Snapshot>,
        step: &Step<'_>,
        earlier: Option<&Step<'_>>,
    ) -> Result<Vec<Conflict>> {
        let (table, base) = (&self.table, self.base.as_ref());
        if sweeps::endanger(base, latest, step) {
            return Ok(vec![Conflict::Unsaved]);
        }
        let now = State::load(table, latest, step).await?;
        now.check_bucket_counts(table, step)?;
        if same(base, latest) && earlier.is_none() {
            return now.conflicts(table, &now, step);
        }
        if let Some(partitions) = self.unchanged.as_ref().filter(|_| earlier.is_none())
            && rows_changed(table, partitions, base, latest).await?
        {
            return Ok(vec![Conflict::Rows]);
        }
        let mut seen = match State::load(table, base, step).await {
            // The base has expired, so nothing that is there now counts as seen.
            Err(error) if error.is_not_found() => State::default(),
            loaded => loaded?,
        };
        earlier.into_iter().for_each(|step| seen.apply(step));
        now.conflicts(table, &seen, step)
    }
}

fn same(left: Option<&Snapshot>, right: Option<&Snapshot>) -> bool {
    match (left, right) {
        (Some(left), Some(right)) => left.is_same_commit(right),
        _ => left.is_none() && right.is_none(),
    }
}

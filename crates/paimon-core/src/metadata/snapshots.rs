//! The snapshots of one branch.
//!
//! `LATEST` and `EARLIEST` are hints: missing, stale or garbled, they cost a listing and no more.
//! Snapshots expire oldest first and at any moment, so a file that was just listed may be gone.

use paimon_format::{FormatError, Snapshot};

use super::{MetadataError, concurrently, numbered_files, read_json, to_json};
use crate::storage::Location;
use crate::{Error, Result, Table};

const LATEST: &str = "LATEST";
const EARLIEST: &str = "EARLIEST";
/// How often to list again when the snapshot that a listing showed is gone.
const LISTINGS: usize = 10;
const RESTORE_WAIT: std::time::Duration = std::time::Duration::from_millis(100);

#[derive(Debug)]
pub struct Snapshots<'a> {
    table: &'a Table,
    folder: Location,
    prefix: &'static str,
}

impl<'a> Snapshots<'a> {
    pub(super) fn new(table: &'a Table, prefix: &'static str) -> Self {
        Self {
            table,
            folder: table.branch_location().child(prefix),
            prefix,
        }
    }

    pub fn location(&self, id: i64) -> Location {
        self.folder.child(format!("{}-{id}", self.prefix))
    }

    pub(super) fn folder(&self) -> &Location {
        &self.folder
    }

    /// In rising order.
    pub async fn ids(&self) -> Result<Vec<i64>> {
        numbered_files(&self.folder, self.prefix).await
    }

    /// Oldest first.
    pub async fn all(&self) -> Result<Vec<Snapshot>> {
        for _ in 0..LISTINGS {
            let ids = self.ids().await?;
            let found = self.find_each(ids.clone()).await?;
            // If even the newest is gone, the history has moved on to snapshots that we missed.
            if found.last().map(|newest| &newest.id) == ids.last() {
                return Ok(found);
            }
        }
        Err(self.vanishing())
    }

    pub async fn find(&self, id: i64) -> Result<Option<Snapshot>> {
        let file = self.location(id);
        let Some(snapshot) = read_json::<Snapshot>(&file, "snapshot").await? else {
            return Ok(None);
        };
        let fault = match snapshot.version {
            Some(version) if version > Snapshot::VERSION => FormatError::UnknownVersion {
                what: "snapshot",
                version: version.into(),
            },
            _ if snapshot.id != id => FormatError::damaged("snapshot", "it holds another id"),
            _ => return Ok(Some(snapshot)),
        };
        Err(file.undecodable(fault))
    }

    /// Those of `ids` that exist.
    pub async fn find_each(&self, ids: Vec<i64>) -> Result<Vec<Snapshot>> {
        let found = concurrently(ids.into_iter().map(|id| self.find(id))).await?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Fails with an error that says which snapshots do exist.
    pub async fn get(&self, id: i64) -> Result<Snapshot> {
        if let Some(snapshot) = self.find(id).await? {
            return Ok(snapshot);
        }
        let ids = self.ids().await?;
        let Some((&earliest, &latest)) = ids.first().zip(ids.last()) else {
            return Err(self.none_yet());
        };
        let table = self.table.name().clone();
        Err(Error::from(if (1..earliest).contains(&id) {
            MetadataError::SnapshotExpired {
                table,
                id,
                earliest,
                latest,
            }
        } else {
            MetadataError::UnknownSnapshot {
                table,
                id,
                earliest,
                latest,
            }
        }))
    }

    pub async fn latest(&self) -> Result<Option<Snapshot>> {
        match self.table.publisher().keeper() {
            Some(keeper) if self.prefix == "snapshot" => keeper.latest(self.table).await,
            _ => self.latest_in_files().await,
        }
    }

    pub async fn latest_in_files(&self) -> Result<Option<Snapshot>> {
        self.end(LATEST, 1).await
    }

    /// The latest snapshot, for callers that cannot do without one.
    pub async fn require_latest(&self) -> Result<Snapshot> {
        self.latest().await?.ok_or_else(|| self.none_yet())
    }

    pub async fn earliest(&self) -> Result<Option<Snapshot>> {
        self.end(EARLIEST, -1).await
    }

    pub async fn latest_id(&self) -> Result<Option<i64>> {
        Ok(self.latest().await?.map(|snapshot| snapshot.id))
    }

    pub async fn earliest_id(&self) -> Result<Option<i64>> {
        Ok(self.earliest().await?.map(|snapshot| snapshot.id))
    }

    /// The newest snapshot that was committed at or before a time.
    pub async fn at_or_before_time(&self, millis: i64) -> Result<Option<Snapshot>> {
        Ok(self.around(&|s| s.time_millis <= millis).await?.0)
    }

    /// The oldest snapshot that was committed at or after a time.
    pub async fn at_or_after_time(&self, millis: i64) -> Result<Option<Snapshot>> {
        Ok(self.around(&|s| s.time_millis < millis).await?.1)
    }

    /// The newest snapshot that has a watermark of at most `watermark`.
    pub async fn at_or_before_watermark(&self, watermark: i64) -> Result<Option<Snapshot>> {
        let (before, _) = self.around(&|s| s.watermark <= Some(watermark)).await?;
        Ok(before.filter(|snapshot| snapshot.known_watermark().is_some()))
    }

    /// The oldest snapshot that has a watermark of at least `watermark`.
    pub async fn at_or_after_watermark(&self, watermark: i64) -> Result<Option<Snapshot>> {
        Ok(self
            .around(&|s| s.known_watermark() < Some(watermark))
            .await?
            .1)
    }

    /// Creates the snapshot's file, or returns false if its id is taken.
    pub async fn create(&self, snapshot: &Snapshot) -> Result<bool> {
        let file = self.location(snapshot.id);
        file.write_new(to_json(&file, snapshot)?).await
    }

    /// The latest snapshot, if that is not `base` any more.
    pub async fn latest_unless(&self, base: Option<&Snapshot>) -> Result<Option<Snapshot>> {
        let latest = self.latest().await?;
        Ok(latest.filter(|latest| !base.is_some_and(|base| base.is_same_commit(latest))))
    }

    /// Writes the snapshot's file in place of any other. That is no way to commit.
    pub(crate) async fn replace(&self, snapshot: &Snapshot) -> Result<()> {
        let file = self.location(snapshot.id);
        file.replace(to_json(&file, snapshot)?).await
    }

    /// Makes readers find the latest snapshot by a listing, until the next hint.
    pub(crate) async fn forget_latest(&self) -> Result<()> {
        self.folder.child(LATEST).delete().await
    }

    /// Makes deletions of snapshots durable.
    pub async fn sync(&self) -> Result<()> {
        self.folder.sync().await
    }

    pub async fn hint_latest(&self, id: i64) {
        self.write_hint(LATEST, id).await;
    }

    pub async fn hint_earliest(&self, id: i64) {
        self.write_hint(EARLIEST, id).await;
    }

    fn none_yet(&self) -> Error {
        let table = self.table.name().clone();
        MetadataError::NoSnapshots { table }.into()
    }

    fn vanishing(&self) -> Error {
        let cause = "its snapshots keep vanishing, or none is left; if a rollback or fast-forward \
                     was interrupted, call it again";
        self.folder.failed("read", cause)
    }

    /// The snapshot at the end of the history that lies in `direction`.
    async fn end(&self, hint: &str, direction: i64) -> Result<Option<Snapshot>> {
        let hinted = self.read_hint(hint).await;
        // In this order: a snapshot that is still there can't have had a successor that expired.
        if let Some(id) = hinted
            && !self.location(id.saturating_add(direction)).exists().await?
            && let Some(snapshot) = self.find(id).await?
        {
            return Ok(Some(snapshot));
        }
        'listing: for listing in 1..=LISTINGS {
            let mut ids = self.ids().await?;
            if direction > 0 {
                ids.reverse();
            }
            for (position, &id) in ids.iter().enumerate() {
                let Some(snapshot) = self.find(id).await? else {
                    continue 'listing;
                };
                let may_be_stray = direction > 0 && position + 1 < ids.len();
                if !(may_be_stray && self.is_stray(&snapshot).await?) {
                    return Ok(Some(snapshot));
                }
            }
            // An expiry may have deleted the snapshot that a rollback left, and will put it back.
            if ids.is_empty() && !self.rolled_back().await?.is_empty() {
                tokio::time::sleep(RESTORE_WAIT).await;
                continue;
            }
            // A listing is not atomic, and can miss both an only snapshot and its successor.
            if hinted.is_none() || listing == LISTINGS {
                return Ok(None);
            }
        }
        Err(self.vanishing())
    }

    /// Bisects the history: the last snapshot that `is_early`, and the first that is not.
    pub async fn around(
        &self,
        is_early: &(dyn Fn(&Snapshot) -> bool + Sync),
    ) -> Result<(Option<Snapshot>, Option<Snapshot>)> {
        let ids = self.ids().await?;
        let mut open = ids.as_slice();
        let (mut early, mut late) = (None, None);
        while let (older, [middle, newer @ ..]) = open.split_at(open.len() / 2) {
            match self.find(*middle).await? {
                Some(snapshot) if !is_early(&snapshot) => (late, open) = (Some(snapshot), older),
                early_or_expired => (early, open) = (early_or_expired, newer),
            }
        }
        Ok((early, late))
    }

    async fn read_hint(&self, name: &str) -> Option<i64> {
        let bytes = self.folder.child(name).read_if_exists().await.ok()??;
        str::from_utf8(&bytes).ok()?.trim().parse().ok()
    }

    async fn write_hint(&self, name: &str, id: i64) {
        if let Err(error) = self.folder.child(name).write(id.to_string()).await {
            tracing::warn!(%error, "a snapshot hint was not updated");
        }
    }
}

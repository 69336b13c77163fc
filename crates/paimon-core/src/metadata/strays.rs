//! Tells a *stray* snapshot from the true latest one.
//!
//! A rollback frees ids. A writer that read the table before it may then publish a snapshot whose
//! parent is gone. That writer withdraws it, but until then it has the highest id, and a commit
//! built on it would drop rows and name deleted files. So `snapshot/ROLLED-BACK` holds the
//! fingerprints of the snapshots that rollbacks removed last.

use itertools::Itertools;
use paimon_format::Snapshot;

use super::Snapshots;
use crate::Result;

const FILE: &str = "ROLLED-BACK";
const MOST_REMEMBERED: usize = 4096;

impl Snapshots<'_> {
    /// Call it before they are deleted, with the newest first.
    pub async fn record_rollback(&self, removed: &[Snapshot]) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        let earlier = self.rolled_back().await?;
        let all = removed.iter().map(Snapshot::fingerprint).chain(earlier);
        let text = all.take(MOST_REMEMBERED).join("\n");
        self.folder().child(FILE).replace(text).await
    }

    /// Whether a rollback set out to remove the snapshot, or its parent.
    pub(crate) async fn was_rolled_back(&self, snapshot: &Snapshot) -> Result<(bool, bool)> {
        let removed = self.rolled_back().await?;
        let parent = snapshot.parent_fingerprint();
        Ok((
            removed.contains(&snapshot.fingerprint()),
            removed.iter().any(|it| Some(it.as_str()) == parent),
        ))
    }

    /// Not to be asked of the oldest snapshot, whose parent may have come back and then expired.
    pub(crate) async fn is_stray(&self, snapshot: &Snapshot) -> Result<bool> {
        if !self.was_rolled_back(snapshot).await?.1 {
            return Ok(false);
        }
        let before = self.find(snapshot.id - 1).await?;
        Ok(before.is_none_or(|before| snapshot.descends_from(&before) == Some(false)))
    }

    pub(super) async fn rolled_back(&self) -> Result<Vec<String>> {
        let bytes = self.folder().child(FILE).read_if_exists().await?;
        let bytes = bytes.unwrap_or_default();
        Ok(Vec::from_iter(
            String::from_utf8_lossy(&bytes).lines().map(str::to_owned),
        ))
    }
}

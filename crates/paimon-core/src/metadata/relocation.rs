//! Moves the folder of a table or a branch, which an object store can only do file by file.
//!
//! A folder is a table while it has a schema. So the copy gets its schemas last, and the original
//! loses them first: a move that is cut short leaves a whole table under one name, or under both.
//! Without schemas no commit begins. One that has begun wants the next snapshot's id, so the move
//! takes that id itself, and carries over whatever got there before it.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Schemas, concurrently, numbered_files};
use crate::Result;
use crate::storage::{FileInfo, Location};

/// How often to start over because files were deleted while they were being copied.
const PASSES: usize = 10;
/// Holds the source's URI during a move, so that no other table is moved to the same name.
const CLAIM: &str = ".moving.tmp";
/// Stands for the size and time of a file whose copy may be missing or out of date.
const UNSURE: (u64, i64) = (u64::MAX, 0);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    Hidden,
    Shown,
    /// The source has no schemas any more. A file that it lacks may be one that another move of
    /// it has deleted, so nothing goes from the target.
    Last,
}

impl Location {
    /// Moves a table's or a branch's folder within its store.
    pub async fn move_folder(&self, target: &Self) -> Result<()> {
        if self.has_folders() {
            return self.rename_folder(target).await;
        }
        let mut copy = Replica {
            source: self,
            target,
            files: BTreeMap::new(),
        };
        let claim = copy.claim_target().await?;
        copy.catch_up(Phase::Hidden).await?;
        copy.catch_up(Phase::Shown).await?;

        let schemas = copy.files.keys().filter(|path| is_in("schema", path));
        let schemas = Vec::from_iter(schemas.map(|path| self.child(path)));
        let mut branches = Vec::from_iter(schemas.iter().map(|file| file.parent().parent()));
        branches.dedup_by_key(|branch| branch.to_string());
        Self::delete_all(schemas).await?;
        copy.files.retain(|path, _| !is_in("schema", path));
        let mut fences = Vec::new();
        for branch in branches {
            fences.push(take_next_id(&branch.child("snapshot")).await?);
        }
        copy.catch_up(Phase::Last).await?;
        claim.delete().await?;

        // While a fence stands, its parent must go, or a late commit would think itself at home.
        let snapshots = copy.files.keys().filter(|path| is_in("snapshot", path));
        let snapshots = Vec::from_iter(snapshots.map(|path| self.child(path)));
        Self::delete_all(snapshots).await?;
        Self::delete_all(fences).await?;
        self.delete_folder().await
    }
}

struct Replica<'a> {
    source: &'a Location,
    target: &'a Location,
    /// What has been copied, by relative path, with its size and time.
    files: BTreeMap<String, (u64, i64)>,
}

impl Replica<'_> {
    /// It may hold only what another attempt at this move has put there.
    async fn claim_target(&mut self) -> Result<Location> {
        let (claim, source) = (self.target.child(CLAIM), self.source.to_string());
        let target = self.target;
        let refused = |reason: String| -> Result<Location> {
            let reason = format!("{reason}; delete the folder, or choose another name");
            Err(target.failed("move a table to", reason))
        };
        let found = listed(self.target).await?;
        if let Some(path) = found.keys().next()
            && !claim.exists().await?
        {
            return refused(format!("{path} is in the way"));
        }
        if !claim.write_new(source.clone()).await? && claim.read().await? != source {
            return refused("another table's move there has begun".into());
        }
        self.files = found.into_keys().map(|path| (path, UNSURE)).collect();
        Ok(claim)
    }

    /// Makes the target hold what the source holds now.
    async fn catch_up(&mut self, phase: Phase) -> Result<()> {
        for _ in 0..PASSES {
            match self.pass(phase).await {
                Err(error) if error.is_not_found() => {}
                other => return other,
            }
        }
        Err(self
            .source
            .failed("move", "its files keep vanishing; stop its writers"))
    }

    async fn pass(&mut self, phase: Phase) -> Result<()> {
        let mut now = listed(self.source).await?;
        // Asked afterwards, since a listing is no snapshot of one moment.
        if phase != Phase::Last && Schemas::new(self.source).ids().await?.is_empty() {
            let reason = "it was dropped or renamed meanwhile";
            return Err(self.source.failed("move", reason));
        }
        now.retain(|path, (size, _)| match *size {
            _ if is_in("schema", path) => phase != Phase::Hidden,
            0 => !is_in("snapshot", path),
            _ => true,
        });
        // Files come before the snapshots that name them, and go after them.
        let stage = |path: &str| match path {
            _ if is_in("schema", path) => 2,
            _ => u8::from(is_in("snapshot", path)),
        };
        for current in 0..=2 {
            let new = now.iter().filter(|(path, facts)| {
                stage(path) == current && self.files.get(*path) != Some(*facts)
            });
            let new = Vec::from_iter(new.map(|(path, facts)| (path.clone(), *facts)));
            let copies = Vec::from_iter(new.iter().map(|(path, _)| self.copy(path)));
            let copied = concurrently(copies).await;
            if copied.is_err() {
                // Some of them are there, and must go again if their originals do.
                self.files
                    .extend(new.into_iter().map(|(path, _)| (path, UNSURE)));
                return copied.map(drop);
            }
            self.files.extend(new);
        }
        let shrinking: &[u8] = if phase == Phase::Last { &[] } else { &[1, 0] };
        for &current in shrinking {
            let is_gone = |path: &&String| stage(path) == current && !now.contains_key(*path);
            let gone = self.files.keys().filter(is_gone);
            let gone = Vec::from_iter(gone.map(|path| self.target.child(path)));
            Location::delete_all(gone).await?;
        }
        self.files = now;
        Ok(())
    }

    async fn copy(&self, path: &str) -> Result<()> {
        let (from, to) = (self.source.child(path), self.target.child(path));
        if !is_in("schema", path) && !is_in("snapshot", path) {
            return from.copy_to(&to).await;
        }
        let content = from.read().await?;
        if to.write_new(content.clone()).await? || to.read().await? == content {
            return Ok(());
        }
        let reason = format!("another writer has made {to} meanwhile; both folders are kept");
        Err(from.failed("move", reason))
    }
}

/// Creates an empty file for the snapshot after the latest.
async fn take_next_id(snapshots: &Location) -> Result<Location> {
    loop {
        let latest = numbered_files(snapshots, "snapshot").await?.pop();
        let fence = snapshots.child(format!("snapshot-{}", latest.unwrap_or(0) + 1));
        if fence.write_new(Bytes::new()).await? {
            return Ok(fence);
        }
    }
}

async fn listed(folder: &Location) -> Result<BTreeMap<String, (u64, i64)>> {
    let start = folder.to_string().len() + 1;
    let describe = |file: FileInfo| {
        let path = file.location.to_string().get(start..)?.to_owned();
        let is_temporary = file.location.name().starts_with('.') && path.ends_with(".tmp");
        (!is_temporary).then_some((path, (file.size, file.modified_millis)))
    };
    Ok(folder
        .list_all()
        .await?
        .into_iter()
        .filter_map(describe)
        .collect())
}

/// Whether the path is like `<kind>/<kind>-7`, on any branch.
fn is_in(kind: &str, path: &str) -> bool {
    let mut parts = path.rsplit('/');
    let number = parts
        .next()
        .and_then(|name| name.strip_prefix(kind)?.strip_prefix('-'));
    number.is_some_and(|number| number.parse::<i64>().is_ok()) && parts.next() == Some(kind)
}

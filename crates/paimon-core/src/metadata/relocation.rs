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
        copy.check_target().await?;
        copy.catch_up(false).await?;
        copy.catch_up(true).await?;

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
        copy.catch_up(true).await?;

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
    /// It may hold only what an earlier attempt at this move has left.
    async fn check_target(&self) -> Result<()> {
        Schemas::new(self.target)
            .location(0)
            .check_can_create()
            .await?;
        let (ours, found) = (listed(self.source).await?, listed(self.target).await?);
        if let Some(path) = found.keys().find(|path| !ours.contains_key(*path)) {
            let reason = format!("{path} is in the way; delete it, or choose another name");
            return Err(self.target.failed("move a table to", reason));
        }
        let stale = Vec::from_iter(found.keys().map(|path| self.target.child(path)));
        Location::delete_all(stale).await
    }

    /// Makes the target hold what the source holds now.
    async fn catch_up(&mut self, with_schemas: bool) -> Result<()> {
        for _ in 0..PASSES {
            match self.pass(with_schemas).await {
                Err(error) if error.is_not_found() => {}
                other => return other,
            }
        }
        Err(self
            .source
            .failed("move", "its files keep vanishing; stop its writers"))
    }

    async fn pass(&mut self, with_schemas: bool) -> Result<()> {
        let mut now = listed(self.source).await?;
        now.retain(|path, (size, _)| match *size {
            _ if is_in("schema", path) => with_schemas,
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
                    .extend(new.into_iter().map(|(path, _)| (path, (u64::MAX, 0))));
                return copied.map(drop);
            }
            self.files.extend(new);
        }
        for current in [1, 0] {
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
        Some((path, (file.size, file.modified_millis)))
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

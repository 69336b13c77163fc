//! Operations on folders.
//!
//! An object store has only prefixes, but on a local disk an empty folder exists, and Java takes
//! one for a database. So local folders are made, moved and removed on the disk itself.

use std::io::ErrorKind;
use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::{ObjectMeta, ObjectStoreExt};

use super::{Kind, LOCAL_STORE, Location};
use crate::Result;

#[derive(Debug)]
pub struct FileInfo {
    pub location: Location,
    pub size: u64,
    pub modified_millis: i64,
}

/// What lies directly in a folder.
#[derive(Debug)]
pub struct Listing {
    pub files: Vec<FileInfo>,
    pub folders: Vec<Location>,
}

impl Location {
    /// A folder that does not exist is empty.
    pub async fn list(&self) -> Result<Listing> {
        let listed = self.store().list_with_delimiter(Some(&self.path()?)).await;
        let listed = listed.map_err(|cause| self.failed("list", cause))?;
        Ok(Listing {
            files: listed
                .objects
                .into_iter()
                .map(|object| self.describe(object))
                .collect(),
            folders: listed
                .common_prefixes
                .iter()
                .map(|path| self.at(path.as_ref()))
                .collect(),
        })
    }

    /// The files at any depth.
    pub async fn list_all(&self) -> Result<Vec<FileInfo>> {
        let files = self
            .store()
            .list(Some(&self.path()?))
            .map_ok(|object| self.describe(object));
        files
            .try_collect()
            .await
            .map_err(|cause| self.failed("list", cause))
    }

    pub async fn create_folder(&self) -> Result<()> {
        let Some(folder) = self.on_disk() else {
            return Ok(());
        };
        tokio::fs::create_dir_all(folder)
            .await
            .map_err(|cause| self.failed("create", cause))
    }

    /// Deletes the folder with all that is in it.
    pub async fn delete_folder(&self) -> Result<()> {
        if let Some(folder) = self.on_disk() {
            return match tokio::fs::remove_dir_all(folder).await {
                Err(cause) if cause.kind() != ErrorKind::NotFound => {
                    Err(self.failed("delete", cause))
                }
                _ => Ok(()),
            };
        }
        let files = self.store().list(Some(&self.path()?));
        self.delete_paths(files.map_ok(|object| object.location).boxed())
            .await?;
        if self.store.kind == Kind::Folders {
            let mut folders = vec![self.clone()];
            let mut next = 0;
            while let Some(folder) = folders.get(next).cloned() {
                folders.extend(folder.list().await?.folders);
                next += 1;
            }
            for folder in folders.iter().rev() {
                folder.delete().await?;
            }
        }
        Ok(())
    }

    pub fn has_folders(&self) -> bool {
        self.store_root() == LOCAL_STORE || self.store.kind == Kind::Folders
    }

    /// Atomic. Only for a store that [has folders](Self::has_folders).
    pub(crate) async fn rename_folder(&self, target: &Self) -> Result<()> {
        if let (Some(from), Some(to)) = (self.on_disk(), target.on_disk()) {
            target.parent().create_folder().await?;
            return tokio::fs::rename(from, to)
                .await
                .map_err(|cause| self.failed("move", cause));
        }
        let (from, to) = (self.path()?, target.path()?);
        let renamed = self.store().rename_if_not_exists(&from, &to).await;
        renamed.map_err(|cause| self.failed("move", cause))
    }

    /// The path on the local disk, if that is where this is.
    pub fn on_disk(&self) -> Option<PathBuf> {
        if self.store_root() != LOCAL_STORE {
            return None;
        }
        // The store refuses a file's name that ends like `#1`, but a folder's may.
        let inside = self.child("_").path().ok()?;
        let mut path = LocalFileSystem::new().path_to_filesystem(&inside).ok()?;
        path.pop().then_some(path)
    }

    fn describe(&self, object: ObjectMeta) -> FileInfo {
        FileInfo {
            location: self.at(object.location.as_ref()),
            size: object.size,
            modified_millis: object.last_modified.timestamp_millis(),
        }
    }
}

//! A place in an object store, and the operations on the file there. Errors name the place.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};
use paimon_format::FormatError;
use tokio::task::spawn_blocking;

use super::clients::{Fault, Service};
use super::stores::Store;
use super::{StorageError, TableLock, disk};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Location {
    pub(super) store: Arc<Store>,
    pub(super) lock: Option<Arc<TableLock>>,
    path: String,
}

impl Location {
    pub(super) fn new(store: Arc<Store>, path: String) -> Self {
        let lock = None;
        Self { store, lock, path }
    }

    /// The same place, at and below which [`Self::write_new`] holds the lock. That covers the
    /// snapshots, schemas and tags of a table that is opened there.
    pub fn under_lock(self, lock: TableLock) -> Self {
        let lock = Some(Arc::new(lock));
        Self { lock, ..self }
    }

    /// The place at a relative path, which is taken literally. One with `..` fails when it is used.
    pub fn child(&self, relative: impl AsRef<str>) -> Self {
        let parts = [self.path.as_str(), relative.as_ref().trim_matches('/')];
        self.at(parts.join("/").trim_matches('/'))
    }

    pub fn parent(&self) -> Self {
        self.at(self.path.rsplit_once('/').map_or("", |(parent, _)| parent))
    }

    pub(super) fn at(&self, path: &str) -> Self {
        Self {
            store: self.store.clone(),
            lock: self.lock.clone(),
            path: path.into(),
        }
    }

    /// The last part of the path.
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn store(&self) -> &Arc<dyn ObjectStore> {
        &self.store.objects
    }

    /// The store's URI, such as `file://`.
    pub fn store_root(&self) -> &str {
        &self.store.root
    }

    /// Whether each operation is a request over the network.
    pub(crate) fn is_remote(&self) -> bool {
        let scheme = self.store_root().split(':').next();
        scheme.and_then(Service::of).is_some()
    }

    pub fn path(&self) -> Result<Path> {
        Path::parse(&self.path).map_err(|cause| self.failed("use", cause))
    }

    pub async fn read(&self) -> Result<Bytes> {
        self.read_if_exists().await?.ok_or_else(|| self.not_found())
    }

    pub async fn read_if_exists(&self) -> Result<Option<Bytes>> {
        if let Some(path) = self.on_disk() {
            let read = disk::read_ranges(&path, slice::from_ref(&(0..u64::MAX)));
            return Ok(self.found(read).await?.and_then(|(mut all, _)| all.pop()));
        }
        let path = self.path()?;
        self.if_exists(
            "read",
            async { self.store().get(&path).await?.bytes().await }.await,
        )
    }

    pub async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let found = match self.on_disk() {
            Some(path) => (self.found(disk::read_ranges(&path, ranges)).await?).map(|it| it.0),
            None => self.if_exists("read", self.store().get_ranges(&self.path()?, ranges).await)?,
        };
        found.ok_or_else(|| self.not_found())
    }

    /// Some bytes of the file, and the size of all of it.
    pub async fn read_range_and_size(&self, range: Range<u64>) -> Result<(Bytes, u64)> {
        if let Some(path) = self.on_disk() {
            let found = self.found(disk::read_ranges(&path, &[range])).await?;
            let (mut read, size) = found.ok_or_else(|| self.not_found())?;
            return Ok((read.pop().unwrap_or_default(), size));
        }
        let path = self.path()?;
        let read = async {
            let options = GetOptions::new().with_range(Some(range));
            let found = self.store().get_opts(&path, options).await?;
            let size = found.meta.size;
            Ok((found.bytes().await?, size))
        };
        self.if_exists("read", read.await)?
            .ok_or_else(|| self.not_found())
    }

    pub async fn exists(&self) -> Result<bool> {
        Ok(self.size_if_exists().await?.is_some())
    }

    pub async fn size(&self) -> Result<u64> {
        self.size_if_exists().await?.ok_or_else(|| self.not_found())
    }

    async fn size_if_exists(&self) -> Result<Option<u64>> {
        if let Some(path) = self.on_disk() {
            return self.found(disk::size(&path)).await;
        }
        let found = self.if_exists("look for", self.store().head(&self.path()?).await)?;
        Ok(found.map(|found| found.size))
    }

    /// What a read of the disk gave. Such reads never wait, so this lets other tasks run at times.
    async fn found<T>(&self, read: io::Result<T>) -> Result<Option<T>> {
        tokio::task::coop::consume_budget().await;
        match read {
            Ok(value) => Ok(Some(value)),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.failed("read", cause)),
        }
    }

    /// Writes the whole file atomically, replacing any other. It is durable only once it is synced.
    pub async fn write(&self, bytes: impl Into<Bytes>) -> Result<()> {
        let result = self.store().put(&self.path()?, bytes.into().into()).await;
        result
            .map(drop)
            .map_err(|cause| self.failed("write", cause))
    }

    /// Writes the whole file atomically and durably, replacing any other.
    pub async fn replace(&self, bytes: impl Into<Bytes>) -> Result<()> {
        match self.on_disk() {
            Some(path) => self.write_to_disk(path, bytes.into(), true).await.map(drop),
            None => self.write(bytes).await,
        }
    }

    pub(super) async fn write_to_disk(
        &self,
        path: PathBuf,
        bytes: Bytes,
        replace: bool,
    ) -> Result<bool> {
        let written = spawn_blocking(move || disk::write(&path, &bytes, replace)).await?;
        written.map_err(|cause| self.failed("write", cause))
    }

    /// Makes a file or a folder's list of names durable. Only a local disk needs that.
    pub async fn sync(&self) -> Result<()> {
        let Some(path) = self.on_disk() else {
            return Ok(());
        };
        let synced = spawn_blocking(move || disk::sync(&path)).await?;
        synced.map_err(|cause| self.failed("sync", cause))
    }

    /// Makes new files durable, with their names and those of their folders below this one.
    pub async fn sync_within(&self, files: Vec<Self>) -> Result<()> {
        let mut places = BTreeMap::new();
        for mut place in files {
            while places.insert(place.to_string(), place.clone()).is_none()
                && place.path != self.path
            {
                place = place.parent();
            }
        }
        // Syncs that run together share the disk's flushes.
        crate::metadata::concurrently(places.values().map(Self::sync))
            .await
            .map(drop)
    }

    /// Deletes the file, if there is one.
    pub async fn delete(&self) -> Result<()> {
        self.if_exists("delete", self.store().delete(&self.path()?).await)
            .map(drop)
    }

    /// Deletes several files in no order, many in one request where the store can.
    pub async fn delete_all(files: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut files = Vec::from_iter(files);
        while let Some(first) = files.first().cloned() {
            let (together, others): (Vec<_>, Vec<_>) = files
                .into_iter()
                .partition(|file| Arc::ptr_eq(&file.store, &first.store));
            let paths: Vec<_> = together.iter().map(Self::path).collect::<Result<_>>()?;
            first
                .delete_paths(stream::iter(paths).map(Ok).boxed())
                .await?;
            files = others;
        }
        Ok(())
    }

    pub(super) async fn delete_paths(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> Result<()> {
        let mut deletions = self.store().delete_stream(paths);
        while let Some(deleted) = deletions.next().await {
            self.if_exists("delete", deleted)?;
        }
        Ok(())
    }

    /// Within one store, which does the copying itself.
    pub(crate) async fn copy_to(&self, target: &Self) -> Result<()> {
        let copied = self.store().copy(&self.path()?, &target.path()?).await;
        self.if_exists("copy", copied)?
            .ok_or_else(|| self.not_found())
    }

    /// The error for a file whose content could not be decoded.
    pub fn undecodable(&self, cause: FormatError) -> Error {
        StorageError::Undecodable {
            location: self.to_string(),
            cause,
        }
        .into()
    }

    pub fn failed(
        &self,
        action: &'static str,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        let cause = cause.into();
        StorageError::Failed {
            action,
            location: self.to_string(),
            cause: Fault::behind(&*cause).map_or(cause, Into::into),
        }
        .into()
    }

    /// The error for a decoder that failed. One that reads the disk itself may have lost the file.
    pub(crate) fn unreadable(
        &self,
        cause: impl Into<Box<dyn std::error::Error + Send + Sync>>,
    ) -> Error {
        match self.on_disk().map(|path| path.try_exists()) {
            Some(Ok(false)) => self.not_found(),
            _ => self.failed("read", cause),
        }
    }

    pub(crate) fn not_found(&self) -> Error {
        StorageError::NotFound {
            location: self.to_string(),
        }
        .into()
    }

    fn if_exists<T>(
        &self,
        action: &'static str,
        result: object_store::Result<T>,
    ) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failed(action, cause)),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.store.root, self.path)
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

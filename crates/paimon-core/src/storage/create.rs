//! Creates a file only if there is none, the step on which every commit rests.
//!
//! Some look-alikes of S3 ignore the condition, and so does an OSS bucket with versioning. So such
//! a store is put to the test once, and one that fails is written only under a catalog's lock.

use bytes::Bytes;
use object_store::PutMode;

use super::clients::Fault;
use super::stores::Kind;
use super::{Location, StorageError};
use crate::Result;

impl Location {
    /// Writes the whole file atomically and durably, or returns false if one exists.
    pub async fn write_new(&self, bytes: impl Into<Bytes>) -> Result<bool> {
        let bytes = bytes.into();
        self.check_can_create().await?;
        let is_atomic = self.creates_atomically().await?;
        match &self.lock {
            None => self.create(bytes).await,
            Some(lock) if is_atomic => lock.hold(self.create(bytes)).await,
            Some(lock) => {
                let create = async {
                    if self.exists().await? {
                        return Ok(false);
                    }
                    lock.confirm().await?;
                    self.write(bytes).await.map(|()| true)
                };
                lock.hold(create).await
            }
        }
    }

    /// Fails if [`Self::write_new`] would refuse this file.
    pub async fn check_can_create(&self) -> Result<()> {
        if self.lock.is_some() || self.creates_atomically().await? {
            return Ok(());
        }
        Err(StorageError::NotAtomic(self.store_root().into()).into())
    }

    async fn creates_atomically(&self) -> Result<bool> {
        match self.store.kind {
            Kind::Doubtful => self
                .store
                .is_atomic
                .get_or_try_init(|| self.probe())
                .await
                .copied(),
            Kind::Objects | Kind::Folders => Ok(true),
        }
    }

    /// Creates a hidden file twice beside this one, where the keys are sure to allow writing.
    async fn probe(&self) -> Result<bool> {
        let name = format!(".{:032x}.tmp", rand::random::<u128>());
        let file = self.parent().child(name);
        let created_twice =
            async { Ok(file.create(Bytes::new()).await? && file.create(Bytes::new()).await?) };
        let created_twice: Result<bool> = created_twice.await;
        match created_twice {
            Ok(twice) => {
                if let Err(error) = file.delete().await {
                    tracing::warn!(%error, "an empty test file was left behind");
                }
                Ok(!twice)
            }
            Err(crate::Error::Storage(StorageError::Failed { cause, .. })) => {
                match cause.downcast_ref::<Fault>() {
                    Some(fault) if fault.is_not_implemented() => Ok(false),
                    _ => Err(self.failed("write", cause)),
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn create(&self, bytes: Bytes) -> Result<bool> {
        if let Some(path) = self.on_disk() {
            return self.write_to_disk(path, bytes, false).await;
        }
        let (path, mode) = (self.path()?, PutMode::Create.into());
        match self.store().put_opts(&path, bytes.into(), mode).await {
            Ok(_) => Ok(true),
            Err(object_store::Error::AlreadyExists { .. }) => Ok(false),
            Err(cause) => Err(self.failed("write", cause)),
        }
    }
}

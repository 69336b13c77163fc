//! A catalog's lock on a table's name, which lets one writer at a time create files for it.
//!
//! Java's writers rely on it wherever a store's rename may replace a file. We hold it too, so that
//! they can write beside us, and still ask the store not to replace the file.

use std::fmt::Debug;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::{Either, select};

use super::StorageError;
use crate::{Result, TableName};

#[async_trait]
pub trait CatalogLock: Debug + Send + Sync {
    /// Waits until no other process or task holds the table's lock, or fails after a while.
    async fn acquire(&self, table: &TableName) -> Result<Arc<dyn Lease>>;
}

/// A lock that is held. It must run out by itself if its holder dies.
#[async_trait]
pub trait Lease: Send + Sync {
    /// Well below the time in which it runs out.
    fn renewal_interval(&self) -> Duration;

    /// False if it has run out.
    async fn renew(&self) -> Result<bool>;

    async fn release(&self) -> Result<()>;
}

tokio::task_local! {
    static HELD: (TableName, Arc<dyn Lease>);
}

#[derive(Clone, Debug)]
pub struct TableLock {
    lock: Arc<dyn CatalogLock>,
    table: TableName,
}

impl TableLock {
    pub fn new(lock: Arc<dyn CatalogLock>, table: TableName) -> Self {
        Self { lock, table }
    }

    /// Does `work` under the lock, and stops it if the lock is lost. Calls may be nested.
    pub async fn hold<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        if self.lease().is_some() {
            return work.await;
        }
        let lease = self.lock.acquire(&self.table).await?;
        let mut holder = Holder(Some(lease.clone()));
        let renewals = async {
            loop {
                tokio::time::sleep(lease.renewal_interval()).await;
                if let Err(error) = self.renew(&*lease).await {
                    return error;
                }
            }
        };
        let work = HELD.scope((self.table.clone(), lease.clone()), work);
        let result = match select(pin!(work), pin!(renewals)).await {
            Either::Left((result, _)) => result,
            Either::Right((error, _)) => Err(error),
        };
        release(lease).await;
        holder.0 = None;
        result
    }

    /// Fails unless the caller still holds the lock.
    pub(super) async fn confirm(&self) -> Result<()> {
        let lease = self.lease().ok_or_else(|| self.lost())?;
        self.renew(&*lease).await
    }

    fn lease(&self) -> Option<Arc<dyn Lease>> {
        let held = HELD.try_with(Clone::clone).ok();
        held.and_then(|(table, lease)| (table == self.table).then_some(lease))
    }

    async fn renew(&self, lease: &dyn Lease) -> Result<()> {
        let is_held = lease.renew().await?;
        is_held.then_some(()).ok_or_else(|| self.lost())
    }

    fn lost(&self) -> crate::Error {
        StorageError::LockLost(self.table.clone()).into()
    }
}

/// Releases the lock of a statement that is cancelled.
struct Holder(Option<Arc<dyn Lease>>);

impl Drop for Holder {
    fn drop(&mut self) {
        if let (Some(lease), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(release(lease));
        }
    }
}

/// The work is done by now, so a failure only makes others wait.
async fn release(lease: Arc<dyn Lease>) {
    if let Err(error) = lease.release().await {
        tracing::warn!(%error, "a catalog lock was not released");
    }
}

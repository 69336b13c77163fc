//! The metastore's exclusive lock on a table, which heartbeats keep from running out.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use paimon_core::storage::{CatalogLock, Lease};
use paimon_core::{Result, TableName};

use super::connection::{Connections, RESULT};
use super::wire::Struct;
use crate::listed::Patience;

// Hive's `LockType`, `LockLevel` and `LockState`.
const EXCLUSIVE: i32 = 3;
const TABLE_LEVEL: i32 = 2;
const ACQUIRED: i64 = 1;
const WAITING: i64 = 2;

/// The id of `NoSuchLockException` among those of `heartbeat` and `unlock`.
const NO_SUCH_LOCK: i16 = 1;

#[derive(Debug)]
pub(super) struct MetastoreLock {
    pub connections: Arc<Connections>,
    pub patience: Patience,
}

#[derive(Clone)]
struct Request {
    connections: Arc<Connections>,
    id: i64,
}

/// A request that is left in the queue keeps all later ones waiting, so this withdraws it.
struct Queued(Option<Request>);

impl Drop for Queued {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current())
        {
            runtime.spawn(async move { request.release().await });
        }
    }
}

#[async_trait]
impl CatalogLock for MetastoreLock {
    async fn acquire(&self, table: &TableName) -> Result<Arc<dyn Lease>> {
        let connections = self.connections.clone();
        let component = Struct::default().with(1, EXCLUSIVE).with(2, TABLE_LEVEL);
        let component = component.with(3, &table.database).with(4, &table.table);
        let host = std::env::var("HOSTNAME").unwrap_or("unknown".into());
        let wanted = Struct::default()
            .with(1, vec![component])
            .with(3, &connections.user);
        let wanted = Struct::default().with(1, wanted.with(4, &host).with(5, "paimon-sql"));
        let reply = connections.call("lock", wanted).await?;
        let id = reply.child(RESULT).integer(1).unwrap_or_default();
        let request = Request { connections, id };
        let mut queued = Queued(Some(request.clone()));
        let granted = request.wait(reply, self.patience, table).await;
        if granted.is_err() {
            // Why the wait failed matters more than whether this does.
            request.release().await.ok();
        }
        queued.0 = None;
        granted?;
        Ok(Arc::new(request))
    }
}

impl Request {
    fn arguments(&self) -> Struct {
        Struct::default().with(1, Struct::default().with(1, self.id))
    }

    async fn wait(&self, mut reply: Struct, patience: Patience, table: &TableName) -> Result<()> {
        let mut wait = patience.start();
        loop {
            match reply.child(RESULT).integer(2) {
                Some(ACQUIRED) => return Ok(()),
                Some(WAITING) => wait.pause(table).await?,
                _ => {
                    return Err(self
                        .connections
                        .refusal(format!("`{table}` can't be locked")));
                }
            }
            reply = self
                .connections
                .call("check_lock", self.arguments())
                .await?;
        }
    }
}

#[async_trait]
impl Lease for Request {
    /// A metastore waits five minutes for a heartbeat, unless it is told otherwise.
    fn renewal_interval(&self) -> Duration {
        Duration::from_secs(15)
    }

    async fn renew(&self) -> Result<bool> {
        let reply = self
            .connections
            .call_unless(NO_SUCH_LOCK, "heartbeat", self.arguments());
        Ok(reply.await?.is_some())
    }

    async fn release(&self) -> Result<()> {
        let reply = self
            .connections
            .call_unless(NO_SUCH_LOCK, "unlock", self.arguments());
        reply.await.map(drop)
    }
}

//! The one step of a commit that differs by catalog and store.

use std::fmt::Debug;

use async_trait::async_trait;
use paimon_format::Snapshot;

use super::Keeper;
use crate::{Result, Table};

/// Makes a snapshot part of a table's history, on the table's branch.
///
/// It must be atomic: of all calls with one id at most one takes effect, a snapshot is never
/// replaced, and no reader sees a part of one. It may be called again with the same snapshot.
#[async_trait]
pub trait Publisher: Debug + Send + Sync {
    /// False if the id is taken. After an error the snapshot may be published or not.
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool>;

    /// Fails if no snapshot of the table could be published safely. It is asked before a commit.
    async fn check(&self, _table: &Table) -> Result<()> {
        Ok(())
    }

    /// The catalog, if it also keeps the rest of the table's history.
    fn keeper(&self) -> Option<&dyn Keeper> {
        None
    }

    /// What has gone wrong, since the last call, after a snapshot was published.
    fn take_failures(&self) -> Vec<crate::Error> {
        Vec::new()
    }
}

/// Creates the snapshot's file if there is none, under the lock of the table's location if it has one.
#[derive(Debug)]
pub struct CreateIfAbsent;

#[async_trait]
impl Publisher for CreateIfAbsent {
    async fn publish(&self, table: &Table, snapshot: &Snapshot) -> Result<bool> {
        table.snapshots().create(snapshot).await
    }

    async fn check(&self, table: &Table) -> Result<()> {
        table.snapshots().location(1).check_can_create().await
    }
}

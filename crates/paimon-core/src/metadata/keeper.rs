//! A catalog that keeps its tables' history itself, as a REST server does.

use std::time::Duration;

use async_trait::async_trait;
use paimon_format::Snapshot;

use crate::{Result, Table};

/// Says which snapshot is the latest, and makes the changes that are not commits.
#[async_trait]
pub trait Keeper: Send + Sync {
    async fn latest(&self, table: &Table) -> Result<Option<Snapshot>>;

    /// False if the catalog leaves this change to its client, who then makes it in the files.
    async fn apply(&self, table: &Table, change: HistoryChange<'_>) -> Result<bool>;
}

#[derive(Clone, Copy, Debug)]
pub enum HistoryChange<'a> {
    CreateTag {
        name: &'a str,
        snapshot: &'a Snapshot,
        retained: Option<Duration>,
    },
    DeleteTag(&'a str),
    CreateBranch {
        name: &'a str,
        tag: Option<&'a str>,
    },
    DeleteBranch(&'a str),
    RenameBranch {
        name: &'a str,
        to: &'a str,
    },
    FastForward(&'a str),
    Rollback(&'a Snapshot),
}

impl HistoryChange<'_> {
    /// Whether the table's catalog has made the change, so that nothing is left to do.
    pub(crate) async fn delegate(self, table: &Table) -> Result<bool> {
        match table.publisher().keeper() {
            Some(keeper) => keeper.apply(table, self).await,
            None => Ok(false),
        }
    }
}

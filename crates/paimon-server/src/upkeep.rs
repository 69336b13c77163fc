//! Looks after the served tables in the background, so that their writers can be `write-only`.
//!
//! It commits to the files, as any writer may, and the store's index catches up from those.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use paimon_core::MAIN_BRANCH;
use paimon_core::compact::Sorter;
use paimon_core::maintenance::ORPHAN_AGE;
use paimon_core::upkeep::{self, Finding, Status, Task};
use paimon_core::write::MemoryBudget;
use tokio::time::Instant;

use crate::Result;
use crate::store::Kind;
use crate::warehouse::Warehouse;

pub struct Upkeep {
    /// From the start of one round to the start of the next.
    pub interval: Duration,
    pub sorter: Sorter,
    pub memory: Arc<dyn MemoryBudget>,
}

impl Upkeep {
    /// Never ends. Every step of it is safe to cut off.
    pub(crate) async fn run(self, warehouse: Arc<Warehouse>) {
        let mut cleaned: Option<Instant> = None;
        loop {
            let next_round = tokio::time::sleep(self.interval);
            let upkeep = upkeep::Upkeep {
                dry_run: false,
                cleans_orphans: cleaned.is_none_or(|at| at.elapsed() >= ORPHAN_AGE),
                sorter: self.sorter.clone(),
            };
            let round = std::panic::AssertUnwindSafe(round(&upkeep, &warehouse));
            match round.catch_unwind().await {
                Ok(Ok(())) if upkeep.cleans_orphans => cleaned = Some(Instant::now()),
                Ok(Ok(())) => {}
                Ok(Err(error)) => tracing::error!(%error, "a round of upkeep could not begin"),
                Err(_) => tracing::error!("a round of upkeep met a bug in paimon-sql"),
            }
            next_round.await;
        }
    }
}

async fn round(upkeep: &upkeep::Upkeep, warehouse: &Warehouse) -> Result<()> {
    let (mut tables, mut findings) = (Vec::new(), Vec::new());
    for entry in warehouse.store.entries(None).await? {
        if entry.kind == Kind::Paimon {
            match warehouse.branch(&entry, MAIN_BRANCH).await {
                Ok(branch) => tables.push(branch.table),
                Err(error) => findings.push(Finding::failure(entry.name.clone(), error)),
            }
        }
    }
    findings.extend(upkeep.run(tables).await);
    for finding in findings {
        let (table, task) = (finding.table, finding.task.map(Task::name));
        match finding.status {
            Status::Failed(cause) => tracing::warn!(%table, task, %cause, "upkeep failed"),
            // Once a day is enough for what will not change.
            Status::Skipped(cause) if upkeep.cleans_orphans => {
                tracing::warn!(%table, %cause, "upkeep skips a table");
            }
            _ => {}
        }
    }
    Ok(())
}

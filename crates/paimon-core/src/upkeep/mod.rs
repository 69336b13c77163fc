//! Looks after many tables, so that their writers can be `write-only`.
//!
//! A round first finds what each table needs, from its metadata alone. It then takes the tables one
//! at a time, neediest first, so that all share the environment's memory budget. A table that fails does not keep
//! the others waiting.

mod tasks;

use std::cmp::Reverse;

pub use tasks::Task;

use crate::catalog::{Catalog, EntryKind};
use crate::commit::check_writable;
use crate::compact::Sorter;
use crate::maintenance::keep_tags_and_consumers;
use crate::{Result, Table, TableName};

#[derive(Clone)]
pub struct Upkeep {
    pub dry_run: bool,
    /// Looking for orphans lists every file of a table, so it is not for every round.
    pub cleans_orphans: bool,
    pub sorter: Sorter,
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub table: TableName,
    /// `None` for what concerns the table as a whole.
    pub task: Option<Task>,
    /// How many files, snapshots or partitions were due.
    pub amount: usize,
    pub status: Status,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Status {
    /// In a dry run.
    Due,
    Done,
    /// The table uses a feature that we can't keep up to date.
    Skipped(String),
    Failed(String),
}

impl Finding {
    pub fn failure(table: TableName, error: impl ToString) -> Self {
        Self::of_table(table, Status::Failed(error.to_string()))
    }

    fn of_table(table: TableName, status: Status) -> Self {
        Self {
            table,
            task: None,
            amount: 0,
            status,
        }
    }
}

impl Upkeep {
    /// One round over the catalog's own tables whose names are `wanted`.
    pub async fn run_on_catalog(
        &self,
        catalog: &dyn Catalog,
        wanted: &(dyn Fn(&TableName) -> bool + Sync),
    ) -> Result<Vec<Finding>> {
        let (mut tables, mut findings) = (Vec::new(), Vec::new());
        for database in catalog.databases().await? {
            let entries = catalog.entries(&database).await.unwrap_or_else(|error| {
                findings.push(Finding::failure(TableName::new(&database, "*"), error));
                Vec::new()
            });
            for (name, kind) in entries {
                let name = TableName::new(&database, name);
                if kind == EntryKind::Table && wanted(&name) {
                    match catalog.table(&name).await {
                        Ok(table) => tables.push(table),
                        Err(error) => findings.push(Finding::failure(name, error)),
                    }
                }
            }
        }
        findings.extend(self.run(tables).await);
        Ok(findings)
    }

    /// One round. The findings come in the order in which they were dealt with.
    pub async fn run(&self, tables: Vec<Table>) -> Vec<Finding> {
        let (mut ranked, mut findings) = (Vec::new(), Vec::new());
        for table in tables {
            let name = table.name().clone();
            if let Err(error) = check_writable(&table).and_then(|()| table.check_readable()) {
                findings.push(Finding::of_table(name, Status::Skipped(error.to_string())));
                continue;
            }
            // What can't be measured now fails again, and is reported, when its turn comes.
            let mut need = Vec::new();
            for task in [Task::Compaction, Task::SnapshotExpiry] {
                need.push(task.due(&table).await.unwrap_or(0));
            }
            ranked.push((Reverse(need), table));
        }
        ranked.sort_by(|(left, _), (right, _)| left.cmp(right));
        for (_, table) in ranked {
            if let Err(error) = self.look_after(&table, &mut findings).await {
                findings.push(Finding::failure(table.name().clone(), error));
            }
        }
        findings
    }

    async fn look_after(&self, table: &Table, findings: &mut Vec<Finding>) -> Result<()> {
        let table = table.as_it_is_now().await?;
        for task in Task::IN_ORDER {
            if task == Task::OrphanCleaning && !self.cleans_orphans {
                continue;
            }
            // Tags must find the snapshots that are about to expire.
            if task == Task::SnapshotExpiry && !self.dry_run {
                keep_tags_and_consumers(&table).await?;
            }
            let outcome = match self.dry_run {
                true => task.due(&table).await,
                false => task.run(&table, self).await,
            };
            let (amount, status) = match outcome {
                Ok(0) => continue,
                Ok(amount) if self.dry_run => (amount, Status::Due),
                Ok(amount) => (amount, Status::Done),
                // Another process got there first, and the next round looks again.
                Err(error) if error.is_conflict() => continue,
                Err(error) => (0, Status::Failed(error.to_string())),
            };
            findings.push(Finding {
                table: table.name().clone(),
                task: task.as_done_to(&table).into(),
                amount,
                status,
            });
        }
        Ok(())
    }
}

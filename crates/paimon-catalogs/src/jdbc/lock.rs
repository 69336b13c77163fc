//! Java's lock: a row that is inserted, and that anyone may delete once it has run out.
//!
//! The row has no column for its holder. We know ours by the time at which it was acquired, and
//! renew it by putting off its end. All times are the database's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use paimon_core::storage::{CatalogLock, Lease};
use paimon_core::{Result, TableName};

use super::address::Dialect;
use super::database::{Database, statement};
use super::layout::LOCKS;
use crate::listed::Patience;

/// How long a holder that has died keeps others waiting.
const LEASE_SECONDS: u64 = 60;

#[derive(Debug)]
pub(super) struct RowLock {
    pub database: Arc<Database>,
    pub catalog_key: String,
    pub patience: Patience,
}

struct RowLease {
    database: Arc<Database>,
    id: String,
    acquired_at: String,
}

/// SQL for a lock's age in seconds.
fn age(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::Sqlite => "(strftime('%s', 'now') - strftime('%s', acquired_at))",
        Dialect::Postgres => "CAST(EXTRACT(EPOCH FROM LOCALTIMESTAMP - acquired_at) AS BIGINT)",
        Dialect::MySql => "TIMESTAMPDIFF(SECOND, acquired_at, NOW())",
    }
}

/// SQL for the time of its acquisition, as text.
fn acquired_at(dialect: Dialect) -> &'static str {
    match dialect {
        Dialect::MySql => "CAST(acquired_at AS CHAR)",
        _ => "CAST(acquired_at AS TEXT)",
    }
}

impl RowLock {
    async fn try_acquire(&self, id: &str) -> Result<Option<RowLease>> {
        let (database, start) = (self.database.clone(), Instant::now());
        let insert = format!(
            "INSERT INTO {LOCKS} (lock_id, expire_time_seconds) VALUES (?, {LEASE_SECONDS})"
        );
        if !database.insert(&[statement(insert, &[id])]).await? {
            let age = age(database.dialect);
            let clear =
                format!("DELETE FROM {LOCKS} WHERE lock_id = ? AND {age} > expire_time_seconds");
            return database
                .change(&[statement(clear, &[id])])
                .await
                .map(|_| None);
        }
        let query = format!(
            "SELECT {} FROM {LOCKS} WHERE lock_id = ?",
            acquired_at(database.dialect)
        );
        let row = database.rows(statement(query, &[id])).await?.pop();
        // After a long stall, the row may be that of the next holder.
        let row = row.filter(|_| start.elapsed().as_secs() < LEASE_SECONDS / 2);
        Ok(row.map(|[acquired_at]| RowLease {
            database,
            id: id.into(),
            acquired_at,
        }))
    }
}

#[async_trait]
impl CatalogLock for RowLock {
    async fn acquire(&self, table: &TableName) -> Result<Arc<dyn Lease>> {
        let id = format!("{}.{table}", self.catalog_key);
        let mut wait = self.patience.start();
        loop {
            if let Some(lease) = self.try_acquire(&id).await? {
                return Ok(Arc::new(lease));
            }
            wait.pause(table).await?;
        }
    }
}

impl RowLease {
    /// Runs the statement on the row if it is still ours.
    async fn change(&self, start: String) -> Result<bool> {
        let sql = format!(
            "{start} WHERE lock_id = ? AND {} = ?",
            acquired_at(self.database.dialect)
        );
        let statements = [statement(sql, &[&self.id, &self.acquired_at])];
        Ok(self.database.change(&statements).await? > 0)
    }
}

#[async_trait]
impl Lease for RowLease {
    fn renewal_interval(&self) -> Duration {
        Duration::from_secs(LEASE_SECONDS / 4)
    }

    async fn renew(&self) -> Result<bool> {
        let age = age(self.database.dialect);
        self.change(format!(
            "UPDATE {LOCKS} SET expire_time_seconds = {age} + {LEASE_SECONDS}"
        ))
        .await
    }

    async fn release(&self) -> Result<()> {
        self.change(format!("DELETE FROM {LOCKS}")).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use paimon_format::Options;

    use super::*;

    #[tokio::test]
    async fn a_lease_lasts_while_it_is_renewed_and_never_frees_the_next() {
        let folder = tempfile::tempdir().unwrap();
        let uri = format!("jdbc:sqlite:{}/catalog.db", folder.path().display());
        let options = Options::from_iter([("uri", uri.as_str())]);
        let database = Arc::new(Database::connect(&options).await.unwrap());
        let patience = Patience::of(&options).unwrap();
        let lock = RowLock {
            database: database.clone(),
            catalog_key: "k".into(),
            patience,
        };
        let is_free = async || {
            // The first try only clears a lock that has run out.
            let first = lock.try_acquire("t").await.unwrap();
            first.or(lock.try_acquire("t").await.unwrap()).is_some()
        };
        let backdate = async |lease: &mut RowLease, year: &str| {
            lease.acquired_at = format!("{year}-01-01 00:00:00");
            let sql = format!("UPDATE {LOCKS} SET acquired_at = ?");
            database
                .change(&[statement(sql, &[&lease.acquired_at])])
                .await
                .unwrap();
        };

        let mut lease = lock.try_acquire("t").await.unwrap().unwrap();
        assert!(!is_free().await);
        backdate(&mut lease, "2001").await;
        assert!(lease.renew().await.unwrap());
        assert!(!is_free().await);

        backdate(&mut lease, "2000").await;
        assert!(is_free().await);
        assert!(!lease.renew().await.unwrap());
        lease.release().await.unwrap();
        assert!(!is_free().await);
    }
}

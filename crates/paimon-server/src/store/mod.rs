//! The SQL database behind the server: SQLite or PostgreSQL, which several servers may share.
//!
//! It is the truth about names, views and tables of plain files. What it holds about a Paimon
//! table's schemas, snapshots and partitions is only an index of that table's files.

mod index;
mod migrations;
mod names;

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::{Any, AnyPool, Transaction, query};
use url::Url;

pub(crate) use self::index::{Advance, Head, History, Pattern};
pub(crate) use self::names::{Database, Entry, Kind};
use crate::{Error, Result};

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub(crate) struct Store {
    pool: AnyPool,
    is_sqlite: bool,
    /// Holds no secret.
    address: String,
}

impl Store {
    /// Opens or creates the store at a PostgreSQL URL or a path, for one warehouse.
    pub(crate) async fn open(place: &str, warehouse: &str) -> Result<Self> {
        let failed = |address: &str, cause: String| Error::OpenStore {
            address: address.into(),
            cause,
        };
        let is_sqlite = !place.contains("://");
        let (address, url) = match Url::parse(place) {
            _ if is_sqlite => {
                let path = sqlite_file(place).map_err(|cause| failed(place, cause.to_string()))?;
                let path = path.to_string_lossy();
                let escaped = utf8_percent_encode(&path, NON_ALPHANUMERIC);
                (path.to_string(), format!("sqlite:{escaped}?mode=rwc"))
            }
            Ok(url) if matches!(url.scheme(), "postgres" | "postgresql") => {
                let host = &url[url::Position::BeforeHost..url::Position::AfterPath];
                (format!("postgresql://{host}"), place.to_owned())
            }
            _ => {
                let expected =
                    "expected postgresql://USER:PASSWORD@HOST/DATABASE, or a file's path";
                return Err(failed("of --store", expected.into()));
            }
        };
        let pool = connect(&url, is_sqlite).await;
        let pool = pool.map_err(|cause| failed(&address, cause.to_string()))?;
        let store = Self {
            pool,
            is_sqlite,
            address,
        };
        let migrated = store.migrate(warehouse).await;
        migrated.map_err(|cause| failed(&store.address, cause.to_string()))?;
        Ok(store)
    }

    async fn migrate(&self, warehouse: &str) -> Result<(), Cause> {
        if self.is_sqlite {
            query("PRAGMA journal_mode = WAL")
                .execute(&self.pool)
                .await?;
        }
        let mut transaction = self.begin().await?;
        if !self.is_sqlite {
            // Servers may start together. The number is "paimon" in ASCII.
            const LOCK: &str = "SELECT 1 FROM pg_advisory_xact_lock(123563682918254)";
            query(LOCK).execute(&mut *transaction).await?;
        }
        migrations::migrate(&mut transaction, migrations::MIGRATIONS, warehouse).await?;
        Ok(transaction.commit().await?)
    }

    pub(crate) fn address(&self) -> &str {
        &self.address
    }

    pub(crate) async fn ping(&self) -> Result<()> {
        query("SELECT 1").execute(&self.pool).await?;
        Ok(())
    }

    pub(crate) async fn close(&self) {
        self.pool.close().await;
    }

    async fn begin(&self) -> sqlx::Result<Transaction<'static, Any>> {
        // SQLite can wait for its write lock only at the start of a transaction.
        let begin = if self.is_sqlite {
            "BEGIN IMMEDIATE"
        } else {
            "BEGIN"
        };
        self.pool.begin_with(begin).await
    }
}

fn sqlite_file(place: &str) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(place)?;
    std::fs::create_dir_all(path.parent().unwrap_or(Path::new("/")))?;
    Ok(path)
}

async fn connect(url: &str, is_sqlite: bool) -> Result<AnyPool, Cause> {
    use sqlx::Connection;
    const TIMEOUT: Duration = Duration::from_secs(10);
    sqlx::any::install_default_drivers();
    // A pool would keep trying, and then report only that its time is over.
    let first = tokio::time::timeout(TIMEOUT, sqlx::AnyConnection::connect(url)).await;
    first.map_err(|_| "it does not answer")??.close().await?;
    let setting = match is_sqlite {
        true => "PRAGMA busy_timeout = 30000",
        // A server that hangs must not hold its locks against the others for good.
        false => "SET idle_in_transaction_session_timeout = 60000",
    };
    let options = AnyPoolOptions::new()
        .max_connections(if is_sqlite { 4 } else { 10 })
        .acquire_timeout(TIMEOUT)
        .after_connect(move |connection, _| {
            Box::pin(async move { query(setting).execute(connection).await.map(drop) })
        });
    Ok(options.connect_lazy(url)?)
}

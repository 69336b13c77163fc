//! Runs statements in the catalog's database. Users' text reaches it only as bound values.
//!
//! A table that is missing reads as empty, and is made when it is first written. So a user who may
//! only read can open a database that an older Java has set up.

use std::fmt;
use std::time::Duration;

use paimon_core::catalog::CatalogError;
use paimon_core::{Error, Result};
use paimon_format::Options;
use sqlx::any::{AnyArguments, AnyPoolOptions};
use sqlx::query::Query;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Connection, Row};

use super::address::{Address, Dialect};
use super::layout;
use crate::common::{CALL_TIMEOUT, CONNECT_TIMEOUT};

/// SQL with a `?` for each value.
pub(super) struct Statement {
    sql: String,
    values: Vec<String>,
}

pub(super) fn statement(sql: impl Into<String>, values: &[&str]) -> Statement {
    Statement {
        sql: sql.into(),
        values: values.iter().map(|value| (*value).to_owned()).collect(),
    }
}

pub(super) struct Database {
    pub dialect: Dialect,
    pool: AnyPool,
    address: String,
    lock_id_length: u32,
}

impl Database {
    pub(super) async fn connect(options: &Options) -> Result<Self> {
        let Address {
            dialect,
            url,
            shown,
        } = Address::of(options)?;
        sqlx::any::install_default_drivers();
        let zone = options.get("lock.time-zone").cloned();
        let pool = AnyPoolOptions::new()
            .max_connections(
                options
                    .read_key::<u32>("client-pool-size")?
                    .unwrap_or(2)
                    .max(1),
            )
            .acquire_timeout(2 * CONNECT_TIMEOUT);
        // A pool would retry until its timeout, and then not say why it failed.
        let first = async {
            let mut connection = AnyConnection::connect(&url).await?;
            prepare(&mut connection, dialect, zone.clone()).await?;
            connection.close().await
        };
        within(CONNECT_TIMEOUT, first)
            .await
            .map_err(|cause| failure(&shown, cause))?;
        let pool = pool
            .after_connect(move |connection, _| {
                Box::pin(prepare(connection, dialect, zone.clone()))
            })
            .connect_lazy(&url);
        Ok(Self {
            dialect,
            pool: pool.map_err(|cause| failure(&shown, cause))?,
            address: shown,
            lock_id_length: options.read_key("lock-key-max-length")?.unwrap_or(255),
        })
    }

    /// The rows of a query of `N` columns of text. NULL is the empty string.
    pub(super) async fn rows<const N: usize>(&self, query: Statement) -> Result<Vec<[String; N]>> {
        match within(CALL_TIMEOUT, self.bound(&query).fetch_all(&self.pool)).await {
            Err(cause) if lacks_table(&cause) => Ok(Vec::new()),
            rows => rows
                .and_then(|rows| rows.iter().map(texts::<N>).collect())
                .map_err(|cause| failure(&self.address, cause)),
        }
    }

    /// Like [`Self::change`], but `None` if one of the statements repeats a key.
    pub(super) async fn try_change(&self, statements: &[Statement]) -> Result<Option<u64>> {
        match self.run(statements).await {
            Err(sqlx::Error::Database(cause)) if cause.is_unique_violation() => Ok(None),
            outcome => outcome
                .map(Some)
                .map_err(|cause| failure(&self.address, cause)),
        }
    }

    /// False, with nothing changed, if one of the statements repeats a key.
    pub(super) async fn insert(&self, statements: &[Statement]) -> Result<bool> {
        Ok(self.try_change(statements).await?.is_some())
    }

    /// Runs all of the statements or none, and counts the rows that they change.
    pub(super) async fn change(&self, statements: &[Statement]) -> Result<u64> {
        let changed = self.run(statements).await;
        changed.map_err(|cause| failure(&self.address, cause))
    }

    pub(super) fn refusal(&self, cause: String) -> Error {
        let address = self.address.clone();
        CatalogError::Refused { address, cause }.into()
    }

    async fn run(&self, statements: &[Statement]) -> sqlx::Result<u64> {
        let attempt = async {
            match self.transaction(statements).await {
                Err(cause) if lacks_table(&cause) => {
                    self.create_tables().await?;
                    self.transaction(statements).await
                }
                outcome => outcome,
            }
        };
        within(CALL_TIMEOUT, attempt).await
    }

    async fn transaction(&self, statements: &[Statement]) -> sqlx::Result<u64> {
        let mut attempts = 1;
        loop {
            match self.try_transaction(statements).await {
                // MySQL ends one of two that wait for the same gap in an index.
                Err(cause) if has_code(&cause, &["40001", "40P01"]) && attempts < 10 => {
                    attempts += 1
                }
                outcome => return outcome,
            }
        }
    }

    async fn try_transaction(&self, statements: &[Statement]) -> sqlx::Result<u64> {
        let mut transaction = self.pool.begin().await?;
        let mut changed = 0;
        for statement in statements {
            changed += self
                .bound(statement)
                .execute(&mut *transaction)
                .await?
                .rows_affected();
        }
        transaction.commit().await?;
        Ok(changed)
    }

    async fn create_tables(&self) -> sqlx::Result<()> {
        for (table, definition) in layout::definitions(self.dialect, self.lock_id_length) {
            let probe = statement(format!("SELECT 1 FROM {table} WHERE 1 = 0"), &[]);
            if self.bound(&probe).execute(&self.pool).await.is_ok() {
                continue;
            }
            let created = self
                .bound(&statement(definition, &[]))
                .execute(&self.pool)
                .await;
            // Another process may have been faster.
            if self.bound(&probe).execute(&self.pool).await.is_err() {
                created?;
            }
        }
        Ok(())
    }

    fn bound(&self, statement: &Statement) -> Query<'static, Any, AnyArguments> {
        let mut sql = statement.sql.clone();
        if self.dialect == Dialect::Postgres {
            for place in 1..=statement.values.len() {
                sql = sql.replacen('?', &format!("${place}"), 1);
            }
        }
        let values = statement.values.iter().cloned();
        values.fold(sqlx::query(AssertSqlSafe(sql)), |query, value| {
            query.bind(value)
        })
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

async fn prepare(
    connection: &mut AnyConnection,
    dialect: Dialect,
    zone: Option<String>,
) -> sqlx::Result<()> {
    let setting = match (dialect, zone) {
        (Dialect::Sqlite, _) => sqlx::query("PRAGMA busy_timeout = 60000"),
        // There a lock's time is stored in the session's zone, and Java's is that of its JVM.
        (Dialect::Postgres, Some(zone)) => {
            sqlx::query("SELECT set_config('TimeZone', $1, false)").bind(zone)
        }
        _ => return Ok(()),
    };
    setting.execute(connection).await.map(drop)
}

fn texts<const N: usize>(row: &sqlx::any::AnyRow) -> sqlx::Result<[String; N]> {
    let mut texts = [const { String::new() }; N];
    for (column, text) in texts.iter_mut().enumerate() {
        *text = match row.try_get::<Option<String>, _>(column) {
            Ok(found) => found.unwrap_or_default(),
            // MySQL's text of a binary collation.
            Err(_) => String::from_utf8_lossy(&row.try_get::<Vec<u8>, _>(column)?).into(),
        };
    }
    Ok(texts)
}

async fn within<T>(
    limit: Duration,
    call: impl Future<Output = sqlx::Result<T>>,
) -> sqlx::Result<T> {
    let silence = format!("no answer in {} seconds", limit.as_secs());
    let outcome = tokio::time::timeout(limit, call).await;
    outcome.unwrap_or_else(|_| Err(std::io::Error::other(silence).into()))
}

fn has_code(cause: &sqlx::Error, codes: &[&str]) -> bool {
    let code = cause.as_database_error().and_then(|cause| cause.code());
    code.is_some_and(|code| codes.contains(&code.as_ref()))
}

/// SQLite has no code for it.
fn lacks_table(cause: &sqlx::Error) -> bool {
    let message = cause.as_database_error().map(|cause| cause.message());
    has_code(cause, &["42P01", "42S02"])
        || message.is_some_and(|it| it.starts_with("no such table"))
}

fn failure(address: &str, cause: sqlx::Error) -> Error {
    let address = address.to_owned();
    Error::from(match cause {
        sqlx::Error::Database(cause) => CatalogError::Refused {
            address,
            cause: cause.message().into(),
        },
        sqlx::Error::Io(cause) => CatalogError::Unreachable {
            address,
            cause: cause.to_string(),
        },
        cause => CatalogError::Unreachable {
            address,
            cause: cause.to_string(),
        },
    })
}

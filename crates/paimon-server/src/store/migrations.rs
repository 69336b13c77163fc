//! The store's tables. A released migration never changes: a new one is added after it.
//!
//! The SQL is what SQLite and PostgreSQL have in common. Every row about a table starts its key
//! with the table's id, and no statement joins the rows of two tables.

use sqlx::{AnyConnection, query, query_scalar};

pub(super) const MIGRATIONS: &[&[&str]] = &[&[
    "CREATE TABLE paimon_server_databases (
        name TEXT PRIMARY KEY,
        id TEXT NOT NULL,
        options TEXT NOT NULL,
        created_at BIGINT NOT NULL,
        updated_at BIGINT NOT NULL
    )",
    // An entry without a name is being dropped. It owns its folder until the files are gone.
    "CREATE TABLE paimon_server_entries (
        table_id TEXT PRIMARY KEY,
        database_name TEXT REFERENCES paimon_server_databases (name),
        name TEXT,
        kind TEXT NOT NULL,
        folder TEXT NOT NULL,
        owned_folder TEXT UNIQUE,
        definition TEXT NOT NULL,
        created_at BIGINT NOT NULL,
        updated_at BIGINT NOT NULL,
        UNIQUE (database_name, name)
    )",
    "CREATE TABLE paimon_server_schemas (
        table_id TEXT NOT NULL REFERENCES paimon_server_entries ON DELETE CASCADE,
        branch TEXT NOT NULL,
        schema_id BIGINT NOT NULL,
        content TEXT NOT NULL,
        PRIMARY KEY (table_id, branch, schema_id)
    )",
    // The snapshot up to which the next two tables have caught up.
    "CREATE TABLE paimon_server_heads (
        table_id TEXT NOT NULL REFERENCES paimon_server_entries ON DELETE CASCADE,
        branch TEXT NOT NULL,
        snapshot_id BIGINT NOT NULL,
        delta_list TEXT NOT NULL,
        PRIMARY KEY (table_id, branch)
    )",
    "CREATE TABLE paimon_server_snapshots (
        table_id TEXT NOT NULL REFERENCES paimon_server_entries ON DELETE CASCADE,
        branch TEXT NOT NULL,
        snapshot_id BIGINT NOT NULL,
        content TEXT NOT NULL,
        PRIMARY KEY (table_id, branch, snapshot_id)
    )",
    "CREATE TABLE paimon_server_partitions (
        table_id TEXT NOT NULL REFERENCES paimon_server_entries ON DELETE CASCADE,
        branch TEXT NOT NULL,
        name TEXT NOT NULL,
        spec TEXT NOT NULL,
        records BIGINT NOT NULL,
        bytes BIGINT NOT NULL,
        files BIGINT NOT NULL,
        last_file_at BIGINT NOT NULL,
        buckets BIGINT NOT NULL,
        done BIGINT NOT NULL,
        PRIMARY KEY (table_id, branch, name)
    )",
]];

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Applies the migrations that the store lacks. The caller holds a transaction and a lock.
pub(super) async fn migrate(
    connection: &mut AnyConnection,
    migrations: &'static [&'static [&'static str]],
    warehouse: &str,
) -> Result<(), Cause> {
    const CREATE: &str = "CREATE TABLE IF NOT EXISTS paimon_server_versions
        (version BIGINT PRIMARY KEY, warehouse TEXT NOT NULL)";
    query(CREATE).execute(&mut *connection).await?;
    let applied: Vec<String> = query_scalar("SELECT warehouse FROM paimon_server_versions")
        .fetch_all(&mut *connection)
        .await?;
    if applied.len() > migrations.len() {
        let version = applied.len();
        return Err(format!("its version {version} is too new; upgrade paimon-sql").into());
    }
    // Folders are kept relative to the warehouse, so with another, a drop would hit other files.
    if let Some(other) = applied.iter().find(|other| *other != warehouse) {
        return Err(format!("it belongs to the warehouse {other}; give another --store").into());
    }
    for (index, migration) in migrations.iter().enumerate().skip(applied.len()) {
        for statement in *migration {
            query(*statement).execute(&mut *connection).await?;
        }
        query("INSERT INTO paimon_server_versions VALUES ($1, $2)")
            .bind(index as i64 + 1)
            .bind(warehouse)
            .execute(&mut *connection)
            .await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use sqlx::Connection;

    use super::*;

    #[tokio::test]
    async fn each_migration_runs_once_and_a_newer_store_is_refused() {
        const BOTH: &[&[&str]] = &[
            &["CREATE TABLE a (x BIGINT)", "INSERT INTO a VALUES (1)"],
            &["UPDATE a SET x = x + 1"],
        ];
        sqlx::any::install_default_drivers();
        let store = &mut AnyConnection::connect("sqlite::memory:").await.unwrap();
        for migrations in [&BOTH[..1], BOTH, BOTH] {
            migrate(store, migrations, "w").await.unwrap();
        }
        let x: Vec<i64> = query_scalar("SELECT x FROM a")
            .fetch_all(&mut *store)
            .await
            .unwrap();
        assert_eq!(x, [2]);
        let older = migrate(store, &BOTH[..1], "w").await.unwrap_err();
        assert!(older.to_string().contains("version 2 is too new"));
        let elsewhere = migrate(store, BOTH, "v").await.unwrap_err();
        assert!(elsewhere.to_string().contains("belongs to the warehouse w"));
    }
}

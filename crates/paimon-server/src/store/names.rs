//! Databases, and the tables and views in them.

use paimon_core::TableName;
use paimon_core::catalog::CatalogError;
use paimon_format::Options;
use sqlx::any::AnyRow;
use sqlx::{Any, Row, Transaction, query};

use super::Store;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Database {
    pub name: String,
    pub id: String,
    pub options: Options,
    pub created_at: i64,
    pub updated_at: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Paimon,
    /// A format table or an object table.
    Files,
    View,
}

/// A table or a view.
#[derive(Clone)]
pub(crate) struct Entry {
    pub id: String,
    pub name: TableName,
    pub kind: Kind,
    /// Relative to the warehouse. It stays when the table is renamed.
    pub folder: String,
    /// Whether the folder goes when the table is dropped.
    pub owns_folder: bool,
    /// JSON: a view, the schema of plain files, or options to lay over a Paimon table's.
    pub definition: String,
    pub created_at: i64,
    pub updated_at: i64,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Self::Paimon => "paimon",
            Self::Files => "files",
            Self::View => "view",
        }
    }
}

impl Database {
    fn of(row: &AnyRow) -> Result<Self> {
        Ok(Self {
            name: row.try_get("name")?,
            id: row.try_get("id")?,
            options: serde_json::from_str(&row.try_get::<String, _>("options")?)?,
            created_at: row.try_get("created_at")?,
            updated_at: row.try_get("updated_at")?,
        })
    }
}

impl Entry {
    fn of(row: &AnyRow) -> Result<Self> {
        let text = |column: &str| row.try_get::<Option<String>, _>(column);
        let kind: String = row.try_get("kind")?;
        let mut kinds = [Kind::Paimon, Kind::Files, Kind::View].into_iter();
        let unknown = || sqlx::Error::Decode(format!("unknown kind `{kind}`").into());
        Ok(Self {
            id: row.try_get("table_id")?,
            name: TableName::new(
                text("database_name")?.unwrap_or_default(),
                text("name")?.unwrap_or_default(),
            ),
            kind: kinds.find(|it| it.name() == kind).ok_or_else(unknown)?,
            folder: row.try_get("folder")?,
            owns_folder: text("owned_folder")?.is_some(),
            definition: row.try_get("definition")?,
            created_at: row.try_get("created_at")?,
            updated_at: row.try_get("updated_at")?,
        })
    }
}

impl Store {
    pub(crate) async fn databases(&self) -> Result<Vec<Database>> {
        let rows = query("SELECT * FROM paimon_server_databases")
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(Database::of).collect()
    }

    pub(crate) async fn database(&self, name: &str) -> Result<Database> {
        let row = query("SELECT * FROM paimon_server_databases WHERE name = $1")
            .bind(storable(name))
            .fetch_optional(&self.pool)
            .await?;
        Database::of(&row.ok_or_else(|| unknown_database(name))?)
    }

    /// False if the name is taken.
    pub(crate) async fn add_database(&self, database: &Database) -> Result<bool> {
        let done = query("INSERT INTO paimon_server_databases VALUES ($1, $2, $3, $4, $4) ON CONFLICT DO NOTHING")
            .bind(&database.name)
            .bind(&database.id)
            .bind(serde_json::to_string(&database.options)?)
            .bind(database.created_at)
            .execute(&self.pool)
            .await?;
        Ok(done.rows_affected() == 1)
    }

    /// False if the database has changed since it was read.
    pub(crate) async fn set_options(
        &self,
        old: &Database,
        options: &Options,
        now: i64,
    ) -> Result<bool> {
        const UPDATE: &str = "UPDATE paimon_server_databases SET options = $1, updated_at = $2
            WHERE name = $3 AND updated_at = $4";
        let done = query(UPDATE)
            .bind(serde_json::to_string(options)?)
            .bind(now.max(old.updated_at + 1))
            .bind(&old.name)
            .bind(old.updated_at)
            .execute(&self.pool)
            .await?;
        Ok(done.rows_affected() == 1)
    }

    /// False if the database has entries.
    pub(crate) async fn remove_database(&self, name: &str) -> Result<bool> {
        let delete = query("DELETE FROM paimon_server_databases WHERE name = $1").bind(name);
        match delete.execute(&self.pool).await {
            Err(sqlx::Error::Database(error)) if error.is_foreign_key_violation() => Ok(false),
            done => Ok(done.map(|_| true)?),
        }
    }

    /// Those of one database, or of all.
    pub(crate) async fn entries(&self, database: Option<&str>) -> Result<Vec<Entry>> {
        let select = match database {
            Some(name) => query("SELECT * FROM paimon_server_entries WHERE database_name = $1")
                .bind(storable(name)),
            None => query("SELECT * FROM paimon_server_entries WHERE name IS NOT NULL"),
        };
        select
            .fetch_all(&self.pool)
            .await?
            .iter()
            .map(Entry::of)
            .collect()
    }

    pub(crate) async fn entry(&self, name: &TableName) -> Result<Option<Entry>> {
        let row =
            query("SELECT * FROM paimon_server_entries WHERE database_name = $1 AND name = $2")
                .bind(storable(&name.database))
                .bind(storable(&name.table))
                .fetch_optional(&self.pool)
                .await?;
        row.as_ref().map(Entry::of).transpose()
    }

    pub(crate) async fn entry_by_id(&self, id: &str) -> Result<Option<Entry>> {
        let row =
            query("SELECT * FROM paimon_server_entries WHERE table_id = $1 AND name IS NOT NULL")
                .bind(storable(id))
                .fetch_optional(&self.pool)
                .await?;
        row.as_ref().map(Entry::of).transpose()
    }

    /// Holds the entry's name and folder until the transaction ends. `None` if either is taken.
    pub(crate) async fn reserve(&self, entry: &Entry) -> Result<Option<Transaction<'static, Any>>> {
        const INSERT: &str = "INSERT INTO paimon_server_entries
            VALUES ($1, $2, $3, $4, $5, NULLIF($6, ''), $7, $8, $8) ON CONFLICT DO NOTHING";
        let mut transaction = self.begin().await?;
        let done = query(INSERT)
            .bind(&entry.id)
            .bind(storable(&entry.name.database))
            .bind(&entry.name.table)
            .bind(entry.kind.name())
            .bind(&entry.folder)
            .bind(if entry.owns_folder {
                entry.folder.as_str()
            } else {
                ""
            })
            .bind(&entry.definition)
            .bind(entry.created_at)
            .execute(&mut *transaction)
            .await
            .map_err(|error| explain(error, &entry.name))?;
        Ok((done.rows_affected() == 1).then_some(transaction))
    }

    /// False if the entry has changed since it was read.
    pub(crate) async fn redefine(&self, old: &Entry, definition: &str, now: i64) -> Result<bool> {
        const UPDATE: &str = "UPDATE paimon_server_entries SET definition = $1, updated_at = $2
            WHERE table_id = $3 AND definition = $4 AND name IS NOT NULL";
        let done = query(UPDATE)
            .bind(definition)
            .bind(now)
            .bind(&old.id)
            .bind(&old.definition)
            .execute(&self.pool)
            .await?;
        Ok(done.rows_affected() == 1)
    }

    /// Gives the entry another name, or with `None` takes its name away.
    /// False if the new name is taken, or the entry no longer has the old one.
    pub(crate) async fn rename(
        &self,
        entry: &Entry,
        to: Option<&TableName>,
        now: i64,
    ) -> Result<bool> {
        const UPDATE: &str = "UPDATE paimon_server_entries
            SET database_name = NULLIF($1, ''), name = NULLIF($2, ''), updated_at = $3
            WHERE table_id = $4 AND database_name = $5 AND name = $6";
        let done = query(UPDATE)
            .bind(to.map_or("", |name| name.database.as_str()))
            .bind(to.map_or("", |name| name.table.as_str()))
            .bind(now)
            .bind(&entry.id)
            .bind(&entry.name.database)
            .bind(&entry.name.table)
            .execute(&self.pool)
            .await;
        match done {
            Ok(done) => Ok(done.rows_affected() == 1),
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => Ok(false),
            Err(error) => Err(explain(error, to.unwrap_or(&entry.name))),
        }
    }

    /// Takes over the entries that lost their name before `before`, and are still there.
    pub(crate) async fn claim_dropped(&self, before: i64, now: i64) -> Result<Vec<Entry>> {
        const UPDATE: &str = "UPDATE paimon_server_entries SET updated_at = $1
            WHERE name IS NULL AND updated_at < $2 RETURNING *";
        let rows = query(UPDATE)
            .bind(now)
            .bind(before)
            .fetch_all(&self.pool)
            .await?;
        rows.iter().map(Entry::of).collect()
    }

    /// Deletes the entry with its index.
    pub(crate) async fn forget(&self, entry: &Entry) -> Result<()> {
        let delete = query("DELETE FROM paimon_server_entries WHERE table_id = $1");
        delete.bind(&entry.id).execute(&self.pool).await?;
        Ok(())
    }
}

/// PostgreSQL refuses text with a NUL. No name holds one, and none is empty.
fn storable(name: &str) -> &str {
    if name.contains('\0') { "" } else { name }
}

fn explain(error: sqlx::Error, name: &TableName) -> Error {
    match error {
        sqlx::Error::Database(it) if it.is_foreign_key_violation() => {
            unknown_database(&name.database)
        }
        error => error.into(),
    }
}

fn unknown_database(name: &str) -> Error {
    let (name, suggestion) = (name.into(), String::new());
    CatalogError::UnknownDatabase { name, suggestion }.into()
}

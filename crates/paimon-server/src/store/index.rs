//! The index of a Paimon table's files: its schemas, snapshots and partitions.

use std::sync::Arc;

use paimon_catalogs::rest::protocol::{Partition, PartitionStatistics, Totals};
use paimon_core::escape_folder_name;
use paimon_format::{Options, Snapshot, TableSchema};
use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, Row, query};

use super::Store;
use crate::Result;

/// The rows about one branch of one table.
#[derive(Clone, Copy)]
pub(crate) struct History<'a> {
    store: &'a Store,
    table_id: &'a str,
    branch: &'a str,
}

/// A snapshot's id and its delta list, which tells apart two that have had the same id.
/// The default stands for no snapshot.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Head(pub i64, String);

/// What takes the index from one head to another.
pub(crate) struct Advance {
    pub from: Head,
    pub to: Head,
    /// Indexed snapshots before this id go, and then `snapshots` are added.
    pub kept_from: i64,
    pub snapshots: Vec<Snapshot>,
    /// Whether `partitions` replace the counts, rather than add to them.
    pub recounts: bool,
    pub partitions: Vec<PartitionStatistics>,
}

/// A name, or the start of names.
pub(crate) struct Pattern {
    pub text: String,
    pub is_prefix: bool,
}

impl Head {
    pub(crate) fn of(snapshot: Option<&Snapshot>) -> Self {
        snapshot.map_or_else(Self::default, |it| {
            Self(it.id, it.delta_manifest_list.clone())
        })
    }
}

impl Pattern {
    pub(crate) fn matches(&self, name: &str) -> bool {
        name == self.text || (self.is_prefix && name.starts_with(&self.text))
    }

    /// The name of just this partition, whose values are in the order of the table's keys.
    pub(crate) fn of_partition(spec: &Options) -> Self {
        let mut text = String::new();
        for (key, value) in spec.iter() {
            text.extend((!text.is_empty()).then_some('/'));
            escape_folder_name(key, &mut text);
            text.push('=');
            escape_folder_name(value, &mut text);
        }
        Self {
            text,
            is_prefix: false,
        }
    }
}

impl Store {
    pub(crate) fn history<'a>(&'a self, table_id: &'a str, branch: &'a str) -> History<'a> {
        History {
            store: self,
            table_id,
            branch,
        }
    }
}

impl History<'_> {
    /// A statement whose `$1` and `$2` are the table and the branch.
    fn query(self, sql: &'static str) -> Query<'static, Any, AnyArguments> {
        query(sql)
            .bind(self.table_id.to_owned())
            .bind(self.branch.to_owned())
    }

    pub(crate) async fn latest_schema(self) -> Result<Option<TableSchema>> {
        const SELECT: &str = "SELECT content FROM paimon_server_schemas
            WHERE table_id = $1 AND branch = $2 ORDER BY schema_id DESC LIMIT 1";
        let row = self.query(SELECT).fetch_optional(&self.store.pool).await?;
        row.map(|row| json(&row, "content")).transpose()
    }

    pub(crate) async fn set_schemas(self, schemas: Vec<Arc<TableSchema>>) -> Result<()> {
        const DELETE: &str =
            "DELETE FROM paimon_server_schemas WHERE table_id = $1 AND branch = $2";
        const INSERT: &str =
            "INSERT INTO paimon_server_schemas VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING";
        let mut transaction = self.store.begin().await?;
        self.query(DELETE).execute(&mut *transaction).await?;
        for schema in schemas {
            let insert = self
                .query(INSERT)
                .bind(schema.id)
                .bind(serde_json::to_string(&schema)?);
            insert.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    pub(crate) async fn head(self) -> Result<Head> {
        const SELECT: &str =
            "SELECT * FROM paimon_server_heads WHERE table_id = $1 AND branch = $2";
        Ok(
            match self.query(SELECT).fetch_optional(&self.store.pool).await? {
                Some(row) => Head(row.try_get("snapshot_id")?, row.try_get("delta_list")?),
                None => Head::default(),
            },
        )
    }

    /// False if another request has moved the head meanwhile.
    pub(crate) async fn advance(self, advance: Advance) -> Result<bool> {
        const START: &str =
            "INSERT INTO paimon_server_heads VALUES ($1, $2, 0, '') ON CONFLICT DO NOTHING";
        const MOVE: &str = "UPDATE paimon_server_heads SET snapshot_id = $3, delta_list = $4
            WHERE table_id = $1 AND branch = $2 AND snapshot_id = $5 AND delta_list = $6";
        const EXPIRE: &str = "DELETE FROM paimon_server_snapshots
            WHERE table_id = $1 AND branch = $2 AND snapshot_id < $3";
        const APPEND: &str = "INSERT INTO paimon_server_snapshots VALUES ($1, $2, $3, $4)";
        const RESET: &str = "UPDATE paimon_server_partitions
            SET records = 0, bytes = 0, files = 0, last_file_at = 0 WHERE table_id = $1 AND branch = $2";
        const ADD: &str = "INSERT INTO paimon_server_partitions AS kept
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0)
            ON CONFLICT (table_id, branch, name) DO UPDATE SET
                records = kept.records + $5, bytes = kept.bytes + $6, files = kept.files + $7, buckets = $9,
                last_file_at = CASE WHEN kept.last_file_at > $8 THEN kept.last_file_at ELSE $8 END";
        const PRUNE: &str = "DELETE FROM paimon_server_partitions
            WHERE table_id = $1 AND branch = $2 AND files <= 0";
        let Advance {
            from,
            to,
            kept_from,
            snapshots,
            recounts,
            partitions,
        } = advance;
        let mut transaction = self.store.begin().await?;
        if from == Head::default() {
            self.query(START).execute(&mut *transaction).await?;
        }
        let moved = self
            .query(MOVE)
            .bind(to.0)
            .bind(to.1)
            .bind(from.0)
            .bind(from.1);
        if moved.execute(&mut *transaction).await?.rows_affected() == 0 {
            return Ok(false);
        }
        self.query(EXPIRE)
            .bind(kept_from)
            .execute(&mut *transaction)
            .await?;
        for snapshot in snapshots {
            let append = self
                .query(APPEND)
                .bind(snapshot.id)
                .bind(serde_json::to_string(&snapshot)?);
            append.execute(&mut *transaction).await?;
        }
        if recounts {
            self.query(RESET).execute(&mut *transaction).await?;
        }
        for PartitionStatistics {
            spec,
            totals,
            total_buckets,
        } in partitions
        {
            let add = self
                .query(ADD)
                .bind(Pattern::of_partition(&spec).text)
                .bind(serde_json::to_string(&spec)?)
                .bind(totals.record_count)
                .bind(totals.file_size_in_bytes)
                .bind(totals.file_count)
                .bind(totals.last_file_creation_time)
                .bind(i64::from(total_buckets));
            add.execute(&mut *transaction).await?;
        }
        self.query(PRUNE).execute(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(true)
    }

    /// Newest first.
    pub(crate) async fn snapshots(
        self,
        earliest: i64,
        before: i64,
        limit: usize,
    ) -> Result<Vec<Snapshot>> {
        const SELECT: &str = "SELECT content FROM paimon_server_snapshots
            WHERE table_id = $1 AND branch = $2 AND snapshot_id >= $3 AND snapshot_id < $4
            ORDER BY snapshot_id DESC LIMIT $5";
        let select = self
            .query(SELECT)
            .bind(earliest)
            .bind(before)
            .bind(limit as i64);
        let rows = select.fetch_all(&self.store.pool).await?;
        rows.iter().map(|row| json(row, "content")).collect()
    }

    pub(crate) async fn totals(self) -> Result<Totals> {
        const SELECT: &str = "SELECT CAST(COALESCE(SUM(records), 0) AS BIGINT) AS records,
                CAST(COALESCE(SUM(bytes), 0) AS BIGINT) AS bytes,
                CAST(COALESCE(SUM(files), 0) AS BIGINT) AS files,
                COALESCE(MAX(last_file_at), 0) AS last_file_at
            FROM paimon_server_partitions WHERE table_id = $1 AND branch = $2";
        totals(&self.query(SELECT).fetch_one(&self.store.pool).await?)
    }

    /// With their names, in the order of those.
    pub(crate) async fn partitions(
        self,
        pattern: &Pattern,
        after: &str,
        limit: usize,
    ) -> Result<Vec<(String, Partition)>> {
        const ONE: &str = "SELECT * FROM paimon_server_partitions
            WHERE table_id = $1 AND branch = $2 AND name = $3 AND name > $4 LIMIT $5";
        const MANY: &str = "SELECT * FROM paimon_server_partitions
            WHERE table_id = $1 AND branch = $2 AND substr(name, 1, length($3)) = $3 AND name > $4
            ORDER BY name LIMIT $5";
        let select = self.query(if pattern.is_prefix { MANY } else { ONE });
        let select = select
            .bind(pattern.text.clone())
            .bind(after.to_owned())
            .bind(limit as i64);
        let partition = |row: &AnyRow| -> Result<_> {
            let statistics = PartitionStatistics {
                spec: json(row, "spec")?,
                totals: totals(row)?,
                total_buckets: row.try_get::<i64, _>("buckets")? as i32,
            };
            let done = row.try_get::<i64, _>("done")? != 0;
            Ok((row.try_get("name")?, Partition { statistics, done }))
        };
        select
            .fetch_all(&self.store.pool)
            .await?
            .iter()
            .map(partition)
            .collect()
    }

    /// False if there is no such partition.
    pub(crate) async fn mark_done(self, spec: &Options) -> Result<bool> {
        const UPDATE: &str = "UPDATE paimon_server_partitions SET done = 1
            WHERE table_id = $1 AND branch = $2 AND name = $3";
        let update = self.query(UPDATE).bind(Pattern::of_partition(spec).text);
        Ok(update.execute(&self.store.pool).await?.rows_affected() == 1)
    }

    /// For a branch that is gone.
    pub(crate) async fn forget(self) -> Result<()> {
        let mut transaction = self.store.begin().await?;
        for delete in [
            "DELETE FROM paimon_server_heads WHERE table_id = $1 AND branch = $2",
            "DELETE FROM paimon_server_schemas WHERE table_id = $1 AND branch = $2",
            "DELETE FROM paimon_server_snapshots WHERE table_id = $1 AND branch = $2",
            "DELETE FROM paimon_server_partitions WHERE table_id = $1 AND branch = $2",
        ] {
            self.query(delete).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}

fn totals(row: &AnyRow) -> Result<Totals> {
    Ok(Totals {
        record_count: row.try_get("records")?,
        file_size_in_bytes: row.try_get("bytes")?,
        file_count: row.try_get("files")?,
        last_file_creation_time: row.try_get("last_file_at")?,
    })
}

fn json<T: serde::de::DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T> {
    Ok(serde_json::from_str(&row.try_get::<String, _>(column)?)?)
}

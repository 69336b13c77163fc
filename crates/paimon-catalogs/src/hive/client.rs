//! The metastore's methods that we call. The numbers are field ids of `hive_metastore.thrift`.

use std::sync::Arc;

use paimon_core::catalog::CatalogError;
use paimon_core::{Error, Result, TableName};
use paimon_format::Options;

use super::connection::{Connections, RESULT};
use super::record::Record;
use super::wire::Struct;

/// How many tables or partitions go into one call, as in Hive's own client.
const BATCH: usize = 300;
/// With it the metastore compares columns by position, though Paimon matches them by id.
const POSITION_CHECK: &str = "hive.metastore.disallow.incompatible.col.type.changes";

#[derive(Clone, Debug)]
pub(super) struct Client(pub Arc<Connections>);

fn first(argument: impl Into<super::wire::Value>) -> Struct {
    Struct::default().with(1, argument)
}

fn named(name: &TableName) -> Struct {
    first(&name.database).with(2, &name.table)
}

/// Later versions read some other characters as a pattern, or as the name of a catalog.
pub(super) fn is_valid_name(name: &str) -> bool {
    (1..=128).contains(&name.len())
        && name
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || it == b'_')
}

impl Client {
    pub(super) async fn databases(&self) -> Result<Vec<String>> {
        Ok(self
            .0
            .call("get_all_databases", Struct::default())
            .await?
            .texts(RESULT))
    }

    pub(super) async fn database(&self, name: &str) -> Result<Option<Struct>> {
        if !is_valid_name(name) {
            return Ok(None);
        }
        let reply = self.0.call_unless(1, "get_database", first(name)).await?;
        Ok(reply.map(|reply| reply.child(RESULT).clone()))
    }

    /// False if the name is in use.
    pub(super) async fn create_database(&self, database: Struct) -> Result<bool> {
        Ok(self
            .0
            .call_unless(1, "create_database", first(database))
            .await?
            .is_some())
    }

    pub(super) async fn alter_database(&self, name: &str, database: Struct) -> Result<()> {
        self.0
            .call("alter_database", first(name).with(2, database))
            .await
            .map(drop)
    }

    /// It must be empty. Its folder stays.
    pub(super) async fn drop_database(&self, name: &str) -> Result<()> {
        self.0
            .call("drop_database", first(name).with(2, false).with(3, false))
            .await
            .map(drop)
    }

    pub(super) async fn tables(&self, database: &str) -> Result<Vec<Record>> {
        let names = self
            .0
            .call("get_all_tables", first(database))
            .await?
            .texts(RESULT);
        let mut tables = Vec::new();
        for batch in names.chunks(BATCH) {
            let reply = self
                .0
                .call("get_table_objects_by_name", first(database).with(2, batch))
                .await?;
            tables.extend(reply.children(RESULT).cloned().map(Record));
        }
        Ok(tables)
    }

    pub(super) async fn table(&self, name: &TableName) -> Result<Option<Record>> {
        if !is_valid_name(&name.database) || !is_valid_name(&name.table) {
            return Ok(None);
        }
        let reply = self.0.call_unless(2, "get_table", named(name)).await?;
        Ok(reply.map(|reply| Record(reply.child(RESULT).clone())))
    }

    /// False if the name is in use.
    pub(super) async fn create_table(&self, table: Record) -> Result<bool> {
        Ok(self
            .0
            .call_unless(1, "create_table", first(table.0))
            .await?
            .is_some())
    }

    /// Renaming a managed table also moves its folder.
    pub(super) async fn alter_table(
        &self,
        name: &TableName,
        table: Record,
        context: &Options,
    ) -> Result<()> {
        let arguments = named(name).with(3, table.0).with(4, first(context));
        let method = "alter_table_with_environment_context";
        match self.0.call(method, arguments).await {
            Err(Error::Catalog(CatalogError::Refused { cause, .. }))
                if cause.contains("respective positions") =>
            {
                Err(self.0.refusal(format!(
                    "{cause}; set {POSITION_CHECK} to false in the metastore"
                )))
            }
            reply => reply.map(drop),
        }
    }

    pub(super) async fn drop_table(&self, name: &TableName, with_folder: bool) -> Result<()> {
        self.0
            .call("drop_table", named(name).with(3, with_folder))
            .await
            .map(drop)
    }

    pub(super) async fn partitions(&self, name: &TableName) -> Result<Vec<Struct>> {
        let all = named(name).with(3, -1_i16);
        let names = self.0.call("get_partition_names", all).await?.texts(RESULT);
        let mut partitions = Vec::new();
        for batch in names.chunks(BATCH) {
            let reply = self
                .0
                .call("get_partitions_by_names", named(name).with(3, batch))
                .await?;
            partitions.extend(reply.children(RESULT).cloned());
        }
        Ok(partitions)
    }

    /// Passes over those that exist.
    pub(super) async fn add_partitions(
        &self,
        name: &TableName,
        partitions: &[Struct],
    ) -> Result<()> {
        for batch in partitions.chunks(BATCH) {
            let request = first(
                named(name)
                    .with(3, batch.to_vec())
                    .with(4, true)
                    .with(5, false),
            );
            // It fails if another process adds one of them at the same moment.
            if self
                .0
                .call("add_partitions_req", request.clone())
                .await
                .is_err()
            {
                self.0.call("add_partitions_req", request).await?;
            }
        }
        Ok(())
    }

    /// Its folder stays, since older snapshots may need the files.
    pub(super) async fn drop_partition(&self, name: &TableName, values: &[String]) -> Result<()> {
        let arguments = named(name).with(3, values).with(4, false);
        self.0
            .call_unless(1, "drop_partition", arguments)
            .await
            .map(drop)
    }
}

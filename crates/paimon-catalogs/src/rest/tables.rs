//! Makes a table of the server's description of one.

use std::sync::Arc;

use paimon_core::catalog::{Entry, EntryKind, ExternalTable, FilesKind};
use paimon_core::storage::Location;
use paimon_core::{Environment, Result, Table, TableName};
use paimon_format::TableSchema;
use quick_cache::sync::Cache;

use super::client::Client;
use super::data_token::DataToken;
use super::history::ServedHistory;
use super::protocol::{
    AuthQueryRequest, AuthQueryResponse, EXTERNAL_TABLE, GetTableResponse, PATH,
};

const QUERY_AUTH: &str = "query-auth.enabled";

#[derive(Debug)]
pub(super) struct Tables {
    client: Arc<Client>,
    /// By name and folder. They keep their tokens and connections between statements.
    environments: Cache<(TableName, String), Arc<Environment>>,
}

pub(super) fn kind_of_table(table: &GetTableResponse) -> EntryKind {
    match FilesKind::of(&table.schema.options) {
        Some(_) => EntryKind::Format,
        None if table.is_external => EntryKind::External,
        None => EntryKind::Table,
    }
}

/// The table with the server's schema, and with what only that schema's file says: its time, by
/// which a commit tells the table from one that has replaced it.
pub(super) async fn with_schema(table: &Table, mut schema: TableSchema) -> Result<Table> {
    match table.schemas().get(schema.id).await {
        Ok(stored) => schema.time_millis = stored.time_millis,
        Err(error) if error.is_not_found() => {}
        Err(error) => return Err(error),
    }
    Ok(table.with_schema(schema.into()))
}

impl Tables {
    pub(super) fn new(client: Arc<Client>) -> Self {
        Self {
            client,
            environments: Cache::new(256),
        }
    }

    pub(super) async fn open(&self, database: &str, table: GetTableResponse) -> Result<Entry> {
        let name = TableName::new(database, &table.name);
        let mut schema = self.schema(&name, table.clone()).await?;
        Ok(match kind_of_table(&table) {
            EntryKind::Format => {
                FilesKind::check_options(&schema.options)?;
                if table.is_external {
                    schema.options.set(PATH, table.path);
                }
                Entry::Format(schema)
            }
            // As in Java, its writers commit in its folder, and reach it with their own keys.
            EntryKind::External => {
                let ours = schema.options.get(EXTERNAL_TABLE);
                let ours = ours.and_then(|json| serde_json::from_str(json).ok());
                Entry::External(ExternalTable {
                    location: table.path,
                    ..ours.unwrap_or_default()
                })
            }
            _ => {
                let environment = self.environment(&name, &table)?;
                let location = environment.locate(&table.path)?;
                let history = ServedHistory {
                    client: self.client.clone(),
                    table_id: table.id,
                };
                let table = Table::new(environment, name, location, Arc::default());
                let table = with_schema(&table, schema).await?;
                Entry::Table(table.with_publisher(Arc::new(history)))
            }
        })
    }

    /// The table's folder, for one who may see all that is in it.
    pub(super) async fn folder(
        &self,
        name: &TableName,
        table: GetTableResponse,
    ) -> Result<Location> {
        self.schema(name, table.clone()).await?;
        self.environment(name, &table)?.locate(&table.path)
    }

    /// Fails if the server would have some of the table's rows or values hidden.
    pub(super) async fn schema(
        &self,
        name: &TableName,
        table: GetTableResponse,
    ) -> Result<TableSchema> {
        let mut schema = table.schema.with_id(table.schema_id);
        schema.options.shift_remove(PATH);
        if schema.options.read_key(QUERY_AUTH)? != Some(true) {
            return Ok(schema);
        }
        let path = ["databases", &name.database, "tables", &name.table, "auth"];
        let rules: AuthQueryResponse = self
            .client
            .ask(&path, &AuthQueryRequest { select: None })
            .await?;
        if !rules.filter.is_empty() || !rules.column_masking.is_empty() {
            return Err(self.client.refusal(format!(
                "`{name}` has row filters or column masks, which paimon-sql can't apply; \
                 use Flink or Spark for it"
            )));
        }
        // The core refuses a table with this option, not knowing that the server has been asked.
        schema.options.shift_remove(QUERY_AUTH);
        Ok(schema)
    }

    /// With the table's own keys, if the server hands those out.
    fn environment(&self, name: &TableName, table: &GetTableResponse) -> Result<Arc<Environment>> {
        let shared = &self.client.environment;
        if table.is_external || self.client.settings.read_key("data-token.enabled")? != Some(true) {
            return Ok(shared.clone());
        }
        self.environments
            .get_or_insert_with(&(name.clone(), table.path.clone()), || {
                let token = DataToken::new(self.client.clone(), name.clone());
                Ok(shared.with_expiring_options(Arc::new(token)).into())
            })
    }
}

//! A catalog that a REST server keeps.
//!
//! Names and schemas are checked here before they are sent, so that a mistake gives the same error
//! as in any other catalog, whatever the server.

use std::sync::Arc;

use async_trait::async_trait;
use http::StatusCode;
use itertools::Itertools;
use paimon_core::catalog::{
    Catalog, CatalogError, DEFAULT_DATABASE, Entry, EntryKind, ExternalTable, FilesKind,
    SYSTEM_DATABASE, SchemaChange, TableFolder, View, alter_in_folder, changed_schema,
    check_new_name, first_schema, with_table_defaults,
};
use paimon_core::{Environment, Result, Table, TableName};
use paimon_format::{FormatError, Options, TableSchema};

use super::answer::{Answer, unless};
use super::client::Client;
use super::history::object_name;
use super::protocol::{
    AlterDatabaseRequest, AlterTableRequest, CreateDatabaseRequest, CreateTableRequest,
    CreateViewRequest, EXTERNAL_TABLE, GetDatabaseResponse, GetTableResponse, GetViewResponse,
    PATH, READ_ONLY, RenameRequest, TableChange,
};
use super::tables::{Tables, kind_of_table, with_schema};

const MISSING: &[StatusCode] = &[StatusCode::NOT_FOUND];
/// A server need not have views, nor every route.
const ABSENT: &[StatusCode] = &[StatusCode::NOT_FOUND, StatusCode::NOT_IMPLEMENTED];

#[derive(Debug)]
pub struct RestCatalog {
    client: Arc<Client>,
    tables: Tables,
    options: Options,
}

impl RestCatalog {
    /// Asks the server for its configuration.
    pub async fn open(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let client = Arc::new(Client::connect(environment, options.clone()).await?);
        let tables = Tables::new(client.clone());
        Ok(Self {
            client,
            tables,
            options,
        })
    }

    async fn describe(&self, name: &TableName) -> Answer<Option<GetTableResponse>> {
        unless(
            MISSING,
            self.client.get(&path(EntryKind::Table, name)).await,
        )
    }

    async fn view(&self, name: &TableName) -> Result<Option<View>> {
        let found = self
            .client
            .get::<GetViewResponse>(&path(EntryKind::View, name))
            .await;
        Ok(unless(ABSENT, found)?.map(|view| view.schema))
    }

    /// The external table whose name differs from this one only in case.
    async fn in_other_case(&self, name: &TableName) -> Result<Option<TableName>> {
        let is_alike =
            |other: &str| other != name.table && EntryKind::External.answers_to(other, &name.table);
        let listed = self
            .client
            .list(&["databases", &name.database, "tables"], "tables")
            .await;
        let names: Option<Vec<String>> =
            unless(&[StatusCode::NOT_FOUND, StatusCode::FORBIDDEN], listed)?;
        if !names
            .unwrap_or_default()
            .iter()
            .any(|other| is_alike(other))
        {
            return Ok(None);
        }
        let mut entries = self.entries(&name.database).await?.into_iter();
        let found = entries.find(|(other, kind)| *kind == EntryKind::External && is_alike(other));
        Ok(found.map(|(other, _)| TableName::new(&name.database, other)))
    }

    async fn describe_in_any_case(&self, name: &TableName) -> Result<Option<GetTableResponse>> {
        if let Some(found) = self.describe(name).await? {
            return Ok(Some(found));
        }
        match self.in_other_case(name).await? {
            Some(other) => Ok(self.describe(&other).await?),
            None => Ok(None),
        }
    }

    /// The name by which the server knows an entry that must be of this kind.
    async fn existing(&self, kind: EntryKind, name: &TableName) -> Result<TableName> {
        self.check_kind(kind, name).await?;
        if kind == EntryKind::External
            && matches!(self.describe(name).await, Ok(None))
            && let Some(other) = self.in_other_case(name).await?
        {
            return Ok(other);
        }
        Ok(name.clone())
    }

    async fn add_table(&self, name: &TableName, schema: TableSchema) -> Result<()> {
        let request = CreateTableRequest {
            identifier: name.into(),
            schema: schema.into(),
        };
        let answer = self
            .client
            .post(&["databases", &name.database, "tables"], &request)
            .await;
        self.explain(name, answer).await
    }

    async fn add_view(&self, name: &TableName, view: &View) -> Result<()> {
        let request = CreateViewRequest {
            identifier: name.into(),
            schema: view.clone(),
        };
        let answer = self
            .client
            .post(&["databases", &name.database, "views"], &request)
            .await;
        self.explain(name, answer).await
    }

    /// The outcome of giving out a name, with the usual error if another client was quicker.
    async fn explain(&self, name: &TableName, answer: Answer<()>) -> Result<()> {
        let Err(failure) = answer else {
            return Ok(());
        };
        if failure.is(StatusCode::CONFLICT) || failure.is(StatusCode::NOT_FOUND) {
            self.check_free(EntryKind::Table, name).await?;
        }
        Err(failure.into())
    }
}

#[async_trait]
impl Catalog for RestCatalog {
    fn environment(&self) -> &Arc<Environment> {
        &self.client.environment
    }

    fn options(&self) -> &Options {
        &self.options
    }

    fn default_database(&self) -> &str {
        let named = self.client.settings.get("default-database");
        named.map_or(DEFAULT_DATABASE, String::as_str)
    }

    async fn databases(&self) -> Result<Vec<String>> {
        let names: Vec<String> = self.client.list(&["databases"], "databases").await?;
        Ok(names.into_iter().sorted().collect())
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        let found = self
            .client
            .get::<GetDatabaseResponse>(&["databases", name])
            .await;
        Ok(unless(MISSING, found)?.map(|database| database.options))
    }

    async fn create_database(&self, name: &str, options: Options) -> Result<()> {
        check_new_name("a database", name)?;
        let exists = || CatalogError::DatabaseExists(name.into());
        if name == SYSTEM_DATABASE {
            return Err(exists().into());
        }
        let request = CreateDatabaseRequest {
            name: name.into(),
            options,
        };
        let answer = self.client.post(&["databases"], &request).await;
        Ok(unless(&[StatusCode::CONFLICT], answer)?.ok_or_else(exists)?)
    }

    async fn alter_database(&self, name: &str, updates: Options, remove: &[String]) -> Result<()> {
        self.database(name).await?;
        let request = AlterDatabaseRequest {
            removals: remove.into(),
            updates,
        };
        Ok(self.client.post(&["databases", name], &request).await?)
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        // The protocol's drop always cascades.
        match self.entries(name).await?.into_iter().next() {
            Some((first, _)) if !cascade => Err(CatalogError::DatabaseNotEmpty {
                name: name.into(),
                first,
            }
            .into()),
            _ => Ok(self.client.delete(&["databases", name]).await?),
        }
    }

    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.database(database).await?;
        let (client, mut entries) = (&self.client, Vec::new());
        let details = client
            .list(&["databases", database, "table-details"], "tableDetails")
            .await;
        if let Some(tables) = unless::<Vec<GetTableResponse>>(ABSENT, details)? {
            entries.extend(tables.iter().map(|it| (it.name.clone(), kind_of_table(it))));
        } else {
            let names = client
                .list(&["databases", database, "tables"], "tables")
                .await?;
            entries.extend(
                names
                    .into_iter()
                    .map(|name: String| (name, EntryKind::Table)),
            );
        }
        let views = client
            .list(&["databases", database, "views"], "views")
            .await;
        let views: Vec<String> = unless(ABSENT, views)?.unwrap_or_default();
        entries.extend(views.into_iter().map(|name| (name, EntryKind::View)));
        entries.sort();
        Ok(entries)
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        let mut table = self.describe(name).await?;
        if table.is_none() {
            if let Some(view) = self.view(name).await? {
                return Ok(Some(Entry::View(view)));
            }
            if let Some(other) = self.in_other_case(name).await? {
                table = self.describe(&other).await?;
            }
        }
        match table {
            Some(table) => self.tables.open(&name.database, table).await.map(Some),
            None => Ok(None),
        }
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        match self.describe(name).await {
            Ok(Some(table)) => Ok(Some(kind_of_table(&table))),
            Ok(None) if self.view(name).await?.is_some() => Ok(Some(EntryKind::View)),
            Ok(None) => Ok(self.in_other_case(name).await?.map(|_| EntryKind::External)),
            // A damaged table is still listed.
            Err(failure) if failure.status.is_some() => {
                let mut entries = self.entries(&name.database).await?.into_iter();
                let found = entries.find(|(other, _)| *other == name.table);
                Ok(Some(found.ok_or(failure)?.1))
            }
            Err(failure) => Err(failure.into()),
        }
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        self.check_free(EntryKind::Table, name).await?;
        let schema = first_schema(with_table_defaults(&self.client.settings, definition))?;
        if let Some(path) = schema.options.get(PATH) {
            return Err(CatalogError::TablePath(path.clone()).into());
        }
        self.add_table(name, schema).await?;
        self.table(name).await
    }

    async fn create_files_table(
        &self,
        name: &TableName,
        kind: FilesKind,
        definition: TableSchema,
    ) -> Result<()> {
        self.check_free(EntryKind::Format, name).await?;
        let mut schema = kind.first_schema(definition)?;
        // A relative path would mean another folder to the server.
        if let Some(path) = schema.options.get_mut(PATH) {
            *path = self.environment().locate(path)?.to_string();
        }
        self.add_table(name, schema).await
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        let is_this = |found: &GetTableResponse| {
            let place = self.environment().locate(&found.path);
            place.is_ok_and(|place| place.to_string() == table.location().to_string())
        };
        // A temporary table is unknown to the server, and may hide one of its tables.
        let Some(found) = self
            .describe_in_any_case(table.name())
            .await?
            .filter(is_this)
        else {
            return alter_in_folder(table, changes).await;
        };
        let name = TableName::new(
            &table.name().database,
            object_name(&found.name, table.branch()),
        );
        let path = path(EntryKind::Table, &name);
        let old = self
            .tables
            .schema(&name, self.client.get(&path).await?)
            .await?;
        changed_schema(
            &old,
            changes,
            table.snapshots().latest_id().await?.is_some(),
        )?;
        let request = AlterTableRequest {
            changes: TableChange::from_core(changes)?,
        };
        self.client.post(&path, &request).await?;
        let new = self
            .tables
            .schema(&name, self.client.get(&path).await?)
            .await?;
        with_schema(table, new).await
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        let old = if replace {
            self.view(name).await?
        } else {
            None
        };
        let Some(old) = old else {
            self.check_free(EntryKind::View, name).await?;
            return self.add_view(name, view).await;
        };
        // The protocol can't change a view's columns.
        self.client.delete(&path(EntryKind::View, name)).await?;
        let added = self.add_view(name, view).await;
        if added.is_err() {
            self.add_view(name, &old).await?;
        }
        added
    }

    async fn create_external_table(&self, name: &TableName, table: &ExternalTable) -> Result<()> {
        self.check_free(EntryKind::External, name).await?;
        let mut schema = TableSchema::clone(table.open(self.environment(), name).await?.schema());
        let definition = serde_json::to_string(table);
        let definition = definition.map_err(|cause| FormatError::damaged("definition", cause))?;
        schema.options.set(EXTERNAL_TABLE, definition);
        schema.options.set(PATH, &table.location);
        self.add_table(name, schema).await
    }

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        let from = self.existing(kind, from).await?;
        self.check_free(kind, to).await?;
        let request = RenameRequest {
            source: (&from).into(),
            destination: to.into(),
        };
        let answer = self
            .client
            .post(&[collection(kind), "rename"], &request)
            .await;
        self.explain(to, answer).await
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        let name = self.existing(kind, name).await?;
        Ok(self.client.delete(&path(kind, &name)).await?)
    }

    async fn table_folder(&self, name: &TableName) -> Result<Option<TableFolder>> {
        let Some(table) = self.describe(name).await? else {
            return Ok(None);
        };
        Ok(Some(TableFolder {
            location: self.tables.folder(name, table).await?,
            is_read_only: self.client.settings.read_key(READ_ONLY)?.unwrap_or(false),
        }))
    }
}

fn collection(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::View => "views",
        _ => "tables",
    }
}

fn path(kind: EntryKind, name: &TableName) -> [&str; 4] {
    ["databases", &name.database, collection(kind), &name.table]
}

//! A Paimon catalog that Gravitino manages.
//!
//! Gravitino stands in front of another catalog, its backend. Names are listed and changed through
//! Gravitino's API, so that it can check and record each change. Tables are then opened, and
//! written, through the backend, with its locks.

mod backend;
mod client;
mod messages;

use std::sync::Arc;

use async_trait::async_trait;
use http::{Method, StatusCode};
use itertools::Itertools;
use paimon_core::catalog::{
    Catalog, CatalogError, Entry, EntryKind, ExternalTable, SYSTEM_DATABASE, SchemaChange, View,
    changed_schema, check_new_name, first_schema, with_table_defaults,
};
use paimon_core::{Environment, MAIN_BRANCH, Result, Table, TableName};
use paimon_format::options::BUCKET_KEY;
use paimon_format::{Options, TableSchema};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub use self::backend::catalogs_of_metalake;
use self::client::{Client, Request};
use self::messages::unsupported;
use crate::common::{empty_database, with_default_database};

#[derive(Debug)]
pub(crate) struct GravitinoCatalog {
    client: Client,
    name: String,
    backend: Arc<dyn Catalog>,
}

#[derive(Deserialize)]
struct Names {
    identifiers: Vec<Name>,
}

#[derive(Deserialize)]
struct Name {
    name: String,
}

#[derive(Deserialize)]
struct Loaded {
    schema: Schema,
}

#[derive(Deserialize)]
struct Schema {
    comment: Option<String>,
    properties: Option<Options>,
}

impl GravitinoCatalog {
    pub(crate) async fn open(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let client = Client::new(&options)?;
        let expected = "the name of one of the metalake's Paimon catalogs";
        let missing = CatalogError::MissingOption {
            key: "catalog",
            expected,
        };
        let name = options.get("catalog").ok_or(missing)?.clone();
        let options = backend::options(&client, &name, &options).await?;
        let backend = crate::open_direct(environment, options).await?;
        Ok(Self {
            client,
            name,
            backend,
        })
    }

    /// Gravitino calls a database a schema.
    fn request(&self, method: Method, within_schemas: &[&str]) -> Request<'_> {
        let path = [&["catalogs", self.name.as_str(), "schemas"], within_schemas].concat();
        self.client.request(method, &path)
    }

    fn about(&self, method: Method, kind: EntryKind, name: &TableName) -> Request<'_> {
        self.request(method, &[&name.database, collection(kind), &name.table])
    }

    async fn names(&self, path: &[&str]) -> Result<Vec<String>> {
        let request = self.request(Method::GET, path);
        let listed = request
            .send_unless::<Names>(&[StatusCode::NOT_FOUND])
            .await?;
        let names = listed.into_iter().flat_map(|listed| listed.identifiers);
        Ok(names.map(|it| it.name).collect())
    }

    async fn load_database(&self, name: &str) -> Result<Option<Options>> {
        if check_new_name("a database", name).is_err() || name == SYSTEM_DATABASE {
            return Ok(None);
        }
        let request = self.request(Method::GET, &[name]);
        let loaded = request.send_unless(&[StatusCode::NOT_FOUND]).await?;
        Ok(loaded.map(|Loaded { schema }| {
            let mut properties = schema.properties.unwrap_or_default();
            properties.extend(schema.comment.map(|text| ("comment".into(), text)));
            properties
        }))
    }

    /// False if the name is in use.
    async fn post(&self, path: &[&str], body: &Value) -> Result<bool> {
        let request = self.request(Method::POST, path).body(body);
        Ok(request
            .send_unless::<IgnoredAny>(&[StatusCode::CONFLICT])
            .await?
            .is_some())
    }

    /// The default database is made when it is first needed.
    async fn create(&self, kind: EntryKind, name: &TableName, body: &Value) -> Result<()> {
        if self.load_database(&name.database).await?.is_none() {
            self.post(&[], &json!({"name": name.database})).await?;
        }
        let created = self.post(&[&name.database, collection(kind)], body).await?;
        created.then_some(()).ok_or_else(|| kind.exists(name))
    }
}

fn collection(kind: EntryKind) -> &'static str {
    match kind {
        EntryKind::View => "views",
        _ => "tables",
    }
}

async fn update(request: Request<'_>, updates: Vec<Value>) -> Result<()> {
    if updates.is_empty() {
        return Ok(());
    }
    request
        .body(&json!({"updates": updates}))
        .send::<IgnoredAny>()
        .await
        .map(drop)
}

#[async_trait]
impl Catalog for GravitinoCatalog {
    fn environment(&self) -> &Arc<Environment> {
        self.backend.environment()
    }

    fn options(&self) -> &Options {
        self.backend.options()
    }

    async fn databases(&self) -> Result<Vec<String>> {
        Ok(with_default_database(self, self.names(&[]).await?))
    }

    async fn find_database(&self, name: &str) -> Result<Option<Options>> {
        let default = (name == self.default_database()).then(Options::default);
        Ok(self.load_database(name).await?.or(default))
    }

    async fn create_database(&self, name: &str, mut properties: Options) -> Result<()> {
        check_new_name("a database", name)?;
        let comment = properties.shift_remove("comment");
        let body = json!({"name": name, "comment": comment, "properties": properties});
        if name == SYSTEM_DATABASE
            || name == self.default_database()
            || !self.post(&[], &body).await?
        {
            return Err(CatalogError::DatabaseExists(name.into()).into());
        }
        Ok(())
    }

    async fn alter_database(&self, name: &str, set: Options, remove: &[String]) -> Result<()> {
        self.database(name).await?;
        let removed = remove
            .iter()
            .map(|key| json!({"@type": "removeProperty", "property": key}));
        let set = set
            .iter()
            .map(|(key, value)| json!({"@type": "setProperty", "property": key, "value": value}));
        let updates = removed.chain(set).collect();
        update(self.request(Method::PUT, &[name]), updates).await
    }

    async fn drop_database(&self, name: &str, cascade: bool) -> Result<()> {
        empty_database(self, name, cascade).await?;
        let request = self
            .request(Method::DELETE, &[name])
            .query("cascade", false);
        request.send::<IgnoredAny>().await.map(drop)
    }

    /// Servers before Gravitino's view API can't list views, so the backend does.
    async fn entries(&self, database: &str) -> Result<Vec<(String, EntryKind)>> {
        self.database(database).await?;
        let tables = self.names(&[database, "tables"]).await?;
        let mut entries = self.backend.entries(database).await?;
        entries.retain(|(name, kind)| *kind == EntryKind::View || tables.contains(name));
        Ok(entries)
    }

    async fn find(&self, name: &TableName) -> Result<Option<Entry>> {
        let entry = self.backend.find(name).await?;
        if matches!(entry, None | Some(Entry::View(_))) {
            return Ok(entry);
        }
        // The server may refuse this user the table.
        let request = self.about(Method::GET, EntryKind::Table, name);
        Ok(request
            .send_unless::<IgnoredAny>(&[StatusCode::NOT_FOUND])
            .await?
            .and(entry))
    }

    async fn kind_of(&self, name: &TableName) -> Result<Option<EntryKind>> {
        self.backend.kind_of(name).await
    }

    async fn create_table(&self, name: &TableName, definition: TableSchema) -> Result<Table> {
        self.check_free(EntryKind::Table, name).await?;
        let definition = with_table_defaults(self.options(), definition);
        let had_bucket_key = definition.options.is_set(&BUCKET_KEY);
        let body = messages::table(&name.table, &first_schema(definition)?, had_bucket_key)?;
        self.create(EntryKind::Table, name, &body).await?;
        self.backend.table(name).await
    }

    async fn alter_table(&self, table: &Table, changes: &[SchemaChange]) -> Result<Table> {
        if table.branch() != MAIN_BRANCH {
            return Err(unsupported("way to alter a branch"));
        }
        let has_snapshots = table.snapshots().latest_id().await?.is_some();
        changed_schema(table.schema(), changes, has_snapshots)?;
        let updates = changes
            .iter()
            .map(|change| messages::updates(table.schema(), change));
        let updates = updates.flatten_ok().try_collect()?;
        update(
            self.about(Method::PUT, EntryKind::Table, table.name()),
            updates,
        )
        .await?;
        self.backend.table(table.name()).await
    }

    async fn create_view(&self, name: &TableName, view: &View, replace: bool) -> Result<()> {
        let mut body = messages::view(view)?;
        if replace && self.kind_of(name).await? == Some(EntryKind::View) {
            body["@type"] = json!("replaceView");
            return update(self.about(Method::PUT, EntryKind::View, name), vec![body]).await;
        }
        self.check_free(EntryKind::View, name).await?;
        (body["name"], body["properties"]) = (json!(name.table), json!(view.options));
        self.create(EntryKind::View, name, &body).await
    }

    async fn create_external_table(&self, _: &TableName, _: &ExternalTable) -> Result<()> {
        Err(unsupported("external Paimon tables"))
    }

    async fn rename(&self, kind: EntryKind, from: &TableName, to: &TableName) -> Result<()> {
        self.check_kind(kind, from).await?;
        self.check_free(kind, to).await?;
        if from.database != to.database {
            return Err(unsupported(
                "way to move a Paimon table or view to another database",
            ));
        }
        let rename = json!({"@type": "rename", "newName": to.table});
        update(self.about(Method::PUT, kind, from), vec![rename]).await
    }

    async fn remove(&self, kind: EntryKind, name: &TableName) -> Result<()> {
        self.check_kind(kind, name).await?;
        let request = match kind {
            EntryKind::View => self.about(Method::DELETE, kind, name),
            // For a Paimon table, the server has no drop that keeps the files.
            _ => self.about(Method::DELETE, kind, name).query("purge", true),
        };
        request.send::<IgnoredAny>().await.map(drop)
    }

    async fn repair(&self, table: &Table) -> Result<bool> {
        self.backend.repair(table).await
    }

    fn matches_any_case(&self) -> bool {
        self.backend.matches_any_case()
    }
}

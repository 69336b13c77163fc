//! The messages of Paimon's REST protocol, for the client and the server alike.
//!
//! They follow the protocol's OpenAPI file, and Java where the two differ. Unknown keys are
//! ignored. Engines send `null` for what is absent, which we accept and mostly leave out.

mod changes;
mod history;

use paimon_core::TableName;
use paimon_core::catalog::View;
use paimon_format::{DataType, Field, FieldId, Options, SchemaId, TableSchema, TypeKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use changes::{Move, Place, TableChange, ViewChange};
pub use history::*;

/// What follows a table's name, and precedes a branch's, in the name of that branch.
pub const BRANCH_MARK: &str = "$branch_";
/// The table option that makes a new table external.
pub const PATH: &str = "path";
/// The option of an external table in which we keep what `CREATE EXTERNAL TABLE` said about it.
pub const EXTERNAL_TABLE: &str = "paimon-sql.external-table";
/// The catalog option by which our server tells a client that its token only reads.
pub const READ_ONLY: &str = "paimon-sql.read-only";

/// A message's JSON.
pub fn encode(message: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut value = serde_json::to_value(message)?;
    drop_nulls(&mut value);
    serde_json::to_vec(&value)
}

pub fn decode<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    let mut value = serde_json::from_slice(json)?;
    drop_nulls(&mut value);
    serde_json::from_value(value)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Declares messages, whose keys are in camel case.
macro_rules! messages {
    ($($(#[$about:meta])* $name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, serde::Serialize, serde::Deserialize)]
        $(#[$about])*
        #[serde(rename_all = "camelCase")]
        pub struct $name {
            $($(#[$attribute])* pub $field: $type,)*
        }
    )*};
}
use messages;

/// A page of a list: its items under `key`, and the token that asks for the next. The last page's
/// token is `null`, as in Java, since `pypaimon` needs the key.
pub fn page<T: Serialize>(
    key: &str,
    items: Vec<T>,
    next: Option<String>,
) -> serde_json::Result<Value> {
    let mut items = serde_json::to_value(items)?;
    drop_nulls(&mut items);
    Ok(serde_json::json!({ key: items, NEXT_PAGE_TOKEN: next }))
}

pub const NEXT_PAGE_TOKEN: &str = "nextPageToken";
pub const PAGE_TOKEN: &str = "pageToken";

/// What an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Resource {
    Database,
    Table,
    Partition,
    Column,
    Snapshot,
    Branch,
    Tag,
    View,
    Dialect,
    Function,
    #[serde(other)]
    Unknown,
}

messages! {
    #[derive(Debug, Default)]
    ErrorResponse {
        #[serde(default)]
        message: String,
        resource_type: Option<Resource>,
        resource_name: Option<String>,
        #[serde(default)]
        code: u16,
    }

    ConfigResponse {
        #[serde(default)]
        defaults: Options,
        #[serde(default)]
        overrides: Options,
    }

    Identifier { database: String, object: String }

    Audit {
        owner: Option<String>,
        created_at: Option<i64>,
        created_by: Option<String>,
        updated_at: Option<i64>,
        updated_by: Option<String>,
    }

    CreateDatabaseRequest {
        name: String,
        #[serde(default)]
        options: Options,
    }

    GetDatabaseResponse {
        id: Option<String>,
        name: String,
        location: Option<String>,
        #[serde(default)]
        options: Options,
        #[serde(flatten)]
        audit: Audit,
    }

    AlterDatabaseRequest {
        #[serde(default)]
        removals: Vec<String>,
        #[serde(default)]
        updates: Options,
    }

    AlterDatabaseResponse { removed: Vec<String>, updated: Vec<String>, missing: Vec<String> }

    Schema {
        #[serde(default)]
        fields: Vec<Field>,
        #[serde(default)]
        partition_keys: Vec<String>,
        #[serde(default)]
        primary_keys: Vec<String>,
        #[serde(default)]
        options: Options,
        comment: Option<String>,
    }

    CreateTableRequest { identifier: Identifier, schema: Schema }

    RegisterTableRequest { identifier: Identifier, path: String }

    GetTableResponse {
        id: Option<String>,
        database: Option<String>,
        name: String,
        path: String,
        #[serde(default)]
        is_external: bool,
        #[serde(default)]
        schema_id: SchemaId,
        schema: Schema,
        #[serde(flatten)]
        audit: Audit,
    }

    AlterTableRequest { changes: Vec<TableChange> }

    /// For tables and views.
    RenameRequest { source: Identifier, destination: Identifier }

    /// The options with which a store lets the client at one table's files.
    DataTokenResponse {
        #[serde(default)]
        token: Options,
        /// The OpenAPI file's name for the expiry.
        expires_at: Option<i64>,
        /// Java's name for it.
        expires_at_millis: Option<i64>,
    }

    /// Without `select`, it asks for every column.
    AuthQueryRequest { select: Option<Vec<String>> }

    #[derive(Default)]
    AuthQueryResponse {
        #[serde(default)]
        filter: Vec<String>,
        #[serde(default)]
        column_masking: Options,
    }

    CreateViewRequest { identifier: Identifier, schema: View }

    GetViewResponse {
        id: Option<String>,
        name: String,
        schema: View,
        #[serde(flatten)]
        audit: Audit,
    }

    AlterViewRequest { changes: Vec<ViewChange> }
}

impl From<&TableName> for Identifier {
    fn from(name: &TableName) -> Self {
        Self {
            database: name.database.clone(),
            object: name.table.clone(),
        }
    }
}

impl From<Identifier> for TableName {
    fn from(identifier: Identifier) -> Self {
        Self::new(identifier.database, identifier.object)
    }
}

impl From<TableSchema> for Schema {
    fn from(schema: TableSchema) -> Self {
        Self {
            fields: schema.fields,
            partition_keys: schema.partition_keys,
            primary_keys: schema.primary_keys,
            options: schema.options,
            comment: schema.comment,
        }
    }
}

impl Schema {
    /// The protocol leaves out the ids of dropped columns, so only the server can number new ones.
    pub fn with_id(self, id: SchemaId) -> TableSchema {
        TableSchema {
            id,
            highest_field_id: highest_id(&self.fields),
            fields: self.fields,
            partition_keys: self.partition_keys,
            primary_keys: self.primary_keys,
            options: self.options,
            comment: self.comment,
            time_millis: 0,
        }
    }
}

fn highest_id(fields: &[Field]) -> FieldId {
    fn within(data_type: &DataType) -> FieldId {
        match &data_type.kind {
            TypeKind::Array(element) | TypeKind::Multiset(element) => within(element),
            TypeKind::Map { key, value } => within(key).max(within(value)),
            TypeKind::Row(fields) => highest_id(fields),
            _ => -1,
        }
    }
    let ids = fields.iter().map(|it| it.id.max(within(&it.data_type)));
    ids.max().unwrap_or(-1)
}

//! Requests about tables' names and schemas. Views are listed, renamed and dropped here too.

use futures::{StreamExt, TryStreamExt, stream};
use paimon_catalogs::rest::protocol::{
    AlterTableRequest, AuthQueryRequest, AuthQueryResponse, BRANCH_MARK, CreateTableRequest,
    DataTokenResponse, GetTableResponse, Identifier, PATH, RegisterTableRequest, RenameRequest,
    Resource, TableChange,
};
use paimon_core::{MAIN_BRANCH, TableName};
use paimon_format::options::DATA_FILE_EXTERNAL_PATHS;
use paimon_format::{Options, TableSchema};

use super::call::{audit, paged};
use super::{Call, Rejection, Reply, done, json};
use crate::store::Entry;

const CONCURRENT_TABLES: usize = 8;
const DAY_MILLIS: i64 = 86_400_000;

pub(super) async fn list(call: &Call, database: &str) -> Reply {
    let entries = of_asked_type(call, database).await?;
    call.names("tables", entries.into_iter().map(|entry| entry.name.table))
}

pub(super) async fn list_details(call: &Call, database: &str) -> Reply {
    let entries = of_asked_type(call, database).await?;
    let (entries, next) = call.page(entries, |entry| entry.name.table.clone())?;
    let tables = with_schemas(call, entries).await?.into_iter();
    let tables = tables.map(|(entry, schema)| describe(call, entry, MAIN_BRANCH, schema));
    paged("tableDetails", tables.collect(), next)
}

async fn of_asked_type(call: &Call, database: &str) -> Reply<Vec<Entry>> {
    let entries = call.entries(Resource::Table, Some(database)).await?;
    let Some(asked) = call.parameter("tableType") else {
        return Ok(entries);
    };
    let tables = with_schemas(call, entries).await?.into_iter();
    let is_asked = |schema: &TableSchema| {
        schema
            .options
            .get("type")
            .map_or("table", String::as_str)
            .eq_ignore_ascii_case(asked)
    };
    Ok(tables
        .filter_map(|(entry, schema)| is_asked(&schema).then_some(entry))
        .collect())
}

async fn with_schemas(
    call: &Call,
    entries: Vec<Entry>,
) -> crate::Result<Vec<(Entry, TableSchema)>> {
    let reads = Vec::from_iter(entries.into_iter().map(|entry| async move {
        let schema = call.warehouse.schema_to_list(&entry).await?;
        Ok((entry, schema))
    }));
    stream::iter(reads)
        .buffered(CONCURRENT_TABLES)
        .try_collect()
        .await
}

pub(super) async fn list_all(call: &Call, resource: Resource, key: &str) -> Reply {
    let entries = call.entries(resource, None).await?;
    let names = entries.iter().map(|entry| Identifier::from(&entry.name));
    let (names, next) = call.page(names.collect(), |it| {
        format!("{}/{}", it.database, it.object)
    })?;
    paged(key, names, next)
}

pub(super) async fn get(call: &Call, entry: Entry, branch: &str) -> Reply {
    let schema = call.warehouse.schema(&entry, branch).await?;
    json(&describe(call, entry, branch, schema))
}

pub(super) async fn get_by_id(call: &Call, id: &str) -> Reply {
    let found = call.warehouse.store.entry_by_id(id).await?;
    let name = found
        .map(|it| it.name)
        .filter(|name| call.grant.covers(&name.database));
    let name = name.ok_or_else(|| Rejection::missing(Resource::Table, id))?;
    get(call, call.entry(Resource::Table, &name).await?, MAIN_BRANCH).await
}

fn describe(call: &Call, entry: Entry, branch: &str, schema: TableSchema) -> GetTableResponse {
    GetTableResponse {
        id: Some(entry.id),
        database: Some(entry.name.database),
        name: match branch {
            MAIN_BRANCH => entry.name.table,
            branch => format!("{}{BRANCH_MARK}{branch}", entry.name.table),
        },
        path: call.warehouse.root.child(entry.folder).to_string(),
        is_external: !entry.owns_folder,
        schema_id: schema.id,
        audit: audit(entry.created_at, entry.updated_at.max(schema.time_millis)),
        schema: schema.into(),
    }
}

pub(super) async fn create(call: &Call, database: &str) -> Reply {
    let CreateTableRequest { identifier, schema } = call.message()?;
    if schema.options.contains_key(PATH) || schema.options.is_set(&DATA_FILE_EXTERNAL_PATHS) {
        check_may_name_paths(call)?;
    }
    let name = name_in(database, identifier)?;
    call.warehouse
        .create_table(&name, schema.with_id(0))
        .await?;
    done()
}

pub(super) async fn register(call: &Call, database: &str) -> Reply {
    let RegisterTableRequest { identifier, path } = call.message()?;
    check_may_name_paths(call)?;
    call.warehouse
        .register(&name_in(database, identifier)?, &path)
        .await?;
    done()
}

/// A path could be that of a table in another database.
fn check_may_name_paths(call: &Call) -> Reply<()> {
    let reason = "only a token for all databases may give a table's path";
    call.grant
        .covers_all()
        .then_some(())
        .ok_or_else(|| Rejection::forbidden(reason))
}

/// The name in a message, which must be in the database of the request's path.
pub(super) fn name_in(database: &str, identifier: Identifier) -> Reply<TableName> {
    if identifier.database != database {
        let reason = format!(
            "the path names database `{database}`, but the body `{}`",
            identifier.database
        );
        return Err(Rejection::invalid(reason));
    }
    Ok(identifier.into())
}

pub(super) async fn alter(call: &Call, entry: Entry, branch: &str) -> Reply {
    let AlterTableRequest { changes } = call.message()?;
    for change in &changes {
        if matches!(change, TableChange::SetOption { key, .. } if key == DATA_FILE_EXTERNAL_PATHS.key())
        {
            check_may_name_paths(call)?;
        }
    }
    call.warehouse.alter_table(entry, branch, changes).await?;
    done()
}

pub(super) async fn rename(call: &Call, resource: Resource) -> Reply {
    let RenameRequest {
        source,
        destination,
    } = call.message()?;
    call.check_covers(&destination.database)?;
    let entry = call.entry(resource, &source.into()).await?;
    call.warehouse.rename(&entry, &destination.into()).await?;
    done()
}

pub(super) async fn remove(call: &Call, resource: Resource, name: &TableName) -> Reply {
    if !call
        .warehouse
        .remove(&call.entry(resource, name).await?)
        .await?
    {
        return Err(Rejection::missing(resource, name));
    }
    done()
}

/// The server hands out none of its keys, so clients reach the files with their own.
pub(super) fn data_token(call: &Call) -> Reply {
    let expires_at = Some(call.warehouse.environment.now_millis() + DAY_MILLIS);
    json(&DataTokenResponse {
        token: Options::default(),
        expires_at,
        expires_at_millis: expires_at,
    })
}

/// The server has no row filters or column masks.
pub(super) fn authorize_query(call: &Call) -> Reply {
    call.message::<AuthQueryRequest>()?;
    json(&AuthQueryResponse::default())
}

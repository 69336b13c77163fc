//! Requests about the catalog and its databases.

use axum::http::StatusCode;
use paimon_catalogs::rest::protocol::{
    AlterDatabaseRequest, AlterDatabaseResponse, ConfigResponse, CreateDatabaseRequest,
    GetDatabaseResponse, READ_ONLY, Resource,
};
use paimon_format::Options;

use super::call::audit;
use super::{Call, Rejection, Reply, done, json};
use crate::CATALOG;

pub(super) fn config(call: &Call) -> Reply {
    let is_ours = |name: &str| {
        let place = call.warehouse.environment.locate(name);
        name == CATALOG || place.is_ok_and(|it| it.to_string() == call.warehouse.root.to_string())
    };
    if let Some(other) = call.parameter("warehouse").filter(|name| !is_ours(name)) {
        let reason = format!("there is no catalog `{other}` here; set 'warehouse' to '{CATALOG}'");
        return Err(Rejection::new(StatusCode::NOT_FOUND, reason));
    }
    json(&ConfigResponse {
        defaults: Options::from_iter([("prefix", CATALOG)]),
        overrides: Options::from_iter(call.grant.read_only.then_some((READ_ONLY, "true"))),
    })
}

pub(super) async fn list(call: &Call) -> Reply {
    let pattern = call.pattern("databaseNamePattern")?;
    let names = call
        .warehouse
        .store
        .databases()
        .await?
        .into_iter()
        .map(|it| it.name);
    call.names(
        "databases",
        names.filter(|name| call.grant.covers(name) && pattern.matches(name)),
    )
}

pub(super) async fn create(call: &Call) -> Reply {
    let CreateDatabaseRequest { name, options } = call.message()?;
    call.check_covers(&name)?;
    if !call.warehouse.add_database(&name, options).await? {
        return Err(Rejection::exists(Resource::Database, name));
    }
    done()
}

pub(super) async fn get(call: &Call, name: &str) -> Reply {
    let database = call.warehouse.store.database(name).await?;
    json(&GetDatabaseResponse {
        id: Some(database.id),
        name: database.name,
        location: Some(call.warehouse.database_folder(name).to_string()),
        options: database.options,
        audit: audit(database.created_at, database.updated_at),
    })
}

pub(super) async fn alter(call: &Call, name: &str) -> Reply {
    let AlterDatabaseRequest { removals, updates } = call.message()?;
    let old = call
        .warehouse
        .alter_database(name, &updates, &removals)
        .await?;
    let (removed, missing) = removals.into_iter().partition(|key| old.contains_key(key));
    let updated = updates.keys().cloned().collect();
    json(&AlterDatabaseResponse {
        removed,
        updated,
        missing,
    })
}

pub(super) async fn remove(call: &Call, name: &str) -> Reply {
    call.warehouse.drop_database(name).await?;
    done()
}

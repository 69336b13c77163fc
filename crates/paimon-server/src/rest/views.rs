//! Requests about views.

use paimon_catalogs::rest::protocol::{
    AlterViewRequest, CreateViewRequest, GetViewResponse, Resource, ViewChange,
};
use paimon_core::TableName;
use paimon_core::catalog::View;

use super::call::{audit, paged};
use super::tables::name_in;
use super::{Call, Rejection, Reply, done, json};
use crate::store::Entry;

pub(super) async fn list(call: &Call, database: &str) -> Reply {
    let entries = call.entries(Resource::View, Some(database)).await?;
    call.names("views", entries.into_iter().map(|entry| entry.name.table))
}

pub(super) async fn list_details(call: &Call, database: &str) -> Reply {
    let entries = call.entries(Resource::View, Some(database)).await?;
    let (entries, next) = call.page(entries, |entry| entry.name.table.clone())?;
    paged(
        "viewDetails",
        entries.into_iter().map(describe).collect::<Reply<_>>()?,
        next,
    )
}

pub(super) async fn get(call: &Call, name: &TableName) -> Reply {
    json(&describe(call.entry(Resource::View, name).await?)?)
}

fn describe(entry: Entry) -> Reply<GetViewResponse> {
    Ok(GetViewResponse {
        id: Some(entry.id),
        name: entry.name.table,
        schema: serde_json::from_str(&entry.definition)?,
        audit: audit(entry.created_at, entry.updated_at),
    })
}

pub(super) async fn create(call: &Call, database: &str) -> Reply {
    let CreateViewRequest { identifier, schema } = call.message()?;
    call.warehouse
        .create_view(&name_in(database, identifier)?, &schema)
        .await?;
    done()
}

pub(super) async fn alter(call: &Call, name: &TableName) -> Reply {
    let AlterViewRequest { changes } = call.message()?;
    loop {
        let entry = call.entry(Resource::View, name).await?;
        let mut view = serde_json::from_str(&entry.definition)?;
        for change in changes.iter().cloned() {
            apply(change, &mut view)?;
        }
        if call.warehouse.redefine(&entry, &view).await? {
            return done();
        }
    }
}

fn apply(change: ViewChange, view: &mut View) -> Reply<()> {
    let dialects = &mut view.dialects;
    match change {
        ViewChange::SetOption { key, value } => view.options.set(key, value),
        ViewChange::RemoveOption { key } => drop(view.options.shift_remove(&key)),
        ViewChange::UpdateComment { comment } => view.comment = comment,
        ViewChange::AddDialect { dialect, .. } if dialects.contains_key(&dialect) => {
            return Err(Rejection::exists(Resource::Dialect, dialect));
        }
        ViewChange::UpdateDialect { dialect, .. } | ViewChange::DropDialect { dialect }
            if !dialects.contains_key(&dialect) =>
        {
            return Err(Rejection::missing(Resource::Dialect, dialect));
        }
        ViewChange::AddDialect { dialect, query }
        | ViewChange::UpdateDialect { dialect, query } => {
            dialects.insert(dialect, query);
        }
        ViewChange::DropDialect { dialect } => drop(dialects.remove(&dialect)),
    }
    Ok(())
}

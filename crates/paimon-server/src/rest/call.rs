//! One request, with what its handlers share: its message, its permissions and paging.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::http::Uri;
use axum::response::IntoResponse;
use paimon_catalogs::rest::protocol::{self, Audit, PAGE_TOKEN, Resource};
use paimon_core::TableName;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Rejection, Reply};
use crate::CATALOG;
use crate::access::Grant;
use crate::store::{Entry, Kind, Pattern};
use crate::warehouse::Warehouse;

const MAX_PAGE: usize = 1000;

pub(super) struct Call {
    pub warehouse: Arc<Warehouse>,
    pub grant: Grant,
    query: HashMap<String, String>,
    body: Vec<u8>,
}

impl Call {
    pub(super) fn new(warehouse: Arc<Warehouse>, grant: Grant, uri: &Uri, body: Vec<u8>) -> Self {
        let query = url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
        let query = query.into_owned().collect();
        Self {
            warehouse,
            grant,
            query,
            body,
        }
    }

    pub(super) fn message<T: DeserializeOwned>(&self) -> Reply<T> {
        protocol::decode(&self.body).map_err(|cause| {
            Rejection::invalid(format!("the request's body is malformed: {cause}"))
        })
    }

    /// An empty parameter is as good as none, and so is what follows a NUL.
    pub(super) fn parameter(&self, name: &str) -> Option<&str> {
        self.query
            .get(name)?
            .split('\0')
            .next()
            .filter(|it| !it.is_empty())
    }

    pub(super) fn check_covers(&self, database: &str) -> Reply<()> {
        let reason = || format!("this token does not cover database `{database}`");
        self.grant
            .covers(database)
            .then_some(())
            .ok_or_else(|| Rejection::forbidden(reason()))
    }

    /// The view of this name, or the table of any kind.
    pub(super) async fn entry(&self, resource: Resource, name: &TableName) -> Reply<Entry> {
        self.check_covers(&name.database)?;
        let found = self.warehouse.store.entry(name).await?;
        found
            .filter(|it| is(resource, it))
            .ok_or_else(|| Rejection::missing(resource, name))
    }

    /// The views or tables, of one database or of all, that the request's patterns ask for.
    pub(super) async fn entries(
        &self,
        resource: Resource,
        database: Option<&str>,
    ) -> Reply<Vec<Entry>> {
        let store = &self.warehouse.store;
        if let Some(database) = database {
            store.database(database).await?;
        }
        let databases = self.pattern("databaseNamePattern")?;
        let names = self.pattern(match resource {
            Resource::View => "viewNamePattern",
            _ => "tableNamePattern",
        })?;
        let mut entries = store.entries(database).await?;
        entries.retain(|entry| {
            let TableName { database, table } = &entry.name;
            is(resource, entry)
                && self.grant.covers(database)
                && databases.matches(database)
                && names.matches(table)
        });
        Ok(entries)
    }

    /// SQL's `LIKE`, of which the protocol has only a `%` at the end.
    pub(super) fn pattern(&self, name: &str) -> Reply<Pattern> {
        let mut characters = self.parameter(name).unwrap_or("%").chars();
        let (mut text, mut is_prefix) = (String::new(), false);
        while let Some(character) = characters.next() {
            match character {
                '%' => is_prefix = true,
                _ if is_prefix => {
                    return Err(Rejection::invalid(format!(
                        "{name} may have a % only at its end"
                    )));
                }
                '\\' => text.extend(characters.next()),
                _ => text.push(character),
            }
        }
        Ok(Pattern { text, is_prefix })
    }

    pub(super) fn page_size(&self) -> Reply<usize> {
        match self.parameter("maxResults").map(str::parse::<usize>) {
            None | Some(Ok(0)) => Ok(MAX_PAGE),
            Some(Ok(size)) => Ok(size.min(MAX_PAGE)),
            Some(Err(_)) => Err(Rejection::invalid(
                "maxResults must be a number of 0 or more",
            )),
        }
    }

    /// The page that is asked for, and the next one's token, which is this one's last key. So a
    /// listing skips nothing if the list changes under it.
    pub(super) fn page<T>(
        &self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Reply<(Vec<T>, Option<String>)> {
        if let Some(after) = self.parameter(PAGE_TOKEN) {
            items.retain(|item| key(item).as_str() > after);
        }
        items.sort_by_cached_key(&key);
        self.cut(items, key)
    }

    /// The first page of items that are in order.
    pub(super) fn cut<T>(
        &self,
        mut items: Vec<T>,
        key: impl Fn(&T) -> String,
    ) -> Reply<(Vec<T>, Option<String>)> {
        let size = self.page_size()?;
        let next = (items.len() > size).then(|| key(&items[size - 1]));
        items.truncate(size);
        Ok((items, next))
    }

    pub(super) fn names(&self, key: &str, names: impl IntoIterator<Item = String>) -> Reply {
        let (names, next) = self.page(Vec::from_iter(names), String::clone)?;
        paged(key, names, next)
    }
}

pub(super) fn paged<T: Serialize>(key: &str, items: Vec<T>, next: Option<String>) -> Reply {
    Ok(Json(protocol::page(key, items, next)?).into_response())
}

/// Tokens have no names. Java needs an owner all the same.
pub(super) fn audit(created_at: i64, updated_at: i64) -> Audit {
    let by = || Some(CATALOG.to_owned());
    Audit {
        owner: by(),
        created_at: Some(created_at),
        created_by: by(),
        updated_at: Some(updated_at),
        updated_by: by(),
    }
}

fn is(resource: Resource, entry: &Entry) -> bool {
    (entry.kind == Kind::View) == (resource == Resource::View)
}

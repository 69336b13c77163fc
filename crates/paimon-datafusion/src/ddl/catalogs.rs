//! CREATE, ALTER, DROP and USE for catalogs. A session forgets its catalogs when it ends.

use flink_sql::ast::{CatalogChange, CreateCatalog};
use paimon_format::Options;

use super::error::DdlError;
use crate::Result;
use crate::catalog::NamedCatalog;
use crate::session::Context;

pub(crate) async fn create_catalog(cx: &Context, statement: CreateCatalog) -> Result<()> {
    let name = statement.name;
    if cx.catalogs().has_metalake(&name) {
        let exists = DdlError::CatalogExists(name).into();
        return statement.if_not_exists.then_some(()).ok_or(exists);
    }
    match cx.catalogs().named(&name).await {
        Ok(_) if statement.if_not_exists => return Ok(()),
        Ok(found) if found.is_declared => return Err(DdlError::CatalogExists(name).into()),
        // Scripts written for Flink often give their catalog the name of our first.
        Ok(_) => cx.note(format!("catalog `{name}` now stands for this warehouse")),
        Err(_) => {}
    }
    if !statement.options.iter().any(|(key, _)| key == "type") {
        return Err(DdlError::Refused("the catalog has no 'type'; set it to 'paimon'").into());
    }
    let mut catalog = NamedCatalog::new(Options::from_iter(statement.options));
    (catalog.comment, catalog.is_declared) = (statement.comment, true);
    if catalog.is_metalake() {
        let members = catalog.members().await?.join(", ");
        cx.note(format!(
            "the metalake's Paimon catalogs go by their own names: {members}"
        ));
    } else {
        catalog.open(cx.bare_environment().clone()).await?;
    }
    cx.catalogs().put_catalog(&name, catalog);
    if cx.catalogs().current().0 == name {
        use_catalog(cx, &name).await?;
    }
    Ok(())
}

pub(crate) async fn alter_catalog(cx: &Context, name: &str, change: CatalogChange) -> Result<()> {
    let mut named = cx.catalogs().named(name).await?;
    let mut options = named.options().clone();
    match change {
        CatalogChange::Set(pairs) => options.extend(pairs),
        CatalogChange::Reset(keys) => options.retain(|key, _| !keys.contains(key)),
        CatalogChange::Comment(comment) => named.comment = Some(comment),
    }
    let named = named.with_options(options);
    named.open(cx.bare_environment().clone()).await?;
    cx.catalogs().put_catalog(name, named);
    Ok(())
}

/// Only the name goes. The warehouse stays as it is.
pub(crate) async fn drop_catalog(cx: &Context, name: &str, if_exists: bool) -> Result<()> {
    if cx.catalogs().current().0 == name {
        let (what, name) = ("catalog", name.into());
        return Err(DdlError::InUse { what, name }.into());
    }
    if cx.catalogs().has_metalake(name) {
        cx.catalogs().remove_metalake(name);
        return Ok(());
    }
    if !if_exists {
        cx.catalogs().named(name).await?;
    }
    cx.catalogs().remove_catalog(name);
    Ok(())
}

pub(crate) async fn use_catalog(cx: &Context, name: &str) -> Result<()> {
    let catalog = cx.catalogs().catalog(name).await?;
    cx.catalogs().set_current(name, catalog.default_database());
    Ok(())
}

//! CREATE, ALTER, DROP and USE for databases.

use flink_sql::ast::{CreateDatabase, Name, OptionsChange};
use paimon_format::Options;

use super::error::DdlError;
use crate::Result;
use crate::catalog::built_in_tables;
use crate::session::Context;

pub(super) async fn create(cx: &Context, statement: CreateDatabase) -> Result<()> {
    let (catalog, name) = cx.catalogs().qualify_database(&statement.name)?;
    let catalog = cx.catalogs().catalog(&catalog).await?;
    let comment = statement.comment.map(|text| ("comment".into(), text));
    let properties = statement.options.into_iter().chain(comment).collect();
    let created = catalog.create_database(&name, properties).await;
    if created.is_err() && statement.if_not_exists && catalog.find_database(&name).await?.is_some()
    {
        return Ok(());
    }
    Ok(created?)
}

pub(super) async fn alter(cx: &Context, name: &Name, change: OptionsChange) -> Result<()> {
    let (catalog, name) = cx.catalogs().qualify_database(name)?;
    let (set, remove) = match change {
        OptionsChange::Set(pairs) => (Options::from_iter(pairs), Vec::new()),
        OptionsChange::Reset(keys) => (Options::default(), keys),
    };
    let catalog = cx.catalogs().catalog(&catalog).await?;
    Ok(catalog.alter_database(&name, set, &remove).await?)
}

pub(super) async fn remove(
    cx: &Context,
    name: &Name,
    if_exists: bool,
    cascade: bool,
) -> Result<()> {
    let qualified = cx.catalogs().qualify_database(name)?;
    let is_current = qualified == cx.catalogs().current();
    let (catalog_name, name) = qualified;
    let catalog = cx.catalogs().catalog(&catalog_name).await?;
    if if_exists && catalog.find_database(&name).await?.is_none() {
        return Ok(());
    }
    if is_current {
        let what = "database";
        return Err(DdlError::InUse { what, name }.into());
    }
    catalog.drop_database(&name, cascade).await?;
    cx.catalogs().forget_temporaries(&catalog_name, &name);
    Ok(())
}

pub(crate) async fn use_database(cx: &Context, name: &Name) -> Result<()> {
    let (catalog_name, name) = cx.catalogs().qualify_database(name)?;
    let catalog = cx.catalogs().catalog(&catalog_name).await?;
    if built_in_tables(&name).is_none() {
        catalog.database(&name).await?;
    }
    cx.catalogs().set_current(&catalog_name, &name);
    Ok(())
}

//! Tables that end with the session.

use paimon_core::Table;
use paimon_core::catalog::{ExternalTable, create_table_at};
use paimon_format::TableSchema;

use super::error::DdlError;
use crate::catalog::{FullName, Temporary, TemporaryKind};
use crate::session::Context;
use crate::{Result, connectors};

/// A table of another connector. A Paimon catalog has no place for it, so it is always temporary.
pub(super) async fn create_connector(
    cx: &Context,
    name: &FullName,
    schema: TableSchema,
    is_declared: bool,
) -> Result<()> {
    if !is_declared {
        let catalog = cx.catalogs().catalog(&name.catalog).await?;
        if catalog.kind_of(&name.table_name()).await?.is_some() {
            let what =
                "kept in the catalog, which a table of this session can't replace; drop it first";
            return Err(DdlError::WrongObject {
                name: name.clone(),
                what,
            }
            .into());
        }
        cx.note(format!(
            "`{}` is no Paimon table, so its name lasts for this session only",
            name.object
        ));
    }
    let schema = connectors::define(cx, schema).await?;
    schema.fields_named(&schema.partition_keys)?;
    let kind = TemporaryKind::Connector(schema.into());
    cx.catalogs()
        .put_temporary(name, Temporary { kind, is_declared })
}

/// A Paimon table in a temporary folder, which goes when the table does.
pub(super) async fn scratch_table(
    cx: &Context,
    name: &FullName,
    schema: TableSchema,
) -> Result<(Table, Temporary)> {
    let folder = tempfile::Builder::new().prefix("paimon-sql-").tempdir();
    let folder = folder.map_err(DdlError::Scratch)?;
    let path = folder.path().to_string_lossy().into_owned();
    cx.permit(&path);
    let location = cx.environment().locate(&path)?;
    let table = ExternalTable {
        location: location.to_string(),
        ..ExternalTable::default()
    };
    let created = create_table_at(&cx.environment(), &name.table_name(), location, schema).await?;
    let scratch = Some(folder.into());
    let (kind, is_declared) = (TemporaryKind::Paimon { table, scratch }, true);
    Ok((created, Temporary { kind, is_declared }))
}

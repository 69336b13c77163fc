//! The spellings of a view's query for other engines.

use paimon_core::catalog::{Entry, EntryKind};

use super::arguments::Call;
use super::error::ProcedureError;
use crate::{Outcome, Result};

pub(super) async fn alter_view_dialect(call: &Call<'_>) -> Result<Outcome> {
    let name = call.cx.catalogs().qualify(&call.table_name("view")?)?;
    let (catalog, name) = (call.catalog().await?, name.table_name());
    let mut view = match catalog.entry(&name).await? {
        Entry::View(view) => view,
        other => return Err(EntryKind::View.mistaken(&name, other.kind()).into()),
    };
    let action = call.choice("action", &["add", "update", "drop"])?;
    let dialect = call.text("engine").unwrap_or("flink").to_owned();
    let (is_new, exists) = (action == Some("add"), view.dialects.contains_key(&dialect));
    if is_new == exists {
        let view = name.table;
        return Err(match exists {
            true => ProcedureError::DialectExists { view, dialect }.into(),
            false => ProcedureError::NoSuchDialect { view, dialect }.into(),
        });
    }
    match action {
        Some("drop") => view.dialects.remove(&dialect),
        _ => view.dialects.insert(dialect, call.require("query")?),
    };
    catalog.create_view(&name, &view, true).await?;
    call.success()
}

//! The one change of schema that Paimon offers as a procedure.

use paimon_core::catalog::SchemaChange;

use super::Call;
use crate::Result;
use crate::session::Outcome;

pub(super) async fn alter_column_default_value(call: &Call<'_>) -> Result<Outcome> {
    let column: String = call.require("column")?;
    let change = SchemaChange::SetDefault {
        path: column.split('.').map(str::to_owned).collect(),
        value: Some(call.require("default_value")?),
    };
    call.catalog()
        .await?
        .alter_table(&call.table().await?, &[change])
        .await?;
    call.success()
}

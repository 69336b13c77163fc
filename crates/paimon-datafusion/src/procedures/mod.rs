//! `CALL sys.…` and `ANALYZE TABLE`.

mod analyze;
mod arguments;
mod branches;
mod columns;
mod compaction;
mod declarations;
mod error;
mod expiry;
mod merge_into;
mod partitions;
mod tags;
mod upkeep;
mod verify;
mod views;

use flink_sql::ast;
use futures::future::BoxFuture;
use itertools::Itertools;
use paimon_core::catalog::SYSTEM_DATABASE;
use paimon_core::near::suggestion;

pub(crate) use analyze::analyze;
use arguments::Call;
use declarations::{PROCEDURES, Procedure};
use error::ProcedureError;

use crate::Result;
use crate::session::{Context, Outcome};

/// Boxed, because a procedure may run statements in turn.
pub(crate) fn call(cx: &Context, call: ast::Call) -> BoxFuture<'_, Result<Outcome>> {
    Box::pin(run(cx, call))
}

async fn run(cx: &Context, call: ast::Call) -> Result<Outcome> {
    let name = cx.catalogs().qualify(&call.procedure)?;
    cx.catalogs().catalog(&name.catalog).await?;
    let is_named = |procedure: &&Procedure| procedure.name.eq_ignore_ascii_case(&name.object);
    let procedure = match PROCEDURES.iter().find(is_named) {
        Some(procedure) if name.database == SYSTEM_DATABASE => procedure,
        Some(procedure) => return Err(ProcedureError::NotInSys(procedure.name).into()),
        None => {
            let (suggestion, name) = (suggestion(&name.object, names()), name.object);
            return Err(ProcedureError::Unknown { name, suggestion }.into());
        }
    };
    let call = Call::bind(cx, procedure, name.catalog, &call.arguments)?;
    (procedure.run)(&call).await
}

/// `maintain` checks for itself, since its dry run only reads.
pub(crate) fn writes(call: &ast::Call) -> bool {
    !["verify", "maintain"].contains(&call.procedure.object.to_ascii_lowercase().as_str())
}

/// In order.
pub(crate) fn names() -> Vec<String> {
    let names = PROCEDURES.iter().map(|procedure| procedure.name.to_owned());
    names.sorted().collect()
}

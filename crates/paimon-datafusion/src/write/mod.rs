//! Runs the rows of a plan into a table.
//!
//! [`WriteExec`] drives every partition of its input at once, each into its own lane of the
//! core's writer. There is no shuffle: buckets are gathered across lanes when they are written.
//! On a cluster there is one; see [`shipped`].

mod budget;
mod changes;
mod exec;
mod feed;
mod route;
mod shipped;
mod sink;

use std::sync::Arc;

use datafusion::common::not_impl_err;
use datafusion::logical_expr::dml::InsertOp;
use datafusion::physical_plan::ExecutionPlan;
use paimon_core::Table;
use paimon_core::commit::Overwrite;
use paimon_core::predicate::Predicate;
use paimon_core::write::OnNull;
use paimon_format::options::DYNAMIC_PARTITION_OVERWRITE;

pub(crate) use budget::PoolBudget;
pub(crate) use changes::ChangeRules;
pub(crate) use exec::WriteExec;
pub(crate) use feed::conform;
pub(crate) use route::{route, routed_schema};
pub(crate) use shipped::WriteOrder;
pub(crate) use sink::{Mode, Sink};

use crate::Result;

/// DataFusion's own `INSERT`, whose input has the table's columns.
pub(crate) fn plan_insert(
    table: &Table,
    input: Arc<dyn ExecutionPlan>,
    operation: InsertOp,
) -> datafusion::common::Result<Arc<dyn ExecutionPlan>> {
    let mode = match operation {
        InsertOp::Append => Mode::Insert,
        InsertOp::Overwrite => overwrite(table, Predicate::TRUE)?,
        InsertOp::Replace => {
            return not_impl_err!("REPLACE INTO; INSERT INTO replaces a key's row");
        }
    };
    let sink = Sink::new(table.clone(), mode, OnNull::Fail)?;
    Ok(Arc::new(WriteExec::new(sink, input)))
}

/// What `INSERT OVERWRITE` replaces, given the partitions that its clause names.
pub(crate) fn overwrite(table: &Table, named: Predicate) -> Result<Mode> {
    let dynamic = table.options().read(&DYNAMIC_PARTITION_OVERWRITE)?
        && !table.schema().partition_keys.is_empty();
    Ok(Mode::Overwrite(match dynamic {
        true => Overwrite::Written,
        false => Overwrite::Matching(named),
    }))
}

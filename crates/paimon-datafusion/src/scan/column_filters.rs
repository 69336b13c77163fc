//! Offers the reader those parts of a scan's filters that test a single column.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::datatypes::Schema;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_expr::utils::collect_columns;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::is_volatile;
use itertools::Itertools;
use paimon_core::data_file::ColumnFilter;
use paimon_format::Field;

/// `fields` are the scan's columns by position, with `None` for those not stored as they are shown.
pub(super) fn of(filters: &[Arc<dyn PhysicalExpr>], fields: &[Option<Field>]) -> Vec<ColumnFilter> {
    let parts = filters.iter().flat_map(split_conjunction);
    parts.filter_map(|part| of_part(part, fields)).collect()
}

fn of_part(part: &Arc<dyn PhysicalExpr>, fields: &[Option<Field>]) -> Option<ColumnFilter> {
    let column = collect_columns(part).into_iter().exactly_one().ok()?;
    let field = fields.get(column.index())?.clone()?;
    if is_volatile(part) || !field.kind().is_scalar() {
        return None;
    }
    let alone = part.clone().transform(|expr| {
        Ok(match expr.downcast_ref::<Column>() {
            Some(_) => Transformed::yes(Arc::new(Column::new(column.name(), 0)) as _),
            None => Transformed::no(expr),
        })
    });
    let (alone, stored) = (alone.ok()?.data, field.to_arrow());
    let schema = Arc::new(Schema::new(vec![stored]));
    // It may fail on a value that another part would have kept from it. The real filter decides.
    let passes = move |values: &ArrayRef| {
        let batch = RecordBatch::try_new(schema.clone(), vec![values.clone()]).ok()?;
        let verdicts = alone.evaluate(&batch).ok()?.into_array(values.len()).ok()?;
        let verdicts = verdicts.as_boolean_opt()?;
        Some(match verdicts.nulls() {
            Some(nulls) => verdicts.values() & nulls.inner(),
            None => verdicts.values().clone(),
        })
    };
    Some(ColumnFilter {
        field,
        passes: Arc::new(passes),
    })
}

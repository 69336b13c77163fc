//! Converts a column from the type it had when its file was written to the type it has now.
//!
//! Fields of rows are matched by id between the two Paimon types, and only then looked up in the
//! file by their old name. Ids in the file itself play no part: Avro and older files have none.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, ListArray, MapArray, RecordBatch, StructArray, new_null_array,
};
use arrow::datatypes::{DataType as Arrow, Schema};
use arrow::error::ArrowError;
use flink_casts::{CastOptions, Rules, Zone};
use paimon_format::{DataType, Field, TypeKind};

use super::error::Cause;
use super::physical::normalize;
use super::variant;

/// Rows in the columns `old`, as the same table has them later.
pub(crate) fn evolve_rows(
    rows: &RecordBatch,
    old: &[Field],
    new: &[Field],
) -> Result<RecordBatch, ArrowError> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for field in new {
        fields.push(field.to_arrow().with_nullable(true));
        let mut given = old.iter().zip(rows.columns());
        columns.push(match given.find(|(old, _)| old.id == field.id) {
            Some((old, column)) if old.kind() == field.kind() => column.clone(),
            Some((old, column)) => evolve(column, &old.data_type, &field.data_type)
                .map_err(ArrowError::ExternalError)?,
            None => new_null_array(&field.data_type.to_arrow(), rows.num_rows()),
        });
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)
}

/// `array` is what a format's decoder gave for a column of type `stored`.
pub(super) fn evolve(
    array: &ArrayRef,
    stored: &DataType,
    wanted: &DataType,
) -> Result<ArrayRef, Cause> {
    let nulls = array.nulls().cloned();
    let misshapen = || {
        format!(
            "it is stored as {}, not as {}",
            array.data_type(),
            stored.kind
        )
    };
    Ok(match (&stored.kind, &wanted.kind, wanted.to_arrow()) {
        (TypeKind::Array(old), TypeKind::Array(new), Arrow::List(element)) => {
            let list = array.as_list_opt::<i32>().ok_or_else(misshapen)?;
            let values = evolve(list.values(), old, new)?;
            Arc::new(ListArray::try_new(
                element,
                list.offsets().clone(),
                values,
                nulls,
            )?)
        }
        (TypeKind::Map { .. } | TypeKind::Multiset(_), _, Arrow::Map(entry, _)) => {
            let map = array.as_map_opt().ok_or_else(misshapen)?;
            let (Some(old), Some(new), Arrow::Struct(pair)) = (
                stored.kind.entry_types(),
                wanted.kind.entry_types(),
                entry.data_type(),
            ) else {
                return Err(misshapen().into());
            };
            let parts = vec![
                evolve(map.keys(), old.0, new.0)?,
                evolve(map.values(), old.1, new.1)?,
            ];
            let entries = StructArray::try_new(pair.clone(), parts, None)?;
            Arc::new(MapArray::try_new(
                entry,
                map.offsets().clone(),
                entries,
                nulls,
                false,
            )?)
        }
        (TypeKind::Row(old), TypeKind::Row(new), Arrow::Struct(fields)) => {
            let row = array.as_struct_opt().ok_or_else(misshapen)?;
            let parts = new.iter().map(|field| {
                let old = old.iter().find(|old| old.id == field.id);
                match old.and_then(|old| Some((old, row.column_by_name(&old.name)?))) {
                    Some((old, part)) => evolve(part, &old.data_type, &field.data_type),
                    None => Ok(new_null_array(&field.data_type.to_arrow(), row.len())),
                }
            });
            let parts = parts.collect::<Result<_, _>>()?;
            Arc::new(StructArray::try_new_with_length(
                fields,
                parts,
                nulls,
                row.len(),
            )?)
        }
        (TypeKind::Variant, TypeKind::Variant, _) => variant::to_json(array)?,
        (old, new, _) if old == new => normalize(array, stored)?,
        _ => {
            let field = |data_type: &DataType| Field::new(0, "", data_type.clone()).to_arrow();
            let options = CastOptions {
                rules: Rules::Paimon,
                zone: Zone::UTC,
            };
            let as_stored = evolve(array, stored, stored)?;
            flink_casts::cast(&as_stored, &field(stored), &field(wanted), options)?
        }
    })
}

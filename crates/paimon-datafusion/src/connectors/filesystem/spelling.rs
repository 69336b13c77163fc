//! Gives a file's columns, and the fields in them, the table's spelling of their names.
//!
//! Hive writes names in lower case and Spark as they were typed, often into one table. Readers match
//! names exactly, and would take a column of another spelling for one that the file lacks.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayData, RecordBatch, StructArray};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Fields};
use datafusion::arrow::error::ArrowError;

/// `found` with the names that `wanted` has for them.
pub(super) fn respelled(found: &Fields, wanted: &Fields) -> Fields {
    let respell = |field: &FieldRef| {
        let exact = wanted.iter().find(|it| it.name() == field.name());
        let alike = || {
            let mut lacking = wanted.iter().filter(|it| found.find(it.name()).is_none());
            lacking.find(|it| it.name().eq_ignore_ascii_case(field.name()))
        };
        match exact.or_else(alike) {
            Some(own) => within(field, own).with_name(own.name()),
            None => Field::clone(field),
        }
    };
    found.iter().map(respell).collect()
}

/// The positions of the columns that are wanted.
pub(super) fn positions(found: &Fields, wanted: &Fields) -> Vec<usize> {
    let names = respelled(found, wanted);
    (0..names.len())
        .filter(|&at| wanted.find(names[at].name()).is_some())
        .collect()
}

pub(super) fn respell(batch: &RecordBatch, wanted: &Fields) -> Result<RecordBatch, ArrowError> {
    let fields = respelled(batch.schema_ref().fields(), wanted);
    if fields == *batch.schema_ref().fields() {
        return Ok(batch.clone());
    }
    let rows = StructArray::from(batch.clone()).into_data();
    Ok(StructArray::from(relabel(rows, &DataType::Struct(fields))?).into())
}

fn within(found: &Field, wanted: &Field) -> Field {
    use DataType::*;
    let data_type = match (found.data_type(), wanted.data_type()) {
        (Struct(found), Struct(wanted)) => Struct(respelled(found, wanted)),
        (List(found), List(wanted)) => List(Arc::new(within(found, wanted))),
        (LargeList(found), List(wanted)) => LargeList(Arc::new(within(found, wanted))),
        (Map(entry, is_sorted), Map(wanted, _)) => {
            let parts = children(entry.data_type())
                .iter()
                .zip(children(wanted.data_type()));
            let parts = Struct(parts.map(|(found, wanted)| within(found, wanted)).collect());
            Map(
                Arc::new(Field::clone(entry).with_data_type(parts)),
                *is_sorted,
            )
        }
        (other, _) => other.clone(),
    };
    found.clone().with_data_type(data_type)
}

fn children(data_type: &DataType) -> &[FieldRef] {
    match data_type {
        DataType::Struct(fields) => &fields[..],
        DataType::List(inner) | DataType::LargeList(inner) | DataType::Map(inner, _) => {
            std::slice::from_ref(inner)
        }
        _ => &[],
    }
}

/// The same buffers under a type that differs only in names.
fn relabel(data: ArrayData, to: &DataType) -> Result<ArrayData, ArrowError> {
    if data.data_type() == to {
        return Ok(data);
    }
    let inner = data.child_data().iter().zip(children(to));
    let inner = inner.map(|(child, field)| relabel(child.clone(), field.data_type()));
    let inner = inner.collect::<Result<Vec<_>, _>>()?;
    data.into_builder()
        .data_type(to.clone())
        .child_data(inner)
        .build()
}

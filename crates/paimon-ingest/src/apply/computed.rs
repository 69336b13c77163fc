//! Columns that a Flink SQL expression computes from an event's own.

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::SchemaRef;
use paimon_datafusion::internal::Access;
use paimon_format::{DataType, Field, TypeKind, arrow_schema};

use crate::Result;
use crate::error::Failure;

pub struct Computed {
    pub name: String,
    sql: String,
    pub inputs: Vec<String>,
    pub kind: TypeKind,
    pub nullable: bool,
}

impl Computed {
    pub fn plan(access: &Access, name: &str, sql: &str, inputs: &[Field]) -> Result<Self> {
        let planned = access.describe(sql, &nullable_schema(inputs));
        let (field, inputs) = planned.map_err(failure(name))?;
        let DataType { kind, nullable } = DataType::from_arrow(&field)?;
        Ok(Self {
            name: name.into(),
            sql: sql.into(),
            // A key's type can't widen later, so it gets no length.
            kind: if kind.is_string() {
                TypeKind::STRING
            } else {
                kind
            },
            nullable,
            inputs,
        })
    }

    pub fn evaluate(
        &self,
        access: &Access,
        inputs: &RecordBatch,
        into: &Field,
    ) -> Result<ArrayRef> {
        let values = access.evaluate(&self.sql, inputs, &into.to_arrow());
        Ok(values.map_err(failure(&self.name))?)
    }
}

/// NOT NULL is checked apart, where it can name the event and give way to a default.
pub fn nullable_schema<'a>(fields: impl IntoIterator<Item = &'a Field>) -> SchemaRef {
    let mut fields = Vec::from_iter(fields.into_iter().cloned());
    fields
        .iter_mut()
        .for_each(|it| it.data_type.nullable = true);
    arrow_schema(&fields)
}

fn failure(column: &str) -> impl FnOnce(paimon_datafusion::Error) -> Failure {
    |cause| Failure::Computed {
        column: column.into(),
        cause,
    }
}

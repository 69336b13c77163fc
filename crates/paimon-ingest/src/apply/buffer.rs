//! Gathers cells into Arrow columns.

use std::mem;
use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, SchemaRef};
use arrow::error::ArrowError;
use paimon_format::RowKind;

use super::fit::Cell;

const BATCH_ROWS: usize = 8192;
const BATCH_BYTES: usize = 8 << 20;

pub struct Buffer {
    schema: SchemaRef,
    columns: Vec<Column>,
    kinds: Vec<i8>,
    bytes: usize,
}

impl Buffer {
    pub fn new(schema: SchemaRef) -> Self {
        let columns = schema.fields().iter().map(|it| Column::new(it.data_type()));
        Self {
            columns: columns.collect(),
            schema,
            kinds: Vec::new(),
            bytes: 0,
        }
    }

    /// Takes a cell for each column, each fitted to its type.
    pub fn push(&mut self, kind: RowKind, cells: &[Cell<'_>]) {
        self.kinds.push(kind as i8);
        for (column, cell) in self.columns.iter_mut().zip(cells) {
            self.bytes += column.push(cell);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.kinds.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.kinds.len() >= BATCH_ROWS || self.bytes >= BATCH_BYTES
    }

    pub fn take(&mut self) -> Result<(RecordBatch, Int8Array), ArrowError> {
        self.bytes = 0;
        let columns = self.columns.iter_mut().zip(self.schema.fields());
        let columns = columns.map(|(column, field)| column.finish(field.data_type()));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
        Ok((batch, mem::take(&mut self.kinds).into()))
    }
}

enum Column {
    Boolean(BooleanBuilder),
    Whole(Int64Builder),
    Decimal(Decimal128Builder),
    Float(Float64Builder),
    Text(StringViewBuilder),
    Bytes(BinaryBuilder),
    /// A list has one child and a map two. A row has no lengths, since it is one of each child.
    Nested {
        present: NullBufferBuilder,
        lengths: Option<Vec<usize>>,
        children: Vec<Column>,
    },
}

impl Column {
    fn new(of: &DataType) -> Self {
        match of {
            DataType::Boolean => Self::Boolean(BooleanBuilder::new()),
            DataType::Decimal128(..) => Self::Decimal(Decimal128Builder::new()),
            DataType::Float32 | DataType::Float64 => Self::Float(Float64Builder::new()),
            DataType::Utf8View => Self::Text(StringViewBuilder::new()),
            DataType::Binary => Self::Bytes(BinaryBuilder::new()),
            _ if of.is_nested() => Self::Nested {
                present: NullBufferBuilder::new(0),
                lengths: (!matches!(of, DataType::Struct(_))).then(Vec::new),
                children: child_types(of).into_iter().map(Self::new).collect(),
            },
            _ => Self::Whole(Int64Builder::new()),
        }
    }

    /// Tells about how many bytes that took.
    fn push(&mut self, cell: &Cell<'_>) -> usize {
        match (self, cell) {
            (Self::Boolean(column), Cell::Boolean(it)) => column.append_value(*it),
            (Self::Whole(column), Cell::Whole(it)) => column.append_value(*it as i64),
            (Self::Decimal(column), Cell::Whole(it)) => column.append_value(*it),
            (Self::Float(column), Cell::Float(it)) => column.append_value(*it),
            (Self::Text(column), Cell::Text(it)) => {
                column.append_value(it);
                return it.len() + 16;
            }
            (Self::Bytes(column), Cell::Bytes(it)) => {
                column.append_value(it);
                return it.len() + 4;
            }
            (
                Self::Nested {
                    present,
                    lengths,
                    children,
                },
                _,
            ) => {
                present.append(matches!(cell, Cell::Parts(_)));
                let width = children.len().max(1);
                let parts = match (cell, &lengths) {
                    (Cell::Parts(parts), _) => parts,
                    (_, Some(_)) => &Vec::new(),
                    (_, None) => &vec![Cell::Null; children.len()],
                };
                if let Some(lengths) = lengths {
                    lengths.push(parts.len() / width);
                }
                let parts = parts.iter().enumerate();
                return parts
                    .map(|(place, part)| children[place % width].push(part))
                    .sum();
            }
            (Self::Boolean(column), _) => column.append_null(),
            (Self::Whole(column), _) => column.append_null(),
            (Self::Decimal(column), _) => column.append_null(),
            (Self::Float(column), _) => column.append_null(),
            (Self::Text(column), _) => column.append_null(),
            (Self::Bytes(column), _) => column.append_null(),
        }
        8
    }

    fn finish(&mut self, of: &DataType) -> Result<ArrayRef, ArrowError> {
        Ok(match self {
            Self::Boolean(column) => Arc::new(column.finish()),
            Self::Whole(column) if of.primitive_width() == Some(4) => {
                cast(&cast(&column.finish(), &DataType::Int32)?, of)?
            }
            Self::Whole(column) => cast(&column.finish(), of)?,
            Self::Decimal(column) => Arc::new(column.finish().with_data_type(of.clone())),
            Self::Float(column) => cast(&column.finish(), of)?,
            Self::Text(column) => Arc::new(column.finish()),
            Self::Bytes(column) => Arc::new(column.finish()),
            Self::Nested {
                present,
                lengths,
                children,
            } => {
                let children = children.iter_mut().zip(child_types(of));
                let children = children.map(|(child, of)| child.finish(of));
                let mut children = children.collect::<Result<Vec<_>, _>>()?;
                let offsets = OffsetBuffer::from_lengths(lengths.iter_mut().flat_map(mem::take));
                let nulls = present.finish();
                match (of, entry_fields(of)) {
                    (DataType::List(element), _) => {
                        let values = children.remove(0);
                        Arc::new(ListArray::try_new(element.clone(), offsets, values, nulls)?)
                    }
                    (DataType::Map(entry, _), fields) => {
                        let entries = StructArray::try_new(fields.into(), children, None)?;
                        Arc::new(MapArray::try_new(
                            entry.clone(),
                            offsets,
                            entries,
                            nulls,
                            false,
                        )?)
                    }
                    (_, fields) => Arc::new(StructArray::try_new(fields.into(), children, nulls)?),
                }
            }
        })
    }
}

/// The fields of a nested type's children.
fn entry_fields(of: &DataType) -> &[arrow::datatypes::FieldRef] {
    match of {
        DataType::List(element) => std::slice::from_ref(element),
        DataType::Map(entry, _) => entry_fields(entry.data_type()),
        DataType::Struct(fields) => fields,
        _ => &[],
    }
}

fn child_types(of: &DataType) -> Vec<&DataType> {
    entry_fields(of).iter().map(|it| it.data_type()).collect()
}

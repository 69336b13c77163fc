//! The shapes in which a table's records can be shown.

use std::iter::repeat_n;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, ListArray, RecordBatch, RecordBatchOptions, StringViewArray, UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::compute::{concat_batches, take};
use arrow::datatypes::{DataType as Arrow, SchemaRef};
use futures::{StreamExt, TryStreamExt, stream};
use paimon_format::options::TABLE_READ_SEQUENCE_NUMBER;
use paimon_format::{Field, FieldId, RowKind, TypeKind, arrow_schema};
use serde::{Deserialize, Serialize};

use super::kinds;
use crate::data_file::row_position_field;
use crate::scan::Split;
use crate::{BatchStream, Result, Table};

const ROW_KIND_ID: FieldId = i32::MAX - 4;
const FILE_NAME_ID: FieldId = i32::MAX - 1000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Layout {
    /// The table's columns.
    #[default]
    Rows,
    /// Those of an append table, then `_FILE_NAME` and `_ROW_POSITION`.
    Addressed,
    /// Those of a row-tracking table, then `_ROW_ID` and `_SEQUENCE_NUMBER`.
    RowTracking,
    /// `rowkind`, then the table's columns. Retractions are shown.
    AuditLog,
    /// As `AuditLog`, with each column in an array.
    Binlog {
        /// Whether a `-U` record and the next make one row, with two values in each array.
        pairs_updates: bool,
    },
}

impl Layout {
    pub fn fields(self, table: &Table) -> Result<Vec<Field>> {
        let mut columns = table.schema().fields.clone();
        match self {
            Self::Rows => {}
            Self::Addressed => {
                let file = Field::new(FILE_NAME_ID, "_FILE_NAME", TypeKind::STRING.not_null());
                columns.extend([file, row_position_field()]);
            }
            Self::RowTracking => columns.extend([Field::row_id(), Field::sequence_number()]),
            Self::AuditLog | Self::Binlog { .. } => {
                for column in columns.iter_mut().filter(|_| self != Self::AuditLog) {
                    column.data_type = TypeKind::Array(column.data_type.clone().into()).nullable();
                }
                if table.schema().has_primary_key()
                    && table.options().read(&TABLE_READ_SEQUENCE_NUMBER)?
                {
                    columns.insert(0, Field::sequence_number());
                }
                columns.insert(
                    0,
                    Field::new(ROW_KIND_ID, "rowkind", TypeKind::STRING.nullable()),
                );
            }
        }
        Ok(columns)
    }

    pub fn shows_retractions(self) -> bool {
        matches!(self, Self::AuditLog | Self::Binlog { .. })
    }

    /// Whether the field's values are stored as they are shown, so that a filter on it may prune.
    pub fn is_stored(self, field: &Field) -> bool {
        !field.is_system() && !matches!(self, Self::Binlog { .. })
    }

    /// What to read from the files in order to show `wanted`.
    pub(super) fn stored_fields(self, wanted: &[Field]) -> Vec<Field> {
        // The kinds are read in any case, as the last column.
        let derived = [ROW_KIND_ID, FILE_NAME_ID, Field::VALUE_KIND_ID];
        let read = wanted.iter().filter(|field| !derived.contains(&field.id));
        let stored = |field: &Field| match (self, field.kind()) {
            (Self::Binlog { .. }, TypeKind::Array(element)) => {
                Field::new(field.id, &field.name, (**element).clone())
            }
            _ => field.clone(),
        };
        read.map(stored).collect()
    }

    /// `records` have the [stored fields](Self::stored_fields), and perhaps `_VALUE_KIND` after them.
    pub(super) fn present(
        self,
        split: &Split,
        wanted: Vec<Field>,
        mut records: BatchStream,
    ) -> BatchStream {
        if self
            == (Self::Binlog {
                pairs_updates: true,
            })
        {
            records = keeping_updates_together(records);
        }
        let file = split
            .files()
            .next()
            .map(|file| file.meta.file_name.clone())
            .unwrap_or_default();
        let schema = arrow_schema(&wanted);
        records
            .map(move |records| self.show(&wanted, &schema, &file, &records?))
            .boxed()
    }

    fn show(
        self,
        wanted: &[Field],
        schema: &SchemaRef,
        file: &str,
        records: &RecordBatch,
    ) -> Result<RecordBatch> {
        let ends = match self {
            Self::Binlog { pairs_updates } => Some(row_ends(kinds(records), pairs_updates)),
            _ => None,
        };
        let last_of_each_row = |column: ArrayRef| match &ends {
            Some(ends) => take(
                &column,
                &UInt32Array::from_iter_values(ends.iter().map(|end| end - 1)),
                None,
            ),
            None => Ok(column),
        };
        let mut stored = records.columns().iter().cloned();
        let mut columns = Vec::with_capacity(wanted.len());
        for (field, shown) in wanted.iter().zip(schema.fields()) {
            let column = match field.id {
                ROW_KIND_ID => {
                    let symbols = kinds(records)
                        .iter()
                        .map(|&code| RowKind::from_code(code).map(RowKind::symbol));
                    Some(Arc::new(StringViewArray::from_iter(symbols)) as ArrayRef)
                }
                FILE_NAME_ID => {
                    let first = UInt32Array::from_iter_values(repeat_n(0, records.num_rows()));
                    Some(take(&StringViewArray::from(vec![file]), &first, None)?)
                }
                _ => stored.next(),
            };
            columns.extend(match (column, &ends, shown.data_type()) {
                (Some(values), Some(ends), Arrow::List(element)) => {
                    let offsets = [0]
                        .into_iter()
                        .chain(ends.iter().map(|&end| end.cast_signed()));
                    let offsets = OffsetBuffer::new(offsets.collect());
                    Some(
                        Arc::new(ListArray::try_new(element.clone(), offsets, values, None)?)
                            as ArrayRef,
                    )
                }
                (column, ..) => column.map(last_of_each_row).transpose()?,
            });
        }
        let rows = RecordBatchOptions::new()
            .with_row_count(Some(ends.map_or(records.num_rows(), |ends| ends.len())));
        Ok(RecordBatch::try_new_with_options(
            schema.clone(),
            columns,
            &rows,
        )?)
    }
}

/// Where each row of the binlog ends among the records.
fn row_ends(kinds: &[i8], pairs_updates: bool) -> Vec<u32> {
    let (mut ends, mut end) = (Vec::new(), 0);
    while let Some(&kind) = kinds.get(end) {
        let is_pair = pairs_updates && kind == RowKind::UpdateBefore as i8;
        end = kinds.len().min(end + 1 + usize::from(is_pair));
        ends.push(end as u32);
    }
    ends
}

/// Joins a batch that ends with a `-U` record to the next one.
fn keeping_updates_together(records: BatchStream) -> BatchStream {
    let step = async |mut records: stream::Fuse<BatchStream>| {
        let Some(mut batch) = records.try_next().await? else {
            return Ok(None);
        };
        while kinds(&batch).last() == Some(&(RowKind::UpdateBefore as i8))
            && let Some(next) = records.try_next().await?
        {
            batch = concat_batches(&next.schema(), [&batch, &next])?;
        }
        Ok(Some((batch, records)))
    };
    stream::try_unfold(records.fuse(), step).boxed()
}

//! Reads a split: its files' records, merged if they overlap, in the columns of a [`Layout`].

mod difference;
mod layout;
mod records;

use std::sync::Arc;

use arrow::array::{AsArray, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::Int8Type;
pub(crate) use difference::changelog_between;
use futures::{StreamExt, stream};
pub use layout::Layout;
use paimon_format::{Field, RowKind};
use records::Records;

use crate::data_file::{ColumnFilter, FETCH_BYTES, ReadCounts};
use crate::predicate::Predicate;
use crate::scan::{Content, Split};
use crate::{BatchStream, Result, Table};

#[derive(Clone, Debug)]
pub struct ReadRequest {
    pub layout: Layout,
    /// Some of [`Layout::fields`].
    pub fields: Vec<Field>,
    /// Rows that fail it may be returned, and may then be stale: the caller must filter.
    pub predicate: Predicate,
    /// The same holds for these.
    pub filters: Vec<ColumnFilter>,
    pub batch_size: usize,
    pub counts: Arc<ReadCounts>,
}

pub fn read_split(table: &Table, split: &Split, request: ReadRequest) -> Result<BatchStream> {
    let ReadRequest {
        layout,
        fields,
        predicate,
        filters,
        batch_size,
        counts,
    } = request;
    let keeps_retractions = layout.shows_retractions();
    let drops_retractions = !keeps_retractions
        && table.schema().has_primary_key()
        && match &split.content {
            Content::File { file, .. } => file.meta.delete_row_count != Some(0),
            Content::Difference { .. } => true,
            Content::Section { .. } | Content::Columns(_) => false,
        };
    let mut stored = layout.stored_fields(&fields);
    if keeps_retractions || drops_retractions {
        stored.push(Field::value_kind());
    }
    let records = Records {
        table: table.clone(),
        bucket: split.bucket.clone(),
        fields: stored,
        predicate,
        filters,
        keeps_retractions,
        batch_size,
        fetch_bytes: FETCH_BYTES,
        counts,
    };
    let mut batches = records.read(&split.content)?;
    if drops_retractions {
        batches = batches.map(|batch| without_retractions(&batch?)).boxed();
    }
    let mut batches = layout.present(split, fields, batches);
    let span = tracing::debug_span!("read", table = %table.name());
    Ok(stream::poll_fn(move |cx| span.in_scope(|| batches.poll_next_unpin(cx))).boxed())
}

/// The `_VALUE_KIND` codes of records, which always come last.
fn kinds(records: &RecordBatch) -> &[i8] {
    let column = records
        .columns()
        .last()
        .and_then(|last| last.as_primitive_opt::<Int8Type>());
    column.map_or(&[], |kinds| kinds.values())
}

fn without_retractions(records: &RecordBatch) -> Result<RecordBatch> {
    let stays = kinds(records)
        .iter()
        .map(|&kind| Some(!RowKind::retracts(kind)));
    Ok(filter_record_batch(
        records,
        &BooleanArray::from_iter(stays),
    )?)
}

//! Applies the rows of an UPDATE, DELETE or MERGE, and refuses those that would go wrong.
//!
//! Each row has the table's columns, then its kind, then the identity of the row that it changes:
//! the primary key, or in an append table the file and the position. A row whose kind is NULL was
//! matched by a MERGE and stays as it is.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int8Array, RecordBatch};
use datafusion::arrow::compute::{cast, filter, filter_record_batch};
use datafusion::arrow::datatypes::{DataType, Int8Type, Int64Type};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use itertools::Itertools;
use paimon_core::write::{Lane, encode_keys};
use paimon_core::{Table, TableName};
use paimon_format::RowKind;
use parking_lot::Mutex;

use crate::Result;

/// What a set takes for one identity beside its bytes.
const SET_ENTRY_BYTES: usize = 40;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct ChangeRules {
    /// Whether a row of the table can come more than once, which is an error.
    pub may_repeat: bool,
    /// Whether an update can give another primary key, which is an error.
    pub assigns_key: bool,
    /// Columns of which a row of this kind needs one, or the merge engine would pass it over.
    pub sequence_groups: Vec<(RowKind, Vec<String>)>,
}

#[derive(Debug, thiserror::Error)]
enum ChangeError {
    #[error(
        "MERGE matched a row of `{table}` with more than one row of the source; \
         make the source unique on the columns of ON"
    )]
    MatchedTwice { table: TableName },

    #[error(
        "MERGE would change the primary key of a row of `{table}`; \
         delete the row and insert it with its new key"
    )]
    KeyChanged { table: TableName },

    #[error(
        "a row of `{table}` has no value in `{}`, so its sequence group would ignore this change; \
         give the row one", .columns.join("`, `")
    )]
    Unsequenced {
        table: TableName,
        columns: Vec<String>,
    },
}

impl crate::error::Cause for ChangeError {}

pub(super) struct Changes {
    table: Table,
    rules: ChangeRules,
    seen: Mutex<HashSet<Box<[u8]>>>,
    memory: MemoryReservation,
}

impl Changes {
    pub(super) fn new(table: &Table, rules: &ChangeRules, pool: &Arc<dyn MemoryPool>) -> Self {
        Self {
            table: table.clone(),
            rules: rules.clone(),
            seen: Mutex::default(),
            memory: MemoryConsumer::new("PaimonMergeMatches").register(pool),
        }
    }

    /// Counts the rows that it inserts, updates or deletes. `extras` are the kind and identity.
    pub(super) async fn apply(
        &self,
        values: &RecordBatch,
        extras: &[ArrayRef],
        changed: &mut Lane,
        inserted: &mut Lane,
    ) -> Result<usize> {
        let (kinds, identity) = (extras[0].as_primitive::<Int8Type>(), &extras[1..]);
        self.check(values, kinds, identity)?;
        let write = async |lane: &mut Lane, wanted: &[RowKind]| -> Result<usize> {
            let rows = rows_of(kinds, wanted);
            let kinds = filter(kinds, &rows)?;
            let values = filter_record_batch(values, &rows)?;
            Ok(lane.write(&values, Some(kinds.as_primitive())).await?)
        };
        let inserts = write(inserted, &[RowKind::Insert]).await?;
        let replacing = [RowKind::UpdateAfter, RowKind::Delete];
        if self.table.schema().has_primary_key() {
            return Ok(inserts + write(changed, &replacing).await?);
        }
        write(changed, &[RowKind::UpdateAfter]).await?;
        let replaced = rows_of(kinds, &replacing);
        let files = cast(&identity[0], &DataType::Utf8View)?;
        let files = files.as_string_view();
        let positions = identity[1].as_primitive::<Int64Type>();
        let rows = replaced.values().set_indices();
        for (file, rows) in &rows.chunk_by(|row| files.value(*row)) {
            changed.delete(file, rows.map(|row| positions.value(row).cast_unsigned()));
        }
        Ok(inserts + replaced.true_count())
    }

    fn check(&self, values: &RecordBatch, kinds: &Int8Array, identity: &[ArrayRef]) -> Result<()> {
        let table = || self.table.name().clone();
        let columns = |names: &[String]| {
            let columns = names.iter().filter_map(|name| values.column_by_name(name));
            columns.cloned().collect_vec()
        };
        if self.rules.may_repeat && !self.are_new(kinds, identity)? {
            return Err(ChangeError::MatchedTwice { table: table() }.into());
        }
        if self.rules.assigns_key {
            let old = encode_keys(identity)?;
            let new = encode_keys(&columns(&self.table.schema().primary_keys))?;
            let updated = rows_of(kinds, &[RowKind::UpdateAfter]);
            let mut updated = updated.values().set_indices();
            if updated.any(|row| old.row(row).data() != new.row(row).data()) {
                return Err(ChangeError::KeyChanged { table: table() }.into());
            }
        }
        for (kind, names) in &self.rules.sequence_groups {
            let (group, rows) = (columns(names), rows_of(kinds, &[*kind]));
            let mut rows = rows.values().set_indices();
            if rows.any(|row| group.iter().all(|column| column.is_null(row))) {
                let (table, columns) = (table(), names.clone());
                return Err(ChangeError::Unsequenced { table, columns }.into());
            }
        }
        Ok(())
    }

    /// Whether none of the table's rows among these has come before.
    fn are_new(&self, kinds: &Int8Array, identity: &[ArrayRef]) -> Result<bool> {
        let identities = encode_keys(identity)?;
        let rows = identities.iter().zip(kinds);
        let matched = rows.filter(|(_, kind)| *kind != Some(RowKind::Insert as i8));
        let matched = Vec::from_iter(matched.map(|(row, _)| Box::<[u8]>::from(row.data())));
        let bytes = matched.iter().map(|row| row.len() + SET_ENTRY_BYTES);
        self.memory.try_grow(bytes.sum())?;
        let mut seen = self.seen.lock();
        Ok(matched.into_iter().all(|row| seen.insert(row)))
    }
}

fn rows_of(kinds: &Int8Array, wanted: &[RowKind]) -> BooleanArray {
    let is_wanted = |kind| wanted.iter().any(|wanted| Some(*wanted as i8) == kind);
    BooleanArray::from(kinds.iter().map(is_wanted).collect_vec())
}

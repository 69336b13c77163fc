//! What a table demands of a row before it is written: defaults, NOT NULL, and a kind.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Int8Array, RecordBatch, Scalar};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{filter, is_null};
use arrow::datatypes::SchemaRef;
use paimon_format::options::{IGNORE_DELETE, IGNORE_UPDATE_BEFORE, ROWKIND_FIELD};
use paimon_format::{DataType, Field, Options, RowKind, TableSchema, TypeKind, arrow_schema};
use serde::{Deserialize, Serialize};

use super::WriteError;
use super::defaults::default_of;
use super::routing::Columns;
use crate::data_file::with_canonical_nans;
use crate::merge::MergePlan;
use crate::{Result, Table};

/// What becomes of a row that has a NULL in a NOT NULL column.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnNull {
    #[default]
    Fail,
    DropRow,
}

pub(super) struct InputRules {
    table: Table,
    /// The table's columns, and `_VALUE_KIND` if it has a primary key.
    pub schema: SchemaRef,
    defaults: Vec<Option<Scalar<ArrayRef>>>,
    kind_column: Option<Columns>,
    ignored_kinds: Vec<RowKind>,
    on_null: OnNull,
    /// `UPDATE … SET c = NULL` means it. A stream's retraction must match the row that it undoes.
    updates_keep_nulls: bool,
}

impl InputRules {
    pub fn new(table: &Table, on_null: OnNull, updates_keep_nulls: bool) -> Result<Self> {
        let (schema, options) = (table.schema(), table.options());
        let kind = schema.has_primary_key().then(Field::value_kind);
        let kind_column = match kind_column(schema, options)? {
            Some(name) => Some(Columns::new(schema, &schema.fields_named([name])?)),
            None => None,
        };
        let ignored_kinds = if options.read(&IGNORE_DELETE)? {
            vec![RowKind::UpdateBefore, RowKind::Delete]
        } else if options.read(&IGNORE_UPDATE_BEFORE)? {
            vec![RowKind::UpdateBefore]
        } else {
            Vec::new()
        };
        Ok(Self {
            table: table.clone(),
            schema: arrow_schema(schema.fields.iter().chain(&kind)),
            defaults: (schema.fields.iter().map(default_of)).collect::<Result<_>>()?,
            kind_column,
            ignored_kinds,
            on_null,
            updates_keep_nulls,
        })
    }

    /// The batch's columns with the values that are stored for them.
    pub fn filled(&self, batch: &RecordBatch, kinds: Option<&Int8Array>) -> Result<Vec<ArrayRef>> {
        let mut columns = Vec::from_iter(batch.columns().iter().map(with_canonical_nans));
        for (column, default) in columns.iter_mut().zip(&self.defaults) {
            if let Some(default) = default.as_ref().filter(|_| column.null_count() > 0) {
                let mut missing = is_null(column)?.values().clone();
                if let Some(kinds) = kinds.filter(|_| self.updates_keep_nulls) {
                    missing &= &rows_where(kinds, |kind| kind == RowKind::Insert as i8);
                }
                *column = zip(&BooleanArray::from(missing), default, column)?;
            }
        }
        Ok(columns)
    }

    /// The rows to write, in [`Self::schema`]. Without `kinds`, the table's options give them.
    pub fn admit(&self, batch: &RecordBatch, kinds: Option<&Int8Array>) -> Result<RecordBatch> {
        let mut columns = self.filled(batch, kinds)?;
        let mut kept = self.rows_without_forbidden_nulls(&columns)?;
        let kinds = match (kinds, &self.kind_column) {
            (Some(kinds), _) => kinds.clone(),
            (None, Some(column)) => parse_kinds(column, &columns)?,
            (None, None) => Int8Array::from_value(RowKind::Insert as i8, batch.num_rows()),
        };
        for ignored in &self.ignored_kinds {
            let others = rows_where(&kinds, |kind| kind != *ignored as i8);
            kept = NullBuffer::union(kept.as_ref(), Some(&others.into()));
        }
        self.check_retractions(&kinds)?;
        columns.push(Arc::new(kinds));
        if let Some(kept) = kept.filter(|kept| kept.null_count() > 0) {
            let kept = BooleanArray::from(kept.into_inner());
            let filtered = columns.iter().map(|column| filter(column, &kept));
            columns = filtered.collect::<Result<_, _>>()?;
        }
        self.batch_of(columns)
    }

    /// Rows that were read from the table, which get no defaults.
    pub fn as_inserts(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let (_, mut columns, rows) = batch.into_parts();
        columns.push(Arc::new(Int8Array::from_value(RowKind::Insert as i8, rows)));
        self.batch_of(columns)
    }

    /// Leaves the last column, the kinds, out of an append table's rows.
    fn batch_of(&self, mut columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        columns.truncate(self.schema.fields().len());
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    /// A retraction that the merge engine can't take would leave its key unreadable.
    fn check_retractions(&self, kinds: &Int8Array) -> Result<()> {
        let schema = self.table.schema();
        for kind in [RowKind::UpdateBefore, RowKind::Delete] {
            if !self.ignored_kinds.contains(&kind) && kinds.values().contains(&(kind as i8)) {
                MergePlan::new(&self.table, &schema.fields)?.check_retraction(kind)?;
            }
        }
        Ok(())
    }

    fn rows_without_forbidden_nulls(&self, columns: &[ArrayRef]) -> Result<Option<NullBuffer>> {
        let mut kept = None;
        for (field, column) in self.table.schema().fields.iter().zip(columns) {
            let null_at = |path: &str| WriteError::Null {
                table: self.table.name().clone(),
                column: format!("{}{path}", field.name),
            };
            if !field.data_type.nullable && column.null_count() > 0 {
                if self.on_null == OnNull::Fail {
                    return Err(null_at("").into());
                }
                kept = NullBuffer::union(kept.as_ref(), column.nulls());
            }
            let every_row = BooleanBuffer::new_set(column.len());
            if let Some(path) = null_within(&field.data_type, column, &every_row) {
                return Err(null_at(&path).into());
            }
        }
        Ok(kept)
    }
}

fn rows_where(kinds: &Int8Array, test: impl Fn(i8) -> bool) -> BooleanBuffer {
    BooleanBuffer::collect_bool(kinds.len(), |row| test(kinds.value(row)))
}

/// The path to a NOT NULL part of a nested value that is NULL in one of the `present` rows.
fn null_within(of: &DataType, array: &ArrayRef, present: &BooleanBuffer) -> Option<String> {
    let present = || match array.nulls() {
        Some(nulls) => present & nulls.inner(),
        None => present.clone(),
    };
    let elements = |offsets: &[i32], length: usize| {
        let mut covered = vec![false; length];
        for row in present().set_indices() {
            covered[offsets[row] as usize..offsets[row + 1] as usize].fill(true);
        }
        BooleanBuffer::from(covered)
    };
    let check = |name: &str, of: &DataType, part: &ArrayRef, present: &BooleanBuffer| {
        let forbidden = part.nulls().filter(|_| !of.nullable);
        if forbidden.is_some_and(|nulls| present.set_indices().any(|row| nulls.is_null(row))) {
            return Some(format!(".{name}"));
        }
        null_within(of, part, present).map(|path| format!(".{name}{path}"))
    };
    match &of.kind {
        TypeKind::Row(fields) => {
            let (parts, present) = (array.as_struct_opt()?.columns(), present());
            let mut parts = fields.iter().zip(parts);
            parts.find_map(|(field, part)| check(&field.name, &field.data_type, part, &present))
        }
        TypeKind::Array(element) => {
            let list = array.as_list_opt::<i32>()?;
            let present = elements(list.offsets(), list.values().len());
            check("element", element, list.values(), &present)
        }
        TypeKind::Map { key, value } => {
            let map = array.as_map_opt()?;
            let present = elements(map.offsets(), map.values().len());
            check("key", key, map.keys(), &present)
                .or_else(|| check("value", value, map.values(), &present))
        }
        _ => None,
    }
}

/// Checks the defaults and the `rowkind.field` of a table that is being created or altered.
pub fn check_options(schema: &TableSchema) -> Result<()> {
    kind_column(schema, &schema.options)?;
    schema
        .fields
        .iter()
        .try_for_each(|field| default_of(field).map(drop))
}

fn kind_column(schema: &TableSchema, options: &Options) -> Result<Option<String>> {
    match options.read(&ROWKIND_FIELD)? {
        Some(name) if !schema.field(&name)?.kind().is_string() => {
            Err(ROWKIND_FIELD.invalid(name, "a string column").into())
        }
        name => Ok(name),
    }
}

fn parse_kinds(kind_column: &Columns, columns: &[ArrayRef]) -> Result<Int8Array, WriteError> {
    let symbols = columns[kind_column.positions[0]].as_string_view();
    let parse = |symbol: Option<&str>| {
        let is_named =
            |kind: &RowKind| symbol.is_some_and(|s| s.eq_ignore_ascii_case(kind.symbol()));
        let kind = RowKind::ALL.into_iter().find(is_named);
        kind.map(|kind| kind as i8)
            .ok_or_else(|| WriteError::RowKind {
                column: kind_column.fields[0].name.clone(),
                value: symbol.map_or("NULL".into(), |symbol| format!("'{symbol}'")),
            })
    };
    symbols.iter().map(parse).collect()
}

//! What one merge reads, and what it makes of it.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow::datatypes::SchemaRef;
use paimon_format::options::{
    MERGE_ENGINE, MergeEngine, SEQUENCE_FIELD, SEQUENCE_FIELD_SORT_ORDER, SORT_SPILL_THRESHOLD,
    SortOrder,
};
use paimon_format::{Field, Options, TableSchema, arrow_schema};

use super::engine::Engine;
use super::{MergeError, needs_lookup};
use crate::memory::{FixedBudget, MemoryBudget};
use crate::storage::LOCAL_STORE;
use crate::{Result, Table};

/// Cheap to clone.
#[derive(Clone, Debug)]
pub struct MergePlan {
    pub(super) layout: Arc<Layout>,
    pub(super) engine: Arc<Engine>,
    pub(super) descending: bool,
    pub(super) looks_up: bool,
    pub(super) keeps_retractions: bool,
    pub(super) folds_lone_versions: bool,
    pub(super) memory: Arc<dyn MemoryBudget>,
    pub(super) is_on_disk: bool,
    pub(super) most_runs: usize,
    output: SchemaRef,
}

/// The columns that are read, and where among them the merger finds its own.
#[derive(Clone, Debug)]
pub(super) struct Layout {
    fields: Vec<Field>,
    pub(super) keys: Vec<usize>,
    pub(super) sequence_fields: Vec<usize>,
    /// `None` if the versions of a key come in the order of their numbers.
    pub(super) sequence_number: Option<usize>,
    pub(super) kind: usize,
}

/// The columns to read, which grow as the merge turns out to need more.
pub(super) struct ReadFields(Vec<Field>);

impl ReadFields {
    fn position(&mut self, field: Field) -> usize {
        self.0
            .iter()
            .position(|read| read.id == field.id)
            .unwrap_or_else(|| {
                self.0.push(field);
                self.0.len() - 1
            })
    }

    pub(super) fn positions(&mut self, fields: Vec<Field>) -> Vec<usize> {
        fields
            .into_iter()
            .map(|field| self.position(field))
            .collect()
    }
}

impl MergePlan {
    /// A merge that yields `wanted`: table columns, `_SEQUENCE_NUMBER` or `_VALUE_KIND`.
    pub fn new(table: &Table, wanted: &[Field]) -> Result<Self> {
        Ok(Self {
            memory: table.environment().memory().clone(),
            is_on_disk: table.location().store_root() == LOCAL_STORE,
            ..Self::of_schema(table.schema(), table.options(), wanted)?
        })
    }

    /// The same for a table that is not at hand, with no limit on memory.
    pub fn of_schema(schema: &TableSchema, options: &Options, wanted: &[Field]) -> Result<Self> {
        let mut read = ReadFields(wanted.to_vec());
        let keys = read.positions(schema.key_fields());
        if keys.is_empty() {
            return Err(MergeError::NoKey.into());
        }
        let sequence_fields = read.positions(schema.fields_named(options.read(&SEQUENCE_FIELD)?)?);
        let engine = Engine::new(schema, options, wanted, &mut read)?;
        let layout = Layout {
            keys,
            sequence_fields,
            kind: read.position(Field::value_kind()),
            sequence_number: Some(read.position(Field::sequence_number())),
            fields: read.0,
        };
        let most_runs = match options.read(&SORT_SPILL_THRESHOLD)? {
            Some(few @ ..2) => return Err(SORT_SPILL_THRESHOLD.invalid(few, "at least 2").into()),
            runs => runs.map_or(usize::MAX, |runs| runs as usize),
        };
        Ok(Self {
            layout: Arc::new(layout),
            engine: Arc::new(engine),
            descending: options.read(&SEQUENCE_FIELD_SORT_ORDER)? == SortOrder::Descending,
            // The first row lies in the deepest level, not in the shallowest.
            looks_up: needs_lookup(options)?
                && options.read(&MERGE_ENGINE)? != MergeEngine::FirstRow,
            keeps_retractions: false,
            folds_lone_versions: false,
            memory: Arc::new(FixedBudget(usize::MAX)),
            is_on_disk: false,
            most_runs,
            output: arrow_schema(wanted),
        })
    }

    /// The columns that the input must have: the wanted ones, then any others that merging needs.
    pub fn read_fields(&self) -> &[Field] {
        &self.layout.fields
    }

    /// Also yields the keys that end up retracted.
    pub fn keeping_retractions(self) -> Self {
        Self {
            keeps_retractions: true,
            ..self
        }
    }

    /// For runs that each have only higher sequence numbers than those before them, so that the
    /// numbers need not be compared, nor read unless they are wanted.
    pub fn of_ordered_runs(mut self) -> Self {
        let width = self.width();
        let layout = Arc::make_mut(&mut self.layout);
        // A column that only the merger needs is the last.
        if let Some(column) = layout.sequence_number.take().filter(|at| *at >= width) {
            layout.fields.truncate(column);
        }
        self
    }

    /// Leaves in its windows the versions that a shallower level supersedes.
    pub(super) fn keeping_levels(&self) -> Self {
        Self {
            looks_up: false,
            ..self.clone()
        }
    }

    /// Passes even a key's only version through the engine, as Java does when it lifts level 0.
    pub(crate) fn folding_lone_versions(self) -> Self {
        Self {
            folds_lone_versions: true,
            ..self
        }
    }

    pub(super) fn width(&self) -> usize {
        self.output.fields().len()
    }

    pub(super) fn batch_of(&self, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(
            self.output.clone(),
            columns,
            &options,
        )?)
    }
}

//! Turns an event's changes into the rows that one version of a table's schema takes.

use indexmap::IndexMap;
use paimon_core::Table;
use paimon_core::merge::MergePlan;
use paimon_format::options::{
    CHANGELOG_PRODUCER, ChangelogProducer, IGNORE_DELETE, MERGE_ENGINE, MergeEngine, SEQUENCE_FIELD,
};
use paimon_format::{Field, RowKind};

use super::computed::Computed;
use super::fit::{Cell, Fitter};
use crate::error::BadEvent;
use crate::{Change, Event, Result, Row, Value};

pub struct Layout {
    /// The columns that events supply, which are all but the computed ones.
    pub inputs: IndexMap<String, Input>,
    /// The columns that decide which row a change is about.
    identity: Vec<String>,
    /// For each computed key, the inputs of which it needs at least one.
    computed_keys: Vec<(String, Vec<usize>)>,
    aggregates: bool,
    /// Whether the table's changelog is what was written to it.
    logs_input: bool,
    /// Why the table can't take a retraction of this kind.
    refusals: Vec<(RowKind, String)>,
}

pub struct Input {
    pub field: Field,
    /// Whether a delete would miss its row without this column.
    finds_row: bool,
}

/// The columns that have only been NULL, each with the column that came before it.
pub type Untyped = IndexMap<String, Option<String>>;

type Staged<'a> = Vec<(RowKind, Vec<Cell<'a>>)>;

pub enum Unstaged {
    /// A column is missing or too narrow.
    Schema,
    Bad(BadEvent),
}

impl Layout {
    pub fn new(table: &Table, computed: &[Computed]) -> Result<Self> {
        let (schema, options) = (table.schema(), table.options());
        let sequence = options.read(&SEQUENCE_FIELD)?;
        let is_input = |field: &&Field| computed.iter().all(|it| it.name != field.name);
        let inputs = schema.fields.iter().filter(is_input).map(|field| {
            let finds_row =
                schema.primary_keys.contains(&field.name) || sequence.contains(&field.name);
            (
                field.name.clone(),
                Input {
                    field: field.clone(),
                    finds_row,
                },
            )
        });
        let inputs = IndexMap::from_iter(inputs);
        let (mut identity, mut computed_keys) = (schema.primary_keys.clone(), Vec::new());
        for key in computed
            .iter()
            .filter(|it| schema.primary_keys.contains(&it.name))
        {
            identity.extend(key.inputs.iter().cloned());
            if key.nullable && !key.inputs.is_empty() {
                let places = key
                    .inputs
                    .iter()
                    .filter_map(|name| inputs.get_index_of(name));
                computed_keys.push((key.name.clone(), places.collect()));
            }
        }
        let mut refusals = Vec::new();
        for kind in [RowKind::UpdateBefore, RowKind::Delete] {
            if options.read(&IGNORE_DELETE)? {
                break;
            } else if !schema.has_primary_key() {
                let reason =
                    "it has no primary key; give the table one, or set its 'ignore-delete'";
                refusals.push((kind, reason.into()));
            } else if let Err(error) = MergePlan::new(table, &schema.fields)?.check_retraction(kind)
            {
                refusals.push((kind, error.to_string()));
            }
        }
        let engine = options.read(&MERGE_ENGINE)?;
        Ok(Self {
            inputs,
            identity,
            computed_keys,
            aggregates: engine == MergeEngine::Aggregation,
            logs_input: engine == MergeEngine::Deduplicate
                && options.read(&CHANGELOG_PRODUCER)? == ChangelogProducer::Input,
            refusals,
        })
    }

    pub fn stage<'a>(
        &self,
        event: &'a Event<'_>,
        fitter: Fitter,
        untyped: &mut Untyped,
    ) -> Result<Staged<'a>, Unstaged> {
        let mut staged = Vec::with_capacity(event.changes.len() + 1);
        for change in &event.changes {
            for (kind, row) in self
                .records(change)
                .map_err(Unstaged::Bad)?
                .into_iter()
                .flatten()
            {
                let mut cells = self.cells(row, fitter, untyped).ok_or(Unstaged::Schema)?;
                self.check(kind, &mut cells).map_err(Unstaged::Bad)?;
                staged.push((kind, cells));
            }
        }
        Ok(staged)
    }

    fn records<'a, 'e>(
        &self,
        change: &'a Change<'e>,
    ) -> Result<[Option<(RowKind, &'a Row<'e>)>; 2], BadEvent> {
        use RowKind::*;
        let (before, after) = match change {
            Change::Insert(row) => return Ok([Some((Insert, row)), None]),
            Change::Delete(row) => return Ok([Some((Delete, row)), None]),
            Change::Truncate => return Err(BadEvent::MixedTruncate),
            Change::Update { before, after } => (before.as_ref(), after),
        };
        let moved = |before: &Row<'_>| {
            self.identity
                .iter()
                .any(|it| before.get(it) != after.get(it))
        };
        let (old, new) = match before {
            None if self.aggregates => return Err(BadEvent::NoOldRow),
            _ if self.identity.is_empty() => {
                (Some((UpdateBefore, before.unwrap_or(after))), Insert)
            }
            Some(before) if self.aggregates => (Some((UpdateBefore, before)), UpdateAfter),
            Some(before) if moved(before) => (Some((Delete, before)), Insert),
            Some(before) if self.logs_input => (Some((UpdateBefore, before)), UpdateAfter),
            _ => (None, UpdateAfter),
        };
        Ok([old, Some((new, after))])
    }

    fn cells<'a>(
        &self,
        row: &'a Row<'_>,
        fitter: Fitter,
        untyped: &mut Untyped,
    ) -> Option<Vec<Cell<'a>>> {
        let mut cells = vec![Cell::Null; self.inputs.len()];
        let (mut next, mut previous) = (0, None);
        for (name, value) in &row.0 {
            // Rows mostly have their columns in the table's order, which saves the hashing.
            let place = match self.inputs.get_index(next) {
                Some((expected, _)) if expected == name => Some(next),
                _ => self.inputs.get_index_of(&**name),
            };
            match place {
                Some(place) => {
                    cells[place] = fitter.fit(value, self.inputs[place].field.kind())?;
                    next = place + 1;
                }
                None if *value != Value::Null => return None,
                None if untyped.contains_key(&**name) => {}
                None => drop(untyped.insert(name.to_string(), previous.map(str::to_owned))),
            }
            previous = Some(&**name);
        }
        Some(cells)
    }

    fn check(&self, kind: RowKind, cells: &mut [Cell<'_>]) -> Result<(), BadEvent> {
        if let Some((_, reason)) = self.refusals.iter().find(|(refused, _)| *refused == kind) {
            return Err(BadEvent::Retraction(reason.clone()));
        }
        let retracts = RowKind::retracts(kind as i8);
        let null = |column: &String| match retracts {
            true => BadEvent::IncompleteOldRow(column.clone()),
            false => BadEvent::Null(column.clone()),
        };
        for (name, inputs) in &self.computed_keys {
            if inputs
                .iter()
                .all(|place| matches!(cells[*place], Cell::Null))
            {
                return Err(null(name));
            }
        }
        for (Input { field, finds_row }, cell) in self.inputs.values().zip(cells) {
            match cell {
                Cell::Null if retracts && *finds_row => return Err(null(&field.name)),
                Cell::Null if field.data_type.nullable => {}
                Cell::Null if retracts && !self.aggregates => *cell = Cell::filler(field.kind()),
                Cell::Null if kind == RowKind::Insert && field.default_value.is_some() => {}
                Cell::Null => return Err(null(&field.name)),
                _ => {}
            }
        }
        Ok(())
    }
}

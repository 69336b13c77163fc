//! The rules of the partial-update engine.
//!
//! A column outside any sequence group keeps its last value that is not NULL. The columns of a
//! *sequence group* change together, NULLs included, when a version's sequence fields are at least
//! those seen so far. A version whose sequence fields are all NULL leaves the group alone.

use arrow::array::Array;
use itertools::Itertools;
use paimon_format::options::{
    IGNORE_DELETE, OptionValue, PARTIAL_UPDATE_REMOVE_RECORD_ON_DELETE,
    PARTIAL_UPDATE_REMOVE_RECORD_ON_SEQUENCE_GROUP,
};
use paimon_format::{Field, Options, RowKind, TableSchema};

use super::MergeError;
use super::aggregate::{Aggregate, LAST_NON_NULL_VALUE, LAST_VALUE, Step, function_of};
use super::fold::{ColumnRule, Decisions};
use super::plan::ReadFields;
use super::versions::Versions;
use super::window::Window;
use crate::Result;

/// One `fields.<sequence fields>.sequence-group` option.
#[derive(Debug)]
pub struct SequenceGroup {
    pub(super) option: String,
    pub sequence_fields: Vec<String>,
    pub columns: Vec<String>,
}

pub fn sequence_groups(options: &Options) -> Vec<SequenceGroup> {
    let group = |(option, columns): (&String, &String)| {
        let sequence_fields = option
            .strip_prefix("fields.")?
            .strip_suffix(".sequence-group")?;
        Some(SequenceGroup {
            option: option.clone(),
            sequence_fields: Vec::parse(sequence_fields)?,
            columns: Vec::parse(columns)?,
        })
    };
    options.iter().filter_map(group).collect()
}

#[derive(Debug)]
pub(super) struct PartialUpdate {
    on_retraction: OnRetraction,
    /// The groups that this merge depends on. Group `n` has list `n + 1` of the steps.
    groups: Vec<ReadGroup>,
}

#[derive(Debug, PartialEq)]
enum OnRetraction {
    Ignore,
    RetractGroups,
    RemoveRow,
    Fail,
}

#[derive(Debug)]
struct ReadGroup {
    group: SequenceGroup,
    sequence_columns: Vec<usize>,
    removes_row: bool,
}

impl PartialUpdate {
    pub(super) fn new(
        schema: &TableSchema,
        options: &Options,
        wanted: &[Field],
        read: &mut ReadFields,
    ) -> Result<Self> {
        let all_groups = sequence_groups(options);
        let on_retraction = if options.read(&IGNORE_DELETE)? {
            OnRetraction::Ignore
        } else if !all_groups.is_empty() {
            OnRetraction::RetractGroups
        } else if options.read(&PARTIAL_UPDATE_REMOVE_RECORD_ON_DELETE)? {
            OnRetraction::RemoveRow
        } else {
            OnRetraction::Fail
        };
        let removing = options.read(&PARTIAL_UPDATE_REMOVE_RECORD_ON_SEQUENCE_GROUP)?;
        let mut groups = Vec::new();
        for group in all_groups {
            let removes_row = group
                .sequence_fields
                .iter()
                .any(|name| removing.contains(name));
            let mut members = group.sequence_fields.iter().chain(&group.columns);
            // A group that removes rows matters even when none of its columns is wanted.
            if removes_row || members.any(|name| wanted.iter().any(|field| field.name == *name)) {
                let sequence_columns = read.positions(schema.fields_named(&group.sequence_fields)?);
                groups.push(ReadGroup {
                    group,
                    sequence_columns,
                    removes_row,
                });
            }
        }
        Ok(Self {
            on_retraction,
            groups,
        })
    }

    pub(super) fn removes_rows(&self) -> bool {
        self.on_retraction == OnRetraction::RemoveRow
            || self.groups.iter().any(|group| group.removes_row)
    }

    pub(super) fn column_rule(&self, field: &Field, options: &Options) -> Result<ColumnRule> {
        let find = |names: fn(&SequenceGroup) -> &Vec<String>| {
            self.groups
                .iter()
                .position(|read| names(&read.group).contains(&field.name))
        };
        let rule = |function, steps, meaning| -> Result<_> {
            Ok(ColumnRule {
                aggregate: Aggregate::new(function, field, options)?,
                steps,
                meaning,
            })
        };
        if let Some(group) = find(|group| &group.sequence_fields) {
            return rule(LAST_VALUE, group + 1, as_sequence_field);
        }
        match (find(|group| &group.columns), function_of(field, options)) {
            (Some(group), Some(function)) => rule(function, group + 1, |step| match step {
                Step::RetractOlder => Step::Retract,
                step => step,
            }),
            (Some(group), None) => rule(LAST_VALUE, group + 1, unless_older),
            (None, function) => rule(function.unwrap_or(LAST_NON_NULL_VALUE), 0, |step| step),
        }
    }

    /// For each list of steps, the most demanding one that a retraction of this kind can take.
    pub(super) fn possible_retraction_steps(&self, kind: RowKind) -> Result<Vec<Step>> {
        let removes = kind == RowKind::Delete && self.groups.iter().any(|group| group.removes_row);
        let in_groups = match self.on_retraction {
            OnRetraction::Fail => return Err(MergeError::PartialUpdateRetraction.into()),
            OnRetraction::RetractGroups if !removes => Step::Retract,
            _ => Step::Skip,
        };
        Ok([Step::Skip]
            .into_iter()
            .chain(self.groups.iter().map(|_| in_groups))
            .collect())
    }

    pub(super) fn decide(&self, window: &Window, versions: &Versions) -> Result<Decisions> {
        let comparators: Vec<_> = self
            .groups
            .iter()
            .map(|group| window.comparator(&group.sequence_columns, false))
            .try_collect()?;
        let (kinds, columns) = (window.kinds(), window.columns(window.width())?);
        let mut steps = vec![Vec::new(); self.groups.len() + 1];
        let mut retracted = Vec::new();
        // For each group, the row with the greatest sequence fields so far.
        let mut greatest = vec![None; self.groups.len()];
        let mut standings = vec![None; self.groups.len()];
        for rows in versions.iter() {
            greatest.fill(None);
            let (mut inserted, mut removed) = (false, false);
            for row in rows.iter().map(|row| *row as usize) {
                let retracts = RowKind::retracts(kinds[row]);
                if retracts && self.on_retraction == OnRetraction::Fail {
                    return Err(MergeError::PartialUpdateRetraction.into());
                }
                let ignored = retracts && self.on_retraction == OnRetraction::Ignore;
                let mut removes_row = self.on_retraction == OnRetraction::RemoveRow;
                for (index, group) in self.groups.iter().enumerate() {
                    let concerned = !ignored
                        && group
                            .sequence_columns
                            .iter()
                            .any(|column| columns[*column].is_valid(row));
                    let newer = concerned
                        && greatest[index]
                            .is_none_or(|held| comparators[index].compare(row, held).is_ge());
                    if newer {
                        greatest[index] = Some(row);
                        removes_row |= group.removes_row;
                    }
                    standings[index] = concerned.then_some(newer);
                }
                inserted |= !retracts;
                removed = removes_row && kinds[row] == RowKind::Delete as i8;
                if removed {
                    greatest.fill(None);
                    steps.iter_mut().for_each(|steps| steps.push(Step::Reset));
                    continue;
                }
                steps[0].push(if retracts { Step::Skip } else { Step::Add });
                for (steps, standing) in steps[1..].iter_mut().zip(&standings) {
                    steps.push(group_step(*standing, retracts));
                }
            }
            retracted.push(removed || !inserted);
        }
        Ok(Decisions { steps, retracted })
    }
}

/// `newer` is `None` for a version that does not concern the group.
fn group_step(newer: Option<bool>, retracts: bool) -> Step {
    match (newer, retracts) {
        (None, _) => Step::Skip,
        (Some(true), false) => Step::Add,
        (Some(true), true) => Step::Retract,
        (Some(false), false) => Step::AddOlder,
        (Some(false), true) => Step::RetractOlder,
    }
}

fn unless_older(step: Step) -> Step {
    match step {
        Step::AddOlder | Step::RetractOlder => Step::Skip,
        step => step,
    }
}

/// A retraction, too, advances the group's sequence.
fn as_sequence_field(step: Step) -> Step {
    match unless_older(step) {
        Step::Retract => Step::Add,
        step => step,
    }
}

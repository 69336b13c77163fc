//! The aggregation and partial-update engines, which build a row a column at a time.
//!
//! The engine first decides, for every version, what it does to the row: a [`Step`]. Each column's
//! aggregate function then follows those steps. As in Java, a key with a single version is left as
//! it is.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Int8Array, RecordBatch, UInt32Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{FilterBuilder, interleave, is_null, take};
use itertools::Itertools;
use paimon_format::options::{AGGREGATION_REMOVE_RECORD_ON_DELETE, SEQUENCE_FIELD};
use paimon_format::{Field, Options, RowKind, TableSchema};

use super::MergePlan;
use super::aggregate::{Aggregate, LAST_NON_NULL_VALUE, LAST_VALUE, Script, Step, function_of};
use super::partial_update::PartialUpdate;
use super::plan::ReadFields;
use super::versions::Versions;
use super::window::Window;
use crate::Result;

#[derive(Debug)]
pub(super) struct Fold {
    rules: Rules,
    columns: Vec<Column>,
}

#[derive(Debug)]
enum Rules {
    Aggregation { removes_on_delete: bool },
    PartialUpdate(PartialUpdate),
}

#[derive(Debug)]
enum Column {
    /// A key column or the sequence number.
    Newest,
    Kind,
    Folded {
        rule: ColumnRule,
        nullable: bool,
    },
}

#[derive(Debug)]
pub(super) struct ColumnRule {
    pub(super) aggregate: Aggregate,
    /// Which of the engine's lists of steps the column follows.
    pub(super) steps: usize,
    /// What a step of that list means for this column.
    pub(super) meaning: fn(Step) -> Step,
}

/// What an engine makes of some keys' versions.
pub(super) struct Decisions {
    /// Lists with a step for every version.
    pub(super) steps: Vec<Vec<Step>>,
    /// For every key, whether it ends up retracted.
    pub(super) retracted: Vec<bool>,
}

impl Fold {
    pub(super) fn aggregation(
        schema: &TableSchema,
        options: &Options,
        wanted: &[Field],
    ) -> Result<Self> {
        let sequence_fields = options.read(&SEQUENCE_FIELD)?;
        let columns = columns(schema, wanted, |field| {
            let function = if sequence_fields.contains(&field.name) {
                LAST_VALUE
            } else {
                function_of(field, options).unwrap_or(LAST_NON_NULL_VALUE)
            };
            Ok(ColumnRule {
                aggregate: Aggregate::new(function, field, options)?,
                steps: 0,
                meaning: |step| step,
            })
        })?;
        let removes_on_delete = options.read(&AGGREGATION_REMOVE_RECORD_ON_DELETE)?;
        Ok(Self {
            rules: Rules::Aggregation { removes_on_delete },
            columns,
        })
    }

    pub(super) fn partial_update(
        schema: &TableSchema,
        options: &Options,
        wanted: &[Field],
        read: &mut ReadFields,
    ) -> Result<Self> {
        let rules = PartialUpdate::new(schema, options, wanted, read)?;
        let columns = columns(schema, wanted, |field| rules.column_rule(field, options))?;
        Ok(Self {
            rules: Rules::PartialUpdate(rules),
            columns,
        })
    }

    pub(super) fn check_retraction(&self, kind: RowKind) -> Result<()> {
        let steps = match &self.rules {
            Rules::Aggregation { removes_on_delete } => {
                vec![aggregation_step(kind as i8, *removes_on_delete)]
            }
            Rules::PartialUpdate(rules) => rules.possible_retraction_steps(kind)?,
        };
        self.columns.iter().try_for_each(|column| match column {
            Column::Folded { rule, .. } if (rule.meaning)(steps[rule.steps]) == Step::Retract => {
                rule.aggregate.check_retraction()
            }
            _ => Ok(()),
        })
    }

    pub(super) fn merge(&self, plan: &MergePlan, window: &Window) -> Result<RecordBatch> {
        let folds = |rows: &[u32]| rows.len() > 1 || plan.folds_lone_versions;
        let folded = window
            .versions
            .select(|rows, kept| kept.extend_from_slice(if folds(rows) { rows } else { &[] }));
        let decisions = self.decide(window, &folded)?;

        // Where each key's result comes from: a row of the window (0), or one of the folded keys (1).
        let mut places = 0..;
        let mut source = |rows: &[u32]| match folds(rows) {
            true => (1, places.next().unwrap_or_default()),
            false => (0, rows[0] as usize),
        };
        let sources = window.versions.iter().map(&mut source).collect_vec();
        let kind = |source: &(usize, usize)| match *source {
            (0, row) => window.kinds()[row],
            (_, key) if decisions.retracted[key] => RowKind::Delete as i8,
            _ => RowKind::Insert as i8,
        };
        let kinds = Int8Array::from_iter_values(sources.iter().map(kind));
        let newest = UInt32Array::from(window.versions.newest());

        let merge_column = |(column, values): (&Column, &ArrayRef)| -> Result<ArrayRef> {
            let newest_values = || take(values, &newest, None);
            let (rule, nullable) = match column {
                Column::Newest => return Ok(newest_values()?),
                Column::Kind => return Ok(Arc::new(kinds.clone())),
                Column::Folded { rule, nullable } => (rule, *nullable),
            };
            let steps = decisions.steps[rule.steps]
                .iter()
                .copied()
                .map(rule.meaning)
                .collect_vec();
            if rule.aggregate.takes_newest(values, &steps) {
                return Ok(newest_values()?);
            }
            let results = rule.aggregate.fold(
                values,
                Script {
                    versions: &folded,
                    steps,
                },
            )?;
            let merged = interleave(&[values, &results], &sources)?;
            if nullable || merged.null_count() == 0 {
                return Ok(merged);
            }
            // A retraction emptied a NOT NULL column, which must hold something.
            Ok(zip(&is_null(&merged)?, &newest_values()?, &merged)?)
        };
        let columns: Vec<_> = self
            .columns
            .iter()
            .zip(&window.columns(self.columns.len())?)
            .map(merge_column)
            .try_collect()?;
        let merged = plan.batch_of(columns, kinds.len())?;
        if plan.keeps_retractions {
            return Ok(merged);
        }
        let live = BooleanArray::from_unary(&kinds, |kind| !RowKind::retracts(kind));
        Ok(FilterBuilder::new(&live)
            .optimize()
            .build()
            .filter_record_batch(&merged)?)
    }

    pub(super) fn restarts_rows(&self) -> bool {
        match &self.rules {
            Rules::Aggregation { removes_on_delete } => *removes_on_delete,
            Rules::PartialUpdate(rules) => rules.removes_rows(),
        }
    }

    /// For every version in the window, whether it makes its row start afresh.
    pub(super) fn restarts(&self, window: &Window) -> Result<Vec<bool>> {
        let steps = self.decide(window, &window.versions)?.steps;
        Ok(steps[0].iter().map(|step| *step == Step::Reset).collect())
    }

    fn decide(&self, window: &Window, versions: &Versions) -> Result<Decisions> {
        match &self.rules {
            Rules::PartialUpdate(rules) => rules.decide(window, versions),
            Rules::Aggregation { removes_on_delete } => {
                let kinds = window.kinds();
                let step = |row: &u32| aggregation_step(kinds[*row as usize], *removes_on_delete);
                Ok(Decisions {
                    steps: vec![versions.iter().flatten().map(step).collect()],
                    retracted: versions
                        .newest()
                        .iter()
                        .map(|row| step(row) == Step::Reset)
                        .collect(),
                })
            }
        }
    }
}

fn aggregation_step(kind: i8, removes_on_delete: bool) -> Step {
    if removes_on_delete && kind == RowKind::Delete as i8 {
        Step::Reset
    } else if RowKind::retracts(kind) {
        Step::Retract
    } else {
        Step::Add
    }
}

fn columns(
    schema: &TableSchema,
    wanted: &[Field],
    rule_of: impl Fn(&Field) -> Result<ColumnRule>,
) -> Result<Vec<Column>> {
    let column = |field: &Field| {
        Ok(if field.id == Field::VALUE_KIND_ID {
            Column::Kind
        } else if field.is_system() || schema.primary_keys.contains(&field.name) {
            Column::Newest
        } else {
            Column::Folded {
                rule: rule_of(field)?,
                nullable: field.data_type.nullable,
            }
        })
    };
    wanted.iter().map(column).collect()
}

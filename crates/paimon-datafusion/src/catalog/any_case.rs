//! Columns whose names match in any case, as Hive's do: those of external tables, and of catalogs
//! that say so.
//!
//! Everything else compares names exactly, so a statement's names are first given the table's spelling.

use std::collections::HashSet;

use datafusion::arrow::datatypes::{DataType, Field};
use flink_sql::ast::{
    AnalyzeColumns, Assignment, ColumnPosition, Ddl, Insert, MergeAction, Name, PartitionSpec,
    Show, Statement, TableChange,
};
use itertools::Itertools;
use paimon_format::arrow_schema;
use parking_lot::RwLock;

use super::Entry;
use crate::session::Context;

/// The names of such columns, and of their fields, in the tables that a statement has looked up.
#[derive(Default)]
pub(crate) struct AnyCase(RwLock<HashSet<String>>);

impl AnyCase {
    pub(super) fn add(&self, entry: &Entry) {
        self.0.write().extend(column_names(entry));
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.read().is_empty()
    }

    pub(crate) fn contains(&self, name: &str) -> bool {
        self.0.read().contains(name)
    }

    /// Unless `name` is among the `visible` ones, spells it as the only one that it matches.
    pub(crate) fn respell<'a>(&self, name: &mut String, visible: impl Iterator<Item = &'a str>) {
        let folded = name.to_lowercase();
        let alike = visible.filter(|other| other.to_lowercase() == folded);
        let alike = alike.filter(|other| *other == name.as_str() || self.contains(other));
        if let Some(only) = alike.unique().exactly_one().ok().map(str::to_owned) {
            *name = only;
        }
    }
}

/// The name of a column, and those of the fields in it.
pub(crate) fn names_within(column: &Field) -> Vec<&str> {
    fn fields(data_type: &DataType) -> Vec<&str> {
        match data_type {
            DataType::Struct(own) => own.iter().flat_map(|field| names_within(field)).collect(),
            DataType::List(inner) | DataType::Map(inner, _) => fields(inner.data_type()),
            _ => Vec::new(),
        }
    }
    [vec![column.name().as_str()], fields(column.data_type())].concat()
}

fn column_names(entry: &Entry) -> Vec<String> {
    let schema = match entry {
        Entry::Paimon { table, .. } => arrow_schema(&table.schema().fields),
        Entry::Connector(schema) => arrow_schema(&schema.fields),
        _ => return Vec::new(),
    };
    let names = schema.fields().iter().flat_map(|field| names_within(field));
    names.map(str::to_owned).collect()
}

impl Context {
    /// Respells the columns that a statement names outside its expressions.
    pub(crate) async fn respell_columns(&self, statement: &mut Statement) {
        for (table, names) in named_columns(statement) {
            // The statement itself says what is wrong with the table's name.
            if !names.is_empty()
                && let Ok(table) = self.catalogs().qualify(table)
                && let Ok(entry) = self.lookup(&table).await
                && !self.any_case().is_empty()
            {
                let columns = column_names(&entry);
                for name in names {
                    let columns = columns.iter().map(String::as_str);
                    self.any_case().respell(name, columns);
                }
            }
        }
    }
}

type Named<'a> = (&'a Name, Vec<&'a mut String>);

fn named_columns(statement: &mut Statement) -> Vec<Named<'_>> {
    vec![match statement {
        Statement::Insert(insert) => inserted(insert),
        Statement::StatementSet(inserts) => return inserts.iter_mut().map(inserted).collect(),
        Statement::Explain(explain) => return named_columns(&mut explain.statement),
        Statement::Update(update) => (&update.target.name, assigned(&mut update.assignments)),
        Statement::Truncate(truncate) => (&truncate.target.name, keys(&mut truncate.partition)),
        Statement::Show(Show::Partitions { table, partition }) => (&*table, keys(partition)),
        Statement::Merge(merge) => {
            let clauses = merge.clauses.iter_mut();
            let names = clauses.flat_map(|clause| match &mut clause.action {
                MergeAction::Update(assignments) => assigned(assignments),
                MergeAction::Insert { columns, .. } => columns.iter_mut().collect(),
                _ => Vec::new(),
            });
            (&merge.target.name, names.collect())
        }
        Statement::Analyze(analyze) => {
            let mut names = keys(&mut analyze.partition);
            if let AnalyzeColumns::Named(columns) = &mut analyze.columns {
                names.extend(columns);
            }
            (&analyze.table, names)
        }
        Statement::Ddl(ddl) => match ddl.as_mut() {
            Ddl::AlterTable(alter) => (&alter.name, altered(&mut alter.change)),
            _ => return Vec::new(),
        },
        _ => return Vec::new(),
    }]
}

fn inserted(insert: &mut Insert) -> Named<'_> {
    let mut names = keys(&mut insert.partition);
    names.extend(&mut insert.columns);
    (&insert.target.name, names)
}

fn keys(partition: &mut PartitionSpec) -> Vec<&mut String> {
    partition.iter_mut().map(|key| &mut key.column).collect()
}

fn assigned(assignments: &mut [Assignment]) -> Vec<&mut String> {
    let columns = assignments.iter_mut().map(|one| &mut one.column.object);
    columns.collect()
}

fn altered(change: &mut TableChange) -> Vec<&mut String> {
    fn path(name: &mut Name) -> Vec<&mut String> {
        name.qualifiers
            .iter_mut()
            .chain([&mut name.object])
            .collect()
    }
    match change {
        TableChange::Add(elements) | TableChange::Modify(elements) => {
            let mut names = Vec::new();
            for column in &mut elements.columns {
                names.extend(column.parents.iter_mut().chain([&mut column.name]));
                if let Some(ColumnPosition::After(other)) = &mut column.position {
                    names.push(other);
                }
            }
            names
        }
        TableChange::DropColumns(columns) => columns.iter_mut().flat_map(path).collect(),
        TableChange::RenameColumn { from, .. } => path(from),
        TableChange::AddPartitions { partitions, .. }
        | TableChange::DropPartitions { partitions, .. } => {
            partitions.iter_mut().flat_map(keys).collect()
        }
        _ => Vec::new(),
    }
}

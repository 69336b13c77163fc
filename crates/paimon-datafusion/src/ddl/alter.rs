//! ALTER TABLE.
//!
//! A change of columns is made to the declared columns first. What it does to the stored ones
//! becomes changes of the schema, and what it does to the others becomes changes of options.

use flink_sql::ast::{self, AlterTable, ColumnPosition, Name, OptionsChange, TableChange};
use flink_sql::quote_identifier;
use paimon_core::Table;
use paimon_core::catalog::{EntryKind, Position, SchemaChange};
use paimon_format::options::{BUCKET, BUCKET_KEY, NULL_TO_NOT_NULL_DISABLED};

use super::error::DdlError;
use super::{columns, create, partitions};
use crate::Result;
use crate::catalog::{Column, Columns, FullName, is_column_option};
use crate::session::Context;

pub(super) async fn alter_table(cx: &Context, statement: AlterTable) -> Result<()> {
    let name = cx.catalogs().qualify(&statement.name)?;
    if statement.if_exists && cx.catalogs().find(&name).await?.is_none() {
        return Ok(());
    }
    let change = match statement.change {
        TableChange::RenameTo(to) => {
            let to = match to.qualifiers.is_empty() {
                true => name.sibling(to.object),
                false => cx.catalogs().qualify(&to)?,
            };
            return cx.catalogs().rename(EntryKind::Table, &name, &to).await;
        }
        TableChange::AddPartitions {
            if_not_exists,
            partitions,
        } => {
            return partitions::add(cx, &name, &partitions, if_not_exists).await;
        }
        TableChange::DropPartitions {
            if_exists,
            partitions,
        } => {
            return partitions::remove(cx, &name, &partitions, if_exists).await;
        }
        change => change,
    };
    let table = cx.load_table(&statement.name, &Vec::new()).await?;
    let changes = Alteration::new(cx, &table)?.changes(change)?;
    check_no_nulls(cx, &name, &table, &changes).await?;
    let catalog = cx.catalogs().catalog(&name.catalog).await?;
    let altered = catalog.alter_table(&table, &changes).await?;
    create::note_doubts(cx, &altered, &table.schema().options);
    for (key, value) in altered.schema().options.iter() {
        if table.schema().options.get(key) != Some(value)
            && altered.options().get(key) != Some(value)
        {
            cx.note(format!(
                "'{key}' was changed, but a SET or this name's definition overrides it"
            ));
        }
    }
    Ok(())
}

/// Java only takes the user's word for this, and then fails to read the table.
async fn check_no_nulls(
    cx: &Context,
    name: &FullName,
    table: &Table,
    changes: &[SchemaChange],
) -> Result<()> {
    if table.schema().options.read(&NULL_TO_NOT_NULL_DISABLED)? {
        return Ok(());
    }
    for change in changes {
        if let SchemaChange::SetType { path, to } = change
            && let [column] = &path[..]
            && !to.nullable
            && table.schema().field(column)?.data_type.nullable
        {
            let nulls = format!(
                "SELECT 1 FROM {name} WHERE {} IS NULL LIMIT 1",
                quote_identifier(column)
            );
            let plan = cx.plan_query(&*flink_sql::parse_query(&nulls)?).await?;
            if cx.frame(plan).count().await? > 0 {
                let problem = "holds NULL; update or delete those rows first";
                return Err(DdlError::column(column, problem).into());
            }
        }
    }
    Ok(())
}

struct Alteration<'a> {
    cx: &'a Context,
    table: &'a Table,
    declared: Columns,
    changes: Vec<SchemaChange>,
}

impl<'a> Alteration<'a> {
    fn new(cx: &'a Context, table: &'a Table) -> Result<Self> {
        Ok(Self {
            cx,
            table,
            declared: Columns::of(&table.schema().fields, &table.schema().options)?,
            changes: Vec::new(),
        })
    }

    fn changes(mut self, change: TableChange) -> Result<Vec<SchemaChange>> {
        match change {
            TableChange::Add(elements) => {
                self.set_key_and_watermark(&elements, false)?;
                elements
                    .columns
                    .iter()
                    .try_for_each(|column| self.add(column))?;
            }
            TableChange::Modify(elements) => {
                self.set_key_and_watermark(&elements, true)?;
                elements
                    .columns
                    .iter()
                    .try_for_each(|column| self.modify(column))?;
            }
            TableChange::DropColumns(names) => {
                names.iter().try_for_each(|name| self.remove(name))?
            }
            TableChange::RenameColumn { from, to } => self.rename(&from, to)?,
            TableChange::DropWatermark => drop(self.declared.watermark.take().ok_or(NO_WATERMARK)?),
            other => return self.changes_beside_columns(other),
        }
        columns::resolve(self.cx, &mut self.declared)?;
        let (old, new) = (&self.table.schema().options, self.declared.to_options());
        let gone = old
            .keys()
            .filter(|key| is_column_option(key) && !new.contains_key(*key));
        self.changes
            .extend(gone.cloned().map(SchemaChange::RemoveOption));
        self.changes
            .extend((*new).clone().into_iter().map(set_option));
        Ok(self.changes)
    }

    fn changes_beside_columns(self, change: TableChange) -> Result<Vec<SchemaChange>> {
        let primary_key = &self.table.schema().primary_keys;
        let change = match change {
            TableChange::Options(change) => change,
            TableChange::SetDistribution(to) => {
                OptionsChange::Set(create::distribution_options(&to))
            }
            TableChange::DropDistribution => {
                OptionsChange::Reset(vec![BUCKET.key().into(), BUCKET_KEY.key().into()])
            }
            _ if primary_key.is_empty() => {
                return Err(DdlError::Refused("the table has no primary key").into());
            }
            TableChange::DropConstraint(name) if name != constraint_name(primary_key) => {
                let actual = constraint_name(primary_key);
                return Err(DdlError::UnknownConstraint { name, actual }.into());
            }
            _ => return Ok(vec![SchemaChange::DropPrimaryKey]),
        };
        let options: Vec<_> = match change {
            OptionsChange::Set(pairs) => pairs
                .into_iter()
                .map(|(key, value)| (key, Some(value)))
                .collect(),
            OptionsChange::Reset(keys) => keys.into_iter().map(|key| (key, None)).collect(),
        };
        let changes = options.into_iter().map(|(key, value)| match value {
            _ if is_column_option(&key) => Err(DdlError::ColumnOption(key).into()),
            _ if key == "connector" => {
                Err(DdlError::Refused("a table's 'connector' can't change").into())
            }
            _ if key == "comment" => Ok(SchemaChange::SetComment(value)),
            Some(value) => Ok(set_option((key, value))),
            None => Ok(SchemaChange::RemoveOption(key)),
        });
        changes.collect()
    }

    fn set_key_and_watermark(
        &mut self,
        elements: &ast::TableElements,
        modifies: bool,
    ) -> Result<()> {
        let key = columns::primary_key(elements);
        let repeats_key = modifies && key == self.table.schema().primary_keys;
        if !key.is_empty() && !repeats_key {
            let reason = "a primary key can't be added or changed; copy the rows to a new table";
            return Err(DdlError::Refused(reason).into());
        }
        let Some(written) = &elements.watermark else {
            return Ok(());
        };
        match (
            self.declared.watermark.replace(columns::watermark(written)),
            modifies,
        ) {
            (Some(_), false) => {
                Err(DdlError::Refused("the table has a watermark; MODIFY it").into())
            }
            (None, true) => Err(NO_WATERMARK.into()),
            _ => Ok(()),
        }
    }

    fn add(&mut self, written: &ast::Column) -> Result<()> {
        let column = self.column(written)?;
        let (field, is_stored) = (column.field.clone(), column.is_stored());
        let position = self.place(written, column, self.declared.columns.len())?;
        if is_stored {
            let parents = written.parents.clone();
            self.changes.push(SchemaChange::AddColumn {
                parents,
                field,
                position,
            });
        }
        Ok(())
    }

    /// A comment or default that is not given again stays.
    fn modify(&mut self, written: &ast::Column) -> Result<()> {
        let mut column = self.column(written)?;
        let (field, is_stored) = (column.field.clone(), column.is_stored());
        let mut index = 0;
        if written.parents.is_empty() {
            index = columns::index_of(&self.declared, &written.name)?;
            let old = self.declared.columns.remove(index);
            if old.is_stored() != is_stored {
                let problem =
                    "can't change between stored and not stored; drop it and add it again";
                return Err(DdlError::column(&written.name, problem).into());
            }
            column.field.description = column.field.description.or(old.field.description);
        }
        let position = self.place(written, column, index)?;
        if !is_stored {
            return Ok(());
        }
        let path = || Vec::from_iter(written.parents.iter().chain([&written.name]).cloned());
        self.changes.push(SchemaChange::SetType {
            path: path(),
            to: field.data_type,
        });
        if let text @ Some(_) = field.description {
            self.changes
                .push(SchemaChange::SetDescription { path: path(), text });
        }
        if matches!(
            written.kind,
            ast::ColumnKind::Physical {
                default: Some(_),
                ..
            }
        ) {
            self.changes.push(SchemaChange::SetDefault {
                path: path(),
                value: field.default_value,
            });
        }
        self.changes
            .extend(position.map(|to| SchemaChange::MoveColumn { path: path(), to }));
        Ok(())
    }

    fn remove(&mut self, name: &Name) -> Result<()> {
        if name.qualifiers.is_empty() {
            let index = columns::index_of(&self.declared, &name.object)?;
            if !self.declared.columns.remove(index).is_stored() {
                return Ok(());
            }
        }
        self.changes.push(SchemaChange::DropColumn(
            name.parts().map(Into::into).collect(),
        ));
        Ok(())
    }

    fn rename(&mut self, from: &Name, to: String) -> Result<()> {
        if from.qualifiers.is_empty() {
            let index = columns::index_of(&self.declared, &from.object)?;
            let column = &mut self.declared.columns[index];
            column.field.name.clone_from(&to);
            if !column.is_stored() {
                return Ok(());
            }
        }
        let path = from.parts().map(Into::into).collect();
        self.changes.push(SchemaChange::RenameColumn { path, to });
        Ok(())
    }

    fn column(&self, written: &ast::Column) -> Result<Column> {
        let column = columns::column(self.cx, written)?;
        if !written.parents.is_empty()
            && (!column.is_stored() || column.field.default_value.is_some())
        {
            let problem = "is a nested field, so it must be stored and has no default";
            return Err(DdlError::column(&written.name, problem).into());
        }
        Ok(column)
    }

    /// Puts a column where it is to go, or else at `index`. Gives its position among the stored
    /// columns, if it was given one.
    fn place(
        &mut self,
        written: &ast::Column,
        column: Column,
        index: usize,
    ) -> Result<Option<Position>> {
        if !written.parents.is_empty() {
            return Ok(written.position.clone().map(|position| match position {
                ColumnPosition::First => Position::First,
                ColumnPosition::After(name) => Position::After(name),
            }));
        }
        let index = match &written.position {
            Some(ColumnPosition::First) => 0,
            Some(ColumnPosition::After(name)) if *name == written.name => {
                return Err(DdlError::column(name, "can't come after itself").into());
            }
            Some(ColumnPosition::After(name)) => columns::index_of(&self.declared, name)? + 1,
            None => index,
        };
        self.declared.columns.insert(index, column);
        let before = self.declared.columns[..index]
            .iter()
            .rfind(|column| column.is_stored());
        let position = before.map_or(Position::First, |column| {
            Position::After(column.field.name.clone())
        });
        Ok(written.position.is_some().then_some(position))
    }
}

const NO_WATERMARK: DdlError = DdlError::Refused("the table has no watermark; ADD one first");

fn set_option((key, value): (String, String)) -> SchemaChange {
    SchemaChange::SetOption { key, value }
}

/// Paimon stores no name for a primary key. This is the one that Flink then makes up.
pub(super) fn constraint_name(primary_key: &[String]) -> String {
    format!("PK_{}", primary_key.join("_"))
}

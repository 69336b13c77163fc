//! Changes to a schema.
//!
//! A column is addressed by its path: its name, then those of the ROW fields inside it. The ROW in
//! an ARRAY or a MAP is reached with or without the step `element` or `value`.

use itertools::Itertools;
use paimon_format::options::{ADD_COLUMN_BEFORE_PARTITION, BUCKET_KEY, PRIMARY_KEY};
use paimon_format::{DataType, Field, Options, TableSchema, TypeKind};

use super::retype::Retyping;
use super::{SchemaError, column_options, validation};
use crate::Result;
use crate::table::check_option_change;

#[derive(Clone, Debug, PartialEq)]
pub enum SchemaChange {
    SetOption {
        key: String,
        value: String,
    },
    RemoveOption(String),
    SetComment(Option<String>),
    /// Adds `field` to the ROW at `parents`, or to the table. Its ids are ignored.
    AddColumn {
        parents: Vec<String>,
        field: Field,
        position: Option<Position>,
    },
    DropColumn(Vec<String>),
    RenameColumn {
        path: Vec<String>,
        to: String,
    },
    /// ROW fields match by name: others are dropped or added.
    SetType {
        path: Vec<String>,
        to: DataType,
    },
    SetDescription {
        path: Vec<String>,
        text: Option<String>,
    },
    SetDefault {
        path: Vec<String>,
        value: Option<String>,
    },
    MoveColumn {
        path: Vec<String>,
        to: Position,
    },
    DropPrimaryKey,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    First,
    After(String),
}

/// The schema after `old`. Some changes are only possible until the table `has_snapshots`.
pub fn changed_schema(
    old: &TableSchema,
    changes: &[SchemaChange],
    has_snapshots: bool,
) -> Result<TableSchema> {
    let mut editor = Editor {
        schema: old.clone(),
        has_snapshots,
    };
    changes.iter().try_for_each(|change| editor.apply(change))?;
    editor.schema.id += 1;
    validation::check(&editor.schema)?;
    if validation::check_portable(old).is_ok() {
        validation::check_portable(&editor.schema)?;
    }
    Ok(editor.schema)
}

struct Editor {
    schema: TableSchema,
    has_snapshots: bool,
}

impl Editor {
    fn apply(&mut self, change: &SchemaChange) -> Result<()> {
        let fields = &mut self.schema.fields;
        match change {
            SchemaChange::SetOption { key, value } => self.set_option(key, Some(value))?,
            SchemaChange::RemoveOption(key) => self.set_option(key, None)?,
            SchemaChange::SetComment(comment) => self.schema.comment.clone_from(comment),
            SchemaChange::AddColumn {
                parents,
                field,
                position,
            } => {
                self.add(parents, field.clone(), position.as_ref())?;
            }
            SchemaChange::DropColumn(path) => self.drop(path)?,
            SchemaChange::RenameColumn { path, to } => self.rename(path, to)?,
            SchemaChange::SetType { path, to } => self.set_type(path, to.clone())?,
            SchemaChange::SetDescription { path, text } => {
                let (row, index) = find(fields, path)?;
                row[index].description.clone_from(text);
            }
            SchemaChange::SetDefault { path, value } => {
                let (row, index) = find(fields, path)?;
                row[index].default_value.clone_from(value);
            }
            SchemaChange::MoveColumn { path, to } => {
                let (row, index) = find(fields, path)?;
                let field = row.remove(index);
                row.insert(index_at(row, to)?, field);
            }
            SchemaChange::DropPrimaryKey if self.has_snapshots => Err(SchemaError::KeyInUse)?,
            SchemaChange::DropPrimaryKey => self.schema.primary_keys.clear(),
        }
        Ok(())
    }

    fn set_option(&mut self, key: &str, value: Option<&str>) -> Result<()> {
        if let Some(names) = value.filter(|_| key == PRIMARY_KEY.key())
            && !self.has_snapshots
            && !self.schema.has_primary_key()
        {
            return self.add_primary_key(names);
        }
        let mut options = self.schema.options.clone();
        match value {
            Some(value) => options.set(key, value),
            None => drop(options.shift_remove(key)),
        }
        validation::check_supported(&value.map(|value| (key, value)).into_iter().collect())?;
        check_option_change(key, &self.schema.options, &options, self.has_snapshots)?;
        self.schema.options = options;
        Ok(())
    }

    /// This is how an empty branch of an append table gets a key.
    fn add_primary_key(&mut self, names: &str) -> Result<()> {
        let schema = &mut self.schema;
        schema.primary_keys =
            Options::from_iter([(PRIMARY_KEY.key(), names)]).read(&PRIMARY_KEY)?;
        for name in &schema.primary_keys {
            let index = index_of(&schema.fields, name)?;
            schema.fields[index].data_type.nullable = false;
        }
        Ok(())
    }

    fn add(&mut self, parents: &[String], mut field: Field, at: Option<&Position>) -> Result<()> {
        let schema = &mut self.schema;
        let row = row_at(&mut schema.fields, parents)?;
        let name = parents.iter().chain([&field.name]).join(".");
        if index_of(row, &field.name).is_ok() {
            return Err(SchemaError::ColumnExists(name).into());
        }
        Retyping::new(&schema.options, &mut schema.highest_field_id)?.admit(&name, &mut field)?;
        let before_partition =
            parents.is_empty() && schema.options.read(&ADD_COLUMN_BEFORE_PARTITION)?;
        let stops = |field: &Field| before_partition && schema.partition_keys.contains(&field.name);
        let index = match at {
            Some(position) => index_at(row, position)?,
            None => row.iter().position(stops).unwrap_or(row.len()),
        };
        row.insert(index, field);
        Ok(())
    }

    fn drop(&mut self, path: &[String]) -> Result<()> {
        if let [name] = path {
            self.check_no_key("drop", name)?;
            if let Some(key) = column_options::option_naming(&self.schema.options, name) {
                return refuse(
                    "drop",
                    name,
                    format!("option '{key}' names it; change that first"),
                );
            }
        }
        let (row, index) = find(&mut self.schema.fields, path)?;
        row.remove(index);
        Ok(())
    }

    fn rename(&mut self, path: &[String], to: &str) -> Result<()> {
        let schema = &mut self.schema;
        let (row, index) = find(&mut schema.fields, path)?;
        if index_of(row, to).is_ok() {
            return Err(SchemaError::ColumnExists(to.into()).into());
        }
        if *row[index].kind() == TypeKind::Blob {
            return refuse(
                "rename",
                &path.join("."),
                "Java finds a BLOB's files by its name",
            );
        }
        row[index].name = to.into();
        match path {
            [name] if schema.partition_keys.contains(name) => {
                return refuse("rename", name, "partition folders are named after it");
            }
            [name] => {
                for key in schema.primary_keys.iter_mut().filter(|key| *key == name) {
                    *key = to.into();
                }
                column_options::rename_column(&mut schema.options, name, to);
            }
            [column, .., name] => {
                column_options::rename_field(&mut schema.options, column, name, to)
            }
            [] => {}
        }
        Ok(())
    }

    fn set_type(&mut self, path: &[String], mut to: DataType) -> Result<()> {
        if let [name] = path {
            to.nullable &= !self.schema.primary_keys.contains(name);
            if self
                .schema
                .field(name)
                .is_ok_and(|field| *field.kind() != to.kind)
            {
                self.check_no_key("change the type of", name)?;
                if self.has_snapshots && self.schema.options.read(&BUCKET_KEY)?.contains(name) {
                    return refuse(
                        "change the type of",
                        name,
                        "its hash chose the rows' buckets",
                    );
                }
            }
        }
        let schema = &mut self.schema;
        let (row, index) = find(&mut schema.fields, path)?;
        let mut retyping = Retyping::new(&schema.options, &mut schema.highest_field_id)?;
        retyping.carry_over(&path.join("."), &row[index].data_type, &mut to)?;
        row[index].data_type = to;
        Ok(())
    }

    fn check_no_key(&self, action: &'static str, name: &String) -> Result<()> {
        if self.schema.partition_keys.contains(name) {
            refuse(action, name, "the table is partitioned by it")
        } else if self.schema.primary_keys.contains(name) {
            refuse(action, name, "it is part of the primary key")
        } else {
            Ok(())
        }
    }
}

fn refuse(action: &'static str, name: &str, reason: impl Into<String>) -> Result<()> {
    let (name, reason) = (name.into(), reason.into());
    Err(SchemaError::ColumnChange {
        action,
        name,
        reason,
    }
    .into())
}

pub fn index_of(row: &[Field], name: &str) -> Result<usize, SchemaError> {
    let index = row.iter().position(|field| field.name == name);
    index.ok_or_else(|| SchemaError::UnknownColumn {
        name: name.into(),
        existing: row.iter().map(|field| &field.name).join(", "),
    })
}

fn index_at(row: &[Field], position: &Position) -> Result<usize, SchemaError> {
    match position {
        Position::First => Ok(0),
        Position::After(name) => Ok(index_of(row, name)? + 1),
    }
}

/// The fields around the one at `path`, and its place among them.
fn find<'a>(
    fields: &'a mut Vec<Field>,
    path: &[String],
) -> Result<(&'a mut Vec<Field>, usize), SchemaError> {
    let (name, parents) = path.split_last().ok_or(SchemaError::NoColumns)?;
    let row = row_at(fields, parents)?;
    let index = index_of(row, name)?;
    Ok((row, index))
}

fn row_at<'a>(
    fields: &'a mut Vec<Field>,
    path: &[String],
) -> Result<&'a mut Vec<Field>, SchemaError> {
    let Some((name, mut rest)) = path.split_first() else {
        return Ok(fields);
    };
    let index = index_of(fields, name)?;
    let mut inner = &mut fields[index].data_type;
    let not_a_row = SchemaError::NotARow {
        name: name.clone(),
        data_type: inner.to_string(),
    };
    loop {
        let (step, next) = match &mut inner.kind {
            TypeKind::Row(fields) => return row_at(fields, rest),
            TypeKind::Array(element) => ("element", element),
            TypeKind::Map { value, .. } => ("value", value),
            _ => return Err(not_a_row),
        };
        rest = rest.strip_prefix(&[step.to_owned()]).unwrap_or(rest);
        inner = next;
    }
}

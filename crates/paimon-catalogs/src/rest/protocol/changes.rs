//! Changes to tables and views as they travel, and their translation to and from the core's.

use paimon_core::Result;
use paimon_core::catalog::{
    CatalogError, Position, SchemaChange, SchemaError, changed_schema, index_of,
};
use paimon_format::{DataType, Field, TableSchema, TypeKind};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "action",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum TableChange {
    SetOption {
        key: String,
        value: String,
    },
    RemoveOption {
        key: String,
    },
    UpdateComment {
        comment: Option<String>,
    },
    AddColumn {
        field_names: Vec<String>,
        data_type: DataType,
        comment: Option<String>,
        r#move: Option<Move>,
    },
    RenameColumn {
        field_names: Vec<String>,
        new_name: String,
    },
    DropColumn {
        field_names: Vec<String>,
    },
    UpdateColumnComment {
        field_names: Vec<String>,
        new_comment: Option<String>,
    },
    UpdateColumnDefaultValue {
        field_names: Vec<String>,
        new_default_value: Option<String>,
    },
    UpdateColumnType {
        field_names: Vec<String>,
        new_data_type: DataType,
        #[serde(default)]
        keep_nullability: bool,
    },
    UpdateColumnPosition {
        r#move: Move,
    },
    UpdateColumnNullability {
        field_names: Vec<String>,
        new_nullability: bool,
    },
    DropPrimaryKey,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    pub field_name: String,
    pub reference_field_name: Option<String>,
    pub r#type: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Place {
    First,
    After,
    Before,
    Last,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "camelCase")]
pub enum ViewChange {
    SetOption { key: String, value: String },
    RemoveOption { key: String },
    UpdateComment { comment: Option<String> },
    AddDialect { dialect: String, query: String },
    UpdateDialect { dialect: String, query: String },
    DropDialect { dialect: String },
}

impl TableChange {
    pub fn from_core(changes: &[SchemaChange]) -> Result<Vec<Self>> {
        let mut sent = Vec::new();
        for change in changes.iter().cloned() {
            let mut default = None;
            sent.push(match change {
                SchemaChange::SetOption { key, value } => Self::SetOption { key, value },
                SchemaChange::RemoveOption(key) => Self::RemoveOption { key },
                SchemaChange::SetComment(comment) => Self::UpdateComment { comment },
                SchemaChange::AddColumn {
                    parents: mut field_names,
                    field,
                    position,
                } => {
                    field_names.push(field.name.clone());
                    default = field
                        .default_value
                        .map(|value| Self::UpdateColumnDefaultValue {
                            field_names: field_names.clone(),
                            new_default_value: Some(value),
                        });
                    Self::AddColumn {
                        field_names,
                        data_type: field.data_type,
                        comment: field.description,
                        r#move: position.map(|position| Move::new(field.name, position)),
                    }
                }
                SchemaChange::DropColumn(field_names) => Self::DropColumn { field_names },
                SchemaChange::RenameColumn {
                    path: field_names,
                    to: new_name,
                } => Self::RenameColumn {
                    field_names,
                    new_name,
                },
                SchemaChange::SetType {
                    path: field_names,
                    to: new_data_type,
                } => Self::UpdateColumnType {
                    field_names,
                    new_data_type,
                    keep_nullability: false,
                },
                SchemaChange::SetDescription {
                    path: field_names,
                    text: new_comment,
                } => Self::UpdateColumnComment {
                    field_names,
                    new_comment,
                },
                SchemaChange::SetDefault {
                    path: field_names,
                    value: new_default_value,
                } => Self::UpdateColumnDefaultValue {
                    field_names,
                    new_default_value,
                },
                SchemaChange::MoveColumn { path, to } => {
                    let [name] = <[String; 1]>::try_from(path).map_err(|_| {
                        let reason = "a REST catalog can't move a field within a ROW; \
                                      MODIFY the whole column with its fields in the new order";
                        CatalogError::Unsupported(reason.into())
                    })?;
                    Self::UpdateColumnPosition {
                        r#move: Move::new(name, to),
                    }
                }
                SchemaChange::DropPrimaryKey => Self::DropPrimaryKey,
            });
            sent.extend(default);
        }
        Ok(sent)
    }

    /// Some changes are relative to what `schema`, and the changes before them, have made.
    pub fn to_core(changes: Vec<Self>, schema: &TableSchema) -> Result<Vec<SchemaChange>> {
        let mut done = Vec::new();
        for change in changes {
            let fields = || match changed_schema(schema, &done, false) {
                Ok(changed) => changed.fields,
                Err(_) => schema.fields.clone(),
            };
            let change = change.translate(fields)?;
            done.push(change);
        }
        Ok(done)
    }

    fn translate(self, fields: impl Fn() -> Vec<Field>) -> Result<SchemaChange, SchemaError> {
        Ok(match self {
            Self::SetOption { key, value } => SchemaChange::SetOption { key, value },
            Self::RemoveOption { key } => SchemaChange::RemoveOption(key),
            Self::UpdateComment { comment } => SchemaChange::SetComment(comment),
            Self::AddColumn {
                field_names: mut parents,
                data_type,
                comment,
                r#move,
            } => {
                let name = parents.pop().ok_or(SchemaError::NoColumns)?;
                let position = r#move.map(|to| to.position(|| row_at(fields(), &parents)));
                SchemaChange::AddColumn {
                    position: position.transpose()?,
                    field: Field {
                        description: comment,
                        ..Field::new(0, name, data_type)
                    },
                    parents,
                }
            }
            Self::RenameColumn {
                field_names: path,
                new_name: to,
            } => SchemaChange::RenameColumn { path, to },
            Self::DropColumn { field_names } => SchemaChange::DropColumn(field_names),
            Self::UpdateColumnComment {
                field_names: path,
                new_comment: text,
            } => SchemaChange::SetDescription { path, text },
            Self::UpdateColumnDefaultValue {
                field_names: path,
                new_default_value: value,
            } => SchemaChange::SetDefault { path, value },
            Self::UpdateColumnType {
                field_names,
                new_data_type,
                keep_nullability,
            } => retype(fields(), field_names, |old| DataType {
                nullable: if keep_nullability {
                    old.nullable
                } else {
                    new_data_type.nullable
                },
                kind: new_data_type.kind,
            })?,
            Self::UpdateColumnNullability {
                field_names,
                new_nullability: nullable,
            } => retype(fields(), field_names, |old| DataType { nullable, ..old })?,
            Self::UpdateColumnPosition { r#move } => SchemaChange::MoveColumn {
                to: r#move.position(|| Ok(fields()))?,
                path: vec![r#move.field_name],
            },
            Self::DropPrimaryKey => SchemaChange::DropPrimaryKey,
        })
    }
}

impl Move {
    fn new(field_name: String, position: Position) -> Self {
        let (r#type, reference_field_name) = match position {
            Position::First => (Place::First, None),
            Position::After(name) => (Place::After, Some(name)),
        };
        Self {
            field_name,
            reference_field_name,
            r#type,
        }
    }

    fn position(
        &self,
        row: impl Fn() -> Result<Vec<Field>, SchemaError>,
    ) -> Result<Position, SchemaError> {
        let reference = self.reference_field_name.as_deref().unwrap_or_default();
        let mut before = match self.r#type {
            Place::First => return Ok(Position::First),
            Place::After => return Ok(Position::After(reference.into())),
            Place::Before | Place::Last => row()?,
        };
        if self.r#type == Place::Before {
            before.truncate(index_of(&before, reference)?);
        }
        let last = before.into_iter().rfind(|it| it.name != self.field_name);
        Ok(last.map_or(Position::First, |field| Position::After(field.name)))
    }
}

/// Changes the type at `path`, which may also be that of an ARRAY's elements or a MAP's values.
/// The core takes such a change as one to the whole column.
fn retype(
    mut fields: Vec<Field>,
    mut path: Vec<String>,
    change: impl FnOnce(DataType) -> DataType,
) -> Result<SchemaChange, SchemaError> {
    let (column, steps) = path.split_first().ok_or(SchemaError::NoColumns)?;
    let index = index_of(&fields, column)?;
    let mut to = fields.swap_remove(index).data_type;
    let inner = type_at(&mut to, steps)?;
    *inner = change(inner.clone());
    path.truncate(1);
    Ok(SchemaChange::SetType { path, to })
}

fn row_at(fields: Vec<Field>, path: &[String]) -> Result<Vec<Field>, SchemaError> {
    let mut table = TypeKind::Row(fields).not_null();
    match &type_at(&mut table, path)?.kind {
        TypeKind::Row(fields) => Ok(fields.clone()),
        other => Err(SchemaError::NotARow {
            name: path.join("."),
            data_type: other.to_string(),
        }),
    }
}

fn type_at<'a>(outer: &'a mut DataType, path: &[String]) -> Result<&'a mut DataType, SchemaError> {
    let Some((step, rest)) = path.split_first() else {
        return Ok(outer);
    };
    let data_type = outer.to_string();
    let (inner, rest) = match &mut outer.kind {
        TypeKind::Row(fields) => {
            let index = index_of(fields, step)?;
            (&mut fields[index].data_type, rest)
        }
        TypeKind::Array(element) => (&mut **element, if step == "element" { rest } else { path }),
        TypeKind::Map { value, .. } => (&mut **value, if step == "value" { rest } else { path }),
        _ => {
            let name = step.clone();
            return Err(SchemaError::NotARow { name, data_type });
        }
    };
    type_at(inner, rest)
}

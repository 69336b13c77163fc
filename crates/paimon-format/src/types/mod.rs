//! Paimon's column types and fields.
//!
//! A field is identified by its id. Its name can change, and a dropped name can come back as a
//! different field.

mod arrow_mapping;
mod json;
mod spelling;

pub use arrow_mapping::{arrow_schema, timestamp_unit};
use serde::{Deserialize, Serialize};

pub type FieldId = i32;

/// The length of `STRING` and `BYTES`.
pub const UNBOUNDED_LENGTH: u32 = i32::MAX as u32;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "serde_json::Value")]
pub struct DataType {
    pub kind: TypeKind,
    pub nullable: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    Char(u32),
    VarChar(u32),
    Binary(u32),
    VarBinary(u32),
    Date,
    Time(u8),
    Timestamp(u8),
    TimestampLtz(u8),
    Variant,
    Blob,
    Array(Box<DataType>),
    Multiset(Box<DataType>),
    Map {
        key: Box<DataType>,
        value: Box<DataType>,
    },
    Row(Vec<Field>),
    /// A type that we can't read, with its JSON, so that the table's other columns stay usable.
    Unknown {
        name: String,
        json: String,
    },
}

impl TypeKind {
    pub const STRING: Self = Self::VarChar(UNBOUNDED_LENGTH);
    pub const BYTES: Self = Self::VarBinary(UNBOUNDED_LENGTH);

    pub fn nullable(self) -> DataType {
        DataType {
            kind: self,
            nullable: true,
        }
    }

    pub fn not_null(self) -> DataType {
        DataType {
            kind: self,
            nullable: false,
        }
    }

    /// The width of an integer type.
    pub fn integer_bits(&self) -> Option<u32> {
        match self {
            Self::TinyInt => Some(8),
            Self::SmallInt => Some(16),
            Self::Int => Some(32),
            Self::BigInt => Some(64),
            _ => None,
        }
    }

    pub fn is_string(&self) -> bool {
        matches!(self, Self::Char(_) | Self::VarChar(_))
    }

    /// The types of the keys and values of a map. A multiset maps its elements to their counts.
    pub fn entry_types(&self) -> Option<(&DataType, &DataType)> {
        static COUNT: DataType = DataType {
            kind: TypeKind::Int,
            nullable: false,
        };
        match self {
            Self::Map { key, value } => Some((key, value)),
            Self::Multiset(element) => Some((element, &COUNT)),
            _ => None,
        }
    }

    /// Whether a [`Datum`](crate::Datum) can hold the type's values.
    pub fn is_scalar(&self) -> bool {
        !matches!(
            self,
            Self::Array(_)
                | Self::Multiset(_)
                | Self::Map { .. }
                | Self::Row(_)
                | Self::Variant
                | Self::Blob
                | Self::Unknown { .. }
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    pub id: FieldId,
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_value: Option<String>,
}

impl Field {
    pub const SEQUENCE_NUMBER_ID: FieldId = i32::MAX - 1;
    pub const VALUE_KIND_ID: FieldId = i32::MAX - 2;
    pub const ROW_ID_ID: FieldId = i32::MAX - 5;
    const KEY_ID_OFFSET: FieldId = i32::MAX / 2;

    pub fn new(id: FieldId, name: impl Into<String>, data_type: DataType) -> Self {
        Self {
            id,
            name: name.into(),
            data_type,
            description: None,
            default_value: None,
        }
    }

    pub fn kind(&self) -> &TypeKind {
        &self.data_type.kind
    }

    /// Whether this is one of Paimon's own columns, and not one of the table's.
    pub fn is_system(&self) -> bool {
        self.id >= Self::KEY_ID_OFFSET
    }

    pub fn sequence_number() -> Self {
        Self::new(
            Self::SEQUENCE_NUMBER_ID,
            "_SEQUENCE_NUMBER",
            TypeKind::BigInt.not_null(),
        )
    }

    /// Holds a [`RowKind`](crate::RowKind).
    pub fn value_kind() -> Self {
        Self::new(
            Self::VALUE_KIND_ID,
            "_VALUE_KIND",
            TypeKind::TinyInt.not_null(),
        )
    }

    pub fn row_id() -> Self {
        Self::new(Self::ROW_ID_ID, "_ROW_ID", TypeKind::BigInt.not_null())
    }

    /// The copy of this key column that a data file holds unless it is in thin mode.
    pub fn key_copy(&self) -> Self {
        let id = self.id.wrapping_add(Self::KEY_ID_OFFSET);
        Self::new(id, format!("_KEY_{}", self.name), self.data_type.clone())
    }
}

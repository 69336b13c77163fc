//! What happened to the rows of one source table, whatever format it came in.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::datatypes::Schema;
use paimon_format::{DataType, TypeKind};

use crate::Result;

/// Changes to one table that are applied together or not at all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Event<'a> {
    pub(crate) changes: Vec<Change<'a>>,
    pub(crate) database: Option<Cow<'a, str>>,
    pub(crate) table: Option<Cow<'a, str>>,
    pub(crate) key: Vec<Cow<'a, str>>,
    pub(crate) types: Option<Types>,
    pub(crate) encoding: Encoding,
    /// When the source made the change, in milliseconds since 1970.
    pub(crate) time: Option<i64>,
}

impl<'a> Event<'a> {
    /// An event of these changes, in their order.
    pub fn new(changes: impl IntoIterator<Item = Change<'a>>) -> Self {
        Self {
            changes: Vec::from_iter(changes),
            ..Self::default()
        }
    }

    /// Names the source table. In a whole database, the changes go to the table of this name.
    pub fn of_table(mut self, table: impl Into<Cow<'a, str>>) -> Self {
        self.table = Some(table.into());
        self
    }

    /// The primary key, in case the table has to be created.
    pub fn with_key(mut self, columns: impl IntoIterator<Item = impl Into<Cow<'a, str>>>) -> Self {
        self.key = columns.into_iter().map(Into::into).collect();
        self
    }

    /// The types of the source's columns. Without them, types are inferred from the values.
    pub fn with_types(mut self, types: &Types) -> Self {
        self.types = Some(types.clone());
        self
    }

    pub(crate) fn rows(&self) -> impl Iterator<Item = &Row<'a>> {
        let rows = self.changes.iter().flat_map(|change| match change {
            Change::Insert(row) | Change::Delete(row) => [Some(row), None],
            Change::Update { before, after } => [Some(after), before.as_ref()],
            Change::Truncate => [None, None],
        });
        rows.flatten()
    }
}

/// One change. A column that a row leaves out is NULL.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Change<'a> {
    /// A new row, which in a primary-key table is merged with any other of its key.
    Insert(Row<'a>),
    /// A changed row.
    Update {
        /// Needed if the key or partition changed, and by an aggregation table.
        before: Option<Row<'a>>,
        /// The whole new row.
        after: Row<'a>,
    },
    /// A removed row, of which most tables need only the key.
    Delete(Row<'a>),
    /// All rows were removed. It must be the only change of its event.
    Truncate,
}

/// Values by the names of their columns. Collect one from pairs.
#[derive(Clone, Debug, Default)]
pub struct Row<'a>(pub(crate) Vec<(Cow<'a, str>, Value<'a>)>);

impl<'a> Row<'a> {
    pub(crate) fn get(&self, column: &str) -> Option<&Value<'a>> {
        let found = self.0.iter().rfind(|(name, _)| name == column);
        found.map(|(_, value)| value)
    }

    /// This row as it was before the columns of `old` changed.
    pub(crate) fn before(&self, old: Self) -> Self {
        let kept = self.0.iter().filter(|(name, _)| old.get(name).is_none());
        let mut values = Vec::from_iter(kept.cloned());
        values.extend(old.0);
        Self(values)
    }
}

impl<'a, N: Into<Cow<'a, str>>> FromIterator<(N, Value<'a>)> for Row<'a> {
    fn from_iter<I: IntoIterator<Item = (N, Value<'a>)>>(values: I) -> Self {
        let named = values.into_iter().map(|(name, value)| (name.into(), value));
        Self(named.collect())
    }
}

/// A value as the source has it. A column takes it only if nothing of it is lost.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// No value.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// A binary floating-point number.
    Float(f64),
    /// An unscaled value and its number of decimal places.
    Decimal(i128, u8),
    /// A number as JSON spells it, of which it is unknown whether it is decimal or floating.
    Number(Cow<'a, str>),
    /// A string, which may also spell a value of the column's type.
    Text(Cow<'a, str>),
    /// A string of bytes.
    Bytes(Cow<'a, [u8]>),
    /// Days since 1970-01-01.
    Date(i32),
    /// Nanoseconds since midnight.
    Time(i64),
    /// A date and time without a zone, in nanoseconds since 1970-01-01 00:00:00.
    Timestamp(i128),
    /// A point in time, in nanoseconds since 1970 began in UTC.
    Instant(i128),
    /// Values in order.
    Array(Vec<Value<'a>>),
    /// The text of a JSON object or array. It fits a STRING, or a nested type of its shape.
    Json(Cow<'a, str>),
}

/// The declared types of a source table. Make them once, and give them to each event.
#[derive(Clone, Debug)]
pub struct Types(pub(crate) Arc<[(String, TypeKind)]>);

impl Types {
    /// Fails if Paimon has no type for one of the fields.
    pub fn new(schema: &Schema) -> Result<Self> {
        let fields = schema.fields().iter();
        let types =
            fields.map(|field| Ok((field.name().clone(), DataType::from_arrow(field)?.kind)));
        types.collect::<Result<_>>().map(Self)
    }

    pub(crate) fn of(&self, column: &str) -> Option<&TypeKind> {
        let found = self.0.iter().find(|(name, _)| name == column);
        found.map(|(_, kind)| kind)
    }
}

/// How a value without a declared type stands for one that JSON lacks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// Dates, times and decimals are spelled out, and bytes are in Base64.
    #[default]
    Plain,
    /// As `Plain`, but each byte is one character.
    Canal,
    /// Dates and times may be counts, and decimals their unscaled bytes in Base64.
    Debezium {
        /// MySQL's connector counts every TIME in microseconds, whatever its precision.
        mysql: bool,
    },
}

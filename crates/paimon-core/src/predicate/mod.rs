//! The filter that prunes manifests, buckets, files, row groups and pages.
//!
//! A predicate only ever says what can be skipped; the engine still filters the rows that are read.
//! So any part of one may be replaced by [`Predicate::TRUE`], and there is no NOT to undo that.

mod evolution;
mod statistics;

use std::sync::Arc;

use paimon_format::{Datum, Field, FieldId};
use serde::{Deserialize, Serialize};
pub use statistics::ColumnStats;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Predicate {
    /// A test of a top-level column, with literals of that column's type.
    Column(Arc<Field>, Test),
    And(Vec<Predicate>),
    Or(Vec<Predicate>),
}

/// No literal is null or NaN, and only `IsNull` passes a null value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Test {
    IsNull,
    IsNotNull,
    /// Equality with one of some sorted literals.
    In(Arc<[Datum]>),
    NotIn(Arc<[Datum]>),
    Less(Datum),
    LessOrEqual(Datum),
    Greater(Datum),
    GreaterOrEqual(Datum),
    StartsWith(String),
}

impl Test {
    pub fn one_of(literals: impl IntoIterator<Item = Datum>) -> Self {
        Self::In(sorted_set(literals))
    }

    pub fn none_of(literals: impl IntoIterator<Item = Datum>) -> Self {
        Self::NotIn(sorted_set(literals))
    }

    pub fn literals(&self) -> &[Datum] {
        match self {
            Self::IsNull | Self::IsNotNull | Self::StartsWith(_) => &[],
            Self::In(literals) | Self::NotIn(literals) => literals,
            Self::Less(literal)
            | Self::LessOrEqual(literal)
            | Self::Greater(literal)
            | Self::GreaterOrEqual(literal) => std::slice::from_ref(literal),
        }
    }
}

fn sorted_set(literals: impl IntoIterator<Item = Datum>) -> Arc<[Datum]> {
    literals
        .into_iter()
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .collect()
}

impl Default for Predicate {
    fn default() -> Self {
        Self::TRUE
    }
}

impl Predicate {
    pub const TRUE: Self = Self::And(Vec::new());
    pub const FALSE: Self = Self::Or(Vec::new());

    pub fn column(field: &Field, test: Test) -> Self {
        Self::Column(Arc::new(field.clone()), test)
    }

    /// Rows whose `fields` hold exactly `values`, nulls included: one partition, say.
    pub fn equals(fields: &[Field], values: &[Datum]) -> Self {
        Self::all(fields.iter().zip(values).map(|(field, value)| match value {
            Datum::Null => Self::column(field, Test::IsNull),
            value => Self::column(field, Test::one_of([value.clone()])),
        }))
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::And(inner) => kept.extend(inner),
                part if part.is_false() => return part,
                part => kept.push(part),
            }
        }
        if kept.len() == 1 {
            kept.remove(0)
        } else {
            Self::And(kept)
        }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut kept = Vec::new();
        for part in parts {
            match part {
                Self::Or(inner) => kept.extend(inner),
                part if part.is_true() => return part,
                part => kept.push(part),
            }
        }
        if kept.len() == 1 {
            kept.remove(0)
        } else {
            Self::Or(kept)
        }
    }

    pub fn is_true(&self) -> bool {
        matches!(self, Self::And(parts) if parts.is_empty())
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Or(parts) if parts.is_empty())
    }

    /// Replaces each test of a column, and simplifies the result.
    pub fn map_columns(&self, replace: &impl Fn(&Arc<Field>, &Test) -> Self) -> Self {
        match self {
            Self::Column(field, test) => replace(field, test),
            Self::And(parts) => Self::all(parts.iter().map(|part| part.map_columns(replace))),
            Self::Or(parts) => Self::any(parts.iter().map(|part| part.map_columns(replace))),
        }
    }

    /// What the predicate says about these fields alone.
    pub fn restricted_to(&self, fields: &[Field]) -> Self {
        self.map_columns(
            &|field, test| match fields.iter().any(|kept| kept.id == field.id) {
                true => Self::Column(field.clone(), test.clone()),
                false => Self::TRUE,
            },
        )
    }

    /// The only values that a column can hold in a matching row, if the predicate lists them.
    pub fn possible_values(&self, id: FieldId) -> Option<Vec<Datum>> {
        match self {
            Self::Column(field, Test::In(literals)) if field.id == id => Some(literals.to_vec()),
            Self::Column(..) => None,
            Self::And(parts) => parts
                .iter()
                .filter_map(|part| part.possible_values(id))
                .min_by_key(Vec::len),
            Self::Or(parts) => {
                let lists: Option<Vec<_>> =
                    parts.iter().map(|part| part.possible_values(id)).collect();
                lists.map(|lists| lists.concat())
            }
        }
    }
}

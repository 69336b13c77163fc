//! The crate's one public error. Each module keeps its own enum, and marks it as a [`Cause`].

use std::error::Error as StdError;
use std::fmt;

use datafusion::arrow::error::ArrowError;
use datafusion::common::{Column, DataFusionError, SchemaError};
use datafusion::sql::sqlparser::tokenizer::Location;
use flink_sql::ParseError;
use itertools::Itertools;
use paimon_core::near::suggestion;

/// The result of a statement.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a statement failed. Its text names the cause and, where there is one, the remedy.
///
/// Convert the errors of a running `DataFrame` into this type to get the same plain messages.
#[derive(Debug)]
pub struct Error {
    cause: Box<dyn StdError + Send + Sync>,
    position: Option<Location>,
}

impl Error {
    /// The line and column in the statement's text that the error is about, both counted from 1.
    pub fn position(&self) -> Option<(u64, u64)> {
        self.position.map(|at| (at.line, at.column))
    }

    /// Points at `location`, unless the error already points somewhere.
    pub(crate) fn at(self, location: Location) -> Self {
        let position = self.position.or((location.line > 0).then_some(location));
        Self { position, ..self }
    }

    /// For an error in some other text than the statement's.
    pub(crate) fn without_position(self) -> Self {
        Self::new(self.cause)
    }

    pub(crate) fn cause<E: Cause>(&self) -> Option<&E> {
        self.cause.downcast_ref()
    }

    /// The outermost first.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        let first: &(dyn StdError + 'static) = &*self.cause;
        std::iter::successors(Some(first), |&cause| cause.source())
    }

    fn new(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self {
            cause: cause.into(),
            position: None,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause.downcast_ref() {
            Some(error) => describe(error, f),
            None => self.cause.fmt(f),
        }
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.cause.source()
    }
}

/// An error that `?` turns into an [`Error`].
pub(crate) trait Cause: StdError + Send + Sync + 'static {}

impl Cause for flink_casts::CastError {}
impl Cause for paimon_core::Error {}
impl Cause for paimon_format::FormatError {}

#[doc(hidden)]
impl<E: Cause> From<E> for Error {
    fn from(cause: E) -> Self {
        Self::new(cause)
    }
}

#[doc(hidden)]
impl From<ParseError> for Error {
    fn from(error: ParseError) -> Self {
        let location = Location::new(error.line, error.column);
        Self::new(error).at(location)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        let span = column_of(error.find_root())
            .and_then(|column| column.spans().first())
            .or_else(|| error.diagnostic()?.span);
        let (line, column) = span.map_or((0, 0), |span| (span.start.line, span.start.column));
        Self::new(error).at(Location::new(line, column))
    }
}

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::from(error.cause)
    }
}

/// The column that an error is about.
pub(crate) fn column_of(error: &DataFusionError) -> Option<&Column> {
    match error {
        DataFusionError::SchemaError(error, _) => match error.as_ref() {
            SchemaError::FieldNotFound { field, .. }
            | SchemaError::AmbiguousReference { field } => Some(field),
            _ => None,
        },
        _ => None,
    }
}

/// The text that `error` would have as an [`Error`].
pub fn message_of(error: &DataFusionError) -> String {
    fmt::from_fn(|f| describe(error, f)).to_string()
}

/// Writes the innermost error, without the names of the phases and rules that it passed through.
fn describe(error: &DataFusionError, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    match error.find_root() {
        DataFusionError::SchemaError(error, _) => describe_column(error, f),
        DataFusionError::ArrowError(error, _) => match error.as_ref() {
            ArrowError::ExternalError(cause) => write!(f, "{cause}"),
            other => write!(f, "{other}"),
        },
        // This is how a subquery that the optimizer could not turn into a join comes to light.
        DataFusionError::NotImplemented(what)
            if what.contains("<subquery>") || what.contains("OuterReferenceColumn") =>
        {
            f.write_str("this form of correlated subquery is not supported; write it as a join")
        }
        DataFusionError::Plan(what)
            if what.starts_with("Column in ")
                && let Some(diagnostic) = error.diagnostic() =>
        {
            f.write_str(&diagnostic.message)
        }
        DataFusionError::NotImplemented(what) => write!(f, "not supported: {what}"),
        root @ DataFusionError::Internal(_) => write!(f, "{root}"),
        root => f.write_str(&root.message()),
    }
}

fn describe_column(error: &SchemaError, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    const LISTED: usize = 20;
    match error {
        SchemaError::FieldNotFound {
            field,
            valid_fields,
        } => {
            write!(f, "unknown column `{}`", field.flat_name())?;
            let names = || valid_fields.iter().map(Column::name).unique();
            if field.relation.is_some() && names().contains(&field.name()) {
                let holders = valid_fields.iter().filter(|valid| valid.name == field.name);
                let mut tables = holders.filter_map(|valid| Some(valid.relation.as_ref()?.table()));
                if let Some(table) = tables.next() {
                    return write!(f, "; did you mean `{table}.{}`?", field.name);
                }
            }
            match suggestion(field.name(), names()) {
                none if none.is_empty() && (1..=LISTED).contains(&names().count()) => {
                    write!(f, "; the columns are {}", names().join(", "))
                }
                near => f.write_str(&near),
            }
        }
        SchemaError::AmbiguousReference { field } => write!(
            f,
            "column `{}` is ambiguous; put its table's name or alias before it",
            field.name
        ),
        SchemaError::DuplicateQualifiedField { qualifier, name } => write!(
            f,
            "column `{name}` of `{}` appears twice; give each table and column its own alias",
            qualifier.table()
        ),
        SchemaError::DuplicateUnqualifiedField { name } => {
            write!(f, "column `{name}` appears twice; give each its own alias")
        }
    }
}

//! Binds a call's arguments to parameters, reads them, and shapes the answer.
//!
//! Flink 1.18 has no optional parameters, so people pass `''` for one that they leave out. Blank
//! text and NULL therefore count as absent.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch, StringViewArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use flink_casts::time::parse_timestamp;
use flink_sql::ast::{Argument, Name, Properties};
use paimon_core::Table;
use paimon_core::catalog::{Catalog, EntryKind};
use paimon_core::commit::check_writable;
use paimon_core::near::suggestion;
use paimon_format::options::OptionValue;
use regex::Regex;

use super::{Procedure, ProcedureError};
use crate::session::{Context, Outcome};
use crate::{Error, Result};

pub(super) struct Call<'a> {
    pub cx: &'a Context,
    procedure: &'static Procedure,
    /// The catalog whose procedure was called, in which table names are looked up.
    catalog: String,
    values: HashMap<&'static str, String>,
}

impl<'a> Call<'a> {
    pub fn bind(
        cx: &'a Context,
        procedure: &'static Procedure,
        catalog: String,
        arguments: &[Argument],
    ) -> Result<Self> {
        let unnamed = arguments.iter().take_while(|it| it.name.is_none()).count();
        let mut values = Vec::new();
        for argument in arguments {
            values.push(cx.evaluate(&argument.value)?);
        }
        let mut bound = HashMap::new();
        let positions = positions(procedure, &values[..unnamed]);
        for (position, (argument, value)) in arguments.iter().zip(&values).enumerate() {
            let name = match &argument.name {
                Some(name) => named(procedure, name)?,
                None if position >= unnamed => Err(ProcedureError::UnnamedArgument(procedure))?,
                None => *positions
                    .get(position)
                    .ok_or(ProcedureError::TooManyArguments {
                        procedure,
                        given: arguments.len(),
                    })?,
            };
            let text = value.cast_to(&DataType::Utf8)?;
            let text = text.try_as_str().flatten().unwrap_or_default();
            match bound.get_mut(name) {
                None => drop(bound.insert(name, text.to_owned())),
                Some(list) if position < unnamed => *list = format!("{list};{text}"),
                Some(_) => return Err(ProcedureError::RepeatedArgument { procedure, name }.into()),
            }
        }
        bound.retain(|_, text| !text.trim().is_empty());
        let call = Self {
            cx,
            procedure,
            catalog,
            values: bound,
        };
        for name in procedure.required {
            call.require::<String>(name)?;
        }
        Ok(call)
    }

    pub fn text(&self, name: &'static str) -> Option<&str> {
        debug_assert!(self.procedure.parameters().any(|known| known == name));
        self.values.get(name).map(String::as_str)
    }

    /// An argument is spelled as an option of its type is.
    pub fn get<T: OptionValue>(&self, name: &'static str) -> Result<Option<T>> {
        self.parse(name, &T::expected(), T::parse)
    }

    pub fn require<T: OptionValue>(&self, name: &'static str) -> Result<T> {
        self.get(name)?.ok_or_else(|| self.missing(name))
    }

    /// A list, unless the text as it stands is an `existing` name, which may hold commas or spaces.
    pub fn names(&self, name: &'static str, existing: &[String]) -> Result<Vec<String>> {
        match existing
            .iter()
            .find(|it| self.text(name) == Some(it.as_str()))
        {
            Some(whole) => Ok(vec![whole.clone()]),
            None => self.require(name),
        }
    }

    pub fn parse<'t, T>(
        &'t self,
        name: &'static str,
        expected: &str,
        parse: impl FnOnce(&'t str) -> Option<T>,
    ) -> Result<Option<T>> {
        let parsed = |text| parse(text).ok_or_else(|| self.invalid(name, expected));
        self.text(name).map(parsed).transpose()
    }

    /// One of some words, in any case.
    pub fn choice(&self, name: &'static str, words: &[&'static str]) -> Result<Option<&str>> {
        let expected = format!("one of {}", words.join(", "));
        let find = |text: &str| words.iter().find(|it| it.eq_ignore_ascii_case(text.trim()));
        Ok(self.parse(name, &expected, find)?.copied())
    }

    /// A local date and time in the session's zone, as milliseconds since 1970.
    pub fn time(&self, name: &'static str) -> Result<Option<i64>> {
        self.parse(name, "a time such as '2024-01-31 12:00:00'", |text| {
            parse_timestamp(text.trim())?
                .to_instant(self.cx.zone())
                .to_units(3)
        })
    }

    /// A regular expression that must match a whole name.
    pub fn pattern(&self, name: &'static str) -> Result<Option<Regex>> {
        self.parse(name, "a regular expression", |text| {
            Regex::new(text)
                .and(Regex::new(&format!("^(?:{text})$")))
                .ok()
        })
    }

    /// Table options, written `key=value,key=value`.
    pub fn options(&self, name: &'static str) -> Result<Properties> {
        let options = self.parse(name, "options such as 'key=value,key=value'", pairs)?;
        Ok(options.unwrap_or_default())
    }

    pub fn check_exclusive(&self, names: [&'static str; 2]) -> Result<()> {
        let procedure = self.procedure;
        match names.iter().all(|name| self.text(name).is_some()) {
            true => Err(ProcedureError::ExclusiveArguments { procedure, names }.into()),
            false => Ok(()),
        }
    }

    pub fn missing(&self, name: &'static str) -> Error {
        let procedure = self.procedure;
        ProcedureError::MissingArgument { procedure, name }.into()
    }

    pub fn invalid(&self, name: &'static str, expected: &str) -> Error {
        Error::from(ProcedureError::InvalidArgument {
            procedure: self.procedure,
            name,
            value: self.text(name).unwrap_or_default().into(),
            expected: expected.into(),
        })
    }

    pub async fn catalog(&self) -> Result<Arc<dyn Catalog>> {
        self.cx.catalogs().catalog(&self.catalog).await
    }

    /// The full name of the table that `database.table`, or `table` alone, stands for.
    pub fn table_name(&self, parameter: &'static str) -> Result<Name> {
        let (text, current) = (
            self.require::<String>(parameter)?,
            self.cx.catalogs().current(),
        );
        let (database, table) = text.split_once('.').unwrap_or((&current.1, &text));
        let unquoted = |part: &str| part.trim().trim_matches('`').to_owned();
        Ok(self.name_in(unquoted(database), unquoted(table)))
    }

    /// The tables of a database, without its views and external tables.
    pub async fn tables_in(&self, database: &str) -> Result<Vec<Name>> {
        let entries = self.catalog().await?.entries(database).await?.into_iter();
        let tables = entries.filter(|(_, kind)| *kind == EntryKind::Table);
        Ok(tables
            .map(|(name, _)| self.name_in(database.into(), name))
            .collect())
    }

    /// The table that the argument `table` names.
    pub async fn table(&self) -> Result<Table> {
        self.open(&self.table_name("table")?, &Properties::new())
            .await
    }

    /// Likewise, with the argument `options` in force.
    pub async fn table_with_options(&self) -> Result<Table> {
        self.open(&self.table_name("table")?, &self.options("options")?)
            .await
    }

    pub async fn open(&self, name: &Name, options: &Properties) -> Result<Table> {
        let table = self.cx.load_table(name, options).await?;
        check_writable(&table)?;
        Ok(table)
    }

    pub fn success(&self) -> Result<Outcome> {
        self.lines("result", ["Success"])
    }

    /// An answer of one text column.
    pub fn lines(
        &self,
        column: &str,
        lines: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Outcome> {
        self.answer([(column, texts(lines))])
    }

    pub fn answer<const N: usize>(&self, columns: [(&str, ArrayRef); N]) -> Result<Outcome> {
        self.cx.rows(RecordBatch::try_from_iter(columns)?)
    }

    fn name_in(&self, database: String, object: String) -> Name {
        let qualifiers = vec![self.catalog.clone(), database];
        Name { qualifiers, object }
    }
}

pub(super) fn texts(texts: impl IntoIterator<Item = impl AsRef<str>>) -> ArrayRef {
    Arc::new(StringViewArray::from_iter_values(texts))
}

pub(super) fn number(number: i64) -> ArrayRef {
    Arc::new(Int64Array::from_value(number, 1))
}

/// Splits `key=value,key=value`. A piece without `=` continues the value before it.
pub(super) fn pairs(text: &str) -> Option<Properties> {
    let mut pairs = Properties::new();
    for piece in text.split(',') {
        match piece.split_once('=') {
            Some((key, value)) => pairs.push((key.trim().into(), value.trim().into())),
            None => pairs.last_mut()?.1.extend([",", piece.trim()]),
        }
    }
    Some(pairs)
}

/// The parameters that arguments without names go to. Paimon documents some irregular forms.
fn positions(procedure: &Procedure, values: &[ScalarValue]) -> Vec<&'static str> {
    let is_word = |value: &ScalarValue| {
        let text = value.try_as_str().flatten().unwrap_or_default();
        !text.is_empty() && !text.contains('=')
    };
    match (procedure.name, values) {
        ("compact", [_, strategy, _]) if is_word(strategy) => {
            vec!["table", "order_strategy", "order_by"]
        }
        ("rollback_to", [_, id]) if id.data_type().is_integer() => vec!["table", "snapshot_id"],
        ("expire_changelogs", [_, ScalarValue::Boolean(_)]) => vec!["table", "delete_all"],
        ("drop_partition", [_, rest @ ..]) => {
            [vec!["table"], vec!["partitions"; rest.len()]].concat()
        }
        _ => procedure.parameters().collect(),
    }
}

fn named(procedure: &'static Procedure, name: &str) -> Result<&'static str, ProcedureError> {
    let found = (procedure.parameters()).find(|known| known.eq_ignore_ascii_case(name));
    found.ok_or_else(|| ProcedureError::UnknownParameter {
        procedure,
        name: name.into(),
        suggestion: suggestion(name, procedure.parameters()),
    })
}

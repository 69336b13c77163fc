//! Turns the rows of a result into text, one batch at a time.
//!
//! Every value is spelled by [`flink_casts::Speller`]; a printer only arranges and quotes.

mod csv;
mod fitted;
mod grid;
mod json;
mod streamed;
mod vertical;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::Fields;
use clap::ValueEnum;
use flink_casts::{CastError, Speller, Style, Zone};

use crate::terminal::Screen;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// A boxed table, fitted to the terminal if there is one
    Table,
    /// One line for each column, for wide rows
    Vertical,
    /// RFC 4180 with a header; NULL is an empty field, and the empty string is ""
    Csv,
    /// One array of objects for each result
    Json,
    /// One object on each line
    Ndjson,
}

impl Format {
    /// Whether a person reads it, so that status lines belong among the rows.
    pub fn is_for_people(self) -> bool {
        matches!(self, Format::Table | Format::Vertical)
    }
}

/// How results are printed.
#[derive(Debug, Clone, Copy, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Layout {
    /// How rows are printed
    #[arg(long, global = true, value_enum, default_value_t = Format::Table)]
    pub format: Format,

    /// On a terminal, show only the first and last rows of a longer table; 0 shows all
    #[arg(long, value_name = "N", default_value_t = 40)]
    pub max_rows: usize,

    /// In CSV, put ' before text that a spreadsheet would run as a formula
    #[arg(long)]
    pub escape_formulas: bool,
}

impl Layout {
    /// `screen` is the terminal that the text goes to, if it goes to one.
    pub fn printer(self, columns: Columns, screen: Option<Screen>) -> Box<dyn Printer> {
        match (self.format, screen) {
            (Format::Table, Some(screen)) if self.max_rows > 0 => {
                Box::new(fitted::FittedTable::new(columns, screen, self.max_rows))
            }
            (Format::Table, _) => Box::new(streamed::StreamedTable::new(columns, screen)),
            (Format::Vertical, _) => Box::new(vertical::Vertical::new(columns)),
            (Format::Csv, _) => Box::new(csv::Csv {
                columns,
                escape_formulas: self.escape_formulas,
                escape_controls: screen.is_some(),
                started: false,
            }),
            (Format::Json, _) => Box::new(json::Json::array(columns)),
            (Format::Ndjson, _) => Box::new(json::Json::lines(columns)),
        }
    }

    /// A printer that gives each row as whole lines as soon as it has it.
    pub fn live_printer(self, columns: Columns, screen: Option<Screen>) -> Box<dyn Printer> {
        match self.format {
            Format::Table => Box::new(streamed::StreamedTable::new(columns, screen).at_once()),
            Format::Json => Box::new(json::Json::array_at_once(columns)),
            _ => self.printer(columns, screen),
        }
    }
}

/// Prints one result. It prints nothing before its first batch, so that a query that fails at once
/// leaves no header behind.
pub trait Printer {
    /// Appends as much text as can be printed now that `batch` is known.
    fn write(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), CastError>;

    /// Appends the rest. Returns a remark on what was left out, if anything was.
    fn finish(&mut self, out: &mut String) -> Option<String>;
}

/// The columns of a result, and the zone in which its instants are shown.
#[derive(Debug, Clone)]
pub struct Columns {
    pub fields: Fields,
    pub zone: Zone,
}

impl Columns {
    /// The values of each column of `batch`.
    pub fn values(&self, batch: &RecordBatch, style: Style) -> Result<Vec<Values>, CastError> {
        let values = |(array, field): (&ArrayRef, _)| {
            Ok(Values {
                speller: Speller::new(array, field, style, self.zone)?,
                nulls: array.logical_nulls(),
            })
        };
        let fields = self.fields.iter().map(AsRef::as_ref);
        batch.columns().iter().zip(fields).map(values).collect()
    }
}

/// One column of a batch, as text.
pub struct Values {
    pub speller: Speller,
    nulls: Option<arrow::buffer::NullBuffer>,
}

impl Values {
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }
}

#[cfg(test)]
mod tests;

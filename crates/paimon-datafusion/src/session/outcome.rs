//! What a statement leaves for its caller.

use datafusion::prelude::DataFrame;

/// The rows of a statement, or else the count of those that it changed, and any notes.
#[derive(Debug)]
pub struct Outcome {
    rows: Option<Box<DataFrame>>,
    affected_rows: Option<u64>,
    notes: Vec<String>,
}

impl Outcome {
    /// The rows of a query, listing or procedure. `None` for a statement that has no columns.
    pub fn into_rows(self) -> Option<DataFrame> {
        self.rows.map(|rows| *rows)
    }

    /// How many rows the statement inserted, updated or deleted, if it is one that does.
    pub fn affected_rows(&self) -> Option<u64> {
        self.affected_rows
    }

    /// What the user should be told, such as that a clause had nothing to do.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(crate) fn done() -> Self {
        Self {
            rows: None,
            affected_rows: None,
            notes: Vec::new(),
        }
    }

    pub(crate) fn affected(count: u64) -> Self {
        Self {
            affected_rows: Some(count),
            ..Self::done()
        }
    }

    pub(crate) fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    pub(crate) fn of_rows(rows: DataFrame) -> Self {
        Self {
            rows: Some(Box::new(rows)),
            ..Self::done()
        }
    }
}

//! A boxed table with every row in full, printed as the rows arrive.
//!
//! The first rows set the widths. A later value that is wider is never cut: its column grows.

use arrow::array::RecordBatch;
use flink_casts::CastError;

use super::grid::{Grid, Row, Rule};
use super::{Columns, Printer};
use crate::terminal::Screen;

/// How many rows are held back to measure the columns.
const SAMPLE_ROWS: usize = 1000;

pub struct StreamedTable {
    columns: Columns,
    grid: Grid,
    pending: Vec<Row>,
    started: bool,
    sample_rows: usize,
}

impl StreamedTable {
    pub fn new(columns: Columns, screen: Option<Screen>) -> Self {
        Self {
            grid: Grid::new(columns.fields.len(), screen),
            columns,
            pending: Vec::new(),
            started: false,
            sample_rows: SAMPLE_ROWS,
        }
    }

    /// Holds no row back, for a result whose next rows may be long in coming.
    pub fn at_once(self) -> Self {
        Self {
            sample_rows: 1,
            ..self
        }
    }

    fn write_pending(&mut self, out: &mut String) {
        self.grid.make_room(&self.pending);
        if !std::mem::replace(&mut self.started, true) {
            let names = self.columns.names();
            self.grid.make_room([&names]);
            self.grid.rule(Rule::Top, out);
            self.grid.row(&names, out);
            self.grid.rule(Rule::Middle, out);
        }
        for row in self.pending.drain(..) {
            self.grid.row(&row, out);
        }
    }
}

impl Printer for StreamedTable {
    fn write(&mut self, batch: &RecordBatch, out: &mut String) -> Result<(), CastError> {
        self.pending.extend(self.columns.rows(batch)?);
        if self.started || self.pending.len() >= self.sample_rows {
            self.write_pending(out);
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut String) -> Option<String> {
        if self.started || !self.pending.is_empty() {
            self.write_pending(out);
            self.grid.rule(Rule::Bottom, out);
        }
        None
    }
}

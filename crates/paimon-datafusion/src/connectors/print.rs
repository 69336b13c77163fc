//! The `print` connector, which writes `+I[1, a]` for each row, and `blackhole`, which only counts.

use std::io::{self, IsTerminal, Write};

use async_trait::async_trait;
use datafusion::arrow::array::RecordBatch;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use flink_casts::{Speller, Style, Zone};
use futures::TryStreamExt;
use itertools::Itertools;
use paimon_format::Options;

use super::check_keys;
use super::error::ConnectorError;
use super::sink_table::Destination;
use crate::Result;
use crate::session::Context;

const IDENTIFIER: &str = "print-identifier";
const STANDARD_ERROR: &str = "standard-error";

#[derive(Debug)]
pub(super) struct Printer {
    prefix: String,
    to_stderr: bool,
}

impl Printer {
    pub(super) fn new(cx: &Context, options: &Options) -> Result<Self> {
        cx.catalogs()
            .check_unfenced("print to the server's output")?;
        check_keys(options, &[IDENTIFIER, STANDARD_ERROR])?;
        Ok(Self {
            prefix: options
                .get(IDENTIFIER)
                .map(|name| format!("{name}> "))
                .unwrap_or_default(),
            to_stderr: options.read_key(STANDARD_ERROR)?.unwrap_or(false)
                || cx.is_stdout_reserved(),
        })
    }

    fn print(&self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields());
        let spellers =
            columns.map(|(array, field)| Speller::new(array, field, Style::Java, Zone::UTC));
        let spellers: Vec<_> = spellers.try_collect()?;
        let lines = (0..batch.num_rows()).map(|row| {
            let mut values = spellers.iter().map(|speller| speller.spell(row));
            format!("{}+I[{}]", self.prefix, values.join(", "))
        });
        let written = match self.to_stderr {
            true => write_lines(io::stderr().lock(), lines),
            false => write_lines(io::stdout().lock(), lines),
        };
        Ok(written.map_err(ConnectorError::Print)?)
    }
}

/// Control characters in the data never reach a terminal raw.
fn write_lines(
    mut out: impl Write + IsTerminal,
    lines: impl Iterator<Item = String>,
) -> io::Result<()> {
    let (mut text, is_terminal) = (String::new(), out.is_terminal());
    for line in lines {
        for character in line.chars() {
            match is_terminal && character.is_control() {
                true => text.extend(character.escape_default()),
                false => text.push(character),
            }
        }
        text.push('\n');
    }
    out.write_all(text.as_bytes())
}

#[async_trait]
impl Destination for Option<Printer> {
    fn name(&self) -> String {
        self.as_ref().map_or("blackhole", |_| "print").to_owned()
    }

    async fn write(
        &self,
        mut rows: SendableRecordBatchStream,
        overwrite: bool,
        _: &TaskContext,
    ) -> Result<u64> {
        if overwrite {
            return Err(ConnectorError::CannotOverwrite.into());
        }
        let mut count = 0;
        while let Some(batch) = rows.try_next().await? {
            self.iter().try_for_each(|printer| printer.print(&batch))?;
            count += batch.num_rows() as u64;
        }
        Ok(count)
    }
}

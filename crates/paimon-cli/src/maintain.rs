//! `paimon-sql maintain`: rounds of `CALL sys.maintain`, once or for as long as it runs.

use std::io;
use std::time::Duration;

use arrow::array::{AsArray, RecordBatch};
use flink_sql::{quote_identifier, quote_literal};
use paimon_format::options::OptionValue;
use tokio::time::Instant;

use crate::failure::{Failure, surviving};
use crate::runner::{Runner, columns_of};
use crate::terminal::{Screen, write_stderr};

/// Only files that are a day old count as orphans, so looking more often would find little.
const ORPHAN_INTERVAL: Duration = Duration::from_hours(24);

#[derive(Debug, clap::Args)]
pub struct Maintain {
    /// Keep running, and begin a round this often, such as 30s or 5min
    #[arg(long, value_name = "DURATION", value_parser = interval)]
    interval: Option<Duration>,

    /// List what is due, and change nothing
    #[arg(long)]
    dry_run: bool,

    /// Look after this catalog instead of the current one
    #[arg(long, value_name = "NAME")]
    catalog: Option<String>,

    /// Only the tables whose name, or database.name, matches this regular expression
    #[arg(long, value_name = "PATTERN")]
    include: Option<String>,

    /// Leave out the tables that match this regular expression
    #[arg(long, value_name = "PATTERN")]
    exclude: Option<String>,
}

pub fn interval(text: &str) -> Result<Duration, &'static str> {
    let duration = <Duration as OptionValue>::parse(text).filter(|it| !it.is_zero());
    duration.ok_or("expected a positive duration, such as 500ms, 30s or 5min")
}

impl Maintain {
    pub async fn run(&self, runner: &Runner) -> Result<(), Failure> {
        let Some(interval) = self.interval else {
            let failures = runner.interrupts.guard(self.round(runner, true)).await??;
            return match failures {
                0 => Ok(()),
                failures => Err(Failure::Upkeep { failures }),
            };
        };
        // Every step of upkeep is safe to cut off, so Ctrl-C is the usual way to end.
        let repeated = runner.interrupts.guard(self.repeat(runner, interval)).await;
        repeated.unwrap_or(Ok(()))
    }

    /// Only the first round can end it: a catalog that was there once may well come back.
    async fn repeat(&self, runner: &Runner, interval: Duration) -> Result<(), Failure> {
        let mut cleaned: Option<Instant> = None;
        loop {
            let next_round = tokio::time::sleep(interval);
            let orphans = cleaned.is_none_or(|at| at.elapsed() >= ORPHAN_INTERVAL);
            match surviving(self.round(runner, orphans)).await {
                Ok(_) if orphans => cleaned = Some(Instant::now()),
                Ok(_) => {}
                Err(failure) if cleaned.is_none() || failure.is_closed_pipe() => {
                    return Err(failure);
                }
                Err(failure) => _ = failure.report(),
            }
            next_round.await;
        }
    }

    /// Prints what it found, and counts the failures.
    async fn round(&self, runner: &Runner, orphans: bool) -> Result<usize, Failure> {
        let frame = runner.session.sql(&self.statement(orphans)).await?;
        let columns = columns_of(&frame, &runner.session)?;
        let batches = frame.collect().await?;
        if batches.iter().all(|batch| batch.num_rows() == 0) {
            if self.interval.is_none() {
                write_stderr("Nothing is due.\n");
            }
            return Ok(0);
        }
        let mut printer = (runner.layout).live_printer(columns, Screen::of(&io::stdout()));
        let mut text = String::new();
        for batch in &batches {
            printer.write(batch, &mut text)?;
        }
        printer.finish(&mut text);
        io::Write::write_all(&mut io::stdout(), text.as_bytes())?;
        Ok(batches.iter().map(count_failures).sum())
    }

    fn statement(&self, orphans: bool) -> String {
        let catalog = (self.catalog.as_deref()).map(|name| quote_identifier(name) + ".");
        let mut arguments = format!("dry_run => {}, orphans => {orphans}", self.dry_run);
        for (name, pattern) in [("including", &self.include), ("excluding", &self.exclude)] {
            let argument = |pattern| format!(", {name}_tables => {}", quote_literal(pattern));
            arguments.extend(pattern.as_deref().map(argument));
        }
        format!(
            "CALL {}sys.maintain({arguments})",
            catalog.unwrap_or_default()
        )
    }
}

fn count_failures(findings: &RecordBatch) -> usize {
    let statuses = findings.column_by_name("status");
    let statuses = statuses.and_then(|it| it.as_string_view_opt()).into_iter();
    statuses
        .flatten()
        .filter(|it| *it == Some("failed"))
        .count()
}

//! Runs one statement and prints what it gives: its rows as they arrive, then a status line.

use std::cell::Cell;
use std::io::{self, Write};
use std::pin::pin;
use std::time::Duration;

use arrow::array::RecordBatch;
use flink_casts::Zone;
use futures::StreamExt;
use futures::stream::BoxStream;
use paimon_datafusion::Session;
use paimon_datafusion::datafusion::dataframe::DataFrame;
use paimon_datafusion::datafusion::error::DataFusionError;
use paimon_datafusion::datafusion::execution::SendableRecordBatchStream;
use paimon_datafusion::internal::{Progress, watch};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::failure::{Failure, surviving};
use crate::interrupts::Interrupts;
use crate::output::{Columns, Layout};
use crate::progress::ProgressLine;
use crate::terminal::{Screen, printable, write_stderr};

const PROGRESS_DELAY: Duration = Duration::from_secs(1);
const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

pub struct Runner {
    pub session: Session,
    pub interrupts: Interrupts,
    pub layout: Layout,
    /// Whether status lines say how long the statement took.
    pub timing: bool,
    /// Set where standard output carries a protocol.
    pub only_stderr: bool,
    output_closed: Cell<bool>,
}

/// What there is to say once a statement has ended.
struct Status {
    summary: String,
    /// These follow the summary, in brackets.
    remarks: Vec<String>,
    notes: Vec<String>,
}

impl Runner {
    pub fn new(session: Session, interrupts: Interrupts, layout: Layout) -> Self {
        Self {
            session,
            interrupts,
            layout,
            timing: false,
            only_stderr: false,
            output_closed: Cell::new(false),
        }
    }

    /// A closed pipe ends the statement without a failure, but then no other may run.
    pub async fn run(&self, sql: &str) -> Result<(), Failure> {
        if self.output_closed.get() {
            return Err(Failure::CutShort);
        }
        match self.run_and_report(sql).await {
            Err(failure) if failure.is_closed_pipe() => self.output_closed.set(true),
            other => other?,
        }
        Ok(())
    }

    async fn run_and_report(&self, sql: &str) -> Result<(), Failure> {
        let start = Instant::now();
        let mut status = self.supervise(sql, start).await?;
        let seconds = format!("{:.3} s", start.elapsed().as_secs_f64());
        status.remarks.extend(self.timing.then_some(seconds));
        let mut text = match status.remarks.is_empty() {
            true => format!("{}\n", status.summary),
            false => format!("{} ({})\n", status.summary, status.remarks.join(", ")),
        };
        text.extend(status.notes.iter().map(|note| format!("note: {note}\n")));
        match self.layout.format.is_for_people() {
            true => self.print(&printable(&text))?,
            false => write_stderr(&printable(&text)),
        }
        Ok(())
    }

    /// Shows the statement's progress, and cancels it on Ctrl-C by dropping it.
    ///
    /// One that has begun to commit is left to finish, so that the user learns its outcome.
    /// For a streaming statement, Ctrl-C is the usual way to end.
    async fn supervise(&self, sql: &str, start: Instant) -> Result<Status, Failure> {
        let (progress, line) = (watch(&self.session), ProgressLine::new());
        let mut work = pin!(surviving(self.execute(sql, &progress, &line)));
        let mut next_draw = start + PROGRESS_DELAY;
        let mut presses = 1;
        loop {
            tokio::select! {
                biased;
                () = self.interrupts.reach(presses) => {
                    line.close();
                    match (progress.is_committing(), presses) {
                        (false, 1) if progress.is_streaming() => progress.stop_streaming(),
                        (false, _) => return Err(Failure::Cancelled),
                        (true, 1) => write_stderr("Too late to cancel: finishing the commit.\n"),
                        (true, _) => return Err(Failure::Abandoned),
                    }
                    presses += 1;
                }
                () = self.interrupts.alarm(next_draw) => {
                    print_notes(&progress, &line);
                    line.draw(&progress, start.elapsed());
                    next_draw = Instant::now() + PROGRESS_INTERVAL;
                }
                status = &mut work => {
                    print_notes(&progress, &line);
                    return status;
                }
            }
        }
    }

    async fn execute(
        &self,
        sql: &str,
        progress: &Progress,
        line: &ProgressLine,
    ) -> Result<Status, Failure> {
        let outcome = self.session.execute(sql).await?;
        let notes = outcome.notes().to_vec();
        let affected = outcome.affected_rows();
        let (summary, remark) = match (outcome.into_rows(), affected) {
            (Some(frame), _) => match self
                .print_rows(frame, progress.is_streaming(), line)
                .await?
            {
                (0, remark) => ("Empty set".to_owned(), remark),
                (count, remark) => (format!("{} in set", rows(count)), remark),
            },
            (None, Some(count)) => (format!("OK, {} affected", rows(count)), None),
            (None, None) => ("OK".to_owned(), None),
        };
        Ok(Status {
            summary,
            remarks: Vec::from_iter(remark),
            notes,
        })
    }

    /// Returns the number of rows, and the printer's remark.
    async fn print_rows(
        &self,
        frame: DataFrame,
        is_streaming: bool,
        line: &ProgressLine,
    ) -> Result<(u64, Option<String>), Failure> {
        let columns = columns_of(&frame, &self.session)?;
        let screen = Screen::of(&io::stdout());
        let mut printer = match is_streaming {
            true => self.layout.live_printer(columns, screen),
            false => self.layout.printer(columns, screen),
        };
        // Unless they go to a file, the rows may end up on the screen that shows the progress.
        let to_file = std::fs::metadata("/dev/stdout").is_ok_and(|stdout| stdout.is_file());
        let flush = |text: &mut String| {
            if !text.is_empty() && !to_file {
                line.close();
            }
            self.print(text).map(|()| text.clear())
        };
        let (stream, mut query) = (frame.execute_stream().await?, JoinSet::new());
        let mut batches = match is_streaming {
            // To ask for more rows is to acknowledge the last, so they must be printed first.
            true => stream.boxed(),
            false => as_task(stream, &mut query),
        };
        let mut text = String::new();
        let mut count = 0;
        while let Some(batch) = batches.next().await {
            let batch = batch?;
            count += batch.num_rows() as u64;
            printer.write(&batch, &mut text)?;
            flush(&mut text)?;
            // A query that is always ahead would keep Ctrl-C from being noticed.
            tokio::task::yield_now().await;
        }
        // Passes on a panic of the task, which must not look like the end of the rows.
        query.join_all().await;
        let remark = printer.finish(&mut text);
        flush(&mut text)?;
        Ok((count, remark))
    }

    pub fn print(&self, text: &str) -> io::Result<()> {
        if self.only_stderr {
            return io::stderr().write_all(text.as_bytes());
        }
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes())?;
        stdout.flush()
    }
}

/// Runs a query as one of `tasks`, because an operator may compute for long without yielding.
fn as_task(
    mut stream: SendableRecordBatchStream,
    tasks: &mut JoinSet<()>,
) -> BoxStream<'static, Result<RecordBatch, DataFusionError>> {
    let (sender, mut batches) = mpsc::channel(1);
    tasks.spawn(async move {
        while let Some(batch) = stream.next().await {
            let failed = batch.is_err();
            if sender.send(batch).await.is_err() || failed {
                break;
            }
        }
    });
    futures::stream::poll_fn(move |cx| batches.poll_recv(cx)).boxed()
}

fn print_notes(progress: &Progress, line: &ProgressLine) {
    for note in progress.take_notes() {
        line.erase();
        write_stderr(&printable(&format!("note: {note}\n")));
    }
}

/// The columns as planned: unlike those of the batches, they always carry the SQL types.
pub fn columns_of(frame: &DataFrame, session: &Session) -> Result<Columns, Failure> {
    Ok(Columns {
        fields: frame.schema().fields().clone(),
        zone: Zone::parse(&session.time_zone())?,
    })
}

fn rows(count: u64) -> String {
    format!("{count} row{}", if count == 1 { "" } else { "s" })
}

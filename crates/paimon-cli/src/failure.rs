//! Why the command, or one input of the shell, stopped early, and how the user is told.

use std::io::{self, ErrorKind};
use std::panic::AssertUnwindSafe;
use std::process::ExitCode;

use flink_casts::CastError;
use futures::FutureExt;
use paimon_datafusion::datafusion::error::DataFusionError;

use crate::terminal::{Ink, Screen, printable, write_stderr};

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot start threads: {0}")]
    Runtime(io::Error),
    #[error(transparent)]
    Open(paimon_datafusion::Error),
    #[error(transparent)]
    Serve(#[from] paimon_server::Error),
    #[error(transparent)]
    Cluster(#[from] paimon_ballista::Error),
    #[error("cannot read {name}: {cause}")]
    Input { name: String, cause: io::Error },
    #[error(transparent)]
    Statement(#[from] paimon_datafusion::Error),
    /// A statement's failure, with its place in a script.
    #[error("{message}\n{excerpt}")]
    Located { message: String, excerpt: String },
    #[error(transparent)]
    Ingest(#[from] paimon_ingest::Error),
    #[error("cannot print the result: {0}")]
    Spelling(#[from] CastError),
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
    #[error(r#"expected objects like {{"sql": "SELECT 1"}} on standard input: {0}"#)]
    Protocol(serde_json::Error),
    #[error("the output was closed before the last statement")]
    CutShort,
    #[error("the user asked to leave")]
    Quit,
    #[error("{failures} of the tasks above failed")]
    Upkeep { failures: usize },
    #[error("--upkeep changes tables, so it cannot be used with --read-only")]
    ReadOnlyUpkeep,
    #[error("cancelled")]
    Cancelled,
    #[error("stopped while committing; the table's $snapshots shows whether the commit was made")]
    Abandoned,
    #[error("{0}; HELP lists the commands")]
    Command(String),
    #[error("cannot use the terminal: {0}")]
    Terminal(#[from] rustyline::error::ReadlineError),
    #[error("internal error, which is a bug in paimon-sql: {message}")]
    Bug { message: String },
}

impl From<DataFusionError> for Failure {
    fn from(error: DataFusionError) -> Self {
        Failure::Statement(error.into())
    }
}

impl Failure {
    /// Whether the reader of our output has gone, as `head` does when it has enough.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Failure::Output(error) if error.kind() == ErrorKind::BrokenPipe)
    }

    /// Tells the user, if there is anything to tell, and gives the exit status.
    pub fn report(&self) -> ExitCode {
        let status = match self {
            Failure::Quit => return ExitCode::SUCCESS,
            _ if self.is_closed_pipe() => return ExitCode::SUCCESS,
            // What a shell reports of any command that is ended by a closed pipe.
            Failure::CutShort => return ExitCode::from(141),
            Failure::Open(_) | Failure::Serve(_) | Failure::Input { .. } | Failure::Protocol(_) => {
                2
            }
            Failure::ReadOnlyUpkeep => 2,
            _ => 1,
        };
        let colour = Screen::of(&io::stderr()).is_some_and(|screen| screen.colour);
        let label = Ink::Error.paint("error:", colour);
        let message = self.to_string();
        write_stderr(&format!("{label} {}\n", printable(message.trim_end())));
        ExitCode::from(status)
    }
}

/// Turns a panic in `work` into a failure, so that a bug costs one statement and not the session.
pub async fn surviving<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied());
            let message = text.unwrap_or("no details").to_owned();
            Err(Failure::Bug { message })
        })
}

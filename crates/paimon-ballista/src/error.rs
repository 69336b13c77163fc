//! The crate's one public error.

use std::io;

use datafusion::common::DataFusionError;

/// The result of starting a role, or of connecting to one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a role failed. Its text names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Error(Box<Cause>);

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("'{0}' is not an address; write HOST:PORT, or a port of 127.0.0.1")]
    Address(String),

    #[error("cannot listen on {address}: {cause}")]
    Listen { address: String, cause: io::Error },

    #[error(
        "cannot reach the scheduler at {address}: {cause}; check the address, and that \
         `paimon-sql scheduler` runs there"
    )]
    Unreachable { address: String, cause: String },

    #[error("the scheduler at {address} refused the request: {reason}")]
    Refused { address: String, reason: String },

    #[error(
        "no executor has joined the scheduler at {address} in {seconds} seconds; start one with \
         `paimon-sql executor --scheduler {address}`"
    )]
    NoExecutor { address: String, seconds: u64 },

    #[error("{0}")]
    Job(String),

    #[error(
        "cannot fetch results from the executor at {address}: {cause}; run the statement again"
    )]
    Fetch { address: String, cause: String },

    #[error("the scheduler stopped: {0}")]
    Scheduler(String),

    #[error(
        "the executor at {address} cannot work for the scheduler at {scheduler}: {cause}; each \
         must be able to reach the other"
    )]
    Executor {
        address: String,
        scheduler: String,
        cause: String,
    },

    #[error("cannot set up the executor's {what}: {cause}")]
    Setup {
        what: &'static str,
        cause: io::Error,
    },

    #[error(transparent)]
    Session(paimon_datafusion::Error),
}

impl From<Cause> for DataFusionError {
    fn from(cause: Cause) -> Self {
        Self::External(Box::new(cause.public()))
    }
}

impl Cause {
    pub(crate) fn public(self) -> Error {
        Error(Box::new(self))
    }
}

/// The innermost cause, which for a failed connection is the one that says something.
pub(crate) fn root_of(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.last().unwrap_or(error).to_string()
}

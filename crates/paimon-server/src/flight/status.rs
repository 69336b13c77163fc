//! Errors as gRPC statuses.

use arrow_flight::error::FlightError;
use paimon_datafusion::arrow::error::ArrowError;
use paimon_datafusion::datafusion::error::DataFusionError;
use paimon_datafusion::internal::Fault;
use tonic::{Code, Status};

/// Clients drop a status whose header, in which a byte may take three, is longer than 8 KB.
const MESSAGE_BYTES: usize = 2000;

pub(super) type Reply<T> = Result<T, Refusal>;

/// A status that `?` makes of any of our errors.
#[derive(Debug)]
pub(super) struct Refusal(pub Status);

pub(super) fn invalid(reason: impl Into<String>) -> Refusal {
    Status::invalid_argument(reason).into()
}

pub(super) fn unsupported(what: &str) -> Refusal {
    Status::unimplemented(format!("this server does not implement {what}")).into()
}

pub(super) fn no_transactions() -> Refusal {
    let reason = "transactions are not supported: each statement commits by itself; use autocommit";
    Status::unimplemented(reason).into()
}

pub(super) fn bug() -> Status {
    Status::internal("internal error, which is a bug in paimon-sql")
}

impl From<Status> for Refusal {
    fn from(status: Status) -> Self {
        Self(status)
    }
}

impl From<Refusal> for Status {
    fn from(refusal: Refusal) -> Self {
        refusal.0
    }
}

impl From<paimon_datafusion::Error> for Refusal {
    fn from(error: paimon_datafusion::Error) -> Self {
        let code = match Fault::of(&error) {
            Fault::Forbidden => Code::PermissionDenied,
            Fault::NotFound => Code::NotFound,
            Fault::Exists => Code::AlreadyExists,
            Fault::OutOfMemory => Code::ResourceExhausted,
            // Not `Unavailable`, on which clients and proxies may repeat a write.
            Fault::Unavailable => Code::Internal,
            Fault::Invalid => Code::InvalidArgument,
        };
        let mut message = error.to_string();
        message.truncate(message.floor_char_boundary(MESSAGE_BYTES));
        if let Some((line, column)) = error.position()
            && !message.starts_with("syntax error at")
        {
            message.push_str(&format!(" (line {line}, column {column})"));
        }
        Self(Status::new(code, message))
    }
}

impl From<DataFusionError> for Refusal {
    fn from(error: DataFusionError) -> Self {
        paimon_datafusion::Error::from(error).into()
    }
}

impl From<ArrowError> for Refusal {
    fn from(error: ArrowError) -> Self {
        paimon_datafusion::Error::from(error).into()
    }
}

impl From<FlightError> for Refusal {
    fn from(error: FlightError) -> Self {
        match error {
            FlightError::Tonic(status) => Self(*status),
            other => invalid(other.to_string()),
        }
    }
}

impl From<prost::DecodeError> for Refusal {
    fn from(error: prost::DecodeError) -> Self {
        invalid(format!("the message is not one of Flight SQL: {error}"))
    }
}

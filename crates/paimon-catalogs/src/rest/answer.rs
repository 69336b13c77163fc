//! How a request to a REST catalog fails, with the status by which callers tell failures apart.

use http::{HeaderMap, StatusCode};
use paimon_core::catalog::CatalogError;
use paimon_core::{Error, Result};
use paimon_format::options::MASK;

use super::protocol::{self, ErrorResponse, Resource};

/// What a request gives.
pub(super) type Answer<T> = Result<T, Failure>;

pub(super) struct Failure {
    /// `None` if the server gave no answer that could be understood.
    pub status: Option<StatusCode>,
    pub resource: Option<Resource>,
    error: Box<Error>,
}

impl Failure {
    /// The server at `address` has answered with an error.
    pub(super) fn rejection(
        address: &str,
        status: StatusCode,
        body: &[u8],
        sent: &HeaderMap,
    ) -> Self {
        let response: ErrorResponse = protocol::decode(body).unwrap_or_default();
        let mut cause = match response.message.as_str() {
            "" => format!("HTTP {status}"),
            message => format!("{message} (HTTP {})", status.as_u16()),
        };
        // A server may quote the proof that it refuses.
        let secrets = sent.values().filter(|value| value.is_sensitive());
        for secret in secrets.filter_map(|value| value.to_str().ok()?.rsplit(' ').next()) {
            if secret.len() > 3 {
                cause = cause.replace(secret, MASK);
            }
        }
        let address = address.to_owned();
        let error = match status.is_client_error() || status == StatusCode::NOT_IMPLEMENTED {
            true => CatalogError::Refused { address, cause },
            false => CatalogError::Failed { address, cause },
        };
        // Java's servers may say "not implemented" in the body alone.
        let status = Some(if response.code == 501 {
            StatusCode::NOT_IMPLEMENTED
        } else {
            status
        });
        Self {
            status,
            resource: response.resource_type,
            error: Box::new(error.into()),
        }
    }

    /// An error that counts as this answer of the server.
    pub(super) fn with_status(status: StatusCode, error: Error) -> Self {
        Self {
            status: Some(status),
            ..Self::from(error)
        }
    }

    pub(super) fn is(&self, status: StatusCode) -> bool {
        self.status == Some(status)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self {
            status: None,
            resource: None,
            error: error.into(),
        }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        *failure.error
    }
}

/// `None` if the server answered with one of `statuses`.
pub(super) fn unless<T>(statuses: &[StatusCode], answer: Answer<T>) -> Answer<Option<T>> {
    match answer {
        Err(failure) if statuses.iter().any(|&status| failure.is(status)) => Ok(None),
        answer => answer.map(Some),
    }
}

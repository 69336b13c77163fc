//! Clients of remote stores, made from Paimon's options and the usual environment variables.
//!
//! `object_store` asks a cloud's metadata address for credentials whenever it is given none. So
//! each client is given keys, or is told to be anonymous, or is refused, unless the options ask
//! for the instance's credentials. Making a client sends no request.

mod azure;
mod gcs;
#[cfg(feature = "hdfs")]
mod hdfs;
mod http;
mod oss;
mod s3;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use object_store::ObjectStore;
use paimon_format::Options;

pub(super) use self::http::Fault;
pub(super) use self::oss::is_endpoint as is_oss_endpoint;
use self::settings::Variables;
use super::StorageError;
use super::stores::Kind;

type Result<T> = std::result::Result<T, SetupError>;

/// No variant holds the value of a secret option.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("there are no credentials for it; {0}")]
    NoCredentials(&'static str),

    #[error("the catalog option '{0}' is missing")]
    Missing(String),

    #[error("'{key}' must be {expected}")]
    Invalid { key: String, expected: &'static str },

    #[error("the catalog option '{0}' is not supported; remove it")]
    Unsupported(String),

    #[error("its URI must look like {0}")]
    Address(&'static str),

    #[error("this build lacks the Cargo feature `{0}`")]
    FeatureOff(&'static str),

    #[error(transparent)]
    Client(#[from] object_store::Error),

    #[error(transparent)]
    Http(#[from] reqwest::Error),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Service {
    S3,
    Oss,
    Gcs,
    Azure,
    Hdfs,
}

impl Service {
    pub(super) fn of(scheme: &str) -> Option<Self> {
        Some(match scheme {
            "s3" | "s3a" => Self::S3,
            "oss" => Self::Oss,
            "gs" => Self::Gcs,
            "abfs" | "abfss" | "wasb" | "wasbs" => Self::Azure,
            "hdfs" | "viewfs" => Self::Hdfs,
            _ => return None,
        })
    }

    pub(super) fn kind(self) -> Kind {
        match self {
            Self::S3 | Self::Oss => Kind::Doubtful,
            Self::Gcs | Self::Azure => Kind::Objects,
            Self::Hdfs => Kind::Folders,
        }
    }

    pub(super) fn open(self, root: &str, options: &Options) -> crate::Result<Arc<dyn ObjectStore>> {
        let client = self.client(root, options, &|name| std::env::var(name).ok());
        let store = root.into();
        Ok(client.map_err(|cause| StorageError::Setup { store, cause })?)
    }

    fn client(
        self,
        root: &str,
        options: &Options,
        variables: Variables,
    ) -> Result<Arc<dyn ObjectStore>> {
        let authority = root.split_once("://").map_or(root, |(_, rest)| rest);
        Ok(match self {
            Self::S3 => Arc::new(s3::builder(authority, options, variables)?.build()?),
            Self::Oss => Arc::new(oss::builder(authority, options, variables)?.build()?),
            Self::Gcs => Arc::new(gcs::builder(authority, options, variables)?.build()?),
            Self::Azure => Arc::new(azure::builder(authority, options, variables)?.build()?),
            #[cfg(feature = "hdfs")]
            Self::Hdfs => Arc::new(hdfs::client(root, options)?),
            #[cfg(not(feature = "hdfs"))]
            Self::Hdfs => return Err(SetupError::FeatureOff("hdfs")),
        })
    }
}

/// A bucket's name goes into hosts and paths as it is.
fn check_bucket(name: &str, form: &'static str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    match name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.chars().all(is_plain) {
        true => Ok(()),
        false => Err(SetupError::Address(form)),
    }
}

//! How a request proves who sends it: by a bearer token, or by Aliyun DLF's signature.

mod dlf;
mod dlf_keys;

use paimon_core::catalog::CatalogError;
use paimon_core::{Environment, Result};
use paimon_format::{FormatError, Options};

use self::dlf::Dlf;

/// What a signature covers.
pub(super) struct Request<'a> {
    pub method: &'a str,
    /// As it is sent, escaped.
    pub path: &'a str,
    /// Not escaped.
    pub query: &'a [(&'a str, &'a str)],
    pub body: &'a [u8],
}

/// Names, in lower case, and values.
pub(super) type Headers = Vec<(&'static str, String)>;

pub(super) enum Auth {
    Anonymous,
    Bearer(String),
    Dlf(Box<Dlf>),
}

impl Auth {
    pub(super) fn new(options: &Options, host: &str) -> Result<Self> {
        const PROVIDER: &str = "token.provider";
        let provider = options.get(PROVIDER).map(|name| name.to_lowercase());
        Ok(match (provider.as_deref(), options.get("token")) {
            (None, None) => Self::Anonymous,
            // Java spells it `bear`.
            (None | Some("bear" | "bearer"), Some(token)) => Self::Bearer(token.clone()),
            (Some("bear" | "bearer"), None) => {
                let (key, expected) = ("token", "the catalog's bearer token");
                return Err(CatalogError::MissingOption { key, expected }.into());
            }
            (Some("dlf"), _) => Self::Dlf(Dlf::new(options, host)?.into()),
            (Some(other), _) => return Err(invalid(PROVIDER, other, "'bear' or 'dlf'")),
        })
    }

    pub(super) async fn headers(
        &self,
        environment: &Environment,
        request: &Request<'_>,
    ) -> Result<Headers> {
        match self {
            Self::Anonymous => Ok(Vec::new()),
            Self::Bearer(token) => Ok(vec![("authorization", format!("Bearer {token}"))]),
            Self::Dlf(dlf) => dlf.sign(environment, request).await,
        }
    }
}

fn invalid(key: &str, value: &str, expected: &str) -> paimon_core::Error {
    let (key, value, expected) = (key.into(), value.into(), expected.into());
    FormatError::InvalidOption {
        key,
        value,
        expected,
    }
    .into()
}

//! Bearer tokens, and what each allows.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use axum::http::HeaderMap;
use axum::http::header::ORIGIN;
use ring::digest::{SHA256, digest};
use serde::Deserialize;

use crate::{Error, Result};

/// Without any token, everyone may do everything.
#[derive(Default)]
pub struct Access {
    /// Only hashes are compared, so the time that takes tells nothing about a token.
    tokens: Vec<(Vec<u8>, Grant)>,
    read_only: bool,
}

/// What the sender of a request may do.
#[derive(Clone, Default)]
pub(crate) struct Grant {
    /// Tells the tokens apart.
    #[cfg_attr(not(feature = "flight"), allow(dead_code))]
    pub token: usize,
    pub read_only: bool,
    pub databases: Option<Arc<BTreeSet<String>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenFile {
    token: Vec<TokenEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct TokenEntry {
    secret: Option<String>,
    /// The environment variable that holds the secret.
    secret_env: Option<String>,
    #[serde(default)]
    read_only: bool,
    databases: Option<BTreeSet<String>>,
}

impl Access {
    /// Takes writing away from everyone.
    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Adds a token that allows everything.
    pub fn with_token(mut self, secret: &str) -> Result<Self> {
        let place = "--token".into();
        self.add(secret, Grant::default())
            .map_err(|cause| Error::Tokens { place, cause })?;
        Ok(self)
    }

    /// Adds the tokens of a TOML file.
    pub fn with_file(mut self, path: &Path) -> Result<Self> {
        let place = path.display().to_string();
        self.add_file(path)
            .map_err(|cause| Error::Tokens { place, cause })?;
        Ok(self)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let text = std::fs::read_to_string(path).map_err(|cause| cause.to_string())?;
        // The parser's own message quotes the file.
        let file: TokenFile = toml::from_str(&text).map_err(|cause| {
            let before = text.bytes().take(cause.span().unwrap_or_default().start);
            let line = before.filter(|&byte| byte == b'\n').count() + 1;
            format!(
                "line {line} is wrong; write a [[token]] with `secret` or `secret-env`, \
                 and optionally `read-only` and `databases`"
            )
        })?;
        if file.token.is_empty() {
            return Err("it holds none; add a [[token]]".into());
        }
        for entry in file.token {
            let secret = match (entry.secret, entry.secret_env) {
                (Some(secret), None) => secret,
                (None, Some(name)) => std::env::var(&name)
                    .map_err(|_| format!("the environment variable {name} is not set"))?,
                _ => return Err("give each token either `secret` or `secret-env`".into()),
            };
            let (read_only, databases) = (entry.read_only, entry.databases.map(Arc::new));
            self.add(
                &secret,
                Grant {
                    read_only,
                    databases,
                    ..Grant::default()
                },
            )?;
        }
        Ok(())
    }

    fn add(&mut self, secret: &str, mut grant: Grant) -> Result<(), String> {
        if secret.is_empty() || !secret.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("a token is one or more ASCII letters, digits or signs".into());
        }
        if self.find(secret).is_some() {
            return Err("two tokens are the same; give each its own secret".into());
        }
        grant.token = self.tokens.len();
        self.tokens.push((hash(secret), grant));
        Ok(())
    }

    fn find(&self, secret: &str) -> Option<&Grant> {
        let hash = hash(secret);
        let found = self.tokens.iter().find(|(known, _)| *known == hash);
        found.map(|(_, grant)| grant)
    }

    pub(crate) fn needs_token(&self) -> bool {
        !self.tokens.is_empty()
    }

    /// Any web page can make a browser send requests to a loopback port.
    pub(crate) fn check_origin(&self, headers: &HeaderMap) -> Result<(), &'static str> {
        match !self.needs_token() && headers.contains_key(ORIGIN) {
            true => Err("a server without tokens does not answer web pages"),
            false => Ok(()),
        }
    }

    /// Whether the token file takes anything away from the grant's token.
    #[cfg(feature = "flight")]
    pub(crate) fn is_limited(&self, grant: &Grant) -> bool {
        let own = self.tokens.get(grant.token);
        own.is_some_and(|(_, own)| own.read_only || !own.covers_all())
    }

    /// What a request with this `Authorization` header may do. `None` if it may do nothing.
    pub(crate) fn grant(&self, authorization: Option<&str>) -> Option<Grant> {
        let mut grant = Grant::default();
        if self.needs_token() {
            let (scheme, secret) = authorization?.split_once(' ')?;
            let is_bearer = scheme.eq_ignore_ascii_case("bearer");
            grant = self.find(secret.trim()).filter(|_| is_bearer)?.clone();
        }
        grant.read_only |= self.read_only;
        Some(grant)
    }
}

impl Grant {
    pub(crate) fn covers(&self, database: &str) -> bool {
        self.databases
            .as_ref()
            .is_none_or(|names| names.contains(database))
    }

    pub(crate) fn covers_all(&self) -> bool {
        self.databases.is_none()
    }
}

fn hash(secret: &str) -> Vec<u8> {
    digest(&SHA256, secret.as_bytes()).as_ref().into()
}

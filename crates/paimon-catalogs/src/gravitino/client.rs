//! Requests to a Gravitino server, within one metalake.

use std::fmt;

use http::{Method, StatusCode};
use paimon_core::catalog::CatalogError;
use paimon_core::{Error, Result};
use paimon_format::Options;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use crate::common::{CALL_TIMEOUT, CONNECT_TIMEOUT, http_client, unreachable};

const MEDIA_TYPE: &str = "application/vnd.gravitino.v1+json";

pub(super) struct Client {
    http: reqwest::Client,
    /// The server's address, without secrets.
    address: String,
    metalake: Url,
    token: Option<String>,
    user: Option<(String, String)>,
}

pub(super) struct Request<'a> {
    client: &'a Client,
    builder: reqwest::RequestBuilder,
}

#[derive(Deserialize)]
struct Failure {
    message: String,
}

impl Client {
    pub(super) fn new(options: &Options) -> Result<Self> {
        let expected = "the name of a metalake of that server";
        let missing = CatalogError::MissingOption {
            key: "metalake",
            expected,
        };
        let name = options.get("metalake").ok_or(missing)?;
        let url = options
            .get("uri")
            .and_then(|uri| Url::parse(uri).ok())
            .filter(|url| {
                let is_plain = !url.as_str().contains(['@', '?', '#']);
                matches!(url.scheme(), "http" | "https") && is_plain
            });
        let expected = "the Gravitino server's address without a user, such as http://HOST:8090";
        let mut metalake = url.ok_or(CatalogError::InvalidAddress { expected })?;
        let address = metalake.as_str().trim_end_matches('/').to_owned();
        extend(&mut metalake, &["api", "metalakes", name]);
        let http = http_client(&metalake).timeout(CALL_TIMEOUT);
        // Its simple authentication takes any password but an empty one.
        let password = options
            .get("gravitino.password")
            .map_or("dummy", String::as_str);
        Ok(Self {
            http: http.build().map_err(|cause| unreachable(&address, cause))?,
            address,
            metalake,
            token: options.get("gravitino.token").cloned(),
            user: options
                .get("gravitino.user")
                .map(|user| (user.clone(), password.into())),
        })
    }

    /// Each part of the path is escaped.
    pub(super) fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let mut url = self.metalake.clone();
        extend(&mut url, path);
        let builder = self.http.request(method, url).header("Accept", MEDIA_TYPE);
        let builder = match (&self.token, &self.user) {
            (Some(token), _) => builder.bearer_auth(token),
            (None, Some((user, password))) => builder.basic_auth(user, Some(password)),
            (None, None) => builder,
        };
        Request {
            client: self,
            builder,
        }
    }

    fn refusal(&self, mut cause: String) -> Error {
        if let Some(token) = self.token.as_ref().filter(|token| !token.is_empty()) {
            cause = cause.replace(token, paimon_format::options::MASK);
        }
        let address = self.address.clone();
        CatalogError::Refused { address, cause }.into()
    }
}

impl Request<'_> {
    pub(super) fn query(self, key: &str, value: bool) -> Self {
        Self {
            builder: self.builder.query(&[(key, value)]),
            ..self
        }
    }

    pub(super) fn body(self, body: &Value) -> Self {
        Self {
            builder: self.builder.json(body),
            ..self
        }
    }

    /// For a first request, at which a silent server is taken for dead.
    pub(super) fn promptly(self) -> Self {
        Self {
            builder: self.builder.timeout(CONNECT_TIMEOUT),
            ..self
        }
    }

    pub(super) async fn send<T: DeserializeOwned>(self) -> Result<T> {
        self.answer().await?.map_err(|(_, error)| error)
    }

    /// `None` if the server answers with one of these statuses.
    pub(super) async fn send_unless<T: DeserializeOwned>(
        self,
        expected: &[StatusCode],
    ) -> Result<Option<T>> {
        match self.answer().await? {
            Err((status, _)) if expected.contains(&status) => Ok(None),
            answer => answer.map(Some).map_err(|(_, error)| error),
        }
    }

    async fn answer<T: DeserializeOwned>(self) -> Result<Result<T, (StatusCode, Error)>> {
        let Self { client, builder } = self;
        let response = builder
            .send()
            .await
            .map_err(|cause| unreachable(&client.address, cause))?;
        let status = response.status();
        let body = response
            .bytes()
            .await
            .map_err(|cause| unreachable(&client.address, cause))?;
        if status.is_success() {
            // The parser's message could quote a secret of the answer.
            let garbled = |_| CatalogError::Unreachable {
                address: client.address.clone(),
                cause: "it does not answer as Gravitino does".into(),
            };
            return Ok(Ok(serde_json::from_slice(&body).map_err(garbled)?));
        }
        let cause = match serde_json::from_slice::<Failure>(&body) {
            Ok(Failure { message }) => {
                format!("{} ({status})", message.lines().next().unwrap_or_default())
            }
            Err(_) => status.to_string(),
        };
        Ok(Err((status, client.refusal(cause))))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

fn extend(url: &mut Url, path: &[&str]) {
    if let Ok(mut parts) = url.path_segments_mut() {
        parts.pop_if_empty().extend(path);
    }
}

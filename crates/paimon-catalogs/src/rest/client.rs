//! Requests to a REST catalog: addresses, authentication, paging and retries.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use itertools::Itertools;
use paimon_core::catalog::CatalogError;
use paimon_core::{Environment, Error, Result};
use paimon_format::Options;
use paimon_format::options::is_secret;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::answer::{Answer, Failure};
use super::auth::{Auth, Request};
use super::protocol::{self, ConfigResponse, NEXT_PAGE_TOKEN, PAGE_TOKEN};
use crate::common::{CALL_TIMEOUT, CONNECT_TIMEOUT, http_client, unreachable};

const RETRIES: u32 = 4;
const MAX_RESPONSE_BYTES: usize = 256 << 20;

/// Escapes as a form does, with `+` for a space. Java does so in paths too, and DLF signs that.
pub(super) fn escape(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
}

pub(super) struct Client {
    pub environment: Arc<Environment>,
    /// The options that were given, over the server's defaults and under its overrides.
    pub settings: Options,
    /// Holds no secret.
    address: String,
    http: reqwest::Client,
    auth: Auth,
}

impl Client {
    pub(super) async fn connect(environment: Arc<Environment>, options: Options) -> Result<Self> {
        let url = address(&options)?;
        let host = url.host_str().unwrap_or_default();
        let http = http_client(&url).user_agent(concat!("paimon-sql/", env!("CARGO_PKG_VERSION")));
        let address = url.as_str().trim_end_matches('/').to_owned();
        let http = http.build().map_err(|cause| unreachable(&address, cause))?;
        let mut client = Self {
            auth: Auth::new(&options, host)?,
            settings: options,
            environment,
            address,
            http,
        };
        let warehouse = client.settings.get("warehouse").filter(|it| !it.is_empty());
        let query = Vec::from_iter(warehouse.map(|name| ("warehouse", name.as_str())));
        let body = client.send(
            Method::GET,
            "/v1/config",
            &query,
            Vec::new(),
            CONNECT_TIMEOUT,
        );
        let ConfigResponse {
            defaults,
            overrides,
        } = client.decode(&body.await?)?;
        let layers = [&defaults, &client.settings, &overrides];
        client.settings = layers.into_iter().flat_map(|layer| layer.iter()).collect();
        client.environment = client.environment.with_options(&client.settings).into();
        Ok(client)
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &[&str]) -> Answer<T> {
        self.decode(&self.call(Method::GET, path, &[], Vec::new()).await?)
    }

    /// Every item of a list, which the pages hold under `key`.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        key: &str,
    ) -> Answer<Vec<T>> {
        let (mut items, mut seen) = (Vec::new(), HashSet::new());
        let mut token = None::<String>;
        loop {
            let query = Vec::from_iter(token.as_deref().map(|token| (PAGE_TOKEN, token)));
            let body = self.call(Method::GET, path, &query, Vec::new()).await?;
            let mut page: serde_json::Map<String, Value> = self.decode(&body)?;
            if let Some(listed) = page.remove(key) {
                let listed = serde_json::from_value::<Vec<T>>(listed);
                items.extend(listed.map_err(|cause| self.garbled(cause))?);
            }
            match page.remove(NEXT_PAGE_TOKEN) {
                Some(Value::String(next)) if !next.is_empty() => {
                    if !seen.insert(next.clone()) {
                        return Err(self.garbled("its pages go round in a circle"));
                    }
                    token = Some(next);
                }
                _ => return Ok(items),
            }
        }
    }

    /// Sends a message whose answer says nothing.
    pub(super) async fn post(
        &self,
        path: &[&str],
        message: &(impl Serialize + Sync),
    ) -> Answer<()> {
        self.call(Method::POST, path, &[], self.encode(message)?)
            .await
            .map(drop)
    }

    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        path: &[&str],
        message: &(impl Serialize + Sync),
    ) -> Answer<T> {
        self.decode(
            &self
                .call(Method::POST, path, &[], self.encode(message)?)
                .await?,
        )
    }

    pub(super) async fn delete(&self, path: &[&str]) -> Answer<()> {
        self.call(Method::DELETE, path, &[], Vec::new())
            .await
            .map(drop)
    }

    /// The error for something that the catalog does not allow.
    pub(super) fn refusal(&self, cause: String) -> Error {
        let address = self.address.clone();
        CatalogError::Refused { address, cause }.into()
    }

    async fn call(
        &self,
        method: Method,
        path: &[&str],
        query: &[(&str, &str)],
        body: Vec<u8>,
    ) -> Answer<Vec<u8>> {
        // No escape keeps these from leading to another route.
        if let Some(name) = path.iter().find(|name| matches!(**name, "" | "." | "..")) {
            let error = CatalogError::InvalidName {
                what: "anything in a REST catalog".into(),
                name: (*name).into(),
                rule: "may not be empty, `.` or `..`",
            };
            return Err(Failure::with_status(StatusCode::NOT_FOUND, error.into()));
        }
        let prefix = self.settings.get("prefix").filter(|it| !it.is_empty());
        let names = prefix
            .map(String::as_str)
            .into_iter()
            .chain(path.iter().copied());
        let path = format!("/v1/{}", names.map(escape).join("/"));
        self.send(method, &path, query, body, CALL_TIMEOUT).await
    }

    /// Repeats only a request that changes nothing, or that the server says it has not begun.
    async fn send(
        &self,
        method: Method,
        path: &str,
        query: &[(&str, &str)],
        body: Vec<u8>,
        timeout: Duration,
    ) -> Answer<Vec<u8>> {
        let url = format!("{}{path}", self.address);
        let request = Request {
            method: method.as_str(),
            path,
            query,
            body: &body,
        };
        let mut retries = 0;
        loop {
            let headers = self.headers(&request).await?;
            let mut builder = self
                .http
                .request(method.clone(), &url)
                .headers(headers.clone());
            if !query.is_empty() {
                builder = builder.query(query);
            }
            let sent = builder.timeout(timeout).body(body.clone()).send().await;
            let response = sent.map_err(|cause| self.unreachable(cause))?;
            let (status, content) = (response.status(), self.content(response).await?);
            match status.as_u16() {
                200..300 => return Ok(content),
                429 if retries < RETRIES => retries += 1,
                503 if retries < RETRIES && method == Method::GET => retries += 1,
                _ => {
                    return Err(Failure::rejection(
                        &self.address,
                        status,
                        &content,
                        &headers,
                    ));
                }
            }
            let pause = (50 << retries) + self.environment.random() % 100;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
    }

    async fn headers(&self, request: &Request<'_>) -> Result<HeaderMap> {
        let proof = self.auth.headers(&self.environment, request).await?;
        let own = self.settings.iter();
        let own =
            own.filter_map(|(key, value)| Some((key.strip_prefix("header.")?, value.as_str())));
        let kind = (!request.body.is_empty()).then_some(("content-type", "application/json"));
        let mut headers = HeaderMap::new();
        for (name, value) in own
            .chain(kind)
            .chain(proof.iter().map(|(n, v)| (*n, v.as_str())))
        {
            let (Ok(name), Ok(mut value)) =
                (name.parse::<HeaderName>(), HeaderValue::from_str(value))
            else {
                let reason = format!(
                    "the header {name:?} can't be sent; take line breaks and other control characters out of its option"
                );
                return Err(CatalogError::Unsupported(reason).into());
            };
            value.set_sensitive(name == "authorization" || is_secret(name.as_str()));
            headers.insert(name, value);
        }
        Ok(headers)
    }

    async fn content(&self, mut response: reqwest::Response) -> Answer<Vec<u8>> {
        let mut content = Vec::new();
        while let Some(chunk) = response
            .chunk()
            .await
            .map_err(|cause| self.unreachable(cause))?
        {
            content.extend_from_slice(&chunk);
            if content.len() > MAX_RESPONSE_BYTES {
                return Err(self.garbled("it is longer than 256 MB"));
            }
        }
        Ok(content)
    }

    fn encode(&self, message: &impl Serialize) -> Answer<Vec<u8>> {
        protocol::encode(message).map_err(|cause| self.garbled(cause))
    }

    fn decode<T: DeserializeOwned>(&self, body: &[u8]) -> Answer<T> {
        // The parser quotes what it did not expect, which may be a key.
        protocol::decode(body).map_err(|cause| {
            self.garbled(
                cause
                    .to_string()
                    .split(['"', ':'])
                    .next()
                    .unwrap_or_default(),
            )
        })
    }

    fn unreachable(&self, cause: reqwest::Error) -> Failure {
        unreachable(&self.address, cause).into()
    }

    fn garbled(&self, cause: impl fmt::Display) -> Failure {
        let address = self.address.clone();
        let cause = format!("its answer is not one of Paimon's REST protocol: {cause}");
        Error::from(CatalogError::Failed { address, cause }).into()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}

fn address(options: &Options) -> Result<Url, CatalogError> {
    let expected = "the server's address, such as 'http://localhost:8181'";
    let uri = options.get("uri").ok_or(CatalogError::MissingOption {
        key: "uri",
        expected,
    })?;
    let scheme = if uri.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", uri.trim()))
        .ok()
        .filter(|url| {
            let is_bare = url.username().is_empty() && url.password().is_none();
            is_bare
                && url.query().or(url.fragment()).is_none()
                && matches!(url.scheme(), "http" | "https")
        });
    // The text is not repeated, since it may hold a password.
    let wrong = || format!("set 'uri' to {expected}, with no user, password or query");
    url.ok_or_else(|| CatalogError::Unsupported(wrong()))
}

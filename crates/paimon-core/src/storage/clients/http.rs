//! The HTTP beneath the clients: timeouts, retries, and errors that say what to do.
//!
//! A store's refusal may quote the request, token and all, so only its code and first line are kept.

use std::error::Error;
use std::fmt;
use std::iter::successors;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use async_trait::async_trait;
use http::StatusCode;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};

use super::Result;
use super::settings::Settings;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For an answer to begin, and then for each piece of it. A long download is no failure.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: usize = 10;
/// An endpoint that has never answered is more likely wrong than busy.
const FIRST_ATTEMPTS: u32 = 3;

/// Why a request failed, without anything secret.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Fault {
    #[error("no answer from {endpoint} ({cause}); check the endpoint and the network")]
    Unreachable { endpoint: String, cause: String },

    #[error("the store answered {status}{reason}{remedy}")]
    Refused {
        status: StatusCode,
        reason: String,
        remedy: String,
    },
}

impl Fault {
    /// The fault behind a client's error.
    pub(crate) fn behind(error: &(dyn Error + 'static)) -> Option<Self> {
        causes(error).find_map(|cause| cause.downcast_ref().cloned())
    }

    pub(crate) fn is_not_implemented(&self) -> bool {
        matches!(self, Self::Refused { status, reason, .. }
            if *status == StatusCode::NOT_IMPLEMENTED || reason.contains("NotImplemented"))
    }
}

type Rewrite = Arc<dyn Fn(&mut HttpRequest) + Send + Sync>;

#[derive(Clone)]
pub(super) struct Transport {
    client: reqwest::Client,
    rewrite: Option<Rewrite>,
    retries: usize,
    has_answered: Arc<AtomicBool>,
    failures: Arc<AtomicU32>,
}

impl Transport {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let connect = settings.duration("connection.establish.timeout")?;
        let silence = settings.duration("connection.timeout")?;
        let retries = settings.option(&["attempts.maximum"]);
        let retries = retries.map(|it| it.value.parse().map_err(|_| it.invalid("a whole number")));
        // Compression would hide the sizes of files, and a redirect would take the keys elsewhere.
        let client = reqwest::Client::builder()
            .user_agent(concat!("paimon-sql/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(connect.unwrap_or(CONNECT_TIMEOUT))
            .read_timeout(silence.unwrap_or(SILENCE_TIMEOUT))
            .redirect(reqwest::redirect::Policy::none())
            .http1_only()
            .no_gzip()
            .no_brotli()
            .no_zstd()
            .no_deflate();
        Ok(Self {
            client: client.build()?,
            rewrite: None,
            retries: retries.transpose()?.unwrap_or(RETRIES),
            has_answered: Arc::default(),
            failures: Arc::default(),
        })
    }

    pub(super) fn rewriting(
        self,
        rewrite: impl Fn(&mut HttpRequest) + Send + Sync + 'static,
    ) -> Self {
        let rewrite: Option<Rewrite> = Some(Arc::new(rewrite));
        Self { rewrite, ..self }
    }

    pub(super) fn retry(&self) -> RetryConfig {
        let backoff = BackoffConfig {
            max_backoff: Duration::from_secs(5),
            ..Default::default()
        };
        RetryConfig {
            backoff,
            max_retries: self.retries,
            ..Default::default()
        }
    }

    fn unreachable(&self, uri: &http::Uri, error: &HttpError) -> HttpError {
        let gives_up = !self.has_answered.load(Relaxed)
            && self.failures.fetch_add(1, Relaxed) + 1 >= FIRST_ATTEMPTS;
        let (scheme, host) = (uri.scheme_str().unwrap_or_default(), uri.authority());
        let fault = Fault::Unreachable {
            endpoint: format!("{scheme}://{}", host.map_or("", |host| host.as_str())),
            cause: causes(error)
                .last()
                .map(ToString::to_string)
                .unwrap_or_default(),
        };
        // That is the kind which `object_store` does not retry.
        let kind = if gives_up {
            HttpErrorKind::Unknown
        } else {
            error.kind()
        };
        HttpError::new(kind, fault)
    }
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, mut request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        if let Some(rewrite) = &self.rewrite {
            rewrite(&mut request);
        }
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let response = HttpService::call(&self.client, request).await;
        let response = response.map_err(|error| self.unreachable(&uri, &error))?;
        self.has_answered.store(true, Relaxed);
        let status = response.status();
        // A query may hold a token.
        tracing::trace!(%method, path = uri.path(), %status, "a store answered");
        if status.is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let reason = reason(
            &head.headers,
            &String::from_utf8_lossy(&body.bytes().await?),
        );
        let region = head.headers.get("x-amz-bucket-region");
        let remedy = match (status.as_u16(), region.and_then(|it| it.to_str().ok())) {
            (404, _) if reason.contains("NoSuchBucket") || reason.contains("ContainerNotFound") => {
                "; create the bucket, or correct its name".into()
            }
            (301 | 307 | 400, Some(region)) if status != 400 || reason.contains("Malformed") => {
                format!("; set 's3.region' to '{region}'")
            }
            (401 | 403, _) => "; check the keys, and what they are allowed to do".into(),
            (300..=303 | 307 | 308 | 405, _) => "; check the endpoint".into(),
            (400 | 501, _) if !reason.contains("RequestTimeout") => String::new(),
            // The client knows what these mean, and which of them to retry.
            _ => return Ok(HttpResponse::from_parts(head, reason.into())),
        };
        let fault = Fault::Refused {
            status,
            reason,
            remedy,
        };
        Err(HttpError::new(HttpErrorKind::Unknown, fault))
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

impl fmt::Debug for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

/// Such as ` (NoSuchKey: The key does not exist)`, or nothing.
fn reason(headers: &http::HeaderMap, body: &str) -> String {
    let element = |name: &str| {
        let (_, text) = body.split_once(&format!("<{name}>"))?;
        text.split(['<', '\n']).next()
    };
    // An answer to HEAD has no body.
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let code =
        element("Code").or_else(|| header("x-ms-error-code").or(header("x-minio-error-code")));
    match (code, element("Message")) {
        (Some(code), Some(message)) => format!(" ({code}: {})", message.trim_end_matches('.')),
        (Some(code), None) => format!(" ({code})"),
        (None, _) => String::new(),
    }
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    successors(Some(error), |&error| error.source())
}

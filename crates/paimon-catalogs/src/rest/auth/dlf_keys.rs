//! Where DLF's keys come from: the options, a file that another process renews, or the metadata
//! service of an ECS machine.

use std::time::Duration;

use chrono::DateTime;
use paimon_core::Result;
use paimon_core::catalog::CatalogError;
use paimon_format::Options;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::invalid;

const ECS_URL: &str = "http://100.100.100.200/latest/meta-data/Ram/security-credentials/";
/// Keys are loaded anew for this long before they expire, as in Java.
const RENEWAL_MILLIS: i64 = 3_600_000;
const ATTEMPTS: u32 = 3;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Keys {
    pub access_key_id: String,
    pub access_key_secret: String,
    pub security_token: Option<String>,
    expiration: Option<String>,
}

pub(super) enum KeySource {
    Fixed(Keys),
    Loaded(Loader, Mutex<Option<Keys>>),
}

pub(super) enum Loader {
    File(String),
    Ecs { url: String, role: Option<String> },
}

impl KeySource {
    pub(super) fn new(options: &Options) -> Result<Self> {
        const LOADER: &str = "dlf.token-loader";
        const PATH: &str = "dlf.token-path";
        let get = |key: &str| options.get(key).cloned();
        let require = |key, expected| get(key).ok_or(CatalogError::MissingOption { key, expected });
        let loader = match get(LOADER).as_deref() {
            None if get(PATH).is_none() => {
                return Ok(Self::Fixed(Keys {
                    access_key_id: require("dlf.access-key-id", "the id of an access key")?,
                    access_key_secret: require("dlf.access-key-secret", "the key's secret")?,
                    security_token: get("dlf.security-token"),
                    expiration: None,
                }));
            }
            None | Some("local_file") => Loader::File(require(PATH, "the file of the keys")?),
            Some("ecs") => Loader::Ecs {
                url: get("dlf.token-ecs-metadata-url").unwrap_or(ECS_URL.into()),
                role: get("dlf.token-ecs-role-name"),
            },
            Some(other) => return Err(invalid(LOADER, other, "'ecs' or 'local_file'")),
        };
        Ok(Self::Loaded(loader, Mutex::default()))
    }

    pub(super) async fn current(&self, now_millis: i64) -> Result<Keys> {
        let (loader, mut kept) = match self {
            Self::Fixed(keys) => return Ok(keys.clone()),
            Self::Loaded(loader, kept) => (loader, kept.lock().await),
        };
        match &*kept {
            Some(keys) if keys.outlast(now_millis + RENEWAL_MILLIS) => Ok(keys.clone()),
            _ => Ok(kept.insert(loader.load().await?).clone()),
        }
    }
}

impl Keys {
    fn outlast(&self, millis: i64) -> bool {
        self.expiration.as_ref().is_none_or(|text| {
            DateTime::parse_from_rfc3339(text).is_ok_and(|end| end.timestamp_millis() > millis)
        })
    }
}

impl Loader {
    /// Tries again, since a file may be read while it is rewritten.
    async fn load(&self) -> Result<Keys> {
        let mut result = self.load_once().await;
        for attempt in 1..ATTEMPTS {
            if result.is_err() {
                tokio::time::sleep(Duration::from_millis(200) * attempt).await;
                result = self.load_once().await;
            }
        }
        let (Self::File(place) | Self::Ecs { url: place, .. }) = self;
        let failed = |cause| {
            CatalogError::Unsupported(format!("cannot load DLF's keys from {place}: {cause}"))
        };
        Ok(result.map_err(failed)?)
    }

    async fn load_once(&self) -> Result<Keys, Box<dyn std::error::Error + Send + Sync>> {
        let json = match self {
            Self::File(path) => tokio::fs::read_to_string(path).await?,
            Self::Ecs { url, role } => {
                let http = reqwest::Client::builder().no_proxy();
                let http = http.timeout(Duration::from_secs(3)).build()?;
                let role = match role {
                    Some(role) => role.clone(),
                    None => fetch(&http, url).await?,
                };
                fetch(&http, &format!("{url}{}", role.trim())).await?
            }
        };
        // The parser's own message could quote a key.
        let expected = "expected JSON with AccessKeyId and AccessKeySecret";
        Ok(serde_json::from_str(&json).map_err(|_| expected)?)
    }
}

async fn fetch(http: &reqwest::Client, url: &str) -> reqwest::Result<String> {
    http.get(url).send().await?.error_for_status()?.text().await
}

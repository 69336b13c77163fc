//! Finds a metalake's Paimon catalogs, and the options that open the catalog behind each.

use http::{Method, StatusCode};
use paimon_core::Result;
use paimon_core::catalog::CatalogError;
use paimon_format::Options;
use serde::Deserialize;

use super::client::Client;

const PROVIDER: &str = "lakehouse-paimon";

/// Gravitino's names of catalog options, and Paimon's.
const NAMES: [(&str, &str); 18] = [
    ("catalog-backend", "metastore"),
    ("warehouse", "warehouse"),
    ("uri", "uri"),
    ("jdbc-user", "jdbc.user"),
    ("jdbc-password", "jdbc.password"),
    ("s3-endpoint", "s3.endpoint"),
    ("s3-access-key-id", "s3.access-key"),
    ("s3-secret-access-key", "s3.secret-key"),
    ("oss-endpoint", "fs.oss.endpoint"),
    ("oss-access-key-id", "fs.oss.accessKeyId"),
    ("oss-secret-access-key", "fs.oss.accessKeySecret"),
    ("token-provider", "token.provider"),
    ("token", "token"),
    ("dlf-access-key-id", "dlf.access-key-id"),
    ("dlf-access-key-secret", "dlf.access-key-secret"),
    ("dlf-security-token", "dlf.security-token"),
    ("dlf-token-path", "dlf.token-path"),
    ("dlf-token-loader", "dlf.token-loader"),
];

/// Those that don't expire.
const CREDENTIALS: [&str; 3] = ["jdbc-user-password", "s3-secret-key", "oss-secret-key"];

#[derive(Deserialize)]
struct Description {
    name: String,
    provider: String,
    #[serde(default)]
    properties: Options,
}

#[derive(Deserialize)]
struct One {
    catalog: Description,
}

#[derive(Deserialize)]
struct All {
    catalogs: Vec<Description>,
}

#[derive(Deserialize)]
struct Credentials {
    credentials: Vec<Credential>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Credential {
    credential_type: String,
    credential_info: Options,
}

/// The names of the Paimon catalogs in the metalake that the options name.
pub async fn catalogs_of_metalake(options: &Options) -> Result<Vec<String>> {
    let client = Client::new(options)?;
    let request = client
        .request(Method::GET, &["catalogs"])
        .query("details", true);
    let All { catalogs } = request.promptly().send().await?;
    let paimon = catalogs
        .into_iter()
        .filter(|catalog| catalog.provider == PROVIDER);
    Ok(paimon.map(|catalog| catalog.name).collect())
}

/// `given` options that are not about Gravitino itself override the server's.
pub(super) async fn options(client: &Client, name: &str, given: &Options) -> Result<Options> {
    let One { catalog } = client
        .request(Method::GET, &["catalogs", name])
        .promptly()
        .send()
        .await?;
    let Description {
        provider,
        mut properties,
        ..
    } = catalog;
    // The server hides secrets from a catalog's properties. An older one has no such route.
    let withheld = [
        StatusCode::NOT_FOUND,
        StatusCode::FORBIDDEN,
        StatusCode::METHOD_NOT_ALLOWED,
    ];
    let request = client.request(Method::GET, &["objects", "catalog", name, "credentials"]);
    let vended = request.send_unless::<Credentials>(&withheld).await?;
    for credential in vended.into_iter().flat_map(|vended| vended.credentials) {
        if CREDENTIALS.contains(&credential.credential_type.as_str()) {
            properties.extend((*credential.credential_info).clone());
        }
    }
    let renamed = NAMES
        .iter()
        .filter_map(|(theirs, ours)| Some((*ours, properties.get(*theirs)?)));
    let bypassed = properties.iter();
    let bypassed =
        bypassed.filter_map(|(key, value)| Some((key.strip_prefix("flink.bypass.")?, value)));
    let own = given
        .iter()
        .map(|(key, value)| (key.as_str(), value))
        .filter(|(key, _)| {
            !["metastore", "uri", "metalake", "catalog"].contains(key)
                && !key.starts_with("gravitino.")
        });
    // A session always gives its first catalog a warehouse, but the server's is the one that holds.
    let own = own.filter(|(key, _)| *key != "warehouse");
    let mut options = Options::from_iter(bypassed.chain(renamed).chain(own));
    options
        .entry("metastore".into())
        .or_insert("filesystem".into())
        .make_ascii_lowercase();
    if provider != PROVIDER || options["metastore"] == "gravitino" {
        let reason =
            format!("Gravitino's catalog `{name}` is not a Paimon catalog; choose another");
        return Err(CatalogError::Unsupported(reason).into());
    }
    Ok(options)
}

//! Google Cloud Storage, by the options of Hadoop's connector.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder};
use paimon_format::Options;

use super::http::Transport;
use super::settings::{Settings, Variables};
use super::{Result, SetupError, check_bucket};

const KEY_FILE: &str = "auth.service.account.json.keyfile";
const LOGIN_FILE: &str = ".config/gcloud/application_default_credentials.json";
const TYPES: &str =
    "SERVICE_ACCOUNT_JSON_KEYFILE, APPLICATION_DEFAULT, COMPUTE_ENGINE or UNAUTHENTICATED";
const NO_CREDENTIALS: &str = "set the catalog option 'fs.gs.auth.service.account.json.keyfile', \
    or GOOGLE_APPLICATION_CREDENTIALS, or 'fs.gs.auth.type' to APPLICATION_DEFAULT, \
    COMPUTE_ENGINE or UNAUTHENTICATED";

pub(super) fn builder(
    bucket: &str,
    options: &Options,
    variables: Variables,
) -> Result<GoogleCloudStorageBuilder> {
    check_bucket(bucket, "gs://bucket/path")?;
    let settings = Settings::new(&["gs."], options, variables, |_| None).shown_as("fs.gs.");
    settings.refuse_all_but(&[])?;
    let transport = Transport::new(&settings)?;
    let mut builder = GoogleCloudStorageBuilder::new()
        .with_bucket_name(bucket)
        .with_retry(transport.retry())
        .with_http_connector(transport);
    if let Some(root) = settings.either(&["storage.root.url"], &["STORAGE_EMULATOR_HOST"]) {
        builder = builder.with_base_url(root.endpoint(true)?.as_str().trim_end_matches('/'));
    }
    let file = settings.either(&[KEY_FILE], &["GOOGLE_APPLICATION_CREDENTIALS"]);
    let file = file.map(|it| it.value);
    let file = match settings.option(&["auth.type"]) {
        None => file,
        Some(it) if it.mentions("jsonkeyfile") => file,
        Some(it) if it.mentions("applicationdefault") => {
            let home = settings.variable(&["HOME"]);
            file.or(home.map(|home| format!("{}/{LOGIN_FILE}", home.value)))
        }
        Some(it) if it.mentions("computeengine") => return Ok(builder),
        Some(it) if it.mentions("unauthenticated") => {
            let bearer = String::new();
            let none = Arc::new(StaticCredentialProvider::new(GcpCredential { bearer }));
            return Ok(builder.with_credentials(none).with_skip_signature(true));
        }
        Some(it) => return Err(it.invalid(TYPES)),
    };
    let file = file.ok_or(SetupError::NoCredentials(NO_CREDENTIALS))?;
    Ok(builder.with_application_credentials(file))
}

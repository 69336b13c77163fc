//! Aliyun OSS, through its interface for S3's clients.
//!
//! It wants the bucket in the host's name, and has a header of its own against replacing a file.

use std::sync::Arc;

use http::header::{AUTHORIZATION, IF_NONE_MATCH};
use http::{HeaderValue, Method};
use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AwsAuthorizer, AwsCredential};
use object_store::client::HttpRequest;
use paimon_format::Options;

use super::http::Transport;
use super::settings::{Setting, Settings, Variables, endpoint, of_bucket};
use super::{Result, SetupError, check_bucket, s3};

const FORM: &str = "oss://bucket/path, oss://bucket.endpoint/path or oss://endpoint/bucket/path";
const NO_CREDENTIALS: &str = "set the catalog options 'fs.oss.accessKeyId' and \
    'fs.oss.accessKeySecret', or OSS_ACCESS_KEY_ID and OSS_ACCESS_KEY_SECRET";
const KEY_VARIABLES: [&[&str]; 3] = [
    &["OSS_ACCESS_KEY_ID", "ALIBABA_CLOUD_ACCESS_KEY_ID"],
    &["OSS_ACCESS_KEY_SECRET", "ALIBABA_CLOUD_ACCESS_KEY_SECRET"],
    &["OSS_SESSION_TOKEN", "ALIBABA_CLOUD_SECURITY_TOKEN"],
];

/// Whether a URI's authority is an endpoint alone. A bucket's name has neither dots nor colons.
pub(crate) fn is_endpoint(authority: &str) -> bool {
    match authority.split_once('.') {
        Some((_, rest)) if rest.starts_with("oss-") => false,
        _ => authority.contains(['.', ':']),
    }
}

pub(super) fn builder(
    place: &str,
    options: &Options,
    variables: Variables,
) -> Result<AmazonS3Builder> {
    let (host, bucket) = match (place.split_once('/'), place.split_once('.')) {
        (Some((host, bucket)), _) | (None, Some((bucket, host))) => (Some(host), bucket),
        (None, None) => (None, place),
    };
    check_bucket(bucket, FORM)?;
    let settings = Settings::new(&["oss."], options, variables, |it| of_bucket(it, bucket));
    let settings = settings.shown_as("fs.oss.");
    settings.refuse_all_but(&[])?;
    let secure = settings.flag("connection.secure.enabled")?.unwrap_or(true);
    let configured = settings.either(&["endpoint"], &["OSS_ENDPOINT"]);
    let configured = configured.map(|it| it.endpoint(secure)).transpose()?;
    let endpoint = match (host, configured) {
        (Some(host), Some(url)) if url.authority() == host => url,
        (Some(host), _) => endpoint(host, secure).ok_or(SetupError::Address(FORM))?,
        (None, url) => url.ok_or_else(|| settings.missing("endpoint"))?,
    };
    let region = settings.either(&["region"], &["OSS_REGION"]);
    let region = region
        .map(Setting::printable)
        .transpose()?
        .unwrap_or_else(|| {
            let label = endpoint
                .authority()
                .split(['.', ':'])
                .next()
                .unwrap_or_default();
            label
                .trim_start_matches("oss-")
                .trim_end_matches("-internal")
                .into()
        });
    let keys = s3::keys(&settings, ["accessKeyId", "accessKeySecret"], KEY_VARIABLES)?;
    let keys = keys.ok_or(SetupError::NoCredentials(NO_CREDENTIALS))?;
    let provider = StaticCredentialProvider::new(AwsCredential {
        key_id: keys.key_id.clone(),
        secret_key: keys.secret_key.clone(),
        token: keys.token.clone(),
    });
    let scope = region.clone();
    let transport = Transport::new(&settings)?;
    let transport = transport.rewriting(move |request| forbid_overwrite(request, &keys, &scope));
    let path_style = settings.flag("sld.enabled")?.unwrap_or(false);
    let builder = s3::addressed(bucket, endpoint, path_style, transport);
    Ok(builder
        .with_region(region)
        .with_credentials(Arc::new(provider)))
}

/// Turns S3's condition, which OSS rejects, into its own, and signs the request again.
fn forbid_overwrite(request: &mut HttpRequest, keys: &AwsCredential, region: &str) {
    if request.method() != Method::PUT || request.headers_mut().remove(IF_NONE_MATCH).is_none() {
        return;
    }
    let headers = request.headers_mut();
    headers.remove(AUTHORIZATION);
    headers.insert("x-oss-forbid-overwrite", HeaderValue::from_static("true"));
    let hex = headers
        .get("x-amz-content-sha256")
        .map(HeaderValue::as_bytes);
    let byte = |digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let digest: Option<Vec<u8>> = hex.and_then(|hex| hex.chunks(2).map(byte).collect());
    AwsAuthorizer::new(keys, "s3", region).authorize(request, digest.as_deref());
}

//! The two signatures of Aliyun's Data Lake Formation: its own, and that of Aliyun's OpenAPI.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::{DateTime, Utc};
use itertools::Itertools;
use md5::{Digest, Md5};
use paimon_core::catalog::CatalogError;
use paimon_core::{Environment, Result};
use paimon_format::Options;
use percent_encoding::percent_decode_str;
use regex::Regex;
use ring::{digest, hmac};

use super::dlf_keys::{KeySource, Keys};
use super::{Headers, Request, invalid};
use crate::rest::client::escape;

const JSON: &str = "application/json";

pub(in crate::rest) struct Dlf {
    keys: KeySource,
    algorithm: Algorithm,
}

enum Algorithm {
    Default { region: String },
    OpenApi,
}

impl Dlf {
    pub(super) fn new(options: &Options, host: &str) -> Result<Self> {
        const ALGORITHM: &str = "dlf.signing-algorithm";
        let algorithm = match options.get(ALGORITHM).map(String::as_str) {
            Some("openapi") => Algorithm::OpenApi,
            None if host.contains("dlfnext") => Algorithm::OpenApi,
            None | Some("default") => {
                let region = options.get("dlf.region").cloned();
                let region = region.or_else(|| region_in(host));
                let (key, expected) = ("dlf.region", "a region such as 'cn-hangzhou'");
                let region = region.ok_or(CatalogError::MissingOption { key, expected })?;
                Algorithm::Default { region }
            }
            Some(other) => return Err(invalid(ALGORITHM, other, "'default' or 'openapi'")),
        };
        let keys = KeySource::new(options)?;
        Ok(Self { keys, algorithm })
    }

    pub(super) async fn sign(
        &self,
        environment: &Environment,
        request: &Request<'_>,
    ) -> Result<Headers> {
        let keys = self.keys.current(environment.now_millis()).await?;
        let now = DateTime::from_timestamp_millis(environment.now_millis()).unwrap_or_default();
        let mut headers = Headers::new();
        if !request.body.is_empty() {
            let hash = BASE64_STANDARD.encode(Md5::digest(request.body));
            headers.extend([("content-md5", hash), ("content-type", JSON.into())]);
        }
        let signature = match &self.algorithm {
            Algorithm::Default { region } => {
                sign_default(request, &keys, now, region, &mut headers)
            }
            Algorithm::OpenApi => {
                headers.push(("x-acs-signature-nonce", environment.new_uuid().to_string()));
                sign_open_api(request, &keys, now, &mut headers)
            }
        };
        headers.push(("authorization", signature));
        Ok(headers)
    }
}

fn region_in(host: &str) -> Option<String> {
    let pattern = Regex::new(r"(?:pre-)?([a-z]+-[a-z]+(?:-\d+)?)").ok()?;
    Some(pattern.captures(host)?.get(1)?.as_str().into())
}

fn sign_default(
    request: &Request<'_>,
    keys: &Keys,
    now: DateTime<Utc>,
    region: &str,
    headers: &mut Headers,
) -> String {
    const ALGORITHM: &str = "DLF4-HMAC-SHA256";
    const PAYLOAD: &str = "UNSIGNED-PAYLOAD";
    let time = now.format("%Y%m%dT%H%M%SZ").to_string();
    headers.extend([
        ("x-dlf-content-sha256", PAYLOAD.into()),
        ("x-dlf-date", time.clone()),
        ("x-dlf-version", "v1".into()),
    ]);
    headers.extend(
        keys.security_token
            .clone()
            .map(|it| ("x-dlf-security-token", it)),
    );
    let (method, path) = (request.method, request.path);
    let (query, lines) = (sorted_query(request, escape), header_lines(headers, ""));
    let canonical = format!("{method}\n{path}\n{query}\n{lines}{PAYLOAD}");

    let day = now.format("%Y%m%d").to_string();
    let scope = [day.as_str(), region, "DlfNext", "aliyun_v4_request"];
    let hash = hex(digest::digest(&digest::SHA256, canonical.as_bytes()).as_ref());
    let text = format!("{ALGORITHM}\n{time}\n{}\n{hash}", scope.join("/"));
    // Each part of the scope, and at last the text, is signed with the signature before it.
    let secret = format!("aliyun_v4{}", keys.access_key_secret).into_bytes();
    let parts = scope.into_iter().chain([text.as_str()]);
    let signature = parts.fold(secret, |key, part| mac(hmac::HMAC_SHA256, &key, part));
    let (id, scope) = (&keys.access_key_id, scope.join("/"));
    format!(
        "{ALGORITHM} Credential={id}/{scope},Signature={}",
        hex(&signature)
    )
}

fn sign_open_api(
    request: &Request<'_>,
    keys: &Keys,
    now: DateTime<Utc>,
    headers: &mut Headers,
) -> String {
    headers.extend([
        ("accept", JSON.into()),
        ("date", now.format("%a, %d %b %Y %H:%M:%S GMT").to_string()),
        ("x-acs-signature-method", "HMAC-SHA1".into()),
        ("x-acs-signature-version", "1.0".into()),
        ("x-acs-version", "2026-01-18".into()),
    ]);
    headers.extend(
        keys.security_token
            .clone()
            .map(|it| ("x-acs-security-token", it)),
    );
    let standard = ["accept", "content-md5", "content-type", "date"].map(|name| {
        let found = headers.iter().find(|(other, _)| *other == name);
        found.map_or("", |(_, value)| value.as_str())
    });
    let path = request.path.replace('+', " ");
    let mut resource = percent_decode_str(&path).decode_utf8_lossy().into_owned();
    if !request.query.is_empty() {
        resource = format!("{resource}?{}", sorted_query(request, str::to_owned));
    }
    let (standard, own) = (standard.join("\n"), header_lines(headers, "x-acs-"));
    let text = format!("{}\n{standard}\n{own}{resource}", request.method);
    let secret = keys.access_key_secret.as_bytes();
    let signature = mac(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, secret, &text);
    format!(
        "acs {}:{}",
        keys.access_key_id,
        BASE64_STANDARD.encode(signature)
    )
}

fn sorted_query(request: &Request<'_>, spell: fn(&str) -> String) -> String {
    let mut pairs = request
        .query
        .iter()
        .sorted()
        .map(|(key, value)| match *value {
            "" => (*key).to_owned(),
            value => format!("{key}={}", spell(value)),
        });
    pairs.join("&")
}

fn header_lines(headers: &Headers, prefix: &str) -> String {
    let signed = headers.iter().filter(|(name, _)| name.starts_with(prefix));
    let mut lines = signed
        .sorted()
        .map(|(name, value)| format!("{name}:{}\n", value.trim()));
    lines.join("")
}

fn mac(algorithm: hmac::Algorithm, key: &[u8], text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(algorithm, key), text.as_bytes())
        .as_ref()
        .into()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).join("")
}

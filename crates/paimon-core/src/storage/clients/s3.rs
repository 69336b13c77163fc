//! Amazon S3, and the stores that speak its protocol.

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use paimon_format::Options;
use url::Url;

use super::http::Transport;
use super::settings::{Setting, Settings, Variables, of_bucket};
use super::{Result, SetupError, check_bucket};

const ALGORITHM: [&str; 2] = ["encryption.algorithm", "server-side-encryption-algorithm"];
const KMS_KEY: [&str; 2] = ["encryption.key", "server-side-encryption.key"];
const NO_CREDENTIALS: &str = "set the catalog options 's3.access-key' and 's3.secret-key', or \
    AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or 's3.aws.credentials.provider' to 'anonymous' \
    or 'instance'";

pub(super) fn builder(
    bucket: &str,
    options: &Options,
    variables: Variables,
) -> Result<AmazonS3Builder> {
    check_bucket(bucket, "s3://bucket/path")?;
    let prefixes = ["s3.", "s3a."];
    let settings = Settings::new(&prefixes, options, variables, |it| of_bucket(it, bucket));
    settings.refuse_all_but(&[ALGORITHM, KMS_KEY].concat())?;
    let secure = settings.flag("connection.ssl.enabled")?.unwrap_or(true);
    let endpoint = settings.either(&["endpoint"], &["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
    let endpoint = endpoint.map(|it| it.endpoint(secure)).transpose()?;
    let region = region(&settings, endpoint.as_ref())?;
    let endpoint = match endpoint {
        Some(endpoint) => endpoint,
        None => {
            let country = if region.starts_with("cn-") { ".cn" } else { "" };
            let host = format!("s3.{region}.amazonaws.com{country}");
            super::settings::endpoint(&host, secure).ok_or_else(|| settings.missing("endpoint"))?
        }
    };
    // Few who run a server of their own give it a name for each bucket.
    let is_private = endpoint.port().is_some() || !endpoint.authority().contains('.');
    let path_style = settings.flag("path.style.access")?;
    let path_style = path_style.unwrap_or(is_private || bucket.contains('.'));
    let builder = addressed(bucket, endpoint, path_style, Transport::new(&settings)?)
        .with_region(region)
        .with_request_payer(settings.flag("requester.pays.enabled")?.unwrap_or(false));
    with_credentials(with_encryption(builder, &settings)?, &settings)
}

pub(super) fn addressed(
    bucket: &str,
    mut endpoint: Url,
    path_style: bool,
    transport: Transport,
) -> AmazonS3Builder {
    let host = endpoint.domain().filter(|_| !path_style);
    let host = host.map(|domain| format!("{bucket}.{domain}"));
    let is_hosted = host.is_some_and(|host| endpoint.set_host(Some(&host)).is_ok());
    AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_endpoint(endpoint.as_str().trim_end_matches('/'))
        .with_virtual_hosted_style_request(is_hosted)
        .with_retry(transport.retry())
        .with_http_connector(transport)
}

/// The keys in the options, or else those in three variables. The two are never mixed.
pub(super) fn keys(
    settings: &Settings,
    [id, secret]: [&str; 2],
    variables: [&[&str]; 3],
) -> Result<Option<AwsCredential>> {
    let in_options = [
        settings.option(&["access-key", "accessKeyId"]),
        settings.option(&["secret-key", "accessKeySecret", "secret-access-key"]),
        settings.option(&["session-token", "securityToken"]),
    ];
    let found = match in_options {
        [None, None, None] => variables.map(|names| settings.variable(names)),
        found => found,
    };
    match found {
        [None, None, None] => Ok(None),
        [None, ..] => Err(settings.missing(id)),
        [_, None, _] => Err(settings.missing(secret)),
        [Some(id), Some(secret), token] => Ok(Some(AwsCredential {
            key_id: id.printable()?,
            secret_key: secret.value,
            token: token.map(Setting::printable).transpose()?,
        })),
    }
}

pub(super) fn with_keys(builder: AmazonS3Builder, keys: AwsCredential) -> AmazonS3Builder {
    let provider = object_store::StaticCredentialProvider::new(keys);
    builder.with_credentials(std::sync::Arc::new(provider))
}

fn with_credentials(builder: AmazonS3Builder, settings: &Settings) -> Result<AmazonS3Builder> {
    let provider = settings.option(&["aws.credentials.provider"]);
    let chosen = |word| provider.as_ref().is_some_and(|it| it.mentions(word));
    let is_instance = chosen("instance") || chosen("container");
    // Hadoop takes a list, in which keys come first. A single choice overrules the environment.
    let is_single = provider.as_ref().is_some_and(|it| !it.value.contains(','));
    let variables: [&[&str]; 3] = match is_single && (is_instance || chosen("anonymous")) {
        true => [&[]; 3],
        false => [
            &["AWS_ACCESS_KEY_ID"],
            &["AWS_SECRET_ACCESS_KEY"],
            &["AWS_SESSION_TOKEN"],
        ],
    };
    if let Some(keys) = keys(settings, ["access-key", "secret-key"], variables)? {
        return Ok(with_keys(builder, keys));
    }
    let from_variables = |builder: AmazonS3Builder, pairs: &[(Key, &str)]| {
        pairs.iter().fold(builder, |builder, (key, name)| {
            match settings.variable(&[name]) {
                Some(setting) => builder.with_config(*key, setting.value),
                None => builder,
            }
        })
    };
    let role = [
        (Key::WebIdentityTokenFile, "AWS_WEB_IDENTITY_TOKEN_FILE"),
        (Key::RoleArn, "AWS_ROLE_ARN"),
    ];
    let container = [
        (
            Key::ContainerCredentialsRelativeUri,
            "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI",
        ),
        (
            Key::ContainerCredentialsFullUri,
            "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        ),
        (
            Key::ContainerAuthorizationTokenFile,
            "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
        ),
    ];
    if is_instance {
        Ok(from_variables(builder, &container))
    } else if chosen("anonymous") {
        let (key_id, secret_key, token) = Default::default();
        let none = AwsCredential {
            key_id,
            secret_key,
            token,
        };
        Ok(with_keys(builder, none).with_skip_signature(true))
    } else if role
        .iter()
        .all(|(_, name)| settings.variable(&[name]).is_some())
    {
        Ok(from_variables(builder, &role))
    } else {
        Err(SetupError::NoCredentials(NO_CREDENTIALS))
    }
}

fn with_encryption(builder: AmazonS3Builder, settings: &Settings) -> Result<AmazonS3Builder> {
    let key = settings
        .option(&KMS_KEY)
        .map(Setting::printable)
        .transpose()?;
    let algorithm = match (settings.option(&ALGORITHM), key) {
        (None, None) => return Ok(builder),
        (None, Some(_)) => return Err(settings.missing(ALGORITHM[0])),
        (Some(it), Some(key)) if it.value == "SSE-KMS" => {
            return Ok(builder.with_sse_kms_encryption(key));
        }
        (Some(it), None) if it.value == "SSE-KMS" => "aws:kms",
        (Some(it), None) if it.value == "AES256" => "AES256",
        (Some(it), _) => return Err(it.invalid("AES256, or SSE-KMS with or without a key")),
    };
    Ok(builder.with_config("aws_server_side_encryption".parse()?, algorithm))
}

fn region(settings: &Settings, endpoint: Option<&Url>) -> Result<String> {
    // As in `s3.eu-west-1.amazonaws.com`.
    let in_host = || {
        let (service, _) = endpoint?.domain()?.split_once(".amazonaws.com")?;
        let label = service.trim_end_matches(".vpce").rsplit('.').next()?;
        let label = label.trim_start_matches("s3-");
        (label.matches('-').count() >= 2).then(|| label.to_owned())
    };
    let setting = match (settings.option(&["region", "endpoint.region"]), in_host()) {
        (None, Some(region)) => return Ok(region),
        (option, _) => option.or_else(|| settings.variable(&["AWS_REGION", "AWS_DEFAULT_REGION"])),
    };
    match setting {
        Some(it) if check_bucket(&it.value, "").is_err() => Err(it.invalid("a region's name")),
        Some(it) => Ok(it.value),
        None => Ok("us-east-1".into()),
    }
}

//! Azure Storage, through its interface for blobs, by the options of Hadoop's driver.

use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use paimon_format::Options;

use super::http::Transport;
use super::settings::{Settings, Variables};
use super::{Result, SetupError, check_bucket};

const FORM: &str = "abfs://container@account.dfs.core.windows.net/path";
/// A URI alone may send tokens to these, and no further.
const CLOUDS: [&str; 4] = [
    "core.windows.net",
    "core.chinacloudapi.cn",
    "core.usgovcloudapi.net",
    "fabric.microsoft.com",
];
const NO_CREDENTIALS: &str = "set the catalog option 'fs.azure.account.key' or \
    'fs.azure.sas.fixed.token', or AZURE_STORAGE_ACCOUNT_KEY, or those of an OAuth client, or \
    'fs.azure.account.oauth.provider.type' to 'MsiTokenProvider'";

pub(super) fn builder(
    authority: &str,
    options: &Options,
    variables: Variables,
) -> Result<MicrosoftAzureBuilder> {
    let (container, host) = authority.split_once('@').ok_or(SetupError::Address(FORM))?;
    let (account, domain) = host.split_once('.').unwrap_or((host, ""));
    let cloud = domain.split_once('.').map_or("", |(_, cloud)| cloud);
    check_bucket(container, FORM)?;
    check_bucket(account, FORM)?;
    let suffixes = ["dfs", "blob"].map(|service| format!(".{account}.{service}.{cloud}"));
    let settings = Settings::new(&["azure."], options, variables, |name| {
        suffixes
            .iter()
            .find_map(|it| name.strip_suffix(it.as_str()))
    });
    let settings = settings.shown_as("fs.azure.");
    settings.refuse_all_but(&[])?;
    let endpoint = match settings.either(&["endpoint"], &["AZURE_STORAGE_ENDPOINT"]) {
        Some(endpoint) => endpoint.endpoint(true)?.into(),
        None if CLOUDS.contains(&cloud) => format!("https://{account}.blob.{cloud}"),
        None => return Err(SetupError::Address(FORM)),
    };
    let transport = Transport::new(&settings)?;
    let builder = MicrosoftAzureBuilder::new()
        .with_account(account)
        .with_container_name(container)
        .with_endpoint(endpoint)
        .with_retry(transport.retry())
        .with_http_connector(transport);
    let credentials = match in_options(&settings)? {
        Some(credentials) => credentials,
        None => in_variables(&settings).ok_or(SetupError::NoCredentials(NO_CREDENTIALS))?,
    };
    let set = |builder: MicrosoftAzureBuilder, (key, value)| builder.with_config(key, value);
    Ok(credentials.into_iter().fold(builder, set))
}

/// All that one way of signing in needs. With less, the client would turn to a managed identity.
type Credentials = Vec<(AzureConfigKey, String)>;

fn in_options(settings: &Settings) -> Result<Option<Credentials>> {
    use AzureConfigKey::*;
    let option = |name| settings.option(&[name]);
    let client = option("account.oauth2.client.id").map(|id| (ClientId, id.value));
    if let Some(key) = option("account.key") {
        return Ok(Some(vec![(AccessKey, key.value)]));
    }
    if let Some(token) = option("sas.fixed.token") {
        return Ok(Some(vec![(SasKey, token.printable()?)]));
    }
    if option("account.oauth.provider.type").is_some_and(|it| it.mentions("msi")) {
        return Ok(Some(Vec::from_iter(client)));
    }
    let Some(client) = client else {
        return Ok(None);
    };
    let required = |name| option(name).ok_or_else(|| settings.missing(name));
    let secret = required("account.oauth2.client.secret")?;
    let endpoint = required("account.oauth2.client.endpoint")?;
    let url = endpoint.endpoint(true)?;
    let tenant = url.path().split('/').find(|part| !part.is_empty());
    let tenant =
        tenant.ok_or_else(|| endpoint.invalid("a URL whose path starts with the tenant"))?;
    Ok(Some(vec![
        client,
        (ClientSecret, secret.value),
        (AuthorityId, tenant.into()),
        (AuthorityHost, url.origin().ascii_serialization()),
    ]))
}

fn in_variables(settings: &Settings) -> Option<Credentials> {
    use AzureConfigKey::*;
    let (client, tenant) = (
        (ClientId, "AZURE_CLIENT_ID"),
        (AuthorityId, "AZURE_TENANT_ID"),
    );
    let ways: [&[_]; 5] = [
        &[(AccessKey, "AZURE_STORAGE_ACCOUNT_KEY")],
        &[(AccessKey, "AZURE_STORAGE_KEY")],
        &[(SasKey, "AZURE_STORAGE_SAS_TOKEN")],
        &[client, tenant, (ClientSecret, "AZURE_CLIENT_SECRET")],
        &[
            client,
            tenant,
            (FederatedTokenFile, "AZURE_FEDERATED_TOKEN_FILE"),
        ],
    ];
    let read =
        |&(key, name): &(AzureConfigKey, &str)| Some((key, settings.variable(&[name])?.value));
    ways.iter().find_map(|way| way.iter().map(read).collect())
}

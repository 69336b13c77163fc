//! A Hive catalog's options, over those of its `hive-site.xml`.

use std::path::Path;

use paimon_core::Result;
use paimon_core::catalog::CatalogError;
use paimon_format::Options;
use serde::Deserialize;
use url::Url;

const DEFAULT_PORT: u16 = 9083;

/// Each asks for a transport or a client that we don't have.
const UNSUPPORTED: [&str; 5] = [
    "hive.metastore.sasl.enabled",
    "hive.metastore.use.SSL",
    "hive.metastore.thrift.framed.transport.enabled",
    "hive.metastore.thrift.compact.protocol.enabled",
    "case-sensitive",
];

#[derive(Debug)]
pub(super) struct Settings {
    pub servers: Vec<String>,
    pub user: String,
    pub warehouse: Option<String>,
    /// Whether folders are named in parameters, which the metastore does not try to reach.
    pub location_in_properties: bool,
    pub makes_external_tables: bool,
    pub syncs_all_properties: bool,
    pub alters_partitions: bool,
    pub skips_statistics: bool,
    pub shows_plain_tables: bool,
}

#[derive(Deserialize)]
struct Site {
    #[serde(default)]
    property: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    #[serde(default)]
    value: String,
}

impl Settings {
    pub(super) fn of(options: &Options) -> Result<Self> {
        let mut all = match options.get("hive-conf-dir") {
            Some(folder) => read_site(&Path::new(folder).join("hive-site.xml"))?,
            None => Options::default(),
        };
        all.extend((**options).clone());
        let flag = |key, default| Result::<bool>::Ok(all.read_key(key)?.unwrap_or(default));
        for key in UNSUPPORTED {
            if flag(key, false)? {
                let (key, value) = (key.into(), "true".into());
                return Err(CatalogError::UnsupportedOption { key, value }.into());
            }
        }
        let either = |ours: &str, hives: &str| all.get(ours).or(all.get(hives));
        let uris = either("uri", "hive.metastore.uris");
        let servers = uris.and_then(|uris| uris.split(',').map(server).collect());
        let expected = "thrift://HOST:PORT, or several with commas between them";
        let users = ["HADOOP_USER_NAME", "USER", "USERNAME"].map(std::env::var);
        let table_type = all.get("table.type");
        Ok(Self {
            servers: servers.ok_or(CatalogError::InvalidAddress { expected })?,
            user: users
                .into_iter()
                .flatten()
                .next()
                .unwrap_or("paimon".into()),
            warehouse: either("warehouse", "hive.metastore.warehouse.dir").cloned(),
            location_in_properties: flag("location-in-properties", false)?,
            makes_external_tables: table_type.is_some_and(|it| it.eq_ignore_ascii_case("external")),
            syncs_all_properties: flag("sync-all-properties", true)?,
            alters_partitions: flag("alter-table-cascade", true)?,
            skips_statistics: flag("hive.skip-update-stats", false)?,
            shows_plain_tables: flag("format-table.enabled", true)?,
        })
    }
}

fn server(uri: &str) -> Option<String> {
    let url = Url::parse(uri.trim())
        .ok()
        .filter(|url| url.scheme() == "thrift")?;
    Some(format!(
        "{}:{}",
        url.host_str()?,
        url.port().unwrap_or(DEFAULT_PORT)
    ))
}

fn read_site(file: &Path) -> Result<Options> {
    let unreadable = |cause: String| {
        let file = file.display();
        CatalogError::Unsupported(format!(
            "cannot read {file}: {cause}; check 'hive-conf-dir'"
        ))
    };
    let text = std::fs::read_to_string(file).map_err(|cause| unreadable(cause.to_string()))?;
    let site: Site =
        quick_xml::de::from_str(&text).map_err(|cause| unreadable(cause.to_string()))?;
    let properties = site.property.iter();
    Ok(properties
        .map(|it| (it.name.trim(), it.value.trim()))
        .collect())
}

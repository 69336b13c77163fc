//! HDFS, through a client that speaks its protocol with no JVM.

use hdfs_native::ClientBuilder;
use hdfs_native_object_store::HdfsObjectStore;
use paimon_format::Options;

use super::{Result, SetupError};

/// The client itself reads Hadoop's files in `HADOOP_CONF_DIR` or under `HADOOP_HOME`.
pub(super) fn client(root: &str, options: &Options) -> Result<HdfsObjectStore> {
    let keytab = "security.kerberos.login.keytab";
    if options.contains_key(keytab) {
        return Err(SetupError::Unsupported(keytab.into()));
    }
    let overrides = options.iter();
    let overrides =
        overrides.filter_map(|(key, value)| Some((key.strip_prefix("hadoop.")?, value)));
    let mut builder = ClientBuilder::new().with_config(overrides);
    // `hdfs:///path` stands for `fs.defaultFS`.
    if !root.ends_with("://") {
        builder = builder.with_url(root);
    }
    if let Some(folder) = options.get("hadoop-conf-dir") {
        builder = builder.with_config_dir(folder);
    }
    let client = builder
        .build()
        .map_err(|cause| object_store::Error::Generic {
            store: "HDFS",
            source: cause.into(),
        })?;
    Ok(HdfsObjectStore::new(client))
}

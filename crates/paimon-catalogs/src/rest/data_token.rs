//! The short-lived keys with which a server lets a client at one table's files.

use std::sync::Arc;

use async_trait::async_trait;
use paimon_core::storage::ExpiringOptions;
use paimon_core::{Result, TableName};
use paimon_format::Options;
use tokio::sync::Mutex;

use super::client::Client;
use super::protocol::DataTokenResponse;

/// Keys are renewed this long before they expire, or halfway if they last less than twice that.
const MARGIN_MILLIS: i64 = 3_600_000;

pub(super) struct DataToken {
    client: Arc<Client>,
    table: TableName,
    /// With the time at which they are to be renewed.
    keys: Mutex<(i64, Options)>,
}

impl DataToken {
    pub(super) fn new(client: Arc<Client>, table: TableName) -> Self {
        let keys = Mutex::new((i64::MIN, Options::default()));
        Self {
            client,
            table,
            keys,
        }
    }
}

#[async_trait]
impl ExpiringOptions for DataToken {
    async fn current(&self) -> Result<Options> {
        let mut keys = self.keys.lock().await;
        let now = self.client.environment.now_millis();
        if now >= keys.0 {
            let path = [
                "databases",
                &self.table.database,
                "tables",
                &self.table.table,
                "token",
            ];
            let mut answer: DataTokenResponse = self.client.get(&path).await?;
            if let Some(endpoint) = self.client.settings.get("dlf.oss-endpoint") {
                answer.token.set("fs.oss.endpoint", endpoint);
            }
            let end = answer.expires_at_millis.or(answer.expires_at);
            let end = end.unwrap_or(now + MARGIN_MILLIS).max(now);
            *keys = (end - MARGIN_MILLIS.min((end - now) / 2), answer.token);
        }
        Ok(keys.1.clone())
    }
}

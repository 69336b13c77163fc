//! A temporary folder with a warehouse in it.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use flate2::read::GzDecoder;
use futures::FutureExt;
use paimon_datafusion::Session;
use paimon_datafusion::datafusion::common::DataFusionError;
use paimon_server::{Config, Server};
use tempfile::TempDir;
use tokio::sync::oneshot;

use crate::Result;

/// The folder is removed when this is dropped.
#[derive(Debug)]
pub struct Sandbox {
    folder: TempDir,
    options: Vec<(String, String)>,
    /// Stops its server when dropped.
    server: Option<oneshot::Sender<()>>,
    scheduler: Option<String>,
}

impl Sandbox {
    /// Its warehouse does not exist yet.
    pub fn empty() -> Result<Self> {
        Ok(Self {
            folder: tempfile::tempdir()?,
            options: Vec::new(),
            server: None,
            scheduler: None,
        })
    }

    /// Its warehouse is a fresh copy of the tables that Java wrote.
    pub fn golden() -> Result<Self> {
        static ARCHIVE: LazyLock<io::Result<Vec<u8>>> = LazyLock::new(|| {
            let file = std::fs::File::open(crate::path("golden/warehouse.tar.gz"))?;
            let mut archive = Vec::new();
            GzDecoder::new(file).read_to_end(&mut archive)?;
            Ok(archive)
        });
        let sandbox = Self::empty()?;
        tar::Archive::new(ARCHIVE.as_deref()?).unpack(sandbox.folder())?;
        Ok(sandbox)
    }

    /// Gives its sessions' first catalog this option.
    pub fn with_option(mut self, key: &str, value: impl Into<String>) -> Self {
        self.options.push((key.into(), value.into()));
        self
    }

    /// Serves the warehouse until this is dropped, and makes its sessions the server's clients.
    pub async fn served(mut self) -> Result<Self> {
        let warehouse = self.warehouse().display().to_string();
        let config = Config {
            options: [("warehouse", warehouse)].into_iter().collect(),
            rest: Some("127.0.0.1:0".into()),
            ..Config::default()
        };
        let server = Server::open(config).await?;
        let (url, (stop, stopped)) = (
            server.rest_url().unwrap_or_default().to_owned(),
            oneshot::channel(),
        );
        self.server = Some(stop);
        tokio::spawn(server.run(stopped.map(drop)));
        Ok(self
            .with_option("metastore", "rest")
            .with_option("uri", url))
    }

    /// Makes its sessions run their statements on this scheduler's cluster.
    pub fn on_cluster(mut self, scheduler: &str) -> Self {
        self.scheduler = Some(scheduler.into());
        self
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn warehouse(&self) -> PathBuf {
        self.folder().join("warehouse")
    }

    /// A new session on the warehouse, in time zone UTC.
    pub async fn session(&self) -> paimon_datafusion::Result<Session> {
        let mut builder = Session::builder(self.warehouse().to_string_lossy());
        for (key, value) in &self.options {
            builder = builder.option(key, value);
        }
        let session = builder.open().await?;
        if let Some(scheduler) = &self.scheduler {
            let connected = paimon_ballista::connect(&session, scheduler).await;
            connected.map_err(|error| DataFusionError::External(error.into()))?;
        }
        session
            .execute("SET 'table.local-time-zone' = 'UTC'")
            .await?;
        Ok(session)
    }
}

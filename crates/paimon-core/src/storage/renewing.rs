//! A store whose keys expire, as those do that a REST catalog hands out for a table.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, RenameOptions, Result,
};
use paimon_format::Options;
use parking_lot::Mutex;

use super::clients::Service;
use super::stores::layered;

/// Options for stores, such as temporary keys.
#[async_trait]
pub trait ExpiringOptions: Send + Sync {
    /// Options that will last for an upload. It is asked before each request, so it must cache.
    async fn current(&self) -> crate::Result<Options>;
}

type Client = Arc<dyn ObjectStore>;

#[derive(Clone)]
pub(super) struct Renewing(Arc<Parts>);

struct Parts {
    service: Service,
    root: String,
    lasting: Options,
    source: Arc<dyn ExpiringOptions>,
    latest: Mutex<Option<(Options, Client)>>,
}

impl Renewing {
    pub(super) fn new(
        service: Service,
        root: &str,
        lasting: Options,
        source: Arc<dyn ExpiringOptions>,
    ) -> Self {
        Self(Arc::new(Parts {
            service,
            root: root.into(),
            lasting,
            source,
            latest: Mutex::default(),
        }))
    }

    async fn client(&self) -> Result<Client> {
        let failed = |cause: crate::Error| object_store::Error::Generic {
            store: "credentials",
            source: cause.into(),
        };
        let parts = &self.0;
        let current = parts.source.current().await.map_err(failed)?;
        let mut latest = parts.latest.lock();
        if let Some((_, client)) = latest.as_ref().filter(|(options, _)| *options == current) {
            return Ok(client.clone());
        }
        let options = layered(&parts.lasting, &current);
        let client = parts.service.open(&parts.root, &options).map_err(failed)?;
        *latest = Some((current, client.clone()));
        Ok(client)
    }

    fn stream<T: Send + 'static>(
        &self,
        start: impl FnOnce(Client) -> BoxStream<'static, Result<T>> + Send + 'static,
    ) -> BoxStream<'static, Result<T>> {
        let store = self.clone();
        let started = stream::once(async move { store.client().await.map(start) });
        started.try_flatten().boxed()
    }
}

#[async_trait]
impl ObjectStore for Renewing {
    async fn put_opts(&self, path: &Path, bytes: PutPayload, how: PutOptions) -> Result<PutResult> {
        self.client().await?.put_opts(path, bytes, how).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        how: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.client().await?.put_multipart_opts(path, how).await
    }

    async fn get_opts(&self, path: &Path, how: GetOptions) -> Result<GetResult> {
        self.client().await?.get_opts(path, how).await
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.client().await?.get_ranges(path, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.stream(|client| client.delete_stream(paths))
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let prefix = prefix.cloned();
        self.stream(move |client| client.list(prefix.as_ref()))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.client().await?.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, how: CopyOptions) -> Result<()> {
        self.client().await?.copy_opts(from, to, how).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, how: RenameOptions) -> Result<()> {
        self.client().await?.rename_opts(from, to, how).await
    }
}

impl fmt::Display for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.root)
    }
}

impl fmt::Debug for Renewing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

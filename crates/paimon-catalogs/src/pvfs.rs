//! Paimon's virtual file system: the files of a catalog's tables, at `database/table/…`.
//!
//! The catalog is asked for a table's folder, and so for permission, at each operation. Only reads
//! of ranges, which come in bursts after a listing or a `head`, use the last answer for a while.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyMode, CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta,
    ObjectStore, ObjectStoreExt, PutMultipartOptions, PutOptions, PutPayload, PutResult,
    RenameOptions, Result,
};
use paimon_core::TableName;
use paimon_core::catalog::{Catalog, EntryKind};
use parking_lot::Mutex;

const REMEMBERED_MILLIS: i64 = 10_000;

/// Gives the catalog, which may not be open yet.
pub type CatalogSource =
    Arc<dyn Fn() -> BoxFuture<'static, paimon_core::Result<Arc<dyn Catalog>>> + Send + Sync>;

#[derive(Clone)]
pub struct Pvfs {
    catalog: CatalogSource,
    recent: Arc<Mutex<HashMap<TableName, (i64, Mount)>>>,
}

/// Where a table's files really are.
#[derive(Clone)]
struct Mount {
    store: Arc<dyn ObjectStore>,
    real: Path,
    shown: Path,
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    ReadRange,
    Write,
}

impl Mount {
    fn real(&self, shown: &Path) -> Path {
        self.real.parts().chain(shown.parts().skip(2)).collect()
    }

    fn shown(&self, real: &Path) -> Path {
        let inside = real.parts().skip(self.real.parts().count());
        self.shown.parts().chain(inside).collect()
    }

    fn describe(&self, object: ObjectMeta) -> ObjectMeta {
        ObjectMeta {
            location: self.shown(&object.location),
            ..object
        }
    }
}

impl Pvfs {
    pub fn new(catalog: CatalogSource) -> Self {
        Self {
            catalog,
            recent: Arc::default(),
        }
    }

    /// The table that a path is in.
    async fn mount(&self, path: &Path, purpose: Purpose) -> Result<Mount> {
        let catalog = (self.catalog)().await.map_err(failed)?;
        let [database, table, ..] = &names(path)[..] else {
            return Err(missing(
                path,
                "files lie in a table: pvfs://catalog/database/table/…",
            ));
        };
        let (name, now) = (
            TableName::new(database, table),
            catalog.environment().now_millis(),
        );
        if let Some((until, mount)) = self.recent.lock().get(&name)
            && purpose == Purpose::ReadRange
            && now < *until
        {
            return Ok(mount.clone());
        }
        let Some(folder) = catalog.table_folder(&name).await.map_err(failed)? else {
            return Err(missing(path, format!("table `{name}` does not exist")));
        };
        if purpose == Purpose::Write && folder.is_read_only {
            let (path, source) = (path.to_string(), "the catalog's token only reads".into());
            return Err(Error::PermissionDenied { path, source });
        }
        let mount = Mount {
            store: folder.location.store().clone(),
            real: folder.location.path().map_err(failed)?,
            shown: path.parts().take(2).collect(),
        };
        let mut recent = self.recent.lock();
        recent.retain(|_, (until, _)| now < *until);
        recent.insert(name, (now + REMEMBERED_MILLIS, mount.clone()));
        Ok(mount)
    }

    /// The store and the real path of a file.
    async fn file(&self, path: &Path, purpose: Purpose) -> Result<(Arc<dyn ObjectStore>, Path)> {
        if path.parts().count() < 3 {
            return Err(missing(
                path,
                "it is no file; those lie at pvfs://catalog/database/table/…",
            ));
        }
        let mount = self.mount(path, purpose).await?;
        Ok((mount.store.clone(), mount.real(path)))
    }

    /// The databases of the catalog, or the tables of a database.
    async fn children(&self, prefix: &Path) -> Result<Vec<Path>> {
        let catalog = (self.catalog)().await.map_err(failed)?;
        let children = match names(prefix).first() {
            None => catalog.databases().await.map_err(failed)?,
            Some(database) => {
                let entries = catalog.entries(database).await.map_err(failed)?.into_iter();
                entries
                    .filter(|(_, kind)| *kind != EntryKind::View)
                    .map(|(name, _)| name)
                    .collect()
            }
        };
        let child = |name: &String| Ok(Path::parse(format!("{prefix}/{name}"))?);
        children.iter().map(child).collect()
    }
}

#[async_trait]
impl ObjectStore for Pvfs {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        let (store, real) = self.file(path, Purpose::Write).await?;
        store.put_opts(&real, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        let (store, real) = self.file(path, Purpose::Write).await?;
        store.put_multipart_opts(&real, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let purpose = if options.range.is_some() {
            Purpose::ReadRange
        } else {
            Purpose::Read
        };
        let (store, real) = self.file(path, purpose).await?;
        let mut found = store.get_opts(&real, options).await?;
        found.meta.location = path.clone();
        Ok(found)
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let (store, real) = self.file(path, Purpose::ReadRange).await?;
        store.get_ranges(&real, ranges).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let pvfs = self.clone();
        let delete = move |path: Path| {
            let pvfs = pvfs.clone();
            async move {
                let (store, real) = pvfs.file(&path, Purpose::Write).await?;
                store.delete(&real).await.map(|()| path)
            }
        };
        paths.map_ok(delete).try_buffered(8).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (pvfs, prefix) = (self.clone(), prefix.cloned().unwrap_or_default());
        let files = async move {
            if prefix.parts().count() < 2 {
                let children = stream::iter(pvfs.children(&prefix).await?);
                return Ok(children
                    .flat_map(move |child| pvfs.list(Some(&child)))
                    .boxed());
            }
            let mount = pvfs.mount(&prefix, Purpose::Read).await?;
            let files = mount.store.list(Some(&mount.real(&prefix)));
            Ok::<_, Error>(files.map_ok(move |file| mount.describe(file)).boxed())
        };
        stream::once(files).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let prefix = prefix.cloned().unwrap_or_default();
        if prefix.parts().count() < 2 {
            let common_prefixes = self.children(&prefix).await?;
            return Ok(ListResult {
                common_prefixes,
                objects: Vec::new(),
            });
        }
        let mount = self.mount(&prefix, Purpose::Read).await?;
        let found = mount
            .store
            .list_with_delimiter(Some(&mount.real(&prefix)))
            .await?;
        Ok(ListResult {
            common_prefixes: found
                .common_prefixes
                .iter()
                .map(|it| mount.shown(it))
                .collect(),
            objects: found
                .objects
                .into_iter()
                .map(|it| mount.describe(it))
                .collect(),
        })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        let (source, real_from) = self.file(from, Purpose::Read).await?;
        let (target, real_to) = self.file(to, Purpose::Write).await?;
        // Each table may have keys of its own.
        if !Arc::ptr_eq(&source, &target) && !in_one_table(from, to) {
            let mode = match options.mode {
                CopyMode::Overwrite => object_store::PutMode::Overwrite,
                CopyMode::Create => object_store::PutMode::Create,
            };
            let content = source.get(&real_from).await?.bytes().await?;
            return target
                .put_opts(&real_to, content.into(), mode.into())
                .await
                .map(drop);
        }
        target.copy_opts(&real_from, &real_to, options).await
    }

    async fn rename_opts(&self, from: &Path, to: &Path, options: RenameOptions) -> Result<()> {
        if !in_one_table(from, to) {
            let source = "a file can't move to another table; copy it, then delete it".into();
            return Err(Error::NotSupported { source });
        }
        let (store, real_from) = self.file(from, Purpose::Write).await?;
        let (_, real_to) = self.file(to, Purpose::Write).await?;
        store.rename_opts(&real_from, &real_to, options).await
    }
}

impl fmt::Display for Pvfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("PVFS")
    }
}

impl fmt::Debug for Pvfs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn names(path: &Path) -> Vec<String> {
    path.parts().map(|part| part.as_ref().to_owned()).collect()
}

fn in_one_table(a: &Path, b: &Path) -> bool {
    a.parts().take(2).eq(b.parts().take(2))
}

fn missing(path: &Path, reason: impl Into<String>) -> Error {
    Error::NotFound {
        path: path.to_string(),
        source: reason.into().into(),
    }
}

fn failed(cause: paimon_core::Error) -> Error {
    Error::Generic {
        store: "PVFS",
        source: cause.into(),
    }
}

//! The stores that one catalog can reach, each opened when a URI first names it.

use std::collections::HashMap;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use paimon_format::Options;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::clients::Service;
use super::renewing::{ExpiringOptions, Renewing};
use super::uri::{LOCAL_STORE, split_uri};
use super::{Location, StorageError};

pub(super) struct Store {
    pub objects: Arc<dyn ObjectStore>,
    /// Its URI, such as `s3://bucket`.
    pub root: String,
    pub kind: Kind,
    /// What the test of a [`Kind::Doubtful`] store found.
    pub is_atomic: OnceCell<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Objects,
    /// It may ignore the condition on a write.
    Doubtful,
    /// It has folders that can be empty, and that can be renamed in one step.
    Folders,
}

impl Store {
    pub(super) fn new(root: &str, objects: Arc<dyn ObjectStore>, kind: Kind) -> Arc<Self> {
        Arc::new(Self {
            objects,
            root: root.into(),
            kind,
            is_atomic: OnceCell::new(),
        })
    }
}

#[derive(Clone)]
pub(crate) struct Stores {
    /// Shared with all that were made from these.
    given: Arc<Mutex<HashMap<String, Arc<Store>>>>,
    options: Options,
    expiring: Option<Arc<dyn ExpiringOptions>>,
    opened: Arc<Mutex<HashMap<String, Arc<Store>>>>,
    /// What every URI must start with.
    boundary: Option<String>,
    /// What a URI that a remote client names must start with, one or another.
    fence: Option<Vec<String>>,
}

impl Stores {
    pub(crate) fn local() -> Self {
        let stores = Self {
            given: Arc::default(),
            options: Options::default(),
            expiring: None,
            opened: Arc::default(),
            boundary: None,
            fence: None,
        };
        stores.add_store(LOCAL_STORE, Arc::new(LocalFileSystem::new()), Kind::Objects);
        stores
    }

    pub(crate) fn add_store(&self, root: &str, objects: Arc<dyn ObjectStore>, kind: Kind) {
        self.given
            .lock()
            .insert(root.into(), Store::new(root, objects, kind));
    }

    pub(crate) fn add_options(&mut self, options: &Options) {
        let merged = layered(&self.options, options);
        if merged != self.options {
            (self.options, self.opened) = (merged, Arc::default());
        }
    }

    pub(crate) fn add_expiring_options(&mut self, source: Arc<dyn ExpiringOptions>) {
        (self.expiring, self.opened) = (Some(source), Arc::default());
    }

    pub(crate) async fn current_options(&self) -> crate::Result<Options> {
        const PREFIXES: [&str; 7] = ["azure.", "fs.", "gs.", "hadoop", "oss.", "s3.", "s3a."];
        let mut options = match &self.expiring {
            Some(source) => layered(&self.options, &source.current().await?),
            None => self.options.clone(),
        };
        options.retain(|key, _| PREFIXES.iter().any(|prefix| key.starts_with(prefix)));
        Ok(options)
    }

    pub(crate) fn confine(&mut self, folder: &Location) {
        self.boundary = Some(format!("{}/", folder.to_string().trim_end_matches('/')));
    }

    pub(crate) fn fence(&mut self, folders: &[String]) {
        let folders = folders.iter().filter_map(|uri| split_uri(uri).ok());
        let prefix = |(root, path)| format!("{}/", format!("{root}/{path}").trim_end_matches('/'));
        self.fence = Some(folders.map(prefix).collect());
    }

    pub(crate) fn locate(&self, uri: &str) -> crate::Result<Location> {
        let (root, path) = split_uri(uri)?;
        // A path with `..` in it fails when it is used.
        let is_in = |folder: &String| format!("{root}/{path}/").starts_with(folder);
        if self.fence.as_ref().is_some_and(|it| !it.iter().any(is_in)) {
            return Err(StorageError::Fenced(uri.into()).into());
        }
        if self.boundary.as_ref().is_some_and(|it| !is_in(it)) {
            let location = format!("{root}/{path}");
            return Err(StorageError::OutsideWarehouse { location }.into());
        }
        let known = self.given.lock().get(&root).cloned();
        if let Some(store) = known.or_else(|| self.opened.lock().get(&root).cloned()) {
            return Ok(Location::new(store, path));
        }
        let store = self.open(&root)?;
        let store = self.opened.lock().entry(root).or_insert(store).clone();
        Ok(Location::new(store, path))
    }

    fn open(&self, root: &str) -> crate::Result<Arc<Store>> {
        let scheme = root.split_once("://").map_or(root, |(scheme, _)| scheme);
        if let Some(catalog) = root.strip_prefix("pvfs://") {
            return Err(StorageError::UnknownCatalog(catalog.into()).into());
        }
        let service = Service::of(scheme).ok_or_else(|| StorageError::UnknownStore {
            scheme: scheme.into(),
        })?;
        let objects: Arc<dyn ObjectStore> = match self.expiring.clone() {
            Some(source) => Arc::new(Renewing::new(service, root, self.options.clone(), source)),
            None => service.open(root, &self.options)?,
        };
        Ok(Store::new(root, objects, service.kind()))
    }
}

/// The upper options come last, and so win even where they spell a key in another way.
pub(super) fn layered(lower: &Options, upper: &Options) -> Options {
    let kept = lower.iter().filter(|(key, _)| !upper.contains_key(*key));
    kept.chain(upper.iter()).collect()
}

//! What the core takes from the world around it: stores, time and randomness, with a shared cache.
//!
//! Nothing else in the crate reads the system's clock or entropy, so that a seed replays a failure.

use std::any::Any;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use object_store::ObjectStore;
use paimon_format::Options;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rand::prelude::*;
use uuid::Uuid;

use crate::Result;
use crate::memory::{FixedBudget, MemoryBudget};
use crate::metrics::Registry;
use crate::storage::{ExpiringOptions, Kind, Location, Stores};

const CACHE_BYTES: u64 = 256 << 20;

/// Milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

/// A clone shares everything, until it is given options of its own for its stores.
#[derive(Clone)]
pub struct Environment {
    stores: Stores,
    clock: Clock,
    memory: Arc<dyn MemoryBudget>,
    metrics: Arc<Registry>,
    random: Arc<Mutex<StdRng>>,
    cache: Arc<Cache<String, Cached, BySize>>,
    publications: Arc<AtomicU64>,
}

type Cached = (Arc<dyn Any + Send + Sync>, u64);

#[derive(Clone)]
struct BySize;

impl Weighter<String, Cached> for BySize {
    fn weight(&self, key: &String, (_, size): &Cached) -> u64 {
        key.len() as u64 + size
    }
}

impl Default for Environment {
    /// The local disk, the system's clock and unpredictable randomness.
    fn default() -> Self {
        Self {
            stores: Stores::local(),
            clock: Arc::new(|| chrono::Utc::now().timestamp_millis()),
            memory: Arc::new(FixedBudget(usize::MAX)),
            metrics: Arc::default(),
            random: Mutex::new(StdRng::from_os_rng()).into(),
            cache: Cache::with_weighter(64, CACHE_BYTES, BySize).into(),
            publications: Arc::default(),
        }
    }
}

impl Environment {
    /// Serves the URIs that start with `root`, such as `memory://test`, from `store`.
    pub fn with_store(self, root: &str, store: Arc<dyn ObjectStore>) -> Self {
        self.stores.add_store(root, store, Kind::Objects);
        self
    }

    /// Like [`Self::with_store`], for all clones, and for a store that stands for unknown others.
    pub fn register_store(&self, root: &str, store: Arc<dyn ObjectStore>) {
        self.stores.add_store(root, store, Kind::Doubtful);
    }

    /// A clone whose stores obey a catalog's options, above those that it has.
    pub fn with_options(&self, options: &Options) -> Self {
        let mut clone = self.clone();
        clone.stores.add_options(options);
        clone
    }

    /// A clone whose stores obey options that change, above those that it has.
    pub fn with_expiring_options(&self, source: Arc<dyn ExpiringOptions>) -> Self {
        let mut clone = self.clone();
        clone.stores.add_expiring_options(source);
        clone
    }

    /// The options that its stores obey now, without those for catalogs.
    pub(crate) async fn store_options(&self) -> Result<Options> {
        self.stores.current_options().await
    }

    /// Resolves only what lies in `folder`, and so reaches no other store.
    pub fn confined_to(mut self, folder: &Location) -> Self {
        self.stores.confine(folder);
        self
    }

    /// A clone for a remote client, which resolves only what lies in the folders at these URIs.
    pub fn fenced(&self, folders: &[String]) -> Arc<Self> {
        let mut clone = self.clone();
        clone.stores.fence(folders);
        clone.into()
    }

    pub fn with_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// Makes merges draw on `memory`, and keeps the cache to a quarter of its limit.
    pub fn with_memory(self, memory: Arc<dyn MemoryBudget>) -> Self {
        (self.cache).set_capacity(CACHE_BYTES.min(memory.limit() as u64 / 4));
        Self { memory, ..self }
    }

    pub(crate) fn memory(&self) -> &Arc<dyn MemoryBudget> {
        &self.memory
    }

    pub fn with_seed(self, seed: u64) -> Self {
        Self {
            random: Mutex::new(StdRng::seed_from_u64(seed)).into(),
            ..self
        }
    }

    /// Resolves a URI or a local path.
    pub fn locate(&self, uri: &str) -> Result<Location> {
        self.stores.locate(uri)
    }

    pub fn metrics(&self) -> &Registry {
        &self.metrics
    }

    pub fn now_millis(&self) -> i64 {
        (self.clock)()
    }

    pub fn random(&self) -> u64 {
        self.random.lock().random()
    }

    pub fn new_uuid(&self) -> Uuid {
        uuid::Builder::from_random_bytes(self.random.lock().random()).into_uuid()
    }

    /// How many snapshots have begun to be published, which is the step that cannot be cancelled.
    pub fn publications(&self) -> u64 {
        self.publications.load(Ordering::SeqCst)
    }

    pub(crate) fn begin_publication(&self) {
        self.publications.fetch_add(1, Ordering::SeqCst);
    }

    pub fn clear_cache(&self) {
        self.cache.clear();
    }

    /// What `load` decodes from a file, with its size in memory, kept while there is room.
    ///
    /// Only for files whose name is never reused for other content.
    pub async fn cached<T: Any + Send + Sync>(
        &self,
        file: &Location,
        load: impl Future<Output = Result<(T, u64)>>,
    ) -> Result<Arc<T>> {
        let key = file.to_string();
        if let Some(value) = self
            .cache
            .get(&key)
            .and_then(|(value, _)| value.downcast().ok())
        {
            return Ok(value);
        }
        let (value, size) = load.await?;
        let value = Arc::new(value);
        self.cache.insert(key, (value.clone(), size));
        Ok(value)
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}

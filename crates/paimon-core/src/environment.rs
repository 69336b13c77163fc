//! What the core takes from the world around it: stores, time and randomness, with a shared cache.
//!
//! Nothing else in the crate reads the system's clock or entropy, so that a seed replays a failure.

use std::any::Any;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use object_store::ObjectStore;
use object_store::local::LocalFileSystem;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use rand::prelude::*;
use uuid::Uuid;

use crate::Result;
use crate::memory::{FixedBudget, MemoryBudget};
use crate::storage::{LOCAL_STORE, Location, StorageError, split_uri};

const CACHE_BYTES: u64 = 256 << 20;

/// Milliseconds since 1970.
pub type Clock = Arc<dyn Fn() -> i64 + Send + Sync>;

pub struct Environment {
    stores: HashMap<String, Arc<dyn ObjectStore>>,
    clock: Clock,
    random: Mutex<StdRng>,
    cache: Cache<String, Cached, BySize>,
    memory: Arc<dyn MemoryBudget>,
    publications: AtomicU64,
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
        let local: Arc<dyn ObjectStore> = Arc::new(LocalFileSystem::new());
        Self {
            stores: HashMap::from([(LOCAL_STORE.to_owned(), local)]),
            clock: Arc::new(|| chrono::Utc::now().timestamp_millis()),
            random: Mutex::new(StdRng::from_os_rng()),
            cache: Cache::with_weighter(64, CACHE_BYTES, BySize),
            memory: Arc::new(FixedBudget(usize::MAX)),
            publications: AtomicU64::new(0),
        }
    }
}

impl Environment {
    /// Serves the URIs that start with `root`, such as `memory://test`, from `store`.
    pub fn with_store(mut self, root: &str, store: Arc<dyn ObjectStore>) -> Self {
        self.stores.insert(root.into(), store);
        self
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
            random: Mutex::new(StdRng::seed_from_u64(seed)),
            ..self
        }
    }

    /// Resolves a URI or a local path.
    pub fn locate(&self, uri: &str) -> Result<Location> {
        let (root, path) = split_uri(uri)?;
        match self.stores.get(&root) {
            Some(store) => Ok(Location::new(store.clone(), &root, path)),
            None => Err(StorageError::UnknownStore {
                scheme: root.split(':').take(1).collect(),
            }
            .into()),
        }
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

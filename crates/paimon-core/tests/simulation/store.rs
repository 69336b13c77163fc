//! One process's connection to a shared store: slow, failing, and sometimes lying.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;
use parking_lot::Mutex;
use rand::prelude::*;

#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Time passes in turns of the scheduler. Now and then others finish whole commits meanwhile.
    pub stalls: bool,
    /// A client that retries a write on its own finds its first try in the way.
    pub repeats: bool,
    pub fails_one_in: Option<u32>,
    pub outage: Option<Outage>,
    /// Lets a create replace a file.
    pub replaces: bool,
}

#[derive(Clone, Debug)]
pub struct Outage {
    /// How many requests are still served. Negative once one has been refused.
    pub left: Arc<AtomicI64>,
    /// Whether the store is full rather than gone.
    pub only_writes: bool,
}

#[derive(Clone, Debug)]
pub struct FaultyStore {
    pub store: Arc<InMemory>,
    pub random: Arc<Mutex<StdRng>>,
    pub faults: Faults,
}

fn failure_if(fails: bool) -> Result<()> {
    match fails {
        true => Err(Error::Generic {
            store: "simulated",
            source: "the request failed".into(),
        }),
        false => Ok(()),
    }
}

/// The system's clock would keep a seed from replaying.
fn undated(mut file: ObjectMeta) -> ObjectMeta {
    file.last_modified = Default::default();
    file
}

impl FaultyStore {
    async fn travel(&self) -> Result<()> {
        let (turns, fails) = {
            let mut random = self.random.lock();
            let longest = if random.random_ratio(1, 100) { 1000 } else { 3 };
            let fails = (self.faults.fails_one_in).is_some_and(|it| random.random_ratio(1, it));
            (random.random_range(0..longest), fails)
        };
        if self.faults.stalls {
            pause(turns).await;
        }
        failure_if(fails)
    }

    fn check_outage(&self, only_writes: bool) -> Result<()> {
        let outage = self.faults.outage.as_ref();
        let outage = outage.filter(|outage| outage.only_writes == only_writes);
        failure_if(outage.is_some_and(|outage| outage.left.fetch_sub(1, Ordering::Relaxed) <= 0))
    }

    /// Either the request or its answer may be lost.
    async fn send<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.check_outage(false)?;
        self.travel().await?;
        let answer = request.await;
        self.travel().await?;
        answer
    }
}

/// Waits in a task of its own, so that the caller's deep future is not polled on each turn.
pub async fn pause(turns: u32) {
    let waiting = async move {
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    };
    if turns > 0 {
        tokio::spawn(waiting).await.unwrap();
    }
}

#[async_trait]
impl ObjectStore for FaultyStore {
    async fn put_opts(
        &self,
        path: &Path,
        bytes: PutPayload,
        mut options: PutOptions,
    ) -> Result<PutResult> {
        self.check_outage(true)?;
        if self.faults.replaces {
            options.mode = PutMode::Overwrite;
        }
        let put = || self.send(self.store.put_opts(path, bytes.clone(), options.clone()));
        if self.faults.repeats && self.random.lock().random_ratio(1, 10) {
            put().await?;
        }
        put().await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.send(self.store.put_multipart_opts(path, options))
            .await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.send(self.store.get_opts(path, options)).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        let this = self.clone();
        let delete = move |path: Path| {
            let this = this.clone();
            async move {
                this.send(this.store.delete(&path))
                    .await
                    .map(|()| path.clone())
            }
        };
        paths.and_then(delete).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        let (this, prefix) = (self.clone(), prefix.cloned());
        let listed = async move {
            this.send(async { Ok(this.store.list(prefix.as_ref())) })
                .await
        };
        stream::once(listed).try_flatten().map_ok(undated).boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.send(self.store.list_with_delimiter(prefix)).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.send(self.store.copy_opts(from, to, options)).await
    }
}

impl fmt::Display for FaultyStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("FaultyStore")
    }
}

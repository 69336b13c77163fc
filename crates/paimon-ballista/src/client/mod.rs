//! A session's side of a cluster.

mod exec;
mod link;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use ballista_core::extension::SessionConfigHelperExt;
use datafusion::common::config::ConfigOptions;
use datafusion::prelude::SessionConfig;
use paimon_datafusion::Session;
use paimon_datafusion::internal::{Cluster, Worker, attach};
use tokio::time::{Instant, sleep};

use self::exec::ClusterExec;
pub(crate) use self::link::Link;
use crate::error::Cause;
use crate::plan::{self, Codec, Plan};
use crate::{Result, protocol};

/// A scheduler that was started at the same moment gets this long to listen.
const SCHEDULER_WAIT: Duration = Duration::from_secs(3);
const EXECUTOR_WAIT: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Makes the session's later statements scan, write and compact Paimon tables on the executors of
/// the scheduler at `HOST:PORT`. It fails if that scheduler does not answer.
///
/// The session still plans and commits. Functions that the application has registered run in it.
pub async fn connect(session: &Session, scheduler: &str) -> Result<()> {
    let connected = async {
        let link = Arc::new(Link::open(scheduler, SCHEDULER_WAIT).await?);
        let (codec, worker) = Codec::new(None)?;
        let cluster = Ballista {
            link,
            codec,
            worker,
        };
        attach(session, Arc::new(cluster)).map_err(Cause::Session)
    };
    connected.await.map_err(Cause::public)
}

#[derive(Debug)]
struct Ballista {
    link: Arc<Link>,
    codec: Codec,
    worker: Arc<Worker>,
}

#[async_trait]
impl Cluster for Ballista {
    async fn slots(&self) -> datafusion::common::Result<usize> {
        let started = Instant::now();
        while started.elapsed() < EXECUTOR_WAIT {
            match self.link.slots().await? {
                0 => sleep(POLL_INTERVAL).await,
                slots => return Ok(slots),
            }
        }
        let (address, seconds) = (self.link.address.clone(), EXECUTOR_WAIT.as_secs());
        Err(Cause::NoExecutor { address, seconds }.into())
    }

    fn adapt(&self, plan: Plan) -> datafusion::common::Result<Plan> {
        plan::adapt(plan)
    }

    fn ship(
        &self,
        plan: &Plan,
        options: &ConfigOptions,
        held_back: Option<&str>,
    ) -> Result<Plan, String> {
        let settings = SessionConfig::from(options.clone()).to_key_value_pairs();
        let prepared = plan::prepare(plan, &self.codec, &protocol::config(&settings));
        let prepared = prepared.map_err(|error| error.find_root().message().into_owned())?;
        Ok(Arc::new(ClusterExec {
            link: self.link.clone(),
            codec: self.codec.clone(),
            shown: plan.clone(),
            prepared,
            settings,
            held_back: held_back.map(String::from),
            job: Arc::default(),
            metrics: Default::default(),
        }))
    }

    fn worker(&self) -> &Arc<Worker> {
        &self.worker
    }
}

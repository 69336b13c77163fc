//! Calls the scheduler.

use std::time::Duration;

use prost::Message;
use reqwest::{Client, RequestBuilder, Response};
use tokio::time::{Instant, sleep};

use super::POLL_INTERVAL;
use crate::error::{Cause, root_of};
use crate::protocol::{
    JOBS_ROUTE, Job, Outcome, SLOTS_ROUTE, VERSION, VERSION_HEADER, split_address,
};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(10);
/// It finds out a machine that has vanished while a job runs.
const KEEPALIVE: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(crate) struct Link {
    pub address: String,
    client: Client,
}

/// A job that has succeeded. The executors keep its rows until this is dropped.
#[derive(Debug)]
pub(super) struct Finished {
    pub outcome: Outcome,
    _connection: Response,
}

impl Link {
    /// Tries until the scheduler answers, or `patience` has run out.
    pub async fn open(address: &str, patience: Duration) -> Result<Self, Cause> {
        let (host, port) = split_address(address)?;
        let address = format!("{host}:{port}");
        // Plans hold keys, which no proxy may see.
        let client = (Client::builder().no_proxy())
            .redirect(reqwest::redirect::Policy::none())
            .tls_built_in_root_certs(false)
            .connect_timeout(ANSWER_TIMEOUT)
            .tcp_keepalive(KEEPALIVE);
        let client = client.build().map_err(|error| Cause::Unreachable {
            address: address.clone(),
            cause: root_of(&error),
        })?;
        let (link, started) = (Self { address, client }, Instant::now());
        loop {
            match link.slots().await {
                Err(Cause::Unreachable { .. }) if started.elapsed() < patience => {
                    sleep(POLL_INTERVAL).await;
                }
                answer => return answer.map(|_| link),
            }
        }
    }

    pub(super) async fn slots(&self) -> Result<usize, Cause> {
        let request = self.client.get(self.url(SLOTS_ROUTE));
        let answer = self.send(request.timeout(ANSWER_TIMEOUT)).await?;
        let text = answer.text().await.map_err(|error| self.lost(&error))?;
        text.parse().map_err(|_| self.foreign())
    }

    /// Dropping the future cancels the job.
    pub(super) async fn run(&self, job: Job) -> Result<Finished, Cause> {
        let request = self.client.post(self.url(JOBS_ROUTE));
        let mut connection = self.send(request.body(job.encode_to_vec())).await?;
        let mut bytes = Vec::new();
        loop {
            if let Some((length, message)) = bytes.split_first_chunk::<8>()
                && message.len() as u64 >= u64::from_be_bytes(*length)
            {
                let mut outcome = Outcome::decode(message).map_err(|_| self.foreign())?;
                return match outcome.failure.take() {
                    Some(failure) => Err(Cause::Job(failure)),
                    None => Ok(Finished {
                        outcome,
                        _connection: connection,
                    }),
                };
            }
            let chunk = connection.chunk().await.map_err(|it| self.lost(&it))?;
            bytes.extend_from_slice(&chunk.ok_or_else(|| self.foreign())?);
        }
    }

    fn url(&self, route: &str) -> String {
        format!("http://{}{route}", self.address)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, Cause> {
        let answer = request.header(VERSION_HEADER, VERSION).send().await;
        let answer = answer.map_err(|error| self.lost(&error))?;
        if !answer.headers().contains_key(VERSION_HEADER) {
            return Err(self.foreign());
        } else if answer.status().is_success() {
            return Ok(answer);
        }
        Err(Cause::Refused {
            address: self.address.clone(),
            reason: answer.text().await.map_err(|error| self.lost(&error))?,
        })
    }

    fn lost(&self, error: &reqwest::Error) -> Cause {
        let (address, cause) = (self.address.clone(), root_of(error));
        Cause::Unreachable { address, cause }
    }

    fn foreign(&self) -> Cause {
        let (address, cause) = (self.address.clone(), "something else answers".into());
        Cause::Unreachable { address, cause }
    }
}

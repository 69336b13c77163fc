//! `paimon-sql scheduler` and `paimon-sql executor`: the two roles of a cluster.

use std::net::IpAddr;
use std::num::NonZeroUsize;

use clap::Args;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::failure::Failure;
use crate::interrupts::Interrupts;
use crate::serve::terminated;
use crate::terminal::{printable, write_stderr};

const DEFAULT_ADDRESS: &str = "127.0.0.1:50050";

#[derive(Args, Debug)]
pub struct Scheduler {
    /// Listen at HOST:PORT, or at a port of 127.0.0.1; keep it to a private network
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    bind: String,
}

#[derive(Args, Debug)]
pub struct Executor {
    /// Work for the scheduler at HOST:PORT
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    scheduler: String,

    /// Listen on two free ports of this address; keep it to a private network
    #[arg(long, value_name = "IP", default_value = "127.0.0.1")]
    bind: IpAddr,

    /// Run this many tasks at once [default: one for each core]
    #[arg(long, value_name = "N")]
    cores: Option<NonZeroUsize>,
}

impl Scheduler {
    pub async fn run(&self, interrupts: &Interrupts) -> Result<(), Failure> {
        start_log();
        let terminated = terminated().map_err(Failure::Runtime)?;
        let scheduler = paimon_ballista::Scheduler::bind(&self.bind).await?;
        write_stderr(&format!("scheduling at {}\n", scheduler.address()));
        tokio::select! {
            stopped = scheduler.run() => Ok(stopped?),
            () = terminated => Ok(()),
            () = interrupts.reach(1) => Ok(()),
        }
    }
}

impl Executor {
    pub async fn run(&self, memory_limit: Option<usize>) -> Result<(), Failure> {
        start_log();
        let mut executor = paimon_ballista::Executor::new(&self.scheduler).host(self.bind);
        if let Some(cores) = self.cores {
            executor = executor.cores(cores);
        }
        if let Some(bytes) = memory_limit {
            executor = executor.memory_limit(bytes);
        }
        Ok(executor.run().await?)
    }
}

/// Shows the errors of Ballista, which does not use `tracing`.
struct BallistaLog;

impl log::Log for BallistaLog {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        // It would complain of every stage that our tasks' metrics don't fit its plan.
        metadata.target().starts_with("ballista") && !metadata.target().ends_with("::display")
    }

    fn log(&self, record: &log::Record) {
        if self.enabled(record.metadata()) {
            let text = record.args().to_string();
            write_stderr(&format!("ballista: {}\n", printable(&text)));
        }
    }

    fn flush(&self) {}
}

fn start_log() {
    if log::set_logger(&BallistaLog).is_ok() {
        log::set_max_level(log::LevelFilter::Error);
    }
    let shown = Targets::new().with_default(LevelFilter::WARN);
    let lines = tracing_subscriber::fmt::layer().with_target(false);
    tracing_subscriber::registry()
        .with(lines.with_writer(std::io::stderr))
        .with(shown.with_target("paimon_ballista", LevelFilter::INFO))
        .init();
}

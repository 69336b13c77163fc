//! `paimon-sql serve`: runs the server until it is told to stop.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use paimon_datafusion::internal::lend_memory;
use paimon_format::Options;
use paimon_server::{Access, Config, Limits, Server, Tls, Upkeep};

use crate::arguments::{Arguments, byte_size};
use crate::failure::Failure;
use crate::interrupts::Interrupts;
use crate::terminal::{printable, write_stderr};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8181";

#[derive(Args, Debug)]
pub struct Serve {
    /// Serve the REST catalog at HOST:PORT, or at a port of 127.0.0.1
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    rest: String,

    /// A bearer token that allows everything
    #[arg(long, env = "PAIMON_SQL_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// A TOML file of tokens, each of which may be limited to reading or to some databases
    #[arg(long, value_name = "FILE")]
    tokens: Option<PathBuf>,

    /// Keep the catalog at a postgresql:// URL, or in this SQLite file
    #[arg(
        long,
        value_name = "URL",
        env = "PAIMON_SQL_STORE",
        hide_env_values = true
    )]
    store: Option<String>,

    /// First register the tables and views that the warehouse already has
    #[arg(long)]
    register: bool,

    /// Compact, cluster, expire and clean the tables in the background, with a round this often
    #[arg(long, value_name = "INTERVAL", num_args = 0..=1, default_missing_value = "10s")]
    #[arg(value_parser = crate::maintain::interval)]
    upkeep: Option<Duration>,

    /// Serve TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,

    /// The certificate's PEM private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,

    /// Refuse a larger request
    #[arg(long, value_name = "SIZE", value_parser = byte_size, default_value = "16M")]
    max_request_size: usize,

    /// Refuse requests while this many are in progress
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    #[arg(default_value_t = Limits::default().requests)]
    max_requests: u16,
}

impl Serve {
    pub async fn run(&self, arguments: &Arguments, interrupts: &Interrupts) -> Result<(), Failure> {
        tracing_subscriber::fmt()
            .with_max_level(tracing_subscriber::filter::LevelFilter::WARN)
            .with_writer(std::io::stderr)
            .init();
        let terminated = terminated().map_err(Failure::Runtime)?;
        let server = Server::open(self.config(arguments)?).await?;
        for note in server.notes() {
            write_stderr(&format!("note: {}\n", printable(note)));
        }
        write_stderr(&format!(
            "serving the REST catalog `paimon` at {}\n",
            server.url()
        ));
        let stop = async {
            tokio::select! {
                () = terminated => {}
                () = interrupts.reach(1) => {}
            }
        };
        Ok(server.run(stop).await?)
    }

    fn config(&self, arguments: &Arguments) -> Result<Config, Failure> {
        let mut access = Access::default().read_only(arguments.read_only);
        if let Some(token) = &self.token {
            access = access.with_token(token)?;
        }
        if let Some(file) = &self.tokens {
            access = access.with_file(file)?;
        }
        let mut options = Options::from_iter(arguments.options.clone());
        options.set("warehouse", &arguments.warehouse);
        let tls = self.tls_cert.clone().zip(self.tls_key.clone());
        let mut upkeep = None;
        if let Some(interval) = self.upkeep {
            if arguments.read_only {
                return Err(Failure::ReadOnlyUpkeep);
            }
            let (sorter, memory) = lend_memory(arguments.memory_limit).map_err(Failure::Open)?;
            upkeep = Some(Upkeep {
                interval,
                sorter,
                memory,
            });
        }
        Ok(Config {
            upkeep,
            options,
            store: self.store.clone(),
            register: self.register,
            rest: self.rest.clone(),
            access,
            tls: tls.map(|(certificate, key)| Tls { certificate, key }),
            limits: Limits {
                request_bytes: self.max_request_size,
                requests: self.max_requests,
            },
        })
    }
}

/// Ends at `SIGTERM`, which from now on no longer ends the process.
#[cfg(unix)]
fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut signals = signal(SignalKind::terminate())?;
    Ok(async move {
        signals.recv().await;
    })
}

#[cfg(not(unix))]
fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}

//! `paimon-sql serve`: runs the server until it is told to stop.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use paimon_datafusion::Session;
use paimon_datafusion::internal::lend_memory;
use paimon_format::Options;
use paimon_server::{Access, Config, Flight, Limits, Server, Tls, Upkeep};

use crate::arguments::{Arguments, Source, byte_size};
use crate::failure::Failure;
use crate::interrupts::Interrupts;
use crate::runner::Runner;
use crate::terminal::{printable, write_stderr};
use crate::{config, script};

const DEFAULT_ADDRESS: &str = "127.0.0.1:8181";

#[derive(Args, Debug)]
pub struct Serve {
    /// Serve the REST catalog at HOST:PORT, or at a port of 127.0.0.1
    /// [default without --flight: 127.0.0.1:8181]
    #[arg(long, value_name = "ADDR")]
    rest: Option<String>,

    /// Serve Flight SQL at HOST:PORT, or at a port of 127.0.0.1
    #[arg(long, value_name = "ADDR")]
    pub flight: Option<String>,

    /// Let the Flight SQL of tokens without limits use any path, store or catalog that this
    /// process can reach
    #[arg(long, requires = "flight")]
    unconfined: bool,

    /// End a Flight SQL session, prepared statement, result or upload that is idle for this long
    #[arg(
        long,
        value_name = "INTERVAL",
        default_value = "1h",
        requires = "flight"
    )]
    #[arg(value_parser = crate::maintain::interval)]
    idle_timeout: Duration,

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
    pub async fn run(&self, arguments: Arguments, interrupts: Interrupts) -> Result<(), Failure> {
        tracing_subscriber::fmt()
            .with_max_level(tracing_subscriber::filter::LevelFilter::WARN)
            .with_writer(std::io::stderr)
            .init();
        let terminated = terminated().map_err(Failure::Runtime)?;
        let mut server = Server::open(self.config(&arguments)?).await?;
        let mut serving = String::new();
        if let Some(url) = server.rest_url() {
            serving = format!("serving the REST catalog `paimon` at {url}\n");
        }
        if let Some(address) = &self.flight {
            let flight = Flight {
                session: first_session(&mut server, arguments, &interrupts).await?,
                unconfined: self.unconfined,
                idle_timeout: self.idle_timeout,
            };
            let url = server.add_flight(address, flight).await?;
            serving.push_str(&format!("serving Flight SQL at {url}\n"));
        }
        for note in server.notes() {
            write_stderr(&format!("note: {}\n", printable(note)));
        }
        write_stderr(&serving);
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
            rest: (self.rest.clone())
                .or_else(|| self.flight.is_none().then(|| DEFAULT_ADDRESS.into())),
            access,
            tls: tls.map(|(certificate, key)| Tls { certificate, key }),
            limits: Limits {
                request_bytes: self.max_request_size,
                requests: self.max_requests,
            },
        })
    }
}

/// The session as which each client's begins.
async fn first_session(
    server: &mut Server,
    mut arguments: Arguments,
    interrupts: &Interrupts,
) -> Result<Session, Failure> {
    if let Some((warehouse, options)) = server.own_catalog().await? {
        arguments.warehouse = warehouse;
        arguments.options.extend((*options).clone());
    }
    // The user's own catalogs are not served unless their file is named.
    let catalogs = match arguments.config.as_deref() {
        Some(file) => config::Config::read(Some(file))?,
        None => config::Config::default(),
    };
    let session = crate::open_session(&arguments, catalogs).await?;
    let mut runner = Runner::new(session.clone(), interrupts.clone(), arguments.layout);
    runner.only_stderr = true;
    for path in arguments.init {
        script::run(&runner, &Source::File(path)).await?;
    }
    Ok(session)
}

/// Ends at `SIGTERM`, which from now on no longer ends the process.
#[cfg(unix)]
pub fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut signals = signal(SignalKind::terminate())?;
    Ok(async move {
        signals.recv().await;
    })
}

#[cfg(not(unix))]
pub fn terminated() -> std::io::Result<impl Future<Output = ()>> {
    Ok(std::future::pending())
}

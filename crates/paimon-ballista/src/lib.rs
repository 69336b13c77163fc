//! Runs the statements of a session on a Ballista cluster.
//!
//! A cluster is one [`Scheduler`] and any number of [`Executor`]s. They have no authentication or
//! encryption, and plans carry the keys of stores: keep them to a private network.
//!
//! ```no_run
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! use paimon_ballista::{Executor, Scheduler};
//!
//! let scheduler = Scheduler::bind("127.0.0.1:0").await?;
//! let address = scheduler.address().to_string();
//! tokio::spawn(scheduler.run());
//! tokio::spawn(Executor::new(&address).run());
//!
//! let session = paimon_datafusion::Session::open("./warehouse").await?;
//! paimon_ballista::connect(&session, &address).await?;
//! session.sql("SELECT COUNT(DISTINCT name) FROM t").await?.show().await?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs, unnameable_types)]

mod client;
mod error;
mod executor;
mod plan;
mod protocol;
mod scheduler;

pub use client::connect;
pub use error::{Error, Result};
pub use executor::Executor;
pub use scheduler::Scheduler;

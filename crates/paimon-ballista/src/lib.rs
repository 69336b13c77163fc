//! Runs the statements of a session on a Ballista cluster.
//!
//! A cluster is one [`Scheduler`] and any number of [`Executor`]s. They have no authentication or
//! encryption, and plans carry the keys of stores: keep them to a private network.
//!
//! ```no_run
//! # async fn run() -> Result<(), Box<dyn std::error::Error>> {
//! // In one process:
//! paimon_ballista::Scheduler::bind("127.0.0.1:50050").await?.run().await?;
//!
//! // In each of some others:
//! paimon_ballista::Executor::new("127.0.0.1:50050").run().await?;
//!
//! // In the application:
//! let session = paimon_datafusion::Session::open("./warehouse").await?;
//! paimon_ballista::connect(&session, "127.0.0.1:50050").await?;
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

//! Flink SQL on Apache Paimon tables, for DataFusion.
//!
//! Open a [`Session`] on a warehouse and give it statements. Queries come back as DataFusion
//! `DataFrame`s.
//!
//! ```no_run
//! # async fn run() -> paimon_datafusion::Result<()> {
//! let session = paimon_datafusion::Session::open("./warehouse").await?;
//! session.sql("CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, name STRING)").await?;
//! session.sql("INSERT INTO t VALUES (1, 'Ada')").await?;
//! session.sql("SELECT * FROM t").await?.show().await?;
//! # Ok(())
//! # }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Set store options, add catalogs or limit memory | [`SessionBuilder`] |
//! | Learn how many rows a statement changed | [`Session::execute`] |
//! | Follow a table's changes | [`Session::follow`] |
//! | Write and commit again and again | [`Session::stream_writer`] |
//! | Query the tables in a `SessionContext` of your own | [`PaimonCatalog`] |
//!
//! The Cargo features `jdbc` and `hive` add those catalogs, and `hdfs` that store.

#![warn(missing_docs, unnameable_types)]

mod catalog;
mod cluster;
mod compact;
mod connectors;
mod ddl;
mod dml;
mod error;
#[doc(hidden)]
pub mod internal;
mod optimizer;
mod procedures;
mod query;
// It is exported only through `internal`.
#[allow(missing_docs)]
mod remote;

mod scan;
mod secrets;
mod session;
mod streaming;
mod write;

pub use catalog::PaimonCatalog;
pub use datafusion;
pub use datafusion::arrow;
pub use error::{Error, Result};
pub use session::{Histogram, Metric, MetricValue, Metrics, Outcome, Session, SessionBuilder};
pub use streaming::{Changes, Follower, Position, RowKind, StreamWriter};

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

mod catalog;

mod connectors;

mod ddl;

mod dml;

mod compact;

mod error;

#[doc(hidden)]
pub mod internal;

mod optimizer;

mod procedures;

mod query;

mod scan;

mod secrets;

mod session;

mod streaming;

mod write;

pub use catalog::PaimonCatalog;
pub use datafusion;
pub use datafusion::arrow;
pub use error::{Error, Result};
pub use session::{
    Histogram, Metric, MetricValue, Metrics, Outcome, Progress, Session, SessionBuilder,
};
pub use streaming::{Changes, Follower, Position, RowKind, StreamWriter};

//! Applies change events to Paimon tables exactly once.
//!
//! [`Ingest`] reads files of Debezium, Canal, Maxwell or plain JSON events. A program with events of
//! its own gives them to an [`Applier`]:
//!
//! ```no_run
//! use paimon_ingest::{Applier, Change, Destination, Event, Mark, Row, Value};
//!
//! # async fn run(session: paimon_datafusion::Session) -> paimon_ingest::Result<()> {
//! let destination = Destination::table("shop.orders").primary_key(None, ["id"]);
//! let mut applier = Applier::open(&session, destination).await?;
//! let next = applier.position().offset("orders").map_or(0, |offset| offset + 1);
//!
//! let row = Row::from_iter([("id", Value::Integer(7)), ("state", Value::Text("paid".into()))]);
//! let event = Event::new([Change::Insert(row)]);
//! applier.apply(&event, Some(&Mark::new("orders", next))).await?;
//! applier.commit().await?;
//! # Ok(())
//! # }
//! ```

#![warn(missing_docs, unnameable_types)]

mod apply;
mod decode;
mod error;
mod event;
mod json;
mod position;
mod rejects;
mod report;
mod run;
mod source;
mod spelling;

pub use apply::{Applier, Destination};
pub use decode::Format;
pub use error::{Error, Result};
pub use event::{Change, Event, Row, Types, Value};
pub use position::{Mark, Position};
pub use report::Report;
pub use run::Ingest;

//! Turns a table's steps into a stream of a query's changes.

use std::fmt;
use std::pin::Pin;
use std::task::{self, Poll};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use paimon_core::follow::{self, Step};
use paimon_format::options::CONSUMER_ID;

use super::query::{Query, Rows};
use super::{Changes, Position, RowKind};
use crate::Result;
use crate::session::Context;

/// The changes of a query's result, from [`Session::follow`](crate::Session::follow).
///
/// It ends only at a bound that the query sets, or after an error. Drop it to stop.
pub struct Follower {
    schema: SchemaRef,
    changes: BoxStream<'static, Result<Changes>>,
}

impl Follower {
    /// The columns of [`Changes::rows`].
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Stream for Follower {
    type Item = Result<Changes>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        self.changes.poll_next_unpin(cx)
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").finish_non_exhaustive()
    }
}

/// A query whose start is fixed, and which has read nothing yet.
#[derive(Clone, Debug)]
pub(super) struct Following {
    pub query: Query,
    steps: follow::Follower,
}

impl Following {
    pub async fn start(cx: &Context, query: Query) -> Result<Self> {
        if query.table().options().is_set(&CONSUMER_ID) {
            cx.check_writable()?;
        }
        let steps = follow::Follower::start(query.table(), None, cx.zone()).await?;
        Ok(Self { query, steps })
    }

    pub fn into_stream(self) -> Follower {
        let schema = self.query.schema.clone();
        let reading = Reading {
            rows_left: self.query.shape.limit.unwrap_or(usize::MAX),
            following: self,
            current: None,
        };
        Follower {
            schema,
            changes: stream::try_unfold(reading, Reading::next).fuse().boxed(),
        }
    }
}

struct Reading {
    following: Following,
    current: Option<(Step, Rows)>,
    rows_left: usize,
}

impl Reading {
    async fn next(mut self) -> Result<Option<(Changes, Self)>> {
        let Following { query, steps } = &mut self.following;
        let (step, mut rows) = match self.current.take() {
            Some(current) => current,
            None if self.rows_left == 0 => return Ok(None),
            None => {
                let Some(step) = steps.next().await? else {
                    return Ok(None);
                };
                let rows = match &step.changes {
                    Some(changes) => query.run(changes).await?,
                    None => stream::empty().boxed(),
                };
                (step, rows)
            }
        };
        while let Some((batch, codes)) = rows.try_next().await? {
            let count = batch.num_rows().min(self.rows_left);
            let is_cut = count < batch.num_rows();
            if count == 0 && !is_cut {
                continue;
            }
            self.rows_left -= count;
            // A commit that the limit cuts short gets no position.
            self.current = (!is_cut).then_some((step, rows));
            let codes = codes.values().iter().take(count);
            let changes = Changes {
                rows: batch.slice(0, count),
                kinds: codes.map(|code| RowKind::from_code(*code)).collect(),
                position: None,
                notes: Vec::new(),
            };
            return Ok(Some((changes, self)));
        }
        let end = Changes {
            rows: RecordBatch::new_empty(query.schema.clone()),
            kinds: Vec::new(),
            position: Some(Position {
                table: query.table().clone(),
                next_snapshot: step.position.next_snapshot,
            }),
            notes: step.notes,
        };
        Ok(Some((end, self)))
    }
}

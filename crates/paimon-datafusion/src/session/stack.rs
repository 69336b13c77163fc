//! Keeps deep statements off the stacks of the application's threads, which may be small.
//!
//! A statement is planned on a large stack of its own. But its frame is optimized, run and dropped
//! by the application, and DataFusion spawns tasks on the application's runtime. So the frame of a
//! deep plan holds only a scan, behind which the plan runs on threads of ours.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll};

use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::DataFrame;
use futures::StreamExt;
use futures::future::BoxFuture;
use tokio::runtime::{Handle, Runtime};

use super::error::SessionError;
use crate::{Result, query};

/// What the deepest statement that is allowed takes in a debug build. Only the pages that are
/// touched take memory.
const STACK_BYTES: usize = 512 << 20;
/// The levels of a plan that fit in the 2 MiB of a thread of Tokio's, with room to spare.
const SHALLOW_LEVELS: usize = 48;

/// Runs `work` on a large stack. A thread that blocks on statements inside it saves each of their
/// polls the making of one.
pub fn with_room<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

/// The future, polled and dropped on a large stack.
pub(crate) fn on_large_stack<'a, T: 'a>(
    work: impl Future<Output = T> + Send + 'a,
) -> BoxFuture<'a, T> {
    Box::pin(OnLargeStack(Some(Box::pin(work))))
}

struct OnLargeStack<'a, T>(Option<BoxFuture<'a, T>>);

impl<T> Future for OnLargeStack<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<T> {
        let Some(future) = &mut self.0 else {
            return Poll::Pending;
        };
        let polled = with_room(|| future.as_mut().poll(task));
        // A future that has finished holds nothing.
        self.0.take_if(|_| polled.is_ready());
        polled
    }
}

impl<T> Drop for OnLargeStack<'_, T> {
    fn drop(&mut self) {
        if let Some(future) = self.0.take() {
            with_room(|| drop(future));
        }
    }
}

/// A frame that any thread can run and drop, however deep the plan is.
pub(crate) fn frame(state: SessionState, plan: LogicalPlan) -> Result<DataFrame> {
    static THREADS: LazyLock<std::io::Result<Runtime>> = LazyLock::new(|| {
        let mut threads = tokio::runtime::Builder::new_multi_thread();
        threads.thread_stack_size(STACK_BYTES).enable_all().build()
    });
    if query::check_depth(&plan)? <= SHALLOW_LEVELS {
        return Ok(DataFrame::new(state, plan));
    }
    let schema = plan.schema().inner().clone();
    let deep = DeepQuery {
        schema: schema.clone(),
        threads: THREADS.as_ref().map_err(SessionError::NoThreads)?.handle(),
        frame: Arc::new(DeepFrame(Some(DataFrame::new(state.clone(), plan)))),
    };
    let table = StreamingTable::try_new(schema, vec![Arc::new(deep)])?;
    let scan = query::scan_as("query", Arc::new(table))?;
    Ok(DataFrame::new(state, scan))
}

#[derive(Debug)]
struct DeepQuery {
    schema: SchemaRef,
    threads: &'static Handle,
    frame: Arc<DeepFrame>,
}

impl PartitionStream for DeepQuery {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Dropping the stream cancels the task.
    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 1);
        let (sender, frame) = (stream.tx(), self.frame.clone());
        let run = async move {
            if let Some(frame) = frame.0.clone() {
                let mut batches = frame.execute_stream().await?;
                while let Some(batch) = batches.next().await
                    && sender.send(Ok(batch?)).await.is_ok()
                {}
            }
            Ok(())
        };
        stream.spawn_on(run, self.threads);
        stream.build()
    }
}

/// It is empty only while it is dropped.
struct DeepFrame(Option<DataFrame>);

impl Drop for DeepFrame {
    fn drop(&mut self) {
        with_room(|| drop(self.0.take()));
    }
}

impl fmt::Debug for DeepFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DeepFrame").finish_non_exhaustive()
    }
}

//! Tickets, and the rows that each gives once.
//!
//! A query runs in a task of its own, so that a cancel or the idle timeout frees it even while its
//! client reads nothing.

use std::sync::Arc;

use arrow_flight::encode::FlightDataEncoderBuilder;
use arrow_flight::error::FlightError;
use arrow_flight::sql::{Any, ProstMessageExt, TicketStatementQuery};
use arrow_flight::{CancelStatus, FlightData, FlightEndpoint, FlightInfo, Ticket};
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt, TryStreamExt};
use paimon_datafusion::Outcome;
use paimon_datafusion::arrow::array::{RecordBatch, UInt64Array};
use paimon_datafusion::arrow::compute::take_record_batch;
use paimon_datafusion::arrow::datatypes::{Schema, SchemaRef};
use paimon_datafusion::datafusion::prelude::DataFrame;
use paimon_datafusion::internal::Remote;
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{Notify, mpsc};
use tonic::Status;

use super::status::{Refusal, Reply, bug, invalid};
use super::{Call, types};

/// The ticket of every statement without rows, which so leaves nothing to keep.
const NO_ROWS: &str = "no rows";
/// What a gRPC client takes by default, less some room for headers.
const MESSAGE_BYTES: usize = 4_000_000;

type Messages = BoxStream<'static, Result<FlightData, Status>>;

pub(super) struct Pending {
    schema: SchemaRef,
    /// `None` once it is being fetched.
    source: Mutex<Option<Source>>,
    cancelled: Notify,
    /// It owns the temporary tables that the query reads.
    _session: Remote,
}

enum Source {
    Query(Box<DataFrame>),
    Listing(RecordBatch),
}

impl Call {
    /// The count of affected rows goes in `total_records`, and notes in `app_metadata`.
    pub(super) fn offer(&self, outcome: Outcome, bytes: usize) -> Reply<FlightInfo> {
        let (notes, count) = (outcome.notes().join("\n"), outcome.affected_rows());
        let info = match outcome.into_rows() {
            Some(rows) => {
                let schema = types::outgoing(rows.schema().inner());
                self.shelve(schema, Source::Query(Box::new(rows)), bytes)?
            }
            None => info(Schema::empty().into(), NO_ROWS.into())?,
        };
        let info = info.with_total_records(count.map_or(-1, u64::cast_signed));
        Ok(info.with_app_metadata(notes))
    }

    pub(super) fn offer_listing(&self, rows: RecordBatch) -> Reply<FlightInfo> {
        let bytes = rows.get_array_memory_size();
        self.shelve(rows.schema(), Source::Listing(rows), bytes)
    }

    fn shelve(&self, schema: SchemaRef, source: Source, bytes: usize) -> Reply<FlightInfo> {
        let pending = Pending {
            schema: schema.clone(),
            source: Mutex::new(Some(source)),
            cancelled: Notify::new(),
            _session: self.client.session.clone(),
        };
        let id = self.service.new_id();
        (self.service.results).put(self.grant.token, &id, bytes, pending);
        info(schema, id)
    }

    pub(super) fn fetch(self, ticket: &Ticket) -> Reply<Messages> {
        let id = id_in(ticket)?;
        if id == NO_ROWS {
            return Ok(encoded(Schema::empty().into(), stream::empty()));
        }
        let room = self.admit()?;
        let pending = self.service.results.get(self.grant.token, &id);
        let pending: Arc<Pending> = pending.ok_or_else(unknown_ticket)?;
        let source = pending.source.lock().take().ok_or_else(unknown_ticket)?;
        let schema = pending.schema.clone();
        let (sender, mut receiver) = mpsc::channel(1);
        let task = tokio::spawn(async move {
            let _room = room;
            let sent: Reply<()> = tokio::select! {
                sent = self.send(source, &pending.schema, &sender) => sent,
                () = sender.closed() => Ok(()),
                () = pending.cancelled.notified() => {
                    // For the code `Cancelled`, pyarrow raises a `KeyboardInterrupt`.
                    Err(Status::aborted("the query was cancelled").into())
                }
            };
            self.service.results.remove(self.grant.token, &id);
            sent
        });
        let failure = stream::once(task).filter_map(|ended| async move {
            let failure = ended.map_or_else(|_| Some(bug()), |sent| Some(sent.err()?.0));
            Some(Err(FlightError::from(failure?)))
        });
        let batches = stream::poll_fn(move |task| receiver.poll_recv(task));
        Ok(encoded(schema, batches.map(Ok).chain(failure)))
    }

    async fn send(
        &self,
        source: Source,
        schema: &SchemaRef,
        sender: &mpsc::Sender<RecordBatch>,
    ) -> Reply<()> {
        let mut batches = match source {
            Source::Query(rows) => rows.execute_stream().await?.boxed(),
            Source::Listing(rows) => stream::iter([Ok(rows)]).boxed(),
        };
        while let Some(batch) = batches.try_next().await? {
            for piece in pieces(types::converted(&batch, schema)?)? {
                let sent = sender.send_timeout(piece, self.service.config.idle_timeout);
                let reason = "the rows were left unread for too long";
                sent.await.map_err(|_| Status::deadline_exceeded(reason))?;
            }
        }
        Ok(())
    }

    pub(super) fn cancel(&self, info: &FlightInfo) -> Reply<CancelStatus> {
        let ticket = info.endpoint.first().and_then(|it| it.ticket.as_ref());
        let id = id_in(ticket.ok_or_else(|| invalid("the FlightInfo has no ticket"))?)?;
        if id == NO_ROWS {
            return Ok(CancelStatus::NotCancellable);
        }
        let pending = self.service.results.remove(self.grant.token, &id);
        pending.ok_or_else(unknown_ticket)?.cancelled.notify_one();
        Ok(CancelStatus::Cancelled)
    }
}

/// Halves a batch until each piece fits in a message. The encoder alone takes all rows for alike.
fn pieces(batch: RecordBatch) -> Reply<Vec<RecordBatch>> {
    let rows = batch.num_rows() as u64;
    if rows < 2 || batch.get_array_memory_size() <= MESSAGE_BYTES {
        return Ok(vec![batch]);
    }
    let mut all = Vec::new();
    for half in [0..rows / 2, rows / 2..rows] {
        let half = take_record_batch(&batch, &UInt64Array::from_iter_values(half))?;
        all.extend(pieces(half)?);
    }
    Ok(all)
}

fn unknown_ticket() -> Refusal {
    let reason = "the ticket is unknown, used, cancelled or expired; run the query again";
    Status::not_found(reason).into()
}

fn info(schema: SchemaRef, id: String) -> Reply<FlightInfo> {
    let statement_handle = id.into();
    let ticket = TicketStatementQuery { statement_handle }.as_any();
    let endpoint = FlightEndpoint::new().with_ticket(Ticket::new(ticket.encode_to_vec()));
    // Clients compare it with the stream's, in which the encoder changes some details.
    let encoder = FlightDataEncoderBuilder::new().with_schema(schema);
    let schema = encoder.build(stream::empty()).known_schema();
    let schema = schema.ok_or_else(bug)?;
    let info = FlightInfo::new().try_with_schema(&schema)?;
    Ok(info.with_endpoint(endpoint).with_ordered(true))
}

fn id_in(ticket: &Ticket) -> Reply<String> {
    let message = Any::decode(ticket.ticket.clone())?.unpack::<TicketStatementQuery>()?;
    let handle = message.ok_or_else(unknown_ticket)?.statement_handle;
    Ok(String::from_utf8_lossy(&handle).into_owned())
}

fn encoded(
    schema: SchemaRef,
    batches: impl Stream<Item = Result<RecordBatch, FlightError>> + Send + 'static,
) -> Messages {
    let encoder = FlightDataEncoderBuilder::new().with_schema(schema);
    encoder.build(batches).map_err(Status::from).boxed()
}

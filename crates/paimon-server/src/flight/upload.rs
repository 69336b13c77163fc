//! The rows of a `DoPut`. Their stream ends without an error only if the client ended it.

use std::time::Duration;

use arrow_flight::decode::{DecodedFlightData, DecodedPayload, FlightDataDecoder};
use arrow_flight::error::FlightError;
use arrow_flight::{FlightData, FlightDescriptor};
use futures::future::ready;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use paimon_datafusion::arrow::array::RecordBatch;
use paimon_datafusion::arrow::datatypes::SchemaRef;
use paimon_datafusion::datafusion::error::DataFusionError;
use paimon_datafusion::datafusion::execution::SendableRecordBatchStream;
use paimon_datafusion::datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use tonic::{Status, Streaming};

use super::status::{Refusal, Reply, invalid};
use super::types;

pub(super) type Rows = SendableRecordBatchStream;

pub(super) struct Upload(BoxStream<'static, Result<FlightData, Status>>);

impl Upload {
    pub(super) async fn begin(
        mut data: Streaming<FlightData>,
        idle: Duration,
    ) -> Reply<(FlightDescriptor, Self)> {
        let reason = "the upload is empty, as ADBC's is for data without any batch; \
                      send a RecordBatch of no rows";
        let mut first = next(&mut data, idle)
            .await?
            .ok_or_else(|| invalid(reason))?;
        let descriptor = first.flight_descriptor.take().unwrap_or_default();
        let rest = stream::try_unfold(data, move |mut data| async move {
            let message = next(&mut data, idle).await?;
            Ok::<_, Status>(message.map(|message| (message, data)))
        });
        let messages = stream::iter([Ok(first)])
            .chain(rest)
            .try_filter(|message| ready(!message.data_header.is_empty()));
        Ok((descriptor, Self(messages.boxed())))
    }

    /// For values that are kept in memory.
    pub(super) fn at_most(self, limit: usize) -> Self {
        let mut bytes = 0;
        let counted = self.0.map(move |message| {
            let message = message?;
            bytes += message.data_header.len() + message.data_body.len();
            let reason = "the values are larger than the server's --max-request-size; \
                          send them with an update, or ingest them";
            match bytes > limit {
                true => Err(Status::resource_exhausted(reason)),
                false => Ok(message),
            }
        });
        Self(counted.boxed())
    }

    /// `None` if there are no columns.
    pub(super) async fn rows(self) -> Reply<Option<Rows>> {
        let mut decoded = FlightDataDecoder::new(self.0.map_err(FlightError::from));
        let schema = match decoded.try_next().await?.map(|message| message.payload) {
            Some(DecodedPayload::Schema(schema)) if !schema.fields().is_empty() => schema,
            _ => return Ok(None),
        };
        let schema = types::incoming(&schema);
        let target = schema.clone();
        let batches = decoded
            .map_err(Refusal::from)
            .try_filter_map(move |message| ready(batch_in(message, &target)))
            .map_err(|refusal| DataFusionError::Execution(refusal.0.message().into()));
        let rows = RecordBatchStreamAdapter::new(schema, batches);
        Ok(Some(Box::pin(rows)))
    }

    /// Values that an earlier upload bound.
    pub(super) fn replay(values: &RecordBatch) -> Rows {
        let batches = stream::iter([Ok::<_, DataFusionError>(values.clone())]);
        Box::pin(RecordBatchStreamAdapter::new(values.schema(), batches))
    }
}

async fn next(
    data: &mut Streaming<FlightData>,
    idle: Duration,
) -> Result<Option<FlightData>, Status> {
    let stalled = |_| Status::deadline_exceeded("the upload was idle for too long");
    let message = tokio::time::timeout(idle, data.message()).await;
    message.map_err(stalled)?
}

fn batch_in(message: DecodedFlightData, schema: &SchemaRef) -> Reply<Option<RecordBatch>> {
    match message.payload {
        DecodedPayload::RecordBatch(batch) => Ok(Some(types::converted(&batch, schema)?)),
        DecodedPayload::Schema(_) => Err(invalid("an upload may have only one schema")),
        DecodedPayload::None => Ok(None),
    }
}

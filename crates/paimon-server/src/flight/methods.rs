//! The methods of Flight, and which handler each command in them stands for.

use std::sync::Arc;

use arrow_flight::flight_service_server::FlightService;
use arrow_flight::sql::{Any, Command, DoPutPreparedStatementResult, DoPutUpdateResult};
use arrow_flight::{
    Action, ActionType, Criteria, Empty, FlightData, FlightDescriptor, FlightInfo,
    HandshakeRequest, HandshakeResponse, PollInfo, PutResult, SchemaResult, Ticket,
};
use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::status::{Reply, bug, invalid, no_transactions, unsupported};
use super::upload::Upload;
use super::{Call, Service, actions, types};

type Answer<T> = Result<Response<T>, Status>;
type Messages<T> = BoxStream<'static, Result<T, Status>>;

pub(super) struct Methods(pub Arc<Service>);

fn opened<T>(request: Request<T>) -> Result<(Call, T), Status> {
    let (_, mut extensions, message) = request.into_parts();
    Ok((extensions.remove::<Call>().ok_or_else(bug)?, message))
}

fn messages<T: Send + 'static>(items: impl IntoIterator<Item = T>) -> Messages<T> {
    stream::iter(Vec::from_iter(items.into_iter().map(Ok))).boxed()
}

#[tonic::async_trait]
impl FlightService for Methods {
    type HandshakeStream = Messages<HandshakeResponse>;
    type ListFlightsStream = Messages<FlightInfo>;
    type DoGetStream = Messages<FlightData>;
    type DoPutStream = Messages<PutResult>;
    type DoExchangeStream = Messages<FlightData>;
    type DoActionStream = Messages<arrow_flight::Result>;
    type ListActionsStream = Messages<ActionType>;

    async fn handshake(
        &self,
        request: Request<Streaming<HandshakeRequest>>,
    ) -> Answer<Self::HandshakeStream> {
        Ok(self.0.shake_hands(request).await?.map(messages))
    }

    /// Flight SQL has no flights but those of commands.
    async fn list_flights(&self, _: Request<Criteria>) -> Answer<Self::ListFlightsStream> {
        Ok(Response::new(messages(None)))
    }

    async fn get_flight_info(&self, request: Request<FlightDescriptor>) -> Answer<FlightInfo> {
        let (call, descriptor) = opened(request)?;
        let info = call.flight_info(command_in(&descriptor)?).await?;
        Ok(Response::new(info.with_descriptor(descriptor)))
    }

    async fn poll_flight_info(&self, request: Request<FlightDescriptor>) -> Answer<PollInfo> {
        Ok(self.get_flight_info(request).await?.map(|info| PollInfo {
            progress: Some(1.0),
            ..PollInfo::new().with_info(info)
        }))
    }

    async fn get_schema(&self, request: Request<FlightDescriptor>) -> Answer<SchemaResult> {
        let (call, descriptor) = opened(request)?;
        Ok(Response::new(call.schema(command_in(&descriptor)?).await?))
    }

    async fn do_get(&self, request: Request<Ticket>) -> Answer<Self::DoGetStream> {
        let (call, ticket) = opened(request)?;
        Ok(Response::new(call.fetch(&ticket)?))
    }

    async fn do_put(&self, request: Request<Streaming<FlightData>>) -> Answer<Self::DoPutStream> {
        let (call, data) = opened(request)?;
        let app_metadata = call.put(data).await?.into();
        Ok(Response::new(messages([PutResult { app_metadata }])))
    }

    async fn do_exchange(
        &self,
        _: Request<Streaming<FlightData>>,
    ) -> Answer<Self::DoExchangeStream> {
        Err(unsupported("DoExchange").into())
    }

    async fn do_action(&self, request: Request<Action>) -> Answer<Self::DoActionStream> {
        let (call, action) = opened(request)?;
        let body = call.act(action).await?;
        Ok(Response::new(messages(body.map(arrow_flight::Result::new))))
    }

    async fn list_actions(&self, _: Request<Empty>) -> Answer<Self::ListActionsStream> {
        Ok(Response::new(messages(actions::list())))
    }
}

fn command_in(descriptor: &FlightDescriptor) -> Reply<Command> {
    if descriptor.cmd.is_empty() {
        return Err(invalid("the descriptor holds no command of Flight SQL"));
    }
    let command = Command::try_from(Any::decode(descriptor.cmd.clone())?)?;
    let transaction = match &command {
        Command::CommandStatementQuery(it) => it.transaction_id.as_ref(),
        Command::CommandStatementUpdate(it) => it.transaction_id.as_ref(),
        Command::CommandStatementIngest(it) => it.transaction_id.as_ref(),
        Command::CommandStatementSubstraitPlan(_) => return Err(unsupported("Substrait")),
        _ => None,
    };
    match transaction.is_some_and(|id| !id.is_empty()) {
        true => Err(no_transactions()),
        false => Ok(command),
    }
}

impl Call {
    async fn flight_info(&self, command: Command) -> Reply<FlightInfo> {
        let _room = self.admit()?;
        match command {
            Command::CommandStatementQuery(it) => self.query(&it.query, None).await,
            Command::CommandPreparedStatementQuery(it) => {
                let prepared = self.prepared(&it.prepared_statement_handle)?;
                self.query(&prepared.sql, prepared.values.as_ref()).await
            }
            other => self.offer_listing(self.metadata(other).await?),
        }
    }

    async fn schema(&self, command: Command) -> Reply<SchemaResult> {
        let _room = self.admit()?;
        let schema = match command {
            Command::CommandStatementQuery(it) => self.columns(&it.query).await?,
            Command::CommandPreparedStatementQuery(it) => {
                let prepared = self.prepared(&it.prepared_statement_handle)?;
                self.columns(&prepared.sql).await?
            }
            other => self.metadata(other).await?.schema(),
        };
        let schema = types::encoded(&schema)?;
        Ok(SchemaResult { schema })
    }

    async fn put(&self, data: Streaming<FlightData>) -> Reply<Vec<u8>> {
        let _room = self.admit()?;
        let (descriptor, upload) = Upload::begin(data, self.service.config.idle_timeout).await?;
        let count = match command_in(&descriptor)? {
            Command::CommandPreparedStatementQuery(it) => {
                self.bind(&it.prepared_statement_handle, upload).await?;
                let prepared_statement_handle = Some(it.prepared_statement_handle);
                let bound = DoPutPreparedStatementResult {
                    prepared_statement_handle,
                };
                return Ok(bound.encode_to_vec());
            }
            Command::CommandStatementUpdate(it) => self.update(&it.query, None).await?,
            Command::CommandPreparedStatementUpdate(it) => {
                let prepared = self.prepared(&it.prepared_statement_handle)?;
                let values = upload.rows().await?;
                let values = values.or_else(|| prepared.values.as_ref().map(Upload::replay));
                self.update(&prepared.sql, values).await?
            }
            Command::CommandStatementIngest(it) => self.ingest(it, upload).await?,
            _ => return Err(invalid("DoPut takes an update, an ingestion or parameters")),
        };
        let record_count = count.cast_signed();
        Ok(DoPutUpdateResult { record_count }.encode_to_vec())
    }
}

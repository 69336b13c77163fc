//! The actions. Flight SQL wraps its messages in an `Any`, and Flight does not.

use arrow_flight::sql::{
    ActionCancelQueryRequest, ActionCancelQueryResult, ActionClosePreparedStatementRequest,
    ActionCreatePreparedStatementRequest, Any, ProstMessageExt,
};
use arrow_flight::{
    Action, ActionType, CancelFlightInfoRequest, CancelFlightInfoResult, FlightInfo,
};
use prost::Message;

use super::Call;
use super::options::{self, SetOptions};
use super::status::{Reply, invalid, no_transactions, unsupported};

const PREPARE: &str = "CreatePreparedStatement";
const CLOSE_STATEMENT: &str = "ClosePreparedStatement";
const CANCEL: &str = "CancelFlightInfo";
const CANCEL_QUERY: &str = "CancelQuery";
const SET_OPTIONS: &str = "SetSessionOptions";
const GET_OPTIONS: &str = "GetSessionOptions";
const CLOSE_SESSION: &str = "CloseSession";

pub(super) fn list() -> [ActionType; 7] {
    let actions = [
        (PREPARE, "Prepares a statement, without running it"),
        (CLOSE_STATEMENT, "Drops a prepared statement"),
        (CANCEL, "Stops a query, or drops its ticket"),
        (CANCEL_QUERY, "The older form of CancelFlightInfo"),
        (SET_OPTIONS, "Sets the catalog, the schema or keys of SET"),
        (GET_OPTIONS, "Gives the catalog, the schema and keys of SET"),
        (CLOSE_SESSION, "Ends the session"),
    ];
    actions.map(|(name, description)| ActionType {
        r#type: name.into(),
        description: description.into(),
    })
}

impl Call {
    /// Only what runs SQL needs room, so that a busy server can be relieved.
    pub(super) async fn act(&self, action: Action) -> Reply<Option<Vec<u8>>> {
        let body = &*action.body;
        Ok(Some(match action.r#type.as_str() {
            PREPARE => {
                let request: ActionCreatePreparedStatementRequest = unwrapped(body)?;
                if request.transaction_id.is_some_and(|id| !id.is_empty()) {
                    return Err(no_transactions());
                }
                let _room = self.admit()?;
                self.prepare(request.query).await?.as_any().encode_to_vec()
            }
            CLOSE_STATEMENT => {
                let request: ActionClosePreparedStatementRequest = unwrapped(body)?;
                self.close(&request.prepared_statement_handle);
                return Ok(None);
            }
            CANCEL => {
                let info = CancelFlightInfoRequest::decode(body)?.info;
                CancelFlightInfoResult::new(self.cancel(&info.unwrap_or_default())?).encode_to_vec()
            }
            CANCEL_QUERY => {
                let request: ActionCancelQueryRequest = unwrapped(body)?;
                // The two actions number their outcomes alike.
                let result = self.cancel(&FlightInfo::decode(request.info)?)?.into();
                ActionCancelQueryResult { result }.as_any().encode_to_vec()
            }
            SET_OPTIONS => {
                let (request, _room) = (SetOptions::decode(body)?, self.admit()?);
                self.set_options(request).await.encode_to_vec()
            }
            GET_OPTIONS => self.options().encode_to_vec(),
            CLOSE_SESSION => {
                self.service.end_session(self.grant.token, &self.client.id);
                options::CLOSED.encode_to_vec()
            }
            "BeginTransaction" | "EndTransaction" | "BeginSavepoint" | "EndSavepoint" => {
                return Err(no_transactions());
            }
            other => return Err(unsupported(&format!("the action `{other:.100}`"))),
        }))
    }
}

fn unwrapped<M: ProstMessageExt>(body: &[u8]) -> Reply<M> {
    let message = Any::decode(body)?.unpack()?;
    message.ok_or_else(|| invalid(format!("the action's body must be a {}", M::type_url())))
}

//! Calls to the metastore: Thrift's binary protocol on a plain socket.
//!
//! A call is never repeated, since it may have taken effect. A connection that the server has
//! closed is noticed before it is used.

use std::io::{BufReader, ErrorKind, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use paimon_core::catalog::CatalogError;
use paimon_core::{Error, Result};
use parking_lot::Mutex;
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType,
    TOutputProtocol,
};

use super::wire::Struct;
use crate::common::{CALL_TIMEOUT, CONNECT_TIMEOUT};

/// After this, a firewall may have forgotten the connection without telling either end.
const MAX_IDLE: Duration = Duration::from_secs(60);

/// The field of a reply that holds the result. Any other is an exception.
pub(super) const RESULT: i16 = 0;
const EXCEPTION_MESSAGE: i16 = 1;

#[derive(Debug)]
pub(super) struct Connections {
    /// Each as `host:port`. The first that answers is used.
    servers: Vec<String>,
    pub user: String,
    idle: Mutex<Vec<(TcpStream, Instant)>>,
}

impl Connections {
    pub(super) fn new(servers: Vec<String>, user: String) -> Arc<Self> {
        Arc::new(Self {
            servers,
            user,
            idle: Mutex::default(),
        })
    }

    /// Fails if no server answers.
    pub(super) async fn check(self: &Arc<Self>) -> Result<()> {
        let this = self.clone();
        let socket = tokio::task::spawn_blocking(move || this.connect()).await?;
        let socket = socket.map_err(|cause| self.failure(cause))?;
        self.idle.lock().push((socket, Instant::now()));
        Ok(())
    }

    pub(super) async fn call(
        self: &Arc<Self>,
        method: &'static str,
        arguments: Struct,
    ) -> Result<Struct> {
        Ok(self
            .call_unless(RESULT, method, arguments)
            .await?
            .unwrap_or_default())
    }

    /// `None` if the method throws its exception of the id `expected`.
    pub(super) async fn call_unless(
        self: &Arc<Self>,
        expected: i16,
        method: &'static str,
        arguments: Struct,
    ) -> Result<Option<Struct>> {
        let this = self.clone();
        let reply = tokio::task::spawn_blocking(move || this.call_blocking(method, &arguments));
        let reply = reply.await?.map_err(|cause| self.failure(cause))?;
        match reply.0.keys().copied().find(|&id| id != RESULT) {
            None => Ok(Some(reply)),
            Some(id) if id == expected => Ok(None),
            Some(id) => {
                let message = reply.child(id).text(EXCEPTION_MESSAGE).unwrap_or(method);
                // A Java stack may follow.
                let lines = message
                    .lines()
                    .take_while(|line| !line.starts_with("\tat "));
                Err(self.refusal(Vec::from_iter(lines).join(" ")))
            }
        }
    }

    pub(super) fn refusal(&self, cause: String) -> Error {
        let address = self.address();
        CatalogError::Refused { address, cause }.into()
    }

    fn address(&self) -> String {
        format!("thrift://{}", self.servers.join(",thrift://"))
    }

    fn failure(&self, cause: thrift::Error) -> Error {
        let cause = match cause {
            thrift::Error::Application(cause) => return self.refusal(cause.message),
            thrift::Error::Transport(cause) => cause.message,
            thrift::Error::Protocol(cause) => {
                format!(
                    "it does not answer as a Hive metastore does ({})",
                    cause.message
                )
            }
            thrift::Error::User(cause) => cause.to_string(),
        };
        let address = self.address();
        CatalogError::Unreachable { address, cause }.into()
    }

    fn call_blocking(&self, method: &str, arguments: &Struct) -> thrift::Result<Struct> {
        let idle = std::iter::from_fn(|| self.idle.lock().pop())
            .find(|(socket, since)| since.elapsed() < MAX_IDLE && is_open(socket));
        let socket = match idle {
            Some((socket, _)) => socket,
            None => self.connect()?,
        };
        let reply = exchange(&socket, method, arguments, CALL_TIMEOUT)?;
        self.idle.lock().push((socket, Instant::now()));
        Ok(reply)
    }

    fn connect(&self) -> thrift::Result<TcpStream> {
        let mut outcome = Err(std::io::Error::other("its name has no address").into());
        for server in &self.servers {
            match server.to_socket_addrs() {
                Err(cause) => outcome = Err(cause.into()),
                Ok(addresses) => {
                    for address in addresses {
                        let socket = TcpStream::connect_timeout(&address, CONNECT_TIMEOUT);
                        outcome = socket.map_err(Into::into).and_then(|it| self.greet(it));
                        if outcome.is_ok() {
                            return outcome;
                        }
                    }
                }
            }
        }
        outcome
    }

    /// Says on whose behalf the metastore is to make folders, as Hive's own client does.
    fn greet(&self, socket: TcpStream) -> thrift::Result<TcpStream> {
        socket.set_nodelay(true)?;
        let no_groups: &[String] = &[];
        let user = Struct::default().with(1, &self.user).with(2, no_groups);
        match exchange(&socket, "set_ugi", &user, CONNECT_TIMEOUT) {
            Ok(_) | Err(thrift::Error::Application(_)) => Ok(socket),
            Err(cause) => Err(cause),
        }
    }
}

fn is_open(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).is_ok()
        && socket
            .peek(&mut [0])
            .is_err_and(|cause| cause.kind() == ErrorKind::WouldBlock)
        && socket.set_nonblocking(false).is_ok()
}

fn exchange(
    mut socket: &TcpStream,
    method: &str,
    arguments: &Struct,
    limit: Duration,
) -> thrift::Result<Struct> {
    let mut request = Vec::new();
    let mut output = TBinaryOutputProtocol::new(&mut request, true);
    output.write_message_begin(&TMessageIdentifier::new(method, TMessageType::Call, 0))?;
    arguments.write(&mut output)?;
    output.write_message_end()?;
    socket.set_write_timeout(Some(limit))?;
    socket.set_read_timeout(Some(limit))?;
    socket.write_all(&request)?;
    let trouble = match socket.peek(&mut [0]) {
        Ok(0) => Some("it closed the connection, as it does if it wants Kerberos or TLS".into()),
        Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {
            Some(format!("no answer in {} seconds", limit.as_secs()))
        }
        _ => None,
    };
    if let Some(trouble) = trouble {
        return Err(std::io::Error::other(trouble).into());
    }
    let mut input = TBinaryInputProtocol::new(BufReader::new(socket), true);
    if input.read_message_begin()?.message_type == TMessageType::Exception {
        return Err(thrift::Error::read_application_error_from_in_protocol(&mut input)?.into());
    }
    let reply = Struct::read(&mut input, 0)?;
    input.read_message_end()?;
    Ok(reply)
}

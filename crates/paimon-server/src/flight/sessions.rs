//! Which session a call belongs to.
//!
//! Each connection has one for each token, which ends with it. A client that sends the session's
//! cookie back keeps the session across connections.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::extract::connect_info::Connected;
use paimon_datafusion::internal::{Permissions, Remote};
use parking_lot::Mutex;

use super::Service;
use crate::access::Grant;

pub(super) struct Client {
    pub id: String,
    pub session: Remote,
    has_cookie: AtomicBool,
}

#[derive(Clone, Default)]
pub(crate) struct Connection(Arc<Mutex<HashMap<usize, Lease>>>);

impl Connected<SocketAddr> for Connection {
    fn connect_info(_: SocketAddr) -> Self {
        Self::default()
    }
}

/// A connection's hold on a session.
struct Lease {
    service: Arc<Service>,
    token: usize,
    id: String,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let client = self.service.sessions.get(self.token, &self.id);
        if client.is_none_or(|it| !it.has_cookie.load(Ordering::Relaxed)) {
            self.service.end_session(self.token, &self.id);
        }
    }
}

impl Connection {
    /// The caller's session, and whether that replaces one which it has lost.
    pub(super) fn client(
        &self,
        service: &Arc<Service>,
        grant: &Grant,
        cookie: Option<&str>,
    ) -> (Arc<Client>, bool) {
        let token = grant.token;
        if let Some(client) = cookie.and_then(|id| service.sessions.get(token, id)) {
            client.has_cookie.store(true, Ordering::Relaxed);
            return (client, false);
        }
        let mut leases = self.0.lock();
        let leased = leases.get(&token).map(|lease| lease.id.as_str());
        let is_lost = cookie.or(leased).is_some();
        if let Some(client) = leased.and_then(|id| service.sessions.get(token, id)) {
            return (client, cookie.is_some());
        }
        let client = service.begin_session(grant);
        let (service, id) = (service.clone(), client.id.clone());
        leases.insert(token, Lease { service, token, id });
        (client, is_lost)
    }

    /// The next call begins a new session, and is not told that it has lost one.
    pub(super) fn release(&self, token: usize) {
        self.0.lock().remove(&token);
    }
}

impl Service {
    fn begin_session(&self, grant: &Grant) -> Arc<Client> {
        let permissions = Permissions {
            read_only: grant.read_only,
            unconfined: self.config.unconfined && !self.access.is_limited(grant),
            databases: grant.databases.clone(),
        };
        let id = self.new_id();
        let client = Client {
            id: id.clone(),
            session: Remote::new(&self.config.session, permissions),
            has_cookie: AtomicBool::new(false),
        };
        self.sessions.put(grant.token, &id, 0, client)
    }

    /// Its results stay, since a client may hand their tickets to another.
    pub(super) fn end_session(&self, token: usize, id: &str) {
        self.sessions.remove(token, id);
        self.statements.retain(token, |it| it.session != id);
    }
}

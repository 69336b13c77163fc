//! A socket with or without TLS, which only a server with tokens may open to other machines.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::pin::pin;

use axum::Router;
use axum::extract::connect_info::Connected;
use axum_server::Handle;
use axum_server::accept::{TcpConfigAcceptor, TcpKeepaliveConfig, TcpSocketConfig};
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};

use crate::limits::PATIENCE;
use crate::{Access, Error, Result};

/// PEM files.
#[derive(Clone, Debug)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<RustlsConfig>,
}

impl Listener {
    pub(crate) async fn bind(text: &str, access: &Access, tls: Option<&Tls>) -> Result<Self> {
        let failed = |cause| Error::Listen {
            address: text.into(),
            cause,
        };
        let addresses = resolve(text).await.map_err(failed)?;
        if !access.needs_token() && !addresses.iter().all(is_loopback) {
            return Err(Error::NeedsToken(text.into()));
        }
        let tls = match tls {
            Some(Tls { certificate, key }) => Some(
                RustlsConfig::from_pem_file(certificate, key)
                    .await
                    .map_err(Error::Tls)?,
            ),
            None => None,
        };
        let socket = TcpListener::bind(addresses.as_slice()).map_err(failed)?;
        let address = socket.local_addr().map_err(failed)?;
        Ok(Self {
            socket,
            address,
            tls,
        })
    }

    pub(crate) fn url(&self, plain: &str, secure: &str) -> String {
        let scheme = if self.tls.is_some() { secure } else { plain };
        format!("{scheme}://{}", self.address)
    }

    pub(crate) fn exposes_tokens(&self) -> bool {
        self.tls.is_none() && !is_loopback(&self.address)
    }

    /// After `stop`, it takes no new connection, and lets open ones finish their requests. The
    /// requests of one connection share a `C`.
    pub(crate) async fn serve<C: Connected<SocketAddr>>(
        self,
        router: Router,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let Self {
            socket,
            address,
            tls,
        } = self;
        let handle = Handle::new();
        // Probes find a client whose machine has gone, and so end its work.
        let probes = TcpKeepaliveConfig::new()
            .time(PATIENCE)
            .interval(PATIENCE / 3);
        let tcp = TcpConfigAcceptor::new(TcpSocketConfig::new().nodelay(true).keepalive(probes));
        let mut serving = pin!(async {
            let server = axum_server::from_tcp(socket)?.handle(handle.clone());
            let server = server.first_request_timeout(PATIENCE);
            let routes = router.into_make_service_with_connect_info::<C>();
            match tls {
                Some(tls) => {
                    let tls = RustlsAcceptor::new(tls).acceptor(tcp);
                    server.acceptor(tls).serve(routes).await
                }
                None => server.acceptor(tcp).serve(routes).await,
            }
        });
        let served = tokio::select! {
            served = &mut serving => served,
            () = stop => {
                handle.graceful_shutdown(Some(PATIENCE));
                serving.await
            }
        };
        served.map_err(|cause| Error::Listen {
            address: address.to_string(),
            cause,
        })
    }
}

async fn resolve(text: &str) -> io::Result<Vec<SocketAddr>> {
    match text.strip_prefix(':').unwrap_or(text).parse::<u16>() {
        Ok(port) => Ok(vec![(Ipv4Addr::LOCALHOST, port).into()]),
        Err(_) => Ok(tokio::net::lookup_host(text).await?.collect()),
    }
}

fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

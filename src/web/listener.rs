//! Accepts HTTP connections, and bounds what they can hold.

use std::convert::Infallible;
use std::net::IpAddr;
use std::time::Duration;

use axum::Router;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_rustls::TlsAcceptor;

use super::LatestSecurity;

const MAX_CONNECTIONS: usize = 1024;
const MAX_HEAD_BYTES: usize = 32 * 1024;
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(10);
/// Longer than the usual scrape intervals, so that Prometheus keeps its connection.
const NEXT_REQUEST_WITHIN: Duration = Duration::from_secs(90);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// When a connection is closed, unless a whole request comes first.
type Deadline = watch::Sender<Instant>;

pub async fn listen(listener: TcpListener, routes: Router, security: LatestSecurity) -> Infallible {
    let mut tasks = JoinSet::new();
    let mut open: Vec<(Deadline, AbortHandle)> = Vec::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            sleep(ACCEPT_RETRY).await;
            continue;
        };
        while tasks.try_join_next().is_some() {}
        open.retain(|(_, task)| !task.is_finished());
        // Refusing the newcomer would let idle clients lock Prometheus out.
        if open.len() >= MAX_CONNECTIONS
            && let Some((place, _)) =
                (open.iter().enumerate()).min_by_key(|(_, (deadline, _))| *deadline.borrow())
        {
            open.swap_remove(place).1.abort();
        }
        let deadline = Deadline::new(Instant::now() + FIRST_REQUEST_WITHIN);
        let tls = security.borrow().tls.clone();
        let task = tasks.spawn(attend(
            stream,
            peer.ip(),
            tls,
            routes.clone(),
            deadline.clone(),
        ));
        open.push((deadline, task));
    }
}

async fn attend(
    stream: TcpStream,
    peer: IpAddr,
    tls: Option<TlsAcceptor>,
    routes: Router,
    deadline: Deadline,
) {
    let _ = stream.set_nodelay(true);
    let talk = async {
        match tls {
            None => answer(stream, peer, routes, &deadline).await,
            Some(tls) => match tls.accept(stream).await {
                Ok(stream) => answer(stream, peer, routes, &deadline).await,
                Err(error) => tracing::debug!(%error, "a TLS handshake failed"),
            },
        }
    };
    let expiry = async {
        let due = || *deadline.borrow();
        while due() > Instant::now() {
            sleep_until(due()).await;
        }
    };
    tokio::select! {
        () = talk => {}
        () = expiry => {}
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: IpAddr,
    routes: Router,
    deadline: &Deadline,
) {
    let routes = TowerToHyperService::new(routes);
    let service = service_fn(|mut request: Request<Incoming>| {
        request.extensions_mut().insert(peer);
        deadline.send_replace(Instant::now() + NEXT_REQUEST_WITHIN);
        routes.call(request)
    });
    let connection = (http1::Builder::new().max_buf_size(MAX_HEAD_BYTES))
        .serve_connection(TokioIo::new(stream), service);
    if let Err(error) = connection.await {
        tracing::debug!(%error, "an HTTP connection failed");
    }
}

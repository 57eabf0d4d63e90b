//! Serving HTTP, with bounds on connections and on how slowly a client may send or read.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::response::IntoResponse;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use crate::Error;

/// For one more, an old connection is closed.
const MAX_CONNECTIONS: usize = 256;
/// No connection is closed for another before this age, so a burst of good requests waits in the kernel's backlog.
const SAFE_FOR: Duration = Duration::from_secs(2);
/// It also ends a kept-alive connection that has gone idle.
const HEAD_WITHIN: Duration = Duration::from_secs(20);
/// From a request's head until its answer is ready.
const ANSWER_WITHIN: Duration = Duration::from_secs(180);
/// A client that reads nothing of its answer for this long is dropped.
const READ_WITHIN: Duration = Duration::from_secs(20);
const MAX_HEAD_BYTES: usize = 64 * 1024;
const PAUSE: Duration = Duration::from_millis(20);

struct Connection {
    task: JoinHandle<()>,
    opened: Instant,
    /// A handler is working on its request. Otherwise the hub is waiting for the client.
    is_busy: Arc<AtomicBool>,
}

/// Handlers can extract `ConnectInfo<SocketAddr>`.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    let mut open = VecDeque::new();
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            // The process has most likely run out of descriptors.
            sleep(5 * PAUSE).await;
            continue;
        };
        while !make_room(&mut open) {
            sleep(PAUSE).await;
        }
        let is_busy = Arc::<AtomicBool>::default();
        let task = tokio::spawn(serve_one(stream, ConnectInfo(peer), router.clone(), is_busy.clone()));
        open.push_back(Connection { task, opened: Instant::now(), is_busy });
    }
}

/// Closes the oldest connection that is waiting for its client, or else the oldest. Returns whether there is room.
fn make_room(open: &mut VecDeque<Connection>) -> bool {
    open.retain(|connection| !connection.task.is_finished());
    if open.len() >= MAX_CONNECTIONS {
        let old = open.iter().enumerate().take_while(|(_, connection)| connection.opened.elapsed() >= SAFE_FOR);
        let place = old.min_by_key(|(_, connection)| connection.is_busy.load(Relaxed)).map(|(place, _)| place);
        place.and_then(|place| open.remove(place)).iter().for_each(|closed| closed.task.abort());
    }
    open.len() < MAX_CONNECTIONS
}

async fn serve_one(
    stream: TcpStream,
    peer: ConnectInfo<std::net::SocketAddr>,
    router: Router,
    is_busy: Arc<AtomicBool>,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(READ_WITHIN));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(peer);
        let (answer, is_busy) = (router.call(request), is_busy.clone());
        async move {
            is_busy.store(true, Relaxed);
            let late = "the hub took too long to answer; a change may still be made, so look before you send it again";
            let answer = timeout(ANSWER_WITHIN, answer).await;
            is_busy.store(false, Relaxed);
            answer.unwrap_or_else(|_| Ok(Error::unavailable(late).into_response()))
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(MAX_HEAD_BYTES);
    // What goes wrong with one connection concerns only whoever made it.
    let _ = http.serve_connection(TokioIo::new(Box::pin(stream)), service).await;
}

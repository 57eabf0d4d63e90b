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
/// How many new connections may wait in the kernel. With the usual 128, a flood makes the kernel drop some, and their
/// clients try again only after a second.
const BACKLOG: i32 = 4096;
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
    activity: Arc<Activity>,
}

#[derive(Default)]
struct Activity {
    /// A handler is working on its request. Otherwise the hub is waiting for the client.
    is_busy: AtomicBool,
    has_answered: AtomicBool,
}

/// Handlers can extract `ConnectInfo<SocketAddr>`.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    if let Err(error) = rustix::net::listen(&listener, BACKLOG) {
        tracing::warn!("the queue of new connections stays short: {error}");
    }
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
        let activity = Arc::<Activity>::default();
        let task = tokio::spawn(serve_one(stream, ConnectInfo(peer), router.clone(), activity.clone()));
        open.push_back(Connection { task, opened: Instant::now(), activity });
    }
}

/// Closes the oldest connection that is waiting for its client, or else the oldest. Returns whether there is room.
fn make_room(open: &mut VecDeque<Connection>) -> bool {
    open.retain(|connection| !connection.task.is_finished());
    if open.len() >= MAX_CONNECTIONS {
        let old = open.iter().enumerate().take_while(|(_, connection)| connection.opened.elapsed() >= SAFE_FOR);
        // When new connections fill most of the list, they make room among themselves, and those in use are kept.
        let is_new = |connection: &Connection| !connection.activity.has_answered.load(Relaxed);
        let is_flood = open.iter().filter(|connection| is_new(connection)).count() > MAX_CONNECTIONS / 2;
        let old = old.filter(|(_, connection)| !is_flood || is_new(connection));
        let place = old.min_by_key(|(_, connection)| connection.activity.is_busy.load(Relaxed)).map(|(place, _)| place);
        place.and_then(|place| open.remove(place)).iter().for_each(|closed| closed.task.abort());
    }
    open.len() < MAX_CONNECTIONS
}

async fn serve_one(
    stream: TcpStream,
    peer: ConnectInfo<std::net::SocketAddr>,
    router: Router,
    activity: Arc<Activity>,
) {
    let _ = stream.set_nodelay(true);
    let mut stream = TimeoutWriter::new(stream);
    stream.set_timeout(Some(READ_WITHIN));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: hyper::Request<_>| {
        request.extensions_mut().insert(peer);
        let (answer, activity) = (router.call(request), activity.clone());
        async move {
            activity.is_busy.store(true, Relaxed);
            let late = "the hub took too long to answer; a change may still be made, so look before you send it again";
            let answer = timeout(ANSWER_WITHIN, answer).await;
            activity.is_busy.store(false, Relaxed);
            activity.has_answered.store(true, Relaxed);
            answer.unwrap_or_else(|_| Ok(Error::unavailable(late).into_response()))
        }
    });
    let mut http = hyper::server::conn::http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_WITHIN).max_buf_size(MAX_HEAD_BYTES);
    // What goes wrong with one connection concerns only whoever made it.
    let _ = http.serve_connection(TokioIo::new(Box::pin(stream)), service).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_flood_of_new_connections_does_not_close_those_in_use() {
        let connection = |age_s, has_answered: bool| Connection {
            task: tokio::spawn(std::future::pending()),
            opened: Instant::now() - Duration::from_secs(age_s),
            activity: Arc::new(Activity { has_answered: has_answered.into(), ..Activity::default() }),
        };
        // Each row is how many are in use, the age of the new ones, whether there is room, and how many stay in use.
        for (in_use, age_s, has_room, kept) in [(10, 0, false, 10), (10, 3, true, 10), (200, 0, true, 199)] {
            let each = |place| if place < in_use { connection(10, true) } else { connection(age_s, false) };
            let mut open = VecDeque::from_iter((0..MAX_CONNECTIONS).map(each));
            assert_eq!(make_room(&mut open), has_room);
            assert_eq!(open.iter().filter(|it| it.activity.has_answered.load(Relaxed)).count(), kept);
        }
    }
}

//! Serving a bounded number of connections at a time.

use std::io;
use std::time::Duration;

use tokio::task::JoinSet;

/// More wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 32;

/// Never ends. What goes wrong with one connection concerns only whoever made it.
pub async fn serve<Stream, Peer, Served: Future<Output: 'static> + 'static>(
    accept: impl AsyncFn() -> io::Result<(Stream, Peer)>,
    serve_client: impl Fn(Stream) -> Served,
) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match accept().await {
            Ok((stream, _)) => drop(connections.spawn_local(serve_client(stream))),
            // Out of descriptors, most likely.
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

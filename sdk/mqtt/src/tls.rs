//! TLS to one address, verified against the broker's host name.
//!
//! rumqttc uses one string both as the address to connect to and as the name for TLS, and it takes no ready stream.
//! Given an address, it would check the certificate against that address, and send no server name (SNI), which hosted
//! brokers need. So TLS is done here, and rumqttc reaches it through a Unix socket within this process.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;

use rumqttc::tokio_rustls::TlsConnector;
use rumqttc::tokio_rustls::client::TlsStream;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::{TcpStream, UnixListener};

use crate::Problem;

/// Copies bytes between rumqttc's Unix socket and the broker.
pub struct Relay {
    path: String,
    copying: Pin<Box<dyn Future<Output = io::Result<()>> + Send>>,
}

impl Relay {
    pub async fn connect(address: SocketAddr, host: &str, tls: Arc<ClientConfig>) -> Result<Self, Problem> {
        let name = ServerName::try_from(host.to_owned()).map_err(|_| Problem::NameNotFound)?;
        let connect = async {
            let tcp = TcpStream::connect(address).await?;
            tcp.set_nodelay(true)?;
            let broker = TlsConnector::from(tls).connect(name, tcp).await?;
            // The leading zero makes the socket abstract: it has no file, so it works on a read-only card.
            let path = format!("\0clawfleet-mqtt-{:016x}", getrandom::u64().map_err(|_| io::ErrorKind::Unsupported)?);
            let listener = UnixListener::bind(&path)?;
            io::Result::Ok(Self { path, copying: Box::pin(copy(listener, broker)) })
        };
        connect.await.map_err(|error| Problem::from(&error))
    }

    /// The socket for rumqttc to connect to.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Copies until the broker's side ends. It may be cancelled and called again, but not after it has returned.
    pub async fn run(&mut self) -> io::Result<()> {
        self.copying.as_mut().await
    }
}

async fn copy(listener: UnixListener, broker: TlsStream<TcpStream>) -> io::Result<()> {
    let mut local = loop {
        // Any process can connect to an abstract socket, and no other may use this one's certificate.
        let (local, _) = listener.accept().await?;
        if local.peer_cred()?.pid().and_then(|pid| u32::try_from(pid).ok()) == Some(std::process::id()) {
            break local;
        }
    };
    drop(listener);
    let ((mut from_local, mut to_local), (mut from_broker, mut to_broker)) = (local.split(), tokio::io::split(broker));
    let send = async {
        // After a failed write the read fails too, and it has the better reason, such as the broker's TLS alert.
        let _ = tokio::io::copy(&mut from_local, &mut to_broker).await;
        std::future::pending().await
    };
    tokio::select! {
        received = tokio::io::copy(&mut from_broker, &mut to_local) => received.map(drop),
        never = send => never,
    }
}

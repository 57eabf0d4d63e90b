//! Connections to small servers on loopback, with the list of addresses given by the test.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clawfleet_mqtt::{Connection, Connector, Problem};
use rumqttc::tokio_rustls::TlsAcceptor;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Packet;
use rumqttc::v5::{AsyncClient, Event, MqttOptions};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

/// This name is never looked up.
const HOST: &str = "broker.test";
const TIMEOUT: Duration = Duration::from_secs(2);
const ACCEPTED: &[u8] = &[0x20, 3, 0, 0, 0];
/// Accepts the login, and sets the keep-alive to one second.
const SHORT_KEEP_ALIVE: &[u8] = &[0x20, 6, 0, 0, 3, 0x13, 0, 1];
const NOT_AUTHORIZED: &[u8] = &[0x20, 3, 0, 0x87, 0];

fn options(host: &str, port: u16) -> MqttOptions {
    let mut options = MqttOptions::new("test", host, port);
    options.set_max_packet_size(Some(1 << 20));
    options
}

/// Answers the CONNECT packet, and then echoes after `ACCEPTED`, is silent after `SHORT_KEEP_ALIVE`, or else closes.
async fn answer(mut stream: impl AsyncRead + AsyncWrite + Unpin, bytes: &[u8]) -> std::io::Result<()> {
    let mut connect = vec![0; usize::from(stream.read_u16().await? & 0x7f)];
    stream.read_exact(&mut connect).await?;
    stream.write_all(bytes).await?;
    stream.flush().await?;
    let (mut from, mut to) = tokio::io::split(stream);
    if bytes == ACCEPTED {
        tokio::io::copy(&mut from, &mut to).await?;
    } else if bytes == SHORT_KEEP_ALIVE {
        tokio::io::copy(&mut from, &mut tokio::io::sink()).await?;
    }
    to.shutdown().await
}

/// With TLS, it serves only a client that names `HOST`, as a hosted broker does.
async fn server(tls: Option<Arc<ServerConfig>>, bytes: &'static [u8]) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        loop {
            let (stream, tls) = (listener.accept().await.unwrap().0, tls.clone());
            tokio::spawn(async move {
                let Some(tls) = tls else { return answer(stream, bytes).await };
                let stream = TlsAcceptor::from(tls).accept(stream).await?;
                assert_eq!(stream.get_ref().1.server_name(), Some(HOST));
                answer(stream, bytes).await
            });
        }
    });
    address
}

/// A port that takes connections and never answers.
fn silent() -> (std::net::TcpListener, SocketAddr) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// A port that drops packets, because its backlog is full.
async fn dropping() -> ((TcpListener, Vec<TcpStream>), SocketAddr) {
    let (socket, address) = closed();
    let (listener, mut waiting) = (socket.listen(1).unwrap(), Vec::new());
    while let Ok(stream) = tokio::time::timeout(Duration::from_millis(300), TcpStream::connect(address)).await {
        waiting.push(stream.unwrap());
    }
    ((listener, waiting), address)
}

/// A port that is reserved, and that nothing listens on.
fn closed() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

/// A server's TLS with a new certificate, and that of a client that trusts it and has no certificate of its own.
fn tls(
    name: &str,
    last_year: i32,
    asks_for_certificate: bool,
) -> (Option<Arc<ServerConfig>>, Option<Arc<ClientConfig>>) {
    let (key, mut params) =
        (rcgen::KeyPair::generate().unwrap(), rcgen::CertificateParams::new([name.into()]).unwrap());
    params.not_after = rcgen::date_time_ymd(last_year, 1, 1);
    let (certificate, mut roots) = (params.self_signed(&key).unwrap().der().clone(), RootCertStore::empty());
    roots.add(certificate.clone()).unwrap();
    #[allow(deprecated, reason = "the programs use ring")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = match asks_for_certificate {
        true => WebPkiClientVerifier::builder_with_provider(roots.clone().into(), provider.clone()).build().unwrap(),
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let server = ServerConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions().unwrap();
    let key = PrivateKeyDer::try_from(key.serialize_der()).unwrap();
    let server = server.with_client_cert_verifier(verifier).with_single_cert(vec![certificate], key).unwrap();
    let client = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    (Some(server.into()), Some(client.with_root_certificates(roots).with_no_client_auth().into()))
}

async fn assert_echoes((client, mut connection): (AsyncClient, Connection)) {
    let payload = vec![7; 60_000];
    client.publish("topic", QoS::AtMostOnce, false, payload.clone()).await.unwrap();
    loop {
        if let Event::Incoming(Packet::Publish(message)) = connection.poll().await.unwrap() {
            return assert!(message.payload == payload);
        }
    }
}

async fn problem(tls: Option<Arc<ClientConfig>>, addresses: &[SocketAddr]) -> Problem {
    Connector::new(HOST, 0, tls, TIMEOUT).connect_to(addresses.to_vec(), options).await.unwrap_err()
}

async fn reaches_the_last_address(server_tls: Option<Arc<ServerConfig>>, client_tls: Option<Arc<ClientConfig>>) {
    let ((_full, dropping), (listener, silent)) = (dropping().await, silent());
    let addresses = vec![dropping, silent, server(server_tls, ACCEPTED).await];
    let mut connector = Connector::new(HOST, 0, client_tls, TIMEOUT);
    assert_echoes(connector.connect_to(addresses.clone(), options).await.unwrap()).await;
    assert!(listener.accept().is_ok(), "the addresses were not tried in order");
    assert_echoes(connector.connect_to(addresses, options).await.unwrap()).await;
    assert!(listener.accept().is_err(), "the address that worked did not go first");
}

#[tokio::test]
async fn addresses_that_drop_packets_or_never_answer_do_not_hide_one_that_works() {
    reaches_the_last_address(None, None).await;
}

#[tokio::test]
async fn with_tls_each_address_is_given_the_host_name_and_verified_against_it() {
    let (server_tls, client_tls) = tls(HOST, 4000, false);
    reaches_the_last_address(server_tls, client_tls).await;
    let (server_tls, client_tls) = tls("127.0.0.1", 4000, false);
    assert_eq!(problem(client_tls, &[server(server_tls, ACCEPTED).await]).await, Problem::BrokerCertificateWrongName);
}

#[tokio::test]
async fn each_cause_of_a_failed_login_is_told_apart() {
    let (good, trusting) = tls(HOST, 4000, false);
    let http = b"HTTP/1.1 400 Bad Request\r\n\r\n";
    for ((server_tls, client_tls), bytes, expected) in [
        ((None, None), NOT_AUTHORIZED, Problem::NotAuthorized),
        ((None, None), &[], Problem::Closed),
        ((None, None), &ACCEPTED[..3], Problem::Closed),
        ((None, None), &[0, 1, 0], Problem::NotMqtt),
        ((None, trusting.clone()), http, Problem::NotTls),
        ((good.clone(), trusting.clone()), NOT_AUTHORIZED, Problem::NotAuthorized),
        ((good.clone(), trusting), &[], Problem::Closed),
        ((good, tls(HOST, 4000, false).1), ACCEPTED, Problem::BrokerCertificateUnknownIssuer),
        (tls(HOST, 2001, false), ACCEPTED, Problem::BrokerCertificateExpired),
        (tls(HOST, 4000, true), ACCEPTED, Problem::OwnCertificateMissing),
    ] {
        assert_eq!(problem(client_tls, &[server(server_tls, bytes).await]).await, expected);
    }
    assert_eq!(problem(None, &[]).await, Problem::NameNotFound);
    assert_eq!(problem(None, &[closed().1]).await, Problem::Refused);
    let (_listener, silent) = silent();
    assert_eq!(problem(None, &[silent]).await, Problem::TimedOut);
}

#[tokio::test]
async fn the_attempt_that_got_furthest_is_reported_in_any_order_of_addresses() {
    let ((_reserved, closed), refusing) = (closed(), server(None, NOT_AUTHORIZED).await);
    assert_eq!(problem(None, &[closed, refusing]).await, Problem::NotAuthorized);
    assert_eq!(problem(None, &[refusing, closed]).await, Problem::NotAuthorized);
}

#[tokio::test]
async fn a_connection_that_ends_says_why() {
    let taken_over: &[u8] = &[0x20, 3, 0, 0, 0, 0xe0, 2, 0x8e, 0];
    for (bytes, expected) in [(taken_over, Problem::TakenOver), (SHORT_KEEP_ALIVE, Problem::KeepAliveLost)] {
        let (server_tls, client_tls) = tls(HOST, 4000, false);
        let mut connector = Connector::new(HOST, 0, client_tls, TIMEOUT);
        let (_client, mut connection) =
            connector.connect_to(vec![server(server_tls, bytes).await], options).await.unwrap();
        let ended = loop {
            if let Err(problem) = connection.poll().await {
                break problem;
            }
        };
        assert_eq!(ended, expected);
    }
}

#[tokio::test]
async fn messages_keep_a_connection_alive_while_its_pings_wait_behind_them() {
    const MESSAGES: usize = 40;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    // This broker sends messages for four keep-alive periods, and answers no ping.
    let broker = tokio::spawn(async move {
        let mut stream = listener.accept().await.unwrap().0;
        stream.read_u16().await.unwrap();
        stream.write_all(SHORT_KEEP_ALIVE).await.unwrap();
        for _ in 0..MESSAGES {
            tokio::time::sleep(Duration::from_millis(100)).await;
            stream.write_all(&[0x30, 4, 0, 1, b't', 0]).await.unwrap();
        }
        stream
    });
    let mut connector = Connector::new(HOST, 0, None, TIMEOUT);
    let (_client, mut connection) = connector.connect_to(vec![address], options).await.unwrap();
    let mut received = 0;
    while received < MESSAGES {
        received += usize::from(matches!(connection.poll().await.unwrap(), Event::Incoming(Packet::Publish(_))));
    }
    broker.await.unwrap();
}

//! Finding the broker's addresses, and trying each.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use rumqttc::Transport;
use rumqttc::v5::mqttbytes::v5::{ConnAck, Packet};
use rumqttc::v5::{AsyncClient, Event, EventLoop, MqttOptions};
use rustls::ClientConfig;
use tokio::time::timeout;

use crate::Problem;
use crate::tls::Relay;

/// No more addresses of one host are tried, so that a round of attempts has a bound.
const MAX_ADDRESSES: usize = 8;

/// Makes connections to one broker. Keep it between connections, because it remembers the address that last worked.
#[derive(Debug)]
pub struct Connector {
    host: String,
    port: u16,
    tls: Option<Arc<ClientConfig>>,
    attempt_timeout: Duration,
    last_working: Option<SocketAddr>,
}

impl Connector {
    /// `host` is a name or an address; an IPv6 address may have brackets. `attempt_timeout` applies to the look-up
    /// of the name, and then to each address until the broker has accepted the login.
    pub fn new(host: &str, port: u16, tls: Option<Arc<ClientConfig>>, attempt_timeout: Duration) -> Self {
        Self { host: host.trim_matches(['[', ']']).to_owned(), port, tls, attempt_timeout, last_working: None }
    }

    /// Looks the host up, and connects to the first of its addresses that accepts the login.
    ///
    /// `options` makes the options of one attempt from a host and a port, which it must pass to [`MqttOptions::new`].
    /// The transport and the timeout are set here.
    pub async fn connect(
        &mut self,
        options: impl Fn(&str, u16) -> MqttOptions,
    ) -> Result<(AsyncClient, Connection), Problem> {
        let found = timeout(self.attempt_timeout, tokio::net::lookup_host((self.host.clone(), self.port))).await;
        let found = found.map_err(|_| Problem::NoNameServer)?.map_err(|error| Problem::of_lookup(&error))?;
        self.connect_to(found.collect(), options).await
    }

    /// [`Self::connect`], with these addresses in place of a look-up.
    ///
    /// If all fail, the error is that of the attempt that got furthest, whatever their order. For example, a refused
    /// password on IPv4 is reported, and not the missing route for IPv6.
    pub async fn connect_to(
        &mut self,
        addresses: Vec<SocketAddr>,
        options: impl Fn(&str, u16) -> MqttOptions,
    ) -> Result<(AsyncClient, Connection), Problem> {
        let mut furthest = Problem::NameNotFound;
        for address in order(addresses, self.last_working) {
            let attempt = timeout(self.attempt_timeout, self.attempt(address, &options)).await;
            match attempt.unwrap_or(Err(Problem::TimedOut)) {
                Ok(connected) => {
                    self.last_working = Some(address);
                    return Ok(connected);
                }
                Err(problem) => {
                    tracing::debug!("no connection to the broker's address {address}: {problem:?}");
                    furthest = furthest.max(problem);
                }
            }
        }
        Err(furthest)
    }

    async fn attempt(
        &self,
        address: SocketAddr,
        options: &impl Fn(&str, u16) -> MqttOptions,
    ) -> Result<(AsyncClient, Connection), Problem> {
        let relay = match &self.tls {
            Some(tls) => Some(Relay::connect(address, &self.host, tls.clone()).await?),
            None => None,
        };
        // rumqttc joins a host and a port with a colon, so an IPv6 address needs its brackets.
        let text = address.to_string();
        let (host, transport) = match &relay {
            Some(relay) => (relay.path(), Transport::Unix),
            None => (text.rsplit_once(':').map_or(&*text, |(host, _)| host), Transport::Tcp),
        };
        let mut options = options(host, address.port());
        options.set_transport(transport).set_connection_timeout(self.attempt_timeout.as_secs().saturating_add(1));
        let capacity = options.get_outgoing_inflight_upper_limit().map_or(1, usize::from);
        let (client, events) = AsyncClient::new(options, capacity);
        let mut connection = Connection { events, relay, relay_error: None, limits: BrokerLimits::default() };
        // The first event is the broker's acceptance.
        if let Event::Incoming(Packet::ConnAck(ConnAck { properties: Some(said), .. })) = connection.poll().await? {
            connection.limits = BrokerLimits {
                lacks_shared_subscriptions: said.shared_subscription_available == Some(0),
                lacks_wildcards: said.wildcard_subscription_available == Some(0),
                lacks_retained_messages: said.retain_available == Some(0),
            };
        }
        Ok((client, connection))
    }
}

/// The address that last worked comes first. IPv6 and IPv4 then take turns, since a fault often hits all of one kind.
fn order(mut addresses: Vec<SocketAddr>, last_working: Option<SocketAddr>) -> Vec<SocketAddr> {
    addresses.sort_by_key(|address| Some(*address) != last_working);
    let first_is_ipv6 = addresses.first().is_some_and(SocketAddr::is_ipv6);
    let (same, other): (Vec<_>, Vec<_>) = addresses.into_iter().partition(|it| it.is_ipv6() == first_is_ipv6);
    let turns = (0..MAX_ADDRESSES).flat_map(|turn| [same.get(turn), other.get(turn)]);
    turns.flatten().copied().take(MAX_ADDRESSES).collect()
}

/// The optional parts of MQTT 5 that a broker has said that it does not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BrokerLimits {
    pub lacks_shared_subscriptions: bool,
    pub lacks_wildcards: bool,
    pub lacks_retained_messages: bool,
}

/// A connection that the broker has accepted. Nothing is sent or received unless it is polled.
pub struct Connection {
    events: EventLoop,
    relay: Option<Relay>,
    relay_error: Option<io::Error>,
    pub limits: BrokerLimits,
}

impl std::fmt::Debug for Connection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}

impl Connection {
    /// The next event. After an error, drop the connection and make a new one.
    pub async fn poll(&mut self) -> Result<Event, Problem> {
        let event = self.next_event().await?;
        // The answer to a ping can wait behind many messages on a slow link. Any packet shows that the broker is alive.
        if matches!(event, Event::Incoming(_)) {
            self.events.state.await_pingresp = false;
        }
        Ok(event)
    }

    async fn next_event(&mut self) -> Result<Event, Problem> {
        let mut event = std::pin::pin!(self.events.poll());
        let event = loop {
            let Some(relay) = &mut self.relay else { break event.await };
            let ended = tokio::select! {
                event = &mut event => break event,
                ended = relay.run() => ended,
            };
            // rumqttc still reads what the broker sent last, which may say why it closed the connection.
            (self.relay, self.relay_error) = (None, ended.err());
        };
        event.map_err(|error| match (Problem::from(&error), &self.relay_error) {
            (Problem::Closed, Some(cause)) => cause.into(),
            (problem, _) => problem,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_working_address_is_first_and_the_two_kinds_take_turns() {
        let [a6, b6, a4, b4] = ["[::1]:1", "[::1]:2", "127.0.0.1:1", "127.0.0.1:2"].map(|it| it.parse().unwrap());
        assert_eq!(order(vec![a6, b6, a4, b4], None), [a6, a4, b6, b4]);
        assert_eq!(order(vec![a6, b6, a4, b4], Some(b4)), [b4, a6, a4, b6]);
        assert_eq!(order(vec![a6, a4], Some(b4)), [a6, a4], "an address that the name has lost is not tried");
        let many = order([vec![a6; 20], vec![a4]].concat(), None);
        assert_eq!((many.len(), many[1]), (MAX_ADDRESSES, a4));
    }
}

//! One connection to the broker, for one simulated cabinet or for a few. It connects again as the daemon does.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::topic::Channel;
use rumqttc::Transport;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::{Filter, Packet};
use rumqttc::v5::{AsyncClient, Event};
use tokio::time::{Instant, sleep, sleep_until};

use crate::cabinet::{Cabinet, World, options};

/// These three are the daemon's.
const CONNECT_WITHIN_S: u64 = 20;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub async fn run(mut cabinets: Vec<Cabinet>, transport: Transport, world: Arc<World>) {
    let mut pause = FIRST_PAUSE;
    loop {
        serve(&mut cabinets, transport.clone(), &world).await;
        world.failed_links.fetch_add(1, Relaxed);
        sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Returns when the connection fails.
async fn serve(cabinets: &mut [Cabinet], transport: Transport, world: &World) {
    let queue = 16 * cabinets.len();
    let mut options = options(cabinets[0].id.as_str(), world.port, queue);
    options.set_transport(transport).set_connection_timeout(CONNECT_WITHIN_S);
    let (client, mut events) = AsyncClient::new(options, queue);
    let channels = [
        (&world.fleet, Channel::LedgerAck),
        (&world.fleet, Channel::SettingsDesired),
        (&world.bare, Channel::SettingsDesired),
    ];
    let channels = &channels[..if world.bare_key.is_some() { 3 } else { 2 }];
    let topics =
        cabinets.iter().flat_map(|cabinet| channels.iter().map(|(fleet, channel)| channel.topic(fleet, &cabinet.id)));
    client.try_subscribe_many(topics.map(|topic| Filter::new(topic, QoS::AtLeastOnce))).unwrap();
    let (link, mut open) = (Hex::from_u64(fastrand::u64(..)), world.open.subscribe());
    let (mut is_subscribed, mut is_open) = (false, false);
    loop {
        let due = cabinets.iter().filter_map(|cabinet| Some(cabinet.resend?.0)).min().filter(|_| is_open);
        tokio::select! {
            biased;
            event = events.poll() => match event {
                Err(_) => return,
                Ok(Event::Incoming(Packet::SubAck(_))) => {
                    cabinets.iter().for_each(|cabinet| cabinet.announce(world, &client, link));
                    is_subscribed = true;
                }
                Ok(Event::Incoming(Packet::Publish(message))) => {
                    let id = message.topic.split(|byte| *byte == b'/').nth(3).unwrap();
                    let cabinet = cabinets.iter_mut().find(|cabinet| cabinet.id.as_str().as_bytes() == id).unwrap();
                    cabinet.receive(world, &client, link, &message);
                }
                Ok(_) => {}
            },
            _ = open.wait_for(|open| *open), if is_subscribed && !is_open => {
                is_open = true;
                cabinets.iter_mut().for_each(|cabinet| cabinet.send_batch(world, &client));
            }
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {
                let overdue = cabinets.iter_mut().filter(|cabinet| cabinet.resend.is_some_and(|(at, _)| Some(at) <= due));
                overdue.for_each(|cabinet| cabinet.send_batch(world, &client));
            }
        }
    }
}

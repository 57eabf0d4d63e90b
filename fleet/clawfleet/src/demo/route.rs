//! The simulated route: where its cabinets stand, when players come, and keeping them online after their history.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use clawfleet_hub::registry::calendar::local;
use clawfleet_hub::time::{HOUR_MS, MINUTE_MS};
use clawfleet_protocol::topic::{Channel, Name};
use jiff::tz::TimeZone;
use rumqttc::v5::mqttbytes::QoS;
use rumqttc::v5::mqttbytes::v5::Packet;
use rumqttc::v5::{AsyncClient, MqttOptions};

use super::simulated_cabinet::SimulatedCabinet;

pub const AUTHOR: &str = "simulation";
/// At most one player comes to a cabinet in each.
pub const TURN_MS: i64 = 20 * MINUTE_MS;

pub struct Venue {
    pub name: &'static str,
    /// The fleet's, unless given.
    pub zone: Option<&'static str>,
    /// From and until which hour.
    pub open: (i8, i8),
    pub currency: &'static str,
    pub price: u64,
    pub basis_points: u32,
}

/// The first never closes, so that today has takings at whatever hour the demo is run.
#[rustfmt::skip]
pub const VENUES: [Venue; 3] = [
    Venue { name: "Airport (simulated)", zone: None, open: (0, 24), currency: "USD", price: 200, basis_points: 3000 },
    Venue { name: "Bowling (simulated)", zone: None, open: (10, 23), currency: "USD", price: 100, basis_points: 2500 },
    Venue { name: "西門町 (simulated)", zone: Some("Asia/Taipei"), open: (9, 24), currency: "TWD", price: 2000, basis_points: 2000 },
];

/// An id, a venue, a prize, and players in a day.
pub const CABINETS: [(&str, usize, &str, u32); 6] = [
    ("sim-airport-1", 0, "Plush bears", 7),
    ("sim-airport-2", 0, "Key rings", 4),
    ("sim-bowling-1", 1, "Rubber ducks", 4),
    ("sim-bowling-2", 1, "Toy cars", 3),
    ("sim-ximen-1", 2, "Plush cats", 5),
    ("sim-ximen-2", 2, "Figures", 3),
];

/// The cabinets of the history, which go on as they were once it has caught up with the present.
#[derive(Debug)]
pub struct Route {
    pub fleet: Name,
    pub simulated_cabinets: Vec<(SimulatedCabinet, TimeZone)>,
    /// Players have come up to this time.
    pub turn_ms: i64,
}

impl Route {
    /// Plays each turn that has ended by then.
    pub fn play_until(&mut self, time_ms: i64) -> Result<()> {
        while self.turn_ms + TURN_MS <= time_ms {
            for ((simulated_cabinet, zone), (_, venue, _, players)) in self.simulated_cabinets.iter_mut().zip(CABINETS)
            {
                let (now, (from, until)) = (local(self.turn_ms, zone), VENUES[venue].open);
                let turns = i64::from(until - from) * HOUR_MS / TURN_MS;
                let tenths = if now.weekday().to_monday_zero_offset() >= 4 { 14 } else { 8 };
                if (from..until).contains(&now.hour())
                    && simulated_cabinet.random.i64(0..turns * 10) < i64::from(players) * tenths
                {
                    simulated_cabinet.now_ms = simulated_cabinet
                        .now_ms
                        .max(self.turn_ms + simulated_cabinet.random.i64(0..TURN_MS - 4 * MINUTE_MS));
                    simulated_cabinet.serve()?;
                }
            }
            self.turn_ms += TURN_MS;
        }
        self.simulated_cabinets
            .iter_mut()
            .for_each(|(simulated_cabinet, _)| simulated_cabinet.now_ms = simulated_cabinet.now_ms.max(time_ms));
        Ok(())
    }

    pub fn receive(&mut self, id: &Name, channel: Channel, payload: &[u8]) -> Result<()> {
        let simulated_cabinet =
            self.simulated_cabinets.iter_mut().find(|(simulated_cabinet, _)| simulated_cabinet.id == *id);
        simulated_cabinet.map_or(Ok(()), |(simulated_cabinet, _)| simulated_cabinet.receive(channel, payload))
    }

    /// Keeps them online, so that a visitor's change for the whole fleet is not left waiting for them.
    pub async fn go_on(mut self, broker: SocketAddr) -> Result<()> {
        let mut options = MqttOptions::new(AUTHOR, broker.ip().to_string(), broker.port());
        options.set_max_packet_size(Some(clawfleet_protocol::message::MAX_PACKET_BYTES));
        let (client, mut events) = AsyncClient::new(options, 1024);
        for (simulated_cabinet, _) in &self.simulated_cabinets {
            for channel in [Channel::LedgerAck, Channel::SettingsDesired, Channel::Command] {
                client.try_subscribe(channel.topic(&self.fleet, &simulated_cabinet.id), QoS::AtLeastOnce)?;
            }
        }
        // Polling a connection is not safe to cancel, so it has a task of its own.
        let (heard, mut messages) = tokio::sync::mpsc::channel(1024);
        tokio::spawn(async move {
            while let Ok(event) = events.poll().await {
                if let rumqttc::v5::Event::Incoming(Packet::Publish(message)) = event {
                    let _ = heard.try_send(message);
                }
            }
        });
        let mut ticks = tokio::time::interval(Duration::from_millis(500));
        for tick in 0_u64.. {
            ticks.tick().await;
            self.play_until(jiff::Timestamp::now().as_millisecond())?;
            while let Ok(message) = messages.try_recv() {
                if let Some((id, channel)) = Channel::parse(&String::from_utf8_lossy(&message.topic), &self.fleet) {
                    self.receive(&id, channel, &message.payload)?;
                }
            }
            for (simulated_cabinet, _) in &mut self.simulated_cabinets {
                if tick % 1200 == 0 {
                    simulated_cabinet.announce();
                }
                for (channel, payload) in simulated_cabinet.take_messages() {
                    let topic = channel.topic(&self.fleet, &simulated_cabinet.id);
                    client.try_publish(topic, QoS::AtLeastOnce, channel.is_retained(), payload)?;
                }
            }
        }
        Ok(())
    }
}

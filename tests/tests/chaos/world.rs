//! A small fleet in which every connection to the broker has its own proxy, and the failures that are injected.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::{Duration, Instant};

use clawfleet_hub::control::commands::{Instruction, SendCommand};
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_hub::control::rollout;
use clawfleet_hub::management::fleet::GetFleet;
use clawfleet_tests::{Broker, Cluster, Counts, Daemon, LinkFault, NODES, Office, Postgres, Proxy, Site, wait_for};
use fastrand::Rng;
use serde_json::json;

use crate::orders::{Order, OrderSender};

const CABINETS: usize = 3;

pub struct Cabinet {
    pub id: String,
    daemon: Option<Daemon>,
    pub site: Site,
    proxy: Proxy,
}

impl Cabinet {
    /// `fleet_table` is given the cabinet's id and the port of its proxy.
    fn start(number: usize, broker_port: u16, fleet_table: impl Fn(&str, u16) -> String) -> Self {
        let (id, proxy) = (format!("claw-{number}"), Proxy::to(broker_port));
        let settings = "[settings]\ngame.watch_ms = 1000\npricing.max_credits = 999\n";
        let site = Site::named(&id, &format!("{}{settings}", fleet_table(&id, proxy.port)));
        Self { id, daemon: Some(Daemon::spawn(&mut site.command(&["run"]))), site, proxy }
    }
}

enum Brokers {
    Mosquitto(Broker),
    Cluster(Cluster),
}

pub struct Hub {
    pub office: Office,
    pub proxy: Proxy,
}

pub struct World {
    pub seed: u64,
    pub cabinets: Vec<Cabinet>,
    pub hubs: Vec<Hub>,
    pub sender: OrderSender,
    /// The hub has been put back to an old backup.
    pub has_forgotten: bool,
    pub failures: Counts,
    broker: Brokers,
    postgres: Option<Postgres>,
    rng: Rng,
    /// What is dead, and when it starts again.
    stopped: Vec<(Component, Instant)>,
    /// The rest of a shuffled list, so that even a short round has every kind of failure.
    upcoming: Vec<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Component {
    /// With the number of a cluster's node.
    Broker(usize),
    Hub(usize),
    Cabinet(usize),
}

#[derive(Clone, Copy, Debug)]
enum Failure {
    KillBroker,
    KillHub,
    KillCabinet,
    CrashDatabase,
    Cut,
    CutMidPacket,
    HalfOpen,
    Stall,
    StallReplies,
    /// Both limit switches of one axis close, which is a fault until it is cleared.
    BreakSwitches,
    ClearFaults,
    StartRollout,
}

pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

impl World {
    /// With PostgreSQL it has two hubs.
    pub fn new(seed: u64, postgres: Option<Postgres>) -> Self {
        let mut broker = Broker::stopped();
        // A broker that saves its retained messages brings back old ones after a crash; any other loses them all.
        if seed.is_multiple_of(2) {
            let folder = broker.config().with_file_name("");
            let saving = format!("persistence true\nautosave_interval 1\npersistence_location {}", folder.display());
            broker.add_config(&format!("user root\n{saving}"));
        }
        broker.start();
        let database = postgres.as_ref().map(Postgres::database);
        let hub = |_| {
            let proxy = Proxy::to(broker.port);
            Hub { office: Office::running(proxy.port, database.as_deref()), proxy }
        };
        let hubs: Vec<_> = (0..=usize::from(postgres.is_some())).map(hub).collect();
        let cabinets = (0..CABINETS)
            .map(|number| Cabinet::start(number, broker.port, |_, port| hubs[0].office.fleet_table(port)))
            .collect();
        Self::of(seed, cabinets, hubs, Brokers::Mosquitto(broker), postgres)
    }

    /// Two hubs on PostgreSQL, and every connection over TLS to a cluster.
    pub fn on_cluster(seed: u64, cabinets: usize) -> Self {
        let postgres = Postgres::running();
        let database = postgres.database();
        let offices = [(); 2].map(|()| Office::stopped(0, Some(&database)));
        let cluster = Cluster::running(&offices[0]);
        let hubs = Vec::from_iter(offices.into_iter().enumerate().map(|(number, mut office)| {
            let proxy = Proxy::to(cluster.port);
            office.flags.splice(..1, cluster.hub_flags(number, proxy.port));
            office.start();
            Hub { office, proxy }
        }));
        let fleet_table = |id: &str, port| hubs[0].office.tls_fleet_table(port, &hubs[0].office.enroll(id));
        let cabinets = (0..cabinets).map(|number| Cabinet::start(number, cluster.port, fleet_table)).collect();
        Self::of(seed, cabinets, hubs, Brokers::Cluster(cluster), Some(postgres))
    }

    fn of(seed: u64, cabinets: Vec<Cabinet>, hubs: Vec<Hub>, broker: Brokers, postgres: Option<Postgres>) -> Self {
        for one in &cabinets {
            hubs[0].office.wait_until(&one.id, "a cabinet to connect", |found| found.cabinet.online);
        }
        let sender = OrderSender {
            hubs: hubs.iter().map(|hub| (hub.office.url(), hub.office.client())).collect(),
            cabinets: cabinets.iter().map(|cabinet| cabinet.id.clone()).collect(),
            secret: hubs[0].office.client().run(&NewPaymentSecret::default()).unwrap().secret,
        };
        let (rng, (has_forgotten, failures, stopped, upcoming)) = (Rng::with_seed(seed), Default::default());
        Self { seed, cabinets, hubs, sender, has_forgotten, failures, broker, postgres, rng, stopped, upcoming }
    }

    /// A random failure has no effect when its cabinet or its hub is dead. So every run begins with one fault and one
    /// rollout, while everything is still alive.
    fn begin_with_a_fault_and_a_rollout(&mut self) {
        wait_for("a cabinet to have a fault", || {
            let site = &self.cabinets[0].site;
            break_switches(site);
            site.entries().iter().any(|entry| entry["kind"] == "fault").then_some(())
        });
        self.inject(Failure::StartRollout);
    }

    /// Players play and orders are sent for as long as `events` takes.
    pub fn with_trade(&mut self, events: impl FnOnce(&mut Self)) -> Vec<Order> {
        self.begin_with_a_fault_and_a_rollout();
        let is_over = &AtomicBool::new(false);
        std::thread::scope(|scope| {
            let stop = StopOnDrop(is_over);
            for cabinet in &self.cabinets {
                let (socket, mut rng) = (cabinet.site.path("mock.sock"), self.rng.fork());
                scope.spawn(move || {
                    while !is_over.load(Relaxed) {
                        play(&socket, &mut rng);
                        sleep(Duration::from_millis(rng.u64(50..400)));
                    }
                });
            }
            let (sender, rng) = (self.sender.clone(), self.rng.fork());
            let orders = scope.spawn(move || sender.trade(rng, is_over));
            events(self);
            drop(stop);
            orders.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Injects failures for this long. Then all that is dead is started, and nothing that lives is touched.
    pub fn inject_failures(&mut self, time: Duration) {
        self.hubs.iter_mut().filter(|hub| hub.office.hub.is_none()).for_each(|hub| hub.office.start());
        // By the count and not by the clock, so that a slow machine gets the same failures.
        let mut left = time;
        while !left.is_zero() {
            let pause = Duration::from_millis(self.rng.u64(100..600));
            sleep(pause);
            left = left.saturating_sub(pause);
            self.restart_stopped(Instant::now());
            self.strike();
        }
        self.restart_stopped(Instant::now() + Duration::from_secs(60));
        self.proxies().for_each(Proxy::cancel_faults);
    }

    /// The first cabinet's SD card dies while `meanwhile` sends it commands that it never hears. Returns the card's entries.
    pub fn replace_a_card(&mut self, meanwhile: impl FnOnce()) -> Vec<serde_json::Value> {
        let cabinet = &mut self.cabinets[0];
        cabinet.proxy.harm(LinkFault::StallReplies(Duration::from_secs(20)));
        meanwhile();
        cabinet.daemon = None;
        let entries = cabinet.site.entries();
        fs::remove_dir_all(cabinet.site.path("data")).unwrap();
        cabinet.daemon = Some(Daemon::spawn(&mut cabinet.site.command(&["run"])));
        entries
    }

    /// Waits until just one hub says that it leads.
    pub fn leader(&self) -> usize {
        let leads = |hub: &Hub| hub.office.client().run(&GetFleet {}).is_ok_and(|fleet| fleet.leading);
        wait_for("one hub to lead", || {
            let leaders: Vec<_> = (0..self.hubs.len()).filter(|&index| leads(&self.hubs[index])).collect();
            leaders.first().copied().filter(|_| leaders.len() == 1)
        })
    }

    fn proxies(&self) -> impl Iterator<Item = &Proxy> {
        self.cabinets.iter().map(|cabinet| &cabinet.proxy).chain(self.hubs.iter().map(|hub| &hub.proxy))
    }

    fn strike(&mut self) {
        use Failure::*;
        if self.upcoming.is_empty() {
            self.upcoming = vec![KillBroker, KillHub, KillHub, KillCabinet, KillCabinet, KillCabinet, KillCabinet];
            self.upcoming.extend([Cut, CutMidPacket, CutMidPacket, HalfOpen, Stall, Stall, StallReplies, StallReplies]);
            self.upcoming.extend([BreakSwitches, BreakSwitches, ClearFaults, ClearFaults, StartRollout, StartRollout]);
            self.upcoming.extend(self.postgres.is_some().then_some(CrashDatabase));
            self.rng.shuffle(&mut self.upcoming);
        }
        let failure = self.upcoming.pop().unwrap();
        self.inject(failure);
    }

    fn inject(&mut self, failure: Failure) {
        use Failure::*;
        let (pick, bytes) = (self.rng.usize(..), self.rng.usize(..1500));
        let time = Duration::from_millis(self.rng.u64(..2000));
        let harm = |harm| self.proxies().nth(pick % self.proxies().count()).unwrap().harm(harm);
        let client = self.sender.hubs[pick % self.hubs.len()].1.clone();
        let had_effect = match failure {
            Cut => harm(LinkFault::Cut),
            CutMidPacket => harm(LinkFault::CutAfter(bytes)),
            HalfOpen => harm(LinkFault::HalfOpen),
            Stall => harm(LinkFault::Stall(time)),
            StallReplies => harm(LinkFault::StallReplies(time * 2)),
            // A cluster must go on without the node for a while, and it needs the other two for that.
            KillBroker if matches!(self.broker, Brokers::Cluster(_)) => {
                let is_whole = !self.stopped.iter().any(|(stopped, _)| matches!(stopped, Component::Broker(_)));
                is_whole && self.kill(Component::Broker(pick % NODES), time * 10)
            }
            KillBroker => self.kill(Component::Broker(0), time / 2),
            KillHub => self.kill(Component::Hub(pick % self.hubs.len()), time / 2),
            KillCabinet => self.kill(Component::Cabinet(pick % self.cabinets.len()), time / 2),
            BreakSwitches => break_switches(&self.cabinets[pick % self.cabinets.len()].site),
            ClearFaults => {
                self.sender.cabinets.iter().all(|id| client.run(&SendCommand::new(id, Instruction::Clear)).is_ok())
            }
            StartRollout => {
                let guards =
                    json!({"waves": "1", "soak_s": 1, "silence_s": 2, "max_failures": pick % 2 * self.cabinets.len()});
                let rollout = json!({"target": "fleet", "set": {"game.seconds": 10 + bytes % 40}, "guards": guards});
                client.run(&serde_json::from_value::<rollout::StartRollout>(rollout).unwrap()).is_ok()
            }
            CrashDatabase => {
                let postgres = self.postgres.as_mut().unwrap();
                postgres.stop();
                postgres.start();
                true
            }
        };
        *self.failures.entry(format!("{failure:?}")).or_default() += u64::from(had_effect);
    }

    fn kill(&mut self, victim: Component, time: Duration) -> bool {
        if self.stopped.iter().any(|(stopped, _)| *stopped == victim) {
            return false;
        }
        self.stopped.push((victim, Instant::now() + time));
        let daemon = match victim {
            Component::Broker(node) => {
                match &mut self.broker {
                    Brokers::Mosquitto(broker) => broker.stop(),
                    Brokers::Cluster(cluster) => cluster.stop_node(node),
                }
                return true;
            }
            Component::Hub(index) => &mut self.hubs[index].office.hub,
            Component::Cabinet(index) => &mut self.cabinets[index].daemon,
        };
        // Its next start would hide that it had crashed.
        assert_eq!(daemon.as_mut().unwrap().process.0.try_wait().unwrap(), None, "{victim:?} ended by itself");
        *daemon = None;
        true
    }

    fn restart_stopped(&mut self, now: Instant) {
        for (victim, _) in self.stopped.extract_if(.., |(_, at)| *at <= now) {
            match victim {
                Component::Broker(node) => match &mut self.broker {
                    Brokers::Mosquitto(broker) => broker.start(),
                    Brokers::Cluster(cluster) => cluster.start_node(node),
                },
                Component::Hub(index) => self.hubs[index].office.start(),
                Component::Cabinet(index) => {
                    let cabinet = &mut self.cabinets[index];
                    cabinet.daemon = Some(Daemon::spawn(&mut cabinet.site.command(&["run"])));
                }
            }
        }
    }
}

/// A coin perhaps, and a go at the controls, whatever the cabinet is doing. It may die meanwhile.
fn play(socket: &Path, rng: &mut Rng) -> Option<()> {
    send_steps(socket, &["pulse coin1 20 30", "pulse right 60 20", "pulse grab 30 20"][rng.usize(..2)..])
}

fn break_switches(site: &Site) -> bool {
    send_steps(&site.path("mock.sock"), &["on limit_left", "pulse limit_right 200 10", "off limit_left"]).is_some()
}

fn send_steps(socket: &Path, steps: &[&str]) -> Option<()> {
    let mut mock = BufReader::new(UnixStream::connect(socket).ok()?);
    for step in steps {
        mock.get_mut().write_all(format!("{step}\n").as_bytes()).ok()?;
        (&mut mock).lines().next()?.ok()?;
    }
    Some(())
}

//! No request stalls the hub, breaks its clients or locks a user out.

use std::io::Write;
use std::net::{IpAddr, TcpStream};
use std::time::Duration;

use clawfleet_hub::auth::users::{AddUser, Denial};
use clawfleet_hub::control::commands::SendCommand;
use clawfleet_hub::control::outbox::Outgoing;
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::management::cabinets::ListCabinets;
use clawfleet_hub::management::import::Import;
use clawfleet_hub::params;
use clawfleet_hub::registry::findings::FindingKind;
use clawfleet_hub::request::submission::Submission;
use clawfleet_hub::store::db::{Db, Location, system_clock};
use clawfleet_hub::sync::engine::{Duty, DutyRound};
use clawfleet_protocol::topic::Channel;
use clawfleet_tests::{Broker, Office, get};
use serde_json::{Value, json};

use crate::fleet::{Fleet, admin};

on_both!(
    clients_that_hold_every_connection_do_not_keep_others_out,
    a_file_is_read_before_the_import_asks_for_the_database,
    deep_json_is_refused_and_what_was_stored_earlier_is_still_read,
    a_background_duty_that_fails_does_not_stop_the_others,
    strangers_cannot_lock_a_user_out,
);

fn clients_that_hold_every_connection_do_not_keep_others_out(database: Option<String>) {
    let broker = Broker::running();
    let office = Office::running(broker.port, database.as_deref());
    let unread_answers = "GET /api/v1/openapi.json HTTP/1.1\r\nHost: x\r\n\r\n".repeat(60);
    let hold = |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", office.port)).unwrap();
        rustix::net::sockopt::set_socket_recv_buffer_size(&stream, 2048).unwrap();
        stream.write_all(unread_answers.as_bytes()).map(|()| stream).unwrap()
    };
    let _held: Vec<_> = (0..260).map(hold).collect();
    assert_eq!(get(office.port, "/healthz").0, 200);
}

fn a_file_is_read_before_the_import_asks_for_the_database(database: Option<String>) {
    let (fleet, wide) = (Fleet::new(database, &[]), format!("id{}x\n", ",".repeat(100_000)));
    // This transaction holds the lock on writing, so an import that waited for it would never end.
    let refusal = fleet.hub.db().write(|_| {
        let import = || fleet.hub.run(&admin(), Import::new(wide.as_bytes(), None));
        std::thread::scope(|scope| scope.spawn(import).join().unwrap())
    });
    assert!(refusal.unwrap_err().message.contains("more than 256 columns"));
}

fn a_background_duty_that_fails_does_not_stop_the_others(database: Option<String>) {
    let mut fleet = Fleet::new(database, &["a"]);
    let run = |fleet: &Fleet, sql| fleet.hub.db().write(|tx| tx.execute(sql, params![])).unwrap();
    let failed = |round: &DutyRound| round.failures.iter().map(|(duty, _)| *duty).collect::<Vec<_>>();
    fleet.ok::<SendCommand>(json!({"cabinet": "a", "action": "credit", "plays": 3}));
    run(&fleet, "ALTER TABLE schedules RENAME TO hidden");
    let round = fleet.engine.run_duties(true);
    assert_eq!(failed(&round), [Duty::ApplySchedules]);
    assert!(matches!(round.outgoing[..], [Outgoing::Publish { channel: Channel::Command, .. }]), "{round:?}");
    assert_eq!(failed(&fleet.engine.run_duties(true)), [], "a failed duty waits before it is tried again");
    fleet.jump(Duration::from_secs(1));
    assert_eq!(failed(&fleet.engine.run_duties(true)), [Duty::ApplySchedules]);
    run(&fleet, "ALTER TABLE hidden RENAME TO schedules");
    fleet.jump(Duration::from_secs(1));
    assert_eq!(failed(&fleet.engine.run_duties(true)), []);
}

fn nested(depth: usize) -> Value {
    (0..depth).fold(json!(1), |inner, _| json!([inner]))
}

fn deep_json_is_refused_and_what_was_stored_earlier_is_still_read(database: Option<String>) {
    let mut fleet = Fleet::new(database.as_ref().map(|_| crate::database()), &["a"]);
    let payout = json!({"target": "a", "set": {"payout": {"policy": "house", "x": nested(20)}}});
    assert!(fleet.refused::<ChangeSettings>(payout).contains("nested more than 16 deep"));
    let report = json!({"version": 0, "settings": {}, "drift": {"x": nested(40)}});
    fleet.inject("a", Channel::SettingsReported, report.to_string().as_bytes());
    assert_eq!(fleet.show("a").cabinet.findings, [FindingKind::BadMessage]);

    let broker = Broker::running();
    let office = Office::running(broker.port, database.as_deref());
    office.clawfleet(&["add", "a"]).ok();
    let url = database.unwrap_or(format!("sqlite:{}", office.data().join("hub.sqlite").display()));
    let (db, drift) = (Db::open(Location::from_url(&url).unwrap(), system_clock()).unwrap(), json!({"x": nested(126)}));
    db.write(|tx| tx.execute("UPDATE cabinets SET drift = $1", params![drift.to_string()])).unwrap();
    assert_eq!(json!(office.client().run(&ListCabinets::default()).unwrap()[0].settings.drift), drift);
}

fn strangers_cannot_lock_a_user_out(database: Option<String>) {
    const PASSWORD: &str = "a long enough password";
    let fleet = Fleet::new(database, &[]);
    let (hub, link) = (&fleet.hub, fleet.ok::<AddUser>(json!({"name": "kim", "role": "viewer"})).path);
    let session = hub.sign_in_by_link(link.split('=').nth(1).unwrap(), &Submission::new("a link")).unwrap().unwrap();
    hub.change_password(&hub.session(&session).unwrap().unwrap(), "", PASSWORD, &Submission::new("a password"), ())
        .unwrap()
        .unwrap();
    let sign_in = |password, last: u8| hub.sign_in("kim", password, Some(IpAddr::from([192, 0, 2, last]))).unwrap();
    let guess = |last| (0..10).for_each(|_| assert_eq!(sign_in("wrong", last), Err(Denial::Wrong)));
    let must_wait = Err(Denial::TooManyAttempts { minutes: 15 });

    guess(1);
    assert_eq!(sign_in(PASSWORD, 1), must_wait);
    assert!(sign_in(PASSWORD, 100).is_ok());
    (2..=10).for_each(guess);
    assert_eq!(sign_in("wrong", 11), must_wait);
    assert!(sign_in(PASSWORD, 100).is_ok(), "an address that the user has used stays open");
}

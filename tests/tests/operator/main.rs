//! The operator's commands, against a real hub, Mosquitto and two real daemons. Each check runs on SQLite and on
//! PostgreSQL, and its steps share one fleet, since starting that is most of the cost.

#![allow(clippy::unwrap_used)]

mod inspection;
mod maintenance;
mod orders;
mod settings;
mod usage;

use clawfleet_tests::{Broker, Daemon, Office, Postgres, Ran, Site, run, wait_for};
use serde_json::Value;

macro_rules! on_both {
    ($($test:ident: $check:path),* $(,)?) => {
        mod sqlite {
            $(#[test] fn $test() { use crate::*; $check(&mut Route::open(None)) })*
        }
        mod postgres {
            $(#[test] fn $test() { use crate::*; $check(&mut Route::open(Some(Postgres::running()))) })*
        }
    };
}

on_both! {
    settings_are_changed_layered_scheduled_and_rolled_out: settings::check,
    commands_act_once_and_say_how_they_ended_and_roles_hold: orders::check,
    plugins_keys_and_the_database_are_replaced_and_nothing_is_lost: maintenance::check,
    a_dead_cabinet_is_audited_from_the_office_and_from_a_bundle: inspection::check,
}

/// `mall-07` takes dollars. `pier-02` takes yen, under a rule profile that allows only the `skill` policy.
struct Route {
    mall: Site,
    pier: Site,
    _mall_daemon: Daemon,
    pier_daemon: Option<Daemon>,
    office: Office,
    postgres: Option<Postgres>,
    _broker: Broker,
}

impl Route {
    fn open(postgres: Option<Postgres>) -> Self {
        let broker = Broker::running();
        let office = Office::running(broker.port, postgres.as_ref().map(Postgres::database).as_deref());
        let config = format!("{}[settings]\ngame.watch_ms = 1000\n", office.fleet_table(broker.port));
        let (mall, pier) = (Site::new(&config), Site::named("pier-02", &format!("{config}pricing.currency = \"JPY\"")));
        pier.edit("[hardware]", "rules = \"skill\"\n[hardware]");
        let (_mall_daemon, pier_daemon) = (mall.start(), Some(pier.start()));
        for id in ["mall-07", "pier-02"] {
            office.wait_until(id, "a report", |now| {
                now.cabinet.online && now.reported.is_some() && now.telemetry.is_some()
            });
        }
        Self { mall, pier, _mall_daemon, pier_daemon, office, postgres, _broker: broker }
    }

    /// As the admin. The line is split at its spaces.
    #[track_caller]
    fn run(&self, line: &str) -> Ran {
        self.run_as(&self.office.token(), line)
    }

    #[track_caller]
    fn run_as(&self, token: &str, line: &str) -> Ran {
        run(self.office.command(&Vec::from_iter(line.split(' '))).env("CLAWFLEET_TOKEN", token.trim()))
    }

    /// It succeeds, and its result holds this, however its columns are spaced.
    #[track_caller]
    fn says(&self, line: &str, expected: &str) {
        holds(&self.run(line).ok(), expected);
    }

    /// It exits 1, and its error holds this.
    #[track_caller]
    fn fails(&self, line: &str, expected: &str) {
        holds(&self.run(line).failed(), expected);
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).ok()).unwrap()
    }

    #[track_caller]
    fn until(&self, line: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(line, || Some(self.json(line)).filter(&holds))
    }

    /// A dry run says this, and leaves no line in the audit log, which every change is written with.
    #[track_caller]
    fn rehearses(&self, line: &str, expected: &str) {
        let before = self.json("audit --author admin");
        self.says(&format!("{line} --dry-run"), expected);
        assert_eq!(self.json("audit --author admin"), before, "{line}");
    }

    fn switch_off_pier(&mut self) {
        self.pier_daemon = None;
        self.office.wait_until("pier-02", "it to be offline", |now| !now.cabinet.online);
    }
}

#[track_caller]
fn holds(text: &str, expected: &str) {
    assert!(Vec::from_iter(text.split_whitespace()).join(" ").contains(expected), "{expected:?} is not in\n{text}");
}

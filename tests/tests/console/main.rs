//! The console, on a real hub with a real cabinet.
//!
//! - `browser`: an operator's day, in Chromium. `forms`: what forms may and may not do. `sign_in`: who gets in.
//! - `hooks`: what a program may add. `scope`: what a user of some sites sees. `visitor`: a client with no script.
//! - `phone`: Chromium at a phone's width, on a slow link. These use it:
//!   - `once`: every form acts once. `edits`: what was typed is neither lost nor laid over a colleague's change.
//!   - `confirmed`: a page says what cabinets run now. `live`: a page is up to date, or says that it is not.
//!   - `mixed_site`: cabinets that are monitored, or read by hand. `commissioning`: setting one up.
//!   - `visit`: a collector's day, with a link that fails.
//!   - `player`: from a sticker to a credit.
//!   - `chinese`: a user who reads no English. `wording`: words, units and times.

#![allow(clippy::unwrap_used)]

mod browser;
mod chinese;
mod commissioning;
mod confirmed;
mod edits;
mod forms;
mod hooks;
mod live;
mod mixed_site;
mod once;
mod phone;
mod player;
mod scope;
mod sign_in;
mod visit;
mod visitor;
mod wording;

use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_tests::{Broker, Daemon, Office, Site};

const CABINET: &str = "mall-07";

/// A hub, and one cabinet at the site `Mall` that has taken three coins.
struct Route {
    daemon: Daemon,
    cabinet: Site,
    office: Office,
    broker: Broker,
}

impl Route {
    /// Runs an operator's command that has no spaces within its arguments.
    #[track_caller]
    fn clawfleet(&self, line: &str) -> String {
        self.office.clawfleet(&Vec::from_iter(line.split(' '))).ok()
    }

    /// Another cabinet at the same site. `top` goes at the top of its config file, and `tables` at the end.
    fn add_cabinet(&self, id: &str, top: &str, tables: &str) -> (Site, Daemon) {
        let site = Site::named(id, &format!("{}{tables}", self.office.fleet_table(self.broker.port)));
        site.edit("[hardware]", &format!("{top}\n[hardware]"));
        let daemon = site.start();
        self.office.wait_until(id, "its settings", |seen| seen.reported.is_some() && seen.ledger.is_some());
        self.clawfleet(&format!("edit {id} --site Mall"));
        (site, daemon)
    }

    fn open() -> Self {
        let broker = Broker::running();
        let office = Office::running(broker.port, None);
        let cabinet = Site::named(CABINET, &office.fleet_table(broker.port));
        let daemon = cabinet.start();
        cabinet.insert_coins(3);
        office.wait_until(CABINET, "the coins to reach the hub", |seen| {
            seen.cabinet.totals.cash.0 == 300 && seen.reported.is_some()
        });
        office.client().run(&AddSite { name: "Mall".to_owned(), time_zone: None }).unwrap();
        office
            .client()
            .run(&EditCabinet { cabinet: CABINET.to_owned(), site: Some("Mall".to_owned()), ..EditCabinet::default() })
            .unwrap();
        Self { daemon, cabinet, office, broker }
    }
}

/// An address for each kind of page.
const PAGES: &str = "/ /cabinets /cabinets/mall-07 /cabinets/mall-07/timeline /cabinets/mall-07/cash /cabinets/mall-07/prizes \
    /cabinets/mall-07/commands /cabinets/mall-07/history /cabinets/mall-07/details /cabinets/mall-07/log /cabinets/mall-07/setup \
    /claims /staff /releases /alerts /alerts/rules /alerts/notifications /alerts/channels /alerts/webhooks \
    /reports /reports?by=site /reports?by=cabinet /statements /collections /collections/history /stock /sites /import /settings \
    /settings?target=fleet /settings?target=mall-07 /changes /rollouts /schedules /commands /payments /findings /audit \
    /round /visit?site=Mall /collections/variances /stock/prizes /owners /statements?owners=1 /statements?site=Mall \
    /cabinets/mall-07/wear /cabinets/mall-07/adjustments /cabinets/mall-07/sticker /payments/check /payments/stripe /users /tokens /fleet /account";

/// Every address that takes a form, from the console's own table.
fn form_addresses() -> Vec<String> {
    let lines = include_str!("../../../fleet/console/src/routes.rs").lines().filter(|line| line.contains("\", take("));
    lines.map(|line| line.split('"').nth(1).unwrap().replace("{id}", CABINET).replace("{number}", "1")).collect()
}

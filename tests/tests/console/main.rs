//! The console, on a real hub with a real cabinet.
//!
//! - `browser`: an operator's day, in Chromium. `forms`: what forms may and may not do. `sign_in`: who gets in.
//! - `hooks`: what a program may add. `scope`: what a user of some sites sees. `visitor`: a client with no script.

#![allow(clippy::unwrap_used)]

mod browser;
mod forms;
mod hooks;
mod scope;
mod sign_in;
mod visitor;

use clawfleet_hub::management::cabinets::EditCabinet;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_tests::{Broker, Daemon, Office, Site};

const CABINET: &str = "mall-07";

/// A hub, and one cabinet at the site `Mall` that has taken three coins.
struct Route {
    _daemon: Daemon,
    cabinet: Site,
    office: Office,
    _broker: Broker,
}

impl Route {
    fn open() -> Self {
        let _broker = Broker::running();
        let office = Office::running(_broker.port, None);
        let cabinet = Site::named(CABINET, &office.fleet_table(_broker.port));
        let _daemon = cabinet.start();
        cabinet.insert_coins(3);
        office.wait_until(CABINET, "the coins to reach the hub", |seen| {
            seen.cabinet.totals.cash.0 == 300 && seen.reported.is_some()
        });
        office.client().run(&AddSite { name: "Mall".to_owned(), time_zone: None }).unwrap();
        office
            .client()
            .run(&EditCabinet { cabinet: CABINET.to_owned(), site: Some("Mall".to_owned()), ..EditCabinet::default() })
            .unwrap();
        Self { _daemon, cabinet, office, _broker }
    }
}

/// An address for each kind of page.
const PAGES: &str = "/ /cabinets /cabinets/mall-07 /cabinets/mall-07/timeline /cabinets/mall-07/cash /cabinets/mall-07/prizes \
    /cabinets/mall-07/commands /cabinets/mall-07/history /cabinets/mall-07/details /alerts /alerts/rules /alerts/webhooks \
    /reports /reports?by=site /reports?by=cabinet /statements /collections /collections/history /stock /sites /import /settings \
    /settings?target=fleet /settings?target=mall-07 /changes /rollouts /schedules /commands /payments /findings /audit \
    /users /tokens /fleet /account";

//! What the embedding program adds stays behind the console's own checks.

use std::sync::Arc;

use axum::routing::get;
use axum::{Extension, Router};
use clawfleet_console::hooks::{Forecaster, LivePanel, Markup, Viewer};
use clawfleet_console::{Console, Language};
use clawfleet_hub::http::api;
use clawfleet_hub::management::sites::AddSite;
use clawfleet_hub::store::db::Location;
use clawfleet_hub::store::folder;
use clawfleet_hub::{Hub, Options, Role};
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::settings::Settings;
use maud::PreEscaped;

use crate::visitor::Visitor;
use crate::{CABINET, Route};

#[derive(Debug)]
struct Echo;

impl Forecaster for Echo {
    fn forecast(&self, _: &str, _: &Settings, settings: &Settings, recent: &[Entry], _: Language) -> Option<Markup> {
        let coins = recent.iter().filter(|entry| entry.line().contains("\"kind\":\"money\"")).count();
        Some(PreEscaped(format!("at {} after {coins} coins, from entry {}", settings.pricing.price, recent[0].seq())))
    }
}

impl LivePanel for Echo {
    fn show(&self, viewer: &Viewer) -> Option<Markup> {
        Some(PreEscaped(format!("the panel at {}", viewer.base)))
    }

    fn routes(&self) -> Router {
        let echo = |Extension(Viewer { cabinet, actor, .. })| async move { format!("{} at {cabinet}", actor.name) };
        Router::new().route("/echo", get(echo).post(echo))
    }
}

#[test]
fn a_forecaster_is_given_the_new_settings_and_a_panel_is_only_for_those_who_may_see_its_cabinet() {
    let Route { office, .. } = &Route::open();
    let database = Some(Location::Sqlite(office.data().join(folder::DATABASE)));
    let hub = Hub::open(Options { database, ..Options::new(office.path("second"), "demo".parse().unwrap()) }).unwrap();
    let console = Console { forecaster: Some(Arc::new(Echo)), live_panel: Some(Arc::new(Echo)), ..Console::new(hub) };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    runtime.spawn(api::serve(listener, console.router()));

    office.client().run(&AddSite { name: "Pier".to_owned(), time_zone: None }).unwrap();
    let user = |name, role, sites| Visitor { url: url.clone(), ..Visitor::user(office, name, role, sites) };
    let [mut kim, mut lee, mut pat] =
        [user("kim", Role::Manager, &[]), user("lee", Role::Viewer, &[]), user("pat", Role::Manager, &["Pier"])];
    kim.post("/settings/preview", &[("target", "site:Mall"), ("pricing.price", "2")])
        .has(200, "at 200 after 3 coins, from entry 1");
    kim.get(&format!("/cabinets/{CABINET}")).has(200, "the panel at /cabinets/mall-07/panel");
    kim.get("/nowhere").has(404, "Not found");

    let echo = "/cabinets/mall-07/panel/echo";
    lee.get(echo).has(200, "user:lee at mall-07");
    pat.get(echo).has(404, "there is no cabinet");
    Visitor { url: url.clone(), ..Visitor::guest(office) }.get(echo).has(401, "");
    kim.post(echo, &[]).has(403, "did not come from the console");
    for (visitor, status) in [(&mut kim, 200), (&mut lee, 403)] {
        visitor.headers.push(("x-csrf-token", visitor.csrf.clone()));
        visitor.post(echo, &[]).has(status, "user:");
    }
}

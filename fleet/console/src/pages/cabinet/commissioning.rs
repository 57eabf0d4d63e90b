//! Setting a cabinet up while standing in front of it: its live inputs, its money lines, movements and the grip test.

use axum::response::Response;
use clawfleet_hub::control::remote::{GetCommissioning, MoveCabinet, WatchCabinet};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::commissioning::{Commissioning, GripResult, GripTestStep, Movement, PulseSample};
use clawfleet_protocol::settings::{Hold, Settings};
use clawfleet_protocol::{Input, Output};
use maud::{Markup, html};
use serde_json::json;

use super::{Page, calibration, orders};
use crate::form::url;
use crate::live::live;
use crate::parts::{self, Column, Tone, badge, button, card, card_with, cell, empty, notice, post, table};
use crate::request::UserRequest;
use crate::{format, words};

const JOG_MS: u64 = 300;
const SWITCH_ON_MS: u64 = 1000;

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let (cabinet, settings) = (&page.detail.cabinet, page.settings());
    let watched = v.run(GetCommissioning { cabinet: v.id.clone() })?.watched;
    let (sent, moves) = (orders::sent_notice(v, &page)?, cabinet.mode == CabinetMode::Controller);
    let content = match &watched {
        _ if !cabinet.online => notice(Tone::Warning, t!(v, "setup-offline")),
        None => html! { section.card { (empty(t!(v, "setup-not-watched"), t!(v, "setup-about"))) } },
        Some(shown) => html! {
            @if moves { (movements(v, &page, shown, settings.as_ref())) }
            (money(v, &page, &shown.pulses))
            (inputs(v, shown))
        },
    };
    let start = if watched.is_some() { t!(v, "setup-measure-again") } else { t!(v, "setup-start") };
    page.frame("/setup").refreshed_every(1).show(html! {
        (live(v, html! {
            (sent)
            @if cabinet.online { div.actions { (button(v, &page.path("/setup/watch"), &[], start)) } }
            (content)
        }))
        @if let Some(settings) = settings.filter(|_| moves && !cabinet.revoked) { (calibration::form(v, &page, &settings)) }
    })
}

fn inputs(v: &UserRequest, shown: &Commissioning) -> Markup {
    let columns = [
        Column::text(t!(v, "setup-input")),
        Column::text(t!(v, "common-state")),
        Column::number(t!(v, "setup-times")),
        Column::number(t!(v, "setup-last-width")),
    ];
    let rows = shown.inputs.iter().map(|view| {
        [
            html! { (input_name(v, view.input)) small { code { (view.input) } } },
            if view.active {
                badge(Tone::Busy, t!(v, "setup-active"))
            } else {
                badge(Tone::Plain, t!(v, "setup-inactive"))
            },
            cell(format::count(view.count)),
            cell(view.last_width_us.map(|width_us| format!("{:.1} ms", width_us as f64 / 1000.0)).unwrap_or_default()),
        ]
    });
    card(t!(v, "setup-inputs"), html! { div #inputs { (table(columns, rows)) } })
}

fn input_name(v: &UserRequest, input: Input) -> String {
    words::name(v.language, "input", &input.to_string())
}

/// A link to the settings form with these values filled in. Nothing is sent until they have been previewed there.
fn propose(v: &UserRequest, page: &Page, values: &[(String, String)]) -> Markup {
    let target = page.target().to_string();
    let query = Vec::from_iter(
        [("target", target.as_str())]
            .into_iter()
            .chain(values.iter().map(|(key, value)| (key.as_str(), value.as_str()))),
    );
    html! {
        (parts::facts(values.iter().map(|(key, value)| {
            let label = words::setting(v.language, key);
            (label.name, html! { (value) " " (label.unit) })
        })))
        @if v.is(Role::Manager) { p { a.button.proposal href=(url("/settings", &query)) { (t!(v, "setup-use-these-values")) } } }
        @else { p.hint { (t!(v, "setup-manager-sets-these")) } }
    }
}

fn money(v: &UserRequest, page: &Page, samples: &[PulseSample]) -> Markup {
    let learned = |sample: &PulseSample| {
        let PulseSample { input, count, shortest_ms, longest_ms, .. } = *sample;
        let (min_ms, max_ms, gap_ms) = sample.proposed_timing();
        let values = [("min_ms", Some(min_ms)), ("max_ms", Some(max_ms)), ("gap_ms", gap_ms)].into_iter();
        let values = values.filter_map(|(key, value)| Some((format!("money.{input}.{key}"), value?.to_string())));
        html! {
            p { b { (input_name(v, input)) } " " (t!(v, "setup-pulses-seen", count, shortest_ms, longest_ms)) }
            p.hint { (t!(v, "setup-worth-of-a-pulse", count)) }
            (propose(v, page, &Vec::from_iter(values)))
        }
    };
    card(
        t!(v, "setup-learn-a-line"),
        html! {
            div #money { @for sample in samples { (learned(sample)) } }
            @if samples.is_empty() { p { (t!(v, "setup-insert-one-coin")) } }
        },
    )
}

fn movements(v: &UserRequest, page: &Page, shown: &Commissioning, settings: Option<&Settings>) -> Markup {
    let result = shown.grip_result.filter(|_| shown.grip_test.is_none()).zip(settings);
    let result = html! { @if let Some((result, settings)) = result { (grip_result(v, page, result, settings)) } };
    let Some(until_ms) = shown.allowed_until_ms else {
        return card(t!(v, "setup-movements"), html! { p { (t!(v, "setup-how-to-allow")) } (result) });
    };
    let minutes = until_ms.saturating_sub(shown.now_ms).div_ceil(60_000);
    let motors = [Output::MotorX, Output::MotorY, Output::MotorZ];
    let jogs = motors.map(|output| [true, false].map(|home| Movement::Jog { output, home, millis: JOG_MS }).to_vec());
    let switches =
        [Output::Coil, Output::Lamp].map(|output| Movement::Jog { output, home: false, millis: SWITCH_ON_MS });
    let tests =
        vec![Movement::Home, Movement::TestGame(Hold::Strong), Movement::TestGame(Hold::Weak), Movement::GripTest];
    let buttons = html! { div.stack { @for row in jogs.into_iter().chain([switches.to_vec(), tests]) {
        div.actions { @for movement in row { button name="movement" value=(json!(movement)) { (words::movement(v.language, movement)) } } }
    } } };
    card_with(
        t!(v, "setup-movements"),
        badge(Tone::Warning, t!(v, "setup-allowed-for", minutes)),
        html! {
            @match shown.grip_test {
                Some(GripTestStep::Open) => (notice(Tone::Busy, t!(v, "setup-grip-open"))),
                Some(GripTestStep::Holding(volts)) => (notice(Tone::Busy, t!(v, "setup-grip-holding", volts = volts.as_f64()))),
                None => (post(v, &page.path("/setup/move"), buttons)),
            }
            (result)
        },
    )
}

fn grip_result(v: &UserRequest, page: &Page, result: GripResult, settings: &Settings) -> Markup {
    html! { div #grip {
        p { b { (words::grip_result(v.language, result)) } }
        @if let Some((strong, weak)) = result.proposed_grips(settings.grip.supply_volts) {
            (propose(v, page, &[("grip.strong_volts", strong), ("grip.weak_volts", weak)].map(|(key, volts)| (key.to_owned(), volts.as_f64().to_string()))))
        }
    } }
}

pub fn watch(v: &UserRequest) -> Result<Response> {
    v.submit(WatchCabinet { cabinet: v.id.clone(), seconds: None }, |sent| orders::sent_outcome(v, "/setup", &sent))
}

pub fn move_cabinet(v: &UserRequest) -> Result<Response> {
    let movement = v.needed("movement", serde_json::from_str(&v.form.text("movement")).ok())?;
    v.submit(MoveCabinet { cabinet: v.id.clone(), movement }, |sent| orders::sent_outcome(v, "/setup", &sent))
}

//! One page for all that a collector does at a site. `visit.js` keeps what is typed, and sends it until the hub answers.
//!
//! A cabinet's fields are named such as `counted:mall-07`, which is also how the hub names a field that it refuses.

use axum::response::Response;
use clawfleet_hub::management::round::CabinetNeeds;
use clawfleet_hub::management::visit::{GetVisit, RecordVisit, VisitLine, VisitSheet};
use clawfleet_hub::{Error, Result};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::round::{directions, draft_prefix, prize_name, reasons};
use crate::fields::{self, Field};
use crate::form::url;
use crate::layout::{Frame, Section};
use crate::outcome::Outcome;
use crate::parts::{self, card_with, hidden};
use crate::request::UserRequest;
use crate::{assets, format, pickers};

pub fn page(v: &UserRequest) -> Result<Response> {
    let VisitSheet { stop, last_visit_ms } = v.run(GetVisit { site: v.form.text("site") })?;
    let site = stop.site.clone().unwrap_or_default();
    let id = v.form.given("visit").filter(|_| v.is_post()).unwrap_or_else(|| v.once.clone());
    let about = html! {
        (directions(&stop))
        @if let Some(time_ms) = last_visit_ms { (t!(v, "visit-last-visit")) " " (format::ago(v, time_ms)) }
    };
    Frame::new(v, Section::Round, site.as_str()).subtitle(about).show(html! {
        form #visit .stack method="post" action="/visit" data-draft={ (draft_prefix(v)) (site) } {
            (parts::tokens(v)) (hidden("site", &site)) (hidden("visit", id))
            div #restored .notice.plain role="status" hidden {
                (t!(v, "visit-restored")) " " time #typed {} " "
                button #discard .small type="button" { (t!(v, "visit-discard")) }
            }
            div #moved .notice.warning role="status" hidden { (t!(v, "visit-moved-cabinets")) " " b {} }
            @for needs in &stop.cabinets { (cabinet(v, needs)) }
            div.card.send {
                div #unsent .toned.warning role="alert" hidden { (t!(v, "visit-not-sent-yet")) }
                small { (t!(v, "visit-leave-blank")) }
                button.primary #save { (t!(v, "visit-save")) }
            }
        }
        script defer src=(assets::url("visit.js")) {}
    })
}

fn cabinet(v: &UserRequest, needs: &CabinetNeeds) -> Markup {
    let [counted, bag, added, level, cash, prizes, note, currency, age, confirm, rolled_over] =
        ["counted", "bag", "added", "level", "cash", "prizes", "note", "currency", "age_s", "confirm", "rolled_over"]
            .map(|field| format!("{field}:{}", needs.cabinet));
    let unit = needs.currency.map(|currency| currency.code()).unwrap_or_default();
    let load = html! { @if needs.load > 0 { (t!(v, "visit-room-for", count = needs.load, prize = prize_name(v, &needs.prize))) } @else { (needs.prize) } };
    let tick = |name: &str, label, text| fields::ticks(v, name, label, [("yes".to_owned(), text, false)]);
    let is_offered = |name: &str| v.form.given(name).is_some() || fields::problem(v, name).is_some();
    let body = html! {
        (hidden("cabinet", &needs.cabinet)) (hidden(&age, ""))
        @if needs.is_owned { p.hint { (t!(v, "visit-has-an-owner")) } }
        div.fields.pairs {
            @if needs.currency.is_some() { (hidden(&currency, unit)) }
            @else { (Field::new(v, &currency, t!(v, "field-currency")).select(pickers::currencies(v.language, ""))) }
            @if needs.has_meters {
                (Field::new(v, &cash, t!(v, "field-cash")).unit(unit).number())
                (Field::new(v, &prizes, t!(v, "field-prizes")).number())
            }
            (Field::new(v, &counted, t!(v, "field-counted")).unit(unit).number())
            (Field::new(v, &bag, t!(v, "field-bag")).text())
            (Field::new(v, &added, t!(v, "field-added")).hint(load).number())
            (Field::new(v, &level, t!(v, "stock-inside-now-if-counted")).number())
        }
        (Field::new(v, &note, t!(v, "common-note")).text())
        @if is_offered(&rolled_over) || [&cash, &prizes].iter().any(|name| fields::problem(v, name).is_some()) {
            (tick(&rolled_over, t!(v, "readings-since-the-last"), t!(v, "field-rolled-over")))
        }
        @if is_offered(&confirm) { (tick(&confirm, t!(v, "readings-check-it"), t!(v, "readings-yes-it-is-right"))) }
    };
    card_with(html! { (needs.cabinet) " " small { (needs.name) } }, reasons(v, needs), body)
}

/// `None` if nothing was entered for this cabinet.
fn line(v: &UserRequest, cabinet: String) -> Result<Option<VisitLine>> {
    let name = |field: &str| format!("{field}:{cabinet}");
    if ["counted", "bag", "added", "level", "cash", "prizes", "note"]
        .iter()
        .all(|field| v.form.given(&name(field)).is_none())
    {
        return Ok(None);
    }
    let currency = v.currency(&name("currency"))?;
    let money = |field| -> Result<Option<u64>> {
        let amount = v.form.given(&name(field)).map(|_| v.amount(&name(field), v.needed(&name("currency"), currency)?));
        Ok(amount.transpose()?.flatten().map(|amount| amount.0))
    };
    Ok(Some(VisitLine {
        // The phone says how long ago the box was emptied, because its own clock may be wrong.
        time_ms: v.form.cursor::<u32>(&name("age_s")).map(|age_s| v.now_ms - i64::from(age_s) * 1000),
        currency,
        counted: money("counted")?,
        bag: v.form.text(&name("bag")),
        added: v.whole(&name("added"))?,
        level: v.whole(&name("level"))?,
        cash: money("cash")?,
        prizes: v.whole(&name("prizes"))?,
        rolled_over: v.form.given(&name("rolled_over")).is_some(),
        confirm: v.form.given(&name("confirm")).is_some(),
        note: v.form.text(&name("note")),
        cabinet: cabinet.clone(),
    }))
}

pub fn save(v: &UserRequest) -> Result<Response> {
    let read =
        |id: String| line(v, id.clone()).map_err(|error| error.within(|why| message!("hub-at-cabinet", id, why)));
    let lines = v.form.all("cabinet").into_iter().filter_map(|cabinet| read(cabinet).transpose());
    let visit =
        RecordVisit { site: v.form.text("site"), id: v.form.given("visit"), cabinets: lines.collect::<Result<_>>()? };
    if visit.cabinets.is_empty() {
        return Err(Error::invalid("", message!("visit-nothing-entered")));
    }
    let page = url("/visit", &[("site", &visit.site)]);
    v.submit(visit, |saved| Outcome::said(page, message!("visit-saved", count = saved.cabinets)))
}

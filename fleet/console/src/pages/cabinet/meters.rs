//! The meter readings of a cabinet with no Pi.

use axum::response::Response;
use clawfleet_hub::accounting::readings::{
    CorrectReading, GetMeterCurrency, GetReading, ListReadings, Reading, RecordReading, WithdrawReading,
};
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::money::Amount;
use maud::{Markup, html};

use super::Page;
use crate::fields::{self, Field};
use crate::format::{self, count, money_of};
use crate::live::live;
use crate::outcome::Outcome;
use crate::pages::shared::corrected;
use crate::parts::{self, Column, PAGE, Tone, author, badge, card, cell, confirm, empty, hidden, notice, post};
use crate::pickers;
use crate::request::UserRequest;

const ROLLED_OVER: &str = "rolled_over";

/// The reading of this cabinet that a field of the request names.
fn numbered(v: &UserRequest, page: &Page, field: &str) -> Result<Option<Reading>> {
    let found = v.form.cursor(field).map(|number| v.run(GetReading { number })).transpose()?;
    if found.as_ref().is_some_and(|one| one.cabinet != page.detail.cabinet.id.as_str()) {
        Err(parts::not_found())
    } else {
        Ok(found)
    }
}

/// What the two meters showed, as their fields hold it.
fn texts(reading: &Reading) -> [String; 2] {
    [reading.currency.major(Amount(reading.cash)), reading.prizes.map(|prizes| prizes.to_string()).unwrap_or_default()]
}

pub fn tab(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let readings =
        v.run(ListReadings { cabinet: Some(v.id.clone()), before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let (earlier, made) = (numbered(v, &page, "reading")?, numbered(v, &page, "made")?);
    let form = match &earlier {
        Some(earlier) if v.is(Role::Manager) => Some(correction_form(v, &page, earlier)),
        _ if v.is(Role::Technician) && !page.detail.cabinet.revoked => Some(new_form(v, &page)?),
        _ => None,
    };
    page.frame("/meters").show(html! {
        @if let Some(made) = &made {
            (notice(Tone::Good, html! { b #result { (t!(v, "readings-recorded")) } " " (difference(v, made)) }))
        }
        @if let Some(form) = form { (form) }
        (live(v, list(v, &page, &readings)))
    })
}

/// The box that is offered once a reading has been questioned.
fn confirmation(v: &UserRequest) -> Markup {
    let choice = ("yes".to_owned(), t!(v, "readings-yes-it-is-right"), false);
    html! { @if fields::problem(v, "confirm").is_some() { (fields::ticks(v, "confirm", t!(v, "readings-check-it"), [choice])) } }
}

fn new_form(v: &UserRequest, page: &Page) -> Result<Markup> {
    let currency = v.run(GetMeterCurrency { cabinet: v.id.clone() })?.unwrap_or_default();
    let events = [
        ("", t!(v, "readings-nothing")),
        (ROLLED_OVER, t!(v, "field-rolled-over")),
        ("cash", t!(v, "readings-new-cash-meter")),
        ("prizes", t!(v, "readings-new-prize-meter")),
        ("both", t!(v, "readings-new-meters")),
    ];
    let fields = html! {
        div.fields {
            (Field::new(v, "cash", t!(v, "field-cash")).hint(t!(v, "readings-as-money")).required().number())
            (Field::new(v, "currency", t!(v, "field-currency")).value(&currency).select(pickers::currencies(v.language, &currency)))
            (Field::new(v, "prizes", t!(v, "field-prizes")).number())
            (Field::new(v, "time_ms", t!(v, "readings-read-at")).unit(page.offset()).hint(t!(v, "readings-blank-is-now")).typed("datetime-local"))
            (Field::new(v, "event", t!(v, "readings-since-the-last")).hint(t!(v, "readings-old-meter-first")).select(events))
            @if v.form.text("event") == ROLLED_OVER { (Field::new(v, "rolls_over_at", t!(v, "field-rolls-over-at")).number()) }
            (Field::new(v, "note", t!(v, "common-note")).text())
        }
        (confirmation(v))
        div.actions { button.primary #read { (t!(v, "readings-record")) } }
    };
    Ok(card(
        t!(v, "readings-record"),
        html! { p.hint { (t!(v, "readings-about")) } (post(v, &page.path("/meters"), fields)) },
    ))
}

fn correction_form(v: &UserRequest, page: &Page, earlier: &Reading) -> Markup {
    let [cash, prizes] = texts(earlier);
    let fields = html! {
        (hidden("reading", earlier.number))
        div.fields {
            (Field::new(v, "cash", t!(v, "field-cash")).edits(cash).unit(earlier.currency).required().number())
            (Field::new(v, "prizes", t!(v, "field-prizes")).edits(prizes).number())
            (Field::new(v, "note", t!(v, "common-note")).text())
        }
        (confirmation(v))
        div.actions { button.primary #read { (t!(v, "common-save-the-correction")) } }
    };
    let title = html! { (t!(v, "readings-correct")) " · " (format::moment_in(v, earlier.time_ms, &page.zone)) };
    card(title, post(v, &page.path("/meters/correct"), fields))
}

fn difference(v: &UserRequest, reading: &Reading) -> Markup {
    html! {
        @if let Some(by) = &reading.withdrawn_by { (badge(Tone::Plain, t!(v, "readings-withdrawn"))) " " (author(v, by)) }
        @else if reading.is_partial { (t!(v, "readings-at-another-site")) }
        @else {
            @if let Some(takings) = reading.takings { (t!(v, "common-takings")) " " (money_of(takings, reading.currency)) }
            @else { (badge(Tone::Plain, t!(v, "readings-baseline"))) }
            @if let Some(won) = reading.prizes_won { " · " (t!(v, "common-prizes")) " " (count(won)) }
            @if let Some(site) = &reading.site { " · " (site) }
        }
    }
}

fn list(v: &UserRequest, page: &Page, readings: &[Reading]) -> Markup {
    let columns = [
        Column::text(t!(v, "readings-read-at")),
        Column::number(t!(v, "field-cash")),
        Column::number(t!(v, "field-prizes")),
        Column::wide(t!(v, "readings-difference")),
        Column::buttons(),
    ];
    let rows = readings.iter().map(|one| {
        let number = one.number.to_string();
        [
            html! { (format::moment_in(v, one.time_ms, &page.zone)) small { "#" (number) " " (author(v, &one.author)) } },
            money_of(one.cash, one.currency),
            one.prizes.map_or(cell("–"), |prizes| cell(count(prizes))),
            html! {
                (difference(v, one))
                @if one.rolled_over { small { (t!(v, "field-rolled-over")) } }
                @if one.replaced.is_some() { small { (t!(v, "readings-after-replacement")) } }
                small { (one.note) }
                @for correction in &one.corrections { (corrected(v, correction, html! {
                    (money_of(correction.old.get("cash").copied().unwrap_or(0), one.currency))
                    @if let Some(prizes) = correction.old.get("prizes") { " / " (count(*prizes)) }
                })) }
            },
            html! { @if v.is(Role::Manager) && !one.is_partial && one.withdrawn_by.is_none() {
                a.button.small href={ (page.path("/meters")) "?reading=" (number) } { (t!(v, "common-correct")) }
                (confirm(v, &page.path("/meters/withdraw"), &[("number", &number)], t!(v, "readings-withdraw"), t!(v, "readings-only-for-wrong-cabinet")))
            } },
        ]
    });
    let nothing = empty(t!(v, "readings-none-yet"), t!(v, "readings-first-is-baseline"));
    html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(readings).map(|one| one.number))) }
}

fn shown(reading: Reading) -> Outcome {
    Outcome::page(format!("/cabinets/{}/meters?made={}", reading.cabinet, reading.number))
}

pub fn record(v: &UserRequest) -> Result<Response> {
    let currency = v.needed("currency", v.currency("currency")?)?;
    let rolled_over = v.form.text("event") == ROLLED_OVER;
    let reading = RecordReading {
        cabinet: v.id.clone(),
        cash: v.needed("cash", v.amount("cash", currency)?)?.0,
        prizes: v.whole("prizes")?,
        currency: Some(currency),
        time_ms: Page::load(v)?.time("time_ms")?,
        replaced: v.form.word("event"),
        rolled_over,
        rolls_over_at: v.amount("rolls_over_at", currency)?.filter(|_| rolled_over).map(|amount| amount.0),
        confirm: v.form.given("confirm").is_some(),
        note: v.form.text("note"),
    };
    v.submit(reading, shown)
}

pub fn correct(v: &UserRequest) -> Result<Response> {
    let earlier = v.needed("reading", numbered(v, &Page::load(v)?, "reading")?)?;
    let [cash, prizes] = texts(&earlier);
    let cash = v.changed("cash", &cash)?.map(|_| v.needed("cash", v.amount("cash", earlier.currency)?)).transpose()?;
    let correction = CorrectReading {
        number: earlier.number,
        cash: cash.map(|amount| amount.0),
        prizes: v.changed_whole("prizes", prizes)?,
        confirm: v.form.given("confirm").is_some(),
        note: v.form.text("note"),
    };
    v.submit(correction, shown)
}

pub fn withdraw(v: &UserRequest) -> Result<Response> {
    v.submit(WithdrawReading { number: v.needed("number", v.whole("number")?)? }, shown)
}

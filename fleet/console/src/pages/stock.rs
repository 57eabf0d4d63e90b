//! Prizes: what is left, how long it will last, and refills.

use axum::response::Response;
use clawfleet_hub::accounting::stock::{
    CorrectRefill, EditStock, GetRefill, GetStock, ListRefills, ListStock, RecordRefill, Refill, Stock,
};
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::money::{Amount, Currency};
use maud::{Markup, html};

use super::cabinet::Page;
use super::collections::by_site;
use crate::fields::Field;
use crate::format::{self, count, money_of};
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, PAGE, Tone, author, badge, cabinet_cell, card, cell, empty, facts, post};
use crate::request::UserRequest;

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [("/stock", t!(v, "common-cabinets")), ("/stock/prizes", t!(v, "prizes-catalogue"))];
    Frame::of(v, Section::Stock).tabs(tabs.into_iter().filter(|_| v.is(Role::Viewer)), tab)
}

fn stock_figures(v: &UserRequest, stock: &Stock) -> [(String, Markup); 4] {
    let left = html! { @match stock.left {
        Some(left) if stock.is_low() => (badge(Tone::Warning, count(left))),
        Some(left) => (count(left)),
        None => "–",
    } };
    let cost = stock.cost.zip(stock.cost_currency).map_or(cell("–"), |(cost, currency)| money_of(cost, currency));
    [
        (t!(v, "stock-left"), left),
        (t!(v, "stock-days-until-empty"), stock.days_left.map_or(cell("–"), |days| cell(count(days)))),
        (t!(v, "stock-cost-each"), cost),
        (
            t!(v, "stock-last-refill"),
            stock.refilled_ms.map_or_else(|| cell(t!(v, "common-never")), |time| format::ago(v, time)),
        ),
    ]
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let stocks = v.run(ListStock {
        site: v.form.given("site"),
        offset: Some(parts::offset(v)),
        limit: Some(PAGE),
        ..ListStock::default()
    })?;
    let [left, days, cost, refilled] = stock_figures(v, &Stock::default()).map(|(name, _)| Column::number(name));
    let [cabinet, prize] = [t!(v, "common-cabinet"), t!(v, "common-prize")].map(Column::text);
    let rows = stocks.rows.iter().map(|stock| {
        let [left, days, cost, refilled] = stock_figures(v, stock).map(|(_, value)| value);
        let refill = html! { @if v.may_ask::<RecordRefill>() { a.button.small href={ "/cabinets/" (stock.cabinet) "/prizes" } { (t!(v, "stock-refill")) } } };
        [cabinet_cell(&stock.cabinet, &stock.name, stock.site.as_deref()), cell(&stock.prize), left, days, cost, refilled, refill]
    });
    let columns = [cabinet, prize, left, days, cost.minor(), refilled.minor(), Column::buttons()];
    frame(v, "/stock")
        .subtitle(t!(v, "stock-soonest-to-run-out"))
        .show(html! { (by_site(v)?) (live(v, html! { (parts::list(columns, rows, super::shared::no_cabinets(v))) (parts::pages(v, stocks.count)) })) })
}

pub fn tab(v: &UserRequest) -> Result<Response> {
    let (page, stock) = (Page::load(v)?, v.run(GetStock { cabinet: v.id.clone() })?);
    let refills =
        v.run(ListRefills { cabinet: Some(v.id.clone()), before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let earlier = v.form.cursor("refill").map(|number| v.run(GetRefill { number })).transpose()?;
    let count_field = |name, label, stored: fn(&Refill) -> u64| {
        let field = Field::new(v, name, label);
        if let Some(earlier) = &earlier { field.edits(stored(earlier)) } else { field }.number()
    };
    let title = match earlier {
        Some(_) => t!(v, "stock-correct-the-refill"),
        None => t!(v, "stock-record-a-refill"),
    };
    let refill = post(
        v,
        &page.path("/prizes"),
        html! {
            @if let Some(earlier) = &earlier { (parts::hidden("refill", earlier.number)) }
            div.fields {
                (count_field("added", t!(v, "stock-prizes-put-in"), |refill| refill.added))
                (count_field("level", if earlier.is_some() { t!(v, "stock-inside-after") } else { t!(v, "stock-inside-now-if-counted") }, |refill| refill.level))
                (Field::new(v, "note", t!(v, "common-note")).text())
            }
            div.actions { button.primary {
                @if earlier.is_some() { (t!(v, "common-save-the-correction")) } @else { (t!(v, "stock-record-the-refill")) }
            } }
        },
    );
    page.frame("/prizes").show(html! {
        (live(v, html! { div.card { @if !stock.prize.is_empty() { h2 { (stock.prize) } } (facts(stock_figures(v, &stock))) } }))
        div.columns {
            @if v.may_ask::<RecordRefill>() { (card(title, refill)) }
            @if v.may_ask::<EditStock>() { (card(t!(v, "stock-prize-and-cash-box"), details(v, &stock))) }
        }
        (live(v, history(v, &page, &refills)))
    })
}

fn details(v: &UserRequest, stock: &Stock) -> Markup {
    post(
        v,
        &format!("/cabinets/{}/prizes/details", stock.cabinet),
        html! {
            div.fields {
                (Field::new(v, "prize", t!(v, "common-prize")).edits(&stock.prize).text())
                (Field::new(v, "low_at", t!(v, "stock-alert-at-many-left")).edits(stock.low_at).number())
                (Field::new(v, "prize_capacity", t!(v, "field-prize-capacity")).edits(stock.prize_capacity.unwrap_or(0)).hint(t!(v, "prizes-capacity-hint")).number())
                @if let Some(currency) = stock.currency.or(stock.cost_currency) {
                    @let money = |name, label, amount: Option<u64>| Field::new(v, name, label).edits(amount_text(amount, currency)).unit(currency).number();
                    (money("cost", t!(v, "stock-cost-each"), stock.cost))
                    (money("box_capacity", t!(v, "stock-full-cash-box-holds"), stock.box_capacity))
                    (Field::new(v, "cost_since", t!(v, "stock-cost-held-from"))
                        .hint(t!(v, "stock-give-dates-only-to")).typed("date"))
                    (Field::new(v, "cost_until", t!(v, "stock-until-if-has-changed")).typed("date"))
                }
            }
            div.actions { button { (t!(v, "common-save")) } }
        },
    )
}

fn history(v: &UserRequest, page: &Page, refills: &[Refill]) -> Markup {
    let columns = [
        Column::text(t!(v, "common-when")),
        Column::number(t!(v, "stock-put-in")),
        Column::number(t!(v, "stock-inside-after")),
        Column::wide(t!(v, "common-note")),
        Column::buttons(),
    ];
    let rows = refills.iter().map(|refill| [
        html! { (format::moment_in(v, refill.time_ms, &page.zone)) small { (author(v, &refill.author)) } },
        cell(count(refill.added)),
        cell(count(refill.level)),
        html! {
            @if let Some(expected) = refill.expected.filter(|expected| *expected != refill.level) {
                (badge(Tone::Warning, t!(v, "stock-ledger-expected-expected", expected))) " "
            }
            (refill.note)
            @for correction in &refill.corrections {
                @let [added, level] = ["added", "level"].map(|field| count(correction.old.get(field).copied().unwrap_or(0)));
                (super::shared::corrected(v, correction, html! { (added) " / " (level) }))
            }
        },
        html! { @if v.is(Role::Manager) { a.button.small href=(v.here(&[("refill", &refill.number.to_string())])) { (t!(v, "common-correct")) } } },
    ]);
    let nothing = empty(t!(v, "stock-no-refills-yet"), t!(v, "stock-after-first-every-prize"));
    html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(refills).map(|refill| refill.number))) }
}

pub fn refill(v: &UserRequest) -> Result<Response> {
    let note = v.form.text("note");
    if let Some(number) = v.whole("refill")? {
        let old = v.run(GetRefill { number })?;
        let (added, level) = (v.changed_whole("added", old.added)?, v.changed_whole("level", old.level)?);
        if added.or(level).is_none() {
            return Err(parts::nothing_changed());
        }
        return v.submit(CorrectRefill { number, added, level, note }, |_| Outcome::saved(&v.path));
    }
    let (added, level) = (v.whole("added")?, v.whole("level")?);
    v.needed("added", added.or(level))?;
    let refill = RecordRefill { cabinet: v.id.clone(), added: added.unwrap_or(0), level, note };
    v.submit(refill, |_| Outcome::said(&v.path, message!("stock-refill-recorded")))
}

fn amount_text(amount: Option<u64>, currency: Currency) -> String {
    amount.map(|amount| currency.major(Amount(amount))).unwrap_or_default()
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let stock = v.run(GetStock { cabinet: v.id.clone() })?;
    let mut edit = EditStock {
        cabinet: v.id.clone(),
        prize: v.changed("prize", &stock.prize)?,
        cost_since: v.form.given("cost_since"),
        cost_until: v.form.given("cost_until"),
        currency: stock.currency.or(stock.cost_currency),
        low_at: v.changed_whole("low_at", stock.low_at)?,
        prize_capacity: v.changed_whole("prize_capacity", stock.prize_capacity.unwrap_or(0))?,
        ..EditStock::default()
    };
    if let Some(currency) = edit.currency {
        if v.changed("cost", &amount_text(stock.cost, currency))?.is_some() || edit.cost_since.is_some() {
            edit.cost = Some(v.needed("cost", v.amount("cost", currency)?)?.0);
        }
        if v.changed("box_capacity", &amount_text(stock.box_capacity, currency))?.is_some() {
            edit.box_capacity = Some(v.amount("box_capacity", currency)?.unwrap_or_default().0);
        }
    }
    v.submit(edit, |_| Outcome::saved(format!("/cabinets/{}/prizes", v.id)))
}

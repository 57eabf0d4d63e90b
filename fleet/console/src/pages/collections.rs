//! Cash boxes: which to empty next, and each count against the ledger.

use axum::response::Response;
use clawfleet_hub::accounting::collections::unobserved::Unobserved;
use clawfleet_hub::accounting::collections::{
    Collection, GetCollection, ListCollections, RecordCollection, RemoveCollection,
};
use clawfleet_hub::accounting::stock::{GetStock, ListStock, Stock, StockSort};
use clawfleet_hub::registry::calendar;
use clawfleet_hub::time::MINUTE_MS;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::money::Amount;
use jiff::tz::TimeZone;
use maud::{Markup, html};

use super::cabinet::Page;
use super::shared::corrected;
use super::shared::site_filter;
use crate::chart::meter;
use crate::fields::Field;
use crate::format::{self, money_of};
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{
    self, Column, PAGE, Tone, author, badge, cabinet_cell, card, cell, confirm, empty, facts, hidden, notice, post,
};
use crate::request::UserRequest;

/// The choice of a collection that has not been marked at the cabinet.
const NEW: &str = "new";

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs =
        [("/collections", t!(v, "collections-cash-boxes")), ("/collections/history", t!(v, "collections-history"))];
    let variances = v.is(Role::Manager).then(|| ("/collections/variances", t!(v, "variances-by-collector")));
    Frame::of(v, Section::Collections).tabs(tabs.into_iter().chain(variances), tab)
}

pub fn by_site(v: &UserRequest) -> Result<Markup> {
    Ok(html! { form.filters { (site_filter(v)?) button { (t!(v, "common-filter")) } } })
}

fn in_box(stock: &Stock) -> Markup {
    stock.currency.map_or(cell("–"), |currency| money_of(stock.in_box.cash, currency))
}

fn fullness(stock: &Stock) -> Markup {
    html! { @if let Some(percent) = stock.box_percent() { (percent) "%" (meter(100, &[(if percent >= 80 { Tone::Warning } else { Tone::Busy }, percent)])) } @else { "–" } }
}

fn last_emptied(v: &UserRequest, stock: &Stock) -> Markup {
    stock.collected_ms.map_or_else(|| cell(t!(v, "common-never")), |time| format::ago(v, time))
}

pub fn boxes(v: &UserRequest) -> Result<Response> {
    let stocks = v.run(ListStock {
        site: v.form.given("site"),
        sort: StockSort::CashBox,
        offset: Some(parts::offset(v)),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "collections-in-the-box")),
        Column::text(t!(v, "collections-full")),
        Column::text(t!(v, "collections-last-emptied")),
        Column::buttons(),
    ];
    let rows = stocks.rows.iter().map(|stock| [
        cabinet_cell(&stock.cabinet, &stock.name, stock.site.as_deref()),
        in_box(stock),
        fullness(stock),
        last_emptied(v, stock),
        html! { @if v.may_ask::<RecordCollection>() { a.button.small href={ "/cabinets/" (stock.cabinet) "/cash" } { (t!(v, "collections-collect")) } } },
    ]);
    frame(v, "/collections").show(html! { (by_site(v)?) (live(v, html! { (parts::list(columns, rows, super::shared::no_cabinets(v))) (parts::pages(v, stocks.count)) })) })
}

pub fn history(v: &UserRequest) -> Result<Response> {
    let request = ListCollections {
        site: v.form.given("site"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
        ..ListCollections::default()
    };
    frame(v, "/collections/history").show(html! { (by_site(v)?) (live(v, list(v, &v.run(request)?, None))) })
}

fn variance(v: &UserRequest, collection: &Collection) -> Markup {
    if collection.is_partial && collection.counted_by.is_some() {
        return badge(Tone::Plain, t!(v, "collections-counted"));
    }
    let Some(variance) = collection.variance else {
        return badge(Tone::Warning, t!(v, "collections-not-counted"));
    };
    let amount = format::money_text(Amount(variance.unsigned_abs()), collection.currency);
    match variance {
        0 => badge(Tone::Good, t!(v, "collections-agrees")),
        _ if collection.agrees() == Some(true) => badge(Tone::Good, t!(v, "collections-agrees-with-test-coins")),
        ..0 => badge(Tone::Bad, t!(v, "collections-amount-short", amount)),
        _ => badge(Tone::Warning, t!(v, "collections-amount-over", amount)),
    }
}

/// When the Pi could not count, which may explain a count that is over.
fn unobserved(
    v: &UserRequest,
    Unobserved { count, total_ms, open_ms, periods }: &Unobserved,
    zone: &TimeZone,
) -> Markup {
    let length = |millis: i64| {
        let minutes = (millis + MINUTE_MS - 1) / MINUTE_MS;
        t!(v, "collections-hours-minutes", hours = minutes / 60, minutes = minutes % 60)
    };
    html! { details.unobserved {
        summary { small {
            (t!(v, "collections-not-observed", count, length = length(*total_ms)))
            @if let Some(open_ms) = open_ms { " " (t!(v, "collections-in-opening-hours", length = length(*open_ms))) }
        } }
        small { (t!(v, "collections-coins-then-not-counted")) }
        @for period in periods { small {
            (format::moment_in(v, period.from_ms, zone)) " – " (format::moment_in(v, period.to_ms, zone))
            @if !period.is_sure { " " (super::reports::unsure(v)) }
        } }
    } }
}

/// On a cabinet's own page, times are by its clock, and a count can be entered or corrected.
fn list(v: &UserRequest, collections: &[Collection], page: Option<&Page>) -> Markup {
    let columns = [
        Column::text(t!(v, "collections-emptied")),
        Column::number(t!(v, "collections-ledger")),
        Column::number(t!(v, "collections-test-coins")),
        Column::number(t!(v, "collections-counted-name")),
        Column::wide(t!(v, "collections-variance")),
        Column::buttons(),
    ];
    let rows = collections.iter().map(|one| {
        let (path, number) = (format!("/cabinets/{}/cash", one.cabinet), one.number.to_string());
        [
            html! {
                (format::moment_in(v, one.time_ms, page.map_or(&v.zone, |page| &page.zone)))
                small {
                    @if page.is_none() { a.id href=(path) { (one.cabinet) } " " }
                    @if let Some(by) = one.counted_by.as_ref().or(one.collected_by.as_ref()).or(one.marked_by.as_ref()) { (author(v, by)) }
                }
            },
            money_of(one.expected, one.currency),
            money_of(one.test, one.currency),
            one.counted.map_or(cell("–"), |counted| money_of(counted, one.currency)),
            html! {
                (variance(v, one))
                @if one.is_provisional { " " (badge(Tone::Plain, t!(v, "collections-cabinet-offline-may-change"))) }
                @if let Some(periods) = &one.unobserved { (unobserved(v, periods, page.map_or(&v.zone, |page| &page.zone))) }
                @if !one.bag.is_empty() { small { (t!(v, "visit-bag-bag", bag = one.bag)) } }
                @if one.false_takings > 0 {
                    small { (t!(v, "adjustments-left-out", amount = format::money_text(Amount(one.false_takings), one.currency))) }
                }
                small { (one.note) }
                @if one.is_partial { small { (t!(v, "collections-cash-from-another-site")) } }
                @for correction in &one.corrections {
                    (corrected(v, correction, money_of(correction.old.get("counted").copied().unwrap_or(0), one.currency)))
                }
            },
            html! {
                @if one.counted_by.is_none() && v.may_ask::<RecordCollection>() { a.button.small href={ (path) "?collection=" (number) } { (t!(v, "collections-enter-the-count")) } }
                @if page.is_some() && v.is(Role::Manager) && !one.is_partial {
                    @if one.counted.is_some() { a.button.small href={ (path) "?collection=" (number) } { (t!(v, "common-correct")) } }
                    (confirm(v, &format!("{path}/remove"), &[("number", &number)], t!(v, "common-remove"),
                        t!(v, "collections-only-for-collection-never")))
                }
            },
        ]
    });
    let nothing = empty(t!(v, "collections-no-collections-yet"), t!(v, "collections-enter-what-you-count"));
    html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(collections).map(|one| one.number))) }
}

/// A collection's count, as its field holds it.
fn counted_text(collection: &Collection) -> String {
    collection.counted.map(|counted| collection.currency.major(Amount(counted))).unwrap_or_default()
}

pub fn tab(v: &UserRequest) -> Result<Response> {
    let (page, stock) = (Page::load(v)?, v.run(GetStock { cabinet: v.id.clone() })?);
    let request = ListCollections {
        cabinet: Some(v.id.clone()),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
        ..ListCollections::default()
    };
    let collections = v.run(request)?;
    let numbered = |field| {
        let found = v.form.cursor(field).map(|number| v.run(GetCollection { number })).transpose()?;
        if found.as_ref().is_some_and(|one| one.cabinet != stock.cabinet) { Err(parts::not_found()) } else { Ok(found) }
    };
    let (earlier, made) = (numbered("collection")?, numbered("made")?);
    let (earlier, is_correction) = (earlier.as_ref(), earlier.as_ref().is_some_and(|one| one.counted.is_some()));
    let uncounted =
        v.run(ListCollections { cabinet: Some(v.id.clone()), uncounted: true, ..ListCollections::default() })?;
    let waiting = uncounted.iter().map(|one| {
        let time = calendar::local_text(one.time_ms, &page.zone);
        let name = match one.bag.as_str() {
            "" => t!(v, "collections-one-marked-at-cabinet", time),
            bag => t!(v, "visit-bag-bag", bag),
        };
        (one.number.to_string(), name)
    });
    let choices =
        [(String::new(), t!(v, "collections-choose-one")), (NEW.to_owned(), t!(v, "collections-a-new-collection"))];
    let choices: Vec<_> = choices.into_iter().chain(waiting).collect();
    let currency = earlier.map(|one| one.currency).or(stock.currency);
    let form = currency.filter(|_| v.may_ask::<RecordCollection>()).map(|currency| post(v, &page.path("/cash"), html! {
        (hidden("currency", currency.code()))
        div.fields {
            (Field::new(v, "counted", t!(v, "collections-counted-cash")).edits(earlier.map(counted_text).unwrap_or_default()).unit(currency).required().number())
            @if let Some(earlier) = earlier { (hidden("collection", earlier.number)) } @else {
                @if choices.len() > 2 { (Field::new(v, "collection", t!(v, "collections-which-collection")).select(choices)) }
                (Field::new(v, "time_ms", t!(v, "collections-emptied-at"))
                    .unit(page.offset()).hint(t!(v, "collections-for-new-collection-leave")).typed("datetime-local"))
            }
            @if !is_correction { (Field::new(v, "bag", t!(v, "field-bag")).value(earlier.map_or("", |one| &one.bag)).text()) }
            (Field::new(v, "note", t!(v, "common-note")).text())
        }
        div.actions { button.primary #collect {
            @if is_correction { (t!(v, "common-save-the-correction")) } @else { (t!(v, "collections-record-the-collection")) }
        } }
    }));
    let title = if is_correction {
        t!(v, "collections-correct-the-collection")
    } else {
        t!(v, "collections-record-a-collection")
    };
    let title = html! { (title) @if let Some(one) = earlier { " · " (format::moment_in(v, one.time_ms, &page.zone)) } };
    page.frame("/cash").show(html! {
        @if let Some(made) = &made { (notice(Tone::Plain, html! { b #result { (t!(v, "collections-collection-recorded")) } " " (variance(v, made))
            @if let Some(periods) = &made.unobserved { (unobserved(v, periods, &page.zone)) }
        })) }
        (live(v, html! { div.card { (facts([
            (t!(v, "collections-in-the-box"), in_box(&stock)),
            (t!(v, "collections-test-coins"), stock.currency.map_or(cell("–"), |currency| money_of(stock.in_box.test, currency))),
            (t!(v, "collections-full"), fullness(&stock)),
            (t!(v, "collections-last-emptied"), last_emptied(v, &stock)),
        ])) } }))
        @if let Some(form) = form { (card(title, form)) }
        (live(v, list(v, &collections, Some(&page))))
    })
}

pub fn record(v: &UserRequest) -> Result<Response> {
    let currency = v.needed("currency", v.currency("currency")?)?;
    let (is_new, time_ms) = (v.form.text("collection") == NEW, Page::load(v)?.time("time_ms")?);
    if v.form.raw("collection").is_some() {
        v.needed("collection", v.form.given("collection"))?;
    }
    let collection = if is_new { None } else { v.whole("collection")? };
    if let Some(number) = collection {
        v.require_unchanged("counted", &counted_text(&v.run(GetCollection { number })?))?;
    }
    let record = RecordCollection {
        cabinet: v.id.clone(),
        counted: v.needed("counted", v.amount("counted", currency)?)?.0,
        currency: Some(currency),
        collection,
        time_ms,
        now: is_new && time_ms.is_none(),
        note: v.form.text("note"),
        bag: v.form.text("bag"),
    };
    v.submit(record, |made| Outcome::page(format!("{}?made={}", v.path, made.number)))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    let number = v.needed("number", v.whole("number")?)?;
    v.submit(RemoveCollection { number }, |_| Outcome::removed(format!("/cabinets/{}/cash", v.id)))
}

//! A cabinet's refunds and false takings.

use axum::response::Response;
use clawfleet_hub::accounting::adjustments::{
    Adjustment, AdjustmentKind, ListAdjustments, RecordAdjustment, WithdrawAdjustment,
};
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::form::word;
use crate::format::{self, money_of};
use crate::outcome::Outcome;
use crate::parts::{self, Column, PAGE, Tone, author, badge, card, confirm, empty, hidden, post};
use crate::request::UserRequest;

pub fn tab(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let found =
        v.run(ListAdjustments { cabinet: Some(v.id.clone()), before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let kinds =
        [AdjustmentKind::Refund, AdjustmentKind::FalseTakings].map(|kind| (word(kind), kind.label().text(v.language)));
    let ways = [("", t!(v, "common-cash")), ("1", t!(v, "common-cashless"))];
    let title = t!(v, "operation-record-adjustment");
    page.frame("/adjustments").show(html! {
        @if let Some(currency) = page.detail.cabinet.currency.filter(|_| v.is(Role::Manager)) {
            (card(&title, post(v, &page.path("/adjustments"), html! {
                (hidden("currency", currency.code()))
                div.fields {
                    (Field::new(v, "kind", t!(v, "field-kind")).select(kinds))
                    (Field::new(v, "amount", t!(v, "field-amount")).unit(currency).required().number())
                    (Field::new(v, "cashless", t!(v, "adjustments-paid-with")).select(ways))
                    (Field::new(v, "time_ms", t!(v, "adjustments-taken-at")).unit(page.offset())
                        .hint(t!(v, "adjustments-time-hint")).typed("datetime-local"))
                    (Field::new(v, "reason", t!(v, "field-reason")).required().text())
                }
                div.actions { button.primary { (title) } }
            })))
        }
        (list(v, &page, &found))
        (parts::older(v, parts::last_of(&found).map(|one| one.number)))
    })
}

fn list(v: &UserRequest, page: &Page, found: &[Adjustment]) -> Markup {
    let columns = [
        Column::text(t!(v, "adjustments-taken-at")),
        Column::number(t!(v, "field-amount")),
        Column::wide(t!(v, "field-reason")),
        Column::buttons(),
    ];
    let rows = found.iter().map(|one| [
        html! { (format::moment_in(v, one.time_ms, &page.zone)) small { (author(v, &one.author)) } },
        html! { (money_of(one.amount, one.currency)) @if one.cashless { small { (t!(v, "common-cashless")) } } },
        html! {
            (badge(Tone::Plain, one.kind.label().text(v.language))) " " (one.reason)
            @if let Some(by) = &one.withdrawn_by { small { (badge(Tone::Warning, t!(v, "readings-withdrawn"))) " " (author(v, by)) } }
        },
        html! { @if one.withdrawn_by.is_none() && v.is(Role::Manager) {
            (confirm(v, &page.path("/adjustments/withdraw"), &[("number", &one.number.to_string())],
                t!(v, "readings-withdraw"), t!(v, "adjustments-withdraw-warning")))
        } },
    ]);
    parts::list(columns, rows, empty(t!(v, "adjustments-none-yet"), t!(v, "adjustments-about")))
}

pub fn record(v: &UserRequest) -> Result<Response> {
    let (page, currency) = (Page::load(v)?, v.needed("currency", v.currency("currency")?)?);
    let adjustment = RecordAdjustment {
        cabinet: v.id.clone(),
        kind: v.needed("kind", v.form.word("kind"))?,
        amount: v.needed("amount", v.amount("amount", currency)?)?.0,
        currency: Some(currency),
        cashless: v.form.given("cashless").is_some(),
        reason: v.form.text("reason"),
        time_ms: page.time("time_ms")?,
    };
    v.submit(adjustment, |_| Outcome::saved(page.path("/adjustments")))
}

pub fn withdraw(v: &UserRequest) -> Result<Response> {
    let number = v.needed("number", v.whole("number")?)?;
    v.submit(WithdrawAdjustment { number }, |_| Outcome::saved(format!("/cabinets/{}/adjustments", v.id)))
}

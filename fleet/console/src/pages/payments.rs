//! Phone payments, their daily check, and the account at Stripe.

use axum::response::Response;
use clawfleet_hub::accounting::payments::{ListPayments, MarkRefunded, PaymentState, ProviderRefund};
use clawfleet_hub::players::{CheckPayments, GetPaymentCheck, GetStripe, RefundPayment, RemoveStripe, SetStripe};
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::html;

use super::activity::{frame, states};
use crate::fields::{self, Field};
use crate::format;
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{
    self, Column, PAGE, Tone, badge, button, cabinet_link, card_with, cell, confirm, empty, last_of, notice, older,
    post,
};
use crate::request::UserRequest;
use crate::words::{self, Translated};

const CHECK_PATH: &str = "/payments/check";
const STRIPE_PATH: &str = "/payments/stripe";

pub fn list(v: &UserRequest) -> Result<Response> {
    let payments = v.run(ListPayments {
        cabinet: None,
        state: v.form.word("state"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(t!(v, "common-when")),
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "activity-amount")),
        Column::text(t!(v, "common-state")),
        Column::buttons(),
    ];
    let rows = payments.iter().map(|payment| [
        html! { (format::moment(v, payment.received_ms)) small { code { (payment.id) } } },
        cabinet_link(&payment.cabinet),
        format::money_in(payment.amount, &payment.currency),
        html! { (payment.state.badge(v.language)) small { (words::reason(v.language, payment.cause.as_ref(), &payment.reason)) } },
        html! { @if v.is(Role::Manager) && matches!(payment.state, PaymentState::RefundDue | PaymentState::Review) && !payment.is_being_refunded() {
            @if payment.is_from_checkout && payment.provider_refund == ProviderRefund::NotAsked {
                (confirm(v, "/payments", &[("id", &payment.id), ("by_provider", "1")], t!(v, "operation-refund-payment"), t!(v, "payments-refund-about")))
            }
            (confirm(v, "/payments", &[("id", &payment.id)], t!(v, "activity-mark-as-refunded"),
                t!(v, "activity-hub-moves-no-money")))
        } },
    ]);
    let nothing = empty(t!(v, "activity-no-phone-payments"), t!(v, "activity-they-appear-when-your"));
    frame(v, "/payments").show(html! {
        (states(v, &[PaymentState::RefundDue, PaymentState::Review, PaymentState::Credited]))
        (live(v, html! { (parts::list(columns, rows, nothing)) (older(v, last_of(&payments).map(|payment| payment.number))) }))
    })
}

pub fn refund(v: &UserRequest) -> Result<Response> {
    let (id, back) = (v.form.text("id"), v.here(&[]));
    match v.form.given("by_provider") {
        Some(_) => v.submit(RefundPayment { id }, |_| Outcome::said(back, message!("payments-refund-is-asked"))),
        None => v.submit(MarkRefunded { id }, |_| Outcome::saved(back)),
    }
}

pub fn check(v: &UserRequest) -> Result<Response> {
    let check = v.run(GetPaymentCheck {})?;
    let columns = [
        Column::text(t!(v, "activity-payments")),
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "activity-amount")),
        Column::wide(t!(v, "common-detail")),
    ];
    let rows = check.differences.iter().map(|it| {
        let what = cell(it.kind.label().sentence(v.language));
        [html! { code { (it.payment) } }, cell(&it.cabinet), format::money_in(it.amount, &it.currency), what]
    });
    let headline =
        if check.time_ms.is_some() { t!(v, "payments-no-differences") } else { t!(v, "payments-no-check-yet") };
    let now = html! { @if v.may(CheckPayments {}) { (button(v, CHECK_PATH, &[], t!(v, "operation-check-payments"))) } };
    frame(v, CHECK_PATH).actions(now).show(live(v, html! {
        @if !check.problem.is_empty() { (notice(Tone::Bad, html! { (t!(v, "payments-check-has-failed")) " " (words::quoted(v.language, &check.problem)) })) }
        @if let Some(time_ms) = check.time_ms {
            p { (format::moment(v, time_ms)) " · " (t!(v, "payments-compared", payments = check.payments, differences = check.difference_count)) }
        }
        (parts::list(columns, rows, empty(headline, t!(v, "payments-check-about"))))
    }))
}

pub fn check_now(v: &UserRequest) -> Result<Response> {
    v.submit(CheckPayments {}, |_| Outcome::said(CHECK_PATH, message!("payments-check-has-begun")))
}

pub fn stripe(v: &UserRequest) -> Result<Response> {
    let account = v.run(GetStripe {})?;
    let state = match account.is_set_up {
        true if account.is_paused => badge(Tone::Warning, t!(v, "field-paused")),
        true => badge(Tone::Good, t!(v, "alerts-set-up")),
        false => badge(Tone::Plain, t!(v, "alerts-not-set-up")),
    };
    let secret = |name, label, is_kept| {
        let field = Field::new(v, name, label);
        if is_kept { field.hint(t!(v, "alerts-keep-if-empty")) } else { field }.typed("password")
    };
    let paused = [("yes".to_owned(), t!(v, "payments-pause-about"), account.is_paused)];
    frame(v, STRIPE_PATH).show(html! {
        @if account.is_test { (notice(Tone::Warning, t!(v, "payments-test-key"))) }
        @if !account.problem.is_empty() { (notice(Tone::Bad, html! { (t!(v, "payments-a-player-could-not-pay")) " " (words::quoted(v.language, &account.problem)) })) }
        (card_with("Stripe", state, html! {
            @if v.fleet.preferences.public_url.is_empty() {
                p { a href="/fleet" { (message!("players-needs-public-url").sentence(v.language)) } }
            } @else {
                p.hint { (t!(v, "payments-webhook-about")) }
                code.secret { (account.webhook_url) }
            }
            (post(v, STRIPE_PATH, html! {
                div.fields {
                    (secret("key", t!(v, "payments-secret-key"), account.is_set_up))
                    (secret("webhook_secret", t!(v, "field-webhook-secret"), account.has_webhook_secret))
                }
                (fields::ticks(v, "paused", t!(v, "field-paused"), paused))
                div.actions { button.primary { (t!(v, "common-save")) } }
            }))
            @if account.is_set_up { (confirm(v, "/payments/stripe/remove", &[], t!(v, "common-remove"), t!(v, "payments-remove-about"))) }
        }))
    })
}

pub fn set_stripe(v: &UserRequest) -> Result<Response> {
    let (key, webhook_secret) = (v.form.given("key"), v.form.given("webhook_secret"));
    let server = Some(v.run(GetStripe {})?.server).filter(|server| key.is_some() && !server.is_empty());
    let paused = Some(v.form.given("paused").is_some());
    v.submit(SetStripe { key, server, webhook_secret, paused }, |_| Outcome::saved(STRIPE_PATH))
}

pub fn remove_stripe(v: &UserRequest) -> Result<Response> {
    v.submit(RemoveStripe {}, |_| Outcome::removed(STRIPE_PATH))
}

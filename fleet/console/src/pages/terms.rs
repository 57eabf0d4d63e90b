//! A site's terms, on its page.

use axum::response::Response;
use clawfleet_hub::accounting::statements::{self, Commission, SetCommission, terms_in};
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::management::sites::{GetSite, SiteDetail};
use clawfleet_hub::registry::calendar::Day;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result};
use clawfleet_language::{message, t};
use clawfleet_protocol::money::{Amount, Currency};
use maud::{Markup, html};

use crate::fields::Field;
use crate::form::{percent, url};
use crate::format::{self, share};
use crate::outcome::Outcome;
use crate::parts::{hidden, post};
use crate::pickers;
use crate::request::UserRequest;

/// How many months the list has from which new terms can hold, and how many of those are still to come.
const MONTHS_OFFERED: usize = 48;
const MONTHS_AHEAD: usize = 12;
const FIELDS: [&str; 7] =
    ["basis_points", "tax_basis_points", "card_fee_basis_points", "rent", "minimum", "currency", "part_month"];

/// This month's terms, as [`FIELDS`] hold them.
fn texts(v: &UserRequest, site: &str, commissions: &[Commission], month: &str) -> [String; 7] {
    let now = terms_in(commissions, month);
    // An archived site has no cabinets to ask.
    let taken = v.run(ListCurrencies { target: Target::Site(site.to_owned()) }).unwrap_or_default();
    let currency: Option<Currency> =
        now.and_then(|terms| terms.currency).or(taken.first().and_then(|code| code.parse().ok()));
    let rate = |of: fn(&Commission) -> u32| now.map(|terms| share(of(terms)));
    let money =
        |of: fn(&Commission) -> u64| now.zip(currency).map(|(terms, currency)| currency.major(Amount(of(terms))));
    [
        rate(|terms| terms.basis_points),
        rate(|terms| terms.tax_basis_points),
        rate(|terms| terms.card_fee_basis_points),
        money(|terms| terms.rent),
        money(|terms| terms.minimum),
        currency.map(|currency| currency.to_string()),
        now.filter(|terms| terms.part_month).map(|_| "1".to_owned()),
    ]
    .map(Option::unwrap_or_default)
}

fn line(v: &UserRequest, terms: &Commission) -> Markup {
    let money = |amount| terms.currency.filter(|_| amount > 0).map(|currency| format::money_of(amount, currency));
    html! { li {
        div {
            b { (share(terms.basis_points)) "%" } @if let Some(rent) = money(terms.rent) { " + " (rent) }
            @if terms.tax_basis_points > 0 { small { (t!(v, "statements-tax-at", percent = share(terms.tax_basis_points))) } }
            @if terms.card_fee_basis_points > 0 {
                small { (t!(v, "statements-card-fees-at", percent = share(terms.card_fee_basis_points))) }
            }
            @if let Some(minimum) = money(terms.minimum) { small { (t!(v, "field-minimum")) " " (minimum) } }
            @if terms.part_month { small { (t!(v, "terms-by-days")) } }
        }
        span.hint { (t!(v, "sites-from-since", since = format::month_of(v.language, &terms.since))) }
    } }
}

pub fn section(v: &UserRequest, site: &str, commissions: &[Commission], month: &str) -> Result<Markup> {
    let [percent, tax, card_fee, rent, minimum, currency, part_month] = texts(v, site, commissions, month);
    let latest = (0..MONTHS_AHEAD).fold(Day::parse_month("since", month)?, |day, _| day.next_month());
    let part_months = [("", t!(v, "terms-whole-month")), ("1", t!(v, "terms-by-days"))];
    Ok(html! {
        @if !commissions.is_empty() { ul.rows { @for terms in commissions { (line(v, terms)) } } }
        @else { p.hint { (t!(v, "sites-no-terms-yet")) } }
        @if v.manages_fleet() { (post(v, "/site/terms", html! {
            (hidden("site", site))
            div.fields {
                (Field::new(v, "basis_points", t!(v, "sites-share-of-takings")).edits(percent).unit("%").number())
                (Field::new(v, "since", t!(v, "sites-from-the-month")).value(month)
                    .select(pickers::months(v.language, latest, MONTHS_OFFERED, None)))
                (Field::new(v, "tax_basis_points", t!(v, "field-tax-basis-points")).edits(tax).unit("%")
                    .hint(t!(v, "terms-tax-hint")).number())
                (Field::new(v, "card_fee_basis_points", t!(v, "field-card-fee-basis-points")).edits(card_fee).unit("%")
                    .hint(t!(v, "terms-card-fee-hint")).number())
                (Field::new(v, "rent", t!(v, "sites-rent-a-month")).edits(rent).number())
                (Field::new(v, "minimum", t!(v, "field-minimum")).edits(minimum).number())
                (Field::new(v, "currency", t!(v, "sites-currency")).edits(&currency).select(pickers::currencies(v.language, &currency)))
                (Field::new(v, "part_month", t!(v, "field-part-month")).edits(part_month).select(part_months))
            }
            div.actions { button { (t!(v, "sites-save-the-terms")) } }
        })) }
    })
}

pub fn save(v: &UserRequest) -> Result<Response> {
    let SiteDetail { site, commissions, month, .. } = v.run(GetSite { site: v.form.text("site") })?;
    // The terms are stored as a whole, so a change to any of the fields is a conflict.
    for (name, current) in FIELDS.into_iter().zip(texts(v, &site.name, &commissions, &month)) {
        v.require_unchanged(name, &current)?;
    }
    let rate = |name| {
        let typed = percent(&v.form.given(name).unwrap_or_else(|| "0".to_owned()));
        statements::basis_points(&typed).ok_or_else(|| Error::invalid(name, message!("common-enter-number-from-0")))
    };
    let currency = v.currency("currency")?;
    let money = |name| -> Result<u64> {
        let amount = v.form.given(name).map(|_| v.amount(name, v.needed("currency", currency)?)).transpose()?;
        Ok(amount.flatten().unwrap_or_default().0)
    };
    let page = url("/site", &[("site", &site.name)]);
    let terms = SetCommission {
        site: site.name,
        basis_points: rate("basis_points")?,
        rent: money("rent")?,
        currency,
        since: v.form.given("since"),
        tax_basis_points: Some(rate("tax_basis_points")?),
        card_fee_basis_points: Some(rate("card_fee_basis_points")?),
        minimum: Some(money("minimum")?),
        part_month: Some(v.form.given("part_month").is_some()),
    };
    v.submit(terms, |_| Outcome::saved(page))
}

//! The catalogue of prizes.

use std::collections::BTreeSet;

use axum::response::Response;
use clawfleet_hub::accounting::stock::{AssignPrize, ListPrizes, RemovePrize, Restocked, SetPrize};
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::shared::name_field;
use super::stock::frame;
use crate::fields::Field;
use crate::format::{count, money_of};
use crate::outcome::Outcome;
use crate::parts::{self, Column, card, cell, confirm, empty, post, target_name};
use crate::pickers;
use crate::request::UserRequest;

const PATH: &str = "/stock/prizes";

pub fn page(v: &UserRequest) -> Result<Response> {
    let prizes = v.run(ListPrizes {})?;
    let columns = [
        Column::text(t!(v, "common-prize")),
        Column::number(t!(v, "stock-cost-each")),
        Column::number(t!(v, "common-cabinets")),
        Column::buttons(),
    ];
    let rows = prizes.iter().map(|prize| {
        let which = [("prize", prize.name.as_str()), ("currency", prize.currency.code())];
        let remove =
            confirm(v, "/stock/prizes/remove", &which, t!(v, "common-remove"), t!(v, "prizes-cabinets-keep-it"));
        [
            cell(&prize.name),
            money_of(prize.cost, prize.currency),
            cell(count(prize.cabinets)),
            html! { @if v.manages_fleet() { (remove) } },
        ]
    });
    let names = BTreeSet::from_iter(prizes.iter().map(|prize| (prize.name.as_str(), prize.name.clone())));
    frame(v, PATH).show(html! {
        (parts::list(columns, rows, empty(t!(v, "prizes-none-yet"), t!(v, "prizes-about"))))
        div.columns {
            @if v.manages_fleet() { (set_form(v)?) }
            @if v.is(Role::Manager) && !names.is_empty() { (assign_form(v, names)?) }
        }
    })
}

fn set_form(v: &UserRequest) -> Result<Markup> {
    let currency = v.run(ListCurrencies { target: Target::Fleet })?.into_iter().next().unwrap_or_default();
    let fields = html! {
        div.fields {
            (name_field(v).text())
            (Field::new(v, "cost", t!(v, "stock-cost-each")).required().number())
            (Field::new(v, "currency", t!(v, "field-currency")).value(&currency).select(pickers::currencies(v.language, &currency)))
        }
        div.actions { button.primary { (t!(v, "common-save")) } }
    };
    Ok(card(t!(v, "operation-set-prize"), post(v, PATH, fields)))
}

fn assign_form(v: &UserRequest, names: BTreeSet<(&str, String)>) -> Result<Markup> {
    let sites = v.run(ListSites {})?.into_iter().map(|site| Target::Site(site.name));
    let targets = sites
        .chain(v.manages_fleet().then_some(Target::Fleet))
        .map(|target| (target.to_string(), target_name(v, &target)));
    let fields = html! {
        div.fields {
            (Field::new(v, "prize", t!(v, "common-prize")).select(names))
            (Field::new(v, "target", t!(v, "field-target")).select([(String::new(), "—".to_owned())].into_iter().chain(targets)))
            (Field::new(v, "tag", t!(v, "prizes-or-tag")).text())
        }
        div.actions { button { (t!(v, "common-save")) } }
    };
    Ok(card(t!(v, "operation-assign-prize"), post(v, "/stock/prizes/assign", fields)))
}

fn outcome(Restocked { cabinets, owned }: Restocked) -> Outcome {
    let (count, owned) = (cabinets.len(), owned.len());
    Outcome::said(
        PATH,
        if owned == 0 { message!("prizes-saved-for", count) } else { message!("prizes-saved-but-owned", count, owned) },
    )
}

pub fn set(v: &UserRequest) -> Result<Response> {
    let currency = v.needed("currency", v.currency("currency")?)?;
    v.submit(
        SetPrize { name: v.form.text("name"), cost: v.needed("cost", v.amount("cost", currency)?)?.0, currency },
        outcome,
    )
}

pub fn assign(v: &UserRequest) -> Result<Response> {
    let target = match (v.form.given("tag"), v.form.given("target")) {
        (Some(tag), None) => Target::Tag(tag),
        (None, Some(_)) => v.target()?,
        _ => return Err(clawfleet_hub::Error::invalid("target", message!("prizes-target-or-tag"))),
    };
    v.submit(AssignPrize { name: v.form.text("prize"), target }, outcome)
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.submit(RemovePrize { name: v.form.text("prize"), currency: v.currency("currency")? }, |_| Outcome::removed(PATH))
}

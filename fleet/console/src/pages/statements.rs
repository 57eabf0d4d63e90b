//! The statements of sites and owners: a month's list, one party's page for printing, the files, and closing the month.

use std::collections::BTreeSet;

use axum::response::Response;
use clawfleet_hub::accounting::statements::{
    CloseMonth, ExportStatements, ExportStatementsXlsx, GetMonth, ListStatements, MarkPaid, Statement, Workbook,
};
use clawfleet_hub::management::sites::GetSite;
use clawfleet_hub::registry::calendar::Day;
use clawfleet_hub::{Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::money::Amount;
use maud::{Markup, html};

use super::reports::{MONTHS_OFFERED, frame, save, show_or_download, unsure};
use super::settings::warnings;
use super::shared::{hand_read, site_filter};
use crate::fields::Field;
use crate::form::url;
use crate::format::{self, count, money_of, share, signed_money};
use crate::outcome::Outcome;
use crate::parts::{self, Column, Tone, author, badge, button, cell, confirm, empty, hidden, notice, post, site_link};
use crate::pickers;
use crate::request::UserRequest;

fn asked(v: &UserRequest) -> ListStatements {
    let [month, site, owner, owners] = ["month", "site", "owner", "owners"].map(|name| v.form.given(name));
    ListStatements { month, site, owner, owners: owners.is_some() }
}

/// The field that names a statement's site or owner, and that name.
fn party(statement: &Statement) -> (&'static str, &str) {
    (if statement.owner.is_some() { "owner" } else { "site" }, statement.party())
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let asked = asked(v);
    let at_site = asked.site.clone().map(|site| v.run(GetSite { site })).transpose()?.map(|site| site.month);
    let this_month = at_site.map_or(Ok(Day::at(v.now_ms, &v.zone)), |month| Day::parse_month("month", &month))?;
    let month = asked.month.as_ref().map_or(Ok(this_month), |month| Day::parse_month("month", month))?;
    let statements = v.run(ListStatements { month: Some(month.month()), ..asked.clone() })?;
    let is_for_owners = asked.owners || asked.owner.is_some();
    let is_one_party = asked.site.is_some() || asked.owner.is_some() || v.is_owner();
    let months = pickers::months(v.language, this_month, MONTHS_OFFERED, Some(month));
    let open = statements.iter().filter(|one| one.closed_ms.is_none());
    let unreported = Vec::from_iter(BTreeSet::from_iter(open.flat_map(|one| one.unreported.clone())));
    let subtitle = html! { (format::month(v.language, month.date())) @if let Some(site) = &asked.site { " · " (site_link(v, site)) } };
    let closing = if is_one_party || !v.sees_fleet() {
        html! {}
    } else {
        closing(v, month)?
    };
    let tab = if is_for_owners && !v.is_owner() { "/statements?owners=1" } else { "/statements" };
    frame(v, tab).subtitle(subtitle).actions(closing).show(html! {
        form.filters action="/statements" {
            (Field::new(v, "month", t!(v, "common-month")).value(month.month()).select(months))
            @if is_for_owners && !v.is_owner() {
                (hidden("owners", 1))
                (Field::new(v, "owner", t!(v, "field-owner")).select(super::owners::options(v)?))
            } @else { (site_filter(v)?) }
            (show_or_download(v, "/statements"))
            button #xlsx formaction="/statements/xlsx" { (t!(v, "statements-download-xlsx")) }
        }
        @if statements.iter().any(|one| one.is_running) { (notice(Tone::Plain, t!(v, "statements-month-has-not-ended"))) }
        @if !unreported.is_empty() {
            (notice(Tone::Warning, html! {
                b { (t!(v, "statements-figures-not-final")) } " " (t!(v, "statements-cabinets-may-hold-takings")) " "
                (warnings::some_cabinets(v, &unreported))
            }))
        }
        @if is_one_party && !statements.is_empty() { @for one in &statements { (printable(v, one)) } }
        @else { (list(v, &statements, is_for_owners || v.is_owner())) }
    })
}

/// Who closed the month, or the button that does. The button's question names the incomplete cabinets.
fn closing(v: &UserRequest, month: Day) -> Result<Markup> {
    let month = v.run(GetMonth { month: month.month() })?;
    let warning = html! {
        p { (t!(v, "statements-closing-freezes")) }
        @if !month.incomplete.is_empty() {
            p { b { (t!(v, "statements-cabinets-may-hold-takings")) } " " (warnings::some_cabinets(v, &month.incomplete)) }
        }
    };
    Ok(html! {
        @if let Some((time_ms, by)) = month.closed_ms.zip(month.closed_by.as_ref()) {
            small { (badge(Tone::Good, t!(v, "statements-closed"))) " " (format::moment(v, time_ms)) " · " (author(v, by)) }
        } @else if month.has_ended && v.manages_fleet() {
            (confirm(v, "/statements/close", &[("month", &month.month)], t!(v, "operation-close-month"), warning))
        }
    })
}

fn state(v: &UserRequest, one: &Statement) -> Markup {
    let tone = match one {
        Statement { paid: Some(_), .. } => Tone::Good,
        Statement { closed_ms: None, .. } if !one.unreported.is_empty() => Tone::Warning,
        _ => Tone::Plain,
    };
    html! { (badge(tone, one.state().text(v.language))) @if one.unsure_takings > 0 { " " (unsure(v)) } }
}

fn list(v: &UserRequest, statements: &[Statement], is_for_owners: bool) -> Markup {
    let (name, part) = match is_for_owners {
        true => (t!(v, "field-owner"), t!(v, "statements-held")),
        false => (t!(v, "common-site"), t!(v, "statements-share")),
    };
    let columns = [
        Column::text(name),
        Column::number(t!(v, "common-takings")),
        Column::number(part),
        Column::number(t!(v, "common-rent")),
        Column::number(t!(v, "statements-due")),
    ];
    let rows = statements.iter().map(|one| {
        let text = |amount| format::money_text(Amount(amount), one.currency);
        [
            html! { a href=(url("/statements", &[("month", &one.month), party(one)])) { (one.party()) } " " (state(v, one)) },
            html! {
                (money_of(one.takings, one.currency))
                @if one.hand_takings > 0 { small { (t!(v, "statements-read-by-hand", takings = text(one.hand_takings))) } }
            },
            match one.basis_points {
                _ if is_for_owners => money_of(one.held, one.currency),
                Some(points) => html! { (money_of(one.share, one.currency)) small { (share(points)) "%" }
                    @if one.top_up > 0 { small { (t!(v, "statements-top-up")) " " (text(one.top_up)) } } },
                None => badge(Tone::Plain, t!(v, "statements-no-terms")),
            },
            money_of(one.rent, one.currency),
            html! {
                b { (signed_money(one.balance(), one.currency)) }
                @if one.receivable > 0 { small { (t!(v, "statements-due-from", name = one.party())) } }
                @if !one.adjustments.is_empty() { small { (t!(v, "statements-with-earlier-months")) } }
            },
        ]
    });
    let hint =
        if is_for_owners { t!(v, "statements-owner-has-one-when") } else { t!(v, "statements-sites-share-and-rent") };
    parts::list(columns, rows, empty(t!(v, "statements-no-statements-for-month"), hint))
}

/// All of one statement. It is printed on a sheet of its own.
fn printable(v: &UserRequest, one: &Statement) -> Markup {
    let month = format::month_of(v.language, &one.month);
    html! { section.card.statement {
        header { h2 { (t!(v, "statements-title", name = one.party(), month)) } span { (v.fleet.name) " " (state(v, one)) } }
        ul.rows.sum { @for step in one.steps() {
            li.total[step.is_total] { span { (step.label.text(v.language)) } (signed_money(step.amount, one.currency)) }
        } }
        @if !one.lines.is_empty() { h3 { (t!(v, "statements-by-cabinet")) } (cabinet_lines(v, one)) }
        @if !one.deductions.is_empty() || !one.adjustments.is_empty() {
            h3 { (t!(v, "adjustments-adjustments")) } (adjustment_lines(v, one))
        }
        @if one.closed_ms.is_some() && !one.unreported.is_empty() {
            p.hint { (t!(v, "statements-were-incomplete", cabinets = v.language.list(&one.unreported))) }
        }
        (payment(v, one))
    } }
}

fn cabinet_lines(v: &UserRequest, one: &Statement) -> Markup {
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "page-days")),
        Column::number(t!(v, "common-cash")),
        Column::number(t!(v, "common-cashless")),
        Column::number(t!(v, "common-takings")),
        Column::number(if one.owner.is_some() { t!(v, "common-rent") } else { String::new() }),
    ];
    let rows = one.lines.iter().map(|line| {
        let [cash, cashless, takings, rent] =
            [line.cash, line.cashless(), line.takings, line.rent].map(|it| money_of(it, one.currency));
        let name = html! { span.id { (line.cabinet) } @if line.hand_takings > 0 { " " (hand_read(v)) } };
        [name, cell(count(line.days.into())), cash, cashless, takings, html! { @if one.owner.is_some() { (rent) } }]
    });
    parts::table(columns, rows)
}

fn adjustment_lines(v: &UserRequest, one: &Statement) -> Markup {
    let columns = [
        Column::wide(t!(v, "common-detail")),
        Column::text(t!(v, "statements-for-month")),
        Column::text(t!(v, "common-cabinet")),
        Column::number(t!(v, "common-takings")),
        Column::number(t!(v, "statements-effect")),
    ];
    let own = one
        .deductions
        .iter()
        .map(|it| (it.kind.label(), &it.reason, &one.month, &it.cabinet, -it.amount.cast_signed(), None));
    let earlier = one
        .adjustments
        .iter()
        .map(|it| (it.cause.label(), &it.reason, &it.month, &it.cabinet, it.takings, Some(it.amount)));
    let rows = own.chain(earlier).map(|(label, reason, month, cabinet, takings, effect)| {
        [
            html! { (label.text(v.language)) small { (reason) } },
            cell(format::month_of(v.language, month)),
            cell(cabinet),
            signed_money(takings, one.currency),
            effect.map_or_else(|| cell(t!(v, "statements-in-the-sum")), |amount| signed_money(amount, one.currency)),
        ]
    });
    parts::table(columns, rows)
}

fn payment(v: &UserRequest, one: &Statement) -> Markup {
    let which = [("month", one.month.as_str()), party(one), ("currency", one.currency.code())];
    html! {
        @if let Some(paid) = &one.paid {
            p { b { (t!(v, "statements-paid")) } " " (format::moment(v, paid.time_ms)) " · " (author(v, &paid.author)) @if !paid.note.is_empty() { " · " (paid.note) } }
            @if v.is(Role::Manager) {
                div.actions { (button(v, "/statements/paid", &[&which[..], &[("unpaid", "1")]].concat(), t!(v, "field-unpaid"))) }
            }
        } @else if one.closed_ms.is_some() && v.is(Role::Manager) {
            (post(v, "/statements/paid", html! {
                @for (name, value) in which { (hidden(name, value)) }
                div.filters {
                    div.field { label { (t!(v, "statements-payment-note")) div.control { input type="text" name="note"; } } }
                    button.primary { (t!(v, "statements-mark-as-paid")) }
                }
            }))
        }
    }
}

pub fn csv(v: &UserRequest) -> Result<Response> {
    let ListStatements { month, site, owner, owners } = asked(v);
    save(v.run(ExportStatements { month, site, owner, owners })?)
}

pub fn xlsx(v: &UserRequest) -> Result<Response> {
    let ListStatements { month, site, owner, owners } = asked(v);
    let file =
        v.run(ExportStatementsXlsx { month, site, owner, owners, language: Some(v.language.tag().to_owned()) })?;
    parts::download(&file.name, Workbook::MEDIA_TYPE, file.bytes()?)
}

pub fn close(v: &UserRequest) -> Result<Response> {
    v.submit(CloseMonth { month: v.form.text("month") }, |_| {
        Outcome::said(v.here(&[]), message!("statements-month-is-closed"))
    })
}

pub fn mark_paid(v: &UserRequest) -> Result<Response> {
    let mark = MarkPaid {
        month: v.form.text("month"),
        site: v.form.given("site"),
        owner: v.form.given("owner"),
        currency: v.currency("currency")?,
        note: v.form.text("note"),
        unpaid: v.form.given("unpaid").is_some(),
    };
    v.submit(mark, |_| Outcome::saved(v.here(&[])))
}

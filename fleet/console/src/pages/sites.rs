//! Sites: their clocks, opening hours and terms.

use axum::response::Response;
use clawfleet_hub::accounting::reports::{Commission, SetCommission, terms_in};
use clawfleet_hub::control::settings::ListCurrencies;
use clawfleet_hub::management::overview::GetOverview;
use clawfleet_hub::management::sites::{AddSite, EditSite, GetSite, RemoveSite, SiteDetail};
use clawfleet_hub::registry::hours::Hours;
use clawfleet_hub::registry::opening::SetOpeningHours;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_protocol::money::{Amount, Currency};
use maud::{Markup, html};

use super::overview;
use super::settings::preview::DAYS;
use super::settings::{editor_url, schedules};
use super::shared;
use super::users::zone_field;
use crate::fields::{Field, ticks};
use crate::form::{decimal, url};
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, Tone, button, card, cell, confirm, empty, hidden, notice, post, site_link};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{format, tr};

/// Hundredths of a percent as a percentage, without its sign.
pub fn share(basis_points: u32) -> String {
    format!("{}.{:02}", basis_points / 100, basis_points % 100).trim_end_matches('0').trim_end_matches('.').to_owned()
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(tr!(v, "Site", "场地", "場地")),
        Column::text(tr!(v, "Time zone", "时区", "時區")),
        Column::number(tr!(v, "Cabinets", "机台", "機台")),
        Column::number(tr!(v, "Online", "在线", "上線")),
    ];
    let rows = v.run(ListSites {})?.into_iter().map(|site| {
        [
            html! { b { (site_link(&site.name)) } },
            cell(site.time_zone),
            html! { a href=(url("/cabinets", &[("site", &site.name)])) { (format::count(site.cabinets)) } },
            cell(format::count(site.online)),
        ]
    });
    let nothing = empty(
        tr!(v, "No sites yet", "还没有场地", "尚無場地"),
        tr!(
            v,
            "A site gives its cabinets a time zone, opening hours, settings and a commission.",
            "场地决定其机台的时区、营业时间、设置和分成。",
            "場地決定其機台的時區、營業時間、設定與抽成。"
        ),
    );
    let title = tr!(v, "Add a site", "添加场地", "新增場地");
    Frame::of(v, Section::Sites).actions(shared::import_button(v)).show(html! {
        (parts::list(columns, rows, nothing))
        @if v.manages_fleet() {
            (card(&title, post(v, "/sites", html! { (name_fields(v, "", &v.fleet.preferences.time_zone)) div.actions { button.primary { (title) } } })))
        }
    })
}

fn name_fields(v: &UserRequest, name: &str, zone: &str) -> Markup {
    html! { div.fields { (Field::new(v, "name", tr!(v, "Name", "名称", "名稱")).value(name).required().text()) (zone_field(v, zone)) } }
}

fn back_to(site: &str) -> Result<Response> {
    go(&format!("{}&done", url("/site", &[("site", site)])))
}

pub fn add(v: &UserRequest) -> Result<Response> {
    back_to(&v.run(AddSite { name: v.form.text("name"), time_zone: v.form.given("time_zone") })?.name)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let SiteDetail { site, hours, commissions, month } = v.run(GetSite { site: v.form.text("site") })?;
    let (name, query) = (site.name.as_str(), [("site", site.name.as_str())]);
    let today = v.run(GetOverview { site: Some(name.to_owned()), limit: Some(1), ..GetOverview::default() })?;
    let actions = html! {
        a.button href=(url("/reports", &query)) { (Section::Reports.name(v)) }
        a.button href=(url("/statements", &query)) { (tr!(v, "Statement", "结算单", "對帳單")) }
        a.button href=(editor_url(&Target::Site(name.to_owned()))) { (Section::Settings.name(v)) }
    };
    Frame::new(v, Section::Sites, name)
        .subtitle(html! { a href=(url("/cabinets", &query)) { (format::cabinets(v.language, site.cabinets)) } " · " (site.time_zone) })
        .actions(actions)
        .show(html! {
            @if site.archived { (notice(Tone::Plain, tr!(v, "This site has been removed. Only its history is left.", "此场地已删除，仅保留历史数据。", "此場地已刪除，僅保留歷史資料。"))) }
            (overview::today(v, &today.totals, None))
            div.columns {
                (card(tr!(v, "Opening hours", "营业时间", "營業時間"), opening(v, name, &hours)))
                (card(tr!(v, "Commission", "场地分成", "場地抽成"), terms(v, name, &commissions, &month)?))
            }
            @if v.is(Role::Manager) {
                (card(tr!(v, "Name and time zone", "名称与时区", "名稱與時區"), post(v, "/site", html! {
                    (hidden("site", name)) (name_fields(v, name, &site.time_zone))
                    (Field::new(v, "day_ends", tr!(v, "The day ends at", "营业日结束时间", "營業日結束時間")).value(&site.day_ends)
                        .hint(tr!(v, "What is earned before this time belongs to the day before.", "此时间之前的营收计入前一天。", "此時間之前的營收計入前一天。")).typed("time"))
                    div.actions { button { (tr!(v, "Save", "保存", "儲存")) } }
                })))
            }
            @if v.manages_fleet() && site.cabinets == 0 && !site.archived {
                div.actions { (confirm(v, "/site/remove", &query, tr!(v, "Remove this site", "删除此场地", "刪除此場地"),
                    tr!(v, "Its settings and schedules go with it. Its takings and statements stay.", "其设置和定时设置将一并删除，营收和结算单会保留。", "其設定與排程將一併刪除，營收與對帳單會保留。"))) }
            }
        })
}

fn opening(v: &UserRequest, site: &str, hours: &[Hours]) -> Markup {
    let days = DAYS
        .iter()
        .enumerate()
        .map(|(place, day)| (day.to_string(), format::weekday(v.language, place).to_owned(), hours.is_empty()));
    html! {
        @if hours.is_empty() {
            p.hint { (tr!(v, "Always open. Add hours, so that cabinets switched off at night raise no alert.", "全天营业。添加营业时间后，夜间关机就不会触发告警。", "全天營業。新增營業時間後，夜間關機就不會觸發警示。")) }
        } @else {
            ul.rows { @for span in hours {
                li {
                    div { (span.from) "–" (span.until) small { (schedules::days(v.language, &span.days)) } }
                    @if v.is(Role::Manager) { (button(v, "/site/hours", &[("site", site), ("remove", &span_key(span))], tr!(v, "Remove", "删除", "刪除"))) }
                }
            } }
        }
        @if v.is(Role::Manager) {
            (post(v, "/site/hours", html! {
                (hidden("site", site))
                (ticks(v, "days", tr!(v, "Days", "星期", "星期"), days))
                div.fields {
                    (Field::new(v, "from", tr!(v, "Opens", "开门", "開店")).value("10:00").typed("time"))
                    (Field::new(v, "until", tr!(v, "Closes", "关门", "打烊")).value("22:00").typed("time"))
                }
                div.actions { button { (tr!(v, "Add these hours", "添加时段", "新增時段")) } }
            }))
        }
    }
}

fn span_key(Hours { days, from, until }: &Hours) -> String {
    format!("{days} {from} {until}")
}

fn terms(v: &UserRequest, site: &str, commissions: &[Commission], month: &str) -> Result<Markup> {
    let now = terms_in(commissions, month);
    // An archived site has no cabinets to ask.
    let taken = v.run(ListCurrencies { target: Target::Site(site.to_owned()) }).unwrap_or_default();
    let taken = taken.first().and_then(|code| code.parse().ok());
    let currency: Option<Currency> = now.and_then(|terms| terms.currency).or(taken);
    let rent = now.zip(currency).map(|(terms, currency)| currency.major(Amount(terms.rent)));
    Ok(html! {
        @if !commissions.is_empty() { ul.rows { @for Commission { since, basis_points, rent, currency } in commissions {
            li {
                span { b { (share(*basis_points)) "%" } @if let Some(currency) = currency.filter(|_| *rent > 0) { " + " (format::money_of(*rent, currency)) } }
                span.hint { (tr!(v, "from {since}", "{since} 起", "{since} 起")) }
            }
        } } } @else { p.hint { (tr!(v, "No terms yet.", "尚未设置。", "尚未設定。")) } }
        @if v.manages_fleet() {
            (post(v, "/site/terms", html! {
                (hidden("site", site))
                div.fields {
                    (Field::new(v, "basis_points", tr!(v, "Share of takings", "营收分成比例", "營收抽成比例")).value(now.map(|terms| share(terms.basis_points)).unwrap_or_default()).unit("%").number())
                    (Field::new(v, "since", tr!(v, "From the month", "生效月份", "生效月份")).placeholder(month).text())
                    (Field::new(v, "rent", tr!(v, "Rent a month", "每月租金", "每月租金")).value(rent.unwrap_or_default()).number())
                    (Field::new(v, "currency", tr!(v, "Currency", "币种", "幣別")).value(currency.map_or("", Currency::code)).text())
                }
                div.actions { button { (tr!(v, "Save the terms", "保存分成", "儲存抽成")) } }
            }))
        }
    })
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let name = v.needed("name", v.form.given("name"))?;
    v.run(EditSite {
        site: v.form.text("site"),
        name: Some(name.clone()),
        time_zone: v.form.given("time_zone"),
        day_ends: v.form.given("day_ends"),
    })?;
    back_to(&name)
}

pub fn set_hours(v: &UserRequest) -> Result<Response> {
    let site = v.form.text("site");
    let mut hours = v.run(GetSite { site: site.clone() })?.hours;
    if let Some(gone) = v.form.raw("remove") {
        hours.retain(|span| span_key(span) != gone);
    } else {
        let days = v.needed("days", Some(v.form.all("days").join(",")).filter(|days| !days.is_empty()))?;
        let span = Hours { days, from: v.form.text("from"), until: v.form.text("until") };
        hours.retain(|other| *other != span);
        hours.push(span);
    }
    v.run(SetOpeningHours { site: site.clone(), hours })?;
    back_to(&site)
}

pub fn set_terms(v: &UserRequest) -> Result<Response> {
    let malformed = || {
        Error::invalid(
            "basis_points",
            tr!(v, "Enter a number from 0 to 100.", "请输入 0 到 100 的数字。", "請輸入 0 到 100 的數字。"),
        )
    };
    let percent = decimal(&v.form.given("basis_points").unwrap_or_else(|| "0".to_owned()));
    let basis_points = clawfleet_hub::accounting::reports::basis_points(&percent).ok_or_else(malformed)?;
    let currency = v.form.given("currency").map(|code| code.to_uppercase().parse::<Currency>()).transpose();
    let currency = currency.map_err(|message| Error::invalid("currency", message))?;
    let rent = if v.form.given("rent").is_some() { v.amount("rent", v.needed("currency", currency)?)? } else { None };
    let site = v.form.text("site");
    v.run(SetCommission {
        site: site.clone(),
        basis_points,
        rent: rent.unwrap_or_default().0,
        currency,
        since: v.form.given("since"),
    })?;
    back_to(&site)
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.run(RemoveSite { site: v.form.text("site") })?;
    go("/sites?done")
}

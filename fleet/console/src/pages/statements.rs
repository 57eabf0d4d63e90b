//! Commission statements, and their file.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::accounting::reports::{ExportStatements, GetReport, Grouping, ListStatements, Report, ReportRow};
use clawfleet_hub::management::sites::GetSite;
use clawfleet_hub::registry::calendar::Day;
use maud::{Markup, html};

use super::reports::{MAX_POINTS, frame, save, unsure};
use super::shared::site_filter;
use super::sites::share;
use crate::fields::Field;
use crate::form::url;
use crate::format::money_of;
use crate::parts::{self, Column, Tone, badge, cabinet_cell, card, cell, empty, notice, site_link};
use crate::request::UserRequest;
use crate::tr;

pub fn page(v: &UserRequest) -> Result<Response> {
    let site = v.form.given("site");
    let at_site = site.clone().map(|site| v.run(GetSite { site })).transpose()?.map(|site| site.month);
    let this_month = at_site.map_or(Ok(Day::at(v.now_ms, &v.zone)), |month| Day::parse_month("month", &month))?;
    let month = v.form.given("month").map_or(Ok(this_month), |month| Day::parse_month("month", &month))?;
    let statements = v.run(ListStatements { month: Some(month.month()), site: site.clone() })?;
    let (from, to) = (month.first_of_month().to_string(), month.last_of_month().to_string());
    let columns = [
        Column::text(tr!(v, "Site", "场地", "場地")),
        Column::number(tr!(v, "Takings", "营收", "營收")),
        Column::number(tr!(v, "Rate", "比例", "比例")),
        Column::number(tr!(v, "Share", "分成", "抽成")),
        Column::number(tr!(v, "Rent", "租金", "租金")),
        Column::number(tr!(v, "Due", "应付", "應付")),
    ];
    let rows = statements.iter().map(|one| {
        [
            html! {
                a href=(url("/statements", &[("month", &one.month), ("site", &one.site)])) { (one.site) }
                @if one.unsure_takings > 0 { " " (unsure(v)) }
            },
            money_of(one.takings, one.currency),
            one.basis_points.map_or_else(
                || badge(Tone::Plain, tr!(v, "No terms", "未设置", "未設定")),
                |points| cell(format!("{}%", share(points))),
            ),
            money_of(one.share, one.currency),
            money_of(one.rent, one.currency),
            html! { b { (money_of(one.due, one.currency)) } },
        ]
    });
    let nothing = empty(
        tr!(v, "No statements for this month", "本月没有结算单", "本月沒有對帳單"),
        tr!(
            v,
            "A site's share and rent are set on its page.",
            "分成比例和租金可在场地页面设置。",
            "抽成比例與租金可在場地頁面設定。"
        ),
    );
    let lines = GetReport {
        by: Grouping::Cabinet,
        from: Some(from),
        to: Some(to),
        site: site.clone(),
        limit: Some(MAX_POINTS),
        ..GetReport::default()
    };
    let lines = site.is_some().then(|| v.run(lines)).transpose()?;
    let mut months: Vec<_> = std::iter::successors(Some(this_month), |day| Some(day.first_of_month().plus(-1)))
        .take(36)
        .map(Day::month)
        .collect();
    months.extend((!months.contains(&month.month())).then(|| month.month()));
    frame(v, "/statements").subtitle(html! { (month.month()) @if let Some(site) = &site { " · " (site_link(site)) } }).show(html! {
        form.filters {
            (Field::new(v, "month", tr!(v, "Month", "月份", "月份")).select(months.into_iter().map(|month| (month.clone(), month))))
            (site_filter(v)?)
            button { (tr!(v, "Show", "查询", "查詢")) }
        }
        @if statements.iter().any(|one| one.is_running) {
            (notice(Tone::Plain, tr!(v, "This month has not ended, so these figures will grow.", "本月尚未结束，数字还会变动。", "本月尚未結束，數字還會變動。")))
        }
        (parts::list(columns, rows, nothing))
        @if let Some(lines) = lines.filter(|lines| !lines.rows.is_empty()) { (statement_lines(v, &lines)) }
    })
}

fn statement_lines(v: &UserRequest, lines: &Report) -> Markup {
    let columns = [
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::number(tr!(v, "Cash", "现金", "現金")),
        Column::number(tr!(v, "Cashless", "非现金", "非現金")),
        Column::number(tr!(v, "Takings", "营收", "營收")),
    ];
    let rows = lines.rows.iter().map(|ReportRow { key, name, currency, figures, .. }| {
        let [cash, cashless, takings] =
            [figures.cash, figures.cashless(), figures.takings].map(|amount| money_of(amount, *currency));
        [cabinet_cell(key, name, None), cash, cashless, takings]
    });
    card(tr!(v, "By cabinet", "机台明细", "機台明細"), parts::table(columns, rows))
}

pub fn csv(v: &UserRequest) -> Result<Response> {
    save(v.run(ExportStatements { month: v.form.given("month"), site: v.form.given("site") })?)
}

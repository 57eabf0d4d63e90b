//! Prizes: what is left, how long it will last, and refills.

use axum::response::Response;
use clawfleet_hub::accounting::stock::{
    CorrectRefill, EditStock, GetStock, ListRefills, ListStock, RecordRefill, Refill, Stock,
};
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::money::Amount;
use maud::{Markup, html};

use super::cabinet::Page;
use super::collections::by_site;
use crate::fields::Field;
use crate::format::{self, count, money_of};
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, PAGE, Tone, author, badge, cabinet_cell, card, cell, empty, facts, once, post};
use crate::request::UserRequest;
use crate::serve::go;
use crate::tr;

fn stock_figures(v: &UserRequest, stock: &Stock) -> [(String, Markup); 4] {
    let left = html! { @match stock.left {
        Some(left) if stock.is_low() => (badge(Tone::Warning, count(left))),
        Some(left) => (count(left)),
        None => "–",
    } };
    let cost = stock.cost.zip(stock.currency).map_or(cell("–"), |(cost, currency)| money_of(cost, currency));
    [
        (tr!(v, "Left", "剩余", "剩餘"), left),
        (
            tr!(v, "Days until empty", "预计可售天数", "預估可售天數"),
            stock.days_left.map_or(cell("–"), |days| cell(count(days))),
        ),
        (tr!(v, "Cost each", "单件成本", "單件成本"), cost),
        (
            tr!(v, "Last refill", "上次补货", "上次補貨"),
            stock.refilled_ms.map_or_else(|| cell(tr!(v, "Never", "从未", "從未")), |time| format::ago(v, time)),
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
    let [cabinet, prize] = [tr!(v, "Cabinet", "机台", "機台"), tr!(v, "Prize", "礼品", "獎品")].map(Column::text);
    let rows = stocks.rows.iter().map(|stock| {
        let [left, days, cost, refilled] = stock_figures(v, stock).map(|(_, value)| value);
        let refill = html! { @if v.is(Role::Technician) { a.button.small href={ "/cabinets/" (stock.cabinet) "/prizes" } { (tr!(v, "Refill", "补货", "補貨")) } } };
        [cabinet_cell(&stock.cabinet, &stock.name, stock.site.as_deref()), cell(&stock.prize), left, days, cost, refilled, refill]
    });
    let columns = [cabinet, prize, left, days, cost.minor(), refilled.minor(), Column::buttons()];
    Frame::of(v, Section::Stock)
        .subtitle(tr!(v, "The soonest to run out first, at the rate of the last 14 days.", "按最近 14 天的出奖速度，最先售罄的排在前面。", "依最近 14 天的出貨速度，最先售完的排在前面。"))
        .show(html! { (by_site(v)?) (parts::list(columns, rows, super::shared::no_cabinets(v))) (parts::pages(v, stocks.count)) })
}

pub fn tab(v: &UserRequest) -> Result<Response> {
    let (page, stock) = (Page::load(v)?, v.run(GetStock { cabinet: v.id.clone() })?);
    let refills =
        v.run(ListRefills { cabinet: Some(v.id.clone()), before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let earlier = v.form.cursor::<i64>("refill");
    let title = match earlier {
        Some(_) => tr!(v, "Correct the refill", "更正补货", "更正補貨"),
        None => tr!(v, "Record a refill", "登记补货", "登記補貨"),
    };
    let refill = post(
        v,
        &v.path,
        html! {
            (once(v)) @if let Some(number) = earlier { (parts::hidden("refill", number)) }
            div.fields {
                (Field::new(v, "added", tr!(v, "Prizes put in", "放入数量", "放入數量")).number())
                (Field::new(v, "level", tr!(v, "Inside now, if counted", "现有总数（如已清点）", "現有總數（如已清點）")).number())
                (Field::new(v, "note", tr!(v, "Note", "备注", "備註")).text())
            }
            div.actions { button.primary { (tr!(v, "Record the refill", "登记补货", "登記補貨")) } }
        },
    );
    page.frame("/prizes").show(html! {
        div.card { @if !stock.prize.is_empty() { h2 { (stock.prize) } } (facts(stock_figures(v, &stock))) }
        div.columns {
            @if v.is(Role::Technician) { (card(title, refill)) }
            @if v.is(Role::Manager) { (card(tr!(v, "Prize and cash box", "礼品与钱箱", "獎品與錢箱"), details(v, &stock))) }
        }
        (history(v, &page, &refills))
    })
}

fn details(v: &UserRequest, stock: &Stock) -> Markup {
    post(
        v,
        &format!("/cabinets/{}/prizes/details", stock.cabinet),
        html! {
            div.fields {
                (Field::new(v, "prize", tr!(v, "Prize", "礼品", "獎品")).value(&stock.prize).text())
                (Field::new(v, "low_at", tr!(v, "Alert at this many left", "低库存告警数量", "低庫存警示數量")).value(stock.low_at).number())
                @if let Some(currency) = stock.currency {
                    @let money = |name, label, amount: Option<u64>| Field::new(v, name, label).value(amount.map(|amount| currency.major(Amount(amount))).unwrap_or_default()).unit(currency).number();
                    (money("cost", tr!(v, "Cost each", "单件成本", "單件成本"), stock.cost))
                    (money("box_capacity", tr!(v, "A full cash box holds", "钱箱容量", "錢箱容量"), stock.box_capacity))
                    (Field::new(v, "cost_since", tr!(v, "That cost held from", "该成本的起始日期", "該成本的起始日期"))
                        .hint(tr!(v, "Give dates only to correct a cost in the past.", "仅在更正过去的成本时填写日期。", "僅在更正過去的成本時填寫日期。")).typed("date"))
                    (Field::new(v, "cost_until", tr!(v, "Until, if it has changed since", "截止日期（如之后有变动）", "截止日期（如之後有變動）")).typed("date"))
                }
            }
            div.actions { button { (tr!(v, "Save", "保存", "儲存")) } }
        },
    )
}

fn history(v: &UserRequest, page: &Page, refills: &[Refill]) -> Markup {
    let columns = [
        Column::text(tr!(v, "When", "时间", "時間")),
        Column::number(tr!(v, "Put in", "放入", "放入")),
        Column::number(tr!(v, "Inside after", "补货后总数", "補貨後總數")),
        Column::wide(tr!(v, "Note", "备注", "備註")),
        Column::buttons(),
    ];
    let rows = refills.iter().map(|refill| [
        html! { (format::moment_in(v, refill.time_ms, &page.zone)) small { (author(&refill.author)) } },
        cell(count(refill.added)),
        cell(count(refill.level)),
        html! {
            @if let Some(expected) = refill.expected.filter(|expected| *expected != refill.level) {
                (badge(Tone::Warning, tr!(v, "The ledger expected {expected}", "账面应为 {expected}", "帳面應為 {expected}"))) " "
            }
            (refill.note)
            @for correction in &refill.corrections {
                @let [added, level] = ["added", "level"].map(|field| count(correction.old.get(field).copied().unwrap_or(0)));
                (super::collections::corrected(v, correction, html! { (added) " / " (level) }))
            }
        },
        html! { @if v.is(Role::Manager) { a.button.small href=(v.here(&[("refill", &refill.number.to_string())])) { (tr!(v, "Correct", "更正", "更正")) } } },
    ]);
    let nothing = empty(
        tr!(v, "No refills yet", "还没有补货记录", "尚無補貨紀錄"),
        tr!(
            v,
            "After the first, every prize that is won comes off the stock.",
            "首次补货后，每出一个奖都会自动扣减库存。",
            "首次補貨後，每出一個獎品都會自動扣除庫存。"
        ),
    );
    html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(refills).map(|refill| refill.number))) }
}

pub fn refill(v: &UserRequest) -> Result<Response> {
    let (added, level) = (v.whole("added")?, v.whole("level")?);
    v.needed("added", added.or(level))?;
    let note = v.form.text("note");
    match v.whole("refill")? {
        Some(number) => drop(v.run(CorrectRefill { number, added, level, note })?),
        None => drop(v.run_once(RecordRefill { cabinet: v.id.clone(), added: added.unwrap_or(0), level, note })?),
    }
    go(&format!("{}?done", v.path))
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    let stock = v.run(GetStock { cabinet: v.id.clone() })?;
    let amount = |name| {
        Ok::<_, clawfleet_hub::Error>(
            stock.currency.map(|currency| v.amount(name, currency)).transpose()?.flatten().map(|amount| amount.0),
        )
    };
    v.run(EditStock {
        cabinet: v.id.clone(),
        prize: Some(v.form.text("prize")),
        cost: amount("cost")?.filter(|cost| Some(*cost) != stock.cost || v.form.given("cost_since").is_some()),
        cost_since: v.form.given("cost_since"),
        cost_until: v.form.given("cost_until"),
        low_at: v.whole("low_at")?,
        box_capacity: amount("box_capacity")?.or(stock.box_capacity.map(|_| 0)),
        ..EditStock::default()
    })?;
    go(&format!("/cabinets/{}/prizes?done", v.id))
}

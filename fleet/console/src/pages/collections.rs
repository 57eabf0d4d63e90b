//! Cash boxes: which to empty next, and each count against the ledger.

use axum::response::Response;
use clawfleet_hub::accounting::collections::{Collection, ListCollections, RecordCollection, RemoveCollection};
use clawfleet_hub::accounting::corrections::Correction;
use clawfleet_hub::accounting::stock::{GetStock, ListStock, Stock, StockSort};
use clawfleet_hub::registry::calendar;
use clawfleet_hub::{Error, Result, Role};
use maud::{Markup, html};

use super::cabinet::Page;
use super::shared::site_filter;
use crate::chart::meter;
use crate::fields::Field;
use crate::format::{self, money_of};
use crate::layout::{Frame, Section};
use crate::parts::{
    self, Column, PAGE, Tone, author, badge, cabinet_cell, card, cell, confirm, empty, facts, hidden, notice, once,
    post,
};
use crate::request::UserRequest;
use crate::serve::go;
use crate::tr;

/// The choice of a collection that has not been marked at the cabinet.
const NEW: &str = "new";

fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/collections", tr!(v, "Cash boxes", "钱箱", "錢箱")),
        ("/collections/history", tr!(v, "History", "收款记录", "收帳紀錄")),
    ];
    Frame::of(v, Section::Collections).tabs(tabs, tab)
}

pub fn by_site(v: &UserRequest) -> Result<Markup> {
    Ok(html! { form.filters { (site_filter(v)?) button { (tr!(v, "Filter", "筛选", "篩選")) } } })
}

fn in_box(stock: &Stock) -> Markup {
    stock.currency.map_or(cell("–"), |currency| money_of(stock.in_box.cash, currency))
}

fn fullness(stock: &Stock) -> Markup {
    html! { @if let Some(percent) = stock.box_percent() { (percent) "%" (meter(100, &[(if percent >= 80 { Tone::Warning } else { Tone::Busy }, percent)])) } @else { "–" } }
}

fn last_emptied(v: &UserRequest, stock: &Stock) -> Markup {
    stock.collected_ms.map_or_else(|| cell(tr!(v, "Never", "从未", "從未")), |time| format::ago(v, time))
}

pub fn boxes(v: &UserRequest) -> Result<Response> {
    let stocks = v.run(ListStock {
        site: v.form.given("site"),
        sort: StockSort::CashBox,
        offset: Some(parts::offset(v)),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::number(tr!(v, "In the box", "箱内现金", "箱內現金")),
        Column::text(tr!(v, "Full", "容量", "容量")),
        Column::text(tr!(v, "Last emptied", "上次收款", "上次收帳")),
        Column::buttons(),
    ];
    let rows = stocks.rows.iter().map(|stock| [
        cabinet_cell(&stock.cabinet, &stock.name, stock.site.as_deref()),
        in_box(stock),
        fullness(stock),
        last_emptied(v, stock),
        html! { @if v.is(Role::Technician) { a.button.small href={ "/cabinets/" (stock.cabinet) "/cash" } { (tr!(v, "Collect", "收款", "收帳")) } } },
    ]);
    frame(v, "/collections").show(html! { (by_site(v)?) (parts::list(columns, rows, super::shared::no_cabinets(v))) (parts::pages(v, stocks.count)) })
}

pub fn history(v: &UserRequest) -> Result<Response> {
    let request = ListCollections {
        site: v.form.given("site"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
        ..ListCollections::default()
    };
    frame(v, "/collections/history").show(html! { (by_site(v)?) (list(v, &v.run(request)?, None)) })
}

fn variance(v: &UserRequest, collection: &Collection) -> Markup {
    if collection.is_partial && collection.counted_by.is_some() {
        return badge(Tone::Plain, tr!(v, "Counted", "已清点", "已清點"));
    }
    let Some(variance) = collection.variance else {
        return badge(Tone::Warning, tr!(v, "Not counted", "待清点", "待清點"));
    };
    let amount = format::money_text(clawfleet_protocol::money::Amount(variance.unsigned_abs()), collection.currency);
    match variance {
        0 => badge(Tone::Good, tr!(v, "Agrees", "相符", "相符")),
        _ if collection.agrees() == Some(true) => {
            badge(Tone::Good, tr!(v, "Agrees, with test coins", "相符（含测试币）", "相符（含測試幣）"))
        }
        ..0 => badge(Tone::Bad, tr!(v, "{amount} short", "短款 {amount}", "短少 {amount}")),
        _ => badge(Tone::Warning, tr!(v, "{amount} over", "长款 {amount}", "多出 {amount}")),
    }
}

/// Who corrected a record, and what it said before.
pub fn corrected(v: &UserRequest, correction: &Correction, old: Markup) -> Markup {
    html! { small { (tr!(v, "Before the correction: ", "更正前：", "更正前：")) (old) " · " (author(&correction.author)) " " (correction.note) } }
}

/// On a cabinet's own page, times are by its clock, and a count can be entered or corrected.
fn list(v: &UserRequest, collections: &[Collection], page: Option<&Page>) -> Markup {
    let columns = [
        Column::text(tr!(v, "Emptied", "收款时间", "收帳時間")),
        Column::number(tr!(v, "Ledger", "账面", "帳面")),
        Column::number(tr!(v, "Test coins", "测试币", "測試幣")),
        Column::number(tr!(v, "Counted", "实点", "實點")),
        Column::wide(tr!(v, "Variance", "差额", "差額")),
        Column::buttons(),
    ];
    let rows = collections.iter().map(|one| {
        let (path, number) = (format!("/cabinets/{}/cash", one.cabinet), one.number.to_string());
        [
            html! {
                (format::moment_in(v, one.time_ms, page.map_or(&v.zone, |page| &page.zone)))
                small {
                    @if page.is_none() { a.id href=(path) { (one.cabinet) } " " }
                    @if let Some(by) = one.counted_by.as_ref().or(one.marked_by.as_ref()) { (author(by)) }
                }
            },
            money_of(one.expected, one.currency),
            money_of(one.test, one.currency),
            one.counted.map_or(cell("–"), |counted| money_of(counted, one.currency)),
            html! {
                (variance(v, one))
                @if one.is_provisional { " " (badge(Tone::Plain, tr!(v, "Cabinet offline: may change", "机台离线，可能变动", "機台離線，可能變動"))) }
                small { (one.note) }
                @if one.is_partial { small { (tr!(v, "Cash from another site is left out.", "不含其他场地的现金。", "不含其他場地的現金。")) } }
                @for correction in &one.corrections {
                    (corrected(v, correction, money_of(correction.old.get("counted").copied().unwrap_or(0), one.currency)))
                }
            },
            html! {
                @if one.counted_by.is_none() && v.is(Role::Technician) { a.button.small href={ (path) "?collection=" (number) } { (tr!(v, "Enter the count", "录入金额", "輸入金額")) } }
                @if page.is_some() && v.is(Role::Manager) {
                    @if one.counted.is_some() { a.button.small href={ (path) "?collection=" (number) } { (tr!(v, "Correct", "更正", "更正")) } }
                    (confirm(v, &format!("{path}/remove"), &[("number", &number)], tr!(v, "Remove", "删除", "刪除"),
                        tr!(v, "Only for a collection that never took place. Its cash goes to the next one.", "仅用于并未发生的收款。其金额将并入下一次收款。", "僅用於並未發生的收帳。其金額將併入下一次收帳。")))
                }
            },
        ]
    });
    let nothing = empty(
        tr!(v, "No collections yet", "还没有收款记录", "尚無收帳紀錄"),
        tr!(
            v,
            "Enter what you count from a cash box, and it is checked against the ledger.",
            "录入钱箱实点金额后，会自动与账本核对。",
            "輸入錢箱實點金額後，會自動與帳本核對。"
        ),
    );
    html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(collections).map(|one| one.number))) }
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
    let numbered = |field| collections.iter().find(|one| Some(one.number) == v.form.cursor(field));
    let earlier = numbered("collection");
    let waiting = collections.iter().filter(|one| one.counted_by.is_none()).map(|one| {
        let time = calendar::local_text(one.time_ms, &page.zone);
        (
            one.number.to_string(),
            tr!(v, "The one marked at the cabinet at {time}", "{time} 在机台上登记的收款", "{time} 在機台上登記的收帳"),
        )
    });
    let choices = [
        (String::new(), tr!(v, "Choose one", "请选择", "請選擇")),
        (NEW.to_owned(), tr!(v, "A new collection", "新的收款", "新的收帳")),
    ];
    let choices: Vec<_> = choices.into_iter().chain(waiting).collect();
    let currency = earlier.map(|one| one.currency).or(stock.currency);
    let form = currency.filter(|_| v.is(Role::Technician)).map(|currency| post(v, &v.path, html! {
        (once(v)) (hidden("currency", currency.code()))
        div.fields {
            (Field::new(v, "counted", tr!(v, "Counted cash", "实点现金", "實點現金")).unit(currency).required().number())
            @if let Some(earlier) = earlier { (hidden("collection", earlier.number)) } @else {
                @if choices.len() > 2 { (Field::new(v, "collection", tr!(v, "Which collection is it?", "属于哪一次收款？", "屬於哪一次收帳？")).select(choices)) }
                (Field::new(v, "time_ms", tr!(v, "Emptied at", "开箱时间", "開箱時間"))
                    .hint(tr!(v, "For a new collection. Leave it blank if that was just now.", "仅用于新的收款。刚刚开箱的，请留空。", "僅用於新的收帳。剛剛開箱的，請留空。")).typed("datetime-local"))
            }
            (Field::new(v, "note", tr!(v, "Note", "备注", "備註")).text())
        }
        div.actions { button.primary #collect { (tr!(v, "Record the collection", "登记收款", "登記收帳")) } }
    }));
    let title = html! { (tr!(v, "Record a collection", "登记收款", "登記收帳")) @if let Some(one) = earlier { " · " (format::moment_in(v, one.time_ms, &page.zone)) } };
    page.frame("/cash").show(html! {
        @if let Some(made) = numbered("made") { (notice(Tone::Plain, html! { b { (tr!(v, "Collection recorded.", "收款已登记。", "收帳已登記。")) } " " (variance(v, made)) })) }
        div.card { (facts([
            (tr!(v, "In the box", "箱内现金", "箱內現金"), in_box(&stock)),
            (tr!(v, "Test coins", "测试币", "測試幣"), stock.currency.map_or(cell("–"), |currency| money_of(stock.in_box.test, currency))),
            (tr!(v, "Full", "容量", "容量"), fullness(&stock)),
            (tr!(v, "Last emptied", "上次收款", "上次收帳"), last_emptied(v, &stock)),
        ])) }
        @if let Some(form) = form { (card(title, form)) }
        (list(v, &collections, Some(&page)))
    })
}

pub fn record(v: &UserRequest) -> Result<Response> {
    let currency = v.form.text("currency").parse().map_err(|message| Error::invalid("currency", message))?;
    let (is_new, time_ms) = (v.form.text("collection") == NEW, Page::load(v)?.time("time_ms")?);
    if v.form.raw("collection").is_some() {
        v.needed("collection", v.form.given("collection"))?;
    }
    let made = v.run_once(RecordCollection {
        cabinet: v.id.clone(),
        counted: v.needed("counted", v.amount("counted", currency)?)?.0,
        currency: Some(currency),
        collection: if is_new { None } else { v.whole("collection")? },
        time_ms,
        now: is_new && time_ms.is_none(),
        note: v.form.text("note"),
    })?;
    go(&made.map_or_else(|| format!("{}?done", v.path), |made| format!("{}?made={}", v.path, made.number)))
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.run(RemoveCollection { number: v.needed("number", v.whole("number")?)? })?;
    go(&format!("/cabinets/{}/cash?done", v.id))
}

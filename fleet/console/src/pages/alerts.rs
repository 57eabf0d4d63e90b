//! Alerts, when they are raised, and where they are sent.

use axum::response::Response;
use clawfleet_hub::alerts::{
    AcknowledgeAlert, AddWebhook, Alert, AlertKind, EditAlertRules, GetAlertRules, ListAlerts, ListWebhooks,
    RemoveWebhook, TestWebhook,
};
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::trouble::Trouble;
use maud::{Markup, html};

use super::shared::site_filter;
use crate::fields::{Field, ticks};
use crate::layout::{Frame, Section};
use crate::parts::{
    self, Column, PAGE, Tone, author, badge, button, cabinet_cell, card, cell, choices, confirm, empty, hidden, post,
};
use crate::request::UserRequest;
use crate::serve::go;
use crate::words::{self, Translated};
use crate::{format, tr};

fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [("/alerts", tr!(v, "Alerts", "告警", "警示")), ("/alerts/rules", tr!(v, "Rules", "规则", "規則"))];
    let webhooks = v.is(Role::Admin).then(|| ("/alerts/webhooks", tr!(v, "Webhooks", "Webhook", "Webhook")));
    Frame::of(v, Section::Alerts).tabs(tabs.into_iter().chain(webhooks), tab)
}

/// What it is, and what to do about it.
pub fn explain(v: &UserRequest, alert: &Alert) -> Markup {
    let detail = &alert.detail;
    html! {
        @if let Ok(trouble) = alert.subject.parse::<Trouble>() { (trouble.badge(v.language)) small { (words::causes(v.language, trouble)) } }
        @else {
            @let [simplified, traditional] = match alert.kind {
                AlertKind::Offline => ["营业时间内离线，请检查电源和网络。", "營業時間內離線，請檢查電源與網路。"],
                AlertKind::DoorOpened => ["机门曾被打开。", "機門曾被打開。"],
                AlertKind::NoSales => ["营业时间内长时间没有收款和游戏。", "營業時間內長時間沒有收款與遊戲。"],
                AlertKind::CashBoxFull => ["请尽快收款。", "請盡快收帳。"],
                AlertKind::LowStock => ["请尽快补货。", "請盡快補貨。"],
                _ => [detail.as_str(); 2],
            };
            (alert.kind.badge(v.language)) small { (tr!(v, "{detail}", "{simplified}", "{traditional}")) }
        }
    }
}

/// The button, or who has pressed it.
pub fn acknowledgement(v: &UserRequest, alert: &Alert, back: &str) -> Markup {
    html! {
        @if let Some(time) = alert.cleared_ms { (badge(Tone::Good, tr!(v, "Cleared", "已解除", "已解除"))) small { (format::moment(v, time)) } }
        @else if let Some(by) = &alert.acknowledged_by { small { (tr!(v, "Acknowledged by", "确认人", "確認者")) " " (author(by)) } }
        @else if v.is(Role::Technician) { (button(v, &format!("/alerts/{}", alert.number), &[("back", back)], tr!(v, "Acknowledge", "确认", "確認"))) }
    }
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let (site, kind, all) = (v.form.given("site"), v.form.word("kind"), v.form.given("all").is_some());
    let alerts =
        v.run(ListAlerts { cabinet: None, site, kind, all, before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let columns = [
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::wide(tr!(v, "Alert", "告警", "警示")),
        Column::text(tr!(v, "Opened", "发生时间", "發生時間")),
        Column::buttons(),
    ];
    let rows = alerts.iter().map(|alert| {
        [
            cabinet_cell(&alert.cabinet, &alert.name, alert.site.as_deref()),
            explain(v, alert),
            format::ago(v, alert.opened_ms),
            acknowledgement(v, alert, &v.here(&[])),
        ]
    });
    let nothing = empty(
        tr!(v, "No alerts", "没有告警", "沒有警示"),
        tr!(
            v,
            "An alert opens once, and clears by itself when its cause has gone.",
            "每个告警只触发一次，原因消除后自动解除。",
            "每個警示只觸發一次，原因排除後自動解除。"
        ),
    );
    let kinds = AlertKind::ALL.map(|kind| (kind.name(), kind.word(v.language)));
    frame(v, "/alerts").show(html! {
        form.filters {
            (Field::new(v, "kind", tr!(v, "Kind", "类型", "類型")).select([("", tr!(v, "All", "全部", "全部"))].into_iter().chain(kinds)))
            (site_filter(v)?)
            @if all { (hidden("all", 1)) }
            button { (tr!(v, "Filter", "筛选", "篩選")) }
        }
        (choices(v, "all", [("", tr!(v, "Open", "未解除", "未解除")), ("1", tr!(v, "All", "全部", "全部"))]))
        (parts::list(columns, rows, nothing))
        (parts::older(v, parts::last_of(&alerts).map(|alert| alert.number)))
    })
}

pub fn acknowledge(v: &UserRequest) -> Result<Response> {
    v.run(AcknowledgeAlert { number: v.number()? })?;
    go(&v.form.text("back"))
}

pub fn rules(v: &UserRequest) -> Result<Response> {
    let rules = v.run(GetAlertRules {})?;
    let field = |name, label, value: u32, unit: String| {
        Field::new(v, name, label).value(value).unit(unit).disabled(!v.manages_fleet()).number()
    };
    frame(v, "/alerts/rules").show(card(tr!(v, "Raise an alert when", "告警条件", "警示條件"), post(v, "/alerts/rules", html! {
        div.fields {
            (field("offline_minutes", tr!(v, "A cabinet is offline for", "离线达到", "離線達到"), rules.offline_minutes, tr!(v, "min", "分钟", "分鐘")))
            (field("no_sales_hours", tr!(v, "It has sold nothing for", "无销售达到", "無銷售達到"), rules.no_sales_hours, tr!(v, "h", "小时", "小時")))
            (field("cash_box_percent", tr!(v, "Its cash box is this full", "钱箱容量达到", "錢箱容量達到"), rules.cash_box_percent, "%".to_owned()))
        }
        p.hint { (tr!(v, "Only a site's opening hours count. A 0 turns a rule off.", "只计算场地的营业时间。填 0 即关闭该规则。", "只計算場地的營業時間。填 0 即關閉該規則。")) }
        @if v.manages_fleet() { div.actions { button.primary { (tr!(v, "Save", "保存", "儲存")) } } }
    })))
}

pub fn edit_rules(v: &UserRequest) -> Result<Response> {
    let (offline_minutes, no_sales_hours) = (v.whole("offline_minutes")?, v.whole("no_sales_hours")?);
    v.run(EditAlertRules { offline_minutes, no_sales_hours, cash_box_percent: v.whole("cash_box_percent")? })?;
    go("/alerts/rules?done")
}

pub fn webhooks(v: &UserRequest) -> Result<Response> {
    let columns = [
        Column::text(tr!(v, "Name", "名称", "名稱")),
        Column::wide(tr!(v, "Kinds", "类型", "類型")),
        Column::text(tr!(v, "Last delivered", "上次送达", "上次送達")),
        Column::number(tr!(v, "Waiting", "待发送", "待傳送")),
        Column::buttons(),
    ];
    let rows = v.run(ListWebhooks {})?.into_iter().map(|hook| [
        html! { b { (hook.name) } small { (hook.origin) } },
        html! { span.badges { @for kind in &hook.kinds { (kind.badge(v.language)) } @if hook.kinds.is_empty() { (tr!(v, "All", "全部", "全部")) } } },
        html! { (hook.delivered_ms.map_or(cell("–"), |time| format::ago(v, time))) @if hook.failures > 0 { p.error { (hook.problem) } } },
        cell(format::count(hook.waiting)),
        html! {
            (button(v, "/alerts/webhooks/test", &[("name", &hook.name)], tr!(v, "Send a test", "发送测试", "傳送測試")))
            (confirm(v, "/alerts/webhooks/remove", &[("name", &hook.name)], tr!(v, "Remove", "删除", "刪除"),
                tr!(v, "Alerts that wait for it will not be sent.", "尚未发送的告警将不再发送。", "尚未傳送的警示將不再傳送。")))
        },
    ]);
    let nothing = empty(
        tr!(v, "Alerts are not sent anywhere", "告警尚未对外发送", "警示尚未對外傳送"),
        tr!(
            v,
            "Add a webhook to hear of them without opening this page.",
            "添加 Webhook 后，不打开此页面也能收到告警。",
            "新增 Webhook 後，不開啟此頁面也能收到警示。"
        ),
    );
    let title = tr!(v, "Add a webhook", "添加 Webhook", "新增 Webhook");
    let kinds = AlertKind::ALL.map(|kind| (kind.name().to_owned(), kind.word(v.language), false));
    frame(v, "/alerts/webhooks").show(html! {
        (parts::list(columns, rows, nothing))
        (card(&title, post(v, "/alerts/webhooks", html! {
            div.fields {
                (Field::new(v, "name", tr!(v, "Name", "名称", "名稱")).required().text())
                (Field::new(v, "url", tr!(v, "URL", "网址", "網址")).required().typed("url"))
            }
            (ticks(v, "kinds", tr!(v, "Only these kinds (tick none for all)", "仅限这些类型（不选则为全部）", "僅限這些類型（不勾選則為全部）"), kinds))
            div.actions { button.primary { (title) } }
        })))
    })
}

pub fn add_webhook(v: &UserRequest) -> Result<Response> {
    let ticked = v.form.all("kinds");
    let kinds = AlertKind::ALL.into_iter().filter(|kind| ticked.iter().any(|name| name == kind.name())).collect();
    let made = v.run(AddWebhook { name: v.form.text("name"), url: v.form.text("url"), kinds })?;
    let about = tr!(
        v,
        "Its notices are signed with this secret. It is not shown again.",
        "通知将用此密钥签名，它不会再次显示。",
        "通知將以此密鑰簽章，它不會再次顯示。"
    );
    Frame::new(v, Section::Alerts, v.form.text("name")).show(parts::secret(v, about, &made.secret, "/alerts/webhooks"))
}

pub fn test_webhook(v: &UserRequest) -> Result<Response> {
    v.run(TestWebhook { name: v.form.text("name") })?;
    go("/alerts/webhooks")
}

pub fn remove_webhook(v: &UserRequest) -> Result<Response> {
    v.run(RemoveWebhook { name: v.form.text("name") })?;
    go("/alerts/webhooks?done")
}

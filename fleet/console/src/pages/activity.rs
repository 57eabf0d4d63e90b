//! What has been done: commands, phone payments, findings about ledgers, and the audit log.

use axum::response::Response;
use clawfleet_hub::accounting::payments::{ListPayments, MarkRefunded, PaymentState};
use clawfleet_hub::auth::audit_log::ListAudit;
use clawfleet_hub::auth::users::AUTHOR_PREFIX;
use clawfleet_hub::control::commands::{CancelCommand, Command, CommandState, GetCommand, ListCommands, ReviewCommand};
use clawfleet_hub::registry::findings::{DismissFinding, ListFindings};
use clawfleet_hub::{Error, Result, Role};
use clawfleet_protocol::message::Action;
use clawfleet_protocol::text::clip;
use maud::{Markup, html};
use serde::Deserialize;

use crate::fields::Field;
use crate::form::word;
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, PAGE, author, button, cabinet_link, cell, choices, confirm, empty, last_of, older};
use crate::request::UserRequest;
use crate::serve::go;
use crate::words::{self, Translated};
use crate::{format, tr};

#[rustfmt::skip]
fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/commands", tr!(v, "Commands", "指令", "指令")),
        ("/payments", tr!(v, "Payments", "手机支付", "行動支付")),
        ("/findings", tr!(v, "Findings", "账本异常", "帳本異常")),
    ];
    let audit = v.is(Role::Manager).then(|| ("/audit", tr!(v, "Audit log", "审计日志", "稽核紀錄")));
    Frame::of(v, Section::Activity).tabs(tabs.into_iter().chain(audit), tab)
}

fn states<T: Translated + serde::Serialize>(v: &UserRequest, states: &[T]) -> Markup {
    let named = states.iter().map(|state| (word(state), state.word(v.language)));
    choices(v, "state", [(String::new(), tr!(v, "All", "全部", "全部"))].into_iter().chain(named))
}

pub fn commands(v: &UserRequest) -> Result<Response> {
    let commands = v.run(ListCommands {
        cabinet: None,
        state: v.form.word("state"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    frame(v, "/commands").show(html! {
        (states(v, &[CommandState::Queued, CommandState::Held, CommandState::Refused]))
        (command_list(v, &commands, "/commands"))
    })
}

/// `back` is where its buttons return to.
pub fn command_list(v: &UserRequest, commands: &[Command], back: &str) -> Markup {
    let columns = [
        Column::text(tr!(v, "Command", "指令", "指令")),
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::text(tr!(v, "State", "状态", "狀態")),
        Column::text(tr!(v, "When", "时间", "時間")),
        Column::buttons(),
    ];
    let rows = commands.iter().map(|command| {
        let (action, path) = (Action::deserialize(&command.request).ok(), format!("/commands/{}", command.number));
        let may_withdraw = v.is(Role::Manager) || command.author == v.session.actor.name;
        [
            html! { (action.as_ref().map(|action| words::action(v.language, action)).unwrap_or_default()) small { (command.reason) } },
            cabinet_link(&command.cabinet),
            html! { (command.state.badge(v.language)) small { (command.refusal) } },
            html! { (format::moment(v, command.created_ms)) small { (author(&command.author)) } },
            html! {
                @if command.state == CommandState::Queued && may_withdraw { (button(v, &path, &[("back", back)], tr!(v, "Withdraw", "撤回", "撤回"))) }
                @if command.state == CommandState::Held && v.is(Role::Manager) {
                    (button(v, &path, &[("back", back), ("verdict", "drop")], tr!(v, "Drop", "放弃", "放棄")))
                    (confirm(v, &path, &[("back", back), ("verdict", "resend")], tr!(v, "Send again", "重新发送", "重新傳送"),
                        tr!(v, "Nobody can tell whether it acted before. If it did, it will act a second time.", "无法确定此指令是否已执行。若已执行，将会再执行一次。", "無法確定此指令是否已執行。若已執行，將會再執行一次。")))
                }
                @if command.state == CommandState::Done && action == Some(Action::Flight) { a.button.small href={ (path) "/flight" } { (tr!(v, "Download", "下载", "下載")) } }
            },
        ]
    });
    let nothing = empty(
        tr!(v, "No commands", "没有指令", "沒有指令"),
        tr!(
            v,
            "Free games, restarts and other commands are sent from a cabinet's page.",
            "赠送局数、重启等指令可在机台页面发送。",
            "贈送局數、重新啟動等指令可在機台頁面傳送。"
        ),
    );
    html! { (parts::list(columns, rows, nothing)) (older(v, last_of(commands).map(|command| command.number))) }
}

/// Withdraws a command, or decides about one that is held.
pub fn decide(v: &UserRequest) -> Result<Response> {
    let number = v.number()?;
    v.form
        .word("verdict")
        .map_or_else(|| v.run(CancelCommand { number }), |verdict| v.run(ReviewCommand { number, verdict }))?;
    go(&v.form.text("back"))
}

pub fn flight(v: &UserRequest) -> Result<Response> {
    let found = v.run(GetCommand { number: v.number()? })?;
    let gone = || {
        Error::not_found(tr!(
            v,
            "A flight record is kept for 90 days.",
            "运行记录只保留 90 天。",
            "運作紀錄只保留 90 天。"
        ))
    };
    parts::download(
        &format!("{}.scenario", found.command.cabinet),
        "text/plain; charset=utf-8",
        found.flight.ok_or_else(gone)?,
    )
}

pub fn payments(v: &UserRequest) -> Result<Response> {
    let payments = v.run(ListPayments {
        cabinet: None,
        state: v.form.word("state"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(tr!(v, "When", "时间", "時間")),
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::number(tr!(v, "Amount", "金额", "金額")),
        Column::text(tr!(v, "State", "状态", "狀態")),
        Column::buttons(),
    ];
    let rows = payments.iter().map(|payment| [
        html! { (format::moment(v, payment.received_ms)) small { code { (payment.id) } } },
        cabinet_link(&payment.cabinet),
        format::money_in(payment.amount, &payment.currency),
        html! { (payment.state.badge(v.language)) small { (payment.reason) } },
        html! { @if v.is(Role::Manager) && matches!(payment.state, PaymentState::RefundDue | PaymentState::Review) {
            (confirm(v, "/payments", &[("id", &payment.id)], tr!(v, "Mark as refunded", "标记为已退款", "標示為已退款"),
                tr!(v, "The hub moves no money. Refund it with your payment provider first.", "本系统不会转账，请先在支付平台完成退款。", "本系統不會轉帳，請先在支付平台完成退款。")))
        } },
    ]);
    let nothing = empty(
        tr!(v, "No phone payments", "没有手机支付记录", "沒有行動支付紀錄"),
        tr!(
            v,
            "They appear when your payment provider calls the hub's webhook.",
            "支付平台调用 Webhook 后，记录会显示在这里。",
            "支付平台呼叫 Webhook 後，紀錄會顯示在這裡。"
        ),
    );
    frame(v, "/payments").show(html! {
        (states(v, &[PaymentState::RefundDue, PaymentState::Review, PaymentState::Credited]))
        (parts::list(columns, rows, nothing))
        (older(v, last_of(&payments).map(|payment| payment.number)))
    })
}

pub fn mark_refunded(v: &UserRequest) -> Result<Response> {
    v.run(MarkRefunded { id: v.form.text("id") })?;
    go("/payments?done")
}

pub fn findings(v: &UserRequest) -> Result<Response> {
    let all = v.form.given("all").is_some();
    let findings = v.run(ListFindings { cabinet: None, all, before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let columns = [
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::wide(tr!(v, "Finding", "异常", "異常")),
        Column::text(tr!(v, "Last seen", "最近一次", "最近一次")),
        Column::number(tr!(v, "Times", "次数", "次數")),
        Column::buttons(),
    ];
    let rows = findings.iter().map(|finding| [
        cabinet_link(&finding.cabinet),
        html! { (finding.kind.badge(v.language)) small { (finding.detail) } },
        format::moment(v, finding.last_ms),
        cell(format::count(finding.times)),
        html! {
            @if let Some(by) = &finding.dismissed_by { small { (tr!(v, "Dismissed by", "忽略人", "忽略者")) " " (author(by)) } }
            @else if v.is(Role::Manager) { (button(v, &format!("/findings/{}", finding.number), &[], tr!(v, "Dismiss", "忽略", "忽略"))) }
        },
    ]);
    let nothing = empty(
        tr!(v, "Every ledger is in order", "所有账本均正常", "所有帳本皆正常"),
        tr!(
            v,
            "Missing entries, a new SD card or two cabinets with one id would be listed here.",
            "记录缺失、更换 SD 卡或机台编号重复时，会列在这里。",
            "紀錄缺漏、更換 SD 卡或機台編號重複時，會列在這裡。"
        ),
    );
    frame(v, "/findings").show(html! {
        (choices(v, "all", [("", tr!(v, "Open", "未处理", "未處理")), ("1", tr!(v, "All", "全部", "全部"))]))
        (parts::list(columns, rows, nothing))
        (older(v, last_of(&findings).map(|finding| finding.number)))
    })
}

pub fn dismiss(v: &UserRequest) -> Result<Response> {
    v.run(DismissFinding { number: v.number()? })?;
    go("/findings?done")
}

pub fn audit(v: &UserRequest) -> Result<Response> {
    let by =
        v.form.given("user").map(|user| format!("{AUTHOR_PREFIX}{}", user.to_lowercase())).or(v.form.given("token"));
    let lines = v.run(ListAudit {
        subject: v.form.given("subject"),
        author: by,
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let columns = [
        Column::text(tr!(v, "When", "时间", "時間")),
        Column::text(tr!(v, "By", "操作人", "操作者")),
        Column::text(tr!(v, "Action", "操作", "操作")),
        Column::text(tr!(v, "Subject", "对象", "對象")),
        Column::wide(tr!(v, "Detail", "详情", "詳情")),
    ];
    let rows = lines.iter().map(|line| {
        let fields = line.detail.as_object().into_iter().flatten();
        let said = fields.filter(|(_, value)| {
            **value != *line.subject && !matches!(value.to_string().as_str(), "\"\"" | "[]" | "{}")
        });
        let detail = said.map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ");
        let detail = html! { @if !detail.is_empty() { small { code { (clip(&detail, 600)) } } } };
        [
            format::moment(v, line.time_ms),
            author(&line.author),
            cell(words::operation(v.language, &line.action)),
            cell(&line.subject),
            detail,
        ]
    });
    let nothing = empty(
        tr!(v, "Nothing matches", "没有符合条件的记录", "沒有符合條件的紀錄"),
        tr!(v, "Names must be exact.", "名称须完全一致。", "名稱須完全一致。"),
    );
    frame(v, "/audit").show(html! {
        form.filters {
            (Field::new(v, "user", tr!(v, "User", "用户", "使用者")).text())
            (Field::new(v, "token", tr!(v, "Or token", "或令牌", "或權杖")).text())
            (Field::new(v, "subject", tr!(v, "Subject", "对象", "對象")).text())
            button { (tr!(v, "Filter", "筛选", "篩選")) }
        }
        (parts::list(columns, rows, nothing))
        (older(v, last_of(&lines).map(|line| line.number)))
    })
}

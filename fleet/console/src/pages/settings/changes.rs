//! The history of settings, and one change on its way.

use axum::response::Response;
use clawfleet_hub::control::settings::{
    Change, ChangeDetail, GetChange, ListChanges, Progress, PushSettings, RevertChange,
};
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use maud::{Markup, html};

use super::values::ValueFormatter;
use super::{frame, target_link, warnings};
use crate::chart::meter;
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, PAGE, Tone, author, cabinet_link, card, cell, confirm, empty, facts, live, notice};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{format, tr};

pub fn list(v: &UserRequest) -> Result<Response> {
    frame(v, "/changes")
        .show(history(v, v.form.text("target").parse().ok().filter(|target| !matches!(target, Target::Tag(_))))?)
}

pub fn history(v: &UserRequest, target: Option<Target>) -> Result<Markup> {
    let changes = v.run(ListChanges { target, before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let mut formatter = ValueFormatter::new(v);
    let columns = [
        Column::text(tr!(v, "When", "时间", "時間")),
        Column::wide(tr!(v, "Change", "变更", "變更")),
        Column::text(tr!(v, "For", "对象", "對象")),
        Column::text(tr!(v, "By", "操作人", "操作者")),
    ];
    let rows = changes.iter().map(|change| {
        [
            html! { a href={ "/changes/" (change.number) } { (format::moment(v, change.time_ms)) } },
            html! { (formatter.differences(&change.target, &change.differences)) small { (change.note) } },
            target_link(v, &change.target),
            author(&change.author),
        ]
    });
    let nothing = empty(
        tr!(v, "No settings have been changed from the office", "后台还没有改过设置", "後台尚未變更過設定"),
        tr!(
            v,
            "Every change will be listed here with its author, and can be undone.",
            "每次变更及其操作人都会列在这里，并可撤销。",
            "每次變更及其操作者都會列在這裡，並可復原。"
        ),
    );
    Ok(
        html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(&changes).map(|change| change.number))) },
    )
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let ChangeDetail { change, progress } = v.run(GetChange { number: v.number()? })?;
    let Change { number, time_ms, author: by, target, note, differences, .. } = change;
    let progress = delivery(v, number, &progress);
    if parts::is_refresh(v) {
        return parts::refresh(v, progress);
    }
    let undo = html! { @if v.is(Role::Technician) && !differences.is_empty() {
        (confirm(v, &format!("/changes/{number}/revert"), &[], tr!(v, "Undo", "撤销", "復原"),
            tr!(v, "The values from before this change will be sent at once.", "将立即恢复此次变更之前的值。", "將立即恢復此次變更之前的值。")))
    } };
    Frame::new(v, Section::Settings, tr!(v, "Change {number}", "变更 {number}", "變更 {number}"))
        .subtitle(html! { (target_link(v, &target)) " · " (author(&by)) " · " (format::moment(v, time_ms)) })
        .actions(undo)
        .show(html! {
            (progress)
            (card(tr!(v, "What changed", "变更内容", "變更內容"), html! {
                (ValueFormatter::new(v).differences(&target, &differences))
                @if !note.is_empty() { p.hint { (note) } }
            }))
        })
}

fn delivery(v: &UserRequest, number: i64, progress: &Progress) -> Markup {
    let Progress { confirmed, waiting, offline, refused, ref refusals, ref held_back } = *progress;
    let whole = confirmed + waiting + offline + refused;
    let (tone, headline) = match () {
        () if refused > 0 => (Tone::Bad, tr!(v, "Refused.", "被机台拒绝。", "遭機台拒絕。")),
        () if waiting > 0 => (
            Tone::Busy,
            tr!(
                v,
                "Sent. A cabinet takes new settings between games.",
                "已发送。机台会在两局之间应用新设置。",
                "已送出。機台會在兩局之間套用新設定。"
            ),
        ),
        () if offline > 0 => (
            Tone::Warning,
            tr!(
                v,
                "A cabinet that is offline gets it when it connects.",
                "离线的机台会在上线后收到。",
                "離線的機台會在上線後收到。"
            ),
        ),
        () if !held_back.is_empty() => (
            Tone::Warning,
            tr!(
                v,
                "Saved, but not every cabinet can run all of it.",
                "已保存，但部分机台无法应用全部设置。",
                "已儲存，但部分機台無法套用全部設定。"
            ),
        ),
        () if whole == 0 => (
            Tone::Plain,
            tr!(v, "Saved. No cabinet needed it.", "已保存。没有机台需要更新。", "已儲存。沒有機台需要更新。"),
        ),
        () => {
            let all = format::cabinets(v.language, whole);
            (Tone::Good, tr!(v, "Confirmed by {all}.", "{all}已确认生效。", "{all}已確認生效。"))
        }
    };
    let counts = [
        (tr!(v, "Confirmed", "已生效", "已生效"), confirmed),
        (tr!(v, "Waiting", "等待确认", "等待確認"), waiting),
        (tr!(v, "Offline", "离线", "離線"), offline),
        (tr!(v, "Refused", "被拒绝", "遭拒"), refused),
    ];
    let every = if waiting > 0 { Some(1) } else { (offline > 0).then_some(5) };
    live(
        &format!("/changes/{number}"),
        every,
        html! {
            (notice(tone, html! {
                b { (headline) }
                @if refused > 0 { ul { @for refusal in refusals { li { (cabinet_link(&refusal.cabinet)) ": " (refusal.reason) } } } }
            }))
            (warnings::held_back(v, held_back))
            @if whole > 1 {
                div.card {
                    (meter(whole, &[(Tone::Good, confirmed), (Tone::Bad, refused), (Tone::Busy, waiting), (Tone::Warning, offline)]))
                    (facts(counts.map(|(name, count)| (name, cell(format::count(count))))))
                }
            }
        },
    )
}

pub fn revert(v: &UserRequest) -> Result<Response> {
    go(&format!("/changes/{}", v.run(RevertChange { number: v.number()?, note: String::new() })?.change))
}

pub fn push(v: &UserRequest) -> Result<Response> {
    let target = v.form.text("target").parse().map_err(|message| Error::invalid("target", message))?;
    go(&format!("/changes/{}", v.run(PushSettings { target })?.change))
}

//! Rollouts, and one as it goes.

use axum::response::Response;
use clawfleet_hub::control::rollout::{
    GetRollout, ListRollouts, MemberCounts, MemberState, PauseRollout, ResumeRollout, RollBackRollout, Rollout,
    RolloutDetail, RolloutState,
};
use clawfleet_hub::{Error, Result, Role};
use maud::{Markup, html};

use super::values::ValueFormatter;
use super::{frame, target_link};
use crate::chart::meter;
use crate::layout::{Frame, Section};
use crate::parts::{
    self, Column, PAGE, author, button, cabinet_link, card, card_with, cell, confirm, empty, facts, live,
};
use crate::request::UserRequest;
use crate::serve::go;
use crate::words::Translated;
use crate::{format, tr};

const MAX_MEMBERS_SHOWN: usize = 100;

fn counts(tally: &MemberCounts) -> [(MemberState, u64); 5] {
    use MemberState::*;
    [(Done, tally.done), (Failed, tally.failed), (Sent, tally.sent), (Pending, tally.pending), (Waiting, tally.waiting)]
}

fn progress(tally: &MemberCounts) -> Markup {
    meter(tally.total(), &counts(tally).map(|(state, count)| (state.words().0, count))[..4])
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let rollouts = v.run(ListRollouts { before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let mut formatter = ValueFormatter::new(v);
    let columns = [
        Column::text(tr!(v, "Started", "开始时间", "開始時間")),
        Column::wide(tr!(v, "Change", "变更", "變更")),
        Column::text(tr!(v, "For", "对象", "對象")),
        Column::text(tr!(v, "State", "状态", "狀態")),
        Column::text(tr!(v, "Confirmed", "已生效", "已生效")),
    ];
    let rows = rollouts.iter().map(|rollout| {
        [
            html! { a href={ "/rollouts/" (rollout.number) } { (format::moment(v, rollout.created_ms)) } },
            formatter.differences(&rollout.target, &rollout.differences),
            target_link(v, &rollout.target),
            rollout.state.badge(v.language),
            html! { (rollout.cabinets.done) " / " (rollout.cabinets.total()) (progress(&rollout.cabinets)) },
        ]
    });
    let nothing = empty(
        tr!(v, "No rollouts yet", "还没有分批发布", "尚無分批發布"),
        tr!(
            v,
            "A rollout tries a change on a few cabinets first, and takes it back if it goes wrong. Start one from the preview of a change.",
            "分批发布会先在少数机台上试用变更，出问题时自动回滚。可在变更预览页发起。",
            "分批發布會先在少數機台上試用變更，出問題時自動復原。可在變更預覽頁發起。"
        ),
    );
    let older = parts::older(v, parts::last_of(&rollouts).map(|rollout| rollout.number));
    frame(v, "/rollouts").show(html! { (parts::list(columns, rows, nothing)) (older) })
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let RolloutDetail { rollout, mut members } = v.run(GetRollout { number: v.number()?, members: true })?;
    let Rollout { number, state, wave, cabinets, .. } = rollout;
    members.sort_by_key(|member| {
        (member.state != MemberState::Failed, member.wave.is_none(), std::cmp::Reverse(member.wave))
    });
    let (path, hidden) = (format!("/rollouts/{number}"), members.len().saturating_sub(MAX_MEMBERS_SHOWN));
    let controls = html! { @if v.is(Role::Manager) { div.actions {
        @if state == RolloutState::Running { (button(v, &path, &[("do", "pause")], tr!(v, "Pause", "暂停", "暫停"))) }
        @if state == RolloutState::Paused { (button(v, &path, &[("do", "resume")], tr!(v, "Resume", "继续", "繼續"))) }
    } } };
    let columns = [
        Column::text(tr!(v, "Cabinet", "机台", "機台")),
        Column::text(tr!(v, "State", "状态", "狀態")),
        Column::text(tr!(v, "Wave", "批次", "批次")),
        Column::wide(tr!(v, "Detail", "详情", "詳情")),
    ];
    let rows = members.iter().take(MAX_MEMBERS_SHOWN).map(|member| {
        let wave = member.wave.map(|wave| wave.to_string()).unwrap_or_default();
        [cabinet_link(&member.cabinet), member.state.badge(v.language), cell(wave), cell(&member.detail)]
    });
    let title = html! { (state.badge(v.language)) @if state.is_active() && wave > 0 { " " (tr!(v, "Wave {wave}", "第 {wave} 批", "第 {wave} 批")) } };
    let standing = live(
        &path,
        state.is_active().then_some(2),
        html! {
            (card_with(title, controls, html! {
                (progress(&cabinets))
                (facts(counts(&cabinets).map(|(state, count)| (state.word(v.language), cell(format::count(count))))))
                @if let Some(until) = rollout.soak_until_ms.filter(|_| state.is_active()) {
                    p { (tr!(v, "This wave is watched until", "本批观察至", "本批觀察至")) " " (format::moment(v, until)) }
                }
                @if !rollout.detail.is_empty() { p.hint { (rollout.detail) } }
            }))
            (card(tr!(v, "What changes", "变更内容", "變更內容"), html! {
                (ValueFormatter::new(v).differences(&rollout.target, &rollout.differences))
                @if !rollout.note.is_empty() { p.hint { (rollout.note) } }
            }))
            (parts::list(columns, rows, html! {}))
            @if hidden > 0 { p.hint { (tr!(v, "And {hidden} more.", "另有 {hidden} 台。", "另有 {hidden} 台。")) } }
        },
    );
    if parts::is_refresh(v) {
        return parts::refresh(v, standing);
    }
    let roll_back = html! { @if v.is(Role::Manager) && state != RolloutState::RolledBack {
        (confirm(v, &path, &[("do", "roll_back")], tr!(v, "Roll back", "回滚", "復原"),
            tr!(v, "Every cabinet that has this change will go back to what it ran before.", "所有已应用此变更的机台都会恢复原设置。", "所有已套用此變更的機台都會恢復原設定。")))
    } };
    Frame::new(v, Section::Settings, tr!(v, "Rollout {number}", "分批发布 {number}", "分批發布 {number}"))
        .subtitle(html! { (target_link(v, &rollout.target)) " · " (author(&rollout.author)) " · " (format::moment(v, rollout.created_ms)) })
        .actions(roll_back)
        .show(standing)
}

pub fn steer(v: &UserRequest) -> Result<Response> {
    let number = v.number()?;
    match v.form.text("do").as_str() {
        "pause" => v.run(PauseRollout { number }),
        "resume" => v.run(ResumeRollout { number }),
        "roll_back" => v.run(RollBackRollout { number }),
        _ => Err(Error::not_found("")),
    }?;
    go(&v.path)
}

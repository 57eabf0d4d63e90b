//! Rollouts, and one as it goes.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::control::rollout::{
    GetRollout, ListRollouts, MemberCounts, MemberState, PauseRollout, ResumeRollout, RollBackRollout, Rollout,
    RolloutDetail, RolloutState,
};
use clawfleet_hub::control::settings::{ChangeDetail, DeliveryGroup, DeliveryState, GetChange, is_for_board};
use clawfleet_language::t;
use maud::{Markup, html};

use super::values::ValueFormatter;
use super::{changes, delivery, frame, target_link, warnings};
use crate::chart::meter;
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{self, Column, PAGE, author, button, cabinet_link, card, card_with, cell, confirm, empty, facts};
use crate::request::UserRequest;
use crate::words::{self, Translated};

const MAX_MEMBERS_SHOWN: usize = 100;

fn counts(tally: &MemberCounts) -> [(MemberState, u64); 5] {
    use MemberState::*;
    [(Done, tally.done), (Failed, tally.failed), (Sent, tally.sent), (Pending, tally.pending), (Waiting, tally.waiting)]
}

fn progress(tally: &MemberCounts) -> Markup {
    meter(tally.total(), &counts(tally).map(|(state, count)| (state.words().0, count))[..4])
}

fn rolled_back(v: &UserRequest, Rollout { rollback, release, .. }: &Rollout) -> String {
    let (back, all) = (DeliveryGroup::count(rollback, DeliveryState::Confirmed), delivery::total(rollback));
    if release.is_some() { t!(v, "releases-back", back, all) } else { t!(v, "settings-back-all-back-on", back, all) }
}

/// What the rollout sends.
fn content(v: &UserRequest, formatter: &mut ValueFormatter, rollout: &Rollout) -> Markup {
    match &rollout.release {
        Some(label) => cell(t!(v, "action-install", release = words::release(v.language, label))),
        None => formatter.differences(&rollout.target, &rollout.differences),
    }
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let rollouts = v.run(ListRollouts { before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let mut formatter = ValueFormatter::new(v);
    let columns = [
        Column::text(t!(v, "settings-started")),
        Column::wide(t!(v, "settings-change")),
        Column::text(t!(v, "settings-for")),
        Column::text(t!(v, "common-state")),
        Column::text(t!(v, "settings-progress")),
    ];
    let rows = rollouts.iter().map(|rollout| {
        [
            html! { a href={ "/rollouts/" (rollout.number) } { (format::moment(v, rollout.created_ms)) } },
            content(v, &mut formatter, rollout),
            target_link(v, &rollout.target),
            html! { (rollout.state.badge(v.language)) " " (changes::undone(v, rollout.reverted_by)) },
            match rollout.state {
                RolloutState::RolledBack => html! { (rolled_back(v, rollout)) (delivery::bar(&rollout.rollback)) },
                _ => html! { (rollout.cabinets.done) " / " (rollout.cabinets.total()) (progress(&rollout.cabinets)) },
            },
        ]
    });
    let nothing = empty(t!(v, "settings-no-rollouts-yet"), t!(v, "settings-rollout-tries-change-on"));
    let older = parts::older(v, parts::last_of(&rollouts).map(|rollout| rollout.number));
    frame(v, "/rollouts").show(live(v, html! { (parts::list(columns, rows, nothing)) (older) }))
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let RolloutDetail { rollout, mut members, may_steer } = v.run(GetRollout { number: v.number()?, members: true })?;
    let Rollout { number, state, wave, cabinets, .. } = rollout;
    let is_rolled_back = state == RolloutState::RolledBack;
    // Once it is done, its line in the history says which cabinets run it now.
    let final_change = rollout.change.and_then(|number| v.run(GetChange { number }).ok());
    // After a rollout has ended, only the cabinets that failed are listed.
    if is_rolled_back || final_change.is_some() {
        members.retain(|member| member.state == MemberState::Failed);
    }
    members.sort_by_key(|member| {
        (member.state != MemberState::Failed, member.wave.is_none(), std::cmp::Reverse(member.wave))
    });
    let (path, hidden) = (format!("/rollouts/{number}"), members.len().saturating_sub(MAX_MEMBERS_SHOWN));
    let warning = t!(v, "settings-every-cabinet-has-change");
    let rollback_warning = if rollout.release.is_some() || !may_steer {
        cell(warning)
    } else {
        warnings::with_lost(v, warning, &rollout.target)
    };
    let controls = html! { @if may_steer { div.actions {
        (confirm(v, &path, &[("do", "roll_back")], t!(v, "settings-roll-back"), rollback_warning))
        @if state == RolloutState::Running { (button(v, &path, &[("do", "pause")], t!(v, "settings-pause"))) }
        @if state == RolloutState::Paused { (button(v, &path, &[("do", "resume")], t!(v, "settings-resume"))) }
    } } };
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::text(t!(v, "common-state")),
        Column::text(t!(v, "settings-wave")),
        Column::wide(t!(v, "common-detail")),
    ];
    let rows = members.iter().take(MAX_MEMBERS_SHOWN).map(|member| {
        let wave = member.wave.map(|wave| wave.to_string()).unwrap_or_default();
        [
            cabinet_link(&member.cabinet),
            member.state.badge(v.language),
            cell(wave),
            cell(words::reason(v.language, member.cause.as_ref(), &member.detail)),
        ]
    });
    let title = html! { span id=[final_change.is_none().then_some("result")] { (state.badge(v.language)) } @if state.is_active() && wave > 0 { " " (t!(v, "settings-wave-wave", wave)) } };
    let body = live(
        v,
        html! {
            (card_with(title, controls, html! {
                @if is_rolled_back {
                    p { b { (rolled_back(v, &rollout)) } } (delivery::bar(&rollout.rollback)) (delivery::list(v, &rollout.rollback))
                } @else if let Some(ChangeDetail { change, progress, .. }) = &final_change {
                    (changes::state(v, change, progress))
                    p { a href={ "/changes/" (change.number) } { (t!(v, "settings-change-number", number = change.number)) } }
                } @else {
                    (progress(&cabinets))
                    (facts(counts(&cabinets).map(|(state, count)| (state.word(v.language), cell(format::count(count))))))
                }
                @if let Some(until) = rollout.soak_until_ms.filter(|_| state.is_active() && (rollout.release.is_none() || cabinets.waiting > 0)) {
                    p { (t!(v, "settings-wave-watched-until")) " " (format::moment(v, until)) }
                }
                @if !rollout.detail.is_empty() { p.hint { (words::reason(v.language, rollout.cause.as_ref(), &rollout.detail)) } }
            }))
            (card(t!(v, "settings-what-changes"), html! {
                (content(v, &mut ValueFormatter::new(v), &rollout))
                @if let Ok(target) = rollout.target.parse() && rollout.differences.iter().any(|it| is_for_board(&it.key)) {
                    (warnings::monitored(v, &target))
                }
                @if !rollout.note.is_empty() { p.hint { (rollout.note) } }
            }))
            @if !members.is_empty() { (parts::list(columns, rows, html! {})) }
            @if hidden > 0 { p.hint { (t!(v, "settings-and-hidden-more", hidden)) } }
        },
    );
    Frame::new(v, Section::Settings, t!(v, "settings-rollout-number", number))
        .subtitle(html! { (target_link(v, &rollout.target)) " · " (author(v, &rollout.author)) " · " (format::moment(v, rollout.created_ms)) })
        .refreshed_every(if state.is_active() || delivery::is_waiting(&rollout.rollback) { 2 } else { 5 }).show(body)
}

pub fn steer(v: &UserRequest) -> Result<Response> {
    let (number, back) = (v.number()?, |_| Outcome::page(&v.path));
    match v.form.text("do").as_str() {
        "pause" => v.submit(PauseRollout { number }, back),
        "resume" => v.submit(ResumeRollout { number }, back),
        "roll_back" => v.submit(RollBackRollout { number }, back),
        _ => Err(parts::not_found()),
    }
}

//! The history of settings, and one change on its way.

use axum::response::Response;
use clawfleet_hub::Result;
use clawfleet_hub::control::settings::{
    AdoptSettings, Change, ChangeDetail, ChangeGroup, Changed, GetChange, ListChanges, Progress, PushSettings,
    RevertChange,
};
use clawfleet_hub::registry::target::Target;
use clawfleet_language::{message, t};
use maud::{Markup, html};

use super::draft::POLICY;
use super::values::ValueFormatter;
use super::{delivery, frame, target_link, warnings};
use crate::live::live;
use crate::outcome::Outcome;

use crate::form::Form;
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, PAGE, Tone, author, badge, card, confirm, empty, notice};
use crate::request::{UserRequest, WAS};
use crate::{format, words};

const MAX_GROUPS_SHOWN: usize = 10;

pub fn list(v: &UserRequest) -> Result<Response> {
    frame(v, "/changes")
        .show(history(v, v.form.text("target").parse().ok().filter(|target| !matches!(target, Target::Tag(_))))?)
}

pub fn history(v: &UserRequest, target: Option<Target>) -> Result<Markup> {
    let changes = v.run(ListChanges { target, before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let mut formatter = ValueFormatter::new(v);
    let columns = [
        Column::text(t!(v, "common-when")),
        Column::wide(t!(v, "settings-change")),
        Column::text(t!(v, "settings-for")),
        Column::text(t!(v, "common-by")),
    ];
    let rows = changes.iter().map(|change| {
        [
            html! { a href={ "/changes/" (change.number) } { (format::moment(v, change.time_ms)) } },
            html! { (what_changed(v, &mut formatter, change)) small { (note(v, change)) } (undone(v, change.reverted_by)) },
            target_link(v, &change.target),
            author(v, &change.author),
        ]
    });
    let nothing = empty(t!(v, "settings-no-settings-have-been"), t!(v, "settings-every-change-listed-here"));
    Ok(live(
        v,
        html! { (parts::list(columns, rows, nothing)) (parts::older(v, parts::last_of(&changes).map(|change| change.number))) },
    ))
}

fn what_changed(v: &UserRequest, formatter: &mut ValueFormatter, change: &Change) -> Markup {
    html! {
        @if change.groups.is_empty() { (formatter.differences(&change.target, &change.differences)) }
        @for ChangeGroup { differences, cabinets } in change.groups.iter().take(MAX_GROUPS_SHOWN) {
            div {
                small { (warnings::some_cabinets(v, cabinets)) }
                @if differences.is_empty() { p { (t!(v, "settings-they-had-values-already")) } }
                (formatter.differences(&format!("cabinet:{}", cabinets.first().map_or("", String::as_str)), differences))
            }
        }
        @if change.groups.len() > MAX_GROUPS_SHOWN {
            @let rest = format::cabinets(v.language, change.groups[MAX_GROUPS_SHOWN..].iter().map(|group| group.cabinets.len() as u64).sum());
            small { (t!(v, "settings-and-rest-more-from", rest)) }
        }
    }
}

fn note(v: &UserRequest, Change { note, cause, .. }: &Change) -> String {
    cause.as_ref().map_or_else(|| note.clone(), |cause| words::reason(v.language, Some(cause), note))
}

pub fn undone(v: &UserRequest, reverted_by: Option<i64>) -> Markup {
    html! { @if let Some(number) = reverted_by {
        a href={ "/changes/" (number) } { (badge(Tone::Plain, t!(v, "settings-undone-by-change-number", number))) }
    } }
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let ChangeDetail { change, progress, may_revert } = v.run(GetChange { number: v.number()? })?;
    let (number, target) = (change.number, &change.target);
    let undo = live(
        v,
        html! { @if may_revert {
            (confirm(v, &format!("/changes/{number}/revert"), &[], t!(v, "settings-undo"), warnings::with_lost(v,
                t!(v, "settings-values-from-before-change"), target)))
        } },
    );
    Frame::new(v, Section::Settings, t!(v, "settings-change-number", number))
.subtitle(html! { (target_link(v, target)) " · " (author(v, &change.author)) " · " (format::moment(v, change.time_ms)) })
.actions(undo)
.refreshed_every(if progress.waiting > 0 { 1 } else { 3 })
.show(html! {
            (live(v, state(v, &change, &progress)))
            (card(t!(v, "settings-what-changed"), html! {
                (what_changed(v, &mut ValueFormatter::new(v), &change))
                @if !change.note.is_empty() { p.hint { (note(v, &change)) } }
            }))
        })
}

/// Which cabinets run a change now.
pub fn state(
    v: &UserRequest,
    change: &Change,
    Progress { groups, held_back, refused, confirmed, .. }: &Progress,
) -> Markup {
    // An undone change is in force again if the change that undid it has been undone.
    let is_undone = change.reverted_by.is_some() && *refused + *confirmed == 0;
    let (tone, headline) = match () {
        () if is_undone => (Tone::Plain, t!(v, "settings-change-has-been-undone")),
        () if groups.is_empty() => (Tone::Plain, t!(v, "settings-saved-no-cabinet-being")),
        () => delivery::headline(v, groups),
    };
    html! {
        (notice(tone, html! { b #result { (headline) } @if *confirmed == 0 { " " (undone(v, change.reverted_by)) } }))
        (warnings::held_back(v, held_back))
        @if !groups.is_empty() && !is_undone { div.card { @if delivery::total(groups) > 1 { (delivery::bar(groups)) } (delivery::list(v, groups)) } }
    }
}

/// The page that follows a change.
pub fn follow(changed: Changed) -> Outcome {
    Outcome::page(format!("/changes/{}", changed.change))
}

pub fn revert(v: &UserRequest) -> Result<Response> {
    v.submit(RevertChange { number: v.number()?, note: String::new() }, follow)
}

pub fn push(v: &UserRequest) -> Result<Response> {
    v.submit(PushSettings { target: v.target()? }, follow)
}

/// It leads back to its page, which may be the preview of a change that would have removed the values.
pub fn adopt(v: &UserRequest) -> Result<Response> {
    let next = without_old_values(v);
    v.submit(AdoptSettings { target: v.target()? }, |Changed { change, .. }| {
        Outcome::said(next, message!("settings-values-from-cabinets-menu", change))
    })
}

/// The page's address, without the old values of the fields that the user has changed. The adoption replaces those
/// values, and the preview would take that for somebody else's change.
fn without_old_values(v: &UserRequest) -> String {
    let query = Form::parse(v.here(&[]).split_once('?').map_or("", |(_, query)| query).as_bytes());
    // A policy and its parameters are one setting.
    let setting = |name: &str| if name.starts_with(POLICY) { POLICY.to_owned() } else { name.to_owned() };
    let old = Vec::from_iter(query.0.iter().filter_map(|(field, was)| Some((field, field.strip_prefix(WAS)?, was))));
    let changed = old.iter().filter(|(_, name, was)| query.raw(name) != Some(was)).map(|(_, name, _)| setting(name));
    let changed = Vec::from_iter(changed);
    let dropped = old.iter().filter(|(_, name, _)| changed.contains(&setting(name)));
    v.here(&Vec::from_iter(dropped.map(|(field, ..)| (field.as_str(), ""))))
}

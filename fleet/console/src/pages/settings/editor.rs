//! The settings form.

use axum::response::Response;
use clawfleet_hub::control::settings::ChangeSettings;
use clawfleet_hub::control::settings::schedule::Schedule;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::schema::Kind;
use clawfleet_protocol::settings::Shape;
use maud::{Markup, html};

use super::draft::{Draft, POLICY, Slot};
use super::values::{self, ValueFormatter};
use super::{editor_url, schedules, warnings};
use crate::fields::{self, Field};
use crate::layout::{Frame, Section};
use crate::parts::{Tone, badge, card, hidden, notice, post_with_preview, target_name};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{format, pickers, words};

/// The groups that are changed most come first, and are open.
const FIRST: [&str; 3] = ["pricing", "guarantee", "grip"];
const OPEN: usize = 2;

pub fn page(v: &UserRequest) -> Result<Response> {
    if let Some(tag) = v.form.given("tag") {
        return go(&editor_url(&Target::Tag(tag)));
    }
    if v.form.given("target").is_none() {
        return choose_target(v);
    }
    let draft = Draft::load(v)?;
    let mut groups = FIRST.to_vec();
    for group in draft.slots.iter().map(group_of) {
        if !groups.contains(&group) {
            groups.push(group);
        }
    }
    groups.retain(|group| draft.slots.iter().any(|slot| group_of(slot) == *group));
    let is_monitor = draft.reported.as_ref().is_some_and(|reported| reported.mode == Mode::Monitor);
    let is_cabinet = matches!(draft.target, Target::Cabinet(_));
    let may_send = if draft.target == Target::Fleet {
        v.manages_fleet()
    } else {
        if is_cabinet { v.may_ask::<ChangeSettings>() } else { v.is(Role::Manager) }
    };
    let form = html! {
        div.stack {
            (hidden("target", draft.target.to_string()))
            @for schedule in &draft.schedules {
                (notice(Tone::Plain, html! {
                    (t!(v, "settings-schedule-in-force-now")) " " (schedules::name_and_state(v, schedule))
                    (schedules::settings(v, schedule))
                }))
            }
            (warnings::monitored(v, &draft.target))
            @if !is_monitor {
                (card(words::name(v.language, "group", POLICY), policies(v, &draft, may_send && sets_odds(v))))
            }
            @for (place, group) in groups.into_iter().enumerate() { (section(v, &draft, group, place < OPEN, may_send)) }
            @if may_send {
                div.card.send {
                    small { (t!(v, "settings-nothing-sent-until-you")) }
                    button.primary { (t!(v, "common-preview")) }
                }
            }
        }
    };
    let name = target_name(v, &draft.target);
    let about =
        if is_cabinet { t!(v, "settings-clear-field-to-follow") } else { t!(v, "settings-blank-field-leaves-each") };
    Frame::new(v, Section::Settings, t!(v, "settings-settings-name", name)).subtitle(about).show(post_with_preview(
        v,
        "/settings/preview",
        &editor_url(&draft.target),
        form,
    ))
}

pub fn choose_target(v: &UserRequest) -> Result<Response> {
    let sites = v.run(ListSites {})?;
    let fleet = v.manages_fleet().then_some((Target::Fleet, v.fleet.cabinets));
    let targets = fleet.into_iter().chain(sites.into_iter().map(|site| (Target::Site(site.name), site.cabinets)));
    let ask = |field, label| {
        html! {
            form.filters action="/settings" { (Field::new(v, field, label).required().text()) button { (t!(v, "settings-open")) } }
        }
    };
    let about = t!(v, "settings-cabinets-own-settings-win");
    Frame::new(v, Section::Settings, t!(v, "settings-which-cabinets")).subtitle(about).show(html! {
        div.columns {
            (card(t!(v, "settings-fleet-or-site"), html! {
                ul.rows { @for (target, count) in targets {
                    li { a href=(editor_url(&target)) { (target_name(v, &target)) } span.hint { (format::cabinets(v.language, count)) } }
                } }
            }))
            (card(t!(v, "settings-cabinet-or-tag"), html! {
                (ask("target", t!(v, "common-cabinet-id")))
                (ask("tag", t!(v, "settings-tag")))
            }))
        }
    })
}

fn sets_odds(v: &UserRequest) -> bool {
    v.is(Role::Manager) || v.is_owner()
}

fn group_of(slot: &Slot) -> &str {
    slot.name.split('.').next().unwrap_or_default()
}

fn section(v: &UserRequest, draft: &Draft, group: &str, is_open: bool, may_send: bool) -> Markup {
    let slots: Vec<_> = draft.slots.iter().filter(|slot| group_of(slot) == group).collect();
    let at_fault = v.problem.as_ref().and_then(|problem| problem.field.as_deref());

    let set_here =
        slots.iter().filter(|slot| draft.office.get(&slot.name).is_some_and(|set| set.from == draft.target)).count();
    html! {
        details.card open[is_open || slots.iter().any(|slot| at_fault == Some(&slot.name) || v.is_touched(&slot.name, &slot.text))] {
            summary {
                (words::name(v.language, "group", group))
                @if set_here > 0 { (badge(Tone::Busy, t!(v, "settings-set-here-set-here", set_here))) }
            }
            div.fields { @for slot in slots { (field(v, draft, slot, may_send && (!slot.is_guarded || sets_odds(v)))) } }
        }
    }
}

fn policies(v: &UserRequest, draft: &Draft, may_edit: bool) -> Markup {
    let is_kept = v.is_touched(POLICY, &draft.policy) || fields::is_conflict(v, POLICY);
    let chosen = v.form.raw(POLICY).filter(|_| is_kept).unwrap_or(&draft.policy);
    let radio = |value: &str| html! { input type="radio" name=(POLICY) value=(value) checked[value == chosen] disabled[!may_edit]; };
    let may_unset = draft.policy.is_empty() || draft.office.get(POLICY).is_some_and(|set| set.from == draft.target);
    html! {
        fieldset aria-label=(words::setting(v.language, POLICY).name) {
            (fields::was(v, POLICY, &draft.policy))
            @for (name, slots) in &draft.policies {
                @let (title, about) = words::policy(v.language, name);
                div.policy {
                    label { (radio(name)) b { (title) } small { (about) } }
                    div.fields { @for slot in slots { (field(v, draft, slot, may_edit)) } }
                }
            }
            @if may_unset { div.policy { label { (radio("")) (t!(v, "settings-not-set-here")) } } }
        }
        @if let Some(problem) = fields::problem(v, POLICY) { p.error { (problem) } }
        @if fields::is_conflict(v, POLICY) {
            p.error { (t!(v, "common-now-current", current = words::policy(v.language, &draft.policy).0)) }
        }
        @if let Some(origin) = origin(v, draft, POLICY) { p.hint { (origin) } }
    }
}

/// Where a value comes from, if that is worth knowing.
fn origin(v: &UserRequest, draft: &Draft, key: &str) -> Option<Markup> {
    let drift = draft.reported.as_ref().and_then(|reported| reported.drift.iter().find(|(drifted, _)| *drifted == key));
    if let Some((_, value)) = drift {
        let value = ValueFormatter::new(v).value(&draft.target.to_string(), key, value, None);
        return Some(badge(Tone::Warning, t!(v, "settings-changed-at-cabinet-to", value)));
    }
    if let Some(Schedule { name, .. }) = draft.schedules.iter().rfind(|schedule| schedule.settings.0.contains_key(key))
    {
        return Some(badge(Tone::Warning, t!(v, "settings-schedule-name-sets-now", name)));
    }
    let from = &draft.office.get(key)?.from;
    let name = target_name(v, from);
    Some(if *from == draft.target {
        badge(Tone::Busy, t!(v, "settings-set-here"))
    } else {
        badge(Tone::Plain, t!(v, "settings-from-name", name))
    })
}

fn field(v: &UserRequest, draft: &Draft, slot: &Slot, may_edit: bool) -> Markup {
    let Slot { name, label, shape, text, .. } = slot;
    let help = if *shape == Shape::Bundles {
        values::allowed(shape, draft.currency).text(v.language)
    } else {
        label.help.clone()
    };
    let field = (Field::new(v, name, label.name.as_str()).edits(text).disabled(!may_edit))
        .unit(if slot.is_money() { draft.currency.code() } else { &label.unit })
        .hint(html! { (help) @if let Some(origin) = origin(v, draft, name) { " " (origin) } });
    let options = |values: Vec<&str>| {
        let named = values.into_iter().map(|value| (value.to_owned(), words::name(v.language, "option", value)));
        [(String::new(), "—".to_owned())].into_iter().chain(named).collect::<Vec<_>>()
    };
    match shape {
        Shape::Simple(Kind::Flag) => field.select(options(vec!["true", "false"])),
        Shape::Simple(Kind::Choice { options: all }) => field.select(options(all.iter().map(String::as_str).collect())),
        Shape::Simple(Kind::Integer { min, max }) => field.placeholder(format!("{min}–{max}")).number(),
        Shape::Simple(Kind::Number { min, max, .. }) => field.placeholder(format!("{min}–{max}")).number(),
        Shape::Simple(Kind::Amount { .. }) => field.number(),
        Shape::Currency => field.select(pickers::currencies(v.language, text)),
        Shape::Bundles | Shape::Payout => field.text(),
    }
}

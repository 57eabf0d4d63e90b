//! What a change would do, and the three ways to send it.

use axum::response::Response;
use clawfleet_hub::accounting::entries;
use clawfleet_hub::control::rollout::{Guards, StartRollout};
use clawfleet_hub::control::settings::schedule::AddSchedule;
use clawfleet_hub::control::settings::{
    ChangeSettings, Changed, Config, Difference, GetSettings, Group, ListDrift, Plan, is_guarded,
};
use clawfleet_protocol::bytes::Hex;
use clawfleet_protocol::mode::Mode;

use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::settings::{Key, Layer, Layers, Settings};
use maud::{Markup, html};

use super::draft::{self, Draft, Edits};
use super::values::ValueFormatter;
use super::{changes, delivery, editor, warnings};
use crate::fields::Field;
use crate::form::{address, percent, url};
use crate::hooks::RECENT_ENTRIES;
use crate::layout::{Frame, Section};
use crate::outcome::Outcome;
use crate::parts::{Tone, card, card_with, hidden, notice, post, target_name};
use crate::request::{BACK, UserRequest};
use crate::serve::go;
use crate::{format, pickers};

const MAX_GROUPS_SHOWN: usize = 20;
/// The field that holds a digest of what a tag's preview showed. A tag has no layer, so its form has no old values by
/// which to notice somebody else's change.
const PREVIEWED: &str = "previewed";

fn change(v: &UserRequest) -> Result<ChangeSettings> {
    let draft = Draft::load(v)?;
    let Edits { set, unset } = draft.edits(v)?;
    let change = ChangeSettings { target: draft.target, set, unset, note: v.form.text("note") };
    // An empty plan means that this form was already sent, so it is not a conflict.
    let is_stale = |shown: String| {
        v.dry_run(change.clone()).is_ok_and(|Changed { plan, .. }| !plan.groups.is_empty() && digest(&plan) != shown)
    };
    if v.form.given(PREVIEWED).is_some_and(is_stale) {
        return Err(Error::conflict(message!("settings-cabinets-changed-since-preview")));
    }
    Ok(change)
}

fn digest(plan: &Plan) -> String {
    Hex::<8>::digest(format!("{:?}", plan.groups)).to_string()
}

/// Leads to the preview, at an address that can be reloaded and gone back to. A request that no page has sent gets it at once.
pub fn open(v: &UserRequest) -> Result<Response> {
    if v.form.given(BACK).is_none() {
        return page(v);
    }
    let draft = Draft::load(v)?;
    draft.edits(v)?;
    go(&address("/settings/preview", draft.carried(v)))
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let draft = Draft::load(v)?;
    let (Edits { set, unset }, carried, target) = (draft.edits(v)?, draft.carried(v), &draft.target);
    let only_sets = unset.is_empty();
    let plan = v.dry_run(ChangeSettings { target: target.clone(), set, unset, note: String::new() })?.plan;
    // A form for each way, so that Enter in a rollout's field cannot send the change to every cabinet at once.
    let form = |action, fields: Markup| {
        post(
            v,
            action,
            html! {
                @for (name, value) in &carried { (hidden(name, value)) }
                @if matches!(target, Target::Tag(_)) { (hidden(PREVIEWED, digest(&plan))) }
                (fields)
            },
        )
    };
    Frame::new(v, Section::Settings, t!(v, "settings-check-the-change")).subtitle(target_name(v, target)).show(html! {
        (effects(v, target, &plan))
        @if let Some(forecast) = forecast(v, &plan) { (forecast) }
        div.card { (form("/changes", html! {
            (Field::new(v, "note", t!(v, "settings-note-for-history")).text())
            div.actions {
                button.primary #send { (t!(v, "settings-send-now")) }
                a.button #back href=(address("/settings", carried.iter().copied())) { (t!(v, "common-back-to-form")) }
            }
        })) }
        @if v.is(Role::Manager) && plan.cabinets() > 1 { (form("/rollouts", rollout_fields(v))) }
        @if v.is(Role::Manager) && only_sets && !matches!(target, Target::Tag(_)) { (form("/schedules", schedule_fields(v, target)?)) }
    })
}

/// The preview again, or the form if the fault is in that.
pub fn again(v: &UserRequest) -> Result<Response> {
    page(v).or_else(|_| editor::page(v))
}

pub fn effects(v: &UserRequest, target: &Target, plan: &Plan) -> Markup {
    let mut formatter = ValueFormatter::new(v);
    let same = plan.unchanged_for_other_reasons();
    let unchanged = format::cabinets(v.language, same.len() as u64);
    let is_exception = |id: &String| plan.exceptions.iter().any(|group| group.cabinets.contains(id));
    let rest = plan.groups.iter().skip(MAX_GROUPS_SHOWN).map(|group| group.cabinets.len() as u64).sum();
    html! {
        @if !plan.lost.is_empty() {
            (notice(Tone::Warning, html! {
                (warnings::lost(v, &plan.lost))
                (warnings::adopt_button(v, target, plan.lost.iter().flat_map(|lost| lost.values.0.keys())))
            }))
        }
        (warnings::unwinnable(v, &plan.unwinnable))
        (warnings::held_back(v, &plan.held_back))
        (warnings::board_priced(v, &plan.board_priced))
        @for Group { differences, results, cabinets, .. } in plan.groups.iter().take(MAX_GROUPS_SHOWN) {
            @let cabinets = Vec::from_iter(cabinets.iter().filter(|id| !(differences.is_empty() && is_exception(id))).cloned());
            @let names = html! { small { (warnings::some_cabinets(v, &cabinets)) } };
            @if !cabinets.is_empty() { (card_with(format::cabinets(v.language, cabinets.len() as u64), names, html! {
                @if differences.is_empty() { p { (t!(v, "settings-they-run-values-already")) } }
                @else { (formatter.differences_with(&format!("cabinet:{}", cabinets.first().map_or("", String::as_str)), differences, results)) }
            })) }
        }
        @if rest > 0 {
            @let rest = format::cabinets(v.language, rest);
            (notice(Tone::Plain, t!(v, "settings-and-rest-more-from", rest)))
        }
        @if !plan.exceptions.is_empty() {
            (card(t!(v, "settings-cabinets-not-run"), delivery::list(v, &plan.exceptions)))
        }
        @if !same.is_empty() {
            (notice(if plan.groups.is_empty() { Tone::Warning } else { Tone::Plain }, html! {
                (t!(v, "settings-no-change-for-unchanged", unchanged)) " " (warnings::some_cabinets(v, &same))
            }))
        } @else if plan.groups.is_empty() && plan.unchanged.is_empty() {
            (notice(Tone::Plain, t!(v, "settings-no-cabinet-affected-yet")))
        }
    }
}

/// A preview does without one that cannot be made.
fn forecast(v: &UserRequest, plan: &Plan) -> Option<Markup> {
    let forecaster = v.console.forecaster.as_ref()?;
    let group =
        plan.groups.iter().find(|group| group.differences.iter().any(|difference| is_guarded(&difference.key)))?;
    let cabinet = group.cabinets.iter().find(|cabinet| !plan.board_priced.contains(cabinet))?;
    let running = draft::reported(v, cabinet).ok()?.filter(|reported| reported.mode == Mode::Controller)?.settings;
    let mut file = Layer::difference(&running, &Settings::default());
    group.differences.iter().for_each(|difference| _ = file.unset(&difference.key));
    // A value that is cleared falls back to the cabinet's own. If the hub does not know that, there is no forecast.
    let result = |Difference { key, to, .. }: &Difference| {
        Some((key.clone(), to.as_ref().or(group.results.0.get(key))?.clone()))
    };
    let new = group.differences.iter().filter(|difference| Key::find(&difference.key).is_some()).map(result);
    let settings = Layers { file, fleet: Config(new.collect::<Option<_>>()?).layer().ok()?, ..Layers::default() }
        .resolve()
        .ok()?;
    let recent = v.hub().db().read(|tx| entries::recent_entries(tx, &v.session.actor, cabinet, RECENT_ENTRIES)).ok()?;
    let forecast = forecaster.forecast(cabinet, &running, &settings, &recent, v.language)?;
    Some(card(t!(v, "settings-forecast-for-cabinet", cabinet), forecast))
}

fn rollout_fields(v: &UserRequest) -> Markup {
    let guards = Guards::default();
    html! {
        details.card open[v.path == "/rollouts"] {
            summary { (t!(v, "settings-or-roll-out-in")) }
            div.stack {
                p.hint { (t!(v, "settings-rolls-back-by-itself")) }
                div.fields {
                    (Field::new(v, "waves", t!(v, "settings-waves")).value(guards.waves)
                        .hint(t!(v, "settings-counts-or-shares-last")).text())
                    (Field::new(v, "soak_s", t!(v, "settings-watch-each-wave-for")).value(guards.soak_s / 60).unit(t!(v, "common-min")).number())
                    (Field::new(v, "max_failures", t!(v, "settings-failures-allowed")).value(guards.max_failures).number())
                    (Field::new(v, "min_win_rate", t!(v, "settings-lowest-win-rate")).unit("%").number())
                    (Field::new(v, "max_win_rate", t!(v, "settings-highest-win-rate")).unit("%").number())
                    (Field::new(v, "purpose", t!(v, "settings-note-for-history")).text())
                }
                div.actions { button { (t!(v, "settings-start-the-rollout")) } }
            }
        }
    }
}

fn schedule_fields(v: &UserRequest, target: &Target) -> Result<Markup> {
    let drift = v.run(ListDrift { target: target.clone() })?;
    Ok(html! {
        details.card open[v.path == "/schedules"] {
            summary { (t!(v, "settings-or-only-in-certain")) }
            div.stack {
                (Field::new(v, "name", t!(v, "common-name")).placeholder(t!(v, "settings-weekend-price")).text())
                (pickers::hours(v, "18:00", "22:00", |day| day > 4))
                p.hint { (t!(v, "settings-each-time-schedule-begins")) }
                @if !drift.is_empty() { (notice(Tone::Warning, warnings::lost(v, &drift))) }
                div.actions { button { (t!(v, "settings-add-the-schedule")) } }
            }
        }
    })
}

pub fn send(v: &UserRequest) -> Result<Response> {
    let change = change(v)?;
    // The same form sent twice would add a line to the history that changes nothing.
    let layer = v.run(GetSettings { target: change.target.clone() }).unwrap_or_default();
    let own = |key: &String| layer.get(key).filter(|set| set.from == change.target).map(|set| &set.value);
    let is_made = change.unset.is_empty() && change.set.iter().all(|(key, value)| own(key) == Some(value));
    if is_made && v.dry_run(change.clone())?.plan.groups.is_empty() {
        // The first of two quick taps may have made the change since this request began. Both must show its result.
        let history = || go(&url("/changes", &[("target", &change.target.to_string())]));
        return v.earlier_answer().map_or_else(history, Ok);
    }
    v.submit(change, changes::follow)
}

pub fn roll_out(v: &UserRequest) -> Result<Response> {
    let (ChangeSettings { target, set, unset, .. }, note) = (change(v)?, v.form.text("purpose"));
    let rate = |name| {
        let read = |text: String| percent(&text).parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent));
        let malformed = || Error::invalid(name, message!("common-enter-number-from-0"));
        v.form.given(name).map(|text| read(text).map(|percent| percent / 100.0).ok_or_else(malformed)).transpose()
    };
    let guards = Guards {
        waves: crate::form::narrow(&v.form.text("waves")).replace('、', ","),
        soak_s: v.needed("soak_s", v.whole::<u32>("soak_s")?)?.saturating_mul(60),
        max_failures: v.whole("max_failures")?.unwrap_or(0),
        min_win_rate: rate("min_win_rate")?,
        max_win_rate: rate("max_win_rate")?,
        ..Guards::default()
    };
    v.submit(StartRollout { target, set, unset, note, guards }, |started| {
        Outcome::page(format!("/rollouts/{}", started.rollout))
    })
}

pub fn schedule(v: &UserRequest) -> Result<Response> {
    let ChangeSettings { target, set, .. } = change(v)?;
    let schedule =
        AddSchedule { name: v.needed("name", v.form.given("name"))?, target, hours: pickers::chosen_hours(v)?, set };
    v.submit(schedule, |_| Outcome::said("/schedules", message!("settings-schedule-added")))
}

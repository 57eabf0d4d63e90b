//! What a change would do, and the three ways to send it.

use axum::response::Response;
use clawfleet_hub::accounting::entries;
use clawfleet_hub::control::rollout::{Guards, StartRollout};
use clawfleet_hub::control::settings::schedule::AddSchedule;
use clawfleet_hub::control::settings::{ChangeSettings, Config, GetSettings, Group, Plan, is_guarded};
use clawfleet_hub::registry::hours::Hours;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_protocol::settings::{Layer, Layers, Settings};
use maud::{Markup, html};

use super::draft::{self, Draft, Edits, WAS};
use super::values::ValueFormatter;
use super::{editor, warnings};
use crate::fields::{Field, ticks};
use crate::form::{decimal, url};
use crate::hooks::RECENT_ENTRIES;
use crate::layout::{Frame, Section};
use crate::parts::{Tone, card, card_with, hidden, notice, post, target_name};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{format, tr};

const MAX_GROUPS_SHOWN: usize = 20;
pub const DAYS: [&str; 7] = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];

fn change(v: &UserRequest) -> Result<ChangeSettings> {
    let draft = Draft::load(v)?;
    let Edits { set, unset } = draft.edits(v)?;
    Ok(ChangeSettings { target: draft.target, set, unset, note: v.form.text("note") })
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let change = ChangeSettings { note: String::new(), ..change(v)? };
    let (target, only_sets) = (change.target.clone(), change.unset.is_empty());
    let plan = v.dry_run(change)?.plan;
    let is_editors =
        |name: &str| name == "target" || name.starts_with(WAS) || name.starts_with(draft::POLICY) || name.contains('.');
    let draft =
        html! { @for (name, value) in v.form.0.iter().filter(|(name, _)| is_editors(name)) { (hidden(name, value)) } };
    // A form for each way, so that Enter in a rollout's field cannot send the change to every cabinet at once.
    let form = |action, fields: Markup| post(v, action, html! { (draft) (fields) });
    Frame::new(v, Section::Settings, tr!(v, "Check the change", "确认变更", "確認變更")).subtitle(target_name(v, &target)).show(html! {
        (effects(v, &plan))
        @if let Some(forecast) = forecast(v, &plan) { (forecast) }
        div.card { (form("/changes", html! {
            (Field::new(v, "note", tr!(v, "Note for the history", "备注", "備註")).text())
            div.actions {
                button.primary #send { (tr!(v, "Send now", "立即发送", "立即送出")) }
                button formaction="/settings" { (tr!(v, "Back to the form", "返回修改", "返回修改")) }
            }
        })) }
        @if v.is(Role::Manager) && plan.cabinets() > 1 { (form("/rollouts", rollout_fields(v))) }
        @if v.is(Role::Manager) && only_sets && !matches!(target, Target::Tag(_)) { (form("/schedules", schedule_fields(v))) }
    })
}

/// The preview again, or the form if the fault is in that.
pub fn again(v: &UserRequest) -> Result<Response> {
    page(v).or_else(|_| editor::page(v))
}

pub fn effects(v: &UserRequest, plan: &Plan) -> Markup {
    let mut formatter = ValueFormatter::new(v);
    let same = plan.unchanged_for_other_reasons();
    let unchanged = format::cabinets(v.language, same.len() as u64);
    let rest = plan.groups.iter().skip(MAX_GROUPS_SHOWN).map(|group| group.cabinets.len() as u64).sum();
    html! {
        (warnings::unwinnable(v, &plan.unwinnable))
        (warnings::held_back(v, &plan.held_back))
        @for Group { differences, cabinets, .. } in plan.groups.iter().take(MAX_GROUPS_SHOWN) {
            @let names = html! { small { (warnings::some_cabinets(cabinets)) } };
            (card_with(format::cabinets(v.language, cabinets.len() as u64), names, html! {
                @if differences.is_empty() { p { (tr!(v, "They run these values already.", "这些机台已是此值。", "這些機台已是此值。")) } }
                @else { (formatter.differences(cabinets.first().map_or("", String::as_str), differences)) }
            }))
        }
        @if rest > 0 {
            @let rest = format::cabinets(v.language, rest);
            (notice(Tone::Plain, tr!(v, "And {rest} more, from other values.", "另有 {rest}，原值各不相同。", "另有 {rest}，原值各不相同。")))
        }
        @if (plan.groups.is_empty() && plan.held_back.is_empty()) || !same.is_empty() {
            (notice(if plan.groups.is_empty() { Tone::Warning } else { Tone::Plain }, tr!(v,
                "No change for {unchanged}: the value is the same, or a narrower setting or a schedule wins.",
                "{unchanged}不受影响：值相同，或有更具体的设置或定时设置优先。",
                "{unchanged}不受影響：值相同，或有更具體的設定或排程優先。")))
        }
    }
}

/// A preview does without one that cannot be made.
fn forecast(v: &UserRequest, plan: &Plan) -> Option<Markup> {
    let forecaster = v.console.forecaster.as_ref()?;
    let group =
        plan.groups.iter().find(|group| group.differences.iter().any(|difference| is_guarded(&difference.key)))?;
    let cabinet = group.cabinets.first()?;
    let running = draft::reported(v, cabinet).ok()??.settings;
    let mut file = Layer::difference(&running, &Settings::default());
    group.differences.iter().for_each(|difference| _ = file.unset(&difference.key));
    let new = group.differences.iter().filter_map(|difference| Some((difference.key.clone(), difference.to.clone()?)));
    let settings = Layers { file, fleet: Config(new.collect()).layer().ok()?, ..Layers::default() }.resolve().ok()?;
    let recent = v.hub().db().read(|tx| entries::recent_entries(tx, &v.session.actor, cabinet, RECENT_ENTRIES)).ok()?;
    let forecast = forecaster.forecast(cabinet, &running, &settings, &recent, v.language)?;
    Some(card(tr!(v, "Forecast for {cabinet}", "{cabinet} 的预测", "{cabinet} 的預測"), forecast))
}

fn rollout_fields(v: &UserRequest) -> Markup {
    let guards = Guards::default();
    html! {
        details.card open[v.path == "/rollouts"] {
            summary { (tr!(v, "Or roll it out in waves", "或分批发布", "或分批發布")) }
            div.stack {
                p.hint { (tr!(v, "It rolls back by itself if cabinets refuse it, fault, go silent, or pay out beyond these bounds.", "若机台拒绝、故障、失联，或出奖率超出范围，会自动回滚。", "若機台拒絕、故障、失聯，或出貨率超出範圍，會自動復原。")) }
                div.fields {
                    (Field::new(v, "waves", tr!(v, "Waves", "批次", "批次")).value(guards.waves)
                        .hint(tr!(v, "Counts or shares. A last wave takes the rest.", "台数或百分比，其余归入最后一批。", "台數或百分比，其餘歸入最後一批。")).text())
                    (Field::new(v, "soak_s", tr!(v, "Watch each wave for", "每批观察时间", "每批觀察時間")).value(guards.soak_s / 60).unit(tr!(v, "min", "分钟", "分鐘")).number())
                    (Field::new(v, "max_failures", tr!(v, "Failures allowed", "允许失败台数", "容許失敗台數")).value(guards.max_failures).number())
                    (Field::new(v, "min_win_rate", tr!(v, "Lowest payout", "最低出奖率", "最低出貨率")).unit("%").number())
                    (Field::new(v, "max_win_rate", tr!(v, "Highest payout", "最高出奖率", "最高出貨率")).unit("%").number())
                    (Field::new(v, "purpose", tr!(v, "Note for the history", "备注", "備註")).text())
                }
                div.actions { button { (tr!(v, "Start the rollout", "开始发布", "開始發布")) } }
            }
        }
    }
}

fn schedule_fields(v: &UserRequest) -> Markup {
    let days = DAYS
        .iter()
        .enumerate()
        .map(|(place, day)| (day.to_string(), format::weekday(v.language, place).to_owned(), place > 4));
    html! {
        details.card open[v.path == "/schedules"] {
            summary { (tr!(v, "Or only in certain hours", "或仅在特定时段生效", "或僅在特定時段生效")) }
            div.stack {
                div.fields {
                    (Field::new(v, "name", tr!(v, "Name", "名称", "名稱")).placeholder(tr!(v, "Weekend price", "周末价", "週末價")).text())
                    (Field::new(v, "from", tr!(v, "From", "开始", "開始")).value("18:00").hint(tr!(v, "By each site's clock.", "按各场地的当地时间。", "依各場地的當地時間。")).typed("time"))
                    (Field::new(v, "until", tr!(v, "Until", "结束", "結束")).value("22:00").typed("time"))
                }
                (ticks(v, "days", tr!(v, "Days", "星期", "星期"), days))
                div.actions { button { (tr!(v, "Add the schedule", "添加定时设置", "新增排程")) } }
            }
        }
    }
}

pub fn send(v: &UserRequest) -> Result<Response> {
    let change = change(v)?;
    // The same form sent twice would add a line to the history that changes nothing.
    let layer = v.run(GetSettings { target: change.target.clone() }).unwrap_or_default();
    let own = |key: &String| layer.get(key).filter(|set| set.from == change.target).map(|set| &set.value);
    let is_made = change.unset.is_empty() && change.set.iter().all(|(key, value)| own(key) == Some(value));
    if is_made && v.dry_run(change.clone())?.plan.groups.is_empty() {
        return go(&url("/changes", &[("target", &change.target.to_string())]));
    }
    go(&format!("/changes/{}", v.run(change)?.change))
}

pub fn roll_out(v: &UserRequest) -> Result<Response> {
    let (ChangeSettings { target, set, unset, .. }, note) = (change(v)?, v.form.text("purpose"));
    let rate = |name| {
        let read = |text: String| decimal(&text).parse::<f64>().ok().filter(|percent| (0.0..=100.0).contains(percent));
        let malformed = || {
            Error::invalid(
                name,
                tr!(v, "Enter a number from 0 to 100.", "请输入 0 到 100 的数字。", "請輸入 0 到 100 的數字。"),
            )
        };
        v.form.given(name).map(|text| read(text).map(|percent| percent / 100.0).ok_or_else(malformed)).transpose()
    };
    let guards = Guards {
        waves: crate::form::narrow(&v.form.text("waves")),
        soak_s: v.needed("soak_s", v.whole::<u32>("soak_s")?)?.saturating_mul(60),
        max_failures: v.whole("max_failures")?.unwrap_or(0),
        min_win_rate: rate("min_win_rate")?,
        max_win_rate: rate("max_win_rate")?,
        ..Guards::default()
    };
    go(&format!("/rollouts/{}", v.run(StartRollout { target, set, unset, note, guards })?.rollout))
}

pub fn schedule(v: &UserRequest) -> Result<Response> {
    let ChangeSettings { target, set, .. } = change(v)?;
    let days = v.needed("days", Some(v.form.all("days").join(",")).filter(|days| !days.is_empty()))?;
    let hours = Hours { days, from: v.form.text("from"), until: v.form.text("until") };
    v.run(AddSchedule { name: v.needed("name", v.form.given("name"))?, target, hours, set })?;
    go("/schedules?done")
}

//! The settings form.

use axum::response::Response;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::schema::Kind;
use clawfleet_protocol::settings::Shape;
use maud::{Markup, html};

use super::draft::{Draft, POLICY, Slot, WAS};
use super::editor_url;
use super::values::{self, ValueFormatter};
use crate::fields::Field;
use crate::layout::{Frame, Section};
use crate::parts::{Tone, badge, card, hidden, post, target_name};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{format, tr, words};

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
    let is_cabinet = matches!(draft.target, Target::Cabinet(_));
    let may_send = v.is(if is_cabinet { Role::Technician } else { Role::Manager });
    let form = html! {
        div.stack {
            (hidden("target", draft.target.to_string()))
            (card(words::group(v.language, POLICY).unwrap_or_default(), policies(v, &draft)))
            @for (place, group) in groups.into_iter().enumerate() { (section(v, &draft, group, place < OPEN, may_send)) }
            @if may_send {
                div.card.send {
                    small { (tr!(v, "Nothing is sent until you have seen what changes.", "确认变更内容之前，不会发送。", "確認變更內容之前，不會送出。")) }
                    button.primary { (tr!(v, "Preview", "预览", "預覽")) }
                }
            }
        }
    };
    let name = target_name(v, &draft.target);
    let about = if is_cabinet {
        tr!(
            v,
            "Clear a field to follow the site, the fleet or the cabinet's own file again.",
            "清空某项，即恢复沿用场地、全局或机台自身的设置。",
            "清空欄位，即恢復沿用場地、全域或機台本身的設定。"
        )
    } else {
        tr!(
            v,
            "A blank field leaves each cabinet its own value.",
            "留空的项，各机台保持各自的值。",
            "留空的欄位，各機台維持各自的值。"
        )
    };
    Frame::new(v, Section::Settings, tr!(v, "Settings: {name}", "设置：{name}", "設定：{name}"))
        .subtitle(about)
        .show(post(v, "/settings/preview", form))
}

fn choose_target(v: &UserRequest) -> Result<Response> {
    let sites = v.run(ListSites {})?;
    let fleet = v.manages_fleet().then_some((Target::Fleet, v.fleet.cabinets));
    let targets = fleet.into_iter().chain(sites.into_iter().map(|site| (Target::Site(site.name), site.cabinets)));
    let ask = |field, label| {
        html! {
            form.filters action="/settings" { (Field::new(v, field, label).required().text()) button { (tr!(v, "Open", "打开", "開啟")) } }
        }
    };
    let about = tr!(
        v,
        "A cabinet's own settings win over its site's, and a site's over the fleet's.",
        "机台设置优先于场地设置，场地设置优先于全局设置。",
        "機台設定優先於場地設定，場地設定優先於全域設定。"
    );
    Frame::new(v, Section::Settings, tr!(v, "Which cabinets?", "修改哪些机台？", "要變更哪些機台？")).subtitle(about).show(html! {
        div.columns {
            (card(tr!(v, "The fleet or a site", "全部或某个场地", "全部或某個場地"), html! {
                ul.rows { @for (target, count) in targets {
                    li { a href=(editor_url(&target)) { (target_name(v, &target)) } span.hint { (format::cabinets(v.language, count)) } }
                } }
            }))
            (card(tr!(v, "A cabinet or a tag", "单台或某个标签", "單一機台或某個標籤"), html! {
                (ask("target", tr!(v, "Cabinet id", "机台编号", "機台編號")))
                (ask("tag", tr!(v, "Tag", "标签", "標籤")))
            }))
        }
    })
}

fn group_of(slot: &Slot) -> &str {
    slot.name.split('.').next().unwrap_or_default()
}

fn was(v: &UserRequest, name: &str, text: &str) -> Markup {
    let name = format!("{WAS}{name}");
    hidden(&name, v.form.raw(&name).unwrap_or(text))
}

fn section(v: &UserRequest, draft: &Draft, group: &str, is_open: bool, may_send: bool) -> Markup {
    let slots: Vec<_> = draft.slots.iter().filter(|slot| group_of(slot) == group).collect();
    let at_fault = v.problem.as_ref().and_then(|problem| problem.field.as_deref());
    let is_edited =
        |name: &str| v.form.raw(name).is_some_and(|typed| Some(typed) != v.form.raw(&format!("{WAS}{name}")));
    let set_here =
        slots.iter().filter(|slot| draft.office.get(&slot.name).is_some_and(|set| set.from == draft.target)).count();
    html! {
        details.card open[is_open || slots.iter().any(|slot| at_fault == Some(&slot.name) || is_edited(&slot.name))] {
            summary {
                (words::group(v.language, group).unwrap_or_default())
                @if set_here > 0 { (badge(Tone::Busy, tr!(v, "{set_here} set here", "此处已设 {set_here} 项", "此處已設 {set_here} 項"))) }
            }
            div.fields { @for slot in slots { (field(v, draft, slot, may_send && (!slot.is_guarded || v.is(Role::Manager)))) } }
        }
    }
}

fn policies(v: &UserRequest, draft: &Draft) -> Markup {
    let (chosen, may_edit) = (v.form.raw(POLICY).unwrap_or(&draft.policy), v.is(Role::Manager));
    let radio = |value: &str| html! { input type="radio" name=(POLICY) value=(value) checked[value == chosen] disabled[!may_edit]; };
    let may_unset = draft.policy.is_empty() || draft.office.get(POLICY).is_some_and(|set| set.from == draft.target);
    html! {
        fieldset aria-label=(words::setting(v.language, POLICY).map(|label| label.name).unwrap_or_default()) {
            (was(v, POLICY, &draft.policy))
            @for (name, slots) in &draft.policies {
                @let (title, about) = words::policy(v.language, name);
                div.policy {
                    label { (radio(name)) b { (title) } small { (about) } }
                    div.fields { @for slot in slots { (field(v, draft, slot, may_edit)) } }
                }
            }
            @if may_unset { div.policy { label { (radio("")) (tr!(v, "Not set here", "此处不设置", "此處不設定")) } } }
        }
        @if let Some(problem) = v.problem.as_ref().filter(|problem| problem.field.as_deref() == Some(POLICY)) { p.error { (problem.message) } }
        @if let Some(origin) = origin(v, draft, POLICY) { p.hint { (origin) } }
    }
}

/// Where a value comes from, if that is worth knowing.
fn origin(v: &UserRequest, draft: &Draft, key: &str) -> Option<Markup> {
    let drift = draft.reported.as_ref().and_then(|reported| reported.drift.iter().find(|(drifted, _)| *drifted == key));
    if let Some((_, value)) = drift {
        let value = ValueFormatter::new(v).value(&draft.target.to_string(), key, value, None);
        return Some(badge(
            Tone::Warning,
            tr!(v, "Changed at the cabinet to {value}", "现场已改为 {value}", "現場已改為 {value}"),
        ));
    }
    let from = &draft.office.get(key)?.from;
    let name = target_name(v, from);
    Some(if *from == draft.target {
        badge(Tone::Busy, tr!(v, "Set here", "此处设置", "此處設定"))
    } else {
        badge(Tone::Plain, tr!(v, "From: {name}", "沿用：{name}", "沿用：{name}"))
    })
}

fn field(v: &UserRequest, draft: &Draft, slot: &Slot, may_edit: bool) -> Markup {
    let Slot { name, label, shape, text, .. } = slot;
    let help =
        if *shape == Shape::Bundles { values::allowed(v.language, shape, draft.currency) } else { label.help.clone() };
    let field = (Field::new(v, name, label.name.as_str()).value(text).disabled(!may_edit))
        .unit(if slot.is_money() { draft.currency.code() } else { &label.unit })
        .hint(html! { (help) @if let Some(origin) = origin(v, draft, name) { " " (origin) } });
    let options = |values: Vec<&str>| {
        let named = values.into_iter().map(|value| (value.to_owned(), words::option(v.language, value)));
        [(String::new(), "—".to_owned())].into_iter().chain(named).collect::<Vec<_>>()
    };
    let control = match shape {
        Shape::Simple(Kind::Flag) => field.select(options(vec!["true", "false"])),
        Shape::Simple(Kind::Choice { options: all }) => field.select(options(all.iter().map(String::as_str).collect())),
        Shape::Simple(Kind::Integer { min, max }) => field.placeholder(format!("{min}–{max}")).number(),
        Shape::Simple(Kind::Number { min, max, .. }) => field.placeholder(format!("{min}–{max}")).number(),
        Shape::Simple(Kind::Amount { .. }) => field.number(),
        Shape::Currency | Shape::Bundles | Shape::Payout => field.text(),
    };
    html! { (control) (was(v, name, text)) }
}

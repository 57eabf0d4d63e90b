//! Administration: users, tokens, and the fleet's preferences.

use std::collections::BTreeSet;

use axum::response::Response;
use clawfleet_hub::auth::tokens::{AddToken, ListTokens, RevokeToken};
use clawfleet_hub::auth::users::{AddUser, EditUser, ListUsers, NewSignInLink, RemoveUser, SignInLink};
use clawfleet_hub::management::fleet::EditFleet;
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::{Error, Result, Role};
use maud::{Markup, html};

use crate::fields::{Field, ticks};
use crate::form::url;
use crate::layout::{Frame, Section};
use crate::parts::{self, Column, Tone, badge, button, card, cell, confirm, facts, hidden, post};
use crate::request::UserRequest;
use crate::serve::go;
use crate::words::Translated;
use crate::{format, tr};

#[rustfmt::skip]
pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [
        ("/users", tr!(v, "Users", "用户", "使用者")),
        ("/tokens", tr!(v, "API tokens", "API 令牌", "API 權杖")),
        ("/fleet", tr!(v, "Fleet", "全局选项", "全域選項")),
    ];
    Frame::of(v, Section::Admin).tabs(tabs, tab)
}

pub fn reach(v: &UserRequest, sites: Option<&[String]>) -> String {
    sites.map_or_else(
        || tr!(v, "All sites", "全部场地", "所有場地"),
        |sites| sites.join(v.language.pick([", ", "、", "、"])),
    )
}

fn access_fields(v: &UserRequest, name: Markup, role: Role, held: &[String]) -> Result<Markup> {
    // A site that has been removed keeps its tick, since a form with no tick gives the whole fleet.
    let sites: BTreeSet<_> =
        v.run(ListSites {})?.into_iter().map(|site| site.name).chain(held.iter().cloned()).collect();
    let options = sites.iter().map(|site| (site.clone(), site.clone(), held.contains(site)));
    Ok(html! {
        div.fields {
            (name)
            (Field::new(v, "role", tr!(v, "Role", "角色", "角色")).value(role).select(Role::ALL.map(|role| (role.name(), role.word(v.language)))))
        }
        p.hint { (tr!(v,
            "A viewer reads. A technician also sends commands and records collections and refills. A manager also changes odds, prices and sites. An admin also keeps users and tokens.",
            "查看者只能查看；技术员还可发送指令、登记收款和补货；经理还可修改出奖率、价格和场地；管理员还可管理用户和令牌。",
            "檢視者只能檢視；技師還可傳送指令、登記收帳與補貨；經理還可變更出貨率、價格與場地；管理員還可管理使用者與權杖。")) }
        @if !sites.is_empty() { (ticks(v, "sites", tr!(v, "Only these sites (tick none for all)", "仅限这些场地（不选则为全部）", "僅限這些場地（不勾選則為全部）"), options)) }
    })
}

fn add_form(v: &UserRequest, action: &str, title: String) -> Result<Markup> {
    let fields =
        access_fields(v, Field::new(v, "name", tr!(v, "Name", "名称", "名稱")).required().text(), Role::Viewer, &[])?;
    Ok(card(&title, post(v, action, html! { (fields) div.actions { button.primary { (title) } } })))
}

fn role(v: &UserRequest) -> Result<Role> {
    v.needed("role", v.form.word("role"))
}

fn columns(v: &UserRequest, time: String) -> [Column; 5] {
    let [name, role, sites] =
        [tr!(v, "Name", "名称", "名稱"), tr!(v, "Role", "角色", "角色"), tr!(v, "Sites", "场地", "場地")]
            .map(Column::text);
    [name, role, sites, Column::text(time), Column::buttons()]
}

pub fn list(v: &UserRequest) -> Result<Response> {
    let rows = v.run(ListUsers {})?.into_iter().map(|user| [
        html! { b { (user.name) } @if !user.has_password { " " (badge(Tone::Plain, tr!(v, "No password", "未设密码", "未設密碼"))) } },
        user.role.badge(v.language),
        cell(reach(v, user.sites.as_deref())),
        user.signed_in_ms.map_or_else(|| cell(tr!(v, "Never", "从未", "從未")), |time| format::ago(v, time)),
        html! {
            (button(v, "/user/link", &[("name", &user.name)], tr!(v, "Sign-in link", "登录链接", "登入連結")))
            @if user.name != v.session.name { a.button.small href=(url("/user", &[("name", &user.name)])) { (tr!(v, "Edit", "编辑", "編輯")) } }
        },
    ]);
    let users = parts::list(columns(v, tr!(v, "Last signed in", "上次登录", "上次登入")), rows, html! {});
    frame(v, "/users").show(html! { (users) (add_form(v, "/users", tr!(v, "Add a user", "添加用户", "新增使用者"))?) })
}

fn show_once(v: &UserRequest, title: String, about: String, secret: &str, back: &str) -> Result<Response> {
    Frame::new(v, Section::Admin, title).show(parts::secret(v, about, secret, back))
}

fn show_link(v: &UserRequest, SignInLink { name, path, .. }: SignInLink) -> Result<Response> {
    let about = tr!(
        v,
        "Send them this link. It works once, within 24 hours, and is not shown again.",
        "请把此链接发给对方。链接 24 小时内有效，只能使用一次，且不会再次显示。",
        "請把此連結傳給對方。連結 24 小時內有效，只能使用一次，且不會再次顯示。"
    );
    let origin =
        v.header("origin").map_or_else(|| format!("http://{}", v.header("host").unwrap_or_default()), str::to_owned);
    show_once(
        v,
        tr!(v, "Sign-in link for {name}", "{name} 的登录链接", "{name} 的登入連結"),
        about,
        &format!("{origin}{path}"),
        "/users",
    )
}

pub fn add(v: &UserRequest) -> Result<Response> {
    show_link(v, v.run(AddUser { name: v.form.text("name"), role: role(v)?, sites: v.form.all("sites") })?)
}

pub fn link(v: &UserRequest) -> Result<Response> {
    show_link(v, v.run(NewSignInLink { name: v.form.text("name") })?)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let name = v.form.text("name");
    let user = v.run(ListUsers {})?.into_iter().find(|user| user.name == name).ok_or_else(|| Error::not_found(""))?;
    let fields = access_fields(v, hidden("name", &name), user.role, &user.sites.unwrap_or_default())?;
    let warning = tr!(
        v,
        "{name} will be signed out at once. What they did stays in the audit log.",
        "{name} 将立即退出登录，其操作记录仍会保留。",
        "{name} 將立即登出，其操作紀錄仍會保留。"
    );
    Frame::new(v, Section::Admin, name.as_str())
        .actions(confirm(v, "/user/remove", &[("name", &name)], tr!(v, "Remove", "删除", "刪除"), warning))
        .show(html! { div.card { (post(v, "/user", html! { (fields) div.actions { button.primary { (tr!(v, "Save", "保存", "儲存")) } } })) } })
}

pub fn edit(v: &UserRequest) -> Result<Response> {
    v.run(EditUser { name: v.form.text("name"), role: Some(role(v)?), sites: Some(v.form.all("sites")) })?;
    go("/users?done")
}

pub fn remove(v: &UserRequest) -> Result<Response> {
    v.run(RemoveUser { name: v.form.text("name") })?;
    go("/users?done")
}

pub fn tokens(v: &UserRequest) -> Result<Response> {
    let rows = v.run(ListTokens {})?.into_iter().map(|token| {
        [
            html! { code { (token.name) } },
            token.role.badge(v.language),
            cell(reach(v, token.sites.as_deref())),
            format::moment(v, token.created_ms),
            confirm(
                v,
                "/tokens/revoke",
                &[("name", &token.name)],
                tr!(v, "Revoke", "吊销", "撤銷"),
                tr!(
                    v,
                    "Whatever uses this token stops working at once.",
                    "使用此令牌的程序将立即失效。",
                    "使用此權杖的程式將立即失效。"
                ),
            ),
        ]
    });
    let tokens = parts::list(columns(v, tr!(v, "Made", "创建时间", "建立時間")), rows, html! {});
    frame(v, "/tokens")
        .show(html! { (tokens) (add_form(v, "/tokens", tr!(v, "Add a token", "添加令牌", "新增權杖"))?) })
}

pub fn add_token(v: &UserRequest) -> Result<Response> {
    let made = v.run(AddToken { name: v.form.text("name"), role: role(v)?, sites: v.form.all("sites") })?;
    let about = tr!(
        v,
        "Copy this token now. It is not shown again.",
        "请立即复制此令牌，它不会再次显示。",
        "請立即複製此權杖，它不會再次顯示。"
    );
    show_once(v, made.name, about, &made.token, "/tokens")
}

pub fn revoke_token(v: &UserRequest) -> Result<Response> {
    v.run(RevokeToken { name: v.form.text("name") })?;
    go("/tokens?done")
}

pub fn zone_field(v: &UserRequest, zone: &str) -> Markup {
    let names = jiff::tz::db().available().map(|name| name.as_str().to_owned()).filter(|name| name.contains('/'));
    Field::new(v, "time_zone", tr!(v, "Time zone", "时区", "時區")).value(zone).required().suggesting(names)
}

pub fn fleet(v: &UserRequest) -> Result<Response> {
    let (fleet, preferences) = (&v.fleet, &v.fleet.preferences);
    let form = post(
        v,
        "/fleet",
        html! {
            div.fields {
                (zone_field(v, &preferences.time_zone))
                (Field::new(v, "goodwill_plays", tr!(v, "Technician's free games at once", "技术员单次可赠局数", "技師單次可贈局數")).value(preferences.goodwill_plays).number())
                (Field::new(v, "goodwill_plays_a_day", tr!(v, "And in 24 hours", "24 小时内可赠局数", "24 小時內可贈局數")).value(preferences.goodwill_plays_a_day).number())
            }
            div.actions { button.primary { (tr!(v, "Save", "保存", "儲存")) } }
        },
    );
    frame(v, "/fleet").show(html! {
        (card(tr!(v, "Preferences", "选项", "選項"), form))
        (card(tr!(v, "This hub", "本服务端", "本主控端"), html! {
            (facts([(tr!(v, "Fleet", "机群名称", "機群名稱"), cell(&fleet.name)), (tr!(v, "Version", "版本", "版本"), cell(&fleet.software))]))
            p.hint { (tr!(v, "The key for a new cabinet's trusted_keys:", "新机台的 trusted_keys 应填此公钥：", "新機台的 trusted_keys 應填此公鑰：")) }
            code.secret { (fleet.public_key) }
        }))
    })
}

pub fn edit_fleet(v: &UserRequest) -> Result<Response> {
    let (goodwill_plays, goodwill_plays_a_day) = (v.whole("goodwill_plays")?, v.whole("goodwill_plays_a_day")?);
    v.run(EditFleet { time_zone: v.form.given("time_zone"), goodwill_plays, goodwill_plays_a_day })?;
    go("/fleet?done")
}

//! The frame around every page: its head, the menu, and what must be said wherever one is.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use clawfleet_hub::{Error, ErrorKind, Result, Role};
use maud::{DOCTYPE, Markup, html};

use crate::form::url;
use crate::parts::{Tone, notice, post};
use crate::request::{PublicRequest, UserRequest};
use crate::{Language, assets, tr, words};

/// Nothing of htmx that the content policy would refuse, and no copies of pages in the browser's storage.
const HTMX: &str = r#"{"includeIndicatorStyles":false,"allowEval":false,"allowScriptTags":false,"historyCacheSize":0,"refreshOnHistoryMiss":true}"#;

/// A place in the menu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Overview,
    Cabinets,
    Alerts,
    Reports,
    Collections,
    Stock,
    Sites,
    Settings,
    Activity,
    Admin,
    Account,
}

impl Section {
    const MENU: [Self; 10] = {
        use Section::*;
        [Overview, Cabinets, Alerts, Reports, Collections, Stock, Sites, Settings, Activity, Admin]
    };

    /// Its address, and its icon's path.
    const fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Overview => ("/", "M3 11l9-8 9 8M5 9.5V20h5v-6h4v6h5V9.5"),
            Self::Cabinets => ("/cabinets", "M5 3h14v18H5zM5 15h14M12 3v4M9.5 11l-.5-2 3-2 3 2-.5 2M8.5 18h2"),
            Self::Alerts => ("/alerts", "M4 17h16l-2-3V9a6 6 0 0 0-12 0v5zM10 20.5h4"),
            Self::Reports => ("/reports", "M4 4v16h16M9 16v-4M13.5 16V7M18 16v-6"),
            Self::Collections => ("/collections", "M3 6h18v12H3zM12 9.5a2.5 2.5 0 1 0 .01 0M6.5 12h.01M17.5 12h.01"),
            Self::Stock => ("/stock", "M4 7.5l8-4 8 4v9l-8 4-8-4zM4 7.5l8 4 8-4M12 11.5v9"),
            Self::Sites => ("/sites", "M12 21c-4-4-7-7-7-11a7 7 0 0 1 14 0c0 4-3 7-7 11zM12 7.5a2.5 2.5 0 1 0 .01 0"),
            Self::Settings => ("/changes", "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 .01 0M9 15a2 2 0 1 0 .01 0"),
            Self::Activity => ("/commands", "M3 12h4l3-7 4 14 3-7h4"),
            Self::Admin => ("/users", "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4"),
            Self::Account => ("/account", "M12 4a4 4 0 1 0 .01 0M4.5 20.5a7.5 6 0 0 1 15 0"),
        }
    }

    #[rustfmt::skip]
    pub fn name(self, v: &UserRequest) -> String {
        match self {
            Self::Overview => tr!(v, "Overview", "概览", "總覽"),
            Self::Cabinets => tr!(v, "Cabinets", "机台", "機台"),
            Self::Alerts => tr!(v, "Alerts", "告警", "警示"),
            Self::Reports => tr!(v, "Reports", "报表", "報表"),
            Self::Collections => tr!(v, "Collections", "收款", "收帳"),
            Self::Stock => tr!(v, "Prize stock", "礼品库存", "獎品庫存"),
            Self::Sites => tr!(v, "Sites", "场地", "場地"),
            Self::Settings => tr!(v, "Settings", "设置", "設定"),
            Self::Activity => tr!(v, "Activity", "操作记录", "操作紀錄"),
            Self::Admin => tr!(v, "Administration", "系统管理", "系統管理"),
            Self::Account => v.session.name.clone(),
        }
    }

    fn link(self, v: &UserRequest, current: Option<Self>) -> Markup {
        let (href, path) = self.place();
        html! { a href=(href) aria-current=[(Some(self) == current).then_some("page")] { (icon(path)) span { (self.name(v)) } } }
    }
}

fn icon(path: &str) -> Markup {
    html! { svg.icon viewBox="0 0 24 24" aria-hidden="true" { path d=(path) {} } }
}

fn document(caller: &PublicRequest, title: &str, body: Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang=(caller.language.tag()) {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                meta name="htmx-config" content=(HTMX);
                title { (title) " · Clawfleet" }
                link rel="icon" href=(assets::url("icon.svg"));
                link rel="stylesheet" href=(assets::url("console.css"));
                script defer src=(assets::url("htmx.js")) {}
            }
            body { (body) }
        }
    };
    Html(page.into_string()).into_response()
}

fn brand() -> Markup {
    html! { img src=(assets::url("icon.svg")) alt="" width="28" height="28"; b { "Clawfleet" } }
}

fn languages(caller: &PublicRequest) -> Markup {
    html! {
        p.languages {
            @for language in Language::ALL {
                a href=(url("/language", &[("to", language.tag()), ("next", &caller.here(&[]))])) lang=(language.tag())
                    aria-current=[(language == caller.language).then_some("true")] { (language.name()) }
            }
        }
    }
}

/// A page for somebody who is not signed in.
pub fn bare(caller: &PublicRequest, title: &str, body: Markup) -> Response {
    let body = html! { main.gate { p.brand { (brand()) } section.card { h1 { (title) } (body) } (languages(caller)) } };
    document(caller, title, body)
}

/// One page of the console.
#[derive(Debug)]
pub struct Frame<'a> {
    v: &'a UserRequest,
    section: Option<Section>,
    title: String,
    subtitle: Markup,
    actions: Markup,
    tabs: Vec<(String, String)>,
    tab: String,
}

impl<'a> Frame<'a> {
    pub fn new(v: &'a UserRequest, section: impl Into<Option<Section>>, title: impl Into<String>) -> Self {
        let (subtitle, actions, tabs, tab) = Default::default();
        Self { v, section: section.into(), title: title.into(), subtitle, actions, tabs, tab }
    }

    /// With the section's own name for a title.
    pub fn of(v: &'a UserRequest, section: Section) -> Self {
        Self::new(v, section, section.name(v))
    }

    pub fn subtitle(self, subtitle: impl maud::Render) -> Self {
        Self { subtitle: subtitle.render(), ..self }
    }

    pub fn actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    /// Addresses and their names, and the address of the one that is open.
    pub fn tabs(self, tabs: impl IntoIterator<Item = (impl Into<String>, String)>, tab: &str) -> Self {
        Self { tabs: tabs.into_iter().map(|(href, name)| (href.into(), name)).collect(), tab: tab.to_owned(), ..self }
    }

    pub fn show(self, body: Markup) -> Result<Response> {
        let Self { v, section, title, subtitle, actions, tabs, tab } = self;
        let body = html! {
            a.skip href="#main" { (tr!(v, "Skip to the page", "跳到正文", "跳至內容")) }
            (menu(v, section))
            main #main tabindex="-1" {
                (warnings(v, section))
                header.top {
                    div { h1 { (title) } @if !subtitle.0.is_empty() { p.subtitle { (subtitle) } } }
                    @if !actions.0.is_empty() { div.actions { (actions) } }
                }
                @if !tabs.is_empty() {
                    nav.tabs aria-label=(title) {
                        @for (href, name) in &tabs { a href=(href) aria-current=[(*href == tab).then_some("page")] { (name) } }
                    }
                }
                @if let Some(problem) = v.problem.as_ref().filter(|_| section.is_some()) { (refusal(v, problem)) }
                @if v.form.raw("done").is_some() { (notice(Tone::Good, tr!(v, "Saved.", "已保存。", "已儲存。"))) }
                (body)
            }
        };
        Ok(document(v, &title, body))
    }
}

/// A side bar on a desk. On a phone it is a bar of four places, and a sheet that the fifth opens.
fn menu(v: &UserRequest, current: Option<Section>) -> Markup {
    let name = tr!(v, "Menu", "菜单", "選單");
    html! {
        nav #menu .menu popover aria-label=(name) {
            a.brand href="/" { (brand()) small { (v.fleet.name) } }
            div.places {
                @for section in Section::MENU {
                    @if section != Section::Admin || v.is(Role::Admin) { (section.link(v, current)) }
                }
            }
            div.me {
                (Section::Account.link(v, current))
                (post(v, "/sign-out", html! { button { (tr!(v, "Sign out", "退出", "登出")) } }))
            }
            (languages(v))
        }
        div.dock {
            @for section in &Section::MENU[..4] { (section.link(v, current)) }
            button popovertarget="menu" { (icon("M4 7h16M4 12h16M4 17h16")) span { (name) } }
        }
    }
}

fn warnings(v: &UserRequest, section: Option<Section>) -> Markup {
    html! {
        @if v.console.is_demo {
            p.ribbon { (tr!(v, "Demo: these cabinets and their history are simulated.", "演示：机台及其历史数据均为模拟。", "展示：機台及其歷史資料皆為模擬。")) }
        } @else if !v.session.has_password && section != Some(Section::Account) {
            p.ribbon { a href="/account" { (tr!(v, "Choose a password, so that you can sign in again.", "请设置密码，以便下次登录。", "請設定密碼，以便下次登入。")) } }
        }
        @if v.fleet.storage_problem.is_some() {
            (notice(Tone::Bad, tr!(v,
                "The hub cannot write to its database, and its disk may be full. What you see is out of date. Cabinets keep playing and counting.",
                "服务端无法写入数据库，磁盘可能已满。所示内容不是最新的。机台仍照常营业和记账。",
                "主控端無法寫入資料庫，磁碟可能已滿。顯示的內容不是最新的。機台仍照常營業與記帳。")))
        }
        @if !v.fleet.broker_connected {
            (notice(Tone::Warning, tr!(v,
                "The hub cannot reach its broker, so what you see may be out of date. Cabinets keep playing and counting.",
                "服务端连不上消息服务器，所示内容可能不是最新的。机台仍照常营业和记账。",
                "主控端連不上訊息伺服器，顯示的內容可能不是最新的。機台仍照常營業與記帳。")))
        }
    }
}

fn refusal(v: &UserRequest, problem: &Error) -> Markup {
    html! {
        div.notice.bad role="alert" {
            b { (tr!(v, "Nothing was changed.", "未做任何更改。", "未做任何變更。")) } " "
            @if let Some(label) = problem.field.as_deref().and_then(|key| words::setting(v.language, key)) { (label.name) ": " }
            (problem.message)
        }
    }
}

pub fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.kind.http_status()).unwrap_or_default()
}

#[rustfmt::skip]
fn headline(caller: &PublicRequest, error: &Error) -> String {
    match error.kind {
        ErrorKind::NotFound => tr!(caller, "Not found", "找不到内容", "找不到內容"),
        ErrorKind::Forbidden | ErrorKind::Unauthenticated => tr!(caller, "Not allowed", "没有权限", "沒有權限"),
        ErrorKind::Invalid | ErrorKind::Conflict => tr!(caller, "That did not work", "操作未成功", "操作未成功"),
        ErrorKind::Unavailable => tr!(caller, "Try again in a moment", "请稍后重试", "請稍後再試"),
    }
}

fn way_out(caller: &PublicRequest, error: &Error) -> Markup {
    html! {
        p { (error.message) }
        p { a.button href="/" { (tr!(caller, "Go to the overview", "返回概览", "回到總覽")) } }
    }
}

pub fn failure(v: &UserRequest, error: &Error) -> Response {
    (status(error), Frame::new(v, None, headline(v, error)).show(way_out(v, error))).into_response()
}

pub fn bare_failure(caller: &PublicRequest, error: &Error) -> Response {
    // A stranger is not told what is wrong with the database.
    let hidden = Error::unavailable("");
    let shown = if error.kind == ErrorKind::Unavailable { &hidden } else { error };
    (status(error), bare(caller, &headline(caller, error), way_out(caller, shown))).into_response()
}

//! The frame around every page: its head, the menu, and what must be said wherever one is.

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use clawfleet_hub::{Error, ErrorKind, Result, Role};
use clawfleet_language::{Language, t};
use maud::{DOCTYPE, Markup, html};

use crate::form::url;
use crate::parts::{Tone, notice, post};
use crate::request::{PublicRequest, UserRequest};
use crate::{assets, live, outcome, words};

/// Nothing of htmx that the content policy would refuse, and no copies of pages in the browser's storage.
const HTMX: &str = r#"{"includeIndicatorStyles":false,"allowEval":false,"allowScriptTags":false,"historyCacheSize":0,"refreshOnHistoryMiss":true,"timeout":8000}"#;

/// A place in the menu.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    Overview,
    Round,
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
    fn menu(role: Role) -> &'static [Self] {
        use Section::*;
        match role {
            Role::Collector => &[Round, Alerts],
            Role::Owner => &[Overview, Cabinets, Alerts, Reports, Collections, Stock, Activity],
            Role::Admin => {
                &[Overview, Cabinets, Alerts, Reports, Round, Collections, Stock, Sites, Settings, Activity, Admin]
            }
            _ => &[Overview, Cabinets, Alerts, Reports, Round, Collections, Stock, Sites, Settings, Activity],
        }
    }

    /// Its address, and its icon's path.
    const fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Overview => ("/", "M3 11l9-8 9 8M5 9.5V20h5v-6h4v6h5V9.5"),
            Self::Round => ("/round", "M2 6h12v10H2zM14 9h4l3 4v3h-7M6.5 16a2 2 0 1 0 .01 0M17.5 16a2 2 0 1 0 .01 0"),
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

    pub fn name(self, v: &UserRequest) -> String {
        match self {
            Self::Overview => t!(v, "page-overview"),
            Self::Round => t!(v, "round-todays-round"),
            Self::Cabinets => t!(v, "common-cabinets"),
            Self::Alerts => t!(v, "common-alerts"),
            Self::Reports => t!(v, "page-reports"),
            Self::Collections => t!(v, "page-collections"),
            Self::Stock => t!(v, "page-prize-stock"),
            Self::Sites => t!(v, "common-sites"),
            Self::Settings => t!(v, "common-settings"),
            Self::Activity => t!(v, "page-activity"),
            Self::Admin => t!(v, "page-administration"),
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
                script defer src=(assets::url("console.js")) {}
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
            @for language in Language::all() {
                a href=(url("/language", &[("to", language.tag()), ("next", &caller.here(&[]))])) lang=(language.tag())
                    aria-current=[(language == caller.language).then_some("true")] { (t!(language, "language-own-name")) }
            }
            @if caller.language != Language::default() {
                small { (t!(caller, "page-translation-was-made-by")) }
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
    /// How often the live parts are asked for.
    seconds: u32,
}

impl<'a> Frame<'a> {
    pub fn new(v: &'a UserRequest, section: impl Into<Option<Section>>, title: impl Into<String>) -> Self {
        let (subtitle, actions, tabs, tab) = Default::default();
        Self { v, section: section.into(), title: title.into(), subtitle, actions, tabs, tab, seconds: 5 }
    }

    /// With the section's own name for a title.
    pub fn of(v: &'a UserRequest, section: Section) -> Self {
        Self::new(v, section, section.name(v))
    }

    pub fn subtitle(self, subtitle: impl maud::Render) -> Self {
        Self { subtitle: subtitle.render(), ..self }
    }

    pub fn refreshed_every(self, seconds: u32) -> Self {
        Self { seconds, ..self }
    }

    pub fn actions(self, actions: Markup) -> Self {
        Self { actions, ..self }
    }

    /// Addresses and their names, and the address of the one that is open.
    pub fn tabs(self, tabs: impl IntoIterator<Item = (impl Into<String>, String)>, tab: &str) -> Self {
        Self { tabs: tabs.into_iter().map(|(href, name)| (href.into(), name)).collect(), tab: tab.to_owned(), ..self }
    }

    pub fn show(self, body: Markup) -> Result<Response> {
        let Self { v, section, title, subtitle, actions, tabs, tab, seconds } = self;
        // A form that has come back may be on another page than the one that it was sent from.
        let is_live = !v.live_parts.borrow().is_empty() && v.problem.is_none();
        if !is_live {
            v.live_parts.borrow_mut().clear();
        }
        let warnings = live::named(v, "warnings", warnings(v));
        let poll = live::poll(v, &if is_live { v.here(&[]) } else { live::FRAME_PATH.to_owned() }, seconds);
        if v.is_refresh() && section.is_some() {
            return Ok(live::answer(v, poll));
        }
        let body = html! {
            a.skip href="#main" { (t!(v, "page-skip-to-page")) }
            (menu(v, section))
            main #main tabindex="-1" {
                (live::notices(v)) (ribbon(v, section)) (warnings)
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
                (outcome::result(v)?)
                (body)
                (live::footer(v, is_live)) (poll)
            }
        };
        Ok(document(v, &title, body))
    }
}

/// A side bar on a desk. On a phone it is a bar of four places, and a sheet that the fifth opens.
fn menu(v: &UserRequest, current: Option<Section>) -> Markup {
    let (name, sections) = (t!(v, "page-menu"), Section::menu(v.session.actor.role));
    html! {
        nav #menu .menu popover aria-label=(name) {
            a.brand href="/" { (brand()) small { (v.fleet.name) } }
            div.places {
                @for section in sections { (section.link(v, current)) }
            }
            div.me {
                (Section::Account.link(v, current))
                (post(v, "/sign-out", html! { button { (t!(v, "page-sign-out")) } }))
            }
            (languages(v))
        }
        div.dock {
            @for section in sections.iter().take(4) { (section.link(v, current)) }
            button popovertarget="menu" { (icon("M4 7h16M4 12h16M4 17h16")) span { (name) } }
        }
    }
}

fn ribbon(v: &UserRequest, section: Option<Section>) -> Markup {
    html! {
    @if v.console.is_demo {
        p.ribbon { (t!(v, "page-demo-cabinets-and-their")) }
    } @else if !v.session.has_password && section != Some(Section::Account) {
        p.ribbon { a href="/account" { (t!(v, "page-choose-password-so-you")) } }
    }
    }
}

fn warnings(v: &UserRequest) -> Markup {
    html! {
        @if v.fleet.storage_problem.is_some() {
            (notice(Tone::Bad, t!(v, "page-hub-cannot-write-to")))
        }
        @if !v.fleet.broker_connected {
            (notice(Tone::Warning, t!(v, "page-hub-cannot-reach-broker")))
        }
    }
}

fn refusal(v: &UserRequest, problem: &Error) -> Markup {
    html! {
        div.notice.bad role="alert" {
            b { (t!(v, "page-nothing-was-changed")) } " "
            (words::problem(v.language, problem))
        }
    }
}

/// The answer for a page whose only live parts are the frame's.
pub fn frame_alone(v: &UserRequest) -> Result<Response> {
    Frame::of(v, Section::Overview).show(html! {})
}

pub fn status(error: &Error) -> StatusCode {
    StatusCode::from_u16(error.kind.http_status()).unwrap_or_default()
}

fn headline(caller: &PublicRequest, error: &Error) -> String {
    match error.kind {
        ErrorKind::NotFound => t!(caller, "page-not-found"),
        ErrorKind::Forbidden | ErrorKind::Unauthenticated => t!(caller, "page-not-allowed"),
        ErrorKind::Invalid | ErrorKind::Conflict => t!(caller, "page-did-not-work"),
        ErrorKind::Unavailable => t!(caller, "page-try-again-in-moment"),
    }
}

fn way_out(caller: &PublicRequest, error: &Error) -> Markup {
    html! {
        p { (words::problem(caller.language, error)) }
        p { a.button href="/" { (t!(caller, "page-go-to-overview")) } }
    }
}

pub fn failure(v: &UserRequest, error: &Error) -> Response {
    v.live_parts.borrow_mut().clear();
    (status(error), Frame::new(v, None, headline(v, error)).show(way_out(v, error))).into_response()
}

pub fn bare_failure(caller: &PublicRequest, error: &Error) -> Response {
    // A stranger is not told what is wrong with the database.
    let hidden = Error::unavailable("");
    let shown = if error.kind == ErrorKind::Unavailable { &hidden } else { error };
    (status(error), bare(caller, &headline(caller, error), way_out(caller, shown))).into_response()
}

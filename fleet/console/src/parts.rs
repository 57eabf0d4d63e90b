//! What pages are built from.

use axum::http::header;
use axum::response::{IntoResponse, Response};

use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::bytes::Hex;
use maud::{Markup, Render, html};

use crate::form::url;
use crate::request::{BACK, PublicRequest, UserRequest};
pub use crate::tone::{Tone, badge};
use crate::words;

/// The rows of one page of a list.
pub const PAGE: u32 = 50;

pub fn notice(tone: Tone, text: impl Render) -> Markup {
    html! { div.notice.(tone.class()) role=(if tone == Tone::Bad { "alert" } else { "status" }) { (text) } }
}

pub fn card(title: impl Render, body: Markup) -> Markup {
    card_with(title, html! {}, body)
}

/// With a link or a note beside its title.
pub fn card_with(title: impl Render, aside: Markup, body: Markup) -> Markup {
    html! { section.card { header { h2 { (title) } (aside) } (body) } }
}

/// What stands where a list has nothing yet.
pub fn empty(headline: impl Render, hint: impl Render) -> Markup {
    html! { div.empty { b { (headline) } p { (hint) } } }
}

/// One large figure.
pub fn figure(name: impl Render, value: impl Render, note: impl Render) -> Markup {
    html! { div.figure { span.name { (name) } strong { (value) } span.note { (note) } } }
}

/// Names and their values.
pub fn facts(rows: impl IntoIterator<Item = (String, Markup)>) -> Markup {
    html! { dl.facts { @for (name, value) in rows { div { dt { (name) } dd { (value) } } } } }
}

/// A column of a table.
#[derive(Debug)]
pub struct Column {
    name: String,
    class: &'static str,
    /// The address that sorts by it, and how it is sorted now.
    sort: Option<(String, Option<&'static str>)>,
}

impl Column {
    pub fn text(name: String) -> Self {
        Self { name, class: "text", sort: None }
    }

    /// On a phone it takes a whole line.
    pub fn wide(name: String) -> Self {
        Self { class: "wide", ..Self::text(name) }
    }

    pub fn number(name: String) -> Self {
        Self { class: "number", ..Self::text(name) }
    }

    /// A phone does without it.
    pub fn minor(self) -> Self {
        Self { class: "number minor", ..self }
    }

    pub fn buttons() -> Self {
        Self { class: "buttons", ..Self::text(String::new()) }
    }

    pub fn sorted(self, href: String, order: Option<&'static str>) -> Self {
        Self { sort: Some((href, order)), ..self }
    }
}

/// On a phone each row becomes a block, with its first cell for a heading and the others under their columns' names.
pub fn table<const N: usize>(columns: [Column; N], rows: impl IntoIterator<Item = [Markup; N]>) -> Markup {
    html! {
        div.table { table {
            thead.sortable[columns.iter().any(|column| column.sort.is_some())] { tr {
                @for Column { name, class, sort } in &columns {
                    th.(class) scope="col" aria-sort=[sort.as_ref().and_then(|(_, order)| *order)] {
                        @if let Some((href, _)) = sort { a href=(href) { (name) } } @else { (name) }
                    }
                }
            } }
            tbody {
                @for row in rows {
                    tr { @for (cell, column) in row.iter().zip(&columns) { td.(column.class) data-name=(column.name) { (cell) } } }
                }
            }
        } }
    }
}

/// A table in a card, or `nothing` if it has no rows.
pub fn list<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = [Markup; N]>,
    nothing: Markup,
) -> Markup {
    let mut rows = rows.into_iter().peekable();
    html! { section.card { @if rows.peek().is_some() { (table(columns, rows)) } @else { (nothing) } } }
}

/// Any text as a cell.
pub fn cell(text: impl Render) -> Markup {
    text.render()
}

/// Links for a list that runs from new to old. `last` is the cursor after this page, if more may follow.
pub fn older(v: &UserRequest, last: Option<impl ToString>) -> Markup {
    html! {
        nav.pager {
            @if v.form.given("before").is_some() { a.button href=(v.here(&[("before", "")])) { (t!(v, "page-newest")) } }
            @if let Some(last) = last {
                a.button rel="next" href=(v.here(&[("before", &last.to_string())])) { (t!(v, "page-older")) }
            }
        }
    }
}

/// The rows before the page that the query asks for.
pub fn offset(v: &UserRequest) -> u32 {
    v.form.cursor::<u32>("page").unwrap_or(1).saturating_sub(1).saturating_mul(PAGE)
}

/// Links for a list of `count` rows in numbered pages.
pub fn pages(v: &UserRequest, count: u64) -> Markup {
    let (page, last) = (u64::from(offset(v) / PAGE) + 1, count.div_ceil(PAGE.into()).max(1));
    let to = |page: u64| v.here(&[("page", &page.to_string())]);
    html! {
        nav.pager {
            @if last > 1 { (t!(v, "page-page-page-last", page, last)) }
            @if page > 1 { a.button rel="prev" href=(to(last.min(page - 1))) { (t!(v, "page-previous")) } }
            @if page < last { a.button rel="next" href=(to(page + 1)) { (t!(v, "page-next")) } }
        }
    }
}

/// The last row of a page that is full.
pub fn last_of<T>(rows: &[T]) -> Option<&T> {
    rows.last().filter(|_| rows.len() >= PAGE as usize)
}

/// Links that set one field of the query. The empty value is the default.
pub fn choices(v: &UserRequest, field: &str, options: impl IntoIterator<Item = (impl AsRef<str>, String)>) -> Markup {
    html! {
        nav.choices {
            @for (value, name) in options {
                a href=(v.here(&[(field, value.as_ref()), ("before", ""), ("page", "")]))
                    aria-current=[(v.form.text(field) == value.as_ref()).then_some("true")] { (name) }
            }
        }
    }
}

/// A form that changes something.
pub fn post(caller: &PublicRequest, action: &str, body: Markup) -> Markup {
    html! { form method="post" action=(action) { (tokens(caller)) (body) } }
}

/// As [`post`], for a form that can lead to a preview. `page` shows the form, and gets its edits back after Back.
pub fn post_with_preview(caller: &PublicRequest, action: &str, page: &str, body: Markup) -> Markup {
    html! { form method="post" action=(action) data-keep=(page) { (tokens(caller)) (body) } }
}

/// The hidden fields of every form that changes something.
pub fn tokens(caller: &PublicRequest) -> Markup {
    html! { (hidden("csrf", &caller.csrf)) (hidden("once", &caller.once)) (hidden(BACK, caller.here(&[]))) }
}

pub fn hidden(name: &str, value: impl Render) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// A form that is one small button.
pub fn button(caller: &PublicRequest, action: &str, fields: &[(&str, &str)], name: String) -> Markup {
    post(caller, action, html! { @for (field, value) in fields { (hidden(field, value)) } button.small { (name) } })
}

/// A button that asks before it acts.
pub fn confirm(
    caller: &PublicRequest,
    action: &str,
    fields: &[(&str, &str)],
    name: String,
    warning: impl Render,
) -> Markup {
    let id = format!("ask-{}", Hex::<6>::digest(url(action, fields)));
    html! {
        button.small.danger type="button" popovertarget=(id) { (name) }
        div.dialog id=(id) popover role="alertdialog" aria-label=(name) {
            div.stack { (warning) }
            (post(caller, action, html! {
                @for (field, value) in fields { (hidden(field, value)) }
                div.actions {
                    button type="button" popovertarget=(id) popovertargetaction="hide" { (t!(caller, "page-cancel")) }
                    button.primary.danger { (name) }
                }
            }))
        }
    }
}

/// A file to save. Only plain characters of `name` reach the header.
pub fn download(name: &str, kind: &str, content: impl Into<axum::body::Body>) -> Result<Response> {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, disposition.as_str())], content.into())
        .into_response())
}

pub fn author(v: &UserRequest, name: &str) -> Markup {
    html! { bdi { (words::author(v.language, name)) } }
}

/// A cabinet's id is safe in a path.
pub fn cabinet_link(id: &str) -> Markup {
    html! { a.id href={ "/cabinets/" (id) } { (id) } }
}

/// Its id, with its name and its site beneath.
pub fn cabinet_cell(id: &str, name: &str, site: Option<&str>) -> Markup {
    let about: Vec<_> = [name, site.unwrap_or_default()].into_iter().filter(|part| !part.is_empty()).collect();
    html! { (cabinet_link(id)) @if !about.is_empty() { small { (about.join(" · ")) } } }
}

/// It is plain text for those who have no site's page.
pub fn site_link(v: &UserRequest, name: &str) -> Markup {
    html! { @if v.is(Role::Viewer) { a href=(url("/site", &[("site", name)])) { (name) } } @else { (name) } }
}

pub fn target_name(v: &UserRequest, target: &Target) -> String {
    target.label().text(v.language)
}

/// Links to these cabinets, which are the first of `count`.
pub fn cabinet_links(v: &UserRequest, ids: &[String], count: u64) -> Markup {
    let more = count.saturating_sub(ids.len() as u64);
    html! {
        @for (place, id) in ids.iter().enumerate() { @if place > 0 { ", " } (cabinet_link(id)) }
        @if more > 0 { " " (t!(v, "common-and-more-more", more)) }
    }
}

pub fn not_found() -> Error {
    Error::not_found(message!("page-there-no-such-page"))
}

pub fn nothing_changed() -> Error {
    Error::invalid("", message!("page-every-field-as-was"))
}

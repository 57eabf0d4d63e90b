//! What pages are built from.

use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use clawfleet_hub::auth::users::AUTHOR_PREFIX;
use clawfleet_hub::registry::target::Target;
use clawfleet_hub::{Error, Result, Role};
use clawfleet_protocol::bytes::Hex;
use maud::{Markup, Render, html};

use crate::form::url;
use crate::request::{PublicRequest, UserRequest};
pub use crate::tone::{Tone, badge};
use crate::tr;
use crate::words::Translated;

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
            @if v.form.given("before").is_some() { a.button href=(v.here(&[("before", "")])) { (tr!(v, "Newest", "最新", "最新")) } }
            @if let Some(last) = last {
                a.button rel="next" href=(v.here(&[("before", &last.to_string())])) { (tr!(v, "Older", "更早", "較早")) }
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
            @if last > 1 { (tr!(v, "Page {page} of {last}", "第 {page} 页，共 {last} 页", "第 {page} 頁，共 {last} 頁")) }
            @if page > 1 { a.button rel="prev" href=(to(last.min(page - 1))) { (tr!(v, "Previous", "上一页", "上一頁")) } }
            @if page < last { a.button rel="next" href=(to(page + 1)) { (tr!(v, "Next", "下一页", "下一頁")) } }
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
    html! { form method="post" action=(action) { (hidden("csrf", &caller.csrf)) (body) } }
}

pub fn hidden(name: &str, value: impl Render) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Marks one showing of a form, so that a double click or a retry on a bad line does not act twice.
pub fn once(v: &UserRequest) -> Markup {
    hidden("once", crate::form::random_id().unwrap_or_else(|_| v.now_ms.to_string()))
}

/// Something that is shown this once, to be copied.
pub fn secret(v: &UserRequest, about: String, secret: &str, back: &str) -> Markup {
    html! { div.card { p { (about) } code.secret { (secret) } div.actions { a.button href=(back) { (tr!(v, "Done", "完成", "完成")) } } } }
}

/// A form that is one small button.
pub fn button(caller: &PublicRequest, action: &str, fields: &[(&str, &str)], name: String) -> Markup {
    post(caller, action, html! { @for (field, value) in fields { (hidden(field, value)) } button.small { (name) } })
}

/// A button that asks before it acts.
pub fn confirm(caller: &PublicRequest, action: &str, fields: &[(&str, &str)], name: String, warning: String) -> Markup {
    let id = format!("ask-{}", Hex::<6>::digest(url(action, fields)));
    html! {
        button.small.danger type="button" popovertarget=(id) { (name) }
        div.dialog id=(id) popover role="alertdialog" aria-label=(name) {
            p { (warning) }
            (post(caller, action, html! {
                @for (field, value) in fields { (hidden(field, value)) }
                div.actions {
                    button type="button" popovertarget=(id) popovertargetaction="hide" { (tr!(caller, "Cancel", "取消", "取消")) }
                    button.primary.danger { (name) }
                }
            }))
        }
    }
}

/// A part of a page that asks `source` for itself again every few seconds; with no `seconds`, it has come to rest.
pub fn live(source: &str, seconds: Option<u32>, content: Markup) -> Markup {
    let Some(seconds) = seconds else { return html! { div.live { (content) } } };
    let shown = format!(r#"{{"X-Shown":"{}"}}"#, Hex::<8>::digest(&content.0));
    html! { div.live hx-get=(source) hx-trigger={ "every " (seconds) "s" } hx-swap="outerHTML" hx-headers=(shown) { (content) } }
}

/// The answer to a [`live`] part's request. One that has not changed is left alone, so that focus and selection stay.
pub fn refresh(v: &UserRequest, part: Markup) -> Result<Response> {
    if v.header("x-shown").is_some_and(|shown| !shown.is_empty() && part.0.contains(shown)) {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    Ok(Html(part.0).into_response())
}

pub fn is_refresh(v: &UserRequest) -> bool {
    v.header("x-shown").is_some()
}

/// A file to save. Only plain characters of `name` reach the header.
pub fn download(name: &str, kind: &str, content: impl Into<axum::body::Body>) -> Result<Response> {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric() && !"-_.".contains(letter), "_");
    let disposition = format!("attachment; filename=\"{name}\"");
    Ok(([(header::CONTENT_TYPE, kind), (header::CONTENT_DISPOSITION, disposition.as_str())], content.into())
        .into_response())
}

/// A user by name. Any other author, such as a token or the hub, is set in another type.
pub fn author(name: &str) -> Markup {
    html! { @if let Some(user) = name.strip_prefix(AUTHOR_PREFIX) { bdi { (user) } } @else { code { (name) } } }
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

pub fn site_link(name: &str) -> Markup {
    html! { a href=(url("/site", &[("site", name)])) { (name) } }
}

pub fn target_name(v: &UserRequest, target: &Target) -> String {
    match target {
        Target::Fleet => tr!(v, "All cabinets", "全部机台", "所有機台"),
        Target::Site(name) => tr!(v, "Site {name}", "场地 {name}", "場地 {name}"),
        Target::Tag(name) => tr!(v, "Tag {name}", "标签 {name}", "標籤 {name}"),
        Target::Cabinet(id) => id.to_string(),
    }
}

pub fn lacks_role(v: &UserRequest, role: Role) -> Error {
    let (needed, held) = (role.word(v.language), v.session.actor.role.word(v.language));
    Error::forbidden(tr!(
        v,
        "This needs the {needed} role, and yours is {held}.",
        "此操作需要“{needed}”角色，而您是“{held}”。",
        "此操作需要「{needed}」角色，而您是「{held}」。"
    ))
}

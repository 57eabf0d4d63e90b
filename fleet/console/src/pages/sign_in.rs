//! Signing in, with a password or a link, and taking up a form whose session had ended.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use clawfleet_hub::Result;
use clawfleet_hub::auth::users::{Denial, LINK_PATH, SESSION_LASTS_MS};
use clawfleet_language::{Message, message, t};
use maud::{Markup, html};

use crate::fields::Field;
use crate::form::{self, Form};
use crate::layout::bare;
use crate::outcome::submission;
use crate::parts::{Tone, hidden, notice, post, tokens};
use crate::request::PublicRequest;
use crate::serve::{RESUMED, SESSION_COOKIE, leave, set_cookie};

/// The field of the sign-in form that holds an unsaved form, as its address and its fields.
const UNSAVED: &str = "unsaved";
/// These have passwords, tokens or keys, which are never put into a page that anybody can read.
const FORMS_WITH_SECRETS: [&str; 5] =
    ["/payments/stripe", "/account", "/alerts/channels", "/alerts/notifications", "/alerts/webhooks"];
/// The sign-in form encodes it again, and must stay within what a guest may send.
const MAX_UNSAVED_BYTES: usize = 20 << 10;

fn sign_in_form(caller: &PublicRequest, above: Markup, unsaved: &str) -> Response {
    let title = t!(caller, "common-sign-in");
    bare(
        caller,
        &title,
        html! {
            (above)
            (post(caller, "/sign-in", html! {
                (hidden("next", caller.form.text("next"))) (hidden(UNSAVED, unsaved))
                (Field::new(caller, "name", t!(caller, "account-name")).credential("username"))
                (Field::new(caller, "password", t!(caller, "account-password")).credential("current-password"))
                button.primary { (title) }
            }))
            @if !unsaved.is_empty() { (resume_form(caller, unsaved, false)) }
            p.hint {
                (t!(caller, "account-no-password-yet-or"))
                " " code { "clawfleet user" }
            }
        },
    )
}

pub fn page(caller: &mut PublicRequest) -> Result<Response> {
    Ok(sign_in_form(caller, html! {}, ""))
}

/// For a form that was sent after its session had ended.
pub fn session_ended(caller: &mut PublicRequest) -> Result<Response> {
    let has_secrets = FORMS_WITH_SECRETS.contains(&caller.path.as_str());
    let typed = caller.form.0.iter().filter(|(name, _)| name != "csrf" && !has_secrets);
    let unsaved = form::address(&caller.path, typed.map(|(name, value)| (name.as_str(), value.as_str())));
    let (unsaved, said) = if unsaved.contains('?') && unsaved.len() <= MAX_UNSAVED_BYTES {
        (unsaved, t!(caller, "account-your-session-has-ended"))
    } else {
        (String::new(), t!(caller, "account-your-session-has-ended-so"))
    };
    caller.form = Form(vec![("next".to_owned(), caller.here(&[]))]);
    Ok((StatusCode::FORBIDDEN, sign_in_form(caller, notice(Tone::Warning, said), &unsaved)).into_response())
}

/// Sends an unsaved form back to its page. It has no CSRF token, so it is shown there and does not act.
fn resume_form(caller: &PublicRequest, unsaved: &str, is_signed_in: bool) -> Markup {
    let (path, fields) = form::local(unsaved).split_once('?').unwrap_or(("/", ""));
    html! {
        form method="post" action=(path) data-submit[is_signed_in] {
            @for (name, value) in Form::parse(fields.as_bytes()).0 { @if name != RESUMED { (hidden(&name, value)) } }
            (hidden(RESUMED, 1))
            button {
                @if is_signed_in { (t!(caller, "account-back-to-what-you")) }
                @else { (t!(caller, "account-i-have-signed-in")) }
            }
        }
    }
}

pub fn too_many(minutes: u64) -> Message {
    message!("account-too-many-attempts-try", minutes)
}

fn enter(caller: &PublicRequest, secret: &str, next: &str) -> Response {
    let mut response = match caller.form.given(UNSAVED) {
        Some(unsaved) => bare(caller, &t!(caller, "account-welcome"), resume_form(caller, &unsaved, true)),
        None => leave(caller, next),
    };
    set_cookie(caller, &mut response, SESSION_COOKIE, secret, SESSION_LASTS_MS / 1000);
    response
}

pub fn with_password(caller: &mut PublicRequest) -> Result<Response> {
    let password = caller.form.raw("password").unwrap_or_default();
    let (status, why) = match caller.hub().sign_in(&caller.form.text("name"), password, caller.address)? {
        Ok(secret) => return Ok(enter(caller, &secret, &caller.form.text("next"))),
        Err(Denial::TooManyAttempts { minutes }) => {
            (StatusCode::TOO_MANY_REQUESTS, too_many(minutes).text(caller.language))
        }
        Err(_) => (StatusCode::FORBIDDEN, t!(caller, "account-name-or-password-wrong")),
    };
    Ok((status, sign_in_form(caller, notice(Tone::Bad, why), &caller.form.text(UNSAVED))).into_response())
}

fn spent_link(caller: &PublicRequest) -> Result<Response> {
    if caller.hub().session(caller.cookie(SESSION_COOKIE).unwrap_or_default())?.is_some() {
        return Ok(leave(caller, "/"));
    }
    let why = t!(caller, "account-link-has-been-used");
    Ok((StatusCode::FORBIDDEN, sign_in_form(caller, notice(Tone::Warning, why), "")).into_response())
}

/// Opening a link does not use it up, since chat programs open every link to show a preview. A browser sends the form
/// by itself, unless that would replace somebody's session.
pub fn welcome(caller: &mut PublicRequest) -> Result<Response> {
    let key = caller.form.text("key");
    let Some(name) = caller.hub().link_holder(&key)? else { return spent_link(caller) };
    let is_signed_in = caller.hub().session(caller.cookie(SESSION_COOKIE).unwrap_or_default())?.is_some();
    Ok(bare(
        caller,
        &t!(caller, "account-welcome"),
        html! {
            form method="post" action=(LINK_PATH) hx-post=[(!is_signed_in).then_some(LINK_PATH)] hx-trigger=[(!is_signed_in).then_some("load")] {
                (tokens(caller)) (hidden("key", key))
                button.primary { (t!(caller, "account-sign-in-as-name", name)) }
            }
        },
    ))
}

pub fn use_link(caller: &mut PublicRequest) -> Result<Response> {
    let secret = caller.hub().sign_in_by_link(&caller.form.text("key"), &submission(caller, &caller.receipt))?;
    let Some(secret) = secret else { return spent_link(caller) };
    // Somebody who has a password and needs a link has forgotten it.
    let has_password = caller.hub().session(&secret)?.is_some_and(|session| session.has_password);
    Ok(enter(caller, &secret, if has_password && !caller.console.is_demo { "/account" } else { "/" }))
}

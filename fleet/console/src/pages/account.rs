//! Signing out, one's password, and one's language.

use axum::response::Response;
use clawfleet_hub::auth::users::{Denial, MAX_PASSWORD_CHARS, MIN_PASSWORD_CHARS};

use clawfleet_hub::{Error, Result};
use clawfleet_language::{Language, Message, message, t};
use maud::html;

use super::sign_in::too_many;
use crate::fields::Field;
use crate::layout::{Frame, Section};
use crate::outcome::{Outcome, submission};
use crate::parts::{Tone, card, notice, post};
use crate::request::{PublicRequest, UserRequest};
use crate::serve::{LANGUAGE_COOKIE, SESSION_COOKIE, go, set_cookie};
use crate::words::Translated;

pub fn sign_out(v: &UserRequest) -> Result<Response> {
    v.hub().sign_out(&v.session)?;
    let mut response = go("/sign-in")?;
    set_cookie(v, &mut response, SESSION_COOKIE, "", 0);
    Ok(response)
}

pub fn choose_language(caller: &mut PublicRequest) -> Result<Response> {
    let (language, mut response) = (Language::asked_for(&caller.form.text("to")), go(&caller.form.text("next"))?);
    set_cookie(caller, &mut response, LANGUAGE_COOKIE, language.unwrap_or_default().tag(), 365 * 24 * 60 * 60);
    Ok(response)
}

fn password_rule() -> Message {
    let (min, max) = (MIN_PASSWORD_CHARS, MAX_PASSWORD_CHARS);
    message!("account-use-min-to-max", min, max)
}

pub fn page(v: &UserRequest) -> Result<Response> {
    let form = post(
        v,
        "/account",
        html! {
            input hidden autocomplete="username" value=(v.session.name);
            @if v.session.needs_old_password { (Field::new(v, "old", t!(v, "account-current-password")).credential("current-password")) }
            (Field::new(v, "new", t!(v, "account-new-password")).hint(password_rule().text(v.language)).credential("new-password"))
            (Field::new(v, "again", t!(v, "account-new-password-again")).credential("new-password"))
            p.hint { (t!(v, "account-signs-you-out-everywhere")) }
            div.actions { button.primary { (t!(v, "account-save-the-password")) } }
        },
    );
    Frame::of(v, Section::Account)
        .subtitle(
            html! { (v.session.actor.role.badge(v.language)) " " (super::users::reach_or_owner(v, v.fleet.sites.as_deref(), v.fleet.owner.as_deref())) },
        )
        .show(html! {
        @if v.session.has_password && !v.session.needs_old_password {
            (notice(Tone::Warning, t!(v, "account-you-signed-in-with")))
        }
        div.columns { (card(t!(v, "account-password"), form)) div {} } })
}

pub fn change_password(v: &UserRequest) -> Result<Response> {
    let [old, new, again] = ["old", "new", "again"].map(|name| v.form.raw(name).unwrap_or_default());
    if new != again {
        return Err(Error::invalid("again", message!("account-two-passwords-differ")));
    }
    let outcome = v
        .hub()
        .change_password(&v.session, old, new, &submission(v, &v.receipt), Outcome::saved("/account"))?
        .map_err(|denial| match denial {
            Denial::Unfit => Error::invalid("new", password_rule()),
            Denial::Wrong => Error::invalid("old", message!("account-not-your-current-password")),
            Denial::TooManyAttempts { minutes } => Error::invalid("old", too_many(minutes)),
        })?;
    Ok(outcome.answer(v))
}

//! How a form acts once and shows its result.
//!
//! Every form has a token for one showing of its page. The token and the fields make a receipt, under which the hub
//! stores the [`Outcome`] in the transaction that acts. The answer leads to a page that has the receipt in its address.
//! So a double tap, a retry and a reload all end at the same page with the same result.

use axum::response::{IntoResponse, Redirect, Response};
use clawfleet_hub::request::submission::Submission;
use clawfleet_hub::time::MINUTE_MS;
use clawfleet_hub::{Operation, Result};
use clawfleet_language::{Message, message, t};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::parts::{Tone, notice};
use crate::request::{PublicRequest, RESULT, UserRequest};
use crate::{form, format};

const SECRET_MINUTES: i64 = 10;

/// Where a form leads, and what that page says about it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outcome {
    to: String,
    notice: Option<Message>,
    secret: Option<String>,
}

impl Outcome {
    /// For a page that itself shows what the form has started.
    pub fn page(to: impl Into<String>) -> Self {
        Self { to: to.into(), notice: None, secret: None }
    }

    pub fn said(to: impl Into<String>, notice: Message) -> Self {
        Self { notice: Some(notice), ..Self::page(to) }
    }

    pub fn saved(to: impl Into<String>) -> Self {
        Self::said(to, message!("page-saved"))
    }

    pub fn removed(to: impl Into<String>) -> Self {
        Self::said(to, message!("page-removed"))
    }

    /// With something to copy. Only this session is shown it, and only for a few minutes.
    pub fn with_secret(self, secret: String) -> Self {
        Self { secret: Some(secret), ..self }
    }

    pub fn answer(&self, caller: &PublicRequest) -> Response {
        let to = form::local(&self.to);
        let separator = if to.contains('?') { '&' } else { '?' };
        let result = self.notice.as_ref().map(|_| format!("{separator}{RESULT}={}", caller.receipt));
        Redirect::to(&format!("{to}{}", result.unwrap_or_default())).into_response()
    }
}

/// The CSRF token is made from the caller's cookie, so nobody else can read the outcome.
pub fn submission(caller: &PublicRequest, receipt: &str) -> Submission {
    Submission::new(&format!("{} {receipt}", caller.csrf))
}

fn stored(v: &UserRequest, receipt: &str) -> Result<Option<(Outcome, i64)>> {
    v.hub().db().read(|tx| submission(v, receipt).outcome(tx))
}

impl UserRequest {
    /// Does what a form asks for, once. Pages change nothing in any other way.
    pub fn submit<O: Operation>(&self, operation: O, outcome: impl FnOnce(O::Output) -> Outcome) -> Result<Response> {
        let submission = submission(self, &self.receipt);
        Ok(self.hub().run_once(&self.session.actor, &submission, operation, outcome)?.answer(self))
    }

    /// The answer that this form has had before, if it is a repeat.
    pub fn earlier_answer(&self) -> Option<Response> {
        if !self.is_post() {
            return None;
        }
        let (outcome, _) = stored(self, &self.receipt).ok().flatten()?;
        Some(outcome.answer(self))
    }
}

/// The result of the form that led to this page.
pub fn result(v: &UserRequest) -> Result<Markup> {
    let found = v.form.given(RESULT).map(|receipt| stored(v, &receipt)).transpose()?.flatten();
    let Some((Outcome { notice: Some(said), secret, .. }, time_ms)) = found else { return Ok(html! {}) };
    let minutes = (v.now_ms - time_ms) / MINUTE_MS;
    Ok(notice(
        Tone::Good,
        html! {
            b #result { (said.text(v.language)) }
            @if minutes > 0 { " " (format::ago(v, time_ms)) }
            @match secret {
                Some(secret) if minutes < SECRET_MINUTES => {
                    code.secret { (secret) }
                    small { (t!(v, "page-copy-now-page-shows", minutes = SECRET_MINUTES)) }
                }
                Some(_) => p { (t!(v, "page-no-longer-shown-if")) },
                None => {}
            }
        },
    ))
}

//! What has been done: commands, and findings about ledgers.

use axum::response::Response;

use clawfleet_hub::control::commands::{CancelCommand, Command, CommandState, GetCommand, ListCommands, ReviewCommand};
use clawfleet_hub::registry::findings::{DismissFinding, ListFindings};
use clawfleet_hub::{Error, Result, Role};
use clawfleet_language::{message, t};
use clawfleet_protocol::message::Action;

use maud::{Markup, html};
use serde::Deserialize;

use crate::form::word;
use crate::format;
use crate::layout::{Frame, Section};
use crate::live::live;
use crate::outcome::Outcome;
use crate::parts::{
    self, Column, PAGE, Tone, author, badge, button, cabinet_link, cell, choices, confirm, empty, last_of, older,
};
use crate::request::UserRequest;
use crate::words::{self, Translated};

pub fn frame<'a>(v: &'a UserRequest, tab: &str) -> Frame<'a> {
    let tabs = [("/commands", t!(v, "common-commands")), ("/payments", t!(v, "activity-payments"))];
    let findings = v.is(Role::Viewer).then(|| ("/findings", t!(v, "common-findings")));
    let audit = v.is(Role::Manager).then(|| ("/audit", t!(v, "activity-audit-log")));
    let check = v.manages_fleet().then(|| ("/payments/check", t!(v, "payments-daily-check")));
    let stripe = v.is(Role::Admin).then(|| ("/payments/stripe", "Stripe".to_owned()));
    Frame::of(v, Section::Activity).tabs(tabs.into_iter().chain(check).chain(stripe).chain(findings).chain(audit), tab)
}

pub fn states<T: Translated + serde::Serialize>(v: &UserRequest, states: &[T]) -> Markup {
    let named = states.iter().map(|state| (word(state), state.word(v.language)));
    choices(v, "state", [(String::new(), t!(v, "common-all"))].into_iter().chain(named))
}

pub fn commands(v: &UserRequest) -> Result<Response> {
    let commands = v.run(ListCommands {
        cabinet: None,
        state: v.form.word("state"),
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    frame(v, "/commands").show(html! {
        (states(v, &[CommandState::Queued, CommandState::Held, CommandState::Refused]))
        (live(v, command_list(v, &commands)))
    })
}

/// What has become of a command. One that should end a fault is not done while the cabinet has that fault.
pub fn command_state(v: &UserRequest, command: &Command) -> (Tone, Markup) {
    let (tone, state) = match command.state {
        _ if !command.faults.is_empty() => (Tone::Bad, message!("activity-the-fault-remains")),
        _ if command.is_awaiting_boot() => {
            (if command.is_checking { Tone::Busy } else { Tone::Bad }, message!("activity-not-back-yet"))
        }
        CommandState::Done if command.is_unchecked && !command.is_checking => {
            (Tone::Warning, message!("activity-cleared-not-checked"))
        }
        _ if command.is_checking => (Tone::Busy, message!("activity-checking")),
        // The hub is still proving that it never acted, but the answer is known.
        CommandState::Cancelling if !command.refusal.is_empty() => CommandState::Refused.words(),
        state => state.words(),
    };
    let faults = v.language.list(command.faults.iter().map(|fault| words::name(v.language, "trouble", fault)));
    let why = words::reason(v.language, command.cause.as_ref(), &command.refusal);
    (tone, html! { (badge(tone, state.text(v.language))) " " small { (faults) (why) } })
}

pub fn command_name(v: &UserRequest, command: &Command) -> String {
    Action::deserialize(&command.request).map(|action| words::action(v.language, &action)).unwrap_or_default()
}

pub fn command_list(v: &UserRequest, commands: &[Command]) -> Markup {
    let columns = [
        Column::text(t!(v, "activity-command")),
        Column::text(t!(v, "common-cabinet")),
        Column::text(t!(v, "common-state")),
        Column::text(t!(v, "common-when")),
        Column::buttons(),
    ];
    let rows = commands.iter().map(|command| {
        let (action, path) = (Action::deserialize(&command.request).ok(), format!("/commands/{}", command.number));
        let may_withdraw = v.is(Role::Manager) || (v.is(Role::Technician) && command.author == v.session.actor.name);
        [
            html! { (command_name(v, command)) small { (command.reason) } },
            cabinet_link(&command.cabinet),
            command_state(v, command).1,
            html! { (format::moment(v, command.created_ms)) small { (author(v, &command.author)) } },
            html! {
                @if command.state == CommandState::Queued && may_withdraw { (button(v, &path, &[], t!(v, "activity-withdraw"))) }
                @if command.state == CommandState::Held && v.is(Role::Manager) {
                    (button(v, &path, &[ ("verdict", "drop")], t!(v, "activity-drop")))
                    (confirm(v, &path, &[ ("verdict", "resend")], t!(v, "activity-send-again"),
                        t!(v, "activity-nobody-can-tell-whether")))
                }
                @if command.state == CommandState::Done && action == Some(Action::Flight) && v.is(Role::Viewer) { a.button.small href={ (path) "/flight" } { (t!(v, "activity-download")) } }
            },
        ]
    });
    let nothing = empty(t!(v, "activity-no-commands"), t!(v, "activity-free-games-restarts-and"));
    html! { (parts::list(columns, rows, nothing)) (older(v, last_of(commands).map(|command| command.number))) }
}

/// Withdraws a command, or decides about one that is held.
pub fn decide(v: &UserRequest) -> Result<Response> {
    let (number, back) = (v.number()?, v.here(&[]));
    match v.form.word("verdict") {
        Some(verdict) => v.submit(ReviewCommand { number, verdict }, |_| Outcome::saved(back)),
        None => v.submit(CancelCommand { number }, |_| {
            Outcome::said(back, message!("activity-command-being-withdrawn-may"))
        }),
    }
}

pub fn flight(v: &UserRequest) -> Result<Response> {
    let found = v.run(GetCommand { number: v.number()? })?;
    let gone = || Error::not_found(message!("activity-flight-record-kept-for"));
    parts::download(
        &format!("{}.scenario", found.command.cabinet),
        "text/plain; charset=utf-8",
        found.flight.ok_or_else(gone)?,
    )
}

pub fn findings(v: &UserRequest) -> Result<Response> {
    let all = v.form.given("all").is_some();
    let findings = v.run(ListFindings { cabinet: None, all, before: v.form.cursor("before"), limit: Some(PAGE) })?;
    let columns = [
        Column::text(t!(v, "common-cabinet")),
        Column::wide(t!(v, "activity-finding")),
        Column::text(t!(v, "activity-last-seen")),
        Column::number(t!(v, "activity-times")),
        Column::buttons(),
    ];
    let rows = findings.iter().map(|finding| [
        cabinet_link(&finding.cabinet),
        html! { (finding.kind.badge(v.language)) small { (words::reason(v.language, finding.cause.as_ref(), &finding.detail)) } },
        format::moment(v, finding.last_ms),
        cell(format::count(finding.times)),
        html! {
            @if let Some(by) = &finding.dismissed_by { small { (t!(v, "activity-dismissed-by")) " " (author(v, by)) } }
            @else if v.is(Role::Manager) { (button(v, &format!("/findings/{}", finding.number), &[], t!(v, "activity-dismiss"))) }
        },
    ]);
    let nothing = empty(t!(v, "activity-every-ledger-in-order"), t!(v, "activity-missing-entries-new-sd"));
    frame(v, "/findings").show(html! {
        (choices(v, "all", [("", t!(v, "activity-open")), ("1", t!(v, "common-all"))]))
        (live(v, html! { (parts::list(columns, rows, nothing)) (older(v, last_of(&findings).map(|finding| finding.number))) }))
    })
}

pub fn dismiss(v: &UserRequest) -> Result<Response> {
    v.submit(DismissFinding { number: v.number()? }, |_| {
        Outcome::said(v.here(&[]), message!("activity-finding-dismissed"))
    })
}

//! Sending a cabinet commands, and following them.

use axum::response::Response;
use clawfleet_hub::control::commands::{Command, GetCommand, Instruction, ListCommands, SendCommand};
use clawfleet_hub::registry::cabinets::CabinetMode;
use clawfleet_hub::{Result, Role};
use clawfleet_language::t;
use clawfleet_protocol::message::Action;
use clawfleet_protocol::mode::Mode;
use clawfleet_protocol::trouble::{Clearing, Trouble};
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::live::live;
use crate::outcome::Outcome;
use crate::pages::activity::{command_list, command_name, command_state};
use crate::parts::{PAGE, Tone, card, hidden, notice, post};
use crate::request::UserRequest;
use crate::words;

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let commands = v.run(ListCommands {
        cabinet: Some(v.id.clone()),
        state: None,
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let (cabinet, here) = (&page.detail.cabinet, page.path("/commands"));
    let sent = sent_notice(v, &page)?;
    let may_send = v.may_ask::<SendCommand>() && !cabinet.revoked && cabinet.epoch.is_some();
    let is_busy = commands.iter().any(|command| command.state.is_open() || command.is_checking);
    page.frame("/commands").refreshed_every(if is_busy { 1 } else { 3 }).show(html! {
        (live(v, html! {
            (sent)
            @if may_send && !cabinet.online {
                (notice(Tone::Warning, t!(v, "cabinet-cabinet-offline-command-waits")))
            } @else if v.is(Role::Technician) && !may_send {
                (notice(Tone::Plain, t!(v, "cabinet-cabinet-takes-no-commands")))
            }
        }))
        @if may_send && v.is(Role::Technician) { div.columns { (give_form(v, &here)) (live(v, other_commands(v, &page, &here))) } }
        @if may_send && (v.is(Role::Manager) || v.is_owner()) { (corrections_form(v, cabinet.mode, &here)) }
        (live(v, command_list(v, &commands)))
    })
}

fn give_form(v: &UserRequest, here: &str) -> Markup {
    let reason = Field::new(v, "reason", t!(v, "cabinet-reason"));
    card(
        t!(v, "cabinet-give-free-games"),
        post(
            v,
            here,
            html! {
                (hidden("action", "credit"))
                div.fields {
                    (Field::new(v, "plays", t!(v, "common-games")).value(1).required().number())
                    (if v.is(Role::Manager) { reason.text() } else { reason.required().text() })
                }
                div.actions { button.primary #give { (t!(v, "cabinet-give")) } }
            },
        ),
    )
}

fn corrections_form(v: &UserRequest, mode: CabinetMode, here: &str) -> Markup {
    let actions = [Action::BookPrize].into_iter().chain((!v.is_owner()).then_some(Action::ResetGuarantee));
    let actions = actions.filter(|action| mode != CabinetMode::Monitor || Mode::Monitor.takes_command(action.name()));
    let fields = html! {
        div.fields {
            (Field::new(v, "correction", t!(v, "field-action")).select(actions.map(|action| (action.name(), words::action(v.language, &action)))))
            (Field::new(v, "why", t!(v, "cabinet-reason")).required().text())
        }
        div.actions { button #correct { (t!(v, "settings-send-now")) } }
    };
    card(
        t!(v, "cabinet-correct-the-books"),
        html! { p.hint { (t!(v, "cabinet-both-restart-guarantee")) } (post(v, here, fields)) },
    )
}

fn other_commands(v: &UserRequest, page: &Page, here: &str) -> Markup {
    let cabinet = &page.detail.cabinet;
    let is_closed = cabinet.faults.iter().any(|fault| fault == Trouble::OutOfService.name());
    let troubles = cabinet.faults.iter().chain(&cabinet.alerts).filter_map(|name| name.parse::<Trouble>().ok());
    let has_clearable = troubles.filter(|trouble| *trouble != Trouble::OutOfService).any(is_clearable);
    let actions = [
        Some(Action::Identify { seconds: 10 }),
        has_clearable.then_some(Action::Clear { name: None }),
        cabinet.faults.is_empty().then_some(Action::SelfTest),
        Some(Action::Restart),
        Some(Action::Flight),
        Some(if is_closed { Action::InService } else { Action::OutOfService }),
    ];
    let is_monitor = cabinet.mode == CabinetMode::Monitor;
    let actions =
        actions.into_iter().flatten().filter(|action| !is_monitor || Mode::Monitor.takes_command(action.name()));
    card(
        t!(v, "cabinet-other-commands"),
        post(
            v,
            here,
            html! {
                div.actions { @for action in actions {
                    button.danger[action == Action::OutOfService] name="action" value=(action.name()) { (words::action(v.language, &action)) }
                } }
                @if is_monitor { p.hint { (t!(v, "cabinet-board-takes-no-others")) } }
            },
        ),
    )
}

/// Whether a command can clear it.
pub fn is_clearable(trouble: Trouble) -> bool {
    !matches!(trouble.clearing(), Clearing::WhileLive(_))
}

pub fn send(v: &UserRequest) -> Result<Response> {
    let action = v.needed("action", v.form.word("action").or_else(|| v.form.word("correction")))?;
    let plays = (action == Instruction::Credit).then(|| v.needed("plays", v.whole("plays")?)).transpose()?;
    let command = SendCommand {
        plays,
        name: v.form.given("name"),
        reason: v.form.given("why").unwrap_or_else(|| v.form.text("reason")),
        ..SendCommand::new(&v.id, action)
    };
    v.submit(command, |sent| sent_outcome(v, "/commands", &sent))
}

/// Leads to the tab, which shows how the command stands with [`sent_notice`].
pub fn sent_outcome(v: &UserRequest, tab: &str, sent: &Command) -> Outcome {
    Outcome::page(format!("/cabinets/{}{tab}?sent={}", v.id, sent.number))
}

pub fn sent_notice(v: &UserRequest, page: &Page) -> Result<Markup> {
    let sent = v.form.cursor("sent").map(|number| v.run(GetCommand { number })).transpose()?.map(|sent| sent.command);
    Ok(html! { @if let Some(sent) = sent.filter(|sent| sent.cabinet == page.detail.cabinet.id.as_str()) {
        @let (tone, state) = command_state(v, &sent);
        (notice(tone, html! { b #result { (command_name(v, &sent)) } " " (state) }))
    } })
}

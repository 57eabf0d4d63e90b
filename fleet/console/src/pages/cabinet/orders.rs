//! Sending a cabinet commands, and following them.

use axum::response::Response;
use clawfleet_hub::control::commands::{Instruction, ListCommands, SendCommand};
use clawfleet_hub::{Result, Role};
use clawfleet_protocol::message::Action;
use maud::{Markup, html};

use super::Page;
use crate::fields::Field;
use crate::pages::activity::command_list;
use crate::parts::{self, PAGE, Tone, card, hidden, live, notice, once, post};
use crate::request::UserRequest;
use crate::serve::go;
use crate::{tr, words};

pub fn page(v: &UserRequest) -> Result<Response> {
    let page = Page::load(v)?;
    let commands = v.run(ListCommands {
        cabinet: Some(v.id.clone()),
        state: None,
        before: v.form.cursor("before"),
        limit: Some(PAGE),
    })?;
    let (here, is_waiting) = (page.path("/commands"), commands.iter().any(|command| command.state.is_open()));
    let list =
        live(&here, (is_waiting && v.form.given("before").is_none()).then_some(1), command_list(v, &commands, &here));
    if parts::is_refresh(v) {
        return parts::refresh(v, list);
    }
    page.frame("/commands").show(html! {
        @if v.is(Role::Technician) {
            @if !page.detail.cabinet.online {
                (notice(Tone::Warning, tr!(v, "This cabinet is offline. A command waits 10 minutes for it; going out of service or back waits a week.", "机台离线。指令会保留 10 分钟；暂停或恢复营业的指令保留一周。", "機台離線。指令會保留 10 分鐘；暫停或恢復營業的指令保留一週。")))
            }
            (forms(v, &page, &here))
        }
        (list)
    })
}

fn forms(v: &UserRequest, page: &Page, here: &str) -> Markup {
    let is_closed = page.detail.cabinet.faults.iter().any(|fault| fault == "out_of_service");
    let service = if is_closed { Action::InService } else { Action::OutOfService };
    let actions = [
        Action::Identify { seconds: 10 },
        Action::Clear { name: None },
        Action::SelfTest,
        Action::Restart,
        Action::Flight,
        service,
    ];
    let reason = Field::new(v, "reason", tr!(v, "Reason", "原因", "原因"));
    html! {
        div.columns {
            (card(tr!(v, "Give free games", "赠送局数", "贈送局數"), post(v, here, html! {
                (once(v)) (hidden("action", "credit"))
                div.fields {
                    (Field::new(v, "plays", tr!(v, "Games", "局数", "局數")).value(1).required().number())
                    (if v.is(Role::Manager) { reason.text() } else { reason.required().text() })
                }
                div.actions { button.primary #give { (tr!(v, "Give", "赠送", "贈送")) } }
            })))
            (card(tr!(v, "Other commands", "其他指令", "其他指令"), post(v, here, html! {
                (once(v))
                div.actions { @for action in &actions {
                    button.danger[*action == Action::OutOfService] name="action" value=(action.name()) { (words::action(v.language, action)) }
                } }
            })))
        }
    }
}

pub fn send(v: &UserRequest) -> Result<Response> {
    let action = v.needed("action", v.form.word("action"))?;
    let plays = (action == Instruction::Credit).then(|| v.needed("plays", v.whole("plays")?)).transpose()?;
    let command = SendCommand {
        plays,
        name: v.form.given("name"),
        reason: v.form.text("reason"),
        ..SendCommand::new(&v.id, action)
    };
    v.run_once(command)?;
    go(&v.path)
}

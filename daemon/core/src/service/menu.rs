//! The service menu, on four keys and one seven-segment display.
//!
//! `menu` opens and confirms, `minus` and `plus` choose, and `test` goes back. The menu only finds out what the
//! technician wants. It then returns the same request as a command over SSH makes.

use std::time::Duration;

use clawfleet_plugin::hardware::Input;
use clawfleet_plugin::schema::Field;
use clawfleet_plugin::time::Uptime;

use super::pages::{Choice, List, Page, items};
use super::pin::{self, Pins, needs_pin};
use super::value_editor::{ValueEditor, cycle};
use crate::clock::ms;
use crate::context::Context;
use crate::overview::Activity;
use crate::port::{Done, Reply, Request, Service};

const REPEAT_AFTER: Duration = ms(500);
const REPEAT_EVERY: Duration = ms(100);
const JOG_MS: u64 = 250;

#[derive(Debug, Default)]
pub struct Menu {
    /// The pages that lead to the one shown, which is the last. There are at most six.
    pages: Vec<Page>,
    /// A correct PIN holds until the menu closes.
    pin: Option<String>,
    /// A key that is held: when it next repeats, and how often it has repeated.
    held: Option<(Input, Uptime, u32)>,
}

impl Menu {
    pub fn is_open(&self) -> bool {
        !self.pages.is_empty()
    }

    pub fn open(&mut self) {
        self.pages.push(Page::List(List::Top, 0));
    }

    pub fn text(&self, cx: &Context, fields: &[Field]) -> Option<String> {
        Some(self.pages.last()?.text(cx, fields))
    }

    pub fn press(
        &mut self,
        cx: &mut Context,
        key: Input,
        pins: &mut Pins,
        fields: &[Field],
        activity: Activity,
    ) -> Option<Request> {
        let repeats = matches!(key, Input::KeyMinus | Input::KeyPlus);
        self.held = repeats.then(|| (key, cx.clock().after(REPEAT_AFTER), 0));
        let action = match (self.pages.last()?.clone(), key) {
            (Page::Message(_), _) | (_, Input::KeyTest) => self.pages.pop().and(None),
            (Page::Pin(action, digits), Input::KeyMenu) => self.confirm_digit(cx, pins, action, digits),
            (page, Input::KeyMenu) => self.confirm(cx, fields, page),
            (Page::Output(output), _) => (activity == Activity::Rest).then_some(Service::Jog {
                output,
                reverse: key == Input::KeyMinus,
                millis: JOG_MS,
            }),
            _ => {
                self.step(cx, fields, key == Input::KeyPlus, 0);
                None
            }
        };
        self.submit(cx, action?)
    }

    pub fn repeat_held_key(&mut self, cx: &Context, fields: &[Field]) {
        self.held = self.held.filter(|(key, ..)| cx.inputs().is_on(*key));
        if let Some((key, due, repeats)) = self.held
            && cx.clock().reached(due)
        {
            self.held = Some((key, cx.clock().after(REPEAT_EVERY), repeats.saturating_add(1)));
            cx.clock().wake_in(REPEAT_EVERY);
            // A key that is stuck must neither run a motor for ever nor keep service mode from timing out.
            if matches!(self.pages.last(), Some(Page::Editor(_) | Page::List(..))) {
                self.step(cx, fields, key == Input::KeyPlus, repeats);
            }
        }
    }

    pub fn on_reply(&mut self, reply: &Reply) {
        if self.pages.pop_if(|page| *page == Page::Waiting).is_none() {
            return;
        }
        self.pages.push(Page::Message(match reply {
            Ok(_) if matches!(self.pages.last(), Some(Page::Output(_))) => return,
            Ok(Done::Collected { currency, totals }) => currency.major(totals.cash),
            Ok(_) => "donE".to_owned(),
            Err(refusal) => format!("no - {refusal}"),
        }));
    }

    fn step(&mut self, cx: &Context, fields: &[Field], up: bool, repeats: u32) {
        match self.pages.last_mut() {
            Some(Page::List(list, index)) => *index = cycle(*index, items(cx, fields, *list).len(), up),
            Some(Page::Editor(editor)) => editor.step(up, repeats),
            Some(Page::Pin(_, digits)) => {
                digits.last_mut().into_iter().for_each(|digit| *digit = cycle(usize::from(*digit), 10, up) as u8);
            }
            _ => {}
        }
    }

    /// Returns the action that the technician has now chosen, if any.
    fn confirm(&mut self, cx: &Context, fields: &[Field], page: Page) -> Option<Service> {
        match page {
            Page::List(list, index) => match items(cx, fields, list).into_iter().nth(index)? {
                (_, Choice::Do(action)) => Some(action),
                (_, Choice::Open(page)) => {
                    self.pages.push(page);
                    None
                }
            },
            Page::Editor(ValueEditor { key, value: Some(value), .. }) => {
                let is_other_policy = key == "payout.policy" && value != cx.settings().payout.policy;
                let offer = cx.setup().policies.iter().find(|offer| is_other_policy && value == offer.policy);
                let change = offer.map_or((key, value), |offer| ("payout".to_owned(), serde_json::json!(offer)));
                self.pages.pop();
                Some(Service::Settings { set: vec![change], unset: Vec::new() })
            }
            Page::Confirm(action) => self.pages.pop().and(Some(action)),
            _ => None,
        }
    }

    /// Returns the action once its PIN is complete and correct.
    fn confirm_digit(
        &mut self,
        cx: &mut Context,
        pins: &mut Pins,
        action: Service,
        mut digits: Vec<u8>,
    ) -> Option<Service> {
        self.pages.pop();
        if digits.len() < pin::digits(cx) {
            digits.push(0);
            self.pages.push(Page::Pin(action, digits));
            return None;
        }
        let pin: String = digits.iter().map(u8::to_string).collect();
        if let Err(reason) = pins.owner_of(cx, &pin) {
            self.pages.push(Page::Message(format!("no - {reason}")));
            return None;
        }
        self.pin = Some(pin);
        Some(action)
    }

    /// Makes the action a request, unless a PIN must be asked for first.
    fn submit(&mut self, cx: &Context, action: Service) -> Option<Request> {
        if needs_pin(cx, &action) && self.pin.is_none() {
            self.pages.push(Page::Pin(action, vec![0]));
            return None;
        }
        self.pages.push(Page::Waiting);
        Some(Request::Service { user: "service menu".to_owned(), pin: self.pin.clone(), action })
    }
}

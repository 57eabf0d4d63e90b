//! The pages of the service menu, and the items in each of its lists.

use clawfleet_plugin::hardware::{Input, Output};
use clawfleet_plugin::schema::{Field, Kind};
use clawfleet_protocol::books::Totals;
use clawfleet_protocol::settings::{Hold, Key, Shape, keys};

use super::value_editor::ValueEditor;
use crate::context::Context;
use crate::payout::asks_policy;
use crate::port::Service;

/// A list to choose from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum List {
    Top,
    Groups,
    Keys(&'static str),
    Totals,
    Inputs,
    Outputs,
    TestGame,
    Troubles,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Page {
    List(List, usize),
    Editor(ValueEditor),
    Total(usize),
    Input(Input),
    Output(Output),
    /// The page asks "SurE" before something that cannot be undone.
    Confirm(Service),
    /// The page holds the digits so far. The last one is still being chosen.
    Pin(Service, Vec<u8>),
    Waiting,
    /// A message stays until any key is pressed.
    Message(String),
}

/// What confirming an item of a list does.
pub enum Choice {
    Open(Page),
    Do(Service),
}

impl Page {
    /// `fields` holds the parameters of the policy in force.
    pub fn text(&self, cx: &Context, fields: &[Field]) -> String {
        match self {
            Self::List(list, index) => {
                items(cx, fields, *list).into_iter().nth(*index).map_or("nonE".into(), |(text, _)| text)
            }
            Self::Editor(editor) => editor.text(cx.settings().pricing.currency),
            Self::Total(index) => totals(cx).into_iter().nth(*index).map(|(_, value)| value).unwrap_or_default(),
            Self::Input(input) => {
                let view = cx.inputs().view().into_iter().find(|view| view.input == *input);
                let width = view.and_then(|view| view.last_width_us).map_or(0, |micros| (micros / 1000).min(999));
                format!("{}{width:3}", if cx.inputs().raw(*input) { "on " } else { "oFF" })
            }
            Self::Output(_) => "- JoG".to_owned(),
            Self::Confirm(_) => "SurE".to_owned(),
            Self::Pin(_, digits) => format!("P{} {}", digits.len(), digits.last().unwrap_or(&0)),
            Self::Waiting => "....".to_owned(),
            Self::Message(text) => text.clone(),
        }
    }
}

/// Each item of a list: what the display shows for it, and what confirming it does.
pub fn items(cx: &Context, fields: &[Field], list: List) -> Vec<(String, Choice)> {
    let open = |text: &str, page| (text.to_owned(), Choice::Open(page));
    let sublist = |text: &str, list| open(text, Page::List(list, 0));
    let act = |text: &str, action| (text.to_owned(), Choice::Do(action));
    match list {
        List::Outputs | List::TestGame if cx.is_monitor() => Vec::new(),
        List::Top => vec![
            sublist("SEt", List::Groups),
            sublist("totAL", List::Totals),
            sublist("InPut", List::Inputs),
            sublist("JoG", List::Outputs),
            sublist("PLAY", List::TestGame),
            open("PrIZE", Page::Confirm(Service::BookPrize)),
            open("CASH", Page::Confirm(Service::Collect)),
            sublist("FAULt", List::Troubles),
        ],
        List::Groups => {
            let mut groups: Vec<_> = used_keys(cx).filter_map(|key| key.name.split('.').next()).collect();
            groups.dedup();
            groups.into_iter().map(|group| sublist(group, List::Keys(group))).collect()
        }
        List::Keys(group) => {
            let short =
                |editor: &ValueEditor| editor.key.split_once('.').map_or(String::new(), |(_, rest)| rest.to_owned());
            editors(cx, fields, group).into_iter().map(|editor| open(&short(&editor), Page::Editor(editor))).collect()
        }
        List::Totals => {
            totals(cx).iter().enumerate().map(|(index, (name, _))| open(name, Page::Total(index))).collect()
        }
        List::Inputs => cx.setup().wiring.inputs.iter().map(|input| open(input.name(), Page::Input(input))).collect(),
        List::Outputs => {
            cx.setup().wiring.outputs.iter().map(|output| open(output.name(), Page::Output(output))).collect()
        }
        List::TestGame => vec![
            act("StronG", Service::TestGame(Hold::Strong)),
            act("WEAK", Service::TestGame(Hold::Weak)),
            act("SELF", Service::SelfTest),
        ],
        List::Troubles => (cx.books().troubles.keys())
            .map(|trouble| {
                let letter = if trouble.is_fault() { 'E' } else { 'A' };
                act(&format!("{letter} {:02}", trouble.number()), Service::Clear(Some(*trouble)))
            })
            .collect(),
    }
}

fn used_keys(cx: &Context) -> impl Iterator<Item = &'static Key> {
    keys().iter().filter(|key| cx.setup().mode.uses_setting(&key.name))
}

/// The settings of a group that two keys can set. The currency and bundles take a keyboard.
fn editors(cx: &Context, fields: &[Field], group: &str) -> Vec<ValueEditor> {
    let settings = cx.settings();
    let editor = |key: String, kind: &Kind| ValueEditor { value: settings.get(&key), key, kind: kind.clone() };
    let mut editors = Vec::new();
    for key in used_keys(cx).filter(|key| key.is_under(group)) {
        match &key.shape {
            Shape::Simple(kind) => editors.push(editor(key.name.clone(), kind)),
            Shape::Payout => {
                editors.push(editor(
                    "payout.policy".to_owned(),
                    &Kind::Choice { options: cx.setup().policies.iter().map(|offer| offer.policy.clone()).collect() },
                ));
                for field in fields {
                    let parameter = editor(format!("payout.{}", field.name), &field.kind);
                    editors.push(ValueEditor { value: parameter.value.clone().or(field.default.clone()), ..parameter });
                }
                if !asks_policy(&cx.setup().rules) {
                    let holds = Kind::Choice { options: vec!["weak".to_owned(), "strong".to_owned()] };
                    editors.push(editor("payout.hold".to_owned(), &holds));
                }
            }
            Shape::Currency | Shape::Bundles => {}
        }
    }
    editors
}

/// The totals since the last collection, and then those for the cabinet's whole life.
fn totals(cx: &Context) -> Vec<(String, String)> {
    let (books, currency) = (cx.durable_books(), cx.settings().pricing.currency);
    let rows = |prefix: &str, totals: Totals| {
        [
            ("CASH", currency.major(totals.cash)),
            ("CArd", currency.major(totals.cashless)),
            ("tESt", currency.major(totals.test)),
            ("PLAYS", totals.plays.to_string()),
            ("PrIZE", totals.prizes.to_string()),
        ]
        .map(|(name, value)| (format!("{prefix}{name}"), value))
    };
    rows("", books.since_collection()).into_iter().chain(rows("L.", books.totals)).collect()
}

//! Sums made straight from the entries that crossed the wire, without the fold that the cabinet uses.

use std::collections::{BTreeMap, BTreeSet};

use clawfleet_protocol::books::Books;
use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::{Event, Start};
use clawfleet_tests::Counts;

use crate::{Checked, ensure};

/// What a command's id is before the injected bug in the duplicate check has made it unique.
pub fn true_id(id: &str) -> &str {
    id.split('#').next().unwrap()
}

/// `paid` is what the players put in, and `confirmed` the commands that the cabinet said it had carried out.
pub fn check(
    entries: &BTreeMap<u64, Entry>,
    books: &Books,
    paid: u64,
    confirmed: &BTreeSet<String>,
    counts: &mut Counts,
) -> Checked {
    let (mut money_in, mut money_charged, mut games_given, mut games_charged) = (0, 0, 0, 0);
    let (mut commands, mut game): (_, Option<Box<Start>>) = (BTreeSet::new(), None);
    for (expected, entry) in (1..).zip(entries.values()) {
        ensure!(entry.seq() == expected, "entry {expected} never reached the fleet");
        let mut count = |what: &str| *counts.entry(what.to_owned()).or_default() += 1;
        count("entries");
        match entry.event().unwrap() {
            Event::Money { amount, purchase, .. } => {
                count("pulses");
                money_in += amount.0;
                games_given += purchase.bought + purchase.bonus;
            }
            Event::Exchange(purchase) => games_given += purchase.bought + purchase.bonus,
            Event::Credit { id, plays, .. } => {
                count("commands");
                ensure!(commands.insert(true_id(&id).to_owned()), "command {} acted twice", true_id(&id));
                games_given += plays;
            }
            Event::Start(start) => {
                ensure!(game.replace(start).is_none(), "entry {expected} starts a game within a game")
            }
            Event::End(end) => {
                count(if end.voided { "voided games" } else { "games" });
                let start = game.take().ok_or(format!("entry {expected} ends a game that had not started"))?;
                if end.charged && start.funding.takes_credit() {
                    (money_charged, games_charged) = (money_charged + start.paid.0, games_charged + 1);
                }
            }
            Event::Epoch { parent: Some(_), .. } => count("torn commits"),
            event @ (Event::Gap { .. } | Event::Repair { .. }) => return Err(format!("a false alarm: {event:?}")),
            _ => {}
        }
    }
    let credit = &books.standing.credit;
    let (money_held, games_held) = (credit.paid_value.0 + credit.balance.0, credit.games());
    ensure!(game.is_none(), "a game never ended");
    ensure!(money_in == paid, "{paid} was paid, but the entries have {money_in}");
    ensure!(money_in == (books.totals.cash + books.totals.cashless).0, "the totals are not the entries' {money_in}");
    ensure!(commands == *confirmed, "the commands {confirmed:?} were confirmed, but {commands:?} acted");
    // An original board holds the credit itself.
    if books.is_monitor() {
        return Ok(());
    }
    ensure!(
        money_in == money_charged + money_held,
        "{money_in} came in, {money_charged} was charged, {money_held} is held"
    );
    ensure!(
        games_given == games_charged + games_held,
        "{games_given} games were given, {games_charged} were charged, {games_held} are held"
    );
    Ok(())
}

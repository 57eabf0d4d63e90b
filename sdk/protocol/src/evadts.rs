//! The books as an EVA-DTS audit file, which vending back offices read.
//!
//! A game is a vend, and a collection is the reset. A claw machine gives no change, so money counts as sold when it
//! is paid in. Credit does not remember whether cash or a card bought it, so the vends are shared between the two
//! in proportion to their money.

use clawfleet_plugin::hardware::Input;

use crate::books::{Books, Totals};
use crate::bytes::Hex;
use crate::event::{Event, MoneyClass};
use crate::money::Amount;

/// The standard's limit for a machine's id.
const MAX_ID_CHARS: usize = 20;

/// What an audit says beyond the books.
#[derive(Clone, Copy, Debug)]
pub struct Heading<'a> {
    pub cabinet: &'a str,
    pub software: &'a str,
    /// The local date and time of the reading, as `YYYYMMDD` and `HHMMSS`.
    pub date: &'a str,
    pub time: &'a str,
}

/// What an audit needs from the entries themselves, because the books do not keep it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    notes: Amount,
    notes_since_collection: Amount,
    collections: u64,
    /// When the cabinet's clock said that the last collection was marked.
    pub collected_ms: Option<i64>,
}

impl History {
    /// Takes the next entry's event and time.
    pub fn add(&mut self, event: &Event, time_ms: i64) {
        match event {
            Event::Money { input, amount, class: MoneyClass::Cash, .. } if *input == Input::Bill.into() => {
                self.notes += *amount;
                self.notes_since_collection += *amount;
            }
            Event::Collection { .. } => {
                (self.notes_since_collection, self.collected_ms) = (Amount::ZERO, Some(time_ms));
                self.collections += 1;
            }
            _ => {}
        }
    }
}

/// As [`audit_with`], from the books alone. All cash is then reported as coins.
pub fn audit(books: &Books, heading: &Heading<'_>) -> String {
    audit_with(books, heading, &History::default(), None)
}

/// The whole file. Lines end in CR LF. `collected` is the local date and time of the last collection, as in the heading.
pub fn audit_with(books: &Books, heading: &Heading<'_>, history: &History, collected: Option<&[String; 2]>) -> String {
    let (all, new, pricing) = (&books.totals, &books.since_collection(), &books.settings().pricing);
    let (cabinet, currency) = (short_id(heading.cabinet), pricing.currency);
    let takings = |totals: &Totals| totals.cash + totals.cashless;
    let charged = |totals: &Totals| totals.plays.saturating_sub(totals.free_plays);
    let cash_games = |totals: &Totals| {
        let share = (u128::from(charged(totals)) * u128::from(totals.cash.0)).checked_div(takings(totals).0.into());
        share.and_then(|share| u64::try_from(share).ok()).unwrap_or(charged(totals))
    };
    let cashless_games = |totals: &Totals| charged(totals) - cash_games(totals);
    let (notes, new_notes) = (history.notes.min(all.cash).0, history.notes_since_collection.min(new.cash).0);
    let (coins, new_coins, major) = (all.cash.0 - notes, new.cash.0 - new_notes, 10_u64.pow(currency.decimals()));
    let collected = collected.map(|[date, time]| format!("*{}*{}", text(date, 8), text(time, 6))).unwrap_or_default();
    let mut segments = vec![
        "ST*001*0001".to_owned(),
        format!("ID1*{cabinet}*CLAWFLEET****{cabinet}"),
        // The leading 1 marks the number as one of ISO 4217, and not a telephone code.
        format!("ID4*{}*1{:03}*{currency}", currency.decimals(), currency.numeric()),
        format!("ID5*{}*{}", text(heading.date, 8), text(heading.time, 6)),
        format!("CB1*{cabinet}*CLAWFLEET*{}", text(heading.software, 20)),
        format!("VA1*{}*{}*{}*{}", takings(all), charged(all), takings(new), charged(new)),
        format!("VA2*{}*{}*{}*{}", all.test, all.test_plays, new.test, new.test_plays),
        format!("VA3*0*{}*0*{}", all.free_plays, new.free_plays),
        format!("CA2*{}*{}*{}*{}", all.cash, cash_games(all), new.cash, cash_games(new)),
        // Unlike the others, this one has the interim figures first. It has the notes in major units, and then again in
        // minor units.
        format!(
            "CA3*{}*{new_coins}*0*{}*{}*{coins}*0*{}*{new_notes}*{notes}",
            new.cash,
            new_notes / major,
            all.cash,
            notes / major
        ),
        format!("DA2*{}*{}*{}*{}", all.cashless, cashless_games(all), new.cashless, cashless_games(new)),
        format!("PA1*1*{}*GAME", pricing.price),
        format!("PA2*{}*{}*{}*{}", charged(all), takings(all), charged(new), takings(new)),
        format!("PA3*{}*{}*{}*{}", all.test_plays, all.test, new.test_plays, new.test),
        format!("PA4*{}*0*{}*0", all.free_plays, new.free_plays),
        format!("EA3*{}*{}*{}*CLAWFLEET{collected}", history.collections, text(heading.date, 8), text(heading.time, 6)),
        format!("MA5*PRIZES*{}*{}", all.prizes, new.prizes),
        format!("MA5*BONUS*{}*{}", all.bonus_credits, new.bonus_credits),
        format!("MA5*REMOTE*{}*{}", all.remote_credits, new.remote_credits),
    ];
    if books.takings.len() > 1 {
        // The totals above count on through a change of currency.
        segments.extend(books.takings.iter().map(|(code, amount)| format!("MA5*TAKINGS*{}*{amount}", text(code, 3))));
    }
    if heading.cabinet.chars().count() > MAX_ID_CHARS {
        segments.push(format!("MA5*ID*{}", text(heading.cabinet, 64)));
    }
    if books.has_gap {
        segments.push("MA5*LEDGER*GAP".to_owned());
    }
    let body: String = segments.iter().flat_map(|segment| [segment, "\r\n"]).collect();
    let (crc, count) = (crc16(body.as_bytes()), segments.len() + 2);
    format!("DXS*CLF0000000*VA*V0/6*1\r\n{body}G85*{crc:04X}\r\nSE*{count}*0001\r\nDXE*1*1\r\n")
}

/// A longer id keeps its start, and ends in a digest of the whole, so that two ids stay different.
fn short_id(id: &str) -> String {
    if id.chars().count() <= MAX_ID_CHARS {
        text(id, MAX_ID_CHARS)
    } else {
        format!("{}-{}", text(id, 9), Hex::<5>::digest(id))
    }
}

/// Printable ASCII without the separator, since the format has no way to escape.
fn text(text: &str, most: usize) -> String {
    text.chars().take(most).map(|it| if matches!(it, ' '..='~') && it != '*' { it } else { '_' }).collect()
}

/// CRC-16/ARC.
fn crc16(bytes: &[u8]) -> u16 {
    let shift = |crc: u16, _| if crc & 1 == 1 { (crc >> 1) ^ 0xA001 } else { crc >> 1 };
    bytes.iter().fold(0, |crc, byte| (0..8).fold(crc ^ u16::from(*byte), shift))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEADING: Heading<'_> = Heading { cabinet: "mall-07", software: "0.1.0", date: "20270115", time: "080000" };

    #[test]
    fn the_crc_has_the_check_value_of_its_kind() {
        assert_eq!(crc16(b"123456789"), 0xBB3D);
    }

    #[test]
    fn lifetime_and_interim_figures_stand_where_the_standard_has_them() {
        let totals = Totals { cash: Amount(900), cashless: Amount(300), plays: 12, free_plays: 1, ..Totals::default() };
        let collected = Totals { cash: Amount(700), cashless: Amount(200), plays: 9, ..Totals::default() };
        let file = audit(&Books { totals, collected, ..Books::default() }, &HEADING);
        let lines: Vec<_> = file.split_terminator("\r\n").collect();
        for line in ["ID4*2*1840*USD", "VA1*1200*11*300*2", "VA3*0*1*0*1", "CA2*900*8*200*1", "DA2*300*3*100*1"] {
            assert!(lines.contains(&line), "{line} is not in {file}");
        }
        let checked = &file[file.find("ST*").unwrap()..file.find("G85*").unwrap()];
        let ending = [format!("G85*{:04X}", crc16(checked.as_bytes())), format!("SE*{}*0001", lines.len() - 2)];
        assert_eq!(lines[lines.len() - 3..][..2], ending);
    }

    #[test]
    fn notes_are_not_coins_and_a_collection_is_a_reset() {
        let (mut books, mut history) = (Books::default(), History::default());
        let money = |input, amount| serde_json::json!({"kind": "money", "input": input, "amount": amount, "currency": "USD", "class": "cash"});
        let collection = serde_json::json!({"kind": "collection", "author": "", "currency": "USD", "totals": {}});
        for event in [money("bill", 1000), money("coin1", 100), collection, money("bill", 500), money("coin2", 25)] {
            let event = serde_json::from_value(event).unwrap();
            books.apply(&event);
            history.add(&event, 7);
        }
        let file = audit_with(&books, &HEADING, &history, Some(&["20270114".into(), "213000".into()]));
        assert!(file.contains("\nCA3*525*25*0*5*1625*125*0*15*500*1500\r"), "{file}");
        assert!(file.contains("\nEA3*1*20270115*080000*CLAWFLEET*20270114*213000\r"), "{file}");
        assert_eq!(history.collected_ms, Some(7));
        assert!(file.lines().all(|line| line.starts_with("ID1") || !line.contains("**")), "a number is blank: {file}");
    }

    #[test]
    fn long_ids_stay_different_and_are_also_given_whole() {
        let [one, other] = ["taipei-main-station-01", "taipei-main-station-02"].map(short_id);
        assert!(one != other && one.len() == MAX_ID_CHARS, "{one}");
        let file = audit(&Books::default(), &Heading { cabinet: "taipei-main-station-01", ..HEADING });
        assert!(
            file.contains(&format!("\nID1*{one}*")) && file.contains("\nMA5*ID*taipei-main-station-01\r"),
            "{file}"
        );
    }

    #[test]
    fn a_gap_is_declared_and_a_name_cannot_add_a_field() {
        let mut books = Books::default();
        books.apply(&Event::Gap { from: 3, to: None, reason: String::new() });
        books.apply(&Event::Cleared { name: crate::trouble::Trouble::LedgerGap, author: String::new() });
        let file = audit(&books, &Heading { cabinet: "a*b\r\nç", ..HEADING });
        assert!(file.contains("\r\nMA5*LEDGER*GAP\r\n") && file.contains("ID1*a_b___*"), "{file}");
    }
}

//! An entry as a row of CSV. The columns from `amount` to `prizes` are numbers that can be summed.

use clawfleet_protocol::entry::Entry;
use clawfleet_protocol::event::{Event, PrizeSource};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

/// Columns may be added at the end, but never moved.
pub const HEADER: &str = "seq,time,utc_offset,synced,kind,input,class,currency,amount,amount_major,credits,plays,prizes,text,epoch,boot,hash\n";

pub struct Spreadsheet {
    zone: TimeZone,
}

/// The words that are the same in the CSV as in the JSON, whatever the kind of entry.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Words {
    kind: String,
    input: String,
    class: String,
    currency: String,
}

impl Spreadsheet {
    pub fn new() -> Self {
        Self { zone: TimeZone::system() }
    }

    pub fn row(&self, entry: &Entry) -> Vec<u8> {
        let (envelope, event) = (entry.envelope(), entry.event().ok());
        let Words { kind, input, class, currency } = serde_json::from_str(entry.line()).unwrap_or_default();
        let time = Timestamp::from_millisecond(envelope.time_ms).map(|time| time.to_zoned_datetime(self.zone.clone()));
        let time = |format| time.as_ref().map(|time| time.strftime(format).to_string()).unwrap_or_default();
        let [mut amount, mut major, mut credits, mut plays, mut prizes] = [const { String::new() }; 5];
        match &event {
            Some(Event::Money { amount: paid, currency, purchase, .. }) => {
                (amount, major) = (paid.to_string(), currency.major(*paid));
                credits = purchase.bought.saturating_add(purchase.bonus).to_string();
            }
            Some(Event::Exchange(purchase)) => credits = purchase.bought.saturating_add(purchase.bonus).to_string(),
            Some(Event::Credit { plays, .. }) => credits = plays.to_string(),
            Some(Event::Games { count, .. }) => plays = count.to_string(),
            Some(Event::End(end)) => plays = u8::from(!end.voided).to_string(),
            Some(Event::Prize { source, .. }) => prizes = u8::from(*source != PrizeSource::Test).to_string(),
            _ => {}
        }
        let description = event.map_or_else(|| entry.line().to_owned(), |event| event.to_string());
        let cells = [
            envelope.seq.to_string(),
            time("%Y-%m-%d %H:%M:%S"),
            time("UTC%:z"),
            envelope.synced.to_string(),
            text(kind),
            text(input),
            text(class),
            text(currency),
            amount,
            major,
            credits,
            plays,
            prizes,
            text(description),
            envelope.epoch.to_string(),
            envelope.boot.to_string(),
            entry.position().hash.to_string(),
        ];
        let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
        // Writing to memory cannot fail.
        let _ = writer.write_record(cells);
        writer.into_inner().unwrap_or_default()
    }
}

/// On one line, and never a formula.
fn text(text: String) -> String {
    clawfleet_protocol::sheet::cell(&text.replace(char::is_control, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_never_becomes_a_formula() {
        assert_eq!(text("=1+1".to_owned()), "'=1+1");
        assert_eq!(text("\t@a; -b;\"+c\n=d".to_owned()), " '@a; '-b;\"'+c =d");
        assert_eq!(text("1 game given by Kim-Lee".to_owned()), "1 game given by Kim-Lee");
    }
}

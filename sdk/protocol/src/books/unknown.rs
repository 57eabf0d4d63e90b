//! What a newer version has written into the books or the ledger. It has no effect here, but it is kept and written
//! again, so that it is still there when that version runs again.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Books, Raised};
use crate::entry::Entry;
use crate::event::Event;
use crate::settings::Settings;
use crate::text::clip;
use crate::trouble::Trouble;

const TROUBLES: &str = "troubles";
/// Further unknown faults and alerts are in the ledger, but not in the books.
const MAX_TROUBLES: usize = 64;
const MAX_NAME_BYTES: usize = 64;
const MAX_DETAIL_CHARS: usize = 300;

/// Values by their path in the books' JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct UnknownFields(BTreeMap<Vec<String>, Value>);

impl UnknownFields {
    /// The names of the open faults and alerts that this version does not have.
    pub fn troubles(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|path| match path.as_slice() {
            [table, name] if table == TROUBLES => Some(name.as_str()),
            _ => None,
        })
    }

    /// Drops the fields that belonged to a part of the books which `event` replaces as a whole.
    pub(super) fn forget_replaced(&mut self, event: &Event) {
        let replaced = match event {
            Event::Settings(_) => "in_force",
            Event::Start(_) | Event::End(_) => "game",
            _ => return,
        };
        self.0.retain(|path, _| path.first().is_none_or(|part| part != replaced));
    }

    /// Keeps each field of `stored` that `known` lacks.
    fn collect(&mut self, path: &[String], stored: &Value, known: &Value) {
        for (name, value) in stored.as_object().into_iter().flatten() {
            let path = [path, std::slice::from_ref(name)].concat();
            match known.get(name) {
                Some(known) => self.collect(&path, value, known),
                None => drop(self.0.insert(path, value.clone())),
            }
        }
    }

    fn add_to(&self, books: &mut Value) {
        for (path, value) in &self.0 {
            let Some((name, parents)) = path.split_last() else { continue };
            if let Some(Value::Object(parent)) = parents.iter().try_fold(&mut *books, |table, part| table.get_mut(part))
            {
                parent.entry(name).or_insert_with(|| value.clone());
            }
        }
    }
}

impl Books {
    /// Applies an entry, and returns its event. For an entry that is newer than this program it returns `None`.
    ///
    /// Such an entry changes no money, because a version that needs that raises the ledger's format instead.
    pub fn fold(&mut self, entry: &Entry) -> Option<Event> {
        let event = entry.event().ok();
        match &event {
            Some(event) => self.apply(event),
            None => self.apply_unknown(&serde_json::from_str(entry.line()).unwrap_or_default()),
        }
        event
    }

    fn apply_unknown(&mut self, entry: &Value) {
        let text = |field: &str| entry[field].as_str().unwrap_or_default();
        let (name, path) = (text("name"), vec![TROUBLES.to_owned(), text("name").to_owned()]);
        let has_room = (1..=MAX_NAME_BYTES).contains(&name.len()) && self.unknown.troubles().count() < MAX_TROUBLES;
        match text("kind") {
            "fault" | "alert" if has_room => {
                let raised = Raised { detail: clip(text("detail"), MAX_DETAIL_CHARS), at_play: self.totals.plays };
                self.unknown.0.insert(path, json!(raised));
            }
            "cleared" => drop(self.unknown.0.remove(&path)),
            "command" => self.commands.note_unknown(text("id"), &entry["command"]),
            _ => {}
        }
    }

    /// Reads books that have names, values or fields which this version does not know.
    fn from_newer(stored: &Value) -> serde_json::Result<Self> {
        let mut readable = stored.clone();
        if let Some(Value::Object(troubles)) = readable.get_mut(TROUBLES) {
            troubles.retain(|name, _| Trouble::ALL.iter().any(|trouble| trouble.name() == name));
        }
        if let Some(settings) = readable.pointer_mut("/in_force/settings") {
            Settings::remove_unreadable(settings);
        }
        let mut books = Self::deserialize(readable)?;
        let known = serde_json::to_value(&books)?;
        books.unknown.collect(&[], stored, &known);
        Ok(books)
    }
}

// With `remote = "Self"`, serde's derived code is in the functions `Books::serialize` and `Books::deserialize`.
impl Serialize for Books {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.unknown.0.is_empty() {
            return Self::serialize(self, serializer);
        }
        let mut books = Self::serialize(self, serde_json::value::Serializer).map_err(S::Error::custom)?;
        self.unknown.add_to(&mut books);
        books.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Books {
    /// The hub reads books for every batch, so books with nothing unknown in them are read without a copy as a `Value`.
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Box::<RawValue>::deserialize(deserializer)?;
        let (mut json, mut has_unknown) = (serde_json::Deserializer::from_str(stored.get()), false);
        match Self::deserialize(serde_ignored::Deserializer::new(&mut json, &mut |_| has_unknown = true)) {
            Ok(books) if !has_unknown => Ok(books),
            _ => serde_json::from_str(stored.get())
                .and_then(|stored| Self::from_newer(&stored))
                .map_err(D::Error::custom),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::books::Seen;
    use crate::entry::EntryHash;
    use crate::message::Action;
    use crate::money::Amount;

    fn entry(fields: &str) -> Entry {
        let (epoch, prev) = ("0".repeat(16), "0".repeat(32));
        let body = format!(
            r#"{{"v":1,"epoch":"{epoch}","seq":1,"boot":1,"uptime_ms":0,"time_ms":0,"synced":true,"prev":"{prev}",{fields}"#
        );
        Entry::parse(format!(r#"{body},"hash":"{}"}}"#, EntryHash::digest(&body)).as_bytes()).unwrap()
    }

    #[test]
    fn unknown_fields_of_a_checkpoint_are_written_again_at_any_depth() {
        let mut stored = json!(Books::default());
        stored["loyalty"] = json!({"points": 7});
        stored["totals"]["duel_plays"] = json!(12);
        stored["troubles"] = json!({"tilt": {"detail": "", "at_play": 0}, "smoke": {"detail": "x", "at_play": 3}});
        stored["in_force"]["settings"]["scent"] = json!({"volume": 3});
        let mut books: Books = serde_json::from_str(&stored.to_string()).unwrap();
        assert_eq!(json!(books), stored);
        assert_eq!(Vec::from_iter(books.troubles.keys().copied()), [Trouble::Tilt]);

        books.fold(&entry(r#""kind":"money","input":"coin3","amount":25,"currency":"USD","class":"cash""#)).unwrap();
        assert_eq!((books.totals.cash, &json!(books)["totals"]["duel_plays"]), (Amount(25), &json!(12)));
    }

    #[test]
    fn an_unknown_fault_is_kept_until_an_entry_clears_it() {
        let mut books = Books::default();
        assert_eq!(books.fold(&entry(r#""kind":"fault","name":"smoke","detail":"in the hoist""#)), None);
        assert_eq!(json!(books)["troubles"], json!({"smoke": {"detail": "in the hoist", "at_play": 0}}));
        assert!(books.troubles.is_empty());
        books.fold(&entry(r#""kind":"cleared","name":"smoke""#));
        assert_eq!(books, Books::default());
    }

    #[test]
    fn an_unknown_command_cannot_be_cancelled_after_it_has_acted() {
        let mut books = Books::default();
        books.fold(&entry(r#""kind":"command","id":"a","command":{"action":"update"},"author":"fleet""#));
        assert_eq!(books.commands.seen("a", &Action::Cancel), Seen::WithOtherContent);
    }

    #[test]
    fn a_game_and_a_change_of_settings_hold_although_they_have_unknown_values() {
        let mut books = Books::default();
        for fields in [
            r#""kind":"settings","source":"phone","author":"a","layers":{"version":4},"rules":"open","settings":{"pricing":{"price":250},"grip":{"fallback":"medium"}}"#,
            r#""kind":"credit","id":"a","plays":2,"author":"a""#,
            r#""kind":"start","funding":"remote","grip":{"grab":9,"lift":9,"carry":9},"strong":false,"basis":"duel","settings_version":4"#,
            r#""kind":"end","charged":true,"prizes":0,"interrupted":"update""#,
        ] {
            assert!(books.fold(&entry(fields)).is_some(), "{fields}");
        }
        assert_eq!((books.settings().pricing.price, books.in_force.layers.version), (Amount(250), 4));
        assert_eq!((books.standing.credit.games(), books.totals.plays), (1, 1));
    }
}

//! Matching a typed name with a stored one. Letter case and spacing do not count, but an exact match always wins.

use std::collections::HashMap;

use clawfleet_language::message;
use clawfleet_protocol::text::excerpt;
use unicode_normalization::UnicodeNormalization;

use super::db::Tx;
use crate::{Error, Result, params, text};

/// What two spellings of one name have in common. An accent may be typed as one character or as two.
pub fn fold(name: &str) -> String {
    text::narrow(name).nfkc().collect::<String>().to_lowercase().split_whitespace().collect()
}

/// Stored names, for matching many typed ones.
#[derive(Debug, Default)]
pub struct Spellings(HashMap<String, Vec<String>>);

impl Spellings {
    /// `sql` selects the names.
    pub fn load(tx: &mut Tx, sql: &str) -> Result<Self> {
        Ok(tx.all::<String>(sql, params![])?.into_iter().collect())
    }

    /// The stored name that `typed` means, if there is one.
    pub fn find(&self, typed: &str) -> Result<Option<String>> {
        match self.0.get(&fold(typed)).map_or(&[][..], Vec::as_slice) {
            all if all.iter().any(|name| name == typed.trim()) => Ok(Some(typed.trim().to_owned())),
            [one, other, ..] => {
                let typed = excerpt(typed);
                Err(Error::invalid("", message!("hub-typed-could-mean-one", typed, one, other)))
            }
            one_or_none => Ok(one_or_none.first().cloned()),
        }
    }

    /// As [`find`](Self::find), but a new name is remembered, so that its later spellings mean it too.
    pub fn find_or_add(&mut self, typed: &str) -> Result<String> {
        Ok(self.find(typed)?.unwrap_or_else(|| {
            self.0.insert(fold(typed), vec![typed.trim().to_owned()]);
            typed.trim().to_owned()
        }))
    }

    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.0.values().flatten()
    }
}

impl FromIterator<String> for Spellings {
    fn from_iter<I: IntoIterator<Item = String>>(names: I) -> Self {
        let mut spellings = Self::default();
        names.into_iter().for_each(|name| spellings.0.entry(fold(&name)).or_default().push(name));
        spellings
    }
}

/// The `name` in `table` that `typed` means, or else `typed` itself.
pub fn stored(tx: &mut Tx, table: &'static str, typed: &str) -> Result<String> {
    let names = Spellings::load(tx, &format!("SELECT name FROM {table} ORDER BY name"))?;
    Ok(names.find(typed)?.unwrap_or_else(|| typed.to_owned()))
}

pub fn tags(tx: &mut Tx) -> Result<Spellings> {
    Spellings::load(tx, "SELECT DISTINCT tag FROM tags ORDER BY tag")
}

/// Enough of the stored tags to match `typed`. All of them are read only if a tag is not typed as it is stored.
pub fn tags_for(tx: &mut Tx, typed: &[String]) -> Result<Spellings> {
    for tag in typed {
        if tx.optional::<i64>("SELECT 1 FROM tags WHERE tag = $1 LIMIT 1", params![tag])?.is_none() {
            return tags(tx);
        }
    }
    Ok(typed.iter().cloned().collect())
}

/// The tag that `typed` means, or else `typed` itself.
pub fn tag(tx: &mut Tx, typed: &str) -> Result<String> {
    tags_for(tx, &[typed.to_owned()])?.find_or_add(typed)
}

/// The cabinet's id that `typed` means, or else `typed` itself.
pub fn cabinet_id(tx: &mut Tx, typed: &str) -> Result<String> {
    let ids = tx.all::<String>("SELECT id FROM cabinets WHERE LOWER(id) = $1 ORDER BY id", params![fold(typed)])?;
    Ok(Spellings::from_iter(ids).find(typed)?.unwrap_or_else(|| typed.to_owned()))
}

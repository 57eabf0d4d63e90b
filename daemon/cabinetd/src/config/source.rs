//! A TOML file's text, kept so that an error found later can still name its line.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use toml::de::DeTable;

const MAX_BYTES: u64 = 1024 * 1024;

#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    text: String,
}

impl Source {
    pub fn new(path: &Path, text: String) -> Self {
        Self { path: path.to_owned(), text }
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::new(path, crate::text::read(path, MAX_BYTES)?))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text).map_err(|error| {
            let offset = error.span().map(|span| span.start);
            let message = error.message().trim().replace('\n', "; ");
            // The parser's own words seldom name the key, so the line is quoted too; but never one with a secret.
            let line = offset.and_then(|offset| self.text.lines().nth(self.line_of(offset) - 1)).map(str::trim);
            let is_secret = |line: &&str| ["pin", "password", "key", "@"].iter().any(|mark| line.contains(mark));
            match line.filter(|line| !message.contains(" field `") && !line.is_empty() && !is_secret(line)) {
                Some(line) => {
                    self.error_at(offset, format!("{message}, in `{}`", clawfleet_plugin::text::excerpt(line)))
                }
                None => self.error_at(offset, message),
            }
        })
    }

    /// An error at the line of a dotted key, or of as much of it as the file has.
    pub fn error(&self, key: &str, message: impl Display) -> anyhow::Error {
        self.error_at(DeTable::parse(&self.text).ok().and_then(|root| find(root.get_ref(), key)), message)
    }

    fn error_at(&self, offset: Option<usize>, message: impl Display) -> anyhow::Error {
        let line = offset.map_or(String::new(), |offset| format!(":{}", self.line_of(offset)));
        anyhow!("{}{line}: {message}", self.path.display())
    }

    fn line_of(&self, offset: usize) -> usize {
        1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
    }
}

fn find(table: &DeTable<'_>, key: &str) -> Option<usize> {
    table.iter().find_map(|(name, value)| {
        let rest = key.strip_prefix(name.get_ref().as_ref())?;
        let inner = if rest.is_empty() { None } else { Some(rest.strip_prefix('.')?) };
        let deeper = inner.zip(value.get_ref().as_table()).and_then(|(inner, table)| find(table, inner));
        deeper.or(Some(name.span().start))
    })
}

//! The config that `enroll` starts from. It is edited as a document, so that its comments stay.

use clawfleet_protocol::signature::PublicKey;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use toml_edit::ser::ValueSerializer;
use toml_edit::{Array, DocumentMut, Item, Table};

use super::starting::Chosen;

const UNWIRED: &str = r#"data_dir = "/var/lib/cabinetd"
socket = "/run/cabinetd/control.sock"

# Simulated hardware, which moves nothing. Put this cabinet's wiring in its place: /usr/share/cabinetd/wiring/ has
# the [hardware] tables for a Pi 4 and a Pi 5.
[hardware]
plugin = "mock"
"#;

/// The templates that can be given by name.
const NAMED: [(&str, &str); 4] = [
    ("mock", UNWIRED),
    ("monitor", include_str!("../../../../deploy/wiring/monitor.toml")),
    ("pi4", include_str!("../../../../deploy/wiring/pi4.toml")),
    ("pi5", include_str!("../../../../deploy/wiring/pi5.toml")),
];
const EXAMPLE: &str = include_str!("../../../../deploy/cabinet.toml");

const HEADING: &str = "# `clawfleet` chose each value that is marked CHECK. Check them before the cabinet takes \
                       money, and\n# correct them here or from the hub. Amounts are in minor units.\n";

/// A config without the keys that enrolling decides: `id`, `rules` and `[fleet]`.
#[derive(Debug)]
pub struct Template {
    document: DocumentMut,
    /// It says exactly what a template of this project says, so its settings are examples and not the operator's.
    pub is_shipped: bool,
    pub boot_lines: Vec<String>,
}

impl Template {
    /// Without a path, it is a config for simulated hardware.
    pub fn load(path: Option<&Path>) -> Result<Self> {
        let name = path.unwrap_or(Path::new("the default template")).display();
        let text =
            match (path, NAMED.iter().find(|(name, _)| path.is_some_and(|path| path == *name && !path.is_file()))) {
                (Some(path), None) => cabinetd::text::read(path, 1 << 20)?,
                (_, named) => named.map_or(UNWIRED, |(_, text)| text).to_owned(),
            };
        let is_no_config = || format!("{name} is not a cabinet's config");
        let table: toml::Table = text.parse().with_context(is_no_config)?;
        ensure!(
            !table.contains_key("fleet"),
            "{name} has a [fleet] table; take it out, as the cabinet gets one when it joins"
        );
        let body = without_id_and_rules(&text);
        let table: toml::Table = body.parse().with_context(is_no_config)?;
        let is_shipped = NAMED
            .map(|(_, text)| text)
            .iter()
            .chain([&EXAMPLE])
            .any(|shipped| without_id_and_rules(shipped).parse().as_ref() == Ok(&table));
        Ok(Self { document: body.parse().with_context(is_no_config)?, is_shipped, boot_lines: boot_lines(&text) })
    }

    pub fn text(&self) -> String {
        self.document.to_string()
    }

    pub fn trust_release_keys(&mut self, keys: &[PublicKey]) -> Result<()> {
        for key in keys {
            let trusted =
                child(&mut self.document, "update", false)?.entry("trusted_keys").or_insert(Array::new().into());
            let trusted = trusted.as_array_mut().context("update.trusted_keys is not a list")?;
            if trusted.iter().all(|known| known.as_str() != Some(&key.to_string())) {
                trusted.push(key.to_string());
            }
        }
        Ok(())
    }

    pub fn clear_settings(&mut self) {
        self.document.get_mut("settings").and_then(Item::as_table_like_mut).into_iter().for_each(|table| table.clear());
    }

    /// Adds settings that the template lacks, each with a comment.
    pub fn add_settings(&mut self, chosen: &[Chosen]) -> Result<()> {
        let settings = child(&mut self.document, "settings", false)?;
        settings.set_implicit(false);
        settings.set_dotted(false);
        let before = settings.decor().prefix().and_then(|text| text.as_str()).unwrap_or("\n").to_owned();
        settings.decor_mut().set_prefix(before + HEADING);
        for Chosen { key, value, meaning } in chosen {
            let mut path: Vec<_> = key.split('.').collect();
            let name = path.pop().unwrap_or_default();
            let table = path.into_iter().try_fold(&mut *settings, |table, name| child(table, name, true))?;
            let value = value.serialize(ValueSerializer::new())?.decorated(" ", format!(" # CHECK: {meaning}"));
            table.insert(name, value.into());
        }
        Ok(())
    }
}

/// The lines for the Pi's `config.txt`. A wiring file has them in a comment, from `[all]` to the next empty line.
fn boot_lines(text: &str) -> Vec<String> {
    let comments = text.lines().map(|line| line.trim().strip_prefix('#').unwrap_or_default().trim());
    comments.skip_while(|line| *line != "[all]").take_while(|line| !line.is_empty()).map(str::to_owned).collect()
}

/// The table under `name`, which is made if it is absent. An inline table is unfolded, so that it can hold comments.
fn child<'a>(parent: &'a mut Table, name: &str, is_dotted: bool) -> Result<&'a mut Table> {
    if !parent.get(name).is_some_and(Item::is_table) {
        let comments = parent.key(name).and_then(|key| key.leaf_decor().prefix()).cloned();
        let mut table = parent.remove(name).and_then(|item| item.into_table().ok()).unwrap_or_default();
        table.fmt();
        table.set_dotted(is_dotted);
        comments.into_iter().for_each(|comments| table.decor_mut().set_prefix(comments));
        parent.insert(name, table.into());
    }
    parent.get_mut(name).and_then(Item::as_table_mut).with_context(|| format!("{name} is not a table"))
}

/// This works on lines, because removing a key from a document also removes the comments above it.
fn without_id_and_rules(text: &str) -> String {
    let (mut body, mut is_top) = (String::new(), true);
    for line in text.lines() {
        is_top &= !line.trim_start().starts_with('[');
        let key = line.split_once('=').map(|(key, _)| key.trim().trim_matches(['"', '\'']));
        if !(is_top && matches!(key, Some("id" | "rules"))) {
            body.extend([line, "\n"]);
        }
    }
    body
}

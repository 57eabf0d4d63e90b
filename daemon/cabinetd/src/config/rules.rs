//! Rule profiles: the bundled ones by name, and any other by the path of its file.

use std::path::Path;

use anyhow::{Result, anyhow};
use clawfleet_plugin::text::excerpt;
use clawfleet_protocol::rules::Rules;
use clawfleet_protocol::topic::Name;

use super::source::Source;

macro_rules! bundled {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../../../deploy/rules/", $name, ".toml")))),*] };
}

const BUNDLED: [(&str, &str); 7] =
    bundled!["open", "skill", "great-britain", "japan", "korea", "taiwan", "united-states"];

/// Their names.
pub fn bundled() -> [&'static str; BUNDLED.len()] {
    BUNDLED.map(|(name, _)| name)
}

pub fn load(name_or_path: &str, base_dir: &Path) -> Result<Rules> {
    let source = match BUNDLED.iter().find(|(name, _)| *name == name_or_path) {
        Some((name, text)) => Source::new(Path::new(name), (*text).to_owned()),
        None if name_or_path.ends_with(".toml") || name_or_path.contains('/') => {
            Source::read(&base_dir.join(name_or_path))?
        }
        None => {
            let names = bundled().join(", ");
            return Err(anyhow!(
                "there is no rule profile {:?}; use one of {names}, or a .toml file",
                excerpt(name_or_path)
            ));
        }
    };
    let rules: Rules = source.parse()?;
    rules.name.parse::<Name>().map_err(|why| source.error("name", format!("the profile needs a name: {why}")))?;
    rules.check_itself().map_err(|why| source.error("", why))?;
    Ok(rules)
}

#[cfg(test)]
mod tests {
    use clawfleet_protocol::settings::{Layer, Layers, Settings};
    use serde_json::{Value, json};

    use super::*;

    fn settings(document: &Value) -> Settings {
        Layers { file: Layer::from_json(document).unwrap(), ..Layers::default() }.resolve().unwrap()
    }

    #[test]
    fn each_profile_allows_its_limit_and_names_the_rule_beyond_it() {
        let strong = json!({"policy": "skill", "hold": "strong"});
        let varying = json!({"policy": "feedback"});
        for (profile, allowed, key, beyond, rule) in [
            ("skill", json!({"guarantee.amount": 500}), "payout", varying, "fixed_grip"),
            (
                "taiwan",
                json!({"pricing.currency": "TWD", "guarantee.amount": 99000}),
                "guarantee.amount",
                json!(99001),
                "max_guarantee",
            ),
            (
                "taiwan",
                json!({"pricing.currency": "TWD", "guarantee.amount": 1}),
                "guarantee.amount",
                json!(0),
                "max_guarantee",
            ),
            (
                "great-britain",
                json!({"pricing.currency": "GBP", "prize.value": 5000}),
                "pricing.price",
                json!(101),
                "max_price",
            ),
            (
                "great-britain",
                json!({"pricing.currency": "GBP", "prize.value": 5000}),
                "prize.value",
                json!(5001),
                "max_prize_value",
            ),
            (
                "japan",
                json!({"pricing.currency": "JPY", "prize.value": 1000, "payout": strong}),
                "payout",
                json!({"policy": "skill"}),
                "always_strong",
            ),
            (
                "korea",
                json!({"pricing.currency": "KRW", "prize.value": 10000}),
                "grip.weak_volts",
                json!(8),
                "odds_from_file_only",
            ),
            ("united-states", json!({"payout": strong}), "pricing.currency", json!("CAD"), "currency"),
        ] {
            let rules = load(profile, Path::new(".")).unwrap();
            assert_eq!(rules.name, profile);
            let mut broken = allowed.clone();
            broken[key] = beyond;
            let allowed = settings(&allowed);
            assert_eq!(rules.check(&allowed, &allowed), Ok(()));
            let refusal = rules.check(&settings(&broken), &allowed).unwrap_err();
            assert_eq!(refusal.key, key);
            assert!(refusal.message.ends_with(&format!("(rule {rule} of the profile \"{profile}\")")), "{refusal}");
        }
    }
}

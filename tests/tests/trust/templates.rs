//! The settings that `enroll` writes, for each rule profile and each template.

use std::fs;
use std::path::Path;

use cabinetd::config::{Config, bundled_rules};
use clawfleet_protocol::settings::{Layers, Settings};
use clawfleet_tests::repository;
use serde_json::{Value, json};

use crate::enrolling::OfficeFolder;

const MOCK: &str = "[hardware]\nplugin = \"mock\"\n";

fn settings(folder: &OfficeFolder, id: &str) -> Settings {
    let config = Config::load(&folder.0.path(&format!("cabinets/{id}/cabinet.toml"))).unwrap();
    Layers { file: config.settings, ..Layers::default() }.resolve().unwrap()
}

/// `cabinetd check` looks for a Pi's GPIO chips, so the mock takes the place of the wiring, which must be the
/// template's.
fn replace_wiring(folder: &OfficeFolder, id: &str, template: &Path) {
    let name = format!("cabinets/{id}/cabinet.toml");
    let hardware = |path: &Path| Config::load(path).unwrap().hardware.config;
    assert_eq!(hardware(&folder.0.path(&name)), hardware(template));
    let text = folder.read(&name);
    let (start, end) = (text.find("\n[hardware]").unwrap(), text.find("\n[settings]").unwrap());
    folder.write(&name, format!("{}\n{MOCK}{}", &text[..start], &text[end..]));
}

#[test]
fn every_profile_works_with_every_shipped_template() {
    let folder = OfficeFolder::configured();
    let wirings: Vec<_> =
        fs::read_dir(repository().join("deploy/wiring")).unwrap().map(|it| it.unwrap().path()).collect();
    let example = repository().join("deploy/cabinet.toml");
    assert!(wirings.len() >= 2);
    for rules in bundled_rules() {
        let (price, coin, prize, guarantee) = match rules {
            "open" | "skill" | "united-states" => ("1.00 USD", 100, None, 0),
            "great-britain" => ("1.00 GBP", 100, Some(5000), 0),
            "japan" => ("100 JPY", 100, Some(1000), 0),
            "korea" => ("1000 KRW", 500, Some(10_000), 0),
            "taiwan" => ("10.00 TWD", 1000, None, 99_000),
            other => panic!("add the values that {other} should get"),
        };
        for (number, template) in [None, Some(&example)].into_iter().chain(wirings.iter().map(Some)).enumerate() {
            let id = format!("{rules}-{number}");
            let flag = template.map_or(String::new(), |path| format!("--template '{}'", path.display()));
            let printed = folder.run(&format!("enroll {id} --rules {rules} {flag}")).ok();
            let (settings, text) = (settings(&folder, &id), folder.read(&format!("cabinets/{id}/cabinet.toml")));
            let pricing = &settings.pricing;
            assert_eq!(pricing.currency.format(pricing.price), price, "{id}");
            assert_eq!(settings.money.all().map(|input| input.value.0), [coin; 4], "{id}");
            // An original board has its own prizes, guarantee and odds.
            let is_monitor = text.contains("\nmode = \"monitor\"");
            let (prize, guarantee) = if is_monitor { (None, 0) } else { (prize, guarantee) };
            assert_eq!((settings.prize.value.map(|it| it.0), settings.guarantee.amount.0), (prize, guarantee), "{id}");
            let bundles =
                if template == Some(&example) { json!([{"pay": 5 * pricing.price.0, "plays": 6}]) } else { json!([]) };
            assert_eq!(json!(pricing.bundles), bundles, "{id}");
            assert!((is_monitor || !settings.is_unwinnable()) && !printed.contains("warning"), "{id}: {printed}");
            assert!(text.contains(&format!("# CHECK: {price} for one game")), "{text}");
            assert!(printed.contains("Check them") && printed.contains(&format!("{price} for one game")), "{printed}");
            template.filter(|path| wirings.contains(path)).inspect(|path| replace_wiring(&folder, &id, path));
            assert!(folder.check(&id).contains(&format!("rules     {rules}:")));
        }
    }
}

#[test]
fn an_operators_value_that_breaks_the_profile_is_an_error() {
    let folder = OfficeFolder::configured();
    let edited =
        fs::read_to_string(repository().join("deploy/cabinet.toml")).unwrap().replace("price = 100", "price = 200");
    let own = |settings| format!("{MOCK}[settings]\n{settings}\n");
    for (rules, template, error) in [
        ("taiwan", edited, "pricing.currency is USD, but must be TWD"),
        ("taiwan", own("pricing.price = 100"), "pricing.currency is USD, but must be TWD"),
        ("taiwan", own("pricing.currency = 'TWD'\nguarantee.amount = 0"), "guarantee.amount must be set"),
        ("great-britain", own("pricing = { currency = 'GBP', price = 200 }"), "pricing.price is 200, but must be"),
        ("japan", own("payout.policy = 'feedback'"), "rule fixed_grip"),
    ] {
        folder.write("own.toml", template);
        let found = folder.run(&format!("enroll a --rules {rules} --template own.toml")).failed();
        assert!(found.contains(error) && found.contains("own.toml") && found.contains("remove"), "{found}");
        assert!(!folder.0.path("cabinets/a").exists());
    }
}

#[test]
fn an_operators_template_keeps_its_values_and_comments_and_gets_what_the_profile_needs() {
    let folder = OfficeFolder::configured();
    for (number, template) in [
        format!("{MOCK}[settings] # ours\npricing.currency = 'TWD'\npricing.price = 2000\n"),
        format!("{MOCK}[settings] # ours\npricing = {{ currency = 'TWD', price = 2000 }}\n[log]\nlevel = 'warn'\n"),
        format!("[settings.pricing] # ours\ncurrency = 'TWD'\nprice = 2000\n[settings.money.bill]\nmin_ms = 9\n{MOCK}"),
        format!("# ours\nsettings = {{ 'pricing.currency' = 'TWD', pricing.price = 2000 }}\n{MOCK}"),
        format!("settings.pricing.currency = 'TWD' # ours\nsettings.pricing.price = 2000\n{MOCK}"),
    ]
    .into_iter()
    .enumerate()
    {
        let id = format!("own-{number}");
        folder.write("own.toml", template);
        let printed = folder.run(&format!("enroll {id} --rules taiwan --template own.toml")).ok();
        let (settings, text) = (settings(&folder, &id), folder.read(&format!("cabinets/{id}/cabinet.toml")));
        assert_eq!((settings.pricing.price.0, settings.guarantee.amount.0), (2000, 99_000));
        assert!(printed.contains("guarantee.amount") && !printed.contains("pricing.price"), "{printed}");
        assert!(text.contains("# ours"), "{text}");
        folder.check(&id);
    }
}

#[test]
fn settings_that_cannot_be_won_are_kept_with_a_warning() {
    let folder = OfficeFolder::configured();
    folder.write("own.toml", MOCK);
    let printed = folder.run("enroll a --rules open --template own.toml").ok();
    assert!(printed.contains(&format!("warning: {}", Settings::UNWINNABLE)), "{printed}");
    assert_eq!(settings(&folder, "a"), Settings::default());
    let shown: Value =
        serde_json::from_str(&folder.run("enroll b --rules skill --template own.toml --json").ok()).unwrap();
    assert_eq!((&shown["warnings"], &shown["chosen_settings"]), (&json!([Settings::UNWINNABLE]), &json!([])));
    folder.write("own.toml", format!("{MOCK}[settings]\nguarantee.amount = 1000\n"));
    assert!(!folder.run("enroll c --rules open --template own.toml").ok().contains("warning"));
}

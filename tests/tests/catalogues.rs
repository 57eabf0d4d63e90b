//! The catalogues have every message that the programs ask for, in every language, and no other.

#![allow(clippy::unwrap_used, reason = "the helpers of tests")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use clawfleet_host::Policies;
use clawfleet_hub::management::import::Import;
use clawfleet_language::notice;
use clawfleet_language::{Language, Message, terms};
use clawfleet_protocol::Input;
use clawfleet_protocol::books::Books;
use clawfleet_protocol::money::Amount;
use clawfleet_protocol::money::Currency;
use clawfleet_protocol::notice::Notice;
use clawfleet_protocol::settings::{MoneyInputs, keys};
use clawfleet_protocol::trouble::Trouble;
use clawfleet_tests::repository;
use proc_macro2::{TokenStream, TokenTree};
use serde_json::Value;
use serde_json::json;

/// The values that each message quotes, by its code.
type Messages = BTreeMap<String, BTreeSet<String>>;

/// The inputs of actions that only programs need, or that are secret or bulky. The audit log's page leaves them out.
const UNLABELLED_FIELDS: &[&str] = &["bundle", "encoding", "file", "guards", "key", "model", "secret", "token", "url"];
/// What the audit log has beside the API's operations and their inputs.
const OTHER_OPERATIONS: &str = "change_password finish_rollout removed_collection sign_in take_payment";
const OTHER_FIELDS: &str = "amount change expected tag test with";
/// The codes that `clawfleet-language` reads by name.
const LANGUAGE_CODES: &str = "language-list-separator language-sentence language-tags language-untranslated";

fn catalogue(language: Language) -> Messages {
    let source =
        fs::read_to_string(repository().join(format!("fleet/language/catalogues/{}.ftl", language.tag()))).unwrap();
    let (mut messages, mut code) = (Messages::new(), "");
    for line in source.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if !line.starts_with(' ') {
            code = line.split(' ').next().unwrap();
            assert!(messages.insert(code.to_owned(), BTreeSet::new()).is_none(), "{language:?} has {code} twice");
        }
        let values = line.split("{ $").skip(1).map(|rest| rest.split([' ', '}']).next().unwrap().to_owned());
        messages.get_mut(code).unwrap().extend(values);
    }
    messages
}

/// Adds each `message!` and `t!` that has a literal code, with the names of the values that it gives.
fn find_calls(tokens: TokenStream, into: &mut Vec<(String, BTreeSet<String>)>) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (at, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        find_calls(group.stream(), into);
        let before: String = tokens[at.saturating_sub(2)..at].iter().map(ToString::to_string).collect();
        let Some(skipped) = ["message!", "t!"].iter().position(|name| *name == before) else { continue };
        let inside: Vec<_> = group.stream().into_iter().map(|token| token.to_string()).collect();
        let mut arguments = inside.split(|token| token == ",").skip(skipped).filter_map(|argument| argument.first());
        if let Some(code) = arguments.next().and_then(|code| code.strip_prefix('"')) {
            into.push((code.trim_end_matches('"').to_owned(), arguments.cloned().collect()));
        }
    }
}

fn calls_under(folder: &Path, into: &mut Vec<(String, BTreeSet<String>)>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            calls_under(&path, into);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            find_calls(fs::read_to_string(path).unwrap().parse().unwrap(), into);
        }
    }
}

/// The operations that change something, and the names of their inputs.
fn operations() -> (Vec<String>, BTreeSet<String>) {
    let document = clawfleet_hub::http::api::document();
    let methods = document["paths"].as_object().unwrap().values().flat_map(|path| [&path["post"], &path["delete"]]);
    let names = |object: &Value| Vec::from_iter(object.as_object().into_iter().flatten().map(|(name, _)| name.clone()));
    let mut fields = BTreeSet::from_iter(names(&document["components"]["schemas"]["Guards"]["properties"]));
    let mut operations = Vec::new();
    for method in methods.filter(|method| method["operationId"].is_string()) {
        operations.push(method["operationId"].as_str().unwrap().to_owned());
        fields.extend(names(&method["requestBody"]["content"]["application/json"]["schema"]["properties"]));
        let in_path = method["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "path");
        fields.extend(in_path.map(|it| it["name"].as_str().unwrap().to_owned()));
    }
    // Stripe's events leave no line of their own in the audit log.
    operations.retain(|name| name != "take_stripe_event");
    fields.retain(|field| !UNLABELLED_FIELDS.contains(&field.as_str()));
    (operations, fields)
}

/// The codes that are made from a name at run time.
fn named_codes() -> BTreeSet<String> {
    let mut codes = BTreeSet::from_iter(LANGUAGE_CODES.split(' ').map(str::to_owned));
    let mut add = |family: &str, names: &mut dyn Iterator<Item = &str>| {
        codes.extend(names.map(|name| format!("{family}-{}", name.replace(['.', '_', ' '], "-"))));
    };
    let inputs = MoneyInputs::INPUTS.map(|input| input.to_string());
    let shared = |key: &str| inputs.iter().fold(key.to_owned(), |key, input| key.replace(&format!(".{input}."), "."));
    let settings = Vec::from_iter(keys().iter().map(|key| shared(&key.name)));
    for family in ["setting", "help"] {
        add(family, &mut settings.iter().map(String::as_str));
    }
    add("group", &mut settings.iter().filter_map(|key| key.split('.').next()).chain(["locked"]));
    add("input", &mut Vec::from_iter(Input::ALL.iter().map(Input::to_string)).iter().map(String::as_str));
    add("update-failure", &mut "untrusted forbidden no_room crashed hung no_contact fault other".split(' '));
    for family in ["trouble", "causes"] {
        add(family, &mut Trouble::ALL.iter().map(|trouble| trouble.name()));
    }
    for listing in clawfleet_host::Catalog::default().list() {
        let (policy, fields) = (listing.name, listing.about.unwrap().fields);
        let parameters = Vec::from_iter(fields.iter().map(|field| format!("{policy}.{}", field.name)));
        ["policy", "about-policy"].iter().for_each(|family| add(family, &mut [policy.as_str()].into_iter()));
        ["parameter", "help"].iter().for_each(|family| add(family, &mut parameters.iter().map(String::as_str)));
    }
    let (operations, fields) = operations();
    add("operation", &mut operations.iter().map(String::as_str).chain(OTHER_OPERATIONS.split(' ')));
    add("field", &mut fields.iter().map(String::as_str).chain(OTHER_FIELDS.split(' ')));
    let choices = "credit out_of_service in_service clear self_test identify restart flight book_prize reset_guarantee"
        .split(' ');
    add("choice", &mut choices.chain(["refund", "false_takings", "resend", "drop", "link", "password"]));

    add("option", &mut "true false weak strong coin1 coin2 bill cashless none error warn info debug".split(' '));
    add("service", &mut clawfleet_hub::notifications::Service::ALL.map(|service| service.name()).into_iter());
    for family in ["part", "part-title"] {
        add(family, &mut clawfleet_hub::alerts::wear::Part::ALL.map(|part| part.name()).into_iter());
    }
    add("weekday", &mut "mon tue wed thu fri sat sun".split(' '));
    add("month", &mut "1 2 3 4 5 6 7 8 9 10 11 12".split(' '));
    add("column", &mut COLUMNS.split(','));
    codes
}

const COLUMNS: &str = "id,name,site,tags,prize,prize cost,currency,time zone,commission,rent";

#[test]
fn english_has_every_message_that_is_asked_for_and_no_other() {
    let (english, mut calls, mut wanted) = (catalogue(Language::default()), Vec::new(), named_codes());
    calls_under(&repository().join("fleet"), &mut calls);
    assert!(calls.len() > 800);
    for (code, given) in calls {
        assert!(english.get(&code).is_none_or(|quoted| *quoted == given), "{code} is given {given:?}");
        wanted.insert(code);
    }
    let zones = Vec::from_iter(jiff::tz::db().available().filter_map(|zone| Message::named("zone", zone.as_str())));
    wanted.extend(zones.into_iter().map(|message| message.code));
    let is_currency =
        |code: &&String| code.strip_prefix("currency-").is_some_and(|code| code.parse::<Currency>().is_ok());
    wanted.extend(english.keys().filter(is_currency).cloned());

    let present = BTreeSet::from_iter(english.into_keys());
    let [missing, unused] = [wanted.difference(&present), present.difference(&wanted)].map(Vec::from_iter);
    assert!(missing.is_empty() && unused.is_empty(), "missing: {missing:?}\nunused: {unused:?}");
}

#[test]
fn every_language_translates_every_message_with_the_same_values() {
    let english = catalogue(Language::default());
    assert!(Language::all().count() >= 3);
    for language in Language::all() {
        let (own, readable) = (catalogue(language), BTreeSet::from_iter(language.codes()));
        let missing = Vec::from_iter(english.keys().filter(|code| !readable.contains(code.as_str())));
        assert!(missing.is_empty(), "{language:?} lacks these, or has a syntax error in them: {missing:?}");
        for (code, values) in own {
            let given = english.get(&code).unwrap_or_else(|| panic!("{language:?} has {code}, which is not used"));
            // A language with no plural needs no `number` beside the `shown` one.
            let left_out =
                Vec::from_iter(given.difference(&values).filter(|name| !given.contains("shown") || *name != "number"));
            assert!(values.is_subset(given) && left_out.is_empty(), "{language:?} {code}: {values:?}");
        }
    }
}

#[test]
fn the_importer_reads_the_blank_file_of_every_language() {
    for language in Language::all() {
        let headings = COLUMNS.split(',').map(|column| terms::name("column", &column.replace(' ', "-")).text(language));
        // A column that the importer did not know would be ignored, and its bad cell with it.
        for (place, bad) in [(5, "x"), (6, "x"), (7, "x"), (8, "x"), (9, "x"), (0, "a b")] {
            let mut row = ["a-1", "Bears", "Mall", "", "", "1", "USD", "UTC", "5", "1"];
            let faults = |row: &[&str]| {
                let file = format!("{}\n{}\n", Vec::from_iter(headings.clone()).join(","), row.join(","));
                Import::new(file.as_bytes(), None).check_file().unwrap().len()
            };
            assert_eq!(faults(&row), 0, "{language:?}");
            row[place] = bad;
            assert_eq!(faults(&row), 1, "{language:?}: {row:?}");
        }
    }
}

#[test]
fn the_odds_of_every_bundled_policy_are_translated() {
    let mut policies = Policies::in_process();
    for payout in [
        json!({"policy": "skill"}),
        json!({"policy": "skill", "hold": "strong"}),
        json!({"policy": "fixed", "games": 7}),
        json!({"policy": "random", "games": 7, "wins": 2, "spread_volts": 1.5}),
        json!({"policy": "feedback", "games": 7}),
        json!({"policy": "feedback", "games": 7, "wins": 2}),
        json!({"policy": "feedback", "games": 7, "vending": true}),
        json!({"policy": "feedback", "games": 7, "wins": 2, "vending": true}),
        json!({"policy": "adaptive", "win_rate": 0.125, "strong_every": 20, "streak_bonus": 0.1}),
    ] {
        let mut books = Books::default();
        books.in_force.policy =
            Some(policies.prepare(&serde_json::from_value(payout).unwrap(), Amount(100)).unwrap().policy);
        let lines = notice::odds(Some(&Notice::new(String::new(), &books)), "zh".parse().unwrap()).lines;
        assert!(!lines.concat().contains(|letter: char| letter.is_ascii_lowercase()), "{lines:?}");
    }
}

//! Every route and page is walked as each role that is limited to one site or one owner, and searched for the values of
//! another. A collector's answers are searched for every amount.

use std::collections::BTreeSet;

use clawfleet_hub::auth::users::AddUser;
use clawfleet_hub::{Role, http_client};
use clawfleet_tests::{Broker, Office, Postgres, Site, TIMEOUT, wait_for};
use serde_json::{Map, Value, json};

use crate::visitor::Visitor;
use crate::{CABINET, PAGES};

/// Every name and note of the other site has this in it.
const TEXT: &str = "foreign";
/// Its takings, its cash count, its rent and its refill, each as a page and as the API write it.
const NUMBERS: [&str; 7] = ["73.19", "7319", "72.63", "7263", "812.47", "81247", "4871"];

#[test]
fn on_sqlite_no_answer_has_anything_of_another_site() {
    walk(None);
}

#[test]
fn on_postgresql_no_answer_has_anything_of_another_site() {
    walk(Some(&Postgres::running().database()));
}

fn walk(database: Option<&str>) {
    let broker = Broker::running();
    let office = Office::running(broker.port, database);
    let table = format!("{}[settings]\nmoney.coin2.value = 563\n", office.fleet_table(broker.port));
    let sites = [CABINET, "foreign-01"].map(|id| Site::named(id, &table));
    let _daemons = sites.each_ref().map(Site::start);
    let clawfleet = |line: &str| office.clawfleet(&Vec::from_iter(line.split(' '))).ok();
    clawfleet("site add foreign-site");
    clawfleet("site add Home");
    ["foreign-owner", "Lin"].iter().for_each(|name| _ = clawfleet(&format!("owner add {name}")));
    clawfleet("site commission foreign-site 10 --rent 812.47 --currency USD");
    for (site, id) in sites.iter().zip([CABINET, "foreign-01"]) {
        site.mock().step("pulse coin2 20 40 13");
        office.wait_until(id, "the coin", |now| now.cabinet.totals.cash.0 == 7319 && now.reported.is_some());
        for line in [
            "edit ID --site foreign-site",
            "edit ID --owner foreign-owner --rent 812.47 --since 2026-01-01",
            "adjustment refund ID 48.71 --reason foreign-refund",
            "stock set ID --box-holds 0.01",
            "collection add ID 72.63 --note foreign-count",
            "stock refill ID 4871 --note foreign-refill",
            "stock refill ID --inside 2 --note foreign-count",
            "credit ID 1 --reason foreign-credit --wait",
            "flight ID",
            "set ID game.seconds=21 --note foreign-change --wait",
            "token add ID --role viewer --site foreign-site",
        ] {
            clawfleet(&line.replace("ID", id));
        }
    }
    clawfleet("schedule add foreign-hours site:foreign-site --days sat --from 10:00 --until 11:00 game.seconds=22");
    clawfleet("rollout start site:foreign-site pricing.price=150 --note foreign-rollout");
    clawfleet("rollout roll-back 1");
    wait_for("an alert", || clawfleet("alerts").contains(CABINET).then_some(()));
    office.wait_until(CABINET, "its entries to arrive", |now| now.cabinet.entries == sites[0].entries().len() as u64);
    clawfleet("close-month 2026-01");
    clawfleet("edit mall-07 --site Home --owner Lin");
    clawfleet("site commission Home 10 --rent 654.32 --currency USD");
    sites[0].insert_coins(1);
    office.wait_until(CABINET, "the coin at home", |now| now.cabinet.totals.cash.0 == 7419);
    clawfleet("set fleet game.seconds=23 --wait");

    let planted: BTreeSet<_> = NUMBERS.into_iter().chain([TEXT, "74.19", "7419"]).collect();
    let seen_by_admin = answers(&office, Role::Admin, &[]);
    let found: BTreeSet<_> =
        seen_by_admin.iter().flat_map(|(_, answer)| leaks(answer, &planted)).map(|(value, _)| value).collect();
    assert_eq!(found, planted, "the search finds each value where it may be seen");
    for role in [Role::Viewer, Role::Technician, Role::Manager] {
        let answers = answers(&office, role, &["Home"]);
        assert_no_leak(&answers, &planted);
        assert!(answers.iter().any(|(path, answer)| path.ends_with("/entries") && answer.contains("coin1")));
        assert_eq!(answers.iter().any(|(path, _)| path.ends_with("/collections (200)")), role >= Role::Technician);
    }

    // An owner has no site, so the terms of the site where their cabinet stands are not theirs either.
    let terms = ["654.32", "65432"];
    let of_owner = answers(&office, Role::Owner, &[]);
    assert_no_leak(&of_owner, &planted.iter().copied().chain(terms).collect());
    for page in [
        "/",
        "/cabinets/mall-07",
        "/statements",
        "/reports",
        "/settings?target=mall-07",
        "/api/v1/cabinets/mall-07/entries",
    ] {
        assert!(
            of_owner.iter().any(|(path, answer)| path == page && (answer.contains("1.00") || answer.contains("coin1"))),
            "{page}"
        );
    }

    let amounts = planted
        .iter()
        .copied()
        .filter(|value| ![TEXT, "4871"].contains(value))
        .chain(terms)
        .chain(["1.00", "1.56", "156"]);
    let of_collector = answers(&office, Role::Collector, &[]);
    assert_no_leak(&of_collector, &amounts.collect());
    assert!(of_collector.iter().any(|(path, _)| path.ends_with("/refills (200)")));
    assert!(
        of_collector.iter().any(|(path, answer)| path.starts_with("/visit?site=") && answer.contains("Counted cash"))
    );
    assert!(of_collector.iter().all(|(path, _)| !path.ends_with("/commands (200)")));
    assert_no_leak(&answers(&office, Role::Collector, &["Home"]), &planted);
}

#[track_caller]
fn assert_no_leak(answers: &[(String, String)], planted: &BTreeSet<&str>) {
    let found = answers.iter().flat_map(|(path, answer)| leaks(answer, planted).into_iter().map(move |it| (path, it)));
    let found = Vec::from_iter(found);
    assert!(found.is_empty(), "{found:#?}");
}

/// Each planted value in an answer, with the text around it. A number inside a longer word, as in a hash, is chance.
fn leaks<'a>(answer: &str, planted: &BTreeSet<&'a str>) -> Vec<(&'a str, String)> {
    let words = answer.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '.');
    let found = words.filter_map(|word| Some((*planted.get(word)?, word.as_ptr() as usize - answer.as_ptr() as usize)));
    let around = |at: usize| {
        String::from_utf8_lossy(&answer.as_bytes()[at.saturating_sub(60)..answer.len().min(at + 30)]).into_owned()
    };
    found.map(|(value, at)| (value, around(at))).collect()
}

/// Every `POST` and `DELETE` of the API as a dry run, with its answer.
fn dry_runs(office: &Office, token: &str, document: &Value) -> Vec<(String, String)> {
    let samples = json!({
        "cabinet": CABINET, "target": CABINET, "set": {"game.seconds": 24}, "counted": 100, "added": 1,
        "action": "identify", "verdict": "drop", "low_at": 3, "name": "sample", "file": "aWQKbWFsbC0wNwo=",
    });
    let (agent, token) = (http_client::agent("", TIMEOUT), format!("Bearer {}", token.trim()));
    let mut answers = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        let fields = &methods["post"]["requestBody"]["content"]["application/json"]["schema"];
        let is_wanted = |name: &str| {
            let is_required = fields["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
            is_required || (name != "name" && fields["properties"].get(name).is_some())
        };
        let body: Map<_, _> = samples.as_object().cloned().unwrap().into_iter().filter(|it| is_wanted(&it.0)).collect();
        let numbered = (1..=4).map(|number| path.replace("{number}", &number.to_string()));
        for path in numbered.collect::<BTreeSet<_>>() {
            let path = path.replace("{cabinet}", CABINET).replace("{site}", "Home");
            let url = format!(
                "{}{}?dry_run=true",
                office.url(),
                path.replace("{name}", "x")
                    .replace("{id}", "1")
                    .replace("{month}", "2026-01")
                    .replace("{owner}", "Lin")
            );
            let post = || agent.post(&url).header("authorization", &token).send(json!(body).to_string());
            let delete = || agent.delete(&url).header("authorization", &token).call();
            let sent = [methods["post"].is_object().then(post), methods["delete"].is_object().then(delete)];
            for mut answer in sent.into_iter().flatten().map(Result::unwrap) {
                let text = answer.body_mut().read_to_string().unwrap();
                assert_ne!(answer.status(), 503, "{path}: {text}");
                answers.push((format!("{path} ({})", answer.status().as_u16()), text));
            }
        }
    }
    answers
}

/// Every route of the API, and every page that a link leads to, with its answer.
fn answers(office: &Office, role: Role, sites: &[&str]) -> Vec<(String, String)> {
    let (name, owner) = (format!("walking-{role}-{}", sites.len()), (role == Role::Owner).then_some("Lin"));
    let limit =
        sites.iter().flat_map(|site| ["--site", site]).chain(owner.into_iter().flat_map(|owner| ["--owner", owner]));
    let token =
        office.clawfleet(&Vec::from_iter(["token", "add", &name, "--role", role.name()].into_iter().chain(limit))).ok();
    let get = |path: &str| {
        let request = http_client::agent("", TIMEOUT).get(format!("{}{path}", office.url()));
        let mut answer = request.header("authorization", format!("Bearer {}", token.trim())).call().unwrap();
        assert_ne!(answer.status(), 503, "{path}: {:?}", answer.body_mut().read_to_string());
        answer.body_mut().read_to_string().unwrap()
    };
    let document: Value = serde_json::from_str(&get("/api/v1/openapi.json")).unwrap();
    let mut paths = BTreeSet::from(["/metrics".to_owned()]);
    for (path, _) in document["paths"].as_object().unwrap().iter().filter(|(_, methods)| methods["get"].is_object()) {
        let path = format!("/api/v1{}", path.trim_start_matches("/api/v1"))
            .replace("{cabinet}", CABINET)
            .replace("{site}", "Home");
        for number in 1..=4 {
            let path = path.replace("{number}", &number.to_string());
            let queries = [
                "",
                "?all=true",
                "?by=cabinet",
                "?by=site",
                "?members=true",
                "?target=fleet",
                "?target=mall-07",
                "?owners=true",
                "?month=2026-01",
            ];
            paths.extend(queries.map(|query| path.replace("{id}", "1").replace("{month}", "2026-01") + query));
        }
    }
    assert!(paths.len() > 200, "{paths:?}");
    let mut answers: Vec<_> =
        paths.into_iter().map(|path| (get(&path), path)).map(|(answer, path)| (path, answer)).collect();

    answers.extend(dry_runs(office, &token, &document));

    let (sites, owner) = (sites.iter().map(ToString::to_string).collect(), owner.map(str::to_owned));
    let mut user = Visitor::added(office, &AddUser { name, role, sites, owner });
    let pages = PAGES.replace("site=Mall", "site=Home");
    let (mut waiting, mut visited) = (Vec::from_iter(pages.split_whitespace().map(str::to_owned)), BTreeSet::new());
    while let Some(path) = waiting.pop() {
        // One page of each kind is enough: the same address with the same names in its query.
        let kind: Vec<_> = path.split(['?', '&']).map(|part| part.split('=').next().unwrap().to_owned()).collect();
        if visited.insert(kind)
            || pages.split_whitespace().any(|page| page == path) && visited.insert(vec![path.clone(), String::new()])
        {
            let page = user.get(&path);
            assert_ne!(page.status, 503, "{path}: {}", page.html);
            // Nobody is offered a link that only leads to a refusal.
            let is_listed = pages.split_whitespace().any(|page| page == path);
            assert!(is_listed || page.status != 403, "{role} has a link to {path}");
            let links =
                page.html.split("href=\"/").skip(1).map(|rest| format!("/{}", rest.split(['"', '#']).next().unwrap()));
            waiting.extend(
                links
                    .filter(|link| !link.starts_with("/language") && !link.starts_with("/assets"))
                    .map(|link| link.replace("&amp;", "&")),
            );
            answers.push((path, page.html));
        }
    }
    answers
}

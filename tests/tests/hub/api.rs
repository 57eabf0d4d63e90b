//! The real hub's HTTP, as somebody with `curl` meets it, and its start and stop.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use clawfleet_hub::auth::tokens::AddToken;
use clawfleet_hub::control::payment_intake::NewPaymentSecret;
use clawfleet_hub::management::sites::{AddSite, EditSite};
use clawfleet_hub::registry::sites::ListSites;
use clawfleet_hub::store::db::{Db, FORMAT, Location, system_clock};
use clawfleet_hub::webhook_signature::WebhookSignature;
use clawfleet_hub::{Role, http_client};
use clawfleet_tests::{Broker, Office, Postgres, Site, free_port, run, wait_for};
use serde_json::{Value, json};

on_both!(
    every_route_in_the_document_keeps_to_the_role_that_it_names,
    a_signed_webhook_becomes_cashless_credit_in_the_real_cabinet_once,
    a_database_of_another_fleet_or_a_newer_format_is_refused,
);

fn call(office: &Office, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
    let request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", office.url()));
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let mut answer =
        http_client::agent(&office.url(), Duration::from_secs(60)).run(request.body(body).unwrap()).unwrap();
    (answer.status().as_u16(), serde_json::from_slice(&answer.body_mut().read_to_vec().unwrap()).unwrap_or_default())
}

fn every_route_in_the_document_keeps_to_the_role_that_it_names(database: Option<String>) {
    let mut office = Office::stopped(free_port(), database.as_deref());
    office.start();
    let (_, document) = call(&office, "GET", "/api/v1/openapi.json", &[], "");
    let text = document.to_string();
    for pointer in text.split("\"$ref\":\"#").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    office.clawfleet(&["owner", "add", "Lin"]).ok();
    let token = |role: Role| {
        let owner = (role == Role::Owner).then(|| "Lin".to_owned());
        office.client().run(&AddToken { name: format!("a {role}"), role, sites: Vec::new(), owner }).unwrap()
    };
    let (bearers, mut routes) = (Role::ALL.map(|role| (role, format!("Bearer {}", token(role).token))), 0);
    for (path, methods) in document["paths"].as_object().unwrap() {
        let path: Vec<_> = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect();
        for (method, operation) in methods.as_object().unwrap() {
            let query = if method == "get" { "" } else { "?dry_run=true" };
            let (method, path) = (method.to_uppercase(), path.join("/") + query);
            // A new Pi has its token in the body.
            let (body, refusal) = match operation["operationId"].as_str() {
                Some("take_claim") => (json!({"token": "cf_00", "key": "04".repeat(65)}).to_string(), 403),
                _ => (String::new(), 401),
            };
            assert_eq!(
                call(&office, &method, &path, &[("authorization", "Bearer cf_00")], &body).0,
                refusal,
                "{method} {path}"
            );
            let Some(least) = operation["x-role"].as_str().map(|role| role.parse::<Role>().unwrap()) else { continue };
            for (role, bearer) in &bearers {
                let (status, answer) = call(&office, &method, &path, &[("authorization", bearer)], "");
                let is_named = operation["x-also-roles"].as_array().unwrap().contains(&json!(role));
                let expected: &[u16] = if *role < least && !is_named { &[403] } else { &[200, 400, 404, 409] };
                assert!(expected.contains(&status), "{method} {path} as {role}: {status} {answer}");
                assert!(!answer.to_string().contains("no such route"), "{method} {path}");
            }
            routes += 1;
        }
    }
    assert!(routes > 40);

    let admin = [("authorization", bearers[5].1.as_str())];
    for (method, path, body, cause) in [
        ("POST", "/api/v1/sites", r#"{"nmae": "x"}"#, "unknown field `nmae`"),
        ("POST", "/api/v1/sites", r#"{"name": 5}"#, "name: invalid type"),
        ("POST", "/api/v1/sites", "name=x", "not a JSON object"),
        ("POST", "/api/v1/sites?dryrun=true", r#"{"name": "x"}"#, "only dry_run"),
        ("POST", "/api/v1/sites", r#"{"name": "x", "time_zone": "Taipei"}"#, "no time zone"),
        ("POST", "/api/v1/sites", &" ".repeat(70_000), "more than 65536 bytes"),
        ("GET", "/api/v1/cabinets?limit=0", "", "use 1 to 10000"),
        ("GET", "/api/v1/changes/one", "", "number"),
    ] {
        let (status, answer) = call(&office, method, path, &admin, body);
        assert!(status == 400 && answer["message"].as_str().unwrap().contains(cause), "{path}: {status} {answer}");
    }
    let (client, name) = (office.client(), "A/B & 100% '; DROP TABLE sites; --?#");
    client.run(&AddSite { name: name.to_owned(), time_zone: None }).unwrap();
    client
        .run(&EditSite { site: name.to_owned(), time_zone: Some("Asia/Tokyo".to_owned()), ..EditSite::default() })
        .unwrap();
    let sites = client.run(&ListSites {}).unwrap();
    assert_eq!((sites.len(), sites[0].name.as_str(), sites[0].time_zone.as_str()), (1, name, "Asia/Tokyo"));
    assert_eq!(
        call(&office, "GET", "/healthz", &[], ""),
        (503, json!({"database": true, "broker": false, "leading": true}))
    );
}

fn a_signed_webhook_becomes_cashless_credit_in_the_real_cabinet_once(database: Option<String>) {
    let broker = Broker::running();
    let office = Office::running(broker.port, database.as_deref());
    let site = Site::new(&office.fleet_table(broker.port));
    let daemon = site.start();
    office.wait_until("mall-07", "it to be online", |detail| detail.cabinet.online);
    let secret = office.client().run(&NewPaymentSecret::default()).unwrap().secret;
    let post = |id: &str, tamper: &str| {
        let body = json!({"id": id, "cabinet": "mall-07", "amount": 250, "currency": "USD"}).to_string();
        let now = jiff::Timestamp::now().as_second().to_string();
        let signature = WebhookSignature::sign("msg", &now, &secret, body.as_bytes()).unwrap();
        let headers = [("webhook-id", "msg"), ("webhook-timestamp", &now), ("webhook-signature", &signature)];
        let (status, answer) =
            call(&office, "POST", "/api/v1/webhooks/payment", &headers, &body.replace("250", tamper));
        (status, answer["state"].as_str().unwrap_or_default().to_owned())
    };
    assert_eq!((post("one", "950").0, post("one", "250")), (401, (202, "pending".to_owned())));
    wait_for("the credit", || (post("one", "250") == (200, "credited".to_owned())).then_some(()));
    let status = site.status();
    assert_eq!(json!([status["totals"]["cashless"], status["credits"], status["balance"]]), json!([250, 2, 50]));
    drop(daemon);
    office.wait_until("mall-07", "it to be offline", |detail| !detail.cabinet.online);
    assert_eq!(post("two", "250"), (422, "refused".to_owned()));
}

fn a_database_of_another_fleet_or_a_newer_format_is_refused(database: Option<String>) {
    let mut office = Office::stopped(free_port(), database.as_deref());
    office.start();
    let (token, key) = (office.token(), office.fleet_table(1));
    let mode = |name| office.data().join(name).metadata().unwrap().permissions().mode() & 0o077;
    assert_eq!(mode("admin.token"), 0);
    if database.is_none() {
        assert_eq!(mode("hub.sqlite"), 0);
        office.port = free_port();
        assert!(run(&mut office.hub_command()).failed().contains("a hub is running in"));
    }
    assert!(office.hub.as_mut().unwrap().terminate().success());
    office.start();
    assert_eq!((office.token(), office.fleet_table(1)), (token, key));
    office.stop();

    let location =
        database.map_or(Location::Sqlite(office.data().join("hub.sqlite")), |url| Location::from_url(&url).unwrap());
    let db = Db::open(location, system_clock()).unwrap();
    db.write(|tx| tx.set_meta("fleet", &"other")).unwrap();
    assert!(run(&mut office.hub_command()).failed().contains("holds the fleet other, not demo"));
    db.write(|tx| tx.set_meta("format", &(FORMAT + 1))).unwrap();
    assert!(run(&mut office.hub_command()).failed().contains("upgrade it"));
}

#[test]
fn a_hub_outlives_a_crash_of_postgresql_and_misses_nothing() {
    let (mut postgres, broker) = (Postgres::running(), Broker::running());
    let office = Office::running(broker.port, Some(&postgres.database()));
    let site = Site::new(&office.fleet_table(broker.port));
    postgres.stop();
    let _daemon = site.start();
    site.insert_coins(2);
    assert_eq!(call(&office, "GET", "/healthz", &[], "").1["database"], false);
    postgres.start();
    office.wait_until("mall-07", "its coins", |detail| detail.cabinet.online && detail.cabinet.totals.cash.0 == 200);
}

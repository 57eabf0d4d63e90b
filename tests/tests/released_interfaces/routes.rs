//! The hub's HTTP routes: those in its OpenAPI document, and those outside it, such as the console's.

use clawfleet_hub::Role;
use clawfleet_tests::{Broker, Office, get};
use serde_json::Value;

use crate::fixture::{self, List};
use crate::source;
use crate::visitor::Visitor;

const DOCUMENT: &str = "/api/v1/openapi.json";

/// Adds the fields and the possible values of a schema. `within` holds the schemas that are being expanded.
fn describe<'a>(name: &str, schema: &'a Value, document: &'a Value, within: &[&'a str], list: &mut List) {
    if let Some(target) = schema["$ref"].as_str().filter(|target| !within.contains(target)) {
        describe(name, document.pointer(&target[1..]).unwrap(), document, &[within, &[target]].concat(), list);
    }
    let values = schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]);
    list.extend(values.filter_map(Value::as_str).map(|value| format!("{name} value {value}")));
    for (field, schema) in schema["properties"].as_object().into_iter().flatten() {
        list.insert(format!("{name}.{field}"));
        describe(&format!("{name}.{field}"), schema, document, within, list);
    }
    let choices = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    choices.chain(schema.get("items")).for_each(|schema| describe(name, schema, document, within, list));
}

fn documented(office: &Office, list: &mut List) {
    let document: Value = serde_json::from_str(&get(office.port, DOCUMENT).1).unwrap();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let route = format!("{} {path}", method.to_uppercase());
            for parameter in operation["parameters"].as_array().unwrap() {
                let [place, name] = ["in", "name"].map(|key| parameter[key].as_str().unwrap());
                list.insert(format!("{route} {place} {name}"));
                describe(&format!("{route} {place} {name}"), &parameter["schema"], &document, &[], list);
            }
            let body = &operation["requestBody"]["content"]["application/json"]["schema"];
            describe(&format!("{route} body"), body, &document, &[], list);
            list.insert(route);
        }
    }
}

/// The status, and what the page says without its menu.
fn ask(visitor: &mut Visitor, method: &str, path: &str) -> (u16, String) {
    let path = path.split('/').map(|part| if part.starts_with('{') { "1" } else { part }).collect::<Vec<_>>().join("/");
    let page = if method == "GET" { visitor.get(&format!("{path}?name=admin")) } else { visitor.post(&path, &[]) };
    let main = page.html.split_once("<main").and_then(|(_, rest)| rest.split_once("</main>"));
    (page.status, main.map_or(page.html.clone(), |(main, _)| main.to_owned()))
}

/// A route exists if the hub does not answer it as it answers an unknown path.
fn undocumented(office: &Office, list: &mut List) {
    let mut paths = source::literals(&["fleet/console/src", "fleet/hub/src/http/api"], "(");
    paths.extend(source::literals(&["fleet/hub/src/auth/users"], "= "));
    paths.extend(fixture::released("routes").iter().filter_map(|line| Some(line.split(' ').nth(1)?.to_owned())));
    // A pattern such as `/{}` in a format string would match another route's parameter.
    let is_plain = |part: &str| {
        ["{id}", "{number}", "{name}"].contains(&part) || part.chars().all(|it| it.is_ascii_lowercase() || it == '-')
    };
    paths.retain(|path| path.starts_with('/') && !path.starts_with("/api/") && path.split('/').all(is_plain));
    // A guest's POST is turned away before it can change anything.
    let (admin, guest) = (Visitor::user(office, "admin", Role::Admin, &[]), Visitor::guest(office));
    for (method, mut visitor) in [("GET", admin), ("POST", guest)] {
        let unknown = ask(&mut visitor, method, "/no-such-page");
        for path in &paths {
            let answer = ask(&mut visitor, method, path);
            list.extend((answer != unknown && answer.0 != 405).then(|| format!("{method} {path}")));
        }
    }
}

#[test]
fn every_released_route_of_the_hub_is_still_served() {
    let broker = Broker::running();
    let (office, mut list) = (Office::running(broker.port, None), List::from([format!("GET {DOCUMENT}")]));
    documented(&office, &mut list);
    undocumented(&office, &mut list);
    fixture::check("routes", &list);
}

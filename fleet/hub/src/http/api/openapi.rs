//! The OpenAPI 3.1 document, made from the operations' own types so that it cannot fall behind them.

use clawfleet_protocol::claim;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use super::routes::{self, PREFIX, Registry, WEBHOOK};
use crate::accounting::payments::Payment;
use crate::control::payment_intake::PaymentNotice;
use crate::players::STRIPE_WEBHOOK;
use crate::request::operation::Method;
use crate::{Error, Operation, Route};

struct Paths {
    schemas: SchemaGenerator,
    paths: Value,
}

impl Registry for Paths {
    fn add<O: Operation>(&mut self) {
        let (input, output) = (O::json_schema(&mut self.schemas), self.schemas.subschema_for::<O::Output>());
        self.describe(O::ROUTE, &O::name(), input.to_value(), &output.to_value());
    }
}

fn content(description: &str, schema: &Value) -> Value {
    json!({"description": description, "content": {"application/json": {"schema": schema}}})
}

impl Paths {
    fn describe(&mut self, route: Route, name: &str, mut input: Value, output: &Value) {
        let description = input["description"].take();
        let mut fields = input["properties"].as_object().cloned().unwrap_or_default();
        let mut required = input["required"].as_array().cloned().unwrap_or_default();
        let mut parameters: Vec<_> = (route.fields())
            .map(|field| json!({"name": field, "in": "path", "required": true, "schema": fields.remove(field)}))
            .collect();
        required.retain(|field| field.as_str().is_some_and(|field| fields.contains_key(field)));
        let also = String::from_iter(route.access.also.iter().map(|role| format!(", or {role}")));
        let mut operation = json!({
            "operationId": name,
            "description": format!("{}\n\nRole: {} or above{also}.", description.as_str().unwrap_or(name), route.access.least),
            "tags": [route.path.split('/').nth(1)],
            "x-role": route.access.least,
            "x-also-roles": route.access.also,
            "responses": {"200": content("Done.", output), "default": self.failure()},
        });
        if route.method == Method::Post {
            let body =
                json!({"type": "object", "properties": fields, "required": required, "additionalProperties": false});
            operation["requestBody"] = content("The fields that are not in the path.", &body);
        } else {
            let in_query = |(name, schema): (String, Value)| json!({"name": name, "in": "query", "required": required.contains(&json!(name)), "schema": schema});
            parameters.extend(fields.into_iter().map(in_query));
        }
        if route.method != Method::Get {
            let description = "Answer as if it had been done, and change nothing.";
            parameters.push(
                json!({"name": "dry_run", "in": "query", "description": description, "schema": {"type": "boolean"}}),
            );
        }
        operation["parameters"] = parameters.into();
        self.paths[format!("{PREFIX}{}", route.path)][format!("{:?}", route.method).to_lowercase()] = operation;
    }

    fn failure(&mut self) -> Value {
        content("Why it was not done.", &self.schemas.subschema_for::<Error>().to_value())
    }

    fn describe_webhook(&mut self) {
        let (notice, payment) =
            (self.schemas.subschema_for::<PaymentNotice>(), self.schemas.subschema_for::<Payment>());
        let header = |name| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}});
        self.paths[format!("{PREFIX}{WEBHOOK}")]["post"] = json!({
            "operationId": "take_payment",
            "description": "A phone payment, signed as the Standard Webhooks specification says. It is safe to repeat.",
            "tags": ["payments"],
            "security": [],
            "parameters": (["webhook-id", "webhook-timestamp", "webhook-signature"].map(header)),
            "requestBody": content("The payment.", notice.as_value()),
            "responses": {
                "200": content("It has been seen before, and this is how it ended.", payment.as_value()),
                "202": content("It is on its way to the cabinet.", payment.as_value()),
                "422": content("The cabinet cannot take it, and it will never be credited.", payment.as_value()),
                "default": self.failure(),
            },
        });
    }

    fn describe_stripe_webhook(&mut self) {
        let object = json!({"type": "object"});
        self.paths[STRIPE_WEBHOOK]["post"] = json!({
            "operationId": "take_stripe_event",
            "description": "An event from Stripe. It is safe to repeat, and events may come in any order.",
            "tags": ["payments"],
            "security": [],
            "parameters": [{"name": "stripe-signature", "in": "header", "required": true, "schema": {"type": "string"}}],
            "requestBody": content("The event, as Stripe sends it.", &object),
            "responses": {"200": content("It has been taken, or is of no concern.", &object), "default": self.failure()},
        });
    }

    fn describe_claim(&mut self) {
        let text = json!({"type": "string"});
        let request = json!({"type": "object", "required": ["token", "key"], "properties": {"token": text, "key": text, "model": text}});
        let answer = json!({"type": "object", "required": ["state"], "properties": {"state": {"enum": ["waiting", "accepted"]}}});
        self.paths[format!("{PREFIX}{}", claim::PATH)]["post"] = json!({
            "operationId": "take_claim",
            "description": "A new cabinet asks for its certificate, again and again until a technician has accepted it.",
            "tags": ["claims"],
            "security": [],
            "parameters": [],
            "requestBody": content("The card's token, and the cabinet's public key on P-256 in hex.", &request),
            "responses": {
                "200": content("The code to show while it waits, or else all that it needs to join the fleet.", &answer),
                "default": self.failure(),
            },
        });
    }
}

pub fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut paths = Paths { schemas: settings.into_generator(), paths: Map::new().into() };
    routes::all(&mut paths);
    paths.describe_webhook();
    paths.describe_stripe_webhook();
    paths.describe_claim();
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Clawfleet hub",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "Money is in minor units, and times are milliseconds since 1970. Answers may gain fields.",
        },
        "security": [{"token": []}],
        "paths": paths.paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": paths.schemas.take_definitions(true),
        },
    })
}

//! Everything that can be asked of the hub is an [`Operation`]: a struct of its inputs, with its route and its role.
//!
//! The HTTP API, its OpenAPI document, the client and the console all go through [`Hub::run`], so none of them can
//! forget a permission or the audit log.

use clawfleet_language::Message;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::audit::{self, AuditScope};
use super::submission::Submission;
use crate::store::db::Tx;

use crate::{Access, Actor, Error, Hub, Result, Role};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Get,
    Post,
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub method: Method,
    /// Under `/api/v1`. Each `{field}` is one of the operation's; the others go in the query of a `GET` or a `DELETE`,
    /// or in the JSON body of a `POST`.
    pub path: &'static str,
    pub access: Access,
}

impl Route {
    pub const fn get(path: &'static str, role: Role) -> Self {
        Self { method: Method::Get, path, access: Access { least: role, also: &[] } }
    }

    pub const fn post(path: &'static str, role: Role) -> Self {
        Self { method: Method::Post, path, access: Access { least: role, also: &[] } }
    }

    pub const fn delete(path: &'static str, role: Role) -> Self {
        Self { method: Method::Delete, path, access: Access { least: role, also: &[] } }
    }

    /// Also lets in these roles, which are below its own.
    #[must_use]
    pub const fn and_for(self, also: &'static [Role]) -> Self {
        Self { access: Access { least: self.access.least, also }, ..self }
    }

    /// The fields that are parts of the path.
    pub fn fields(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
    }
}

/// Its doc comment is its description in the OpenAPI document.
pub trait Operation: Serialize + DeserializeOwned + JsonSchema + Send + 'static {
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;
    const ROUTE: Route;
    /// Fields that are secret or bulky, and so are left out of the audit log.
    const UNAUDITED: &[&str] = &[];
    /// The largest body of a request.
    const MAX_BYTES: usize = 64 * 1024;

    /// Slow work that needs no database, such as reading a file. It is done before the transaction begins.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// The role has been checked. Keeping to the actor's sites is up to this.
    fn run(self, tx: &mut Tx, by: &Actor, hub: &Hub) -> Result<Self::Output>;

    /// Who may read its line in the audit log. An operation on a record from the past names that record's time.
    fn audit_scope(tx: &mut Tx, _: &Self::Output) -> Result<AuditScope> {
        Ok(AuditScope::SiteAt(tx.now))
    }

    /// The struct's name in snake case.
    fn name() -> String {
        let mut name = String::new();
        for letter in Self::schema_name().chars() {
            name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
            name.push(letter.to_ascii_lowercase());
        }
        name
    }
}

/// The answer of an operation that has nothing more to say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Done {}

/// The most rows in one answer.
pub const MAX_PAGE: u32 = 10_000;

/// The rows to give for a request's `limit`.
pub fn page(limit: Option<u32>) -> Result<u32> {
    match limit.unwrap_or(100) {
        limit @ 1..=MAX_PAGE => Ok(limit),
        limit => Err(Error::invalid("limit", Message::untranslated(format!("limit is {limit}; use 1 to {MAX_PAGE}")))),
    }
}

fn prepared<O: Operation>(by: &Actor, mut operation: O) -> Result<O> {
    by.require(O::ROUTE.access, &O::name())?;
    operation.prepare().map(|()| operation)
}

/// What the audit log keeps of an operation.
pub(crate) fn audit_detail<O: Operation>(operation: &O) -> Result<Value> {
    let mut detail = serde_json::to_value(operation)?;
    if let Value::Object(fields) = &mut detail {
        fields.retain(|name, value| !value.is_null() && !O::UNAUDITED.contains(&name.as_str()));
    }
    Ok(detail)
}

impl Hub {
    /// Does it, if `by` may. A change is one transaction, with its line in the audit log. This blocks.
    pub fn run<O: Operation>(&self, by: &Actor, operation: O) -> Result<O::Output> {
        if O::ROUTE.method == Method::Get {
            return self.db().read(|tx| self.run_in(tx, by, operation));
        }
        let operation = prepared(by, operation)?;
        self.db().write(|tx| self.run_in(tx, by, operation)).inspect(|_| self.wake())
    }

    /// As [`run`](Self::run), for a form that may be sent twice. A repeat does nothing, and gets the first outcome.
    pub fn run_once<O: Operation, T: Serialize + DeserializeOwned>(
        &self,
        by: &Actor,
        submission: &Submission,
        operation: O,
        outcome: impl FnOnce(O::Output) -> T,
    ) -> Result<T> {
        let operation = prepared(by, operation)?;
        let run = |tx: &mut Tx| self.run_in(tx, by, operation).map(outcome);
        self.db().write(|tx| submission.once(tx, run)).inspect(|_| self.wake())
    }

    /// Answers as [`run`](Self::run) would, and changes nothing.
    pub fn dry_run<O: Operation>(&self, by: &Actor, operation: O) -> Result<O::Output> {
        let operation = prepared(by, operation)?;
        self.db().dry_run(|tx| self.run_in(tx, by, operation))
    }

    /// As one part of a larger transaction.
    pub fn run_in<O: Operation>(&self, tx: &mut Tx, by: &Actor, operation: O) -> Result<O::Output> {
        by.require(O::ROUTE.access, &O::name())?;
        if O::ROUTE.method == Method::Get {
            return operation.run(tx, by, self);
        }
        let detail = audit_detail(&operation)?;
        let output = operation.run(tx, by, self)?;
        let scope = O::audit_scope(tx, &output)?;
        audit::record_for(tx, scope, &by.name, &O::name(), &detail)?;
        Ok(output)
    }

    /// Runs blocking work from async code.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let hub = self.clone();
        tokio::task::spawn_blocking(move || work(&hub))
            .await
            .map_err(|error| Error::caused("the hub failed", &error))?
    }
}

//! Which cabinets run some values now, and why the others do not. Changes, schedules and rollbacks all report this.

use std::collections::HashMap;

use clawfleet_language::{Message, message, terms};
use clawfleet_protocol::settings::Settings;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::config::{Config, Difference};
use super::desired::{CabinetVersions, Draft, Source};
use super::reported::running;
use crate::Result;
use crate::registry::target::Scope;
use crate::store::db::Tx;

/// The most cabinets that one group names.
const MAX_NAMED: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryState {
    Refused,
    /// The cabinet runs another value, and will go on doing so.
    Overridden,
    /// The cabinet is online, and has yet to answer.
    Waiting,
    /// The cabinet gets the values when it connects.
    Offline,
    /// By its last report, the cabinet runs the values.
    Confirmed,
}

/// Cabinets that are in one state, for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DeliveryGroup {
    pub state: DeliveryState,
    /// Why they refuse or override the values, in English.
    pub reason: String,
    /// `reason` as a code and its values.
    pub cause: Option<Message>,
    pub count: u64,
    /// The first 200.
    pub cabinets: Vec<String>,
}

/// A state, and the reason for it.
pub(crate) type Delivery = (DeliveryState, Option<Message>);

impl DeliveryGroup {
    /// Puts a cabinet into its group. The groups stay in the order of their states.
    pub(crate) fn add(groups: &mut Vec<Self>, cabinet: &str, (state, cause): Delivery) {
        let place = groups.iter().position(|group| group.state == state && group.cause == cause).unwrap_or_else(|| {
            let (place, reason) =
                (groups.partition_point(|group| group.state <= state), cause.as_ref().map(Message::to_string));
            groups.insert(
                place,
                Self { state, reason: reason.unwrap_or_default(), cause, count: 0, cabinets: Vec::new() },
            );
            place
        });
        let group = &mut groups[place];
        group.count += 1;
        group.cabinets.extend((group.cabinets.len() < MAX_NAMED).then(|| cabinet.to_owned()));
    }

    pub fn count(groups: &[Self], state: DeliveryState) -> u64 {
        groups.iter().filter(|group| group.state == state).map(|group| group.count).sum()
    }
}

/// The state of a cabinet that has yet to report the version that it should run.
pub(crate) fn undelivered(cabinet: &CabinetVersions) -> Delivery {
    match cabinet.refusal() {
        Some(cause) => (DeliveryState::Refused, Some(cause)),
        None if cabinet.online => (DeliveryState::Waiting, None),
        None => (DeliveryState::Offline, None),
    }
}

/// Why the office does not send a cabinet the value that `source` was given, if it does not.
pub(super) fn overriding(draft: &Draft, source: &Source, Difference { key, to, .. }: &Difference) -> Option<Message> {
    let (setting, winner) = (terms::setting(key), draft.new.sources.get(key));
    if !Scope::stack(draft.cabinet.number, draft.cabinet.site).any(|scope| scope == source.scope()) {
        return Some(message!("hub-cabinet-has-moved-to"));
    }
    if draft.new.is_for_board(key) {
        return Some(message!("hub-board-decides-setting", setting));
    }
    if draft.new.held_back.contains(key) {
        return Some(message!("hub-setting-held-back-until", setting));
    }
    if to.as_ref().map_or(winner != Some(source), |to| draft.new.config.0.get(key) == Some(to)) {
        return None;
    }
    Some(match winner {
        Some(Source::Schedule(_, name)) => message!("hub-schedule-name-sets-setting", name, setting),
        Some(Source::Rollout(scope, number)) if *scope == source.scope() => {
            message!("hub-rollout-number-changing-setting", number, setting)
        }
        Some(winner) if winner.scope() > source.scope() => match winner.scope() {
            Scope::Cabinet(_) => message!("hub-cabinet-has-own-value", setting),
            _ => message!("hub-cabinets-site-has-own", setting),
        },
        _ => message!("hub-later-change-has-replaced", setting),
    })
}

/// Finds the states of cabinets. It reads each distinct report of settings once.
#[derive(Default)]
pub(super) struct Deliveries(HashMap<Option<String>, Option<Settings>>);

impl Deliveries {
    /// The state of one cabinet for the values that `source` was given. They were first sent in `version`.
    pub(super) fn of(
        &mut self,
        tx: &mut Tx,
        draft: &Draft,
        source: &Source,
        values: &[Difference],
        version: u64,
    ) -> Result<Delivery> {
        let cabinet = &draft.cabinet;
        let sent: Vec<_> = values.iter().filter(|value| overriding(draft, source, value).is_none()).collect();
        let overridden = values.iter().find_map(|value| overriding(draft, source, value));
        if sent.is_empty() && overridden.is_some() {
            return Ok((DeliveryState::Overridden, overridden));
        }
        // A cabinet that is ahead runs something else under that number.
        if !(version..=cabinet.desired_version).contains(&cabinet.reported_version) {
            return Ok(undelivered(cabinet));
        }
        let drift: Config = serde_json::from_str(&cabinet.drift)?;
        let is_meant = |key: &&String| {
            values.is_empty()
                || sent.iter().any(|value| value.key == **key && !is_same(value.to.as_ref(), drift.0.get(*key)))
        };
        if let Some(key) = drift.0.keys().find(is_meant) {
            let cause = message!("hub-setting-has-been-changed", setting = terms::setting(key));
            return Ok((DeliveryState::Overridden, Some(cause)));
        }
        if cabinet.reported_version < cabinet.desired_version && !self.runs(tx, cabinet, &sent)? {
            return Ok(undelivered(cabinet));
        }
        if overridden.is_some() {
            return Ok((DeliveryState::Overridden, overridden));
        }
        let reminder =
            draft.new.changes_monitored_price(sent.into_iter()).then(|| message!("hub-board-keeps-its-price"));
        Ok((DeliveryState::Confirmed, reminder))
    }

    /// Whether a cabinet's report has these values. Locks, plugins and values that were unset are not in a report.
    fn runs(&mut self, tx: &mut Tx, cabinet: &CabinetVersions, values: &[&Difference]) -> Result<bool> {
        if !self.0.contains_key(&cabinet.settings_hash) {
            self.0.insert(cabinet.settings_hash.clone(), running(tx, cabinet.number)?);
        }
        let Some(Some(settings)) = self.0.get(&cabinet.settings_hash) else { return Ok(false) };
        let differs = |value: &&Difference| {
            let pair = value.to.as_ref().zip(settings.get(&value.key));
            pair.is_some_and(|(wanted, reported)| !is_same(Some(wanted), Some(&reported)))
        };
        Ok(!values.iter().any(differs))
    }
}

/// A cabinet may report `35` as `35.0`.
pub(super) fn is_same(one: Option<&Value>, other: Option<&Value>) -> bool {
    one == other || one.and_then(Value::as_f64).is_some_and(|one| Some(one) == other.and_then(Value::as_f64))
}

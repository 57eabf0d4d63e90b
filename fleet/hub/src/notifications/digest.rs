//! The message about alerts: one line for each, and one line for a site whose cabinets went offline together.

use std::collections::{BTreeMap, HashSet};

use clawfleet_language::{Language, Message, message};

use super::choices::NotificationChoices;
use crate::alerts::changes::AlertChange;
use crate::alerts::{Alert, AlertKind, NoticeType, notices};
use crate::store::db::{Json, Tx};
use crate::time::MINUTE_MS;
use crate::{Actor, Result, params};

/// The broker notices the cabinets of a site that has lost its power one by one, each at its own keep-alive.
const GATHER_MS: i64 = 2 * MINUTE_MS;
const MAX_HELD_MS: i64 = 5 * MINUTE_MS;
/// An outage that is over before anybody was told is worth a line only if its alert was open this long.
const LONG_OUTAGE_MS: i64 = 30 * MINUTE_MS;
const MAX_NAMED: usize = 5;
const AT_SITE: &str =
    "FROM cabinets c JOIN sites s ON s.number = c.site WHERE s.name = $1 AND c.revoked = 0 AND c.heard_ms IS NOT NULL";

/// The changes that a user with these choices is told of. A cause that came and went several times is told once.
pub(super) fn wanted(
    tx: &mut Tx,
    choices: &NotificationChoices,
    changes: Vec<AlertChange>,
) -> Result<Vec<AlertChange>> {
    let (cleared, mut wanted): (Vec<_>, Vec<_>) =
        changes.into_iter().filter(|change| choices.wants(change.alert.kind)).partition(|change| change.has_cleared);
    let cause = |alert: &Alert| (alert.cabinet.clone(), alert.kind, alert.subject.clone());
    let mut told: HashSet<_> = wanted.iter().map(|change| cause(&change.alert)).collect();
    for change in cleared {
        let is_news = match change.alert.kind {
            AlertKind::Offline if change.has_opened && change.time_ms - change.alert.opened_ms < LONG_OUTAGE_MS => {
                false
            }
            // A technician may cancel a visit on this news, so it is sent only if the cabinet has really recovered.
            AlertKind::Offline | AlertKind::Fault => has_recovered(tx, &change.alert)?,
            _ => change.has_opened,
        };
        if is_news && told.insert(cause(&change.alert)) {
            wanted.push(change);
        }
    }
    Ok(wanted)
}

/// An alert also clears when its cabinet is moved or revoked, or when its rule is turned off.
fn has_recovered(tx: &mut Tx, alert: &Alert) -> Result<bool> {
    let sql = "SELECT online, troubles FROM cabinets WHERE id = $1 AND revoked = 0";
    let state = tx.optional::<(bool, Json<Vec<String>>)>(sql, params![alert.cabinet])?;
    Ok(state.is_some_and(|(online, Json(troubles))| match alert.kind {
        AlertKind::Offline => online,
        _ => !troubles.contains(&alert.subject),
    }))
}

fn offline_site(change: &AlertChange) -> Option<&str> {
    change.alert.site.as_deref().filter(|_| change.alert.kind == AlertKind::Offline)
}

/// Whether the message waits, because more cabinets of a site may be about to follow. A new fault waits for nothing.
pub(super) fn is_held(tx: &mut Tx, changes: &[AlertChange]) -> Result<bool> {
    let now = tx.now;
    let is_urgent =
        |it: &AlertChange| now - it.time_ms >= MAX_HELD_MS || (it.alert.kind == AlertKind::Fault && !it.has_cleared);
    if changes.iter().any(is_urgent) {
        return Ok(false);
    }
    let recent = changes.iter().filter(|it| (0..GATHER_MS).contains(&(now - it.time_ms)));
    for site in recent.filter_map(offline_site) {
        if tx.one(&format!("SELECT COUNT(*) > 1 {AT_SITE}"), params![site])? {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The lines keep the order of `changes`.
pub(super) fn lines(
    tx: &mut Tx,
    by: &Actor,
    changes: &[AlertChange],
    choices: &NotificationChoices,
) -> Result<Vec<String>> {
    let mut sites = BTreeMap::<_, Vec<&str>>::new();
    for change in changes {
        if let Some(site) = offline_site(change) {
            sites.entry((site, change.has_cleared)).or_default().push(&change.alert.cabinet);
        }
    }
    let (mut lines, language) = (Vec::new(), choices.language());
    for change in changes {
        let together = offline_site(change).and_then(|site| Some((site, sites.get(&(site, change.has_cleared))?)));
        let time = choices.clock_text(change.time_ms);
        match together.filter(|(_, cabinets)| cabinets.len() > 1) {
            Some((site, cabinets)) if cabinets[0] == change.alert.cabinet => {
                let line = site_line(tx, by, site, cabinets, change.has_cleared, language)?;
                lines.push(format!("{time} {}", line.text(language)));
            }
            Some(_) => {}
            None => lines.push(format!("{time} #{} {}", change.alert.number, alert_line(change, language))),
        }
    }
    Ok(lines)
}

fn alert_line(AlertChange { alert, has_cleared, .. }: &AlertChange, language: Language) -> String {
    let cabinet =
        if alert.name.is_empty() { alert.cabinet.clone() } else { format!("{} ({})", alert.cabinet, alert.name) };
    let r#type = if *has_cleared { NoticeType::Cleared } else { NoticeType::Opened };
    notices::line(r#type, &Alert { cabinet, ..alert.clone() }, language)
}

/// The first few of these ids.
pub(super) fn some_of(cabinets: &[impl AsRef<str>], language: Language) -> String {
    language.list(cabinets.iter().map(AsRef::as_ref).take(MAX_NAMED).chain((cabinets.len() > MAX_NAMED).then_some("…")))
}

fn site_line(
    tx: &mut Tx,
    by: &Actor,
    site: &str,
    cabinets: &[&str],
    has_cleared: bool,
    language: Language,
) -> Result<Message> {
    let sql = format!("SELECT c.id, c.online {AT_SITE} AND ($2 IS NULL OR c.owner = $2) ORDER BY c.id");
    let states: Vec<(String, bool)> = tx.all(&sql, params![site, by.owner])?;
    let (offline, count) =
        (Vec::from_iter(states.iter().filter(|(_, online)| !online).map(|(id, _)| id)), cabinets.len());
    Ok(match has_cleared {
        true if offline.is_empty() => message!("notice-site-cleared", site, count),
        true => {
            message!("notice-some-cleared", site, count, left = offline.len(), cabinets = some_of(&offline, language))
        }
        false if offline.len() == states.len() && by.owner.is_none() => message!("notice-site-offline", site, count),
        false => message!("notice-some-offline", site, count, cabinets = some_of(cabinets, language)),
    })
}

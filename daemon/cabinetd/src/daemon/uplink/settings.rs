//! Following `settings/desired`, and reporting what runs.

use std::cell::RefCell;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;

use clawfleet_core::{Done, Edit, Request};
use clawfleet_protocol::event::PolicyId;
use clawfleet_protocol::message::{Desired, Rejection, Reported};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::release::FleetFile;
use clawfleet_protocol::settings::{Layer, Payout};
use clawfleet_protocol::signature::Distrust;
use clawfleet_protocol::topic::Channel;
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;

#[cfg(feature = "payout")]
use super::fetch::fetch;
use super::inbound::Document;
use super::link::{CLOSED, Ended, Link};
use crate::daemon::part_file::FetchError;

/// What is remembered of refused documents from one connection to the next.
#[derive(Debug, Default)]
pub struct Refusals {
    /// The last document that was refused, until one is accepted.
    reported: Option<Rejection>,
    /// The fields of the last accepted document that this version does not know.
    unknown_fields: Vec<String>,
    /// The last document whose plugin was at fault, and why. The document comes again on every connection, and its
    /// plugin is not fetched again.
    unfit: Option<(Arc<Document>, String)>,
}

/// A document whose plugin is on its way. The work returns whether the file was missing.
struct Fetching<'a> {
    document: Arc<Document>,
    work: Pin<Box<dyn Future<Output = Result<bool, FetchError>> + 'a>>,
}

pub async fn follow(
    link: &Link<'_>,
    mut documents: broadcast::Receiver<Arc<Document>>,
    refusals: &RefCell<Refusals>,
) -> Ended {
    let mut in_force = link.control.ledger.in_force.clone();
    let (mut sent, mut fetching) = (None, None::<Fetching<'_>>);
    loop {
        let mut reported = Reported::new(&in_force.borrow_and_update(), refusals.borrow().reported.clone());
        reported.ignored.extend_from_slice(&refusals.borrow().unknown_fields);
        if reported.plugin.as_ref().is_some_and(|plugin| !is_bundled(plugin)) {
            reported.fields = link.control.fields().await;
        }
        if sent.as_ref() != Some(&reported) {
            link.publish(Channel::SettingsReported, &reported).await?;
            sent = Some(reported);
        }
        let fetched = async {
            let Some(Fetching { document, work }) = &mut fetching else { return pending().await };
            (document.clone(), work.await)
        };
        let (document, verdict) = tokio::select! {
            changed = in_force.changed() => match changed {
                Ok(()) => continue,
                Err(_) => return Err(CLOSED.to_owned()),
            },
            (document, fetched) = fetched => {
                fetching = None;
                let verdict = finish(link, &document, fetched, refusals).await;
                (document, verdict)
            }
            document = documents.recv() => match document {
                Ok(document) => match begin(link, &document, &mut fetching, refusals).await {
                    Some(verdict) => (document, verdict),
                    None => continue,
                },
                Err(RecvError::Lagged(count)) => {
                    link.refuse("a backlog of settings", &format!("{count} documents were overtaken by newer ones"));
                    continue;
                }
                Err(RecvError::Closed) => return Err(CLOSED.to_owned()),
            },
        };
        if let Err(Refusal { reason, .. }) = &verdict {
            link.refuse("a change of settings", reason);
            // Each refusal is reported, even one that is like the last.
            sent = None;
        }
        let mut refusals = refusals.borrow_mut();
        if verdict.is_ok() {
            refusals.unknown_fields.clone_from(&document.unknown_fields);
        }
        refusals.reported = verdict.err().map(|refusal| Rejection::new(document.version, refusal));
    }
}

/// `None` if there is nothing to report yet.
async fn begin<'a>(
    link: &'a Link<'_>,
    document: &Arc<Document>,
    fetching: &mut Option<Fetching<'a>>,
    refusals: &RefCell<Refusals>,
) -> Option<Result<(), Refusal>> {
    let (desired, _) = match (document.distrust, &document.content) {
        // After a change of keys the broker still holds what the old key signed, and that asks for nothing new.
        (Some(Distrust::BadSignature), Ok((desired, layer))) if is_in_force(link, desired, layer) => return None,
        (Some(distrust), _) => return Some(Err(distrust.into())),
        (None, Err(refusal)) => return Some(Err(refusal.clone())),
        (None, Ok(content)) => content,
    };
    match fetching.as_ref().map(|fetching| &fetching.document) {
        Some(awaited) if awaited == document => return None,
        Some(awaited) if awaited.version >= document.version => {
            let (version, newer) = (desired.version, awaited.version.unwrap_or_default());
            let reason = format!("version {version} is stale: the plugin for version {newer} is on its way");
            return Some(Err(Refusal::new(RefusalCode::StaleVersion, reason)));
        }
        _ => *fetching = None,
    }
    if let Some((_, reason)) = refusals.borrow().unfit.as_ref().filter(|(unfit, _)| unfit == document) {
        return Some(Err(reason.clone().into()));
    }
    match needed_plugin(link, document).await {
        Ok(Some((payout, file))) => {
            *fetching = Some(Fetching { document: document.clone(), work: Box::pin(fetch(link, payout, file)) });
            None
        }
        Ok(None) => Some(apply(link, document).await.map(drop)),
        Err(refusal) => Some(Err(refusal)),
    }
}

async fn finish(
    link: &Link<'_>,
    document: &Arc<Document>,
    fetched: Result<bool, FetchError>,
    refusals: &RefCell<Refusals>,
) -> Result<(), Refusal> {
    let was_missing = fetched.map_err(|error| match error {
        FetchError::Unfit(reason) => refusals.borrow_mut().unfit.insert((document.clone(), reason)).1.clone(),
        FetchError::Failed(reason) => reason,
    })?;
    // The document was in force already, and its plugin's file had been lost.
    if apply(link, document).await? == Done::Unchanged && was_missing {
        link.control.request(Request::Settings { author: "fleet".to_owned(), edit: Edit::ReloadPolicy }).await?;
    }
    Ok(())
}

fn is_in_force(link: &Link<'_>, desired: &Desired, layer: &Layer) -> bool {
    let layers = &link.control.ledger.in_force.borrow().layers;
    desired.version > 0 && (desired.version, layer, &desired.locked) == (layers.version, &layers.fleet, &layers.locked)
}

/// The plugin file that a document needs. The core checks the document first, so that the data plan does not pay for
/// a file whose settings would be refused anyway.
async fn needed_plugin(link: &Link<'_>, document: &Document) -> Result<Option<(Payout, FleetFile)>, Refusal> {
    let plugins = &document.content.as_ref().map_err(Refusal::clone)?.0.plugins;
    if plugins.is_empty() {
        return Ok(None);
    }
    let payout = link.control.check_edit(edit(document)?.1).await?;
    let (name, Some(&file)) = (&payout.policy, plugins.get(&payout.policy)) else { return Ok(None) };
    if !document.is_signed {
        return Err(
            format!("the plugin {name} needs a trusted key's signature; accept_unsigned admits no plugin").into()
        );
    }
    Ok(Some((payout, file)))
}

/// The core takes the settings and the plugin in one entry, between games.
async fn apply(link: &Link<'_>, document: &Document) -> Result<Done, Refusal> {
    let (author, edit) = edit(document)?;
    link.control.request(Request::Settings { author, edit }).await
}

/// A document's author and edit. Only a signed document can name plugin files.
fn edit(document: &Document) -> Result<(String, Edit), Refusal> {
    let (Desired { version, locked, author, plugins, .. }, layer) = document.content.clone()?;
    let plugins = plugins.into_iter().filter(|_| document.is_signed).map(|(name, file)| (name, file.hash)).collect();
    Ok((author, Edit::Fleet { version, layer, locked, plugins }))
}

#[cfg(not(feature = "payout"))]
async fn fetch(_: &Link<'_>, _: Payout, _: FleetFile) -> Result<bool, FetchError> {
    Err(FetchError::Unfit("this build has no payout control, and loads no policy".to_owned()))
}

#[cfg(feature = "payout")]
fn is_bundled(plugin: &PolicyId) -> bool {
    clawfleet_host::Policies::is_bundled(plugin)
}

#[cfg(not(feature = "payout"))]
fn is_bundled(_: &PolicyId) -> bool {
    true
}

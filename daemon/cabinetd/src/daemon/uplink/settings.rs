//! Following `settings/desired`, and reporting what runs.

use std::cell::RefCell;
use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;

use clawfleet_core::{Done, Request};
use clawfleet_protocol::event::PolicyId;
use clawfleet_protocol::message::{Desired, PluginFile, Rejection, Reported};
use clawfleet_protocol::refusal::{Refusal, RefusalCode};
use clawfleet_protocol::settings::{Layer, Layers, Payout};
use clawfleet_protocol::signature::Distrust;
use clawfleet_protocol::topic::Channel;
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;

use super::inbound::Document;
use super::link::{CLOSED, Ended, Link};

/// What outlives a link.
#[derive(Debug, Default)]
pub struct Refusals {
    /// The last document that was refused, until one is accepted.
    reported: Option<Rejection>,
    /// The fields of the last accepted document that this version does not know.
    unknown_fields: Vec<String>,
    /// The last one whose plugin was at fault, and why. It comes again on every link, and is not fetched again.
    unfit: Option<(Arc<Document>, String)>,
}

/// Why a plugin was not installed.
#[derive(Debug)]
#[cfg_attr(not(feature = "payout"), expect(dead_code, reason = "nothing is fetched"))]
pub enum Unfetched {
    /// The same file would fail again.
    Unfit(String),
    /// The cause may pass.
    Failed(String),
}

/// A document whose plugin is on its way. It ends in whether the file was missing.
struct Fetching<'a> {
    document: Arc<Document>,
    work: Pin<Box<dyn Future<Output = Result<bool, Unfetched>> + 'a>>,
}

impl Link<'_> {
    pub async fn follow_settings(
        &self,
        mut documents: broadcast::Receiver<Arc<Document>>,
        refusals: &RefCell<Refusals>,
    ) -> Ended {
        let mut in_force = self.board.ledger.in_force.clone();
        let (mut sent, mut fetching) = (None, None::<Fetching<'_>>);
        loop {
            let mut reported = Reported::new(&in_force.borrow_and_update(), refusals.borrow().reported.clone());
            reported.ignored.extend_from_slice(&refusals.borrow().unknown_fields);
            if reported.plugin.as_ref().is_some_and(|plugin| !is_bundled(plugin)) {
                reported.fields = self.board.fields().await;
            }
            if sent.as_ref() != Some(&reported) {
                self.publish(Channel::SettingsReported, &reported).await?;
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
                    let verdict = self.finish(&document, fetched, refusals).await;
                    (document, verdict)
                }
                document = documents.recv() => match document {
                    Ok(document) => match self.begin(&document, &mut fetching, refusals).await {
                        Some(verdict) => (document, verdict),
                        None => continue,
                    },
                    Err(RecvError::Lagged(count)) => {
                        self.refuse("a backlog of settings", &format!("{count} documents were overtaken by newer ones"));
                        continue;
                    }
                    Err(RecvError::Closed) => return Err(CLOSED.to_owned()),
                },
            };
            if let Err(Refusal { reason, .. }) = &verdict {
                self.refuse("a change of settings", reason);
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
        &'a self,
        document: &Arc<Document>,
        fetching: &mut Option<Fetching<'a>>,
        refusals: &RefCell<Refusals>,
    ) -> Option<Result<(), Refusal>> {
        let (desired, layer) = match (document.distrust, &document.content) {
            // After a change of keys the broker still holds what the old key signed, and that asks for nothing new.
            (Some(Distrust::BadSignature), Ok((desired, layer))) if self.is_in_force(desired, layer) => return None,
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
        match self.needed_plugin(desired, layer, document.is_signed) {
            Ok(Some((payout, file))) => {
                *fetching = Some(Fetching { document: document.clone(), work: Box::pin(self.fetch(payout, file)) });
                None
            }
            Ok(None) => Some(self.apply(document).await.map(drop)),
            Err(reason) => Some(Err(reason.into())),
        }
    }

    async fn finish(
        &self,
        document: &Arc<Document>,
        fetched: Result<bool, Unfetched>,
        refusals: &RefCell<Refusals>,
    ) -> Result<(), Refusal> {
        let was_missing = fetched.map_err(|unfetched| match unfetched {
            Unfetched::Unfit(reason) => refusals.borrow_mut().unfit.insert((document.clone(), reason)).1.clone(),
            Unfetched::Failed(reason) => reason,
        })?;
        // The document was in force already, and its plugin's file had been lost.
        if self.apply(document).await? == Done::Unchanged && was_missing {
            self.board.request(Request::ReloadPolicy { author: "fleet".to_owned() }).await?;
        }
        Ok(())
    }

    fn is_in_force(&self, desired: &Desired, layer: &Layer) -> bool {
        let layers = &self.board.ledger.in_force.borrow().layers;
        desired.version > 0
            && (desired.version, layer, &desired.locked) == (layers.version, &layers.fleet, &layers.locked)
    }

    /// The file that a document needs. One that would be refused anyway needs none, which spares the data plan.
    fn needed_plugin(
        &self,
        desired: &Desired,
        layer: &Layer,
        is_signed: bool,
    ) -> Result<Option<(Payout, PluginFile)>, String> {
        let (running, rules) = (self.board.ledger.in_force.borrow().layers.clone(), &self.board.config.rules);
        let is_stale = desired.version <= running.version && !self.is_in_force(desired, layer);
        let layers = Layers {
            file: self.board.config.settings.clone(),
            fleet: layer.clone(),
            menu: Layer::default(),
            ..running
        };
        let Ok(settings) = layers.resolve() else { return Ok(None) };
        let Some(&file) = desired.plugins.get(&settings.payout.policy) else { return Ok(None) };
        let name = settings.payout.policy.clone();
        if !is_signed {
            return Err(format!("the plugin {name} needs a trusted key's signature; accept_unsigned admits no plugin"));
        }
        if is_stale {
            return Ok(None);
        }
        let id = PolicyId { name, version: "from the fleet".to_owned(), hash: file.hash };
        rules
            .check_fleet_plugin()
            .and_then(|()| rules.check_plugin(&id))
            .and_then(|()| rules.check(&settings, &settings))
            .map_err(|error| error.message)?;
        Ok(Some((settings.payout, file)))
    }

    /// The core takes the settings and the plugin in one entry, between games.
    async fn apply(&self, document: &Document) -> Result<Done, Refusal> {
        let (Desired { version, locked, author, plugins, .. }, layer) = document.content.clone()?;
        let plugins =
            plugins.into_iter().filter(|_| document.is_signed).map(|(name, file)| (name, file.hash)).collect();
        // The core looks at the version before anything else.
        let is_stale = version <= self.board.ledger.in_force.borrow().layers.version;
        let reply = self.board.request(Request::FleetSettings { version, layer, locked, plugins, author }).await;
        reply.map_err(|reason| {
            Refusal::new(if is_stale { RefusalCode::StaleVersion } else { RefusalCode::Refused }, reason)
        })
    }

    #[cfg(not(feature = "payout"))]
    async fn fetch(&self, _: Payout, _: PluginFile) -> Result<bool, Unfetched> {
        Err(Unfetched::Unfit("this build has no payout control, and loads no policy".to_owned()))
    }
}

#[cfg(feature = "payout")]
fn is_bundled(plugin: &PolicyId) -> bool {
    clawfleet_host::Policies::is_bundled(plugin)
}

#[cfg(not(feature = "payout"))]
fn is_bundled(_: &PolicyId) -> bool {
    true
}

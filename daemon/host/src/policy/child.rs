//! The child's side: shut itself in, load one plugin, and answer until the parent goes.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use clawfleet_plugin::abi::{PluginKind, identify};
use clawfleet_plugin::policy::{Cause, Failure, InProcess, Plugin, Subject};
use clawfleet_plugin::text::excerpt;
use serde::Serialize;

use super::bundled::Bundled;
use super::confine::{self, Confinement, IMAGE_FD};
use super::wire::{self, Hello, Load, Request};
use crate::image;

/// The first argument of a child. The second is its parent's process id.
pub(super) const CHILD_FLAG: &str = "--policy-child";

/// The libraries that a policy may need: the C runtime's own.
const RUNTIME: [&str; 8] =
    ["ld-linux", "libc.so", "libdl.so", "libgcc_s.so", "libm.so", "libpthread.so", "librt.so", "libutil.so"];

pub(crate) fn run_if_child() {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_none_or(|flag| flag != CHILD_FLAG) {
        return;
    }
    let parent = args.next().and_then(|pid| pid.to_str()?.parse().ok());
    let failed = parent.is_none_or(|parent| serve(parent).is_err());
    // SAFETY: it only ends the process. Exit handlers are skipped, since they are a plugin's code too.
    unsafe { libc::_exit(failed.into()) }
}

fn serve(parent: u32) -> io::Result<()> {
    let socket = confine::detach(parent)?;
    let mut lines = BufReader::new(&socket).lines();
    let Some(first) = lines.next() else { return Ok(()) };
    let (plugin, hello) = match load(serde_json::from_str(&first?)?) {
        Ok(loaded) => loaded,
        Err(reason) => return answer::<Hello>(&socket, Err(Cause::Refused.because(reason))),
    };
    answer(&socket, Ok(hello))?;
    let Some(mut policy) = plugin.map(InProcess::new) else { return Ok(()) };
    lines.try_for_each(|line| match serde_json::from_str(&line?)? {
        Request::Terms { params, price } => answer(&socket, policy.terms(&params, price)),
        Request::Decide { params, state, context } => answer(&socket, policy.decide(&params, &state, &context)),
        Request::Settle { params, state, context, outcome } => {
            answer(&socket, policy.settle(&params, &state, &context, &outcome))
        }
    })
}

fn answer<T: Serialize>(mut socket: &File, answer: Result<T, Failure>) -> io::Result<()> {
    socket.write_all(&wire::line(&answer)?)
}

/// A hardware plugin is only identified.
fn load(load: Load) -> Result<(Option<Plugin>, Hello), String> {
    let (entry, unconfined) = match load {
        Load::Bundled { name } => {
            (Bundled::named(&name).ok_or("it is not built in")?.entry, Confinement::for_loading().tighten())
        }
        Load::File { symbol, needed } => {
            needed.iter().try_for_each(|library| preload(library))?;
            let confinement = Confinement::for_loading();
            // SAFETY: a plugin that breaks the contract can harm only this process, which exists for that.
            (unsafe { image::load(IMAGE_FD, &symbol) }?, confinement.tighten())
        }
    };
    // SAFETY: as above, and the library is never unloaded.
    let identity = unsafe { identify(entry()) }.map_err(|error| error.to_string())?;
    // SAFETY: as above.
    let plugin = (identity.kind == PluginKind::Policy).then(|| unsafe { Plugin::new(entry) }).transpose()?;
    let hello = Hello::new(&identity, plugin.as_ref().map_or(&[], Plugin::fields));
    Ok((plugin, Hello { unconfined, ..hello }))
}

/// Loads a library that the plugin needs, while files can still be opened.
fn preload(library: &str) -> Result<(), String> {
    let name = excerpt(library);
    if library.contains('/') || !RUNTIME.iter().any(|allowed| library.starts_with(allowed)) {
        return Err(format!("it needs {name}, but a policy may need only the C runtime; link that statically"));
    }
    // SAFETY: the system's own C runtime is sound to load.
    let loaded = unsafe { libloading::Library::new(library) };
    loaded.map(std::mem::forget).map_err(|_| format!("it needs {name}, which is not installed"))
}

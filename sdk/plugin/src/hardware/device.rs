//! The host's side of a hardware plugin's table. Linked and loaded plugins both go through it.

#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::os::fd::{AsFd, BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use super::{Display, Edge, HardwareTable, Input, Output, RawEdge, RawSetup, Setup, Signals, Wiring};
use crate::abi::{Code, EntryPoint, HandshakeError, Identity, Message, PluginKind, checked, read_table};
use crate::time::Uptime;

/// A hardware plugin that has passed the handshake.
#[derive(Clone, Debug)]
pub struct Driver {
    identity: Identity,
    table: Arc<HardwareTable>,
}

impl Driver {
    /// # Safety
    /// `entry` is a plugin's entry point, whose code stays loaded for good and keeps the ABI's contract.
    pub unsafe fn new(entry: EntryPoint) -> Result<Self, HandshakeError> {
        // SAFETY: passed on from the caller.
        let (identity, table) = unsafe { read_table(entry()) }?;
        Ok(Self { identity, table: Arc::new(table) })
    }

    /// The table that a plugin would export, for hardware that is compiled into this program.
    pub fn linked<H: super::Hardware>() -> Self {
        let table = Arc::new(HardwareTable::of::<H>(c"linked", c"0"));
        Self { identity: Identity { kind: PluginKind::Hardware, name: "linked".into(), version: "0".into() }, table }
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// See [`Hardware::check`](super::Hardware::check).
    pub fn check(&self, setup: &Setup) -> Result<Wiring, String> {
        let mut wiring = Wiring::default();
        // SAFETY: the arguments outlive the call.
        with_setup(setup, |raw, error| unsafe { (self.table.check)(raw, &mut wiring, error) })?;
        Ok(wiring)
    }

    /// See [`Hardware::safe_off`](super::Hardware::safe_off).
    pub fn safe_off(&self, setup: &Setup) -> Result<(), String> {
        // SAFETY: the arguments outlive the call.
        with_setup(setup, |raw, error| unsafe { (self.table.safe_off)(raw, error) })
    }

    /// See [`Hardware::open`](super::Hardware::open).
    pub fn open(&self, setup: &Setup, now: Uptime) -> Result<Device, String> {
        let table = self.table.clone();
        let mut this = std::ptr::null_mut();
        // SAFETY: the arguments outlive the call.
        with_setup(setup, |raw, error| unsafe { (table.open)(raw, now, &mut this, error) })?;
        // SAFETY: `this` has just been opened through `table`.
        unsafe { Device::describe(table, this) }
    }
}

/// Open hardware. It stays on the thread that opened it. Dropping it sets the safe state.
#[derive(Debug)]
pub struct Device {
    table: Arc<HardwareTable>,
    this: *mut c_void,
    wiring: Wiring,
    levels: Signals<Input>,
    fd: RawFd,
}

impl Device {
    /// Hardware that this program has opened itself, as a simulation does to keep a hand on it.
    pub fn adopt<H: super::Hardware + 'static>(hardware: H) -> Result<Self, String> {
        // SAFETY: the table's own `open` makes just such a box.
        unsafe { Self::describe(Driver::linked::<H>().table, Box::into_raw(Box::new(hardware)).cast()) }
    }

    /// # Safety
    /// `this` is open hardware of the type that `table` is for, and nothing else owns it.
    unsafe fn describe(table: Arc<HardwareTable>, this: *mut c_void) -> Result<Self, String> {
        let mut device = Self { table, this, wiring: Wiring::default(), levels: Signals::default(), fd: -1 };
        // SAFETY: passed on from the caller.
        checked(|error| unsafe {
            (device.table.describe)(this, &mut device.wiring, &mut device.levels, &mut device.fd, error)
        })?;
        if device.fd < 0 {
            return Err("the plugin gave no descriptor to poll".to_owned());
        }
        Ok(device)
    }

    pub fn wiring(&self) -> Wiring {
        self.wiring
    }

    /// The inputs that are active, as of the last edge read.
    pub fn levels(&self) -> Signals<Input> {
        self.levels
    }

    /// See [`Hardware::deadline`](super::Hardware::deadline).
    pub fn deadline(&self) -> Option<Uptime> {
        // SAFETY: `this` is open until `drop`.
        let nanos = unsafe { (self.table.deadline)(self.this) };
        (nanos != u64::MAX).then_some(Uptime::from_nanos(nanos))
    }

    /// Appends the edges that have happened to `edges`, also when it then fails.
    pub fn read(&mut self, now: Uptime, edges: &mut Vec<Edge>) -> Result<(), String> {
        unsafe extern "C" fn emit(sink: *mut c_void, raw: &RawEdge) {
            // SAFETY: `sink` is the vector below, which nothing else touches during the call.
            let edges = unsafe { &mut *sink.cast::<Vec<Edge>>() };
            // An input that is newer than this host means nothing to it.
            if let Some(input) = Input::from_raw(raw.input) {
                edges.push(Edge { input, active: raw.active != 0, at: raw.at, after_loss: raw.after_loss != 0 });
            }
        }
        let known = edges.len();
        let sink = std::ptr::from_mut(edges).cast();
        // SAFETY: `this` is open until `drop`, and `sink` outlives the call.
        let result = checked(|error| unsafe { (self.table.read)(self.this, now, emit, sink, error) });
        edges[known..].iter().for_each(|edge| self.levels.set(edge.input, edge.active));
        result
    }

    /// See [`Hardware::set`](super::Hardware::set).
    pub fn set(&mut self, output: Output, value: f32, now: Uptime) -> Result<(), String> {
        // SAFETY: `this` is open until `drop`.
        checked(|error| unsafe { (self.table.set)(self.this, output as u32, value, now, error) })
    }

    /// See [`Hardware::show`](super::Hardware::show).
    pub fn show(&mut self, display: Display, text: &str) -> Result<(), String> {
        let text = c_string(text.as_bytes())?;
        // SAFETY: `this` is open until `drop`, and the text outlives the call.
        checked(|error| unsafe { (self.table.show)(self.this, display as u32, text.as_ptr(), error) })
    }

    /// See [`Hardware::step`](super::Hardware::step).
    pub fn step(&mut self, line: &str, now: Uptime) -> Result<(), String> {
        let line = c_string(line.as_bytes())?;
        // SAFETY: `this` is open until `drop`, and the text outlives the call.
        checked(|error| unsafe { (self.table.step)(self.this, line.as_ptr(), now, error) })
    }

    /// Sets every output to its safe value, going on past failures, and returns the first. An output that is newer than
    /// release 0.1.0 is set only if the plugin has it.
    pub fn set_safe_state(&mut self, now: Uptime) -> Result<(), String> {
        let (wired, in_first_release) = (self.wiring.outputs, Wiring::full().outputs);
        let is_known = |output| wired.contains(output) || in_first_release.contains(output);
        let set = |output| if is_known(output) { self.set(output, output.safe_value(), now) } else { Ok(()) };
        Output::ALL.map(set).into_iter().collect()
    }
}

impl AsFd for Device {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the plugin keeps its descriptor open until it is closed, and `open` saw that it is not -1.
        unsafe { BorrowedFd::borrow_raw(self.fd) }
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        // This also runs when the control thread unwinds, and then there is nobody to tell of a failure. Plugins
        // take a time that lies in the past as their own latest.
        let _ = self.set_safe_state(Uptime::ZERO);
        // SAFETY: `this` is open, and is not used again.
        unsafe { (self.table.close)(self.this) }
    }
}

fn c_string(bytes: &[u8]) -> Result<CString, String> {
    CString::new(bytes).map_err(|_| "the text contains a NUL character".to_owned())
}

fn with_setup(setup: &Setup, call: impl FnOnce(&RawSetup, &mut Message) -> Code) -> Result<(), String> {
    let config = c_string(setup.config.to_string().as_bytes())?;
    let base_dir = c_string(setup.base_dir.as_os_str().as_bytes())?;
    checked(|error| call(&RawSetup { config_json: config.as_ptr(), base_dir: base_dir.as_ptr() }, error))
}

//! The C table of a hardware plugin, and the functions that fill it in for a [`Hardware`].

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;

use super::{Display, Edge, Hardware, Input, Output, Setup, Signals, Wiring};
use crate::abi::{Code, Header, Message, PluginKind, PluginTable, guard, text};
use crate::time::Uptime;

/// [`Setup`], as it crosses the ABI.
#[derive(Debug)]
#[repr(C)]
pub struct RawSetup {
    pub config_json: *const c_char,
    pub base_dir: *const c_char,
}

/// [`Edge`], as it crosses the ABI.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RawEdge {
    pub at: Uptime,
    pub input: u32,
    pub active: u8,
    pub after_loss: u8,
}

pub(super) type Emit = unsafe extern "C" fn(sink: *mut c_void, edge: &RawEdge);

/// [`Hardware`], as it crosses the ABI. The `*mut c_void` is what `open` wrote.
///
/// These are the required slots. [`PluginTable`] shows how an optional slot is added.
#[derive(Debug)]
#[repr(C)]
pub struct HardwareTable {
    pub header: Header,
    pub check: unsafe extern "C" fn(&RawSetup, &mut Wiring, &mut Message) -> Code,
    pub open: unsafe extern "C" fn(&RawSetup, Uptime, &mut *mut c_void, &mut Message) -> Code,
    pub safe_off: unsafe extern "C" fn(&RawSetup, &mut Message) -> Code,
    pub close: unsafe extern "C" fn(*mut c_void),
    /// Gives the wiring, the inputs' levels and the descriptor. Called once, straight after `open`.
    pub describe: unsafe extern "C" fn(*mut c_void, &mut Wiring, &mut Signals<Input>, &mut i32, &mut Message) -> Code,
    /// Nanoseconds, or `u64::MAX` for none.
    pub deadline: unsafe extern "C" fn(*mut c_void) -> u64,
    pub read: unsafe extern "C" fn(*mut c_void, Uptime, Emit, *mut c_void, &mut Message) -> Code,
    pub set: unsafe extern "C" fn(*mut c_void, u32, f32, Uptime, &mut Message) -> Code,
    pub show: unsafe extern "C" fn(*mut c_void, u32, *const c_char, &mut Message) -> Code,
    pub step: unsafe extern "C" fn(*mut c_void, *const c_char, Uptime, &mut Message) -> Code,
}

// SAFETY: it is a header and the required slots of a hardware plugin.
unsafe impl PluginTable for HardwareTable {
    const KIND: PluginKind = PluginKind::Hardware;
}

impl HardwareTable {
    pub const fn of<H: Hardware>(name: &'static CStr, version: &'static CStr) -> Self {
        Self {
            header: Header::new::<Self>(PluginKind::Hardware, name, version),
            check: check::<H>,
            open: open::<H>,
            safe_off: safe_off::<H>,
            close: close::<H>,
            describe: describe::<H>,
            deadline: deadline::<H>,
            read: read::<H>,
            set: set::<H>,
            show: show::<H>,
            step: step::<H>,
        }
    }
}

/// Exports a [`Hardware`] type under a name, as `export_hardware!("mock", Mock)`.
///
/// It defines `clawfleet_plugin`, the crate's [`EntryPoint`](crate::abi::EntryPoint), which a host either finds in
/// the `.so` file or links in.
#[macro_export]
macro_rules! export_hardware {
    ($name:literal, $hardware:ty) => {
        /// This plugin's entry point.
        #[allow(unsafe_code)]
        #[unsafe(export_name = concat!("clawfleet_plugin_", $name))]
        pub extern "C" fn clawfleet_plugin() -> *const $crate::abi::Header {
            static TABLE: $crate::hardware::HardwareTable = $crate::hardware::HardwareTable::of::<$hardware>(
                $crate::abi::static_c_str(concat!($name, "\0")),
                $crate::abi::static_c_str(concat!(env!("CARGO_PKG_VERSION"), "\0")),
            );
            (&raw const TABLE).cast()
        }
    };
}

fn setup(raw: &RawSetup) -> Result<Setup, String> {
    // SAFETY: the host passes NUL-terminated text that outlives the call.
    let (config, base_dir) = unsafe { (CStr::from_ptr(raw.config_json), CStr::from_ptr(raw.base_dir)) };
    let config = serde_json::from_slice(config.to_bytes()).map_err(|error| error.to_string())?;
    Ok(Setup { config, base_dir: OsStr::from_bytes(base_dir.to_bytes()).into() })
}

/// Runs `call` on the plugin behind `this`.
///
/// # Safety
/// `this` came from `open::<H>` and has not been closed, and the host makes one call at a time.
unsafe fn with<H>(this: *mut c_void, error: &mut Message, call: impl FnOnce(&mut H) -> Result<(), String>) -> Code {
    // SAFETY: passed on from the caller.
    guard(error, || call(unsafe { &mut *this.cast::<H>() }))
}

extern "C" fn check<H: Hardware>(raw: &RawSetup, wiring: &mut Wiring, error: &mut Message) -> Code {
    guard(error, || H::check(&setup(raw)?).map(|found| *wiring = found))
}

extern "C" fn open<H: Hardware>(raw: &RawSetup, now: Uptime, this: &mut *mut c_void, error: &mut Message) -> Code {
    guard(error, || H::open(&setup(raw)?, now).map(|hardware| *this = Box::into_raw(Box::new(hardware)).cast()))
}

extern "C" fn safe_off<H: Hardware>(raw: &RawSetup, error: &mut Message) -> Code {
    guard(error, || H::safe_off(&setup(raw)?))
}

unsafe extern "C" fn close<H: Hardware>(this: *mut c_void) {
    guard(&mut Message::default(), || {
        // SAFETY: `this` is the box that `open` made, and the host closes it once.
        drop(unsafe { Box::from_raw(this.cast::<H>()) });
        Ok(())
    });
}

unsafe extern "C" fn describe<H: Hardware>(
    this: *mut c_void,
    wiring: &mut Wiring,
    levels: &mut Signals<Input>,
    fd: &mut i32,
    error: &mut Message,
) -> Code {
    let call = |hardware: &mut H| {
        (*wiring, *levels, *fd) = (hardware.wiring(), hardware.levels(), hardware.fd().as_raw_fd());
        Ok(())
    };
    // SAFETY: the host keeps the table's contract for `this`.
    unsafe { with(this, error, call) }
}

unsafe extern "C" fn deadline<H: Hardware>(this: *mut c_void) -> u64 {
    let mut nanos = u64::MAX;
    let call = |hardware: &mut H| {
        nanos = hardware.deadline().map_or(u64::MAX, Uptime::as_nanos);
        Ok(())
    };
    // SAFETY: the host keeps the table's contract for `this`.
    unsafe { with(this, &mut Message::default(), call) };
    nanos
}

unsafe extern "C" fn read<H: Hardware>(
    this: *mut c_void,
    now: Uptime,
    emit: Emit,
    sink: *mut c_void,
    error: &mut Message,
) -> Code {
    let mut emit = |Edge { input, active, at, after_loss }| {
        let edge = RawEdge { at, input: input as u32, active: active.into(), after_loss: after_loss.into() };
        // SAFETY: `sink` is the host's own argument for `emit`, valid during this call.
        unsafe { emit(sink, &edge) }
    };
    // SAFETY: the host keeps the table's contract for `this`.
    unsafe { with(this, error, |hardware: &mut H| hardware.read(now, &mut emit)) }
}

unsafe extern "C" fn set<H: Hardware>(
    this: *mut c_void,
    output: u32,
    value: f32,
    now: Uptime,
    error: &mut Message,
) -> Code {
    // An output that is newer than this plugin is not wired.
    let call = |hardware: &mut H| Output::from_raw(output).map_or(Ok(()), |output| hardware.set(output, value, now));
    // SAFETY: the host keeps the table's contract for `this`.
    unsafe { with(this, error, call) }
}

unsafe extern "C" fn show<H: Hardware>(
    this: *mut c_void,
    display: u32,
    shown: *const c_char,
    error: &mut Message,
) -> Code {
    // SAFETY: the host passes NUL-terminated text.
    let shown = unsafe { text(shown) };
    let call = |hardware: &mut H| Display::from_raw(display).map_or(Ok(()), |display| hardware.show(display, &shown));
    // SAFETY: the host keeps the table's contract for `this`.
    unsafe { with(this, error, call) }
}

unsafe extern "C" fn step<H: Hardware>(
    this: *mut c_void,
    line: *const c_char,
    now: Uptime,
    error: &mut Message,
) -> Code {
    // SAFETY: the host passes NUL-terminated text, and keeps the table's contract for `this`.
    unsafe { with(this, error, |hardware: &mut H| hardware.step(&text(line), now)) }
}

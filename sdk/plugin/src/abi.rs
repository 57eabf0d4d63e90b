//! What both kinds of plugin share at the C boundary: the handshake, and the passing of text.
//!
//! A plugin exports one function, `clawfleet_plugin_<name>`, so that several can be linked into one program. It
//! returns a pointer to a static table that starts with a [`Header`]. The host reads the header's fields in order
//! and stops at the first that does not fit, so it never reads a table by the wrong layout.
//!
//! After the header, a table has only pointers to functions, which are called slots. The slots that ABI 1 began with
//! are required, and any later slot is optional: see [`PluginTable`] and [`read_table`].

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::text::excerpt;

/// The version of the tables' layout and meaning.
pub const ABI_VERSION: u32 = 1;
/// What the name of a plugin's one exported function starts with.
pub const SYMBOL_PREFIX: &str = "clawfleet_plugin_";
/// The size of a [`Message`], its closing NUL included.
pub const MESSAGE_BYTES: usize = 1024;

const SLOT_BYTES: usize = size_of::<usize>();

/// What a fallible function in a table returns. With [`FAILED`] it fills in its [`Message`].
pub type Code = i32;
pub const OK: Code = 0;
pub const FAILED: Code = -1;

/// The one function that a plugin exports.
pub type EntryPoint = unsafe extern "C" fn() -> *const Header;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum PluginKind {
    Hardware = 1,
    Policy = 2,
}

impl PluginKind {
    pub fn from_raw(raw: u32) -> Option<Self> {
        [Self::Hardware, Self::Policy].into_iter().find(|kind| *kind as u32 == raw)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Policy => "policy",
        }
    }

    /// The size of the header and the required slots. It never changes within ABI 1.
    pub const fn required_table_bytes(self) -> usize {
        let slots = match self {
            Self::Hardware => 10,
            Self::Policy => 4,
        };
        size_of::<Header>() + slots * SLOT_BYTES
    }
}

/// The start of every table.
#[derive(Debug)]
#[repr(C)]
pub struct Header {
    /// First, in this and every later version.
    pub abi_version: u32,
    /// A [`PluginKind`].
    pub kind: u32,
    /// The size of the whole table, so that functions can be added at its end.
    pub table_bytes: u32,
    pub name: *const c_char,
    pub version: *const c_char,
}

// SAFETY: a header is immutable, and its pointers are to static text.
unsafe impl Sync for Header {}
// SAFETY: as for `Sync`.
unsafe impl Send for Header {}

impl Header {
    /// The header for a table of type `Table`.
    pub const fn new<Table>(kind: PluginKind, name: &'static CStr, version: &'static CStr) -> Self {
        Self {
            abi_version: ABI_VERSION,
            kind: kind as u32,
            table_bytes: size_of::<Table>() as u32,
            name: name.as_ptr(),
            version: version.as_ptr(),
        }
    }
}

/// A table as a host knows it. A plugin's own table can have fewer optional slots, or more.
///
/// To add a slot, put the released table first in a new type, so that source which builds the old type still compiles:
///
/// ```
/// use clawfleet_plugin::abi::{PluginKind, PluginTable};
/// use clawfleet_plugin::policy::raw::PolicyTable;
///
/// #[repr(C)]
/// struct ExtendedPolicyTable {
///     required: PolicyTable,
///     added: Option<unsafe extern "C" fn() -> u32>,
/// }
///
/// // SAFETY: it starts with the required slots, and its one later slot is an `Option`.
/// unsafe impl PluginTable for ExtendedPolicyTable {
///     const KIND: PluginKind = PluginKind::Policy;
/// }
/// ```
///
/// # Safety
/// The type is `#[repr(C)]`. It has a [`Header`], then the required slots of its kind, and then nothing but fields of
/// the type `Option<unsafe extern "C" fn(..)>`.
pub unsafe trait PluginTable: Sized {
    const KIND: PluginKind;
}

/// Who a plugin says that it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub kind: PluginKind,
    pub name: String,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandshakeError {
    #[error("its entry point returned no table")]
    NoTable,
    #[error("it was built for plugin ABI {0}, but this program speaks ABI {ABI_VERSION}; rebuild it with this SDK")]
    Version(u32),
    #[error("it is of an unknown kind of plugin ({0})")]
    UnknownKind(u32),
    #[error("it is a {} plugin, but a {} plugin is needed here", .found.name(), .wanted.name())]
    WrongKind { found: PluginKind, wanted: PluginKind },
    #[error("its table has {found} bytes, but ABI {ABI_VERSION} needs {wanted}")]
    ShortTable { found: usize, wanted: usize },
    #[error("its table lacks a function")]
    MissingFunction,
    #[error("its name is {0:?}; use 1 to 32 of a-z, 0-9 and _")]
    BadName(String),
    #[error("its version is {0:?}; use 1 to 32 printable ASCII characters")]
    BadVersion(String),
}

/// Whether `name` can be a plugin's: it becomes part of a symbol and of a file name.
pub fn is_plugin_name(name: &str) -> bool {
    (1..=32).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'))
}

/// Reads and checks a plugin's header.
///
/// # Safety
/// `header` is null, or came from an [`EntryPoint`] whose library is still loaded.
pub unsafe fn identify(header: *const Header) -> Result<Identity, HandshakeError> {
    if header.is_null() {
        return Err(HandshakeError::NoTable);
    }
    // SAFETY: every version's header starts with this number.
    let abi_version = unsafe { header.cast::<u32>().read() };
    if abi_version != ABI_VERSION {
        return Err(HandshakeError::Version(abi_version));
    }
    // SAFETY: the version says that these two numbers come next.
    let (kind, found) = unsafe { ((*header).kind, (*header).table_bytes as usize) };
    let kind = PluginKind::from_raw(kind).ok_or(HandshakeError::UnknownKind(kind))?;
    if found < size_of::<Header>() {
        return Err(HandshakeError::ShortTable { found, wanted: kind.required_table_bytes() });
    }
    // SAFETY: the table holds a whole header, and the ABI says that its text is NUL-terminated.
    let (name, version) = unsafe { (text((*header).name), text((*header).version)) };
    if !is_plugin_name(&name) {
        return Err(HandshakeError::BadName(excerpt(&name)));
    }
    if !(1..=32).contains(&version.len()) || !version.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(HandshakeError::BadVersion(excerpt(&version)));
    }
    Ok(Identity { kind, name, version })
}

/// The whole handshake: checks the header and the required slots, and returns a copy of the plugin's table.
///
/// In the copy, an optional slot is `None` if the plugin left it null, or if the plugin's table ends before it. Slots
/// that `T` does not have are ignored. Nothing past `table_bytes` is read. The copy's header is unchanged, so its
/// `table_bytes` is the size of the plugin's table and not that of `T`.
///
/// # Safety
/// As for [`identify`], and the library stays loaded for good.
pub unsafe fn read_table<T: PluginTable>(header: *const Header) -> Result<(Identity, T), HandshakeError> {
    const { assert!(size_of::<T>() >= T::KIND.required_table_bytes(), "a table type must have the required slots") };
    // SAFETY: passed on from the caller.
    let (identity, table_bytes) = unsafe { check_table(header, T::KIND, T::KIND.required_table_bytes()) }?;
    // A part of a pointer is not a pointer, so only whole slots are copied.
    let shared_bytes = table_bytes.min(size_of::<T>()) / SLOT_BYTES * SLOT_BYTES;
    let mut table = MaybeUninit::<T>::zeroed();
    // SAFETY: both tables have `shared_bytes` bytes. Those include the header and the required slots, none of which is
    // null. `PluginTable` promises that every other field is an `Option` of a function, for which zero means `None`.
    unsafe {
        std::ptr::copy_nonoverlapping(header.cast::<u8>(), table.as_mut_ptr().cast::<u8>(), shared_bytes);
        Ok((identity, table.assume_init()))
    }
}

/// Checks that `header` starts a `Table` of the `wanted` kind, which is a [`Header`] followed by nothing but pointers,
/// none of them null.
///
/// This returns a reference into the plugin, so it requires every slot of `Table`. A host uses [`read_table`], which
/// also accepts a plugin that lacks optional slots.
///
/// # Safety
/// As for [`identify`], and the library stays loaded for good.
pub unsafe fn handshake<Table>(
    header: *const Header,
    wanted: PluginKind,
) -> Result<(Identity, &'static Table), HandshakeError> {
    // SAFETY: passed on from the caller.
    let (identity, _) = unsafe { check_table(header, wanted, size_of::<Table>()) }?;
    // SAFETY: version, kind and size all say that this is a `Table`, and none of its pointers is null.
    Ok((identity, unsafe { &*header.cast::<Table>() }))
}

/// Checks that a table is of the `wanted` kind and has no null slot in its first `required_bytes`. Returns its size.
///
/// # Safety
/// As for [`identify`].
unsafe fn check_table(
    header: *const Header,
    wanted: PluginKind,
    required_bytes: usize,
) -> Result<(Identity, usize), HandshakeError> {
    let too_short = |found| HandshakeError::ShortTable { found, wanted: required_bytes };
    // SAFETY: passed on from the caller.
    let identity = match unsafe { identify(header) } {
        Err(HandshakeError::ShortTable { found, .. }) => return Err(too_short(found)),
        result => result?,
    };
    if identity.kind != wanted {
        return Err(HandshakeError::WrongKind { found: identity.kind, wanted });
    }
    // SAFETY: `identify` accepted the header.
    let found = unsafe { (*header).table_bytes } as usize;
    if found < required_bytes {
        return Err(too_short(found));
    }
    let count = (required_bytes - size_of::<Header>()) / SLOT_BYTES;
    // SAFETY: the table is long enough to hold this many pointers after its header.
    let slots = unsafe { std::slice::from_raw_parts(header.add(1).cast::<usize>(), count) };
    if slots.contains(&0) {
        return Err(HandshakeError::MissingFunction);
    }
    Ok((identity, found))
}

/// Copies a C string. Null reads as empty.
///
/// # Safety
/// `pointer` is null or points to NUL-terminated bytes.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return String::new();
    }
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// A buffer of the host's, into which a plugin writes NUL-terminated UTF-8. No memory changes hands.
#[derive(Debug)]
#[repr(C)]
pub struct Message([u8; MESSAGE_BYTES]);

impl Default for Message {
    fn default() -> Self {
        Self([0; MESSAGE_BYTES])
    }
}

impl Message {
    /// Keeps as much of `text` as fits.
    pub fn set(&mut self, text: &str) {
        let length = (0..=text.len().min(MESSAGE_BYTES - 1)).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
        self.0[..length].copy_from_slice(&text.as_bytes()[..length]);
        self.0[length] = 0;
    }

    pub fn get(&self) -> String {
        let length = self.0.iter().position(|&byte| byte == 0).unwrap_or(MESSAGE_BYTES);
        String::from_utf8_lossy(&self.0[..length]).into_owned()
    }
}

/// The plugin's side of a fallible call. A panic that crossed the ABI would abort the host, so it becomes a failure.
pub fn guard(error: &mut Message, call: impl FnOnce() -> Result<(), String>) -> Code {
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| {
        let reason = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(format!("the plugin panicked: {}", reason.unwrap_or("no reason given")))
    });
    match result {
        Ok(()) => OK,
        Err(reason) => {
            error.set(&reason);
            FAILED
        }
    }
}

/// The host's side of a fallible call.
pub fn checked(call: impl FnOnce(&mut Message) -> Code) -> Result<(), String> {
    let mut error = Message::default();
    if call(&mut error) == OK { Ok(()) } else { Err(error.get()) }
}

/// For the export macros: `text` must end in its only NUL.
#[doc(hidden)]
pub const fn static_c_str(text: &'static str) -> &'static CStr {
    match CStr::from_bytes_with_nul(text.as_bytes()) {
        Ok(c_str) => c_str,
        Err(_) => panic!("a plugin's name and version must not contain a NUL"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(C)]
    struct Table {
        header: Header,
        function: usize,
    }

    fn shake(change: impl FnOnce(&mut Table)) -> Result<Identity, HandshakeError> {
        let mut table = Table { header: Header::new::<Table>(PluginKind::Policy, c"odd", c"1.0"), function: 1 };
        change(&mut table);
        // SAFETY: the table outlives the call, and the reference that it returns is dropped.
        unsafe { handshake::<Table>((&raw const table).cast(), PluginKind::Policy) }.map(|(identity, _)| identity)
    }

    #[test]
    fn the_handshake_stops_at_the_first_field_that_does_not_fit() {
        assert_eq!(shake(|_| ()).unwrap().name, "odd");
        assert_eq!(shake(|table| table.header.abi_version = 9), Err(HandshakeError::Version(9)));
        assert_eq!(shake(|table| table.header.kind = 7), Err(HandshakeError::UnknownKind(7)));
        assert!(matches!(shake(|table| table.header.kind = 1), Err(HandshakeError::WrongKind { .. })));
        assert!(matches!(shake(|table| table.header.table_bytes = 8), Err(HandshakeError::ShortTable { .. })));
        assert!(matches!(shake(|table| table.header.name = c"../x".as_ptr()), Err(HandshakeError::BadName(_))));
        assert_eq!(shake(|table| table.function = 0), Err(HandshakeError::MissingFunction));
    }

    #[test]
    fn a_panic_becomes_an_error() {
        let error = checked(|message| guard(message, || panic!("oh {}", "no"))).unwrap_err();
        assert_eq!(error, "the plugin panicked: oh no");
    }

    #[test]
    fn a_long_message_is_cut_between_characters() {
        let mut message = Message::default();
        message.set(&"é".repeat(MESSAGE_BYTES));
        assert_eq!(message.get(), "é".repeat((MESSAGE_BYTES - 1) / 2));
    }
}

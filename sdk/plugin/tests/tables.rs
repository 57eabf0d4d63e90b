//! The handshake between a host and a plugin whose tables have different lengths.

#![allow(unsafe_code)]

use std::alloc::{Layout, alloc_zeroed};
use std::ffi::{c_int, c_void};
use std::mem::offset_of;

use clawfleet_plugin::abi::{HandshakeError, Header, PluginKind, PluginTable, handshake, identify, read_table};
use clawfleet_plugin::hardware::{Driver, HardwareTable};
use clawfleet_plugin::policy::Plugin;
use clawfleet_plugin::policy::raw::PolicyTable;

const SLOT_BYTES: usize = size_of::<usize>();

/// The table of a later host, which knows two more functions.
#[repr(C)]
struct Later<Required> {
    required: Required,
    added: [Option<extern "C" fn() -> u32>; 2],
}

// SAFETY: it is the required table, followed by optional slots.
unsafe impl<Required: PluginTable> PluginTable for Later<Required> {
    const KIND: PluginKind = Required::KIND;
}

extern "C" fn seven() -> u32 {
    7
}

/// Puts `bytes` directly before memory that cannot be read, so that a read past their end kills the test.
fn before_unreadable_memory(bytes: &[u8]) -> *const Header {
    unsafe extern "C" {
        fn mprotect(address: *mut c_void, length: usize, protection: c_int) -> c_int;
    }
    const LARGEST_PAGE: usize = 64 << 10;
    const PROT_NONE: c_int = 0;
    let layout = Layout::from_size_align(2 * LARGEST_PAGE, LARGEST_PAGE).expect("a valid layout");
    // SAFETY: the allocation holds both pages and is never freed, and `bytes` fit into the first page.
    unsafe {
        let pages = alloc_zeroed(layout);
        assert!(!pages.is_null() && bytes.len() < LARGEST_PAGE);
        assert_eq!(mprotect(pages.add(LARGEST_PAGE).cast(), LARGEST_PAGE, PROT_NONE), 0);
        let start = pages.add(LARGEST_PAGE - bytes.len().next_multiple_of(SLOT_BYTES));
        start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        start.cast()
    }
}

/// A plugin's table of `table_bytes` bytes. The slots at the indexes in `nulls` are null, and the others are `seven`.
fn table(kind: PluginKind, table_bytes: usize, nulls: &[usize]) -> *const Header {
    let mut bytes = [1, kind as u32, table_bytes as u32].map(u32::to_ne_bytes).concat();
    bytes.resize(offset_of!(Header, name), 0);
    bytes.extend([c"odd", c"1.0"].iter().flat_map(|text| (text.as_ptr() as usize).to_ne_bytes()));
    let slots = (0..32).map(|index| if nulls.contains(&index) { 0 } else { seven as *const () as usize });
    bytes.extend(slots.flat_map(usize::to_ne_bytes));
    before_unreadable_memory(&bytes[..table_bytes])
}

fn required_slots<T: PluginTable>() -> usize {
    (T::KIND.required_table_bytes() - size_of::<Header>()) / SLOT_BYTES
}

/// What a later host's added functions answer, for a plugin with `extra_bytes` after its required slots.
fn added_answers<T: PluginTable>(extra_bytes: usize, nulls: &[usize]) -> Result<[Option<u32>; 2], HandshakeError> {
    let header = table(T::KIND, T::KIND.required_table_bytes() + extra_bytes, nulls);
    // SAFETY: the table is never freed.
    let (_, table) = unsafe { read_table::<Later<T>>(header) }?;
    Ok(table.added.map(|slot| slot.map(|function| function())))
}

/// Runs each check for both kinds of table.
macro_rules! for_both_kinds {
    ($(fn $name:ident<$table:ident>() $body:block)*) => {$(
        #[test]
        fn $name() {
            fn check<$table: PluginTable + 'static>() $body
            check::<HardwareTable>();
            check::<PolicyTable>();
        }
    )*};
}

for_both_kinds! {
    fn a_later_host_accepts_a_plugin_that_lacks_its_added_slots<T>() {
        assert_eq!(added_answers::<T>(0, &[]), Ok([None, None]));
        assert_eq!(added_answers::<T>(SLOT_BYTES, &[]), Ok([Some(7), None]));
        assert_eq!(added_answers::<T>(2 * SLOT_BYTES, &[]), Ok([Some(7), Some(7)]));
    }

    fn an_added_slot_may_be_null<T>() {
        assert_eq!(added_answers::<T>(2 * SLOT_BYTES, &[required_slots::<T>()]), Ok([None, Some(7)]));
    }

    fn a_slot_that_is_only_partly_in_the_table_is_absent<T>() {
        for extra_bytes in 1..SLOT_BYTES {
            assert_eq!(added_answers::<T>(extra_bytes, &[]), Ok([None, None]));
        }
    }

    fn slots_that_the_host_does_not_know_are_ignored<T>() {
        assert_eq!(added_answers::<T>(9 * SLOT_BYTES, &[required_slots::<T>() + 2]), Ok([Some(7), Some(7)]));
    }

    fn every_slot_of_abi_1_is_required<T>() {
        for index in 0..required_slots::<T>() {
            assert_eq!(added_answers::<T>(2 * SLOT_BYTES, &[index]), Err(HandshakeError::MissingFunction));
        }
        let wanted = T::KIND.required_table_bytes();
        // The shortest table here ends after `table_bytes` itself.
        for found in 12..wanted {
            // SAFETY: the table is never freed.
            let result = unsafe { read_table::<Later<T>>(table(T::KIND, found, &[])) };
            assert_eq!(result.err(), Some(HandshakeError::ShortTable { found, wanted }));
        }
    }

    fn a_header_that_is_cut_short_is_not_read_past_its_end<T>() {
        let wanted = T::KIND.required_table_bytes();
        // SAFETY: the table is never freed.
        assert_eq!(unsafe { identify(table(T::KIND, 16, &[])) }, Err(HandshakeError::ShortTable { found: 16, wanted }));
    }

    fn the_handshake_that_returns_a_reference_requires_the_whole_type<T>() {
        let (found, wanted) = (size_of::<T>(), size_of::<Later<T>>());
        // SAFETY: the table is never freed.
        let result = unsafe { handshake::<Later<T>>(table(T::KIND, found, &[]), T::KIND) };
        assert_eq!(result.err(), Some(HandshakeError::ShortTable { found, wanted }));
        // SAFETY: as above.
        assert!(unsafe { handshake::<Later<T>>(table(T::KIND, wanted, &[]), T::KIND) }.is_ok());
    }
}

/// Plugins that are out in cabinets have these sizes and offsets compiled in. They hold on amd64 and arm64 alike.
#[test]
fn the_tables_of_abi_1_never_change() {
    macro_rules! offsets {
        ($type:ty: $($field:ident),*) => { [$(offset_of!($type, $field)),*] };
    }
    assert_eq!(
        (size_of::<Header>(), offsets!(Header: abi_version, kind, table_bytes, name, version)),
        (32, [0, 4, 8, 16, 24])
    );
    assert_eq!([size_of::<PolicyTable>(), PluginKind::Policy.required_table_bytes()], [64; 2]);
    assert_eq!(offsets!(PolicyTable: param, terms, decide, settle), [32, 40, 48, 56]);
    assert_eq!([size_of::<HardwareTable>(), PluginKind::Hardware.required_table_bytes()], [112; 2]);
    let hardware = offsets!(HardwareTable: check, open, safe_off, close, describe, deadline, read, set, show, step);
    assert_eq!(hardware, [32, 40, 48, 56, 64, 72, 80, 88, 96, 104]);
}

/// The compiler makes this check: released source relies on these traits.
const _: () = {
    const fn has_released_traits<
        T: Clone + Send + Sync + Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe,
    >() {
    }
    has_released_traits::<Driver>();
    has_released_traits::<Plugin>();
};

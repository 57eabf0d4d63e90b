//! A plugin file, checked and copied into sealed memory.
//!
//! The dynamic loader trusts a file: a truncated one gives SIGBUS, one that is overwritten while mapped gives SIGSEGV,
//! and a path that was loaded before gives the old code. So the file is read once, and those same bytes are checked,
//! hashed and loaded.

#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{IntoRawFd, RawFd};
use std::path::Path;

use clawfleet_plugin::abi::{EntryPoint, SYMBOL_PREFIX};
use clawfleet_plugin::text::excerpt;
use clawfleet_protocol::bytes::Sha256Sum;
use elf::endian::AnyEndian;
use elf::{ElfBytes, ParseError, abi};
use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};

/// The largest plugin file. A Rust plugin with full debug information has about a tenth of this.
const MAX_FILE_BYTES: u64 = 128 << 20;

const MACHINES: [(u16, &str); 5] = [
    (abi::EM_X86_64, "x86_64"),
    (abi::EM_AARCH64, "aarch64"),
    (abi::EM_ARM, "arm"),
    (abi::EM_386, "x86"),
    (abi::EM_RISCV, "riscv64"),
];

#[derive(Debug)]
pub(crate) struct Image {
    pub memory: File,
    pub hash: Sha256Sum,
    pub linkage: Linkage,
}

/// What an ELF file offers and asks for.
#[derive(Debug)]
pub(crate) struct Linkage {
    /// The one exported `clawfleet_plugin_*` function.
    pub symbol: String,
    /// The shared libraries that it needs.
    #[cfg_attr(not(feature = "payout"), expect(dead_code, reason = "only a policy's libraries are restricted"))]
    pub needed: Vec<String>,
}

impl Image {
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = read_file(path).map_err(|error| format!("it cannot be read: {error}"))?;
        let linkage = examine(&bytes)?;
        let memory = seal(&bytes).map_err(|error| format!("it cannot be copied into memory: {error}"))?;
        Ok(Self { memory, hash: Sha256Sum::digest(&bytes), linkage })
    }

    /// Loads it into this process for good, which runs its constructors.
    ///
    /// # Safety
    /// The file keeps the plugin ABI's contract.
    pub unsafe fn load(self) -> Result<EntryPoint, String> {
        // The descriptor is never closed: the loader knows a library by its path, so a number that was used again
        // would give this plugin in the place of the next.
        // SAFETY: passed on from the caller.
        unsafe { load(self.memory.into_raw_fd(), &self.linkage.symbol) }
    }
}

/// Loads the library in `fd` for good, and finds its entry point.
///
/// # Safety
/// As for [`Image::load`].
pub(crate) unsafe fn load(fd: RawFd, symbol: &str) -> Result<EntryPoint, String> {
    let path = format!("/proc/self/fd/{fd}");
    let explain = |error: libloading::Error| {
        let cause = std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string);
        format!("it cannot be loaded: {}", cause.replace(&format!("{path}: "), "").replace(&path, "the plugin"))
    };
    // Every symbol is bound now, so that a missing one is an error here and not a crash in a game.
    // SAFETY: passed on from the caller.
    let library = unsafe { Library::open(Some(path.as_str()), RTLD_NOW | RTLD_LOCAL) }.map_err(explain)?;
    // SAFETY: the ABI gives a symbol of this name this type.
    let entry = *unsafe { library.get::<EntryPoint>(symbol) }.map_err(explain)?;
    std::mem::forget(library);
    Ok(entry)
}

pub(crate) fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a named pipe would otherwise wait for a writer.
    let file = File::from(rustix::fs::open(path, OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?);
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn seal(bytes: &[u8]) -> io::Result<File> {
    let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
    let mut memory = File::from(rustix::fs::memfd_create("clawfleet-plugin", flags)?);
    memory.write_all(bytes)?;
    rustix::fs::fcntl_add_seals(&memory, SealFlags::SHRINK | SealFlags::GROW | SealFlags::WRITE | SealFlags::SEAL)?;
    Ok(memory)
}

fn examine(bytes: &[u8]) -> Result<Linkage, String> {
    if !bytes.iter().zip(&abi::ELFMAGIC).all(|(found, magic)| found == magic) {
        return Err("it is not a Linux shared library (an ELF file)".to_owned());
    }
    let truncated = || format!("it is truncated or damaged ({} bytes); copy it again", bytes.len());
    let file = ElfBytes::<AnyEndian>::minimal_parse(bytes).map_err(|_| truncated())?;
    let (machine, here) = (file.ehdr.e_machine, std::env::consts::ARCH);
    let built_for = MACHINES.iter().find(|(number, _)| *number == machine).map(|(_, name)| *name);
    if built_for != Some(here) {
        let built_for = built_for.map_or_else(|| format!("ELF machine {machine}"), str::to_owned);
        return Err(format!("it was built for the {built_for} architecture, but this is {here}; build it for {here}"));
    }
    if file.ehdr.e_type != abi::ET_DYN {
        return Err("it is not a shared library; build it with -shared, or as a cdylib".to_owned());
    }
    let mut segments = file.segments().into_iter().flatten();
    if segments.any(|segment| file.segment_data(&segment).is_err()) {
        return Err(truncated());
    }
    let (mut symbols, needed) = dynamic_names(&file).map_err(|_| truncated())?;
    match symbols.len() {
        0 => Err(format!("it is not a Clawfleet plugin: it exports no function named {SYMBOL_PREFIX}<name>")),
        1 => Ok(Linkage { symbol: symbols.remove(0), needed }),
        _ => Err(format!("it exports several plugins ({}); a file holds one", excerpt(&symbols.join(", ")))),
    }
}

/// The exported plugin symbols, and the needed libraries.
fn dynamic_names(file: &ElfBytes<AnyEndian>) -> Result<(Vec<String>, Vec<String>), ParseError> {
    let Some((symbols, strings)) = file.dynamic_symbol_table()? else { return Ok(Default::default()) };
    let text = |offset: u64| strings.get(offset as usize).map(str::to_owned);
    let defined = symbols.iter().filter(|symbol| !symbol.is_undefined() && symbol.st_symtype() == abi::STT_FUNC);
    let mut exported = defined.map(|symbol| text(symbol.st_name.into())).collect::<Result<Vec<_>, _>>()?;
    exported.retain(|name| name.starts_with(SYMBOL_PREFIX));
    let needed = file.dynamic()?.into_iter().flatten().filter(|entry| entry.d_tag == abi::DT_NEEDED);
    Ok((exported, needed.map(|entry| text(entry.d_val())).collect::<Result<_, _>>()?))
}

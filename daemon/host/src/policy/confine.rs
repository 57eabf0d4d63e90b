//! Shuts the child in, before any of a plugin's code runs.
//!
//! It uses seccomp, which far more kernels have than Landlock. A seccomp filter cannot read a path, yet the dynamic
//! loader has to open the plugin, and runs the plugin's constructors before it returns. So no `open` is ever let
//! through: while loading, the filter skips the call and makes it return 0, and descriptor 0 is the plugin's image.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::fd::RawFd;

use rustix::process::{Resource, Rlimit, Signal, setrlimit};

/// What a plugin may map, beyond the program itself and the plugin's file.
pub(super) const MEMORY_BYTES: u64 = 64 << 20;
/// Where the parent puts the plugin's image.
pub(super) const IMAGE_FD: RawFd = 0;

/// Gives up what was inherited from the parent, and returns the socket to it.
pub(super) fn detach(parent: u32) -> io::Result<File> {
    rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
    if std::os::unix::process::parent_id() != parent {
        return Err(io::Error::other("the parent has gone already"));
    }
    let open: Vec<RawFd> =
        std::fs::read_dir("/proc/self/fd")?.flatten().filter_map(|fd| fd.file_name().to_str()?.parse().ok()).collect();
    // SAFETY: this runs first in `main`, so nothing in this process owns a descriptor or handles a signal, and the
    // scheduler's argument is plain data.
    unsafe {
        for fd in open.into_iter().filter(|fd| *fd > libc::STDERR_FILENO) {
            libc::close(fd);
        }
        // Ctrl-C and systemd signal the whole group, but the parent may still have a game to settle.
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1] {
            libc::signal(signal, libc::SIG_IGN);
        }
        libc::sched_setscheduler(0, libc::SCHED_OTHER, &std::mem::zeroed());
    }
    // These two only help whoever reads `ps`, and the kernel's choice of a victim when memory runs out.
    let _ = rustix::thread::set_name(c"claw-policy");
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    // What a plugin prints must not pass for an answer, so standard output joins standard error in /dev/null.
    let socket = File::from(rustix::io::dup(rustix::stdio::stdout())?);
    rustix::stdio::dup2_stdout(rustix::stdio::stderr())?;
    Ok(socket)
}

/// A child that is shut in far enough to load a plugin.
#[derive(Debug)]
pub(super) struct Confinement {
    memory: io::Result<()>,
    calls: Result<(), String>,
}

impl Confinement {
    pub fn for_loading() -> Self {
        Self { memory: cap_memory(), calls: filter::for_loading() }
    }

    /// Takes away what only the loader needed. Returns what the kernel could not do, if anything.
    pub fn tighten(self) -> Option<String> {
        let calls = self.calls.and_then(|()| filter::for_running()).err();
        let calls = calls.map(|why| format!("no seccomp filter keeps it from files and the network ({why})"));
        let memory = self.memory.err().map(|why| format!("its memory is not capped ({why})"));
        calls.into_iter().chain(memory).reduce(|calls, memory| format!("{calls}, and {memory}"))
    }
}

fn cap_memory() -> io::Result<()> {
    let limit = |resource, most| setrlimit(resource, Rlimit { current: Some(most), maximum: Some(most) });
    // The offset is shared with the parent, and the loader reads from wherever it is.
    rustix::fs::seek(rustix::stdio::stdin(), rustix::fs::SeekFrom::Start(0))?;
    // A crash in every game must not fill the card with core dumps. Only a limit of 1 also stops those that go to a
    // pipe, as they do under systemd-coredump.
    limit(Resource::Core, 1).or_else(|_| limit(Resource::Core, 0))?;
    let status = std::fs::read_to_string("/proc/self/status")?;
    let mapped = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB")?.trim().parse().ok());
    let mapped_kib: u64 = mapped.ok_or_else(|| io::Error::other("the kernel does not give the process's size"))?;
    let most = (mapped_kib << 10) + rustix::fs::fstat(rustix::stdio::stdin())?.st_size as u64 + MEMORY_BYTES;
    limit(Resource::As, most)?;
    // An emulator accepts the limit and ignores it.
    if rustix::process::getrlimit(Resource::As).current != Some(most) {
        return Err(io::Error::other("the limit was ignored"));
    }
    Ok(())
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod filter {
    use std::collections::BTreeMap;
    use std::error::Error;

    use libc::c_long;
    use seccompiler::SeccompAction::{self, Allow, Errno, KillProcess};
    use seccompiler::{BpfProgram, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule};

    /// Memory, time, the descriptors that are already open, and what a panic or an abort does.
    const RUNNING: &[c_long] = &[
        libc::SYS_brk,
        libc::SYS_clock_gettime,
        libc::SYS_clock_nanosleep,
        libc::SYS_close,
        libc::SYS_exit,
        libc::SYS_exit_group,
        libc::SYS_futex,
        libc::SYS_getpid,
        libc::SYS_getrandom,
        libc::SYS_gettid,
        libc::SYS_madvise,
        libc::SYS_mmap,
        libc::SYS_mprotect,
        libc::SYS_mremap,
        libc::SYS_munmap,
        libc::SYS_read,
        libc::SYS_restart_syscall,
        libc::SYS_rt_sigaction,
        libc::SYS_rt_sigprocmask,
        libc::SYS_rt_sigreturn,
        libc::SYS_sched_yield,
        libc::SYS_sigaltstack,
        libc::SYS_write,
        libc::SYS_writev,
    ];
    /// The loader needs these to work. Later they fail, which `printf` takes in its stride.
    const STAT: &[c_long] = &[libc::SYS_fstat, libc::SYS_newfstatat];
    /// The rest of what the loader needs, and the call that adds a filter.
    const LOADING: &[c_long] = &[libc::SYS_openat, libc::SYS_pread64, libc::SYS_seccomp];

    type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

    pub fn for_loading() -> Result<(), String> {
        let apply_all = || {
            apply(always(&[libc::SYS_openat]), Errno(super::IMAGE_FD as u32), Allow)?;
            apply(always(&[libc::SYS_ioctl]), Errno(libc::ENOTTY as u32), Allow)?;
            let mut allowed = always(&[RUNNING, STAT, LOADING, &[libc::SYS_ioctl]].concat());
            // `abort` signals its own process. No other `prctl` is allowed, or it could outlive its parent.
            allowed.insert(libc::SYS_tgkill, first_argument_is(std::process::id())?);
            allowed.insert(libc::SYS_prctl, first_argument_is(libc::PR_SET_NO_NEW_PRIVS as u32)?);
            apply(allowed, Allow, KillProcess)
        };
        apply_all().map_err(|error| error.to_string())
    }

    pub fn for_running() -> Result<(), String> {
        apply(always(STAT), Errno(libc::EPERM as u32), Allow)
            .and_then(|()| apply(always(LOADING), KillProcess, Allow))
            .map_err(|error| error.to_string())
    }

    fn always(calls: &[c_long]) -> Rules {
        calls.iter().map(|call| (*call, Vec::new())).collect()
    }

    fn first_argument_is(value: u32) -> Result<Vec<SeccompRule>, Box<dyn Error>> {
        let condition = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, value.into())?;
        Ok(vec![SeccompRule::new(vec![condition])?])
    }

    /// Filters stack, and the strictest answer wins.
    fn apply(rules: Rules, listed: SeccompAction, others: SeccompAction) -> Result<(), Box<dyn Error>> {
        let filter = SeccompFilter::new(rules, others, listed, std::env::consts::ARCH.try_into()?)?;
        Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
    }
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod filter {
    pub fn for_loading() -> Result<(), String> {
        Err(format!("there is none for {}", std::env::consts::ARCH))
    }

    pub use for_loading as for_running;
}

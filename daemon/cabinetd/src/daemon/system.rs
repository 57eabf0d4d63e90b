//! The kernel's clocks, waiting on them, the allocator, and the control thread's priority.

#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::time::Duration;

use clawfleet_plugin::time::Uptime;
use clawfleet_protocol::entry::Stamp;
use rustix::mm::{MlockAllFlags, mlockall};

/// Above every ordinary thread, and below the kernel's interrupt threads (50), which deliver our edges.
const PRIORITY: i32 = 40;

/// This and [`poll`] go through the C library, where the soak test's clock can take their place.
fn read_clock(clock: libc::clockid_t) -> libc::timespec {
    let mut time = libc::timespec::default();
    // SAFETY: `time` outlives the call, which cannot fail for the clocks that are read here.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time
}

pub fn uptime() -> Uptime {
    let time = read_clock(libc::CLOCK_MONOTONIC);
    Uptime::from_nanos(time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64)
}

/// Waits until one of these is readable, the time runs out or a signal comes, and says which are.
pub fn poll<const N: usize>(fds: [Option<BorrowedFd<'_>>; N], timeout: Option<Duration>) -> [bool; N] {
    let watch = |fd: Option<BorrowedFd<'_>>| fd.map_or(-1, |fd| fd.as_raw_fd());
    let mut fds = fds.map(|fd| libc::pollfd { fd: watch(fd), events: libc::POLLIN, revents: 0 });
    let timeout = timeout.and_then(|timeout| {
        let mut time = libc::timespec::default();
        (time.tv_sec, time.tv_nsec) = (timeout.as_secs().try_into().ok()?, timeout.subsec_nanos() as _);
        Some(time)
    });
    let timeout = timeout.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: `fds` has `N` elements, and it and the timeout outlive the call.
    unsafe { libc::ppoll(fds.as_mut_ptr(), N as libc::nfds_t, timeout, std::ptr::null()) };
    fds.map(|fd| fd.revents != 0)
}

/// The stamp for something that happened at `at`.
pub fn stamp(at: Uptime) -> Stamp {
    let wall = read_clock(libc::CLOCK_REALTIME);
    let time_ms = wall.tv_sec * 1000 + wall.tv_nsec / 1_000_000 - uptime().since(at).as_millis() as i64;
    Stamp { uptime_ms: at.as_millis(), time_ms, synced: is_clock_synced() }
}

pub fn now() -> Stamp {
    stamp(uptime())
}

/// Whether an NTP client has told the kernel that the wall clock is right.
pub fn is_clock_synced() -> bool {
    // SAFETY: `timex` is plain numbers, and with `modes` zero the call only fills it in.
    let state = unsafe { libc::adjtimex(&mut std::mem::zeroed()) };
    state >= 0 && state != libc::TIME_ERROR
}

/// Has large buffers given back to the kernel when they are freed. Left alone, glibc raises this threshold to the
/// largest that it has seen, and then each thread keeps twice that for good.
pub fn give_memory_back() {
    // SAFETY: it only sets a number.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 64 << 10)
    };
}

/// Lets the calling thread run ahead of ordinary ones, and keeps its code from being paged out to the SD card.
pub fn become_real_time() -> io::Result<()> {
    // Locking is a refinement, and is refused under the usual limit on locked memory.
    let _ = mlockall(MlockAllFlags::CURRENT | MlockAllFlags::ONFAULT);
    let param = libc::sched_param { sched_priority: PRIORITY };
    // SAFETY: `param` outlives the call. On Linux, pid 0 is the calling thread alone.
    let result = unsafe { libc::sched_setscheduler(0, libc::SCHED_FIFO | libc::SCHED_RESET_ON_FORK, &param) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Undoes what a program that takes this one's place should not inherit. The signals that stop it, which nobody
/// is listening for any more, end the process again.
pub fn become_ordinary() {
    let param = libc::sched_param { sched_priority: 0 };
    // SAFETY: `param` outlives the call, and the default action of a signal runs none of our code.
    unsafe {
        libc::sched_setscheduler(0, libc::SCHED_OTHER | libc::SCHED_RESET_ON_FORK, &param);
        for signal in [libc::SIGTERM, libc::SIGINT, libc::SIGUSR1] {
            libc::signal(signal, libc::SIG_DFL);
        }
    }
}

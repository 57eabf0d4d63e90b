//! What the kernel says that a process and its children take.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

fn listing(folder: String) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn threads(pid: u32) -> Vec<PathBuf> {
    listing(format!("/proc/{pid}/task"))
}

/// A thread may end at any moment.
fn of_each_thread(pid: u32, file: &str) -> Vec<String> {
    threads(pid).into_iter().filter_map(|thread| fs::read_to_string(thread.join(file)).ok()).collect()
}

/// The process, and all below it.
pub fn family(pid: u32) -> Vec<u32> {
    let children = of_each_thread(pid, "children").concat();
    [pid].into_iter().chain(children.split_whitespace().flat_map(|child| family(child.parse().unwrap()))).collect()
}

pub fn pss_mib(pid: u32) -> f64 {
    let pss_kib = |pid| {
        let rollup = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap();
        let line = rollup.lines().find_map(|line| line.strip_prefix("Pss:")).unwrap();
        line.trim_end_matches("kB").trim().parse::<f64>().unwrap()
    };
    family(pid).into_iter().map(pss_kib).sum::<f64>() / 1024.0
}

pub fn descriptors(pid: u32) -> usize {
    family(pid).into_iter().map(|pid| listing(format!("/proc/{pid}/fd")).len()).sum()
}

/// The processor time of its living threads, and how often they have been put on a core.
pub fn work(pid: u32) -> (Duration, u64) {
    let stats: Vec<_> = family(pid).into_iter().flat_map(|pid| of_each_thread(pid, "schedstat")).collect();
    let sum =
        |field| stats.iter().map(|stat| stat.split_whitespace().nth(field).unwrap().parse::<u64>().unwrap()).sum();
    (Duration::from_nanos(sum(0)), sum(2))
}

/// Whether the thread of this name is stuck in the kernel, as it is in a write that hangs.
pub fn is_stuck(pid: u32, thread: &str) -> bool {
    of_each_thread(pid, "stat").iter().any(|stat| stat.contains(&format!("({thread}) D ")))
}

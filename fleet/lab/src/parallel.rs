//! Work spread over all cores.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Does each job, and gives the results in the jobs' order, however many cores there are. After an error no further job
/// is begun.
pub fn on_all_cores<J: Sync, R: Send>(
    jobs: &[J],
    work: impl Fn(&J) -> Result<R, String> + Sync,
) -> Result<Vec<R>, String> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        let done = numbers.map_while(|number| Some((number, work(jobs.get(number)?))));
        done.inspect(|(_, result)| {
            if result.is_err() {
                next.store(jobs.len(), Ordering::Relaxed);
            }
        })
        .collect::<Vec<_>>()
    };
    let cores = thread::available_parallelism().map_or(1, usize::from).min(jobs.len());
    let mut results: Vec<_> = thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    results.sort_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}

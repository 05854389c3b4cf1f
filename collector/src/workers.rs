//! Shares work among threads, and takes the results in order.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

enum News<R> {
    Progress(u64),
    Done(usize, std::thread::Result<R>),
}

/// Gives `take` the result of `work` on each item, in the order of the items, until one fails.
///
/// Each thread has an `S` to keep things in, and a way to tell `progress`. That and `take` run on the caller's
/// thread. They may unwind, which stops the work when it next tells of progress.
pub fn in_order<T: Sync, S: Default, R: Send, E: Send>(
    items: &[T],
    most_threads: usize,
    progress: &mut dyn FnMut(u64),
    work: impl Fn(&T, &mut S, &mut dyn FnMut(u64)) -> Result<R, E> + Sync,
    mut take: impl FnMut(R),
) -> Result<(), E> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let (threads, next) = (cores.min(most_threads).min(items.len()), AtomicUsize::new(0));
    let serve = |sender: mpsc::SyncSender<News<Result<R, E>>>| {
        let mut kept = S::default();
        let mut tell =
            |amount| sender.send(News::Progress(amount)).unwrap_or_else(|_| resume_unwind(Box::new(())));
        while let number = next.fetch_add(1, Ordering::Relaxed)
            && let Some(item) = items.get(number)
            && let result = catch_unwind(AssertUnwindSafe(|| work(item, &mut kept, &mut tell)))
            && sender.send(News::Done(number, result)).is_ok()
        {}
    };
    std::thread::scope(|scope| {
        let (sender, receiver) = mpsc::sync_channel(4 * most_threads);
        let start = |sender| std::thread::Builder::new().spawn_scoped(scope, move || serve(sender)).ok();
        if threads < 2 || vec![sender; threads].into_iter().map_while(start).count() == 0 {
            let mut kept = S::default();
            return items.iter().try_for_each(|item| work(item, &mut kept, progress).map(&mut take));
        }
        let (mut taken, mut early) = (0, BTreeMap::new());
        for news in receiver {
            match news {
                News::Progress(amount) => progress(amount),
                News::Done(number, Ok(result)) => _ = early.insert(number, result?),
                News::Done(_, Err(panic)) => resume_unwind(panic),
            }
            while let Some(result) = early.remove(&taken) {
                take(result);
                taken += 1;
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_come_in_order_and_all_progress_is_told() {
        let items: Vec<u64> = (0..500).collect();
        for most_threads in [1, 8] {
            let (mut told, mut results) = (0, Vec::new());
            let work = |item: &u64, _: &mut (), tell: &mut dyn FnMut(u64)| {
                tell(*item);
                Ok::<_, ()>(*item)
            };
            in_order(&items, most_threads, &mut |more| told += more, work, |item| results.push(item))
                .unwrap();
            assert_eq!((told, &results), (items.iter().sum(), &items));
        }
    }

    #[test]
    fn a_failure_or_an_unwinding_stops_endless_work() {
        let work = |fails: &bool, _: &mut (), tell: &mut dyn FnMut(u64)| match fails {
            true => Err::<(), _>("failed"),
            false => loop {
                tell(1)
            },
        };
        assert_eq!(in_order(&[true, false], 2, &mut |_| {}, work, drop), Err("failed"));
        let cancelled = || in_order(&[false, false], 2, &mut |_| resume_unwind(Box::new(7)), work, drop);
        assert_eq!(catch_unwind(cancelled).unwrap_err().downcast_ref(), Some(&7));
    }
}

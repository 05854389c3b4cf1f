//! Follows the threads of a driver that runs kernels on a CPU, and lets no code of ours run on them.

use super::probe::Probe;
use super::{ABILITIES, Launch};
use crate::os::manners::Unnoticed;
use crate::recorder::Writer;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

#[derive(Default)]
pub struct Crew {
    /// Each gets its probe with the first launch.
    threads: BTreeMap<u32, Option<Arc<Probe>>>,
    /// The launches that are running. Only one that has been alone so far has probes.
    running: Vec<(Arc<Launch>, Vec<Arc<Probe>>)>,
}

/// The process's threads, but for our own.
pub fn threads() -> BTreeSet<u32> {
    let _unnoticed = Unnoticed::new();
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    tasks
        .filter(|task| std::fs::read(task.path().join("comm")).is_ok_and(|name| name != b"offscope\n"))
        .filter_map(|task| task.file_name().to_str()?.parse().ok())
        .collect()
}

impl Crew {
    pub fn enlist(&mut self, threads: impl Iterator<Item = u32>) {
        threads.for_each(|thread| _ = self.threads.entry(thread).or_default());
    }

    /// Opens what takes too long to open within a kernel's time.
    pub fn prepare(&mut self, launch: &Launch) {
        for (thread, probe) in &mut self.threads {
            probe.get_or_insert_with(|| new_probe(*thread)).prepare(launch);
        }
    }

    /// The launch begins to run on all the threads, and on the calling one.
    pub fn begin(&mut self, writer: &mut Writer, launch: &Arc<Launch>) {
        let mut probes = Vec::new();
        if self.running.is_empty() {
            probes.extend(self.threads.values().flatten().cloned());
            probes.extend((!self.threads.contains_key(&writer.thread)).then(|| new_probe(writer.thread)));
            let since = writer.now();
            probes.iter().for_each(|probe| probe.work_on(writer, launch, since));
        } else {
            super::tell("kernels that ran at the same time shared their threads, and have no counters or samples for it".into());
            launch.add(None);
            for (other, probes) in &mut self.running {
                probes.drain(..).for_each(|probe| probe.dismiss(writer, other));
                other.add(None);
            }
        }
        self.running.push((launch.clone(), probes));
    }

    pub fn end(&mut self, writer: &mut Writer, launch: &Arc<Launch>) {
        let ended = self.running.extract_if(.., |(other, _)| Arc::ptr_eq(other, launch));
        ended.flat_map(|(_, probes)| probes).for_each(|probe| probe.dismiss(writer, launch));
    }
}

fn new_probe(thread: u32) -> Arc<Probe> {
    Probe::new(thread, ABILITIES.get().and_then(OnceLock::get).is_some_and(|found| found.can_sample))
}

//! One process's definitions, by id.

use crate::report::units::count;
use offscope_trace::compiled::Facts;
use offscope_trace::definition::{Definition, Device, Module, Notice, Process, Site, Unseen};
use offscope_trace::folder::Stem;
use offscope_trace::limits::{self, Exceeded};
use offscope_trace::phases::RangeId;
use offscope_trace::units::{DeviceId, ModuleId, NameId, SiteId};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Default)]
pub struct Catalog {
    pub process: Process,
    pub sites: FxHashMap<SiteId, Site>,
    pub modules: FxHashMap<ModuleId, Module>,
    /// Each device once, under the id of the runtime that knows it best.
    pub devices: BTreeMap<DeviceId, Device>,
    pub identities: FxHashMap<DeviceId, String>,
    pub notices: Vec<Notice>,
    pub is_sampled: bool,
    pub has_phases: bool,
    /// Each with the one around it.
    pub ranges: FxHashMap<RangeId, (RangeId, String)>,
    names: FxHashMap<NameId, String>,
    compiled: FxHashMap<NameId, Vec<Facts>>,
    aliases: BTreeMap<DeviceId, DeviceId>,
}

impl Catalog {
    /// The file's name tells of the process, where its own definition is lost.
    pub fn new(definitions: Vec<Definition>, stem: Option<Stem>) -> Result<Self, Exceeded> {
        let named =
            |Stem { rank, host, pid }| Process { pid, host: host.to_owned(), rank, ..Process::default() };
        let mut catalog = Self { process: stem.map(named).unwrap_or_default(), ..Self::default() };
        let mut buffers = Vec::new();
        for definition in definitions {
            match definition {
                Definition::Process(process) => catalog.process = process,
                Definition::Name(id, text) => drop(catalog.names.insert(id, text)),
                Definition::NamedAfter(id, site) => buffers.push((id, site)),
                Definition::Module(id, module) => drop(catalog.modules.insert(id, module)),
                Definition::Site(id, site) => drop(catalog.sites.insert(id, site)),
                Definition::Device(id, device) => drop(catalog.devices.insert(id, device)),
                Definition::SameDevice(alias, id) => _ = catalog.aliases.entry(alias).or_insert(id),
                Definition::Compiled(id, facts) => catalog.compiled.entry(id).or_default().push(*facts),
                Definition::Identity(id, identity) => drop(catalog.identities.insert(id, identity)),
                Definition::Notice(notice) => catalog.notices.push(notice),
                Definition::Sampled => catalog.is_sampled = true,
                Definition::Phases => catalog.has_phases = true,
                Definition::Range(id, around, name) => drop(catalog.ranges.insert(id, (around, name))),
                Definition::End(_) => {}
            }
        }
        catalog.process.job.check()?;
        catalog.check_ranges()?;
        catalog.tell_of_cut_names();
        catalog.devices.retain(|id, _| !catalog.aliases.contains_key(id));
        catalog.names.extend(crate::buffers::names(&catalog, buffers));
        Ok(catalog)
    }

    /// Ranges that lie within each other are too deep as well.
    fn check_ranges(&self) -> Result<(), Exceeded> {
        let outwards =
            |range| std::iter::successors(Some(range), |(around, _): &&(_, _)| self.ranges.get(around));
        let is_too_deep = |range| outwards(range).nth(limits::RANGE_DEPTH as usize).is_some();
        if self.ranges.values().any(is_too_deep) { Err(Exceeded::RangeDepth) } else { Ok(()) }
    }

    /// The shim cuts at the limit, or at the end of the last character before it.
    fn tell_of_cut_names(&mut self) {
        let sources = self.sites.values().filter_map(|site| site.source.as_ref());
        let mut names =
            self.names.values().chain(sources.flat_map(|source| [&source.file, &source.function]));
        let has_cut_name = names.any(|name| name.len() >= limits::NAME_BYTES && name.ends_with('…'));
        let mut has_cut_range = false;
        for (_, name) in self.ranges.values_mut().filter(|(_, name)| name.len() >= limits::RANGE_NAME_BYTES) {
            name.push('…');
            has_cut_range = true;
        }
        for (is_cut, what, bytes) in [
            (has_cut_name, "names", limits::NAME_BYTES),
            (has_cut_range, "names of ranges", limits::RANGE_NAME_BYTES),
        ] {
            let text = format!(
                "{what} are cut at {} bytes, and those that then agree are counted as one",
                count(bytes as u64)
            );
            self.notices.extend(is_cut.then_some(Notice { text, unseen: Unseen::Nothing }));
        }
    }

    pub fn name(&self, id: NameId) -> Option<&str> {
        self.names.get(&id).map(String::as_str)
    }

    /// What each loaded image says of the kernel with this symbol.
    pub fn compiled(&self, kernel: NameId) -> &[Facts] {
        self.compiled.get(&kernel).map_or(&[], Vec::as_slice)
    }

    pub fn names(&self) -> impl Iterator<Item = (NameId, &str)> {
        self.names.iter().map(|(id, text)| (*id, text.as_str()))
    }

    /// The one id of a device that several runtimes number.
    #[inline]
    pub fn device(&self, id: DeviceId) -> DeviceId {
        self.aliases.get(&id).copied().unwrap_or(id)
    }
}

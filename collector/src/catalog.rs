//! One process's definitions, by id.

use offscope_trace::compiled::Facts;
use offscope_trace::definition::{Definition, Device, Module, Notice, Process, Site};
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
    pub has_buffers: bool,
    names: FxHashMap<NameId, String>,
    compiled: FxHashMap<NameId, Vec<Facts>>,
    aliases: Vec<(DeviceId, DeviceId)>,
}

impl Catalog {
    pub fn new(definitions: Vec<Definition>) -> Self {
        let mut catalog = Self::default();
        let mut buffers = Vec::new();
        for definition in definitions {
            match definition {
                Definition::Process(process) => catalog.process = process,
                Definition::Name(id, text) => drop(catalog.names.insert(id, text)),
                Definition::NamedAfter(id, site) => buffers.push((id, site)),
                Definition::Module(id, module) => drop(catalog.modules.insert(id, module)),
                Definition::Site(id, site) => drop(catalog.sites.insert(id, site)),
                Definition::Device(id, device) => drop(catalog.devices.insert(id, device)),
                Definition::SameDevice(alias, id) => catalog.aliases.push((alias, id)),
                Definition::Compiled(id, facts) => catalog.compiled.entry(id).or_default().push(*facts),
                Definition::Identity(id, identity) => drop(catalog.identities.insert(id, identity)),
                Definition::Notice(notice) => catalog.notices.push(notice),
                Definition::Sampled => catalog.is_sampled = true,
                Definition::Phases => catalog.has_phases = true,
                Definition::Range(id, around, name) => drop(catalog.ranges.insert(id, (around, name))),
                Definition::End(_) => {}
            }
        }
        catalog.devices.retain(|id, _| catalog.aliases.iter().all(|(alias, _)| alias != id));
        catalog.has_buffers = !buffers.is_empty();
        catalog.names.extend(crate::buffers::names(&catalog, buffers));
        catalog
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
        self.aliases.iter().find(|(alias, _)| *alias == id).map_or(id, |(_, id)| *id)
    }
}

//! How much of each device's memory each variable takes, and for how long.

use super::Operation;
use crate::api::Api;
use crate::catalog::Catalog;
use crate::sources::stem;
use offscope_trace::event::Memory;
use offscope_trace::units::{Bytes, DeviceId, NameId, Nanos, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// A variable on a device. Data that has no name is told by the site that allocates it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct User(u32);

/// What happens to some data, under any of its names.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Habits {
    pub is_sent: bool,
    pub host_changes: bool,
    /// The host has fetched something new.
    pub device_changes: bool,
    /// The number of ranges of memory that have gone by the name.
    pub blocks: u64,
}

impl std::ops::BitOrAssign for Habits {
    fn bitor_assign(&mut self, other: Self) {
        self.is_sent |= other.is_sent;
        self.host_changes |= other.host_changes;
        self.device_changes |= other.device_changes;
        self.blocks = self.blocks.max(other.blocks);
    }
}

/// The bytes in use, and the most that have been within the selected time.
#[derive(Clone, Copy, Default)]
pub struct Level {
    now: Bytes,
    pub peak: Bytes,
}

pub struct Row {
    /// The first.
    pub allocation: Operation,
    pub allocations: u64,
    pub level: Level,
    /// The lengths of its lives, but for those that have no end.
    pub present: Nanos,
    /// The number of those, and the sum of their starts.
    pub open: (u64, u128),
    pub most_references: Option<u32>,
    pub references_left: u64,
    pub habits: Habits,
    device: usize,
}

pub struct Usage {
    pub rows: Vec<Row>,
    pub devices: Vec<(DeviceId, Level)>,
    users: FxHashMap<(DeviceId, NameId, SiteId), User>,
    /// For each name, the first that differs from it only in its subscripts.
    stems: FxHashMap<NameId, NameId>,
    openmp_sites: FxHashSet<SiteId>,
    window: Range<Nanos>,
    has_begun: bool,
}

impl Usage {
    pub fn new(catalog: &Catalog, window: Range<Nanos>) -> Self {
        let mut names: Vec<_> = catalog.names().collect();
        names.sort_unstable();
        let mut firsts = FxHashMap::default();
        let stems =
            names.into_iter().map(|(id, name)| (id, *firsts.entry(stem(name)).or_insert(id))).collect();
        let openmp_sites =
            Api::all(catalog).filter(|(_, api)| *api == Api::OpenMpRoutine).map(|(site, _)| site).collect();
        let (rows, devices, users) = Default::default();
        Self { rows, devices, users, stems, openmp_sites, window, has_begun: false }
    }

    /// Whether a site calls one of OpenMP's routines.
    pub fn is_openmp(&self, site: SiteId) -> bool {
        self.openmp_sites.contains(&site)
    }

    pub fn habits(&self, device: DeviceId, variable: NameId, site: SiteId) -> Option<Habits> {
        self.users.get(&self.key(device, variable, site)).map(|user| self.rows[user.0 as usize].habits)
    }

    #[inline]
    pub fn allocate(&mut self, allocation: &Operation, memory: Memory) -> User {
        let key = self.key(allocation.device, allocation.variable, allocation.site);
        let user = self.users.get(&key).copied().unwrap_or_else(|| self.add(key, allocation));
        if memory != Memory::Pinned {
            self.pass(allocation.start);
            let row = &mut self.rows[user.0 as usize];
            row.allocations += u64::from(allocation.is_selected);
            for level in [&mut row.level, &mut self.devices[row.device].1] {
                level.now += allocation.bytes;
                if self.window.contains(&allocation.start) {
                    level.peak = level.peak.max(level.now);
                }
            }
        }
        user
    }

    #[inline]
    pub fn free(
        &mut self,
        user: User,
        allocation: &Operation,
        memory: Memory,
        at: Option<Nanos>,
        references: Option<u32>,
    ) {
        if memory == Memory::Pinned {
            return;
        }
        self.pass(at.unwrap_or(Nanos(u64::MAX)));
        let (row, Range { start, end }) = (&mut self.rows[user.0 as usize], self.window.clone());
        let born = allocation.start.clamp(start, end);
        match at {
            Some(at) => row.present += at.clamp(start, end) - born,
            None if born < end => {
                row.open = (row.open.0 + 1, row.open.1 + u128::from(born.0));
                row.references_left += u64::from(references.unwrap_or(0));
            }
            None => {}
        }
        for level in [&mut row.level, &mut self.devices[row.device].1] {
            level.now = level.now - allocation.bytes;
        }
    }

    #[inline]
    pub fn hold(&mut self, user: User, references: u32) {
        let most = &mut self.rows[user.0 as usize].most_references;
        *most = Some(references).max(*most);
    }

    /// Takes in the habits of one more block.
    pub fn learn(&mut self, user: User, habits: Habits) {
        let known = &mut self.rows[user.0 as usize].habits;
        *known |= habits;
        known.blocks += 1;
    }

    #[inline]
    fn key(&self, device: DeviceId, variable: NameId, site: SiteId) -> (DeviceId, NameId, SiteId) {
        self.stems.get(&variable).map_or((device, NameId::NONE, site), |stem| (device, *stem, SiteId::NONE))
    }

    /// What is present when the selected time begins counts towards its peak.
    #[inline]
    fn pass(&mut self, moment: Nanos) {
        if !self.has_begun && moment >= self.window.start {
            self.has_begun = true;
            let levels = self
                .rows
                .iter_mut()
                .map(|row| &mut row.level)
                .chain(self.devices.iter_mut().map(|(_, level)| level));
            levels.for_each(|level| level.peak = level.now);
        }
    }

    #[cold]
    fn add(&mut self, key: (DeviceId, NameId, SiteId), allocation: &Operation) -> User {
        let device = self.devices.iter().position(|(id, _)| *id == key.0).unwrap_or_else(|| {
            self.devices.push((key.0, Level::default()));
            self.devices.len() - 1
        });
        let (allocations, level, present, open, most_references, references_left, habits) =
            Default::default();
        let allocation = *allocation;
        self.rows.push(Row {
            allocation,
            allocations,
            level,
            present,
            open,
            most_references,
            references_left,
            habits,
            device,
        });
        *self.users.entry(key).or_insert(User(self.rows.len() as u32 - 1))
    }
}

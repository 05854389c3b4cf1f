//! The calls that a thread has in progress, and the events that they yield.

use super::abi::{self, Arrays, map};
use super::clauses::{Clause, Clauses};
use super::sites::{Known, Sites};
use super::{devices, ompt, pending};
use crate::contents::{self, Access, Reading};
use crate::recorder::{self, Writer};
use crate::scope::{Scope, Step};
use offscope_trace::definition::Unseen;
use offscope_trace::event::{
    Allocation, Direction, Event, Expects, Extent, Geometry, Kernel, Kind, Lane, MapType, Mapping, Memory,
    Startup, Timing, Transfer,
};
use offscope_trace::units::{Bytes, DeviceId, Digest, NameId, Nanos, SiteId};

/// The C library gives fresh pages to every allocation of this size.
const FRESH_FROM: usize = 32 << 20;

/// What began a call, and so what will end it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Opener {
    #[default]
    Construct,
    Routine,
    /// OMPT announced a region that did not come through our functions.
    Region,
    /// An operation outside any call, as on a helper thread.
    Operation,
}

#[derive(Default)]
pub struct Call {
    pub scope: Scope,
    pub opener: Opener,
    /// As the program asks: zero leaves the choice to the runtime.
    pub teams: u32,
    pub threads: u32,
    /// Whether the clauses may be strided sections.
    pub is_update: bool,
    /// How the construct holds its data: one of the bits of `MapType` for that, or none.
    pub hold: u16,
    /// The clauses for which memory has been allocated or freed.
    changed: usize,
    /// The runtime has written a pointer into data on the device.
    attached: bool,
    /// The device address of its latest allocation.
    allocated: usize,
    reading: Option<Reading>,
    start: Nanos,
    kernel: NameId,
    launched: bool,
    loaded_image: bool,
    operation_start: Nanos,
    /// The buffer in which the runtime packs `firstprivate` variables.
    pack: usize,
    clauses: Clauses,
}

/// An operation on data, as OMPT describes it.
#[derive(Clone, Copy)]
pub struct DataOperation {
    pub action: Action,
    pub source: (DeviceId, usize),
    pub destination: (DeviceId, usize),
    pub bytes: usize,
}

impl DataOperation {
    /// The direction of a copy, and its peer.
    #[inline(always)]
    fn way(&self) -> (Direction, DeviceId) {
        match self.destination.0 {
            _ if self.action == Action::Send => (Direction::ToDevice, DeviceId::NONE),
            peer if devices::exists(peer) => (Direction::DeviceToDevice, peer),
            _ => (Direction::FromDevice, DeviceId::NONE),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Allocate,
    Send,
    /// To the host or to another device.
    Fetch,
    Delete,
}

#[derive(Default)]
pub struct State {
    pub sites: Sites,
    /// Those past `depth` are over, and kept for their buffers.
    calls: Vec<Call>,
    depth: usize,
    told_untimed: bool,
    told_unconnected: bool,
}

impl State {
    #[inline(always)]
    pub fn current(&mut self) -> Option<&mut Call> {
        self.calls.get_mut(self.depth.wrapping_sub(1))
    }

    /// The construct for which this thread is calling a driver. On a CPU device, such a call is
    /// the kernel's own.
    #[inline(always)]
    pub fn scope(&mut self) -> Option<&mut Scope> {
        self.current().map(|call| &mut call.scope).filter(|scope| !devices::is_cpu(scope.device))
    }

    /// The kernel that is about to be launched, if that is on a CPU.
    pub fn kernel_on_cpu(&mut self) -> Option<crate::cpu::Identity> {
        let &mut Call { scope: Scope { call, site, device, .. }, kernel, .. } = self.current()?;
        devices::is_cpu(device).then_some(crate::cpu::Identity { call, site, device, kernel })
    }

    /// Whether the call in progress came through our functions, and so will return through them.
    pub fn will_close(&mut self) -> bool {
        self.current().is_some_and(|call| matches!(call.opener, Opener::Construct | Opener::Routine))
    }

    pub fn abandon_calls(&mut self) {
        self.calls.iter_mut().for_each(|call| call.reading = None);
        self.depth = 0;
    }

    /// # Safety
    /// The arrays have that many items, and last until the call is closed.
    #[inline(always)]
    pub unsafe fn open(
        &mut self,
        writer: &mut Writer,
        opener: Opener,
        known: Known,
        clauses: Option<(Arrays, usize)>,
    ) -> &mut Call {
        if self.depth == self.calls.len() {
            self.calls.push(Call::default());
        }
        let call = &mut self.calls[self.depth];
        self.depth += 1;
        let step = if ompt::is_connected() { Step::Preparing } else { Step::Running };
        call.scope = Scope { call: writer.next_call(), site: known.site, step, ..Scope::default() };
        (call.opener, call.kernel, call.teams, call.threads, call.pack) = (opener, known.kernel, 0, 0, 0);
        (call.is_update, call.launched, call.loaded_image) = (false, false, false);
        (call.hold, call.changed, call.attached, call.allocated) = (0, 0, false, 0);
        // SAFETY: as the caller promises.
        unsafe {
            call.clauses.reset(clauses.map(|(arrays, _)| arrays), clauses.map_or(0, |(_, count)| count))
        };
        call.start = writer.now();
        if self.depth == 1 && opener != Opener::Operation {
            writer.mark_unfinished(known.site, call.start);
        }
        call
    }

    /// Opens a call of which only OMPT tells.
    fn open_unseen(&mut self, writer: &mut Writer, opener: Opener) -> &mut Call {
        // SAFETY: there are no arrays.
        unsafe {
            self.open(
                writer,
                opener,
                Known { site: SiteId::NONE, kernel: NameId::NONE, function: None },
                None,
            )
        }
    }

    /// `ran` tells, for a target region, whether the runtime took it.
    #[inline(always)]
    pub fn close(&mut self, writer: &mut Writer, ran: Option<bool>) {
        let now = writer.now();
        let Some(call) = self.calls.get_mut(self.depth.wrapping_sub(1)) else { return };
        self.depth -= 1;
        if self.depth == 0 {
            writer.mark_finished();
        }
        call.get_going(writer);
        if ran == Some(false) {
            call.record_rare(writer, now, now, Kind::HostFallback { kernel: call.kernel });
        } else if ran == Some(true) && !call.launched && !call.scope.delegated {
            call.record_rare(writer, call.start, now, call.kernel_event(Timing::Unknown));
        }
        writer.record(&call.event(writer, call.start, now, Kind::Call));
        if !ompt::is_connected() && ran != Some(false) && !std::mem::replace(&mut self.told_unconnected, true)
        {
            ompt::explain_absence();
        }
    }

    #[inline(always)]
    pub fn begin_region(&mut self, writer: &mut Writer, device: DeviceId) {
        let call = match self.current() {
            Some(call)
                if call.opener == Opener::Construct && !call.launched && call.scope.step != Step::Launch =>
            {
                call
            }
            _ => self.open_unseen(writer, Opener::Region),
        };
        call.scope.device = device;
        call.get_going(writer);
    }

    #[inline(always)]
    pub fn end_region(&mut self, writer: &mut Writer) {
        match self.current() {
            Some(call) if call.opener == Opener::Region => self.close(writer, None),
            Some(call) if call.hold & (MapType::ENTER | MapType::EXIT) != 0 => {
                call.account_for_clauses(writer)
            }
            _ => {}
        }
    }

    /// The program has asked where its data lies on a device.
    pub fn expose(&mut self, writer: &mut Writer, device: DeviceId, address: usize) {
        if let Some(call) = self.current() {
            call.scope.device = device;
            call.refer(writer, writer.now(), address, 0, MapType::EXPOSED);
        }
    }

    pub fn image_loaded(&mut self, device: DeviceId) {
        if let Some(call) = self.current() {
            (call.loaded_image, call.scope.device, call.scope.step) = (true, device, Step::Preparing);
        }
    }

    pub fn add_component(&mut self, component: Clause) {
        if let Some(call) = self.current() {
            call.clauses.add(component);
        }
    }

    #[inline(always)]
    pub fn begin_data(&mut self, writer: &mut Writer, operation: DataOperation) {
        let DataOperation { action, source, destination, bytes } = operation;
        // A helper thread may take up a copy while it waits inside a kernel.
        if self.current().is_none_or(|call| call.scope.step == Step::Launch) {
            self.open_for(writer, operation);
        }
        let call = &mut self.calls[self.depth - 1];
        let (step, (device, device_address), host_address, direction) = match action {
            Action::Allocate => (Step::Memory, destination, source.1, map::TO | map::FROM),
            Action::Send => (Step::Copy, destination, source.1, map::TO),
            Action::Fetch => (Step::Copy, source, destination.1, map::FROM),
            Action::Delete => (Step::Memory, source, 0, 0),
        };
        call.scope.device = device;
        call.get_going(writer);
        let (variable, map_type) = if action == Action::Delete || !call.clauses.are_known() {
            call.changed += usize::from(call.hold == MapType::EXIT);
            Default::default()
        } else if let Some(clause) = call.clauses.starting_at(host_address, bytes as u64, direction)
            && (!call.is_update || clause.size == bytes as u64)
        {
            let (mut variable, mut map_type) = name(&mut self.sites, clause);
            if variable == NameId::NONE && !clause.name.is_null() {
                variable = name_by_descriptor(&mut self.sites, &call.clauses, clause);
            }
            if action == Action::Allocate && clause.is_looked_up() {
                call.changed += 1;
                map_type.0 |= call.hold | abi::reach(clause.bits);
            }
            (variable, map_type)
        } else {
            call.name_unmatched(host_address, direction, &mut self.sites, action)
        };
        let (host_address, device_address) = (host_address as u64, device_address as u64);
        call.scope.mapping = Mapping { variable, map_type, host_address, device_address };
        (call.scope.step, call.scope.delegated) = (step, false);
        call.scope.direction = Some(operation.way().0);
        if bytes >= FRESH_FROM && action == Action::Send && destination.1 == call.allocated {
            call.begin_reading(writer, operation);
        }
        call.operation_start = writer.now();
    }

    #[inline(always)]
    pub fn end_data(&mut self, writer: &mut Writer, operation: DataOperation) {
        let now = writer.now();
        let Some(call) = self.calls.get_mut(self.depth.wrapping_sub(1)) else { return };
        let (bytes, mapping) = (Bytes(operation.bytes as u64), call.scope.mapping);
        let start = call.operation_start;
        match operation.action {
            Action::Allocate => {
                call.allocated = operation.destination.1;
                let mapping = Mapping { device_address: operation.destination.1 as u64, ..mapping };
                writer.record(&call.event(
                    writer,
                    start,
                    now,
                    Kind::Allocation(Allocation { bytes, mapping, memory: Memory::Device }),
                ));
            }
            Action::Delete => {
                writer.record(&call.event(writer, start, now, Kind::Free { address: mapping.device_address }))
            }
            _ if call.scope.delegated => call.record_rare(writer, start, now, Kind::Submit(Expects::Data)),
            _ => {
                let (direction, peer) = operation.way();
                let timing = timing(call.scope.device, &mut self.told_untimed);
                let (digest, read) = call.read(writer, operation, direction);
                let transfer = Transfer {
                    direction,
                    bytes,
                    mapping,
                    memory: Memory::Unknown,
                    peer,
                    timing,
                    in_graph: false,
                    digest,
                };
                writer.record(&call.event(writer, start, now, Kind::Transfer(transfer)));
                if read >= contents::TIMED_FROM {
                    call.record_rare(writer, now, writer.now(), Kind::Hashing);
                }
            }
        }
        call.scope.step = Step::Running;
        self.depth -= usize::from(call.opener == Opener::Operation);
    }

    #[inline(always)]
    pub fn begin_launch(&mut self, writer: &mut Writer) {
        if let Some(call) = self.current() {
            (call.scope.step, call.scope.delegated) = (Step::Launch, false);
            call.account_for_clauses(writer);
            call.operation_start = writer.now();
        }
    }

    /// Returns the launch's start and end.
    #[inline(always)]
    pub fn end_launch(&mut self, writer: &mut Writer) -> Option<std::ops::Range<Nanos>> {
        let now = writer.now();
        let call = self.calls.get_mut(self.depth.wrapping_sub(1))?;
        (call.scope.step, call.launched) = (Step::Running, true);
        if call.scope.delegated {
            call.record_rare(writer, call.operation_start, now, Kind::Submit(Expects::Kernel));
        } else {
            let kernel = call.kernel_event(timing(call.scope.device, &mut self.told_untimed));
            writer.record(&call.event(writer, call.operation_start, now, kernel));
        }
        Some(call.operation_start..now)
    }

    #[cold]
    fn open_for(&mut self, writer: &mut Writer, operation: DataOperation) {
        let scope = &mut self.open_unseen(writer, Opener::Operation).scope;
        if matches!(operation.action, Action::Send | Action::Fetch)
            && let Some(request) = pending::claim(operation.source, operation.destination, operation.bytes)
        {
            (scope.call, scope.site) = request;
        }
    }
}

impl Call {
    #[inline(always)]
    fn event(&self, writer: &Writer, start: Nanos, end: Nanos, kind: Kind) -> Event {
        let Scope { call, site, device, .. } = self.scope;
        Event { start, duration: end - start, call, site, lane: Lane::Thread(writer.thread), device, kind }
    }

    /// One copy of the encoder for all kinds that are not worth their own.
    #[inline(never)]
    fn record_rare(&self, writer: &mut Writer, start: Nanos, end: Nanos, kind: Kind) {
        writer.record(&self.event(writer, start, end, kind));
    }

    #[inline(always)]
    fn kernel_event(&self, timing: Timing) -> Kind {
        let geometry = Geometry {
            teams: Extent::linear(self.teams),
            threads: Extent::linear(self.threads),
            trip_count: self.scope.trip_count,
            ..Geometry::default()
        };
        Kind::Kernel(Kernel { name: self.kernel, timing, in_graph: false, geometry })
    }

    /// Records the clauses as references, unless allocations and frees have told all about them.
    #[inline(always)]
    fn account_for_clauses(&self, writer: &mut Writer) {
        let are_told = self.clauses.are_known() && self.changed == self.clauses.looked_up().count();
        if !are_told || self.attached || self.clauses.has_components() {
            self.record_references(writer);
        }
    }

    #[inline(never)]
    fn record_references(&self, writer: &mut Writer) {
        let now = writer.now();
        if !self.clauses.are_known() {
            // The kernel may use anything.
            return self.refer(writer, now, 0, u64::MAX, MapType::REGION | MapType::ARGUMENT);
        }
        let pointee = if self.attached || self.clauses.has_components() { MapType::POINTEE } else { 0 };
        for Clause { begin, size, bits, .. } in self.clauses.looked_up() {
            let size = if bits & map::LITERAL == 0 { size } else { 0 };
            self.refer(
                writer,
                now,
                begin,
                size,
                abi::map_type(bits).0 | abi::reach(bits) | self.hold | pointee,
            );
        }
    }

    #[inline(always)]
    fn refer(&self, writer: &mut Writer, now: Nanos, address: usize, bytes: u64, bits: u16) {
        let mapping = Mapping { host_address: address as u64, map_type: MapType(bits), ..Mapping::default() };
        writer.record(&self.event(writer, now, now, Kind::Reference { bytes: Bytes(bytes), mapping }));
    }

    /// A copy into a CPU device's fresh pages waits for their faults, so its source can be hashed
    /// meanwhile. Any other copy would be slowed by a quarter.
    #[cold]
    fn begin_reading(&mut self, writer: &mut Writer, operation: DataOperation) {
        if let Some(hasher) = writer.hasher.filter(|_| devices::is_cpu(self.scope.device)) {
            let start = writer.now();
            // SAFETY: the runtime is about to copy from this range, and the reading ends with the copy.
            self.reading = Some(unsafe { hasher.begin(operation.source.1, operation.bytes, Access::Direct) });
            self.record_rare(writer, start, writer.now(), Kind::Hashing);
        }
    }

    /// The digest of a copy that the runtime has just made or enqueued, and the bytes read for it.
    #[inline(always)]
    fn read(&mut self, writer: &Writer, operation: DataOperation, direction: Direction) -> (Digest, usize) {
        let (address, bytes) = (operation.source.1, operation.bytes);
        let is_readable = direction == Direction::ToDevice
            || (direction == Direction::FromDevice && devices::is_cpu(self.scope.device));
        match writer.hasher {
            _ if self.reading.is_some() => (self.reading.take().map_or(Digest::NONE, Reading::finish), bytes),
            // SAFETY: the runtime has read this range, or has handed it to a driver to read.
            Some(hasher) if is_readable => (unsafe { hasher.digest(address, bytes, self.access()) }, bytes),
            _ => (Digest::NONE, 0),
        }
    }

    /// A driver also takes addresses that the host cannot read.
    #[inline(always)]
    fn access(&self) -> Access {
        if devices::is_cpu(self.scope.device) { Access::Direct } else { Access::Careful }
    }

    /// Ends the preparation, which was start-up if it loaded an image.
    #[inline(always)]
    fn get_going(&mut self, writer: &mut Writer) {
        self.scope.step = Step::Running;
        if self.loaded_image {
            self.loaded_image = false;
            self.record_rare(writer, self.start, writer.now(), Kind::Startup(Startup::Image));
        }
    }

    /// Names data that the runtime takes from somewhere other than the start of a clause.
    #[inline(never)]
    fn name_unmatched(
        &mut self,
        address: usize,
        direction: u64,
        sites: &mut Sites,
        action: Action,
    ) -> (NameId, MapType) {
        if self.is_update
            && let Some(name) =
                name_among(sites, self.clauses.strided(address, direction), c"(strided sections)")
        {
            return name;
        }
        let is_new_pack = action == Action::Allocate && self.clauses.with_pointer_at(address).is_none();
        if address != 0 && (is_new_pack || address == self.pack) {
            self.pack = address;
            if let Some(name) = name_among(sites, self.clauses.packed(), c"(firstprivate variables)") {
                return name;
            }
        }
        self.attached = true;
        (sites.label(c"(pointers and runtime data)"), MapType::default())
    }
}

#[inline(always)]
fn name(sites: &mut Sites, clause: Clause) -> (NameId, MapType) {
    // SAFETY: the name is the compiler's.
    (unsafe { sites.variable(clause) }, abi::map_type(clause.bits))
}

#[cold]
fn name_by_descriptor(sites: &mut Sites, clauses: &Clauses, data: Clause) -> NameId {
    let mut names = clauses.descriptors_of(data).map(|descriptor| name(sites, descriptor).0);
    names.find(|name| *name != NameId::NONE).unwrap_or_default()
}

/// The name of the only clause, or a label for several.
fn name_among(
    sites: &mut Sites,
    mut clauses: impl Iterator<Item = Clause>,
    label: &'static std::ffi::CStr,
) -> Option<(NameId, MapType)> {
    let first = clauses.next()?;
    Some(if clauses.next().is_none() {
        name(sites, first)
    } else {
        (sites.label(label), abi::map_type(first.bits))
    })
}

/// What timing the runtime's call has measured.
#[inline(always)]
fn timing(device: DeviceId, told: &mut bool) -> Timing {
    if devices::is_cpu(device) {
        return Timing::Measured;
    }
    if !std::mem::replace(told, true) {
        let text = "no vendor's tracer saw this GPU's work, so kernels and copies are counted but their durations are unknown";
        recorder::notice(Unseen::Nothing, text.into());
    }
    Timing::Unknown
}

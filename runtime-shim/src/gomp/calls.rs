//! The calls that a thread has in progress, and the events that they yield.

use super::abi::{Clauses, Entry, Role};
use super::fallback::Body;
use super::maps::Maps;
use super::runtime::Device;
use super::sites::{Site, Sites};
use super::{deferred, namesakes, teams};
use crate::cpu::Identity;
use crate::recorder::{self, Writer};
use crate::scope::{Request, Scope, Step};
use crate::thread::Thread;
use offscope_trace::definition::{self, Definition, Unseen};
use offscope_trace::event::{Extent, Geometry, Kernel, Kind, MapType, Mapping, Startup, Timing};
use offscope_trace::units::{Bytes, CallId, DeviceId, Nanos};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Where a construct does its work.
#[derive(Clone, Copy)]
pub enum Place {
    Host,
    Device(Device),
    /// A routine names its devices itself, and the driver's calls tell all about it.
    Unknown,
}

/// What an open call stands for.
#[derive(Clone, Copy, PartialEq)]
enum Span {
    Construct,
    /// A construct that is its region's whole time on the host.
    Fallback,
    /// A region's time on the host, apart from its construct.
    Body,
    Startup,
}

struct Call {
    scope: Scope,
    site: &'static Site,
    span: Span,
    place: Place,
    start: Nanos,
    has_depend: bool,
    /// The vendor's back end has asked about it.
    is_overheard: bool,
    is_launched: bool,
    bounds: (u32, u32),
    /// Only on a device.
    maps: Option<Box<Maps>>,
}

#[derive(Default)]
pub struct State {
    pub sites: Sites,
    pub teams: teams::State,
    calls: Vec<Call>,
    /// The data regions that the thread is in. libgomp ties each task to its thread, so they nest.
    regions: Vec<(&'static Site, Place, Option<Box<Maps>>)>,
    /// Kept for their buffers, and boxed because calls hold them so.
    #[allow(clippy::vec_box)]
    spare: Vec<Box<Maps>>,
    /// Of a copy that was put off, and is being made.
    deferred: Scope,
    told_untraced: bool,
}

impl State {
    #[inline(always)]
    pub fn is_in_call(&self) -> bool {
        !self.calls.is_empty()
    }

    /// Whether the innermost call works on the host.
    pub fn is_on_host(&self) -> bool {
        self.calls.last().is_some_and(|call| matches!(call.place, Place::Host))
    }

    pub fn abandon_calls(&mut self) {
        self.calls.clear();
        self.regions.clear();
        self.teams = Default::default();
    }

    /// Returns the body of a region that needs timing apart from its construct.
    #[inline(always)]
    pub fn open(
        &mut self,
        writer: &mut Writer,
        site: &'static Site,
        place: Place,
        clauses: Clauses,
        has_depend: bool,
    ) -> Option<Body> {
        let maps = match place {
            Place::Device(device) => {
                let mut maps = self.spare.pop().unwrap_or_default();
                maps.read(device, site, clauses);
                Some(maps)
            }
            _ => None,
        };
        if site.entry == Entry::ExitData {
            namesakes::release(clauses);
        }
        let falls_back = site.entry == Entry::Region && matches!(place, Place::Host);
        let is_apart = site.nowait || has_depend;
        let (id, span) =
            (writer.next_call(), if falls_back && !is_apart { Span::Fallback } else { Span::Construct });
        let call = self.push(writer, id, site, span, place);
        (call.maps, call.has_depend) = (maps, has_depend);
        if let Place::Host = place {
            call.record_unmoved(writer, clauses);
        }
        (falls_back && is_apart).then_some(Body { call: id, site })
    }

    /// Opens the end of the innermost data region.
    pub fn open_end(&mut self, writer: &mut Writer) -> Option<&'static Site> {
        let (site, place, maps) = self.regions.pop()?;
        if !site.has_run.load(Relaxed) && !site.has_run.swap(true, Relaxed) {
            namesakes::end_region(site.id);
        }
        let id = writer.next_call();
        self.push(writer, id, site, Span::Construct, place).maps = maps;
        Some(site)
    }

    pub fn open_body(&mut self, writer: &mut Writer, body: Body) {
        self.push(writer, body.call, body.site, Span::Body, Place::Host);
    }

    #[cold]
    pub fn begin_startup(&mut self, writer: &mut Writer, site: &'static Site, device: Device) {
        let facts = definition::Device { name: "libgomp device".into(), limits: None };
        recorder::define_later(Definition::Device(device.id(), facts));
        let id = writer.next_call();
        self.push(writer, id, site, Span::Startup, Place::Device(device));
    }

    /// The program has asked where its data lies on a device.
    pub fn expose(&mut self, writer: &mut Writer, device: DeviceId, address: usize) {
        if let Some(Call { scope, start, .. }) = self.calls.last() {
            Scope { device, ..*scope }.refer(writer, *start, address, 0, MapType::EXPOSED);
        }
    }

    /// The teams and threads that the region in progress asks for.
    pub fn ask_for(&mut self, bounds: (u32, u32)) {
        self.calls.last_mut().into_iter().for_each(|call| call.bounds = bounds);
    }

    #[inline(always)]
    fn push(
        &mut self,
        writer: &mut Writer,
        id: CallId,
        site: &'static Site,
        span: Span,
        place: Place,
    ) -> &mut Call {
        let device = if let Place::Device(device) = place { device.id() } else { DeviceId::NONE };
        let start = writer.now();
        if self.calls.is_empty() {
            writer.mark_unfinished(site.id, start);
        }
        self.calls.push(Call {
            scope: Scope { call: id, site: site.id, device, ..Scope::default() },
            site,
            span,
            place,
            start,
            has_depend: false,
            is_overheard: false,
            is_launched: false,
            bounds: (0, 0),
            maps: None,
        });
        self.calls.last_mut().expect("it was pushed")
    }

    /// Returns the time of a region whose threads were followed.
    #[inline(always)]
    fn close(&mut self, writer: &mut Writer) -> Option<Range<Nanos>> {
        let now = writer.now();
        let mut call = self.calls.pop()?;
        if self.calls.is_empty() {
            writer.mark_finished();
        }
        // A fallback of no duration would be one that was not measured.
        let time = call.start..now.max(call.start + Nanos(1));
        if call.is_on_host() {
            call.scope.record_inline(writer, time.clone(), Kind::HostFallback { kernel: call.site.kernel });
        } else if call.span == Span::Startup {
            call.scope.record(writer, time.clone(), Kind::Startup(Startup::Image));
        } else if call.maps.is_some() {
            self.close_on_device(writer, &mut call, now);
        }
        if call.span != Span::Body {
            call.scope.record_inline(writer, time.clone(), Kind::Call);
        }
        let is_watched = call.site.is_watched && call.is_on_host();
        match call.site.end.filter(|_| call.span == Span::Construct) {
            Some(end) => self.regions.push((end, call.place, call.maps)),
            None => self.spare.extend(call.maps),
        }
        is_watched.then_some(time)
    }

    #[inline(never)]
    fn close_on_device(&mut self, writer: &mut Writer, call: &mut Call, now: Nanos) {
        let (Some(maps), Place::Device(device), entry) = (&mut call.maps, call.place, call.site.entry) else {
            return;
        };
        if entry == Entry::Region && !call.is_launched {
            let (teams, threads) = (Extent::linear(call.bounds.0), Extent::linear(call.bounds.1));
            let geometry = Geometry { teams, threads, ..Geometry::default() };
            let kernel =
                Kernel { name: call.site.kernel, timing: Timing::Unknown, in_graph: false, geometry };
            call.scope.record(writer, call.start..now, Kind::Kernel(kernel));
        }
        // libgomp puts the work off if other tasks have yet to finish.
        let may_defer = call.site.nowait && call.has_depend && entry != Entry::Region;
        if may_defer {
            deferred::add(&call.scope, maps.awaited(entry));
        }
        let is_certain_of_work = entry == Entry::Region || (!may_defer && maps.has_new(device));
        if is_certain_of_work && !call.is_overheard && !std::mem::replace(&mut self.told_untraced, true) {
            let text = "no vendor's tracer saw this GPU's work, and libgomp does not tell what it moves. \
                        Kernels are counted, but their durations and all transfers are unknown";
            recorder::notice(Unseen::Transfers, text.into());
        }
        if entry != Entry::Region {
            let is_exit = matches!(entry, Entry::DataEnd | Entry::ExitData);
            maps.record_references(&call.scope, writer, entry, if is_exit { call.start } else { now });
        }
        maps.record_frees(&call.scope, writer, device, entry, now);
    }

    /// The construct for which this thread is calling a driver, set up for that call.
    #[inline(always)]
    pub fn scope(&mut self, writer: &mut Writer, request: Request) -> Option<&mut Scope> {
        if self.calls.is_empty() && !deferred::is_any() { None } else { self.explain(writer, request) }
    }

    #[inline(never)]
    fn explain(&mut self, writer: &mut Writer, request: Request) -> Option<&mut Scope> {
        let call = self.calls.last_mut().filter(|call| !matches!(call.place, Place::Host));
        // A thread takes up other tasks while its own construct waits for them.
        if let Request::Copy(Some(copy)) = request
            && call.as_ref().is_none_or(|call| call.has_depend && !call.is_overheard)
            && let Some(scope) = deferred::claim(&copy)
        {
            self.deferred = scope;
            return Some(&mut self.deferred);
        }
        let Call { scope, span, maps, site, is_overheard, is_launched, .. } = call?;
        *is_overheard = true;
        // The driver's back end records each submission, since it alone sees the call.
        (scope.delegated, scope.is_incomparable) = (true, false);
        scope.step = match (request, maps) {
            (Request::Memory, _) if scope.device != DeviceId::NONE => Step::Memory,
            _ if *span == Span::Startup => Step::Preparing,
            (Request::Copy(copy), Some(maps)) => {
                (scope.mapping, scope.is_incomparable) = maps.explain(scope.device, copy);
                Step::Copy
            }
            (Request::Launch, Some(maps)) => {
                if !std::mem::replace(is_launched, true) {
                    maps.record_references(scope, writer, site.entry, writer.now());
                }
                Step::Running
            }
            _ => Step::Running,
        };
        Some(scope)
    }

    /// The driver has allocated or freed memory for the construct in progress.
    pub fn memory_changed(&mut self, writer: &mut Writer, time: Range<Nanos>, kind: &Kind) {
        let Some(Call { scope, site, maps: Some(maps), .. }) = self.calls.last_mut() else { return };
        match kind {
            Kind::Allocation(allocation) => {
                maps.record_allocations(scope, writer, site.entry, allocation, time)
            }
            Kind::Free { .. } => maps.frees.push(time),
            _ => {}
        }
    }
}

/// Has the threads of the call that was just opened followed, if that is a region on the host.
#[inline(always)]
pub fn watch(thread: &mut Thread) {
    let Some(call) = thread.gomp.calls.last().filter(|call| call.site.is_watched && call.is_on_host()) else {
        return;
    };
    let Scope { call: id, site, device, .. } = call.scope;
    teams::begin_region(thread, Identity { call: id, site, device, kernel: call.site.kernel });
    thread.gomp.calls.last_mut().into_iter().for_each(|call| call.start = thread.writer.now());
}

#[inline(always)]
pub fn close(thread: &mut Thread) {
    if let Some(time) = thread.gomp.close(&mut thread.writer) {
        teams::end_region(thread, time);
    }
}

impl Call {
    #[inline(always)]
    fn is_on_host(&self) -> bool {
        matches!(self.span, Span::Fallback | Span::Body)
    }

    /// On the host the clauses move nothing, but they tell what a device would be asked for.
    #[inline(always)]
    fn record_unmoved(&self, writer: &mut Writer, clauses: Clauses) {
        clauses.each_map(|index, clause| {
            if matches!(clause.role, Role::Data | Role::Private) && clause.address != 0 {
                let variable = self.site.variable(index, clauses);
                let (map_type, host_address) = (clause.map_type, clause.address as u64);
                let mapping = Mapping { variable, map_type, host_address, device_address: 0 };
                let reference = Kind::Reference { bytes: Bytes(clause.size as u64), mapping };
                self.scope.record_inline(writer, self.start..self.start, reference);
            }
        });
    }
}

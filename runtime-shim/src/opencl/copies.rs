//! The commands that read, write, copy, fill and map memory.

use super::api::*;
use super::call::Call;
use super::commands::{Order, Request};
use super::devices::Device;
use super::memory::{Image, Memory, Use};
use super::tracker;
use offscope_trace::event::{self, Direction, Kind, MapType, Mapping};
use offscope_trace::units::Bytes;
use std::collections::BTreeMap;
use std::ops::Range;

/// A command on a region, whose width is in pixels if it is of an image, and else in bytes.
#[derive(Clone, Copy)]
pub enum Operation {
    Copy { from: Side, to: Side, region: [usize; 3] },
    Fill { to: Side, region: [usize; 3] },
    Map { side: Side, region: [usize; 3], flags: u64 },
    Unmap { address: usize },
}

#[derive(Clone, Copy)]
pub struct Side {
    place: Place,
    origin: [usize; 3],
    /// Of rows and slices. Zero stands for no gaps.
    pitches: [usize; 2],
}

#[derive(Clone, Copy)]
enum Place {
    Object(Handle),
    Host(usize),
    /// Shared virtual memory, or else the host's.
    Pointer(usize),
}

/// Where a side lies.
#[derive(Clone)]
struct Found {
    is_host: bool,
    allocation: Option<usize>,
    /// From its first byte to its last: the host's addresses, or offsets in the allocation.
    span: Range<usize>,
    is_packed: bool,
}

/// What an operation comes to.
pub struct Work {
    pub kind: Kind,
    /// Each with whether the event leaves it untold.
    pub uses: [Option<(Use, bool)>; 2],
    pub host: Option<HostSide>,
}

#[derive(Clone)]
pub struct HostSide {
    pub range: Range<usize>,
    pub is_written: bool,
    /// The copy is of all of it, and of nothing else.
    pub is_hashed: bool,
}

/// What is mapped at each of the host's addresses, with the flags. One may be mapped several times.
#[derive(Default)]
pub struct Maps(BTreeMap<usize, Vec<(Side, [usize; 3], u64)>>);

impl Side {
    fn at(place: Place, offset: usize) -> Self {
        Self { place, origin: [offset, 0, 0], pitches: [0; 2] }
    }

    fn image(&self, memory: &Memory) -> Option<Image> {
        let Place::Object(handle) = self.place else { return None };
        memory.objects.get(&handle)?.image
    }

    /// `image` is either side's. A call that the driver will refuse may have any numbers.
    fn find(&self, memory: &Memory, image: Option<Image>, [width, height, depth]: [usize; 3]) -> Found {
        let (mut origin, mut pitches) = (self.origin, self.pitches);
        let width = width.wrapping_mul(image.map_or(1, |image| image.pixel));
        if let Some(own) = self.image(memory) {
            (origin[0], pitches) = (origin[0].wrapping_mul(own.pixel), own.pitches);
        } else if image.is_some_and(|image| image.has_rows_as_slices) && pitches[1] != 0 {
            pitches[0] = pitches[1];
        }
        let row = if pitches[0] == 0 { width } else { pitches[0] };
        let slice = if pitches[1] == 0 { row.wrapping_mul(height) } else { pitches[1] };
        let offset =
            |[x, y, z]: [usize; 3]| x.wrapping_add(y.wrapping_mul(row)).wrapping_add(z.wrapping_mul(slice));
        let length = offset([width, height.wrapping_sub(1), depth.wrapping_sub(1)]);

        let shared = if let Place::Pointer(address) = self.place { memory.at(address) } else { None };
        let (is_host, allocation, base) = match (self.place, shared) {
            (Place::Object(handle), _) => {
                let object = memory.objects.get(&handle);
                (false, object.map(|object| object.allocation), object.and_then(|object| object.offset))
            }
            (_, Some((allocation, offset))) => (false, Some(allocation), Some(offset)),
            (Place::Host(address) | Place::Pointer(address), None) => (true, None, Some(address as u64)),
        };
        let start = offset(origin).wrapping_add(base.unwrap_or(0) as usize);
        let is_packed = base.is_some() && length == width.wrapping_mul(height).wrapping_mul(depth);
        Found { is_host, allocation, span: start..start.saturating_add(length), is_packed }
    }
}

impl Found {
    /// With no address where the bytes do not lie together.
    fn mapping(&self, memory: &Memory, host_address: usize) -> Mapping {
        let whole = self.allocation.map(|number| memory.allocations[number].mapping).unwrap_or_default();
        let is_placed = self.is_packed && self.allocation.is_some();
        let device_address =
            if is_placed { whole.device_address.wrapping_add(self.span.start as u64) } else { 0 };
        Mapping {
            map_type: MapType(MapType::BUFFER),
            host_address: host_address as u64,
            device_address,
            ..whole
        }
    }

    fn used(&self, writes: bool, is_untold: bool) -> Option<(Use, bool)> {
        let writes = if writes { MapType::FROM | MapType::ALWAYS } else { 0 };
        self.allocation.map(|allocation| (Use { allocation, writes }, is_untold || !self.is_packed))
    }
}

fn bytes(image: Option<Image>, region: [usize; 3]) -> Bytes {
    Bytes(region.into_iter().fold(image.map_or(1, |image| image.pixel), usize::wrapping_mul) as u64)
}

fn transfer(direction: Direction, bytes: Bytes, mapping: Mapping, memory: event::Memory) -> Kind {
    Kind::Transfer(crate::drivers::transfer(direction, bytes, mapping, memory))
}

impl Operation {
    /// The host's memory that a copy reads or writes.
    pub fn host_side(&self, memory: &Memory) -> Option<HostSide> {
        let Self::Copy { from, to, region } = *self else { return None };
        let image = from.image(memory).or(to.image(memory));
        let [from, to] = [from, to].map(|side| side.find(memory, image, region));
        let (is_written, is_hashed) =
            (to.is_host, from.is_packed && to.is_packed && from.is_host != to.is_host);
        [to, from].into_iter().find(|side| side.is_host).map(|side| HostSide {
            range: side.span,
            is_written,
            is_hashed,
        })
    }

    /// `mapped` is what a map has returned.
    pub fn work(&self, memory: &Memory, maps: &mut Maps, device: &Device, mapped: usize) -> Work {
        match *self {
            Self::Copy { from, to, region } => {
                let image = from.image(memory).or(to.image(memory));
                let [from, to] = [from, to].map(|side| side.find(memory, image, region));
                let (direction, own, other) = match (from.is_host, to.is_host) {
                    (true, false) => (Direction::ToDevice, &to, &from),
                    (false, true) => (Direction::FromDevice, &from, &to),
                    _ => (Direction::DeviceToDevice, &to, &from),
                };
                let is_within = direction == Direction::DeviceToDevice;
                let kind = match () {
                    _ if device.is_unified || is_within => event::Memory::Unknown,
                    _ if maps.holds(other.span.start, memory) || memory.shares(&other.span) => {
                        event::Memory::Pinned
                    }
                    _ => event::Memory::Pageable,
                };
                let own = Found { is_packed: own.is_packed && (other.is_packed || is_within), ..own.clone() };
                let mapping = own.mapping(memory, if other.is_host { other.span.start } else { 0 });
                Work {
                    kind: transfer(direction, bytes(image, region), mapping, kind),
                    uses: [own.used(direction != Direction::FromDevice, is_within), other.used(false, true)],
                    host: self.host_side(memory),
                }
            }
            Self::Fill { to, region } => {
                let image = to.image(memory);
                let uses = [to.find(memory, image, region).used(true, true), None];
                Work { kind: Kind::Fill { bytes: bytes(image, region) }, uses, host: None }
            }
            Self::Map { side, region, flags } => {
                let address = if let Place::Pointer(address) = side.place { address } else { mapped };
                maps.0.entry(address).or_default().push((side, region, flags));
                // An upload from there may be enqueued before the map has filled it.
                let range = address..address.saturating_add(bytes(side.image(memory), region).0 as usize);
                let host = Some(HostSide { range, is_written: true, is_hashed: false });
                Work {
                    host,
                    ..mapping_work(memory, device, Direction::FromDevice, Some((side, region, flags)))
                }
            }
            Self::Unmap { address } => mapping_work(memory, device, Direction::ToDevice, maps.take(address)),
        }
    }
}

/// A map fetches the bytes unless the host is to replace them, and its end sends what the host could write.
/// Nothing moves where the device works in the host's memory, or the buffer lies there.
fn mapping_work(
    memory: &Memory,
    device: &Device,
    direction: Direction,
    map: Option<(Side, [usize; 3], u64)>,
) -> Work {
    let Some((side, region, flags)) = map else {
        let kind = transfer(direction, Bytes(0), Mapping::default(), event::Memory::Unknown);
        return Work { kind, uses: [None; 2], host: None };
    };
    let (image, writes) = (side.image(memory), flags != CL_MAP_READ);
    let found = side.find(memory, image, region);
    let is_in_place = device.is_unified
        || found.is_host
        || found.allocation.is_some_and(|number| memory.allocations[number].is_on_host);
    let is_needed =
        if direction == Direction::ToDevice { writes } else { flags != CL_MAP_WRITE_INVALIDATE_REGION };
    let moved = if is_needed && !is_in_place { bytes(image, region) } else { Bytes(0) };
    Work {
        kind: transfer(direction, moved, found.mapping(memory, 0), event::Memory::Unknown),
        uses: [found.used(writes, is_in_place), None],
        host: None,
    }
}

impl Maps {
    fn take(&mut self, address: usize) -> Option<(Side, [usize; 3], u64)> {
        let mut maps = self.0.remove(&address)?;
        let last = maps.pop();
        if !maps.is_empty() {
            self.0.insert(address, maps);
        }
        last
    }

    /// Mapping a buffer is how OpenCL gives the host pinned memory.
    fn holds(&self, address: usize, memory: &Memory) -> bool {
        self.0.range(..=address).next_back().is_some_and(|(start, maps)| {
            maps.iter()
                .any(|(side, region, _)| ((address - start) as u64) < bytes(side.image(memory), *region).0)
        })
    }
}

type Triple = *const [usize; 3];

/// # Safety
/// `triple` is null, or can be read.
unsafe fn read(triple: Triple) -> [usize; 3] {
    // SAFETY: as the caller promises.
    unsafe { triple.as_ref() }.copied().unwrap_or_default()
}

fn copy(blocks: u32, from: Side, to: Side, region: [usize; 3]) -> (bool, Request) {
    (blocks != 0, Request::Data(Operation::Copy { from, to, region }))
}

fn area(place: Place, origin: [usize; 3], row: usize, slice: usize) -> Side {
    Side { place, origin, pitches: [row, slice] }
}

use Place::{Host, Object, Pointer};

commands! { install,
    fn clEnqueueReadBuffer[48](buffer: Handle, blocks: u32, offset: usize, size: usize, host: usize) {
        copy(blocks, Side::at(Object(buffer), offset), Side::at(Host(host), 0), [size, 1, 1])
    }

    fn clEnqueueWriteBuffer[49](buffer: Handle, blocks: u32, offset: usize, size: usize, host: usize) {
        copy(blocks, Side::at(Host(host), 0), Side::at(Object(buffer), offset), [size, 1, 1])
    }

    fn clEnqueueCopyBuffer[50](from: Handle, to: Handle, from_offset: usize, to_offset: usize, size: usize) {
        copy(0, Side::at(Object(from), from_offset), Side::at(Object(to), to_offset), [size, 1, 1])
    }

    fn clEnqueueReadBufferRect[86](
        buffer: Handle, blocks: u32, origin: Triple, host_origin: Triple, region: Triple, row: usize, slice: usize,
        host_row: usize, host_slice: usize, host: usize,
    ) {
        let host = area(Host(host), read(host_origin), host_row, host_slice);
        copy(blocks, area(Object(buffer), read(origin), row, slice), host, read(region))
    }

    fn clEnqueueWriteBufferRect[87](
        buffer: Handle, blocks: u32, origin: Triple, host_origin: Triple, region: Triple, row: usize, slice: usize,
        host_row: usize, host_slice: usize, host: usize,
    ) {
        let host = area(Host(host), read(host_origin), host_row, host_slice);
        copy(blocks, host, area(Object(buffer), read(origin), row, slice), read(region))
    }

    fn clEnqueueCopyBufferRect[88](
        from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple, from_row: usize,
        from_slice: usize, to_row: usize, to_slice: usize,
    ) {
        let from = area(Object(from), read(from_origin), from_row, from_slice);
        copy(0, from, area(Object(to), read(to_origin), to_row, to_slice), read(region))
    }

    fn clEnqueueReadImage[51](image: Handle, blocks: u32, origin: Triple, region: Triple, row: usize, slice: usize, host: usize) {
        copy(blocks, area(Object(image), read(origin), 0, 0), area(Host(host), [0; 3], row, slice), read(region))
    }

    fn clEnqueueWriteImage[52](image: Handle, blocks: u32, origin: Triple, region: Triple, row: usize, slice: usize, host: usize) {
        copy(blocks, area(Host(host), [0; 3], row, slice), area(Object(image), read(origin), 0, 0), read(region))
    }

    fn clEnqueueCopyImage[53](from: Handle, to: Handle, from_origin: Triple, to_origin: Triple, region: Triple) {
        copy(0, area(Object(from), read(from_origin), 0, 0), area(Object(to), read(to_origin), 0, 0), read(region))
    }

    fn clEnqueueCopyImageToBuffer[54](image: Handle, buffer: Handle, origin: Triple, region: Triple, offset: usize) {
        copy(0, area(Object(image), read(origin), 0, 0), Side::at(Object(buffer), offset), read(region))
    }

    fn clEnqueueCopyBufferToImage[55](buffer: Handle, image: Handle, offset: usize, origin: Triple, region: Triple) {
        copy(0, Side::at(Object(buffer), offset), area(Object(image), read(origin), 0, 0), read(region))
    }

    fn clEnqueueSVMMemcpy[129](blocks: u32, to: usize, from: usize, size: usize) {
        copy(blocks, Side::at(Pointer(from), 0), Side::at(Pointer(to), 0), [size, 1, 1])
    }

    fn clEnqueueFillBuffer[102](buffer: Handle, pattern: usize, length: usize, offset: usize, size: usize) {
        (false, Request::Data(Operation::Fill { to: Side::at(Object(buffer), offset), region: [size, 1, 1] }))
    }

    fn clEnqueueFillImage[103](image: Handle, colour: usize, origin: Triple, region: Triple) {
        (false, Request::Data(Operation::Fill { to: area(Object(image), read(origin), 0, 0), region: read(region) }))
    }

    fn clEnqueueSVMMemFill[130](to: usize, pattern: usize, length: usize, size: usize) {
        (false, Request::Data(Operation::Fill { to: Side::at(Pointer(to), 0), region: [size, 1, 1] }))
    }

    fn clEnqueueSVMMap[131](blocks: u32, flags: u64, address: usize, size: usize) {
        (blocks != 0, Request::Data(Operation::Map { side: Side::at(Pointer(address), 0), region: [size, 1, 1], flags }))
    }

    fn clEnqueueSVMUnmap[132](address: usize) {
        (false, Request::Data(Operation::Unmap { address }))
    }

    fn clEnqueueUnmapMemObject[58](object: Handle, address: usize) {
        (false, Request::Data(Operation::Unmap { address }))
    }
}

hooks! { install_maps, |cl, function, next|
    fn clEnqueueMapBuffer[56](
        queue: Handle, buffer: Handle, blocks: u32, flags: u64, offset: usize, size: usize, count: u32, list: usize,
        event: *mut Handle, status: *mut Status,
    ) -> usize {
        let operation = Operation::Map { side: Side::at(Object(buffer), offset), region: [size, 1, 1], flags };
        map(Order { cl, function, queue, blocks: blocks != 0, event }, operation, status.as_mut(), |event, status| {
            next(queue, buffer, blocks, flags, offset, size, count, list, event, status)
        })
    }

    fn clEnqueueMapImage[57](
        queue: Handle, image: Handle, blocks: u32, flags: u64, origin: Triple, region: Triple, row: usize, slice: usize,
        count: u32, list: usize, event: *mut Handle, status: *mut Status,
    ) -> usize {
        let operation = Operation::Map { side: area(Object(image), read(origin), 0, 0), region: read(region), flags };
        map(Order { cl, function, queue, blocks: blocks != 0, event }, operation, status.as_mut(), |event, status| {
            next(queue, image, blocks, flags, origin, region, row, slice, count, list, event, status)
        })
    }

    fn clEnqueueMigrateMemObjects[104](queue: Handle, length: u32, objects: usize, flags: u64, count: u32, list: usize, event: usize) -> Status {
        warn_of_migration(queue, function.name);
        Call::plain(function, Kind::Call, || next(queue, length, objects, flags, count, list, event))
    }

    fn clEnqueueSVMMigrateMem[139](
        queue: Handle, length: u32, addresses: usize, sizes: usize, flags: u64, count: u32, list: usize, event: usize,
    ) -> Status {
        warn_of_migration(queue, function.name);
        Call::plain(function, Kind::Call, || next(queue, length, addresses, sizes, flags, count, list, event))
    }
}

/// # Safety
/// As for [`Order::submit`].
unsafe fn map(
    order: Order,
    operation: Operation,
    told: Option<&mut Status>,
    run: impl FnOnce(*mut Handle, *mut Status) -> usize,
) -> usize {
    let (mut address, mut own) = (0, CL_SUCCESS);
    let status = told.unwrap_or(&mut own);
    // SAFETY: as the caller promises.
    unsafe {
        order.submit(Request::Data(operation), |event| {
            address = run(event, status);
            (if address == 0 { CL_INVALID_VALUE } else { CL_SUCCESS }, address)
        })
    };
    address
}

/// A migration moves whatever is not there yet, which only the driver knows.
fn warn_of_migration(queue: Handle, function: &str) {
    tracker::with(|tracker| {
        let device = tracker.queues.all[tracker.queues.find(queue)?].device;
        tracker.devices.0[device].warn_of_unseen_moves(function);
        Some(())
    });
}

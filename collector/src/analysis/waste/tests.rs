//! Runs random programs on a simulated device, then again without the uploads that were called
//! needless beyond doubt. The kernels and the host must see the same values.

use super::ledger::Verdict;
use super::*;
use offscope_trace::event::{Allocation, Kernel, Mapping, Transfer};
use offscope_trace::units::CallId;
use proptest::prelude::*;
use std::collections::BTreeSet;
use std::ops::Range;

const LENGTH: usize = 4;
const ELEMENT: u64 = 64;
const HOST: u64 = 1 << 20;

#[derive(Clone, Debug)]
enum Step {
    HostWrites(usize, u8),
    Kernel { has_it: bool, writes: Option<(usize, u8)> },
    Copy(Direction, Range<usize>),
    Reallocate,
}

fn step() -> impl Strategy<Value = Step> {
    let section = || prop_oneof![Just(0..LENGTH), Just(0..LENGTH), Just(0..2), Just(2..4), Just(1..3)];
    prop_oneof![
        2 => (0..LENGTH, 0..2u8).prop_map(|(at, value)| Step::HostWrites(at, value)),
        3 => (any::<bool>(), prop::option::of((0..LENGTH, 0..2u8))).prop_map(|(has_it, writes)| Step::Kernel { has_it, writes }),
        5 => section().prop_map(|section| Step::Copy(Direction::ToDevice, section)),
        2 => section().prop_map(|section| Step::Copy(Direction::FromDevice, section)),
        1 => Just(Step::Reallocate),
    ]
}

/// What the program saw, and its events. A step's events start at its number, and `skipped` are left out.
fn simulate(steps: &[Step], skipped: &BTreeSet<usize>) -> (Vec<[u8; LENGTH]>, Vec<Event>) {
    let (mut host, mut device, mut seen, mut events) = ([0; LENGTH], [9; LENGTH], Vec::new(), Vec::new());
    let mapping = |at: usize, bits| Mapping {
        map_type: MapType(MapType::CLAUSE | bits),
        host_address: HOST + at as u64 * ELEMENT,
        device_address: ELEMENT,
        ..Mapping::default()
    };
    for (number, step) in
        [Step::Reallocate].iter().chain(steps).enumerate().filter(|(at, _)| !skipped.contains(at))
    {
        let (start, call) = (Nanos(number as u64), CallId(number as u64 + 1));
        let (site, lane) = (SiteId(number as u32 % 2), Lane::Thread(1));
        let mut record = |kind| {
            events.push(Event { start, duration: Nanos(0), call, site, lane, device: DeviceId(1), kind })
        };
        match step.clone() {
            Step::HostWrites(at, value) => host[at] = value,
            Step::Kernel { has_it, writes } => {
                if has_it {
                    seen.push(device);
                    writes.inspect(|(at, value)| device[*at] = *value);
                    record(Kind::Reference {
                        bytes: Bytes(0),
                        mapping: mapping(0, MapType::REGION | MapType::ARGUMENT),
                    });
                }
                let (name, geometry) = Default::default();
                record(Kind::Kernel(Kernel { name, timing: Timing::Measured, in_graph: false, geometry }));
            }
            Step::Copy(direction, section) => {
                let (from, to) =
                    if direction == Direction::ToDevice { (host, &mut device) } else { (device, &mut host) };
                to[section.clone()].copy_from_slice(&from[section.clone()]);
                record(Kind::Transfer(Transfer {
                    direction,
                    bytes: Bytes(section.len() as u64 * ELEMENT),
                    mapping: mapping(section.start, 0),
                    memory: Memory::Unknown,
                    peer: DeviceId::NONE,
                    timing: Timing::Measured,
                    in_graph: false,
                    digest: Digest::new(
                        from[section].iter().fold(1, |all, value| all << 8 | u64::from(*value)),
                    ),
                }));
            }
            Step::Reallocate => {
                device = [9; LENGTH];
                record(Kind::Free { address: ELEMENT });
                let bytes = Bytes(LENGTH as u64 * ELEMENT);
                record(Kind::Allocation(Allocation {
                    bytes,
                    mapping: mapping(0, MapType::ENTER),
                    memory: Memory::Device,
                }));
            }
        }
        seen.extend(matches!(step, Step::Copy(Direction::FromDevice, _)).then_some(host));
    }
    (seen, events)
}

impl Observer for Vec<(Operation, usize)> {
    fn wasted(&mut self, operation: &Operation, charge: usize) {
        self.push((*operation, charge));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, ..crate::seeded() })]

    #[test]
    fn needless_uploads_can_all_go_and_each_is_charged_once(steps in prop::collection::vec(step(), 1..24)) {
        let (seen, events) = simulate(&steps, &BTreeSet::new());
        let (catalog, sieve, mut wasted) = (Catalog::default(), Sieve::everything(), Vec::new());
        let mut model = Model::new(&catalog, &sieve, Ledger::new(&mut wasted, 0));
        events.iter().for_each(|event| model.visit(event, true));
        let charges = model.finish(true).charges.all;

        let (mut skipped, mut copies) = (BTreeSet::new(), BTreeSet::new());
        for (operation, charge) in wasted {
            let (at, judgement) = (operation.start.0 as usize, charges[charge].0.judgement);
            let is_copy = at > 0 && matches!(steps[at - 1], Step::Copy(..));
            prop_assert!(!is_copy || copies.insert(at), "step {} is charged twice", at);
            match judgement.verdict {
                Verdict::Overwritten | Verdict::Unread => _ = skipped.insert(at),
                Verdict::Resent | Verdict::SentBack if judgement.doubt.is_none() => _ = skipped.insert(at),
                _ => {}
            }
        }
        prop_assert_eq!(simulate(&steps, &skipped).0, seen, "without {:?}", skipped);
    }
}

//! Follows the calls that allocate, map and free memory.

use super::tracer::Tracer;
use crate::drivers::allocations::Place;
use crate::recorder;
use cupti_sys::calls::Role;
use offscope_trace::definition::Unseen;
use offscope_trace::event::{Kind, Memory};
use offscope_trace::units::DeviceId;

/// What such a call has done. `device` is the current one, which a free changes to its memory's.
///
/// # Safety
/// `params` are those of a function with this role, which has succeeded.
pub unsafe fn outcome(tracer: &Tracer, role: Role, params: *const u64, device: &mut DeviceId) -> Kind {
    // SAFETY: the role says how many parameters there are, and which point to results.
    let (param, result) =
        unsafe { (|i| *params.add(i), |i| (*params.add(i) as *const u64).as_ref().copied().unwrap_or(0)) };
    if let (Role::Allocate(Memory::Managed) | Role::Variable(Memory::Managed), Some(status)) =
        (role, tracer.no_migrations.get())
    {
        let text =
            format!("the program uses managed memory, and its page migrations cannot be seen here: {status}");
        recorder::notice(Unseen::Transfers, text);
    }
    let (all, current) = (&tracer.allocations, *device);
    let place = |memory| Place { memory, device: current };
    match role {
        Role::Allocate(memory) => return all.allocated(result(0), param(1), place(memory), 0),
        Role::AllocateHost => {
            // SAFETY: the role says that the flags are there.
            let flags = unsafe { *params.add(2).cast::<u32>() };
            return all.allocated(result(0), param(1), place(Memory::Pinned), flags);
        }
        Role::AllocatePitched => {
            return all.allocated(result(0), result(1).saturating_mul(param(3)), place(Memory::Device), 0);
        }
        Role::Pin => return all.allocated(param(0), param(1), place(Memory::Pinned), 0),
        Role::Free => return all.freed(param(0), device),
        Role::Map => all.note(param(0), param(1), place(Memory::Device)),
        Role::Unmap => all.forget(param(0), param(1)),
        Role::Variable(memory) if result(0) != 0 => all.note(result(0), result(1), place(memory)),
        _ => {}
    }
    Kind::Call
}

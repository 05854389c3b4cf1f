//! The registers and memory of the function that has called libgomp.

use super::scopes::Location;
use crate::gomp::code::{Code, Reader};
use crate::gomp::peek::peek;
use gimli::{EvaluationResult as Needs, Value};
use std::ffi::c_void;

/// By DWARF's numbers. A call leaves the others undefined.
const PRESERVED: [u16; 6] = [3, 6, 12, 13, 14, 15];
const STACK_POINTER: usize = 7;
const MOST_STEPS: u32 = 1000;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        step: unsafe extern "C" fn(*mut c_void, *mut c_void) -> i32,
        state: *mut c_void,
    ) -> i32;
    fn _Unwind_GetIP(context: *mut c_void) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
    fn _Unwind_GetGR(context: *mut c_void, register: i32) -> usize;
}

#[derive(Default)]
pub struct Frame {
    return_address: usize,
    registers: [Option<usize>; 16],
    /// The canonical frame address, from which GCC counts a function's variables.
    base: Option<usize>,
    module_base: usize,
}

impl Frame {
    /// The frame on this thread's stack to which a call will return at this address.
    pub fn of(return_address: usize, code: &Code) -> Option<Self> {
        unsafe extern "C" fn step(context: *mut c_void, frame: *mut c_void) -> i32 {
            const END_OF_STACK: i32 = 5;
            // SAFETY: the unwinder passes its context and our frame, and knows the preserved registers.
            unsafe {
                let frame = &mut *frame.cast::<Frame>();
                if frame.registers[STACK_POINTER].is_some() {
                    frame.base = Some(_Unwind_GetCFA(context));
                    return END_OF_STACK;
                } else if _Unwind_GetIP(context) == frame.return_address {
                    frame.registers[STACK_POINTER] = Some(_Unwind_GetCFA(context));
                    for register in PRESERVED {
                        frame.registers[usize::from(register)] =
                            Some(_Unwind_GetGR(context, register.into()));
                    }
                }
            }
            0
        }
        let mut frame = Self { return_address, module_base: code.module.base, ..Self::default() };
        // SAFETY: `step` gets the frame back under its own type.
        unsafe { _Unwind_Backtrace(step, (&raw mut frame).cast()) };
        frame.base.is_some().then_some(frame)
    }

    /// How far below the frame's base an address lies, if that is within the frame.
    pub fn below_base(&self, address: usize) -> Option<usize> {
        self.base?.checked_sub(address).filter(|_| Some(address) >= self.registers[STACK_POINTER])
    }

    pub fn at(&self, below_base: usize) -> Option<Location> {
        Some(Location::Memory(self.base? - below_base))
    }

    pub fn evaluate(
        &self,
        expression: gimli::Expression<Reader>,
        encoding: gimli::Encoding,
    ) -> Option<Location> {
        let register = |register: gimli::Register| *self.registers.get(usize::from(register.0))?;
        let word = |word: usize| Value::Generic(word as u64);
        let mut evaluation = expression.evaluation(encoding);
        evaluation.set_max_iterations(MOST_STEPS);
        let mut needs = evaluation.evaluate();
        loop {
            needs = match needs.ok()? {
                Needs::Complete => break,
                Needs::RequiresMemory { address, size: 8, .. } => {
                    evaluation.resume_with_memory(word(peek(address as usize)?))
                }
                Needs::RequiresRegister { register: wanted, .. } => {
                    evaluation.resume_with_register(word(register(wanted)?))
                }
                Needs::RequiresFrameBase => evaluation.resume_with_frame_base(self.base? as u64),
                Needs::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address.wrapping_add(self.module_base as u64))
                }
                _ => return None,
            };
        }
        let [piece] = evaluation.as_result() else { return None };
        Some(match piece.location {
            gimli::Location::Address { address } => Location::Memory(address as usize),
            gimli::Location::Register { register: holder } => Location::Value(register(holder)?),
            gimli::Location::Value { value } => Location::Value(value.to_u64(!0).ok()? as usize),
            _ => return None,
        })
    }
}

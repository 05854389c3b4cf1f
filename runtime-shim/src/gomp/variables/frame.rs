//! The registers and memory of the function that has called libgomp.

use super::scopes::Location;
use crate::gomp::code::{Code, Reader};
use crate::gomp::peek::peek;
use gimli::{EvaluationResult as Needs, Value};

/// By DWARF's number.
const STACK_POINTER: usize = 7;
const MOST_STEPS: u32 = 1000;

#[derive(Default)]
pub struct Frame {
    registers: [Option<usize>; 16],
    /// The canonical frame address, from which GCC counts a function's variables.
    base: Option<usize>,
    module_base: usize,
}

impl Frame {
    /// The frame on this thread's stack to which a call will return at this address.
    pub fn of(return_address: usize, code: &Code) -> Option<Self> {
        let mut frame = Self { module_base: code.module.base, ..Self::default() };
        crate::os::unwind::walk(|context| {
            if frame.registers[STACK_POINTER].is_some() {
                frame.base = Some(context.stack_pointer());
            } else if context.address() == return_address {
                frame.registers[STACK_POINTER] = Some(context.stack_pointer());
                for (number, value) in context.preserved_registers() {
                    frame.registers[usize::from(number)] = Some(value);
                }
            }
            frame.base.is_none()
        });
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

//! NVTX's ranges. Each module that uses NVTX has its own copy, which loads the library that
//! `NVTX_INJECTION64_PATH` names and lets it fill in tables of functions.

use super::api::bytes;
use super::stack::{self, Key};
use crate::guard::{self, lock};
use crate::lifecycle::PerProcess;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::ffi::{c_char, c_void};
use std::sync::Mutex;

/// `NVTX_NO_PUSH_POP_TRACKING`, which is also what a program gets without a tool.
const NO_DEPTH: i32 = -2;

/// A domain or a registered string.
type Handle = Option<&'static Vec<u8>>;

/// `NvtxExportTableCallbacks`.
#[repr(C)]
struct Callbacks {
    size: usize,
    table_of: unsafe extern "C" fn(module: u32, table: &mut *const *mut usize, last: &mut u32) -> i32,
}

/// `nvtxEventAttributes_v2`.
#[repr(C)]
struct Attributes {
    version: u16,
    size: u16,
    category_colour_and_payload: [u32; 7],
    message_type: i32,
    message: *const c_void,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn InitializeInjectionNvtx2(export: unsafe extern "C" fn(u32) -> *const Callbacks) -> i32 {
    const CALLBACKS: u32 = 1;
    const CORE: u32 = 1;
    const CORE2: u32 = 5;
    macro_rules! entries {
        ($($module:ident $place:literal $function:expr),*) => { [$(($module, $place, $function as *const () as usize)),*] };
    }
    let entries = entries![
        CORE 4 start::<Attributes>, CORE 5 start::<c_char>, CORE 6 start::<Wide>, CORE 7 end,
        CORE 8 push::<Attributes>, CORE 9 push::<c_char>, CORE 10 push::<Wide>, CORE 11 pop,
        CORE2 2 start_in::<Attributes>, CORE2 3 end_in, CORE2 4 push_in::<Attributes>, CORE2 5 pop_in,
        CORE2 10 register::<c_char>, CORE2 11 register::<Wide>, CORE2 12 create::<c_char>, CORE2 13 create::<Wide>
    ];
    // SAFETY: NVTX hands out tables of pointers to its own function pointers, with the last one's place.
    unsafe {
        let Some(callbacks) = export(CALLBACKS).as_ref().filter(|_| !guard::has_failed()) else { return 0 };
        for (module, place, function) in entries {
            let (mut table, mut last) = (std::ptr::null(), 0);
            if (callbacks.table_of)(module, &mut table, &mut last) != 0
                && place <= last
                && let Some(slot) = (*table.add(place as usize)).as_mut()
            {
                *slot = function;
            }
        }
    }
    1
}

/// `wchar_t`.
#[repr(transparent)]
struct Wide(u32);

/// A form in which NVTX takes a name.
trait Message {
    /// # Safety
    /// The pointer is null, or to a whole message that lives for `'a`.
    unsafe fn text<'a>(message: *const Self) -> Cow<'a, [u8]>;
}

impl Message for c_char {
    unsafe fn text<'a>(message: *const Self) -> Cow<'a, [u8]> {
        // SAFETY: as the caller promises.
        unsafe { bytes(message) }.into()
    }
}

impl Message for Wide {
    unsafe fn text<'a>(message: *const Self) -> Cow<'a, [u8]> {
        // SAFETY: as the caller promises. Nothing is read past the zero.
        let units = (0..)
            .map_while(|at| Some(unsafe { message.wrapping_add(at).as_ref() }?.0).filter(|unit| *unit != 0));
        let text: String =
            units.map(|unit| char::from_u32(unit).unwrap_or(char::REPLACEMENT_CHARACTER)).collect();
        text.into_bytes().into()
    }
}

impl Message for Attributes {
    unsafe fn text<'a>(attributes: *const Self) -> Cow<'a, [u8]> {
        // SAFETY: as the caller promises. The type says what the message points to.
        unsafe {
            match attributes.as_ref().map(|attributes| (attributes.message_type, attributes.message)) {
                Some((1, message)) => c_char::text(message.cast()),
                Some((2, message)) => Wide::text(message.cast()),
                Some((3, handle)) => handle.cast::<Vec<u8>>().as_ref().map_or(&[][..], Vec::as_slice).into(),
                _ => Cow::default(),
            }
        }
    }
}

/// One text has one handle, so that the modules which create a domain share its stack.
unsafe extern "C" fn create<M: Message>(name: *const M) -> Handle {
    type Texts = FxHashMap<&'static [u8], &'static Vec<u8>>;
    static TEXTS: PerProcess<Mutex<Texts>> = PerProcess::new();
    // SAFETY: the name is the program's.
    let (text, mut texts) = (unsafe { M::text(name) }, lock(TEXTS.get_or_init(Mutex::default)));
    texts.get(&*text).copied().or_else(|| {
        let kept = &*Box::leak(Box::new(text.into_owned()));
        texts.insert(kept, kept);
        Some(kept)
    })
}

unsafe extern "C" fn register<M: Message>(_: Handle, text: *const M) -> Handle {
    // SAFETY: the text is the program's.
    unsafe { create(text) }
}

/// # Safety
/// The message is the program's.
unsafe fn name<'a, M: Message>(domain: Handle, message: *const M) -> Cow<'a, [u8]> {
    // SAFETY: as the caller promises.
    let text = unsafe { M::text(message) };
    match domain {
        Some(domain) => [domain, &b":"[..], &text].concat().into(),
        None => text,
    }
}

fn stack_of(domain: Handle) -> Key {
    Key::Nvtx(domain.map_or(0, |domain| std::ptr::from_ref(domain) as usize))
}

unsafe extern "C" fn push_in<M: Message>(domain: Handle, message: *const M) -> i32 {
    // SAFETY: the message is the program's.
    stack::push(stack_of(domain), &unsafe { name(domain, message) });
    NO_DEPTH
}

extern "C" fn pop_in(domain: Handle) -> i32 {
    stack::pop(stack_of(domain));
    NO_DEPTH
}

unsafe extern "C" fn start_in<M: Message>(domain: Handle, message: *const M) -> u64 {
    let id = stack::new_id();
    // SAFETY: the message is the program's.
    stack::start(Key::Started(id), &unsafe { name(domain, message) });
    id
}

extern "C" fn end_in(_: Handle, id: u64) {
    end(id);
}

unsafe extern "C" fn push<M: Message>(message: *const M) -> i32 {
    // SAFETY: the message is the program's.
    unsafe { push_in(None, message) }
}

extern "C" fn pop() -> i32 {
    pop_in(None)
}

unsafe extern "C" fn start<M: Message>(message: *const M) -> u64 {
    // SAFETY: the message is the program's.
    unsafe { start_in(None, message) }
}

extern "C" fn end(id: u64) {
    stack::stop(Key::Started(id));
}

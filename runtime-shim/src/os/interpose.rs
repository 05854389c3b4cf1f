//! Stands in for another library's function, and finds that function.

use super::modules::{self, Loaded, exports};
use crate::guard::attempt;
use once_cell::race::OnceBox;
use std::ffi::{CStr, CString};

/// Exports a function whose body also gets the address that it will return to. A `hidden` one is not exported.
///
/// Rust cannot ask for that address. A trampoline puts it in a floating-point register, which
/// leaves all integer arguments where they are, on the stack too.
macro_rules! interpose {
    (fn $($rest:tt)*) => {
        interpose!(#[unsafe(no_mangle)] hidden fn $($rest)*);
    };
    ($(#[$export:meta])? hidden fn $name:ident[$caller:ident]($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)? $body:block) => {
        $(#[$export])?
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            unsafe extern "C" fn body($($argument: $type,)* caller: f64) $(-> $result)? {
                let $caller = caller.to_bits() as usize;
                $body
            }
            core::arch::naked_asm!(".cfi_startproc", "movq xmm0, [rsp]", "jmp {}", ".cfi_endproc", sym body)
        }
    };
}

/// Calls the C function at an address.
macro_rules! call_at {
    ($address:expr, ($($argument:ident: $type:ty),*) -> $result:ty) => {
        std::mem::transmute::<usize, unsafe extern "C" fn($($type),*) -> $result>($address)($($argument),*)
    };
}

/// The definition of `name` that comes after ours in the global scope.
pub fn next(name: &CStr) -> Option<usize> {
    lookup(libc::RTLD_NEXT, name)
}

/// The first definition of `name` in the global scope.
pub fn global(name: &CStr) -> Option<usize> {
    lookup(libc::RTLD_DEFAULT, name)
}

/// The definition of `name` that the code at `caller` would have got without us. Where the
/// caller was loaded with `RTLD_LOCAL`, only its own dependencies have it. Failing that, it is
/// sought in any library whose file name begins with `library`.
///
/// The loader is asked only where the modules' tables leave a doubt: it waits for any `dlopen` in
/// progress, whose constructors may in turn be waiting for this thread.
pub fn original(name: &CStr, caller: usize, library: &str) -> Option<usize> {
    attempt(|| from_tables(name, caller, library)).unwrap_or_else(|| ask_loader(name, caller, library))
}

fn from_tables(name: &CStr, caller: usize, library: &str) -> Option<usize> {
    let mut found = exports::of(name);
    found.retain(|export| !export.module.contains(original as *const () as usize));
    let by_binding = || {
        let targets = exports::bound_from(caller);
        let mut used = found.iter().filter(|export| targets.iter().any(|at| export.module.contains(*at)));
        used.next().filter(|_| used.next().is_none())
    };
    let certain = match found.as_slice() {
        [] => return None,
        [only] if only.module.is_named(library) => Some(only),
        _ => next_from_start(&found).or_else(by_binding),
    };
    certain.and_then(|export| export.address).or_else(|| ask_loader(name, caller, library))
}

/// As [`next`], among the libraries that were loaded at the start and stay. This never waits for the loader.
pub fn permanent(name: &CStr) -> Option<usize> {
    attempt(|| next_from_start(&exports::of(name))?.address).unwrap_or_else(|| next(name))
}

/// A module's own definition of `name`. This never waits for the loader.
pub fn defined_by(module: &Loaded, name: &CStr) -> Option<usize> {
    attempt(|| exports::of(name).into_iter().find(|export| export.module == *module)?.address)
        .unwrap_or_else(|| seen_from(module, name))
}

fn next_from_start(found: &[exports::Export]) -> Option<&exports::Export> {
    static START: OnceBox<Option<(usize, usize)>> = OnceBox::new();
    let (ours, count) =
        (*START.get_or_init(|| Box::new(exports::start_with(original as *const () as usize))))?;
    found.iter().find(|export| (ours + 1..count).contains(&export.position))
}

fn ask_loader(name: &CStr, caller: usize, library: &str) -> Option<usize> {
    let from = |module: Loaded| seen_from(&module, name);
    next(name)
        .or_else(|| from(modules::containing(caller)?))
        .or_else(|| modules::all().into_iter().filter(|module| module.is_named(library)).find_map(from))
}

fn seen_from(module: &Loaded, name: &CStr) -> Option<usize> {
    let path = CString::new(module.name.as_os_str().as_encoded_bytes()).ok()?;
    within(&path, name).filter(|address| !modules::is_ours(*address))
}

/// The definition of `name` in a library that is loaded already, or in its dependencies.
pub fn within(library: &CStr, name: &CStr) -> Option<usize> {
    // SAFETY: with RTLD_NOLOAD this only takes, and gives back, a reference to loaded code.
    unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        libc::dlerror();
        (!handle.is_null()).then(|| (lookup(handle, name), libc::dlclose(handle)).0)?
    }
}

/// Makes a loaded library's symbol stand for `replacement`, for those who ask `dlsym` for it by the
/// library's own handle.
pub fn redirect(library: &CStr, name: &CStr, replacement: usize) -> Option<()> {
    const RTLD_DL_SYMENT: i32 = 1;
    let original = within(library, name).filter(|address| !modules::is_ours(*address))?;
    // SAFETY: on success the loader points to the symbol's name and entry, which last with the library.
    let (entry, value) = unsafe {
        let (mut found, mut entry) = (std::mem::zeroed(), std::ptr::null_mut());
        libc::dladdr1(original as *const _, &mut found, &mut entry, RTLD_DL_SYMENT);
        let entry =
            entry.cast::<libc::Elf64_Sym>().as_ref().filter(|_| CStr::from_ptr(found.dli_sname) == name)?;
        (&raw const entry.st_value, entry.st_value)
    };
    let value = value.wrapping_add(replacement.wrapping_sub(original) as u64);
    super::imports::overwrite([(entry as usize, value as usize)].into_iter())
}

fn lookup(handle: *mut libc::c_void, name: &CStr) -> Option<usize> {
    // SAFETY: the handle is valid. Reading the error keeps it from the program's next `dlerror`.
    unsafe {
        let address = libc::dlsym(handle, name.as_ptr());
        libc::dlerror();
        (!address.is_null()).then_some(address as usize)
    }
}

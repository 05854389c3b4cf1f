//! Lets libomptarget reach OMPT where only `libomp.so.5` is installed.
//!
//! libomptarget connects by opening `libomp.so`, and stays silent where that fails or is another
//! copy. We then load an empty library of that name, which depends on the copy in use: the loader
//! matches loaded names first, and looks symbols up through dependencies.

use crate::os::{interpose, modules};
use std::ffi::CString;
use std::io::Write;
use std::os::fd::{AsRawFd, FromRawFd};

const ALIAS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/alias.so"));

pub fn provide() -> Option<()> {
    const CONNECT: &std::ffi::CStr = c"ompt_libomp_connect";
    let in_use = interpose::within(c"libomp.so.5", CONNECT)?;
    if interpose::within(c"libomp.so", CONNECT) == Some(in_use)
        || modules::all().iter().any(|module| module.name.ends_with("libomp.so"))
    {
        return None;
    }
    // SAFETY: the descriptor is new and ours alone, and the library has no code.
    unsafe {
        let descriptor =
            libc::syscall(libc::SYS_memfd_create, c"libomp.so".as_ptr(), libc::MFD_CLOEXEC) as i32;
        let mut file = (descriptor >= 0).then(|| std::fs::File::from_raw_fd(descriptor))?;
        file.write_all(ALIAS).inspect_err(crate::os::manners::discard_signal_of).ok()?;
        // The loader remembers paths. Spelt plainly, this one could be the program's next.
        let path = CString::new(format!("/proc/self/fd/../fd/./{}", file.as_raw_fd())).ok()?;
        libc::dlopen(path.as_ptr(), libc::RTLD_LAZY);
        libc::dlerror();
    }
    Some(())
}

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| offscope_fuzz::symbol(input));

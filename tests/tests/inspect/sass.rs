//! The shim's own reading of NVIDIA's machine code, against `nvdisasm`'s, on every architecture that it reads.

use super::found::{atomics, case, inspect, kernel};
use super::oracles::assert_as_ptxas_says;
use super::samples::{FOR_NVIDIA, PTX, offloaded};
use offscope_device_code::{Image, KNOWN_SASS};
use offscope_tests::compile::ptxas;
use offscope_tests::json::row;
use serde_json::{Value, json};
use std::fmt::Write;
use std::path::Path;

const SPACES: [&str; 3] = ["global", "shared", "generic"];
const INTEGERS: [(&str, &[&str]); 6] = [
    ("u32", &["add", "min", "max", "inc", "dec"]),
    ("s32", &["add", "min", "max"]),
    ("u64", &["add", "min", "max"]),
    ("s64", &["min", "max"]),
    ("b32", &["and", "or", "xor", "exch", "cas"]),
    ("b64", &["and", "or", "xor", "exch", "cas"]),
];
const FLOATS: [(&str, &[&str]); 4] =
    [("f32", &["add"]), ("f64", &["add"]), ("noftz.f16", &["add"]), ("noftz.f16x2", &["add"])];
const SINCE_90: [(&str, &[&str]); 6] = [
    ("b128", &["exch", "cas"]),
    ("noftz.bf16x2", &["add"]),
    ("v2.f32", &["add"]),
    ("v4.f32", &["add"]),
    ("noftz.v2.f16x2", &["min", "max"]),
    ("noftz.v4.bf16x2", &["min"]),
];

/// A kernel for each space and type, and for each space, order and scope.
fn every_atomic(sm: u32) -> String {
    let mut text = String::new();
    let mut add_kernel = |name: String, body: &str| {
        let wide = if sm >= 90 { ".reg .b128 q<5>; mov.b128 q0, {d0, d1};" } else { "" };
        let registers = ".reg .b64 a, d<5>; .reg .b32 t, w<5>; .reg .b16 h<5>;";
        let start = "ld.param.u64 a, [p]; mov.u32 t, %tid.x; mad.wide.u32 a, t, 64, a; ld.global.v2.b64 {d0, d1}, [a];";
        let narrow = "mov.b64 {w0, w1}, d0; mov.b32 {h0, h1}, w0;";
        writeln!(text, ".entry {name}(.param .u64 p) {{ {registers} {start} {narrow} {wide}\n{body} ret; }}")
            .unwrap();
    };
    for space in SPACES {
        let state = if space == "generic" { String::new() } else { format!(".{space}") };
        for (kind, operations) in
            INTEGERS.iter().chain(&FLOATS).chain(if sm >= 90 { &SINCE_90[..] } else { &[] })
        {
            let length = kind.split_once('v').map(|(_, rest)| usize::from(rest.as_bytes()[0] - b'0'));
            if length.is_some() && space != "global" {
                continue;
            }
            let (file, bits) = [("128", ('q', 128)), ("64", ('d', 64)), ("16", ('h', 16))]
                .into_iter()
                .find_map(|(end, file)| kind.ends_with(end).then_some(file))
                .unwrap_or(('w', 32));
            let vector = |first: usize, step: usize| match length {
                Some(length) => format!(
                    "{{{}}}",
                    (0..length)
                        .map(|at| format!("{file}{}", first + step * at))
                        .collect::<Vec<_>>()
                        .join(", ")
                ),
                None => format!("{file}{first}"),
            };
            let (value, result) = (vector(0, 0), vector(1, 1));
            let keep = match bits {
                128 => "mov.b128 {d2, d3}, q1; st.volatile.global.b64 [a], d2;".to_owned(),
                _ => format!("st.volatile.global.b{bits} [a], {file}1;"),
            };
            let mut body = String::new();
            for op in *operations {
                let new = if *op == "cas" { format!(", {result}") } else { String::new() };
                writeln!(body, "atom{state}.{op}.{kind} {result}, [a+16], {value}{new}; {keep}").unwrap();
                if !["cas", "exch"].contains(op) {
                    writeln!(body, "red{state}.{op}.{kind} [a+32], {value};").unwrap();
                }
            }
            add_kernel(format!("{space}_{}", kind.replace('.', "_")), &body);
        }
        for scope in ["cta", "gpu", "sys"] {
            let mut body = String::new();
            for (fence, order) in [
                ("", "relaxed"),
                ("", "acquire"),
                ("", "release"),
                ("", "acq_rel"),
                (&*format!("fence.sc.{scope};"), "acquire"),
            ] {
                writeln!(
                    body,
                    "{fence} atom.{order}.{scope}{state}.add.u32 w1, [a], w1; st.volatile.global.b32 [a], w1;"
                )
                .unwrap();
            }
            add_kernel(format!("{space}_{scope}"), &body);
        }
    }
    text
}

/// Returns what `inspect` says.
fn assert_skimmed_alike(cubin: &Path) -> Value {
    let (found, bytes) = (inspect(cubin), std::fs::read(cubin).unwrap());
    for skimmed in Image::parse(&bytes).unwrap().skim().unwrap() {
        let disassembled = row(&found, "kernels", json!({"symbol": skimmed.symbol}));
        for (field, value) in json!(skimmed.facts).as_object().unwrap() {
            assert_eq!(
                *value, disassembled[field],
                "{field} of {} for {}",
                skimmed.symbol, skimmed.facts.arch
            );
        }
    }
    found
}

fn check(architectures: impl Iterator<Item = u32>) {
    let (case, real) = (case(), std::fs::read_to_string(&*PTX).unwrap());
    for sm in architectures {
        let (ptx, cubin) = (case.path("all.ptx"), case.path("all.cubin"));
        let arch = format!("sm_{sm}{}", if [90, 100].contains(&sm) { "a" } else { "" });
        std::fs::write(&ptx, real.replace(".target sm_90", &format!(".target {arch}")) + &every_atomic(sm))
            .unwrap();
        let log = ptxas(&ptx, &arch, &cubin);
        let found = assert_skimmed_alike(&cubin);
        assert_as_ptxas_says(&found, &log);
        assert!(
            row(&found, "kernels", json!({"name": "lock", "arch": arch}))["occupancy"].is_object(),
            "{arch}"
        );
        // In global memory each of these is one instruction, which must say what the PTX does.
        let written = inspect(&ptx);
        for name in INTEGERS
            .map(|(kind, _)| kind)
            .into_iter()
            .chain(["f32", "f64", "gpu", "sys"])
            .map(|kind| format!("global_{kind}"))
            .chain(["largest", "attempts", "anywhere"].map(Into::into))
        {
            assert_eq!(
                atomics(kernel(&found, &name), "atomics"),
                atomics(kernel(&written, &name), "atomics"),
                "{name} for {arch}"
            );
        }
    }
}

#[test]
fn before_hopper() {
    check(KNOWN_SASS.into_iter().filter(|sm| *sm < 90));
}

#[test]
fn from_hopper_on() {
    check(KNOWN_SASS.into_iter().filter(|sm| *sm >= 90));
    assert_skimmed_alike(&offloaded(&FOR_NVIDIA.path));
}

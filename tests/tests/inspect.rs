//! `offscope inspect` on real compilers' output, against what those compilers and their tools say of it.

#[path = "inspect/interrupt.rs"]
mod interrupt;
#[path = "inspect/mutations.rs"]
mod mutations;
#[path = "inspect/samples.rs"]
mod samples;
#[path = "inspect/sass.rs"]
mod sass;

use offscope_tests::case::{Case, run, succeeded};
use offscope_tests::compile::{Compiler, compile, gcc_for_nvidia, opencl, path_with_cuda_tools, succeed};
use offscope_tests::json::{assert_warns, row, rows};
use offscope_tests::oracle::line;
use offscope_tests::paths::tool;
use samples::*;
use serde_json::{Value, json};
use std::path::Path;

fn case() -> Case {
    Case::default().with("PATH", path_with_cuda_tools())
}

fn inspect_in(case: &Case, file: &Path) -> Value {
    serde_json::from_str(&succeeded(case.offscope(&["inspect", "--json"]).arg(file)).stdout).unwrap()
}

fn inspect(file: &Path) -> Value {
    let found = inspect_in(&case(), file);
    assert_eq!(found["warnings"], json!([]));
    found
}

#[track_caller]
fn kernel<'a>(found: &'a Value, name: &str) -> &'a Value {
    row(found, "kernels", json!({"name": name}))
}

/// Such as "global cas f64 relaxed device retry", each kind once, sorted.
fn atomics(kernel: &Value, whose: &str) -> Vec<String> {
    let describe = |atomic: &Value| {
        let kind = format!("{}{}", if atomic["floating"] == true { 'f' } else { 'i' }, atomic["bits"]);
        let retry = (atomic["retry_loop"] == true).then_some("retry");
        let text = |field| atomic[field].as_str();
        let words = [text("space"), text("op"), Some(&kind), text("order"), text("scope"), retry];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let all: std::collections::BTreeSet<_> = kernel[whose].as_array().unwrap().iter().map(describe).collect();
    all.into_iter().collect()
}

#[track_caller]
fn assert_atomics(found: &Value, expected: &[(&str, &[&str])]) {
    for (name, expected) in expected {
        assert_eq!(atomics(kernel(found, name), "atomics"), *expected, "in {name}");
    }
}

/// Each finding's kind and the kernel that it names, sorted.
fn findings(found: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let naming = &finding[if finding["line"].is_null() { "function" } else { "summary" }];
        format!(
            "{} {}",
            finding["kind"].as_str().unwrap(),
            naming.as_str().unwrap().split(' ').next().unwrap()
        )
    };
    let mut all: Vec<_> = found["findings"].as_array().unwrap().iter().map(describe).collect();
    all.sort();
    all
}

/// The number that ends a text.
fn last_number(text: &str) -> u64 {
    text.split_whitespace().last().unwrap().parse().unwrap()
}

/// Holds every kernel against the output of `ptxas -v`.
fn assert_as_ptxas_says(found: &Value, log: &str) {
    let entries: Vec<_> = log.split("Compiling entry function '").skip(1).collect();
    assert_eq!(entries.len(), found["kernels"].as_array().unwrap().len());
    for entry in entries {
        let kernel = row(found, "kernels", json!({"symbol": entry.split('\'').next()}));
        // The functions that the kernel calls follow it.
        let own: String = entry.split("Function properties").take(2).collect();
        let total = |unit: &str| own.split_once(unit).map_or(0, |(before, _)| last_number(before));
        let expected = json!([
            total(" registers"),
            total(" bytes smem"),
            total(" bytes spill stores"),
            total(" bytes spill loads"),
            total(" bytes cumulative stack")
        ]);
        let spills = &kernel["spills"];
        let ours = [
            &kernel["registers"],
            &kernel["shared_bytes"],
            &spills["stored_bytes"],
            &spills["loaded_bytes"],
            &kernel["stack_bytes"],
        ];
        assert_eq!(json!(ours), expected, "{entry}");
    }
}

/// Holds every kernel against the notes as `llvm-readelf` prints them.
fn assert_as_readelf_says(found: &Value, code_object: &Path) {
    let notes = succeeded(case().command(&["llvm-readelf-22", "--notes"]).arg(code_object)).stdout;
    let entries: Vec<_> = notes.split("\n  - .").skip(1).collect();
    assert_eq!(entries.len(), found["kernels"].as_array().unwrap().len());
    for entry in entries {
        let field = |name: &str| {
            entry.split_once(&format!("\n    .{name}:")).unwrap().1.lines().next().unwrap().trim()
        };
        let kernel = row(found, "kernels", json!({"symbol": field("name"), "arch": "gfx90a"}));
        for (ours, theirs) in [
            ("/registers", "vgpr_count"),
            ("/scalar_registers", "sgpr_count"),
            ("/spills/vector_registers", "vgpr_spill_count"),
            ("/spills/scalar_registers", "sgpr_spill_count"),
            ("/shared_bytes", "group_segment_fixed_size"),
            ("/stack_bytes", "private_segment_fixed_size"),
            ("/warp_size", "wavefront_size"),
        ] {
            assert_eq!(
                kernel.pointer(ours).unwrap().to_string(),
                field(theirs),
                "{theirs} of {}",
                field("name")
            );
        }
    }
}

const REGION_NAMES: [&str; 10] =
    ["combined", "generic", "turned", "serial", "reduce", "calls", "add", "multiply", "scheduled", "both"];

fn assert_regions_are_placed(found: &Value) {
    assert_eq!(found["kernels"].as_array().unwrap().len(), REGION_NAMES.len());
    for name in REGION_NAMES {
        let kernel = kernel(found, name);
        assert_eq!(kernel["line"], line(REGIONS, name), "{name}");
        assert!(kernel["file"].as_str().unwrap().ends_with(REGIONS), "{kernel}");
    }
}

/// The optimiser names each kernel that it turns SPMD, and each that it leaves with a state machine.
fn assert_as_remarks_say(found: &Value, remarks: &str) {
    assert_regions_are_placed(found);
    for name in REGION_NAMES {
        // That of the directive, or of the statement under it.
        let places = [0, 1].map(|below| format!("regions.c:{}:", line(REGIONS, name) + below));
        let has = |ids: &[&str]| {
            remarks.lines().any(|remark| {
                places.iter().any(|place| remark.contains(place)) && ids.iter().any(|id| remark.contains(id))
            })
        };
        let mode = match (has(&["OMP120"]), has(&["OMP130", "OMP131", "OMP132"])) {
            (true, _) => "generic_spmd",
            (_, true) => "generic",
            _ => "spmd",
        };
        assert_eq!(kernel(found, name)["mode"], mode, "{name}");
    }
    row(found, "kernels", json!({"name": "turned", "mode": "generic_spmd"}));
    row(
        found,
        "kernels",
        json!({"name": "combined", "min_teams": 8, "max_teams": 8, "max_threads": 96, "reduction": null}),
    );
    // A double and an int, for each of 1,024 teams.
    row(
        found,
        "kernels",
        json!({"name": "reduce", "reduction": {"data_bytes": 16, "buffer_bytes": 16 << 10}}),
    );
    let finding = row(found, "findings", json!({"kind": "generic_mode", "line": line(REGIONS, "generic")}));
    assert!(finding["advice"].as_str().unwrap().contains("target teams distribute parallel for"));
    assert_eq!(finding["source_line"], "#pragma omp target teams distribute // @generic");
    assert_atomics(found, &[("combined", &[]), ("generic", &[]), ("reduce", &[])]);
    for name in ["generic", "reduce", "scheduled", "both"] {
        assert!(!atomics(kernel(found, name), "runtime_atomics").is_empty(), "{name}");
    }
    row(kernel(found, "both"), "atomics", json!({"op": "add", "line": line(REGIONS, "beside") + 1}));
}

#[test]
fn openmp_for_nvidia() {
    let found = inspect(&FOR_NVIDIA.path);
    assert_eq!(rows(&found, "kernels", json!({"arch": "sm_90"})).len(), REGION_NAMES.len());
    assert_as_ptxas_says(&found, &FOR_NVIDIA.log);
    assert_as_remarks_say(&found, &FOR_NVIDIA.log);
    assert_atomics(
        &found,
        &[
            ("calls", &["generic add i32 relaxed device"]),
            ("add", &["global add f64 relaxed device"]),
            ("multiply", &["global cas f64 relaxed device retry"]),
            ("scheduled", &["shared cas f64 retry"]),
            ("both", &["global add i32 relaxed device"]),
        ],
    );
    let expected = [
        "atomic_retry_loop multiply",
        "atomic_retry_loop scheduled",
        "generic_mode generic",
        "generic_mode serial",
    ];
    assert_eq!(findings(&found), expected);

    let text = succeeded(case().offscope(&["inspect"]).arg(&FOR_NVIDIA.path)).stdout;
    assert!(
        text.contains("generic_spmd") && text.contains("teams reduction of 16 B, with a buffer of 16.4 kB"),
        "{text}"
    );
    assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
}

#[test]
fn openmp_for_amd() {
    let found = inspect(&FOR_AMD.path);
    assert_as_readelf_says(&found, &offloaded(&FOR_AMD.path));
    assert_as_remarks_say(&found, &FOR_AMD.log);
    assert_atomics(
        &found,
        &[
            ("calls", &["generic add i32"]),
            ("add", &["generic cas f64 retry"]),
            ("scheduled", &["shared add f64"]),
            ("both", &["generic add i32"]),
        ],
    );
    let finding =
        row(&found, "findings", json!({"kind": "atomic_retry_loop", "line": line(REGIONS, "sum") + 1}));
    assert!(finding["advice"].as_str().unwrap().contains("-munsafe-fp-atomics"));
}

#[test]
fn the_users_atomics_stay_theirs_where_they_look_like_the_runtimes() {
    const LOOKALIKES: &str = "inspect/lookalikes.c";
    let (case, source) = (case(), source(LOOKALIKES));
    let [nvidia, amd] = [Compiler::Llvm19ForNvidia, Compiler::Llvm19ForAmd]
        .map(|compiler| inspect(&compile(compiler, &source, &["-g"], &case.path("program"))));
    let gcc = inspect(&gcc_for_nvidia(&source, &case.path("program")));
    for found in [&nvidia, &amd, &gcc] {
        row(kernel(found, "named"), "atomics", json!({"op": "add", "bits": 32}));
        row(kernel(found, "printing"), "atomics", json!({"bits": 64}));
        row(found, "findings", json!({"kind": "atomic_order", "line": line(LOOKALIKES, "strong") + 1}));
    }
    assert_atomics(
        &nvidia,
        &[("printing", &["shared cas i64 retry"]), ("ordered", &["global add i64 seq_cst device"])],
    );
    assert_eq!(atomics(kernel(&nvidia, "ordered"), "runtime_atomics"), ["shared cas i64 retry"]);
    row(kernel(&amd, "ordered"), "runtime_atomics", json!({"space": "global"}));
}

#[test]
fn a_library_for_the_host_plugin_has_no_mode() {
    let found = inspect(&FOR_HOST.path);
    assert_regions_are_placed(&found);
    assert_eq!(
        rows(&found, "kernels", json!({"arch": "x86_64", "mode": null, "registers": null})).len(),
        REGION_NAMES.len()
    );
    assert_atomics(
        &found,
        &[("calls", &["generic add i32"]), ("add", &["generic cas f64 retry"]), ("reduce", &[])],
    );
    assert!(rows(&found, "findings", json!({"kind": "generic_mode"})).is_empty());
}

#[test]
fn gcc_embeds_ptx() {
    let found = inspect(&FROM_GCC.path);
    assert_regions_are_placed(&found);
    assert_eq!(
        rows(&found, "kernels", json!({"arch": "sm_80", "mode": null, "registers": null})).len(),
        REGION_NAMES.len()
    );
    assert_atomics(
        &found,
        &[
            ("combined", &[]),
            ("calls", &["generic add i32 relaxed device"]),
            ("multiply", &["generic cas f64 relaxed device retry"]),
            ("both", &["generic add i32 relaxed device"]),
        ],
    );
    assert!(!atomics(kernel(&found, "combined"), "runtime_atomics").is_empty());
}

#[test]
fn llvms_ptx_has_the_modes_too() {
    let (ptx, cubin) = (inspect(&llvm_ptx()), inspect(&FOR_NVIDIA.path));
    for name in REGION_NAMES {
        for field in ["mode", "line", "max_threads", "max_teams", "reduction"] {
            assert_eq!(kernel(&ptx, name)[field], kernel(&cubin, name)[field], "{field} of {name}");
        }
    }
    assert_atomics(&ptx, &[("generic", &[]), ("reduce", &[]), ("scheduled", &["shared add f64 relaxed"])]);
}

#[test]
fn cuda_as_fat_binary_cubin_and_ptx() {
    let [program, cubin, ptx] = [&CUDA.path, &CUBIN.path, &*PTX].map(|file| inspect(file));
    assert_as_ptxas_says(&program, &CUDA.log);
    assert_eq!(program["kernels"], cubin["kernels"]);
    for found in [&program, &ptx] {
        assert_atomics(
            found,
            &[
                ("caller", &["global add i32 relaxed device"]),
                ("ordered", &["generic add i32 seq_cst system"]),
                ("lock", &["global cas i32 relaxed device", "global exchange i32 release device"]),
                ("attempts", &["global cas i32 relaxed device"]),
                ("anywhere", &["generic add f64 relaxed device"]),
                ("largest", &["global cas f32 relaxed device retry"]),
            ],
        );
        row(kernel(found, "largest"), "atomics", json!({"line": line(KERNELS, "largest")}));
        row(found, "findings", json!({"kind": "atomic_order", "line": line(KERNELS, "ordered")}));
        row(found, "kernels", json!({"name": "histogram", "shared_bytes": 1040, "mode": null}));
        row(
            found,
            "kernels",
            json!({"name": "spilling", "max_threads": 1024, "line": line(KERNELS, "spilling")}),
        );
    }
    row(
        kernel(&program, "histogram"),
        "atomics",
        json!({"space": "shared", "retry_loop": true, "line": line(KERNELS, "shared_double")}),
    );
    let expected = [
        "atomic_order ordered",
        "atomic_retry_loop histogram",
        "atomic_retry_loop largest",
        "atomic_scope ordered",
        "register_spills spilling",
    ];
    assert_eq!(findings(&program), expected);
    // Four blocks of 48,000 bytes fit in 228 KiB, which makes 512 threads of 2,048.
    assert_eq!(
        kernel(&program, "tiled")["occupancy"],
        json!({"share": 0.25, "threads": 128, "limited_by": "shared_memory"})
    );
}

#[test]
fn ptx_as_saved_on_windows() {
    let case = case();
    let text = std::fs::read_to_string(&*PTX).unwrap();
    std::fs::write(case.path("saved.ptx"), format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(inspect(&case.path("saved.ptx"))["kernels"], inspect(&PTX)["kernels"]);
}

#[test]
fn opencl_for_amd() {
    for standard in STANDARDS {
        let (case, remarks) = (case(), "-Rpass-analysis=kernel-resource-usage");
        let file = case.path("code");
        let log = opencl(&source(SCOPED), "gfx90a", &[standard, remarks], &file);
        let found = inspect(&file);
        assert_as_readelf_says(&found, &file);
        assert_atomics(
            &found,
            &[
                ("fitting", &["global add i32", "shared add i32"]),
                ("too_strong", &["global add i32 acquire device"]),
                ("whole_system", &["global max i64 acq_rel system"]),
                ("retries", &["global cas i32 retry"]),
                ("once", &["global cas i32"]),
                ("caller", &["global add i32"]),
            ],
        );
        let expected = [
            "atomic_order too_strong",
            "atomic_retry_loop retries",
            "atomic_scope whole_system",
            "register_spills spilling",
        ];
        assert_eq!(findings(&found), expected);
        row(&found, "findings", json!({"kind": "atomic_order", "line": line(SCOPED, "strong")}));
        for (name, limit) in [
            ("fitting", None),
            ("tiled", Some("shared_memory")),
            ("hungry", Some("registers")),
            ("spilling", Some("registers")),
        ] {
            let remark = log.split_once(&format!("Function Name: {name} ")).unwrap().1;
            let waves = remark.split_once("Occupancy [waves/SIMD]: ").unwrap().1.split(' ').next().unwrap();
            let occupancy = &kernel(&found, name)["occupancy"];
            assert_eq!((8.0 * occupancy["share"].as_f64().unwrap()).to_string(), waves, "{name}");
            assert_eq!(occupancy["limited_by"].as_str(), limit, "{name}");
        }
    }
}

#[test]
fn later_amd_gpus_spell_atomics_otherwise() {
    for (arch, strong, system) in [
        ("gfx942", "global add i32 acq_rel device", "global max i64 acq_rel system"),
        ("gfx1100", "global add i32 acquire", "global max i64 acquire"),
        ("gfx1200", "global add i32 acquire device", "global max i64 acq_rel system"),
    ] {
        let case = case();
        // As an object file, whose calls and lines are still relocations.
        opencl(&source(SCOPED), arch, &["-c"], &case.path("code.o"));
        let found = inspect(&case.path("code.o"));
        assert_atomics(&found, &[("too_strong", &[strong]), ("whole_system", &[system])]);
        row(kernel(&found, "retries"), "atomics", json!({"retry_loop": true, "line": line(SCOPED, "retry")}));
        row(kernel(&found, "once"), "atomics", json!({"op": "cas", "retry_loop": false}));
        row(kernel(&found, "caller"), "atomics", json!({"op": "add"}));
    }
}

#[test]
fn opencl_as_spirv() {
    for standard in STANDARDS {
        let case = case();
        opencl(&source(SCOPED), "spirv64", &[standard], &case.path("scoped"));
        let found = inspect(&case.path("scoped"));
        assert_atomics(
            &found,
            &[
                ("fitting", &["global add i32 relaxed device", "shared add i32 relaxed workgroup"]),
                ("too_wide", &["shared add i32 relaxed device"]),
                ("too_strong", &["global add i32 seq_cst device"]),
                ("whole_system", &["global max i64 acq_rel system"]),
                ("retries", &["global cas i32 relaxed device retry"]),
                ("once", &["global cas i32 relaxed device"]),
                ("caller", &["global add i32 relaxed device"]),
            ],
        );
        let expected = [
            "atomic_order too_strong",
            "atomic_retry_loop retries",
            "atomic_scope too_wide",
            "atomic_scope whole_system",
        ];
        assert_eq!(findings(&found), expected);
        row(
            &found,
            "kernels",
            json!({"name": "fitting", "arch": "spirv64", "shared_bytes": 256, "registers": null}),
        );
        row(
            &found,
            "kernels",
            json!({"name": "tiled", "shared_bytes": 32_000, "min_threads": 256, "max_threads": 256}),
        );

        opencl(&source("inspect/standard.cl"), "spirv64", &[standard], &case.path("standard"));
        let found = inspect(&case.path("standard"));
        assert_atomics(
            &found,
            &[
                ("largest", &["shared max i32 relaxed workgroup"]),
                ("defaults", &["shared min i64 seq_cst device"]),
                ("product", &["global cas f32 acq_rel device retry"]),
                ("lock", &["global cas i32 acquire device"]),
            ],
        );
        row(kernel(&found, "older"), "atomics", json!({"space": "global", "op": "xor"}));
        row(kernel(&found, "older"), "atomics", json!({"space": "shared", "op": "max"}));
    }
}

#[test]
fn atomics_in_a_missing_library_are_warned_of() {
    let case = case();
    opencl(&source("inspect/standard.cl"), "gfx90a", &["-c"], &case.path("code.o"));
    let found = inspect_in(&case, &case.path("code.o"));
    assert_warns(&found, "Link the device library");
    row(&found, "kernels", json!({"name": "largest", "atomics": null}));
}

#[test]
fn hips_bundles_are_opened() {
    let (case, code) = (case(), offloaded(&FOR_AMD.path));
    let targets = "--targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--gfx90a";
    let bundler =
        ["clang-offload-bundler-22", "--type=o", targets, "--input=/dev/null", "--output=bundle", "--input"];
    succeed(case.command(&bundler).arg(&code));
    assert_eq!(inspect(&case.path("bundle"))["kernels"], inspect(&code)["kernels"]);
}

#[test]
fn parts_linked_on_their_own_keep_their_images() {
    let case = case();
    let object = compile(Compiler::Llvm19ForAmd, &source(REGIONS), &["-c"], &case.path("part.o"));
    let linked = compile(Compiler::Llvm19ForAmd, object.to_str().unwrap(), &["-r"], &case.path("linked.o"));
    row(&inspect(&linked), "kernels", json!({"name": "turned", "mode": "generic_spmd"}));
}

#[test]
fn a_fat_binary_may_lack_machine_code_or_ptx() {
    let (case, fatbinary) = (case(), tool("nvcc/nvidia/cu13/bin/fatbinary"));
    for (kind, file, registers) in [("ptx", &*PTX, Value::Null), ("elf", &CUBIN.path, json!(32))] {
        let image = format!("--image3=kind={kind},sm=90,file={}", file.display());
        succeed(case.command(&[&fatbinary]).args(["--create=alone", "-64", &image]));
        row(&inspect(&case.path("alone")), "kernels", json!({"name": "spilling", "registers": registers}));
    }
}

#[test]
fn without_a_tool_the_rest_is_shown() {
    let nowhere = "/nonexistent";
    let case = Case::default().with("PATH", nowhere).with("CUDA_HOME", nowhere).with("ROCM_PATH", nowhere);
    for (file, package) in [(&FOR_NVIDIA.path, "nvidia-cuda-nvdisasm"), (&FOR_AMD.path, "package llvm")] {
        let found = inspect_in(&case, file);
        assert_warns(&found, package);
        assert!(row(&found, "kernels", json!({"name": "generic", "mode": "generic", "atomics": null}))["registers"].is_u64());
        assert_eq!(findings(&found), ["generic_mode generic", "generic_mode serial"]);
    }
    assert_refused(&case, &CUDA.path, "nvidia-cuda-cuobjdump");
}

#[test]
fn rocms_disassembler_is_tried_when_the_systems_fails() {
    let case = Case::default();
    let install = |program: &Path, folder: &str| {
        std::fs::create_dir_all(case.path(folder)).unwrap();
        std::os::unix::fs::symlink(program, case.path(folder).join("llvm-objdump")).unwrap();
    };
    install(Path::new("/bin/false"), "system");
    install(Path::new("/usr/bin/llvm-objdump-22"), "rocm/llvm/bin");
    let with_rocm =
        |folder| Case::default().with("PATH", case.path("system")).with("ROCM_PATH", case.path(folder));
    assert_warns(&inspect_in(&with_rocm("absent"), &FOR_AMD.path), "older than the code");
    assert_eq!(inspect_in(&with_rocm("rocm"), &FOR_AMD.path), inspect(&FOR_AMD.path));
}

#[track_caller]
fn assert_refused(case: &Case, file: &Path, reason: &str) {
    let output = run(case.offscope(&["inspect", "--json"]).arg(file));
    assert_eq!((output.status.code(), output.stdout.as_str()), (Some(2), ""), "{}", file.display());
    assert!(
        output.stderr.contains(reason) && output.stderr.contains(file.to_str().unwrap()),
        "{}",
        output.stderr
    );
}

#[test]
fn cut_and_foreign_files_are_refused() {
    let case = case();
    for file in [&FOR_NVIDIA.path, &FROM_GCC.path, &CUBIN.path, &offloaded(&FOR_AMD.path), &PTX, &SPIRV] {
        let bytes = std::fs::read(file).unwrap();
        std::fs::write(case.path("cut"), &bytes[..bytes.len() / 8 * 4]).unwrap();
        assert_refused(&case, &case.path("cut"), "cut short or damaged");
    }
    for (content, reason) in
        [("", "it is empty"), ("int main;\n", "no ELF program"), ("!<arch>\n", "static library")]
    {
        std::fs::write(case.path("foreign"), content).unwrap();
        assert_refused(&case, &case.path("foreign"), reason);
    }
    assert_refused(&case, Path::new("/bin/sh"), "holds no device code");
    assert_refused(&case, &case.path(""), "not a file");
    assert_refused(&case, &case.path("absent"), "No such file");
    let object =
        compile(Compiler::Llvm22, &source(REGIONS), &["-c", "-foffload-lto"], &case.path("regions.o"));
    assert_refused(&case, &object, "LLVM bitcode");
}

#[test]
fn the_example_loses_its_finding_and_keeps_its_result() {
    let case = case();
    let [wasteful, fixed] =
        [("wasteful", &["generic_mode scale"][..]), ("fixed", &[])].map(|(version, expected)| {
            let source = format!("examples/generic-mode/{version}.c");
            assert_eq!(
                findings(&inspect(&compile(Compiler::Llvm19ForNvidia, &source, &[], &case.path("gpu")))),
                expected
            );
            succeeded(&mut case.command(&[compile(Compiler::Llvm22, &source, &[], &case.path("host"))]))
                .stdout
        });
    assert_eq!(wasteful, fixed);
}

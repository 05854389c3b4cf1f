//! `cupti-sys` against NVIDIA's real headers and libraries, which need no GPU for this.

use cupti_sys::Cupti;
use cupti_sys::ffi::{AUTO_RANGE, CONSTANTS, KERNEL_REPLAY, LAYOUTS};
use cupti_sys::metrics::{DEFAULT, Error, Plan};
use offscope_tests::case::Case;
use offscope_tests::compile::succeed;
use offscope_tests::paths::tool;
use std::fmt::Write;
use std::sync::{LazyLock, Mutex};

/// Each release, with the folders of its headers and the record types that it delivers.
const RELEASES: [(&[&str], [&str; 5]); 4] = [
    (
        &["cuda-oldest/nvidia/cuda_cupti", "cuda-oldest/nvidia/cuda_runtime", "cuda-oldest/nvidia/cuda_nvcc"],
        ["Kernel9", "Memcpy5", "MemcpyPtoP4", "Memset4", "UnifiedMemoryCounter2"],
    ),
    (
        &["cuda-12/nvidia/cuda_cupti", "cuda-13/nvidia/cu13"],
        ["Kernel9", "Memcpy6", "MemcpyPtoP4", "Memset4", "UnifiedMemoryCounter3"],
    ),
    (&["cuda-13/nvidia/cu13"], ["Kernel10", "Memcpy6", "MemcpyPtoP4", "Memset4", "UnifiedMemoryCounter3"]),
    (
        &["cuda-newest/nvidia/cu13", "cuda-13/nvidia/cu13"],
        ["Kernel13", "Memcpy7", "MemcpyPtoP5", "Memset5", "UnifiedMemoryCounter3"],
    ),
];

#[test]
fn layouts_and_constants_match_the_headers() {
    let unversioned = |name: &'static str| name.trim_end_matches(|c: char| c.is_ascii_digit());
    for (folders, records) in RELEASES {
        let has_profiler = tool(folders[0]).join("include/cupti_range_profiler.h").exists();
        // Only the headers of records matter here, not those of every function's parameters.
        let mut source = String::from(
            "#include <cupti_activity.h>\n#include <cupti_profiler_target.h>\n#include <cupti_target.h>\n",
        );
        if has_profiler {
            source += "#include <cupti_profiler_host.h>\n#include <cupti_range_profiler.h>\n";
        }
        for (name, value) in
            [CONSTANTS, &[("CUPTI_AutoRange", AUTO_RANGE), ("CUPTI_KernelReplay", KERNEL_REPLAY)]].concat()
        {
            writeln!(source, "static_assert({name} == {value});").unwrap();
        }
        for (ours, fields) in LAYOUTS.iter().filter(|(name, _)| has_profiler || !name.ends_with("_Params")) {
            let record = records
                .iter()
                .find(|record| unversioned(ours).strip_prefix("CUpti_Activity") == Some(unversioned(record)));
            let theirs = record.map_or(ours.to_string(), |record| format!("CUpti_Activity{record}"));
            for (field, offset, size) in *fields {
                writeln!(source, "static_assert(offsetof({theirs}, {field}) == {offset} && sizeof({theirs}::{field}) == {size});").unwrap();
            }
        }
        let case = Case::default();
        std::fs::write(case.path("check.cpp"), source).unwrap();
        let includes =
            folders.iter().map(|folder| format!("-isystem{}", tool(folder).join("include").display()));
        succeed(
            case.command(&["clang++-22", "-fsyntax-only", "-include", "cuda.h", "check.cpp"]).args(includes),
        );
    }
}

fn plan(names: &[&str]) -> Result<usize, Error> {
    static CUPTI: LazyLock<Cupti> =
        LazyLock::new(|| Cupti::open(&tool("cuda-13/nvidia/cu13/lib/libcupti.so.13")).unwrap());
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    Plan::new(&CUPTI, "GH100", &names.iter().map(|name| name.to_string()).collect::<Vec<_>>())
        .map(|plan| plan.names().count())
}

#[test]
fn the_default_metrics_fit_one_pass() {
    assert_eq!(plan(&["default", DEFAULT[0], "Default"]).unwrap(), 1 + DEFAULT.len());
}

#[test]
fn a_wrong_name_gets_suggestions_that_are_right() {
    for (wrong, right) in [
        ("dram__byte_read.sum", "dram__bytes_read.sum"),
        ("dram__bytes_write", "dram__bytes_write.sum"),
        ("smsp__inst_executed.smu", "smsp__inst_executed.sum"),
    ] {
        let Err(Error::Unknown { name, suggestions, .. }) = plan(&[DEFAULT[0], wrong]) else {
            panic!("{wrong} was taken")
        };
        assert_eq!((name.as_str(), suggestions[0].as_str()), (wrong, right));
        assert!(
            suggestions.iter().all(|name| !matches!(plan(&[name]), Err(Error::Unknown { .. }))),
            "{suggestions:?}"
        );
    }
}

#[test]
fn a_list_of_several_passes_is_refused_with_its_culprit() {
    let costly = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
    let Err(Error::Passes { passes, culprit, alone, .. }) = plan(&[DEFAULT[0], costly, DEFAULT[1]]) else {
        panic!("it was taken")
    };
    assert!(passes >= 8 && culprit == costly && alone);
}

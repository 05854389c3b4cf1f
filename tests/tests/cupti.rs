//! `cupti-sys` against NVIDIA's real headers and libraries, which need no GPU for this.

use cupti_sys::Cupti;
use cupti_sys::calls::{Role, classify};
use cupti_sys::ffi::{AUTO_RANGE, CONSTANTS, CUPTI_CB_DOMAIN_DRIVER_API, KERNEL_REPLAY, LAYOUTS};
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

/// The parameters that a role lets the shim read: each one's position, and what its name may contain.
fn parameters_read(role: Role) -> Vec<(usize, &'static [&'static str])> {
    const ADDRESS: &[&str] = &["ptr", "pp", "handle", "*p"];
    const SIZE: &[&str] = &["size", "byte", " n"];
    const STREAM: &[&str] = &["custream "];
    match role {
        Role::Copy { route: Some(_), has_stream, .. } => {
            let all = [(0, &["dst"][..]), (1, &["src"]), (2, SIZE), (3, STREAM)];
            all[..3 + usize::from(has_stream)].to_vec()
        }
        Role::Copy { sized: true, .. } => vec![(2, SIZE)],
        Role::Allocate(_) | Role::Pin | Role::Map | Role::Unmap => vec![(0, ADDRESS), (1, SIZE)],
        Role::Variable(_) => vec![(0, &["*dptr"]), (1, &["size_t *bytes"])],
        Role::AllocateHost => vec![(0, ADDRESS), (1, SIZE), (2, &["unsigned int flags"])],
        Role::AllocatePitched => vec![(0, ADDRESS), (1, &["size_t *ppitch"]), (3, &["height"])],
        Role::Free => vec![(0, ADDRESS)],
        Role::ContextWait { is_named: true } => vec![(0, &["cucontext "])],
        Role::StreamWait { .. } | Role::StreamQuery { .. } => vec![(0, STREAM)],
        _ => Vec::new(),
    }
}

#[test]
fn each_function_has_the_parameters_of_its_role() {
    const WORDS: [&str; 5] =
        ["cudeviceptr ", "size_t ", "custream ", "cucontext ", "cumemgenericallocationhandle "];
    let is_word = |field: &str| field.contains('*') || WORDS.iter().any(|word| field.starts_with(word));
    for (folders, _) in RELEASES {
        let header = |name| std::fs::read_to_string(tool(folders[0]).join("include").join(name)).unwrap();
        let (ids, structures) = (header("cupti_driver_cbid.h"), header("generated_cuda_meta.h"));
        let mut checked = 0;
        for symbol in ids.split("CUPTI_DRIVER_TRACE_CBID_").filter_map(|rest| rest.split([' ', '=']).next()) {
            let role = classify(symbol).map(|(_, role)| role);
            if symbol.starts_with("cuStreamBegin") {
                assert_eq!(role, Some(Role::BeginCapture), "{symbol}");
            } else if ["cuMemcpy", "cuMemset", "cuLaunch", "cuGraphLaunch"]
                .iter()
                .any(|s| symbol.starts_with(s))
            {
                assert!(role.is_some(), "{symbol} is not traced");
            }
            for (at, names) in role.map(parameters_read).unwrap_or_default() {
                // Some numbers belong to no function.
                let Some((_, rest)) = structures.split_once(&format!("struct {symbol}_params_st {{")) else {
                    assert!(["cuMemcpy_v2", "cuMemHostAlloc_v2"].contains(&symbol), "{symbol}");
                    continue;
                };
                let fields = rest.split('}').next().unwrap().to_lowercase();
                let fields: Vec<_> = fields.split(';').map(str::trim).collect();
                // A narrow field takes a word too, unless it has a narrow neighbour.
                let is_in_place = fields[..=at].windows(2).all(|pair| is_word(pair[0]) || is_word(pair[1]));
                let is_whole = is_word(fields[at]) || names[0].starts_with("unsigned");
                let is_meant = names.iter().any(|name| fields[at].contains(name));
                assert!(is_in_place && is_whole && is_meant, "parameter {at} of {symbol}: {fields:?}");
                checked += 1;
            }
        }
        assert!(checked > 90, "{checked} in {}", folders[0]);
    }
}

static CUPTI: LazyLock<Cupti> =
    LazyLock::new(|| Cupti::open(&tool("cuda-13/nvidia/cu13/lib/libcupti.so.13")).unwrap());

#[test]
fn the_library_names_functions_with_their_suffixes() {
    let name = |id| {
        let mut name = std::ptr::null();
        // SAFETY: on success the name is a static C string.
        unsafe {
            CUPTI.cuptiGetCallbackName(CUPTI_CB_DOMAIN_DRIVER_API, id, &mut name).ok()?;
            std::ffi::CStr::from_ptr(name).to_str().ok()
        }
    };
    let names: Vec<_> = (1..2048).filter_map(name).collect();
    for symbol in
        ["cuMemAlloc_v2", "cuMemcpyHtoD_v2_ptds", "cuMemcpyDtoHAsync_v2_ptsz", "cuCtxSynchronize_v2"]
    {
        assert!(names.contains(&symbol), "{symbol}");
    }
}

fn plan(names: &[&str]) -> Result<usize, Error> {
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

//! The back ends that the programs of `tests/programs/hazards` are built for.

use crate::case::Case;
use crate::compile::Compiler;
use crate::doubles;
use crate::oracle::Totals;
use serde_json::Value;

pub const POCL: &str = "/etc/OpenCL/vendors/pocl.icd";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Backend {
    /// OpenMP on the host plugin.
    Llvm22,
    Llvm19,
    /// OpenMP with no device, so that each region runs on the host.
    Gcc,
    /// PoCL.
    OpenCl,
    /// The test doubles of the driver and of CUPTI.
    Cuda,
    /// The test doubles of HIP, HSA and rocprofiler-sdk.
    Rocm,
}

/// Makes each function a module of tests, one for each back end named, or for `all`.
#[macro_export]
macro_rules! on_backends {
    ($($test:ident: $($backend:ident)+;)*) => {$(
        mod $test { $($crate::on_backends!(@one $test $backend);)+ }
    )*};
    (@one $test:ident all) => {
        $crate::on_backends!(@each $test llvm_22 llvm_19 gcc opencl cuda rocm);
    };
    (@each $test:ident $($backend:ident)+) => { $($crate::on_backends!(@one $test $backend);)+ };
    (@one $test:ident $backend:ident) => {
        #[test]
        fn $backend() {
            super::$test($crate::backend::Backend::named(stringify!($backend)));
        }
    };
}

/// PoCL compiles each kernel once for all tests.
pub fn on_pocl() -> Case {
    Case::default()
        .with("OCL_ICD_VENDORS", POCL)
        .with("POCL_CACHE_DIR", doubles::folder("pocl"))
        .with("POCL_MAX_PTHREAD_COUNT", "2")
}

impl Backend {
    pub fn named(name: &str) -> Self {
        match name {
            "llvm_22" => Self::Llvm22,
            "llvm_19" => Self::Llvm19,
            "gcc" => Self::Gcc,
            "opencl" => Self::OpenCl,
            "cuda" => Self::Cuda,
            "rocm" => Self::Rocm,
            _ => panic!("{name} is no back end"),
        }
    }

    pub fn is_llvm(self) -> bool {
        matches!(self, Self::Llvm22 | Self::Llvm19)
    }

    pub fn case(self) -> Case {
        match self {
            Self::OpenCl => on_pocl(),
            Self::Cuda => doubles::on_nvidia().with("DOUBLE_KERNEL_NS", "1000"),
            Self::Rocm => doubles::on_rocm().with("DOUBLE_KERNEL_NS", "1000"),
            _ => Case::default(),
        }
    }

    /// Builds a file of `tests/programs/hazards`, as `name` in the case's folder.
    pub fn build_as(self, case: &Case, name: &str, source: &str, flags: &[&str]) -> String {
        let from = |folder: &std::path::Path| format!("-Wl,-L,{0},-rpath-link,{0}", folder.display());
        let (compiler, own) = match self {
            Self::Llvm22 => (Compiler::Llvm22, vec![]),
            Self::Llvm19 => (Compiler::Llvm19, vec![]),
            Self::Gcc => (Compiler::Gcc, vec![]),
            Self::OpenCl => (Compiler::Plain, vec!["-DON_OPENCL".into(), "-lOpenCL".into()]),
            Self::Cuda => {
                (Compiler::Plain, vec!["-DON_CUDA".into(), from(&doubles::NVIDIA), "-lcuda".into()])
            }
            Self::Rocm => {
                (Compiler::Plain, vec!["-DON_HIP".into(), from(&doubles::ROCM[0]), "-lamdhip64".into()])
            }
        };
        let flags: Vec<_> = flags.iter().copied().chain(own.iter().map(String::as_str)).collect();
        case.build_as(name, compiler, &format!("hazards/{source}"), &flags)
    }

    /// A case, and the program built in it.
    pub fn prepare(self, source: &str) -> (Case, String) {
        let case = self.case();
        let program = self.build_as(&case, "program", source, &[]);
        (case, program)
    }

    /// Asserts that the report holds exactly what `offload` does for so many kernels.
    #[track_caller]
    pub fn assert_offloaded(self, report: &Value, kernels: u64) {
        let (launched, fallbacks) = if self == Self::Gcc { (0, kernels) } else { (kernels, 0) };
        let copies = (launched, 4 * launched);
        assert_eq!(
            (Totals::of_report(report), &report["totals"]["host_fallbacks"], &report["lost_events"]),
            (
                Totals { kernels: launched, to_device: copies, from_device: copies },
                &fallbacks.into(),
                &0.into()
            ),
            "{}",
            report["warnings"]
        );
    }

    /// Whether a GPU's runtime may not yet have handed over work that the program knows to have finished.
    pub fn reports_late(self) -> bool {
        matches!(self, Self::Cuda | Self::Rocm)
    }

    /// As [`Self::assert_offloaded`], after an abrupt ending: what is reported late must count as lost.
    #[track_caller]
    pub fn assert_accounted_for(self, report: &Value, kernels: u64) {
        if !self.reports_late() || report["lost_events"] == 0 {
            return self.assert_offloaded(report, kernels);
        }
        let totals = &report["totals"];
        let [up, down] = ["to_device", "from_device"].map(|way| &totals[way]["count"]);
        let counts = [&totals["kernels"], up, down, &report["lost_events"]];
        assert_eq!(counts.into_iter().filter_map(Value::as_u64).sum::<u64>(), 3 * kernels, "{counts:?}");
        assert_eq!(report["complete"], false);
    }
}

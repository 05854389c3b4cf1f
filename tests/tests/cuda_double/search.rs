//! Where CUPTI is sought.

use super::case;
use offscope_tests::case::{Case, succeeded};
use offscope_tests::paths::tool;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

#[test]
fn doctor_says_which_cupti_it_found() {
    let case = case().with("OFFSCOPE_CUPTI", "").with("PATH", "");
    let doctor =
        |variable: &str, value: &Path| succeeded(case.offscope(&["doctor"]).env(variable, value)).stdout;
    let toolkit = tool("cuda-13/nvidia/cu13");
    assert!(
        doctor("CUDA_HOME", &toolkit)
            .contains(&format!("{}/lib/libcupti.so.13, from a CUDA toolkit", toolkit.display()))
    );
    let text = doctor("DOUBLE_PROFILER_ERROR", Path::new("35"));
    assert!(
        text.contains("for CUDA 13.0, with test double")
            && text.contains("from the library path")
            && text.contains("NVreg_"),
        "{text}"
    );

    let case = Case::default().with("PATH", "").with("HOME", "");
    let text = succeeded(case.offscope(&["doctor"]).env("PYTHONPATH", tool("cuda-12"))).stdout;
    assert!(
        text.contains("ok  CUPTI")
            && (text.contains("libcupti.so.12, from a pip install") || Path::new("/usr/local/cuda").exists()),
        "{text}"
    );
}

#[test]
fn no_cupti_is_taken_from_where_any_user_could_put_one() {
    let case = Case::default().with("PATH", "").with("HOME", "").with("LD_LIBRARY_PATH", "");
    let (toolkit, linked) = (case.path("toolkit"), case.path("linked"));
    std::fs::create_dir_all(toolkit.join("lib")).unwrap();
    std::fs::create_dir(&linked).unwrap();
    symlink(tool("cuda-13/nvidia/cu13/lib/libcupti.so.13"), toolkit.join("lib/libcupti.so.13")).unwrap();
    symlink("../toolkit/lib", linked.join("lib")).unwrap();
    let doctor = |variable, value: &Path| succeeded(case.offscope(&["doctor"]).env(variable, value)).stdout;
    let is_taken =
        |text: &str, root: &Path| text.contains(&format!("{}/lib/libcupti.so.13, from", root.display()));

    assert!(!doctor("CUDA_HOME", Path::new("toolkit")).contains("toolkit/lib"));
    // With the sticky bit, nobody else can replace what we have put there.
    for (mode, is_safe) in [(0o775, true), (0o1777, true), (0o777, false)] {
        std::fs::set_permissions(&toolkit, std::fs::Permissions::from_mode(mode)).unwrap();
        for root in [&toolkit, &linked] {
            let text = doctor("CUDA_HOME", root);
            assert_eq!(is_taken(&text, root), is_safe, "{text}");
            assert!(
                is_safe || text.contains("any user can write to") || text.contains("ok  CUPTI"),
                "{text}"
            );
        }
    }
    assert!(is_taken(&doctor("OFFSCOPE_CUPTI", &toolkit.join("lib")), &toolkit));
}

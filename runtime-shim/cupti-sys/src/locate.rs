//! Finds a CUPTI: in the program, a toolkit or a pip install.

use crate::{Cupti, Error};
use offscope_loading::{check, folders_in, named_by};
use std::path::{Path, PathBuf};

/// Names the library to use, or its folder.
pub const OVERRIDE: &str = "OFFSCOPE_CUPTI";

const MAJORS: [u32; 2] = [13, 12];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Override,
    Program,
    Toolkit,
    LibraryPath,
    Pip,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Self::Override => OVERRIDE,
            Self::Program => "the program",
            Self::Toolkit => "a CUDA toolkit",
            Self::LibraryPath => "the library path",
            Self::Pip => "a pip install",
        })
    }
}

/// Loads the best CUPTI for a driver of this CUDA release. `loaded` lists the process's libraries.
pub fn find(driver_major: Option<u32>, loaded: &[PathBuf]) -> Result<(Cupti, Origin), Error> {
    // A CUPTI works with a newer driver, but not with an older one.
    let usable = MAJORS.into_iter().filter(|major| driver_major.is_none_or(|driver| *major <= driver));
    let names: Vec<String> = usable.map(|major| format!("libcupti.so.{major}")).collect();

    if let Some(chosen) = named_by(OVERRIDE, &names) {
        return Ok((Cupti::open(&chosen)?, Origin::Override));
    }
    // A second copy beside the program's own would fight it for the driver.
    if let Some(path) = loaded.iter().find(|path| is_named(path, "libcupti")) {
        return Ok((Cupti::open(path)?, Origin::Program));
    }

    let folders = folders(loaded);
    let mut failure = None;
    for name in &names {
        for (folder, origin) in &folders {
            let path = folder.join(name);
            if *origin == Origin::LibraryPath {
                if let Ok(cupti) = Cupti::open(&path) {
                    return Ok((cupti, *origin));
                }
            } else if path.exists() {
                match check(&path, OVERRIDE).map_err(Error::from).and_then(|()| Cupti::open(&path)) {
                    Ok(cupti) => return Ok((cupti, *origin)),
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
        }
    }
    let package = if driver_major == Some(12) { "nvidia-cuda-cupti-cu12" } else { "nvidia-cuda-cupti" };
    Err(failure.unwrap_or(Error::NotFound { package }))
}

fn is_named(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn folders(loaded: &[PathBuf]) -> Vec<(PathBuf, Origin)> {
    let variables = |names: &[&str]| names.iter().flat_map(|name| folders_in(name)).collect::<Vec<_>>();
    let prefixes_of = |program: &str| {
        let folders = variables(&["PATH"]).into_iter().filter(|folder| folder.join(program).exists());
        folders.filter_map(|folder| Some(folder.parent()?.to_owned())).collect::<Vec<_>>()
    };
    let runtimes = loaded.iter().filter(|path| path.is_absolute() && is_named(path, "libcudart"));
    let beside_runtime = runtimes.filter_map(|path| Some(path.parent()?.to_owned())).collect();
    let named_toolkits =
        [variables(&["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"]), prefixes_of("nvcc")].concat();
    let in_toolkit = &["lib64", "lib", "extras/CUPTI/lib64"][..];
    let pythons = [variables(&["VIRTUAL_ENV", "CONDA_PREFIX"]), prefixes_of("python3")].concat();

    let searches: [(Vec<PathBuf>, &[&str], Origin); 8] = [
        (beside_runtime, &[".", "../extras/CUPTI/lib64", "../../cuda_cupti/lib"], Origin::Program),
        (named_toolkits, in_toolkit, Origin::Toolkit),
        (variables(&["NVHPC_ROOT"]), &["cuda/*/extras/CUPTI/lib64"], Origin::Toolkit),
        (Vec::new(), &[], Origin::LibraryPath),
        (vec!["/usr/local/cuda".into(), "/opt/cuda".into()], in_toolkit, Origin::Toolkit),
        (variables(&["PYTHONPATH"]), &["nvidia/cu*/lib"], Origin::Pip),
        (
            pythons,
            &["lib/python3*/*-packages/nvidia/cu*/lib", "local/lib/python3*/*-packages/nvidia/cu*/lib"],
            Origin::Pip,
        ),
        (
            variables(&["HOME"]),
            &[
                ".local/lib/python3*/*-packages/nvidia/cu*/lib",
                ".pyenv/versions/*/lib/python3*/*-packages/nvidia/cu*/lib",
            ],
            Origin::Pip,
        ),
    ];
    let mut found = Vec::new();
    for (roots, patterns, origin) in searches {
        if origin == Origin::LibraryPath {
            found.push((PathBuf::new(), origin));
        }
        for root in roots {
            let root = glob::Pattern::escape(&root.to_string_lossy());
            let matches =
                patterns.iter().flat_map(|pattern| glob::glob(&format!("{root}/{pattern}"))).flatten();
            found.extend(matches.flatten().map(|folder| (folder, origin)));
        }
    }
    found
}

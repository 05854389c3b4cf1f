//! Finds and runs the makers' tools.

use super::Problem;
use offscope_device_code::Machine;
use std::cmp::Reverse;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use tempfile::{NamedTempFile, TempDir};

/// The default has none.
#[derive(Default)]
pub struct Tools {
    folders: Vec<PathBuf>,
    objdump: OnceLock<Option<PathBuf>>,
    /// Is told the number of images in a file's fat binaries, each time that one has been read.
    pub progress: Option<Box<dyn Fn(usize) + Sync>>,
}

impl Tools {
    /// Those on `PATH`, and then those in the toolkits' usual places.
    pub fn installed() -> Self {
        let toolkit = |variables: &[&str], usual: &str| {
            variables.iter().find_map(env::var_os).map_or_else(|| usual.into(), PathBuf::from)
        };
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = env::split_paths(&path).chain([
            toolkit(&["CUDA_HOME", "CUDA_PATH"], "/usr/local/cuda").join("bin"),
            toolkit(&["ROCM_PATH"], "/opt/rocm").join("llvm/bin"),
        ]);
        // cuobjdump is started in another folder.
        Self {
            folders: folders.filter_map(|folder| std::path::absolute(folder).ok()).collect(),
            ..Self::default()
        }
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        self.folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    fn nvidia(&self, name: &str) -> Result<PathBuf, String> {
        self.find(name).ok_or_else(|| {
            format!("{name} is not on PATH. It comes with the CUDA toolkit, and as the PyPI package nvidia-cuda-{name}")
        })
    }

    pub(super) fn has_nvdisasm(&self) -> bool {
        self.find("nvdisasm").is_some()
    }

    /// The first folder's newest. Debian's plain name is its oldest, which lacks recent GPUs.
    fn objdump(&self) -> Result<&Path, String> {
        const NAME: &str = "llvm-objdump";
        let newest_in = |folder: &PathBuf| {
            let versions = folder.read_dir().ok()?.flatten().filter_map(|file| {
                let version = match file.file_name().to_str()?.strip_prefix(NAME)? {
                    "" => 0,
                    suffix => suffix.strip_prefix('-')?.parse::<u32>().ok()?,
                };
                Some((Reverse(version), file.path())).filter(|(_, path)| path.is_file())
            });
            versions.min().map(|(_, path)| path)
        };
        let found = self.objdump.get_or_init(|| self.folders.iter().find_map(newest_in));
        found
            .as_deref()
            .ok_or_else(|| format!("{NAME} is not on PATH. It comes with ROCm, and as the package llvm"))
    }

    /// The error says what to install, or what the tool said.
    pub(super) fn disassemble(&self, machine: Machine, image: &[u8]) -> Result<String, String> {
        let mut command;
        match machine {
            Machine::Nvidia(_) => {
                command = Command::new(self.nvidia("nvdisasm")?);
                command.args(["--print-code", "--no-dataflow"]);
            }
            Machine::Amd | Machine::X86 => {
                command = Command::new(self.objdump()?);
                // It would ask a debuginfod server about the image.
                command.args(["--disassemble", "--no-show-raw-insn"]).env_remove("DEBUGINFOD_URLS");
            }
            Machine::OtherHost => return Err("of a host's code, only x86-64 is read".into()),
        }
        run(command.arg(on_disk(image)?.path()))
    }

    /// A folder with the cubins and the PTX of a file's fat binaries.
    pub(super) fn extract(&self, path: &Path) -> Result<TempDir, Problem> {
        let extract = || {
            let tool = self.nvidia("cuobjdump")?;
            let folder = tempfile::tempdir().map_err(no_room)?;
            let path = std::path::absolute(path).map_err(|error| error.to_string())?;
            let options = ["--extract-elf", "all", "--extract-ptx", "all"];
            run(Command::new(tool).args(options).arg(path).current_dir(&folder)).map(|_| folder)
        };
        extract()
            .map_err(|reason| Problem::Unsupported(format!("its CUDA fat binaries are not read: {reason}")))
    }
}

pub fn on_disk(bytes: &[u8]) -> Result<NamedTempFile, String> {
    NamedTempFile::new().and_then(|mut file| file.write_all(bytes).map(|()| file)).map_err(no_room)
}

fn no_room(error: std::io::Error) -> String {
    format!("cannot write in {}: {error}. Set TMPDIR", env::temp_dir().display())
}

fn run(command: &mut Command) -> Result<String, String> {
    let tool = Path::new(command.get_program()).display().to_string();
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| format!("cannot start {tool}: {error}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
        return Err(format!("{tool} failed ({}): {}", output.status, reason.trim().trim_end_matches('.')));
    }
    String::from_utf8(output.stdout).map_err(|_| format!("{tool} printed something that is not UTF-8"))
}

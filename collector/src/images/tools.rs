//! Finds and runs the makers' tools.

use super::Problem;
use super::scratch::Scratch;
use offscope_device_code::Machine;
use std::cmp::Reverse;
use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use tempfile::{NamedTempFile, TempDir};

/// The default has none.
#[derive(Default)]
pub struct Tools {
    folders: Vec<PathBuf>,
    objdumps: OnceLock<Vec<PathBuf>>,
    scratch: Scratch,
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

    /// Stops the tools and removes their files. The process must end after it.
    pub fn on_interrupt(&self) -> impl FnOnce() + Send + use<> {
        self.scratch.on_interrupt()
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

    /// Each folder's newest. Debian's plain name is its oldest, which lacks recent GPUs.
    fn objdumps(&self) -> &[PathBuf] {
        let newest_in = |folder: &PathBuf| {
            let versions = folder.read_dir().ok()?.flatten().filter_map(|file| {
                let version = match file.file_name().to_str()?.strip_prefix("llvm-objdump")? {
                    "" => 0,
                    suffix => suffix.strip_prefix('-')?.parse::<u32>().ok()?,
                };
                Some((Reverse(version), file.path())).filter(|(_, path)| path.is_file())
            });
            versions.min().map(|(_, path)| path)
        };
        self.objdumps.get_or_init(|| self.folders.iter().filter_map(newest_in).collect())
    }

    /// The error says what to install, or what the tool said.
    pub(super) fn disassemble(&self, machine: Machine, image: &[u8]) -> Result<String, String> {
        match machine {
            Machine::Nvidia(_) => {
                let mut command = Command::new(self.nvidia("nvdisasm")?);
                self.run(command.args(["--print-code", "--no-dataflow"]).arg(self.on_disk(image)?.path()))
            }
            Machine::Amd | Machine::X86 => self.objdump(image),
            Machine::OtherHost => Err("of a host's code, only x86-64 is read".into()),
        }
    }

    /// The system's may be too old for a GPU that ROCm's knows.
    fn objdump(&self, image: &[u8]) -> Result<String, String> {
        let mut failure = None;
        for tool in self.objdumps() {
            let mut command = Command::new(tool);
            // It would ask a debuginfod server about the image.
            command.args(["--disassemble", "--no-show-raw-insn"]).env_remove("DEBUGINFOD_URLS");
            match self.run(command.arg(self.on_disk(image)?.path())) {
                Ok(text) => return Ok(text),
                Err(reason) => _ = failure.get_or_insert(reason),
            }
        }
        Err(match failure {
            Some(reason) => {
                format!("{reason}. It may be older than the code: install ROCm, or a later package llvm-N")
            }
            None => "llvm-objdump is not on PATH. It comes with ROCm, and as the package llvm".into(),
        })
    }

    /// A folder with the cubins and the PTX of a file's fat binaries.
    pub(super) fn extract(&self, path: &Path) -> Result<TempDir, Problem> {
        let extract = || {
            let tool = self.nvidia("cuobjdump")?;
            let folder = self.scratch.make(TempDir::new_in).map_err(no_room)?;
            let path = std::path::absolute(path).map_err(|error| error.to_string())?;
            let options = ["--extract-elf", "all", "--extract-ptx", "all"];
            self.run(Command::new(tool).args(options).arg(path).current_dir(&folder)).map(|_| folder)
        };
        extract()
            .map_err(|reason| Problem::Unsupported(format!("its CUDA fat binaries are not read: {reason}")))
    }

    pub(super) fn on_disk(&self, bytes: &[u8]) -> Result<NamedTempFile, String> {
        let file = self.scratch.make(NamedTempFile::new_in);
        file.and_then(|mut file| file.write_all(bytes).map(|()| file)).map_err(no_room)
    }

    fn run(&self, command: &mut Command) -> Result<String, String> {
        let tool = Path::new(command.get_program()).display().to_string();
        let output = self.scratch.output(command).map_err(|error| format!("cannot start {tool}: {error}"))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let reason = said.lines().rfind(|line| !line.trim().is_empty()).unwrap_or("it gave no reason");
            return Err(format!(
                "{tool} failed ({}): {}",
                output.status,
                reason.trim().trim_end_matches('.')
            ));
        }
        String::from_utf8(output.stdout).map_err(|_| format!("{tool} printed something that is not UTF-8"))
    }
}

fn no_room(error: std::io::Error) -> String {
    format!("cannot write in {}: {error}. Set TMPDIR", env::temp_dir().display())
}

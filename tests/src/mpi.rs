//! Builds and launches programs with the real MPIs.

use crate::case::Case;
use crate::compile::Compiler;

#[derive(Clone, Copy, Debug)]
pub enum Mpi {
    Mpich,
    OpenMpi,
}

pub const BOTH_MPIS: [Mpi; 2] = [Mpi::Mpich, Mpi::OpenMpi];

impl Mpi {
    /// Builds a file of `tests/programs` for the host plugin.
    pub fn build(self, case: &Case, source: &str, flags: &[&str]) -> String {
        let own = match self {
            Self::Mpich => ["-I/usr/include/x86_64-linux-gnu/mpich", "-lmpich"],
            Self::OpenMpi => ["-I/usr/lib/x86_64-linux-gnu/openmpi/include", "-l:libmpi.so.40"],
        };
        case.build_as(&format!("{self:?}"), Compiler::Llvm22, source, &[flags, &own].concat())
    }

    /// The words before the command, for a job on this host.
    pub fn launcher(self, ranks: u32) -> Vec<String> {
        let words: &[&str] = match self {
            Self::Mpich => &["mpirun.mpich"],
            Self::OpenMpi => &[
                "mpirun.openmpi",
                "--allow-run-as-root",
                "--oversubscribe",
                "--mca",
                "pml",
                "ob1",
                "--mca",
                "btl",
                "self,vader",
            ],
        };
        words.iter().map(|word| word.to_string()).chain(["-n".into(), ranks.to_string()]).collect()
    }
}

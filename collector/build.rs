//! Hashes the source that makes a summary, so that one from another build is never taken for ours.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

fn main() -> std::io::Result<()> {
    let mut hasher = DefaultHasher::new();
    for folder in ["src", "trace-format/src"] {
        hash(Path::new(folder), &mut hasher)?;
        println!("cargo::rerun-if-changed={folder}");
    }
    println!("cargo::rustc-env=OFFSCOPE_ANALYSIS={:x}", hasher.finish());
    Ok(())
}

fn hash(path: &Path, hasher: &mut DefaultHasher) -> std::io::Result<()> {
    if !path.is_dir() {
        return std::fs::read(path).map(|bytes| hasher.write(&bytes));
    }
    let mut entries =
        std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    entries.sort();
    entries.iter().try_for_each(|entry| hash(entry, hasher))
}

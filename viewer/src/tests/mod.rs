//! Each test drives the window as a user would, on a real program's trace, and reads what is painted.

mod files;
mod findings;
mod inside;
mod moving;
mod screen;
mod selecting;
mod tracks;
mod views;

use offscope_tests::case::{Case, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::paths::checkout;
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

const STEPS: &str = "viewer/src/tests/steps.c";

/// Holds `steps` and its trace, which the tests share and leave as they are.
static SHARED: LazyLock<PathBuf> = LazyLock::new(|| {
    let dir = std::env::current_exe().unwrap().with_file_name("viewer-tests");
    let _ = std::fs::remove_dir_all(&dir);
    std::fs::create_dir(&dir).unwrap();
    let program = compile(Compiler::Llvm22, STEPS, &["-g"], &dir.join("steps"));
    succeeded(
        Case::default().offscope(&["run", "--quiet", "-o"]).arg(dir.join("trace")).arg("--").arg(program),
    );
    dir
});

fn steps() -> PathBuf {
    SHARED.join("trace")
}

fn h100() -> PathBuf {
    checkout("tests/fixtures/format-1/h100")
}

/// The line of the directive that is marked with a function's name.
fn line(function: &str) -> usize {
    let source = std::fs::read_to_string(checkout(STEPS)).unwrap();
    1 + source.lines().position(|line| line.ends_with(&format!("// {function}"))).unwrap()
}

/// The name of that directive's kernel.
fn kernel(function: &str) -> String {
    format!("{function}:{}", line(function))
}

/// What the `offscope` command says of a trace.
fn report(trace: &Path, filters: &[String]) -> Value {
    serde_json::from_str(
        &succeeded(Case::default().offscope(&["report", "--json"]).arg(trace).args(filters)).stdout,
    )
    .unwrap()
}

fn time(nanos: &Value) -> String {
    offscope_collector::report::units::duration(offscope_trace::units::Nanos(nanos.as_u64().unwrap()))
}

//! Runs `offscope inspect`, and picks things out of what it found.

use offscope_tests::case::{Case, succeeded};
use offscope_tests::compile::path_with_cuda_tools;
use offscope_tests::json::row;
use serde_json::{Value, json};
use std::path::Path;

pub fn case() -> Case {
    Case::default().with("PATH", path_with_cuda_tools())
}

pub fn inspect_in(case: &Case, file: &Path) -> Value {
    serde_json::from_str(&succeeded(case.offscope(&["inspect", "--json"]).arg(file)).stdout).unwrap()
}

pub fn inspect(file: &Path) -> Value {
    let found = inspect_in(&case(), file);
    assert_eq!(found["warnings"], json!([]));
    found
}

#[track_caller]
pub fn kernel<'a>(found: &'a Value, name: &str) -> &'a Value {
    row(found, "kernels", json!({"name": name}))
}

/// Such as "global cas f64 relaxed device retry", each kind once, sorted.
pub fn atomics(kernel: &Value, whose: &str) -> Vec<String> {
    let describe = |atomic: &Value| {
        let kind = format!("{}{}", if atomic["floating"] == true { 'f' } else { 'i' }, atomic["bits"]);
        let retry = (atomic["retry_loop"] == true).then_some("retry");
        let text = |field| atomic[field].as_str();
        let words = [text("space"), text("op"), Some(&kind), text("order"), text("scope"), retry];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    };
    let all: std::collections::BTreeSet<_> = kernel[whose].as_array().unwrap().iter().map(describe).collect();
    all.into_iter().collect()
}

#[track_caller]
pub fn assert_atomics(found: &Value, expected: &[(&str, &[&str])]) {
    for (name, expected) in expected {
        assert_eq!(atomics(kernel(found, name), "atomics"), *expected, "in {name}");
    }
}

/// Each finding's kind and the kernel that it names, sorted.
pub fn findings(found: &Value) -> Vec<String> {
    let describe = |finding: &Value| {
        let naming = &finding[if finding["line"].is_null() { "function" } else { "summary" }];
        format!(
            "{} {}",
            finding["kind"].as_str().unwrap(),
            naming.as_str().unwrap().split(' ').next().unwrap()
        )
    };
    let mut all: Vec<_> = found["findings"].as_array().unwrap().iter().map(describe).collect();
    all.sort();
    all
}

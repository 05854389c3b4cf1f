//! Picks things out of a JSON report.

use serde_json::Value;

/// The rows of a table that have all the fields of `pattern`.
pub fn rows<'a>(report: &'a Value, table: &str, pattern: Value) -> Vec<&'a Value> {
    let fits = |row: &&Value| pattern.as_object().unwrap().iter().all(|(field, value)| row[field] == *value);
    report[table].as_array().unwrap().iter().filter(fits).collect()
}

/// The one such row.
#[track_caller]
pub fn row<'a>(report: &'a Value, table: &str, pattern: Value) -> &'a Value {
    match rows(report, table, pattern.clone())[..] {
        [only] => only,
        ref found => panic!("{} rows are like {pattern} in {:#}", found.len(), report[table]),
    }
}

#[track_caller]
pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
pub fn assert_warns(report: &Value, text: &str) {
    let warnings = report["warnings"].as_array().unwrap();
    assert!(
        warnings.iter().any(|warning| warning.as_str().unwrap().contains(text)),
        "no warning says {text:?}: {warnings:#?}"
    );
}

/// The kind, variable, line and count of each finding, sorted.
pub fn verdicts(report: &Value) -> Vec<(&str, &str, u64, u64)> {
    let findings = report["findings"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> = findings
        .map(|finding| {
            let [kind, variable] = ["kind", "variable"].map(|field| finding[field].as_str().unwrap_or(""));
            let [line, count] = ["line", "count"].map(|field| finding[field].as_u64().unwrap_or(0));
            (kind, variable, line, count)
        })
        .collect();
    verdicts.sort_unstable();
    verdicts
}

//! `--fail-above`: whether offload time grew by more than a limit, where the two runs can tell.

use super::Side;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Percent(pub f64);

impl std::str::FromStr for Percent {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.trim().to_lowercase();
        let number = text.strip_suffix('%').or(text.strip_suffix("percent")).unwrap_or(&text).trim();
        match number.parse::<f64>() {
            Ok(value) if value < 0.0 => Err("it is a growth, and cannot be below 0"),
            Ok(value) if value.is_finite() => Ok(Self(value.abs())),
            _ if number.contains(',') => Err("a comma could mean two things: write 2.5 or 1500"),
            _ => Err("write a percentage, such as 5 or 2.5%"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    Failed,
    Undecided,
}

#[derive(Serialize)]
pub struct Limit {
    pub percent: Percent,
    pub outcome: Outcome,
    /// A sentence without its full stop.
    pub reason: String,
}

impl Limit {
    /// A time that is only a lower bound decides the matter one way, and not the other.
    pub(super) fn judge(percent: Percent, before: &Side, after: &Side) -> Self {
        let times = before.offload_ns.zip(after.offload_ns);
        let has_grown = times.map(|(old, new)| 100.0 * (new - old).0 as f64 > percent.0 * old.0 as f64);
        let (name, doubt) = match has_grown {
            Some(true) => ("BEFORE", before.doubts.first()),
            None if before.offload_ns.is_none() => ("BEFORE", before.doubts.first()),
            _ => ("AFTER", after.doubts.first()),
        };
        let limit = percent.0;
        let (outcome, reason) = match (doubt, has_grown) {
            (Some(doubt), _) => (
                Outcome::Undecided,
                format!("cannot tell whether offload time grew by more than {limit}%: in {name}, {doubt}"),
            ),
            (None, Some(true)) => (Outcome::Failed, format!("offload time grew by more than {limit}%")),
            (None, _) => (Outcome::Passed, format!("offload time did not grow by more than {limit}%")),
        };
        Self { percent, outcome, reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn percentages_as_people_type_them(tenths in 1..100_000u32, sign in "[+]?", unit in " ?(%|percent|Percent)?\r?\n?") {
            let (whole, tenth) = (tenths / 10, tenths % 10);
            prop_assert_eq!(format!(" {sign}{whole}.{tenth}{unit}").parse(), Ok(Percent(f64::from(tenths) / 10.0)));
            for number in [format!("{whole},{tenth}"), format!("-{tenths}"), "nan".into(), "inf".into(), String::new()] {
                let text = number + &unit;
                prop_assert!(text.parse::<Percent>().is_err());
            }
        }
    }
}

//! From a finding to its moment and line, and the memory map.

use super::screen::{Screen, length, nanos};
use super::{h100, line, report, steps, time};
use crate::palette::Palette;
use egui::{Key, Modifiers, Theme, vec2};
use offscope_collector::lanes::Class;
use offscope_collector::report::units::count;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::json::{row, rows};
use serde_json::{Value, json};

/// The name that screen readers have for a finding's card.
fn card(finding: &Value) -> String {
    let kind = crate::widgets::sentence(&finding["kind"].as_str().unwrap().replace('_', " "));
    let file = offscope_collector::symbols::base_name(finding["file"].as_str().unwrap());
    format!(
        "{kind} of {} at {file}:{}",
        finding["variable"].as_str().unwrap_or("the construct"),
        finding["line"]
    )
}

pub fn click_card(screen: &mut Screen, finding: &Value) {
    let (middle, top) = (egui::pos2(100.0, 500.0), screen.part(&card(finding)).top());
    screen.wheel(middle, vec2(0.0, (middle.y - top) / 40.0), Modifiers::NONE);
    screen.click_at(screen.part(&card(finding)).center_top() + vec2(0.0, 12.0), 1);
}

fn advice(finding: &Value) -> String {
    finding["advice"].as_str().unwrap().replace('`', "")
}

#[test]
fn the_first_screen_ranks_the_findings_and_gives_the_first_ones_advice() {
    let (screen, report) = (Screen::of(&steps()), report(&steps(), &[]));
    let findings = rows(&report, "findings", json!({}));
    assert!(
        findings.len() > 1 && findings.iter().map(|finding| screen.part(&card(finding)).top()).is_sorted()
    );
    screen.assert_shows(&format!("waste saves about {}", time(&report["avoidable_ns"])));
    screen.assert_shows(findings[0]["summary"].as_str().unwrap());
    screen.assert_shows(&advice(findings[0]));
}

#[test]
fn a_click_on_a_finding_zooms_to_its_events_and_shows_source_and_advice() {
    let (mut screen, report) = (Screen::of(&steps()), report(&steps(), &[]));
    let (finding, whole) = (
        row(&report, "findings", json!({"kind": "duplicate_transfer", "variable": "table[0:n]"})),
        screen.view(),
    );
    click_card(&mut screen, finding);
    screen.assert_shows(&advice(finding));
    screen.assert_shows("3 slices");
    let current = screen.part(&format!("Line {}", line("smooth")));
    assert!(screen.after(current.with_max_x(current.left())).last().unwrap().ends_with("// smooth"));
    // The first upload, which was needed, comes before the first kernel.
    assert!(length(&screen.view()) < 0.8 * length(&whole) && screen.view().start > 100e6);

    let view = screen.view();
    screen.press(&[Key::Enter]);
    screen.click("Details");
    assert!(screen.fact("Variable") == "table[0:n]" && view.contains(&nanos(&screen.fact("Start"))));
    screen.click("⚠ Wasted: duplicate transfer");
    screen.assert_shows("3 slices");
}

#[test]
fn the_memory_map_has_lives_with_their_transfers_and_marks_the_wasted() {
    let (mut screen, palette) = (Screen::of(&steps()), Palette::for_theme(Theme::Dark));
    screen.click("Memory map");
    let (tracks, name) = (screen.part("Tracks"), screen.part("table[0:n]"));
    assert_eq!(screen.after(screen.find("table[0:n]"))[0], "524 kB");
    screen.click_at(egui::pos2(tracks.left() + 0.45 * tracks.width(), name.top() + 5.0), 1);
    screen.assert_shows("table[0:n] on device 0");
    assert!(nanos(&screen.fact("Duration")) >= 200e6 && screen.fact("Bytes") == "524,288 (524 kB)");

    screen.type_text("/table[0:n] to");
    screen.assert_shows("4 matches");
    screen.press(&[Key::Enter, Key::Comma, Key::Comma, Key::Comma]);
    for is_wasted in [false, true, true, true] {
        screen.press(&[Key::F]);
        let slice = screen.slices("table[0:n] to device")[0];
        assert!(name.y_range().contains(slice.center().y) && screen.shows("Wasted") == is_wasted);
        let [above, below] = [-10.0, 7.5].map(|by| screen.colour_at(slice.center() + vec2(0.0, by)));
        assert_eq!(below, Some(if is_wasted { palette.waste } else { palette.class(Class::ToDevice) }));
        assert!(above.is_some() && above != below, "the life lies behind it");
        screen.press(&[Key::Period]);
    }

    let start = screen.fact("Start");
    screen.click("Timeline");
    assert!(
        screen.fact("Start") == start
            && screen.fact("Track").ends_with("Main thread")
            && screen.shows("Wasted")
    );
}

#[test]
fn every_wasted_operation_of_the_solver_is_on_the_map() {
    let case = Case::default();
    let solver = compile(Compiler::Llvm22, "examples/poisson/wasteful.c", &["-g"], &case.path("solver"));
    succeeded(case.tracing(&[], &[solver]).env("OMP_NUM_THREADS", "1"));
    let (mut screen, report) = (Screen::of(&case.path(TRACE)), case.report(TRACE));
    // A round trip is two transfers.
    for (kind, each) in [("duplicate_transfer", 1), ("round_trip", 2), ("repeated_allocation", 1)] {
        let findings = rows(&report, "findings", json!({"kind": kind}));
        assert!(!findings.is_empty(), "{kind}");
        for finding in findings {
            click_card(&mut screen, finding);
            screen.find(&format!("{} slices", count(each * finding["count"].as_u64().unwrap())));
        }
    }
}

#[test]
fn a_finding_that_is_no_waste_leads_to_its_transfer() {
    let (mut screen, report) = (Screen::of(&h100()), report(&h100(), &[]));
    click_card(
        &mut screen,
        row(&report, "findings", json!({"kind": "pageable_transfer", "variable": "b[0:n]"})),
    );
    assert!(screen.slices("b[0:n] from device").len() == 1 && length(&screen.view()) < 50e6);
    screen.assert_shows("The file is not on this machine");
}

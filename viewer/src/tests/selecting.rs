//! Hovering, picking, stepping, ranges, searching and marks.

use super::screen::{Screen, assert_same, length, nanos};
use super::{h100, kernel, line, report, steps, time};
use crate::palette::Palette;
use egui::{Key, Modifiers, Theme, vec2};
use offscope_collector::lanes::Class;

fn picked(function: &str, nth: usize) -> Screen {
    let mut screen = Screen::of(&steps());
    screen.click_at(screen.slices(&kernel(function))[nth].center(), 1);
    screen
}

#[test]
fn hovering_tells_of_a_slice_and_of_a_counter() {
    let mut screen = Screen::of(&steps());
    let (report, slice) = (report(&steps(), &[]), screen.slices(&kernel("check"))[0].center());
    let row = offscope_tests::json::row(&report, "kernels", serde_json::json!({"name": "check"}));
    screen.hover(slice);
    screen.assert_shows(&format!("{}  ·  steps.c:{}", time(&row["total_ns"]), line("check")));
    screen.hover(egui::pos2(slice.x, screen.find("Memory in use").center().y));
    screen.assert_shows("Memory in use: 524 kB");
}

#[test]
fn a_click_shows_details_and_source_until_esc() {
    let mut screen = picked("check", 0);
    assert_eq!(screen.fact("Line"), line("check").to_string());
    assert!(screen.fact("Track").ends_with("Device 0: host plugin / Kernels"));
    assert!(nanos(&screen.fact("Duration")) >= 400e6);
    screen.assert_shows("map(tofrom: field[0:n]) // check");
    screen.press(&[Key::Escape]);
    assert!(!screen.shows("Duration"));

    let mut screen = picked("check", 0);
    screen.click_at(screen.blank(0.5), 1);
    assert!(!screen.shows("Duration"));
}

#[test]
fn comma_and_full_stop_step_along_the_lane_and_the_view_follows() {
    let mut screen = picked("smooth", 2);
    let third = screen.fact("Start");
    screen.press(&[Key::F, Key::Period]);
    let fourth = nanos(&screen.fact("Start"));
    assert!(fourth > nanos(&third) && screen.view().contains(&(fourth + 1e6)));
    screen.press(&[Key::Period, Key::Period]);
    assert_eq!(screen.fact("Line"), line("check").to_string());
    screen.press(&[Key::Comma, Key::Comma]);
    assert_eq!(screen.fact("Start"), third);
}

#[test]
fn arrows_lead_from_launches_to_kernels_and_brackets_follow_them() {
    let mut screen = Screen::of(&steps());
    let (launches, arrows) = (screen.slices("launch"), screen.arrows());
    let kernels = [screen.slices(&kernel("smooth")), screen.slices(&kernel("check"))].concat();
    assert_eq!((launches.len(), kernels.len(), arrows.len()), (5, 5, 5));
    for ((from, to), (launch, kernel)) in arrows.into_iter().zip(launches.iter().zip(&kernels)) {
        assert!(launch.expand(12.0).contains(from) && kernel.expand(12.0).contains(to));
    }

    screen.click_at(screen.slices(&format!("target at steps.c:{}", line("check")))[0].center(), 1);
    screen.press(&[Key::CloseBracket]);
    assert!(screen.fact("Track").ends_with("Kernels"));
    screen.press(&[Key::OpenBracket]);
    assert!(screen.fact("Track").ends_with("Main thread"));
    screen.click("Go to its work  ]");
    assert_eq!(screen.fact("Line"), line("check").to_string());
}

#[test]
fn a_gpus_kernel_leads_back_to_its_launch() {
    let mut screen = Screen::of(&h100());
    screen.type_text("/main:");
    screen.press(&[Key::Enter]);
    assert!(screen.fact("Track").contains("Stream"));
    let (start, wait) = (screen.fact("Start"), nanos(&screen.fact("After its launch")));
    screen.press(&[Key::OpenBracket]);
    assert!((nanos(&start) - nanos(&screen.fact("Start")) - wait).abs() <= wait / 100.0);
    screen.press(&[Key::CloseBracket]);
    assert_eq!(screen.fact("Start"), start);
}

#[test]
fn a_range_has_the_totals_and_tables_of_the_filtered_report() {
    let mut screen = Screen::of(&steps());
    let (second, third) = (screen.slices(&kernel("smooth"))[1], screen.slices(&kernel("smooth"))[2]);
    screen.drag(second.left_center() - vec2(8.0, 0.0), third.center(), Modifiers::SHIFT);
    let report = report(&steps(), &screen.filters());
    let total = time(&report["kernels"][0]["total_ns"]);
    let (place, row) =
        (format!("steps.c:{}", line("smooth")), *screen.all(&kernel("smooth")).last().unwrap());
    assert_eq!(screen.after(row)[..3], [&place, "2", &total]);

    screen.click_at(screen.all("Kernels").last().unwrap().center(), 1);
    assert_eq!(screen.after(screen.find("smooth"))[..3], [&place, "2", &total]);
    assert!(screen.all("check").is_empty());
    screen.click("Clear range");
    assert_eq!(screen.after(screen.find("smooth"))[1], "4");
}

#[test]
fn a_drag_on_the_ruler_selects_a_range_which_f_fits() {
    let mut screen = Screen::of(&steps());
    let whole = length(&screen.view());
    screen.select_range(0.6, 0.4);
    screen.assert_shows("Counting what starts from");
    screen.press(&[Key::F]);
    assert_same(screen.view(), &(0.38 * whole..0.62 * whole));
    screen.press(&[Key::Escape]);
    assert!(!screen.shows("Counting what starts from"));
}

#[test]
fn slash_searches_and_enter_goes_round_the_matches() {
    let mut screen = Screen::of(&steps());
    let (whole, green) = (screen.view(), Some(Palette::for_theme(Theme::Dark).class(Class::Kernel)));
    let [smooth, check] = ["smooth", "check"].map(|name| screen.slices(&kernel(name))[0].center());
    // Its letters are keys as well.
    screen.type_text("/ SMOOTH");
    screen.assert_shows("4 matches");
    assert_same(screen.view(), &whole);
    assert!(screen.colour_at(smooth) == green && screen.colour_at(check) != green);

    let mut starts = Vec::new();
    for _ in 0..5 {
        screen.press(&[Key::Enter]);
        starts.push(nanos(&screen.fact("Start")));
    }
    assert!(starts[..4].is_sorted_by(|a, b| a < b) && starts[4] == starts[0]);
    screen.press_with(Modifiers::SHIFT, Key::Enter);
    assert_eq!(nanos(&screen.fact("Start")), starts[3]);

    screen.type_text("/nothing");
    screen.assert_shows("0 matches");
    screen.press(&[Key::Escape]);
    assert!(!screen.shows("matches") && screen.colour_at(check) == green);
}

#[test]
fn marks_outlast_the_selection_and_lead_back() {
    let mut screen = picked("check", 0);
    let (start, duration) = (screen.fact("Start"), screen.fact("Duration"));
    screen.press(&[Key::M, Key::Escape]);
    let at = screen.blank(0.3);
    screen.hover(at);
    screen.press(&[Key::M]);
    screen.assert_shows(&format!("1: {start}, for {duration}"));
    assert!((screen.part("Mark 2").left() - at.x).abs() < 1.0);

    screen.click_at(screen.part("Mark 1").center(), 1);
    assert!(screen.view().contains(&nanos(&start)) && length(&screen.view()) < 1.3 * nanos(&duration));
    screen.press(&[Key::M, Key::Escape]);
    assert!(!screen.shows(&start));
    screen.click("Remove");
    assert!(!screen.shows("MARKS"));
}

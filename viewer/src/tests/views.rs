//! The findings, tables and source, which must agree with the `offscope` command.

use super::screen::{Screen, nanos};
use super::{h100, kernel, line, report, steps, time};
use crate::palette::Palette;
use egui::{Color32, Key, Theme, vec2};
use offscope_collector::lanes::Class;
use offscope_collector::report::units::bytes;
use offscope_tests::json::{number, row, rows};
use offscope_trace::units::Bytes;
use serde_json::json;

pub fn open_tab(screen: &mut Screen, name: &str) {
    screen.click_at(screen.all(name).last().unwrap().center(), 1);
}

#[test]
fn the_time_is_divided_as_in_the_report() {
    let (screen, report) = (Screen::of(&steps()), report(&steps(), &[]));
    for (name, field) in [("Kernels", "kernels_ns"), ("Transfers", "transfers_ns"), ("Host code", "host_ns")]
    {
        assert_eq!(screen.after(screen.find(name))[0], time(&report["time"][field]));
    }
    assert_eq!(screen.fact("Kernel runs"), "5");
}

#[test]
fn kernels_sort_and_show_their_durations() {
    let (mut screen, report) = (Screen::of(&steps()), report(&steps(), &[]));
    open_tab(&mut screen, "Kernels");
    let smooth = row(&report, "kernels", json!({"name": "smooth"}));
    let figures = ["total_ns", "median_ns", "p99_ns"].map(|field| time(&smooth[field]));
    assert_eq!(screen.after(screen.find("smooth"))[1..5], ["4", &figures[0], &figures[1], &figures[2]]);

    let is_first = |screen: &Screen| screen.find("smooth").top() < screen.find("check").top();
    for (column, expected) in [("Count", true), ("Count", false), ("Launched at", true), ("Kernel", false)] {
        screen.click(column);
        assert_eq!(is_first(&screen), expected, "{column}");
    }
    screen.press(&[egui::Key::F5]);
    assert!(!is_first(&screen), "the order outlasts a reload");

    screen.click("smooth");
    screen.assert_shows("4 slices");
    let histogram = screen.part("Histogram");
    assert!(
        screen.all(&figures[2]).iter().any(|rect| histogram.contains(rect.center())),
        "the longest ends the axis"
    );
    let last_bar = histogram.right_center() - vec2(3.0, 0.0);
    screen.hover(last_bar);
    screen.pause();
    screen.assert_shows(&format!("to {}", figures[2]));
    screen.click_at(last_bar, 1);
    screen.click("Details");
    assert!((nanos(&screen.fact("Duration")) / nanos(&figures[2]) - 1.0).abs() < 0.1);
}

#[test]
fn a_picked_slice_is_its_tables_selected_row() {
    let mut screen = Screen::of(&steps());
    open_tab(&mut screen, "Kernels");
    screen.click_at(screen.slices(&kernel("check"))[0].center(), 1);
    screen.assert_shows(&format!("check at steps.c:{}", line("check")));
}

#[test]
fn each_transfer_of_a_gpu_has_the_reports_figures_and_its_own_slices() {
    let (mut screen, report) = (Screen::of(&h100()), report(&h100(), &[]));
    open_tab(&mut screen, "Transfers");
    let first = screen.find("Way").center() + vec2(0.0, 26.0);
    assert!(rows(&report, "transfers", json!({})).len() > 4);
    for (transfer, at) in rows(&report, "transfers", json!({})).iter().zip(0..10u8) {
        let cell = first + vec2(0.0, 25.0 * f32::from(at));
        screen.click_at(cell, 1);
        let (count, size) = (transfer["count"].to_string(), bytes(Bytes(number(&transfer["bytes"]) as u64)));
        let shown = screen.after(egui::Rect::from_center_size(cell, vec2(0.0, 0.0)));
        assert!(
            shown.windows(3).any(|cells| cells == [&*count, &size, &time(&transfer["total_ns"])]),
            "{shown:?}"
        );
        screen.assert_shows(&format!("{count} slice"));
    }
    open_tab(&mut screen, "Kernels");
    screen.click("main");
    assert_eq!(screen.fact("Registers"), report["kernels"][0]["registers"].to_string());
}

#[test]
fn the_source_has_costs_and_a_line_selects_its_slices() {
    let (mut screen, report) = (Screen::of(&steps()), report(&steps(), &[]));
    screen.click("Source");
    let of_line = |table| {
        rows(&report, table, json!({}))
            .iter()
            .filter(|row| row["line"] == line("smooth"))
            .map(|row| number(&row["total_ns"]))
            .sum::<f64>()
    };
    let cost = time(&json!((of_line("kernels") + of_line("transfers")) as u64));
    let beside = screen.after(*screen.all(&cost).last().expect("the cost is shown"));
    assert!(beside.contains(&line("smooth").to_string()) && beside.last().unwrap().ends_with("// smooth"));

    let [smooth, check] = ["smooth", "check"].map(|name| screen.slices(&kernel(name))[0].center());
    screen.click_at(screen.part(&format!("Line {}", line("check"))).left_center() + vec2(20.0, 0.0), 1);
    let green = Some(Palette::for_theme(Theme::Dark).class(Class::Kernel));
    assert!(screen.colour_at(check) == green && screen.colour_at(smooth) != green);
}

#[test]
fn help_comes_and_goes() {
    let mut screen = Screen::of(&steps());
    for closing in [Key::Escape, Key::Questionmark] {
        screen.type_text("?");
        screen.assert_shows("Undo a zoom");
        screen.press(&[closing]);
        assert!(!screen.shows("Undo a zoom"));
    }
}

#[test]
fn the_theme_changes() {
    let mut screen = Screen::of(&steps());
    let construct = screen.slices(&format!("target at steps.c:{}", line("check")))[0].center();
    let brightness = |screen: &Screen| screen.colour_at(construct).unwrap().intensity();
    assert!(brightness(&screen) < 0.5);
    screen.click("Light");
    assert!(brightness(&screen) > 0.5);
    screen.press(&[Key::T]);
    assert!(brightness(&screen) < 0.5);
}

/// By the matrices of Machado, Oliveira and Fernandes (2009), and distances in Oklab.
#[test]
fn the_colours_of_work_stay_apart_for_the_colour_blind() {
    const SIGHTS: [[[f32; 3]; 3]; 3] = [
        [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
        [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
        [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
    ];
    const CONES: [[f32; 3]; 3] = [[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]];
    const OKLAB: [[f32; 3]; 3] = [[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]];
    let times = |matrix: [[f32; 3]; 3], vector: [f32; 3]| {
        matrix.map(|row| (0..3).map(|at| row[at] * vector[at]).sum::<f32>())
    };
    let seen = |sight, colour: Color32| {
        let linear = egui::Rgba::from(colour);
        let simulated = times(sight, [linear.r(), linear.g(), linear.b()]).map(|part| part.clamp(0.0, 1.0));
        times(OKLAB, times(CONES, simulated).map(f32::cbrt))
    };
    use Class::*;
    let classes = [Kernel, ToDevice, FromDevice, OnDevice, Allocation, Launch, Atomic, Wait, Call];
    for (theme, sight) in
        [Theme::Dark, Theme::Light].into_iter().flat_map(|theme| SIGHTS.map(|sight| (theme, sight)))
    {
        for (one, other) in classes
            .iter()
            .flat_map(|one| classes.iter().filter(move |other| one < *other).map(move |other| (one, other)))
        {
            let [a, b] = [one, other].map(|class| seen(sight, Palette::for_theme(theme).class(*class)));
            let distance = (0..3).map(|at| (a[at] - b[at]).powi(2)).sum::<f32>().sqrt();
            assert!(
                distance > 0.07,
                "{one:?} and {other:?} are {distance} apart in {theme:?} under {sight:?}"
            );
        }
    }
}

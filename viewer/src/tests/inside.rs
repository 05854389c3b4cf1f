//! Atomics, reductions, counters and the facts of device images.

use super::findings::click_card;
use super::screen::Screen;
use super::views::open_tab;
use super::{h100, report, steps, time};
use offscope_collector::report::units::number;
use offscope_tests::case::{Case, TRACE, succeeded};
use offscope_tests::compile::{Compiler, compile};
use offscope_tests::doubles::on_nvidia;
use offscope_tests::json::{row, rows};
use serde_json::{Value, json};

fn traced(example: &str, options: &[&str]) -> (Case, Screen, Value) {
    let case = Case::default();
    let program = compile(Compiler::Llvm22, &format!("examples/{example}.c"), &["-g"], &case.path("program"));
    succeeded(&mut case.tracing(options, &[program]));
    let (screen, report) = (Screen::of(&case.path(TRACE)), case.report(TRACE));
    (case, screen, report)
}

fn share(share: &Value) -> String {
    format!("{:.1}%", 100.0 * share.as_f64().unwrap())
}

#[test]
fn a_hot_cache_line_is_drawn_by_element_and_thread() {
    let (_case, mut screen, report) = traced("histogram/falsely_shared", &["--atomics"]);
    click_card(&mut screen, row(&report, "findings", json!({"kind": "false_sharing"})));
    screen.assert_shows("own[values[i] * threads + thread]++;");
    let directive = screen.part(&format!("Line {}", report["kernels"][0]["line"]));
    assert!(
        screen.after(directive.with_max_x(directive.left()))[0].ends_with('s'),
        "the directive has its cost too"
    );
    open_tab(&mut screen, "Atomics");
    let atomic = &report["kernels"][0]["atomics"][0];
    assert_eq!(screen.after(screen.find("falsely shared"))[..2], ["2", &share(&atomic["share"])]);

    let heading = screen.find("Element");
    for word in rows(&atomic["cache_lines"][0], "words", json!({})) {
        let [thread] = &rows(word, "threads", json!({}))[..] else { panic!("{word} is not one thread's") };
        let column = screen
            .all(&word["element"].to_string())
            .into_iter()
            .find(|rect| heading.y_range().contains(rect.center().y));
        let line = screen
            .all(&format!("Thread {}", thread["thread"]))
            .into_iter()
            .find(|rect| rect.top() > heading.top());
        let cell = egui::pos2(column.unwrap().center().x, line.unwrap().center().y);
        assert!(
            screen.all(&thread["samples"].to_string()).iter().any(|rect| rect.expand(2.0).contains(cell)),
            "{word}"
        );
    }
    screen.click("falsely shared");
    screen.find(&format!(
        "{} slices",
        offscope_collector::report::units::count(atomic["samples"].as_u64().unwrap())
    ));
}

#[test]
fn a_lock_shows_its_waiting() {
    let (_case, mut screen, report) = traced("dot/critical", &["--atomics"]);
    open_tab(&mut screen, "Atomics");
    assert!(screen.fact("Waiting").contains(&time(&report["kernels"][0]["locks"][0]["waited_ns"])));
}

#[test]
fn a_reduction_shows_its_share_and_its_parts() {
    let (_case, mut screen, report) = traced("dot/reduction", &[]);
    open_tab(&mut screen, "Reductions");
    let reduction = &report["kernels"][0]["reductions"][0];
    assert!(screen.after(screen.find("dot")).contains(&share(&reduction["share"])));
    for (name, field) in [("Loop", "loop_ns"), ("Combining", "combining_ns"), ("Barrier", "barrier_ns")] {
        assert_eq!(screen.fact(name), time(&reduction[field]));
    }
}

#[test]
fn a_kernel_on_the_double_of_a_gpu_has_its_images_facts() {
    let case = on_nvidia();
    let program = case.build_as("program", Compiler::Llvm19ForNvidia, "gpu/offload.c", &[]);
    succeeded(&mut case.tracing(&[], &[&program, "unchecked"]));
    let (mut screen, report) = (Screen::of(&case.path(TRACE)), case.report(TRACE));
    open_tab(&mut screen, "Kernels");
    screen.click("main");
    screen.wheel(screen.part("Histogram").center(), egui::vec2(0.0, -4.0), egui::Modifiers::NONE);
    assert_eq!(screen.fact("Arch"), "sm_90");
    assert_eq!(
        screen.fact("Mode"),
        report["kernels"][0]["compiled"]["mode"].as_str().unwrap().replace('_', " ")
    );
}

#[test]
fn a_run_without_samples_says_how_to_get_them() {
    let mut screen = Screen::of(&steps());
    open_tab(&mut screen, "Atomics");
    screen.assert_shows("offscope run --atomics");
}

#[test]
fn a_gpus_counters_are_tracks_and_stand_beside_their_kernel() {
    let (mut screen, report) = (Screen::of(&h100()), report(&h100(), &[]));
    open_tab(&mut screen, "Kernels");
    screen.click("main");
    let (metric, value) = report["kernels"][0]["counters"].as_object().unwrap().iter().next().unwrap();
    screen.wheel(screen.part("Histogram").center(), egui::vec2(0.0, -5.0), egui::Modifiers::NONE);
    assert_eq!(screen.fact(metric), number(value.as_f64().unwrap()));
    screen.click("Filter tracks");
    screen.type_text(metric);
    assert!(screen.all(metric).iter().any(|name| screen.part("Tracks").y_range().contains(name.center().y)));
}

//! Pinning, collapsing, filtering and scrolling.

use super::screen::Screen;
use super::{kernel, steps};
use egui::{Key, Modifiers, vec2};
use offscope_tests::case::{Case, TRACE, succeeded};

/// Twelve ranks of one job, which are more than fit the window.
fn ranks() -> (Case, Screen) {
    let case = Case::default().with("SLURM_JOB_ID", "1");
    let program = case.build("hazards/plain.c", &[]);
    for rank in 0..12 {
        succeeded(case.tracing(&[], &[&program, "3"]).env("SLURM_PROCID", rank.to_string()));
    }
    let screen = Screen::of(&case.path(TRACE));
    (case, screen)
}

#[test]
fn constructs_hold_their_parts_and_collapse() {
    let mut screen = Screen::of(&steps());
    let construct = screen.slices(&format!("target at steps.c:{}", super::line("check")))[0];
    let launch = screen.slices("launch")[4];
    assert!(launch.top() > construct.bottom() && launch.left() >= construct.left());

    screen.click("Main thread");
    assert!(screen.slices("launch").is_empty() && screen.shows("target at"));
    screen.click("Device 0: host plugin");
    assert!(!screen.shows("Memory in use"));
    assert_eq!(screen.slices(&kernel("check")).len(), 1, "a collapsed device still shows its kernels");

    screen.click_at(screen.slices(&kernel("check"))[0].center(), 1);
    screen.press(&[Key::OpenBracket]);
    assert_eq!(screen.slices("launch").len(), 5, "going to a slice opens its track");
    screen.click("Expand all");
    screen.assert_shows("Memory in use");
}

#[test]
fn many_ranks_scroll_pin_filter_and_collapse() {
    let (_case, mut screen) = ranks();
    assert!(screen.shows("Rank 0: plain") && !screen.shows("Rank 11:"));
    let name = screen.find("Memory in use").center();
    screen.hover(name);
    screen.click_at(screen.part("Pin Memory in use").center(), 1);

    let (before, pinned) = (screen.view(), "Memory in use · Rank 0");
    screen.wheel(name, vec2(0.0, -200.0), Modifiers::NONE);
    assert!(screen.shows(pinned) && !screen.shows("Rank 1:") && screen.view() == before);
    screen.press(&[Key::ArrowUp]);
    screen.assert_shows("Rank 11:");
    let bar = screen.part("Scroll bar");
    screen.drag(bar.center_bottom() - vec2(0.0, 4.0), bar.center_top(), Modifiers::NONE);
    assert!(screen.shows("Rank 1:") && !screen.shows("Rank 11:"));
    screen.click_at(screen.part("Unpin Memory in use").center(), 1);
    assert!(!screen.shows(pinned));

    screen.click("Collapse all");
    assert!(screen.shows("Rank 0:") && screen.shows("Rank 11:") && !screen.shows("Main thread"));
    screen.click("Expand all");

    screen.click("Filter tracks");
    screen.type_text("RANK 7: bandwidth");
    assert!(screen.shows("Rank 7:") && !screen.shows("Rank 0:") && !screen.shows("Main thread"));
    assert!(screen.all("Transfer bandwidth").len() == 1 && screen.view() == before);
    screen.type_text("x");
    screen.assert_shows("No track passes the filter");
}

//! Zooming and panning.

use super::screen::{Screen, assert_same, length, nanos};
use super::{kernel, report, steps};
use egui::{Key, Modifiers, pos2, vec2};

/// Zoomed in on the middle, so that there is room on both sides.
fn zoomed() -> Screen {
    let mut screen = Screen::of(&steps());
    screen.press(&[Key::W; 6]);
    screen.pause();
    screen
}

#[test]
fn it_opens_on_the_whole_run() {
    let wall = report(&steps(), &[])["time"]["wall_ns"].as_f64().unwrap();
    assert_same(Screen::of(&steps()).view(), &(0.0..wall));
}

#[test]
fn w_and_s_zoom_at_the_pointer() {
    let mut screen = Screen::of(&steps());
    let (whole, at) = (screen.view(), screen.blank(0.25));
    let pointed = screen.time_at(at.x);
    screen.hover(at);
    screen.press(&[Key::W; 4]);
    assert!(length(&screen.view()) < length(&whole) / 2.0);
    assert!((screen.time_at(at.x) - pointed).abs() < length(&whole) / 100.0);
    screen.press(&[Key::S; 9]);
    assert_same(screen.view(), &whole);
}

#[test]
fn a_and_d_pan_and_go_on_while_held() {
    let mut screen = zoomed();
    let before = screen.view();
    screen.press(&[Key::D]);
    let tap = screen.view().start - before.start;
    assert!(tap > length(&before) / 20.0);
    screen.press(&[Key::A]);
    assert_same(screen.view(), &before);

    screen.harness.key_down(Key::A);
    screen.harness.run_steps(20);
    screen.harness.key_up(Key::A);
    screen.settle();
    assert!(before.start - screen.view().start > 3.0 * tap);
}

#[test]
fn the_wheel_zooms_at_the_pointer_and_pans_with_shift() {
    let mut screen = Screen::of(&steps());
    let (whole, at) = (screen.view(), screen.blank(0.7));
    let pointed = screen.time_at(at.x);
    screen.wheel(at, vec2(0.0, 5.0), Modifiers::NONE);
    let near = screen.view();
    assert!(
        length(&near) < length(&whole) / 3.0
            && (screen.time_at(at.x) - pointed).abs() < length(&whole) / 100.0
    );

    screen.wheel(at, vec2(0.0, 3.0), Modifiers::SHIFT);
    let shift = near.start - screen.view().start;
    assert!(shift > length(&near) / 20.0);
    assert_same(screen.view(), &(near.start - shift..near.end - shift));
}

#[test]
fn what_is_dragged_stays_under_the_pointer() {
    let mut screen = zoomed();
    let (before, from, to) = (screen.view(), screen.blank(0.7), screen.blank(0.2));
    screen.drag(from, to, Modifiers::NONE);
    let half = length(&before) / 2.0;
    assert_same(screen.view(), &(before.start + half..before.end + half));
}

#[test]
fn f_and_a_double_click_fit_the_slice() {
    let mut screen = Screen::of(&steps());
    let slice = screen.slices(&kernel("check"))[0].center();
    screen.click_at(slice, 1);
    let (start, duration) = (nanos(&screen.fact("Start")), nanos(&screen.fact("Duration")));
    screen.press(&[Key::F]);
    let fitted = screen.view();
    assert!(fitted.start < start && length(&fitted) > duration && length(&fitted) < 1.3 * duration);

    screen.press(&[Key::Escape, Key::F]);
    assert!(length(&screen.view()) > 3.0 * duration);
    screen.click_at(slice, 2);
    assert_same(screen.view(), &fitted);
}

#[test]
fn zooms_are_undone_by_the_gesture_redone_and_reset() {
    let mut screen = Screen::of(&steps());
    let mut views = vec![screen.view()];
    for _ in 0..2 {
        screen.press(&[Key::W; 3]);
        screen.pause();
        views.push(screen.view());
    }
    screen.press(&[Key::Backspace]);
    assert_same(screen.view(), &views[1]);
    screen.press_with(Modifiers::COMMAND, Key::Z);
    assert_same(screen.view(), &views[0]);
    screen.press_with(Modifiers::COMMAND | Modifiers::SHIFT, Key::Z);
    assert_same(screen.view(), &views[1]);
    screen.press(&[Key::Num0]);
    assert_same(screen.view(), &views[0]);
    screen.click("Back");
    assert_same(screen.view(), &views[1]);
    screen.click("Whole run");
    assert_same(screen.view(), &views[0]);
}

#[test]
fn the_overview_draws_moves_and_centres_the_view() {
    let mut screen = Screen::of(&steps());
    let (whole, strip) = (length(&screen.view()), screen.part("Overview"));
    let at = |share| pos2(egui::lerp(strip.x_range(), share), strip.center().y);
    screen.drag(at(0.2), at(0.4), Modifiers::NONE);
    assert_same(screen.view(), &(0.2 * whole..0.4 * whole));
    screen.drag(at(0.25), at(0.55), Modifiers::NONE);
    assert_same(screen.view(), &(0.5 * whole..0.7 * whole));
    screen.click_at(at(0.2), 1);
    assert_same(screen.view(), &(0.1 * whole..0.3 * whole));
}

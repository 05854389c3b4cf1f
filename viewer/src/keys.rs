//! The keyboard.

use crate::trace::Trace;
use egui::{Context, Key, Modifiers};

/// What a tap and a second of holding do: the logarithm of a zoom, and a share of the width.
const ZOOM: (f64, f64) = (0.25, 3.0);
const PAN: (f64, f64) = (0.08, 1.2);

pub const HELP: [(&str, &[(&str, &str)]); 4] = [
    (
        "Moving",
        &[
            ("W  S", "Zoom in and out, at the pointer"),
            ("A  D", "Pan left and right"),
            ("Wheel", "Zoom at the pointer"),
            ("Drag", "Pan"),
            ("Shift+wheel", "Pan left and right"),
            ("Up  Down", "Scroll the tracks, as does the wheel on their names"),
            ("F", "Fit what is selected"),
            ("Backspace", "Undo a zoom, as does Ctrl+Z"),
            ("Ctrl+Shift+Z", "Redo it"),
            ("0  Home", "Show the whole run"),
        ],
    ),
    (
        "Selecting",
        &[
            ("Click", "Select a slice. A double click fits it"),
            ("Shift+drag", "Select a range, as does a drag on the ruler"),
            (",  .", "Previous and next slice of the lane"),
            ("[  ]", "Back to the launch, and on to its work"),
            ("/", "Search names and places"),
            ("Enter", "Next match, or event of a finding or row"),
            ("Shift+Enter", "Previous one"),
            ("M", "Mark the selection or the pointer's moment, or unmark it"),
            ("Esc", "Select nothing"),
        ],
    ),
    ("Tracks", &[("Click a name", "Collapse or expand"), ("📌", "Pin to the top")]),
    (
        "Window",
        &[
            ("Ctrl+O", "Open a trace, as does dropping its folder here"),
            ("F5  Ctrl+R", "Reload"),
            ("Ctrl+E", "Export to Perfetto"),
            ("T", "Light or dark"),
            ("Ctrl +  Ctrl -", "Larger or smaller"),
            ("?", "This help"),
        ],
    ),
];

pub fn pressed(ctx: &Context, modifiers: Modifiers, key: Key) -> bool {
    ctx.input_mut(|input| input.consume_key(modifiers, key))
}

/// Whether plain keys are commands. Esc takes the focus from a field before a frame begins.
pub fn are_commands(ctx: &Context) -> bool {
    let is_field = |id| egui::text_edit::TextEditState::load(ctx, id).is_some();
    ctx.memory(|memory| memory.focused()).is_none_or(|id| !is_field(id))
}

pub fn steer(ctx: &Context, trace: &mut Trace) {
    let plain = |key| pressed(ctx, Modifiers::NONE, key);
    move_camera(ctx, trace);
    if pressed(ctx, Modifiers::COMMAND | Modifiers::SHIFT, Key::Z) {
        trace.camera.redo();
    } else if pressed(ctx, Modifiers::COMMAND, Key::Z) || plain(Key::Backspace) {
        trace.camera.undo();
    } else if plain(Key::Num0) || plain(Key::Home) {
        trace.camera.reset();
    } else if plain(Key::F) {
        trace.fit();
    } else if plain(Key::Escape) {
        trace.deselect();
    } else if plain(Key::M) {
        let pointed = trace.timelines[trace.chart as usize].pointer.map(|(time, _)| time..time);
        if let Some(time) = trace.time_of_pick().or(trace.focus.range.clone()).or(pointed) {
            trace.focus.toggle_mark(time);
        }
    }
    for (key, step) in [(Key::Comma, -1), (Key::Period, 1)] {
        plain(key).then(|| trace.go_to_neighbour(step));
    }
    for (key, is_forward) in [(Key::OpenBracket, false), (Key::CloseBracket, true)] {
        plain(key).then(|| trace.follow_arrow(is_forward));
    }
    for (key, points) in
        [(Key::ArrowUp, -40.0), (Key::ArrowDown, 40.0), (Key::PageUp, -400.0), (Key::PageDown, 400.0)]
    {
        plain(key).then(|| trace.timelines[trace.chart as usize].scroll += points);
    }
    // A button that has the keyboard's focus takes Enter itself.
    if ctx.memory(|memory| memory.focused().is_none()) {
        let is_forward = !ctx.input(|input| input.modifiers.shift);
        plain(Key::Enter).then(|| trace.go_to_match(is_forward));
    }
}

fn move_camera(ctx: &Context, trace: &mut Trace) {
    let (now, zoom, pan, is_held) = ctx.input(|input| {
        let is_plain = !input.modifiers.command;
        let push = |key, (tap, second): (f64, f64)| {
            let is_tap = |event: &&egui::Event| {
                matches!(event, egui::Event::Key { key: which, pressed: true, repeat: false, .. } if *which == key)
            };
            match input.events.iter().filter(is_tap).count() {
                _ if !is_plain => 0.0,
                0 if input.key_down(key) => second * f64::from(input.stable_dt.min(0.05)),
                taps => tap * taps as f64,
            }
        };
        let is_held = is_plain && [Key::W, Key::A, Key::S, Key::D].iter().any(|key| input.key_down(*key));
        (input.time, push(Key::W, ZOOM) - push(Key::S, ZOOM), push(Key::D, PAN) - push(Key::A, PAN), is_held)
    });
    if zoom != 0.0 {
        let anchor = trace.timelines[trace.chart as usize].pointer.map_or(0.5, |(_, share)| share);
        trace.camera.zoom(zoom.exp(), anchor, now);
    }
    trace.camera.pan(pan, now);
    if is_held {
        ctx.request_repaint();
    }
}

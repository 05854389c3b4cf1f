//! Atomics and locks inside kernels, and the hot cache lines of each by word and thread.

use super::rows::{present, title};
use crate::figures::Figures;
use crate::focus::Topic;
use crate::palette::{Palette, ink_on};
use crate::table::{Cell, Sheet};
use crate::trace::Trace;
use crate::widgets::{beside, facts, prose, scrolling};
use egui::{Align2, FontId, Rect, Sense, Ui, pos2, vec2};
use offscope_collector::lanes::Class;
use offscope_collector::report::inside::{Atomic, CacheLine, Lock};
use offscope_collector::report::units::{count, counted, duration};
use offscope_collector::report::{Kernel, Report, percent};
use offscope_collector::symbols::Place;
use std::collections::BTreeSet;

const LINE_BYTES: i64 = 64;
const ROW_HEIGHT: f32 = 19.0;
const NAMES_WIDTH: f32 = 96.0;

#[derive(Clone, Copy)]
enum Meeting<'a> {
    Atomic(&'a Atomic),
    Lock(&'a Lock),
}

impl<'a> Meeting<'a> {
    fn place(self) -> &'a Place {
        match self {
            Self::Atomic(atomic) => &atomic.place,
            Self::Lock(lock) => &lock.place,
        }
    }

    fn variable(self) -> Option<&'a str> {
        if let Self::Atomic(atomic) = self { atomic.variable.as_deref() } else { None }
    }

    fn name(self) -> String {
        match self {
            Self::Atomic(Atomic { space: Some(space), .. }) => format!("{space} memory"),
            Self::Atomic(atomic) => atomic.variable.clone().unwrap_or_else(|| atomic.target()),
            Self::Lock(lock) => lock.api.clone(),
        }
    }

    fn topic(self, kernel: &Kernel) -> Topic {
        Topic::Inside(Box::new(Topic::kernel(kernel)), self.name(), self.place().clone())
    }
}

/// In the order of the sheet's rows.
fn meetings(report: &Report) -> impl Iterator<Item = (&Kernel, Meeting<'_>)> {
    report.kernels.iter().flat_map(|kernel| {
        let all = kernel
            .inside
            .atomics
            .iter()
            .map(Meeting::Atomic)
            .chain(kernel.inside.locks.iter().map(Meeting::Lock));
        all.map(move |meeting| (kernel, meeting))
    })
}

pub fn sheet(report: &Report) -> Sheet {
    let rows = meetings(report).map(|(_, meeting)| {
        let (class, verdict, threads, share) = match meeting {
            Meeting::Atomic(atomic) => (
                Class::Atomic,
                atomic.verdict.words(),
                atomic.threads.map(|threads| threads as u64),
                atomic.share,
            ),
            Meeting::Lock(lock) => (
                Class::Wait,
                if lock.shared { "shared lock" } else { "lock" },
                Some(lock.threads),
                lock.share,
            ),
        };
        let threads = threads.map_or_else(Cell::default, Cell::count);
        vec![
            Cell::coloured(meeting.name(), class),
            Cell::text(meeting.place()),
            Cell::text(verdict),
            threads,
            Cell::share(share),
        ]
    });
    Sheet {
        titles: vec!["Variable or lock", "At", "Verdict", "Threads", "Of kernel"],
        texts: 3,
        main: 4,
        rows: rows.collect(),
    }
}

pub fn show(ui: &mut Ui, trace: &mut Trace) {
    let Some(figures) = trace.figures(ui) else { return };
    let all: Vec<_> = meetings(&figures.report).collect();
    if all.is_empty() {
        prose(ui, why_none(&figures), Palette::of(ui.ctx()).weak);
        return;
    }
    // A finding selects the row at its line.
    let is_at_line = |place: &Place| {
        trace
            .focus
            .line
            .as_ref()
            .is_some_and(|(file, line)| (place.file.as_ref(), place.line) == (Some(file), Some(*line)))
    };
    let selected =
        all.iter().position(|(kernel, meeting)| trace.focus.topic() == Some(&meeting.topic(kernel)));
    let selected = selected.or(all.iter().position(|(_, meeting)| is_at_line(meeting.place()))).unwrap_or(0);
    beside(ui, "cache lines", 0.46, |ui| {
        scrolling(ui, "cache lines", |ui| explain(ui, all[selected].0, all[selected].1))
    });
    if let Some(row) = trace.panels.atomics.show(ui, &figures.atomics, |row| row == selected) {
        let (kernel, meeting) = all[row];
        trace.set_subject(meeting.topic(kernel), |_, label| match meeting {
            Meeting::Atomic(Atomic { space: Some(_), .. }) => label.is_of_kernel(kernel),
            _ => label.is_inside_at(meeting.place()) && label.text("variable") == meeting.variable(),
        });
        trace.show_source_of(meeting.place());
    }
}

fn why_none(figures: &Figures) -> &'static str {
    let mut sampled =
        figures.report.kernels.iter().filter_map(|kernel| kernel.inside.sampling.as_ref()).peekable();
    if sampled.peek().is_none() {
        "No kernel was sampled. `offscope run --atomics` finds the atomics that threads fight over."
    } else if sampled.all(|sampling| sampling.atomics_share.is_none()) {
        "Not enough samples. Give the kernels more time."
    } else {
        "No sample fell on an atomic of the program's own."
    }
}

fn explain(ui: &mut Ui, kernel: &Kernel, meeting: Meeting) {
    let within = ("Kernel", Some(format!("{} at {}", kernel.name, kernel.place)));
    match meeting {
        Meeting::Lock(lock) => {
            title(ui, &format!("Waiting for {}", lock.api));
            let about = if lock.estimated { "about " } else { "" };
            let waited = lock.waited_ns.map_or("not enough samples".into(), |time| {
                format!("{about}{}, over all threads", duration(time))
            });
            facts(
                ui,
                present([within, ("Taken", Some(counted(lock.count, "time"))), ("Waiting", Some(waited))]),
            );
        }
        Meeting::Atomic(atomic) => {
            title(
                ui,
                &atomic
                    .operation
                    .map_or(meeting.name(), |operation| format!("Atomic {operation} on {}", meeting.name())),
            );
            let hottest = atomic
                .cache_lines
                .iter()
                .flat_map(|line| &line.words)
                .flat_map(|word| &word.threads)
                .map(|thread| thread.samples)
                .max();
            for line in &atomic.cache_lines {
                cache_line(ui, line, atomic.variable.is_some(), hottest.unwrap_or(1));
            }
            let in_all = kernel.inside.sampling.as_ref().and_then(|sampling| sampling.atomics_share);
            let shared_by = atomic.space.map(|space| {
                if space == "global" { "the busiest atomic unit's time" } else { "the instructions" }
            });
            facts(
                ui,
                present([
                    within,
                    ("Samples", atomic.samples.map(count)),
                    ("Requests", atomic.requests.map(count)),
                    ("The share is of", shared_by.map(str::to_owned)),
                    ("Estimated cost", atomic.cost_ns.map(duration)),
                    ("In all its atomics", in_all.map(percent)),
                ]),
            );
        }
    }
}

/// A row for each thread, across the line's bytes. Cells above each other are contention, and cells of
/// different threads beside each other are false sharing.
fn cache_line(ui: &mut Ui, line: &CacheLine, has_variable: bool, hottest: u64) {
    let palette = Palette::of(ui.ctx());
    let place = if has_variable { format!("byte {}", line.offset) } else { format!("{:#x}", line.offset) };
    ui.weak(format!("Cache line at {place}: {}", counted(line.samples, "sample")));
    let threads: BTreeSet<_> =
        line.words.iter().flat_map(|word| &word.threads).map(|thread| thread.thread).collect();
    let (rect, response) = ui.allocate_exact_size(
        vec2(ui.available_width() - 10.0, (threads.len() + 1) as f32 * ROW_HEIGHT),
        Sense::hover(),
    );
    if !ui.is_rect_visible(rect) {
        return;
    }
    let (painter, font, bytes) =
        (ui.painter(), FontId::proportional(11.5), rect.with_min_x(rect.left() + NAMES_WIDTH));
    let x = |offset: i64| {
        egui::lerp(bytes.x_range(), (offset - line.offset).clamp(0, LINE_BYTES) as f32 / LINE_BYTES as f32)
    };
    let cell = |left: f32, right: f32, row: usize| {
        Rect::from_min_size(
            pos2(left, rect.top() + row as f32 * ROW_HEIGHT),
            vec2(right - left, ROW_HEIGHT - 2.0),
        )
    };
    let (by_element, mut told) = (line.words.iter().all(|word| word.element.is_some()), None);
    let name = |text: String, number| {
        painter.text(
            cell(rect.left(), rect.left(), number).left_center(),
            Align2::LEFT_CENTER,
            text,
            font.clone(),
            palette.weak,
        )
    };
    name(if by_element { "Element" } else { "Byte of the line" }.into(), 0);
    for (thread, number) in threads.iter().zip(1..) {
        name(format!("Thread {thread}"), number);
        painter.rect_filled(cell(bytes.left(), bytes.right(), number), 2.0, palette.canvas);
    }
    for word in &line.words {
        let (left, right) = (x(word.offset), x(word.offset + i64::from(word.bytes)) - 1.0);
        let written = |rect: Rect, text: String, colour| {
            let text = painter.layout_no_wrap(text, font.clone(), colour);
            if text.size().x <= rect.width() + 1.0 {
                painter.galley(rect.center() - text.size() / 2.0, text, colour);
            }
        };
        let number =
            word.element.filter(|_| by_element).map_or(word.offset - line.offset, |element| element as i64);
        written(cell(left, right, 0), number.to_string(), palette.weak);
        for thread in &word.threads {
            let rect = cell(left, right, 1 + threads.range(..thread.thread).count());
            let colour = palette.canvas.lerp_to_gamma(
                palette.class(Class::Atomic),
                0.35 + 0.65 * thread.samples as f32 / hottest as f32,
            );
            painter.rect_filled(rect, 2.0, colour);
            written(rect, thread.samples.to_string(), ink_on(colour));
            if response.hover_pos().is_some_and(|at| rect.contains(at)) {
                let what = if by_element { "element" } else { "byte" };
                told = Some(format!(
                    "Thread {}, {what} {number}: {}",
                    thread.thread,
                    counted(thread.samples, "sample")
                ));
            }
        }
    }
    told.map(|text| response.on_hover_text_at_pointer(text));
}

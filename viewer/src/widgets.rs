//! Small things that several views draw.

use crate::job::Job;
use crate::palette::Palette;
use egui::text::LayoutJob;
use egui::{Color32, FontId, Galley, Label, Response, RichText, Sense, Stroke, Ui, vec2};
use offscope_collector::report::units::count;
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;
use std::sync::Arc;
use std::time::Duration;

/// What was not measured is said to be so, as in the report.
pub fn known<T>(value: Option<T>, show: impl Fn(T) -> String) -> String {
    value.map_or("unknown".to_owned(), show)
}

/// A moment, with the digits that tell it from others `precision` away.
pub fn moment(time: Nanos, precision: Nanos) -> String {
    let (unit, digits) = match time.0.max(precision.0) {
        1_000_000_000.. => ("s", 9),
        1_000_000.. => ("ms", 6),
        1_000.. => ("µs", 3),
        _ => ("ns", 0),
    };
    let one = 10u64.pow(digits);
    let fraction = format!("{:0width$}", time.0 % one, width = digits as usize);
    let kept = &fraction.as_bytes()[..digits.saturating_sub(precision.0.max(1).ilog10()) as usize];
    let groups: Vec<_> = kept.chunks(3).map(String::from_utf8_lossy).collect();
    format!("{}{}{} {unit}", count(time.0 / one), if kept.is_empty() { "" } else { "." }, groups.join(" "))
}

/// `shared_bytes` as `shared bytes`.
pub fn spaced(name: &str) -> String {
    name.replace('_', " ")
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// One line, which ends in an ellipsis where it is too wide.
pub fn line(ui: &Ui, text: &str, font: FontId, colour: Color32, width: f32) -> Arc<Galley> {
    let mut job = LayoutJob::simple_singleline(printable(text), font, colour);
    job.wrap = egui::text::TextWrapping::truncate_at_width(width);
    ui.fonts_mut(|fonts| fonts.layout_job(job))
}

pub fn wrapped(ui: &mut Ui, text: impl Into<RichText>) -> Response {
    ui.add(Label::new(text.into()).wrap())
}

pub fn swatch(ui: &mut Ui, colour: Color32) {
    let (rect, _) = ui.allocate_exact_size(vec2(10.0, 10.0), Sense::hover());
    ui.painter().rect_filled(rect, 2.0, colour);
}

pub fn caption(ui: &mut Ui, text: &str) {
    ui.label(RichText::new(text.to_uppercase()).size(11.0).extra_letter_spacing(0.8).weak());
}

/// Names and values in two columns. The values can be selected and copied.
pub fn facts(ui: &mut Ui, facts: impl IntoIterator<Item = (String, String)>) {
    let names = (ui.available_width() * 0.36).clamp(90.0, 240.0);
    for (name, value) in facts {
        ui.horizontal_top(|ui| {
            let layout = egui::Layout::top_down(egui::Align::Min);
            ui.allocate_ui_with_layout(vec2(names, 0.0), layout, |ui| {
                ui.set_width(names);
                wrapped(ui, RichText::new(printable(&name)).weak());
            });
            ui.add(Label::new(printable(&value)).wrap().selectable(true));
        });
    }
}

/// Returns whether one was clicked.
pub fn tabs<T: Copy + PartialEq>(ui: &mut Ui, current: &mut T, tabs: &[(T, &str)]) -> bool {
    let (palette, mut is_clicked) = (Palette::of(ui.ctx()), false);
    for &(tab, name) in tabs {
        let text = RichText::new(name).color(if tab == *current { palette.strong } else { palette.weak });
        let response = ui.add(egui::Button::new(text).fill(Color32::TRANSPARENT).min_size(vec2(0.0, 26.0)));
        if tab == *current {
            ui.painter().hline(
                response.rect.x_range(),
                response.rect.bottom(),
                Stroke::new(2.0, palette.accent),
            );
        }
        if response.on_hover_cursor(egui::CursorIcon::PointingHand).clicked() {
            (*current, is_clicked) = (tab, true);
        }
    }
    is_clicked
}

pub fn progress(ui: &mut Ui, task: &str, share: f32) {
    ui.weak(format!("{task}: {:.0}%", 100.0 * share));
    let bar =
        egui::ProgressBar::new(share).desired_height(5.0).desired_width(ui.available_width().min(360.0));
    ui.add(bar.fill(Palette::of(ui.ctx()).accent));
    ui.ctx().request_repaint_after(Duration::from_millis(100));
}

pub fn warning(ui: &mut Ui, text: &str) {
    wrapped(ui, RichText::new(format!("⚠ {}", printable(text))).color(Palette::of(ui.ctx()).warning));
}

/// A job's result. Until there is one, its progress or its failure is shown.
pub fn awaited<T>(ui: &mut Ui, task: &str, job: &Job<T>) -> Option<Arc<T>> {
    match job.outcome() {
        Some(Ok(result)) => return Some(result),
        Some(Err(failure)) => warning(ui, &failure),
        None => progress(ui, task, job.share_done()),
    }
    None
}

/// The part of a panel that a view fills, scrolling.
pub fn scrolling(ui: &mut Ui, name: &str, contents: impl FnOnce(&mut Ui)) {
    egui::ScrollArea::vertical().id_salt(name).auto_shrink(false).show(ui, contents);
}

/// A panel on the right of a view, which starts with this share of its width.
pub fn beside(ui: &mut Ui, name: &'static str, share: f32, contents: impl FnOnce(&mut Ui)) {
    let width = ui.available_width();
    let margin = egui::Margin { left: 10, ..egui::Margin::ZERO };
    egui::SidePanel::right(name)
        .default_width(width * share)
        .width_range(width * 0.2..=width * 0.8)
        .frame(egui::Frame::NONE.inner_margin(margin).outer_margin(margin))
        .show_inside(ui, contents);
}

//! Small things that several views draw.

use crate::job::Job;
use crate::palette::Palette;
use egui::text::LayoutJob;
use egui::{Color32, FontId, Galley, Label, Rangef, Response, RichText, Sense, Stroke, TextFormat, Ui, vec2};
use offscope_collector::report::units::{count, duration, share};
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

/// The parts of a time, as one bar and as a list.
pub fn breakdown(ui: &mut Ui, parts: &[(&str, Option<Nanos>, Color32)], whole: Nanos) {
    let (bar, _) = ui.allocate_exact_size(vec2(ui.available_width(), 14.0), Sense::hover());
    let mut left = bar.left();
    ui.add_space(2.0);
    ui.spacing_mut().interact_size.y = 15.0;
    for &(name, spent, colour) in parts {
        let width = bar.width() * spent.unwrap_or_default().0 as f32 / whole.0.max(1) as f32;
        ui.painter().rect_filled(
            egui::Rect::from_x_y_ranges(left..=left + width, bar.y_range()),
            0.0,
            colour,
        );
        left += width;
        ui.horizontal(|ui| {
            swatch(ui, colour);
            ui.label(name);
            ui.with_layout(egui::Layout::right_to_left(egui::Align::Center), |ui| {
                let part = ui.weak(spent.map_or(String::new(), |spent| share(spent, whole)));
                ui.add_space((48.0 - part.rect.width()).max(0.0));
                ui.label(known(spent, duration));
            });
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

/// What stands between backticks is code.
pub fn prose(ui: &mut Ui, text: &str, colour: Color32) {
    let mut job = LayoutJob::default();
    let fonts =
        [(FontId::proportional(13.5), colour), (FontId::monospace(12.0), Palette::of(ui.ctx()).accent)];
    for (part, (font, colour)) in printable(text).split('`').zip(fonts.iter().cycle()) {
        job.append(
            part,
            0.0,
            TextFormat { valign: egui::Align::Center, ..TextFormat::simple(font.clone(), *colour) },
        );
    }
    ui.add(Label::new(job).wrap());
}

pub fn warning(ui: &mut Ui, text: &str) {
    prose(ui, &format!("⚠ {text}"), Palette::of(ui.ctx()).warning);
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

/// Has a panel keep its share of `whole` when that changes. `show` gets the sizes that the panel may have,
/// and returns the one that it took.
pub fn in_proportion(
    ctx: &egui::Context,
    name: &str,
    whole: f32,
    share: f32,
    show: impl FnOnce(Rangef) -> f32,
) {
    let id = egui::Id::new((name, "share"));
    let (before, share) = ctx.data(|data| data.get_temp(id)).unwrap_or((0.0, share));
    let is_settled = before == whole;
    let size =
        show(if is_settled { Rangef::new(0.12 * whole, 0.75 * whole) } else { Rangef::point(share * whole) });
    let is_dragged = is_settled && ctx.dragged_id().is_some();
    ctx.data_mut(|data| data.insert_temp(id, (whole, if is_dragged { size / whole } else { share })));
}

/// A panel on the right of a view, which starts with this share of its width.
pub fn beside(ui: &mut Ui, name: &'static str, share: f32, contents: impl FnOnce(&mut Ui)) {
    let margin = egui::Margin { left: 10, ..egui::Margin::ZERO };
    let frame = egui::Frame::NONE.inner_margin(margin).outer_margin(margin);
    in_proportion(&ui.ctx().clone(), name, ui.available_width(), share, |widths| {
        egui::SidePanel::right(name)
            .width_range(widths)
            .frame(frame)
            .show_inside(ui, contents)
            .response
            .rect
            .width()
    });
}

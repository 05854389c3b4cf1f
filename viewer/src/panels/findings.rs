//! Where the time went, and what to change.

use crate::focus::Topic;
use crate::palette::Palette;
use crate::trace::Trace;
use crate::widgets::{
    awaited, breakdown, caption, line, prose, scrolling, sentence, spaced, warning, wrapped,
};
use egui::{Align, FontId, Frame, Layout, RichText, Sense, Ui, UiBuilder, WidgetInfo, WidgetType, vec2};
use offscope_collector::lanes::Class;
use offscope_collector::report::units::{count, duration, share};
use offscope_collector::report::{Finding, Report};
use offscope_collector::symbols::Place;
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;

/// This many more are listed at a time.
const PAGE: usize = 40;
const MOST_WARNINGS: usize = 20;

#[derive(Default)]
pub struct List {
    further_pages: usize,
    /// The finding whose advice is shown. It outlasts the selection.
    open: usize,
}

pub fn show(ui: &mut Ui, trace: &mut Trace) {
    let Some(analysis) = awaited(ui, "Analysing", &trace.analysis) else {
        ui.take_available_width();
        return;
    };
    let report = &analysis.report;
    let selected = if let Some(Topic::Finding(number)) = trace.focus.topic() { Some(*number) } else { None };
    let has_moved =
        selected.is_some_and(|number| std::mem::replace(&mut trace.panels.findings.open, number) != number);
    scrolling(ui, "findings", |ui| {
        time(ui, report);
        for text in report.warnings.iter().take(MOST_WARNINGS) {
            ui.add_space(4.0);
            warning(ui, &as_sentence(text));
        }
        if report.warnings.len() > MOST_WARNINGS {
            ui.weak("`offscope report` has further warnings.");
        }
        ui.add_space(12.0);
        caption(ui, &format!("Findings: {}", count(report.findings.len() as u64)));
        if let Some(saving) = report.avoidable_ns.filter(|saving| saving.0 > 0) {
            let (time, part) = (duration(saving), share(saving, report.time.wall_ns));
            let text = RichText::new(format!("Removing all waste saves about {time} ({part})"));
            // It is no headline where something else costs more.
            let leads = report.findings.iter().all(|finding| finding.cost_ns <= Some(saving));
            wrapped(ui, if leads { text.size(15.0).strong() } else { text.weak() });
        } else if report.findings.is_empty() {
            ui.weak(match report {
                Report { events: 0, .. } => "There are no events to judge.",
                Report { complete: false, .. } => "Nothing was found in the part that was traced.",
                _ => "Nothing was found that is worth a change.",
            });
        }
        if let Some(text) = offscope_collector::report::text::uncompared(report) {
            wrapped(ui, RichText::new(text).weak());
        }
        let list = &trace.panels.findings;
        let (listed, open) = ((list.further_pages + 1) * PAGE, list.open);
        // One that was reached from its slices stands last, however far down it belongs.
        let beyond = report.findings.get(open).filter(|_| open >= listed).map(|finding| (open, finding));
        for (number, finding) in report.findings.iter().enumerate().take(listed).chain(beyond) {
            let response = card(ui, finding, number == open, selected == Some(number));
            if has_moved && number == open {
                response.scroll_to_me(None);
            }
            response.clicked().then(|| trace.show_finding(number));
        }
        if report.findings.len() > listed && ui.button("Show more").clicked() {
            trace.panels.findings.further_pages += 1;
        }
    });
}

/// Its first word keeps its case unless it is plainly no name or path.
fn as_sentence(text: &str) -> String {
    let is_plain = ["the ", "this ", "threads ", "some ", "no ", "when ", "process ", "rank "]
        .iter()
        .any(|word| text.starts_with(word));
    format!("{}.", if is_plain { sentence(text) } else { text.to_owned() })
}

fn time(ui: &mut Ui, report: &Report) {
    let (palette, time) = (Palette::of(ui.ctx()), &report.time);
    let parts = [
        ("Kernels", time.kernels_ns, palette.class(Class::Kernel)),
        ("Transfers", time.transfers_ns, palette.class(Class::ToDevice)),
        ("Allocation", time.allocation_ns, palette.class(Class::Allocation)),
        ("Waiting, device idle", Some(time.waiting_ns), palette.class(Class::Wait)),
        ("Rest of the runtime", Some(time.runtime_ns), palette.class(Class::Call)),
        ("MPI, device idle", Some(time.mpi_ns), palette.class(Class::Wait)),
        ("Unfinished calls", Some(time.unfinished_ns), palette.class(Class::Warning)),
        ("offscope's hashing", Some(time.hashing_ns), palette.class(Class::Hashing)),
        ("Start-up", Some(time.startup_ns), palette.class(Class::Startup)),
        ("Host code", Some(time.host_ns), palette.counter),
    ];
    caption(
        ui,
        if report.processes.len() > 1 { "Where the time went, all processes" } else { "Where the time went" },
    );
    let parts: Vec<_> = parts.into_iter().filter(|(_, spent, _)| *spent != Some(Nanos(0))).collect();
    breakdown(ui, &parts, time.wall_ns);
}

fn card(ui: &mut Ui, finding: &Finding, is_open: bool, is_selected: bool) -> egui::Response {
    let palette = Palette::of(ui.ctx());
    let title = sentence(&spaced(finding.kind));
    let card = ui.scope_builder(UiBuilder::new().sense(Sense::click()), |ui| {
        let edge = if is_selected {
            palette.accent
        } else if ui.response().hovered() {
            palette.weak
        } else {
            palette.raised
        };
        Frame::NONE
            .fill(palette.raised)
            .stroke((1.0, edge))
            .corner_radius(6)
            .inner_margin(vec2(10.0, 7.0))
            .show(ui, |ui| {
                ui.take_available_width();
                ui.spacing_mut().item_spacing.y = 3.0;
                ui.with_layout(Layout::right_to_left(Align::Min), |ui| {
                    finding.cost_ns.inspect(|cost| {
                        _ = ui.label(RichText::new(duration(*cost)).size(14.5).color(palette.warning))
                    });
                    ui.with_layout(Layout::left_to_right(Align::Min), |ui| {
                        ui.add(egui::Label::new(RichText::new(&title).size(14.5).strong()).truncate());
                    });
                });
                let place = (finding.place != Place::default()).then(|| finding.place.to_string());
                let subject = finding.variable.iter().cloned().chain(place).collect::<Vec<_>>().join("  ");
                if !subject.is_empty() {
                    ui.label(line(
                        ui,
                        &subject,
                        FontId::monospace(12.0),
                        palette.accent,
                        ui.available_width(),
                    ));
                }
                if is_open {
                    ui.add_space(3.0);
                    prose(ui, &as_sentence(&finding.summary), palette.text);
                    if let Some(quoted) = &finding.source_line {
                        Frame::NONE
                            .fill(palette.canvas)
                            .corner_radius(4)
                            .inner_margin(6)
                            .outer_margin(vec2(0.0, 3.0))
                            .show(ui, |ui| {
                                ui.take_available_width();
                                wrapped(
                                    ui,
                                    RichText::new(printable(quoted)).font(FontId::monospace(11.0)).weak(),
                                );
                            });
                    }
                    prose(ui, &finding.advice, palette.strong);
                }
            });
    });
    let name = || {
        format!("{title} of {} at {}", finding.variable.as_deref().unwrap_or("the construct"), finding.place)
    };
    card.response.widget_info(|| WidgetInfo::labeled(WidgetType::Button, true, name()));
    card.response.on_hover_cursor(egui::CursorIcon::PointingHand)
}

//! What stands before the window until it is answered.

mod export;
mod open;

pub use open::folder_meant;

use crate::job::Crew;
use crate::keys::{HELP, pressed};
use crate::palette::Palette;
use crate::trace::Trace;
use crate::widgets::caption;
use egui::{Context, Key, Modifiers, RichText, Ui};
use std::path::PathBuf;

pub enum Dialog {
    Help,
    Open(open::Chooser),
    Export(export::Exporter),
}

impl Dialog {
    pub fn open(trace: Option<&Trace>) -> Self {
        Self::Open(open::Chooser::new(trace.map(|trace| &*trace.origin.dir)))
    }

    pub fn export(trace: &Trace) -> Self {
        Self::Export(export::Exporter::new(trace))
    }
}

/// Returns the trace that was chosen.
pub fn show(
    ctx: &Context,
    crew: &Crew,
    dialog: &mut Option<Dialog>,
    trace: Option<&Trace>,
) -> Option<PathBuf> {
    let (shown, mut chosen) = (dialog.as_mut()?, None);
    let id = egui::Id::new(std::mem::discriminant(&*shown));
    let modal = egui::Modal::new(id)
        .frame(egui::Frame::popup(&ctx.style()).inner_margin(18).corner_radius(8))
        .show(ctx, |ui| {
            ui.spacing_mut().item_spacing.y = 8.0;
            match (&mut *shown, trace) {
                (Dialog::Help, _) => help(ui),
                (Dialog::Open(chooser), _) => chosen = chooser.show(ui, crew),
                (Dialog::Export(exporter), Some(trace)) => exporter.show(ui, trace),
                (Dialog::Export(_), None) => ui.close(),
            }
        });
    let is_working = matches!(shown, Dialog::Export(exporter) if exporter.is_working());
    if modal.should_close() && !(is_working && modal.backdrop_response.clicked()) || chosen.is_some() {
        *dialog = None;
        ctx.request_repaint();
    }
    chosen
}

fn help(ui: &mut Ui) {
    let palette = Palette::of(ui.ctx());
    ui.set_width((ui.ctx().content_rect().width() - 80.0).min(940.0));
    ui.heading("Keys and gestures");
    egui::ScrollArea::vertical()
        .max_height(ui.ctx().content_rect().height() - 160.0)
        .min_scrolled_height(380.0)
        .show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 3.0;
            ui.columns(2, |columns| {
                for ((title, entries), column) in HELP.iter().zip([0, 1, 0, 1]) {
                    let ui = &mut columns[column];
                    caption(ui, title);
                    for (keys, meaning) in *entries {
                        ui.horizontal_top(|ui| {
                            let keys = ui.label(RichText::new(*keys).monospace().color(palette.accent));
                            ui.add_space((104.0 - keys.rect.width()).max(0.0));
                            crate::widgets::wrapped(ui, *meaning);
                        });
                    }
                    ui.add_space(10.0);
                }
            });
        });
    if ui.button("Close").clicked() || pressed(ui.ctx(), Modifiers::NONE, Key::Questionmark) {
        ui.close();
    }
}

/// A path as it is typed or pasted: with `~`, quotes, or spaces around it.
fn typed_path(text: &str) -> PathBuf {
    let text = text.trim();
    let text =
        ['"', '\''].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote)).unwrap_or(text);
    let path = PathBuf::from(text.strip_prefix("file://").unwrap_or(text));
    path.strip_prefix("~").ok().zip(std::env::home_dir()).map_or(path.clone(), |(rest, home)| home.join(rest))
}

/// A field that has the keyboard from the start, with its text selected. Returns whether Enter was pressed.
fn path_field(ui: &mut Ui, text: &mut String, is_new: &mut bool) -> (bool, egui::Response) {
    let mut field =
        egui::TextEdit::singleline(text).desired_width(f32::INFINITY).margin(egui::vec2(8.0, 4.0)).show(ui);
    if !ui.is_sizing_pass() && std::mem::take(is_new) {
        field.state.cursor.set_char_range(Some(egui::text::CCursorRange::select_all(&field.galley)));
        field.state.store(ui.ctx(), field.response.id);
        field.response.request_focus();
    }
    (field.response.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)), field.response)
}

//! Chooses a trace folder. It needs no desktop's file chooser, which `ssh -X` does not have.

use super::{path_field, typed_path};
use crate::job::{Crew, Latest};
use crate::palette::Palette;
use crate::widgets::awaited;
use anyhow::Context;
use egui::{Button, RichText, Ui};
use offscope_collector::run::Run;
use offscope_trace::folder::{EVENTS_EXTENSION, LIVE_EXTENSION};
use offscope_trace::text::printable;
use std::path::{Path, PathBuf};

const ROW_HEIGHT: f32 = 22.0;
const LIST_HEIGHT: f32 = 280.0;

/// A run's file stands for the run.
pub fn folder_meant(path: &Path) -> &Path {
    let is_of_run = path.is_file()
        && path.extension().is_some_and(|ending| ending == EVENTS_EXTENSION || ending == LIVE_EXTENSION);
    path.parent().filter(|_| is_of_run).unwrap_or(path)
}

pub struct Chooser {
    text: String,
    is_new: bool,
    /// What `text` stands for. A name that is not UTF-8 survives here.
    path: PathBuf,
    /// A folder's folders, and whether each is a trace.
    listing: Latest<PathBuf, Vec<(PathBuf, bool)>>,
}

impl Chooser {
    pub fn new(near: Option<&Path>) -> Self {
        let beside = near.and_then(|trace| Some(trace.canonicalize().ok()?.parent()?.to_owned()));
        let path = beside.or_else(|| std::env::current_dir().ok()).unwrap_or("/".into());
        Self { text: path.display().to_string(), is_new: true, path, listing: Latest::default() }
    }

    pub fn show(&mut self, ui: &mut Ui, crew: &Crew) -> Option<PathBuf> {
        ui.set_width(560.0);
        ui.heading("Open a trace");
        let (is_entered, field) = path_field(ui, &mut self.text, &mut self.is_new);
        if field.changed() {
            self.path = typed_path(&self.text);
        }
        let mut chosen = is_entered.then(|| folder_meant(&self.path).to_owned());
        let path = self.path.clone();
        let job =
            self.listing.ask(path.clone(), || crew.start(move |meter| list(&path, &|| meter.advance(0))));
        let mut entered = None;
        ui.vertical(|ui| {
            ui.set_height(LIST_HEIGHT);
            let Some(folders) = awaited(ui, "Looking", job) else { return };
            ui.spacing_mut().item_spacing.y = 0.0;
            egui::ScrollArea::vertical().auto_shrink(false).show_rows(
                ui,
                ROW_HEIGHT,
                folders.len(),
                |ui, rows| {
                    for (folder, is_trace) in &folders[rows] {
                        let name = printable(&folder.file_name().unwrap_or_default().to_string_lossy());
                        let note = RichText::new(if *is_trace { "trace" } else { "" })
                            .color(Palette::of(ui.ctx()).accent);
                        let row = Button::selectable(false, format!("🗀  {name}")).right_text(note).truncate();
                        if ui.add(row.min_size(egui::vec2(ui.available_width(), ROW_HEIGHT))).clicked() {
                            *(if *is_trace { &mut chosen } else { &mut entered }) = Some(folder.clone());
                        }
                    }
                },
            );
        });
        ui.horizontal(|ui| {
            if ui.button("Open").clicked() {
                chosen = Some(folder_meant(&self.path).to_owned());
            }
            if ui.button("Up").clicked() {
                entered =
                    std::path::absolute(&self.path).ok().and_then(|path| Some(path.parent()?.to_owned()));
            }
            ui.button("Cancel").clicked().then(|| ui.close());
        });
        if let Some(folder) = entered {
            (self.text, self.path) = (folder.display().to_string(), folder);
        }
        chosen
    }
}

/// The folders in `path`, or those beside it that begin as it does, while it is being typed.
fn list(path: &Path, heed: &dyn Fn()) -> anyhow::Result<Vec<(PathBuf, bool)>> {
    let path = std::path::absolute(if path.as_os_str().is_empty() { Path::new(".") } else { path })?;
    let typed = path.parent().zip(path.file_name()).filter(|_| !path.is_dir());
    let (folder, start) =
        typed.map_or((&*path, &b""[..]), |(folder, name)| (folder, name.as_encoded_bytes()));
    let mut folders = Vec::new();
    for entry in
        std::fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))?.flatten()
    {
        heed();
        let (name, path) = (entry.file_name().into_encoded_bytes(), entry.path());
        if name.starts_with(start) && !(start.is_empty() && name.starts_with(b".")) && path.is_dir() {
            folders.push((path.clone(), Run::open(&path).is_ok()));
        }
    }
    folders.sort();
    Ok(folders)
}

//! The window: which trace it shows, and what stands before it.

use crate::dialogs::{self, Dialog};
use crate::job::Crew;
use crate::keys::{self, pressed};
use crate::palette::{self, Palette};
use crate::trace::{Origin, Reading, Trace};
use crate::widgets::{progress, prose, warning};
use crate::{panels, timeline, toolbar};
use egui::{Context, Key, Modifiers, RichText, Theme};
use offscope_collector::selection::Selection;
use offscope_trace::text::printable;
use std::path::Path;

/// What the toolbar and the keyboard both ask for.
#[derive(Clone, Copy)]
pub enum Action {
    Open,
    Reload,
    Export,
    Search,
    Theme,
    Help,
}

const SHORTCUTS: [(Modifiers, Key, Action); 9] = [
    (Modifiers::COMMAND, Key::O, Action::Open),
    (Modifiers::COMMAND, Key::R, Action::Reload),
    (Modifiers::NONE, Key::F5, Action::Reload),
    (Modifiers::COMMAND, Key::E, Action::Export),
    (Modifiers::COMMAND, Key::F, Action::Search),
    (Modifiers::NONE, Key::Questionmark, Action::Help),
    (Modifiers::NONE, Key::F1, Action::Help),
    (Modifiers::NONE, Key::Slash, Action::Search),
    (Modifiers::NONE, Key::T, Action::Theme),
];

pub struct App {
    pub crew: Crew,
    pub trace: Option<Trace>,
    /// The trace before it stays until this one can be shown.
    pub reading: Option<Reading>,
    pub failure: Option<String>,
    dialog: Option<Dialog>,
    is_styled: bool,
    was_typing: bool,
}

impl App {
    pub fn new(crew: Crew) -> Self {
        Self {
            crew,
            trace: None,
            reading: None,
            failure: None,
            dialog: None,
            is_styled: false,
            was_typing: false,
        }
    }

    pub fn open(&mut self, dir: &Path, selection: Selection) {
        self.failure = None;
        self.reading = Some(Reading::start(&self.crew, Origin { dir: dir.to_owned(), selection }));
    }

    pub fn show(&mut self, ctx: &Context) {
        if !std::mem::replace(&mut self.is_styled, true) {
            palette::install(ctx);
            self.crew.report_to(ctx);
        }
        self.take_reading(ctx);
        self.take_input(ctx);
        if let Some(action) = toolbar::show(ctx, self) {
            self.act(ctx, action);
        }
        self.show_notices(ctx);
        match &mut self.trace {
            Some(trace) => {
                trace.map_memory_when_analysed();
                panels::show(ctx, trace);
                timeline::show(ctx, trace);
            }
            None => self.show_welcome(ctx),
        }
        if let Some(dir) = dialogs::show(ctx, &self.crew, &mut self.dialog, self.trace.as_ref()) {
            self.open(&dir, Selection::default());
        }
        self.was_typing = !keys::are_commands(ctx);
    }

    fn take_reading(&mut self, ctx: &Context) {
        let Some(outcome) = self.reading.as_ref().and_then(|reading| reading.index.outcome()) else { return };
        let (Some(reading), Ok(read)) = (self.reading.take(), &outcome) else {
            self.failure = outcome.err();
            return;
        };
        let mut trace = Trace::new(&self.crew, reading, read.0.clone(), read.1.clone());
        ctx.send_viewport_cmd(egui::ViewportCommand::Title(printable(&format!(
            "{} – offscope",
            trace.run.path.display()
        ))));
        if let Some(mut earlier) = self.trace.take() {
            if earlier.run.path == trace.run.path {
                trace.continue_from(&mut earlier);
            }
            // Giving back gigabytes takes longer than a frame.
            std::thread::spawn(move || drop(earlier));
        }
        self.trace = Some(trace);
    }

    fn take_input(&mut self, ctx: &Context) {
        if let Some(path) =
            ctx.input(|input| input.raw.dropped_files.iter().find_map(|file| file.path.clone()))
        {
            self.dialog = None;
            self.open(dialogs::folder_meant(&path), Selection::default());
        }
        if self.dialog.is_some() {
            return;
        }
        for (modifiers, key, action) in SHORTCUTS {
            let is_typed = self.was_typing && !modifiers.command && !matches!(key, Key::F1 | Key::F5);
            if !is_typed && pressed(ctx, modifiers, key) {
                ctx.input_mut(|input| input.events.retain(|event| !matches!(event, egui::Event::Text(_))));
                self.act(ctx, action);
            }
        }
        if let Some(trace) = self.trace.as_mut().filter(|_| !self.was_typing) {
            keys::steer(ctx, trace);
        }
    }

    fn act(&mut self, ctx: &Context, action: Action) {
        match (action, &self.trace) {
            (Action::Open, trace) => self.dialog = Some(Dialog::open(trace.as_ref())),
            (Action::Help, _) => self.dialog = Some(Dialog::Help),
            (Action::Theme, _) => {
                ctx.set_theme(if ctx.theme() == Theme::Dark { Theme::Light } else { Theme::Dark })
            }
            (Action::Search, Some(_)) => toolbar::focus_search(ctx),
            (Action::Export, Some(trace)) => self.dialog = Some(Dialog::export(trace)),
            (Action::Reload, Some(trace)) => {
                let Origin { dir, selection } = trace.origin.clone();
                self.open(&dir, selection);
            }
            (_, None) => {}
        }
    }

    /// Above a trace: another that is being read, or one that could not be.
    fn show_notices(&mut self, ctx: &Context) {
        if self.trace.is_some() && (self.reading.is_some() || self.failure.is_some()) {
            egui::TopBottomPanel::top("notice").show(ctx, |ui| {
                ui.horizontal(|ui| {
                    if ui.button(if self.reading.is_some() { "Cancel" } else { "Dismiss" }).clicked() {
                        (self.reading, self.failure) = (None, None);
                    }
                    self.show_state(ui);
                });
            });
        }
    }

    fn show_state(&self, ui: &mut egui::Ui) {
        if let Some(reading) = &self.reading {
            progress(
                ui,
                &printable(&format!("Reading {}", reading.origin.dir.display())),
                reading.index.share_done(),
            );
        }
        self.failure.as_ref().inspect(|failure| warning(ui, failure));
    }

    fn show_welcome(&mut self, ctx: &Context) {
        let frame = egui::Frame::NONE.fill(Palette::of(ctx).canvas).inner_margin(40);
        egui::CentralPanel::default().frame(frame).show(ctx, |ui| {
            ui.vertical_centered(|ui| {
                ui.spacing_mut().item_spacing.y = 14.0;
                ui.add_space(ui.available_height() * 0.28);
                ui.label(RichText::new("offscope").size(40.0).strong());
                self.show_state(ui);
                if self.reading.is_none() {
                    prose(
                        ui,
                        "Drop a trace folder here. `offscope run -- COMMAND` makes one.",
                        Palette::of(ctx).weak,
                    );
                    if ui.button("Open a trace…").clicked() {
                        self.act(ctx, Action::Open);
                    }
                }
            });
        });
    }
}

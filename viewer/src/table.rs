//! A table that sorts by any column, and draws only the rows in sight.

use crate::palette::Palette;
use crate::widgets::{known, swatch};
use egui::{Align, Layout, RichText, Sense, Ui};
use egui_extras::{Column, TableBuilder};
use offscope_collector::lanes::Class;
use offscope_collector::report::units;
use offscope_trace::text::printable;
use offscope_trace::units::{Bytes, Nanos};
use std::sync::Arc;

#[derive(Default)]
pub struct Cell {
    text: String,
    /// A figure's value. Those that are unknown sort below all others.
    value: Option<f64>,
    class: Option<Class>,
}

impl Cell {
    pub fn text(text: impl ToString) -> Self {
        Self { text: printable(&text.to_string()), ..Self::default() }
    }

    pub fn coloured(text: impl ToString, class: Class) -> Self {
        Self { class: Some(class), ..Self::text(text) }
    }

    pub fn figure(value: Option<f64>, show: impl Fn(f64) -> String) -> Self {
        Self { text: known(value, show), value, class: None }
    }

    pub fn count(count: u64) -> Self {
        Self::figure(Some(count as f64), |_| units::count(count))
    }

    pub fn time(time: Option<Nanos>) -> Self {
        Self::figure(time.map(|time| time.0 as f64), |time| units::duration(Nanos(time as u64)))
    }

    pub fn bytes(bytes: Bytes) -> Self {
        Self::figure(Some(bytes.0 as f64), |_| units::bytes(bytes))
    }

    pub fn share(share: Option<f64>) -> Self {
        Self::figure(share, |share| format!("{:.1}%", 100.0 * share))
    }
}

pub struct Sheet {
    pub titles: Vec<&'static str>,
    /// This many columns, the first, hold text. The others hold figures.
    pub texts: usize,
    /// The column that orders the rows at first. It has a bar behind each figure.
    pub main: usize,
    pub rows: Vec<Vec<Cell>>,
}

#[derive(Default)]
pub struct Table {
    /// A column, and whether it descends.
    sorting: Option<(usize, bool)>,
    sorted: Option<Sorted>,
}

struct Sorted {
    sheet: Arc<Sheet>,
    order: Vec<usize>,
    largest: f64,
}

impl Table {
    pub fn for_another_reading(&self) -> Self {
        Self { sorting: self.sorting, sorted: None }
    }

    /// Returns the row that was clicked.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        sheet: &Arc<Sheet>,
        is_selected: impl Fn(usize) -> bool,
    ) -> Option<usize> {
        let (column, descends) =
            self.sorting.filter(|(column, _)| *column < sheet.titles.len()).unwrap_or((sheet.main, true));
        self.sorted.take_if(|sorted| !Arc::ptr_eq(&sorted.sheet, sheet));
        let sorted = self.sorted.get_or_insert_with(|| sort(sheet, column, descends));
        let (palette, mut clicked, mut new_sorting) = (Palette::of(ui.ctx()), None, None);
        let layout = |at| {
            if at < sheet.texts {
                Layout::left_to_right(Align::Center)
            } else {
                Layout::right_to_left(Align::Center)
            }
        };
        let figures = sheet.titles.len() - sheet.texts;
        let text_width = (ui.available_width() - 12.0 - 80.0 * figures as f32) / sheet.texts as f32 - 8.0;

        egui::ScrollArea::horizontal().id_salt(&sheet.titles).show(ui, |ui| {
            TableBuilder::new(ui)
                .id_salt(&sheet.titles)
                .striped(true)
                .sense(Sense::click())
                .auto_shrink(false)
                .min_scrolled_height(0.0)
                .max_scroll_height(f32::INFINITY)
                .columns(Column::exact(text_width.max(84.0)).clip(true), sheet.texts)
                .columns(Column::exact(72.0).clip(true), figures)
                .header(22.0, |mut header| {
                    for (at, title) in sheet.titles.iter().enumerate() {
                        let (_, response) = header.col(|ui| {
                            ui.with_layout(layout(at), |ui| {
                                ui.spacing_mut().item_spacing.x = 2.0;
                                ui.label(RichText::new(*title).color(if at == column {
                                    palette.strong
                                } else {
                                    palette.weak
                                }));
                                if at == column {
                                    ui.weak(if descends { "⏷" } else { "⏶" });
                                }
                            });
                        });
                        if response.clicked() {
                            new_sorting =
                                Some((at, if at == column { !descends } else { at >= sheet.texts }));
                        }
                    }
                })
                .body(|body| {
                    body.rows(20.0, sorted.order.len(), |mut row| {
                        let number = sorted.order[row.index()];
                        row.set_selected(is_selected(number));
                        for (at, cell) in sheet.rows[number].iter().enumerate() {
                            row.col(|ui| {
                                if let Some(value) =
                                    cell.value.filter(|_| at == sheet.main && sorted.largest > 0.0)
                                {
                                    let rect = ui.max_rect().shrink2(egui::vec2(0.0, 2.0));
                                    let bar = rect.with_min_x(
                                        rect.right() - rect.width() * (value / sorted.largest) as f32,
                                    );
                                    ui.painter().rect_filled(bar, 2.0, palette.accent.gamma_multiply(0.25));
                                }
                                ui.with_layout(layout(at), |ui| {
                                    cell.class.inspect(|class| swatch(ui, palette.class(*class)));
                                    ui.add(egui::Label::new(&cell.text).truncate());
                                });
                            });
                        }
                        if row.response().clicked() {
                            clicked = Some(number);
                        }
                    });
                });
        });
        if new_sorting.is_some() {
            *self = Self { sorting: new_sorting, sorted: None };
        }
        clicked
    }
}

fn sort(sheet: &Arc<Sheet>, column: usize, descends: bool) -> Sorted {
    let mut order: Vec<_> = (0..sheet.rows.len()).collect();
    order.sort_by(|a, b| {
        let [a, b] = if descends { [b, a] } else { [a, b] }.map(|row| &sheet.rows[*row][column]);
        let value = |cell: &Cell| cell.value.unwrap_or(f64::NEG_INFINITY);
        value(a).total_cmp(&value(b)).then_with(|| natural(&a.text).cmp(&natural(&b.text)))
    });
    let largest = sheet.rows.iter().filter_map(|row| row[sheet.main].value).fold(0.0, f64::max);
    Sorted { sheet: sheet.clone(), order, largest }
}

/// Puts `solver.c:6` before `solver.c:16`.
fn natural(text: &str) -> (&str, usize, &str) {
    (text.trim_end_matches(|c: char| c.is_ascii_digit()), text.len(), text)
}

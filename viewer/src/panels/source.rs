//! A source file, with what each line cost.

use crate::figures::{Cost, Figures, File};
use crate::focus::Topic;
use crate::palette::{Palette, name_of};
use crate::trace::Trace;
use crate::widgets::{facts, sentence, wrapped};
use egui::text::LayoutJob;
use egui::{Align2, FontId, Rect, RichText, Sense, TextFormat, Ui, WidgetInfo, WidgetType, pos2, vec2};
use egui_extras::syntax_highlighting::{CodeTheme, highlight};
use offscope_collector::report::units::{bytes, count, duration};
use offscope_collector::symbols::{Place, base_name};
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;

const LINE_HEIGHT: f32 = 18.0;
const BAR_WIDTH: f32 = 64.0;
const GUTTER: f32 = 190.0;
const LONGEST_LINE: usize = 1000;

pub fn show(ui: &mut Ui, trace: &mut Trace) {
    ui.take_available_width();
    let Some(figures) = trace.figures(ui) else { return };
    let Some((file, line)) = trace.focus.line.clone().or_else(|| first_line(&figures)) else {
        ui.weak("Click a slice to see its source. Only code that was compiled with -g has lines.");
        return;
    };
    let index = trace.index.clone();
    let text = index.sources.get(&file);
    // A directive names its file as the compiler's command did, and debug information by its whole path.
    let is_alias = |name: &&String| {
        **name != file && base_name(name) == base_name(&file) && index.sources.get(*name) == text
    };
    let spellings: Vec<_> = index.sources.keys().filter(is_alias).chain([&file]).collect();
    let own = files_named(&figures, &spellings);
    choose_file(ui, trace, &figures, &file);
    if text.is_none() {
        wrapped(
            ui,
            RichText::new(
                "The file is not on this machine, or has changed since the run. These lines had costs:",
            )
            .weak(),
        );
    }
    // A file that is not at hand has one name.
    let numbers: Vec<u32> =
        own.iter().filter(|_| text.is_none()).flat_map(|file| file.costs.keys().copied()).collect();
    let rows = text.map_or(numbers.len(), |lines| lines.len());
    let number_of = |row: usize| numbers.get(row).copied().unwrap_or(row as u32 + 1);

    let palette = Palette::of(ui.ctx());
    ui.painter().rect_filled(ui.available_rect_before_wrap(), 4.0, palette.canvas);
    ui.spacing_mut().item_spacing.y = 0.0;
    let mut area = egui::ScrollArea::both().id_salt("source").auto_shrink(false);
    let wanted = Some((trace.panels.tab, file.clone(), line));
    if std::mem::replace(&mut trace.panels.scrolled_to, wanted.clone()) != wanted {
        let row = text
            .map_or(numbers.partition_point(|number| *number < line), |_| line.saturating_sub(1) as usize);
        let rows_above = (ui.available_height() / LINE_HEIGHT / 3.0).floor();
        area = area.vertical_scroll_offset(((row as f32 - rows_above) * LINE_HEIGHT).max(0.0));
    }
    let most = own.iter().filter_map(|file| file.costliest).max().unwrap_or_default().0;
    let analysis = trace.analysis.result();
    let in_whole_run = analysis.as_ref().map_or(Vec::new(), |analysis| files_named(analysis, &spellings));
    area.show_rows(ui, LINE_HEIGHT, rows, |ui, shown| {
        for number in shown.map(number_of) {
            let code = text.map_or("", |lines| &lines[number as usize - 1]);
            let row = Row {
                number,
                cost: own.iter().filter_map(|file| file.costs.get(&number)).max_by_key(|cost| cost.time()),
                most,
                is_current: number == line,
                has_finding: in_whole_run.iter().any(|file| file.findings.contains(&number)),
            };
            if row.show(ui, coloured(ui, code, &file)) {
                trace.focus.line = Some((file.clone(), number));
                trace.panels.scrolled_to = Some((trace.panels.tab, file.clone(), number));
                let is_here = |place: &Place| {
                    place.line == Some(number)
                        && place.file.as_ref().is_some_and(|name| spellings.contains(&name))
                };
                trace.set_subject(Topic::Line(file.clone(), number), |_, label| is_here(label.place()));
            }
        }
    });
}

fn files_named<'a>(figures: &'a Figures, names: &[&String]) -> Vec<&'a File> {
    names.iter().filter_map(|name| figures.files.get(*name)).collect()
}

/// That of the first finding, or else the costliest.
fn first_line(figures: &Figures) -> Option<(String, u32)> {
    let of_finding =
        figures.report.findings.iter().find_map(|finding| finding.place.file.clone().zip(finding.place.line));
    let costliest = figures.files.iter().filter_map(|(name, file)| Some((file.costliest?, name)));
    of_finding.or_else(|| costliest.max().map(|((_, line), name)| (name.clone(), line)))
}

fn choose_file(ui: &mut Ui, trace: &mut Trace, figures: &Figures, file: &str) {
    ui.horizontal(|ui| {
        egui::ComboBox::from_id_salt("file").selected_text(printable(base_name(file))).show_ui(ui, |ui| {
            for (other, line) in
                figures.files.iter().filter_map(|(name, file)| Some((name, file.costliest?.1)))
            {
                if ui.selectable_label(other == file, printable(other)).clicked() {
                    trace.focus.line = Some((other.clone(), line));
                }
            }
        });
        ui.add(egui::Label::new(RichText::new(printable(file)).weak()).truncate());
    });
}

fn coloured(ui: &Ui, code: &str, file: &str) -> LayoutJob {
    let code = printable(&code.chars().take(LONGEST_LINE).collect::<String>().replace('\t', "    "));
    let (palette, start) = (Palette::of(ui.ctx()), code.trim_start().to_lowercase());
    let plain =
        |colour| LayoutJob::single_section(code.clone(), TextFormat::simple(FontId::monospace(12.0), colour));
    let language = match file.rsplit('.').next().unwrap_or_default().to_lowercase().as_str() {
        _ if start.starts_with("#pragma") || start.starts_with("!$") => return plain(palette.accent),
        "py" => "py",
        ending if ending.starts_with('f') => {
            return plain(if start.starts_with('!') { palette.weak } else { palette.text });
        }
        _ => "cpp",
    };
    let mut job = highlight(ui.ctx(), ui.style(), &CodeTheme::from_style(ui.style()), &code, language);
    job.sections.iter_mut().for_each(|section| section.format.font_id = FontId::monospace(12.0));
    job
}

struct Row<'a> {
    number: u32,
    cost: Option<&'a Cost>,
    /// The cost of the file's costliest line.
    most: Nanos,
    is_current: bool,
    has_finding: bool,
}

impl Row<'_> {
    /// Returns whether it was clicked.
    fn show(&self, ui: &mut Ui, code: LayoutJob) -> bool {
        let (palette, code) = (Palette::of(ui.ctx()), ui.fonts_mut(|fonts| fonts.layout_job(code)));
        let size = vec2(ui.available_width().max(GUTTER + code.size().x + 12.0), LINE_HEIGHT);
        let (rect, response) =
            ui.allocate_exact_size(size, if self.cost.is_some() { Sense::CLICK } else { Sense::hover() });
        response
            .widget_info(|| WidgetInfo::labeled(WidgetType::Other, true, format!("Line {}", self.number)));
        let (painter, font, y) = (ui.painter(), FontId::monospace(11.5), rect.center().y);
        if self.is_current || self.cost.is_some() && response.hovered() {
            painter.rect_filled(rect, 0.0, if self.is_current { palette.selected() } else { palette.raised });
        }
        painter.text(
            pos2(rect.left() + GUTTER - 12.0, y),
            Align2::RIGHT_CENTER,
            self.number,
            font.clone(),
            palette.weak,
        );
        painter.galley(pos2(rect.left() + GUTTER, y - code.size().y / 2.0), code, palette.text);
        if self.has_finding {
            painter.text(
                pos2(rect.left() + 141.0, y),
                Align2::CENTER_CENTER,
                "⚠",
                FontId::proportional(12.0),
                palette.warning,
            );
        }
        let Some(cost) = self.cost else { return false };
        let total = match (cost.times.is_empty(), cost.has_unmeasured) {
            (true, _) => "unknown".to_owned(),
            (_, has_unmeasured) => {
                format!("{}{}", if has_unmeasured { ">" } else { "" }, duration(cost.time()))
            }
        };
        painter.text(pos2(rect.left() + 62.0, y), Align2::RIGHT_CENTER, total, font, palette.strong);
        let mut left = rect.left() + 67.0;
        for (class, time) in &cost.times {
            let width = BAR_WIDTH * time.0 as f32 / self.most.0.max(1) as f32;
            painter.rect_filled(
                Rect::from_x_y_ranges(left..=left + width, y - 5.0..=y + 5.0),
                0.0,
                palette.class(*class),
            );
            left += width;
        }
        let explain = |ui: &mut Ui| {
            ui.set_width(240.0);
            let times = cost.times.iter().map(|(class, time)| (sentence(name_of(*class)), duration(*time)));
            facts(
                ui,
                times.chain([("Launches".into(), count(cost.launches)), ("Moved".into(), bytes(cost.bytes))]),
            );
        };
        response.on_hover_ui_at_pointer(explain).clicked()
    }
}

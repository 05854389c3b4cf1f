//! Colours. Hues are those of Okabe and Ito, which stay apart under each kind of colour blindness, and
//! waste is marked by shape as well.

use egui::{Color32, CornerRadius, FontId, Stroke, TextStyle, Theme, vec2};
use offscope_collector::lanes::Class;

const fn rgb(code: u32) -> Color32 {
    Color32::from_rgb((code >> 16) as u8, (code >> 8) as u8, code as u8)
}

pub struct Palette {
    /// Behind tracks and source.
    pub canvas: Color32,
    pub panel: Color32,
    /// Cards, buttons and the headings of groups.
    pub raised: Color32,
    pub line: Color32,
    pub strong: Color32,
    pub text: Color32,
    pub weak: Color32,
    pub accent: Color32,
    pub warning: Color32,
    /// The line below what was wasted.
    pub waste: Color32,
    pub mark: Color32,
    pub counter: Color32,
    call: Color32,
    mapping: Color32,
    launch: Color32,
    hashing: Color32,
}

const DARK: Palette = Palette {
    canvas: rgb(0x14171c),
    panel: rgb(0x1b1f26),
    raised: rgb(0x262b34),
    line: rgb(0x323945),
    strong: rgb(0xffffff),
    text: rgb(0xdde2ea),
    weak: rgb(0x9aa4b2),
    accent: rgb(0x6cb8f5),
    warning: rgb(0xff7a45),
    waste: rgb(0xff4d2e),
    mark: rgb(0xf0e442),
    counter: rgb(0x7f93b5),
    call: rgb(0x454f61),
    mapping: rgb(0x454f61),
    launch: rgb(0x9fe0c8),
    hashing: rgb(0x2f3540),
};

const LIGHT: Palette = Palette {
    canvas: rgb(0xffffff),
    panel: rgb(0xf4f5f8),
    raised: rgb(0xe6e9ef),
    line: rgb(0xd3d8e0),
    strong: rgb(0x000000),
    text: rgb(0x14181f),
    weak: rgb(0x4f5966),
    accent: rgb(0x0a62b0),
    warning: rgb(0xb83c00),
    waste: rgb(0xb81d00),
    mark: rgb(0x7a5c00),
    counter: rgb(0x62779c),
    call: rgb(0xc3cbd9),
    mapping: rgb(0xc3cbd9),
    launch: rgb(0x0b5c4a),
    hashing: rgb(0xe4e7ed),
};

impl Palette {
    pub fn of(ctx: &egui::Context) -> &'static Self {
        Self::for_theme(ctx.theme())
    }

    pub fn for_theme(theme: Theme) -> &'static Self {
        if theme == Theme::Dark { &DARK } else { &LIGHT }
    }

    #[inline]
    pub fn class(&self, class: Class) -> Color32 {
        match class {
            Class::Kernel | Class::Loop => rgb(0x009e73),
            Class::ToDevice => rgb(0x56b4e9),
            Class::FromDevice => rgb(0xe69f00),
            Class::OnDevice => rgb(0x0060c0),
            Class::Allocation => rgb(0xcc79a7),
            Class::Launch => self.launch,
            Class::Atomic => rgb(0x8a3ffc),
            Class::Wait => rgb(0xf0e442),
            Class::Startup => rgb(0x8a8f98),
            Class::Hashing => self.hashing,
            Class::Call => self.call,
            Class::Mapping => self.mapping,
            Class::Warning => rgb(0xd55e00),
        }
    }

    /// A faint wash of the accent, behind what is selected.
    pub fn selected(&self) -> Color32 {
        self.panel.lerp_to_gamma(self.accent, 0.22)
    }
}

pub fn name_of(class: Class) -> &'static str {
    match class {
        Class::Kernel => "kernel",
        Class::ToDevice => "to device",
        Class::FromDevice => "from device",
        Class::OnDevice => "on device",
        Class::Allocation => "allocation",
        Class::Launch => "launch",
        Class::Loop => "loop",
        Class::Atomic => "atomic",
        Class::Wait => "wait",
        Class::Startup => "start-up",
        Class::Hashing => "hashing",
        Class::Call => "construct or call",
        Class::Mapping => "mapped",
        Class::Warning => "warning",
    }
}

/// Black or white, whichever is easier to read on a colour.
pub fn ink_on(colour: Color32) -> Color32 {
    if colour.intensity() > 0.45 { Color32::BLACK } else { Color32::WHITE }
}

pub fn install(ctx: &egui::Context) {
    for theme in [Theme::Dark, Theme::Light] {
        let palette = Palette::for_theme(theme);
        ctx.style_mut_of(theme, |style| {
            style.text_styles.extend([
                (TextStyle::Body, FontId::proportional(13.5)),
                (TextStyle::Button, FontId::proportional(13.5)),
                (TextStyle::Small, FontId::proportional(12.0)),
                (TextStyle::Heading, FontId::proportional(17.0)),
                (TextStyle::Monospace, FontId::monospace(12.0)),
            ]);
            style.spacing.item_spacing = vec2(8.0, 5.0);
            style.spacing.button_padding = vec2(9.0, 3.0);
            style.interaction.selectable_labels = false;
            let visuals = &mut style.visuals;
            (visuals.panel_fill, visuals.window_fill) = (palette.panel, palette.panel);
            (visuals.extreme_bg_color, visuals.code_bg_color) = (palette.canvas, palette.canvas);
            visuals.faint_bg_color = palette.panel.lerp_to_gamma(palette.raised, 0.5);
            visuals.weak_text_color = Some(palette.weak);
            (visuals.warn_fg_color, visuals.hyperlink_color) = (palette.warning, palette.accent);
            visuals.window_stroke = Stroke::new(1.0, palette.line);
            visuals.selection.bg_fill = palette.selected();
            visuals.selection.stroke = Stroke::new(1.0, palette.strong);
            // The typeface is light, and fades on white without this.
            visuals.text_alpha_from_coverage = egui::epaint::AlphaFromCoverage::TwoCoverageMinusCoverageSq;
            // A cursor that blinks would keep an idle window busy.
            visuals.text_cursor.blink = false;
            let widgets = &mut visuals.widgets;
            for (widget, fill, ink) in [
                (&mut widgets.noninteractive, palette.panel, palette.text),
                (&mut widgets.inactive, palette.raised, palette.text),
                (&mut widgets.hovered, palette.line, palette.strong),
                (&mut widgets.active, palette.line, palette.strong),
                (&mut widgets.open, palette.line, palette.strong),
            ] {
                (widget.bg_fill, widget.weak_bg_fill, widget.fg_stroke.color) = (fill, fill, ink);
                (widget.corner_radius, widget.expansion) = (CornerRadius::same(4), 0.0);
            }
            widgets.inactive.bg_fill = palette.line;
            widgets.noninteractive.bg_stroke.color = palette.line;
        });
    }
}

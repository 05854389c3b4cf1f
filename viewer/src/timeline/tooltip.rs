//! What is under the pointer.

use super::stage::{Pointed, Stage};
use crate::focus::Pick;
use crate::panels::{finding_about, slice_heading, summary_of_slice};
use crate::widgets::{moment, warning};
use egui::{PopupAnchor, Response, Tooltip};
use offscope_collector::lanes::Content;
use offscope_trace::text::printable;

pub fn show(response: &Response, stage: &Stage, pointed: &Pointed) {
    let tooltip = || {
        Tooltip::always_open(response.ctx.clone(), response.layer_id, response.id, PopupAnchor::Pointer)
            .gap(14.0)
    };
    let track = &stage.board.tracks[pointed.track];
    if let Some(id) = pointed.slice {
        tooltip().show(|ui| {
            let (slice, label) = (stage.board.slice(id), stage.board.label(id));
            ui.set_max_width(420.0);
            slice_heading(ui, label);
            ui.label(printable(&summary_of_slice(&slice, label)));
            if let Some((_, kind)) = finding_about(stage.trace, Pick { chart: stage.trace.chart, slice: id })
            {
                warning(ui, &format!("Wasted: {kind}"));
            }
        });
    } else if let Content::Series(series) = &track.content {
        // What is drawn is the peak of a column, so that is what is told.
        let (grain, mut peak) = (stage.scale.span(1.0), None::<f32>);
        series.sketch(&(pointed.time..pointed.time + grain), grain, |_, value| {
            peak = Some(peak.map_or(value, |peak| peak.max(value)))
        });
        if let Some(value) = peak {
            tooltip().show(|ui| {
                ui.set_max_width(420.0);
                ui.strong(printable(&format!("{}: {}", track.name, series.reading(value))));
                ui.weak(format!("at {}", moment(pointed.time, grain)));
            });
        }
    }
}

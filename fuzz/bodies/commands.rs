//! Reads a trace as the commands and the viewer do. An error is as good an answer as a result.

use offscope_collector::diff::{self, Diff, Percent};
use offscope_collector::export::Export;
use offscope_collector::lanes::{self, Board, Content, Index};
use offscope_collector::report::text;
use offscope_collector::run::Run;
use offscope_collector::selection::Selection;
use offscope_collector::tables::{Tables, csv};
use offscope_collector::{Error, analysis};
use offscope_trace::text::printable;
use offscope_trace::units::Nanos;
use std::ops::Range;
use std::path::Path;

pub fn assert_is_text(text: &str) {
    text.split('\n').for_each(|line| assert_eq!(printable(line), line));
}

/// The low three bits of `choice` pick the command, and the next three its filter.
pub fn read(dir: &Path, choice: u8) {
    let mut selection = Selection::default();
    match choice >> 3 & 7 {
        1 => (selection.from, selection.to) = (Some(Nanos(100)), Some(Nanos(1 << 20))),
        2 => selection.kernel = Some("k".into()),
        3 => selection.range = Some("k*".into()),
        4 => selection.device = "0".parse().ok(),
        _ => {}
    }
    let command = [report, report, report, perfetto, perfetto, parquet, view, view][usize::from(choice & 7)];
    drop(Run::open(dir).and_then(|run| command(&run, &selection)));
}

fn report(run: &Run, selection: &Selection) -> Result<(), Error> {
    let report = analysis::analyse(run, selection, &mut |_| {})?;
    assert_is_text(&text::render(&report, false));
    assert_is_text(&text::render(&report, true));
    serde_json::to_writer(std::io::sink(), &report).unwrap();
    for table in [csv::Table::Kernels, csv::Table::Findings] {
        let mut out = Vec::new();
        csv::write(&report, table, &mut out).unwrap();
        assert_is_text(str::from_utf8(&out).unwrap());
    }
    let whole = analysis::analyse(run, &Selection::default(), &mut |_| {})?;
    assert_is_text(&diff::text::render(&Diff::new(&report, &whole, Some(Percent(5.0))), true));
    Ok(())
}

fn perfetto(run: &Run, selection: &Selection) -> Result<(), Error> {
    Export::survey(run, selection, &mut |_| {})?.write(std::io::sink(), &mut |_| {}).map(drop)
}

fn parquet(run: &Run, selection: &Selection) -> Result<(), Error> {
    let tables = Tables::new(run, selection)?;
    tables.write(&tables.folder(&run.path.join("tables")).unwrap(), &mut |_| {}).map(drop)
}

fn view(run: &Run, selection: &Selection) -> Result<(), Error> {
    let index = Index::of(run, selection, &mut |_| {})?;
    index.overview.shares(&index.time);
    draw(&index.board, &index.time);
    let report = analysis::analyse(run, selection, &mut |_| {})?;
    draw(&lanes::memory_map(run, selection, &report, &mut |_| {})?, &index.time);
    Ok(())
}

fn draw(board: &Board, time: &Range<Nanos>) {
    let (grain, all) = (Nanos((time.end - time.start).0 / 100), board.choose(|_| true));
    board.lanes.iter().for_each(|lane| lane.sketch(time, grain, |_| true, |_| {}));
    for track in &board.tracks {
        if let Content::Series(series) = &track.content {
            series.sketch(time, grain, |_, _| {});
        }
    }
    drop((board.totals(time, &|| {}), board.matches(&all, &|| {}), board.histogram(&all, time, &|| {})));
    if let Some(first) = board.find(&all, (time.start, None), true) {
        board.arrows(first).chain(board.parts(first)).chain(board.cause(first)).for_each(drop);
    }
}

//! Plots and drawings as SVG, and trees as DOT too.

mod heat;
mod plot;
mod route;
mod tree;

use anyhow::Result;
use globset::GlobMatcher;
use itertools::Itertools;
use plotters::prelude::*;

pub(super) use heat::colour;
pub(super) use route::route;

use super::{Report, walk};
use crate::experiment::episode::Episode;
use crate::text;

/// Okabe and Ito's, which stay apart for colour-blind readers.
const PALETTE: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];
const FONT: (&str, u32) = ("sans-serif", 19);

/// A file for a folder of figures.
pub struct Figure {
    pub name: String,
    pub content: String,
}

type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, size).into_drawing_area();
    area.fill(&WHITE)?;
    draw(&area)?;
    area.present()?;
    drop(area);
    Ok(svg)
}

/// XML cannot hold control characters, escaped or not.
fn printable(text: &str) -> String {
    text.chars()
        .map(|c| {
            if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') {
                ' '
            } else {
                c
            }
        })
        .collect()
}

impl Report {
    /// The plots, each archive's heat map, and the trees and routes of the episodes whose id matches.
    pub fn figures(&self, episodes: Option<&GlobMatcher>) -> Result<Vec<Figure>> {
        let mut figures = self.plots()?;
        for (number, archive) in (1..).zip(self.archives()) {
            figures.push(Figure {
                name: format!("archive-{number}.svg"),
                content: heat::map(archive)?,
            });
        }
        for (row, arm) in (1..).zip(&self.arms).filter(|_| episodes.is_some()) {
            let draw =
                |episode: Episode| match episodes.is_some_and(|glob| glob.is_match(&episode.id)) {
                    true => drawings(
                        &format!("{row}-{}-{}", text::slug(&arm.method), episode.file_stem()),
                        &episode,
                    ),
                    false => Ok(Vec::new()),
                };
            for drawn in arm.runs.iter().map(|run| run.episodes(draw)).flatten_ok() {
                figures.extend(drawn??);
            }
        }
        Ok(figures)
    }
}

fn drawings(stem: &str, episode: &Episode) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    let mut add = |end: String, content| {
        let name = format!("{stem}.{end}");
        figures.push(Figure { name, content });
    };
    for (number, nodes) in (1..).zip(walk::trees(&episode.events, episode.exec)) {
        let drawing = tree::Drawing::new(&episode.task, &nodes);
        add(format!("tree-{number}.svg"), drawing.svg()?);
        add(format!("tree-{number}.dot"), drawing.dot());
    }
    if let Some(route) = route(episode)? {
        add("route.svg".into(), route);
    }
    Ok(figures)
}

//! An episode's route on its floor plan.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;

use super::{FONT, PALETTE, printable, svg};
use crate::experiment::episode::Episode;
use crate::experiment::route::{Point, Route};
use crate::planner::Event;

/// The pixels of a cell.
const SCALE: i32 = 16;
const LEGEND: i32 = 34;
const SMALL: (&str, u32) = (FONT.0, 15);

/// Each policy's part of the route has a colour of its own.
pub fn route(episode: &Episode) -> Result<Option<String>> {
    let Some(Route {
        floor,
        targets,
        containers,
        visits,
    }) = &episode.route
    else {
        return Ok(None);
    };
    let (width, height) = (
        floor.grid.first().map_or(0, String::len) as i32 * SCALE,
        floor.grid.len() as i32 * SCALE,
    );
    let pixel = |point: Point| {
        let [x, z] = [0, 1].map(|axis| {
            (((point[axis] - floor.origin[axis]) / floor.cell_size + 0.5) * f64::from(SCALE)) as i16
        });
        (i32::from(x), height - i32::from(z))
    };
    let visit = |clock: u32| {
        visits
            .partition_point(|visit| visit.0 <= clock)
            .saturating_sub(1)
    };
    let (mut stalls, mut switches) = (Vec::new(), Vec::new());
    for event in episode.events.iter().filter(|_| !visits.is_empty()) {
        match *event {
            Event::Stalled { clock: Some(clock) } => stalls.push(visit(clock)),
            Event::Switched {
                to,
                clock: Some(clock),
                ..
            } => switches.push((visit(clock), to)),
            _ => {}
        }
    }
    let drawn = svg((width.max(520) as u32, (height + LEGEND) as u32), |area| {
        for (z, row) in (0..).zip(&floor.grid) {
            let mut x = 0;
            for (count, cell) in row.bytes().dedup_with_count() {
                let corners = [
                    (x, height - (z + 1) * SCALE),
                    (x + count as i32 * SCALE, height - z * SCALE),
                ];
                if cell != b'.' {
                    let grey = if cell == b'#' { 110 } else { 226 };
                    area.draw(&Rectangle::new(
                        corners,
                        RGBColor(grey, grey, grey).filled(),
                    ))?;
                }
                x = corners[1].0;
            }
        }
        for room in &floor.rooms {
            let (x, y) = pixel([room.min[0], room.max[1]]);
            area.draw(&Text::new(
                printable(room.kind.as_deref().unwrap_or("")),
                (x + 4, y + 4),
                SMALL,
            ))?;
        }
        let ends = [0]
            .into_iter()
            .chain(switches.iter().map(|&(visit, _)| visit))
            .chain([visits.len().saturating_sub(1)]);
        for ((from, to), colour) in ends.tuple_windows().zip(PALETTE.iter().cycle()) {
            let points = visits
                .iter()
                .take(to + 1)
                .skip(from)
                .map(|&(_, point)| pixel(point))
                .collect_vec();
            area.draw(&PathElement::new(points, colour.mix(0.8).stroke_width(2)))?;
        }
        let places = |indices: Vec<usize>| {
            indices
                .into_iter()
                .filter_map(|index| Some(visits.get(index)?.1))
                .collect()
        };
        let marks: [(&str, Vec<Point>); 5] = [
            ("start", places(vec![0])),
            ("bed", vec![floor.bed]),
            ("target", targets.clone()),
            ("container", containers.clone()),
            ("stall", places(stalls)),
        ];
        for (index, (name, points)) in (0..).zip(marks) {
            let key = (14 + 100 * index, height + LEGEND / 2);
            area.draw(&Text::new(name, (key.0 + 12, key.1 - 6), SMALL))?;
            for (x, y) in points.into_iter().map(pixel).chain([key]) {
                match name {
                    "start" => area.draw(&TriangleMarker::new((x, y), 7, BLACK.filled())),
                    "bed" => area.draw(&Rectangle::new(
                        [(x - 7, y - 7), (x + 7, y + 7)],
                        PALETTE[3].filled(),
                    )),
                    "target" => area.draw(&Circle::new((x, y), 4, PALETTE[2].filled())),
                    "container" => area.draw(&Circle::new((x, y), 5, PALETTE[4].stroke_width(2))),
                    _ => area.draw(&Cross::new((x, y), 6, RED.stroke_width(2))),
                }?;
            }
        }
        for (index, to) in switches {
            let (x, y) = pixel(visits[index].1);
            area.draw(&Text::new(
                format!("policy {to}"),
                (x + 9, y - 6),
                SMALL.into_font().color(&RED),
            ))?;
        }
        Ok(())
    });
    drawn.map(Some)
}

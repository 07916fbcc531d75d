//! Success against cost, and the curves over N.

use anyhow::Result;
use plotters::prelude::*;

use super::{FONT, Figure, PALETTE, printable, svg};
use crate::experiment::episode::Score;
use crate::report::arm::Arm;
use crate::report::metric::Metric;
use crate::report::sets::EpisodeSet;
use crate::report::tree_planner::{over_samples, sample_counts};
use crate::report::{Estimate, Report};

const SIZE: (u32, u32) = (640, 400);
const LEGEND_LINE: u32 = 22;

/// A row's points, which are joined if there are several.
struct Series {
    /// Of the row in the report.
    number: usize,
    label: String,
    points: Vec<(f64, Estimate)>,
}

impl Report {
    /// Those that the runs have data for. Each set of episodes has its own.
    pub(in crate::report) fn plots(&self) -> Result<Vec<Figure>> {
        let mut plots = Vec::new();
        for (number, set) in (1..).zip(&self.sets) {
            plots.extend(self.plots_of(number, set)?);
        }
        Ok(plots)
    }

    fn plots_of(&self, number: usize, set: &EpisodeSet) -> Result<Vec<Figure>> {
        let (suffix, caption) = match self.sets.len() {
            1 => Default::default(),
            _ => (
                format!("-set-{number}"),
                format!(" (set {})", printable(&set.name)),
            ),
        };
        let rate = Metric::named("transport_rate");
        let (score, success) = if set.arms.iter().any(|&arm| rate.applies(&self.arms[arm])) {
            (rate, "Transport rate")
        } else {
            (Metric::named("sr"), "Success rate")
        };
        let against = |cost| {
            self.series(set, |arm| {
                let point = (Metric::named(cost).of(arm).mean, score.of(arm));
                Vec::from_iter(score.applies(arm).then_some(point))
            })
        };
        let curves = |value: fn(&Score) -> f64| {
            let point = |arm: &Arm, n| {
                (
                    n as f64,
                    Estimate {
                        mean: over_samples(arm, n, value, true),
                        interval: None,
                    },
                )
            };
            self.series(set, |arm| {
                sample_counts(arm)
                    .into_iter()
                    .map(|n| point(arm, n))
                    .collect()
            })
        };
        let plots = [
            (
                "success-billed",
                "Billed tokens an episode",
                success,
                against("billed"),
            ),
            (
                "success-computed",
                "Computed tokens an episode",
                success,
                against("computed"),
            ),
            (
                "success-seconds",
                "Seconds an episode",
                success,
                against("seconds"),
            ),
            (
                "samples-sr",
                "Sampled plans (N)",
                "Some plan succeeds",
                curves(|score| score.sr.into()),
            ),
            (
                "samples-gcr",
                "Sampled plans (N)",
                "Best plan's goal recall",
                curves(|score| score.gcr),
            ),
        ];
        let plots = plots
            .into_iter()
            .filter(|(.., series)| series.iter().any(|one| !one.points.is_empty()));
        plots
            .map(|(name, x, y, series)| {
                Ok(Figure {
                    name: format!("{name}{suffix}.svg"),
                    content: plot(&format!("{x}{caption}"), y, &series)?,
                })
            })
            .collect()
    }

    fn series(
        &self,
        set: &EpisodeSet,
        points: impl Fn(&Arm) -> Vec<(f64, Estimate)>,
    ) -> Vec<Series> {
        let series = |&index: &usize| Series {
            number: index + 1,
            label: self.arms[index].full_label(),
            points: points(&self.arms[index]),
        };
        set.arms.iter().map(series).collect()
    }
}

/// Each row has its number in the report, so that the plot can be read in grey too.
fn plot(x: &str, y: &str, series: &[Series]) -> Result<String> {
    let shown: Vec<_> = series
        .iter()
        .zip(PALETTE.iter().cycle())
        .filter(|(one, _)| !one.points.is_empty())
        .collect();
    let points = series.iter().flat_map(|one| &one.points);
    let widest = points.clone().map(|(x, _)| *x).fold(1e-3, f64::max);
    let highest = points
        .map(|(_, y)| y.interval.map_or(y.mean, |[_, high]| high))
        .fold(0.1, f64::max)
        .min(1.0);
    let longest = series
        .iter()
        .map(|one| one.label.chars().count())
        .max()
        .unwrap_or(0) as u32;
    svg(
        (
            SIZE.0.max(110 + 8 * longest),
            SIZE.1 + LEGEND_LINE * (shown.len() as u32 + 1),
        ),
        |area| {
            let (top, legend) = area.split_vertically(SIZE.1);
            let mut chart = ChartBuilder::on(&top)
                .margin(16)
                .x_label_area_size(48)
                .y_label_area_size(68)
                .build_cartesian_2d(0.0..widest * 1.08, 0.0..highest * 1.05)?;
            let tick = |value: &f64| format!("{}", (value * 1e4).round() / 1e4);
            let mut mesh = chart.configure_mesh();
            mesh.x_desc(x)
                .y_desc(y)
                .label_style(FONT)
                .x_labels(7)
                .y_labels(7)
                .x_label_formatter(&tick)
                .y_label_formatter(&tick);
            mesh.max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .draw()?;
            for (line, &(one, colour)) in (0..).zip(&shown) {
                let number = one.number;
                let means = || one.points.iter().map(|(x, y)| (*x, y.mean));
                let bar = |(x, y): &(f64, Estimate)| {
                    y.interval.map(|[low, high]| {
                        ErrorBar::new_vertical(*x, low, y.mean, high.min(1.0), colour.filled(), 6)
                    })
                };
                chart.draw_series(LineSeries::new(means(), colour.stroke_width(2)))?;
                chart.draw_series(one.points.iter().filter_map(bar))?;
                chart.draw_series(means().map(|point| Circle::new(point, 4, colour.filled())))?;
                let mark = |point| {
                    EmptyElement::at(point)
                        + Text::new(number.to_string(), (7, -16), FONT.into_font().color(colour))
                };
                chart.draw_series(means().next_back().map(mark))?;
                let height = line * LEGEND_LINE as i32;
                legend.draw(&Circle::new((72, height + 6), 4, colour.filled()))?;
                legend.draw(&Text::new(
                    format!("{number}. {}", printable(&one.label)),
                    (84, height),
                    FONT,
                ))?;
            }
            Ok(())
        },
    )
}

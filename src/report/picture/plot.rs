//! Success against cost, and the curves over N.

use anyhow::Result;
use plotters::prelude::*;

use super::{FONT, Figure, PALETTE, printable, svg};
use crate::experiment::episode::Score;
use crate::report::analyses::{over_samples, sample_counts};
use crate::report::arm::Arm;
use crate::report::metric::Metric;
use crate::report::{Estimate, Report};

const SIZE: (u32, u32) = (640, 400);
const LEGEND_LINE: u32 = 22;

/// A row's points, which are joined if there are several.
struct Series {
    label: String,
    points: Vec<(f64, Estimate)>,
}

impl Report {
    /// Those that the runs have data for.
    pub(in crate::report) fn plots(&self) -> Result<Vec<Figure>> {
        let rate = Metric::named("transport_rate");
        let score = |arm: &Arm| {
            if rate.applies(arm) {
                rate
            } else {
                Metric::named("sr")
            }
            .over(&arm.episodes)
        };
        let success = match self.arms.iter().filter(|arm| rate.applies(arm)).count() {
            0 => "Success rate",
            count if count == self.arms.len() => "Transport rate",
            _ => "Success or transport rate",
        };
        let against = |cost| {
            self.series(|arm| vec![(Metric::named(cost).over(&arm.episodes).mean, score(arm))])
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
            self.series(|arm| {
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
                    name: format!("{name}.svg"),
                    content: plot(x, y, &series)?,
                })
            })
            .collect()
    }

    fn series(&self, points: impl Fn(&Arm) -> Vec<(f64, Estimate)>) -> Vec<Series> {
        self.arms
            .iter()
            .map(|arm| Series {
                label: arm.full_label(),
                points: points(arm),
            })
            .collect()
    }
}

/// Each row has its number in the report, so that the plot can be read in grey too.
fn plot(x: &str, y: &str, series: &[Series]) -> Result<String> {
    let shown: Vec<_> = (1..)
        .zip(series)
        .zip(PALETTE.iter().cycle())
        .filter(|((_, one), _)| !one.points.is_empty())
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
            for (line, &((number, one), colour)) in (0..).zip(&shown) {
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

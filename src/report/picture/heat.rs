//! An archive's niches, coloured by quality.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{FONT, svg};
use crate::qd::{Archive, Elite, GRID};

/// The fill and the ink of an elite's cell.
pub fn colour(elite: &Elite, archive: &Archive) -> [RGBColor; 2] {
    let share =
        (elite.quality / archive.statistics().best_quality.max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    [
        ViridisRGB::get_color(share),
        if share > 0.6 { BLACK } else { WHITE },
    ]
}

pub fn map(archive: &Archive) -> Result<String> {
    svg((540, 520), |area| {
        let mut chart = ChartBuilder::on(area);
        let mut chart = chart
            .margin(16)
            .x_label_area_size(48)
            .y_label_area_size(62)
            .build_cartesian_2d(0.0..1.0, 0.0..1.0)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_desc("Interaction intensity")
            .y_desc("Goal-directedness")
            .label_style(FONT);
        mesh.max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .draw()?;
        for elite in archive.elites() {
            let [fill, ink] = colour(elite, archive);
            let at = |offset: f64| {
                elite
                    .niche()
                    .map(|index| (index as f64 + offset) / GRID as f64)
                    .into()
            };
            let style = (FONT.0, 15)
                .into_font()
                .color(&ink)
                .pos(Pos::new(HPos::Center, VPos::Center));
            chart.draw_series([Rectangle::new([at(0.0), at(1.0)], fill.filled())])?;
            chart.draw_series([Text::new(format!("{:.2}", elite.quality), at(0.5), style)])?;
        }
        Ok(())
    })
}

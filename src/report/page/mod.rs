//! The report as one page that needs no network.
//!
//! Episodes go in as compressed chunks, which the page only opens when one of them is looked at.

use std::io::Write;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use flate2::{Compression, write::GzEncoder};
use itertools::Itertools;
use minijinja::value::Serde;
use plotters::style::RGBColor;
use serde_json::{Value, json};

use super::{Analysis, Report, picture, walk};
use crate::experiment::episode::Episode;
use crate::planner::Ending;
use crate::qd::{Archive, GRID};
use crate::text;

/// Neighbouring episodes share most of their prompts, and a chunk still opens in a few milliseconds.
const CHUNK: usize = 16;

impl Report {
    pub fn html(&self) -> Result<String> {
        let (mut index, mut chunks) = (Vec::new(), Vec::new());
        for (row, arm) in self.arms.iter().enumerate() {
            for chunk in arm
                .runs
                .iter()
                .map(|run| run.chunks(CHUNK, |episodes| pack(row, episodes)))
                .flatten_ok()
            {
                let (summaries, data) = chunk??;
                index.push(summaries);
                chunks.push(data);
            }
        }
        let mut tables = Vec::new();
        for &analysis in Analysis::value_variants() {
            let about = analysis.to_possible_value().unwrap_or_default();
            let title = about.get_help().map(ToString::to_string);
            let parts = self.table(analysis).split_by("set");
            let parts = parts
                .iter()
                .map(|(set, part)| json!({ "set": set, "rows": part.to_text() }));
            let parts = parts.collect_vec();
            if !parts.is_empty() {
                tables.push(json!({ "name": about.get_name(), "title": title, "parts": parts }));
            }
        }
        let plots = self
            .plots()?
            .into_iter()
            .map(|plot| json!({ "name": plot.name, "data": BASE64_STANDARD.encode(plot.content) }));
        let labels = self.arms.iter().map(|arm| arm.full_label()).collect_vec();
        let variables = json!({
            "suites": self.arms.iter().map(|arm| &arm.suite).unique().collect_vec(),
            "caveats": self.caveats, "tables": tables, "plots": plots.collect_vec(),
            "archives": self.archives().map(heat_map).collect_vec(), "labels": labels,
            "index": compress(&index)?, "style": include_str!("page.css"), "script": include_str!("page.js"),
        });
        // Its name turns escaping on.
        let page = minijinja::Environment::new().render_named_str(
            "page.html",
            include_str!("page.html"),
            Serde(variables),
        )?;
        let chunks = chunks.iter().format_with("", |data, f| {
            f(&format_args!(
                "<script type=\"text/plain\">{data}</script>\n"
            ))
        });
        Ok(format!("{page}\n{chunks}"))
    }
}

fn compress(data: &impl serde::Serialize) -> Result<String> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::new(3));
    encoder.write_all(&serde_json::to_vec(data)?)?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}

/// What the list shows of each episode, and all of them in full.
fn pack(row: usize, episodes: Vec<Episode>) -> Result<(Vec<Value>, String)> {
    let summary = |episode: &Episode| {
        let Episode {
            id,
            repeat,
            task,
            steps,
            tokens,
            ..
        } = episode;
        let score = episode.progress();
        json!({
            "row": row, "id": id, "repeat": repeat, "task": task, "kinds": kinds(episode), "score": score,
            "steps": steps, "billed": tokens.billed,
        })
    };
    let whole = |episode: &Episode| {
        let (trees, route) = (
            walk::trees(&episode.events, episode.exec),
            picture::route(episode)?,
        );
        anyhow::Ok(json!({
            "error": episode.error, "mistake": episode.mistake, "goals": episode.goals,
            "events": episode.events, "trees": trees, "route": route,
        }))
    };
    Ok((
        episodes.iter().map(summary).collect(),
        compress(&episodes.iter().map(whole).collect::<Result<Vec<_>>>()?)?,
    ))
}

/// How it ended, and then whatever else it can be found by.
fn kinds(episode: &Episode) -> Vec<String> {
    let words = |value: Value| text::plain(&value).replace('_', " ");
    let ending = match episode.ending {
        None => "error".into(),
        _ if episode.sr => "success".into(),
        Some(Ending::Incomplete) => "incomplete".into(),
        _ if episode.exec && episode.measures.transport_rate.is_some() => "targets left".into(),
        _ if episode.exec => "goals not met".into(),
        Some(ending) => words(json!(ending)),
    };
    let cause = episode
        .diagnosis
        .iter()
        .filter_map(|diagnosis| diagnosis.cause)
        .map(|cause| format!("cause: {}", words(json!(cause))));
    let switched = episode
        .switches
        .filter(|&switches| switches > 0)
        .map(|_| "switched".into());
    [ending].into_iter().chain(cause).chain(switched).collect()
}

/// Rows of cells from the top, each with its elite if it has one.
fn heat_map(archive: &Archive) -> Value {
    let cell = |niche: [usize; 2]| {
        let elite = archive
            .elites()
            .iter()
            .find(|elite| elite.niche() == niche)?;
        let [fill, ink] = picture::colour(elite, archive)
            .map(|RGBColor(r, g, b)| format!("#{r:02x}{g:02x}{b:02x}"));
        Some(
            json!({ "elite": elite, "quality": format!("{:.2}", elite.quality), "fill": fill, "ink": ink }),
        )
    };
    let rows = (0..GRID)
        .rev()
        .map(|y| (0..GRID).map(|x| cell([x, y])).collect_vec());
    json!({ "world": archive.world, "model": archive.origin.model, "rows": rows.collect_vec() })
}

//! A table, in each format. Users' text stays text in all of them.

use std::collections::HashSet;

use anyhow::Result;
use comfy_table::{CellAlignment, presets};
use itertools::Itertools;
use serde_json::{Value, json};

use super::Estimate;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Markdown,
    Csv,
    Latex,
    Json,
}

/// Rows of named cells. Every row has the same names.
pub struct Table(pub Vec<Vec<(&'static str, Cell)>>);

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Count(usize),
    /// With the digits to show. One that is not finite, such as the mean of nothing, is left blank.
    Number(f64, usize),
    Estimate(Estimate, usize),
}

/// Without the sign of a number that rounds to zero.
fn rounded(number: f64, digits: usize) -> String {
    let size = format!("{:.digits$}", number.abs());
    let is_zero = size.chars().all(|c| matches!(c, '0' | '.'));
    let sign = if number < 0.0 && !is_zero { "-" } else { "" };
    format!("{sign}{size}")
}

impl Cell {
    /// For people, with `gap` before an interval.
    fn show(&self, gap: &str, escape: fn(char) -> String) -> String {
        match *self {
            Self::Text(ref text) => text
                .chars()
                .map(|c| {
                    if c.is_control() {
                        " ".into()
                    } else {
                        escape(c)
                    }
                })
                .collect(),
            Self::Count(count) => count.to_string(),
            Self::Estimate(
                Estimate {
                    mean,
                    interval: Some([low, high]),
                },
                digits,
            ) => {
                let [mean, low, high] = [mean, low, high].map(|number| rounded(number, digits));
                format!("{mean}{gap}[{low}, {high}]")
            }
            Self::Number(mean, digits) | Self::Estimate(Estimate { mean, .. }, digits) => {
                if mean.is_finite() {
                    rounded(mean, digits)
                } else {
                    String::new()
                }
            }
        }
    }

    /// For programs: in full precision, and an interval as fields of its own.
    fn fields(&self, name: &str) -> Vec<(String, Value)> {
        let values = match self {
            Self::Text(text) => vec![json!(text)],
            Self::Count(count) => vec![json!(count)],
            Self::Number(number, _) => vec![json!(number)],
            Self::Estimate(Estimate { mean, interval }, _) => {
                vec![
                    json!(mean),
                    json!(interval.map(|[low, _]| low)),
                    json!(interval.map(|[_, high]| high)),
                ]
            }
        };
        ["", "_low", "_high"]
            .iter()
            .map(|end| format!("{name}{end}"))
            .zip(values)
            .collect()
    }
}

impl Table {
    pub fn render(&self, format: Format) -> Result<String> {
        let Some(first) = self.0.first() else {
            return Ok(if format == Format::Json { "[]" } else { "" }.into());
        };
        let is_text = || first.iter().map(|(_, cell)| matches!(cell, Cell::Text(_)));
        Ok(match format {
            Format::Text => {
                let mut table = comfy_table::Table::new();
                table.load_style(presets::NOTHING).add_rows(self.to_text());
                let numbers = table
                    .column_iter_mut()
                    .zip(is_text())
                    .filter(|(_, is_text)| !is_text);
                numbers.for_each(|(column, _)| column.set_cell_alignment(CellAlignment::Right));
                table.trim_fmt()
            }
            Format::Markdown => {
                let mut lines = self.lines(" ", markdown);
                lines.insert(
                    1,
                    is_text()
                        .map(|is_text| if is_text { "---" } else { "--:" }.into())
                        .collect(),
                );
                lines
                    .iter()
                    .map(|cells| format!("| {} |", cells.join(" | ")))
                    .join("\n")
            }
            Format::Latex => {
                // The braces keep a row's first character from being read as an option of the line break before it.
                let mut lines = self
                    .lines(" ", latex)
                    .into_iter()
                    .map(|cells| format!("{{}}{} \\\\\n", cells.join(" & ")));
                let columns: String = is_text()
                    .map(|is_text| if is_text { 'l' } else { 'r' })
                    .collect();
                let (header, body) = (lines.next().unwrap_or_default(), lines.join(""));
                format!(
                    "\\begin{{tabular}}{{{columns}}}\n\\hline\n{header}\\hline\n{body}\\hline\n\\end{{tabular}}"
                )
            }
            Format::Csv => {
                let (mut writer, records) = (csv::Writer::from_writer(Vec::new()), self.records());
                writer.write_record(records[0].iter().map(|(name, _)| name))?;
                for record in &records {
                    writer.write_record(record.iter().map(|(_, value)| csv_field(value)))?;
                }
                String::from_utf8(writer.into_inner()?)?
                    .trim_end_matches('\n')
                    .into()
            }
            Format::Json => self.to_json().to_string(),
        })
    }

    /// A table for each run of rows with one text in this column, if there is such a column. Each part loses that
    /// column and those that are blank throughout.
    pub(super) fn split_by(self, column: &str) -> Vec<(Option<String>, Self)> {
        let show = |cell: &Cell| cell.show("", String::from);
        let key = |row: &Vec<(&str, Cell)>| {
            let (_, cell) = row.iter().find(|(name, _)| *name == column)?;
            Some(show(cell))
        };
        let mut parts = Vec::new();
        for (key, rows) in &self.0.into_iter().chunk_by(key) {
            let mut rows = rows.collect_vec();
            let filled = rows
                .iter()
                .flatten()
                .filter(|(_, cell)| !show(cell).is_empty());
            let filled: HashSet<_> = filled.map(|&(name, _)| name).collect();
            for row in &mut rows {
                row.retain(|(name, _)| *name != column && filled.contains(name));
            }
            parts.push((key, Self(rows)));
        }
        parts
    }

    /// The header and then the rows, with each interval on a second line.
    pub fn to_text(&self) -> Vec<Vec<String>> {
        self.lines("\n", String::from)
    }

    fn lines(&self, gap: &str, escape: fn(char) -> String) -> Vec<Vec<String>> {
        let header = |row: &Vec<(&str, Cell)>| {
            row.iter()
                .map(|(name, _)| Cell::Text((*name).into()).show(gap, escape))
                .collect()
        };
        let rows = self
            .0
            .iter()
            .map(|row| row.iter().map(|(_, cell)| cell.show(gap, escape)).collect());
        self.0.first().map(header).into_iter().chain(rows).collect()
    }

    pub fn to_json(&self) -> Value {
        self.records().into_iter().map(Value::from_iter).collect()
    }

    fn records(&self) -> Vec<Vec<(String, Value)>> {
        self.0
            .iter()
            .map(|row| {
                row.iter()
                    .flat_map(|(name, cell)| cell.fields(name))
                    .collect()
            })
            .collect()
    }
}

fn markdown(c: char) -> String {
    if r"\`*_[]<>|&~$:@".contains(c) {
        format!("\\{c}")
    } else {
        c.into()
    }
}

fn latex(c: char) -> String {
    match c {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{c}"),
        '\\' => r"\textbackslash{}".into(),
        '^' => r"\textasciicircum{}".into(),
        '~' => r"\textasciitilde{}".into(),
        '<' => r"\textless{}".into(),
        '>' => r"\textgreater{}".into(),
        '|' => r"\textbar{}".into(),
        _ => c.into(),
    }
}

fn csv_field(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run it as a formula.
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
            format!("'{text}")
        }
        _ => crate::text::plain(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_in_every_format() {
        let estimate = Cell::Estimate(
            Estimate {
                mean: -0.5,
                interval: Some([-1.0, 0.25]),
            },
            1,
        );
        let table = Table(vec![vec![
            ("house", Cell::Text("=a|<b>,\"c\"\n\\_%".into())),
            ("sr", estimate),
        ]]);
        let last = |format| {
            table
                .render(format)
                .unwrap()
                .lines()
                .rfind(|line| line.contains("-0.5"))
                .unwrap()
                .to_owned()
        };
        assert_eq!(
            last(Format::Markdown),
            r#"| =a\|\<b\>,"c" \\\_% | -0.5 [-1.0, 0.2] |"#
        );
        let latex = r#"{}=a\textbar{}\textless{}b\textgreater{},"c" \textbackslash{}\_\% & -0.5 [-1.0, 0.2] \\"#;
        assert_eq!(last(Format::Latex), latex);
        let csv = "house,sr,sr_low,sr_high\n\"'=a|<b>,\"\"c\"\"\n\\_%\",-0.5,-1.0,0.25";
        assert_eq!(table.render(Format::Csv).unwrap(), csv);
    }

    #[test]
    fn a_number_that_rounds_to_zero_has_no_sign() {
        assert_eq!(rounded(-0.004, 2), "0.00");
        assert_eq!(rounded(-0.4, 0), "0");
        assert_eq!(rounded(-0.006, 2), "-0.01");
    }
}

//! An action tree as a graph. Steps with no fork between them share a box.

use anyhow::Result;
use itertools::Itertools;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{printable, svg};
use crate::report::walk::{Fate, Node};

const FONT: (&str, u32) = ("monospace", 15);
/// In pixels: a letter's width, a line's height, and the space within and between boxes.
const LETTER: i32 = 8;
const LINE: i32 = 15;
const GAP: i32 = 16;

/// The first box is the task.
pub struct Drawing(Vec<Part>);

struct Part {
    parent: Option<usize>,
    lines: Vec<String>,
    fate: Fate,
}

impl Part {
    fn width(&self) -> i32 {
        let longest = self.lines.iter().map(|line| line.chars().count()).max();
        LETTER * longest.unwrap_or(0) as i32 + GAP
    }

    fn height(&self) -> i32 {
        LINE * self.lines.len() as i32 + GAP
    }
}

impl Drawing {
    pub fn new(task: &str, nodes: &[Node]) -> Self {
        let (mut parts, mut part_of) = (
            vec![Part {
                parent: None,
                lines: vec![printable(task)],
                fate: Fate::Taken,
            }],
            Vec::new(),
        );
        let children = nodes.iter().map(|node| node.branch.parent).counts();
        for Node {
            branch,
            probability,
            fate,
        } in nodes
        {
            let (above, step) = (
                branch
                    .parent
                    .and_then(|node| part_of.get(node).copied())
                    .unwrap_or(0),
                printable(&branch.step),
            );
            if above > 0 && children[&branch.parent] == 1 && parts[above].fate == *fate {
                parts[above].lines.push(step);
                part_of.push(above);
            } else {
                let weight = probability
                    .map(|probability| format!(", p = {probability:.2}"))
                    .unwrap_or_default();
                let verdict = ["", ", taken", ", failed", ", undone"][*fate as usize];
                part_of.push(parts.len());
                let lines = vec![format!("×{}{weight}{verdict}", branch.plans), step];
                parts.push(Part {
                    parent: Some(above),
                    lines,
                    fate: *fate,
                });
            }
        }
        Self(parts)
    }

    pub fn dot(&self) -> String {
        let quote = |line: &String| {
            line.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('&', "&amp;")
        };
        let statements = self.0.iter().enumerate().map(
            |(
                index,
                Part {
                    parent,
                    lines,
                    fate,
                },
            )| {
                let (label, fill) = (lines.iter().map(quote).join(r"\n"), fill(*fate));
                let edge = parent
                    .map(|parent| format!("  {parent} -> {index};\n"))
                    .unwrap_or_default();
                format!("  {index} [label=\"{label}\", fillcolor=\"#{fill:06x}\"];\n{edge}")
            },
        );
        format!(
            "digraph {{\n  node [shape=box, style=filled, fontname=\"sans-serif\"];\n{}}}\n",
            statements.format("")
        )
    }

    /// The middle of each box's upper edge. A subtree has a strip of its own, with its root in the middle.
    fn places(&self) -> Vec<(i32, i32)> {
        // A parent comes before its children, so one pass backwards adds up the widths.
        let mut below = vec![0; self.0.len()];
        let mut strips = vec![0; self.0.len()];
        for (index, part) in self.0.iter().enumerate().rev() {
            strips[index] = below[index].max(part.width() + GAP);
            if let Some(parent) = part.parent {
                below[parent] += strips[index];
            }
        }
        let mut places: Vec<(i32, i32)> = Vec::new();
        // For each box, where the strip of its next child starts.
        let mut free: Vec<i32> = Vec::new();
        for (index, part) in self.0.iter().enumerate() {
            let (mut left, mut top) = (0, GAP);
            if let Some(parent) = part.parent {
                left = free[parent];
                top = places[parent].1 + self.0[parent].height() + 2 * GAP;
                free[parent] += strips[index];
            }
            places.push((left + strips[index] / 2, top));
            free.push(left + (strips[index] - below[index]) / 2);
        }
        places
    }

    pub fn svg(&self) -> Result<String> {
        let places = self.places();
        let boxes = || self.0.iter().zip(&places);
        let width = 2 * places[0].0;
        let lowest = boxes().map(|(part, (_, y))| y + part.height()).max();
        let height = lowest.unwrap_or(0) + GAP;
        let style = TextStyle::from(FONT).pos(Pos::new(HPos::Center, VPos::Top));
        svg((width as u32, height as u32), |area| {
            for (part, &(x, y)) in boxes() {
                if let Some(parent) = part.parent {
                    let above = places[parent].0;
                    let bend = y - GAP;
                    let edge = [(above, bend - GAP), (above, bend), (x, bend), (x, y)];
                    area.draw(&PathElement::new(edge, BLACK))?;
                }
                let half = part.width() / 2;
                let corners = [(x - half, y), (x + half, y + part.height())];
                let [_, red, green, blue] = fill(part.fate).to_be_bytes();
                area.draw(&Rectangle::new(
                    corners,
                    RGBColor(red, green, blue).filled(),
                ))?;
                area.draw(&Rectangle::new(corners, BLACK))?;
                for (row, line) in (0..).zip(&part.lines) {
                    area.draw_text(line, &style, (x, y + GAP / 2 + row * LINE))?;
                }
            }
            Ok(())
        })
    }
}

fn fill(fate: Fate) -> u32 {
    [0xffffff, 0xc9ecd9, 0xf8cdc3, 0xfbe8b6][fate as usize]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::planner::Branch;

    #[test]
    fn steps_without_a_fork_share_a_box_and_text_stays_text() {
        let node = |(parent, step): (_, &str)| Node {
            branch: Branch {
                parent,
                step: step.into(),
                plans: 2,
            },
            probability: None,
            fate: Fate::Untried,
        };
        let drawing = Drawing::new(
            "a \"b\" \\N\0&lt;",
            &[(None, "<x>"), (Some(0), "y")].map(node),
        );
        assert!(
            drawing.dot().contains(r#"0 [label="a \"b\" \\N &amp;lt;""#),
            "{}",
            drawing.dot()
        );
        assert!(drawing.dot().contains(r#"1 [label="×2\n<x>\ny""#));
        let svg = drawing.svg().unwrap();
        assert!(svg.contains("&lt;x&gt;") && !svg.contains("<x>"));
    }

    #[test]
    fn no_two_boxes_of_a_large_tree_overlap() {
        let part = |index: usize| Part {
            parent: index.checked_sub(1).map(|before| before / 3),
            lines: vec!["x".repeat(index * 7 % 40); 1 + index % 4],
            fate: Fate::Untried,
        };
        let drawing = Drawing((0..1000).map(part).collect());
        let boxes = drawing.0.iter().zip(drawing.places()).collect_vec();
        for (index, (a, (ax, ay))) in boxes.iter().enumerate() {
            assert!(ax - a.width() / 2 >= 0);
            for (b, (bx, by)) in &boxes[..index] {
                let is_beside = (ax - bx).abs() > (a.width() + b.width()) / 2;
                assert!(is_beside || ay + a.height() < *by || by + b.height() < *ay);
            }
        }
    }
}

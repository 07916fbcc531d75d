//! An action tree as a graph. Steps with no fork between them share a box.

use itertools::Itertools;
use layout::backends::svg::SVGWriter;
use layout::core::base::Orientation::TopToBottom;
use layout::core::color::Color;
use layout::core::style::StyleAttr;
use layout::std_shapes::render::get_shape_size;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;

use super::printable;
use crate::report::walk::{Fate, Node};

const FONT_SIZE: usize = 12;

/// The first box is the task.
pub struct Drawing(Vec<Part>);

struct Part {
    parent: Option<usize>,
    lines: Vec<String>,
    fate: Fate,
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

    pub fn svg(&self) -> String {
        let (mut graph, mut handles, mut writer) =
            (VisualGraph::new(TopToBottom), Vec::new(), SVGWriter::new());
        for Part {
            parent,
            lines,
            fate,
        } in &self.0
        {
            let shape = ShapeKind::new_box(&lines.join("\n"));
            let look = StyleAttr::new(
                Color::fast("black"),
                1,
                Some(Color::new(fill(*fate) << 8 | 0xff)),
                4,
                FONT_SIZE,
            );
            let mut size = get_shape_size(TopToBottom, &shape, FONT_SIZE, false);
            // The library allows a whole em for each letter.
            size.x = 0.55 * size.x + 16.0;
            let handle = graph.add_node(Element::create(shape, look, TopToBottom, size));
            parent
                .iter()
                .for_each(|&parent| graph.add_edge(Arrow::simple(""), handles[parent], handle));
            handles.push(handle);
        }
        graph.do_it(false, false, false, &mut writer);
        // The library's own canvas grows with the length of the labels, so the picture is cut to its boxes.
        let corners = handles.iter().map(|&handle| graph.pos(handle).bbox(true).1);
        let (width, height) = corners.fold((0.0, 0.0), |(x, y), corner| {
            (corner.x.max(x), corner.y.max(y))
        });
        let svg = writer.finalize();
        let inner = &svg[svg.find("<svg").unwrap_or(0)..];
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}">{inner}</svg>"#
        )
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
        assert!(drawing.svg().contains("&lt;x&gt;") && !drawing.svg().contains("<x>"));
    }
}

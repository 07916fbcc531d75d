//! The shape of one forward pass: which cached tokens each row attends to.

use std::ops::Range;

use super::Tree;

/// Where one token's keys and values are kept.
pub type Slot = u32;

/// Attention reduces over blocks of this many absolute positions, wherever the tree happens to fork.
pub const BLOCK: usize = 64;

/// Rows, one a token, as runs that each hang from a node of the tree.
#[derive(Default)]
pub struct Batch {
    runs: Vec<Run>,
    slots: Vec<Slot>,
    positions: Vec<usize>,
    /// Its form on a GPU.
    staged: Option<Tree>,
}

struct Run {
    rows: Range<usize>,
    /// From the root to the run's last token.
    path: Vec<Slot>,
}

/// The keys at one block of positions, and the neighbouring rows that all attend to them.
#[derive(Debug, PartialEq)]
pub(super) struct Block<'a> {
    pub start: usize,
    pub slots: &'a [Slot],
    pub rows: Range<usize>,
}

impl Batch {
    /// Adds a row for the last token of `path`. In depth-first order, rows share the most.
    pub fn push(&mut self, path: &[Slot]) {
        let Some((&slot, above)) = path.split_last() else {
            return;
        };
        let row = self.len();
        self.staged = None;
        match self.runs.last_mut() {
            Some(run) if run.path.last() == above.last() => {
                run.path.push(slot);
                run.rows.end += 1;
            }
            _ => self.runs.push(Run {
                rows: row..row + 1,
                path: path.to_vec(),
            }),
        }
        self.slots.push(slot);
        self.positions.push(above.len());
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn positions(&self) -> &[usize] {
        &self.positions
    }

    pub(super) fn stage(&mut self, tree: Tree) {
        self.staged = Some(tree);
    }

    pub(super) fn staged(&self) -> Option<&Tree> {
        self.staged.as_ref()
    }

    /// The slots that each row attends to.
    pub(super) fn paths(&self) -> impl Iterator<Item = &[Slot]> {
        self.runs.iter().flat_map(|run| {
            run.rows
                .clone()
                .map(|row| &run.path[..=self.positions[row]])
        })
    }

    /// The work of attention for `rows`, in the order of position.
    pub(super) fn blocks(&self, rows: Range<usize>) -> Vec<Block<'_>> {
        let mut blocks: Vec<Block> = Vec::new();
        let deepest = self.positions[rows.clone()]
            .iter()
            .max()
            .map_or(0, |position| position + 1);
        for start in (0..deepest).step_by(BLOCK) {
            for run in &self.runs {
                let above = start.saturating_sub(self.positions[run.rows.start]);
                let rows = rows.start.max(run.rows.start + above)..rows.end.min(run.rows.end);
                if rows.is_empty() {
                    continue;
                }
                let slots = &run.path[start..(start + BLOCK).min(self.positions[rows.end - 1] + 1)];
                match blocks.last_mut() {
                    // In a tree, paths that end in the same slot are the same.
                    Some(last)
                        if last.rows.end == rows.start && last.slots.last() == slots.last() =>
                    {
                        last.rows.end = rows.end;
                    }
                    _ => blocks.push(Block { start, slots, rows }),
                }
            }
        }
        blocks
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_block_is_read_once_for_all_rows_beneath_it() {
        let prompt: Vec<Slot> = (0..BLOCK as Slot + 1).collect();
        let mut batch = Batch::default();
        for twig in [&[100][..], &[100, 101], &[200]] {
            batch.push(&[&prompt, twig].concat());
        }
        let expected = [
            Block {
                start: 0,
                slots: &prompt[..BLOCK],
                rows: 0..3,
            },
            Block {
                start: BLOCK,
                slots: &[prompt[BLOCK], 100, 101],
                rows: 0..2,
            },
            Block {
                start: BLOCK,
                slots: &[prompt[BLOCK], 200],
                rows: 2..3,
            },
        ];
        assert_eq!(batch.blocks(0..3), expected);
    }
}

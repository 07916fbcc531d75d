//! The matrix product for quantized weights: exact integer sums within a block, and f32 across blocks.
//!
//! A panel is a series of blocks. Each holds its codes as words of four inputs (eight, in nibbles) with the columns
//! side by side, and then every column's scale and min. Bytes are kept unsigned, as x86 wants them.

use std::hint::black_box;

use half::f16;

use super::quant::{Block, Quant};
use super::simd::{LANES, Simd};
use super::tile::{WIDEST, for_each_tile, for_each_vector};

/// Words that follow a block of activations: its scale, what a min is multiplied by, and where its sums start,
/// as one and as two halves.
const EXTRAS: usize = 4;

/// What is added to a code that is a byte. The sums start below zero by what that adds to them.
const BIAS: u8 = 128;

impl Quant {
    /// Writes one column of a panel.
    #[inline(always)]
    pub fn pack(self, blocks: &[Block], panel: &mut [u8], column: usize, width: usize) {
        for (block, to) in blocks
            .iter()
            .zip(panel.chunks_exact_mut(self.bytes() * width))
        {
            let (codes, halves) = to.split_at_mut(4 * self.words() * width);
            let quads: [u32; 8] = bytemuck::cast(block.codes);
            for (word, to) in bytemuck::cast_slice_mut(codes)
                .chunks_exact_mut(width)
                .enumerate()
            {
                to[column] = if self.nibbles {
                    quads[2 * word] | quads[2 * word + 1] << 4
                } else {
                    quads[word] ^ u32::from_ne_bytes([BIAS; 4])
                };
            }
            for (to, value) in bytemuck::cast_slice_mut(halves)
                .chunks_exact_mut(width)
                .zip([block.scale, block.min])
            {
                to[column] = f16::from_f32(value);
            }
        }
    }

    /// Appends one column of a panel as f32.
    pub fn unpack(self, panel: &[u8], column: usize, width: usize, values: &mut Vec<f32>) {
        for block in panel.chunks_exact(self.bytes() * width) {
            let (codes, halves) = block.split_at(4 * self.words() * width);
            let half = |row: usize| {
                bytemuck::cast_slice::<u8, f16>(halves)
                    .get(row * width + column)
                    .map_or(0.0, |x| x.to_f32())
            };
            let byte = |word: usize, i: usize| codes[4 * (word * width + column) + i % 4];
            let code =
                |i: usize| if self.nibbles { byte(i / 8, i) >> (i & 4) & 15 } else { byte(i / 4, i) ^ BIAS } as i8;
            values.extend((0..self.block).map(|i| half(0) * f32::from(code(i)) - half(1)));
        }
    }

    /// The words that `inputs` rounded activations take.
    pub fn activation_words(self, inputs: usize) -> usize {
        inputs / self.block * (self.block / 4 + EXTRAS)
    }
}

/// Rounds a row of activations to bytes, in blocks of `N`.
#[inline(always)]
pub fn round_row<const N: usize>(x: &[f32], words: &mut [f32]) {
    for (values, words) in x
        .as_chunks::<N>()
        .0
        .iter()
        .zip(words.chunks_exact_mut(N / 4 + EXTRAS))
    {
        let Block { codes, scale, .. } = Block::round(values);
        let half = |shift: u32| {
            let quads: [i32; 8] = bytemuck::cast(codes);
            quads
                .iter()
                .map(|quad| (quad << shift >> 24) + (quad << shift << 8 >> 24))
                .sum::<i32>()
        };
        let (halves, start) = ([half(16), half(0)], |sum: i32| -i32::from(BIAS) * sum);
        let sum = halves[0] + halves[1];
        let starts = [
            bytemuck::cast(start(sum)),
            bytemuck::cast([start(halves[0]) as i16, start(halves[1]) as i16]),
        ];
        bytemuck::cast_slice_mut(&mut words[..N / 4]).copy_from_slice(&codes[..N]);
        words[N / 4..].copy_from_slice(&[scale, -scale * sum as f32, starts[0], starts[1]]);
    }
}

/// Adds to `sums`, `(rows, width)`, the product of rounded `activations` with a panel, and fetches the next panel.
///
/// # Safety
/// The CPU runs `S`.
#[inline(always)]
pub unsafe fn multiply<S: Simd>(quant: Quant, activations: &[f32], panel: &[u8], sums: &mut [f32]) {
    let width = S::WIDTH * LANES;
    let (rows, blocks) = (sums.len() / width, panel.len() / (quant.bytes() * width));
    let stride = quant.activation_words(blocks * quant.block);
    let step = (quant.bytes() * width).div_ceil(rows.div_ceil(S::HEIGHT));
    let mut ahead = panel.as_ptr_range().end;
    for_each_tile!(S, rows, |first, ROWS| {
        let (a, c) = (
            &activations[first * stride..][..ROWS * stride],
            &mut sums[first * width..][..ROWS * width],
        );
        let tile = Tile {
            quads: quant.block / 4,
            has_min: quant.has_min,
            blocks,
            a: a.as_ptr(),
            stride,
            b: panel.as_ptr(),
            c: c.as_mut_ptr(),
            ahead,
            step,
        };
        // SAFETY: the slices have the shapes that the tile assumes.
        unsafe {
            match quant {
                Quant { nibbles: true, .. } => tile.run::<S, ROWS, true, true>(),
                Quant { narrow: true, .. } if S::HALVES => tile.run::<S, ROWS, false, true>(),
                _ => tile.run::<S, ROWS, false, false>(),
            }
        }
        ahead = ahead.wrapping_add(blocks * step);
    });
}

struct Tile {
    /// A block's groups of four inputs. As a constant, it would be unrolled and the sums spilled.
    quads: usize,
    has_min: bool,
    blocks: usize,
    a: *const f32,
    stride: usize,
    b: *const u8,
    c: *mut f32,
    ahead: *const u8,
    /// The bytes to fetch during each block.
    step: usize,
}

impl Tile {
    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "constant ranges unroll, which keeps the sums in registers"
    )]
    unsafe fn run<S: Simd, const ROWS: usize, const NIBBLES: bool, const NARROW: bool>(self) {
        let Self {
            quads,
            has_min,
            mut a,
            stride,
            mut b,
            c,
            mut ahead,
            step,
            ..
        } = self;
        let (width, halves) = (S::WIDTH * LANES, if NIBBLES { 2 } else { 1 });
        unsafe {
            for _ in 0..self.blocks {
                let end = ahead.wrapping_add(step);
                while ahead < end {
                    S::prefetch(ahead);
                    ahead = ahead.wrapping_add(64);
                }
                ahead = end;

                let mut sums = [[S::splat(0.0); WIDEST]; ROWS];
                let mut codes = [S::splat(0.0); WIDEST];
                if !NIBBLES && !S::SIGNED {
                    for row in 0..ROWS {
                        sums[row] =
                            [S::splat(*a.add(row * stride + quads + 2 + usize::from(NARROW)));
                                WIDEST];
                    }
                }
                for word in 0..quads / halves {
                    for half in 0..halves {
                        for v in 0..S::WIDTH {
                            let word = S::load(b.cast::<f32>().add(v * LANES));
                            codes[v] = if NIBBLES {
                                S::nibbles(word, half == 1)
                            } else {
                                S::bytes(word)
                            };
                        }
                        for row in 0..ROWS {
                            let quad = S::splat(*a.add(row * stride + word * halves + half));
                            for v in 0..S::WIDTH {
                                sums[row][v] = S::dot_codes::<NARROW>(quad, codes[v], sums[row][v]);
                            }
                        }
                    }
                    b = b.add(4 * width);
                }
                // Or the compiler would hold the totals in registers too, and spill them all.
                let c = black_box(c);
                for_each_vector!(S, |v| {
                    let scales = S::load_f16(b.cast::<f16>().add(v * LANES));
                    for row in 0..ROWS {
                        let (extras, c) =
                            (a.add(row * stride + quads), c.add(row * width + v * LANES));
                        let sum = S::mul(S::to_f32::<NARROW>(sums[row][v]), scales);
                        let mut total = S::fma(sum, S::splat(*extras), S::load(c));
                        if NIBBLES || has_min {
                            total = S::fma(
                                S::load_f16(b.cast::<f16>().add(width + v * LANES)),
                                S::splat(*extras.add(1)),
                                total,
                            );
                        }
                        S::store(c, total);
                    }
                });
                (a, b) = (
                    a.add(quads + EXTRAS),
                    b.add(if has_min { 4 } else { 2 } * width),
                );
            }
        }
    }
}

//! Quantized weights in one common form, decoded from GGUF's block formats or made from floats.

use candle_core::quantized::GgmlDType;
use half::f16;

/// How a matrix's weights are kept: in blocks, each weight as `scale * code - min`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quant {
    /// Codes from 0 to 15, two to a byte. Otherwise they are signed bytes.
    pub nibbles: bool,
    /// Weights a block: 16 or 32.
    pub block: usize,
    pub has_min: bool,
    /// Whether each [half](Block::round) of a block's product with rounded activations fits in 16 bits.
    pub narrow: bool,
}

pub const INT8: Quant = Quant {
    nibbles: false,
    block: 32,
    has_min: false,
    narrow: true,
};

impl Quant {
    /// The form that holds a GGUF type's codes unchanged.
    pub fn of(dtype: GgmlDType) -> Option<Self> {
        use GgmlDType::*;
        match dtype {
            Q4_0 | Q4_1 | Q4K => Some(Self {
                nibbles: true,
                has_min: true,
                ..INT8
            }),
            Q5_1 | Q5K => Some(Self {
                has_min: true,
                ..INT8
            }),
            Q6K => Some(Self { block: 16, ..INT8 }),
            Q5_0 => Some(INT8),
            Q8_0 => Some(Self {
                narrow: false,
                ..INT8
            }),
            _ => None,
        }
    }

    /// The 32-bit words that a block's codes take.
    #[inline(always)]
    pub fn words(self) -> usize {
        self.block / if self.nibbles { 8 } else { 4 }
    }

    /// A block's codes, and its scale and min in f16.
    #[inline(always)]
    pub fn bytes(self) -> usize {
        4 * self.words() + if self.has_min { 4 } else { 2 }
    }
}

#[derive(Clone, Copy)]
pub struct Block {
    pub codes: [i8; 32],
    pub scale: f32,
    pub min: f32,
}

impl Block {
    #[inline(always)]
    fn new<const N: usize>(scale: f32, min: f32, code: impl Fn(usize) -> i8) -> Self {
        let mut codes = [0; 32];
        codes[..N]
            .iter_mut()
            .enumerate()
            .for_each(|(i, to)| *to = code(i));
        Self { codes, scale, min }
    }

    /// Rounds `N` values, 32 at most, to signed bytes that are small enough for products in 16 bits, which AVX2 makes
    /// twice as fast as wider ones. Neighbouring codes form pairs, and every other pair one half of the block.
    ///
    /// - A pair's codes, and its sum, are within 128 of zero, so its product with any unsigned bytes fits.
    /// - A half's length is at most 181, so its product with another such half fits, by Cauchy-Schwarz.
    #[inline(always)]
    pub fn round<const N: usize>(values: &[f32; N]) -> Self {
        // Compared as bits, NaN is the largest, so it reaches the result instead of being rounded away.
        let reach = |&[a, b]: &[f32; 2]| {
            a.abs()
                .to_bits()
                .max(b.abs().to_bits())
                .max((a + b).abs().to_bits())
        };
        let peak = f32::from_bits(values.as_chunks().0.iter().map(reach).fold(0, u32::max)) / 127.0;
        let inverse = peak.max(f32::MIN_POSITIVE).recip();
        let mut squares = [0.0; 8];
        for values in values.as_chunks::<8>().0 {
            squares = std::array::from_fn(|i| squares[i] + (values[i] * inverse).powi(2));
        }
        let half = |i: usize| (squares[i] + squares[i + 4]) + (squares[i + 1] + squares[i + 5]);
        // Rounding lengthens a half by 2 at most.
        let excess = (half(0).max(half(2)).sqrt() / 178.9).max(1.0);
        let inverse = inverse / excess;
        Self::new::<N>(peak * excess, 0.0, |i| {
            (values[i] * inverse + super::math::ROUND).to_bits() as i8
        })
    }
}

/// Appends the blocks of some rows of a type that [`Quant::of`] knows.
#[inline(always)]
pub fn decode(dtype: GgmlDType, bytes: &[u8], blocks: &mut Vec<Block>) {
    use GgmlDType::*;
    for bytes in bytes.chunks_exact(dtype.type_size()) {
        let half = |at: usize| f16::from_le_bytes([bytes[at], bytes[at + 1]]).to_f32();
        // In the small blocks, the last 16 bytes hold 16 low nibbles and then 16 high ones.
        let tail = &bytes[bytes.len() - 16..];
        let small = |i: usize| (tail[i % 16] >> (i / 16 * 4) & 15) as i8;
        let fifth = |at: usize, i: usize| ((bytes[at + i / 8] >> (i % 8) & 1) << 4) as i8;
        match dtype {
            Q4_0 => blocks.push(Block::new::<32>(half(0), 8.0 * half(0), small)),
            Q4_1 => blocks.push(Block::new::<32>(half(0), -half(2), small)),
            Q5_0 => blocks.push(Block::new::<32>(half(0), 0.0, |i| {
                (small(i) | fifth(2, i)) - 16
            })),
            Q5_1 => blocks.push(Block::new::<32>(half(0), -half(2), |i| {
                small(i) | fifth(4, i)
            })),
            Q4K | Q5K => {
                for j in 0..8 {
                    // Eight scales and eight mins of six bits each share twelve bytes.
                    let [scale, min] = [0, 1].map(|which| match j {
                        0..4 => bytes[4 + 4 * which + j] & 63,
                        _ => bytes[8 + j] >> (4 * which) & 15 | bytes[4 * which + j] >> 6 << 4,
                    });
                    let (low, high) = (
                        &bytes[bytes.len() - 128 + j / 2 * 32..][..32],
                        &bytes[16..48],
                    );
                    let code = |i: usize| {
                        low[i] >> (j % 2 * 4) & 15 | (high[i] >> j & u8::from(dtype == Q5K)) << 4
                    };
                    blocks.push(Block::new::<32>(
                        half(0) * f32::from(scale),
                        half(2) * f32::from(min),
                        |i| code(i) as i8,
                    ));
                }
            }
            Q6K => {
                for j in 0..16 {
                    let (side, quarter) = (j / 8, j % 8 / 2);
                    let (low, high) = (
                        &bytes[side * 64 + j % 4 * 16..][..16],
                        &bytes[128 + side * 32 + j % 2 * 16..][..16],
                    );
                    let code = |i: usize| {
                        low[i] >> (quarter / 2 * 4) & 15 | (high[i] >> (quarter * 2) & 3) << 4
                    };
                    blocks.push(Block::new::<16>(
                        half(208) * f32::from(bytes[192 + j] as i8),
                        0.0,
                        |i| code(i) as i8 - 32,
                    ));
                }
            }
            _ => blocks.push(Block::new::<32>(half(0), 0.0, |i| bytes[2..34][i] as i8)),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn rounded_blocks_cannot_overflow_16_bits() {
        let mut random = ChaCha8Rng::seed_from_u64(0);
        for round in 0..20_000 {
            // From values that are all alike to a few outliers, and from tiny to huge.
            let (power, size) = (round % 12, 10_f32.powi(round % 61 - 30));
            let values = [(); 32]
                .map(|()| (random.next_u32() as i32 as f32 / i32::MAX as f32).powi(power) * size);
            let Block { codes, scale, .. } = Block::round(&values);
            assert!(
                values
                    .iter()
                    .zip(codes)
                    .all(|(value, code)| (value / scale - f32::from(code)).abs() < 0.501)
            );
            let codes = codes.map(i32::from);
            let pairs = codes.as_chunks::<2>().0;
            assert!(pairs.iter().all(|[a, b]| (a + b).abs() <= 128), "{codes:?}");
            for half in 0..2 {
                let squares: i32 = pairs
                    .iter()
                    .skip(half)
                    .step_by(2)
                    .flatten()
                    .map(|code| code * code)
                    .sum();
                assert!(squares <= i16::MAX.into(), "{codes:?}");
            }
        }
    }
}

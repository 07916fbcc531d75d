//! The one matrix-product loop, which linear layers and attention share.

use half::{bf16, f16};

use super::simd::{LANES, Simd};

/// An element type of the right-hand matrix.
pub trait Element: bytemuck::Pod + Send + Sync {
    /// Whether rows `2i` and `2i + 1` are interleaved, so that a lane holds one element of each.
    const PAIRED: bool = false;

    /// The vector at `column` of the first or `second` row of the pair of rows at `pair`.
    ///
    /// # Safety
    /// As for [`Simd`].
    unsafe fn load<S: Simd>(pair: *const Self, stride: usize, second: bool, column: usize) -> S::V;
}

impl Element for f32 {
    #[inline(always)]
    unsafe fn load<S: Simd>(pair: *const Self, stride: usize, second: bool, column: usize) -> S::V {
        unsafe { S::load(pair.add(usize::from(second) * stride + column)) }
    }
}

impl Element for f16 {
    #[inline(always)]
    unsafe fn load<S: Simd>(pair: *const Self, stride: usize, second: bool, column: usize) -> S::V {
        unsafe { S::load_f16(pair.add(usize::from(second) * stride + column)) }
    }
}

impl Element for bf16 {
    const PAIRED: bool = true;

    #[inline(always)]
    unsafe fn load<S: Simd>(pair: *const Self, _stride: usize, second: bool, column: usize) -> S::V {
        unsafe { S::unpair(S::load(pair.add(2 * column).cast()), second) }
    }
}

/// `c = a b` or `c += a b` for one panel: `S::WIDTH` vectors of columns. Strides count elements between rows.
/// Each element of `c` is summed in the order of depth, however many rows there are.
#[derive(Clone, Copy)]
pub struct Product<E> {
    pub rows: usize,
    /// Half the depth.
    pub pairs: usize,
    /// In f32, or as [`pair`](super::simd::pair)s where `S::DOT` meets `E::PAIRED`.
    pub a: *const f32,
    pub a_stride: usize,
    pub b: *const E,
    pub b_stride: usize,
    pub c: *mut f32,
    pub c_stride: usize,
    pub accumulate: bool,
}

impl<E: Element> Product<E> {
    /// With `STREAM`, as many bytes as `b` has are fetched from behind it meanwhile, so that the next product's
    /// weights arrive from memory during this one's arithmetic.
    ///
    /// # Safety
    /// The CPU runs `S`, the three matrices lie within their buffers, and nothing else uses `c`.
    #[inline(always)]
    pub unsafe fn run<S: Simd, const STREAM: bool>(mut self) {
        // Even heights: 25 rows are five tiles of five, not four of six and a slow one of one.
        let tiles = self.rows.div_ceil(S::HEIGHT);
        let pair_bytes = 2 * self.b_stride * size_of::<E>();
        let step = pair_bytes.div_ceil(tiles.max(1));
        let mut ahead = self.b.cast::<u8>().wrapping_add(self.pairs * pair_bytes);
        for left in (1..=tiles).rev() {
            let height = self.rows.div_ceil(left);
            unsafe {
                match height {
                    1 => self.tile::<S, 1, STREAM>(ahead, step),
                    2 => self.tile::<S, 2, STREAM>(ahead, step),
                    3 => self.tile::<S, 3, STREAM>(ahead, step),
                    4 => self.tile::<S, 4, STREAM>(ahead, step),
                    6 if S::HEIGHT == 6 => self.tile::<S, 6, STREAM>(ahead, step),
                    _ => self.tile::<S, 5, STREAM>(ahead, step),
                }
            }
            self.rows -= height;
            self.a = self.a.wrapping_add(height * self.a_stride);
            self.c = self.c.wrapping_add(height * self.c_stride);
            ahead = ahead.wrapping_add(self.pairs * step);
        }
    }

    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "constant ranges unroll, which keeps the sums in registers")]
    unsafe fn tile<S: Simd, const ROWS: usize, const STREAM: bool>(self, mut ahead: *const u8, step: usize) {
        const WIDEST: usize = 4;
        unsafe {
            let mut sums = [[S::splat(0.0); WIDEST]; ROWS];
            let mut b = [S::splat(0.0); WIDEST];
            if self.accumulate {
                for row in 0..ROWS {
                    for v in 0..S::WIDTH {
                        sums[row][v] = S::load(self.c.add(row * self.c_stride + v * LANES));
                    }
                }
            }
            for i in 0..self.pairs {
                let pair = self.b.add(2 * i * self.b_stride);
                if STREAM {
                    for v in 0..S::WIDTH {
                        S::prefetch(ahead.wrapping_add(v * (step / S::WIDTH)));
                    }
                    ahead = ahead.wrapping_add(step);
                }
                let dot = S::DOT && E::PAIRED;
                for half in 0..if dot { 1 } else { 2 } {
                    for v in 0..S::WIDTH {
                        b[v] = match dot {
                            true => S::load(pair.cast::<f32>().add(v * LANES)),
                            false => E::load::<S>(pair, self.b_stride, half == 1, v * LANES),
                        };
                    }
                    for row in 0..ROWS {
                        let a = S::splat(*self.a.add(row * self.a_stride + if dot { i } else { 2 * i + half }));
                        for v in 0..S::WIDTH {
                            let sum = sums[row][v];
                            sums[row][v] = if dot { S::dot(a, b[v], sum) } else { S::fma(a, b[v], sum) };
                        }
                    }
                }
            }
            for row in 0..ROWS {
                for v in 0..S::WIDTH {
                    S::store(self.c.add(row * self.c_stride + v * LANES), sums[row][v]);
                }
            }
        }
    }
}

//! The matrix product in floating point, which linear layers and attention share.

use half::{bf16, f16};

use super::simd::{LANES, Simd};

/// The most vectors across a tile, of any instruction set.
pub const WIDEST: usize = 4;

/// Splits `$rows` into tiles, and runs `$body` with each one's first row and, as a constant, its height.
/// The heights are even: 25 rows are five tiles of five, not four of six and a slow one of one.
macro_rules! for_each_tile {
    ($S:ident, $rows:expr, |$first:ident, $ROWS:ident| $body:expr) => {{
        let mut $first = 0;
        for left in (1..=$rows.div_ceil($S::HEIGHT)).rev() {
            let height = ($rows - $first).div_ceil(left);
            for_each_tile!(@ $S, height, $ROWS, $body, 1 2 3 4 5 6);
            $first += height;
        }
    }};
    (@ $S:ident, $height:ident, $ROWS:ident, $body:expr, $($n:literal)*) => {
        match $height {
            $($n if $n <= $S::HEIGHT => {
                const $ROWS: usize = $n;
                $body
            })*
            _ => unreachable!("no tile is higher"),
        }
    };
}
pub(super) use for_each_tile;

/// Writes out `$body` for each vector across a tile. A loop with a long body would stay a loop, and so keep the
/// tile's sums in memory instead of in registers.
macro_rules! for_each_vector {
    ($S:ident, |$v:ident| $body:expr) => {
        for_each_vector!(@ $S, $v, $body, 0 1 2 3)
    };
    (@ $S:ident, $v:ident, $body:expr, $($n:literal)*) => {
        $(if (0..$S::WIDTH).contains(&$n) {
            let $v = $n;
            $body
        })*
    };
}
pub(super) use for_each_vector;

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
    unsafe fn load<S: Simd>(
        pair: *const Self,
        _stride: usize,
        second: bool,
        column: usize,
    ) -> S::V {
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
    pub unsafe fn run<S: Simd, const STREAM: bool>(self) {
        let pair_bytes = 2 * self.b_stride * size_of::<E>();
        let step = pair_bytes.div_ceil(self.rows.div_ceil(S::HEIGHT));
        let mut ahead = self.b.cast::<u8>().wrapping_add(self.pairs * pair_bytes);
        for_each_tile!(S, self.rows, |first, ROWS| unsafe {
            let (a, c) = (
                self.a.add(first * self.a_stride),
                self.c.add(first * self.c_stride),
            );
            Self { a, c, ..self }.tile::<S, ROWS, STREAM>(ahead, step);
            ahead = ahead.wrapping_add(self.pairs * step);
        });
    }

    #[inline(always)]
    #[allow(
        clippy::needless_range_loop,
        reason = "constant ranges unroll, which keeps the sums in registers"
    )]
    unsafe fn tile<S: Simd, const ROWS: usize, const STREAM: bool>(
        self,
        mut ahead: *const u8,
        step: usize,
    ) {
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
                        let a = S::splat(
                            *self
                                .a
                                .add(row * self.a_stride + if dot { i } else { 2 * i + half }),
                        );
                        for v in 0..S::WIDTH {
                            let sum = sums[row][v];
                            sums[row][v] = if dot {
                                S::dot(a, b[v], sum)
                            } else {
                                S::fma(a, b[v], sum)
                            };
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

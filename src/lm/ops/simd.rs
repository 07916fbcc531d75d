//! The few vector operations that the kernels are written in, and their portable form.

use std::array::from_fn;

use half::{bf16, f16};

/// Every instruction set presents vectors of this many f32, so that they all sum in the same order.
pub const LANES: usize = 16;

/// # Safety
/// All methods need a CPU with the instruction set, and pointers to a whole vector (no alignment).
pub trait Simd {
    type V: Copy;
    /// Vectors across a tile, at most 4. A tile's sums must fit in the registers.
    const WIDTH: usize;
    /// Rows of a tile, 5 or 6.
    const HEIGHT: usize = 6;
    /// Whether bf16 weights go through [`Self::dot`].
    const DOT: bool = false;
    /// Whether [`Self::dot_codes`] keeps narrow sums as two of 16 bits, which wrap around.
    const HALVES: bool = false;
    /// Whether [`Self::bytes`] takes the bias off, for an instruction that wants signed codes.
    const SIGNED: bool = false;

    /// Runs `body` in a function that may use the instruction set.
    unsafe fn enable<R>(body: impl FnOnce() -> R) -> R;
    unsafe fn splat(x: f32) -> Self::V;
    /// `a * b + c`.
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    unsafe fn load_f16(from: *const f16) -> Self::V;
    /// The first or the second of the two bf16 in each lane, as f32.
    unsafe fn unpair(pairs: Self::V, second: bool) -> Self::V;
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V;

    /// The low or the `high` half of every byte.
    unsafe fn nibbles(bytes: Self::V, high: bool) -> Self::V;
    /// Adds to each lane of `sums` the dot product of that lane's four signed bytes in `a` and four `codes`.
    /// `NARROW` is [`Quant::narrow`](super::quant::Quant::narrow).
    unsafe fn dot_codes<const NARROW: bool>(a: Self::V, codes: Self::V, sums: Self::V) -> Self::V;
    unsafe fn to_f32<const NARROW: bool>(sums: Self::V) -> Self::V;

    /// Codes that are stored as biased bytes, as [`Self::dot_codes`] takes them.
    #[inline(always)]
    unsafe fn bytes(biased: Self::V) -> Self::V {
        biased
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self::V {
        unsafe { from.cast::<Self::V>().read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(to: *mut f32, x: Self::V) {
        unsafe { to.cast::<Self::V>().write_unaligned(x) }
    }

    /// Adds to each lane of `c` the dot product of the bf16 pairs in that lane of `a` and `b`.
    #[inline(always)]
    unsafe fn dot(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        unsafe {
            let c = Self::fma(Self::unpair(a, true), Self::unpair(b, true), c);
            Self::fma(Self::unpair(a, false), Self::unpair(b, false), c)
        }
    }

    /// Writes eight numbers from each of `rows` as the columns of an 8 x 8 square with `stride`.
    #[inline(always)]
    unsafe fn transpose(rows: [*const f16; 8], to: *mut f32, stride: usize) {
        for (column, row) in rows.into_iter().enumerate() {
            for i in 0..8 {
                unsafe { *to.add(i * stride + column) = (*row.add(i)).to_f32() };
            }
        }
    }

    /// A hint that any address may be given.
    #[inline(always)]
    fn prefetch(_address: *const u8) {}
}

/// Two activations rounded to bf16, in the bits of one f32, as [`Simd::dot`] takes them.
#[inline(always)]
pub fn pair(first: f32, second: f32) -> f32 {
    bytemuck::cast([bf16::from_f32(first), bf16::from_f32(second)])
}

pub struct Portable<const WIDTH: usize, const DOT: bool>;

impl<const WIDTH: usize, const DOT: bool> Simd for Portable<WIDTH, DOT> {
    type V = [f32; LANES];
    const WIDTH: usize = WIDTH;
    const DOT: bool = DOT;

    unsafe fn enable<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(x: f32) -> Self::V {
        [x; LANES]
    }

    #[inline(always)]
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        // Without the instruction, `mul_add` is a library call.
        from_fn(|i| {
            if cfg!(target_arch = "aarch64") {
                a[i].mul_add(b[i], c[i])
            } else {
                a[i] * b[i] + c[i]
            }
        })
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self::V {
        from_fn(|i| unsafe { *from.add(i) }.to_f32())
    }

    #[inline(always)]
    unsafe fn unpair(pairs: Self::V, second: bool) -> Self::V {
        from_fn(|i| {
            f32::from_bits(if second {
                pairs[i].to_bits() & 0xffff_0000
            } else {
                pairs[i].to_bits() << 16
            })
        })
    }

    #[inline(always)]
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] * b[i])
    }

    #[inline(always)]
    unsafe fn nibbles(bytes: Self::V, high: bool) -> Self::V {
        from_fn(|i| f32::from_bits(bytes[i].to_bits() >> if high { 4 } else { 0 } & 0x0f0f_0f0f))
    }

    #[inline(always)]
    unsafe fn dot_codes<const NARROW: bool>(a: Self::V, codes: Self::V, sums: Self::V) -> Self::V {
        let byte = |lane: f32, k: u32| (lane.to_bits() >> (8 * k)) as u8;
        let product = |i: usize, k| i32::from(byte(a[i], k) as i8) * i32::from(byte(codes[i], k));
        from_fn(|i| {
            f32::from_bits(
                (sums[i].to_bits() as i32 + (0..4).map(|k| product(i, k)).sum::<i32>()) as u32,
            )
        })
    }

    #[inline(always)]
    unsafe fn to_f32<const NARROW: bool>(sums: Self::V) -> Self::V {
        from_fn(|i| sums[i].to_bits() as i32 as f32)
    }
}

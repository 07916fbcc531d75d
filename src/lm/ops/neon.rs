//! [`Simd`] in NEON with the dot product of bytes. The trait states what makes each call safe.

use std::arch::aarch64::*;
use std::arch::asm;
use std::array::from_fn;

use half::f16;

use super::simd::Simd;

pub struct Neon;

/// Applies `change` to the bits of each quarter of a vector.
#[inline(always)]
unsafe fn bits(x: [float32x4_t; 4], change: impl Fn(uint32x4_t) -> uint32x4_t) -> [float32x4_t; 4] {
    from_fn(|i| unsafe { vreinterpretq_f32_u32(change(vreinterpretq_u32_f32(x[i]))) })
}

/// Stable Rust has no intrinsic for this instruction.
#[inline]
#[target_feature(enable = "dotprod")]
fn sdot(mut sums: float32x4_t, a: float32x4_t, b: float32x4_t) -> float32x4_t {
    // SAFETY: it touches only its three registers.
    unsafe {
        asm!("sdot {:v}.4s, {:v}.16b, {:v}.16b", inout(vreg) sums, in(vreg) a, in(vreg) b, options(pure, nomem, nostack));
    }
    sums
}

impl Simd for Neon {
    type V = [float32x4_t; 4];
    const WIDTH: usize = 1;
    // Six rows would leave no registers for widening bf16.
    const HEIGHT: usize = 5;
    const SIGNED: bool = true;

    #[target_feature(enable = "dotprod")]
    unsafe fn enable<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(x: f32) -> Self::V {
        unsafe { [vdupq_n_f32(x); 4] }
    }

    #[inline(always)]
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        from_fn(|i| unsafe { vfmaq_f32(c[i], a[i], b[i]) })
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self::V {
        from_fn(|i| unsafe { vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from.add(4 * i).cast()))) })
    }

    #[inline(always)]
    unsafe fn unpair(pairs: Self::V, second: bool) -> Self::V {
        unsafe {
            bits(pairs, |x| {
                if second {
                    vandq_u32(x, vdupq_n_u32(0xffff_0000))
                } else {
                    vshlq_n_u32(x, 16)
                }
            })
        }
    }

    #[inline(always)]
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| unsafe { vmulq_f32(a[i], b[i]) })
    }

    #[inline(always)]
    unsafe fn nibbles(bytes: Self::V, high: bool) -> Self::V {
        unsafe {
            bits(bytes, |x| {
                vandq_u32(
                    if high { vshrq_n_u32(x, 4) } else { x },
                    vdupq_n_u32(0x0f0f_0f0f),
                )
            })
        }
    }

    #[inline(always)]
    unsafe fn bytes(biased: Self::V) -> Self::V {
        unsafe { bits(biased, |x| veorq_u32(x, vdupq_n_u32(0x8080_8080))) }
    }

    #[inline(always)]
    unsafe fn dot_codes<const NARROW: bool>(a: Self::V, codes: Self::V, sums: Self::V) -> Self::V {
        // Not in a closure, which would lack the instruction and so keep the calls.
        unsafe {
            [
                sdot(sums[0], a[0], codes[0]),
                sdot(sums[1], a[1], codes[1]),
                sdot(sums[2], a[2], codes[2]),
                sdot(sums[3], a[3], codes[3]),
            ]
        }
    }

    #[inline(always)]
    unsafe fn to_f32<const NARROW: bool>(sums: Self::V) -> Self::V {
        from_fn(|i| unsafe { vcvtq_f32_s32(vreinterpretq_s32_f32(sums[i])) })
    }

    #[inline(always)]
    unsafe fn transpose(rows: [*const f16; 8], to: *mut f32, stride: usize) {
        // Three rounds of interleaving rows i and i + 4 transpose the square while it is still 16 bits wide.
        unsafe {
            let mut square: [_; 8] = from_fn(|i| vld1q_u16(rows[i].cast()));
            for _ in 0..3 {
                let before = square;
                for i in 0..4 {
                    uint16x8x2_t(square[2 * i], square[2 * i + 1]) =
                        vzipq_u16(before[i], before[i + 4]);
                }
            }
            for (i, row) in square.into_iter().enumerate() {
                vst1q_f32(
                    to.add(i * stride),
                    vcvt_f32_f16(vreinterpret_f16_u16(vget_low_u16(row))),
                );
                vst1q_f32(
                    to.add(i * stride + 4),
                    vcvt_f32_f16(vreinterpret_f16_u16(vget_high_u16(row))),
                );
            }
        }
    }

    #[inline(always)]
    fn prefetch(address: *const u8) {
        // SAFETY: every such CPU has the instruction, and it never faults.
        unsafe {
            asm!("prfm pldl2keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags))
        }
    }
}

//! [`Simd`] in AVX2 and AVX-512. The trait states what makes each call safe.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::f16;

use super::simd::Simd;

const SECOND: i32 = 0xffff_0000_u32 as i32;
const LOW_NIBBLES: i32 = 0x0f0f_0f0f;

/// Computes both halves of an AVX2 vector from the same halves of the operands, as integers.
macro_rules! both {
    (|$($operand:ident),+| $body:expr) => {
        [both!(@ 0, $($operand),+ => $body), both!(@ 1, $($operand),+ => $body)]
    };
    (@ $half:literal, $($operand:ident),+ => $body:expr) => {{
        $(let $operand = _mm256_castps_si256($operand[$half]);)+
        _mm256_castsi256_ps($body)
    }};
}

pub struct Avx2;

impl Simd for Avx2 {
    type V = [__m256; 2];
    const WIDTH: usize = 1;
    // Six rows would leave no register for widening bf16, and run at two thirds of the speed.
    const HEIGHT: usize = 5;
    const HALVES: bool = true;

    #[target_feature(enable = "avx2,fma,f16c")]
    unsafe fn enable<R>(body: impl FnOnce() -> R) -> R {
        body()
    }

    #[inline(always)]
    unsafe fn splat(x: f32) -> Self::V {
        unsafe { [_mm256_set1_ps(x); 2] }
    }

    #[inline(always)]
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        unsafe {
            [
                _mm256_fmadd_ps(a[0], b[0], c[0]),
                _mm256_fmadd_ps(a[1], b[1], c[1]),
            ]
        }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self::V {
        unsafe { [eight(from), eight(from.add(8))] }
    }

    #[inline(always)]
    unsafe fn unpair(pairs: Self::V, second: bool) -> Self::V {
        unsafe {
            both!(|pairs| if second {
                _mm256_and_si256(pairs, _mm256_set1_epi32(SECOND))
            } else {
                _mm256_slli_epi32(pairs, 16)
            })
        }
    }

    #[inline(always)]
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V {
        unsafe { [_mm256_mul_ps(a[0], b[0]), _mm256_mul_ps(a[1], b[1])] }
    }

    #[inline(always)]
    unsafe fn nibbles(bytes: Self::V, high: bool) -> Self::V {
        unsafe {
            both!(|bytes| _mm256_and_si256(
                if high {
                    _mm256_srli_epi32(bytes, 4)
                } else {
                    bytes
                },
                _mm256_set1_epi32(LOW_NIBBLES)
            ))
        }
    }

    #[inline(always)]
    unsafe fn dot_codes<const NARROW: bool>(a: Self::V, codes: Self::V, sums: Self::V) -> Self::V {
        unsafe {
            both!(|a, codes, sums| match _mm256_maddubs_epi16(codes, a) {
                pairs if NARROW => _mm256_add_epi16(sums, pairs),
                pairs => _mm256_add_epi32(sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))),
            })
        }
    }

    #[inline(always)]
    unsafe fn to_f32<const NARROW: bool>(sums: Self::V) -> Self::V {
        unsafe {
            both!(|sums| {
                let sums = if NARROW {
                    _mm256_madd_epi16(sums, _mm256_set1_epi16(1))
                } else {
                    sums
                };
                _mm256_castps_si256(_mm256_cvtepi32_ps(sums))
            })
        }
    }

    #[inline(always)]
    unsafe fn transpose(rows: [*const f16; 8], to: *mut f32, stride: usize) {
        // Three rounds of interleaving rows i and i + 4 transpose the square while it is still 16 bits wide.
        unsafe {
            let mut square = [_mm_setzero_si128(); 8];
            for i in 0..8 {
                square[i] = _mm_loadu_si128(rows[i].cast());
            }
            for _ in 0..3 {
                let before = square;
                for i in 0..4 {
                    square[2 * i] = _mm_unpacklo_epi16(before[i], before[i + 4]);
                    square[2 * i + 1] = _mm_unpackhi_epi16(before[i], before[i + 4]);
                }
            }
            for (i, row) in square.into_iter().enumerate() {
                _mm256_storeu_ps(to.add(i * stride), _mm256_cvtph_ps(row));
            }
        }
    }

    #[inline(always)]
    fn prefetch(address: *const u8) {
        // SAFETY: every x86-64 CPU has the instruction, and it never faults.
        unsafe { _mm_prefetch(address.cast(), _MM_HINT_T1) }
    }
}

#[inline(always)]
unsafe fn eight(from: *const f16) -> __m256 {
    unsafe { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }
}

pub struct Avx512<const BF16: bool>;

impl<const BF16: bool> Simd for Avx512<BF16> {
    type V = __m512;
    const WIDTH: usize = 4;
    const DOT: bool = BF16;

    unsafe fn enable<R>(body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512vnni,avx512bf16")]
        fn with_bf16<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[target_feature(enable = "avx512f,avx512vnni")]
        fn without<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        unsafe { if BF16 { with_bf16(body) } else { without(body) } }
    }

    #[inline(always)]
    unsafe fn splat(x: f32) -> Self::V {
        unsafe { _mm512_set1_ps(x) }
    }

    #[inline(always)]
    unsafe fn fma(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        unsafe { _mm512_fmadd_ps(a, b, c) }
    }

    #[inline(always)]
    unsafe fn load_f16(from: *const f16) -> Self::V {
        unsafe { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
    }

    #[inline(always)]
    unsafe fn unpair(pairs: Self::V, second: bool) -> Self::V {
        unsafe {
            let bits = _mm512_castps_si512(pairs);
            let bits = if second {
                _mm512_and_si512(bits, _mm512_set1_epi32(SECOND))
            } else {
                _mm512_slli_epi32(bits, 16)
            };
            _mm512_castsi512_ps(bits)
        }
    }

    #[inline(always)]
    unsafe fn mul(a: Self::V, b: Self::V) -> Self::V {
        unsafe { _mm512_mul_ps(a, b) }
    }

    #[inline(always)]
    unsafe fn nibbles(bytes: Self::V, high: bool) -> Self::V {
        unsafe {
            let bits = _mm512_castps_si512(bytes);
            let bits = if high {
                _mm512_srli_epi32(bits, 4)
            } else {
                bits
            };
            _mm512_castsi512_ps(_mm512_and_si512(bits, _mm512_set1_epi32(LOW_NIBBLES)))
        }
    }

    #[inline(always)]
    unsafe fn dot_codes<const NARROW: bool>(a: Self::V, codes: Self::V, sums: Self::V) -> Self::V {
        unsafe {
            let (a, codes, sums) = (
                _mm512_castps_si512(a),
                _mm512_castps_si512(codes),
                _mm512_castps_si512(sums),
            );
            _mm512_castsi512_ps(_mm512_dpbusd_epi32(sums, codes, a))
        }
    }

    #[inline(always)]
    unsafe fn to_f32<const NARROW: bool>(sums: Self::V) -> Self::V {
        unsafe { _mm512_cvtepi32_ps(_mm512_castps_si512(sums)) }
    }

    #[inline(always)]
    unsafe fn dot(a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        unsafe {
            _mm512_dpbf16_ps(
                c,
                transmute::<__m512, __m512bh>(b),
                transmute::<__m512, __m512bh>(a),
            )
        }
    }

    #[inline(always)]
    unsafe fn transpose(rows: [*const f16; 8], to: *mut f32, stride: usize) {
        unsafe { Avx2::transpose(rows, to, stride) }
    }

    #[inline(always)]
    fn prefetch(address: *const u8) {
        Avx2::prefetch(address)
    }
}

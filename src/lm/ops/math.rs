//! Element-wise arithmetic in loops that the compiler turns into vector code.

use super::Ops;
use super::kernel::dispatch;
use super::simd::LANES;

/// Adding this rounds a small number to a whole one, and leaves that in the lowest bits.
pub const ROUND: f32 = 12_582_912.0;

/// `e^x` to a few units in the last place, and exactly 0 below -87. The standard one is a call for each element.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    let bounded = x.clamp(-87.0, 88.0);
    let rounded = bounded * std::f32::consts::LOG2_E + ROUND;
    let n = rounded - ROUND;
    let r = bounded - n * LN_2_HIGH - n * LN_2_LOW;
    let series = [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0]
        .iter()
        .fold(1.0 / 720.0, |sum, c| sum * r + c);
    let power = f32::from_bits(rounded.to_bits().wrapping_add(127) << 23);
    if x < -87.0 { 0.0 } else { series * power }
}

/// Folds whole vectors lane by lane, then the lanes by halves, then the rest.
#[inline(always)]
pub fn reduce(
    values: &[f32],
    start: f32,
    map: impl Fn(f32) -> f32,
    join: impl Fn(f32, f32) -> f32,
) -> f32 {
    let mut lanes = [start; LANES];
    let (vectors, rest) = values.as_chunks::<LANES>();
    for vector in vectors {
        lanes = std::array::from_fn(|i| join(lanes[i], map(vector[i])));
    }
    for half in [8, 4, 2, 1] {
        for i in 0..half {
            lanes[i] = join(lanes[i], lanes[i + half]);
        }
    }
    rest.iter().map(|&value| map(value)).fold(lanes[0], join)
}

/// `e^((x - shift) * scale)` for each `x`: the weights of a softmax.
pub fn exp_shifted(ops: Ops, values: &[f32], shift: f32, scale: f32) -> Vec<f32> {
    let mut weights = values.to_vec();
    dispatch!(ops, |S| weights
        .iter_mut()
        .for_each(|x| *x = exp((*x - shift) * scale)));
    weights
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_follows_the_standard_one() {
        for x in (-8600..8700).map(|i| i as f32 / 100.0) {
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-6, "e^{x}");
        }
        assert_eq!([exp(0.0), exp(f32::NEG_INFINITY)], [1.0, 0.0]);
        assert!(exp(f32::NAN).is_nan());
    }
}

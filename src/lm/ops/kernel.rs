//! The choice of vector instructions, made at run time.

use std::fmt;

use anyhow::{Result, ensure};

/// A family of CPU kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kernel {
    /// AVX-512 with bf16 dot products, whose activations are rounded to bf16
    Avx512Bf16,
    /// AVX-512 with VNNI, in f32
    Avx512,
    /// AVX2 with FMA in f32
    Avx2,
    /// Arm's NEON in f32, with its dot product of bytes
    Neon,
    /// Whatever the compiler makes of plain loops
    Portable,
    /// Stock candle ops in f32: the slow reference
    Plain,
    /// The tiles and arithmetic of `Avx512Bf16` in plain loops, so that any machine can test them.
    #[cfg(test)]
    Emulated,
}

impl Kernel {
    /// The kernels that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        <Self as clap::ValueEnum>::value_variants().iter().copied().filter(|kernel| kernel.is_available()).collect()
    }

    fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Bf16 => Self::Avx512.is_available() && has!("avx512bf16"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => Self::Avx2.is_available() && has!("avx512f") && has!("avx512vnni"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            #[cfg(target_arch = "aarch64")]
            Self::Neon => std::arch::is_aarch64_feature_detected!("dotprod"),
            _ => !matches!(self, Self::Avx512Bf16 | Self::Avx512 | Self::Avx2 | Self::Neon),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        clap::ValueEnum::to_possible_value(self).map_or(Ok(()), |value| f.pad(value.get_name()))
    }
}

/// A kernel that this CPU is known to run. Holding one is what makes [`dispatch`] sound.
#[derive(Clone, Copy, Debug)]
pub struct Ops(Kernel);

impl Ops {
    /// The given kernel, or the fastest one.
    pub fn new(kernel: Option<Kernel>) -> Result<Self> {
        let best = Kernel::available()[0];
        let kernel = kernel.unwrap_or(best);
        ensure!(kernel.is_available(), "this CPU cannot run the {kernel} kernels; the fastest it has is {best}");
        Ok(Self(kernel))
    }

    pub fn kernel(self) -> Kernel {
        self.0
    }

    pub(in crate::lm) fn is_plain(self) -> bool {
        self.0 == Kernel::Plain
    }
}

/// Evaluates `$body` with `$S` as the [`Simd`](super::simd::Simd) type of `$ops`, compiled for its instructions.
/// Only code that is inlined into the body gets them, hence `#[inline(always)]` throughout the kernels.
macro_rules! dispatch {
    ($ops:expr, |$S:ident| $body:expr) => {{
        use $crate::lm::ops::{Kernel, kernel::dispatch, simd::Portable};
        #[cfg(target_arch = "x86_64")]
        use $crate::lm::ops::x86::{Avx2, Avx512};
        match $ops.kernel() {
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512Bf16 => dispatch!(@ Avx512<true>, $S => $body),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx512 => dispatch!(@ Avx512<false>, $S => $body),
            #[cfg(target_arch = "x86_64")]
            Kernel::Avx2 => dispatch!(@ Avx2, $S => $body),
            #[cfg(target_arch = "aarch64")]
            Kernel::Neon => dispatch!(@ $crate::lm::ops::neon::Neon, $S => $body),
            #[cfg(test)]
            Kernel::Emulated => dispatch!(@ Portable<4, true>, $S => $body),
            _ => dispatch!(@ Portable<1, false>, $S => $body),
        }
    }};
    (@ $simd:ty, $S:ident => $body:expr) => {{
        type $S = $simd;
        let body = $crate::lm::ops::kernel::once(#[inline(always)] || $body);
        // SAFETY: `Ops::new` found these instructions on this CPU.
        unsafe { <$S as $crate::lm::ops::simd::Simd>::enable(body) }
    }};
}
pub(super) use dispatch;

/// Makes a closure `FnOnce` alone. Any other kind is called through a shim that may not be inlined.
pub(super) fn once<R, F: FnOnce() -> R>(body: F) -> F {
    body
}

//! The choice of device and of vector instructions, made at run time.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail, ensure};

use super::{Check, Gpu};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The first GPU if there is one and this build has CUDA, and otherwise the CPU.
    #[default]
    Auto,
    Cpu,
    Cuda(usize),
}

impl Device {
    /// The number of the GPU that this stands for, or `None` for the CPU, which a kernel for the CPU makes the
    /// automatic choice.
    pub fn gpu(self, kernel: Option<Kernel>) -> Result<Option<usize>> {
        let suits_gpu = kernel.is_none_or(|kernel| matches!(kernel, Kernel::Plain | Kernel::Cuda));
        match self {
            Self::Auto if suits_gpu && Gpu::exists()? => Ok(Some(0)),
            Self::Auto | Self::Cpu => Ok(None),
            Self::Cuda(ordinal) if suits_gpu => Ok(Some(ordinal)),
            Self::Cuda(_) => {
                bail!("those kernels are for the CPU; leave out --kernel and TREE_PLANNER_KERNEL")
            }
        }
    }
}

impl FromStr for Device {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once(':') {
            None if text == "auto" => Ok(Self::Auto),
            None if text == "cpu" => Ok(Self::Cpu),
            None if text == "cuda" => Ok(Self::Cuda(0)),
            Some(("cuda", index)) if let Ok(index) = index.parse::<u16>() => {
                Ok(Self::Cuda(index.into()))
            }
            _ => bail!("choose auto, cpu, cuda or cuda:N"),
        }
    }
}

/// A family of kernels.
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
    /// Stock candle ops in f32, on either device: the slow reference
    Plain,
    /// The fast ones of a GPU.
    #[value(skip)]
    Cuda,
    /// The tiles and arithmetic of `Avx512Bf16` in plain loops, so that any machine can test them.
    #[cfg(test)]
    Emulated,
}

impl Kernel {
    /// The kernels that this CPU can run, fastest first.
    pub fn available() -> Vec<Self> {
        <Self as clap::ValueEnum>::value_variants()
            .iter()
            .copied()
            .filter(|kernel| kernel.is_available())
            .collect()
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
            _ => !matches!(
                self,
                Self::Avx512Bf16 | Self::Avx512 | Self::Avx2 | Self::Neon | Self::Cuda
            ),
        }
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(
            clap::ValueEnum::to_possible_value(self)
                .as_ref()
                .map_or("cuda", |value| value.get_name()),
        )
    }
}

/// A device, and kernels that it is known to run. Holding one is what makes [`dispatch`] sound.
#[derive(Clone, Copy, Debug)]
pub struct Ops {
    kernel: Kernel,
    gpu: Option<&'static Gpu>,
}

impl Ops {
    /// The given kernel on the CPU, or the fastest one.
    pub fn new(kernel: Option<Kernel>) -> Result<Self> {
        let best = Kernel::available()[0];
        let kernel = kernel.unwrap_or(best);
        ensure!(
            kernel.is_available(),
            "this CPU cannot run the {kernel} kernels; the fastest it has is {best}"
        );
        Ok(Self { kernel, gpu: None })
    }

    /// A GPU that is there but cannot be used is an error.
    pub fn on(device: Device, kernel: Option<Kernel>) -> Result<Self> {
        let Some(ordinal) = device.gpu(kernel)? else {
            return Self::new(kernel);
        };
        Ok(Self {
            kernel: kernel.unwrap_or(Kernel::Cuda),
            gpu: Some(Gpu::open(ordinal)?),
        })
    }

    #[cfg(test)]
    pub(in crate::lm) fn emulated_gpu() -> Self {
        Self {
            kernel: Kernel::Cuda,
            gpu: Some(Gpu::emulated()),
        }
    }

    pub fn kernel(self) -> Kernel {
        self.kernel
    }

    /// An error unless the kernels have passed all these checks.
    pub fn trust(self, checks: &[Check]) -> Result<()> {
        let Some(wrong) = checks.iter().find(|check| !check.ok) else {
            return Ok(());
        };
        bail!(
            "the {} kernels give wrong results here ({}); {}",
            self.kernel,
            wrong.operation,
            self.advice()
        )
    }

    /// What to do if the kernels fail their check.
    pub(super) fn advice(self) -> &'static str {
        match self.gpu {
            Some(_) => {
                "build again for this card, with its CUDA_COMPUTE_CAP, or use --kernel plain or --device cpu"
            }
            None => "choose others with --kernel",
        }
    }

    /// `cpu`, or the GPU's number and name.
    pub fn device_name(self) -> &'static str {
        self.gpu.map_or("cpu", |gpu| &gpu.name)
    }

    /// The memory that is free on the GPU, if that is the device.
    pub fn free_device_bytes(self) -> Result<Option<usize>> {
        self.gpu.map(Gpu::free_bytes).transpose()
    }

    pub(in crate::lm) fn device(self) -> &'static candle_core::Device {
        self.gpu
            .map_or(&candle_core::Device::Cpu, |gpu| &gpu.device)
    }

    /// The GPU, if its fast kernels are the ones in use.
    pub(in crate::lm) fn gpu(self) -> Option<&'static Gpu> {
        self.gpu.filter(|_| !self.is_plain())
    }

    pub(in crate::lm) fn is_plain(self) -> bool {
        self.kernel == Kernel::Plain
    }

    /// Of one pass. On a CPU, enough to hide the reading of the weights and few enough to keep the activations in cache.
    pub(in crate::lm) fn max_rows(self) -> usize {
        if self.gpu().is_some() { 2048 } else { 240 }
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

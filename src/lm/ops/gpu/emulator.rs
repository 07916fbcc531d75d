//! A driver for the tests, which runs the kernels' own source on the CPU through `kernels/emulation.h`.

use std::ffi::CString;
use std::process::Command;
use std::sync::{LazyLock, Mutex};

use anyhow::{Result, bail, ensure};
use candle_core::{CpuStorage, DType, Device, Storage, Tensor};

use super::{Args, Driver, Gpu, Graph};

/// The handle of the compiled kernels.
static LIBRARY: LazyLock<usize> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let (source, library) = (
        concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/all.cu"),
        folder.path().join("kernels.so"),
    );
    let flags = "-x c++ -std=c++17 -O2 -fno-strict-aliasing -shared -fPIC -Wall -Werror -Wno-unknown-pragmas";
    let compiled = Command::new("c++")
        .args(flags.split(' '))
        .arg(source)
        .arg("-o")
        .arg(&library)
        .status();
    assert!(compiled.expect("this test needs a C++ compiler").success());
    let path = CString::new(library.to_str().unwrap()).unwrap();
    // SAFETY: the library is the one just built.
    unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) as usize }
});

/// Holds the work so far while a graph is recorded.
#[derive(Default)]
struct Emulator(Mutex<Option<Vec<Graph>>>);

impl Gpu {
    pub fn emulated() -> &'static Self {
        Box::leak(Box::new(Self {
            name: "emulated".into(),
            device: Device::Cpu,
            multiprocessors: 16,
            driver: Box::<Emulator>::default(),
        }))
    }
}

impl Emulator {
    fn submit(&self, work: Graph) -> Result<()> {
        match &mut *self.0.lock().unwrap() {
            Some(recording) => recording.push(work),
            None => work()?,
        }
        Ok(())
    }
}

impl Driver for Emulator {
    fn address(&self, storage: &Storage) -> Result<u64> {
        Ok(match storage {
            Storage::Cpu(CpuStorage::F32(elements)) => elements.as_ptr() as u64,
            Storage::Cpu(CpuStorage::F16(elements)) => elements.as_ptr() as u64,
            Storage::Cpu(CpuStorage::BF16(elements)) => elements.as_ptr() as u64,
            Storage::Cpu(CpuStorage::U32(elements)) => elements.as_ptr() as u64,
            _ => bail!("no kernel takes a tensor of this type"),
        })
    }

    unsafe fn launch(
        &self,
        kernel: &str,
        grid: [u32; 3],
        threads: u32,
        &args: &Args,
    ) -> Result<()> {
        ensure!(
            grid.iter().all(|&size| size > 0) && grid[1].max(grid[2]) < 1 << 16,
            "CUDA refuses the grid {grid:?}"
        );
        let name = CString::new(kernel)?;
        // SAFETY: every kernel is exported with this signature.
        let kernel: Option<extern "C" fn(&[u32; 3], u32, &Args)> =
            unsafe { std::mem::transmute(libc::dlsym(*LIBRARY as *mut _, name.as_ptr())) };
        let Some(kernel) = kernel else {
            bail!("there is no kernel {name:?}")
        };
        self.submit(Box::new(move || {
            kernel(&grid, threads, &args);
            Ok(())
        }))
    }

    fn multiply(&self, x: &Tensor, weights: &Tensor, out: &Tensor, add: bool) -> Result<()> {
        ensure!(
            x.dtype() == weights.dtype(),
            "cuBLAS takes both factors in one type"
        );
        let (x, weights, out) = (x.clone(), weights.clone(), out.clone());
        self.submit(Box::new(move || {
            let product = x
                .to_dtype(DType::F32)?
                .matmul(&weights.to_dtype(DType::F32)?.t()?)?;
            Ok(out.slice_set(&if add { (&out + product)? } else { product }, 0, 0)?)
        }))
    }

    fn record(&self, work: &mut dyn FnMut() -> Result<()>) -> Result<Graph> {
        *self.0.lock().unwrap() = Some(Vec::new());
        let (worked, recorded) = (work(), self.0.lock().unwrap().take().unwrap_or_default());
        worked.map(|()| Box::new(move || recorded.iter().try_for_each(|work| work())) as Graph)
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(4 << 30)
    }
}

//! With the feature `cuda`, compiles the kernels to PTX, which the driver turns into code for any card from Ampere on.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=kernels");
    if env::var_os("CARGO_FEATURE_CUDA").is_some() {
        let out = Path::new(&env::var_os("OUT_DIR").expect("cargo sets this")).join("kernels.ptx");
        let flags = "--ptx -O3 -std=c++17 -arch=compute_80 -lineinfo kernels/all.cu -o";
        let compiled = Command::new("nvcc")
            .args(flags.split(' '))
            .arg(out)
            .status();
        assert!(
            compiled
                .expect("the feature `cuda` needs nvcc on the path")
                .success(),
            "nvcc has failed"
        );
    }
}

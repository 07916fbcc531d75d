//! Digests and seeds.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use digest_io::IoWrapper;
use sha2::{Digest, Sha256};

/// A text's SHA-256, in hexadecimal.
pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

/// The SHA-256 of plain data as JSON.
pub fn digest(data: &impl serde::Serialize) -> String {
    sha256(&serde_json::to_string(data).expect("plain data serialises"))
}

/// The SHA-256 of some files in a row.
pub fn sha256_of_files(paths: &[PathBuf]) -> Result<String> {
    let mut hash = IoWrapper(Sha256::new());
    for path in paths {
        let copied = File::open(path).and_then(|mut file| io::copy(&mut file, &mut hash));
        copied.with_context(|| format!("cannot read {}", path.display()))?;
    }
    Ok(hex::encode(hash.0.finalize()))
}

/// A seed that depends on all of `text`, so that neighbouring ones share no random stream.
pub fn seed(text: &str) -> u64 {
    let hash = Sha256::digest(text);
    u64::from_le_bytes(std::array::from_fn(|i| hash[i]))
}

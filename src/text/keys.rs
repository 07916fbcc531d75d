//! Slips in JSON and TOML files.

use anyhow::{Result, anyhow, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Reads TOML. The library's own message has the whole line of a slip, however long that is.
pub fn from_toml<T: DeserializeOwned>(text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let (before, after) = text.split_at_checked(start).unwrap_or((text, ""));
        let line = before.split('\n').count();
        let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
        let found = after.lines().next().unwrap_or_default();
        anyhow!(
            "TOML parse error at line {line}, column {column}, at `{found:.40}`: {:.400}",
            error.message()
        )
    })
}

/// For a format that lets a file have keys of its own: refuses a key of `file` that is nearly one which it lacks.
/// `read` is what was made of the file, written out again with all the format's keys.
pub fn refuse_misspelt_keys(file: &Value, read: &Value) -> Result<()> {
    match (file, read) {
        (Value::Array(file), Value::Array(read)) => {
            for (file, read) in file.iter().zip(read) {
                refuse_misspelt_keys(file, read)?;
            }
        }
        (Value::Object(file), Value::Object(read)) => {
            for (key, value) in file {
                let mut lacking = read.keys().filter(|known| !file.contains_key(*known));
                if let Some(read) = read.get(key) {
                    refuse_misspelt_keys(value, read)?;
                } else if let Some(meant) = lacking.find(|known| is_misspelling(key, known)) {
                    bail!("unknown key `{key}`; write `{meant}`, or a name that is less like it");
                }
            }
        }
        _ => {}
    }
    Ok(())
}

/// A long word may have two slips, and a short one only one.
fn is_misspelling(written: &str, word: &str) -> bool {
    let slips = if word.len() >= 8 { 2 } else { 1 };
    strsim::osa_distance(&written.to_lowercase(), word) <= slips
}

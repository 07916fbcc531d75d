//! Reading and writing text files.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

/// Far above any prompt, house or suite, and low enough that a wrong path cannot fill the memory.
const MAX_MIB: u64 = 256;
/// How the name of a file starts until it is whole.
const UNFINISHED: &str = ".tmp";

/// Reads a UTF-8 file of at most 256 MiB, without its byte order mark.
pub fn read(path: &Path) -> Result<String> {
    read_from(
        File::open(path).with_context(|| format!("cannot read {}", path.display()))?,
        path.display(),
    )
}

/// As [`read`], from a source of that name.
pub fn read_from(source: impl Read, name: impl Display) -> Result<String> {
    let mut bytes = Vec::new();
    source
        .take((MAX_MIB << 20) + 1)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(
        bytes.len() as u64 <= MAX_MIB << 20,
        "{name} is larger than the limit of {MAX_MIB} MiB for a text file"
    );
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        anyhow!("{name} is not UTF-8 text (line {line}); save it as UTF-8")
    })?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Writes a file in place of any that is there, whose permissions it keeps. It appears whole or not at all, even if the
/// process is killed.
pub fn replace(path: &Path, text: &str) -> Result<()> {
    let written = write_whole(path, text.as_bytes(), |file| {
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        Ok(file.persist(path)?)
    });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// As [`replace`] for JSON, but a file that is there stays as it is.
pub fn create_json(path: &Path, value: &impl serde::Serialize) -> Result<()> {
    let bytes = serde_json::to_vec_pretty(value)?;
    let written = write_whole(path, &bytes, |file| Ok(file.persist_noclobber(path)?));
    let written = written.or_else(|error| if path.is_file() { Ok(()) } else { Err(error) });
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a hidden file beside `path`, which `persist` then renames.
fn write_whole(
    path: &Path,
    bytes: &[u8],
    persist: impl Fn(NamedTempFile) -> io::Result<File>,
) -> io::Result<()> {
    let mut attempts = 0;
    loop {
        let mut file = tempfile::Builder::new()
            .prefix(UNFINISHED)
            .make_in(path.with_file_name(""), |path| File::create_new(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_all()?;
        attempts += 1;
        match persist(file) {
            // Another process has taken it for a leftover.
            Err(error) if error.kind() == io::ErrorKind::NotFound && attempts < 100 => {}
            outcome => return outcome.map(drop),
        }
    }
}

/// Removes what killed writes have left in a folder of this program's own. A write that is under way starts again.
pub fn remove_unfinished(folder: &Path) {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            fs::remove_file(entry.path()).ok();
        }
    }
}

/// Makes a folder, with those above it.
pub fn create_folder(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))
}

/// Removes a file, unless it has gone already.
pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome.with_context(|| format!("cannot remove {}", path.display())),
    }
}

/// The text of the built-in `kind` of thing that has this name, or else of the file.
pub fn built_in_or_file(
    kind: &str,
    name_or_path: &str,
    built_in: &[(&str, &str)],
) -> Result<String> {
    if let Some((_, text)) = built_in.iter().find(|(name, _)| *name == name_or_path) {
        return Ok((*text).into());
    }
    let (path, names) = (
        Path::new(name_or_path),
        built_in.iter().map(|(name, _)| name).join(", "),
    );
    ensure!(
        path.exists(),
        "there is no {kind} \"{name_or_path}\"; give a file or one of {names}"
    );
    read(path)
}

/// The fields of a struct, as they would be written to a JSON file.
pub fn to_map(
    fields: &impl serde::Serialize,
) -> Result<serde_json::Map<String, serde_json::Value>> {
    // Through text, as an f32 would otherwise get all the digits of an f64.
    Ok(serde_json::from_str(&serde_json::to_string(fields)?)?)
}

/// Reads a JSON file into `T`.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read(path)?)
        .with_context(|| format!("{} is not the expected JSON", path.display()))
}

/// Whether a file that may be JSON or TOML is meant as JSON.
pub fn is_json(path: &Path, text: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json")
        || text.trim_start().starts_with('{')
}

/// Refuses a file whose `format` is none of those that are `known`.
pub fn check_format(format: &str, known: &[&str]) -> Result<()> {
    ensure!(
        known.contains(&format),
        "it has the format {format}, but this version reads {}",
        known.join(" and ")
    );
    Ok(())
}

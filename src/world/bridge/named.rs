//! The files that a command names, or that those name in turn, as imports and calls to `open` do in any language.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Link;
use super::sources::files_under;
use crate::text;

/// A larger file is a program, a checkpoint or a data set, and names no other.
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
/// Python's modules are named without it even outside Python, as in `python3 -m robot`.
const PYTHON: &str = "py";

pub struct Named {
    /// Its own name, or that of the folder by which it was found.
    pub name: String,
    /// Whether it is a module, and not data or something that the child writes.
    pub is_code: bool,
}

struct Search {
    folder: PathBuf,
    found: BTreeMap<PathBuf, Named>,
    seen: HashSet<PathBuf>,
    unread: Vec<PathBuf>,
    listings: HashMap<PathBuf, Vec<PathBuf>>,
}

/// Without the words of the command that are files, which are in the suite's digest.
pub fn find(link: &Link, folder: &Path) -> BTreeMap<PathBuf, Named> {
    let scripts = link.named_files(folder);
    let mut search = Search {
        folder: folder.into(),
        found: BTreeMap::new(),
        seen: scripts.iter().map(|script| real(script)).collect(),
        unread: scripts,
        listings: HashMap::new(),
    };
    search.follow(&link.command.join(" "), &folder.join("command"));
    while let Some(file) = search.unread.pop() {
        search.follow(&small_text(&file).unwrap_or_default(), &file);
    }
    search.found
}

impl Search {
    /// Takes in what the text of `file` names, beside that file or in the suite's folder.
    fn follow(&mut self, text: &str, file: &Path) {
        let words: HashSet<_> = tokens(text, "_-").map(OsStr::new).collect();
        let paths = paths_in(text);
        let is_code = |other: &Path| {
            let extension = other.extension();
            extension.is_some_and(|own| own == PYTHON || extension == file.extension())
        };
        let is_named_in_full = |other: &Path| paths.contains(file_name(other).as_str());
        for place in [file.with_file_name(""), self.folder.clone()] {
            for entry in entries(&place) {
                if !entry.file_stem().is_some_and(|stem| words.contains(stem)) {
                    continue;
                }
                for other in self.listing(&entry) {
                    if is_code(&other) || is_named_in_full(&other) {
                        self.add(&other, file_name(&entry), is_code(&other));
                    }
                }
            }
            for &path in &paths {
                let other = place.join(path);
                if other.is_file() {
                    self.add(&other, path.into(), is_code(&other));
                }
            }
        }
    }

    fn listing(&mut self, entry: &Path) -> Vec<PathBuf> {
        // What cannot be read cannot be imported either.
        let list = || files_under(entry, is_generated).unwrap_or_default();
        let known = self.listings.entry(entry.into());
        known.or_insert_with(list).clone()
    }

    fn add(&mut self, file: &Path, name: String, is_code: bool) {
        if self.seen.insert(real(file)) && !is_suite(file) {
            self.found.insert(file.into(), Named { name, is_code });
            self.unread.push(file.into());
        }
    }
}

/// All that may be a relative path. One with spaces has quotes around it, and one in a shell may follow `$folder/`.
fn paths_in(text: &str) -> BTreeSet<&str> {
    let quoted = text.lines().flat_map(|line| line.split(['"', '\'']));
    let paths = tokens(text, "_-./").chain(quoted);
    let relative = paths.map(|path| path.trim_start_matches("./").trim_start_matches('/'));
    relative.collect()
}

fn tokens<'a>(text: &'a str, signs: &str) -> impl Iterator<Item = &'a str> {
    text.split(|c: char| !c.is_alphanumeric() && !signs.contains(c))
}

/// A run, a cache or a Python environment, each of which has a file that says so.
fn is_generated(folder: &Path) -> bool {
    let marks = ["run.json", "CACHEDIR.TAG", "pyvenv.cfg"];
    marks.iter().any(|mark| folder.join(mark).exists())
}

/// A script's comments may name its suite, whose time-outs decide no result.
fn is_suite(file: &Path) -> bool {
    let link = small_text(file).and_then(|text| toml::from_str::<Link>(&text).ok());
    link.is_some_and(|link| !link.command.is_empty())
}

fn entries(folder: &Path) -> BTreeSet<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn small_text(file: &Path) -> Option<String> {
    let is_small = file.metadata().ok()?.len() <= MAX_SCRIPT_BYTES;
    is_small.then(|| text::read(file).ok())?
}

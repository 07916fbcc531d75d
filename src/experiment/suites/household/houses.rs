//! Finding the houses that a suite names.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;

use crate::text;
use crate::world::virtualhome::{Graph, house, house_names};

const EXTENSIONS: [&str; 2] = [".json", ".toml"];

pub(super) struct Houses {
    folders: Vec<PathBuf>,
    /// The suite's own file, which may be named after its house.
    suite: Option<PathBuf>,
}

impl Houses {
    /// Those in `scenes` or, without it, beside the suite's file and in `upstream/scenes` there.
    pub fn new(suite: Option<&Path>, scenes: Option<&Path>) -> Self {
        let folders = match (scenes, suite) {
            (Some(scenes), _) => vec![scenes.into()],
            (None, Some(suite)) => [".", "upstream/scenes"]
                .map(|folder| suite.with_file_name("").join(folder))
                .into(),
            (None, None) => Vec::new(),
        };
        let suite = suite.and_then(|path| path.canonicalize().ok());
        Self { folders, suite }
    }

    /// The first file of that name, with or without its extension, or else the built-in house.
    pub fn load(&self, name: &str) -> Result<Graph> {
        let endings = std::iter::once("").chain(EXTENSIONS);
        let paths = self.folders.iter().cartesian_product(endings);
        let mut paths = paths.map(|(folder, ending)| folder.join(format!("{name}{ending}")));
        match paths.find(|path| path.is_file() && path.canonicalize().ok() != self.suite) {
            Some(path) => Graph::load(&path),
            None if house_names().contains(&name) => house(name),
            None => bail!(
                "there is no house \"{name}\" in {}; give its folder with --scenes",
                self.folders
                    .iter()
                    .map(|folder| folder.display())
                    .join(" or ")
            ),
        }
    }
}

/// What ids call a house: `cabin.v2` for `houses/cabin.v2.toml`.
pub(super) fn short_name(name: &str) -> String {
    let name = Path::new(name)
        .file_name()
        .unwrap_or_default()
        .to_string_lossy();
    let bare = EXTENSIONS
        .iter()
        .find_map(|ending| name.strip_suffix(ending));
    text::nfc(bare.unwrap_or(&name))
}

//! Text: its files, its hashes and its words.

mod files;
mod hash;
mod keys;
mod lines;
pub(crate) mod templates;
mod words;

pub use files::{
    built_in_or_file, check_format, create_json, is_json, read, read_from, read_json, replace,
    to_map,
};
pub use files::{create_folder, remove, remove_unfinished};
pub use hash::{digest, seed, sha256, sha256_of_files};
pub use keys::{from_toml, refuse_misspelt_keys, refuse_repeated_keys};
pub use lines::{printable, printable_line, unix_lines, without_hidden_spaces};
pub use words::{nearest, nfc, plain, slug, suggestion};

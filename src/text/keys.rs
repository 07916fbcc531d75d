//! Slips in JSON and TOML files.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Result, anyhow, bail};
use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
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

/// Refuses JSON with a key twice in one object, of which a map would keep the last without a word.
pub fn refuse_repeated_keys(json: &str) -> Result<()> {
    serde_json::from_str::<UniqueKeys>(json)?;
    Ok(())
}

/// Any JSON in which no object repeats a key.
struct UniqueKeys;

impl<'de> Deserialize<'de> for UniqueKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self)
    }
}

impl<'de> Visitor<'de> for UniqueKeys {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self, A::Error> {
        let mut keys = HashSet::new();
        while let Some((key, Self)) = map.next_entry::<String, _>()? {
            if let Some(key) = keys.replace(key) {
                return Err(de::Error::custom(format!("`{key}` is given twice")));
            }
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        while let Some(Self) = items.next_element()? {}
        Ok(self)
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E>(self, _: &str) -> Result<Self, E> {
        Ok(self)
    }
}

//! What a JSON suite would lose without a word, since it may have keys of its own.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use super::Limits;
use super::by_id::{EntryFile, SuiteFile};
use crate::text;
use crate::world::virtualhome::{Graph, Setup};

/// Keys that only tell what a thing is, which a file may well do anywhere.
const LABELS: [&str; 5] = ["id", "name", "task", "description", "format"];

/// Refuses keys that are misspelt or misplaced. `suite` is what was made of `written`.
pub(super) fn refuse(written: &Value, suite: &SuiteFile) -> Result<()> {
    let mut read = json!(suite);
    for (name, graph) in &suite.graphs {
        read["graphs"][name] = graph.with_all_keys();
    }
    text::refuse_misspelt_keys(written, &read)?;

    let entry_keys = json!(EntryFile::default());
    let graph_keys = Graph::default().with_all_keys();
    let homes = [
        ("at the top of the file", &read),
        ("in an entry", &entry_keys),
        ("in a graph", &graph_keys),
        ("in an entry's `setup`", &json!(Setup::default())),
        ("in `limits`", &json!(Limits::default())),
    ];
    refuse_misplaced(written, &read, &homes)?;
    for entry in items(&written["entries"]) {
        refuse_misplaced(entry, &entry_keys, &homes)?;
        for goal in items(&entry["goals"]) {
            refuse_misplaced(goal, &Value::Null, &homes)?;
        }
    }
    for name in suite.graphs.keys() {
        refuse_misplaced(&written["graphs"][name], &graph_keys, &homes)?;
    }
    Ok(())
}

/// Refuses a key of `object` that is not among its `own` but among those of another place.
fn refuse_misplaced(object: &Value, own: &Value, homes: &[(&str, &Value)]) -> Result<()> {
    let keys = object.as_object().into_iter().flat_map(|map| map.keys());
    for key in keys.filter(|key| own.get(key).is_none() && !LABELS.contains(&key.as_str())) {
        if let Some((home, _)) = homes.iter().find(|(_, keys)| keys.get(key).is_some()) {
            bail!("`{key}` belongs {home}; move it there, or give it another name");
        }
    }
    Ok(())
}

/// Whether `import` wrote the file before there was `nodes_replaced`, so that its `nodes_added` replace nodes too.
/// It wrote every key, even an empty one, and set no state.
pub(super) fn is_older_import(written: &Value) -> bool {
    let has = |object: &Value, keys: [&str; 3]| keys.iter().all(|key| object.get(key).is_some());
    let is_as_imported = |entry: &Value| {
        has(entry, ["description", "program", "program_bound"])
            && entry["setup"]["states_added"] == json!([])
            && entry["setup"].get("nodes_replaced").is_none()
    };
    has(written, ["show_descriptions", "unscored", "graphs"])
        && items(&written["entries"]).iter().all(is_as_imported)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

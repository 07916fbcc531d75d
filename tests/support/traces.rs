//! Reads a folder of recorded traces, for the conformance test and the benchmark.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;
use tree_planner::{
    text,
    world::virtualhome::{Graph, Setup},
};

pub struct Recordings {
    folder: PathBuf,
    /// By the name that traces give them: `dev:cut_bread@1`.
    starts: HashMap<String, Graph>,
}

impl Recordings {
    pub fn open(folder: &Path) -> Self {
        let suite = |name| {
            text::read_json::<Value>(&folder.join(name)).unwrap()["entries"]
                .as_array()
                .unwrap()
                .clone()
        };
        let eai = json_lines(folder.join("eai518.jsonl.gz")).collect();
        let (mut scenes, mut starts) = (HashMap::new(), HashMap::new());
        for (source, entries) in [
            ("suite35", suite("suite35.json")),
            ("dev", suite("dev.json")),
            ("eai", eai),
        ] {
            for entry in entries {
                let path = folder.join(format!(
                    "upstream/scenes/{}.json",
                    entry["scene"].as_str().unwrap()
                ));
                let scene = scenes
                    .entry(path)
                    .or_insert_with_key(|path| Graph::load(path).unwrap());
                starts.insert(
                    format!("{source}:{}", entry["id"].as_str().unwrap()),
                    patched(scene, &entry),
                );
            }
        }
        Self {
            folder: folder.into(),
            starts,
        }
    }

    pub fn traces(&self) -> impl Iterator<Item = Value> {
        let kinds = ["gold", "mutated", "random"].into_iter();
        kinds.flat_map(|kind| json_lines(self.folder.join(format!("traces/{kind}.jsonl.gz"))))
    }

    pub fn start(&self, trace: &Value) -> Graph {
        patched(&self.starts[trace["graph"].as_str().unwrap()], trace)
    }
}

pub fn steps(trace: &Value) -> &[Value] {
    trace["steps"].as_array().unwrap()
}

fn patched(graph: &Graph, owner: &Value) -> Graph {
    graph
        .patched(
            &Option::<Setup>::deserialize(&owner["setup"])
                .unwrap()
                .unwrap_or_default(),
        )
        .unwrap()
}

fn json_lines(path: PathBuf) -> impl Iterator<Item = Value> {
    let lines = BufReader::new(GzDecoder::new(File::open(path).unwrap())).lines();
    lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap())
}

//! The Hugging Face cache, which other tools share, and downloads into it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::folder::{self, CONFIG, TOKENIZER_CONFIG, TOKENIZERS};
use super::safetensors::shard_names;

/// Told a file's name, the bytes that have arrived and its size.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// Where hub models are kept, by the rules of the `huggingface_hub` package.
pub fn cache_folder() -> PathBuf {
    let var = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let caches = || {
        var("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"))
    };
    let home = || var("HF_HOME").unwrap_or_else(|| caches().join("huggingface"));
    var("HF_HUB_CACHE")
        .or_else(|| var("HUGGINGFACE_HUB_CACHE"))
        .unwrap_or_else(|| home().join("hub"))
}

/// The ids of the repositories that the cache has any part of, sorted.
pub fn repos() -> Vec<String> {
    let names = names_in(&cache_folder());
    names
        .iter()
        .filter_map(|name| name.strip_prefix("models--"))
        .map(|name| name.replacen("--", "/", 1))
        .collect()
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .collect();
    names.sort();
    names
}

pub struct Repo<'a> {
    pub id: &'a str,
    pub revision: &'a str,
}

impl Repo<'_> {
    fn folder_in(&self, cache: &Path) -> PathBuf {
        cache.join(format!("models--{}", self.id.replace('/', "--")))
    }

    /// The revision's snapshot, if all of it is there; otherwise what is missing.
    pub fn cached(&self) -> Result<PathBuf> {
        let folder = self.folder_in(&cache_folder());
        let snapshots = folder.join("snapshots");
        let commit = match (
            fs::read_to_string(folder.join("refs").join(self.revision)),
            &names_in(&snapshots)[..],
        ) {
            (Ok(commit), _) => commit.trim().to_owned(),
            // A snapshot that was fetched by its commit has no ref.
            (_, [only]) if self.revision == "main" => only.clone(),
            _ => self.revision.into(),
        };
        let snapshot = snapshots.join(commit);
        let has = |file: &str| snapshot.join(file).exists();
        ensure!(
            snapshot.exists(),
            "{} is no folder here, nor is its revision {} in {}",
            self.id,
            self.revision,
            folder.display()
        );
        let (shards, tokenizer) = (
            shard_names(&snapshot)?,
            TOKENIZERS[usize::from(has(TOKENIZERS[1]))],
        );
        for file in [CONFIG, TOKENIZER_CONFIG, tokenizer]
            .into_iter()
            .chain(shards.iter().map(String::as_str))
        {
            ensure!(has(file), "{} is missing", snapshot.join(file).display());
        }
        Ok(snapshot)
    }

    pub fn copy_to(&self, cache: &Path) -> Result<PathBuf> {
        let from = self.cached()?;
        let (folder, commit) = (self.folder_in(cache), from.file_name().unwrap_or_default());
        let (to, files) = (folder.join("snapshots").join(commit), folder::files(&from)?);
        let copy = || -> std::io::Result<()> {
            fs::create_dir_all(&to)?;
            for file in files {
                // A copy that is cut short never gets the real name.
                let part = to.join("copy.part");
                fs::copy(&file, &part)?;
                fs::rename(part, to.join(file.file_name().unwrap_or_default()))?;
            }
            fs::create_dir_all(folder.join("refs"))?;
            fs::write(
                folder.join("refs").join(self.revision),
                commit.as_encoded_bytes(),
            )
        };
        copy().with_context(|| format!("cannot copy {} to {}", self.id, cache.display()))?;
        Ok(to)
    }

    pub fn fetch(&self, progress: Progress) -> Result<PathBuf> {
        let absent = match self.cached() {
            Ok(snapshot) => return Ok(snapshot),
            Err(absent) => absent,
        };
        let advice =
            "run `models pull --to DIR` elsewhere, carry DIR here and set HF_HUB_CACHE to it";
        let offline = env::var("HF_HUB_OFFLINE")
            .is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        ensure!(
            !offline,
            "{absent:#}, and HF_HUB_OFFLINE is set; unset it, or {advice}"
        );
        self.download(progress).with_context(|| {
            format!("{absent:#}, and the download failed; check the name and the network, set HF_TOKEN for a gated model, or {advice}")
        })
    }

    #[cfg(not(feature = "hub"))]
    fn download(&self, _: Progress) -> Result<PathBuf> {
        anyhow::bail!("this build has no `hub` feature")
    }

    #[cfg(feature = "hub")]
    fn download(&self, progress: Progress) -> Result<PathBuf> {
        use hf_hub::HFError;
        use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};

        struct Report(String, Progress);
        impl ProgressHandler for Report {
            fn on_progress(&self, event: &ProgressEvent) {
                match event {
                    ProgressEvent::Download(DownloadEvent::Progress { files }) => {
                        files.iter().for_each(|file| {
                            self.1(&self.0, file.bytes_completed, file.total_bytes)
                        });
                    }
                    ProgressEvent::Download(DownloadEvent::AggregateProgress {
                        bytes_completed,
                        total_bytes,
                        ..
                    }) => {
                        self.1(&self.0, *bytes_completed, *total_bytes);
                    }
                    _ => {}
                }
            }
        }

        let (owner, name) = hf_hub::split_id(self.id);
        let repo = hf_hub::HFClient::builder()
            .cache_dir(cache_folder())
            .build_sync()?
            .model(owner, name);
        let get = |file: &str| {
            let report = Report(format!("{name}/{file}"), progress.clone());
            repo.download_file()
                .filename(file)
                .revision(self.revision)
                .progress(report)
                .send()
        };
        let snapshot = get(CONFIG)?.with_file_name("");
        // The weights come last, so that a snapshot which has them also has these.
        for file in folder::SMALL_FILES
            .into_iter()
            .filter(|file| *file != CONFIG)
        {
            match get(file) {
                Ok(_) | Err(HFError::EntryNotFound { .. }) => {}
                Err(error) => return Err(error.into()),
            }
        }
        for shard in shard_names(&snapshot)? {
            get(&shard)?;
        }
        Ok(snapshot)
    }
}

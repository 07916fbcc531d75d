//! The Hugging Face cache, which other tools share, and downloads into it.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::checkpoint::shard_names;

/// Told a file's name, the bytes that have arrived and its size.
pub type Progress = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

const REQUIRED: [&str; 3] = ["config.json", "tokenizer.json", "tokenizer_config.json"];

/// Where hub models are kept, by the rules of the `huggingface_hub` package.
pub fn cache_folder() -> PathBuf {
    let var = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let caches = || var("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    let home = || var("HF_HOME").unwrap_or_else(|| caches().join("huggingface"));
    var("HF_HUB_CACHE").or_else(|| var("HUGGINGFACE_HUB_CACHE")).unwrap_or_else(|| home().join("hub"))
}

pub struct Repo<'a> {
    pub id: &'a str,
    pub revision: &'a str,
}

impl Repo<'_> {
    fn folder(&self) -> PathBuf {
        cache_folder().join(format!("models--{}", self.id.replace('/', "--")))
    }

    /// The revision's snapshot, if all of it is there.
    pub fn cached(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.folder().join("refs").join(self.revision));
        let snapshot = self.folder().join("snapshots").join(commit.as_deref().unwrap_or(self.revision).trim());
        let shards = shard_names(&snapshot).ok()?;
        let mut files = REQUIRED.into_iter().chain(shards.iter().map(String::as_str));
        files.all(|file| snapshot.join(file).exists()).then_some(snapshot)
    }

    pub fn fetch(&self, progress: Progress) -> Result<PathBuf> {
        if let Some(snapshot) = self.cached() {
            return Ok(snapshot);
        }
        let absent = format!("{} ({}) is not complete in {}", self.id, self.revision, self.folder().display());
        let advice = "copy its folder to this machine and give that as the model";
        let offline =
            env::var("HF_HUB_OFFLINE").is_ok_and(|value| ["1", "true", "yes", "on"].contains(&&*value.to_lowercase()));
        ensure!(!offline, "{absent} and HF_HUB_OFFLINE is set; unset it, or {advice}");
        self.download(progress).with_context(|| {
            format!("{absent} and could not be downloaded; check the name, the network and HF_TOKEN, or {advice}")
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
                        files.iter().for_each(|file| self.1(&self.0, file.bytes_completed, file.total_bytes));
                    }
                    ProgressEvent::Download(DownloadEvent::AggregateProgress {
                        bytes_completed, total_bytes, ..
                    }) => {
                        self.1(&self.0, *bytes_completed, *total_bytes);
                    }
                    _ => {}
                }
            }
        }

        let (owner, name) = hf_hub::split_id(self.id);
        let repo = hf_hub::HFClient::builder().cache_dir(cache_folder()).build_sync()?.model(owner, name);
        let get = |file: &str| {
            let report = Report(format!("{name}/{file}"), progress.clone());
            repo.download_file().filename(file).revision(self.revision).progress(report).send()
        };
        let mut snapshot = PathBuf::new();
        for file in REQUIRED {
            snapshot = get(file)?.with_file_name("");
        }
        // The weights come last, so that a snapshot which has them also has these.
        for file in ["generation_config.json", "chat_template.jinja", super::checkpoint::INDEX] {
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

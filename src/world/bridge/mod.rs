//! A world in another process, reached by JSON lines over its standard input and output.

mod child;
mod guard;
mod named;
mod protocol;
mod sources;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use protocol::{Hello, Listed, PROTOCOL, Score};

use super::transport::Rules;
use super::{Action, Environment, Failure, Menu, Schema, StepId};
use crate::text;
use child::Child;
use protocol::State;
use sources::Sources;

/// How to start a child and how long to wait for it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Link {
    /// [`PROTOCOL`], in a suite file.
    pub format: String,
    pub command: Vec<String>,
    /// Further files and folders that decide the results. `None` takes those that the command and its scripts name.
    pub files: Option<Vec<String>>,
    /// Seconds for an action.
    pub timeout: f64,
    /// Seconds for starting and for a reset.
    pub reset_timeout: f64,
    /// How many may run at once.
    pub children: usize,
    pub max_steps: usize,
}

impl Default for Link {
    fn default() -> Self {
        Self {
            format: PROTOCOL.into(),
            command: Vec::new(),
            files: None,
            timeout: 60.0,
            reset_timeout: 900.0,
            children: 1,
            max_steps: 10_000,
        }
    }
}

impl Link {
    /// The words of the command that are files.
    fn named_files(&self, folder: &Path) -> Vec<PathBuf> {
        let paths = self.command.iter().map(|word| folder.join(word));
        paths.filter(|path| path.is_file()).collect()
    }
}

/// The children of one suite. Each plays one episode after another, and one that fails is replaced.
pub struct Bridge {
    pub link: Link,
    pub hello: Hello,
    sources: Sources,
    /// How many episodes have ended.
    played: AtomicUsize,
    folder: PathBuf,
    /// A place for each child that is not in an episode, empty until one is needed.
    idle: Mutex<Vec<Option<Child>>>,
    returned: Condvar,
}

impl Bridge {
    /// Starts a first child in `folder`, and asks it for its episodes.
    pub fn open(link: Link, folder: &Path) -> Result<Self> {
        let timeouts = [link.timeout, link.reset_timeout];
        ensure!(
            timeouts
                .iter()
                .all(|seconds| (0.001..=1e6).contains(seconds)),
            "a time-out is 0.001 to 1000000 seconds"
        );
        ensure!(
            (1..=1024).contains(&link.children),
            "children must be from 1 to 1024"
        );
        let sources = Sources::find(&link, folder)?;
        // On the stream that the child shares, so that no command runs unseen.
        writeln!(io::stderr(), "Starting {:?} in {folder:?}", link.command).ok();
        let greeted = greet(&link, folder);
        sources.note_outputs(&link, folder).ok();
        let (child, hello) = greeted?;
        let idle = (1..link.children)
            .map(|_| None)
            .chain([Some(child)])
            .collect();
        Ok(Self {
            link,
            hello,
            sources,
            played: AtomicUsize::new(0),
            folder: folder.into(),
            idle: Mutex::new(idle),
            returned: Condvar::new(),
        })
    }

    /// Waits for a free child and starts an episode. If that fails, the episode is over and has an error.
    pub fn reset(&self, episode: &str, seed: u64, rules: Rules) -> Remote<'_> {
        let idle = self
            .returned
            .wait_while(self.idle(), |idle| idle.is_empty());
        let child = idle.unwrap_or_else(PoisonError::into_inner).pop().flatten();
        let (state, menu, schema) = Default::default();
        let mut remote = Remote {
            bridge: self,
            child,
            state,
            menu,
            schema,
            steps: Vec::new(),
            sent: 0,
            error: None,
        };
        let Rules { frames, load } = rules;
        let request = json!({ "type": "reset", "episode": episode, "seed": seed as u32, "frames": frames, "load": load });
        remote.exchange(request, self.link.reset_timeout, None);
        remote
    }

    /// SHA-256 of the command, of the files in it and of what the child says of itself.
    pub fn digest(&self) -> Result<String> {
        let files = text::sha256_of_files(&self.link.named_files(&self.folder))?;
        Ok(text::digest(&(&self.link.command, &self.hello, files)))
    }

    /// The SHA-256 of each of [`Link::files`].
    pub fn sources(&self) -> &BTreeMap<String, String> {
        &self.sources.digests
    }

    /// If this fails, a later run is at worst refused for a file that the child wrote.
    fn note_outputs(&self) {
        self.sources.note_outputs(&self.link, &self.folder).ok();
    }

    /// A further child, which must be what the first one was.
    fn start_another(&self) -> Result<Child> {
        let (child, hello) = greet(&self.link, &self.folder)?;
        ensure!(
            hello == self.hello && self.sources.has_same_code(&self.link, &self.folder)?,
            "the child's files or episodes have changed since the run began"
        );
        Ok(child)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Option<Child>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        // A child may write as it exits.
        self.idle().clear();
        self.note_outputs();
    }
}

fn greet(link: &Link, folder: &Path) -> Result<(Child, Hello)> {
    let mut child = Child::start(&link.command, folder)?;
    let request = json!({ "type": "hello", "protocol": PROTOCOL });
    let hello: Value = child.ask(&request, Duration::from_secs_f64(link.reset_timeout))?;
    let protocol = &hello["protocol"];
    ensure!(
        protocol == PROTOCOL,
        "the child speaks {protocol}, but this version speaks \"{PROTOCOL}\""
    );
    Ok((
        child,
        serde_json::from_value(hello)
            .context("the child's answer to \"hello\" is not as expected")?,
    ))
}

/// One episode in a child.
pub struct Remote<'a> {
    bridge: &'a Bridge,
    child: Option<Child>,
    state: State,
    menu: Menu,
    /// It has no verbs: all that can be done is on the menu.
    schema: Schema,
    /// Each successful step in words.
    steps: Vec<String>,
    sent: usize,
    error: Option<anyhow::Error>,
}

impl Remote<'_> {
    /// The last score that the child gave, and the error that ended the episode, if one did.
    pub fn finish(mut self) -> (Score, Option<anyhow::Error>) {
        (self.state.score.clone(), self.error.take())
    }

    /// `words` join the history unless the child reports a failure.
    fn exchange(&mut self, mut request: Value, seconds: f64, words: Option<String>) {
        let Bridge { link, hello, .. } = self.bridge;
        let exchange = || {
            ensure!(
                self.sent <= link.max_steps,
                "the episode is not over after max_steps, which is {}",
                link.max_steps
            );
            let mut child = self
                .child
                .take()
                .map_or_else(|| self.bridge.start_another(), Ok)?;
            request["number"] = child.asked.into();
            let state: State = child.ask(&request, Duration::from_secs_f64(seconds))?;
            let (number, answered) = (&request["number"], state.number);
            ensure!(
                number == answered,
                "the child answered request {answered} in place of {number}; send one line for each"
            );
            ensure!(
                state.milestones >= self.state.milestones,
                "the child's count of milestones has fallen"
            );
            self.menu = state
                .menu(hello)
                .context("the child's state makes no sense")?;
            self.steps.extend(words.filter(|_| state.failure.is_none()));
            (self.state, self.child, self.sent) = (state, Some(child), self.sent + 1);
            Ok(())
        };
        self.error = exchange().err();
    }
}

impl Drop for Remote<'_> {
    fn drop(&mut self) {
        // Early, in case the run is killed, and then ever more rarely, as it reads all the child's code.
        let played = self.bridge.played.fetch_add(1, Relaxed) + 1;
        if played.is_power_of_two() {
            self.bridge.note_outputs();
        }
        let (mut idle, child) = (self.bridge.idle(), self.child.take());
        // Running children are taken first.
        let place = if child.is_some() { idle.len() } else { 0 };
        idle.insert(place, child);
        self.bridge.returned.notify_one();
    }
}

impl Environment for Remote<'_> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn menu(&self) -> Option<Menu> {
        Some(self.menu.clone())
    }

    fn recall(&self, steps: &[StepId]) -> Vec<String> {
        let recalled = steps.iter().filter_map(|step| self.steps.get(step.0));
        recalled.cloned().collect()
    }

    fn observe(&self, _focus: &[Action]) -> String {
        self.menu.facts.join(" ")
    }

    fn gathers(&self, action: &Action) -> bool {
        self.menu
            .entries
            .iter()
            .any(|entry| entry.action == *action && entry.gathers)
    }

    fn step(&mut self, action: &Action) -> Result<StepId, Failure> {
        let object = action.args.first().map(|object| object.number);
        let (request, words) = match self
            .menu
            .entries
            .iter()
            .find(|entry| entry.action == *action)
        {
            _ if self.is_over() => return Err(Failure("the episode is over".into())),
            Some(entry) => (
                json!({ "type": "act", "id": action.verb, "object": object }),
                entry.text.clone(),
            ),
            None if StepId::returned_to(action).is_some() => (
                json!({ "type": "return", "step": object }),
                "walk back".into(),
            ),
            None => return Err(Failure("that is not on the menu".into())),
        };
        let clock = self
            .menu
            .situation
            .as_ref()
            .map(|situation| format!(" at frame {}", situation.clock));
        self.exchange(
            request,
            self.bridge.link.timeout,
            Some(words + &clock.unwrap_or_default()),
        );
        let failure = self
            .error
            .as_ref()
            .map(|error| format!("{error:#}"))
            .or(self.state.failure.clone());
        failure.map_or_else(
            || Ok(StepId(self.steps.len() - 1)),
            |reason| Err(Failure(reason)),
        )
    }

    fn inverse(&mut self, step: StepId) -> Option<Vec<Action>> {
        Some(vec![step.way_back()])
    }

    fn progress(&self) -> usize {
        self.state.milestones.saturating_add(self.state.discoveries)
    }

    fn milestones(&self) -> usize {
        self.state.milestones
    }

    fn is_over(&self) -> bool {
        self.state.over || self.error.is_some()
    }
}

//! Ends a child with all that it has started, as a simulator would otherwise keep its port and its GPU.
//!
//! The guard is a process of its own, so that it also acts when this one is killed. It leads the child's process group.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};

use crate::text;

/// For a simulator to shut down by itself.
pub const GRACE: Duration = Duration::from_secs(5);
/// A variable that marks a child's descendants, of which some may leave its group.
const MARK: &str = "TREE_PLANNER_CHILD";

/// A line means "now". If the input ends without one, this process has gone, and the group is interrupted first, as by
/// Ctrl-C.
const SCRIPT: &str = r#"
trap '' HUP INT TERM
read -r _ || { kill -s INT 0; sleep "$2"; }
for file in $(grep -lsxzF "$1" /proc/[0-9]*/environ); do
    pid=${file%/environ}
    kill -s KILL "${pid#/proc/}"
done
kill -s KILL 0
"#;

pub struct Guard {
    process: Child,
    mark: String,
}

impl Guard {
    pub fn start() -> Result<Self> {
        let here = (std::process::id(), std::thread::current().id());
        let mark = text::sha256(&format!("{here:?} {:?}", SystemTime::now()));
        let process = Command::new("/bin/sh")
            .args(["-c", SCRIPT, "tree-planner-guard"])
            .arg(format!("{MARK}={mark}"))
            .arg(GRACE.as_secs().to_string())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh, which guards the child")?;
        Ok(Self { process, mark })
    }

    /// Puts what the command starts under this guard.
    pub fn watch(&self, command: &mut Command) {
        command.process_group(self.process.id() as i32);
        command.env(MARK, &self.mark);
    }

    /// Kills all that it watches.
    pub fn kill(&mut self) {
        if let Some(mut input) = self.process.stdin.take() {
            writeln!(input).ok();
        }
        self.process.wait().ok();
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.kill();
    }
}

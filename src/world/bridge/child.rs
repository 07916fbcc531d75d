//! A child process that answers each line with a line, in time.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System};

const MAX_LINE_MIB: u64 = 16;
/// For a simulator to shut down by itself once its input has closed.
const GRACE: Duration = Duration::from_secs(5);

pub struct Child {
    /// How many requests it has had.
    pub asked: usize,
    process: std::process::Child,
    requests: Option<Sender<String>>,
    replies: Receiver<std::io::Result<Vec<u8>>>,
}

impl Child {
    pub fn start(command: &[String], folder: &Path) -> Result<Self> {
        let (program, arguments) = command.split_first().context("its command is empty")?;
        let process = Command::new(program)
            .args(arguments)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = process.with_context(|| format!("cannot start `{program}`"))?;
        let (mut input, output) = process
            .stdin
            .take()
            .zip(process.stdout.take())
            .context("the child has no pipes")?;
        let ((requests, inbox), (outbox, replies)) = (channel::<String>(), channel());
        // Writing can block as well as reading, so both happen where a time-out can leave them behind.
        std::thread::Builder::new()
            .name("bridge".into())
            .spawn(move || {
                let mut output = BufReader::new(output);
                for request in inbox {
                    // A child that has gone shows as the end of its output.
                    input.write_all(request.as_bytes()).ok();
                    let mut line = Vec::new();
                    outbox
                        .send(
                            (&mut output)
                                .take(MAX_LINE_MIB << 20)
                                .read_until(b'\n', &mut line)
                                .map(|_| line),
                        )
                        .ok();
                }
            })?;
        Ok(Self {
            asked: 0,
            process,
            requests: Some(requests),
            replies,
        })
    }

    /// After an error the child must not be asked again.
    pub fn ask<T: DeserializeOwned>(&mut self, request: &Value, patience: Duration) -> Result<T> {
        let kind = &request["type"];
        self.asked += 1;
        self.requests
            .as_ref()
            .map(|requests| requests.send(format!("{request}\n")));
        let line = match self.replies.recv_timeout(patience) {
            Err(RecvTimeoutError::Timeout) => {
                self.kill();
                bail!(
                    "the child gave no answer to {kind} in {patience:?}; flush its output or raise the suite's time-out"
                )
            }
            reply => reply?.context("cannot read from the child")?,
        };
        if line.is_empty() {
            bail!(
                "the child ended without an answer to {kind} ({})",
                self.stop()
            );
        }
        ensure!(
            (line.len() as u64) < MAX_LINE_MIB << 20,
            "the child sent a line past the limit of {MAX_LINE_MIB} MiB"
        );
        serde_json::from_slice(&line).with_context(|| {
            let start: String = String::from_utf8_lossy(&line)
                .trim()
                .chars()
                .take(200)
                .collect();
            format!("the child's answer to {kind} is not the expected JSON: {start:?}")
        })
    }

    /// With all that it has started, as a wrapper's simulator would otherwise keep its port and its GPU.
    fn kill(&mut self) {
        if !matches!(self.process.try_wait(), Ok(None)) {
            return;
        }
        kill_family(Pid::from_u32(self.process.id())).ok();
        self.process.kill().ok();
    }

    /// Returns how the process ended.
    fn stop(&mut self) -> String {
        self.requests = None;
        let start = Instant::now();
        while start.elapsed() < GRACE && matches!(self.process.try_wait(), Ok(None)) {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.kill();
        self.process
            .wait()
            .map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

/// Kills a process and its descendants.
fn kill_family(ancestor: Pid) -> Result<()> {
    let mut system = System::new()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::All,
        true,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let mut doomed = vec![ancestor];
    while let Some(pid) = doomed.pop() {
        let processes = system.processes().values();
        let children = processes.filter(|other| other.parent() == Some(pid));
        doomed.extend(children.map(Process::pid));
        system.process(pid).map(Process::kill);
    }
    Ok(())
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

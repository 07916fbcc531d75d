//! A child process that answers each line with a line, in time.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::guard::{GRACE, Guard};

const MAX_LINE_MIB: u64 = 16;
/// How often a silent child is checked for having ended.
const POLL: Duration = Duration::from_millis(50);

pub struct Child {
    /// How many requests it has had.
    pub asked: usize,
    process: std::process::Child,
    guard: Guard,
    requests: Option<Sender<String>>,
    replies: Receiver<std::io::Result<Vec<u8>>>,
}

impl Child {
    pub fn start(command: &[String], folder: &Path) -> Result<Self> {
        let (program, arguments) = command.split_first().context("its command is empty")?;
        let guard = Guard::start()?;
        let mut command = Command::new(program);
        guard.watch(&mut command);
        let process = command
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
            guard,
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
        let line = match self.reply(patience) {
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

    fn reply(&mut self, patience: Duration) -> Result<std::io::Result<Vec<u8>>, RecvTimeoutError> {
        let start = Instant::now();
        loop {
            let left = patience.saturating_sub(start.elapsed());
            match self.replies.recv_timeout(left.min(POLL)) {
                Err(RecvTimeoutError::Timeout) if left > POLL => {}
                reply => return reply,
            }
            // What it has started may hold its output open.
            if !self.is_running() {
                self.kill();
            }
        }
    }

    fn is_running(&mut self) -> bool {
        matches!(self.process.try_wait(), Ok(None))
    }

    fn kill(&mut self) {
        self.guard.kill();
        self.process.kill().ok();
    }

    /// Returns how the process ended.
    fn stop(&mut self) -> String {
        self.requests = None;
        let start = Instant::now();
        while start.elapsed() < GRACE && self.is_running() {
            std::thread::sleep(Duration::from_millis(2));
        }
        self.kill();
        self.process
            .wait()
            .map_or_else(|error| error.to_string(), |status| status.to_string())
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.stop();
    }
}

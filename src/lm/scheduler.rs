//! The engine thread, which gathers the requests of all open calls so that they share forward passes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use rayon::ThreadPool;

use super::passes::{Answer, Model, Request};

type Reply = Result<Answer>;

enum Message {
    Open(usize, Sender<Reply>),
    Ask(usize, Request),
    Close(usize),
    Stop,
}

/// The thread ends when this is dropped.
pub struct Scheduler {
    messages: Sender<Message>,
    calls: AtomicUsize,
    thread: Option<JoinHandle<()>>,
}

/// A series of requests in quick succession, such as the steps of sampling. The engine waits for the next request of
/// every open call before it starts a pass; otherwise callers would take turns instead of sharing.
pub struct Call<'a> {
    id: usize,
    messages: &'a Sender<Message>,
    replies: Receiver<Reply>,
}

const STOPPED: &str = "the engine thread has stopped";

impl Scheduler {
    pub fn start(model: Model, pool: Arc<ThreadPool>) -> Result<Self> {
        let (messages, inbox) = channel();
        let thread = std::thread::Builder::new()
            .name("engine".into())
            .spawn(move || serve(model, &pool, &inbox))?;
        Ok(Self {
            messages,
            calls: AtomicUsize::new(0),
            thread: Some(thread),
        })
    }

    pub fn open(&self) -> Result<Call<'_>> {
        let (id, (sender, replies)) = (self.calls.fetch_add(1, Relaxed), channel());
        self.messages
            .send(Message::Open(id, sender))
            .ok()
            .context(STOPPED)?;
        Ok(Call {
            id,
            messages: &self.messages,
            replies,
        })
    }
}

impl Drop for Scheduler {
    /// Waits until the model's memory is free, so that the next one can have it and the process does not end meanwhile.
    fn drop(&mut self) {
        self.messages.send(Message::Stop).ok();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Call<'_> {
    pub fn ask(&self, request: Request) -> Reply {
        self.messages
            .send(Message::Ask(self.id, request))
            .ok()
            .context(STOPPED)?;
        self.replies.recv().context(STOPPED)?
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        self.messages.send(Message::Close(self.id)).ok();
    }
}

fn serve(mut model: Model, pool: &ThreadPool, inbox: &Receiver<Message>) {
    let (mut callers, mut waiting) = (BTreeMap::new(), BTreeMap::new());
    loop {
        let ready = !callers.is_empty() && waiting.len() == callers.len();
        match if ready {
            inbox.try_recv().ok()
        } else {
            inbox.recv().ok()
        } {
            Some(Message::Open(id, replies)) => drop(callers.insert(id, replies)),
            Some(Message::Ask(id, request)) => drop(waiting.insert(id, request)),
            Some(Message::Close(id)) => drop(callers.remove(&id)),
            // A GPU frees memory only for a thread that it has met.
            Some(Message::Stop) => return drop(model.ops.device().synchronize()),
            None if !ready => return,
            None => {
                // The oldest calls that fit together go first. With more, they would evict each other at every step.
                let count = fitting(
                    waiting.values().map(Request::footprint),
                    model.tree.capacity(),
                );
                let (ids, requests): (Vec<_>, Vec<_>) = std::iter::from_fn(|| waiting.pop_first())
                    .take(count)
                    .unzip();
                // A GPU needs no threads, and waking one would keep it waiting.
                let replies = match model.ops.gpu() {
                    Some(_) => reply(&mut model, &requests),
                    None => pool.install(|| reply(&mut model, &requests)),
                };
                for (id, reply) in ids.iter().zip(replies) {
                    callers[id].send(reply).ok();
                }
            }
        }
    }
}

fn reply(model: &mut Model, requests: &[Request]) -> Vec<Reply> {
    let start = Instant::now();
    match model.answer(requests) {
        Ok(answers) => {
            let (time, rows) = (
                start.elapsed(),
                answers
                    .iter()
                    .map(|answer| answer.rows.max(1))
                    .sum::<usize>(),
            );
            let reply = |answer: Answer| {
                Ok(Answer {
                    time: time.mul_f64(answer.rows.max(1) as f64 / rows as f64),
                    ..answer
                })
            };
            answers.into_iter().map(reply).collect()
        }
        Err(error) => requests.iter().map(|_| Err(anyhow!("{error:#}"))).collect(),
    }
}

/// How many of the first `sizes` fit into `room`; at least one, so that work goes on.
pub fn fitting(sizes: impl Iterator<Item = usize>, room: usize) -> usize {
    let mut total = 0;
    sizes
        .take_while(|size| {
            total += size;
            total <= room
        })
        .count()
        .max(1)
}

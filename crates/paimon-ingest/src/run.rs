//! Reads a source, decodes its messages, applies them, and commits by interval and size.

use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use paimon_datafusion::Session;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use crate::decode::Decoder;
use crate::error::{BadEvent, Failure};
use crate::rejects::Rejects;
use crate::source::{Chunk, Files, Message, Source};
use crate::{Applier, Destination, Format, Report, Result};

/// Applies files of change events, one event per line.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ingest {
    format: Format,
    destination: Destination,
    files: Vec<PathBuf>,
    follows: bool,
    commit_interval: Duration,
    commit_size: usize,
    reject_file: Option<PathBuf>,
}

impl Ingest {
    /// The files are read in order, and `-` is standard input.
    pub fn new(
        format: Format,
        files: impl IntoIterator<Item = impl Into<PathBuf>>,
        destination: Destination,
    ) -> Self {
        Self {
            format,
            destination,
            files: files.into_iter().map(Into::into).collect(),
            follows: false,
            commit_interval: Duration::from_secs(10),
            commit_size: 256 << 20,
            reject_file: None,
        }
    }

    /// Goes on reading the last file as it grows, and its successor when it is rotated.
    pub fn follow(self, follows: bool) -> Self {
        Self { follows, ..self }
    }

    /// How long an event may wait for its commit to begin. The default is 10 seconds.
    pub fn commit_interval(self, commit_interval: Duration) -> Self {
        Self {
            commit_interval,
            ..self
        }
    }

    /// Commits sooner once so many bytes of events are waiting. The default is 256 MiB.
    pub fn commit_size(self, commit_size: usize) -> Self {
        Self {
            commit_size,
            ..self
        }
    }

    /// Appends bad events to this file and goes on, instead of stopping at the first.
    pub fn reject_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.reject_file = Some(path.into());
        self
    }

    /// Runs until the input ends or `stop` completes, and commits what it has read by then. At a
    /// bad event it commits those before it. `observe` is called often, and last before returning.
    pub async fn run(
        mut self,
        session: &Session,
        stop: impl Future<Output = ()>,
        mut observe: impl FnMut(&Report),
    ) -> Result<Report> {
        let mut source = Files::new(self.files.clone(), self.follows)?;
        if !source.has_position() {
            self.destination.job = None;
        }
        let applier = Applier::open(session, self.destination).await?;
        source.seek(applier.position().clone(), applier.furthest().clone());
        let rejects = self
            .reject_file
            .map(|path| Rejects::open(path, &self.files));
        let mut run = Run {
            applier,
            decoder: Decoder::new(self.format),
            rejects: rejects.transpose()?,
            report: Report::default(),
            commit_interval: self.commit_interval,
            commit_size: self.commit_size,
            waiting: None,
            place: ("".into(), 0),
        };
        let mut result = run.consume(read_ahead(source), stop, &mut observe).await;
        if result
            .as_ref()
            .err()
            .is_none_or(|error| error.is_bad_event())
        {
            result = run.commit().await.and(result);
        }
        run.applier.close().await;
        observe(run.report());
        result.map_err(|error| error.at(&run.place.0, run.place.1))?;
        Ok(run.report)
    }
}

/// `None` is the end of the source. The thread ends soon after the receiver is dropped.
fn read_ahead(mut source: impl Source + 'static) -> mpsc::Receiver<Result<Option<Chunk>>> {
    let (sender, receiver) = mpsc::channel(4);
    // Not one of Tokio's, whose shutdown would wait for a read of standard input. If the thread
    // can't start, the receiver finds the channel closed.
    let _ = std::thread::Builder::new().spawn(move || {
        loop {
            let read = source.read();
            let goes_on = matches!(read, Ok(Some(_)));
            if sender.blocking_send(read).is_err() || !goes_on {
                break;
            }
        }
    });
    receiver
}

struct Run {
    applier: Applier,
    decoder: Decoder,
    rejects: Option<Rejects>,
    report: Report,
    commit_interval: Duration,
    commit_size: usize,
    /// When the first uncommitted event came, and the bytes of all.
    waiting: Option<(Instant, usize)>,
    /// The input and line of the last message.
    place: (Arc<str>, u64),
}

impl Run {
    async fn consume(
        &mut self,
        mut chunks: mpsc::Receiver<Result<Option<Chunk>>>,
        stop: impl Future<Output = ()>,
        observe: &mut impl FnMut(&Report),
    ) -> Result<()> {
        let mut stop = pin!(stop);
        loop {
            let due = self
                .waiting
                .and_then(|(since, _)| since.checked_add(self.commit_interval));
            tokio::select! {
                biased;
                () = &mut stop => return Ok(()),
                () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => self.commit().await?,
                read = chunks.recv() => match read.unwrap_or(Err(Failure::ReaderStopped.into())) {
                    Ok(Some(chunk)) => self.take_chunk(&chunk).await?,
                    Ok(None) => return Ok(()),
                    // Standard input can't give the events before this again.
                    Err(error) => return self.commit().await.and(Err(error)),
                },
            }
            observe(self.report());
        }
    }

    async fn take_chunk(&mut self, chunk: &Chunk) -> Result<()> {
        self.place.0.clone_from(&chunk.name);
        let mut time = None;
        for message in &chunk.messages {
            self.place.1 = message.line;
            match (
                self.take_message(chunk, message, &mut time).await,
                &mut self.rejects,
            ) {
                (Ok(true), _) => self.report.applied += 1,
                (Ok(false), _) => {
                    self.applier.pass(message.mark.as_ref());
                    self.report.skipped += 1;
                    continue;
                }
                (Err(error), Some(rejects)) if error.is_bad_event() => {
                    rejects.add(chunk, message, &error)?;
                    self.applier.pass(message.mark.as_ref());
                    self.report.rejected += 1;
                }
                (Err(error), _) => return Err(error),
            }
            let (_, bytes) = self.waiting.get_or_insert_with(|| (Instant::now(), 0));
            *bytes += message.value.len();
            if *bytes >= self.commit_size {
                self.commit().await?;
            }
        }
        self.report.bytes_behind = chunk.bytes_behind;
        if let Some(millis) = time.and_then(|millis| u64::try_from(millis).ok()) {
            let now = SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap_or_default();
            self.report.lag = Some(now.saturating_sub(Duration::from_millis(millis)));
        }
        Ok(())
    }

    async fn take_message(
        &mut self,
        chunk: &Chunk,
        message: &Message,
        time: &mut Option<i64>,
    ) -> Result<bool> {
        if message.oversized {
            return Err(BadEvent::Oversized.into());
        }
        let text = |range| str::from_utf8(&chunk.bytes[range]).map_err(|_| BadEvent::NotUtf8);
        let key = message.key.clone().map(text).transpose()?;
        let Some(event) = self.decoder.decode(key, text(message.value.clone())?)? else {
            return Ok(false);
        };
        *time = event.time.or(*time);
        self.applier.apply(&event, message.mark.as_ref()).await
    }

    async fn commit(&mut self) -> Result<()> {
        self.rejects.as_mut().map(Rejects::sync).transpose()?;
        self.waiting = None;
        Box::pin(self.applier.commit()).await
    }

    fn report(&mut self) -> &Report {
        self.report.commits = self.applier.commits();
        self.report.notes = self.applier.take_notes();
        &self.report
    }
}

//! Child processes with captured output and a time limit.

use std::{
    fs::File,
    io::{self, Read, Seek},
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use crate::util::{
    error::{Result, SystemError},
    interrupt, os, temporary, text,
};

/// More than any probe or build log needs, and less than would exhaust memory.
const OUTPUT_LIMIT: u64 = 32 << 20;

pub struct Captured {
    /// `None` when it was killed: its time ran out, or it printed far too much.
    pub status: Option<ExitStatus>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Captured {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }
}

/// For a child whose output is data.
pub fn capture(command: &mut Command, limit: Duration) -> Result<Captured> {
    supervise(command, limit, Output::new(None)?, Output::new(None)?)
}

/// For a child whose output is a log: under `-v`, each line is also shown as it is written, after `label`.
pub fn capture_and_log(command: &mut Command, limit: Duration, label: &str) -> Result<Captured> {
    log_start(command, label);
    supervise(command, limit, Output::new(Some(label))?, Output::new(Some(label))?)
}

/// For a child that writes data to stdout, and its log to stderr.
pub fn capture_and_log_stderr(command: &mut Command, limit: Duration, label: &str) -> Result<Captured> {
    log_start(command, label);
    supervise(command, limit, Output::new(None)?, Output::new(Some(label))?)
}

fn log_start(command: &Command, label: &str) {
    tracing::info!("running {label} {}", text::join(command.get_args().map(text::shell_word), " "));
}

pub fn is_logging() -> bool {
    tracing::enabled!(tracing::Level::INFO)
}

fn supervise(command: &mut Command, limit: Duration, mut stdout: Output, mut stderr: Output) -> Result<Captured> {
    command.stdin(Stdio::null()).stdout(stdout.writer.try_clone()?).stderr(stderr.writer.try_clone()?);
    let mut group = os::Group::spawn(command)
        .map_err(|reason| SystemError::CannotStart { program: command.get_program().display().to_string(), reason })?;
    let started = Instant::now();
    let status = loop {
        let status = group.child.try_wait()?;
        stdout.log_new_lines(status.is_some())?;
        stderr.log_new_lines(status.is_some())?;
        if status.is_some() {
            break status;
        }
        if started.elapsed() > limit || stdout.is_flooded()? || stderr.is_flooded()? || interrupt::check().is_err() {
            // Not waited for: a process stuck inside the GPU driver may never die.
            group.kill();
            break None;
        }
        std::thread::sleep((started.elapsed() / 50).clamp(Duration::from_micros(100), Duration::from_millis(10)));
    };
    // On Windows the child gets the Ctrl-C too, and may have died of it first.
    interrupt::check()?;
    Ok(Captured { status, stdout: stdout.all()?, stderr: String::from_utf8_lossy(&stderr.all()?).into_owned() })
}

/// A file rather than a pipe: a grandchild that keeps a pipe open would outlast the time limit.
struct Output<'a> {
    log_label: Option<&'a str>,
    writer: File,
    /// Opened apart, so that reading does not move the child's position.
    reader: File,
    /// Whole lines only are logged, so that no secret is cut in two before it is masked.
    unfinished_line: Vec<u8>,
}

impl<'a> Output<'a> {
    fn new(log_label: Option<&'a str>) -> Result<Self> {
        let file = temporary::file()?;
        let reader = file.reopen()?;
        Ok(Self { log_label, writer: file.into_file(), reader, unfinished_line: Vec::new() })
    }

    fn is_flooded(&self) -> io::Result<bool> {
        Ok(self.reader.metadata()?.len() > 8 * OUTPUT_LIMIT)
    }

    fn log_new_lines(&mut self, has_ended: bool) -> io::Result<()> {
        let Some(label) = self.log_label.filter(|_| is_logging()) else { return Ok(()) };
        (&self.reader).take(OUTPUT_LIMIT).read_to_end(&mut self.unfinished_line)?;
        let after_last_line = self.unfinished_line.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        let end = if has_ended { self.unfinished_line.len() } else { after_last_line };
        let finished: Vec<_> = self.unfinished_line.drain(..end).collect();
        for line in String::from_utf8_lossy(&finished).lines() {
            tracing::info!("{label} | {line}");
        }
        Ok(())
    }

    fn all(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader.rewind()?;
        self.reader.take(OUTPUT_LIMIT).read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}

/// The standard output of a quick system tool, or `None` if it is absent or fails.
pub fn output_of(command: &mut Command) -> Option<String> {
    let captured = capture(command, Duration::from_secs(10)).ok()?;
    captured.succeeded().then(|| captured.stdout_text())
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

//! The terminal: data to stdout, progress to stderr, and no bars where there is no terminal.

use std::{
    io::{self, ErrorKind, IsTerminal, Write},
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde_json::{Value, json};

use crate::{
    model::{
        error::Result,
        progress::{Reporter, Transfer},
    },
    util::{error::SystemError, redact},
};

const SCHEMA: u32 = 1;
const DOWNLOADING: &str =
    "  {prefix:18!} {wide_bar} {decimal_bytes:>10} of {decimal_total_bytes:<10} {decimal_bytes_per_sec:>12}";
const UNPACKING: &str = "  {prefix:18!} {spinner} unpacking {decimal_total_bytes}, {elapsed}";

#[derive(Debug, Clone, Copy, Default)]
pub struct OutputOptions {
    pub json: bool,
    pub quiet: bool,
    pub verbose: bool,
    /// Every question is answered with yes.
    pub yes: bool,
}

#[derive(Default)]
pub struct Terminal {
    pub options: OutputOptions,
    hides_steps: AtomicBool,
    bars: OnceLock<MultiProgress>,
}

/// A reader that has gone away, as `head` does, is no error. Any other failure is.
pub fn require_written(result: io::Result<()>) -> Result<()> {
    match result {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(SystemError::Stdout(error).into()),
        _ => Ok(()),
    }
}

/// Writes to stdout.
pub fn print(text: &str) -> Result<()> {
    let mut stdout = io::stdout().lock();
    require_written(stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()))
}

/// The fields of `more`, after those of `object`.
pub fn merged(mut object: Value, more: Value) -> Value {
    if let (Value::Object(fields), Value::Object(more)) = (&mut object, more) {
        fields.extend(more);
    }
    object
}

impl Terminal {
    pub fn new(options: OutputOptions) -> Self {
        Self { options, ..Self::default() }
    }

    /// A command's one answer, in the form that was asked for.
    pub fn answer(&self, data: Value, text: impl FnOnce() -> String) -> Result<()> {
        if self.options.json {
            return print(&format!("{:#}\n", merged(json!({"schema": SCHEMA}), data)));
        }
        match text().trim_end() {
            "" => Ok(()),
            text => print(&format!("{text}\n")),
        }
    }

    /// Like `answer`, for text that only says that the work was done, which `-q` leaves out.
    pub fn acknowledge(&self, data: Value, text: impl FnOnce() -> String) -> Result<()> {
        self.answer(data, || if self.options.quiet { String::new() } else { text() })
    }

    /// A line on stderr, above any bars. If that cannot be written to, there is nowhere left to say so.
    pub fn remark(&self, line: &str) {
        let write = || {
            let _ = writeln!(io::stderr(), "{}", redact::text(line));
        };
        match self.bars.get() {
            Some(bars) => bars.suspend(write),
            None => write(),
        }
    }

    /// Without a terminal, the answer is no.
    pub fn confirm(&self, question: &str) -> bool {
        if !self.can_ask() {
            return self.options.yes;
        }
        self.remark(&format!("{question} [y/N]"));
        console::Term::stderr().read_char().is_ok_and(|answer| answer.eq_ignore_ascii_case(&'y'))
    }

    pub fn can_ask(&self) -> bool {
        !self.options.yes && !self.options.json && io::stdin().is_terminal() && io::stderr().is_terminal()
    }
}

impl Reporter for Terminal {
    fn step(&self, text: &str) {
        if !self.options.quiet && !self.hides_steps.load(Ordering::Relaxed) {
            self.remark(&style(text).for_stderr().dim().to_string());
        }
    }

    fn inform(&self, text: &str) {
        self.remark(text);
    }

    fn warn(&self, text: &str) {
        self.remark(&format!("{} {text}", style("warning:").for_stderr().yellow().bold()));
    }

    fn hide_steps(&self, are_hidden: bool) {
        self.hides_steps.store(are_hidden && !self.options.verbose, Ordering::Relaxed);
    }

    fn transfer(&self, name: &str, total: Option<u64>) -> Box<dyn Transfer> {
        let bars = self.bars.get_or_init(|| {
            MultiProgress::with_draw_target(if self.options.quiet {
                ProgressDrawTarget::hidden()
            } else {
                ProgressDrawTarget::stderr()
            })
        });
        let bar = bars.add(ProgressBar::new(total.unwrap_or(0)).with_prefix(name.to_string()));
        bar.set_style(bar_style(DOWNLOADING));
        Box::new(Bar { bar, total })
    }
}

fn bar_style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("a literal template is valid")
}

struct Bar {
    bar: ProgressBar,
    /// The size at which only unpacking is left.
    total: Option<u64>,
}

impl Transfer for Bar {
    fn reached(&self, bytes: u64) {
        self.bar.set_length(self.bar.length().unwrap_or(0).max(bytes));
        self.bar.set_position(bytes);
        if self.total == Some(bytes) && !self.bar.is_hidden() {
            self.bar.set_style(bar_style(UNPACKING));
            self.bar.enable_steady_tick(Duration::from_millis(150));
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

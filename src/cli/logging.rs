//! Shows cuenv's own log on stderr. Other crates' logs stay off, since nothing is known of what they would print.

use std::{io, sync::Arc};

use tracing::Level;
use tracing_subscriber::{filter::Targets, layer::SubscriberExt, util::SubscriberInitExt};

use crate::{cli::terminal::Terminal, util::text};

/// `-v` shows routes, solves, probes and what uv and compilers print; `-vv` also each request.
pub fn start(terminal: Arc<Terminal>, verbosity: u8) {
    let level = match verbosity {
        0 => return,
        1 => Level::INFO,
        _ => Level::DEBUG,
    };
    let lines = tracing_subscriber::fmt::layer()
        .without_time()
        .with_level(false)
        .with_target(false)
        .with_writer(move || LogWriter(terminal.clone()));
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("cuenv", level)).init();
}

struct LogWriter(Arc<Terminal>);

impl io::Write for LogWriter {
    /// Each event arrives whole, so no secret is cut in two before the terminal masks it.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        self.0.remark(&text::indent(&String::from_utf8_lossy(event), 2));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

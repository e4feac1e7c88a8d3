//! Ctrl-C as an ordinary error, so that unfinished work is cleaned up while unwinding.

use std::sync::atomic::{AtomicI32, Ordering};

use crate::util::{
    error::{Result, SystemError},
    os,
};

// A global, since signals are process-wide by nature.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: i32) {
    RECEIVED.store(signal, Ordering::Relaxed);
}

/// Catches the first Ctrl-C or termination; a second one ends the process at once.
pub fn install() {
    os::catch_signals(false, remember);
}

/// Catches every signal that a supervised command should get instead of us; see `take`.
pub fn install_for_forwarding() {
    os::catch_signals(true, remember);
}

/// The signal received since the last call.
pub fn take() -> Option<i32> {
    Some(RECEIVED.swap(0, Ordering::Relaxed)).filter(|signal| *signal != 0)
}

pub fn check() -> Result<()> {
    match RECEIVED.load(Ordering::Relaxed) {
        0 => Ok(()),
        _ => Err(SystemError::Interrupted),
    }
}

//! Ctrl-C as an ordinary error, so that unfinished work is cleaned up while unwinding.

use std::sync::atomic::{AtomicI32, Ordering};

use crate::error::{EXIT_INTERRUPTED, Error, Result};

// Signals are process-wide by nature, so this is the one global.
static RECEIVED: AtomicI32 = AtomicI32::new(0);

extern "C" fn remember(signal: i32) {
    RECEIVED.store(signal, Ordering::Relaxed);
}

fn handle(signal: i32, flags: i32) {
    // SAFETY: the handler only stores to an atomic, and zeroes are a valid `sigaction`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        // Under `nohup`, an ignored signal must stay ignored, also for our children.
        if action.sa_sigaction != libc::SIG_IGN {
            action.sa_sigaction = remember as *const () as usize;
            action.sa_flags = libc::SA_RESTART | flags;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// Catches the first Ctrl-C or termination; a second one ends the process at once.
pub fn install() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        handle(signal, libc::SA_RESETHAND);
    }
}

/// Catches every signal that a supervised command should get instead of us; see `take`.
pub fn install_for_forwarding() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT, libc::SIGUSR1, libc::SIGUSR2] {
        handle(signal, 0);
    }
}

/// The signal received since the last call.
pub fn take() -> Option<i32> {
    Some(RECEIVED.swap(0, Ordering::Relaxed)).filter(|signal| *signal != 0)
}

pub fn check() -> Result<()> {
    match RECEIVED.load(Ordering::Relaxed) {
        0 => Ok(()),
        _ => Err(Error::failed("interrupted", "interrupted; nothing was changed")
            .hint("run the command again: what was downloaded is kept")
            .status(EXIT_INTERRUPTED)),
    }
}

use std::process::ExitCode;

use cuenv::cli::entry;

/// What Linux gives the main thread. Windows gives it an eighth of that.
const STACK_BYTES: usize = 8 << 20;

fn main() -> ExitCode {
    let run = || entry::main(std::env::args_os().collect());
    if cfg!(windows)
        && let Ok(thread) = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(run)
    {
        return thread.join().map_or(ExitCode::FAILURE, ExitCode::from);
    }
    run().into()
}

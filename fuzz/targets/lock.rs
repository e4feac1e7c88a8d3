//! Any text as a lock. One that is read must be read again after writing.

#![no_main]

use cuenv::model::lock_format;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(lock) = lock_format::parse("cuenv.lock", text)
        && let Ok(written) = lock_format::render(&lock)
    {
        assert_eq!(lock_format::parse("cuenv.lock", &written).unwrap().requests, lock.requests);
    }
});

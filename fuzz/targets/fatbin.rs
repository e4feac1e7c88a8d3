//! Any bytes as the GPU code of a library.

#![no_main]

use std::io::Cursor;

use cuenv::util::binary::fatbin;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(code) = fatbin::parse(Cursor::new(bytes), 0..bytes.len() as u64) {
        let mut targets = code.kinds().flat_map(|kind| kind.native.iter().chain(&kind.exact).chain(&kind.ptx));
        assert!(targets.all(|sm| *sm < 1000));
    }
});

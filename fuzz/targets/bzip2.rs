//! cuenv's bzip2 decoder against the library's, without the fallback to the library that unpacking has.

#![no_main]

use std::io::{self, Read};

use bzip2::{
    Compression,
    read::{BzEncoder, MultiBzDecoder},
};
use cuenv::sources::archive::bzip2_stream::Decoder;

/// A few bytes can expand to gigabytes.
const OUTPUT_LIMIT: u64 = 4 << 20;

fn read_all(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(OUTPUT_LIMIT).read_to_end(&mut bytes).map(|_| bytes)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // As an archive. Where cuenv refuses one, unpacking asks the library, so only other bytes would be a fault.
    if let (Ok(own), Ok(expected)) = (read_all(Decoder::new(bytes)), read_all(MultiBzDecoder::new(bytes))) {
        assert!(own == expected);
    }
    // As contents, which must always come back. Checksums keep nearly all mutated archives from getting that far.
    if !bytes.is_empty() {
        let archive = read_all(BzEncoder::new(bytes, Compression::fast())).unwrap();
        assert!(read_all(Decoder::new(&archive[..])).unwrap() == bytes);
    }
});

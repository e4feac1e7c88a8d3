//! What other programs really printed, for the unit tests of the code that reads it.

use std::path::Path;

pub fn output(name: &str) -> String {
    fs_err::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/output").join(name)).unwrap()
}

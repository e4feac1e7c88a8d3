//! Tests of who counts as using a generation.

use crate::{
    env::store::{
        sample::{self, Home},
        uses::{begin, file_of, users},
    },
    util::os,
};

#[test]
fn a_process_that_only_has_the_same_id_is_no_user() {
    let home = Home::temporary();
    let generation = sample::current(&home.named(), "");
    let id = std::process::id();
    begin(&generation, Some(id));
    assert_eq!(users(&generation).unwrap(), [format!("process {id}")]);

    // As the first release recorded it.
    fs_err::write(file_of(&generation, id), "").unwrap();
    assert_eq!(users(&generation).unwrap().len(), 1);

    fs_err::write(file_of(&generation, id), (os::start_time(id).unwrap() + 1).to_string()).unwrap();
    assert!(users(&generation).unwrap().is_empty());
}

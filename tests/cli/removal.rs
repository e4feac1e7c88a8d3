//! `remove` on an environment whose records are damaged.

use serde_json::json;

use crate::{
    support::{sandbox::*, write},
    world::World,
};

#[test]
fn without_a_record_the_top_of_the_prefix_is_still_left_and_the_doubt_is_named() {
    let world = World::with_torch();
    let prefix = world.prefix("t");
    let results = write(prefix.join("results/run.txt"), "mine");
    write(prefix.with_file_name("history/1/generation.json"), "junk");
    contains(world.json("remove t --dry-run", 0)["dropped"].to_string(), &["generation 1", "cannot be read"]);
    assert_eq!(world.json("remove t", 0)["kept"], json!([prefix]));
    assert_eq!(cuenv::util::files::files_under(&prefix).unwrap(), [results]);
}

#[test]
fn without_a_record_nothing_of_cuenvs_is_left() {
    let world = World::with_torch();
    let prefix = world.prefix("t");
    std::fs::remove_file(prefix.with_file_name("history/1/generation.json")).unwrap();
    assert_eq!(world.json("remove t", 0)["kept"], json!([]));
    assert!(!prefix.parent().unwrap().exists());
}

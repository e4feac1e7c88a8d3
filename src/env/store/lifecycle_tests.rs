//! The unit tests of `lifecycle`. They stand apart because `sample`, which they need, is built on it.

use crate::{
    env::{
        by_hand::retention::prune,
        store::{
            generation::Generation,
            lifecycle::{abandon, begin, remove, switch_to},
            sample::{self, Home},
        },
    },
    model::{error::Error, errors::usage::UsageError},
    util::files,
};

fn pointer(home: &Home) -> (u32, Option<u32>) {
    home.named().pointer().unwrap().map(|pointer| (pointer.current, pointer.previous)).unwrap()
}

#[test]
fn a_generation_counts_only_once_it_is_switched_to() {
    let home = Home::temporary();
    let environment = home.named();
    let first = sample::staged(&environment, "one");
    assert!(Generation::current(&environment).unwrap().is_none());
    assert!(Generation::history(&environment).unwrap().is_empty());
    switch_to(&environment, first.number).unwrap();

    let killed = sample::staged(&environment, "two");
    assert_eq!(environment.unfinished().unwrap(), [killed.number]);
    let next = sample::staged(&environment, "three");
    assert_eq!((next.number, next.manifest_text().unwrap().as_str()), (killed.number + 1, "three"));
    assert_eq!(pointer(&home), (first.number, None));
}

#[test]
fn pruning_keeps_the_current_the_previous_and_those_in_use() {
    let home = Home::temporary();
    let environment = home.named();
    let all: Vec<_> = (0..4).map(|_| sample::current(&environment, "")).collect();
    files::replace(&all[0].uses_folder().join("another-node"), "", false).unwrap();
    prune(&environment).unwrap();
    assert_eq!(all.iter().map(Generation::has_prefix).collect::<Vec<_>>(), [true, false, true, true]);
    assert_eq!(Generation::history(&environment).unwrap().len(), 4);
}

#[test]
fn the_current_generation_cannot_be_abandoned_nor_become_its_own_previous() {
    let home = Home::temporary();
    let environment = home.named();
    sample::current(&environment, "");
    let second = sample::current(&environment, "");
    abandon(&environment, second.number).unwrap();
    switch_to(&environment, second.number).unwrap();
    assert!(second.has_prefix());
    assert_eq!(pointer(&home), (2, Some(1)));
}

#[test]
fn what_cuenv_did_not_make_is_neither_claimed_nor_removed() {
    let home = Home::temporary();
    let environment = home.named();
    let notes = environment.folder.join("notes.txt");
    files::replace(&notes, "", false).unwrap();
    assert!(matches!(begin(&environment), Err(Error::Usage(UsageError::FolderTaken(_)))));

    environment.mark().unwrap();
    let generation = sample::current(&environment, "");
    files::replace(&generation.prefix().join("weights.pt"), "", false).unwrap();
    assert_eq!(remove(&environment, &home.folders).unwrap(), [generation.prefix(), notes]);
    assert_eq!(files::entries(&generation.prefix()).unwrap(), [generation.prefix().join("weights.pt")]);
}

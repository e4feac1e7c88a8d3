//! Errors name their real cause, and the commands that they suggest can be typed.

use std::ffi::OsString;

use cuenv::{cli::parser, regex, util::files};

use crate::{
    support::{repository, sandbox::*, wait_until},
    world::World,
};

#[test]
fn a_full_disk_in_a_build_a_missing_tmpdir_and_an_interruption_are_told_as_such() {
    let world = World::with_python(&[]);
    world.write_tree("full", "open('/dev/full', 'wb', 0).write(b'x')");
    contains(world.refused("add --pip ./full", 1, "disk-full"), &["No space left", "TMPDIR"]);
    contains(world.with("TMPDIR", world.path("gone")).refused("check", 1, "io"), &["/gone", "TMPDIR"]);

    let started = world.path("started");
    world.write_tree("slow", &format!("import time; open('{}', 'w'); time.sleep(600)", started.display()));
    let adding = world.cuenv_command("add --pip ./slow").spawn().unwrap();
    wait_until(|| started.exists());
    send_signal(&adding, libc::SIGTERM);
    assert_eq!(adding.wait_with_output().unwrap().status.code(), Some(130));
}

#[test]
fn nesting_and_numbers_past_the_limits_are_refused() {
    let world = World::lab();
    let marker = format!("{}os_name == \"x\"{}", "(".repeat(100_000), ")".repeat(100_000));
    let chain = format!("os_name == \"x\"{}", " or os_name == \"y\"".repeat(10_000));
    for (entry, reason) in [
        (format!("{{pip: ['a; {marker}']}}"), "32 levels"),
        (format!("{{pip: ['./a ; {chain}']}}"), "200 comparisons"),
        (format!("'a[build_number={}]'", "9".repeat(30)), "too large"),
    ] {
        world.write("cuenv.yaml", format!("dependencies: [{entry}]"));
        contains(world.refused("lock --check", 2, "invalid-file"), &[reason]);
    }
    world.write("cuenv.yaml", "dependencies: [a]");
    for lock in ["[".repeat(200_000), "[']', ".repeat(50_000), format!("x: a; {marker}")] {
        world.write("cuenv.lock", lock);
        contains(world.refused("lock --check", 2, "invalid-lock"), &["limit"]);
    }
}

/// The words of a suggested command, with a sample value in place of each `{placeholder}`.
fn arguments_of(command: &str) -> Option<Vec<OsString>> {
    let filled =
        command.replace("{selector}", " -n e").replace("{flags}", " --all").replace("{{", "{").replace("}}", "}");
    let filled = regex!(r"([a-z])\{\}").replace_all(&filled, "$1 -n e");
    let filled = regex!(r"--platform \{\w*\}").replace_all(&filled, "--platform linux-64");
    let filled = regex!(r"\{\w*\}").replace_all(&filled, "word");
    Some(shlex::split(filled.split(['|', '>', '#']).next()?)?.into_iter().map(OsString::from).collect())
}

/// Tests cannot provoke every hint, so this reads them from the source and the catalogue. Fixes are put together from
/// parts, so it reads those from the snapshots.
#[test]
fn every_command_in_a_hint_or_a_fix_is_valid() {
    let mut commands = Vec::new();
    for folder in ["src", "data", "tests/cli/seen/snapshots"] {
        for file in files::files_under(&repository().join(folder)).unwrap() {
            let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
            let shown: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//!")).collect();
            let shown = regex!(r"\\\n\s*").replace_all(&shown.join("\n"), "").into_owned();
            let found = regex!(r"`(cuenv [a-z-][^`\n]*)`|(?m)^ *(?:fix:|Next:) +(cuenv .*)$").captures_iter(&shown);
            commands.extend(found.filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str().to_string())));
        }
    }
    assert!(commands.len() > 150, "{}", commands.len());
    // A command that is only named lacks its arguments.
    let is_only_named = |words: &[OsString], error: &clap::Error| {
        use clap::error::ErrorKind::*;
        !error.use_stderr()
            || (words.len() == 2
                && matches!(error.kind(), MissingRequiredArgument | DisplayHelpOnMissingArgumentOrSubcommand))
    };
    let is_valid = |command: &str| {
        let Some(words) = arguments_of(command) else { return false };
        match parser::parse(&words) {
            Ok(_) => true,
            Err(error) => is_only_named(&words, &error),
        }
    };
    let invalid: Vec<String> = commands.into_iter().filter(|command| !is_valid(command)).collect();
    assert_eq!(invalid, Vec::<String>::new());
}

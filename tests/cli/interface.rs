//! What scripts were promised in the first release, as `fixtures/interface-1` lists it. Those files never change.
//!
//! The JSON fields are held to their lists in `seen`, where the commands run.

use crate::support::{read, repository, sandbox::*, scratch};

fn released(file: &str) -> String {
    read(repository().join("tests/fixtures/interface-1").join(file))
}

/// Each line is a command, a colon, and the flags and values that its help names.
#[test]
fn every_command_and_flag_remains() {
    let user = Sandbox::new(&scratch().join("worlds"));
    for line in released("commands.txt").lines() {
        let (command, flags) = line.split_once(':').unwrap();
        let help = user.cuenv(&format!("{command} --help")).exits(0).stdout;
        let words: Vec<_> = help.split([' ', ',', '\n', '[', ']']).map(|word| word.trim_end_matches("...")).collect();
        for flag in flags.split_whitespace() {
            assert!(words.contains(&flag), "`cuenv {command}` has lost {flag}:\n{help}");
        }
    }
}

#[test]
fn every_finding_code_remains() {
    let explained = Sandbox::new(&scratch().join("worlds")).json("explain --all", 0);
    let codes: Vec<_> = explained["codes"].as_array().unwrap().iter().map(|entry| text(&entry["code"])).collect();
    for code in released("finding-codes.txt").lines() {
        assert!(codes.contains(&code), "{code} is gone");
    }
}

/// Few tests can provoke them all, so this reads the attributes that give each error its code.
#[test]
fn every_error_code_remains() {
    let sources = cuenv::util::files::files_under(&repository().join("src")).unwrap();
    let source: String = sources.iter().filter(|path| path.extension() == Some("rs".as_ref())).map(read).collect();
    for code in released("error-codes.txt").lines() {
        assert!(source.contains(&format!("code(\"{code}\")")), "{code} is gone");
    }
}

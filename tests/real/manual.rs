//! Runs the commands that the manual shows, and compares what they print with the page. CONTRIBUTING.md has the rules.

use std::{fmt::Write, path::Path};

use cuenv::{
    regex,
    util::{paths, text},
};

use crate::support::{
    manual::{self, Block},
    read,
    sandbox::Sandbox,
    scratch,
};

/// Printed after each command, before its status.
const END: &str = "\nEND OF COMMAND ";
/// A warm cache prints none of these.
const ONLY_WHEN_COLD: [&str; 2] = ["Downloading", "Setting up"];

struct Shown<'a> {
    command: &'a str,
    output: Vec<&'a str>,
}

/// The page as one script for bash, and the commands in it.
fn script_of<'a>(blocks: &[Block<'a>]) -> (String, Vec<Shown<'a>>) {
    let mut script = String::from("exec 2>&1\n");
    let mut commands = Vec::<Shown>::new();
    for block in blocks {
        if let Some(file) = block.title() {
            writeln!(script, "cat >{file} <<'END_OF_FILE'\n{}\nEND_OF_FILE", block.lines.join("\n")).unwrap();
        }
        if block.kind != "console" {
            continue;
        }
        for line in &block.lines {
            match line.strip_prefix("$ ") {
                Some(command) => {
                    writeln!(script, "{command}\necho \"{END}$?\"").unwrap();
                    commands.push(Shown { command, output: Vec::new() });
                }
                None => commands.last_mut().unwrap().output.push(line),
            }
        }
    }
    (script, commands)
}

/// Versions and sizes change as packages are published, and columns with them.
fn comparable(line: &str) -> String {
    regex!(" +").replace_all(&regex!("[0-9]+").replace_all(line.trim(), "0"), " ").into()
}

/// The first line of `shown` that is not in `printed`, after those before it.
fn first_missing<'a>(shown: &[&'a str], printed: &str) -> Option<&'a str> {
    let mut printed = printed.lines().map(comparable);
    let is_compared =
        |line: &&str| !["", "..."].contains(line) && !ONLY_WHEN_COLD.iter().any(|start| line.starts_with(start));
    shown.iter().copied().filter(is_compared).find(|line| {
        let parts = text::join(comparable(line).split("...").map(regex::escape), ".*");
        let pattern = regex::Regex::new(&format!("^{parts}$")).unwrap();
        !printed.any(|candidate| pattern.is_match(&candidate))
    })
}

/// What is wrong with the page, and how many commands it has.
fn follow(page: &Path) -> (Vec<String>, usize) {
    let text = read(page);
    let (script, commands) = script_of(&manual::blocks(&text));
    let user =
        Sandbox::new(&scratch().join("real-manual")).online().with("CUENV_CACHE_DIR", scratch().join("real-cache"));
    let user = user.without("CUENV_HOME").without("LD_LIBRARY_PATH");
    let home = user.path("user");
    let script = crate::support::write(user.path("page.sh"), script);
    let printed = user.exec("bash", &text::shell_word(script)).stdout.replace(home.to_str().unwrap(), "~");

    let mut faults = Vec::new();
    let mut rest = printed.as_str();
    for Shown { command, output } in &commands {
        let (own_output, after) =
            rest.split_once(END).unwrap_or_else(|| panic!("bash stopped at `{command}`:\n{rest}"));
        let (status, later_output) = after.split_once('\n').unwrap();
        rest = later_output;
        let expected = command.rsplit_once("# exits with ").map_or("0", |(_, status)| status);
        let missing = first_missing(output, own_output);
        if status != expected || missing.is_some() {
            faults.push(format!(
                "{}: `{command}` exited with {status}, and lacks {missing:?}:\n{own_output}",
                paths::file_name(page)
            ));
        }
    }
    (faults, commands.len())
}

#[test]
fn shown_output_must_come_in_order_with_its_words() {
    let printed = "Created a: torch 1.4.0\n  build   pass\n  driver  not checked  no GPU\n";
    assert_eq!(first_missing(&["Created a: torch 1.13.1", "...", "  driver not checked ..."], printed), None);
    assert_eq!(first_missing(&["  build  pass", "Created ..."], printed), Some("Created ..."));
    assert_eq!(first_missing(&["  build  FAIL"], printed), Some("  build  FAIL"));
}

#[test]
#[ignore = "downloads real packages"]
fn the_readme_and_the_guides_can_be_followed() {
    let (faults, counts): (Vec<_>, Vec<_>) = manual::pages().iter().map(|page| follow(page)).unzip();
    assert!(faults.iter().all(Vec::is_empty), "{}", faults.concat().join("\n"));
    assert!(counts.iter().sum::<usize>() > 50, "{counts:?}");
}

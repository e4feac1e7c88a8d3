//! What can be held true of the manual without real packages. `tests/real/manual.rs` runs its commands.

use std::fmt::Write;

use clap::{Arg, Command};
use cuenv::{cli::parser, regex, util::text};

use crate::support::{manual, read, repository, write};

const INTRODUCTION: &str = "\
# Commands

This page is generated from cuenv's own `--help`. `ENV` is an environment's name or a project's folder; without one, a command
takes the environment that is active, else the project around the current folder. Exit statuses, JSON and settings are in the
[reference](reference.md).
";

fn argument_row(argument: &Arg) -> String {
    let values = argument.get_value_names().unwrap_or_default().iter().map(ToString::to_string);
    let values = values.filter(|_| argument.get_action().takes_values());
    let short = argument.get_short().map(|short| format!("-{short},"));
    let long = argument.get_long().map(|long| format!("--{long}"));
    let name = text::join(short.into_iter().chain(long).chain(values), " ");
    let mut meaning = argument.get_help().map(ToString::to_string).unwrap_or_default();
    if argument.get_action().takes_values() {
        let choices = argument.get_possible_values();
        let choices =
            text::join(choices.iter().filter(|choice| !choice.is_hide_set()).map(|choice| choice.get_name()), ", ");
        let defaults = text::join(argument.get_default_values().iter().map(|value| value.display()), ", ");
        for (label, listed) in [("one of", choices), ("default", defaults)] {
            if !listed.is_empty() {
                write!(meaning, " [{label}: {listed}]").unwrap();
            }
        }
    }
    format!("| `{}` | {} |\n", name.trim_end_matches(','), meaning.trim().replace('|', "\\|"))
}

fn arguments_table(command: &Command, are_global: bool) -> String {
    let is_shown = |argument: &&Arg| {
        argument.is_global_set() == are_global && !argument.is_hide_set() && argument.get_id() != "help"
    };
    let rows: String = command.get_arguments().filter(is_shown).map(argument_row).collect();
    if rows.is_empty() {
        return String::new();
    }
    format!("\n| Argument | Means |\n|---|---|\n{rows}")
}

fn section(command: &Command) -> String {
    let name = command.get_bin_name().unwrap();
    let about = command.get_long_about().or(command.get_about()).unwrap().to_string();
    let usage = command.clone().render_usage().to_string();
    let usage = text::join(usage.trim_start_matches("Usage:").lines().map(str::trim), "\n");
    let own = format!("\n### {name}\n\n{}.\n\n```text\n{usage}\n```\n", about.trim_end_matches('.'));
    let inner = command.get_subcommands().filter(|inner| inner.get_name() != "help").map(section);
    own + &arguments_table(command, false) + &String::from_iter(inner)
}

fn command_reference() -> String {
    let mut cuenv = parser::definition();
    cuenv.build();
    let mut page = format!("{INTRODUCTION}\n| To | Commands |\n|---|---|\n");
    for (job, names) in parser::JOBS {
        let links = names.iter().map(|name| format!("[`{name}`](#cuenv-{name})"));
        writeln!(page, "| {job} | {} |", text::join(links, ", ")).unwrap();
    }
    write!(page, "\n## Options of every command\n{}", arguments_table(&cuenv, true)).unwrap();
    for (job, names) in parser::JOBS {
        writeln!(page, "\n## {job}").unwrap();
        page.extend(names.iter().map(|name| section(cuenv.find_subcommand(name).unwrap())));
    }
    page
}

#[test]
fn the_command_reference_is_current() {
    let path = repository().join("docs/commands.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        write(&path, command_reference());
    }
    assert!(read(path) == command_reference(), "run `INSTA_UPDATE=always cargo test --test cli manual`");
}

#[test]
fn every_command_that_is_shown_and_not_run_is_valid() {
    let mut count = 0;
    for page in manual::pages() {
        let text = read(&page);
        let blocks = manual::blocks(&text).into_iter().filter(|block| block.kind == "sh");
        for line in blocks.flat_map(|block| block.lines).map(str::trim).filter(|line| line.starts_with("cuenv ")) {
            let words = shlex::split(line).unwrap().into_iter().take_while(|word| !["|", ">", "&&"].contains(&&**word));
            if let Err(error) = parser::parse(&Vec::from_iter(words.map(Into::into))) {
                panic!("{}: {line}\n{error}", page.display());
            }
            count += 1;
        }
    }
    assert!(count > 20, "{count}");
}

/// As GitHub names them.
fn anchors(page: &str) -> Vec<String> {
    let headings = regex!("(?m)^#+ (.*)").captures_iter(page);
    headings.map(|found| regex!(r"[^\w -]").replace_all(&found[1], "").to_lowercase().replace(' ', "-")).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for page in manual::pages() {
        for link in regex!(r"\]\(([^)#:]*)(?:#([^)]*))?\)").captures_iter(&read(&page)) {
            let target = if link[1].is_empty() { page.clone() } else { page.with_file_name(&link[1]) };
            let has_anchor = |anchor: regex::Match| anchors(&read(&target)).contains(&anchor.as_str().into());
            if !(target.exists() && link.get(2).is_none_or(has_anchor)) {
                broken.push(format!("{}: {}", page.display(), &link[0]));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

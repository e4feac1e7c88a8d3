//! Turns another tool's file into a spec that installs today, and says what it changed and why.
//!
//! `read` needs no network and runs nothing from the file. `settle` then asks the sources.

mod intent;
mod loosen;
mod readers;
mod repair;
mod settle;

use std::{io::Read, path::Path};

pub use intent::Intent;
use rattler_conda_types::Subdir;
use serde::Serialize;
pub use settle::settle;

use crate::{
    catalog::Template,
    context::Context,
    error::{Error, Result},
    findings::fit::Machine,
    spec::Spec,
    support::{files, process, redact, text},
};

#[derive(Debug, Clone, Serialize)]
pub struct Repair {
    pub change: String,
    pub reason: String,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Repairs(pub Vec<Repair>);

impl Repairs {
    fn add(&mut self, change: impl AsRef<str>, reason: impl AsRef<str>) {
        self.0.push(Repair { change: redact::text(change.as_ref()), reason: redact::text(reason.as_ref()) });
    }

    /// One entry for each reason, with every change that was made for it.
    pub fn grouped(&self) -> indexmap::IndexMap<&str, Vec<&str>> {
        let mut groups: indexmap::IndexMap<_, Vec<_>> = Default::default();
        self.0.iter().for_each(|repair| groups.entry(repair.reason.as_str()).or_default().push(repair.change.as_str()));
        groups
    }
}

pub struct Revived {
    pub spec: Spec,
    /// What the file says, before any repair.
    pub intent: Intent,
    /// The templates that honour the file, best first; the spec names the first.
    pub templates: Vec<Template>,
    pub repairs: Repairs,
    /// An export lists everything that was installed, and not just what is needed.
    is_export: bool,
    /// The Pythons to choose among, where the file pins none.
    pythons: Vec<String>,
}

pub struct Options<'a> {
    /// The folder that the spec's paths start from; empty for absolute paths.
    pub base: &'a Path,
    pub platform: Subdir,
    pub machine: &'a Machine,
    /// Stands in for the framework that the file names.
    pub template: Option<Template>,
    pub as_of: Option<jiff::civil::Date>,
}

/// `source` is a file, or `-` for standard input.
pub fn read(context: &Context, source: &Path, options: &Options) -> Result<Revived> {
    let path = files::normalize(&context.directory.join(source));
    let is_piped = source == Path::new("-");
    let (label, text) = if is_piped {
        ("the input".into(), standard_input()?)
    } else {
        (source.display().to_string(), text::read(&path, text::INPUT_LIMIT)?)
    };
    let folder = if is_piped { &context.directory } else { path.parent().unwrap_or(&context.directory) };
    let mut declared = readers::read(&label, &text, folder, options.platform)?;
    let committed = (!is_piped && options.as_of.is_none() && declared.spec.as_of.is_none())
        .then(|| last_commit(context, &path))
        .flatten();
    committed.iter().for_each(|day| {
        declared
            .repairs
            .add(format!("as-of: {day}"), "unpinned packages are taken as they were at the file's last commit")
    });
    declared.spec.as_of = options.as_of.or(declared.spec.as_of).or(committed);
    repair::repair(declared, options)
}

fn standard_input() -> Result<String> {
    let mut bytes = Vec::new();
    std::io::stdin().take(text::INPUT_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > text::INPUT_LIMIT {
        return Err(Error::usage(
            "file-too-large",
            format!("the input is larger than the limit of {} MiB", text::INPUT_LIMIT >> 20),
        )
        .hint("check what is piped in"));
    }
    Ok(text::decode(&bytes))
}

fn last_commit(context: &Context, path: &Path) -> Option<jiff::civil::Date> {
    let mut git = context.variables.command("git");
    // Checking signatures would run a program that the repository's configuration names.
    git.current_dir(path.parent()?)
        .args(["--literal-pathspecs", "log", "-1", "--no-show-signature", "--format=%cd", "--date=short", "--"])
        .arg(path.file_name()?);
    process::output_of(&mut git)?.trim().parse().ok()
}

//! Extras: those of the packages that conda provides, and those that a release does not have.

use std::path::{Path, PathBuf};

use crate::{
    discover::installed::Distribution,
    model::{
        code::Code,
        error::Result,
        errors::conflict::Conflict,
        framework,
        lock::{Locked, Note},
        package_names, source_line,
    },
    regex,
    resolve::{pypi_problem::PypiProblem, uv_output::MissingExtra},
    sources::cache::{artifact::Artifact, cache_entry, fetch},
    util::files,
};

/// Only the package itself tells its extras, so it is downloaded when one is first missed. Says whether any was.
pub fn learn(problem: &mut PypiProblem, locked: &Locked, missing: &[MissingExtra]) -> Result<bool> {
    let context = problem.toolbox.context;
    let mut has_learned = false;
    for provided in &mut problem.provided {
        if provided.extras.is_some() || !missing.iter().any(|missing| missing.package == provided.name) {
            continue;
        }
        let providers = locked
            .conda
            .iter()
            .filter(|record| package_names::provided_by(&record.package_record).contains(&provided.name));
        let artifacts = providers.map(Artifact::conda).collect::<Result<Vec<_>>>()?;
        fetch::ensure(context, problem.sources, &artifacts)?;
        let mut lines = String::new();
        for artifact in &artifacts {
            if let Some(distribution) = distribution_in(&artifact.entry(&context.folders), &provided.name)? {
                lines += &lines_about_extras(&distribution)?;
            }
        }
        provided.extras = Some(lines);
        has_learned = true;
    }
    Ok(has_learned)
}

fn distribution_in(entry: &Path, name: &str) -> Result<Option<Distribution>> {
    let folders = cache_entry::files_of(entry)?.into_iter().filter_map(|(file, _)| file.parent().map(PathBuf::from));
    let in_site = folders.filter(|folder| folder.parent().is_some_and(|parent| parent.ends_with("site-packages")));
    Ok(in_site.filter_map(|folder| Distribution::at(entry.join(folder))).find(|found| found.name == name))
}

/// What it always needs is left out: conda has seen to that, with its own corrections.
fn lines_about_extras(distribution: &Distribution) -> Result<String> {
    let mut extras = distribution.metadata("Provides-Extra")?;
    let mut needs = distribution.metadata("Requires-Dist")?;
    needs.retain(|needed| regex!(r";.*\bextra\b").is_match(needed));
    // An old egg-info has sections such as `[http]` and `[http:python_version<"3.8"]`.
    let mut condition = None;
    for line in files::read_if_present(&distribution.path.join("requires.txt"))?.unwrap_or_default().lines() {
        if let Some(section) = regex!(r"^\[([^:]*)(?::(.*))?\]$").captures(line) {
            let marker = section.get(2).map(|marker| format!("({}) and ", marker.as_str())).unwrap_or_default();
            let extra = &section[1];
            if extra.is_empty() {
                condition = None;
            } else {
                condition = Some(format!("{marker}extra == '{extra}'"));
                extras.push(extra.to_string());
            }
        } else if let Some(condition) = condition.as_ref().filter(|_| !line.trim().is_empty()) {
            needs.push(format!("{line} ; {condition}"));
        }
    }
    let extras = extras.iter().map(|extra| format!("Provides-Extra: {extra}\n"));
    Ok(extras.chain(needs.iter().map(|needed| format!("Requires-Dist: {needed}\n"))).collect())
}

/// pip only warns of an extra that is not there. One that was to bring CUDA is an error.
pub fn notes(problem: &PypiProblem, locked: &Locked, missing: &[MissingExtra]) -> Result<Vec<Note>> {
    let mut notes = Vec::new();
    for MissingExtra { package, extra } in missing {
        let mut requirements = problem.input.requirements.iter();
        let Some(asked) = requirements.find(|asked| asked.is_named(package) && asked.extras().contains(extra)) else {
            continue;
        };
        let requirement = format!("`{asked}`{}", source_line::cite(&asked.line));
        let release = format!("{package} {}", locked.distribution_version(package).unwrap_or_default());
        if framework::is_cuda_extra(extra) {
            return Err(Conflict::NoCudaExtra { requirement, release, extra: extra.clone() }.into());
        }
        notes.push(Note::new(
            Code::ExtraUnknown,
            format!("{release} has no extra `{extra}`, so nothing is installed for it"),
        ));
    }
    Ok(notes)
}

//! `drop`.

use crate::{
    discover::{
        manifest_file,
        manifest_text::{List, ManifestText},
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, errors::usage::UsageError, groups, manifest::Manifest,
        package_names, pip_line::PipLine,
    },
    ops::{
        add::Edit,
        change::{held::Held, steps::Finish},
        session::Session,
    },
    util::text,
};

pub fn drop<T>(session: &Session, edit: &Edit, finish: Finish<T>) -> Result<T> {
    let held = Held::open(session, session.environment(edit.environment)?)?;
    let mut request = held.request(edit.options)?;
    let before = manifest_file::parse_generated(&request.manifest.text(), held.environment.base(), session.catalog())?;
    if edit.toolchain {
        request.manifest.set("toolchain", "false")?;
    }
    let mut lists = edit.lists()?;
    if let Some(name) = lists.iter().flatten().find(|name| !before.groups.contains_key(*name)) {
        return Err(groups::unknown(name, before.groups.keys()).into());
    }
    if edit.groups.is_empty() {
        lists.extend(before.groups.keys().cloned().map(Some));
    }
    for entry in entries(edit.words, &held)? {
        let mut was_listed = false;
        for group in &lists {
            was_listed |=
                request.manifest.in_group(group.as_deref(), |manifest| remove(manifest, &entry, edit.is_pip))?;
        }
        if !was_listed {
            return Err(not_listed(entry, &before.merging_groups(|name| lists.contains(&Some(name.into())))).into());
        }
    }

    finish(&held, request)
}

/// Says whether it was listed.
fn remove(manifest: &mut ManifestText, entry: &str, is_pip: bool) -> Result<bool> {
    Ok((!is_pip && manifest.remove(List::Conda, entry)?) || manifest.remove(List::Pip, entry)?)
}

/// As the manifest would have them: `-e .` and `-r FILE` arrive as two words, and a local tree may go by its name.
fn entries(words: &[String], held: &Held) -> Result<Vec<String>> {
    let mut entries: Vec<String> = Vec::new();
    for word in words {
        match entries.last_mut() {
            Some(option) if option.starts_with('-') && !option.contains(' ') => *option += &format!(" {word}"),
            _ => entries.push(held.paths_to(&package_names::normalize(word))?.pop().unwrap_or_else(|| word.clone())),
        }
    }
    Ok(entries)
}

fn not_listed(name: String, manifest: &Manifest) -> UsageError {
    let in_pip: Vec<_> = manifest.pip.iter().map(PipLine::identity).collect();
    let listed = manifest.conda.iter().map(CondaRequirement::name).chain(in_pip.iter().map(String::as_str));
    let elsewhere = "it may come from the template, a variant, a requirements file or another package; \
    `cuenv why PACKAGE` tells";
    UsageError::NotListed { hint: text::did_you_mean(&name, listed).unwrap_or(elsewhere.into()), name }
}

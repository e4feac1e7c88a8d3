//! Carries the differences between two manifests into a user's text, which otherwise stays as it is.

use crate::{
    discover::{
        manifest_text::{List, ManifestText},
        requirements_file,
    },
    model::{error::Result, manifest::Manifest, manifest_writing, pip_line::PipLine},
    util::{error::InputError, redact, text, yaml},
};

/// With each requirements file that it includes spelt out, so that any pin can be changed.
pub fn flattened(manifest: &Manifest) -> Result<Manifest> {
    let mut pip = Vec::new();
    for line in &manifest.pip {
        pip.extend(spelt_out(line, manifest)?);
    }
    Ok(Manifest { pip, ..manifest.clone() })
}

fn spelt_out(line: &PipLine, manifest: &Manifest) -> Result<Vec<PipLine>> {
    match line {
        PipLine::Include(_) => {
            Ok(requirements_file::gather(std::slice::from_ref(line), &manifest.base)?.flattened_in(&manifest.base))
        }
        other => Ok(vec![other.clone()]),
    }
}

/// `before` is what `text` says, and `after` is flattened.
pub fn apply(text: &str, before: &Manifest, after: &Manifest) -> Result<String> {
    let mut text = ManifestText::new(text);
    for ((key, old), (_, new)) in values(before).into_iter().zip(values(after)) {
        match new {
            _ if new == old => {}
            Some(value) => text.set(key, &value)?,
            None => text.unset(key)?,
        }
    }
    let strings = |manifest: &Manifest| Vec::from_iter(manifest.conda.iter().map(ToString::to_string));
    edit_list(&mut text, List::Conda, &strings(before), &strings(after))?;

    // The included file is not cuenv's to edit, so if a line of it has to change, its lines move into the manifest.
    let mut pip = after.pip.clone();
    for include in before.pip.iter().filter(|line| matches!(line, PipLine::Include(_))) {
        let lines = spelt_out(include, before)?;
        if lines.iter().all(|line| after.pip.contains(line)) {
            pip.retain(|line| !lines.contains(line) || before.pip.contains(line));
            pip.push(include.clone());
        } else if lines.iter().any(|line| redact::has_secret(&line.to_string())) {
            let problem = format!("a pin under `{include}` has to change, and that file holds credentials");
            return Err(InputError::invalid_file(
                problem,
                "move the pins into cuenv.yaml, or the credentials into ~/.netrc",
            )
            .into());
        }
    }
    let strings = |lines: &[PipLine]| Vec::from_iter(lines.iter().map(ToString::to_string));
    edit_list(&mut text, List::Pip, &strings(&before.pip), &strings(&pip))?;
    Ok(text.text())
}

fn values(manifest: &Manifest) -> [(&'static str, Option<String>); 8] {
    let list = |items: Vec<&String>| (!items.is_empty()).then(|| manifest_writing::list_as_yaml(items));
    [
        ("template", manifest.template_ref().map(|template| yaml::scalar(&template.to_string()))),
        ("cuda", manifest.cuda_version().map(|cuda| yaml::scalar(&cuda.to_string()))),
        ("route", manifest.route.map(|route| route.to_string())),
        ("toolchain", manifest.toolchain.then(|| "true".into())),
        ("as-of", manifest.as_of.map(|day| day.to_string())),
        ("gpus", list(manifest.gpus.iter().map(|gpu| &gpu.written).collect())),
        ("entry", list(manifest.entry.iter().collect())),
        ("paths", (!manifest.paths.is_empty()).then(|| manifest.paths_as_yaml())),
    ]
}

fn edit_list(text: &mut ManifestText, list: List, before: &[String], after: &[String]) -> Result<()> {
    for identity in text::unique(before.iter().chain(after).map(|entry| list.identity(entry))) {
        let of_package = |entries: &[String]| {
            Vec::from_iter(entries.iter().filter(|entry| list.identity(entry) == identity).cloned())
        };
        let old = of_package(before);
        let new = of_package(after);
        let mut added = new.iter().filter(|entry| !old.contains(entry));
        for gone in old.iter().filter(|entry| !new.contains(entry)) {
            text.replace(list, gone, added.next().map(String::as_str))?;
        }
        for entry in added {
            text.add(list, entry)?;
        }
    }
    Ok(())
}

//! `add`.

use crate::{
    discover::{
        install_line::{self, Additions},
        manifest_text::{List, ManifestText},
    },
    model::{
        conda_requirement::CondaRequirement, error::Result, errors::usage::UsageError, groups, package_names,
        pip_line::PipLine,
    },
    ops::{
        change::{
            held::Held,
            request::{ChangeOptions, LockSource, Request},
            steps::Finish,
        },
        session::Session,
        typed_pip,
    },
    resolve::resolution::Update,
};

/// What to add or drop.
pub struct Edit<'a> {
    pub environment: Option<&'a str>,
    pub words: &'a [String],
    /// The words are PyPI packages.
    pub is_pip: bool,
    pub toolchain: bool,
    /// The groups to edit; with none, `dependencies`.
    pub groups: &'a [String],
    pub options: ChangeOptions,
}

impl Edit<'_> {
    /// Each list that is to be edited.
    pub fn lists(&self) -> Result<Vec<Option<String>>, UsageError> {
        if let Some(name) = self.groups.iter().find(|name| !groups::is_name(name)) {
            return Err(UsageError::invalid_argument(format!("`{name}` cannot name a group"), groups::NAME_RULE));
        }
        Ok(if self.groups.is_empty() {
            vec![None]
        } else {
            self.groups.iter().map(|name| Some(name.to_lowercase())).collect()
        })
    }
}

pub fn add<T>(session: &Session, edit: &Edit, finish: Finish<T>) -> Result<T> {
    let environment = session.environment(edit.environment)?;
    let additions = additions(session, edit)?;
    let pip = typed_pip::for_manifest(session, additions.pip, environment.project.as_deref())?;
    let mut entries: Vec<_> = additions.channels.into_iter().map(|channel| (List::Channels, channel)).collect();
    entries.extend(additions.conda.iter().map(|requirement| (List::Conda, requirement.to_string())));
    entries.extend(pip.iter().map(|line| (List::Pip, line.to_string())));

    let held = Held::open(session, environment)?;
    let mut manifest = ManifestText::new(&held.manifest_text()?);
    let previous = held.lockfile()?;
    if edit.toolchain {
        manifest.set("toolchain", "true")?;
    }
    let named: Vec<_> = entries.iter().map(|(list, entry)| package_names::normalize(&list.identity(entry))).collect();
    for group in edit.lists()? {
        manifest.in_group(group.as_deref(), |manifest| add_entries(manifest, &entries, additions.upgrades))?;
    }
    let update = if additions.upgrades { Update::Packages(named.clone()) } else { Update::Nothing };
    let request = Request::new(&manifest.text(), LockSource::Resolve { previous, update }, edit.options);
    finish(&held, Request { named, ..request })
}

fn add_entries(manifest: &mut ManifestText, entries: &[(List, String)], upgrades: bool) -> Result<()> {
    for (list, entry) in entries {
        // A bare name asks for nothing that a pin does not give, so the pin stays.
        let is_bare = package_names::normalize(&list.identity(entry)) == package_names::normalize(entry);
        if !is_bare || upgrades || !manifest.lists(*list, entry)? {
            manifest.add(*list, entry)?;
        }
    }
    Ok(())
}

fn additions(session: &Session, edit: &Edit) -> Result<Additions> {
    // The whole line may have been quoted as one word.
    let words = match edit.words {
        [line] if line.contains(" install ") => shlex::split(line).unwrap_or_default(),
        words => words.to_vec(),
    };
    let mut additions = match install_line::parse(&words)? {
        Some(line) => Additions { pip: line.pip.into_iter().filter_map(PipLine::beside_others).collect(), ..line },
        None if is_other_command(&words) => {
            return Err(
                UsageError::arguments("`add` takes only install lines", "use `cuenv drop` or `cuenv update`").into()
            );
        }
        None if edit.is_pip => Additions { pip: typed_pip::parse(&words)?, ..Additions::default() },
        None => Additions { conda: conda_requirements(&words)?, ..Additions::default() },
    };
    for file in &additions.conda_files {
        additions
            .conda
            .extend(conda_requirements(&install_line::read_conda_file(&session.context.directory.join(file))?)?);
    }
    if !edit.words.is_empty() && additions.conda.is_empty() && additions.pip.is_empty() {
        return Err(UsageError::arguments("the line names no package", "paste the whole line").into());
    }
    if additions.had_no_deps {
        session.reporter().warn(
            "--no-deps is left out: dependencies are resolved, and cannot replace the framework. \
                To skip them, use `cuenv run -- pip install --no-deps …`",
        );
    }
    Ok(additions)
}

fn conda_requirements(texts: &[String]) -> Result<Vec<CondaRequirement>, UsageError> {
    texts.iter().map(|text| CondaRequirement::parse(text)).collect()
}

fn is_other_command(words: &[String]) -> bool {
    let [program, verb, ..] = words else { return false };
    matches!(program.as_str(), "pip" | "pip3" | "conda" | "mamba")
        && matches!(verb.as_str(), "uninstall" | "remove" | "update" | "upgrade")
}

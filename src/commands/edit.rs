//! `add`, `drop` and `update`.

use std::path::Path;

use super::{
    Outcome, Session,
    change::Change,
    cli::{ChangeOptions, Edit},
};
use crate::{
    catalog::Route,
    context::host_platform,
    error::{Error, Result},
    resolve::Update,
    spec::{
        command_line::{self, Additions},
        conda,
        edit::List,
        pip::{self, Line},
    },
    support::text,
};

/// Pip lines typed in the current folder, as a spec must hold them. A named environment has no
/// folder of its own, so it gets absolute paths, and the contents of requirements files.
pub fn pip_lines(session: &Session, typed: &[String], project: Option<&Path>) -> Result<Vec<String>> {
    let here = &session.context.directory;
    let input = pip::Input::gather(typed, here)?;
    let lines = match project {
        Some(_) => typed.iter().map(|line| pip::parse_line(line)).collect::<Result<Vec<_>>>()?.concat(),
        None => input.flattened(),
    };
    Ok(lines.into_iter().filter_map(|line: Line| line.rebased(here, project.unwrap_or("".as_ref())).render()).collect())
}

fn additions(session: &Session, arguments: &Edit) -> Result<Additions> {
    // The whole line may have been quoted as one word.
    let words = match arguments.specs.as_slice() {
        [line] if line.contains(" install ") => shlex::split(line).unwrap_or_default(),
        words => words.to_vec(),
    };
    let mut additions = match command_line::parse(&words)? {
        Some(additions) => additions,
        None if words.len() > 1
            && ["pip", "pip3", "conda", "mamba"].contains(&words[0].as_str())
            && ["uninstall", "remove", "update", "upgrade"].contains(&words[1].as_str()) =>
        {
            return Err(
                Error::usage("usage", "`add` takes only install lines").hint("use `cuenv drop` or `cuenv update`")
            );
        }
        None if arguments.pip => Additions { pip: words, ..Default::default() },
        None => Additions { conda: words, ..Default::default() },
    };
    for file in &additions.conda_files {
        let listed = text::read(&session.context.directory.join(file), text::INPUT_LIMIT)?;
        additions.conda.extend(
            listed.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(String::from),
        );
    }
    additions.conda.iter().try_for_each(|text| conda::parse(text).map(|_| ()))?;
    if !arguments.specs.is_empty() && additions.conda.is_empty() && additions.pip.is_empty() {
        return Err(Error::usage("usage", "the line names no package").hint("paste the whole line"));
    }
    if additions.had_no_deps {
        session.context.reporter.warn("--no-deps is left out: dependencies are resolved, and cannot replace the framework. To skip them, use `cuenv run -- pip install --no-deps …`");
    }
    Ok(additions)
}

pub fn add(session: &Session, arguments: &Edit) -> Outcome {
    let (environment, additions) =
        (session.environment(arguments.named.name.as_deref())?, additions(session, arguments)?);
    let pip = pip_lines(session, &additions.pip, environment.project.as_deref())?;
    let mut change = Change::open(session, environment, arguments.options)?;
    if arguments.toolchain {
        change.document.set("toolchain", "true")?;
    }
    for (list, entries) in [(List::Channels, &additions.channels), (List::Conda, &additions.conda), (List::Pip, &pip)] {
        for entry in entries {
            // A bare name asks for nothing that a pin does not give, so the pin stays.
            let is_bare = list.identity(entry) == pip::normalize_name(entry) || list.identity(entry) == *entry;
            if !is_bare || additions.upgrade || !change.document.lists(list, entry)? {
                change.document.add(list, entry)?;
            }
            change.named.push(pip::normalize_name(&list.identity(entry)));
        }
    }
    if additions.upgrade {
        change.update = Update::Packages(change.named.clone());
    }
    change.finish("Changed")
}

pub fn drop(session: &Session, arguments: &Edit) -> Outcome {
    let mut change = Change::open(session, session.environment(arguments.named.name.as_deref())?, arguments.options)?;
    let spec = change.spec()?;
    if arguments.toolchain {
        change.document.set("toolchain", "false")?;
    }
    let mut names: Vec<String> = Vec::new();
    for word in &arguments.specs {
        // `-e .` and `-r FILE` arrive as two words, and a local tree may be named by its package.
        let mut locked =
            change.previous.iter().flat_map(|lock| lock.platforms.values()).flat_map(|locked| &locked.pypi);
        let tree = locked.find(|package| {
            package.name == pip::normalize_name(word) && matches!(package.location, crate::lock::Location::Path(_))
        });
        match names.last_mut().filter(|last| last.starts_with('-') && !last.contains(' ')) {
            Some(option) => *option += &format!(" {word}"),
            None => names.push(tree.map_or(word.clone(), |package| {
                pip::rebase(
                    package.location.as_str(),
                    &spec.base,
                    change.environment.project.as_deref().unwrap_or("".as_ref()),
                )
            })),
        }
    }
    for name in &names {
        let was_conda = !arguments.pip && change.document.remove(List::Conda, name)?;
        if !was_conda && !change.document.remove(List::Pip, name)? {
            let listed: Vec<_> = spec
                .conda
                .iter()
                .map(|entry| List::Conda.identity(entry))
                .chain(spec.pip.iter().map(|entry| List::Pip.identity(entry)))
                .collect();
            let hint = match text::nearest(name, listed.iter().map(String::as_str)) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => "it may come from the template, a requirements file or another package; `cuenv info -v` lists what is installed".into(),
            };
            return Err(Error::usage("not-in-spec", format!("the spec does not list `{name}`")).hint(hint));
        }
    }
    change.finish("Changed")
}

pub fn update(
    session: &Session,
    name: Option<&str>,
    packages: Vec<String>,
    route: Option<Route>,
    options: ChangeOptions,
) -> Outcome {
    let mut change = Change::open(session, session.environment(name)?, options)?;
    let platform = host_platform()?;
    if let Some(locked) = change.previous.as_ref().and_then(|lock| lock.platform(platform).ok()) {
        let known: Vec<_> = locked.packages().iter().map(|package| pip::normalize_name(&package.name)).collect();
        if let Some(unknown) = packages.iter().find(|name| !known.contains(&pip::normalize_name(name))) {
            let hint = text::nearest(unknown, known.iter().map(String::as_str))
                .map_or("`cuenv add` installs a package".into(), |nearest| format!("did you mean `{nearest}`?"));
            return Err(Error::usage("not-in-lock", format!("the lock has no package `{unknown}`")).hint(hint));
        }
    }
    route.iter().try_for_each(|route| change.document.set("route", route.name()))?;
    change.update = if packages.is_empty() { Update::Everything } else { Update::Packages(packages) };
    change.finish("Updated")
}

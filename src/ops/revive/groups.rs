//! Takes another tool's dependency groups and features as groups.

use std::{collections::BTreeMap, path::Path};

use crate::{
    discover::{formats::any_format, input_files},
    model::{
        error::{Error, Result},
        framework,
        groups::{self, Dependencies},
        manifest::Manifest,
        package_names,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
    },
    ops::{
        mend::{draft::Draft, solving},
        project_lock,
        session::Session,
    },
    resolve::resolution::Update,
    util::text_file,
};

/// All groups are solved together here.
/// So one is left out if it chooses a build, or, with `may_solve`, if it has no solution.
pub fn take(
    session: &Session,
    draft: &mut Draft,
    mut candidates: BTreeMap<String, Dependencies>,
    may_solve: bool,
) -> Result<()> {
    candidates.retain(|name, group| groups::is_name(name) && !(group.conda.is_empty() && group.pip.is_empty()));
    let with = |manifest: &Manifest, name: &str, group: &Dependencies| {
        let mut more = manifest.clone();
        more.groups.insert(name.to_lowercase(), group.clone());
        more
    };
    let usable = candidates.iter().filter(|(_, group)| !chooses_a_build(group));
    let with_all = usable.fold(draft.manifest.clone(), |manifest, (name, group)| with(&manifest, name, group));
    let all_fit = !may_solve || with_all.groups.is_empty() || conflict_in(session, &with_all)?.is_none();

    for (name, group) in &candidates {
        let more = with(&draft.manifest, name, group);
        let obstacle = if chooses_a_build(group) {
            Some("it chooses Python, the framework or CUDA, as only a variant may".into())
        } else if all_fit {
            None
        } else {
            conflict_in(session, &more)?.map(|why| format!("all groups are solved together, and {why}"))
        };
        let is_its_own =
            |change: &str| ["group", "feature"].iter().any(|kind| change == format!("left out the {kind} `{name}`"));
        draft.repairs.0.retain(|repair| !is_its_own(&repair.change));
        match obstacle {
            Some(why) => draft.repairs.add(format!("left out the group `{name}`"), why),
            None => {
                draft.repairs.add(format!("took the group `{name}`"), "it is installed unless --no-group names it");
                draft.manifest = more;
            }
        }
    }
    Ok(())
}

/// Those of the project files at the top of a repository, with paths that start from `base`.
/// Reading the repository has reported any mistake in them.
pub fn in_repository(session: &Session, root: &Path, base: &Path) -> Result<BTreeMap<String, Dependencies>> {
    let platform = session.default_platform()?;
    let read = |name: &str| {
        any_format::read_even_if_empty(
            name,
            &text_file::read(&root.join(name)).ok()?,
            root,
            platform,
            session.catalog(),
        )
        .ok()
    };
    let mut groups: BTreeMap<_, _> =
        ["pyproject.toml", "pixi.toml"].into_iter().filter_map(read).flat_map(|declared| declared.groups).collect();
    for group in groups.values_mut() {
        group.pip = group.pip.drain(..).map(|line| line.rebased(root, base)).collect();
    }
    Ok(groups)
}

fn chooses_a_build(group: &Dependencies) -> bool {
    let is_of_build = |name: &str| {
        name == "python" || name == "cpuonly" || framework::is_part(name) || framework::CUDA_RUNTIMES.contains(&name)
    };
    group.conda.iter().any(|asked| is_of_build(asked.name()))
        || group.pip.iter().any(|line| is_of_build(&package_names::normalize(&line.identity())))
}

/// Local projects and repositories are left aside, since `init` runs none of their code.
fn conflict_in(session: &Session, manifest: &Manifest) -> Result<Option<String>> {
    let mut trial = manifest.clone().merging_groups(|_| true);
    trial.pip.retain(|line: &PipLine| !line.requirement().is_some_and(PipRequirement::is_direct));
    let inputs = input_files::read(trial)?;
    match session.without_steps(|| project_lock::resolve(session, &inputs, None, &Update::Nothing)) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(error) if solving::is_about_requirements(&error) => Ok(Some(solving::summary(&error))),
        // Any other failure says nothing of the groups, and `sync` will show it.
        _ => Ok(None),
    }
}

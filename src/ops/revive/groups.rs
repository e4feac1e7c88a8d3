//! Takes another tool's dependency groups and features as groups.

use crate::{
    discover::{foreign_file::Revived, input_files},
    model::{
        error::{Error, Result},
        framework,
        groups::{self, Dependencies},
        manifest::Manifest,
        package_names,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
    },
    ops::{mend::solving, project_lock, session::Session},
    resolve::resolution::Update,
    util::redact,
};

/// All groups are solved together here, so one is left out if it chooses a build, or, with `may_solve`, if it has no solution.
pub fn take(session: &Session, revived: &mut Revived, may_solve: bool) -> Result<()> {
    let mut candidates = std::mem::take(&mut revived.groups);
    candidates.retain(|name, group| groups::is_name(name) && !(group.conda.is_empty() && group.pip.is_empty()));
    let with = |manifest: &Manifest, name: &str, group: &Dependencies| {
        let mut more = manifest.clone();
        more.groups.insert(name.to_lowercase(), group.clone());
        more
    };
    let usable = candidates.iter().filter(|(_, group)| !chooses_a_build(group));
    let with_all = usable.fold(revived.manifest.clone(), |manifest, (name, group)| with(&manifest, name, group));
    let all_fit = !may_solve || with_all.groups.is_empty() || conflict_in(session, &with_all)?.is_none();

    for (name, group) in &candidates {
        let more = with(&revived.manifest, name, group);
        let obstacle = if chooses_a_build(group) {
            Some("it chooses Python, the framework or CUDA, as only a variant may".into())
        } else if all_fit {
            None
        } else {
            conflict_in(session, &more)?.map(|why| format!("all groups are solved together, and {why}"))
        };
        let is_its_own =
            |change: &str| ["group", "feature"].iter().any(|kind| change == format!("left out the {kind} `{name}`"));
        let Some(repair) = revived.repairs.0.iter_mut().find(|repair| is_its_own(&repair.change)) else { continue };
        match obstacle {
            Some(why) => repair.reason = redact::text(&why),
            None => {
                repair.change = repair.change.replacen("left out", "took", 1);
                repair.reason = "it is under `groups:`, and installed unless --no-group names it".into();
                revived.manifest = more;
            }
        }
    }
    Ok(())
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
    let mut trial = manifest.clone().with_groups(|_| true);
    trial.pip.retain(|line: &PipLine| !line.requirement().is_some_and(PipRequirement::is_direct));
    let inputs = input_files::read(trial)?;
    match session.without_steps(|| project_lock::resolve(session, &inputs, None, &Update::Nothing)) {
        Err(Error::Interrupted) => Err(Error::Interrupted),
        Err(error) if solving::is_about_requirements(&error) => Ok(Some(solving::summary(&error))),
        // Any other failure says nothing of the groups, and `sync` will show it.
        _ => Ok(None),
    }
}

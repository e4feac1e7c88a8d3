//! Takes a draft to another template. Its Python, its day and its pins follow, each by as little as it can.

use crate::{
    discover::{foreign_file::Revived, repository::builds},
    model::{
        conda_requirement::CondaRequirement, error::Result, framework, manifest::Manifest, pip_line::PipLine,
        template::Template, version::Version,
    },
    ops::{
        mend::{draft::Draft, other_release},
        revive::template_search,
        session::Session,
    },
};

/// To the first of `templates` that the sources have, which it returns. `python` is the one in use so far.
pub fn to_first_available(
    session: &Session,
    draft: &mut Draft,
    templates: &[Template],
    python: Option<Version>,
    why: &str,
) -> Result<Option<Template>> {
    let Some(first) = templates.first() else { return Ok(None) };
    let python = draft.manifest.python_pin().or(python);
    let mut manifest = without_what_it_decides(first, &draft.manifest)?;
    manifest.set_template(&first.name);
    manifest.conda.retain(|asked| !asked.is_python());
    manifest.conda.push(CondaRequirement::python(&nearest_python(first, python.as_ref()))?);
    let pythons = builds::pythons_from(python.as_ref().unwrap_or(&first.python));
    let mut search = Revived { manifest, templates: templates.into(), pythons, ..Revived::default() };
    session.without_steps(|| template_search::choose(&session.resolver()?, &mut search))?;
    let chosen = search.named_template().unwrap_or(first);
    let route = draft.manifest.route.and(search.manifest.route);
    let old = draft.manifest.template_ref().map(|old| format!("{old} -> ")).unwrap_or_default();
    draft.repairs.add(format!("template: {old}{} ({})", chosen.name, chosen.summary()), why);
    draft.origins.insert("template".into(), why.into());
    draft.manifest.set_template(&chosen.name);
    take(session, draft, chosen, python, search.manifest.python_pin())?;
    draft.manifest.route = route;
    Ok(Some(chosen.clone()))
}

/// All but naming the template. `wanted_python` is one that it is known to be available for.
pub fn take(
    session: &Session,
    draft: &mut Draft,
    template: &Template,
    python: Option<Version>,
    wanted_python: Option<Version>,
) -> Result<()> {
    draft.manifest = Manifest { route: None, ..without_what_it_decides(template, &draft.manifest)? };
    let Some(old) = draft.manifest.python_pin().or(python).map(|python| python.series()) else { return Ok(()) };
    let new = wanted_python.unwrap_or_else(|| nearest_python(template, Some(&old)));
    if new != old {
        draft.set_python(&new, &format!("the nearest to {old} that {} has", template.name))?;
        follow_python(session, draft)?;
    }
    Ok(())
}

/// After the Python has changed.
pub fn follow_python(session: &Session, draft: &mut Draft) -> Result<()> {
    let Some(python) = draft.manifest.python_pin() else { return Ok(()) };
    let day = builds::wheels_day(&python);
    if let Some(old) = draft.manifest.as_of.filter(|old| *old < day) {
        let why = format!("packages had no wheels for Python {} on {old}", python.series());
        draft.repairs.add(format!("as-of: {old} -> {day}"), &why);
        draft.origins.insert("as-of".into(), why);
        draft.manifest.as_of = Some(day);
    }
    if session.context.is_offline { Ok(()) } else { other_release::follow_python(session, draft) }
}

fn nearest_python(template: &Template, old: Option<&Version>) -> Version {
    let Some(old) = old.map(Version::series) else { return template.python.clone() };
    builds::pythons_from(&old).into_iter().find(|python| template.pythons.contains(python)).unwrap_or(old)
}

/// A companion stays listed, so that it cannot be left out, and loses its version.
fn without_what_it_decides(template: &Template, manifest: &Manifest) -> Result<Manifest> {
    let mut decided = framework::CUDA_RUNTIMES.to_vec();
    if let Some(release) = &template.framework {
        decided.extend(framework::packages_of(&release.name));
        if !release.is_torch() {
            decided.push("cudnn");
        }
    }
    let is_companion = |name: &str| template.is_of(framework::TORCH) && framework::COMPANIONS.contains(&name);
    let mut manifest = Manifest { cuda: None, ..manifest.clone() };
    manifest.conda.retain(|asked| !decided.contains(&asked.name()));
    manifest.pip.retain(|line| !decided.contains(&line.identity().as_str()));
    for asked in manifest.conda.iter_mut().filter(|asked| is_companion(asked.name())) {
        *asked = asked.rewritten(asked.name())?;
    }
    for line in &mut manifest.pip {
        if let PipLine::Requirement(asked) = line
            && is_companion(asked.identity())
        {
            *asked = asked.rewritten(asked.identity())?;
        }
    }
    Ok(manifest)
}

/// What to tell of a move from one release to another.
pub fn what_may_break(from: &Template, to: &Template) -> Option<String> {
    let (old, new) = from.framework.as_ref().zip(to.framework.as_ref()).filter(|(old, new)| old != new)?;
    Some(format!(
        "the code was written for {old}, and gets {new}: the checks find names that are gone, \
         but not changed defaults, arguments or numerical results"
    ))
}

//! Locks a draft. Where that fails it gives way, by as little as it can, and tries again.

use crate::{
    catalog::modules,
    discover::{input_files, manifest_file, repository::packages},
    model::{
        error::{Error, Result},
        errors::{conflict::Conflict, solve::Trouble},
        framework,
        inputs::Inputs,
        lock::Locked,
        locks::Locks,
        package_names,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
    },
    ops::{
        mend::{after_build, draft::Draft, other_release},
        project_lock,
        project_lock::Resolved,
        revive::{
            loosen_conda,
            loosen_pip::{self, LocalCode},
        },
        session::Session,
        variants::view::View,
    },
    resolve::resolution::Update,
    sources::cache::space::Estimate,
    util::{files, paths, text},
};

const MOST_STEPS: usize = 30;

pub struct Solver<'a> {
    pub session: &'a Session,
    pub local_code: LocalCode,
    pub previous: Option<Locks>,
    pub update: Update,
}

impl<'a> Solver<'a> {
    pub fn new(session: &'a Session, local_code: LocalCode) -> Self {
        Self { session, local_code, previous: None, update: Update::Nothing }
    }

    pub fn solve(&self, draft: &mut Draft) -> Result<Resolved> {
        let mut steps = 0;
        loop {
            let error = match self.attempt(draft, self.local_code) {
                Ok(resolution) => return Ok(resolution),
                Err(error) => error,
            };
            steps += 1;
            tracing::info!("no lock yet: {error}");
            self.session.reporter().step("Looking for the least change that has a solution");
            let has_changed = self.session.without_steps(|| self.give_way(draft, &error))?;
            if !has_changed || steps == MOST_STEPS {
                return Err(error);
            }
        }
    }

    /// What this machine would install of a solution, and what it has yet to download for that.
    pub fn preview(&self, draft: &Draft, locks: &Locks, variant: &str) -> Result<(Locked, Estimate)> {
        let view = View::of(&self.inputs(draft, self.local_code)?, locks, variant, &self.session.groups)?;
        self.session.require_platform_for(view.lock.template.as_ref())?;
        let installation = self.session.installation(&view.inputs, &view.lock)?;
        Ok((installation.locked.clone(), installation.estimate()?))
    }

    /// From its text, so that the lock answers just what will be written.
    fn inputs(&self, draft: &Draft, local_code: LocalCode) -> Result<Inputs> {
        let mut manifest =
            manifest_file::parse_generated(&draft.text()?, &draft.manifest.base, self.session.catalog())?;
        if local_code == LocalCode::NeverRuns {
            let archives = own_source_archives(draft);
            let runs_code = |asked: &PipRequirement| {
                let start = format!("{}-", asked.identity());
                asked.is_direct()
                    || modules::demand_of(asked).is_some()
                    || archives.iter().any(|archive| archive.starts_with(&start))
            };
            manifest.pip = draft.manifest.pip.clone();
            let of_variants = manifest.variants.iter_mut().map(|variant| &mut variant.dependencies);
            let others = manifest.groups.values_mut().chain(of_variants).map(|listed| &mut listed.pip);
            for lines in others.chain([&mut manifest.pip]) {
                lines.retain(|line| !line.requirement().is_some_and(runs_code));
            }
        }
        input_files::read(manifest)
    }

    fn attempt(&self, draft: &Draft, local_code: LocalCode) -> Result<Resolved> {
        project_lock::resolve(self.session, &self.inputs(draft, local_code)?, self.previous.as_ref(), &self.update)
    }

    /// Says whether the draft has changed.
    fn give_way(&self, draft: &mut Draft, error: &Error) -> Result<bool> {
        if after_build::give_way(self.session, draft, error)? {
            return Ok(true);
        }
        if !is_about_requirements(error) {
            return Ok(false);
        }
        if let Some(Conflict::Pypi { report, .. }) = error.conflict()
            && let Some(name) =
                report.culprits.first().filter(|name| report.is_about_python && !framework::is_part(name))
            && other_release::with_a_wheel(self.session, draft, name, &format!("{name} has no wheel for this Python"))?
        {
            return Ok(true);
        }
        let has_others = self.inputs(draft, LocalCode::NeverRuns)?.manifest.pip != draft.manifest.pip;
        if has_others && self.local_code == LocalCode::MayRun && self.attempt(draft, LocalCode::NeverRuns).is_ok() {
            return self.give_way_on_sources(draft, error);
        }
        match self.loosen(draft, LocalCode::NeverRuns) {
            Ok(true) => Ok(true),
            Ok(false) => Ok(leave_out_culprit(draft, error)),
            Err(deeper) if is_about_requirements(&deeper) => Ok(after_build::give_way(self.session, draft, &deeper)?
                || leave_out_culprit(draft, &deeper)
                || leave_out_culprit(draft, error)),
            Err(other) => Err(other),
        }
    }

    /// All the rest has a solution, so the cause is in what is built from source.
    fn give_way_on_sources(&self, draft: &mut Draft, error: &Error) -> Result<bool> {
        let why = format!("it does not install beside the rest: {}", summary(error));
        let (compiled, plain): (Vec<_>, Vec<_>) =
            draft.own_packages().into_iter().partition(|own| after_build::has_extensions(draft, own));
        Ok(plain.first().is_some_and(|own| draft.put_on_path(own, &why))
            || self.loosen(draft, LocalCode::MayRun).unwrap_or(false)
            || compiled.first().is_some_and(|own| draft.put_on_path(own, &why))
            || leave_out_culprit(draft, error))
    }

    fn loosen(&self, draft: &mut Draft, local_code: LocalCode) -> Result<bool> {
        let resolver = self.session.resolver()?;
        let before = draft.text()?;
        draft.revise(|revived| loosen_conda::loosen(&resolver, revived))?;
        draft.revise(|revived| loosen_pip::loosen(&resolver, revived, local_code))?;
        Ok(draft.text()? != before)
    }
}

/// The names, normalised, of those in the repository's folders for `--find-links`.
fn own_source_archives(draft: &Draft) -> Vec<String> {
    let folder = |line: &PipLine| match line {
        PipLine::FindLinks(place) if !place.contains("://") => Some(draft.manifest.base.join(place)),
        _ => None,
    };
    let archives = draft.manifest.pip.iter().filter_map(folder).flat_map(|folder| files::search(&folder));
    archives
        .filter(|file| !paths::has_extension(file, "whl"))
        .map(|file| package_names::normalize(&paths::file_name(&file)))
        .collect()
}

/// And not about the network, the disk or the GPU.
pub fn is_about_requirements(error: &Error) -> bool {
    let is_a_build = |trouble| {
        matches!(trouble, Trouble::BuildFailed | Trouble::NeedsCompiler | Trouble::NeedsEnvironment | Trouble::Other)
    };
    error.is_conflict()
        || matches!(error.root(), Error::NoRoute { failures, .. } if failures.iter().any(|failure| failure.error.is_conflict()))
        || error.pypi_failure().is_some_and(|failure| is_a_build(failure.trouble))
        || after_build::failed_build(error).is_some()
}

pub fn summary(error: &Error) -> String {
    match error.conflict() {
        Some(Conflict::Pypi { report, .. }) => report.summary.clone(),
        Some(Conflict::Conda { .. }) => "it conflicts with the other conda packages".into(),
        _ => text::shortened(error.root().to_string().lines().next().unwrap_or_default().trim_end_matches(':'), 200),
    }
}

/// A conda package goes to pip if that is known to be the same. What the code does not import goes first.
fn leave_out_culprit(draft: &mut Draft, error: &Error) -> bool {
    let mut culprits = match error.conflict() {
        Some(Conflict::Pypi { report, .. }) => report.unknown_package.iter().chain(&report.culprits).cloned().collect(),
        Some(Conflict::Conda { culprits, .. }) => culprits.clone(),
        Some(Conflict::CondaUnavailable { requirement, .. }) => vec![requirement.name().into()],
        Some(
            Conflict::NoFile { name, .. }
            | Conflict::NoCompanion { name, .. }
            | Conflict::OtherCuda { name, .. }
            | Conflict::Placeholder { name, .. },
        ) => vec![name.clone()],
        Some(Conflict::NotMet { requirement, .. } | Conflict::NoCudaExtra { requirement, .. }) => {
            vec![package_names::normalize(&package_names::leading_name(requirement.trim_start_matches('`')))]
        }
        _ => error.pypi_failure().map(|failure| failure.requested.clone()).unwrap_or_default(),
    };
    culprits.retain(|name| name != "python" && !framework::is_part(name));
    culprits.sort_by_key(|name| draft.is_imported(name));
    let why = summary(error);
    culprits.iter().any(|name| {
        let on_pypi =
            draft.in_conda(name).and_then(|asked| packages::as_pip(asked.name(), asked.pin(), asked.line.as_ref()));
        match on_pypi.filter(|asked| modules::is_provider(asked.identity())) {
            Some(asked) => draft.set_pip(asked, &format!("from PyPI, since {why}")),
            None => draft.leave_out(name, &why),
        }
    })
}

//! Applies the fixes that a check's findings offer.

use std::collections::{HashMap, HashSet};

use jiff::ToSpan;

use crate::{
    catalog::modules,
    diagnose::{checks::Status, facts::probe_run, python_output},
    discover::repository::builds,
    model::{
        conda_requirement::CondaRequirement,
        error::Result,
        finding::{CheckId, Finding},
        fix::{Action, Installer},
        framework,
        gpu::Machine,
        pip_requirement::PipRequirement,
        template::Template,
        version::Version,
    },
    ops::{
        gpu_fit,
        mend::{after_build, draft::Draft, moving, other_release, solving},
        report::Report,
        session::Session,
    },
    util::text,
};

/// Remembers what it has tried, so that no fix is taken twice.
pub struct Fixer<'a> {
    session: &'a Session,
    machine: Machine,
    /// False where the user has named the template.
    may_move: bool,
    tried: Vec<Action>,
    /// For each package, the other releases that are still to be tried.
    releases_left: HashMap<String, Vec<PipRequirement>>,
    /// Those changed in this round. A second fix for one of them would undo the first.
    touched: HashSet<String>,
}

impl<'a> Fixer<'a> {
    pub fn new(session: &'a Session, draft: &Draft, may_move: bool) -> Result<Self> {
        let machine = gpu_fit::machine_for(session, &draft.manifest)?;
        Ok(Self {
            session,
            machine,
            may_move,
            tried: Vec::new(),
            releases_left: HashMap::new(),
            touched: HashSet::new(),
        })
    }

    /// With one fix for each error; `None` if none is left to try.
    pub fn mended(&mut self, draft: &Draft, report: &Report) -> Result<Option<Draft>> {
        let mut draft = draft.clone();
        self.touched.clear();
        if self.catch_up_with_the_framework(&mut draft, report)? {
            return Ok(Some(draft));
        }
        let mut has_changed = false;
        let errors: Vec<_> = report.findings.iter().filter(|finding| finding.is_error()).collect();
        // A search among releases may be needless once the other fixes are in, and a symptom goes with its cause.
        let is_a_search =
            |finding: &&Finding| finding.fixes.iter().any(|fix| matches!(fix.action, Action::OtherRelease(_)));
        let (searches, certain): (Vec<_>, Vec<_>) = errors.iter().copied().partition(is_a_search);
        let symptoms = errors.iter().flat_map(|error| &error.consequences).collect();
        for findings in [certain, symptoms, searches] {
            for finding in findings {
                has_changed |= self.apply_one(&mut draft, finding, report)?;
            }
            if has_changed {
                break;
            }
        }
        if !has_changed {
            let broken = report.facts.package_runs().iter().filter(|one| !one.run.failures.is_empty());
            for package in broken.map(|one| &one.package) {
                let why = "it does not import, and the entry points do without it";
                has_changed |= !draft.is_imported(&package.name) && draft.leave_out(&package.name, why);
            }
        }
        Ok(has_changed.then_some(draft))
    }

    /// A framework that is newer than `as-of` may need more of a dependency than it declares.
    fn catch_up_with_the_framework(&self, draft: &mut Draft, report: &Report) -> Result<bool> {
        let released = self.template(report)?.and_then(|template| template.released);
        let too_new = released.filter(|released| draft.manifest.as_of.is_some_and(|day| day < *released));
        let Some((released, failure)) = too_new.zip(probe_run::failures_of(&report.facts.import).first()) else {
            return Ok(false);
        };
        if !report.with_status(Status::Fail).contains(&CheckId::Import) {
            return Ok(false);
        }
        let why = "the framework does not import with what is older than itself";
        let package = python_output::lacking_module(failure).and_then(modules::provider_around);
        if let Some(name) = package.filter(|name| !framework::PINNED.contains(name))
            && let Some(bound) = other_release::at_least_as_of(self.session, draft, name, released)?
            && draft.set_pip(bound, why)
        {
            return Ok(true);
        }
        draft.repairs.add(format!("as-of: {released}"), why);
        draft.origins.insert("as-of".into(), why.into());
        draft.manifest.as_of = Some(released);
        Ok(true)
    }

    fn apply_one(&mut self, draft: &mut Draft, finding: &Finding, report: &Report) -> Result<bool> {
        for fix in &finding.fixes {
            let subject = subject_of(&fix.action);
            if self.touched.contains(&subject) {
                return Ok(false);
            }
            if self.tried.contains(&fix.action) && !matches!(fix.action, Action::OtherRelease(_)) {
                continue;
            }
            self.tried.push(fix.action.clone());
            if self.apply(draft, &fix.action, &text::shortened(&finding.message, 200), report)? {
                self.touched.insert(subject);
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn apply(&mut self, draft: &mut Draft, action: &Action, why: &str, report: &Report) -> Result<bool> {
        Ok(match action {
            Action::Install { name, versions, .. } if name == "python" => {
                self.bound_python(draft, versions, why, report)?
            }
            Action::Install { installer: Installer::Conda, name, versions } => {
                draft.set_conda(CondaRequirement::parse(&format!("{name}{versions}"))?, why)
            }
            Action::Install { installer: Installer::Pip, name, versions } => {
                let bound = PipRequirement::parse(&format!("{name}{versions}"))?;
                match draft.in_pip(name) {
                    Some(listed) if listed.is_direct() => false,
                    Some(listed) => {
                        draft.set_pip(listed.narrowed(&bound).map_or_else(|| listed.with_versions(versions), Ok)?, why)
                    }
                    None => draft.set_pip(bound, why),
                }
            }
            Action::InstallFrom { requirements, .. } => {
                let mut has_changed = false;
                for requirement in requirements {
                    has_changed |= draft.set_conda(CondaRequirement::parse(requirement)?, why);
                }
                has_changed
            }
            Action::Uninstall { name, .. } => draft.leave_out(name, why),
            Action::AddToolchain => after_build::add_toolchain(draft, why),
            Action::AddPath(folder) => {
                draft.repairs.add(format!("{folder} on Python's path"), why);
                draft.origins.entry("paths".into()).or_insert(why.into());
                draft.manifest.add_to_python_path(folder)
            }
            Action::MoveToTemplate(name) | Action::UseTemplate(name) => {
                let target = gpu_fit::find_template(self.session, name.as_str())?;
                self.move_as_far_as(draft, &target, why, report)?
            }
            Action::UseRoute { route, .. } => {
                draft.repairs.add(format!("route: {route}"), why);
                draft.manifest.route.replace(*route) != Some(*route)
            }
            Action::OtherRelease(name) => self.other_release(draft, name, why, report)?,
            _ => false,
        })
    }

    fn template(&self, report: &Report) -> Result<Option<Template>> {
        let name = report.managed().and_then(|managed| managed.template.as_ref());
        Ok(name.and_then(|name| self.session.catalog().official_called(name)).cloned())
    }

    /// To the nearest build that fits, of those which `suits` accepts.
    fn move_to(
        &mut self,
        draft: &mut Draft,
        near: &Template,
        suits: impl Fn(&Template) -> bool,
        why: &str,
        report: &Report,
    ) -> Result<bool> {
        let Some(release) = near.framework.as_ref().filter(|_| self.may_move) else { return Ok(false) };
        let fit = self.session.fit(&self.machine)?;
        // A CPU build was asked for, and is not to give way to a CUDA build.
        if near.is_for_cpu() {
            return Ok(false);
        }
        let mut templates = builds::fitting(&fit, release, near.cuda);
        templates.retain(|template| suits(template) && fit.accepts(template));
        let mut moved = draft.clone();
        match moving::to_first_available(self.session, &mut moved, &templates, report.python_version.clone(), why) {
            Ok(Some(_)) => *draft = moved,
            Err(error) if !solving::is_about_requirements(&error) && !error.is_unavailable() => return Err(error),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// To that release, or if it is not available, to one beyond it.
    fn move_as_far_as(&mut self, draft: &mut Draft, target: &Template, why: &str, report: &Report) -> Result<bool> {
        let version = |template: &Template| template.framework.as_ref().map(|release| release.version.clone());
        let current = report.framework.as_ref().map(|framework| framework.version.clone());
        let direction = version(target).cmp(&current);
        self.move_to(
            draft,
            target,
            |other| version(other) == version(target) || version(other).cmp(&version(target)) == direction,
            why,
            report,
        )
    }

    fn bound_python(&mut self, draft: &mut Draft, versions: &str, why: &str, report: &Report) -> Result<bool> {
        let bound = PipRequirement::parse(&format!("python{versions}"))?;
        let mut pythons = builds::pythons_from(&report.python_version.clone().unwrap_or_default());
        pythons.retain(|python| bound.allows(python));
        let template = self.template(report)?;
        let is_built = |python: &&Version| {
            template.as_ref().is_none_or(|own| own.pythons.is_empty() || own.pythons.contains(python))
        };
        let Some(python) = pythons.iter().find(is_built).or(pythons.first()) else { return Ok(false) };
        let mut changed = draft.clone();
        changed.set_python(python, why)?;
        moving::follow_python(self.session, &mut changed)?;
        if let Some(near) = template.as_ref().filter(|_| !is_built(&python))
            && !self.move_to(&mut changed, near, |other| other.pythons.contains(python), why, report)?
        {
            return Ok(false);
        }
        *draft = changed;
        Ok(true)
    }

    fn other_release(&mut self, draft: &mut Draft, name: &str, why: &str, report: &Report) -> Result<bool> {
        if let Some(template) = self.template(report)?.filter(|template| template.version_of(name).is_some()) {
            return self.other_framework_release(draft, &template, why, report);
        }
        let Some((installed, python)) = report.facts.inventory.version_of(name).zip(report.python_version.as_ref())
        else {
            return Ok(false);
        };
        if draft.in_pip(name).is_some_and(PipRequirement::is_direct) {
            return Ok(false);
        }
        if !self.releases_left.contains_key(name) {
            let mut others = other_release::around(self.session, draft, name, &installed, &python.series())?;
            others.reverse();
            self.releases_left.insert(name.into(), others);
        }
        Ok(self.releases_left.get_mut(name).and_then(Vec::pop).is_some_and(|other| draft.set_pip(other, why)))
    }

    /// Each is gigabytes, so only one from each side is tried.
    fn other_framework_release(
        &mut self,
        draft: &mut Draft,
        template: &Template,
        why: &str,
        report: &Report,
    ) -> Result<bool> {
        let Some(released) = template.released else { return Ok(false) };
        let tries = self.tried.iter().filter(
            |action| matches!(action, Action::OtherRelease(name) if framework::PINNED.contains(&name.as_str())),
        );
        match tries.count() {
            1 => self.move_to(
                draft,
                template,
                |other| other.released <= Some(released.saturating_sub(6.months())),
                why,
                report,
            ),
            2 => self.move_to(
                draft,
                template,
                |other| other.released >= Some(released.saturating_add(15.months())),
                why,
                report,
            ),
            _ => Ok(false),
        }
    }
}

/// What a fix changes.
fn subject_of(action: &Action) -> String {
    match action {
        Action::OtherRelease(name) if framework::PINNED.contains(&name.as_str()) => "template".into(),
        Action::Install { name, .. } | Action::Uninstall { name, .. } | Action::OtherRelease(name) => name.clone(),
        Action::MoveToTemplate(_) | Action::UseTemplate(_) | Action::UseRoute { .. } => "template".into(),
        other => format!("{other:?}"),
    }
}

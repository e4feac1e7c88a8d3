//! `project`: every module and name that the entry points reach is there.

use crate::{
    catalog::{lookup::Catalog, modules},
    diagnose::{
        facts::{
            all::Facts,
            from_packages::PackageRun,
            from_project::{BadSyntax, Fault, ProjectRun},
            probe_run::ProbeRun,
        },
        python_output,
        rules::{package_rules, remedies},
    },
    discover::{
        python::reach::{Need, Provider, Reference},
        repository::obstacles,
    },
    model::{
        code::Code,
        finding::{CheckId::Project, Finding, Severity},
        fix::{Action, Installer, Owner},
        pip_requirement::PipRequirement,
        version::Version,
    },
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let Some(run) = &facts.project else { return Vec::new() };
    let unreadable = |reason: &String| {
        Finding::error(Project, Code::CodeInvalid, reason).advice("restore the file, or change `entry:` in cuenv.yaml")
    };
    let mut findings: Vec<_> = run.unreadable.values().map(unreadable).collect();
    findings.extend(run.bad_syntax.iter().map(|bad| bad_syntax(facts, catalog, bad)));
    findings.extend(run.faults.iter().map(|fault| Explanation { facts, catalog, run, fault }.finding()));
    if let Some(call) = &run.gpu_call_at_import
        && facts.gpus().is_empty()
    {
        let message =
            format!("{} calls {} as it is imported, so it may need a GPU to start", call.place(), call.full_name());
        findings.push(Finding::warning(Project, Code::ImportNeedsGpu, message).fix(Action::CheckOnGpu));
    }
    if let Some(call) = &run.compilation_at_import
        && facts.nvcc.is_none()
    {
        let message = format!("{} compiles an extension as it is imported, and there is no nvcc", call.place());
        findings.push(Finding::error(Project, Code::NvccNeeded, message).fix(Action::AddToolchain));
    }
    findings
}

fn bad_syntax(facts: &Facts, catalog: &Catalog, bad: &BadSyntax) -> Finding {
    let BadSyntax { file, line, error, .. } = bad;
    let python = facts.layout.facts.version.clone().unwrap_or_default();
    let wanted = bad.pythons.as_ref().and_then(|range| PipRequirement::parse(&format!("python{range}")).ok());
    let finding =
        |what: String| Finding::error(Project, Code::CodeInvalid, format!("{file}:{line} {what}")).evidence(error);
    match wanted.filter(|wanted| !wanted.allows(&python)) {
        Some(wanted) => finding(format!("needs {wanted}")).fix(remedies::bound(facts, catalog, &wanted)),
        None if bad.is_python_2 => finding("is Python 2, and cuenv has only Python 3.6 and later".into())
            .advice("port the code to Python 3, as with 2to3; cuenv never edits it"),
        None => {
            finding(format!("is not valid in Python {python}")).advice("correct that line; cuenv never edits the code")
        }
    }
}

struct Explanation<'a> {
    facts: &'a Facts,
    catalog: &'a Catalog,
    run: &'a ProjectRun,
    fault: &'a Fault,
}

impl Explanation<'_> {
    fn finding(&self) -> Finding {
        let Fault { reference, failure, package, .. } = self.fault;
        if python_output::blames_the_machine(failure, !self.facts.gpus().is_empty()) && reference.is_some() {
            let message = format!("{}, which takes a GPU driver or a display", self.subject());
            return Finding::warning(Project, Code::ImportNeedsGpu, message)
                .evidence(text::last_lines(&failure.error, 1));
        }
        let finding = reference
            .as_ref()
            .and_then(|reference| self.of_own_code(reference).or_else(|| self.of_a_known_name(reference)))
            .or_else(|| self.of_a_missing_module())
            .or_else(|| self.of_a_missing_name())
            .unwrap_or_else(|| self.of_a_package());
        let is_told_already = |one: &PackageRun| Some(&one.package) == package.as_ref() && !one.run.failures.is_empty();
        if reference.as_ref().is_some_and(|reference| reference.need == Need::Deferred) {
            let message = format!("{}; only a call of that function needs it", finding.message);
            return Finding { severity: Severity::Warning, message, ..finding };
        }
        finding.symptom_if(self.facts.package_runs().iter().any(is_told_already))
    }

    fn subject(&self) -> String {
        match &self.fault.reference {
            Some(reference) if reference.provider == Provider::Library => format!("{} does not import", reference.file),
            Some(reference) => format!("{} uses {}", reference.place(), reference.full_name()),
            None => format!("`{}` failed", self.fault.failure.step),
        }
    }

    fn error(&self, code: Code, why: impl AsRef<str>) -> Finding {
        Finding::error(Project, code, format!("{}: {}", self.subject(), why.as_ref()))
    }

    fn version_of(&self, name: &str) -> Option<Version> {
        if name == "python" { self.facts.layout.facts.version.clone() } else { self.facts.inventory.version_of(name) }
    }

    fn of_own_code(&self, reference: &Reference) -> Option<Finding> {
        if reference.provider == Provider::Nothing {
            let finding = self.error(Code::NameMissing, "the repository's own module does not define it");
            return Some(finding.advice("that line has to change; cuenv never edits the code"));
        }
        let lacking = python_output::lacking_module(&self.fault.failure)?;
        match &reference.provider {
            Provider::Folder(folder) => Some(
                self.error(Code::ModuleMissing, format!("it is in the folder {folder}, which is not on Python's path"))
                    .fix(Action::AddPath(folder.clone())),
            ),
            Provider::Unbuilt(_) if modules::top_of(lacking) == reference.top() => {
                Some(self.of_a_submodule().unwrap_or_else(|| {
                    self.error(Code::ModuleMissing, "the repository has no such module, and nothing has built it")
                        .advice("if a setup.py builds it: cuenv add --pip -- '-e FOLDER'; else that line has to change")
                }))
            }
            _ => None,
        }
    }

    fn of_a_submodule(&self) -> Option<Finding> {
        let submodules = &self.run.submodules;
        if submodules.is_empty() {
            return None;
        }
        let folders = text::some_of(submodules.iter().map(|submodule| &submodule.folder));
        let finding =
            self.error(Code::SubmoduleMissing, format!("it may be in a submodule that is not fetched: {folders}"));
        Some(finding.fix_steps(submodules.iter().map(|submodule| Action::Run(submodule.command.clone()))))
    }

    /// The code insists on a version, or the table knows which releases have the name.
    fn of_a_known_name(&self, reference: &Reference) -> Option<Finding> {
        let insisted = reference.must_equal.as_ref().zip(self.fault.package.as_ref());
        let insisted =
            insisted.and_then(|(version, package)| PipRequirement::parse(&format!("{}=={version}", package.name)).ok());
        let (bound, version) =
            insisted.into_iter().chain(modules::bounds_for(&reference.full_name())).find_map(|bound| {
                let version = self.version_of(bound.identity()).filter(|version| !bound.allows(&version.release()))?;
                Some((bound, version))
            })?;
        let why = format!("that needs {bound}, and {version} is installed");
        Some(
            self.error(Code::NameMissing, why)
                .fix(remedies::bound(self.facts, self.catalog, &bound))
                .fix(self.or_edit()),
        )
    }

    fn of_a_missing_module(&self) -> Option<Finding> {
        let module = python_output::missing_module(&self.fault.failure)?;
        let asked = self.fault.reference.as_ref().filter(|reference| reference.top() == modules::top_of(module));
        // Under a namespace such as `google`, the inner name tells the package.
        let provider = modules::provider_around(&asked.map_or(module.into(), Reference::full_name));
        if let Some(package) =
            provider.filter(|package| self.version_of(package).is_none() && !self.is_in_a_package(module))
        {
            let why = format!("the module {module} is not installed");
            return Some(self.error(Code::ModuleMissing, why).fix(remedies::install(self.facts, package, "")));
        }
        if module.contains('.') || package_rules::known_row(self.facts, self.catalog, &self.as_package_run()).is_some()
        {
            return None;
        }
        let unknown = || {
            self.error(Code::ModuleMissing, format!("there is no module {module}; {}", obstacles::whereabouts(module)))
                .advice("add the package or the repository that it is from: cuenv add --pip NAME")
        };
        match provider {
            Some(package) => Some(
                self.error(Code::ModuleMissing, format!("this release of {package} has no module {module}"))
                    .fix(Action::OtherRelease(package.into())),
            ),
            None => {
                Some(self.of_a_submodule().filter(|_| modules::unpublished(module).is_none()).unwrap_or_else(unknown))
            }
        }
    }

    /// Another build of its provider may be installed, under another name.
    fn is_in_a_package(&self, module: &str) -> bool {
        module.contains('.')
            && self.fault.package.as_ref().is_some_and(|package| modules::is_provided_by(module, &package.name))
    }

    fn of_a_missing_name(&self) -> Option<Finding> {
        if python_output::lacking_module(&self.fault.failure).is_none() || self.fault.blame.is_some() {
            return None;
        }
        let package = self.fault.package.as_ref()?;
        if package_rules::known_row(self.facts, self.catalog, &self.as_package_run())
            .is_some_and(|row| row.sign.is_some())
        {
            return None;
        }
        let finding = self.error(Code::NameMissing, format!("{package} does not have it"));
        let finding = finding.evidence(text::last_lines(&self.fault.failure.error, 1));
        Some(finding.fix(Action::OtherRelease(package.name.clone())).fix(self.or_edit()))
    }

    /// As the `packages` check would explain it.
    fn of_a_package(&self) -> Finding {
        let Fault { reference, failure, package, .. } = self.fault;
        let one = self.as_package_run();
        if package.is_none() && package_rules::known_row(self.facts, self.catalog, &one).is_none() {
            let code = if reference.is_some() { Code::NameMissing } else { Code::CommandFailed };
            let finding = self.error(code, "no package is to blame").evidence(text::both_ends(&failure.error));
            return finding
                .evidence(&failure.place)
                .advice("the code or its input has to change; cuenv never edits it");
        }
        let finding = package_rules::explain(self.facts, self.catalog, &one, failure);
        let finding =
            Finding { check: Project, message: format!("{}: {}", self.subject(), finding.message), ..finding };
        match package.as_ref().filter(|_| reference.is_some() && finding.code == Code::PackageBroken) {
            Some(package) if finding.fixes.iter().all(|fix| matches!(fix.action, Action::Advice(_))) => {
                Finding { fixes: vec![Action::OtherRelease(package.name.clone()).into()], ..finding }
            }
            _ => finding,
        }
    }

    fn as_package_run(&self) -> PackageRun {
        let Fault { failure, package, blame, .. } = self.fault.clone();
        PackageRun {
            package: package.unwrap_or_else(|| Owner::new(Installer::Pip, "the", &Version::of("code"))),
            uses_gpu: false,
            run: ProbeRun { failures: vec![failure], ..ProbeRun::default() },
            on_gpu: None,
            blame,
        }
    }

    fn or_edit(&self) -> Action {
        let place = self.fault.reference.as_ref().map_or(self.fault.failure.place.clone(), Reference::place);
        Action::Advice(format!("or change {place}; cuenv never edits the code"))
    }
}

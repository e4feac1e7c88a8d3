//! The causes that a failed import or load gives away.

use std::path::Path;

use crate::{
    diagnose::{
        facts::{all::Facts, probe_run::Failure},
        python_output::{self, ImportSign, Step},
        rules::remedies,
    },
    model::{
        code::Code,
        finding::{CheckId, Finding, Severity},
        fix::{Action, VariableChange},
        version::Version,
    },
    util::text,
};

pub fn recognize(facts: &Facts, check: CheckId, failure: &Failure) -> Option<Finding> {
    let by_sign =
        python_output::import_signs(failure).into_iter().find_map(|sign| explain(facts, check, failure, sign));
    Some(by_sign.or_else(|| optional_module(facts, check, failure))?.evidence(&failure.error))
}

fn explain(facts: &Facts, check: CheckId, failure: &Failure, sign: ImportSign) -> Option<Finding> {
    let error = |code, message: &str| Finding::error(check, code, message);
    let bound = |name, versions| remedies::install(facts, name, versions);
    Some(match sign {
        ImportSign::MklLacksSymbol => {
            error(Code::MklIjit, "this MKL lacks a symbol that torch uses: it was dropped in 2024.1")
                .fix(bound("mkl", "<2024.1"))
        }
        ImportSign::ExecutableStack => {
            error(Code::ExecutableStack, "a library asks for an executable stack, which glibc 2.41 and later refuse")
                .fix_steps(clear_executable_stacks(facts))
        }
        ImportSign::OldLibstdcxx { library, lacks } => with_newer_libstdcxx(
            error(Code::LibstdcxxTooOld, &format!("the libstdc++ that loads first lacks {lacks}")),
            facts,
            &library,
        ),
        ImportSign::OldNvJitLink { needs } => {
            let package = facts
                .inventory
                .distribution_starting_with("nvidia-nvjitlink")
                .map_or("libnvjitlink", |wheel| &wheel.name);
            let install = remedies::install(facts, package, &needs.map(|cuda| format!(">={cuda}")).unwrap_or_default());
            error(Code::NvjitlinkMismatch, "cuSPARSE needs a newer nvJitLink than the one that loads")
                .fix(install)
                .symptom()
        }
        ImportSign::PillowLacksName => {
            error(Code::PillowVersion, "this torchvision imports a name that Pillow 7 removed")
                .fix(bound("pillow", "<7"))
        }
        ImportSign::NumpyAbi => {
            let numpy = numpy_version(facts).filter(|numpy| numpy.major() >= 2)?;
            let what = if check == CheckId::Packages { "it" } else { "the framework" };
            error(Code::Numpy2Abi, &format!("{what} was built for NumPy 1, and NumPy {numpy} is installed"))
                .fix(bound("numpy", "<2"))
        }
        ImportSign::PkgResources if is_held(facts, "setuptools", &[70]) => return None,
        ImportSign::PkgResources => {
            let is_optional = python_output::step(failure) == Step::Importing("torch.utils.cpp_extension");
            let severity = if is_optional { Severity::Warning } else { Severity::Error };
            let message =
                format!("`{}` needs a part of pkg_resources that this setuptools no longer has", failure.step);
            Finding::new(severity, check, Code::PkgResourcesGone, message).fix(bound("setuptools", "<70"))
        }
        ImportSign::DistutilsVersion if is_held(facts, "setuptools", &[59, 6]) => return None,
        ImportSign::DistutilsVersion => {
            let message = "torch.utils.tensorboard does not import with setuptools 59.6 or later";
            let severity = if check == CheckId::Packages { Severity::Error } else { Severity::Warning };
            Finding::new(severity, check, Code::DistutilsVersion, message).fix(bound("setuptools", "<=59.5.0"))
        }
    })
}

/// Whether that bound is in place already, and so cannot help.
fn is_held(facts: &Facts, name: &str, before: &[u32]) -> bool {
    facts.inventory.version_of(name).is_some_and(|version| version.is_before(before))
}

/// torch works without the modules under `torch.utils`.
fn optional_module(facts: &Facts, check: CheckId, failure: &Failure) -> Option<Finding> {
    if !matches!(python_output::step(failure), Step::Importing(module) if module.starts_with("torch.utils.")) {
        return None;
    }
    let install = python_output::missing_package(failure).map(|package| remedies::install(facts, package, ""));
    Some(Finding::warning(check, Code::ImportFailed, format!("{} failed", failure.step)).fix_steps(install))
}

fn numpy_version(facts: &Facts) -> Option<&Version> {
    facts
        .imported()
        .and_then(|import| import.numpy.as_ref())
        .or_else(|| Some(&facts.inventory.distribution("numpy")?.version))
}

fn clear_executable_stacks(facts: &Facts) -> Vec<Action> {
    if facts.is_managed() {
        return vec![Action::Repair];
    }
    let marked = facts
        .inventory
        .framework_libraries
        .iter()
        .filter(|library| library.binary.as_ref().is_ok_and(|binary| binary.has_executable_stack));
    // Through a copy, since the file may be a hard link into a package cache.
    let patch = r#"patchelf --clear-execstack --output "$f.new" "$f" && mv "$f.new" "$f""#;
    let steps = marked.map(|library| Action::Run(format!("f={}; {patch}", text::shell_word(&library.path))));
    steps.chain([Action::advice("or: export GLIBC_TUNABLES=glibc.rtld.execstack=2")]).collect()
}

fn with_newer_libstdcxx(finding: Finding, facts: &Facts, loaded: &Path) -> Finding {
    let prefix = &facts.subject.prefix;
    let own = prefix.join("lib/libstdc++.so.6");
    if let Some(change) = remedies::off_the_path(facts, loaded) {
        finding.suspect(change)
    } else if !facts.inventory.is_conda_prefix() {
        finding.advice("upgrade the system's libstdc++, or use `cuenv create`, which brings its own")
    } else if !loaded.starts_with(prefix) && facts.inventory.owner(&own).is_some() {
        finding.suspect(VariableChange::set("LD_PRELOAD", own.display()))
    } else if facts.is_managed() {
        finding.fix(Action::Update(vec!["libstdcxx-ng", "libstdcxx"]))
    } else {
        finding.fix(Action::from_conda_forge("libstdcxx-ng>=13"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnose::{facts::probe_run::Ending, rules::sample};

    fn recognized(step: &str, error: &str, change: impl FnOnce(&mut Facts)) -> Option<Finding> {
        recognize(&sample::changed(change), CheckId::Import, &Failure::new(step, Ending::Raised, error))
    }

    #[test]
    fn each_sign_has_its_code_and_severity() {
        use Severity::*;
        for (step, error, code, severity) in [
            ("import torch", "undefined symbol: iJIT_NotifyEvent", Code::MklIjit, Error),
            ("import torch", "cannot enable executable stack", Code::ExecutableStack, Error),
            ("import torch", "/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found", Code::LibstdcxxTooOld, Error),
            ("import torch", "undefined symbol: __nvJitLinkComplete_12_4", Code::NvjitlinkMismatch, Error),
            ("import torchvision", "cannot import name 'PILLOW_VERSION'", Code::PillowVersion, Error),
            ("import torch", "No module named 'pkg_resources'", Code::PkgResourcesGone, Error),
            ("import torch.utils.cpp_extension", "No module named 'pkg_resources'", Code::PkgResourcesGone, Warning),
            (
                "import torch.utils.tensorboard",
                "'distutils' has no attribute 'version'",
                Code::DistutilsVersion,
                Warning,
            ),
            ("import torch.utils.tensorboard", "No module named 'six'", Code::ImportFailed, Warning),
        ] {
            let finding = recognized(step, error, |_| {}).unwrap();
            assert_eq!((finding.code, finding.severity, finding.fixes.len()), (code, severity, 1), "{error}");
        }
    }

    #[test]
    fn numpy_is_blamed_only_from_version_2() {
        let with_numpy = |version| {
            recognized("converting to NumPy", "", |facts| {
                facts.inventory.distributions.push(sample::wheel("numpy", version))
            })
        };
        assert_eq!(with_numpy("2.0.1").unwrap().code, Code::Numpy2Abi);
        assert!(with_numpy("1.26.4").is_none());
    }
}

//! `toolchain`: the compilers that would build an extension.

use crate::{
    catalog::{cuda_releases::CudaRelease, lookup::Catalog},
    diagnose::facts::{
        all::{Compiled, Facts},
        probe_run,
    },
    model::{
        code::Code,
        finding::{CheckId, Finding},
        fix::{Action, Fix, VariableChange},
    },
    prefix::compilers::{msvc::Msvc, nvcc::Nvcc},
    util::text,
};

pub fn rule(facts: &Facts, catalog: &Catalog) -> Vec<Finding> {
    let cause = home_elsewhere(facts).or_else(|| {
        let nvcc = facts.nvcc.as_ref()?;
        let release = catalog.cuda.get(nvcc.version);
        other_cuda(facts, nvcc)
            .or_else(|| gcc_too_new(facts, nvcc, release))
            .or_else(|| no_msvc(facts, nvcc, release))
            .or_else(|| unknown_gpu(facts, nvcc, release?))
    });
    let mut findings = Vec::from_iter(cause);
    findings.extend(program_failure(facts));
    for failure in probe_run::failures_of(&facts.built_extension) {
        findings.push(
            compile_failure(facts, format!("{} failed", failure.step)).evidence(text::first_error(&failure.error)),
        );
    }
    findings
}

/// Nothing else uses the compilers, so a mismatch is only a note, unless the environment is there to compile.
fn mismatch(facts: &Facts, code: Code, message: String) -> Finding {
    if facts.compiled.is_some() || facts.built_extension.is_some() {
        Finding::error(CheckId::Toolchain, code, message)
    } else {
        Finding::note(CheckId::Toolchain, code, message + "; harmless until you compile an extension")
    }
}

/// cuenv's own toolchain, else the conda package if there is one, else `otherwise`.
fn get_compiler(facts: &Facts, in_conda: Option<String>, otherwise: impl Into<Fix>) -> Fix {
    if facts.is_managed() {
        return Action::AddToolchain.into();
    }
    match in_conda {
        Some(requirement) if facts.inventory.is_conda_prefix() => Action::from_conda_forge(requirement).into(),
        _ => otherwise.into(),
    }
}

fn home_elsewhere(facts: &Facts) -> Option<Finding> {
    let prefix = &facts.subject.prefix;
    let (variable, home) =
        ["CUDA_HOME", "CUDA_PATH"].into_iter().find_map(|name| Some((name, facts.subject.variables.path(name)?)))?;
    let (why, change) = if facts.inventory.conda_package("cuda-nvcc").is_some() && !home.starts_with(prefix) {
        ("though the environment has its own nvcc", VariableChange::set(variable, prefix.display()))
    } else if facts.nvcc.is_none() && facts.inventory.framework.is_some() {
        ("where there is no nvcc", VariableChange::unset(variable))
    } else {
        return None;
    };
    Some(
        mismatch(facts, Code::CudaHomeElsewhere, format!("{variable} points at {}, {why}", home.display()))
            .suspect(change),
    )
}

fn other_cuda(facts: &Facts, nvcc: &Nvcc) -> Option<Finding> {
    let wanted = facts.inventory.torch()?.cuda.filter(|cuda| cuda.major() != nvcc.version.major())?;
    let matching = facts
        .host
        .toolkits
        .iter()
        .find(|toolkit| toolkit.version.is_some_and(|version| version.major() == wanted.major()));
    let fix = match matching {
        Some(toolkit) => Action::set_variable("CUDA_HOME", toolkit.path.display()).into(),
        None => {
            let in_conda = (wanted.major() >= 12).then(|| format!("cuda-nvcc={wanted}"));
            get_compiler(
                facts,
                in_conda,
                Action::Advice(format!("install the CUDA {wanted} toolkit, and point CUDA_HOME at it")),
            )
        }
    };
    let message = format!("nvcc is CUDA {} and torch is CUDA {wanted}", nvcc.version);
    Some(mismatch(facts, Code::NvccMismatch, message).evidence(nvcc.path.display()).fix(fix))
}

fn gcc_too_new(facts: &Facts, nvcc: &Nvcc, release: Option<&CudaRelease>) -> Option<Finding> {
    let limit = nvcc.gcc_limit.or(release.map(|release| release.max_gcc))?;
    let gcc = nvcc.gcc.as_ref().filter(|gcc| gcc.major > limit)?;
    let by_hand = Action::Run(format!("export CC=gcc-{limit} CXX=g++-{limit}")).why("after installing them");
    let message = format!("nvcc {} accepts gcc up to {limit}, and gcc is {}", nvcc.version, gcc.major);
    Some(mismatch(facts, Code::GccTooNew, message).evidence(gcc.path.display()).fix(get_compiler(
        facts,
        Some(format!("gxx_linux-64={limit}")),
        by_hand,
    )))
}

fn no_msvc(facts: &Facts, nvcc: &Nvcc, release: Option<&CudaRelease>) -> Option<Finding> {
    let limit = nvcc.msvc_limit.or(release.map(|release| release.max_msvc)).unwrap_or(u32::MAX);
    let lack = Msvc::choose(nvcc.msvc.as_ref()?, nvcc.version, limit).err()?;
    let code = if lack.is_any_installed { Code::MsvcTooNew } else { Code::MsvcMissing };
    Some(mismatch(facts, code, lack.problem).advice(lack.hint))
}

/// cuenv's own toolchain compiles PTX for such a GPU, so this never stops a build there.
fn unknown_gpu(facts: &Facts, nvcc: &Nvcc, release: &CudaRelease) -> Option<Finding> {
    let gpu = facts.gpus().into_iter().find(|gpu| release.predates(gpu.arch))?;
    let target = release.nearest_target(gpu.arch)?;
    let message =
        format!("nvcc {} does not know {gpu}, so extensions can be compiled for it only as PTX", nvcc.version);
    let as_ptx = Action::set_variable("TORCH_CUDA_ARCH_LIST", format!("{}+PTX", target.capability()));
    Some(Finding::note(CheckId::Toolchain, Code::NvccArchUnknown, message).fix(as_ptx))
}

fn compile_failure(facts: &Facts, message: impl Into<String>) -> Finding {
    let fix = match facts.compiled {
        Some(_) => Action::Repair.into(),
        None => get_compiler(facts, None, Action::advice("install a CUDA toolkit that matches torch, and ninja")),
    };
    Finding::error(CheckId::Toolchain, Code::CompileFailed, message).fix(fix).symptom()
}

fn program_failure(facts: &Facts) -> Option<Finding> {
    let asked = facts.subject.toolchain().map_or(&[][..], |toolchain| &toolchain.architectures);
    match facts.compiled.as_ref()? {
        Compiled::Failed { error } => {
            Some(compile_failure(facts, "nvcc does not compile a small program").evidence(error))
        }
        Compiled::NotRun { architectures } | Compiled::Ran { architectures, .. }
            if !asked.is_empty() && architectures != asked =>
        {
            Some(compile_failure(
                facts,
                format!("nvcc was asked for {} and gave {}", text::join(asked, " "), text::join(architectures, " ")),
            ))
        }
        Compiled::Ran { error: Some(error), .. } => {
            Some(compile_failure(facts, "the compiled program does not run on the GPU").evidence(error))
        }
        Compiled::NotRun { .. } | Compiled::Ran { .. } => None,
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;
    use crate::{
        diagnose::{facts::subject::Managed, rules::sample},
        model::{cuda::CudaVersion, finding::Severity, gpu::Arch, version::Version},
        prefix::compilers::{nvcc::Gcc, toolchain::Toolchain},
    };

    fn nvcc(major: u32, minor: u32) -> Nvcc {
        Nvcc {
            path: "/cuda/bin/nvcc".into(),
            version: CudaVersion::new(major, minor),
            found_by: "PATH".into(),
            gcc_limit: None,
            msvc_limit: None,
            gcc: None,
            msvc: None,
        }
    }

    fn codes_with(nvcc: Nvcc) -> Vec<Code> {
        sample::codes(rule, |facts| facts.nvcc = Some(nvcc))
    }

    #[test]
    fn nvcc_must_suit_torch_the_host_compiler_and_the_gpu() {
        let msvc = Msvc { script: PathBuf::new(), toolset: Version::of("14.44.1") };
        assert_eq!(codes_with(nvcc(11, 8)), []);
        assert_eq!(codes_with(nvcc(12, 1)), [Code::NvccMismatch]);
        assert_eq!(codes_with(nvcc(11, 0)), [Code::NvccArchUnknown]);
        assert_eq!(
            codes_with(Nvcc { gcc: Some(Gcc { path: "/bin/gcc".into(), major: 13 }), ..nvcc(11, 3) }),
            [Code::GccTooNew]
        );
        assert_eq!(codes_with(Nvcc { msvc: Some(Vec::new()), ..nvcc(11, 3) }), [Code::MsvcMissing]);
        assert_eq!(codes_with(Nvcc { msvc: Some(vec![msvc]), ..nvcc(11, 3) }), [Code::MsvcTooNew]);
    }

    #[test]
    fn a_mismatch_is_an_error_only_where_something_is_compiled() {
        let with = |compiled| {
            sample::only(rule, |facts| {
                facts.subject.variables.set("CUDA_HOME", "/gone");
                facts.compiled = compiled;
            })
        };
        assert_eq!((with(None).code, with(None).severity), (Code::CudaHomeElsewhere, Severity::Note));
        assert_eq!(with(Some(Compiled::NotRun { architectures: Vec::new() })).severity, Severity::Error);
    }

    #[test]
    fn the_program_must_compile_for_what_was_asked_and_run() {
        let with = |compiled| {
            sample::codes(rule, |facts| {
                let toolchain = Toolchain { architectures: vec![Arch(86)], ..Toolchain::new(CudaVersion::new(11, 3)) };
                facts.subject.managed = Some(Managed { toolchain: Some(toolchain), ..Managed::default() });
                facts.compiled = Some(compiled);
            })
        };
        assert_eq!(with(Compiled::Ran { architectures: vec![Arch(86)], error: None }), []);
        assert_eq!(
            with(Compiled::Ran { architectures: vec![Arch(86)], error: Some("no".into()) }),
            [Code::CompileFailed]
        );
        assert_eq!(with(Compiled::NotRun { architectures: vec![Arch(52)] }), [Code::CompileFailed]);
        assert_eq!(with(Compiled::Failed { error: String::new() }), [Code::CompileFailed]);
    }
}

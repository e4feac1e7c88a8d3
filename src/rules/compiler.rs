//! The compilers that would build an extension. Nothing else uses them, so a mismatch is only a note.

use super::fixes;
use crate::{
    catalog::cuda,
    findings::{Finding, Rung::Build},
    probe::Facts,
    support::{text::shell_word, version::dotted},
};

pub fn findings(facts: &Facts) -> Vec<Finding> {
    let torch = facts.inventory.framework.as_ref().filter(|framework| framework.name == "torch");
    let (Some(nvcc), Some(wanted)) = (&facts.compiler, torch.and_then(|torch| torch.cuda.as_ref())) else {
        return Vec::new();
    };
    let add = |specs: &str| {
        fixes::cuenv(facts, "add").map(|add| format!("{add} {specs}")).or_else(|| {
            (!facts.inventory.conda.is_empty())
                .then(|| fixes::conda(facts, "install", &format!("-c conda-forge {specs}")))
        })
    };
    if dotted(&nvcc.version).major() != dotted(wanted).major() {
        let matching = facts.host.toolkits.iter().find(|toolkit| {
            toolkit.version.as_ref().is_some_and(|version| dotted(version).major() == dotted(wanted).major())
        });
        let fix = matching
            .map(|toolkit| format!("export CUDA_HOME={}", shell_word(&toolkit.path)))
            .or_else(|| add(&format!("cuda-nvcc={wanted}")).filter(|_| dotted(wanted).major() >= 12));
        let message = format!(
            "nvcc is CUDA {} and torch is CUDA {wanted}: harmless until you compile an extension, which torch will then refuse",
            nvcc.version
        );
        return vec![
            Finding::note(Build, "nvcc-mismatch", message)
                .evidence(nvcc.path.display().to_string())
                .fix(fix.unwrap_or_else(|| format!("# install the CUDA {wanted} toolkit, and point CUDA_HOME at it"))),
        ];
    }
    let limit = nvcc.gcc_limit.or_else(|| Some(cuda::release(&nvcc.version)?.max_gcc));
    let too_new = nvcc.gcc.as_ref().zip(limit).filter(|((_, gcc), limit)| gcc > limit).map(|((path, gcc), limit)| {
        Finding::note(
            Build,
            "gcc-too-new",
            format!(
                "nvcc {} accepts gcc up to {limit}, and gcc is {gcc}: harmless until you compile an extension",
                nvcc.version
            ),
        )
        .evidence(path.display().to_string())
        .fix(
            add(&format!("gxx_linux-64={limit}"))
                .unwrap_or_else(|| format!("export CC=gcc-{limit} CXX=g++-{limit}  # after installing them")),
        )
    });
    too_new.into_iter().collect()
}

//! `packages`: each that uses CUDA finds its libraries, and computes on the GPU.

use crate::{
    catalog::{
        cuda_suppliers::Supplier,
        known_packages::{GpuUse, KnownPackage},
        lookup::Catalog,
    },
    diagnose::{
        facts::{
            all::Facts,
            from_packages::{OpenedLibrary, PackageRun},
            probe_run,
        },
        origins,
        python_output::{self, Step},
        rules::{compute_rules, remedies},
    },
    model::{
        code::Code,
        finding::{CheckId::Packages, Finding, Severity},
        fix::{Action, Fix, Installer},
        pip_requirement::PipRequirement,
        version::Version,
    },
    util::text,
};

pub fn finding(facts: &Facts, catalog: &Catalog, one: &PackageRun) -> Option<Finding> {
    let known = catalog.packages.named(&one.package.name)?;
    let mut finding = overwritten(facts, known, one)
        .or_else(|| lacks_libraries(facts, known, one))
        .or_else(|| fails_on_gpu(facts, known, one))
        .or_else(|| needs_torch_first(one))
        .or_else(|| has_no_cuda(facts, known, one))?;
    if known.gpu == GpuUse::Optional || (known.gpu == GpuUse::Alone && !facts.is_managed()) {
        finding.severity = finding.severity.max(Severity::Warning);
    }
    Some(finding)
}

fn overwritten(facts: &Facts, known: &KnownPackage, one: &PackageRun) -> Option<Finding> {
    let twin = facts.inventory.distribution(known.cpu_twin.as_ref()?)?;
    let failure = one.run.failures.first().filter(|failure| python_output::step(failure) == Step::Other)?;
    let message = format!("{} cannot use the GPU: {} has overwritten its files", one.package, twin.name);
    let finding = Finding::error(Packages, Code::PackageBroken, message).evidence(&failure.error);
    let uninstall = Action::Uninstall { installer: Installer::Pip, name: twin.name.clone() };
    Some(match &facts.subject.managed {
        Some(managed) if managed.listed.names.contains(&twin.name) => finding.fix(uninstall),
        Some(_) => finding.advice(format!("drop the package that brings {}, or take its extra for the GPU", twin.name)),
        None => finding.fix(uninstall).fix(remedies::reinstall(facts, Some(&one.package))),
    })
}

/// Many use such a package on the CPU on purpose.
fn has_no_cuda(facts: &Facts, known: &KnownPackage, one: &PackageRun) -> Option<Finding> {
    let build = known.build_of(&one.package.name, &one.package.version)?;
    let message =
        format!("{} was not tried on the GPU: it needs {build}, and the environment has no CUDA", one.package);
    let advice = "for the GPU, set `cuda:` in cuenv.yaml, or give `cuenv create` a template";
    (!one.uses_gpu && facts.runtime().is_none() && !facts.gpus().is_empty())
        .then(|| Finding::note(Packages, Code::PackageCudaMissing, message).advice(advice))
}

fn lacks_libraries(facts: &Facts, known: &KnownPackage, one: &PackageRun) -> Option<Finding> {
    let is_lacking =
        |library: &&OpenedLibrary| library.error.as_ref().is_some_and(|error| !error.contains("libcuda.so"));
    let lacking: Vec<_> = one.run.facts.libraries.iter().filter(is_lacking).collect();
    // Then it has found them in some way of its own.
    if one.works_on_gpu() {
        return None;
    }
    let first = lacking.first()?;
    let names: Vec<_> = lacking.iter().map(|library| library.name.as_str()).collect();
    let package = &one.package;
    let message = format!("{package} cannot use the GPU: it does not find {}", text::some_of(&names));
    let finding = Finding::error(Packages, Code::PackageCudaMissing, message).evidence(text::join(&first.error, ""));

    let own =
        |name: &&str| facts.inventory.cuda_libraries.iter().find(|library| library.soname() == **name)?.path.parent();
    if let Some(folders) = names.iter().map(own).collect::<Option<Vec<_>>>() {
        let through_torch = one.run.facts.libraries.iter().filter(|library| library.needs_torch_first);
        let folders = folders.into_iter().chain(through_torch.filter_map(|library| library.path.as_ref()?.parent()));
        let folders = text::join(text::unique(folders).iter().map(|folder| folder.display()), ":");
        return Some(finding.suspect(remedies::first_on_library_path(facts, folders.as_ref())));
    }
    let built_for = known.build_of(&package.name, &package.version).map(|build| build.cuda);
    Some(match matching_release(facts, known, one) {
        Some(fix) => finding.fix(fix),
        None => finding.fix_steps(bring(facts, &names, built_for)),
    })
}

/// The releases that were built for the environment's CUDA and cuDNN, unless this is one of them.
fn matching_release(facts: &Facts, known: &KnownPackage, one: &PackageRun) -> Option<Fix> {
    let cudnn = origins::libraries(facts).into_iter().find(|library| library.name == "cudnn");
    let cudnn = cudnn.and_then(|library| library.version).map(|version| Version::of(version).major());
    let cuda = facts.runtime()?.major();
    let releases = known
        .releases_for(cuda, cudnn)
        .filter(|releases| !releases.matches(&one.package.name, &one.package.version))?;
    if !releases.is_named(&one.package.name) {
        return Some(Action::Advice(format!("replace it with {releases}, which is for CUDA {cuda}")).into());
    }
    Some(Action::from_pypi(releases.identity(), releases.range()).why("built for the environment's CUDA and cuDNN"))
}

/// Adds the packages of these libraries. `built_for` is the major version of CUDA that they go with, where that is known.
pub fn bring(facts: &Facts, names: &[&str], built_for: Option<u32>) -> Vec<Fix> {
    let present = facts.runtime().map(|runtime| runtime.major());
    let cuda = built_for.or(names.iter().find_map(|name| Supplier::cuda_told_by(name))).or(present);
    let suppliers = text::unique(names.iter().filter_map(|name| Supplier::of(name, cuda?)));
    // conda holds one major version of CUDA.
    if facts.inventory.is_conda_prefix() && present.is_none_or(|present| Some(present) == cuda) {
        let wanted = text::unique(suppliers.iter().map(|supplier| supplier.conda()));
        if !wanted.iter().all(|package| facts.inventory.has_conda(package)) {
            return vec![Action::all_from_conda_forge(&wanted).into()];
        }
    }
    // A wheel that is there in another version is one that something else needs.
    let wheels: Vec<_> = suppliers.iter().map(|supplier| supplier.wheel(None)).collect();
    let is_free = |wheel: &PipRequirement| facts.inventory.distribution(wheel.identity()).is_none();
    if !facts.is_managed() && cuda >= Some(11) && !wheels.is_empty() && wheels.iter().all(is_free) {
        return wheels.iter().map(|wheel| Action::from_pypi(wheel.identity(), wheel.range()).into()).collect();
    }
    vec![
        Action::advice(
            "take its build for the environment's CUDA, or give it an environment of its own with `cuenv create`",
        )
        .into(),
    ]
}

fn fails_on_gpu(facts: &Facts, known: &KnownPackage, one: &PackageRun) -> Option<Finding> {
    let failure = probe_run::failures_of(&one.on_gpu).first()?;
    let printed = one.on_gpu.as_ref().map_or("", |run| &run.stderr);
    let finding = compute_rules::by_sign(facts, Packages, failure, printed).unwrap_or_else(|| {
        Finding::error(Packages, Code::PackageGpuFailed, format!("{} does not work on the GPU", one.package))
    });
    let advice =
        || Action::Advice(format!("take a release of {} for this GPU, driver and CUDA", one.package.name)).into();
    let fix = finding.fixes.is_empty().then(|| matching_release(facts, known, one).unwrap_or_else(advice));
    Some(finding.evidence(text::both_ends(&failure.error)).fix_steps(fix))
}

fn needs_torch_first(one: &PackageRun) -> Option<Finding> {
    let library = one.run.facts.libraries.iter().find(|library| library.needs_torch_first)?;
    let message = format!("{} finds {} only once torch is imported", one.package, library.name);
    Some(Finding::note(Packages, Code::PackageNeedsTorchFirst, message).advice("import torch before it"))
}

//! The part of a generation's record that is known before anything is installed.

use crate::{
    env::{activation::state, install::installation::Installation, store::record::Record},
    model::{cuda::CudaVersion, error::Result, gpu::Arch, pypi_package::IndexKind, template::Template},
    prefix::compilers::toolchain::Toolchain,
    resolve::cuda_users,
};

/// What a toolchain builds for when neither the machine nor the template tells.
const COMMON_GPUS: [Arch; 4] = [Arch(75), Arch(80), Arch(86), Arch(90)];

pub fn record(installation: &Installation) -> Result<Record> {
    let Installation { inputs, lock, locked, .. } = installation;
    let template = lock.template.as_ref();
    let routes = template.map(|template| template.routes_on(installation.platform())).unwrap_or_default();
    let has_cpu_wheel = locked.pypi.iter().any(|package| package.index == Some(IndexKind::Torch("cpu".into())));
    let packages = locked.packages();
    let has_tensorflow =
        packages.iter().any(|package| matches!(package.name.as_str(), "tensorflow" | "tensorflow-gpu"));
    let cuda = cuda_versions(installation);
    let is_without_cuda = template.is_some_and(Template::is_for_cpu) || installation.platform().is_osx();
    let has_cuda_users = installation.platform().is_linux()
        && !is_without_cuda
        && !cuda_users::among(&installation.context().catalog, locked, cuda.first().copied()).is_empty();
    Ok(Record {
        platform: Some(installation.platform()),
        template: template.map(|template| template.name.clone()),
        route: locked.route,
        next_route: routes.into_iter().skip_while(|route| Some(*route) != locked.route).nth(1),
        framework: template
            .and_then(|template| template.framework.clone())
            .or_else(|| locked.frameworks().into_iter().next()),
        cuda,
        cpu_on_purpose: is_without_cuda || inputs.manifest.asks_for_cpu() || has_cpu_wheel,
        is_without_cuda,
        python: locked.python_version(),
        variables: inputs.manifest.variables.clone(),
        paths: inputs.manifest.paths.clone(),
        opens_by_name: (has_tensorflow && !is_without_cuda && !locked.conda.is_empty()) || has_cuda_users,
        toolchain: if inputs.manifest.toolchain { Some(toolchain(installation)?) } else { None },
        ..Record::default()
    })
}

/// The runtime, then what the framework was compiled with where that differs.
fn cuda_versions(installation: &Installation) -> Vec<CudaVersion> {
    let stated = installation.inputs.manifest.cuda_version().map(CudaVersion::series);
    let Some(runtime) = installation.lock.template.as_ref().map_or(stated, |template| template.cuda) else {
        return Vec::new();
    };
    // conda-forge's builds are named like `cuda112py39`.
    let build = installation.locked.conda_package("pytorch").map(|torch| torch.package_record.build.as_ref());
    let in_build = build
        .filter(|build: &&str| build.starts_with("cuda"))
        .and_then(CudaVersion::in_name)
        .filter(|cuda| cuda.has_minor());
    match installation.recipe().and_then(|recipe| recipe.built_with).or(in_build) {
        Some(built_with) if built_with != runtime => vec![runtime, built_with],
        _ => vec![runtime],
    }
}

fn toolchain(installation: &Installation) -> Result<Toolchain> {
    let context = installation.context();
    aimed(Toolchain::of(installation.locked, &state::undone(&context.variables), &context.catalog)?, installation)
}

/// Aimed at `gpus:`, else the GPUs that are present, else all that the framework serves.
pub fn aimed(toolchain: Toolchain, installation: &Installation) -> Result<Toolchain> {
    let context = installation.context();
    let listed = installation.inputs.manifest.listed_gpus();
    let is_listed = !listed.is_empty();
    let gpus = if is_listed { listed } else { installation.gpus_under(&state::undone(&context.variables))? };
    let architectures: Vec<Arch> = if !gpus.is_empty() {
        gpus.iter().map(|gpu| gpu.arch).collect()
    } else if let Some(code) = installation.recipe().and_then(|recipe| recipe.code.as_ref()) {
        code.native.clone()
    } else {
        COMMON_GPUS.into()
    };
    Ok(Toolchain { is_listed, ..toolchain.aimed_at(&architectures, &context.catalog) })
}

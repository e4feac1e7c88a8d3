//! Where each framework's CPU build comes from, on each platform.

use rattler_conda_types::Subdir;

use crate::model::{
    channel,
    conda_requirement::CondaRequirement,
    framework::{self, Framework},
    pip_requirement::PipRequirement,
    route::Route,
    target,
    template::{Recipe, WheelPin},
    template_name::TemplateName,
    version::Version,
};

/// A folder of the PyTorch wheel index.
const CPU_FOLDER: &str = "cpu";

/// The name, and the aliases. `next` is the release that follows: the last of a series takes the short name.
pub fn names(release: &Framework, next: Option<&Version>) -> (TemplateName, Vec<TemplateName>) {
    let Framework { name, version } = release;
    let series = version.series();
    let full_name = TemplateName::new(format!("{name}-{version}-cpu"));
    if next.is_some_and(|next| next.starts_with(&series)) {
        return (full_name, Vec::new());
    }
    let mut aliases = vec![full_name];
    aliases.extend(next.is_none().then(|| TemplateName::new(format!("{name}-cpu"))));
    (TemplateName::new(format!("{name}-{series}-cpu")), aliases)
}

pub fn of_torch(torch: &Version, companions: &[(&str, &Version)], platform: Subdir) -> Vec<Recipe> {
    let is_intel = matches!(platform, Subdir::Linux64 | Subdir::Win64);
    let mut recipes = Vec::new();
    if is_intel && !torch.is_before(&[1, 2]) && torch.is_before(&[2, 6]) {
        let mut recipe = torch_from_conda(Route::Channels, "pytorch", torch, companions);
        recipe.conda.push(CondaRequirement::built_in("pytorch::cpuonly"));
        recipes.push(Recipe { channels: vec!["pytorch".into()], ..recipe });
    }
    if is_intel || !torch.is_before(&[1, 8]) {
        recipes.push(torch_from_wheels(torch, companions, platform));
    }
    let first_on_conda_forge = match platform {
        Subdir::Linux64 => [1, 6],
        Subdir::Win64 => [2, 5],
        _ => [1, 13],
    };
    if !torch.is_before(&first_on_conda_forge) {
        recipes.push(torch_from_conda(Route::CondaForge, channel::CONDA_FORGE, torch, companions));
    }
    recipes
}

/// Each companion's own dependency on torch picks its version, since conda-forge pairs them otherwise than PyPI does.
fn torch_from_conda(route: Route, channel: &str, torch: &Version, companions: &[(&str, &Version)]) -> Recipe {
    let companion = |(name, _): &(&str, &Version)| {
        let build = if has_own_builds(name, torch) { "*cpu*" } else { "*" };
        CondaRequirement::built_in(format!("{channel}::{name} * {build}"))
    };
    Recipe {
        route,
        conda: [format!("{channel}::pytorch =={torch} *cpu*"), "numpy".into()].map(CondaRequirement::built_in).into(),
        companions: companions.iter().map(companion).collect(),
        ..Recipe::default()
    }
}

fn torch_from_wheels(torch: &Version, companions: &[(&str, &Version)], platform: Subdir) -> Recipe {
    let is_on_pypi = !framework::has_cuda_on_pypi(torch, platform) && !torch.is_before(&[1, 8]);
    let pin = |name: &str, version: &Version| {
        let companion = name != framework::TORCH;
        let is_on_index = !is_on_pypi && (!companion || has_own_builds(name, torch));
        WheelPin {
            name: name.into(),
            version: version.clone(),
            index: is_on_index.then(|| CPU_FOLDER.into()),
            companion,
        }
    };
    let mut wheels = vec![pin(framework::TORCH, torch)];
    wheels.extend(companions.iter().map(|(name, version)| pin(name, version)));
    Recipe { route: Route::Wheels, wheels, pip: vec![PipRequirement::built_in("numpy")], ..Recipe::default() }
}

/// TensorFlow's and JAX's. Empty for a release that has no CPU build of its own.
pub fn of_other(release: &Framework) -> Vec<Recipe> {
    let version = &release.version;
    let package_on = |platform| match (release.name.as_str(), platform) {
        (framework::JAX, _) => Some(framework::JAX),
        (_, Subdir::Linux64 | Subdir::Win64) => (!version.is_before(&[2, 1])).then_some("tensorflow-cpu"),
        // For Arm the plain package is the CPU build.
        (_, Subdir::LinuxAarch64) => (!version.is_before(&[2, 10])).then_some(framework::TENSORFLOW),
        _ => (!version.is_before(&[2, 13])).then_some(framework::TENSORFLOW),
    };
    let recipe = |platform| {
        let pin = WheelPin { name: package_on(platform)?.into(), version: version.clone(), ..WheelPin::default() };
        Some(Recipe { route: Route::Wheels, platforms: vec![platform], wheels: vec![pin], ..Recipe::default() })
    };
    target::PLATFORMS.into_iter().filter_map(recipe).collect()
}

/// Until these releases of torch, a companion had one build for the CPU and every CUDA. Its wheel was on PyPI alone.
pub fn has_own_builds(companion: &str, torch: &Version) -> bool {
    !torch.is_before(if companion == "torchaudio" { &[1, 10] } else { &[1, 1] })
}

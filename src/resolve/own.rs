//! The recipe for a spec that names no template: its own dependencies, held to its CUDA.

use rattler_conda_types::Subdir;

use crate::{
    catalog::{self, Bounds, Recipe, Route, Template, WheelPin, cuda},
    error::{Error, Result},
    lock::Locked,
    regex,
    settings::channel_label,
    spec::{Spec, conda, pip::Input},
    support::{text, version::dotted},
};

/// Published on the PyTorch wheel index, once for each CUDA version.
pub const TORCH_FAMILY: [&str; 4] = ["torch", "torchvision", "torchaudio", "torchtext"];
pub const RUNTIMES: [&str; 7] =
    ["pytorch-cuda", "cudatoolkit", "cuda-version", "cuda-runtime", "cuda-toolkit", "cuda", "cuda-cudart"];

/// `11.3` from text that holds `cu113`.
pub fn cuda_in_tag(text: &str) -> Option<String> {
    regex!(r"(?:^|[+/_.-])cu([0-9]{1,2})([0-9])(?:$|[^0-9])")
        .captures(text)
        .map(|found| format!("{}.{}", &found[1], &found[2]))
}

/// Whether a URL in a user's file is a page of the PyTorch wheel index, which cuenv reads itself.
pub fn is_torch_index(url: &str) -> bool {
    regex!(r"^https?://[^/]*pytorch[^/]*/whl(/|$)").is_match(url)
}

pub fn without_torch_index(mut input: Input) -> Input {
    input.index = input.index.filter(|url| !is_torch_index(url));
    input.extra_indexes.retain(|url| !is_torch_index(url));
    input.find_links.retain(|url| !is_torch_index(url));
    input
}

/// The CUDA version that a spec states or implies.
pub fn cuda_of(spec: &Spec, input: &Input) -> Option<String> {
    let pins: Vec<_> = spec.conda.iter().filter_map(|text| conda::parse(text).ok()).collect();
    let runtime = || RUNTIMES.iter().find_map(|name| pins.iter().find(|pin| pin.name == *name)?.pin());
    let local = || {
        input
            .requirements
            .iter()
            .filter(|requirement| requirement.name.as_deref() == Some("torch"))
            .find_map(|torch| cuda_in_tag(&torch.text))
    };
    let index = || {
        input
            .index
            .iter()
            .chain(&input.extra_indexes)
            .chain(&input.find_links)
            .filter(|url| is_torch_index(url))
            .find_map(|url| cuda_in_tag(url))
    };
    spec.cuda.clone().or_else(local).or_else(runtime).or_else(index).map(|cuda| dotted(&cuda).series().to_string())
}

pub fn asks_for_cpu(spec: &Spec) -> bool {
    let is_cpu = |requirement: conda::Requirement| {
        super::conda::is_cpu_build(
            &requirement.name,
            &requirement.spec.build.map(|build| build.to_string()).unwrap_or_default(),
        )
    };
    spec.cuda.is_none()
        && spec.template.is_none()
        && spec.conda.iter().filter_map(|text| conda::parse(text).ok()).any(is_cpu)
}

pub fn recipe(spec: &Spec, input: &Input, platform: Subdir) -> Result<Recipe> {
    let cuda = cuda_of(spec, input);
    let mut recipe = Recipe::default();
    if let Some(cuda) = &cuda {
        recipe.bounds =
            Bounds { conda: RUNTIMES[..3].iter().map(|name| format!("{name} {cuda}.*")).collect(), pip: Vec::new() };
    }
    let asked = |name: &str| {
        input
            .requirements
            .iter()
            .find(|requirement| requirement.name.as_deref() == Some(name) && requirement.applies_on(platform))
    };
    let Some(torch) = asked("torch").filter(|torch| torch.versions.is_some()) else { return Ok(recipe) };
    if torch.pin().is_some_and(|version| version.to_string().ends_with("+cpu")) && spec.cuda.is_none() {
        let pin = |name: &str| {
            Some(WheelPin {
                name: name.into(),
                version: asked(name)?.pin()?.clone().without_local().to_string(),
                index: Some("cpu".into()),
                companion: false,
            })
        };
        return Ok(Recipe { wheels: TORCH_FAMILY.into_iter().filter_map(pin).collect(), ..Recipe::default() });
    }
    // PyPI's torch for Linux has CUDA, so with no version of it asked for there is nothing to steer.
    if cuda.is_none() && !platform.is_windows() {
        return Ok(recipe);
    }
    let accepts = |template: &&Template| {
        let Some(framework) = template.framework.as_ref().filter(|framework| framework.name == "torch") else {
            return false;
        };
        let allowed = match torch.pin() {
            Some(pin) => dotted(&pin.to_string()) == dotted(&framework.version),
            None => framework
                .version
                .parse()
                .is_ok_and(|version| torch.versions.as_ref().is_some_and(|range| range.contains(&version))),
        };
        allowed && template.recipe(platform, Route::Wheels).is_some()
    };
    let candidates: Vec<_> = catalog::built_in().iter().filter(accepts).collect();
    let template = candidates
        .iter()
        .rfind(|template| cuda.as_ref().is_none_or(|cuda| *cuda == template.cuda))
        .ok_or_else(|| {
            let built: std::collections::BTreeSet<_> =
                candidates.iter().map(|template| dotted(&template.cuda)).collect();
            Error::failed(
                "cuda-pin-unmatched",
                format!("`{}` has no wheel for CUDA {} on {platform}", torch.text, cuda.as_deref().unwrap_or("")),
            )
            .hint(if built.is_empty() {
                "`cuenv templates` lists the builds".into()
            } else {
                format!("it was built for CUDA {}", text::join(built, ", "))
            })
        })?;
    let official = template.recipe(platform, Route::Wheels).cloned().unwrap_or_default();
    recipe.wheels = official
        .wheels
        .into_iter()
        .filter(|wheel| asked(&wheel.name).is_some())
        .map(|wheel| WheelPin { companion: false, ..wheel })
        .collect();
    (recipe.bounds.pip, recipe.code) = (official.bounds.pip, official.code);
    Ok(recipe)
}

/// The built-in template with the same torch and CUDA as a lock that was made without one.
pub fn equivalent(spec: &Spec, locked: &Locked) -> Result<Option<&'static Template>> {
    let Some(torch) =
        locked.packages().into_iter().find(|package| matches!(package.name.as_str(), "torch" | "pytorch"))
    else {
        return Ok(None);
    };
    let runtime = || {
        RUNTIMES
            .iter()
            .find_map(|name| locked.conda_package(name))
            .filter(|_| torch.source != "pypi")
            .map(|record| dotted(&record.package_record.version.to_string()).series().to_string())
    };
    let cuda = cuda_of(spec, &spec.pip_input()?).or_else(runtime);
    let is_on_pypi = |template: &Template| {
        template.recipe(Subdir::Linux64, Route::Wheels).is_some_and(|recipe| recipe.wheels[0].index.is_none())
    };
    let is_release = |template: &&Template| {
        template
            .framework
            .as_ref()
            .is_some_and(|known| known.name == "torch" && dotted(&known.version) == dotted(&torch.version))
    };
    let has_cuda = !torch.version.ends_with("+cpu") && !super::conda::is_cpu_build("pytorch", &torch.build);
    Ok(catalog::built_in()
        .iter()
        .filter(is_release)
        .find(|template| has_cuda && cuda.as_ref().map_or_else(|| is_on_pypi(template), |cuda| *cuda == template.cuda)))
}

pub fn route_of(locked: &Locked) -> Route {
    match locked.conda_package("pytorch") {
        Some(torch) if channel_label(&torch.url) == "conda-forge" => Route::CondaForge,
        Some(_) => Route::Channels,
        None => Route::Wheels,
    }
}

/// With no CUDA named, any may be chosen.
pub fn newest_cuda() -> String {
    cuda::releases().last().map(|release| release.version.clone()).unwrap_or_default()
}

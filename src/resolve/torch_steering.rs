//! Where no template names torch: which of its releases may be taken, and which build of the one that was.

use std::{cmp::Reverse, collections::BTreeSet};

use rattler_conda_types::Subdir;

use crate::{
    catalog::fit::Fit,
    model::{
        cuda::CudaVersion,
        error::Result,
        errors::solve::SolveError,
        framework::{self, Framework},
        gpu::Machine,
        pip_requirement::PipRequirement,
        route::Route,
        source_line,
        template::{Recipe, Template, WheelPin},
        version::Version,
    },
    resolve::{attempt::Attempt, new_releases, releases, uv, wheel_choice},
    util::text,
};

/// Whether PyPI's own torch may be the wrong one.
pub fn is_needed(attempt: &Attempt) -> bool {
    !attempt.is_without_cuda() && (has_to_match(attempt) || !attempt.manifest().gpus.is_empty())
}

/// Whether PyPI's torch is no last resort: a CUDA is named, or on this platform it may have none.
fn has_to_match(attempt: &Attempt) -> bool {
    attempt.cuda().is_some() || attempt.platform != Subdir::Linux64
}

fn fits(attempt: &Attempt, build: &Template) -> bool {
    let machine = Machine::with_gpus(attempt.manifest().listed_gpus());
    Fit { catalog: &attempt.context().catalog, machine: &machine, platform: attempt.platform }.accepts(build)
}

/// The wheels recipe of a build for the CUDA that is asked for.
fn wheels_of<'a>(attempt: &Attempt, build: &'a Template) -> Option<&'a Recipe> {
    build.recipe(attempt.platform, Route::Wheels).filter(|_| attempt.cuda().is_none_or(|cuda| Some(cuda) == build.cuda))
}

fn is_allowed(attempt: &Attempt, recipe: &Recipe) -> bool {
    recipe.is_on_pypi() || attempt.sources.torch_mirror().is_ok()
}

/// A range of the releases that have a build for this CUDA and these GPUs; `None` if none has.
pub fn possible_releases(attempt: &Attempt) -> Option<PipRequirement> {
    let known = attempt.context().catalog.of_framework(framework::TORCH);
    let on_index = on_index(attempt);
    let is_possible = |build: &Template, version: &Version| {
        wheels_of(attempt, build).is_some_and(|recipe| {
            let is_listed = recipe.is_on_pypi() || on_index.is_empty() || on_index.contains(version);
            is_allowed(attempt, recipe) && is_listed && fits(attempt, build)
        })
    };
    let mut possible: BTreeSet<_> =
        known.iter().filter(|(build, version)| is_possible(build, version)).map(|(_, version)| *version).collect();
    // Nothing is known of the GPU code of a newer release.
    if attempt.manifest().gpus.is_empty() {
        possible.extend(on_index.iter().filter(|listed| known.iter().all(|(_, version)| version != listed)));
    }
    let range = *possible.first()?..=*possible.last()?;
    let gaps: BTreeSet<_> = known
        .iter()
        .map(|(_, version)| *version)
        .filter(|version| range.contains(version) && !possible.contains(version))
        .collect();
    let gaps: String = gaps.iter().map(|version| format!(",!={version}.*")).collect();
    Some(PipRequirement::built_in(&format!("torch>={},<{}.1{gaps}", range.start(), range.end())))
}

/// The releases in the wheel index's folder for the CUDA that is asked for; none where that cannot be told.
fn on_index(attempt: &Attempt) -> Vec<Version> {
    let Some(cuda) = attempt.cuda() else { return Vec::new() };
    let folder = format!("cu{}", cuda.compact());
    let default_index = || uv::default_torch_index_by_any_python(attempt.toolbox);
    let listed =
        wheel_choice::on_torch_index(attempt.context(), attempt.sources, &folder, framework::TORCH, default_index);
    releases::among(listed.unwrap_or_default()).iter().map(|release| Version::of(&release.version).release()).collect()
}

/// The pins that give this release from the right place, with those of its companions that are wanted.
pub fn pins(attempt: &Attempt, version: &Version, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<WheelPin>> {
    let release = Framework::new(framework::TORCH, version.release());
    let mut builds: Vec<_> = attempt.context().catalog.builds_of(&release).into_iter().cloned().collect();
    if builds.is_empty() {
        builds.extend(new_releases::learn(attempt.toolbox, attempt.platform, &release, attempt.cuda())?);
    }
    let candidates = builds.iter().filter_map(|build| Some((build, wheels_of(attempt, build)?)));
    let best = candidates.min_by_key(|(build, recipe)| {
        (!is_allowed(attempt, recipe), !fits(attempt, build), !recipe.is_on_pypi(), Reverse(build.cuda))
    });
    let Some((_, recipe)) = best else {
        return if has_to_match(attempt) && !attempt.is_without_cuda() {
            Err(no_build(attempt, &release, &builds).into())
        } else {
            Ok(Vec::new())
        };
    };
    let as_asked = |pin: &WheelPin| {
        let users = attempt.asked().in_pip(&[&pin.name]);
        let pinned = users
            .filter(|_| pin.companion)
            .and_then(PipRequirement::pin)
            .map(|pin| Version::of(pin.clone().without_local()));
        // On PyPI, uv finds a companion by itself.
        let is_pinned = !pin.companion
            || (pin.index.is_some() && is_wanted(&pin.name) && !users.is_some_and(PipRequirement::is_direct));
        is_pinned.then(|| WheelPin { version: pinned.unwrap_or(pin.version.clone()), companion: false, ..pin.clone() })
    };
    Ok(recipe.wheels.iter().filter_map(as_asked).collect())
}

fn no_build(attempt: &Attempt, release: &Framework, builds: &[Template]) -> SolveError {
    let with_wheels = builds.iter().filter(|build| build.recipe(attempt.platform, Route::Wheels).is_some());
    let built_for: BTreeSet<CudaVersion> = with_wheels.filter_map(|build| build.cuda).collect();
    let hint = if built_for.is_empty() {
        "`cuenv templates` lists the builds".into()
    } else {
        format!("it was built for CUDA {}", text::join(built_for, ", "))
    };
    let requirement = match attempt.asked().in_pip(&[framework::TORCH]) {
        Some(torch) => format!("`{}`{}", torch.as_str(), source_line::cite(&torch.line)),
        None => release.to_string(),
    };
    let platform = attempt.platform;
    let wanted = attempt.cuda().map_or(format!("CUDA on {platform}"), |cuda| format!("CUDA {cuda} on {platform}"));
    SolveError::CudaPinUnmatched { requirement, wanted, hint }
}

//! Locks each platform of a manifest, by the first route that works.

use std::{cmp::Reverse, collections::BTreeMap};

use rattler_conda_types::Subdir;

use crate::{
    catalog::fit::Fit,
    model::{
        code::Code,
        error::{Error, Result, RouteFailure},
        errors::{solve::SolveError, usage::UsageError},
        framework,
        gpu::Machine,
        inputs::Inputs,
        lock::{self, Lock, Locked},
        route::Route,
        source_line::{self, Located},
        target::Target,
        template::{Recipe, Template},
        template_name::TemplateRef,
    },
    resolve::{
        attempt::Attempt,
        frameworks, no_route, one_route, python_choice,
        resolution::{PassedOver, Resolution, Update},
        soundness, template_choice,
        toolbox::Toolbox,
    },
    sources::{cache::fetch, context::Context},
    util::{error::InputError, file_lock::Access, text},
};

pub struct Resolver<'a> {
    pub context: &'a Context,
    /// The machine that runs uv and build scripts.
    pub host: Target,
    /// The platform to lock where the manifest names none.
    pub default_platform: Subdir,
}

impl Resolver<'_> {
    pub fn toolbox(&self) -> Toolbox<'_> {
        Toolbox { context: self.context, host: &self.host }
    }

    /// The manifest's template: as an earlier lock recorded it, where that was for the same name.
    pub fn template_of(&self, inputs: &Inputs, previous: Option<&Lock>) -> Result<Option<Template>> {
        let Some(wanted) = &inputs.manifest.template else { return Ok(None) };
        let recorded = previous.filter(|lock| lock.requests.names_same_template(&inputs.requests));
        let template = match recorded.and_then(|lock| lock.template.clone()) {
            Some(template) => template,
            None => self.look_up(wanted, inputs)?,
        };
        if let Some(cuda) = &inputs.manifest.cuda
            && Some(cuda.value) != template.cuda
        {
            let stated = format!("`cuda: {}`{}", cuda.value, source_line::cite(&cuda.line));
            let problem = format!(
                "{stated} contradicts the template {}, which has {}",
                template.name,
                template.cuda.map_or("no CUDA".into(), |own| format!("CUDA {own}"))
            );
            return Err(InputError::invalid_file(problem, "keep one of the two").into());
        }
        Ok(Some(template))
    }

    fn look_up(&self, wanted: &Located<TemplateRef>, inputs: &Inputs) -> Result<Template> {
        let found = template_choice::find(self.toolbox(), self.default_platform, wanted, inputs.base())?;
        if !template_choice::is_open(&wanted.value, &found) {
            return Ok(found);
        }
        // A lock is the same on every machine, so only the GPUs that the manifest lists count.
        let machine = Machine::with_gpus(inputs.manifest.listed_gpus());
        let fit = Fit { catalog: &self.context.catalog, machine: &machine, platform: self.default_platform };
        template_choice::best(self.toolbox(), inputs, &fit, found)
    }

    pub fn resolve(&self, inputs: &Inputs, previous: Option<&Lock>, update: &Update) -> Result<Resolution> {
        self.resolve_beside(&[], inputs, previous, update)
    }

    /// `siblings` are other variants. The first that has a platform lends its versions there.
    pub fn resolve_beside(
        &self,
        siblings: &[Lock],
        inputs: &Inputs,
        previous: Option<&Lock>,
        update: &Update,
    ) -> Result<Resolution> {
        let context = self.context;
        let sources = context.sources_for(inputs)?;
        let template = self.template_of(inputs, if *update == Update::Everything { None } else { previous })?;
        let platforms = lock::platforms_to_lock(&inputs.manifest, previous, self.default_platform);

        let _cache = fetch::lock_cache(context, Access::Shared)?;
        let only_pip_changed = *update == Update::Nothing
            && siblings.is_empty()
            && previous.is_some_and(|lock| lock.requests.differ_only_for_pip(&inputs.requests));
        let nothing = Locked::default();
        let mut locks = BTreeMap::new();
        let mut passed_over = Vec::new();
        for platform in platforms {
            let earlier = previous.and_then(|lock| lock.platforms.get(&platform));
            let kept = earlier.map(|locked| update.kept_of(locked)).unwrap_or_default();
            let attempt = Attempt {
                toolbox: self.toolbox(),
                sources: &sources,
                inputs,
                template: template.as_ref(),
                recipe: &Recipe::default(),
                platform,
                previous: &kept,
                only_pip_changed,
                sibling: siblings.iter().find_map(|lock| lock.platforms.get(&platform)).unwrap_or(&nothing),
            };
            let locked = match &template {
                Some(template) => {
                    let route = inputs.manifest.route.or(locked_route(previous, template, platform));
                    by_first_route(attempt, template, route, &mut passed_over)?
                }
                None => {
                    context.reporter.step(&format!("Solving for {platform}"));
                    preferring_previous(&attempt, |attempt| python_choice::lock_with_best(attempt, soundness::lock))?
                }
            };
            locks.insert(platform, locked);
        }

        let lock = Lock {
            requests: inputs.requests.clone(),
            build_inputs: inputs.build_inputs.clone(),
            template,
            platforms: locks,
        };
        Ok(Resolution { lock, passed_over })
    }

    /// The solution of the conda packages alone for the default platform, by the route that is named.
    pub fn try_conda(&self, inputs: &Inputs) -> Result<Locked> {
        let context = self.context;
        let platform = self.default_platform;
        let _cache = fetch::lock_cache(context, Access::Shared)?;
        let template = self.template_of(inputs, None)?;
        let is_named = |recipe: &&Recipe| inputs.manifest.route.is_none_or(|route| route == recipe.route);
        let recipe = template.as_ref().and_then(|template| template.recipes(platform).find(is_named));
        let attempt = Attempt {
            toolbox: self.toolbox(),
            sources: &context.sources_for(inputs)?,
            inputs,
            template: template.as_ref(),
            recipe: &recipe.cloned().unwrap_or_default(),
            platform,
            previous: &Locked::default(),
            only_pip_changed: false,
            sibling: &Locked::default(),
        };
        one_route::try_conda(&Attempt { recipe: &frameworks::first_recipe(&attempt)?, ..attempt })
    }
}

/// A previous lock is only a preference. Where it leads to a conflict, all but its Python and frameworks go; then those.
fn preferring_previous(attempt: &Attempt, lock: impl Fn(&Attempt) -> Result<Locked>) -> Result<Locked> {
    let mut essentials = attempt.previous.clone();
    let is_essential = |name: &str| name == "python" || framework::is_part(name);
    essentials.conda.retain(|record| is_essential(record.package_record.name.as_normalized()));
    essentials.pypi.retain(|package| is_essential(&package.name));
    let mut outcome = lock(attempt);
    let mut tried = attempt.previous;
    let nothing = Locked::default();
    for fewer in [&essentials, &nothing] {
        if outcome.as_ref().is_err_and(Error::is_conflict) && fewer.package_count() < tried.package_count() {
            tracing::info!(
                "no solution near the previous lock; trying again with {} of it",
                text::count(fewer.package_count(), "package")
            );
            outcome = lock(&Attempt { previous: fewer, ..*attempt });
            tried = fewer;
        }
    }
    outcome
}

/// Once locked, a template keeps its route.
fn locked_route(previous: Option<&Lock>, template: &Template, platform: Subdir) -> Option<Route> {
    let lock = previous.filter(|lock| lock.template.as_ref().is_some_and(|old| old.name == template.name))?;
    lock.platforms.get(&platform)?.route
}

/// Tries `attempt` with each recipe of the template in turn, or with `only` that route's. A route that lacks a companion
/// is taken only if no later one has more of them.
fn by_first_route(
    attempt: Attempt,
    template: &Template,
    only: Option<Route>,
    passed_over: &mut Vec<PassedOver>,
) -> Result<Locked> {
    let platform = attempt.platform;
    let mut routes = template.routes_on(platform);
    if routes.is_empty() {
        return Err(SolveError::NoBuild { template: template.name.clone(), platform }.into());
    }
    if let Some(route) = only
        && !routes.contains(&route)
    {
        let routes = text::join(routes, ", ");
        return Err(UsageError::NoSuchRoute { template: template.name.clone(), route, platform, routes }.into());
    }

    let mut failures = Vec::new();
    let mut solutions = Vec::new();
    for recipe in template.recipes(platform).filter(|recipe| only.is_none_or(|route| route == recipe.route)) {
        let route = recipe.route;
        attempt.context().reporter.step(&format!("Solving {} for {platform} by the {route} route", template.name));
        match preferring_previous(&Attempt { recipe, ..attempt }, soundness::lock) {
            Ok(locked) => {
                tracing::info!("the {route} route gives {}", text::count(locked.package_count(), "package"));
                let is_whole = left_out(&locked).is_empty();
                solutions.push((route, locked));
                if is_whole {
                    break;
                }
            }
            Err(error) if !error.allows_another_route() => return Err(error),
            Err(error) if only.is_none() => {
                tracing::info!("the {route} route is passed over: {error}");
                failures.push(RouteFailure { route, error });
            }
            Err(error) if error.is_conflict() => return Err(error),
            Err(error) => {
                routes.retain(|other| *other != route);
                return Err(Error::RouteFailed { failure: RouteFailure { route, error }.into(), other_routes: routes });
            }
        }
    }
    let companions_in = |locked: &Locked| {
        framework::COMPANIONS.iter().filter(|name| locked.distribution_version(name).is_some()).count()
    };
    let Some((taken, locked)) = solutions.iter().min_by_key(|(_, locked)| Reverse(companions_in(locked))) else {
        return Err(no_route::explain(attempt.context(), attempt.sources, template, platform, failures));
    };
    for earlier in routes.into_iter().take_while(|route| route != taken) {
        let failure = failures.iter().find(|failure| failure.route == earlier);
        passed_over.extend(failure.map(|failure| PassedOver::new(platform, failure)));
        let lacking =
            solutions.iter().find(|(route, _)| *route == earlier).map(|(_, locked)| left_out(locked).join("; "));
        passed_over.extend(lacking.map(|reason| PassedOver { platform, route: earlier, reason }));
    }
    Ok(locked.clone())
}

fn left_out(locked: &Locked) -> Vec<&str> {
    locked.notes.iter().filter(|note| note.code == Code::CompanionMissing).map(|note| note.message.as_str()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{cuda::CudaVersion, errors::conflict::Conflict},
        resolve::sample::Channels,
    };

    const TEMPLATE: &str = "\
name: lab
cuda: '11.3'
python: '3.9'
routes:
- {route: channels, channels: [pytorch], conda: [pytorch 1.12], companions: [torchaudio]}
- {route: conda-forge, conda: [pytorch 1.12]}
";
    const FORGE: [(&str, &str); 5] = [
        ("conda-forge", "python 3.9.1 0"),
        ("conda-forge", "pip 22 0"),
        ("conda-forge", "pytorch 1.12 cuda_forge"),
        ("conda-forge", "scipy 1.7 0"),
        ("conda-forge", "lightning 2 0, pytorch >=2"),
    ];

    fn resolve(channels: &Channels, more: &str, previous: Option<&Lock>, update: &Update) -> Result<Resolution> {
        fs_err::write(channels.context.directory.join("lab.yaml"), TEMPLATE).unwrap();
        let host = Target::without_gpu(Subdir::Linux64, None);
        let resolver = Resolver { context: &channels.context, host, default_platform: Subdir::Linux64 };
        resolver.resolve(&channels.inputs(&format!("template: lab.yaml\n{more}")), previous, update)
    }

    fn linux(resolution: &Resolution) -> &Locked {
        resolution.lock.platform(Subdir::Linux64).unwrap()
    }

    fn with_forge(more: (&str, &str)) -> Channels {
        Channels::with(&[&FORGE[..], &[more]].concat())
    }

    #[test]
    fn the_first_route_is_taken_and_a_companion_with_no_build_is_noted() {
        let resolution =
            resolve(&with_forge(("pytorch", "pytorch 1.12 cuda_official")), "", None, &Update::Nothing).unwrap();
        let locked = linux(&resolution);
        assert_eq!(locked.route, Some(Route::Channels));
        assert_eq!(locked.conda_package("pytorch").unwrap().package_record.build.as_ref(), "cuda_official");
        assert_eq!(locked.cuda(), Some(CudaVersion::new(11, 3)));
        assert_eq!(locked.notes.iter().map(|note| &note.code).collect::<Vec<_>>(), [&Code::CompanionMissing]);
    }

    #[test]
    fn a_missing_channel_passes_its_route_over_and_the_lock_then_keeps_the_other() {
        let first = resolve(&Channels::with(&FORGE), "", None, &Update::Nothing).unwrap();
        assert_eq!(linux(&first).route, Some(Route::CondaForge));
        assert_eq!(first.passed_over[0].reason, "the pytorch channel was not found");

        let channels = with_forge(("pytorch", "pytorch 1.12 cuda_official"));
        let second = resolve(&channels, "dependencies: [scipy]", Some(&first.lock), &Update::Nothing).unwrap();
        assert_eq!(linux(&second).route, Some(Route::CondaForge));
    }

    #[test]
    fn a_locked_package_moves_only_when_it_is_updated() {
        let first = resolve(&Channels::with(&FORGE), "dependencies: [scipy]", None, &Update::Nothing).unwrap();
        let channels = with_forge(("conda-forge", "scipy 1.9 0"));
        for (update, expected) in [
            (Update::Nothing, "1.7"),
            (Update::Packages(vec!["pip".into()]), "1.7"),
            (Update::Packages(vec!["SciPy".into()]), "1.9"),
            (Update::Everything, "1.9"),
        ] {
            let resolution = resolve(&channels, "dependencies: [scipy]", Some(&first.lock), &update).unwrap();
            assert_eq!(linux(&resolution).conda_version("scipy").unwrap().as_str(), expected, "{update:?}");
        }
    }

    #[test]
    fn a_conflict_in_the_additions_is_not_blamed_on_the_routes() {
        let error = resolve(&Channels::with(&FORGE), "dependencies: [lightning]", None, &Update::Nothing).unwrap_err();
        let Some(Conflict::Conda { requested, culprits, .. }) = error.conflict() else { panic!("{error}") };
        assert!(requested.contains(&"lightning".into()) && culprits.contains(&"pytorch".into()), "{error}");
    }

    #[test]
    fn a_named_route_that_fails_is_not_replaced() {
        let error = resolve(&Channels::with(&FORGE), "route: channels", None, &Update::Nothing).unwrap_err();
        assert!(
            matches!(&error, Error::RouteFailed { other_routes, .. } if *other_routes == [Route::CondaForge]),
            "{error}"
        );
    }
}

//! Locks each platform of a manifest, by the first route that works.

use std::collections::BTreeMap;

use rattler_conda_types::Subdir;

use crate::{
    catalog::lookup::Catalog,
    model::{
        error::{Error, Result, RouteFailure},
        errors::{solve::SolveError, usage::UsageError},
        inputs::Inputs,
        lock::{self, Lock, Locked},
        route::Route,
        source_line,
        target::Target,
        template::{Recipe, Template},
    },
    resolve::{
        attempt::Attempt,
        implied, no_route, one_route,
        recent::RecentSolve,
        resolution::{PassedOver, Resolution, Update},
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

/// The manifest's template: as an earlier lock recorded it, where that was for the same name.
pub fn template_of(catalog: &Catalog, inputs: &Inputs, previous: Option<&Lock>) -> Result<Option<Template>> {
    let Some(wanted) = &inputs.manifest.template else { return Ok(None) };
    let recorded = previous.filter(|lock| lock.requests.names_same_template(&inputs.requests));
    let template = match recorded.and_then(|lock| lock.template.clone()) {
        Some(template) => template,
        None => catalog.find(wanted, inputs.base())?,
    };
    if let Some(cuda) = &inputs.manifest.cuda
        && cuda.value != template.cuda
    {
        let stated = format!("`cuda: {}`{}", cuda.value, source_line::cite(&cuda.line));
        let problem = format!("{stated} contradicts the template {}, which has CUDA {}", template.name, template.cuda);
        return Err(InputError::invalid_file(problem, "keep one of the two").into());
    }
    Ok(Some(template))
}

impl Resolver<'_> {
    fn toolbox(&self) -> Toolbox<'_> {
        Toolbox { context: self.context, host: &self.host }
    }

    pub fn resolve(&self, inputs: &Inputs, previous: Option<&Lock>, update: &Update) -> Result<Resolution> {
        let context = self.context;
        let sources = context.sources_for(inputs)?;
        let template =
            template_of(&context.catalog, inputs, if *update == Update::Everything { None } else { previous })?;
        let platforms = lock::platforms_to_lock(&inputs.manifest, previous, self.default_platform);
        let recent = match (&template, previous, update) {
            (Some(template), None, Update::Nothing) => RecentSolve::of(context, &sources, inputs, template, &platforms),
            _ => None,
        };
        if let Some(resolution) = recent.as_ref().and_then(RecentSolve::read) {
            tracing::info!("reusing this template's solution of the last ten minutes");
            return Ok(resolution);
        }

        let _cache = fetch::lock_cache(context, Access::Shared)?;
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
            };
            let locked = match &template {
                Some(template) => {
                    let route = inputs.manifest.route.or(locked_route(previous, template, platform));
                    by_first_route(attempt, template, route, &mut passed_over)?
                }
                None => {
                    context.reporter.step(&format!("Solving for {platform}"));
                    one_route::lock(&Attempt {
                        recipe: &implied::recipe(&context.catalog, inputs, platform)?,
                        ..attempt
                    })?
                }
            };
            locks.insert(platform, locked);
        }

        let resolution =
            Resolution { lock: Lock { requests: inputs.requests.clone(), template, platforms: locks }, passed_over };
        if let Some(recent) = recent
            && !context.is_offline
        {
            recent.write(&resolution);
        }
        Ok(resolution)
    }

    /// Whether the conda packages alone have a solution for the default platform, by the route that is named.
    pub fn try_conda(&self, inputs: &Inputs) -> Result<()> {
        let context = self.context;
        let platform = self.default_platform;
        let _cache = fetch::lock_cache(context, Access::Shared)?;
        let template = template_of(&context.catalog, inputs, None)?;
        let is_named = |recipe: &&Recipe| inputs.manifest.route.is_none_or(|route| route == recipe.route);
        let recipe = match template.as_ref().and_then(|template| template.recipes(platform).find(is_named)) {
            Some(recipe) => recipe.clone(),
            None => implied::recipe(&context.catalog, inputs, platform)?,
        };
        one_route::try_conda(&Attempt {
            toolbox: self.toolbox(),
            sources: &context.sources_for(inputs)?,
            inputs,
            template: template.as_ref(),
            recipe: &recipe,
            platform,
            previous: &Locked::default(),
        })
    }
}

/// Once locked, a template keeps its route.
fn locked_route(previous: Option<&Lock>, template: &Template, platform: Subdir) -> Option<Route> {
    let lock = previous.filter(|lock| lock.template.as_ref().is_some_and(|old| old.name == template.name))?;
    lock.platforms.get(&platform)?.route
}

/// Tries `attempt` with each recipe of the template in turn, or with `only` that route's.
fn by_first_route(
    attempt: Attempt,
    template: &Template,
    only: Option<Route>,
    passed_over: &mut Vec<PassedOver>,
) -> Result<Locked> {
    let platform = attempt.platform;
    let mut routes = template.routes_on(platform);
    match only {
        _ if routes.is_empty() => return Err(SolveError::NoBuild { template: template.name.clone(), platform }.into()),
        Some(route) if !routes.contains(&route) => {
            return Err(UsageError::NoSuchRoute {
                template: template.name.clone(),
                route,
                platform,
                routes: text::join(routes, ", "),
            }
            .into());
        }
        _ => {}
    }

    let mut failures = Vec::new();
    for recipe in template.recipes(platform).filter(|recipe| only.is_none_or(|route| route == recipe.route)) {
        let route = recipe.route;
        attempt.context().reporter.step(&format!("Solving {} for {platform} by the {route} route", template.name));
        match one_route::lock(&Attempt { recipe, ..attempt }) {
            Ok(locked) => {
                tracing::info!("the {route} route gives {}", text::count(locked.package_count(), "package"));
                passed_over.extend(failures.iter().map(|failure| PassedOver::new(platform, failure)));
                return Ok(locked);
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
    Err(no_route::explain(attempt.context(), attempt.sources, template, platform, failures))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        model::{code::Code, cuda::CudaVersion, errors::conflict::Conflict},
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

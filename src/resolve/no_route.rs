//! When no route works: says why for each, and finds the nearest templates that are available.

use std::time::{Duration, Instant};

use rattler_conda_types::Subdir;

use crate::{
    model::{
        channel,
        conda_requirement::CondaRequirement,
        error::{Error, Result, RouteFailure},
        errors::source::SourceError,
        route::Route,
        target::{Accelerator, Target},
        template::{Recipe, Template},
    },
    resolve::{
        conda_solve::CondaProblem,
        uv,
        wheel_choice::{self, WheelTarget},
    },
    sources::{context::Context, settings::addresses::Sources},
};

const OFFERS: usize = 3;
const SEARCH_LIMIT: Duration = Duration::from_secs(8);

pub fn explain(
    context: &Context,
    sources: &Sources,
    template: &Template,
    platform: Subdir,
    mut failures: Vec<RouteFailure>,
) -> Error {
    let mut search = Search { context, sources, platform, unreachable: Vec::new() };
    // If the template alone is available, it is the additions that conflict, and another template is no help.
    let is_users_conflict = |failure: &RouteFailure| {
        matches!(failure.error, Error::Unsolvable { .. })
            && template.recipe(platform, failure.route).is_some_and(|recipe| search.is_available(template, recipe))
    };
    if let Some(position) = failures.iter().position(is_users_conflict)
        && let Error::Unsolvable { conflict, .. } = failures.remove(position).error
    {
        return Error::Unsolvable { conflict, other_routes: failures };
    }

    let unreachable = failures.iter().filter(|failure| failure.error.is_source_unreachable());
    search.unreachable =
        unreachable.filter_map(|failure| template.recipe(platform, failure.route)).map(Supplier::of).collect();
    let offers = search.nearest(template);
    let hint = if offers.is_empty() {
        "check the network and the mirror settings; no related template is available either".into()
    } else {
        let line = |(other, route): &(&Template, Route)| {
            format!("\n  cuenv create {:<22} # {}, by the {route} route", other.name, other.summary())
        };
        format!("the nearest that are available from here:{}", offers.iter().map(line).collect::<String>())
    };
    let nearest = offers.iter().map(|(other, _)| other.name.clone()).collect();
    Error::NoRoute {
        template: format!("{} ({})", template.name, template.summary()),
        platform,
        failures,
        nearest,
        hint,
    }
}

/// Where a recipe gets its framework.
#[derive(PartialEq)]
struct Supplier {
    route: Route,
    is_torch_index: bool,
}

impl Supplier {
    fn of(recipe: &Recipe) -> Self {
        Self { route: recipe.route, is_torch_index: recipe.wheels.first().is_some_and(|pin| pin.index.is_some()) }
    }
}

struct Search<'a> {
    context: &'a Context,
    sources: &'a Sources,
    platform: Subdir,
    /// Each of these would cost a timeout for every candidate.
    unreachable: Vec<Supplier>,
}

impl<'a> Search<'a> {
    fn nearest(&mut self, template: &Template) -> Vec<(&'a Template, Route)> {
        let started = Instant::now();
        let mut offers = Vec::new();
        for other in self.context.catalog.like(template) {
            if offers.len() == OFFERS || started.elapsed() > SEARCH_LIMIT {
                break;
            }
            if other.name != template.name
                && let Some(recipe) = other.recipes(self.platform).find(|recipe| self.is_available(other, recipe))
            {
                offers.push((other, recipe.route));
            }
        }
        offers
    }

    fn is_available(&mut self, template: &Template, recipe: &Recipe) -> bool {
        if self.unreachable.contains(&Supplier::of(recipe)) {
            return false;
        }
        let found = self.look_up(template, recipe);
        if found.as_ref().is_err_and(Error::is_source_unreachable) {
            self.unreachable.push(Supplier::of(recipe));
        }
        found.is_ok()
    }

    /// Reads indexes only: nothing is installed, not even uv.
    fn look_up(&self, template: &Template, recipe: &Recipe) -> Result<()> {
        let machine = Target {
            platform: self.platform,
            accelerator: template.cuda.map_or(Accelerator::NoCuda, Accelerator::Cuda),
            glibc: template.glibc.clone(),
        };
        if let Some(pin) = recipe.wheels.first() {
            let unknown = SourceError::Missing {
                problem: "the PyTorch wheel index is not known yet".into(),
                hint: "set CUENV_TORCH_INDEX",
            };
            let default_index = || Ok(uv::remembered_torch_index(self.context).ok_or(unknown)?);
            wheel_choice::pick(
                self.context,
                self.sources,
                pin,
                &WheelTarget { python: template.python.clone(), machine },
                default_index,
            )?;
            return Ok(());
        }
        let names = recipe.channels.iter().map(String::as_str).chain([channel::CONDA_FORGE]);
        let channels = names.map(|name| self.sources.canonical_channel(name)).collect::<Result<_>>()?;
        let mut problem = CondaProblem::new(machine, channels, recipe.conda.clone());
        problem.requirements.push(CondaRequirement::built_in(format!("python {}.*", template.python)));
        problem.constraints = recipe.bounds.conda.clone();
        problem.solve(self.context, self.sources)?;
        Ok(())
    }
}

//! When no route works: says why for each, and finds the nearest templates that can be had.

use std::time::{Duration, Instant};

use rattler_conda_types::Subdir;

use super::{conda, wheels};
use crate::{
    catalog::{self, Recipe, Route, Template},
    context::Context,
    error::{Error, Result},
    packages::wheel_name::WheelTarget,
    settings::Sources,
    support::{text, version::dotted},
};

const OFFERS: usize = 3;
const SEARCH_LIMIT: Duration = Duration::from_secs(8);

pub fn every_route_failed(
    context: &Context,
    sources: &Sources,
    template: &Template,
    platform: Subdir,
    failures: Vec<(Route, Error)>,
) -> Error {
    let reasons = text::join(
        failures.iter().map(|(route, error)| format!("{route}: {}", error.message.replace('\n', "\n  "))),
        "\n",
    );
    let routes: Vec<_> = failures
        .iter()
        .map(|(route, error)| serde_json::json!({"route": route, "code": error.code, "reason": error.message}))
        .collect();
    let mut search = Search { context, sources, platform, dead: Vec::new() };
    // If the template alone can be had, it is the additions that collide, and another template is no help.
    if let Some((route, error)) = failures.iter().find(|(route, error)| {
        error.code == "unsolvable"
            && template.recipe(platform, *route).is_some_and(|recipe| search.offers(template, recipe))
    }) {
        let others = text::join(
            failures.iter().filter(|(other, _)| other != route).map(|(route, error)| {
                format!("\nthe {route} route: {}", error.message.lines().next().unwrap_or_default())
            }),
            "",
        );
        return Error { message: format!("{}{others}", error.message), ..error.clone() };
    }
    search.dead = failures
        .iter()
        .filter(|(_, error)| error.code == "source-unreachable")
        .filter_map(|(route, _)| Some(source_of(template.recipe(platform, *route)?)))
        .collect();
    let started = Instant::now();
    let candidates = template
        .framework
        .iter()
        .flat_map(|framework| catalog::nearest_to(framework, &template.cuda))
        .filter(|other| other.name != template.name);
    let available = candidates
        .take_while(|_| started.elapsed() < SEARCH_LIMIT)
        .filter_map(|other| Some((other, other.recipes(platform).find(|recipe| search.offers(other, recipe))?.route)));
    let offers: Vec<_> = available.take(OFFERS).collect();
    let hint = match offers.as_slice() {
        [] => "check the network and the mirror settings; no related template can be had either".into(),
        _ => format!(
            "the nearest that can be had from here:{}",
            text::join(
                offers.iter().map(|(other, route)| format!(
                    "\n  cuenv create {:<22} # {}, by the {route} route",
                    other.name,
                    other.summary()
                )),
                ""
            )
        ),
    };
    Error::failed("no-route", format!("no route gives {} ({}) on {platform}:\n{}", template.name, template.summary(), text::indent(&reasons, 2)))
        .hint(hint)
        .data(serde_json::json!({"routes": routes, "alternatives": offers.iter().map(|(other, _)| &other.name).collect::<Vec<_>>()}))
}

/// A route, and whether it reads the PyTorch wheel index rather than PyPI.
type Source = (Route, bool);

fn source_of(recipe: &Recipe) -> Source {
    (recipe.route, recipe.wheels.first().is_some_and(|pin| pin.index.is_some()))
}

struct Search<'a> {
    context: &'a Context,
    sources: &'a Sources,
    platform: Subdir,
    /// Each of these would cost a timeout for every candidate.
    dead: Vec<Source>,
}

impl Search<'_> {
    fn offers(&mut self, template: &Template, recipe: &Recipe) -> bool {
        if self.dead.contains(&source_of(recipe)) {
            return false;
        }
        let found = self.look_up(template, recipe);
        self.dead
            .extend(found.as_ref().is_err_and(|error| error.code == "source-unreachable").then(|| source_of(recipe)));
        found.is_ok()
    }

    /// Reads indexes only: nothing is installed, not even uv.
    fn look_up(&self, template: &Template, recipe: &Recipe) -> Result<()> {
        if let Some(pin) = recipe.wheels.first() {
            let target = WheelTarget {
                python: dotted(&template.python),
                platform: self.platform,
                glibc: dotted(&template.glibc),
            };
            let known = || {
                super::uv::remembered_torch_index(self.context)
                    .ok_or_else(|| Error::failed("source-missing", "the PyTorch wheel index is not known yet"))
            };
            return wheels::pick(self.context, self.sources, pin, &target, known).map(drop);
        }
        let problem = conda::Problem {
            platform: self.platform,
            channels: recipe
                .channels
                .iter()
                .map(String::as_str)
                .chain(["conda-forge"])
                .map(|name| self.sources.canonical_channel(name))
                .collect::<Result<_>>()?,
            specs: [&recipe.conda[..], &[format!("python {}.*", template.python)]].concat(),
            constraints: recipe.bounds.conda.clone(),
            virtual_packages: conda::virtual_packages(self.platform, &template.cuda, &template.glibc),
            preferred: Vec::new(),
            from_pip: Vec::new(),
            allow_cpu: false,
            as_of: None,
        };
        conda::solve(self.context, self.sources, &problem).map(drop)
    }
}

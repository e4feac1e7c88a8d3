//! The repository chooses the framework's release, and the machine chooses its CUDA.

use jiff::{ToSpan, civil::Date};

use crate::{
    catalog::fit::Fit,
    discover::{
        formats::instructions::{PYTHON, Stated},
        intent::{self, Intent},
        repairer,
        repository::{evidence::Text, packages},
    },
    model::{
        cuda::CudaVersion,
        framework::{self, Framework},
        gpu::Machine,
        inference::Asked,
        pip_line::PipLine,
        pip_requirement::PipRequirement,
        route::Route,
        template::Template,
        version::Version,
    },
};

/// A version in prose or in a Dockerfile that is this much older than the code was left there, and is only a minimum.
const STALE_YEARS: i64 = 3;

/// What guides and Dockerfiles say of a framework or of Python, the most telling first. `true` marks a guide's command.
pub fn statements(texts: &[Text], name: &str) -> Vec<(Stated, bool)> {
    let names = if name == PYTHON { &[PYTHON] } else { framework::packages_of(name) };
    let mut found = Vec::new();
    for text in texts.iter().filter(|text| !text.file.ends_with(".ipynb")) {
        for (additions, line) in &text.instructions.installs {
            let in_conda = additions.conda.iter().map(|asked| (asked.name().to_string(), asked.pin()));
            let in_pip = additions.pip.iter().filter_map(PipLine::requirement);
            let in_pip =
                in_pip.map(|asked| (packages::package_of(asked), asked.pin().map(|pin| Version::of(pin).release())));
            let pins = in_conda.chain(in_pip).filter(|(package, _)| names.contains(&package.as_str()));
            let stated = |version| Stated { name: name.into(), version, is_minimum: false, line: line.clone() };
            found.extend(pins.filter_map(|(_, pin)| Some((stated(pin?), text.is_guide, text.is_guide))));
        }
        let in_words = text.instructions.stated.iter().filter(|stated| stated.name == name);
        found.extend(in_words.map(|stated| (stated.clone(), false, text.is_guide)));
    }
    found.sort_by_key(|(_, is_command, is_guide)| (!is_command, !is_guide));
    found.into_iter().map(|(stated, is_command, _)| (stated, is_command)).collect()
}

/// The CUDA that a guide or a Dockerfile names.
pub fn stated_cuda(texts: &[Text]) -> Option<CudaVersion> {
    let in_commands = texts.iter().flat_map(|text| &text.instructions.installs).find_map(|(additions, _)| {
        let runtime = additions.conda.iter().find(|asked| framework::CUDA_RUNTIMES.contains(&asked.name()));
        let in_conda = runtime.and_then(|asked| CudaVersion::parse(asked.pin()?.as_str()));
        in_conda.or_else(|| additions.pip.iter().find_map(|line| CudaVersion::in_tag(&line.to_string())))
    });
    in_commands.or_else(|| texts.iter().find_map(|text| text.instructions.cuda))
}

/// All that bears on the framework's release.
pub struct Wishes<'a> {
    pub intent: &'a Intent,
    pub asked: Asked<'a>,
    pub statements: Vec<(Stated, bool)>,
    /// From the names that the code uses, each with its reason.
    pub bounds: &'a [(PipRequirement, String)],
    pub cuda: Option<CudaVersion>,
    /// Whether `as-of` is known to be when the code was written.
    pub is_day_sure: bool,
}

pub struct Choice {
    /// What the authors most likely had, and what tells so.
    pub aim: Template,
    pub reason: String,
    /// The builds that fit the machine, the nearest to `aim` first.
    pub fitting: Vec<Template>,
    /// The builds that the repository allows, whether they fit or not.
    pub allowed: Vec<Template>,
}

impl Wishes<'_> {
    /// `None` where there is no framework, or no build of it for this platform.
    pub fn choose(&self, fit: &Fit) -> Option<Choice> {
        let no_gpu = Machine { closed: fit.machine.closed.clone(), ..Machine::default() };
        let mut listed =
            Intent { cuda: None, ..self.intent.clone() }.templates(self.asked, &Fit { machine: &no_gpu, ..*fit });
        let is_in_catalogue = !listed.is_empty();
        if !is_in_catalogue {
            listed = fit.catalog.nearest_to(&self.intent.release()?, self.cuda).into_iter().cloned().collect();
        }
        let broken_bound = listed.first().and_then(|first| broken_bounds(self.bounds, first).next().cloned());
        let is_in_bounds = |template: &Template| broken_bounds(self.bounds, template).next().is_none();
        if listed.iter().any(is_in_bounds) {
            listed.retain(is_in_bounds);
        }
        let (aim, reason) = match self.stated_build(&listed, fit).filter(|_| is_in_catalogue) {
            Some((template, stated)) => (template, stated.reason_for(template)),
            None => {
                (self.of_the_day(&listed)?, broken_bound.unwrap_or_else(|| self.reason_from_lists(is_in_catalogue)))
            }
        };
        let release = aim.framework.as_ref()?;
        let with_that_cuda = fit
            .catalog
            .builds_of(release)
            .into_iter()
            .find(|build| self.cuda.zip(build.cuda).is_some_and(|(stated, own)| stated.includes(own)));
        let aim = with_that_cuda.unwrap_or(aim).clone();
        let mut fitting = fitting(fit, release, aim.cuda);
        fitting.sort_by_key(|template| listed.iter().all(|allowed| allowed.framework != template.framework));
        Some(Choice { aim, reason, fitting, allowed: listed })
    }

    /// The catalogue gives some series one date for all their releases. If that is too late, their first is the nearest.
    fn of_the_day<'t>(&self, listed: &'t [Template]) -> Option<&'t Template> {
        let best = listed.first()?;
        let is_too_late = self.asked.manifest.as_of.is_some_and(|day| best.released > Some(day));
        let as_near =
            listed.iter().filter(|other| is_too_late && other.released == best.released && other.cuda == best.cuda);
        as_near.min_by_key(|other| other.framework.as_ref().map(|release| &release.version)).or(Some(best))
    }

    fn reason_from_lists(&self, is_in_catalogue: bool) -> String {
        let entry = self.asked.framework();
        let line = entry
            .and_then(|entry| entry.pip.and_then(|asked| asked.line.clone()).or_else(|| entry.conda?.line.clone()));
        let name = self.intent.framework.unwrap_or_default();
        let place = line.map_or("the repository".into(), |line| line.to_string());
        match &self.intent.version {
            Some(version) if !is_in_catalogue => {
                format!("the nearest to {name} {version} ({place}) that has a CUDA build")
            }
            Some(version) => format!("{place} asks for {name} {version}"),
            None => format!("{place} needs {name}, and this was its release at the time"),
        }
    }

    /// The build that a guide or a Dockerfile names, or the first after it, unless a list has settled the matter.
    fn stated_build<'t>(&self, listed: &'t [Template], fit: &Fit) -> Option<(&'t Template, &Stated)> {
        let settles_it = |name: &str| {
            framework::COMPANIONS.contains(&name)
                || framework::is_part_of(name, self.intent.framework.unwrap_or_default())
        };
        if intent::pins_of(self.asked).iter().any(|(name, _)| settles_it(name)) {
            return None;
        }
        let version = |template: &'t Template| template.framework.as_ref().map(|release| &release.version);
        let has_the_python = |template: &&Template| {
            let asked = self.intent.python.as_ref();
            asked.is_none_or(|asked| template.pythons.iter().any(|python| intent::allows_python(asked, python)))
        };
        let is_stale = |template: &Template| {
            let ages = template.released.zip(self.asked.manifest.as_of).filter(|_| self.is_day_sure);
            ages.is_some_and(|(released, day)| released.saturating_add(STALE_YEARS.years()) < day)
        };
        self.statements.iter().find_map(|(stated, is_command)| {
            let usable = || listed.iter().filter(has_the_python);
            let named = usable().find(|template| version(template).is_some_and(|own| own.starts_with(&stated.version)));
            let next = usable()
                .filter(|template| version(template) > Some(&stated.version))
                .min_by_key(|template| version(template));
            let is_reached = version(listed.first()?) >= Some(&stated.version);
            let is_known =
                fit.catalog.of_framework(&stated.name).iter().any(|(_, own)| own.starts_with(&stated.version));
            let build = named.or(next.filter(|_| !is_known)).filter(|_| !(stated.is_minimum && is_reached))?;
            (*is_command || !is_stale(build)).then_some((build, stated))
        })
    }
}

impl Stated {
    fn reason_for(&self, template: &Template) -> String {
        let is_exact = template.version_of(&self.name).is_some_and(|own| own.starts_with(&self.version));
        let nearest = if is_exact { "" } else { ", and this is the nearest that has a CUDA build" };
        format!("{} names {} {}{nearest}", self.line, self.name, self.version)
    }
}

/// The reason for each bound that this template's framework or companions are outside of.
pub fn broken_bounds<'a>(
    bounds: &'a [(PipRequirement, String)],
    template: &Template,
) -> impl Iterator<Item = &'a String> {
    let is_broken =
        |bound: &PipRequirement| template.version_of(bound.identity()).is_some_and(|own| !bound.allows(own));
    bounds.iter().filter(move |(bound, _)| is_broken(bound)).map(|(_, why)| why)
}

/// That release with any CUDA, then its neighbours. If none fits, all of them, so that the misfit is reported.
pub fn fitting(fit: &Fit, release: &Framework, cuda: Option<CudaVersion>) -> Vec<Template> {
    let mut nearest = fit.catalog.nearest_to(release, cuda);
    nearest.retain(|template| template.recipes(fit.platform).next().is_some());
    if nearest.iter().any(|template| fit.accepts(template)) {
        nearest.retain(|template| fit.accepts(template));
    }
    // Of one release's other builds, conda-forge's come last: they are for few Pythons, and bind many other packages.
    let releases: Vec<_> = nearest.iter().map(|template| template.framework.clone()).collect();
    nearest.sort_by_cached_key(|template| {
        let route = fit.likely_recipe(template.recipes(fit.platform)).map(|recipe| recipe.route);
        let is_last_resort = template.cuda != cuda && route == Some(Route::CondaForge);
        (releases.iter().position(|release| *release == template.framework), is_last_resort)
    });
    nearest.into_iter().cloned().collect()
}

/// That one, then the later ones, then the earlier ones, each the nearest first.
pub fn pythons_from(python: &Version) -> Vec<Version> {
    let mut all = repairer::all_pythons();
    all.sort_by_key(|other| (other.minor() < python.minor(), other.minor().abs_diff(python.minor())));
    all
}

/// When most packages had wheels for a Python: half a year after it came out.
pub fn wheels_day(python: &Version) -> Date {
    match python.minor() {
        ..=6 => Date::constant(2017, 6, 30),
        7 => Date::constant(2018, 12, 31),
        minor => Date::new(2012 + minor.min(99) as i16, 4, 30).unwrap_or(Date::MAX),
    }
}

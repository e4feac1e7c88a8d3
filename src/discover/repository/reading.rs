//! Reads a repository from end to end. No network is used, and none of its code is run.

use std::path::Path;

use jiff::{ToSpan, civil::Date};

use crate::{
    catalog::{fit::Fit, modules},
    discover::{
        foreign_file::{self, Revived},
        formats::{
            declared::Declared,
            instructions::{Instructions, PYTHON},
        },
        intent::{self, Intent},
        python::{
            reach::{Need, Reach, Reference},
            syntax::Dialect,
        },
        repairer,
        repository::{
            builds::{self, Choice, Wishes},
            dating, entries,
            evidence::{self, Text},
            obstacles::{self, Obstacle},
            own_packages,
            packages::{self, Weighing},
        },
        tree::Tree,
    },
    model::{
        error::Result, errors::usage::UsageError, framework, manifest::Origins, pip_line::PipLine,
        pip_requirement::PipRequirement, template::Template, version::Version,
    },
    regex,
    util::{paths, text, variables::Variables},
};

/// What the user has said, which outranks the repository.
#[derive(Default)]
pub struct Given {
    /// From the repository's root.
    pub entries: Vec<String>,
    pub as_of: Option<Date>,
    pub template: Option<Template>,
}

pub struct Repository {
    pub revived: Revived,
    pub choice: Option<Choice>,
    pub origins: Origins,
    /// The names that its entry points take from other packages.
    pub imports: Vec<String>,
    pub obstacles: Vec<Obstacle>,
    /// The bounds that the code's names set, each with its reason.
    pub bounds: Vec<(PipRequirement, String)>,
}

pub fn read(root: &Path, given: Given, fit: &Fit, variables: &Variables) -> Result<Repository> {
    let tree = Tree::walk(root)?;
    let mut declared = Declared::in_folder(root);
    let mut origins = Origins::new();
    let listings = evidence::listings(&tree, fit, &mut declared.repairs);
    let texts = evidence::texts(&tree);
    let entries = entries_of(&tree, &texts, given.entries, &mut origins);
    if entries.is_empty() && listings.iter().all(|listing| listing.declared.package_count() == 0) {
        return Err(UsageError::NoPythonProject(root.into()).into());
    }
    let reach = Reach::of(&tree, &entries);

    let mut weighing = Weighing {
        tree: &tree,
        reach: &reach,
        declared,
        hints: Vec::new(),
        own_names: Vec::new(),
        snapshots: Vec::new(),
    };
    weighing.add_listings(listings, &entries);
    let has_a_list = weighing.has_a_list();
    weighing.add_texts(&texts);
    weighing.add_imports(reach.outside().filter(|import| import.need == Need::Required));
    // Where the authors wrote a list, what only a notebook or one function imports was left out on purpose.
    if !has_a_list {
        let in_notebooks = imports_of_notebooks(&tree);
        weighing.add_imports(reach.outside().chain(in_notebooks.outside()).filter(|import| !is_framework(import)));
    }
    weighing.add_versions_from_hints();
    weighing.add_programs();
    let bounds = bounds_of(&reach);
    for (bound, user) in bounds.iter().filter(|(bound, _)| !packages::is_of_a_framework(bound)) {
        weighing.add_bound(bound, user);
    }

    let own = own_packages::wanted(&tree, &reach, &texts);
    let submodules = obstacles::missing_submodules(root, variables);
    let mut obstacles = obstacles::of_code(&reach, &own, &submodules, |module| weighing.is_provided(module));
    let Weighing { mut declared, snapshots, .. } = weighing;
    own_packages::add(&tree, &reach, &own, &mut declared, &mut origins);
    declared.manifest.entry = entries;
    declared.manifest.name = Some(paths::file_name(root));
    let dating = given.as_of.map(|day| dating::Dating { day, reason: "--as-of".into(), is_sure: true });
    let dating = dating.or_else(|| dating::of(&tree, &snapshots, variables));
    let is_day_sure = dating.as_ref().is_some_and(|dating| dating.is_sure);
    if let Some(dating) = dating {
        declared.manifest.as_of = Some(dating.day);
        origins.insert("as-of".into(), dating.reason);
    }

    let explained = |(bound, user): &(PipRequirement, &Reference)| {
        (bound.clone(), format!("{} uses {}, which needs {bound}", user.place(), user.full_name()))
    };
    let bounds: Vec<_> = bounds.iter().map(explained).collect();
    let build =
        Build { fit, texts: &texts, reach: &reach, bounds: &bounds, is_day_given: given.as_of.is_some(), is_day_sure };
    let (revived, choice) = build.revive(declared, given.template, &mut origins)?;
    obstacles.extend(obstacles::of_packages(&revived.manifest));
    let imports = reach.outside().filter(|found| found.need == Need::Required).map(Reference::full_name).collect();
    Ok(Repository { revived, choice, origins, imports, obstacles, bounds })
}

fn entries_of(tree: &Tree, texts: &[Text], given: Vec<String>, origins: &mut Origins) -> Vec<String> {
    if !given.is_empty() {
        origins.insert("entry".into(), "--entry".into());
        return given;
    }
    origins.insert("entry".into(), "what the README runs, and the main scripts".into());
    let in_guides = texts.iter().filter(|text| text.is_guide).flat_map(|text| text.instructions.runs.iter().cloned());
    let runs_of = |file| tree.text(file).map(|text| Instructions::read(file, &text).runs).unwrap_or_default();
    let in_scripts = tree.matching(regex!(r"^(run|train)[^/]*\.sh$")).take(3).flat_map(runs_of);
    let mut entries = entries::choose(tree, &Vec::from_iter(in_guides.chain(in_scripts)));
    let reaches_a_framework = |entries: &[String]| Reach::of(tree, entries).outside().any(is_framework);
    if !reaches_a_framework(&entries) {
        let further = entries::further(tree).into_iter().take(50);
        entries.extend(further.filter(|file| reaches_a_framework(std::slice::from_ref(file))).take(4));
    }
    entries
}

/// They are not checked, since most were written for a hosted service, but people expect them to open.
fn imports_of_notebooks(tree: &Tree) -> Reach {
    Reach::of(tree, &Vec::from_iter(tree.matching(regex!(r"^(notebooks?/)?[^/]+\.ipynb$")).take(10).map(String::from)))
}

fn is_framework(import: &Reference) -> bool {
    framework::PINNED.contains(&import.top())
}

/// Where two contradict each other, the first stands, and the check reports the other.
fn bounds_of(reach: &Reach) -> Vec<(PipRequirement, &Reference)> {
    let mut bounds: Vec<(PipRequirement, &Reference)> = Vec::new();
    for user in reach.outside() {
        for bound in modules::bounds_for(&user.full_name()) {
            let mut same_package = bounds.iter().filter(|(known, _)| known.identity() == bound.identity());
            if same_package.all(|(known, _)| *known != bound && known.narrowed(&bound).is_some()) {
                bounds.push((bound, user));
            }
        }
    }
    bounds
}

/// Settles the framework's build and the Python.
struct Build<'a> {
    fit: &'a Fit<'a>,
    texts: &'a [Text],
    reach: &'a Reach,
    bounds: &'a [(PipRequirement, String)],
    is_day_given: bool,
    is_day_sure: bool,
}

impl Build<'_> {
    fn revive(
        &self,
        mut declared: Declared,
        given: Option<Template>,
        origins: &mut Origins,
    ) -> Result<(Revived, Option<Choice>)> {
        let platform = self.fit.platform;
        let lesser = self.take_lesser_frameworks(&mut declared);
        declared.python_range = self.python_range(declared.python_range.take());
        if declared.asked(platform).framework_depends_on_python() {
            repairer::choose_python_for_markers(&mut declared, self.fit)?;
        }
        let mut intent = Intent::of(&declared, platform);
        let wishes = Wishes {
            intent: &intent,
            asked: declared.asked(platform),
            statements: builds::statements(self.texts, intent.framework.unwrap_or_default()),
            bounds: self.bounds,
            is_day_sure: self.is_day_sure,
            cuda: intent.cuda.or_else(|| builds::stated_cuda(self.texts)),
        };
        let choice = wishes.choose(self.fit).filter(|_| given.is_none() && !intent.wants_cpu);
        if let Some((day, why)) =
            choice.as_ref().and_then(|choice| self.better_day(&choice.aim, declared.manifest.as_of))
        {
            declared.manifest.as_of = Some(day);
            origins.insert("as-of".into(), why);
        }
        let why_template = choice.as_ref().map_or(foreign_file::GIVEN_TEMPLATE.into(), |choice| choice.reason.clone());
        let templates = match given {
            Some(template) => vec![template],
            None => choice.as_ref().map(|choice| choice.fitting.clone()).unwrap_or_default(),
        };
        if declared.manifest.python_pin().is_none_or(|pin| pin.numbers().len() < 2) {
            declared.manifest.conda.retain(|asked| !asked.is_python());
            let (range, reason) = self.pythons(templates.first(), intent.python.as_deref(), declared.manifest.as_of);
            intent.python = range.or(intent.python);
            origins.insert(PYTHON.into(), reason);
        }
        let root = declared.manifest.base.clone();
        let mut revived = Revived::of(declared, intent, templates, Some(why_template), Some(&root), platform)?;
        revived.manifest.pip.splice(..0, lesser.into_iter().map(PipLine::Requirement));
        Ok((revived, choice))
    }

    /// The framework's release dates the code too.
    fn better_day(&self, aim: &Template, day: Option<Date>) -> Option<(Date, String)> {
        let (released, day) = aim.released.zip(day).filter(|_| !self.is_day_given)?;
        if day < released {
            Some((
                released.saturating_add(1.month()),
                format!("a month after {} came out, which the repository needs", aim.name),
            ))
        } else if !self.is_day_sure && released.saturating_add(2.years()) < day {
            Some((
                released.saturating_add(1.year()),
                format!("a year after {} came out; no history tells the day", aim.name),
            ))
        } else {
            None
        }
    }

    /// A JAX or TensorFlow program may use torch just to load its data, and the template is for the one that computes.
    fn take_lesser_frameworks(&self, declared: &mut Declared) -> Vec<PipRequirement> {
        let uses = |name: &&str| self.reach.outside().filter(|found| found.top() == *name).count();
        let main = framework::ALL.into_iter().rev().max_by_key(uses).filter(|name| uses(name) > 0);
        let Some(main) = main else { return Vec::new() };
        let would_win = framework::ALL.into_iter().take_while(|name| *name != main).collect::<Vec<_>>();
        let is_lesser = |asked: &mut PipRequirement| {
            let name = asked.identity();
            let is_torchs = would_win.contains(&framework::TORCH) && framework::TORCH_FAMILY.contains(&name);
            is_torchs || would_win.iter().any(|lesser| framework::is_part_of(name, lesser))
        };
        declared.pip.requirements.extract_if(.., is_lesser).collect()
    }

    /// What the lists allow, narrowed by the code's syntax and by the names that it takes from Python.
    fn python_range(&self, listed: Option<String>) -> Option<String> {
        let by_syntax = self.reach.files.values().filter_map(|dialect| match dialect {
            Dialect::Since(minor) => Some(format!(">=3.{minor}")),
            Dialect::Before37 => Some("<3.7".into()),
            _ => None,
        });
        let by_names =
            self.bounds.iter().filter(|(bound, _)| bound.is_named(PYTHON)).map(|(bound, _)| bound.range().into());
        let mut clauses: Vec<String> = Vec::new();
        for clause in
            text::unique(listed.filter(|range| !range.trim().is_empty()).into_iter().chain(by_syntax).chain(by_names))
        {
            let narrower = text::join(clauses.iter().chain([&clause]), ",");
            if repairer::all_pythons().iter().any(|python| intent::allows_python(&narrower, python)) {
                clauses.push(clause);
            }
        }
        (!clauses.is_empty()).then(|| clauses.join(","))
    }

    /// The one that a guide names; else those that had been in use for a while when the code was written.
    fn pythons(&self, template: Option<&Template>, range: Option<&str>, day: Option<Date>) -> (Option<String>, String) {
        let mut usable = template
            .map(|template| template.pythons.clone())
            .filter(|all| !all.is_empty())
            .unwrap_or_else(repairer::all_pythons);
        usable.retain(|python| range.is_none_or(|range| intent::allows_python(range, python)));
        let mut reason = "it suits the framework and the code, and was in use at the time".to_string();
        for (stated, _) in builds::statements(self.texts, PYTHON) {
            let series = stated.version.series();
            let suits = |python: &Version| if stated.is_minimum { *python >= series } else { *python == series };
            if usable.len() > 1 && usable.iter().any(suits) {
                usable.retain(suits);
                if !stated.is_minimum {
                    reason = stated.line.to_string();
                }
            }
        }
        let was_in_use =
            |python: &&Version| day.is_none_or(|day| builds::wheels_day(python).saturating_add(6.months()) <= day);
        let newest = usable.iter().rfind(was_in_use).or(usable.first());
        let range = usable.first().zip(newest).map(|(oldest, newest)| format!(">={oldest},<3.{}", newest.minor() + 1));
        (range, reason)
    }
}

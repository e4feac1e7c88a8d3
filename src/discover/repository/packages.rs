//! Weighs the evidence into one list of packages.
//!
//! The repository's own lists come first. Guides and imports add what those lack. Every other file is a hint, which gives
//! a version to a package that is wanted anyway.

use std::path::Path;

use crate::{
    catalog::modules,
    discover::{
        formats::{declared::Declared, instructions::PYTHON, toml_file},
        python::reach::{Reach, Reference},
        repository::evidence::{Listing, Text},
        tree::{self, Tree},
    },
    model::{
        conda_requirement::CondaRequirement,
        framework, package_names,
        pip_line::{PipLine, PipOption},
        pip_requirement::PipRequirement,
        source_line::{self, SourceLine},
        version::Version,
    },
    regex,
    util::paths,
};

/// Programs that code calls by name, each with its conda-forge package.
const PROGRAMS: [(&str, &str); 3] = [("ffmpeg", "ffmpeg"), ("ffprobe", "ffmpeg"), ("sox", "sox")];

pub struct Weighing<'a> {
    pub tree: &'a Tree,
    pub reach: &'a Reach,
    pub declared: Declared,
    /// Requirements that the repository mentions and that were not taken, the most telling first.
    pub hints: Vec<PipRequirement>,
    /// The names that the repository's own packages have on an index.
    pub own_names: Vec<String>,
    /// The files that only gave versions.
    pub snapshots: Vec<String>,
}

impl Weighing<'_> {
    pub fn add_listings(&mut self, mut listings: Vec<Listing>, entries: &[String]) {
        self.own_names = listings
            .iter()
            .filter(|listing| regex!(r"(^|/)(setup\.(py|cfg)|pyproject\.toml)$").is_match(&listing.file))
            .filter_map(|listing| listing.declared.manifest.name.as_deref().map(package_names::normalize))
            .collect();
        let is_near = |listing: &Listing| {
            let inside = format!("{}/", listing.folder());
            listing.folder().is_empty() || entries.iter().any(|entry| entry.starts_with(&inside))
        };
        let has_near = listings.iter().any(|listing| is_near(listing) && listing.declared.package_count() > 0);
        let has_list = listings.iter().any(|listing| !listing.is_lock() && listing.declared.package_count() > 0);
        let nearest = listings.first().map(|listing| listing.folder().to_string());
        listings.sort_by_key(|listing| (listing.is_for_something_else(), !is_near(listing), rank(&listing.file)));
        let mut kinds_taken = Vec::new();
        for listing in listings {
            // Files of one kind in one folder are mostly alternatives.
            let kind = (tree::folder_of(&listing.file).to_string(), rank(&listing.file).0);
            let is_alternative = kinds_taken.contains(&kind) && tree::folder_of(&listing.file) == listing.folder();
            let is_only_one = !has_near && Some(listing.folder()) == nearest.as_deref() && self.is_about_this(&listing);
            let is_main = (is_near(&listing) || is_only_one) && !listing.is_for_something_else() && !is_alternative;
            if is_main && !listing.is_snapshot() && !(listing.is_lock() && has_list) {
                kinds_taken.push(kind);
                self.take(listing);
            } else {
                if is_alternative && !listing.is_for_something_else() {
                    self.declared
                        .repairs
                        .add(format!("left out {}", listing.file), "another file of its kind lies beside it");
                }
                self.keep_as_hints(listing, is_main);
            }
        }
    }

    /// Whether the code imports most of what a file in another folder lists.
    fn is_about_this(&self, listing: &Listing) -> bool {
        let requirements = &listing.declared.pip.requirements;
        let imported = requirements.iter().filter(|asked| self.importer_of(asked).is_some()).count();
        self.reach.files.is_empty() || 2 * imported > requirements.len()
    }

    fn take(&mut self, Listing { declared, .. }: Listing) {
        let Declared { manifest, pip, python_range, is_export, repairs, extras, groups: _, keeps_build_open: _ } =
            declared;
        let own = &mut self.declared;
        own.is_export |= is_export;
        own.extras.extend(extras);
        own.repairs.0.extend(repairs.0.into_iter().filter(|repair| !repair.is_about_optional_part()));
        own.python_range = own.python_range.take().or(python_range);
        own.manifest.variables.extend(manifest.variables);
        own.manifest.cuda = own.manifest.cuda.take().or(manifest.cuda);
        manifest.channels.iter().for_each(|channel| own.add_channel(channel));
        for asked in manifest.conda {
            if !own.manifest.lists_conda(asked.name()) {
                own.manifest.conda.push(asked);
            }
        }
        let others = pip.index.iter().chain(&pip.extra_indexes).cloned();
        own.pip.extra_indexes.extend(others.filter(|url| !toml_file::is_pypi(url)));
        own.pip
            .find_links
            .extend(pip.find_links.iter().map(|place| paths::rebase(place, &manifest.base, &self.tree.root)));
        own.pip
            .options
            .extend(pip.options.into_iter().filter(|option| !matches!(option, PipOption::NoDeps | PipOption::NoIndex)));
        own.pip.constraint_files.extend(pip.constraint_files);
        for asked in pip.requirements {
            self.add(self.as_seen_from_root(asked, &manifest.base));
        }
    }

    /// pip starts a path from the folder that it is run in, which may be the file's or the root.
    fn as_seen_from_root(&self, asked: PipRequirement, folder: &Path) -> PipRequirement {
        let is_beside = asked.local_path().is_some_and(|(path, _)| folder.join(path).exists());
        asked.rebased(if is_beside { folder } else { &self.tree.root }, &self.tree.root)
    }

    fn keep_as_hints(&mut self, listing: Listing, is_main: bool) {
        let Declared { manifest, pip, python_range, .. } = listing.declared;
        if is_main {
            self.snapshots.push(listing.file.clone());
            let how = "it lists all that was installed, so the code's imports choose among them";
            self.declared.repairs.add(format!("took only versions from {}", listing.file), how);
            let decides_the_build = |name: &str| name == PYTHON || framework::CUDA_SELECTORS.contains(&name);
            for asked in manifest.conda.iter().filter(|asked| decides_the_build(asked.name())) {
                let series =
                    asked.pin().and_then(|pin| asked.rewritten(&format!("{}={}", asked.name(), pin.series())).ok());
                if !self.declared.manifest.lists_conda(asked.name()) {
                    self.declared.manifest.conda.extend(series);
                }
            }
            self.declared.python_range = self.declared.python_range.take().or(python_range);
        }
        let from_conda =
            manifest.conda.iter().filter_map(|asked| as_pip(asked.name(), asked.pin(), asked.line.as_ref()));
        // A conda package's namesake on PyPI may be a stranger's.
        let from_conda = from_conda.filter(|asked| modules::is_provider(asked.identity()) || is_of_a_framework(asked));
        let all = pip.requirements.into_iter().chain(from_conda).filter(|asked| asked.local_path().is_none());
        if is_main {
            self.hints.extend(all);
        } else {
            self.add_names(all);
        }
    }

    /// From a file for another purpose, whose versions may not suit. It still tells which package has a module.
    fn add_names(&mut self, requirements: impl Iterator<Item = PipRequirement>) {
        let unknown =
            requirements.filter(|asked| !modules::is_provider(&package_of(asked)) && !is_of_a_framework(asked));
        self.hints.extend(
            unknown.filter_map(|asked| if asked.is_direct() { Some(asked) } else { asked.with_versions("").ok() }),
        );
    }

    /// The extras in the first command of a guide that installs the repository itself.
    fn add_extras(&mut self, texts: &[Text]) {
        let installs = texts.iter().filter(|text| text.is_guide).flat_map(|text| &text.instructions.installs);
        let mut requirements = installs.flat_map(|(additions, _)| &additions.pip).filter_map(PipLine::requirement);
        let named =
            requirements.find_map(|asked| Some(asked.local_path().filter(|(path, _)| matches!(*path, "." | "./"))?.1));
        let wanted: Vec<_> = named.unwrap_or_default().split(['[', ']', ',', ' ']).collect();
        for (extra, asked) in std::mem::take(&mut self.declared.extras) {
            if wanted.contains(&extra.as_str())
                && !regex!("dev|test|doc|lint").is_match(&extra)
                && !is_tool(asked.identity())
            {
                self.add(asked);
            } else if !is_of_a_framework(&asked) {
                self.hints.push(asked);
            }
        }
    }

    pub fn has_a_list(&self) -> bool {
        self.declared.package_count() > 0 || !self.snapshots.is_empty()
    }

    pub fn add_texts(&mut self, texts: &[Text]) {
        let has_no_list = !self.has_a_list();
        self.add_extras(texts);
        for text in texts {
            for (additions, line) in &text.instructions.installs {
                let in_conda = additions.conda.iter().filter_map(|asked| as_pip(asked.name(), asked.pin(), Some(line)));
                // What is meant to come from conda or from another index may have a stranger's namesake on PyPI.
                let in_conda = in_conda.filter(|asked| modules::is_provider(asked.identity()));
                let has_other_index = additions
                    .pip
                    .iter()
                    .any(|line| matches!(line, PipLine::Index(_) | PipLine::ExtraIndex(_) | PipLine::FindLinks(_)));
                let is_on_pypi = |asked: &&PipRequirement| {
                    !has_other_index || asked.is_direct() || modules::is_provider(asked.identity())
                };
                let in_pip = additions.pip.iter().filter_map(PipLine::requirement).filter(is_on_pypi).cloned();
                for mut asked in in_pip.chain(in_conda) {
                    asked.line = Some(line.clone());
                    let is_wanted = text.is_guide && has_no_list && !asked.is_direct() && !is_tool(asked.identity());
                    if is_of_a_framework(&asked) || asked.local_path().is_some() {
                        continue;
                    } else if is_wanted || (text.is_guide && self.importer_of(&asked).is_some()) {
                        self.add_if_compatible(asked);
                    } else if text.file.ends_with(".ipynb") {
                        self.add_names([asked].into_iter());
                    } else if text.is_guide || !self.is_listed(asked.identity()) {
                        self.hints.push(asked);
                    }
                }
            }
            let stated = text.instructions.stated.iter().filter(|stated| stated.name != PYTHON && !stated.is_minimum);
            let stated =
                stated.filter_map(|stated| as_pip(&stated.name, Some(stated.version.clone()), Some(&stated.line)));
            self.hints
                .extend(stated.filter(|asked| modules::is_provider(asked.identity()) && !is_of_a_framework(asked)));
        }
    }

    /// A package for each import that nothing in the list provides, and the versions that hints and asserts give.
    pub fn add_imports<'r>(&mut self, imports: impl Iterator<Item = &'r Reference>) {
        for import in imports.filter(|import| !modules::is_in_python(&import.module)) {
            // torch has this module, which needs a package that torch does not ask for.
            let name = if import.full_name().starts_with("torch.utils.tensorboard") {
                "tensorboard".into()
            } else {
                import.full_name()
            };
            let provider = modules::provider_around(&name);
            let line = SourceLine::new(&import.file, import.line);
            if let Some(version) = &import.must_equal {
                if let Some(asked) = provider.and_then(|name| as_pip(name, Some(Version::of(version)), Some(&line))) {
                    self.add(asked);
                }
            } else if !self.is_provided(&name) {
                let hint = self.hints.iter().find(|hint| modules::is_provided_by(&name, &package_of(hint))).cloned();
                if let Some(asked) = hint.or_else(|| as_pip(provider?, None, Some(&line))) {
                    self.add(asked);
                }
            }
        }
    }

    pub fn add_versions_from_hints(&mut self) {
        for hint in self.hints.clone().into_iter().filter(|hint| hint.pin().is_some() && !hint.has_marker()) {
            if self.declared.pip.requirements.iter().any(|asked| asked.identity() == hint.identity()) {
                self.add_if_compatible(hint);
            }
        }
    }

    pub fn add_programs(&mut self) {
        let caller =
            self.reach.references.iter().find(|found| found.module == "subprocess" || found.full_name() == "os.system");
        let Some(caller) = caller else { return };
        for (_, package) in PROGRAMS.iter().filter(|(program, _)| self.reach.words.contains(*program)) {
            if !self.declared.manifest.lists_conda(package) {
                let asked = CondaRequirement::built_in(*package);
                self.declared.manifest.conda.push(asked.at(Some(SourceLine::new(&caller.file, caller.line))));
            }
        }
    }

    /// Narrows a listed package to the releases that have the names which the code uses. A pin stays.
    pub fn add_bound(&mut self, bound: &PipRequirement, user: &Reference) {
        let is_it = |asked: &&mut PipRequirement| {
            asked.is_named(bound.identity()) && !asked.is_direct() && asked.pin().is_none() && !asked.has_marker()
        };
        let Some(asked) = self.declared.pip.requirements.iter_mut().find(is_it) else { return };
        if let Some(narrower) = asked.narrowed(bound).filter(|narrower| narrower != asked) {
            self.declared.repairs.replace(
                &*asked,
                Some(&narrower),
                format!("{} uses {}", user.place(), user.full_name()),
            );
            *asked = narrower;
        }
    }

    fn importer_of(&self, asked: &PipRequirement) -> Option<&Reference> {
        let package = package_of(asked);
        self.reach.outside().find(|import| modules::is_provided_by(&import.full_name(), &package))
    }

    fn listed_names(&self) -> impl Iterator<Item = String> {
        let in_conda = self.declared.manifest.conda.iter().flat_map(|asked| package_names::pypi_names(asked.name()));
        self.declared.pip.requirements.iter().map(package_of).chain(in_conda)
    }

    fn is_listed(&self, package: &str) -> bool {
        self.listed_names().any(|name| name == package)
    }

    pub fn is_provided(&self, name: &str) -> bool {
        self.listed_names().any(|package| modules::is_provided_by(name, &package))
    }

    /// What a list says outranks this, so it only fills a gap.
    fn add_if_compatible(&mut self, asked: PipRequirement) {
        let is_in_pip = self.declared.pip.requirements.iter().any(|known| known.identity() == asked.identity());
        if is_in_pip || !self.is_listed(&package_of(&asked)) {
            self.add(asked);
        }
    }

    fn add(&mut self, asked: PipRequirement) {
        let name = package_of(&asked);
        if self.own_names.contains(&name) && asked.local_path().is_none() {
            return;
        }
        let Declared { pip, repairs, .. } = &mut self.declared;
        if !asked.is_direct() && modules::is_in_python(&name) && name != "dataclasses" {
            return repairs.drop(&asked, "it is a part of Python");
        }
        let file = |asked: &PipRequirement| asked.line.as_ref().map(|line| line.file.clone());
        // One file may have a line for each platform.
        let is_same = |known: &&mut PipRequirement| {
            modules::is_same_code(&package_of(known), &name)
                && (file(known) != file(&asked) || !(known.has_marker() || asked.has_marker()))
        };
        match pip.requirements.iter_mut().find(is_same) {
            None => pip.requirements.push(asked),
            Some(known) if known.is_direct() || asked.is_direct() => {}
            Some(known) => match known.narrowed(&asked) {
                Some(both) => *known = both,
                None => repairs.add(
                    format!("kept {known}{}", source_line::cite(&known.line)),
                    format!("it outranks {asked}{}, which contradicts it", source_line::cite(&asked.line)),
                ),
            },
        }
    }
}

/// The kind of file, the most telling first; then a name for GPUs, then the plainest name.
fn rank(file: &str) -> (usize, bool, usize) {
    let kinds = [".yml", ".yaml", ".txt", ".in", "pixi.toml", "pyproject.toml", "setup.cfg", "setup.py", "pipfile"];
    let lower = file.to_lowercase();
    let kind = kinds.iter().position(|ending| lower.ends_with(ending)).unwrap_or(kinds.len());
    // `.yml` and `.yaml` are one kind.
    (kind.max(1), !regex!(r"gpu|cuda").is_match(&lower), file.len())
}

/// Its name on an index. A repository that has no release there goes by its own name.
pub fn package_of(asked: &PipRequirement) -> String {
    let of_repository = || {
        let found = regex!(r"^git\+.*?/([\w.-]+?)(?:\.git)?/?(?:@[^#]*)?(?:#.*)?$").captures(asked.as_str())?;
        Some(package_names::normalize(&found[1]))
    };
    let release = modules::release_of(asked.as_str()).map(String::from);
    release.or_else(|| asked.likely_name()).or_else(of_repository).unwrap_or_else(|| asked.as_str().into())
}

/// conda's `1.2` means any `1.2.x`.
pub fn as_pip(conda_name: &str, pin: Option<Version>, line: Option<&SourceLine>) -> Option<PipRequirement> {
    let name = package_names::pypi_names(conda_name).into_iter().next()?;
    let versions = match pin {
        Some(pin) if pin.numbers().len() < 3 && pin.is_plain() => format!("=={pin}.*"),
        Some(pin) => format!("=={pin}"),
        None => String::new(),
    };
    let mut asked = PipRequirement::parse(&format!("{name}{versions}")).ok()?;
    asked.line = line.cloned();
    Some(asked)
}

pub fn is_of_a_framework(asked: &PipRequirement) -> bool {
    let name = package_of(asked);
    framework::is_part(&name) || framework::COMPANIONS.contains(&name.as_str())
}

/// For making environments and for development.
fn is_tool(name: &str) -> bool {
    let pattern = regex!(concat!(
        r"^(pip.*|uv|poetry|virtualenv.*|conda|wheel|setuptools.*|build|twine|cmake|pytest.*|nose|tox|pre-commit",
        r"|black|flake8|isort|ruff|mypy|sphinx.*|jupyter.*|notebook|ipykernel|pytorch.*nightly|torch-nightly|tf-nightly.*)$"
    ));
    pattern.is_match(name)
}

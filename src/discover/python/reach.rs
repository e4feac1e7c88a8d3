//! Follows the imports from some entry points through a repository, and lists what that code takes from elsewhere.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    path::{Path, PathBuf},
    rc::Rc,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::modules,
    discover::{
        python::{
            own_modules::{self, Located},
            script::{self, Mention, Script},
            syntax::Dialect,
        },
        tree::Tree,
    },
    regex,
    util::{error::InputError, paths},
};

/// The strongest first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Need {
    #[default]
    Required,
    /// Imported inside a function of a library, which this program may never call.
    Deferred,
    Optional,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Provider {
    /// An installed package, or Python itself.
    #[default]
    Environment,
    /// This folder of the repository, which Python searches only if it is installed or on the path.
    Folder(String),
    /// A package in this folder, which has no Python file for it.
    Unbuilt(String),
    /// A module of the repository, which does not have that name.
    Nothing,
    /// The repository's own module, which is imported only if its package is installed.
    Library,
}

/// A module or a name that has to exist.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Reference {
    pub module: String,
    pub attributes: String,
    pub file: String,
    pub line: usize,
    pub need: Need,
    pub provider: Provider,
    /// It is needed only if one of these does not import.
    pub unless: Vec<String>,
    pub must_equal: Option<String>,
}

impl Reference {
    pub fn full_name(&self) -> String {
        script::joined(&self.module, &self.attributes)
    }

    pub fn top(&self) -> &str {
        modules::top_of(&self.module)
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}

#[derive(Debug, Default)]
pub struct Reach {
    /// The files that are sure to be run, from the repository's root.
    pub files: BTreeMap<String, Dialect>,
    /// The files that are there but cannot be read, each with the reason.
    pub unreadable: BTreeMap<String, String>,
    pub references: Vec<Reference>,
    /// Calls of other packages that are made while a library's module is imported.
    pub calls_at_import: Vec<Reference>,
    /// The first words of its strings, and its names.
    pub words: HashSet<String>,
}

impl Reach {
    pub fn of(tree: &Tree, entries: &[String]) -> Self {
        let mut walk = Walk { tree, scripts: HashMap::new(), reach: Self::default(), found: Vec::new() };
        for entry in entries {
            walk.follow_entry(&paths::normalize(&tree.root.join(entry)));
        }
        walk.finish()
    }

    /// What the code cannot do without, and no file of the repository provides.
    pub fn outside(&self) -> impl Iterator<Item = &Reference> {
        self.references
            .iter()
            .filter(|found| found.provider == Provider::Environment && found.need != Need::Optional)
            .filter(|found| found.unless.is_empty())
    }

    /// The modules of the repository's packages, which unlike its scripts are written to be imported.
    pub fn library(&self, tree: &Tree, entries: &[String]) -> Vec<Reference> {
        let as_module = |file: &String| {
            let path = tree.root.join(file);
            let inside = paths::with_slashes(&paths::relative_to(&path, own_modules::import_root(&path)));
            let name = inside.strip_suffix(".py").filter(|name| name.contains('/'))?;
            let module = name.trim_end_matches("/__init__").replace('/', ".");
            Some(Reference { module, file: file.clone(), line: 1, provider: Provider::Library, ..Reference::default() })
        };
        let is_script = |file: &&String| entries.contains(file) && !file.ends_with("__init__.py");
        self.files.keys().filter(|file| !is_script(file)).filter_map(as_module).collect()
    }

    pub fn gpu_call_at_import(&self) -> Option<&Reference> {
        let needs_gpu = regex!(concat!(
            r"^torch\.cuda\.(current_device|set_device|get_device_\w+|init|Stream|\w+_stream|synchronize|mem_get_info|\w+Tensor)$",
            r"|^triton\.autotune$|^cupy\.cuda\.Device$"
        ));
        self.calls_at_import.iter().find(|call| needs_gpu.is_match(&call.full_name()))
    }

    pub fn compilation_at_import(&self) -> Option<&Reference> {
        self.calls_at_import.iter().find(|call| call.full_name().starts_with("torch.utils.cpp_extension.load"))
    }
}

/// A reference, before it is known whether anything calls the function that it is in.
struct Found {
    reference: Reference,
    definition: Option<String>,
}

struct Walk<'a> {
    tree: &'a Tree,
    scripts: HashMap<PathBuf, Rc<Script>>,
    reach: Reach,
    found: Vec<Found>,
}

/// The walk from one entry point.
struct Run<'a> {
    entry: &'a Path,
    waiting: VecDeque<(PathBuf, Need)>,
    seen: BTreeSet<(PathBuf, Need)>,
    /// Once code has changed `sys.path`, any folder may be on it.
    searches_everywhere: bool,
    /// The words of the files that did so, among which are the folders' names.
    path_words: HashSet<String>,
}

impl Run<'_> {
    fn note_path_change(&mut self, script: &Script) {
        if script.changes_import_path() {
            self.searches_everywhere = true;
            self.path_words.extend(script.words.iter().flat_map(|word| word.split('/')).map(String::from));
        }
    }
}

impl Walk<'_> {
    fn script(&mut self, file: &Path) -> Rc<Script> {
        let parse = || match self.tree.code(file) {
            Ok(text) => Rc::new(Script::parse(&text)),
            Err(error) => {
                // So large a module is data, and the probe still compiles it.
                if !matches!(error, InputError::TooLarge { .. }) {
                    self.reach.unreadable.insert(self.tree.name_of(file), error.to_string());
                }
                Rc::new(Script { binds: ["*".into()].into(), ..Script::default() })
            }
        };
        self.scripts.entry(file.into()).or_insert_with(parse).clone()
    }

    fn follow_entry(&mut self, entry: &Path) {
        let mut run = Run {
            entry,
            waiting: VecDeque::new(),
            seen: BTreeSet::new(),
            searches_everywhere: false,
            path_words: HashSet::new(),
        };
        run.waiting.push_back((entry.into(), Need::Required));
        if entry.ends_with("__main__.py") || entry.ends_with("__init__.py") {
            let packages = entry.ancestors().skip(1).map(|folder| folder.join("__init__.py"));
            run.waiting.extend(packages.take_while(|file| file.is_file()).map(|file| (file, Need::Required)));
        }
        while let Some((file, need)) = run.waiting.pop_front() {
            // By its real path, since links can give one file endless names.
            if !run.seen.insert((paths::real(&file), need)) {
                continue;
            }
            let script = self.script(&file);
            run.note_path_change(&script);
            if need == Need::Required {
                self.reach.files.insert(self.tree.name_of(&file), script.dialect.clone());
            }
            self.reach.words.extend(script.words.iter().cloned());
            if file.ends_with("__init__.py") {
                run.waiting
                    .extend(own_modules::loaded_by_package(&file, &script).into_iter().map(|inner| (inner, need)));
            }
            for mention in script.mentions.iter().filter(|mention| file == entry || !mention.setting.is_in_main) {
                self.follow(&mut run, &file, need, mention);
            }
        }
    }

    fn follow(&mut self, run: &mut Run, file: &Path, need_of_file: Need, mention: &Mention) {
        let setting = &mention.setting;
        let is_script = file == run.entry && !file.ends_with("__init__.py");
        let entry = self.script(run.entry);
        // Of a class, only some methods may ever be called.
        let is_called_by_entry = |name: &String| name.starts_with(char::is_lowercase) && entry.words.contains(name);
        let is_deferred =
            mention.is_imported_late && !is_script && !setting.definition.as_ref().is_some_and(is_called_by_entry);
        let tries_own_code = setting.unless.iter().any(|tried| self.folder_for(run, file, tried).is_some());
        let need = match (setting.is_optional || tries_own_code, is_deferred) {
            (true, _) => Need::Optional,
            (false, true) => need_of_file.max(Need::Deferred),
            (false, false) => need_of_file,
        };
        let reference = Reference {
            module: mention.module.clone(),
            attributes: mention.attributes.clone(),
            file: self.tree.name_of(file),
            line: mention.line,
            need,
            provider: Provider::Environment,
            unless: setting.unless.clone(),
            must_equal: mention.must_equal.clone(),
        };
        let definition = setting.definition.clone().filter(|name| !name.is_empty() && !is_script);
        match self.folder_for(run, file, &mention.full_name()) {
            Some(folder) if mention.is_import => self.follow_own(run, &folder, Found { reference, definition }),
            Some(_) => {}
            None => {
                if mention.is_call && need == Need::Required && setting.definition.is_none() && !is_script {
                    self.reach.calls_at_import.push(reference.clone());
                }
                self.found.push(Found { reference, definition });
            }
        }
    }

    fn follow_own(&mut self, run: &mut Run, folder: &Path, Found { reference, definition }: Found) {
        let is_relative = reference.module.starts_with('.');
        let module = reference.module.trim_start_matches('.');
        let mut located = own_modules::locate(folder, module);
        let is_there = located.is_whole && self.add_attribute(&mut located, &reference.attributes);
        let is_plain_module = located.is_whole && located.folder.is_none();
        // The very next import may count on it.
        for file in &located.files {
            run.note_path_change(&self.script(file));
        }
        // A fallback may never run.
        let need = if reference.unless.is_empty() { reference.need } else { Need::Optional };
        run.waiting.extend(located.files.into_iter().map(|file| (file, need)));

        let mut add = |reference| self.found.push(Found { reference, definition: definition.clone() });
        if !is_there && is_plain_module {
            add(Reference { provider: Provider::Nothing, ..reference });
        } else if !is_there {
            let marker = folder.join("__init__.py");
            let root = if is_relative { own_modules::import_root(&marker) } else { folder };
            let package = paths::with_slashes(&paths::relative_to(folder, root)).replace('/', ".");
            let module = script::joined(package.trim_matches('.'), module);
            add(Reference { module, provider: Provider::Unbuilt(self.tree.name_of(root)), ..reference });
        } else if !is_relative && !run.searches_everywhere && !is_searched_anyway(run.entry, folder, self.tree) {
            let provider = Provider::Folder(self.tree.name_of(folder));
            add(Reference { module: reference.top().into(), attributes: String::new(), provider, ..reference });
        }
    }

    /// For `from module import name`. Says whether the module can have that name.
    fn add_attribute(&mut self, located: &mut Located, name: &str) -> bool {
        let own_file =
            located.folder.as_ref().map(|package| package.join("__init__.py")).or(located.files.last().cloned());
        let inner = located.folder.as_ref().map(|package| own_modules::locate(package, name)).unwrap_or_default();
        located.files.extend(inner.files);
        let may_have_it = |file: PathBuf| self.script(&file).may_have(name);
        name.is_empty() || inner.is_whole || own_file.filter(|file| file.is_file()).is_some_and(may_have_it)
    }

    /// The repository's folder that an import of `name` starts from, if it is the repository's own.
    fn folder_for(&self, run: &Run, file: &Path, name: &str) -> Option<PathBuf> {
        let dots = name.len() - name.trim_start_matches('.').len();
        if dots > 0 {
            return file.ancestors().nth(dots).map(PathBuf::from);
        }
        if ["os", "sys", "time", "io", "abc"].contains(&modules::top_of(name)) {
            // Python has these before it looks anywhere.
            return None;
        }
        let is_well_known = modules::is_well_known(name);
        let beside = run.entry.parent()?;
        // A module of a package is mostly run with `-m`, and its neighbours then hide nothing.
        let beside = Some(beside).filter(|_| !is_well_known || own_modules::import_root(run.entry) == beside);
        let usual = beside.into_iter().chain([own_modules::import_root(run.entry)]);
        let mut folders = usual.chain(self.tree.import_roots.iter().map(PathBuf::as_path));
        let holds = |folder: &Path| {
            own_modules::holds(folder, name) || (!is_well_known && own_modules::has_code_in(folder, name))
        };
        // Only a folder that the code puts on the path hides a known package.
        let may_be_meant = |folder: &PathBuf| {
            let is_on_path = run.path_words.contains(&paths::file_name(folder)) && !folder.join("__init__.py").exists();
            !is_well_known || (is_on_path && !modules::is_in_python(name))
        };
        let elsewhere =
            || self.tree.folders_with_module(name).filter(may_be_meant).find(|folder| own_modules::holds(folder, name));
        folders.find(|folder| holds(folder)).map(PathBuf::from).or_else(elsewhere)
    }

    fn finish(mut self) -> Reach {
        let mut strongest = IndexMap::<_, Reference>::new();
        for Found { mut reference, definition } in self.found {
            if definition.is_some_and(|name| !self.reach.words.contains(&name)) {
                reference.need = Need::Optional;
            }
            let key = (reference.full_name(), reference.unless.clone(), reference.must_equal.clone());
            if strongest.get(&key).is_none_or(|known| reference.need < known.need) {
                strongest.insert(key, reference);
            }
        }
        self.reach.references = strongest.into_values().collect();
        self.reach
    }
}

/// Python searches a script's own folder, and for a module that is run with `-m`, the current one.
fn is_searched_anyway(entry: &Path, folder: &Path, tree: &Tree) -> bool {
    entry.parent() == Some(folder) || (folder == tree.root && own_modules::import_root(entry) == folder)
}

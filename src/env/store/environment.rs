//! One environment's folder: its name, its marker, and the pointer to its current generation.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    model::{
        error::{Error, Result},
        errors::{environment::EnvironmentError, usage::UsageError},
        manifest, variant,
    },
    regex,
    sources::settings::folders::Folders,
    util::{digest, files, os, paths, stored, text},
};

const FORMAT: u32 = 1;
pub(super) const MARKER: &str = "environment.json";
/// In a prefix from its first file until it becomes current.
pub(super) const UNFINISHED: &str = ".cuenv-unfinished";
/// Beside the environments: files that were in use when they were deleted.
pub(super) const TRASH: &str = ".trash";
pub(super) const NAMED: &str = "envs";
pub(super) const OF_PROJECTS: &str = "projects";
/// In the home: the patches of named environments, and the wheels that packs brought.
pub const PATCHES: &str = "patches";
pub const WHEELS: &str = "wheels";
/// In the name of a folder. No digest or processor has it.
const BEFORE_VARIANT: char = '.';
const NAME_LIMIT: usize = 64;

#[derive(Debug, Clone, PartialEq)]
pub struct Environment {
    pub folder: PathBuf,
    pub name: String,
    /// The folder of the `cuenv.yaml` that it belongs to.
    pub project: Option<PathBuf>,
    /// `None` for the default one.
    pub variant: Option<String>,
    /// Such as `linux-aarch64`, since machines with other processors may share the home. Earlier releases did not record it.
    pub machine: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Marker {
    format: u32,
    name: String,
    project: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    machine: Option<String>,
}

/// Generations' numbers.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Pointer {
    pub current: u32,
    pub previous: Option<u32>,
}

impl Pointer {
    pub fn includes(self, number: u32) -> bool {
        self.current == number || self.previous == Some(number)
    }
}

fn is_name_character(c: char) -> bool {
    c.is_alphanumeric() || "._-+".contains(c)
}

fn is_valid_name(name: &str) -> bool {
    let is_reserved = cfg!(windows) && regex!(r"(?i)^(con|prn|aux|nul|com[0-9]|lpt[0-9])(\.|$)|\.$").is_match(name);
    (1..=NAME_LIMIT).contains(&name.len())
        && !name.starts_with(['.', '-'])
        && name.chars().all(is_name_character)
        && !is_reserved
}

/// The entries of a folder whose names are numbers, in order.
pub(super) fn numbers_in(folder: &Path) -> Result<Vec<u32>> {
    let mut numbers: Vec<_> =
        files::entries(folder)?.iter().filter_map(|path| paths::file_name(path).parse().ok()).collect();
    numbers.sort_unstable();
    Ok(numbers)
}

impl Environment {
    /// The environment of this name, whether or not it exists yet.
    pub fn named(folders: &Folders, name: &str) -> Result<Self> {
        if !is_valid_name(name) {
            return Err(UsageError::InvalidName { name: name.into(), limit: NAME_LIMIT }.into());
        }
        Ok(Self::named_on(&os::machine_kind(), &folders.home, name))
    }

    /// As a cuenv on that kind of machine, with that home, would have it.
    pub fn named_on(machine: &str, home: &Path, name: &str) -> Self {
        let folder = home.join(NAMED).join(format!("{name}{}", os::processor_suffix_of(machine)));
        Self { folder, name: name.into(), project: None, variant: None, machine: Some(machine.into()) }
    }

    /// Of its default variant.
    pub fn of_project(folders: &Folders, project: &Path) -> Self {
        Self::of_variant(folders, project, variant::DEFAULT)
    }

    pub fn of_variant(folders: &Folders, project: &Path, variant: &str) -> Self {
        Self::of_variant_on(&os::machine_kind(), &folders.home, project, variant)
    }

    /// As `named_on`, for a project.
    pub fn of_variant_on(machine: &str, home: &Path, project: &Path, variant: &str) -> Self {
        let variant = (variant != variant::DEFAULT).then(|| variant.to_string());
        let name: String =
            paths::file_name(project).chars().map(|c| if is_name_character(c) { c } else { '-' }).take(24).collect();
        let slug: String = name.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        let ending = variant.as_ref().map(|variant| format!("{BEFORE_VARIANT}{variant}")).unwrap_or_default();
        let folder =
            format!("{slug}-{}{}{ending}", &digest::of_folder(project)[..12], os::processor_suffix_of(machine));
        Self {
            folder: home.join(OF_PROJECTS).join(folder),
            name,
            project: Some(project.into()),
            variant,
            machine: Some(machine.into()),
        }
    }

    pub fn open(folder: &Path) -> Result<Self> {
        let Marker { name, project, variant, machine, .. } = stored::read(&folder.join(MARKER), FORMAT)?;
        Ok(Self { folder: folder.into(), name, project, variant, machine })
    }

    pub fn mark(&self) -> Result<()> {
        let Self { name, project, variant, machine, .. } = self.clone();
        let marker = Marker { format: FORMAT, name, project, variant, machine };
        Ok(stored::write(&self.folder.join(MARKER), &marker)?)
    }

    pub fn variant_name(&self) -> &str {
        variant::shown(self.variant.as_deref())
    }

    /// Its name, and what tells it from the others of that name.
    pub fn label(&self) -> String {
        let elsewhere = if self.runs_here() { None } else { self.machine.clone() };
        text::join([self.name.clone()].into_iter().chain(self.variant.clone()).chain(elsewhere), "/")
    }

    pub fn runs_here(&self) -> bool {
        self.machine.as_ref().is_none_or(|machine| *machine == os::machine_kind())
    }

    /// Outside the folder, which `remove` deletes. A project's variants share it, since they share its two files.
    pub(super) fn lock_path(&self) -> PathBuf {
        let name = paths::file_name(&self.folder);
        let ending = self.variant.as_ref().map(|variant| format!("{BEFORE_VARIANT}{variant}")).unwrap_or_default();
        self.folder.with_file_name(format!(".{}.lock", name.strip_suffix(&ending).unwrap_or(&name)))
    }

    pub fn is_marked(&self) -> Result<bool> {
        Ok(files::exists(&self.folder.join(MARKER))?)
    }

    /// Where its manifest's relative paths start. A named one's start from the root, to mean the same from anywhere.
    pub fn base(&self) -> &Path {
        self.project.as_deref().unwrap_or("/".as_ref())
    }

    /// The words that select it on a command line: ` -n NAME`, or nothing for a project.
    pub fn selector(&self) -> String {
        if self.project.is_some() { String::new() } else { format!(" -n {}", self.name) }
    }

    /// The manifest as it stands: the project's, else the current generation's copy.
    pub fn manifest_file(&self) -> Result<PathBuf> {
        let current = self.pointer()?.map_or(0, |pointer| pointer.current);
        let folder = self.project.clone().unwrap_or_else(|| self.history_folder().join(current.to_string()));
        Ok(folder.join(manifest::FILE_NAME))
    }

    pub fn files_lost(&self) -> Error {
        EnvironmentError::FilesLost { name: self.name.clone(), selector: self.selector() }.into()
    }

    pub fn prefix(&self, number: u32) -> PathBuf {
        self.folder.join(number.to_string())
    }

    pub(super) fn history_folder(&self) -> PathBuf {
        self.folder.join("history")
    }

    /// What torch has compiled just in time, in a folder for each build key.
    pub fn extensions_folder(&self) -> PathBuf {
        self.folder.join("extensions")
    }

    pub fn launcher(&self) -> PathBuf {
        self.folder.join("bin").join(os::program("python"))
    }

    pub fn pointer_file(&self) -> PathBuf {
        self.folder.join("current")
    }

    pub fn has_pointer_file(&self) -> Result<bool> {
        Ok(files::exists(&self.pointer_file())?)
    }

    /// `None` where there is no such file, or it holds no number.
    pub fn pointer(&self) -> Result<Option<Pointer>> {
        let text = files::read_if_present(&self.pointer_file())?.unwrap_or_default();
        let mut numbers = text.split_whitespace().map_while(|number| number.parse().ok());
        Ok(numbers.next().map(|current| Pointer { current, previous: numbers.next() }))
    }

    /// The generations that are being made, or that a killed command left half-made.
    pub fn unfinished(&self) -> Result<Vec<u32>> {
        let pointer = self.pointer()?;
        let mut numbers = numbers_in(&self.folder)?;
        numbers.retain(|number| {
            self.prefix(*number).join(UNFINISHED).exists() && !pointer.is_some_and(|pointer| pointer.includes(*number))
        });
        Ok(numbers)
    }

    /// Deletes a file or a tree of this environment, whoever has it open.
    pub(super) fn discard(&self, path: &Path) -> Result<()> {
        Ok(files::discard(path, &self.folder.with_file_name(TRASH))?)
    }
}

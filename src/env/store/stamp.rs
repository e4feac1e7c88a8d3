//! A digest of every file that decides a project's environment, so that "nothing to do" needs no parsing.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{
    env::{install::source_tree, store::project},
    model::{error::Result, inputs::Inputs, locks::Locks},
    regex,
    util::{digest, files, os, paths, text, text_file},
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    /// These two are how the first release stamped, with one digest for all the files.
    files: Vec<PathBuf>,
    digest: String,
    #[serde(default)]
    inputs: Vec<(Input, String)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Input {
    Text(PathBuf),
    /// A local archive or source tree, which is too large to read at every `run`.
    Source {
        path: PathBuf,
        packed: Vec<PathBuf>,
    },
}

impl Input {
    fn path(&self) -> &Path {
        let (Self::Text(path) | Self::Source { path, .. }) = self;
        path
    }

    fn digest(&self) -> Result<String> {
        let described = match self {
            Self::Text(folder) if folder.is_dir() => format!("{:?}", files::entries(folder)?),
            Self::Text(path) => {
                let bytes = project::read_bytes(path)?;
                digest::sha256_hex(&bytes) + &variables_named_in(&bytes)
            }
            Self::Source { path, packed } => {
                let paths = if path.is_dir() { source_tree::sources(path, packed) } else { vec![path.clone()] };
                let look = |path: &PathBuf| {
                    path.metadata().ok().map(|about| (about.len(), about.modified().ok(), os::file_number(&about)))
                };
                paths.iter().map(|path| format!("{path:?}{:?}", look(path))).collect()
            }
        };
        Ok(digest::short(described, 32))
    }
}

/// The values of each `${NAME}`, which pip fills in.
fn variables_named_in(bytes: &[u8]) -> String {
    if !bytes.contains(&b'$') {
        return String::new();
    }
    let text = text_file::decode(bytes);
    // In an address it is a credential, which decides nothing.
    let lines = text.lines().filter(|line| !line.contains("://"));
    let names = lines.flat_map(|line| regex!(r"\$\{([A-Z0-9_]+)\}").captures_iter(line));
    names.map(|found| format!("{:?}", std::env::var_os(&found[1]))).collect()
}

impl Stamp {
    /// `packed` is as in a generation's record.
    pub fn of(inputs: &Inputs, locks: &Locks, packed: &[PathBuf]) -> Result<Self> {
        let own = project::FILE_NAMES.map(|name| inputs.base().join(name));
        let texts = own.into_iter().chain(inputs.files.iter().cloned()).map(Input::Text);
        let packages = locks.all_locked().flat_map(|locked| &locked.pypi);
        let local = packages.filter(|package| package.is_local() && !package.is_editable);
        let sources =
            text::unique(local.map(|package| paths::normalize(&inputs.base().join(package.location.as_str()))));
        let all = texts.chain(sources.into_iter().map(|path| Input::Source { path, packed: packed.into() }));
        let inputs = all.map(|input| Ok((input.clone(), input.digest()?))).collect::<Result<_>>()?;
        Ok(Self { inputs, ..Self::default() })
    }

    /// False also where a file cannot be read: the full comparison that follows then says why.
    pub fn holds(&self) -> bool {
        if !self.is_complete() {
            let digests: Result<String> = self.files.iter().map(|path| project::file_digest(path)).collect();
            return !self.files.is_empty() && digests.is_ok_and(|digests| digest::sha256_hex(digests) == self.digest);
        }
        self.changed().next().is_none()
    }

    /// The first release's stamps leave some inputs out.
    pub fn is_complete(&self) -> bool {
        !self.inputs.is_empty()
    }

    pub fn changed(&self) -> impl Iterator<Item = &Path> {
        let changed = self.inputs.iter().filter(|(input, then)| !input.digest().is_ok_and(|now| now == *then));
        changed.map(|(input, _)| input.path())
    }
}

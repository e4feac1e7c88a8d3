//! What every stage is given: the user's variables, folders and settings, the catalogue, and someone to report to.

use std::{
    collections::BTreeMap,
    ops::Range,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::Duration,
};

use tokio::runtime::Runtime;

use crate::{
    catalog::lookup::Catalog,
    model::{error::Result, inputs::Inputs, pip_input, progress::Reporter, source_line},
    sources::{
        net::network::Network,
        settings::{addresses::Sources, folders::Folders},
        tasks::get_or_make,
    },
    util::{
        file_lock::{Access, FileLock},
        interrupt, os, process, redact,
        variables::Variables,
    },
};

pub struct Context {
    pub variables: Variables,
    pub directory: PathBuf,
    pub folders: Folders,
    pub catalog: Catalog,
    pub is_offline: bool,
    pub reporter: Arc<dyn Reporter>,
    /// While a pack is being installed, archives are read from it and not downloaded.
    pub pack: Option<PackedArchives>,
    // Made on first use: `run` and the shell hook must not pay for them.
    sources: OnceLock<Sources>,
    network: OnceLock<Network>,
    runtime: OnceLock<Runtime>,
}

#[derive(Clone)]
pub struct PackedArchives {
    pub path: PathBuf,
    /// Where each archive lies in that file, by its hash.
    pub parts: BTreeMap<String, Range<u64>>,
}

impl Context {
    pub fn new(variables: Variables, directory: PathBuf, reporter: Arc<dyn Reporter>) -> Result<Self> {
        let folders = Folders::new(&variables, &directory)?;
        Ok(Self {
            variables,
            directory,
            catalog: Catalog::built_in().with_user_templates(folders.config.join("templates")),
            folders,
            is_offline: false,
            reporter,
            pack: None,
            sources: OnceLock::new(),
            network: OnceLock::new(),
            runtime: OnceLock::new(),
        })
    }

    pub fn sources(&self) -> Result<&Sources> {
        get_or_make(&self.sources, || Sources::load(&self.variables))
    }

    /// The user's sources, able to use the credentials in the URLs of these inputs, whose hosts must be allowed.
    pub fn sources_for(&self, inputs: &Inputs) -> Result<Sources> {
        let mut sources = self.sources()?.clone();
        for text in inputs.addresses() {
            sources.credentials.learn(text, &self.variables);
        }
        // The PyTorch wheel index has a setting of its own, and channels are judged as they are opened.
        for page in inputs.pip.pages().filter(|page| !pip_input::is_torch_index(page)) {
            sources.require_host(&self.variables.expand(page), format!("the index {}", redact::urls_in(page)))?;
            sources.pages.push(page.clone());
        }
        for asked in inputs.pip.requirements.iter().chain(&inputs.pip.constraints) {
            let shown = format!("`{}`{}", redact::urls_in(asked.as_str()), source_line::cite(&asked.line));
            sources.require_host(&self.variables.expand(asked.as_str()), shown)?;
        }
        Ok(sources)
    }

    pub fn network(&self) -> Result<&Network> {
        get_or_make(&self.network, || Network::new(self.sources()?, &self.folders, &self.variables, self.is_offline))
    }

    /// Runs asynchronous work to its end, or until Ctrl-C.
    pub fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let runtime = get_or_make(&self.runtime, || {
            // Before its threads start, since glibc settles the number with the ninth thread.
            os::limit_memory_pools(process::cores());
            Ok(Runtime::new()?)
        })?;
        let interrupted = async {
            loop {
                tokio::time::sleep(Duration::from_millis(50)).await;
                interrupt::check()?;
            }
        };
        runtime.block_on(async {
            tokio::select! { result = work => result, result = interrupted => result }
        })
    }

    /// Waits for a lock, saying who holds it and that they are `doing` something.
    pub fn lock_file(&self, path: &Path, access: Access, doing: &str) -> Result<FileLock> {
        Ok(FileLock::acquire(path, access, |holder| {
            self.reporter.step(&format!("Waiting for {holder}, which is {doing}"))
        })?)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // After an error, do not wait for a gigabyte to finish unpacking. With no wait at all, idle threads would be
        // detached as they end, which can crash in glibc.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_timeout(Duration::from_millis(200));
        }
    }
}

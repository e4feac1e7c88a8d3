//! Runs the scripts of the `python` folder in an environment's Python.

use std::{path::Path, sync::LazyLock};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::{
    diagnose::{
        facts::probe_run::ProbeRun,
        probes::{answers::Answers, child},
    },
    model::error::Result,
    util::{digest, temporary, variables::Variables},
};

macro_rules! scripts {
($($name:literal),*) => { [$(($name, include_str!(concat!("python/", $name)))),*] };
}

const ENTRY_SCRIPT: &str = "cuenv_probe.py";
const SCRIPTS: [(&str, &str); 15] = scripts![
    "cuenv_probe.py",
    "cuenv_report.py",
    "cuenv_usage.py",
    "cuenv_layout.py",
    "cuenv_libraries.py",
    "cuenv_torch.py",
    "cuenv_tensorflow.py",
    "cuenv_jax.py",
    "cuenv_bench.py",
    "cuenv_windows.py",
    "cuenv_extensions.py",
    "cuenv_package.py",
    "cuenv_project.py",
    "cuenv_compiler.py",
    "cuenv_collectives.py"
];
static SCRIPTS_DIGEST: LazyLock<String> =
    LazyLock::new(|| digest::sha256_hex(SCRIPTS.map(|(_, source)| source).concat()));

/// The scripts, written out for one Python to run.
pub struct PythonProbes<'a> {
    folder: TempDir,
    program: &'a Path,
    variables: &'a Variables,
    answers: Option<&'a Answers>,
}

impl<'a> PythonProbes<'a> {
    pub fn new(program: &'a Path, variables: &'a Variables) -> Result<Self> {
        let folder = temporary::folder()?;
        for (name, source) in SCRIPTS {
            fs_err::write(folder.path().join(name), source)?;
        }
        Ok(Self { folder, program, variables, answers: None })
    }

    pub fn with_answers(self, answers: Option<&'a Answers>) -> Self {
        Self { answers, ..self }
    }

    /// Like `run`, unless an earlier answer still stands.
    pub fn run_or_reuse<T: DeserializeOwned + Default>(
        &self,
        probe: &str,
        mut request: serde_json::Value,
        usual_seconds: u64,
    ) -> Result<ProbeRun<T>> {
        let Some(answers) = self.answers else { return self.run(probe, request, usual_seconds) };
        let question = answers.question(&format!("{} {probe} {request}", *SCRIPTS_DIGEST), self.variables);
        if let Some(earlier) = answers.recall(&question) {
            tracing::info!("not probing {probe} again: nothing that it used has changed");
            return Ok(child::typed(earlier));
        }
        request["tells_usage"] = true.into();
        let run = self.run(probe, request, usual_seconds)?;
        answers.remember(&question, &run);
        Ok(child::typed(run))
    }

    /// For a request that is too long for a command line.
    pub fn run_with_file<T: DeserializeOwned + Default>(
        &self,
        probe: &str,
        request: &serde_json::Value,
        usual_seconds: u64,
    ) -> Result<ProbeRun<T>> {
        let path = self.folder.path().join(format!("{probe}.json"));
        fs_err::write(&path, request.to_string())?;
        self.run(probe, serde_json::json!({"path": path.to_string_lossy()}), usual_seconds)
    }

    /// Runs `cuenv_PROBE.py`.
    pub fn run<T: DeserializeOwned + Default>(
        &self,
        probe: &str,
        request: serde_json::Value,
        usual_seconds: u64,
    ) -> Result<ProbeRun<T>> {
        let mut command = self.variables.command(self.program);
        // The first would keep the scripts' own folder off the import path.
        command.env_remove("PYTHONSAFEPATH").env_remove("PYTHONINSPECT");
        command.arg(self.folder.path().join(ENTRY_SCRIPT)).arg(probe).arg(request.to_string());
        child::run(probe, &mut command, child::time_limit(self.variables, usual_seconds)?)
    }
}

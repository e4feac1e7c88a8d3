//! A user with a home of their own, who runs the real binary.

use std::{
    ffi::OsStr,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use cuenv::util::variables::Variables;
use serde_json::Value;

pub const CUENV: &str = env!("CARGO_BIN_EXE_cuenv");

/// A clone shares the folders, so `with` and `at` vary one command.
#[derive(Clone)]
pub struct Sandbox {
    root: Arc<tempfile::TempDir>,
    pub variables: Variables,
    pub directory: PathBuf,
    input: Vec<u8>,
    /// The words that start cuenv.
    pub program: Vec<String>,
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    /// Nothing of the real user's is inherited. The machine is an empty one, with a simulated driver and no GPU.
    pub fn new(parent: &Path) -> Self {
        let path = format!("{}:/usr/bin:/bin", Path::new(CUENV).parent().unwrap().display());
        Self::bare(parent).with("LD_LIBRARY_PATH", super::native::driver()).with("PATH", path)
    }

    /// With no driver and no `PATH`.
    pub fn bare(parent: &Path) -> Self {
        std::fs::create_dir_all(parent).unwrap();
        let root = Arc::new(tempfile::Builder::new().prefix("t").tempdir_in(parent).unwrap());
        let folder = |name: &str| {
            std::fs::create_dir(root.path().join(name)).unwrap();
            root.path().join(name)
        };
        let mut variables = Variables::from_iter([
            ("HOME", folder("user")),
            ("CUENV_HOST_ROOT", folder("host")),
            ("CUENV_HOME", root.path().join("home")),
        ]);
        variables.set("LANG", "C.UTF-8");
        for name in ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"] {
            variables.set(name, "test");
        }
        Self { directory: folder("work"), root, variables, input: Vec::new(), program: vec![CUENV.into()] }
    }

    /// Able to reach conda-forge and PyPI, and nothing else.
    pub fn online(mut self) -> Self {
        let is_about_network = |name: &str| {
            ["PROXY", "CERT", "CA_BUNDLE", "INDEX_URL", "CHANNEL_ALIAS"]
                .iter()
                .any(|part| name.to_uppercase().contains(part))
        };
        for (name, value) in std::env::vars() {
            if is_about_network(&name) {
                self.variables.set(name, value);
            }
        }
        self.with("CONDA_ALLOWLIST_CHANNELS", "conda-forge")
            .with("CUENV_TORCH_INDEX", "off")
            .with("PIP_NO_CACHE_DIR", "1")
    }

    pub fn path(&self, inside: &str) -> PathBuf {
        self.root.path().join(inside)
    }

    pub fn with(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut changed = self.clone();
        changed.variables.set(name, value.as_ref());
        changed
    }

    pub fn without(&self, name: &str) -> Self {
        let mut changed = self.clone();
        changed.variables.unset(name);
        changed
    }

    /// With `folder` on the library path, ahead of the simulated driver.
    pub fn searching(&self, folder: &Path) -> Self {
        self.with("LD_LIBRARY_PATH", format!("{}:{}", folder.display(), super::native::driver().display()))
    }

    /// On a machine that misbehaves in this way.
    pub fn with_fault(&self, name: &str, value: impl ToString) -> Self {
        self.with("LD_PRELOAD", super::native::faults()).with(name, value.to_string())
    }

    pub fn at(&self, folder: &str) -> Self {
        std::fs::create_dir_all(self.directory.join(folder)).unwrap();
        Self { directory: self.directory.join(folder), ..self.clone() }
    }

    pub fn feeding(&self, input: impl AsRef<[u8]>) -> Self {
        Self { input: input.as_ref().into(), ..self.clone() }
    }

    pub fn write(&self, file: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        super::write(self.directory.join(file), contents)
    }

    pub fn read(&self, file: &str) -> String {
        super::read(self.directory.join(file))
    }

    pub fn command(&self, program: impl AsRef<OsStr>, line: &str) -> Command {
        let mut command = self.variables.command(program);
        command
            .current_dir(&self.directory)
            .args(shlex::split(line).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn exec(&self, program: impl AsRef<OsStr>, line: &str) -> Ran {
        self.finish(self.command(program, line))
    }

    pub fn finish(&self, mut command: Command) -> Ran {
        let mut child = command.spawn().unwrap();
        let _ = child.stdin.take().unwrap().write_all(&self.input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn cuenv(&self, line: &str) -> Ran {
        self.finish(self.cuenv_command(line))
    }

    pub fn cuenv_command(&self, line: &str) -> Command {
        let mut command = self.command(&self.program[0], "");
        command.args(&self.program[1..]).args(shlex::split(line).unwrap());
        command
    }

    /// What Python code prints, where the program is a Python.
    #[track_caller]
    pub fn python_directly(&self, code: &str) -> String {
        self.cuenv(&format!("-c {}", shlex::try_quote(code).unwrap())).exits(0).stdout.trim().into()
    }

    /// Runs with `--json`, and expects this exit status.
    #[track_caller]
    pub fn json(&self, line: &str, status: i32) -> Value {
        let ran = self.cuenv(&format!("--json {line}")).exits(status);
        let answer: Value = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
        assert_eq!(answer["schema"], 1);
        answer
    }

    /// Expects an error with this code and a hint, and gives its message and hint.
    #[track_caller]
    pub fn refused(&self, line: &str, status: i32, code: &str) -> String {
        let error = &self.json(line, status)["error"];
        assert_eq!(error["code"], code, "{error:#}");
        format!("{}\n{}", error["message"].as_str().unwrap(), error["hint"].as_str().unwrap())
    }

    /// What Python code prints under `cuenv run`.
    #[track_caller]
    pub fn python(&self, selector: &str, code: &str) -> String {
        self.cuenv(&format!("run {selector} -- python -c {}", shlex::try_quote(code).unwrap()))
            .exits(0)
            .stdout
            .trim()
            .into()
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

#[track_caller]
pub fn contains(text: impl AsRef<str>, parts: &[&str]) {
    let text = text.as_ref();
    for part in parts {
        assert!(text.contains(part), "`{part}` is not in:\n{text}");
    }
}

/// One letter for each rung but `packages`, which stands apart: `p`ass, `f`ail or `n`ot checked.
pub fn ladder(report: &Value) -> String {
    let rungs = report["checks"].as_array().unwrap().iter().filter(|check| check["id"] != "packages");
    rungs.map(|check| &text(&check["status"])[..1]).collect()
}

#[track_caller]
pub fn rung<'a>(report: &'a Value, id: &str) -> &'a Value {
    report["checks"].as_array().unwrap().iter().find(|check| check["id"] == id).unwrap()
}

/// The entry of a JSON list that has this `name`.
#[track_caller]
pub fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array()
        .unwrap()
        .iter()
        .find(|entry| entry["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

/// The versions of these packages in a lock or a plan, with a space between.
#[track_caller]
pub fn versions(solved: &Value, names: &[&str]) -> String {
    cuenv::util::text::join(names.iter().map(|name| text(&named(&solved["packages"], name)["version"])), " ")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// Expects this code first, with a fix, and gives the finding.
#[track_caller]
pub fn first<'a>(report: &'a Value, code: &str) -> &'a Value {
    let finding = &report["findings"][0];
    assert!(finding["code"] == code && !text(&finding["fix"]).is_empty(), "wanted {code}: {:#}", report["findings"]);
    finding
}

#[track_caller]
pub fn is_healthy(report: &Value) {
    assert!(
        ladder(report).starts_with("ppp")
            && report["findings"].as_array().unwrap().iter().all(|finding| finding["severity"] == "note"),
        "{:#}\n{:#}",
        report["checks"],
        report["findings"]
    );
}

#[cfg(unix)]
pub fn send_signal(child: &std::process::Child, signal: i32) {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(child.id() as i32, signal) };
}

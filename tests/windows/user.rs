//! A Windows user whose home has a space and a `ü` in its name.

use std::{
    ops::Deref,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use serde_json::Value;

use crate::{
    channel,
    support::{read, repository, sandbox::*, scratch, server::Server, write},
};

pub struct User {
    sandbox: Sandbox,
    _server: Server,
}

impl Deref for User {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

/// A path as the Windows binary takes it.
pub fn spelled(path: impl AsRef<Path>) -> String {
    let path = path.as_ref().display().to_string().replace('/', "\\");
    if cfg!(windows) { path } else { format!("Z:{path}") }
}

/// A path that the Windows binary gave, as this process takes it.
pub fn local(path: &Value) -> PathBuf {
    if cfg!(windows) { text(path).into() } else { text(path)[2..].replace('\\', "/").into() }
}

/// Without the two overrides, Wine would offer to download Mono and Gecko.
fn wine_variables() -> [(&'static str, String); 3] {
    [
        ("WINEPREFIX", scratch().join("wine").display().to_string()),
        ("WINEDEBUG", "-all".into()),
        ("WINEDLLOVERRIDES", "mscoree,mshtml=".into()),
    ]
}

/// Starts Wine, once, and installs the simulated driver. On real Windows it goes into System32, so
/// `CUENV_TEST_INSTALL_DRIVER` must allow that.
pub fn has_driver() -> bool {
    static READY: OnceLock<bool> = OnceLock::new();
    *READY.get_or_init(|| {
        let system = match std::env::var_os("SystemRoot") {
            Some(_) if std::env::var_os("CUENV_TEST_INSTALL_DRIVER").is_none() => return false,
            Some(root) => Path::new(&root).join("System32"),
            None => start_wine(),
        };
        let source = read(repository().join("tests/fixtures/driver/driver.c"));
        for name in ["nvcuda.dll", "nvml.dll"] {
            channel::dll(&system.join(name), &source, &[]);
        }
        true
    })
}

fn start_wine() -> PathBuf {
    std::fs::create_dir_all(scratch().join("wine")).unwrap();
    // Ahead of the tests, so that Wine's own services do not hold their pipes open.
    let quietly = |program: &str, arguments: &[&str]| {
        Command::new(program)
            .args(arguments)
            .envs(wine_variables())
            .env("LANG", "C.UTF-8")
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()
            .expect("the tests need Wine")
    };
    quietly("wineserver", &["-p300"]);
    assert!(quietly("wine", &["winecfg", "-v", "win10"]).success());
    let system = scratch().join("wine/drive_c/windows/system32");
    // Rust's standard library needs this, and Wine 8 lacks it.
    let random = "int SystemFunction036(void *, unsigned); int ProcessPrng(void *bytes, unsigned long long count) { return SystemFunction036(bytes, count); }";
    channel::dll(&system.join("bcryptprimitives.dll"), random, &["-ladvapi32"]);
    system
}

impl User {
    pub fn new() -> Self {
        has_driver();
        let mut sandbox = Sandbox::bare(&scratch().join("windows")).online().without("CUENV_HOST_ROOT");
        if cfg!(windows) {
            for name in ["SystemRoot", "COMSPEC", "TEMP", "TMP", "PATHEXT"] {
                sandbox.variables.set(name, std::env::var(name).unwrap());
            }
            sandbox.variables.set("PATH", format!(r"{}\System32", std::env::var("SystemRoot").unwrap()));
        } else {
            sandbox.program =
                vec!["wine".into(), std::env::var("CUENV_EXE").expect("CUENV_EXE names the Windows binary")];
            for (name, value) in &wine_variables() {
                sandbox.variables.set(name, value);
            }
            // Wine's own store refuses a certificate whose revocation it cannot look up.
            let bundle =
                sandbox.variables.path("SSL_CERT_FILE").unwrap_or_else(|| "/etc/ssl/certs/ca-certificates.crt".into());
            sandbox = sandbox.with("PATH", "/usr/bin:/bin").with("SSL_CERT_FILE", spelled(bundle)).without("PIP_CERT");
        }
        let server = Server::start(vec![sandbox.path("served"), channel::built().into()]);
        let home = sandbox.path("Jürgen M");
        let condarc = write(home.join(".condarc"), format!("custom_channels:\r\n  lab: {}\r\n", server.url));
        let sandbox = sandbox
            .with("CONDARC", spelled(condarc))
            .with("CONDA_ALLOWLIST_CHANNELS", "conda-forge,lab")
            .with("CUENV_HOME", spelled(home.join("cuenv")))
            .with("CUENV_CONFIG_DIR", spelled(home.join("config")))
            .with("JUPYTER_DATA_DIR", spelled(home.join("jupyter")))
            .with("CUENV_CACHE_DIR", spelled(scratch().join("windows-cache")));
        write(home.join("config/templates/lab.yaml"), channel::TEMPLATE);
        Self { sandbox, _server: server }
    }

    /// Creates `t`: the stand-in torch on this Python. Returns its prefix.
    pub fn create(&self, python: &str) -> PathBuf {
        local(&self.json(&format!("create t python={python} --template lab --no-check"), 0)["prefix"])
    }

    /// With these folders at the front of `PATH`.
    pub fn searching(&self, folders: &[&Path]) -> Sandbox {
        let front = cuenv::util::text::join(folders.iter().map(spelled), ";");
        if cfg!(windows) {
            self.with("PATH", format!("{front};{}", self.variables.text("PATH").unwrap()))
        } else {
            self.with("WINEPATH", front)
        }
    }

    /// With another Windows program in cuenv's place.
    pub fn starting(&self, program: &Path) -> Sandbox {
        let mut changed = self.sandbox.clone();
        *changed.program.last_mut().unwrap() = program.display().to_string();
        changed
    }
}

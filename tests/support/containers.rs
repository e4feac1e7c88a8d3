//! Base images, a runtime and a registry. umoci, bubblewrap and the registry are real, and none is cuenv's own code.

use std::{
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Stdio},
};

use cuenv::util::files;
use serde_json::Value;

use super::{read, sandbox::*, tool, wait_until, write};

/// What wheels and conda's packages may take from any Linux.
const SYSTEM_LIBRARIES: [&str; 9] = [
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "libresolv.so.2",
    "librt.so.1",
    "libstdc++.so.6",
    "libutil.so.1",
    "libz.so.1",
];

/// A small system, made of this machine's shells and C library.
pub struct BaseImage {
    user: Sandbox,
    pub root: PathBuf,
    /// In the image.
    pub libc: PathBuf,
}

impl BaseImage {
    /// `None` without the tools.
    pub fn new(user: &Sandbox) -> Option<Self> {
        for name in ["umoci", "skopeo", "bwrap"] {
            tool(name)?;
        }
        let root = user.path("base-root");
        let programs = ["/bin/sh", "/bin/bash", "/usr/bin/env"];
        let linked = user.exec("ldd", &programs.join(" ")).exits(0).stdout;
        let libraries: Vec<_> =
            cuenv::regex!(r"(/\S+) \(0x").captures_iter(&linked).map(|found| PathBuf::from(&found[1])).collect();
        let libc = libraries.iter().find(|path| path.ends_with("libc.so.6")).unwrap().clone();
        let further = SYSTEM_LIBRARIES.map(|name| libc.with_file_name(name));
        for path in programs.map(PathBuf::from).into_iter().chain(libraries).chain(further) {
            let copy = root.join(path.strip_prefix("/").unwrap());
            files::replace(&copy, fs_err::read(path).unwrap(), true).unwrap();
        }
        for folder in ["dev", "proc", "tmp", "mnt", "etc"] {
            fs_err::create_dir_all(root.join(folder)).unwrap();
        }
        Some(Self { user: user.clone(), root, libc })
    }

    pub fn file(&self, in_image: impl AsRef<Path>) -> PathBuf {
        self.root.join(in_image.as_ref().strip_prefix("/").unwrap())
    }

    /// Writes the OCI layout `name`, and the archive `name.tar`. `settings` are for `umoci config`.
    pub fn save(&self, name: &str, settings: &str) {
        let image = format!("--image {name}:1");
        for line in [
            format!("init --layout {name}"),
            format!("new {image}"),
            format!("insert --rootless {image} {} /", self.root.display()),
            format!("config {image} --config.cmd /bin/bash {settings}"),
        ] {
            self.user.exec("umoci", &line).exits(0);
        }
        self.user.exec("skopeo", &format!("copy oci:{name}:1 oci-archive:{name}.tar:1")).exits(0);
    }
}

/// An image as umoci unpacks it.
pub struct Container {
    user: Sandbox,
    pub root: PathBuf,
    pub variables: Vec<String>,
}

impl Container {
    pub fn unpack(user: &Sandbox, archive: &str) -> Self {
        let folder = tempfile::tempdir_in(user.path("")).unwrap().keep();
        let at = folder.display();
        user.exec("tar", &format!("-xf {archive} -C {at}")).exits(0);
        let index: Value = serde_json::from_str(&read(folder.join("index.json"))).unwrap();
        let tag = text(&index["manifests"][0]["annotations"]["org.opencontainers.image.ref.name"]);
        user.exec("umoci", &format!("unpack --rootless --image {at}:{tag} {at}/bundle")).exits(0);
        let settings: Value = serde_json::from_str(&read(folder.join("bundle/config.json"))).unwrap();
        let variables = serde_json::from_value(settings["process"]["env"].clone()).unwrap();
        Self { user: user.clone(), root: folder.join("bundle/rootfs"), variables }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().find_map(|setting| setting.strip_prefix(name)?.strip_prefix('='))
    }

    /// As `docker exec` would: with the image's variables and no entry point. It is read-only, and the user unknown.
    pub fn run(&self, options: &str, line: &str) -> Ran {
        let mut command = self.user.command("bwrap", "--unshare-user --uid 4321 --gid 4321 --clearenv --chdir /");
        command.arg("--ro-bind").arg(&self.root).args([
            "/",
            "--dev",
            "/dev",
            "--ro-bind",
            "/proc",
            "/proc",
            "--tmpfs",
            "/tmp",
        ]);
        for (name, value) in self.variables.iter().filter_map(|setting| setting.split_once('=')) {
            command.args(["--setenv", name, value]);
        }
        command.args(shlex::split(&format!("{options} {line}")).unwrap());
        self.user.finish(command)
    }

    #[track_caller]
    pub fn python(&self, options: &str, code: &str) -> String {
        self.run(options, &format!("python -c {}", shlex::try_quote(code).unwrap())).exits(0).stdout.trim().into()
    }

    /// The files and links that hold these bytes.
    pub fn holding(&self, text: &str) -> Vec<PathBuf> {
        let pattern = regex::bytes::Regex::new(&regex::escape(text)).unwrap();
        let contents = |path: &Path| match path.read_link() {
            Ok(target) => target.into_os_string().into_encoded_bytes(),
            Err(_) => fs_err::read(path).unwrap(),
        };
        let mut all = files::files_under(&self.root).unwrap();
        all.push(self.root.with_file_name("config.json"));
        all.retain(|path| pattern.is_match(&contents(path)));
        all
    }
}

/// Debian's registry on loopback. It lets in `me` with `PASSWORD`.
pub struct Registry {
    pub host: String,
    pub storage: PathBuf,
    process: Child,
}

pub const PASSWORD: &str = "s3cret:of the registry";

impl Registry {
    pub fn start(user: &Sandbox) -> Option<Self> {
        let folder = user.path("registry");
        let users = write(
            folder.join("users"),
            user.exec(tool("htpasswd")?, &format!("-Bbn -C 4 me '{PASSWORD}'")).exits(0).stdout,
        );
        let host = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let storage = folder.join("storage");
        let settings = serde_json::json!({
            "version": "0.1",
            "http": {"addr": host, "relativeurls": true},
            "storage": {"filesystem": {"rootdirectory": storage}},
            "auth": {"htpasswd": {"realm": "test", "path": users}},
        });
        let settings = write(folder.join("settings.yml"), settings.to_string());
        let mut command = user.command(tool("docker-registry")?, "serve");
        let process = command.arg(settings).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(|| TcpStream::connect(&host).is_ok());
        Some(Self { host, storage, process })
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// For a test that does not run the image's cuenv, and need not wait for that to be compressed.
pub const SMALL_PROGRAM: &str = "--cuenv /usr/bin/env";

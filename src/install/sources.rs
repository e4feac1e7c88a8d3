//! Builds what has no wheel: source archives, git repositories and local trees, in the lock's order.

use std::{ffi::OsString, path::PathBuf};

use crate::{
    activation::{self, Purpose},
    cache::Artifact,
    context::Context,
    error::{Error, Result},
    lock::{Location, Locked, PypiPackage},
    resolve::{self, pylock, uv},
    settings::Sources,
    spec::{Spec, pip::Input},
    store::Generation,
    support::{files, text, variables::Variables},
};

struct Builder<'a> {
    context: &'a Context,
    generation: &'a Generation,
    spec: &'a Spec,
    sources: Sources,
    input: Input,
    variables: Variables,
}

pub fn build_all(context: &Context, generation: &Generation, spec: &Spec, locked: &Locked) -> Result<()> {
    let packages: Vec<_> = locked.pypi.iter().filter(|package| !package.is_wheel()).collect();
    if packages.is_empty() {
        return Ok(());
    }
    let variables = activation::activate(context, generation, false, Purpose::Command)?;
    let builder = Builder {
        context,
        generation,
        spec,
        sources: spec.sources(context)?,
        input: resolve::own::without_torch_index(spec.pip_input()?),
        variables,
    };
    packages.into_iter().try_for_each(|package| builder.build(package))
}

impl Builder<'_> {
    fn build(&self, package: &PypiPackage) -> Result<()> {
        self.context.reporter.step(&format!(
            "Building {} {}",
            package.name,
            package.version.as_deref().unwrap_or(package.location.as_str())
        ));
        let target = self.target(package)?;
        let mut outcome = self.install(package, &target, true)?;
        if outcome.as_ref().is_err_and(|printed| uv::build_needs_environment(printed)) {
            outcome = self.install(package, &target, false)?;
        }
        // The last setuptools for Python 3.6 cannot make an editable wheel, but pip can drive it the old way.
        if outcome.as_ref().is_err_and(|printed| printed.contains("build_editable")) {
            let mut pip = self.variables.command(self.generation.prefix().join("bin/python"));
            outcome = uv::run(
                self.context,
                pip.args(["-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--editable"])
                    .arg(&target),
            )?;
        }
        outcome.map_err(|printed| self.failure(package, &printed))
    }

    fn target(&self, package: &PypiPackage) -> Result<OsString> {
        if let Some(artifact) = Artifact::pypi(package, &self.spec.base)? {
            return Ok(artifact.entry(self.context).join(&artifact.file_name).into());
        }
        match &package.location {
            Location::Git(url) if package.editable => self.check_out(package, url).map(OsString::from),
            Location::Git(url) => {
                let plain =
                    url.as_str().trim_start_matches("git+").parse().map(|url| self.sources.with_credentials(&url));
                Ok(plain.map_or(url.to_string(), |url| format!("git+{url}")).into())
            }
            other => Ok(files::normalize(&self.spec.base.join(other.as_str())).into()),
        }
    }

    /// uv cannot install a repository as editable, and old packages often work no other way.
    /// The checkout lies beside the generations, since someone may edit it.
    fn check_out(&self, package: &PypiPackage, url: &url::Url) -> Result<PathBuf> {
        let (repository, commit, inside) = pylock::git_parts(url)
            .filter(|(_, commit, _)| commit.len() >= 12 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .ok_or_else(|| Error::usage("invalid-lock", format!("`{url}` names no commit")))?;
        let folder = self
            .context
            .folders
            .home
            .join("checkouts")
            .join(files::file_name(&self.generation.environment.folder))
            .join(format!("{}-{}", package.name, &commit[..12]));
        if !folder.exists() {
            if self.context.offline {
                return Err(crate::net::offline(repository));
            }
            let staging = folder.with_added_extension("cloning");
            files::remove(&staging)?;
            fs_err::create_dir_all(&staging)?;
            let address =
                repository.parse().map_or(repository.into(), |url| self.sources.with_credentials(&url).to_string());
            for arguments in [
                &["clone", "--no-checkout", "--", &address, "."][..],
                &["remote", "set-url", "origin", repository],
                &["checkout", commit],
                &["submodule", "update", "--init", "--recursive"],
            ] {
                let mut git = self.context.variables.command("git");
                uv::run(self.context, git.env("GIT_TERMINAL_PROMPT", "0").current_dir(&staging).args(arguments))?
                    .map_err(|printed| self.failure(package, &printed))?;
            }
            fs_err::rename(&staging, &folder)?;
        }
        Ok(folder.join(inside.unwrap_or_default()))
    }

    fn install(&self, package: &PypiPackage, target: &OsString, isolated: bool) -> Result<Result<(), String>> {
        let mut command = uv::command(self.context, &self.sources, &self.variables, &self.input, None)?;
        command
            .current_dir(&self.spec.base)
            .args(["pip", "install", "--no-deps", "--link-mode=copy", "--python"])
            .arg(self.generation.prefix().join("bin/python"));
        let scratch = self.context.folders.scratch()?;
        if isolated {
            fs_err::write(scratch.path().join("build.txt"), uv::NO_TORCH)?;
            command.env(
                "UV_BUILD_CONSTRAINT",
                url::Url::from_file_path(scratch.path().join("build.txt")).map(String::from).unwrap_or_default(),
            );
        } else {
            // A wheel that was built against one torch must never be reused under another.
            let record = &self.generation.record;
            let key = files::sha256_hex(format!(
                "{:?}",
                (&record.framework, &record.cuda, record.route, self.variables.text("TORCH_CUDA_ARCH_LIST"))
            ));
            command
                .arg("--no-build-isolation")
                .env("UV_CACHE_DIR", self.context.folders.cache.join("uv-builds").join(&key[..16]));
        }
        if matches!(package.location, Location::Path(_)) || package.editable {
            command.args(["--reinstall-package", &package.name]);
        }
        uv::run(self.context, command.args(package.editable.then_some("--editable")).arg(target))
    }

    fn failure(&self, package: &PypiPackage, printed: &str) -> Error {
        let log = self.context.folders.cache.join("logs").join(format!(
            "{}-{}.log",
            package.name,
            jiff::Timestamp::now().as_second()
        ));
        let kept = files::replace(&log, printed, false)
            .map(|()| format!("; the whole log is {}", log.display()))
            .unwrap_or_default();
        let first = printed
            .lines()
            .find(|line| crate::regex!(r"[0-9)]: (fatal )?error|nvcc fatal").is_match(line))
            .map(|line| format!("{}\n…\n", line.trim()))
            .unwrap_or_default();
        let shown = text::indent(
            &format!("{first}{}", text::last_lines(printed.split("\nhint:").next().unwrap_or(printed), 8)),
            2,
        );
        let code = if uv::build_needs_environment(printed) { "build-needs-torch" } else { "build-failed" };
        Error::failed(code, format!("{} could not be built:\n{shown}", package.name))
            .hint(format!("ask for a version that has a wheel, or add what the build needs{kept}"))
            .data(serde_json::json!({"building": package.name}))
    }
}

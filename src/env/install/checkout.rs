//! Checks out a locked git repository: uv cannot install one as editable, and old packages often work no other way.

use std::path::{Path, PathBuf};

use crate::{
    env::store::environment::Environment,
    model::{
        error::Result,
        errors::{source::SourceError, usage::UsageError},
        pypi_package::{GitCommit, PypiPackage},
    },
    resolve::uv::{self, ToolResult},
    sources::{context::Context, settings::addresses::Sources},
    util::{files, os, paths},
};

/// The package's folder in the checkout. That lies beside the generations, since someone may edit it.
pub fn of(
    context: &Context,
    sources: &Sources,
    environment: &Environment,
    package: &PypiPackage,
) -> Result<ToolResult<PathBuf>> {
    let is_commit = |git: &GitCommit| git.commit.len() >= 12 && git.commit.bytes().all(|byte| byte.is_ascii_hexdigit());
    let no_commit = || UsageError::InvalidLockEntry(format!("`{}` names no commit", package.location.as_str()));
    let git = package.location.git_commit().filter(is_commit).ok_or_else(no_commit)?;
    let checkouts = context.folders.home.join("checkouts").join(paths::file_name(&environment.folder));
    let folder = checkouts.join(format!("{}-{}", package.name, &git.commit[..12]));
    if !folder.exists()
        && let Err(output) = clone(context, sources, &git, &folder)?
    {
        return Ok(Err(output));
    }
    Ok(Ok(folder.join(git.subdirectory.unwrap_or_default())))
}

fn clone(context: &Context, sources: &Sources, git: &GitCommit, folder: &Path) -> Result<ToolResult<()>> {
    if context.is_offline {
        return Err(SourceError::Offline(git.repository.into()).into());
    }
    let staging = folder.with_added_extension("cloning");
    files::remove(&staging)?;
    fs_err::create_dir_all(&staging)?;
    let address =
        git.repository.parse().map_or(git.repository.into(), |url| sources.credentials.add_to(&url).to_string());
    let steps: [&[&str]; 4] = [
        &["clone", "--no-checkout", "--", &address, "."],
        // So that the credentials do not stay in the checkout's settings.
        &["remote", "set-url", "origin", git.repository],
        &["checkout", git.commit],
        &["submodule", "update", "--init", "--recursive"],
    ];
    for arguments in steps {
        let mut command = context.variables.command("git");
        command.env("GIT_TERMINAL_PROMPT", "0").current_dir(&staging).args(arguments);
        if let Err(output) = uv::run(&mut command, "git")? {
            return Ok(Err(output));
        }
    }
    os::rename(&staging, folder)?;
    Ok(Ok(()))
}

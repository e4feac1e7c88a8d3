//! Runs the private uv.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use url::Url;

use crate::{
    model::{error::Result, pip_input::PipInput, version::Version},
    prefix::tools::Tool,
    resolve::{local_index, setuptools_plugin, toolbox::Toolbox, uv_output::UvOutput},
    sources::{
        context::Context,
        net::extra_indexes,
        settings::{addresses::Sources, certificates, default_addresses, folders::CachePart},
    },
    util::{
        digest,
        error::{self, SystemError},
        file_lock, files, paths, process,
        variables::Variables,
    },
};

/// Compiling a CUDA extension can take hours.
const TIME_LIMIT: Duration = Duration::from_secs(12 * 3600);

/// What a tool gave, or what it printed when it failed. That is no `Error` yet, since the caller may try another way.
pub type ToolResult<T> = std::result::Result<T, UvOutput>;

/// uv under `variables`, with cuenv's index, certificate and proxy settings in place of any `UV_*` ones.
pub fn command(
    toolbox: Toolbox,
    sources: &Sources,
    variables: &Variables,
    input: &PipInput,
    first_index: Option<&Url>,
) -> Result<Command> {
    let context = toolbox.context;
    let mut variables = variables.clone();
    variables.unset_starting_with("UV_");
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "PIP_CONSTRAINT"] {
        variables.unset(name);
    }
    for name in ["UV_NO_CONFIG", "UV_SYSTEM_CERTS", "UV_NO_PROGRESS", "NO_COLOR", "PYTHONNOUSERSITE", "UV_NO_WRAP"] {
        variables.set(name, "1");
    }
    variables.set("PYTHONPATH", setuptools_plugin::folder(&context.folders)?);
    variables.set("UV_PYTHON_DOWNLOADS", "never");
    variables.set("GIT_TERMINAL_PROMPT", "0");
    variables.set("UV_CACHE_DIR", context.folders.in_cache(CachePart::UvCache));
    // uv's cache holds the addresses that it was given, less only their logins.
    if sources.credentials.are_in_addresses() || !file_lock::are_supported(&context.folders.cache) {
        variables.set("UV_NO_CACHE", "1");
    }
    if context.is_offline {
        variables.set("UV_OFFLINE", "1");
    }
    if process::is_logging() {
        // uv holds a build's output back, except in its log. Its own -v would add thousands of other lines.
        variables.set("RUST_LOG", "uv_build_frontend=debug");
        variables.set("PYTHONUNBUFFERED", "1");
    }

    let program = toolbox.program(&Tool::uv())?;
    set_indexes(&mut variables, context, sources, input, first_index)?;
    set_connections(&mut variables, context, sources)?;
    Ok(variables.command(program))
}

/// In variables rather than arguments, which other users of the machine can read.
fn set_indexes(
    variables: &mut Variables,
    context: &Context,
    sources: &Sources,
    input: &PipInput,
    first_index: Option<&Url>,
) -> Result<()> {
    let mut indexes = Vec::from_iter(first_index.map(Url::to_string));
    let mut strategy = "unsafe-first-match";
    if input.has_no_index() {
        // uv's own `--no-index` would hide the first index too.
        variables.set("UV_DEFAULT_INDEX", local_index::url(&Tool::uv().folder(&context.folders))?.as_str());
    } else {
        let own = input.index.as_ref().map(|url| context.variables.expand(url));
        variables.set("UV_DEFAULT_INDEX", own.unwrap_or_else(|| sources.pypi().to_string()));
        indexes.extend(input.extra_indexes.iter().map(|url| context.variables.expand(url)));
        let from_settings = extra_indexes::answering(context)?;
        indexes.extend_from_slice(from_settings);
        // pip takes the best version that any of those has, so a stale one does no harm.
        if !from_settings.is_empty() {
            strategy = "unsafe-best-match";
        }
    }
    variables.set("UV_INDEX_STRATEGY", strategy);
    if !indexes.is_empty() {
        variables.set("UV_INDEX", indexes.join(" "));
    }
    Ok(())
}

fn set_connections(variables: &mut Variables, context: &Context, sources: &Sources) -> Result<()> {
    if !sources.pip.trusted_hosts.is_empty() {
        variables.set("UV_INSECURE_HOST", sources.pip.trusted_hosts.join(" "));
    }
    let further = certificates::further_authorities(sources)?;
    if !further.is_empty() {
        let all = [certificates::system_authorities(), further].concat();
        let bundle = context.folders.in_cache(CachePart::UvCache).join(format!("{}.pem", digest::short(&all, 16)));
        if !files::exists(&bundle)? {
            files::make_room(&bundle)?;
            files::write_atomic(&bundle, all)?;
        }
        variables.set("SSL_CERT_FILE", bundle);
    }
    // uv takes the certificate and its key in one file only, and a key is not to be copied.
    if let [both] = certificates::client_files(sources)[..] {
        variables.set("SSL_CLIENT_CERT", both);
    }
    for (scheme, proxy) in sources.proxies() {
        variables.set(format!("{}_PROXY", scheme.to_uppercase()), proxy);
    }
    Ok(())
}

/// A place of `--find-links`, or a local project, as a URL. Paths start from `base`.
pub fn address_of(place: &str, base: &Path, variables: &Variables) -> String {
    if place.contains("://") {
        return variables.expand(place);
    }
    Url::from_file_path(paths::normalize(&base.join(place))).map(String::from).unwrap_or_default()
}

/// Runs uv, or the pip or git that stands in for it. `label` is its name in the log.
pub fn run(command: &mut Command, label: &str) -> Result<ToolResult<UvOutput>> {
    let captured = process::capture_and_log_stderr(command, TIME_LIMIT, label)?;
    let output = UvOutput::new(&captured.stderr);
    if captured.succeeded() {
        return Ok(Ok(output));
    }
    match output.whole().lines().find(|line| error::tells_of_full_disk(line)) {
        Some(line) => Err(SystemError::DiskFullInBuild(line.trim().into()).into()),
        None => Ok(Err(output)),
    }
}

fn torch_index_file(context: &Context) -> PathBuf {
    Tool::uv().folder(&context.folders).join("torch-index")
}

pub fn remembered_torch_index(context: &Context) -> Option<Url> {
    std::fs::read_to_string(torch_index_file(context)).ok()?.parse().ok()
}

/// For a caller that has chosen no Python yet.
pub fn default_torch_index_by_any_python(toolbox: Toolbox) -> Result<Url> {
    match remembered_torch_index(toolbox.context) {
        Some(url) => Ok(url),
        None => default_torch_index(toolbox, &toolbox.program(&Tool::python(&Version::of("3.12"), toolbox.host))?),
    }
}

/// The address of the PyTorch wheel index itself, which uv is asked for once.
pub fn default_torch_index(toolbox: Toolbox, python: &Path) -> Result<Url> {
    let context = toolbox.context;
    if let Some(url) = remembered_torch_index(context) {
        return Ok(url);
    }
    let uv = command(toolbox, context.sources()?, &context.variables, &PipInput::default(), None)?;
    let url = default_addresses::torch_index(uv, python, context.folders.scratch()?.path())?;
    // Only a saving of time, and the cache may be read-only.
    let _ = files::write_atomic(&torch_index_file(context), url.as_str());
    Ok(url)
}

//! Runs the private uv.

use std::{
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use url::Url;

use crate::{
    model::{error::Result, pip_input::PipInput},
    prefix::tools::Tool,
    resolve::{toolbox::Toolbox, uv_output::UvOutput},
    sources::{
        context::Context,
        settings::{addresses::Sources, default_addresses, folders::CachePart},
    },
    util::{file_lock, files, process, variables::Variables},
};

/// Compiling a CUDA extension can take hours.
const TIME_LIMIT: Duration = Duration::from_secs(12 * 3600);
/// A build constraint that no torch meets: an isolated build would fetch its own, and link to the wrong one.
pub const NO_TORCH: &str = "torch==0";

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
    for name in ["VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONHOME", "PYTHONPATH", "PIP_CONSTRAINT"] {
        variables.unset(name);
    }
    for name in ["UV_NO_CONFIG", "UV_SYSTEM_CERTS", "UV_NO_PROGRESS", "NO_COLOR", "PYTHONNOUSERSITE", "UV_NO_WRAP"] {
        variables.set(name, "1");
    }
    variables.set("UV_PYTHON_DOWNLOADS", "never");
    variables.set("GIT_TERMINAL_PROMPT", "0");
    variables.set("UV_CACHE_DIR", context.folders.in_cache(CachePart::UvCache));
    if !file_lock::are_supported(&context.folders.cache) {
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

    let mut indexes = Vec::from_iter(first_index.map(Url::to_string));
    indexes.extend(input.index.iter().chain(&input.extra_indexes).map(|url| context.variables.expand(url)));
    indexes.extend(sources.pip.extra_index_urls.iter().cloned());
    set_network(&mut variables, sources, &indexes);
    Ok(variables.command(toolbox.program(&Tool::uv())?))
}

/// In variables rather than arguments, which other users of the machine can read.
fn set_network(variables: &mut Variables, sources: &Sources, indexes: &[String]) {
    variables.set("UV_DEFAULT_INDEX", sources.pypi().as_str());
    variables.set("UV_INDEX_STRATEGY", "unsafe-first-match");
    for (name, list) in [("UV_INDEX", indexes), ("UV_INSECURE_HOST", &sources.pip.trusted_hosts)] {
        if !list.is_empty() {
            variables.set(name, list.join(" "));
        }
    }
    let bundle = sources.pip.certificate.as_ref().or(sources.conda.certificate_bundle());
    if let Some(bundle) = bundle.filter(|path| path.is_file()) {
        variables.set("SSL_CERT_FILE", bundle);
    }
    for (scheme, proxy) in sources.proxies() {
        variables.set(format!("{}_PROXY", scheme.to_uppercase()), proxy);
    }
}

/// Runs uv, or the pip or git that stands in for it. `label` is its name in the log.
pub fn run(command: &mut Command, label: &str) -> Result<ToolResult<()>> {
    let captured = process::capture_and_log_stderr(command, TIME_LIMIT, label)?;
    Ok(if captured.succeeded() { Ok(()) } else { Err(UvOutput::new(&captured.stderr)) })
}

fn torch_index_file(context: &Context) -> PathBuf {
    Tool::uv().folder(&context.folders).join("torch-index")
}

pub fn remembered_torch_index(context: &Context) -> Option<Url> {
    std::fs::read_to_string(torch_index_file(context)).ok()?.parse().ok()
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

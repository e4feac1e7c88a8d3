//! Compiles a small CUDA program with the environment's nvcc, reads what came out, and runs it if there is a GPU.

use std::{process::Command, time::Duration};

use crate::{
    diagnose::{
        facts::{all::Compiled, subject::Subject},
        probes::child,
    },
    model::{
        error::Result,
        gpu::Arch,
        gpu_code::{GpuCode, MeasuredCode},
    },
    prefix::compilers::toolchain::Toolchain,
    util::{binary::inspect, error::SystemError, os, process, temporary, text, variables::Variables},
};

/// The program is built in the prefix if that can be written to, since /tmp may forbid running it.
pub fn small_program(toolchain: &Toolchain, subject: &Subject, gpu: Option<Arch>) -> Result<Compiled> {
    let variables = &subject.variables;
    let folder = tempfile::tempdir_in(subject.prefix.join("etc")).or_else(|_| temporary::folder())?;
    let limit = child::time_limit(variables, 300)?;
    fs_err::write(folder.path().join("probe.cu"), include_str!("program.cu"))?;
    if let Some(error) = error_of(nvcc_command(toolchain, variables).current_dir(folder.path()), limit, "nvcc")? {
        return Ok(Compiled::Failed { error });
    }

    let program = folder.path().join(os::program("probe"));
    let fatbins = inspect::gpu_code(&program);
    let code = MeasuredCode::of_library(&fatbins);
    let architectures = code.architectures();
    if !gpu.is_some_and(|gpu| code.runs_on(gpu)) {
        return Ok(Compiled::NotRun { architectures });
    }
    let error = error_of(variables.command(&program).current_dir(folder.path()), limit, "the compiled program")?;
    Ok(Compiled::Ran { architectures, error })
}

fn nvcc_command(toolchain: &Toolchain, variables: &Variables) -> Command {
    let mut nvcc = variables.command(variables.get("CUDACXX").unwrap_or("nvcc".as_ref()));
    nvcc.args(["probe.cu", "-o", "probe"]);
    if cfg!(windows) {
        // Or nvcc would set up the newest MSVC in place of the chosen one.
        nvcc.arg("--use-local-env");
    }
    for Arch(number) in &toolchain.architectures {
        nvcc.arg(format!("-gencode=arch=compute_{number},code=sm_{number}"));
    }
    if let Some(Arch(number)) = toolchain.ptx() {
        nvcc.arg(format!("-gencode=arch=compute_{number},code=compute_{number}"));
    }
    // conda's activation script may have named it already, and nvcc warns when told twice.
    let is_host_named = variables.text("NVCC_PREPEND_FLAGS").is_some_and(|flags| flags.contains("-ccbin"));
    if !is_host_named && let Some(host) = variables.path("CUDAHOSTCXX") {
        nvcc.arg(format!("-ccbin={}", host.display()));
    }
    nvcc
}

/// `None` if the command succeeds.
fn error_of(command: &mut Command, limit: Duration, label: &str) -> Result<Option<String>> {
    match process::capture_and_log(command, limit, label) {
        Ok(captured) if captured.succeeded() => Ok(None),
        Ok(captured) => Ok(Some(text::first_error(&(captured.stdout_text() + &captured.stderr)))),
        Err(error @ SystemError::CannotStart { .. }) => Ok(Some(error.to_string())),
        Err(error) => Err(error.into()),
    }
}

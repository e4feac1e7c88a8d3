//! The report that `create`, `sync`, `check`, `doctor` and `which` share.

use std::path::Path;

use console::style;
use serde_json::{Value, json};

use crate::{
    cli::render::{columns, finding_text, fix_text::FixWriter},
    diagnose::{
        checks::{Check, Status},
        facts::{
            from_driver::Device,
            from_packages::{OpenedLibrary, PackageRun},
        },
    },
    ops::report::{FrameworkReport, Overall, Report},
    prefix::compilers::nvcc::Nvcc,
    util::text,
};

pub fn data(report: &Report) -> Value {
    let facts = &report.facts;
    let managed = report.managed();
    let gpu = |(device, status): (&Device, &Status)| {
        let capability = device.gpu.arch.capability();
        json!({"name": device.gpu.name, "compute_capability": capability, "memory_bytes": device.memory_bytes, "status": status})
    };
    let nvcc =
        |nvcc: &Nvcc| json!({"path": nvcc.path.to_string_lossy(), "version": nvcc.version, "found_by": nvcc.found_by});
    // JSON has no way to hold a path that is not Unicode, so a list with one in it is left out.
    let libraries = serde_json::to_value(report.libraries()).unwrap_or_default();
    let unused_toolkits = serde_json::to_value(report.unused_toolkits()).unwrap_or_default();
    json!({
        "name": managed.map(|managed| &managed.name),
        "template": managed.and_then(|managed| managed.template.as_ref()),
        "variant": report.variant(),
        "route": managed.and_then(|managed| managed.route),
        "prefix": facts.subject.prefix.to_string_lossy(),
        "python": report.python().map(Path::to_string_lossy),
        "switched": false,
        "verdict": report.overall(),
        "framework": report.framework,
        "checks": report.checks,
        "libraries": libraries,
        "packages": facts.package_runs().iter().map(package).collect::<Value>(),
        "gpus": facts.driver.facts.gpus.iter().zip(&report.gpus).map(gpu).collect::<Value>(),
        "findings": finding_text::data(&report.findings, &FixWriter::of(facts)),
        "generation": managed.map(|managed| managed.generation),
        "python_version": report.python_version,
        "driver": facts.driver.facts.driver(),
        "nvcc": facts.nvcc.as_ref().map(nvcc),
        "unused_toolkits": unused_toolkits,
        "architectures": report.architectures(),
        "passed_over": [],
        "changes": [],
        "repairs": [],
    })
}

fn package(one: &PackageRun) -> Value {
    let library = |library: &OpenedLibrary| json!({"name": library.name, "path": library.path.as_deref().map(Path::to_string_lossy)});
    json!({
        "name": one.package.name,
        "version": one.package.version,
        "from_generation": one.earlier_generation(),
        "imports": one.run.facts.is_usable,
        "runs_on_gpu": one.on_gpu.as_ref().map(|run| run.facts.is_usable),
        "libraries": one.run.facts.libraries.iter().map(library).collect::<Value>(),
    })
}

/// `torch 1.4.0 on CUDA 10.1, Python 3.6.15`.
pub fn contents(report: &Report) -> String {
    let framework = report.framework.as_ref().map(|FrameworkReport { name, version, cuda }| match cuda {
        Some(cuda) => format!("{name} {version} on CUDA {cuda}"),
        None if report.facts.subject.is_without_cuda() => format!("{name} {version} on the CPU"),
        None => format!("{name} {version}"),
    });
    let template = report.managed().and_then(|managed| managed.template.as_ref()).map(ToString::to_string);
    let python = report.python_version.as_ref().map(|version| format!("Python {version}"));
    text::join(framework.or(template).into_iter().chain(python), ", ")
}

/// The same, and by which route.
pub fn summary(report: &Report) -> String {
    match report.managed().and_then(|managed| managed.route) {
        Some(route) => format!("{}, by the {route} route", contents(report)),
        None => contents(report),
    }
}

pub fn heading(report: &Report) -> String {
    let name = report
        .managed()
        .map_or_else(|| report.facts.subject.prefix.display().to_string(), |managed| managed.name.clone());
    let variant = report.managed().and_then(|managed| managed.variant.as_ref()).map(|name| format!(" ({name})"));
    format!("{}{}: {}", style(name).bold(), variant.unwrap_or_default(), summary(report))
}

fn status_text(status: Status) -> String {
    match status {
        Status::Pass => style("pass").green(),
        Status::Fail => style("FAIL").red().bold(),
        Status::NotChecked => style("not checked").yellow(),
        Status::NotApplicable => style("not applicable").dim(),
    }
    .to_string()
}

/// With a row for each GPU, where their results differ.
pub fn checks(report: &Report) -> String {
    let row = |check: &Check| {
        let when = if check.from_generation.is_some() { " earlier" } else { "" };
        vec![check.id.to_string(), status_text(check.status) + when, check.detail.clone()]
    };
    let mut rows: Vec<_> = report.checks.iter().map(row).collect();
    if report.gpus.iter().any(|status| *status != report.gpus[0]) {
        for (index, (gpu, status)) in report.facts.gpus().iter().zip(&report.gpus).enumerate() {
            rows.push(vec![format!("GPU {index}"), status_text(*status), gpu.to_string()]);
        }
    }
    columns::indented(&[], rows)
}

pub fn findings(report: &Report) -> String {
    finding_text::text(&report.findings, &FixWriter::of(&report.facts))
}

fn conclusion(report: &Report, require_gpu: bool) -> String {
    let named = |status| text::join(report.with_status(status), ", ");
    let gpus = text::unique(report.facts.gpus().into_iter().map(|gpu| gpu.name));
    let is_without_cuda = report.facts.subject.is_without_cuda();
    match report.overall() {
        Overall::Fail => format!("Failed: {}. The first error above is the one to fix.", named(Status::Fail)),
        _ if require_gpu && !report.is_gpu_proven() => {
            "The GPU was not proven to work, and --require-gpu asks for that.".into()
        }
        Overall::Pass if is_without_cuda => "Everything passed. This environment uses no NVIDIA GPU.".into(),
        Overall::Pass => format!("Everything passed: the framework ran on {}.", gpus.join(" and ")),
        Overall::Partial if gpus.is_empty() && !is_without_cuda => {
            "Nothing failed, but nothing has run on a GPU yet.".into()
        }
        Overall::Partial => format!("Nothing failed. Not checked: {}.", named(Status::NotChecked)),
    }
}

/// The checks, the findings and what they add up to.
pub fn body(report: &Report, require_gpu: bool) -> String {
    let earlier = if report.has_earlier_results() {
        "What is marked earlier was not run again, since nothing that it uses has changed; `cuenv check` runs it.\n"
    } else {
        ""
    };
    format!("{}\n\n{}{earlier}{}\n", checks(report), findings(report), conclusion(report, require_gpu))
}

pub fn whole(report: &Report, require_gpu: bool) -> String {
    format!("{}\n\n{}", heading(report), body(report, require_gpu))
}

//! The tables of CUDA versions and libraries, for `which` and `doctor --report`.

use std::path::Path;

use indexmap::IndexMap;

use crate::{
    cli::render::columns,
    diagnose::origins::{Origin, UsedLibrary},
    model::{
        cuda::CudaVersion,
        gpu::{Arch, Driver},
    },
    ops::report::Report,
    util::text,
};

/// The three CUDA versions that people confuse.
pub fn version_rows(report: &Report) -> Vec<Vec<String>> {
    let framework = report.framework.as_ref();
    let driver = report.facts.driver.facts.driver();
    let nvcc = report.facts.nvcc.as_ref();
    let about_driver = match &driver {
        Some(Driver { release: Some(release), .. }) => {
            format!("the newest that the driver {release} can run; nvidia-smi shows this")
        }
        Some(_) => "the newest that the driver can run; nvidia-smi shows this".into(),
        None => "no driver is loaded".into(),
    };
    let about_nvcc = match nvcc {
        Some(nvcc) => format!("{}; used only to compile extensions", nvcc.path.display()),
        None => "none found; it is needed only to compile extensions".into(),
    };
    let row = |name: &str, cuda: Option<CudaVersion>, about: &str| vec![name.into(), columns::cell(cuda), about.into()];
    vec![
        row(
            framework.map_or("framework", |framework| &framework.name),
            framework.and_then(|framework| framework.cuda),
            "the CUDA that your code runs on",
        ),
        row("driver", driver.map(|driver| driver.cuda), &about_driver),
        row("nvcc", nvcc.map(|nvcc| nvcc.version), &about_nvcc),
    ]
}

/// The libraries that hold GPU code, grouped by what it is for.
pub fn code_rows(report: &Report) -> Vec<Vec<String>> {
    let own = report.framework.iter().map(|framework| (framework.name.clone(), report.architectures()));
    let libraries = report.libraries().into_iter().map(|library| (library.name, library.architectures));
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for (name, code) in own.chain(libraries).filter(|(_, code)| !code.is_empty()) {
        groups.entry(code).or_default().push(name);
    }
    let row = |(code, names): (Vec<Arch>, Vec<_>)| {
        vec![format!("sm {}", text::join(code.into_iter().map(Arch::number), " ")), names.join(", ")]
    };
    groups.into_iter().map(row).collect()
}

fn short(report: &Report, path: &Path) -> String {
    match path.strip_prefix(report.facts.real(&report.facts.subject.prefix)) {
        Ok(inside) => Path::new("$PREFIX").join(inside).display().to_string(),
        Err(_) => path.display().to_string(),
    }
}

/// The other packages that use CUDA, and the libraries that each opens by name.
pub fn package_rows(report: &Report) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for one in report.facts.package_runs().iter().filter(|one| one.uses_gpu) {
        let libraries = &one.run.facts.libraries;
        if libraries.is_empty() {
            rows.push(vec![one.package.to_string(), "-".into(), "its own, or those above".into()]);
        }
        for (index, library) in libraries.iter().enumerate() {
            let package = if index == 0 { one.package.to_string() } else { String::new() };
            let file = library.path.as_ref().map_or("not found".into(), |path| short(report, path));
            rows.push(vec![package, library.name.clone(), file]);
        }
    }
    rows
}

pub fn library_rows(report: &Report) -> Vec<Vec<String>> {
    let mut rows = Vec::new();
    for library in report.libraries() {
        rows.push(vec![
            library.name.clone(),
            columns::cell(library.version.as_ref()),
            installer(&library),
            why(&library),
            short(report, &library.path),
        ]);
        for loser in &library.losers {
            rows.push(vec![String::new(), String::new(), String::new(), "lost".into(), short(report, loser)]);
        }
    }
    rows
}

fn installer(library: &UsedLibrary) -> String {
    let kind = match library.origin {
        Origin::Conda => "conda",
        Origin::Pip => "wheel",
        Origin::Static => "inside",
        Origin::System => return "the system".into(),
        Origin::Driver => return "the driver".into(),
    };
    library.package.as_ref().map_or(kind.into(), |package| format!("{kind} {package}"))
}

fn why(library: &UsedLibrary) -> String {
    match library.reason {
        _ if library.origin == Origin::Static => "linked statically".into(),
        Some(reason) if library.live => reason.to_string(),
        Some(reason) => format!("{reason}, predicted"),
        None if library.live => "opened by its path".into(),
        None => "loaded on demand".into(),
    }
}

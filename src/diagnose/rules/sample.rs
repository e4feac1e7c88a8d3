//! Facts for the rules' unit tests: a healthy environment, to be broken in one way at a time.

use std::path::Path;

use crate::{
    catalog::lookup::Catalog,
    diagnose::facts::{
        all::Facts,
        from_disk::{InstalledConda, InstalledDistribution, InstalledFramework, Inventory, LibraryFile, OwnedFile},
        from_driver::{Device, DriverFacts, KernelRun},
        from_python::{Compute, Computed, Import, Layout, Loaded, Loading},
        probe_run::{Ending, Failure, ProbeRun},
        subject::Subject,
    },
    model::{
        code::Code,
        cuda::CudaVersion,
        finding::Finding,
        fix::{Installer, Owner},
        gpu::{Arch, Gpu},
        version::Version,
    },
    util::binary::{
        fatbin::{Container, Fatbins},
        image::Binary,
        loader::{Lookup, Reason},
    },
};

pub const PREFIX: &str = "/env";
pub const SITE: &str = "/env/lib/site-packages";

/// A venv with the wheel of torch 1.12.1 for CUDA 11.3, on an RTX 3090.
fn healthy() -> Facts {
    let folder = Path::new(SITE).join("torch");
    let cublas = folder.join("lib/libcublas.so.11");
    let torch = InstalledFramework {
        name: "torch".into(),
        version: Version::of("1.12.1+cu113"),
        cuda: Some(CudaVersion::new(11, 3)),
        has_cuda: Some(true),
        folder: folder.clone(),
    };
    let layout = Layout {
        version: Some(Version::of("3.9.1")),
        sites: vec![SITE.into()],
        modules: [("torch".into(), folder)].into(),
        ..Layout::default()
    };
    let driver = DriverFacts {
        library: Some("/usr/lib/libcuda.so.550.54".into()),
        cuda: Some(CudaVersion::new(12, 4)),
        gpus: vec![Device { gpu: Gpu { name: "RTX 3090".into(), arch: Arch(86) }, memory_bytes: 24 << 30 }],
        kernels: vec![KernelRun::default()],
        ..DriverFacts::default()
    };
    Facts {
        subject: Subject { prefix: PREFIX.into(), python: Some("/env/bin/python".into()), ..Subject::default() },
        layout: layout.into(),
        inventory: Inventory {
            distributions: vec![wheel("torch", torch.version.as_str())],
            framework: Some(torch),
            cuda_libraries: vec![LibraryFile { path: cublas.clone(), binary: Ok(Binary::default()) }],
            code: code(&[70, 80, 86], &[]),
            ..Inventory::default()
        },
        libraries: Some(Loading { loaded: vec![Loaded { path: cublas, version: None }], ..Loading::default() }.into()),
        import: Some(Import { version: Some(Version::of("1.12.1")), ..Import::default() }.into()),
        compute: Some(
            Compute {
                computed: vec![Computed { device: "cuda:0".into(), operation: "matmul".into() }],
                ..Compute::default()
            }
            .into(),
        ),
        packages: Some(Vec::new()),
        driver: driver.into(),
        ..Facts::default()
    }
}

pub fn changed(change: impl FnOnce(&mut Facts)) -> Facts {
    let mut facts = healthy();
    change(&mut facts);
    // As in a real run, so that a rule cannot rely on a variable that is never saved.
    facts.subject = facts.subject.for_facts();
    facts
}

pub fn findings(rule: fn(&Facts, &Catalog) -> Vec<Finding>, change: impl FnOnce(&mut Facts)) -> Vec<Finding> {
    rule(&changed(change), &Catalog::built_in())
}

pub fn codes(rule: fn(&Facts, &Catalog) -> Vec<Finding>, change: impl FnOnce(&mut Facts)) -> Vec<Code> {
    findings(rule, change).into_iter().map(|finding| finding.code).collect()
}

#[track_caller]
pub fn only(rule: fn(&Facts, &Catalog) -> Vec<Finding>, change: impl FnOnce(&mut Facts)) -> Finding {
    let mut found = findings(rule, change);
    assert_eq!(found.len(), 1, "{found:?}");
    found.remove(0)
}

pub fn wheel(name: &str, version: &str) -> InstalledDistribution {
    InstalledDistribution {
        name: name.into(),
        version: Version::of(version),
        path: Path::new(SITE).join(format!("{name}-{version}.dist-info")),
        is_from_conda: false,
    }
}

pub fn conda(name: &str, version: &str) -> InstalledConda {
    InstalledConda { name: name.into(), version: Version::of(version), ..InstalledConda::default() }
}

pub fn file_of(package: &str, path: &str) -> OwnedFile {
    OwnedFile { path: path.into(), owner: Owner::new(Installer::Pip, package, &Version::of("1.0")) }
}

pub fn code(native: &[u32], ptx: &[u32]) -> Fatbins {
    let container = Container {
        native: native.iter().copied().collect(),
        ptx: ptx.iter().copied().collect(),
        ..Container::default()
    };
    vec![(container, 1)].into()
}

pub fn framework(facts: &mut Facts) -> &mut InstalledFramework {
    facts.inventory.framework.as_mut().unwrap()
}

pub fn fail_import(facts: &mut Facts, step: &str, error: &str) {
    facts.import = Some(ProbeRun { failures: vec![Failure::new(step, Ending::Raised, error)], ..ProbeRun::default() });
}

/// A search for `name` that finds these copies, the winner first.
pub fn look_up(facts: &mut Facts, name: &str, copies: &[&str]) {
    let copies = copies.iter().map(|path| (path.into(), Reason::LibraryPath)).collect();
    facts.lookups.insert(name.into(), Lookup { needed_by: "torch_cuda".into(), copies, ..Lookup::default() });
}

//! Reads a framework's version and CUDA from its files, without importing it.

use std::path::Path;

use crate::{
    catalog::lookup::Catalog,
    diagnose::{
        facts::from_disk::{InstalledFramework, Inventory},
        probes::unreadable::Unreadable,
    },
    model::{cuda::CudaVersion, error::Error, framework, version::Version},
    regex,
    util::files,
};

pub fn describe(
    name: &str,
    folder: &Path,
    inventory: &Inventory,
    catalog: &Catalog,
    unreadable: &Unreadable,
) -> InstalledFramework {
    let found = InstalledFramework {
        name: name.into(),
        folder: folder.into(),
        version: version_of(inventory, framework::packages_of(name)),
        ..InstalledFramework::default()
    };
    let read = |file: &str| {
        unreadable.or_default(files::read_if_present(&folder.join(file)).map_err(Error::from)).unwrap_or_default()
    };
    match name {
        framework::TORCH => torch(found, &read("version.py")),
        framework::JAX => jax(found, inventory),
        // Its CPU package names no CUDA, which is otherwise the sign of an old release.
        _ if inventory.distribution("tensorflow-cpu").is_some() && inventory.distribution(name).is_none() => found,
        _ => tensorflow(found, &read("python/platform/build_info.py"), catalog),
    }
}

fn version_of(inventory: &Inventory, names: &[&str]) -> Version {
    names.iter().find_map(|name| inventory.distribution(name)).map(|found| found.version.clone()).unwrap_or_default()
}

fn torch(found: InstalledFramework, version_file: &str) -> InstalledFramework {
    let value = |key: &str| {
        version_file
            .lines()
            .filter(|line| line.starts_with(key))
            .find_map(|line| line.split(['\'', '"']).nth(1))
            .map(Version::of)
    };
    let cuda = value("cuda").as_ref().map(CudaVersion::of_package);
    let has_cuda = (!version_file.is_empty()).then_some(cuda.is_some());
    InstalledFramework { version: value("__version__").unwrap_or(found.version), cuda, has_cuda, ..found }
}

fn jax(found: InstalledFramework, inventory: &Inventory) -> InstalledFramework {
    let plugin = inventory
        .distributions
        .iter()
        .find_map(|found| found.name.strip_prefix("jax-cuda")?.strip_suffix("-plugin"))
        .map(|major| CudaVersion::of_package(&Version::of(major)));
    let has_cuda = plugin.is_some()
        || version_of(inventory, &["jaxlib"]).as_str().contains("cuda")
        || inventory.conda_package("jaxlib").is_some_and(|jaxlib| jaxlib.build.contains("cuda"));
    let cuda = if has_cuda { inventory.cuda_of_wheels(plugin).or(plugin) } else { None };
    InstalledFramework { cuda, has_cuda: Some(has_cuda), ..found }
}

/// Releases before 2.3 do not state their CUDA, so the catalogue does.
fn tensorflow(found: InstalledFramework, build_info: &str, catalog: &Catalog) -> InstalledFramework {
    let stated = regex!(r"'cuda_version'[,:] '([0-9]+\.[0-9]+)")
        .captures(build_info)
        .and_then(|found| CudaVersion::parse(&found[1]));
    let listed = || {
        let mut releases = catalog.of_framework(&found.name).into_iter();
        releases.find(|(_, version)| version.series() == found.version.series()).and_then(|(template, _)| template.cuda)
    };
    InstalledFramework { cuda: stated.or_else(listed), ..found }
}

//! Works out, from the files alone, where each library that the framework asks for would be found.

use std::path::{Path, PathBuf};

use crate::{
    catalog::libraries,
    diagnose::facts::all::Facts,
    model::{cuda::CudaVersion, error::Result},
    prefix::layout,
    util::{
        binary::{
            dll_search::DllSearch,
            loader::{Loader, Lookup, Reason},
        },
        files, os, paths, text,
        variables::Variables,
    },
};

/// In the order in which the frameworks load them.
const FIRST_LOADED: [&str; 4] =
    ["libtorch_global_deps.so", "libtorch_python.so", "libcaffe2_nvrtc.so", "_pywrap_tensorflow_internal.so"];

/// Fills in `lookups`, `driver_copies` and `real_paths`.
pub fn add_to(facts: &mut Facts, variables: &Variables) -> Result<()> {
    match dll_search(facts, variables)? {
        Some(search) => look_up_dlls(facts, &search),
        None => look_up_shared_objects(facts, variables),
    }
    let copies = facts.lookups.values().flat_map(|lookup| &lookup.copies).chain(&facts.driver_copies);
    let mut named: Vec<_> = copies.map(|(path, _)| path.clone()).collect();
    named.extend(variables.paths(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" }));
    named.extend(variables.paths("PYTHONPATH"));
    named.extend(facts.layout.facts.sites.clone());
    named.push(facts.subject.prefix.clone());
    facts.real_paths = named.into_iter().map(|path| (path.clone(), paths::real(&path))).collect();
    Ok(())
}

fn look_up_shared_objects(facts: &mut Facts, variables: &Variables) {
    let loader = Loader::new(variables, facts.subject.python.as_deref().unwrap_or(Path::new("")));
    let own = &facts.inventory.framework_libraries;
    let roots = FIRST_LOADED.iter().filter_map(|name| own.iter().find(|library| library.path.ends_with(name)));
    facts.lookups = loader.walk(&roots.map(|library| library.path.clone()).collect::<Vec<_>>());
    look_up_for_tensorflow(facts, "libtensorflow_framework", |name, opener| loader.find(name, opener));
    facts.driver_copies = loader.find(os::DRIVER, Path::new(""));
}

fn look_up_dlls(facts: &mut Facts, search: &DllSearch) {
    let roots: Vec<_> = facts.inventory.libraries().map(|library| library.path.clone()).collect();
    facts.lookups = search.walk(&roots, libraries::may_be_foreign);
    look_up_for_tensorflow(facts, "_pywrap_tensorflow_internal", |name, _| search.find(name));
    let driver = os::driver_library(os::DRIVER);
    if driver.is_file() {
        facts.driver_copies = vec![(driver, Reason::Default)];
    }
}

/// How this Python and this framework make Windows search; `None` on other systems.
pub fn dll_search(facts: &Facts, variables: &Variables) -> Result<Option<DllSearch>> {
    let Some(windows) = &facts.host.windows else { return Ok(None) };
    let inventory = &facts.inventory;
    let python = &facts.layout.facts;
    let mut added = Vec::new();
    // Each release of torch steers the search its own way, which its first lines give away.
    let mut start_up = String::new();
    if let Some(torch) = inventory.torch() {
        start_up = files::read_if_present(&torch.folder.join("__init__.py"))?.unwrap_or_default();
        added.push(torch.folder.join("lib"));
    } else if inventory.framework.is_none() {
        added = text::unique(
            inventory.cuda_libraries.iter().filter_map(|library| library.path.parent()).map(PathBuf::from),
        );
    }
    if start_up.contains("Library") || (!python.is_before_3_8() && inventory.is_conda_prefix()) {
        added.extend([&facts.subject.prefix, &python.base_prefix].map(|prefix| layout::conda_library_folder(prefix)));
    }
    // Older torch also looks where NVIDIA's installer puts things.
    if start_up.contains("NVTOOLSEXT_PATH") {
        let usual = || Some(variables.path("ProgramFiles")?.join(r"NVIDIA Corporation\NvToolsExt"));
        added.extend(variables.path("NVTOOLSEXT_PATH").or_else(usual).map(|tools| tools.join(r"bin\x64")));
    }
    if start_up.contains("CUDA_PATH_V")
        && let Some(cuda) = inventory.torch().and_then(|torch| torch.cuda)
    {
        added.extend(
            variables.path(&format!("CUDA_PATH_V{}_{}", cuda.major(), cuda.minor())).map(|toolkit| toolkit.join("bin")),
        );
    }
    Ok(Some(DllSearch {
        program_folder: python.base_prefix.clone(),
        windows_folder: windows.folder.clone(),
        path: variables.paths("PATH"),
        added,
        uses_added_folders: !python.is_before_3_8() || start_up.contains("AddDllDirectory"),
        falls_back_on_path: start_up.contains("LoadLibraryW"),
    }))
}

fn look_up_for_tensorflow(facts: &mut Facts, opener: &str, find: impl Fn(&str, &Path) -> Vec<(PathBuf, Reason)>) {
    let Some(opener) = facts.inventory.framework_libraries.iter().find(|library| library.soname().starts_with(opener))
    else {
        return;
    };
    let Some(cuda) = facts.inventory.framework.as_ref().and_then(|framework| framework.cuda) else { return };
    for name in opened_by_tensorflow(cuda) {
        let lookup = Lookup { needed_by: opener.path.clone(), copies: find(&name, &opener.path), ..Lookup::default() };
        facts.lookups.insert(name, lookup);
    }
}

/// TensorFlow links to no CUDA library: it opens them by these names.
fn opened_by_tensorflow(cuda: CudaVersion) -> [String; 3] {
    let major = cuda.major().to_string();
    let cudart = match cuda.major() {
        ..=10 => cuda.to_string(),
        11 => "11.0".into(),
        _ => major.clone(),
    };
    let cublas = if cuda <= CudaVersion::new(10, 0) { cuda.to_string() } else { major };
    let cudnn = match cuda.major() {
        ..=10 => "7",
        _ if cuda < CudaVersion::new(12, 5) => "8",
        _ => "9",
    };
    [("cudart", cudart.as_str()), ("cublas", &cublas), ("cudnn", cudnn)].map(|(name, version)| {
        if cfg!(windows) {
            format!("{name}64_{}.dll", version.replace('.', ""))
        } else {
            format!("lib{name}.so.{version}")
        }
    })
}

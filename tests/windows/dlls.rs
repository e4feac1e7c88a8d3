//! DLLs that are missing, shadowed or wrong, on real PE files and under the real loader.

use std::{path::Path, process::Command};

use cuenv::util::{
    binary::{dll_search::DllSearch, loader::Reason},
    paths,
};

use crate::{
    channel::{self, VERSION_CALL},
    support::{sandbox::*, write},
    user::*,
};

fn doctor(prefix: &Path) -> String {
    format!("doctor --prefix '{}'", spelled(prefix))
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn a_dll_that_is_missing_deep_down_is_named_under_both_searches() {
    for python in ["3.7", "3.9"] {
        let user = User::new();
        let bin = user.create(python).join("Library/bin");
        let report = user.json("which t", 0);
        let cudnn = named(&report["libraries"], "cudnn");
        let reason = if python == "3.7" { "PATH" } else { "add_dll_directory" };
        assert_eq!(["version", "origin", "reason"].map(|field| text(&cudnn[field])), ["8.3.0", "conda", reason]);
        assert_eq!((&cudnn["live"], &report["architectures"]), (&true.into(), &serde_json::json!([70, 75, 80, 86])));

        std::fs::remove_file(bin.join("helper.dll")).unwrap();
        let report = user.json("check t", 3);
        let finding = first(&report, "win-dll-missing");
        assert_eq!(finding["message"], "helper.dll is missing, and cudnn_cnn_train64_8.dll needs it");
        assert_eq!(finding["evidence"][0], "torch_cuda.dll -> cudnn64_8.dll -> cudnn_cnn_train64_8.dll -> helper.dll");
        contains(finding["consequences"].to_string(), &["or one of its dependencies"]);

        for (name, code) in [("zlibwapi.dll", "win-zlibwapi"), ("msvcp140_absent.dll", "win-vc-runtime")] {
            channel::dll(&user.path(name), "int help(void) { return 1; }", &[]);
            channel::dll(
                &bin.join("cudnn_cnn_train64_8.dll"),
                "int help(void); int train(void) { return help(); }",
                &[user.path(name).to_str().unwrap()],
            );
            first(&user.json("check t", 3), code);
        }
    }
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn a_cudnn_on_path_shadows_before_python_38_and_never_under_cuenv() {
    for python in ["3.7", "3.9"] {
        let user = User::new();
        let prefix = user.create(python);
        let by_hand = user.path("NVIDIA/CUDNN/v8.1/bin");
        channel::cudnn(&by_hand, 1, VERSION_CALL, &[]);
        let shadowed = user.searching(&[&by_hand, &prefix.join("Library/bin")]);
        assert_eq!(named(&shadowed.json("check t", 0)["libraries"], "cudnn")["version"], "8.3.0");
        if python == "3.9" {
            assert_eq!(named(&shadowed.json(&doctor(&prefix), 0)["libraries"], "cudnn")["version"], "8.3.0");
            continue;
        }
        let report = shadowed.json(&doctor(&prefix), 3);
        contains(
            first(&report, "cudnn-shadowed").to_string(),
            &["cudnn 8.1.0", "v8.1", "(PATH)", "$env:PATH = ", "the problem is gone"],
        );

        // Wine binds a missing function to a stub, where Windows refuses the DLL; either way the import fails.
        channel::cudnn(&by_hand, 1, "", &[]);
        let report = shadowed.json(&doctor(&prefix), 3);
        contains(
            first(&report, "win-dll-wrong-version").to_string(),
            &["v8.1", "torch_cuda.dll needs cudnnGetVersion", "the problem is gone"],
        );
    }
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn the_other_causes_on_windows_are_named() {
    let user = User::new();
    let prefix = user.create("3.7");
    first(&user.with("FAKE_TORCH", "paging").json("check t", 3), "win-paging-file");
    first(&user.with("FAKE_TORCH", "openmp").json("check t", 3), "win-duplicate-openmp");
    let report = user.with("CUDA_PATH_V10_1", r"C:\a").with("CUDA_PATH_V11_3", r"C:\b").json("check t", 0);
    contains(report["findings"].to_string(), &["win-cuda-paths", "harmless unless you compile"]);

    let record = cuenv::discover::installed::conda_records(&prefix)
        .unwrap()
        .into_iter()
        .find(|path| paths::file_name(path).starts_with("pytorch"));
    std::fs::remove_file(record.unwrap()).unwrap();
    write(prefix.join("Lib/site-packages/torch/version.py"), "__version__ = '1.12.1+cpu'\ncuda = None\n");
    first(&user.json("check t", 3), "windows-default-wheel");
}

#[test]
#[ignore = "needs MinGW"]
fn delay_imports_are_read_and_looked_up_along_path() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    channel::dll(
        &at("user.o"),
        "int help(void); int use(void) { return help(); } void __delayLoadHelper2(void) {}",
        &["-c"],
    );
    write(at("helper.def"), "LIBRARY helper.dll\nEXPORTS\nhelp\n");
    // MinGW's linker writes no table of delay imports, and the one that comes with Rust does.
    let libraries = Command::new("rustc").args(["--print", "target-libdir"]).output().unwrap().stdout;
    let linker = Path::new(String::from_utf8_lossy(&libraries).trim()).with_file_name("bin").join("rust-lld");
    for line in [
        "/lib /def:helper.def /machine:x64 /out:helper.lib",
        "/dll /noentry /export:use /delayload:helper.dll user.o helper.lib /out:user.dll",
    ] {
        assert!(
            Command::new(&linker)
                .current_dir(&folder)
                .args(["-flavor", "link"])
                .args(line.split(' '))
                .status()
                .unwrap()
                .success()
        );
    }
    let _beside = write(at("helper.dll"), "");
    let on_path = write(at("on-path").join("helper.dll"), "");
    let search = DllSearch { path: vec![at("on-path")], uses_added_folders: true, ..DllSearch::default() };
    let lookup = &search.walk(&[at("user.dll")], |_| false)["helper.dll"];
    assert!(lookup.is_delayed && lookup.copies == [(on_path, Reason::Path)], "{lookup:?}");
}

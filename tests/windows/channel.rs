//! A loopback channel for win-64: a stand-in torch whose DLLs need each other as the real ones do.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use cuenv::util::files as disk;

use crate::support::{native, packages::*, read, repository, scratch, write};

pub const TEMPLATE: &str = "name: lab
framework: {name: torch, version: 1.12.1}
cuda: '11.3'
python: '3.7'
routes:
  - {route: channels, channels: [lab], conda: ['lab::pytorch']}
";

/// Compiles `source` into a DLL, or a program. `needs` are DLLs' paths, or flags.
pub fn dll(path: &Path, source: &str, needs: &[&str]) {
    disk::make_room(path).unwrap();
    let mut command = Command::new(if cfg!(windows) { "gcc" } else { "x86_64-w64-mingw32-gcc" });
    if path.extension().is_some_and(|extension| extension == "dll") {
        command.arg("-shared");
    }
    command.args(["-s", "-x", "c", "-", "-x", "none", "-o"]).arg(path).args(needs);
    let mut child = command.stdin(Stdio::piped()).spawn().expect("the tests need MinGW");
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{source}");
}

/// `cudnn64_8.dll` of this minor version, with more source or DLLs.
pub fn cudnn(folder: &Path, minor: u32, source: &str, needs: &[&str]) {
    let get_property =
        format!("int cudnnGetProperty(int part, int *value) {{ *value = (int[]){{8, {minor}, 0}}[part]; return 0; }}");
    dll(&folder.join("cudnn64_8.dll"), &format!("{get_property} {source}"), needs);
}

pub const VERSION_CALL: &str = "int cudnnGetVersion(void) { return 8300; }";

pub fn built() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let root = scratch().join("windows-built");
        disk::remove(&root).unwrap();
        let subdir = root.join("lab/win-64");
        let bin = root.join("cudnn/Library/bin");
        let torch = root.join("torch/Lib/site-packages/torch");
        let at = |name: &str| bin.join(name).display().to_string();
        dll(&bin.join("helper.dll"), "int help(void) { return 8300; }", &[]);
        dll(
            &bin.join("cudnn_cnn_train64_8.dll"),
            "int help(void); int train(void) { return help(); }",
            &[&at("helper.dll")],
        );
        cudnn(
            &bin,
            3,
            "int train(void); int cudnnGetVersion(void) { return train(); }",
            &[&at("cudnn_cnn_train64_8.dll")],
        );
        conda(&subdir, "cudnn 8.3.0 0", &[], files_in(&root.join("cudnn")));

        let code = native::fatbin(&[70, 75, 80, 86], None).replace(".nv_fatbin", ".nv_fatb");
        let source =
            format!("int cudnnGetVersion(void); int cudnn_version(void) {{ return cudnnGetVersion(); }} {code}");
        dll(&torch.join("lib/torch_cuda.dll"), &source, &[&at("cudnn64_8.dll")]);
        for name in ["__init__.py", "windows.py"] {
            write(torch.join(name), read(repository().join("tests/fixtures/torch").join(name)));
        }
        write(torch.join("version.py"), "__version__ = '1.12.1'\ncuda = '11.3'\n");
        let package = distribution("torch", "1.12.1", &[], Some("conda"), files_in(torch.parent().unwrap()));
        conda(&subdir, "pytorch 1.12.1 cuda11.3_0", &["python", "cudnn"], under("Lib/site-packages", package));

        let script = "@echo off\r\nset \"FROM_SCRIPT=%CONDA_PREFIX%\\share\"\r\n";
        conda(
            &subdir,
            "scripted 1.0 0",
            &[],
            files([("etc/conda/activate.d/a.bat", script), ("Scripts/greet.bat", "@echo hello %1\r\n")]),
        );
        conda(
            &subdir,
            "deep 1.0 0",
            &[],
            files([(&format!("share/{}file.txt", "a-long-folder-name/".repeat(12)), "deep")]),
        );
        conda(&subdir, "cudatoolkit 11.3.1 0", &[], Files::new());
        for tool in ["ninja 1.11 0", "cmake 3.26 0"] {
            conda(&subdir, tool, &[], Files::new());
        }
        root
    })
}

//! Small shared libraries, compiled with the system's C compiler.

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::OnceLock,
};

use cuenv::util::paths;

use super::{read, repository, scratch};

/// Compiles `source` into `path`, whose file name is its soname.
pub fn library(path: &Path, source: &str, arguments: &[&str]) -> PathBuf {
    cuenv::util::files::make_room(path).unwrap();
    let soname = format!("-Wl,-soname,{}", cuenv::util::binary::library_name::family(&paths::file_name(path)));
    let mut command = Command::new("cc");
    command
        .current_dir(path.parent().unwrap())
        .args([
            "-shared",
            "-fPIC",
            "-x",
            "c",
            "-",
            "-x",
            "none",
            "-L.",
            "-Wl,--no-as-needed,--enable-new-dtags",
            &soname,
            "-o",
        ])
        .arg(path)
        .args(arguments);
    let mut child = command.stdin(Stdio::piped()).spawn().expect("the tests need a C compiler");
    child.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{source}");
    path.into()
}

/// A library that tells its version as NVIDIA's do.
pub fn cuda_library(folder: &Path, name: &str, version: [u32; 3]) -> PathBuf {
    let [major, minor, patch] = version;
    let source = format!(
        "int {name}GetProperty(int part, int *value) {{ *value = (int[]){{{major}, {minor}, {patch}}}[part]; return 0; }} int {name}GetVersion(void) {{ return {}; }}",
        major * 1000 + minor * 100 + patch
    );
    library(&folder.join(format!("lib{name}.so.{major}")), &source, &[])
}

/// C source for a `.nv_fatbin` section with one container.
pub fn fatbin(native: &[u8], ptx: Option<u8>) -> String {
    let entries: Vec<_> = native.iter().map(|sm| (2, *sm)).chain(ptx.map(|sm| (1, sm))).collect();
    let mut bytes =
        [&0xBA55_ED50u32.to_le_bytes()[..], &[1, 0, 16, 0], &(entries.len() as u64 * 64).to_le_bytes()].concat();
    for (kind, sm) in entries {
        let mut entry = [0; 64];
        entry[0] = kind; // 1 is PTX, 2 is native code.
        entry[4] = 64; // The size of this header.
        entry[28] = sm;
        bytes.extend(entry);
    }
    format!(
        "__attribute__((section(\".nv_fatbin\"), used)) const unsigned char code[] = {{{}}};",
        cuenv::util::text::join(bytes, ",")
    )
}

/// The folder of the simulated driver; `fixtures/driver/driver.c` says how to script it.
pub fn driver() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let source = read(repository().join("tests/fixtures/driver/driver.c"));
        let folder = scratch().join(format!("driver-{}", &cuenv::util::digest::sha256_hex(&source)[..8]));
        if !folder.join("libnvidia-ml.so.1").exists() {
            library(&folder.join("libcuda.so.1"), &source, &["-Wall", "-Wextra", "-Werror"]);
            library(&folder.join("libnvidia-ml.so.1"), &source, &[]);
        }
        folder
    })
}

/// A library to preload; `fixtures/faults.c` says how to script it.
pub fn faults() -> &'static Path {
    static FILE: OnceLock<PathBuf> = OnceLock::new();
    FILE.get_or_init(|| {
        library(&scratch().join("faults.so"), &read(repository().join("tests/fixtures/faults.c")), &["-ldl"])
    })
}

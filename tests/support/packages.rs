//! Builds small conda packages, wheels and source trees.

use std::{collections::BTreeMap, io::Write, path::Path};

use cuenv::util::{digest::sha256_hex, paths};
use serde_json::{Value, json};

use super::{native, read, repository, write};

pub type Files = BTreeMap<String, Vec<u8>>;

pub fn files<const N: usize>(entries: [(&str, &str); N]) -> Files {
    entries.into_iter().map(|(path, text)| (path.into(), text.into())).collect()
}

pub fn files_in(folder: &Path) -> Files {
    let found = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    found
        .map(|entry| {
            (paths::with_slashes(entry.path().strip_prefix(folder).unwrap()), std::fs::read(entry.path()).unwrap())
        })
        .collect()
}

pub fn under(folder: &str, files: Files) -> Files {
    files.into_iter().map(|(path, contents)| (format!("{folder}/{path}"), contents)).collect()
}

pub fn module(name: &str, version: &str) -> Files {
    files([(&format!("{name}/__init__.py"), &format!("__version__ = '{version}'\n"))])
}

/// Links `libtorch_cuda.so` in `lib` anew, with more source or libraries.
pub fn link_torch(lib: &Path, source: &str, arguments: &[&str]) {
    let source = format!(
        "int cudnnGetVersion(void); int cudnn_version(void) {{ return cudnnGetVersion(); }} void _ZN3c104realEv(void) {{}} {source}"
    );
    native::library(
        &lib.join("libtorch_cuda.so"),
        &source,
        &[&["-l:libcudnn.so.8", "-l:libcublas.so.11", "-Wl,-rpath,$ORIGIN"], arguments].concat(),
    );
}

/// The stand-in torch. Like some real builds, it asks for an executable stack.
pub fn torch(version: &str, cuda: Option<&str>) -> Files {
    let folder = tempfile::tempdir().unwrap();
    let lib = folder.path().join("torch/lib");
    if cuda.is_some() {
        native::cuda_library(&lib, "cudnn", [8, 3, 2]);
        native::cuda_library(&lib, "cublas", [11, 5, 1]);
        link_torch(
            &lib,
            &native::fatbin(if cuda < Some("11") { &[37, 50, 60, 70] } else { &[37, 50, 60, 70, 75, 80, 86] }, None),
            &["-Wl,-z,execstack"],
        );
    }
    native::library(
        &lib.join("libtorch_python.so"),
        "",
        if cuda.is_some() { &["-ltorch_cuda", "-Wl,-rpath,$ORIGIN"] } else { &[] },
    );
    write(lib.join("../__init__.py"), read(repository().join("tests/fixtures/torch/__init__.py")));
    write(
        lib.join("../version.py"),
        format!("__version__ = '{version}'\ncuda = {}\n", cuda.map_or("None".into(), |cuda| format!("'{cuda}'"))),
    );
    files_in(folder.path())
}

/// The files with their `.dist-info`.
pub fn distribution(name: &str, version: &str, requires: &[&str], installer: Option<&str>, mut files: Files) -> Files {
    let stem = format!("{}-{version}.dist-info", name.replace('-', "_"));
    let requires = requires.iter().map(|line| format!("Requires-Dist: {line}\n")).collect::<String>();
    files.insert(
        format!("{stem}/METADATA"),
        format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{requires}").into(),
    );
    files.insert(format!("{stem}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".into());
    files.extend(installer.map(|installer| (format!("{stem}/INSTALLER"), installer.into())));
    let record: String = files.iter().map(|(path, contents)| format!("{path},,{}\n", contents.len())).collect();
    files.insert(format!("{stem}/RECORD"), format!("{record}{stem}/RECORD,,\n").into());
    files
}

pub fn list_on_page(index: &Path, project: &str, file: &str, contents: &[u8], day: &str) {
    let page = index.join(project).join("index.html");
    let link = format!(
        "<a href=\"{}#sha256={}\" data-upload-time=\"{day}T00:00:00Z\">{file}</a>\n",
        file.replace('+', "%2B"),
        sha256_hex(contents)
    );
    write(&page, std::fs::read_to_string(&page).unwrap_or_default() + &link);
    write(index.join(project).join(file), contents);
}

/// `release` is `name version`, then perhaps the tags and the day of upload.
pub fn wheel(index: &Path, release: &str, requires: &[&str], files: Files) {
    let words: Vec<_> = release.split(' ').collect();
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, contents) in distribution(words[0], words[1], requires, None, files) {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(&contents).unwrap();
    }
    let file = format!("{}-{}-{}.whl", words[0].replace('-', "_"), words[1], words.get(2).unwrap_or(&"py3-none-any"));
    list_on_page(
        index,
        words[0],
        &file,
        &archive.finish().unwrap().into_inner(),
        words.get(3).unwrap_or(&"2020-01-01"),
    );
}

fn tar(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, path, &contents[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

/// A project whose build first runs the Python code `setup`.
pub fn source_tree(name: &str, setup: &str) -> Files {
    files([
        ("pyproject.toml", "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"),
        ("backend.py", &read(repository().join("tests/fixtures/backend.py"))),
        ("package.json", &json!({"name": name, "setup": setup}).to_string()),
        (&format!("{name}.py"), "VALUE = 1\n"),
    ])
}

pub fn sdist(index: &Path, name: &str, setup: &str) {
    sdist_of(index, name, source_tree(name, setup));
}

pub fn sdist_of(index: &Path, name: &str, tree: Files) {
    let mut archive = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    archive.write_all(&tar(&under(&format!("{name}-1.0"), tree))).unwrap();
    list_on_page(index, name, &format!("{name}-1.0.tar.gz"), &archive.finish().unwrap(), "2020-01-01");
}

pub fn add_record(subdir: &Path, file: &str, record: Value) {
    for folder in [subdir.to_path_buf(), subdir.with_file_name("noarch")] {
        if !folder.join("repodata.json").exists() {
            write(folder.join("repodata.json"), r#"{"packages": {}, "packages.conda": {}}"#);
        }
    }
    let mut repodata: Value = serde_json::from_str(&read(subdir.join("repodata.json"))).unwrap();
    repodata[if file.ends_with(".conda") { "packages.conda" } else { "packages" }][file] = record;
    write(subdir.join("repodata.json"), repodata.to_string());
}

/// `release` is `name version build`, then perhaps the year; the build number is the end of the build.
pub fn conda(subdir: &Path, release: &str, depends: &[&str], files: Files) {
    conda_with(subdir, release, depends, files, &[]);
}

/// Also with members of any name and kind, each with its link's target; they come first in the archive.
pub fn conda_with(
    subdir: &Path,
    release: &str,
    depends: &[&str],
    mut files: Files,
    raw_members: &[(tar::EntryType, &str, &str)],
) {
    let words: Vec<_> = release.split(' ').collect();
    let number: u32 = words[2].rsplit('_').next().unwrap().parse().unwrap_or(0);
    let mut record = json!({"name": words[0], "version": words[1], "build": words[2], "build_number": number, "depends": depends, "subdir": subdir.file_name().unwrap().to_str()});
    if let Some(year) = words.get(3) {
        record["timestamp"] =
            json!(format!("{year}-01-01T00:00:00Z").parse::<jiff::Timestamp>().unwrap().as_millisecond());
    }
    let mut paths: Vec<_> = files.iter().map(|(path, contents)| json!({"_path": path, "path_type": "hardlink", "sha256": sha256_hex(contents), "size_in_bytes": contents.len()})).collect();
    let mut members = Vec::new();
    for (kind, name, target) in raw_members {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(*kind);
        header.set_size(0);
        header.set_cksum();
        members.extend(header.as_bytes());
        paths.push(json!({"_path": name, "path_type": if kind.is_symlink() { "softlink" } else { "hardlink" }}));
    }
    files.extend([
        ("info/index.json".into(), record.to_string().into()),
        ("info/paths.json".into(), json!({"paths_version": 1, "paths": paths}).to_string().into()),
    ]);
    let mut archive = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    archive.write_all(&[members, tar(&files)].concat()).unwrap();
    let file = format!("{}.tar.bz2", words[..3].join("-"));
    let archive = archive.finish().unwrap();
    record["sha256"] = json!(sha256_hex(&archive));
    record["size"] = json!(archive.len());
    write(subdir.join(&file), archive);
    add_record(subdir, &file, record);
}

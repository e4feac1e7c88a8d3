//! Output that cannot be written, folders that cannot be read, and a probe's answer that makes no sense.

use std::{fs::File, os::unix::fs::symlink, process::Stdio};

use crate::{
    support::{sandbox::*, write},
    world::World,
};

const PRINTING: [&str; 8] =
    ["templates", "--json list", "schema", "explain --all", "completions bash", "hook bash", "--help", "--version"];

fn printing_to(world: &World, line: &str, stdout: impl Into<Stdio>) -> Ran {
    let mut command = world.cuenv_command(line);
    command.stdout(stdout);
    world.finish(command)
}

#[test]
fn a_failed_write_to_stdout_fails_the_command() {
    let world = World::with_torch();
    for line in PRINTING.into_iter().chain(["export t --format explicit", "check t"]) {
        let ran = printing_to(&world, line, File::create("/dev/full").unwrap());
        assert_eq!(ran.status, 1, "{line}");
        contains(ran.stderr, &["cannot write to standard output", "No space left"]);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let world = World::new();
    for line in PRINTING {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(printing_to(&world, line, writer).exits(0).stderr, "", "{line}");
    }
}

#[test]
fn a_folder_that_cannot_be_read_is_not_taken_for_an_empty_one() {
    let world = World::with_torch();
    let prefix = world.prefix("t");
    for (folder, line) in [
        (world.path("home/envs"), "list"),
        (world.path("home/envs"), "gc --dry-run"),
        (world.path("user/.config/cuenv/templates"), "templates"),
        (prefix.join("conda-meta"), &format!("doctor --prefix {}", prefix.display())),
        (world.site("t"), "add -n t alpha"),
    ] {
        // A link to itself stops root too, as a mode would not.
        let backup = world.path("backup");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::rename(&folder, &backup).unwrap();
        symlink(&folder, &folder).unwrap();
        let error = &world.json(line, 1)["error"];
        contains(text(&error["message"]), &[folder.to_str().unwrap()]);
        std::fs::remove_file(&folder).unwrap();
        std::fs::rename(&backup, &folder).unwrap();
    }
}

#[test]
fn one_malformed_field_of_a_probe_is_reported_and_the_rest_is_used() {
    let world = World::with_torch();
    let version_file = world.site("t").join("torch/version.py");
    let stray_line = r#"import os; os.write(1, b'\n@cuenv {"architectures": [{"sm": 86}]}\n')"#;
    write(&version_file, format!("__version__ = '1.12.1'\ncuda = '11.3'\n{stray_line}\n"));
    let report = world.json("check t", 0);
    assert_eq!(ladder(&report), "pppnnnn");
    assert_eq!(report["framework"]["version"], "1.12.1");
    let findings = report["findings"].as_array().unwrap();
    let finding = findings.iter().find(|finding| finding["code"] == "probe-incomplete").unwrap();
    contains(finding["evidence"].to_string(), &["architectures: "]);
}

#[test]
fn one_packages_unreadable_file_does_not_end_the_diagnosis() {
    let world = World::with_torch();
    let record = world.site("t").join("closed-1.0.dist-info/RECORD");
    std::fs::create_dir_all(record.parent().unwrap()).unwrap();
    symlink(&record, &record).unwrap();
    let report = world.json(&format!("doctor --prefix {}", world.prefix("t").display()), 0);
    assert_eq!(ladder(&report), "pppnnnn");
    contains(report["findings"].to_string(), &["probe-incomplete", record.to_str().unwrap()]);
}

#[test]
fn what_cannot_be_read_elsewhere_stops_neither_gc_nor_pack_nor_remove() {
    let world = World::lab();
    world.write("t.yaml", "{name: mine, cuda: '11.3', python: '3.7', routes: [{route: conda-forge, channels: [lab]}]}");
    world.cuenv("create e p0 --template t.yaml --no-check").exits(0);
    world.cuenv("add -n e p1 --no-check").exits(0);

    std::fs::remove_file(world.directory.join("t.yaml")).unwrap();
    world.cuenv("pack e -o e.pack").exits(0);

    write(world.path("home/envs/e/history/1/cuenv.lock"), "");
    contains(world.json("gc --all --dry-run", 0)["items"].to_string(), &["envs/e/1"]);

    let jupyter = world.path("jupyter");
    symlink(&jupyter, &jupyter).unwrap();
    let said = world.with("JUPYTER_DATA_DIR", &jupyter).cuenv("remove e").exits(0).stderr;
    contains(said, &["Jupyter kernel"]);
    assert!(!world.path("home/envs/e").exists());
}

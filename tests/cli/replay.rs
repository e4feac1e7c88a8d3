//! `doctor --facts` and `doctor --replay`.

use cuenv::util::{files, paths};
use serde_json::Value;

use crate::{
    support::{native, repository, sandbox::*, scratch},
    world::World,
};

const AMPERE: &str = "NVIDIA GeForce RTX 3090:86";

/// With no driver, no environment and no `PATH`.
fn another_machine() -> Sandbox {
    Sandbox::bare(&scratch().join("worlds"))
}

#[test]
fn another_machine_gives_the_same_report_from_the_facts() {
    let world = World::with_torch();
    let ampere = world.with("SIM_GPUS", AMPERE);
    native::cuda_library(&world.path("foreign"), "cudnn", [8, 0, 5]);
    let by_prefix = format!("--prefix {}", world.prefix("t").display());
    let facts = world.path("facts.json");
    for (user, subject, status) in [
        (world.sandbox.clone(), "t", 0),
        (ampere.clone(), "t", 0),
        (ampere.with("SIM_GPUS", "H100:90"), "t", 3),
        (ampere.with("SIM_FAIL", "cuInit:crash"), "t", 3),
        (ampere.with("FAKE_TORCH", "nvrtc"), "t", 3),
        (ampere.with("CUDA_VISIBLE_DEVICES", ""), "t", 3),
        (ampere.searching(&world.path("foreign")), &by_prefix, 3),
    ] {
        let live = user.json(&format!("doctor {subject} --facts {}", facts.display()), status);
        assert_eq!(another_machine().json(&format!("doctor --replay {}", facts.display()), status), live);
    }
}

#[test]
fn the_facts_hold_no_secret() {
    let world = World::with_torch();
    world
        .with("AWS_SECRET_ACCESS_KEY", "s3cret")
        .with("PYTHONPATH", "/mnt/hf_s3cretabcdefghijklmnop")
        .json("doctor t --facts facts.json", 0);
    let saved = world.read("facts.json");
    assert!(saved.contains("/mnt/") && !saved.contains("s3cret"), "{saved}");
}

#[test]
fn a_file_that_is_not_facts_is_refused() {
    let user = another_machine();
    for (contents, code) in [
        ("", "invalid-file"),
        ("[]", "invalid-file"),
        (r#"{"format": 1, "facts": 7, "trials": []}"#, "invalid-file"),
        (r#"{"format": 2}"#, "newer-format"),
    ] {
        user.write("facts.json", contents);
        contains(user.refused("doctor --replay facts.json", 2, code), &["facts.json"]);
    }
    user.refused("doctor --replay absent.json", 2, "unreadable-file");
}

fn summary(report: &Value) -> String {
    let mut summary = String::new();
    for check in report["checks"].as_array().unwrap() {
        summary += &format!("{} {}: {}\n", text(&check["id"]), text(&check["status"]), text(&check["detail"]));
    }
    for finding in report["findings"].as_array().unwrap() {
        let [severity, code, message] = ["severity", "code", "message"].map(|field| text(&finding[field]));
        summary += &format!("{severity} {code}: {message}\n");
    }
    summary
}

/// Each file in `fixtures/facts` is a real machine. Its snapshot is the verdict that is right for it.
#[test]
fn saved_machines_keep_their_verdicts() {
    let folder = repository().join("tests/fixtures/facts");
    let saved: Vec<_> =
        files::entries(&folder).unwrap().into_iter().filter(|path| paths::has_extension(path, "json")).collect();
    assert!(!saved.is_empty());
    for path in saved {
        let ran = another_machine().cuenv(&format!("--json doctor --replay '{}'", path.display()));
        let report = serde_json::from_str(&ran.stdout).unwrap();
        insta::with_settings!({snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(paths::file_name(&path.with_extension("")), summary(&report));
        });
    }
}

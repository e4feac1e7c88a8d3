//! One project for several kinds of machine.

use serde_json::Value;

use crate::{
    packages,
    support::{self, native, sandbox::*},
    world::{LINUX, World},
};

const WINDOWS: &str = "cp37-cp37m-win_amd64";
const ARM: &str = "cp37-cp37m-manylinux2014_aarch64";
const MAC: &str = "cp37-cp37m-macosx_11_0_arm64";
const PACKAGES: &str = "dependencies: [python=3.7, pip: [gamma, numpy<2]]\n";
const NAMED: &str = "\
variants:
  cpu: {template: torch-2.8-cpu, variables: {KIND: slow}, dependencies: [pip: [tk]]}
  cluster: {template: torch-2.8-cu128}
  pascal: {template: torch-2.8-cu126}
";

/// With torch 2.8 where PyTorch publishes it, for the one Python that runs here.
fn world() -> World {
    let world = World::new();
    for (folder, tags, build, cuda) in [
        ("simple", LINUX, "", Some("12.8")),
        ("simple", WINDOWS, "", None),
        ("simple", ARM, "", None),
        ("simple", MAC, "", None),
        ("whl/cpu", LINUX, "+cpu", None),
        ("whl/cu126", LINUX, "+cu126", Some("12.6")),
        ("whl/cu126", WINDOWS, "+cu126", Some("12.6")),
        ("whl/cu128", WINDOWS, "+cu128", Some("12.8")),
        ("whl/cu129", LINUX, "+cu129", Some("12.9")),
        ("whl/cu129", WINDOWS, "+cu129", Some("12.9")),
        ("whl/cu129", ARM, "+cu129", Some("12.9")),
    ] {
        let index = world.path(&format!("served/{folder}"));
        let version = format!("2.8.0{build}");
        packages::wheel(&index, &format!("torch {version} {tags}"), &[], packages::torch(&version, cuda));
    }
    world
}

fn with_gpu(world: &World, gpu: &str) -> Sandbox {
    world.with("LD_LIBRARY_PATH", native::driver()).with("SIM_GPUS", gpu).with("SIM_CUDA", "12080")
}

/// As `name template platform platform; …`.
fn variants(locked: &Value) -> String {
    let describe = |variant: &Value| {
        let platforms: Vec<_> = variant["platforms"].as_object().unwrap().keys().cloned().collect();
        format!("{} {} {}", text(&variant["name"]), text(&variant["template"]), platforms.join(" "))
    };
    locked["variants"].as_array().unwrap().iter().map(describe).collect::<Vec<_>>().join("; ")
}

fn assert_each_variant_locks(world: &World, packages: &[&str], expected: &str) {
    let locked = world.json("lock", 0);
    let variants = locked["variants"].as_array().unwrap();
    assert!(!variants.is_empty());
    for variant in variants {
        assert_eq!(versions(&variant["platforms"]["linux-64"], packages), expected);
    }
}

fn cuda_under(user: &Sandbox, flags: &str) -> String {
    user.python(flags, "import torch; print(torch.version.cuda)")
}

#[test]
fn named_variants_lock_once_for_four_platforms_and_each_machine_takes_its_own() {
    let world = world();
    world.write("cuenv.yaml", format!("platforms: [linux-64, win-64, linux-aarch64, osx-arm64]\n{PACKAGES}{NAMED}"));
    assert_eq!(
        variants(&world.json("lock", 0)),
        "cpu torch-2.8-cpu linux-64 linux-aarch64 osx-arm64 win-64; cluster torch-2.8-cu128 linux-64 win-64; \
         pascal torch-2.8-cu126 linux-64 win-64"
    );
    let lock = world.read("cuenv.lock");

    let pascal = with_gpu(&world, "GTX 1080:61");
    let blackwell = with_gpu(&world, "RTX 5090:120");
    contains(pascal.cuenv("sync --locked --no-check").exits(0).stderr, &["variant pascal", "fits GTX 1080"]);
    assert_eq!(blackwell.json("sync --locked --no-check", 0)["variant"], "cluster");
    // They share a home, and neither has disturbed the other.
    assert_eq!([cuda_under(&pascal, "--no-sync"), cuda_under(&blackwell, "--no-sync")], ["12.6", "12.8"]);
    assert_eq!(cuda_under(&world, "--no-sync"), "12.8");
    assert_eq!(cuda_under(&world.with("CUENV_VARIANT", "Pascal"), "--no-sync"), "12.6");
    assert_eq!(world.read("cuenv.lock"), lock);

    assert_eq!(world.json("plan --gpu gtx1080", 0)["variant"], "pascal");
    contains(pascal.cuenv("export --format requirements.txt").exits(0).stdout, &["cu126"]);
    contains(
        world.cuenv("export --format requirements.txt --platform osx-arm64").exits(0).stdout,
        &["osx-arm64", "tk=="],
    );
    pascal.cuenv("pack -o ../pascal.pack").exits(0);
    world.cuenv("unpack ../pascal.pack packed --no-check").exits(0);
    assert_eq!(cuda_under(&world, "-n packed"), "12.6");
    assert_ne!(pascal.json("info", 0)["python"], blackwell.json("info", 0)["python"]);
    contains(pascal.cuenv("__hook bash none 1").exits(0).stdout, &[".pascal/1"]);
}

#[test]
fn the_cpu_variant_is_taken_only_when_asked_for_and_its_gpu_checks_do_not_apply() {
    let world = world();
    world.write("cuenv.yaml", format!("{PACKAGES}{NAMED}"));
    assert_eq!(world.json("sync --no-check", 0)["variant"], "cluster");
    let report = with_gpu(&world, "RTX 5090:120").json("sync --variant cpu", 0);
    assert_eq!([&report["variant"], &report["verdict"]], ["cpu", "pass"]);
    for id in ["libraries", "driver", "arch", "kernel", "compute"] {
        assert_eq!(rung(&report, id)["status"], "not-applicable");
    }
    assert_eq!(world.python("--variant cpu", "import os, tk; print(os.environ['KIND'])"), "slow");
    contains(world.cuenv("check --variant cpu --require-gpu").exits(3).stdout, &["was not proven"]);

    // A change that is made on one machine reaches the others through the lock.
    world.cuenv("add --pip delta --variant cpu --no-check").exits(0);
    world.cuenv("run --no-sync -- true").exits(125);
    assert_eq!(world.python("", "import delta, gamma; print(gamma.__version__)"), "1.0.7");
    world.cuenv("remove . --variant cpu").exits(0);
    assert_eq!(world.json("list", 0)["environments"].as_array().unwrap().len(), 1);
}

#[test]
fn the_fewest_builds_are_worked_out_from_the_gpus_and_platforms() {
    let world = world();
    for (lists, expected) in [
        ("gpus: [a100, rtx5090]", "default torch-2.8-cu128 linux-64"),
        ("gpus: [gtx1080, a100]", "default torch-2.8-cu126 linux-64"),
        ("gpus: [gtx1080, rtx5090]", "cu128 torch-2.8-cu128 linux-64; cu126 torch-2.8-cu126 linux-64"),
        (
            "gpus: [gtx1080, gh200]\nplatforms: [linux-64, linux-aarch64, osx-arm64]",
            "cu129 torch-2.8-cu129 linux-64 linux-aarch64; cu126 torch-2.8-cu126 linux-64; cpu torch-2.8-cpu osx-arm64",
        ),
    ] {
        world.write("cuenv.yaml", format!("template: torch-2.8\n{lists}\n{PACKAGES}"));
        let _ = std::fs::remove_file(world.directory.join("cuenv.lock"));
        assert_eq!(variants(&world.json("lock", 0)), expected);
        world.cuenv("lock --check").exits(0);
    }
    world.write("cuenv.yaml", format!("template: torch-2.8\ngpus: [gtx1080, k80]\n{PACKAGES}"));
    contains(world.refused("lock", 3, "gpu-too-old"), &["K80"]);
}

#[test]
fn a_file_that_leaves_the_build_to_its_machines_still_does_when_it_is_read_as_a_source() {
    let world = world();
    let write_team_file = |lists: &str| world.write("team.yaml", format!("template: torch-2.8\n{lists}\n{PACKAGES}"));
    write_team_file("gpus: [gtx1080, rtx5090]\nplatforms: [linux-64, osx-arm64]");
    contains(world.refused("create both --file team.yaml", 2, "invalid-argument"), &["one build", "cuenv sync"]);
    world.cuenv("init --from team.yaml").exits(0);
    // That is the real release's oldest Python, but the stand-in is for 3.7.
    world.write("cuenv.yaml", world.read("cuenv.yaml").replace("python=3.9", "python=3.7"));
    assert_eq!(
        variants(&world.json("lock", 0)),
        "cu128 torch-2.8-cu128 linux-64; cu126 torch-2.8-cu126 linux-64; cpu torch-2.8-cpu osx-arm64"
    );

    write_team_file("gpus: [gtx1080, a100]");
    world.cuenv("create one python=3.7 --file team.yaml --no-check").exits(0);
    world.cuenv("add -n one --pip delta --no-check").exits(0);
    assert_eq!(cuda_under(&world, "-n one"), "12.6");
}

#[test]
fn a_file_that_leaves_the_build_open_is_judged_and_repaired_like_any_other() {
    let world = world();
    world.write("team.yaml", "template: torch-2.8\ngpus: [k80]\n");
    contains(world.cuenv("plan --file team.yaml").exits(3).stdout, &["gpu-too-old"]);

    let lists =
        "gpus: [gtx1080, rtx5090]\nplatforms: [linux-64, osx-arm64]\ndependencies: [python=3.6, cudatoolkit=11.3]";
    world.write("team.yaml", format!("template: torch-2.8\n{lists}\n"));
    let plan = world.json("plan --file team.yaml --gpu gtx1080", 0);
    assert_eq!(plan["template"], "torch-2.8-cu126");
    assert_eq!(plan["python"], "3.9");
    assert_eq!(plan["fits"], true);
}

#[test]
fn macs_are_left_out_of_a_file_whose_template_has_no_build_for_them() {
    for (template, flags) in
        [("torch-2.8", "--template torch-2.8-cu126"), ("torch-2.8\ncuda: '12.8'", ""), ("torch-1.4", "")]
    {
        let world = world();
        world.write("team.yaml", format!("template: {template}\nplatforms: [linux-64, osx-arm64]\n"));
        world.cuenv(&format!("init --from team.yaml --offline {flags}")).exits(0);
        let written = world.read("cuenv.yaml");
        assert!(written.contains("\nplatforms: [linux-64]"), "{written}");
    }
}

#[test]
fn a_move_to_gpus_that_no_one_build_serves_makes_variants() {
    let world = world();
    world.write("cuenv.yaml", format!("template: torch-2.8\n{PACKAGES}"));
    world.cuenv("sync --no-check").exits(0);
    let pascal = with_gpu(&world, "GTX 1080:61");
    assert_eq!(pascal.json("update --gpu gtx1080 --gpu rtx5090 --no-check", 0)["variant"], "cu126");
    contains(world.read("cuenv.yaml"), &["template: torch-2.8\n", "gpus: [gtx1080, rtx5090]"]);
    assert_eq!([cuda_under(&pascal, "--no-sync"), cuda_under(&world, "")], ["12.6", "12.8"]);
}

#[test]
fn a_new_variant_takes_the_versions_that_the_others_have() {
    let world = world();
    let cluster = "variants:\n  cluster: {template: torch-2.8-cu128}\n";
    world.lock(&format!("dependencies: [python=3.7, alpha<2, pip: [gamma<2]]\n{cluster}"));
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, alpha, pip: [gamma]]\n{NAMED}"));
    assert_each_variant_locks(&world, &["alpha", "gamma"], "1.0.5 1.0.7");
}

#[test]
fn where_no_variant_fits_the_line_to_add_is_given_and_works() {
    let world = world();
    let manifest = format!("{PACKAGES}{}", NAMED.replace("  pascal: {template: torch-2.8-cu126}\n", ""));
    world.lock(&manifest);
    let pascal = with_gpu(&world, "GTX 1080:61");
    let error = &pascal.json("sync", 3)["error"];
    assert_eq!(error["code"], "no-variant-fits");
    contains(text(&error["message"]), &["cluster (torch-2.8-cu128)", "too old", "--variant cpu"]);
    world.write("cuenv.yaml", format!("{manifest}{}\n", text(&error["hint"]).lines().last().unwrap()));
    assert_eq!(pascal.json("sync --no-check", 0)["template"], "torch-2.8-cu126");

    contains(world.refused("sync --variant clustr", 2, "unknown-variant"), &["`cluster`"]);
    contains(world.refused("sync --variant ../x", 2, "unknown-variant"), &["cpu, cluster"]);
    world.write("cuenv.yaml", "platforms: [linux-64, osx-arm64]\nvariants: {a: {template: torch-2.8-cu128}}\n");
    contains(world.refused("lock", 1, "no-route"), &["osx-arm64"]);
    world.write("cuenv.yaml", "variants: {a: {templat: torch-2.8-cu128}}\n");
    contains(world.refused("lock", 2, "invalid-file"), &["`template`"]);
}

#[test]
fn a_cpu_template_takes_no_cuda_package_by_any_route() {
    let world = World::new();
    for route in ["channels", "conda-forge"] {
        let locked =
            world.lock_anew(&format!("template: torch-1.12-cpu\nroute: {route}\ndependencies: [python=3.7]\n"));
        contains(text(&named(&locked["packages"], "pytorch")["build"]), &["cpu"]);
        assert!(!locked["packages"].to_string().contains("cudatoolkit"));
    }
    world.write("cuenv.yaml", "template: torch-1.12-cpu\ndependencies: [python=3.7, cudatoolkit]\n");
    contains(world.cuenv("lock").exits(1).stderr, &["cudatoolkit"]);
}

#[test]
fn the_team_example_locks_for_each_of_its_machines() {
    let world = world();
    for name in ["pytest", "ruff", "tqdm"] {
        world.publish(&format!("{name} 1.0"), &[]);
    }
    let example = support::read(support::repository().join("environments/team/cuenv.yaml"));
    world.write("cuenv.yaml", example.replace("python=3.12", "python=3.7"));
    assert_eq!(
        variants(&world.json("lock", 0)),
        "cluster torch-2.8-cu128 linux-64 win-64; pascal torch-2.8-cu126 linux-64; grace torch-2.8-cu129 linux-aarch64; \
         cpu torch-2.8-cpu linux-64 osx-arm64"
    );
}

#[test]
fn a_variant_with_no_template_is_judged_by_what_it_says() {
    let world = world();
    let variants = "variants:
  cpu: {dependencies: [pip: [torch==2.8.0+cpu]]}
  new: {gpus: [rtx5090], dependencies: [cudatoolkit=11.6]}
  old: {gpus: [gtx1080], dependencies: [cudatoolkit=10.2]}
";
    world.write("cuenv.yaml", format!("{PACKAGES}{variants}"));
    assert_eq!(with_gpu(&world, "GTX 1080:61").json("sync --no-check", 0)["variant"], "old");
    assert_eq!(world.json("sync --no-check", 0)["variant"], "new");
}

#[test]
fn the_variant_that_is_named_is_the_one_that_is_used_or_deleted() {
    let world = World::with_python(&["tk"]);
    world.cuenv("run -- pip install -q packaging").exits(0);
    let variants = "variants: {a: {variables: {KIND: a}}, b: {variables: {KIND: b}}}\n";
    world.write("cuenv.yaml", world.read("cuenv.yaml") + variants);
    contains(world.cuenv("sync --no-check --variant b").exits(0).stderr, &["former variant default", "packaging"]);
    world.cuenv("remove . --variant default").exits(0);
    let both =
        format!("{CUENV} run -n . --variant b -- sh -c \"printenv KIND; {CUENV} run --variant a printenv KIND\"");
    assert_eq!(world.exec("sh", &format!("-c '{both}'")).exits(0).stdout, "b\na\n");

    world.write("cuenv.yaml", "variants: [");
    contains(world.refused("history", 2, "invalid-file"), &["cuenv.yaml"]);
    world.cuenv("history --variant a").exits(0);
    std::fs::remove_file(world.directory.join("cuenv.yaml")).unwrap();
    contains(world.refused("remove work", 2, "invalid-argument"), &["work/a, work/b"]);
    world.cuenv("remove work --variant b").exits(0);
    assert_eq!(world.json("info work", 0)["variant"], "a");
}

#[test]
fn the_hook_follows_the_variant_that_is_named_and_leaves_one_that_is_removed() {
    let world = World::new();
    let variants = "variants: {a: {variables: {KIND: a}}, b: {variables: {KIND: b}}}";
    world.write("cuenv.yaml", format!("dependencies: [python=3.7]\n{variants}\n"));
    world.cuenv("sync --no-check").exits(0);
    world.cuenv("sync --no-check --variant b").exits(0);
    let typed = [
        "eval \"$(cuenv hook bash)\"",
        "printenv KIND",
        "export CUENV_VARIANT=b",
        "printenv KIND",
        "unset CUENV_VARIANT",
        "printenv KIND",
        "cuenv remove . --yes --quiet",
        "printenv KIND || echo none",
        "exit\n",
    ];
    assert_eq!(world.feeding(typed.join("\n")).exec("bash", "--norc -i").stdout, "a\nb\na\nnone\n");
}

#[test]
fn a_package_that_needs_tensorflow_gets_the_cpu_templates() {
    let world = World::new();
    for release in ["tensorflow-cpu 2.10.1", "tensorflow 2.10.1", "tensorflow 2.11.0"] {
        world.publish(release, &[]);
    }
    world.publish("addon 1.0", &["tensorflow>=2.10", "numpy"]);
    world.publish("newer 1.0", &["tensorflow>=2.11"]);
    let manifest = "template: tensorflow-2.10-cpu\ndependencies: [python=3.7, pip: [addon, tensorflow]]\n";
    assert!(!world.lock(manifest)["packages"].to_string().contains(r#""tensorflow""#));
    let needs = &world.json("tree addon", 0)["packages"][0]["children"];
    assert_eq!(
        [&named(needs, "tensorflow-cpu")["requirement"], &named(needs, "numpy")["requirement"]],
        ["tensorflow>=2.10", "numpy"]
    );
    world.write("cuenv.yaml", manifest.replace("addon", "newer"));
    world.refused("lock", 1, "unsolvable");
}

#[test]
fn an_earlier_variant_follows_a_later_one_that_cannot_follow_it() {
    let world = world();
    let variants = "variants:\n  a: {template: torch-2.8-cu128}\n  b: {template: torch-2.8-cu126, dependencies: [alpha<2, pip: [delta]]}\n";
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, alpha, pip: [gamma]]\n{variants}"));
    assert_each_variant_locks(&world, &["alpha", "gamma"], "1.0.5 1.0.7");
}

#[test]
fn a_version_that_a_middle_variant_needs_reaches_both_ends() {
    let world = World::new();
    let variants = "variants: {first: {}, middle: {dependencies: [alpha<2, pip: [gamma<2]]}, last: {}}";
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, alpha, pip: [gamma]]\n{variants}\n"));
    assert_each_variant_locks(&world, &["alpha", "gamma"], "1.0.5 1.0.7");
}

#[test]
fn a_new_platform_moves_nothing_on_the_others() {
    let world = World::new();
    let first = "dependencies: [python=3.7, pip: [gamma]]\nvariants:\n  first: {}\n";
    let both = format!("{first}  second: {{dependencies: [pip: [gamma<2]]}}\n");
    let gamma_of_first = |manifest: &str| {
        world.write("cuenv.yaml", manifest);
        versions(&world.json("lock", 0)["variants"][0]["platforms"]["linux-64"], &["gamma"])
    };
    let locked = gamma_of_first(first);
    assert_ne!(locked, "1.0.7");
    assert_eq!(gamma_of_first(&both), locked);
    assert_eq!(gamma_of_first(&format!("{both}platforms: [linux-64, win-64]\n")), locked);
}

#[test]
fn another_machines_variant_is_not_taken_for_being_the_only_one_on_disk() {
    let world = world();
    let variants = "variants: {cluster: {template: torch-2.8-cu128}, cpu: {template: torch-2.8-cpu}}";
    world.write("cuenv.yaml", format!("{PACKAGES}{variants}\n"));
    world.cuenv("sync --no-check --variant cpu").exits(0);
    let pascal = with_gpu(&world, "GTX 1080:61");
    for command in ["check", "activate", "rollback", "remove ."] {
        contains(pascal.refused(command, 3, "no-variant-fits"), &["cpu"]);
    }
    pascal.cuenv("remove . --variant cpu").exits(0);
}

#[test]
fn a_cpu_wheel_that_all_variants_share_does_not_make_them_cpu_builds() {
    let world = World::new();
    world.publish("tensorflow-cpu 2.10.1", &[]);
    let variants = "variants: {old: {gpus: [gtx1080]}, new: {gpus: [rtx5090]}}";
    world.write("cuenv.yaml", format!("dependencies: [python=3.7, pip: [tensorflow-cpu]]\n{variants}\n"));
    assert_eq!(with_gpu(&world, "RTX 5090:120").json("sync --no-check", 0)["variant"], "new");
}

#[test]
fn a_damaged_environment_whose_file_is_gone_can_be_removed() {
    let world = World::with_python(&[]);
    let prefix = std::path::PathBuf::from(text(&world.json("info", 0)["prefix"]));
    std::fs::write(prefix.with_file_name("environment.json"), "junk").unwrap();
    std::fs::remove_file(world.directory.join("cuenv.yaml")).unwrap();
    world.cuenv("remove . --yes").exits(0);
    assert!(!prefix.exists());
}

#[test]
fn plan_refuses_a_variant_that_is_for_another_platform() {
    let world = World::new();
    world.write("cuenv.yaml", "template: torch-2.8\nplatforms: [linux-64, osx-arm64]\n");
    contains(world.cuenv("plan --variant cpu").exits(2).stderr, &["is for osx-arm64"]);
    world.cuenv("plan --variant cpu --platform osx-arm64").exits(0);
}

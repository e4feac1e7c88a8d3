//! The framework is chosen with the rest, and its template's rules apply however it came.

use crate::{
    packages::{self, torch},
    support::sandbox::*,
    world::{LINUX, World},
};

/// The newest `serving` needs the older torch; a release from long before takes any.
fn with_a_package_that_holds_torch_back() -> World {
    let world = World::new();
    world.publish("serving 0.1", &["torch"]);
    world.publish("serving 2.0", &["torch==1.12.1"]);
    world
}

#[test]
fn an_open_torch_gives_way_to_the_other_requirements() {
    let world = with_a_package_that_holds_torch_back();
    let expected = "1.12.1 2.0";
    let locked = world.lock("dependencies: [python=3.7, {pip: [torch, serving]}]\n");
    assert_eq!(versions(&locked, &["torch", "serving"]), expected);

    let pasted = world.at("pasted").feeding("pip install torch serving");
    pasted.cuenv("init --from -").exits(0);
    contains(pasted.read("cuenv.yaml"), &["template: torch-1.12-cu102"]);
    assert_eq!(versions(&pasted.json("lock", 0)["platforms"]["linux-64"], &["torch", "serving"]), expected);

    let planned = world.json("create t --template torch python=3.7 --pip serving --dry-run", 0);
    contains(text(&planned["template"]), &["torch-1.12-"]);
}

#[test]
fn adding_a_package_does_not_move_torch() {
    let world = World::new();
    world.lock("dependencies: [python=3.7, {pip: [torch<1.13]}]\n");
    let locked = world.lock("dependencies: [python=3.7, alpha, {pip: [torch, gamma]}]\n");
    assert_eq!(versions(&locked, &["torch"]), "1.12.1");
}

#[test]
fn a_torch_that_comes_indirectly_has_its_bounds_and_must_fit() {
    let world = with_a_package_that_holds_torch_back();
    let locked = world.lock("dependencies: [python=3.7, {pip: [serving, numpy]}]\n");
    assert_eq!(versions(&locked, &["torch", "numpy"]), "1.12.1 1.21.6");
    contains(world.with("SIM_GPUS", "RTX 3090:86").cuenv("sync").exits(3).stderr, &["RTX 3090"]);
    let report = world.json("sync", 0);
    assert_eq!(report["framework"]["name"], "torch");
    is_healthy(&report);
}

#[test]
fn a_change_of_route_is_judged_against_the_gpu_again() {
    let world = World::new();
    let hopper = world.with("SIM_GPUS", "H100:90");
    hopper.write("cuenv.yaml", "template: torch112\nroute: channels\n");
    hopper.cuenv("sync --no-check").exits(0);
    // Only the channel's build carries PTX for later GPUs.
    hopper.write("cuenv.yaml", "template: torch112\nroute: wheels\n");
    hopper.refused("sync --no-check", 3, "gpu-too-new");
}

#[test]
fn listed_gpus_choose_the_build_of_an_indirect_torch() {
    let world = with_a_package_that_holds_torch_back();
    let locked = world.lock("gpus: [rtx3090]\ncuda: '11.3'\ndependencies: [python=3.7, {pip: [serving]}]\n");
    assert_eq!(versions(&locked, &["torch"]), "1.12.1+cu113");
}

#[test]
fn with_no_python_named_the_newest_with_wheels_is_taken() {
    let world = World::new();
    packages::conda(&world.path("served/lab/linux-64"), "python 3.9.1 0", &[], packages::Files::new());
    world.publish(&format!("compiled 1.0 {LINUX}"), &[]);
    assert!(versions(&world.lock("channels: [lab]\ndependencies: [pip]\n"), &["python"]).starts_with("3.9"));
    let locked = world.lock_anew("channels: [lab]\ndependencies: [{pip: [compiled]}]\n");
    assert!(versions(&locked, &["python"]).starts_with("3.7"));
}

#[test]
fn a_release_that_the_catalogue_lacks_is_learned_from_the_index_and_its_files() {
    let world = World::new();
    let needs = ["nvidia-cuda-runtime-cu11==11.8.89"];
    packages::wheel(
        &world.path("served/simple"),
        &format!("torch 1.14.0 {LINUX}"),
        &needs,
        torch("1.14.0", Some("11.8")),
    );
    world.publish("nvidia-cuda-runtime-cu11 11.8.89", &[]);

    let report = world.json("create t --template torch-1.14", 0);
    assert_eq!(report["template"], "torch-1.14.0-cu118");
    is_healthy(&report);
    first(&world.with("SIM_GPUS", "H100:90").json("check t", 3), "gpu-too-new");
    world.refused("create u --template torch-1.15", 2, "unknown-template");
}

#[test]
fn a_new_package_takes_a_release_that_goes_with_the_locked_torch() {
    let world = World::new();
    world.publish("vision 1.0", &["torch==1.12.1"]);
    world.publish("vision 2.0", &["torch==1.13.1"]);
    world.lock("dependencies: [python=3.7, {pip: [torch<1.13]}]\n");
    for (added, expected) in [("vision", "1.12.1 1.0"), ("vision>=2", "1.13.1 2.0")] {
        let locked = world.lock(&format!("dependencies: [python=3.7, {{pip: [torch, {added}]}}]\n"));
        assert_eq!(versions(&locked, &["torch", "vision"]), expected);
    }
}

#[test]
fn torch_is_steered_when_a_mirror_replaces_pypi() {
    let world = World::new();
    let user = world.with("PIP_INDEX_URL", format!("{}/nothing", world.server.url));
    for (first_line, expected) in [("cuda: '11.3'", "1.12.1+cu113"), ("cuda: '10.2'", "1.12.1")] {
        let pip = format!("['-i {}/simple', torch]", world.server.url);
        user.write("cuenv.yaml", format!("{first_line}\ndependencies: [python=3.7, {{pip: {pip}}}]\n"));
        assert_eq!(versions(&user.json("lock", 0)["platforms"]["linux-64"], &["torch"]), expected);
    }
}

#[test]
fn a_torch_that_only_an_extension_needs_is_steered() {
    let world = World::new();
    world.publish("flash-attn 2.5.0", &["torch"]);
    let locked = world.lock("cuda: '11.3'\ndependencies: [python=3.7, {pip: [flash-attn]}]\n");
    assert_eq!(versions(&locked, &["torch"]), "1.12.1+cu113");
}

#[test]
fn the_python_decides_between_lines_for_torch() {
    let world = World::new();
    let lines = ["torch==1.12.1; python_version >= '3.7'", "torch==1.4.0; python_version < '3.7'"];
    let locked = world.lock(&format!("cuda: '11.3'\ndependencies: [python>3.6.99, {{pip: {lines:?}}}]\n"));
    assert_eq!(versions(&locked, &["torch"]), "1.12.1+cu113");

    let revived = world.at("revived");
    revived.write("original", format!("dependencies: [python<3.8, {{pip: {lines:?}}}]\n"));
    revived.cuenv("init --from original").exits(0);
    contains(revived.read("cuenv.yaml"), &["template: torch-1.12-", "python=3.7"]);
}

#[test]
fn a_cuda_that_is_asked_for_and_not_met_fails_the_solve() {
    let world = World::new();
    world.publish("nvidia-cuda-runtime-cu12 12.9.0", &[]);
    world.write("cuenv.yaml", "cuda: '11.3'\ndependencies: [python=3.7, {pip: [nvidia-cuda-runtime-cu12]}]\n");
    contains(world.refused("lock", 1, "unsolvable"), &["cuenv.yaml:1", "bring CUDA 12.9"]);

    world.publish(&format!("xformers 0.0.20 {LINUX}"), &[]);
    let pip = "dependencies: [{pip: [xformers==0.0.20+cu113]}]";
    world.write("cuenv.yaml", format!("template: torch-1.11-cu113\nroute: conda-forge\n{pip}\n"));
    contains(world.refused("lock", 1, "unsolvable"), &["`xformers==0.0.20+cu113`", "is not met"]);
}

#[test]
fn a_companion_takes_a_later_patch_release_only_for_a_package_that_needs_it() {
    let world = World::new();
    for release in ["torch 2.14.0", "torchvision 0.29.0", "torchvision 0.29.2", "torchvision 0.30.0"] {
        world.publish(&format!("{release} {LINUX}"), &[]);
    }
    world.publish("serving 0.1", &["torch"]);
    world.publish("serving 2.0", &["torchvision==0.29.2"]);
    world.write(
        "lab.yaml",
        "{name: lab, cuda: '13.0', python: '3.7', routes: [{route: wheels, wheels: \
         [{name: torch, version: 2.14.0}, {name: torchvision, version: 0.29.0, companion: true}]}]}",
    );
    for (asked, expected) in [("serving", "2.0 0.29.2"), ("serving<1", "0.1 0.29.0")] {
        let locked = world.lock_anew(&format!("template: lab.yaml\ndependencies: [{{pip: [{asked}]}}]\n"));
        assert_eq!(versions(&locked, &["serving", "torchvision"]), expected);
    }
}

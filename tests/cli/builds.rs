//! Every package gets the build for the environment's torch and CUDA, and nothing that is listed goes missing.

use crate::{
    packages::{self, module},
    support::sandbox::*,
    world::{LINUX, World},
};

#[test]
fn a_listed_companion_is_never_left_out() {
    let world = World::new();
    let unlisted = world.lock("template: torch112\nroute: wheels\n");
    contains(unlisted["notes"].to_string(), &["companion-missing", "torchaudio"]);
    for listed in ["[torchaudio]", "[{pip: [torchaudio]}]"] {
        world.write("cuenv.yaml", format!("template: torch112\nroute: wheels\ndependencies: {listed}\n"));
        contains(world.refused("lock", 1, "unsolvable"), &["torchaudio is needed"]);
    }
}

#[test]
fn a_conda_package_gets_its_build_for_this_cuda() {
    let world = World::new();
    world.publish_in_lab("booster 2.0 cpu_9", &[]);
    world.publish_in_lab("booster 2.0 cuda102_5", &["cudatoolkit 10.2.*"]);
    world.publish_in_lab("booster 2.0 cuda113_0", &["cudatoolkit 11.3.*", "__archspec 1 x86_64"]);
    let with = |start: &str| world.lock_anew(&format!("{start}\nchannels: [lab]\ndependencies: [booster]\n"));
    for start in ["template: torch112", "template: torch112\nroute: wheels", "cuda: '11.3'"] {
        assert_eq!(named(&with(start)["packages"], "booster")["build"], "cuda113_0", "{start}");
    }
    contains(with("cuda: '12.1'")["notes"].to_string(), &["booster is a CPU build"]);
}

#[test]
fn a_lock_is_for_the_oldest_processor_that_will_do_and_an_older_one_is_refused() {
    let world = World::new();
    world.publish_in_lab("_x86_64-microarch-level 3 0", &["__archspec 1 x86_64_v3"]);
    world.publish_in_lab("chemistry 1.0 0", &[]);
    world.publish_in_lab("chemistry 2.0 0", &["_x86_64-microarch-level >=3"]);
    let manifest = |asked: &str| format!("channels: [lab]\ndependencies: [{asked}]\n");
    assert_eq!(versions(&world.lock(&manifest("chemistry")), &["chemistry"]), "1.0");
    assert_eq!(versions(&world.lock(&manifest("chemistry=2")), &["chemistry"]), "2.0");
    contains(world.read("cuenv.lock"), &["__archspec=1=x86_64_v3"]);

    // No processor has this level.
    world.publish_in_lab("_x86_64-microarch-level 9 0", &[]);
    world.lock(&manifest("_x86_64-microarch-level=9"));
    contains(world.refused("sync", 1, "processor-too-old"), &["x86-64-v9"]);
}

#[test]
fn the_torch_index_serves_an_extension_for_this_cuda_also_when_it_is_needed_indirectly() {
    let world = World::new();
    world.publish(&format!("xformers 0.0.13 {LINUX}"), &[]);
    world.publish("diffusion 1.0", &["xformers"]);
    let manifest = |name: &str| format!("template: torch112\nroute: wheels\ndependencies: [{{pip: [{name}]}}]\n");
    world.write("cuenv.yaml", manifest("xformers"));
    contains(world.refused("lock", 1, "unsolvable"), &["PyPI's xformers is built for CUDA 10.2"]);

    let release = format!("xformers 0.0.13+cu113 {LINUX}");
    packages::wheel(&world.path("served/whl/cu113"), &release, &[], module("xformers", "0.0.13"));
    for name in ["xformers", "diffusion"] {
        assert_eq!(versions(&world.lock_anew(&manifest(name)), &["xformers"]), "0.0.13+cu113");
    }
}

#[test]
fn a_package_that_is_tied_to_another_torch_is_passed_over() {
    let world = World::new();
    for version in ["0.6.0", "0.8.0"] {
        world.publish(&format!("torchtext {version}"), &["torch"]);
    }
    let locked = world.lock("template: torch112\ndependencies: [{pip: [torchtext]}]\n");
    assert_eq!(versions(&locked, &["torchtext"]), "0.6.0");
}

#[test]
fn a_previous_lock_causes_no_conflict() {
    let world = World::new();
    world.publish_in_lab("science 1.0 0", &["numpy 1.20.*"]);
    let manifest = |pip: &str| format!("channels: [lab]\ndependencies: [science, {{pip: ['{pip}']}}]\n");
    world.lock(&manifest("gamma"));
    world.publish_in_lab("science 2.0 0", &["numpy >=2"]);
    assert_eq!(versions(&world.lock(&manifest("numpy>=2")), &["science", "numpy"]), "2.0 2.0.0");
}

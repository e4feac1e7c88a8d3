//! Projects, from `init` on.

use super::transcript::record;
use crate::world::World;

#[test]
fn a_project() {
    record("project", World::new, |seen, world| {
        seen.run(world, "init --template torch112");
        seen.show_file(world, "cuenv.yaml");
        seen.run(world, "init");
        seen.run(&world.at("newest").with("SIM_GPUS", "Quadro P5000:61"), "init");
        seen.run(world, "lock --check");
        seen.run(world, "check");
        seen.run(world, "lock");
        seen.run(world, "lock --check");
        seen.run(world, "sync");
        seen.run(world, "sync");
        seen.run(world, "plan --gpu a100");
        seen.run(world, "deny");
        seen.run(world, "allow");
        seen.run(world, "activate");
        world.write("cuenv.yaml", "template: torch112\ndependencies:\n  - alpha # why\n  - pip: [gamma]\n");
        seen.show_file(world, "cuenv.yaml");
        seen.run(world, "sync --locked");
        seen.run(world, "run --no-sync -- true");
        seen.run(world, "run -- true");
        seen.run(world, "add --pip 'gamma<2' --no-check");
        seen.show_file(world, "cuenv.yaml");
        seen.run(world, "update --route wheels --no-check");
        world.write("cuenv.yaml", "template: torch112\ngpus: [h100]\nroute: wheels\n");
        seen.show_file(world, "cuenv.yaml");
        seen.run(world, "lock");
        seen.run(world, "rollback");
        seen.show_file(world, "cuenv.yaml");
        world.write("cuenv.lock", "version: 7\n");
        seen.run(world, "sync");
    });
}

#[test]
fn projects_without_a_template() {
    record("no-template", World::new, |seen, world| {
        for (folder, contents) in [
            ("tagged", "dependencies: [python=3.7, {pip: [torch==1.12.1+cu113]}]\n"),
            ("unmatched", "cuda: '12.1'\ndependencies: [python=3.7, {pip: [torch==1.12.1]}]\n"),
            ("cpu", "channels: [pytorch]\ndependencies: [python=3.7, pytorch=1.12.1, cpuonly]\n"),
            ("dated", "as-of: 2019-12-01\ndependencies: [python=3.7, alpha, {pip: [gamma]}]\n"),
            ("compiler", "toolchain: true\ndependencies: [python=3.7]\n"),
            ("absent", "dependencies: [python=3.7, {pip: [-e ./absent]}]\n"),
            ("unknown", "dependencies: [python=3.7, {pip: [no-such-project]}]\n"),
            ("missing", "channels: [no-such-channel]\ndependencies: [python=3.7]\n"),
        ] {
            let user = world.at(folder);
            user.write("cuenv.yaml", contents);
            seen.show_file(&user, "cuenv.yaml");
            seen.run(&user, "lock");
        }
    });
}

#[test]
fn reviving() {
    record("revive", World::new, |seen, world| {
        for (folder, contents) in [
            (
                "conda",
                "name: paper\nchannels: [defaults, pytorch, gone]\ndependencies:\n- python=3.7\n- pytorch=1.12.1\n- cudatoolkit=11.3\n- alpha=1.0.3=py37_5\n- vc=14\n- pip:\n  - gamma==2.0.0\n  - delta\n",
            ),
            (
                "pip",
                "--extra-index-url https://pytorch.test/whl/cu113\ntorch==1.12.1+cu113\nnumpy==1.21.6\npywin32==1\n",
            ),
            (
                "readme",
                "conda install pytorch==1.12.1 cudatoolkit=11.3 -c pytorch && cd x\npip install no-such-project\n",
            ),
        ] {
            let user = world.at(folder);
            user.write("given", contents);
            seen.show_file(&user, "given");
            seen.run(&user, "init --from given");
            seen.show_file(&user, "cuenv.yaml");
        }
        seen.run(world, "create paper --file conda/given --no-check");
    });
}

//! The life of named environments.

use super::transcript::record;
use crate::{
    lab,
    support::{server::Fault, write},
    world::World,
};

#[test]
fn creating() {
    record("create", World::new, |seen, world| {
        seen.run(world, "create t --template torch112 --dry-run");
        seen.run(world, "create t --template torch112");
        seen.run(world, "create t --template torch112");
        let without_channels = world.with("CONDA_ALLOWLIST_CHANNELS", "conda-forge");
        seen.run(&without_channels, "create w --template torch112 --pip gamma --no-check");
        seen.run(&without_channels, "create x --template torch112 --route channels");
        let conda_forge_only = without_channels.with("CUENV_TORCH_INDEX", "off");
        seen.run(&conda_forge_only, "create c --template torch-1.11-cu113");
        seen.run(&conda_forge_only, "create torch112");
        seen.run(world, "create x no-such-package --template torch112");
        seen.run(world, "create x alpha=7 --template torch112");
        seen.run(world, "create x alpha=1 beta --template torch112");
        seen.run(world, "create x --pip wants-new-torch --template torch112");
        seen.run(world, "create x --pip unbuildable --template torch112");
        seen.run(world, "create broken spoiler --template torch112");
        seen.run(&world.with("SIM_GPUS", "NVIDIA GeForce RTX 3090:86"), "create torch-1.12-cu102");
        seen.run(world, "info w");
        seen.run(world, "info t -v");
        seen.run(world, "run -n t -- python -c 'print(1)'");
        seen.run(world, "run -n t -n w -- python -c 'raise SystemExit(4)'");
        seen.run(world, "run -n t -- no-such-program");
        seen.run(&world.with("SHELL", "/bin/true"), "shell t");
        seen.run(world, "export w --format requirements.txt");
        seen.run(world, "kernel add w");
        seen.run(world, "kernel remove w");
        seen.run(world, "remove broken");
    });
}

#[test]
fn changing() {
    record("change", World::with_torch, |seen, world| {
        seen.run(world, "add -n t alpha=1");
        seen.run(world, "add -n t alpha");
        seen.run(world, "add -n t --no-check -- pip install --no-deps delta");
        seen.run(world, "add -n t spoiler");
        seen.run(world, "add -n t -- pip uninstall delta");
        seen.run(world, "add -n t scripted --no-check");
        seen.run(world, "drop -n t alhpa");
        seen.run(world, "drop -n t scripted --no-check");
        seen.run(world, "update -n t gama");
        seen.run(world, "update -n t gamma --no-check");
        seen.remark("pip installs tk by hand");
        world.cuenv("run -n t -- python -m pip install tk").exits(0);
        seen.run(world, "info t");
        seen.run(world, "drop -n t delta --no-check");
        seen.run(world, "add -n t python=3.6 --no-check");
        seen.run(world, "sync -n t --adopt --no-check");
        seen.run(world, "rollback t");
        seen.run(world, "rollback t --to 2");
        seen.run(world, "rollback t --to 99");
        seen.run(world, "history t");
    });
}

#[test]
fn storage() {
    record("storage", World::lab, |seen, world| {
        world.write("e.yml", lab::spec("p0 p1"));
        world.server.fail("p1-1.0", Fault::Corrupt, 9);
        seen.run(world, "create e --file e.yml --no-check");
        world.server.heal();
        seen.run(world, "create e --file e.yml --no-check --offline");
        seen.run(world, "create e --file e.yml --no-check");
        for name in ["p2", "p3"] {
            world.cuenv(&format!("add -n e {name} --no-check")).exits(0);
        }
        world.cuenv("drop -n e p3 --no-check").exits(0);
        seen.run(world, "list");
        for format in ["environment.yml", "explicit"] {
            seen.run(world, &format!("export e --format {format}"));
        }
        seen.run(world, "export e --format explicit --platform win-64");
        seen.run(world, "pack e -o e.yml");
        seen.run(world, "pack e -o e.pack");
        seen.run(world, "unpack e.pack copy --no-check");
        seen.run(world, "unpack e.yml");
        seen.remark("a file is edited");
        write(world.prefix("e").join("share/p0/1"), "edited");
        seen.run(world, "repair e --no-check");
        seen.run(world, "gc");
        seen.run(world, "gc --yes");
        seen.remark("a purge takes the files");
        std::fs::remove_dir_all(world.prefix("e").join("share")).unwrap();
        seen.run(world, "run -n e -- true");
        seen.run(world, "check e");
        seen.run(world, "list");
        seen.run(world, "remove e");
    });
}

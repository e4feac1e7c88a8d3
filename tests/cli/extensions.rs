//! Extensions: makers' wheels, the cache of built ones, and a system toolkit standing in.

use cuenv::util::{files as disk, paths};

use crate::{
    packages::{self, distribution, module},
    support::{native, read, sandbox::*, script, write},
    world::World,
};

fn publish(world: &World, place: &str, release: &str) {
    let staging = world.path("staging");
    let mut words = release.split(' ');
    let module_name = words.next().unwrap().replace('-', "_");
    let version = words.next().unwrap();
    packages::wheel(&staging, release, &[], module(&module_name, version));
    for (path, bytes) in packages::files_in(&staging).into_iter().filter(|(path, _)| path.ends_with(".whl")) {
        write(world.path("served/makers").join(place).join(paths::file_name(path.as_ref())), bytes);
    }
    disk::remove(&staging).unwrap();
}

#[test]
fn a_makers_wheel_for_this_torch_is_taken_and_its_hash_locked() {
    let world = World::new();
    let mut page = String::new();
    for release in ["2.0.9+pt112cu113 cp37-cp37m", "2.1.0+pt112cu113 cp37-cp37m", "2.1.1+pt112cu113 cp38-cp38"] {
        publish(&world, "pyg/torch-1.12.0+cu113", &format!("torch-scatter {release}-linux_x86_64"));
        page += &format!(
            "<a href='torch-1.12.0%2Bcu113/torch_scatter-{}-linux_x86_64.whl'></a>",
            release.replace('+', "%2B").replace(' ', "-")
        );
    }
    write(world.path("served/makers/pyg/torch-1.12.0+cu113.html"), page);
    packages::sdist(&world.path("served/simple"), "flash-attn", "raise SystemExit('it must not be compiled')");
    for abi in ["TRUE", "FALSE"] {
        publish(
            &world,
            "flash-attention/v1.0",
            &format!("flash-attn 1.0+cu11torch1.12cxx11abi{abi} cp37-cp37m-linux_x86_64"),
        );
    }
    world.write("cuenv.yaml", "template: torch112\ndependencies:\n  - pip: [torch-scatter, flash-attn]\n");
    let user = world.with("CUENV_PREBUILT_INDEX", format!("{}/makers", world.server.url));
    is_healthy(&user.json("sync", 0));
    assert_eq!(world.python("", "import torch_scatter; print(torch_scatter.__version__)"), "2.1.0+pt112cu113");
    assert_eq!(text(&named(&world.json("info", 0)["packages"], "torch-scatter")["sha256"]).len(), 64);
    assert!(!world.read("cuenv.lock").contains("127.0.0.1"));
    assert_eq!(world.python("", "import flash_attn; print(flash_attn.__version__)"), "1.0+cu11torch1.12cxx11abiFALSE");
    world.write("cuenv.yaml", "template: torch-1.12-cu102\ndependencies:\n  - pip: [flash-attn]\n");
    contains(user.refused("lock", 1, "build-failed"), &["must not be compiled"]);
}

#[test]
fn a_makers_wheel_is_found_under_its_own_tag_for_an_indirect_requirement() {
    let world = World::new();
    packages::sdist(&world.path("served/simple"), "flash-attn", "raise SystemExit('it must not be compiled')");
    world.publish("attentive 1.0", &["flash-attn"]);
    publish(&world, "flash-attention/v1.0", "flash-attn 1.0+cu118torch1.12cxx11abiFALSE cp37-cp37m-linux_x86_64");
    world.write("cuenv.yaml", "template: torch112\ndependencies:\n  - pip: [attentive]\n");
    let locked = world.with("CUENV_PREBUILT_INDEX", format!("{}/makers", world.server.url)).json("lock", 0);
    assert_eq!(versions(&locked["platforms"]["linux-64"], &["flash-attn"]), "1.0+cu118torch1.12cxx11abifalse");
}

#[test]
fn a_built_wheel_is_reused_under_the_same_torch_and_no_other() {
    let world = World::new();
    let log = world.path("builds");
    let setup = format!(
        "import torch; open('{}', 'a').write('%s with %s jobs\\n' % (torch.version.cuda, os.environ.get('MAX_JOBS')))",
        log.display()
    );
    for (folder, template) in [("a", "torch112"), ("b", "torch112"), ("c", "torch-1.12-cu102")] {
        for (path, contents) in packages::source_tree("mine", &setup) {
            world.write(&format!("{folder}/lib/{path}"), contents);
        }
        world
            .write(&format!("{folder}/cuenv.yaml"), format!("template: {template}\ndependencies:\n  - pip: [./lib]\n"));
        let said = world.at(folder).cuenv("sync --no-check").exits(0).stderr;
        assert_eq!(said.contains("Reusing the wheel of mine"), folder == "b", "{said}");
        assert_eq!(world.at(folder).python("", "import mine; print(mine.VALUE)"), "1");
    }
    let builds = read(log);
    let jobs = cuenv::prefix::compilers::toolchain::jobs();
    for cuda in ["11.3", "10.2"] {
        assert!(
            builds.contains(&format!("{cuda} with {jobs} jobs")) || builds.contains(&format!("{cuda} with 1 jobs")),
            "{builds}"
        );
    }
}

#[test]
fn a_build_is_told_the_gpus_and_stops_before_cuda_code_that_it_cannot_compile() {
    let world = World::new();
    let setup = "import torch; open('mine.py', 'w').write('TOLD = %r' % [os.getenv('FORCE_CUDA'), os.getenv('TORCH_CUDA_ARCH_LIST')])";
    world.write_tree("mine", setup);
    world.write("cuenv.yaml", "template: torch112\ngpus: [a100]\ndependencies:\n  - pip: [./mine]\n");
    world.cuenv("sync").exits(0);
    assert_eq!(world.python("", "import mine; print(mine.TOLD)"), "['1', '8.0']");

    let as_torch_does =
        "import torch\nif os.getenv('FORCE_CUDA') == '1': raise OSError('CUDA_HOME environment variable is not set')";
    let mut tree = packages::source_tree("kernels", as_torch_does);
    tree.insert("csrc/kernel.cu".into(), Vec::new());
    packages::sdist_of(&world.path("served/simple"), "kernels", tree);
    contains(
        world.refused("add --pip kernels", 1, "build-failed"),
        &["kernels has CUDA code", "cuenv add --toolchain"],
    );
    world.with("FORCE_CUDA", "0").cuenv("add --pip kernels").exits(0);
}

#[test]
fn an_editable_that_was_compiled_for_another_torch_is_rebuilt_by_sync() {
    let world = World::new();
    let setup = "import torch; open('built.so', 'w').write(torch.version.cuda)";
    for (path, contents) in packages::source_tree("mine", setup) {
        world.write(&format!("lib/{path}"), contents);
    }
    for template in ["torch112", "torch-1.12-cu102"] {
        world.write("cuenv.yaml", format!("template: {template}\ndependencies:\n  - pip: [-e ./lib]\n"));
        world.cuenv("sync").exits(0);
    }
    world.cuenv("rollback").exits(0);
    assert_eq!(first(&world.json("check", 3), "editable-stale")["fix"], "cuenv sync");
    is_healthy(&world.json("sync", 0));
    assert_eq!(world.read("lib/built.so"), "11.3");
}

#[test]
fn with_no_nvcc_in_the_channels_the_systems_is_used_or_asked_for() {
    let world = World::new();
    world.write("cuenv.yaml", "template: torch112\ntoolchain: true\ngpus: [t4, rtx3090]\n");
    contains(world.refused("sync", 1, "toolchain-missing"), &["CUDA Toolkit 11.3", "CUDA_HOME"]);

    let nvcc = |release: &str, architectures: &[u8]| {
        let home = world.path(&format!("host/opt/cuda-{release}"));
        let source = format!("{} int main(void) {{ return 0; }}", native::fatbin(architectures, None));
        write(home.join("probe.c"), source);
        script(
            home.join("bin/nvcc"),
            &format!(
                "#!/bin/sh\n[ $1 = --version ] && exec echo 'release {release},'\nexec cc {}/probe.c -o probe\n",
                home.display()
            ),
        )
    };
    nvcc("12.4", &[]);
    let matching = nvcc("11.4", &[75, 86]);
    let report = world.json("sync", 0);
    assert_eq!(ladder(&report), "pppnnnnp");
    contains(report["findings"].to_string(), &["outside the lock"]);
    let printed = world
        .with("TORCH_CUDA_ARCH_LIST", "5.0")
        .cuenv("run -- sh -c 'echo $CUDA_HOME/bin/nvcc $TORCH_CUDA_ARCH_LIST $CUDAARCHS $TORCH_EXTENSIONS_DIR'")
        .stdout;
    contains(
        printed,
        &[&format!(
            "{} 7.5;8.6 75-real;86-real {}",
            matching.display(),
            world.prefix(".").with_file_name("extensions").display()
        )],
    );
    contains(rung(&world.with("SIM_GPUS", "T4:75").json("check", 0), "toolchain").to_string(), &["it ran on the GPU"]);
    contains(world.with("SIM_GPUS", "RTX 4090:89").json("check", 0)["findings"].to_string(), &["nvcc-arch-unknown"]);
    contains(rung(&world.with("SIM_GPUS", "V100:70").json("check", 0), "toolchain").to_string(), &["it was not run"]);
    nvcc("11.4", &[75]);
    contains(
        text(&first(&world.json("check", 3), "compile-failed")["message"]),
        &["asked for sm_75 sm_86 and gave sm_75"],
    );
    first(
        &world.with("CUDA_HOME", "/nowhere").json(&format!("which --prefix {}", world.prefix(".").display()), 0),
        "cuda-home-elsewhere",
    );
}

#[test]
fn an_extension_for_another_cuda_or_gpu_is_named() {
    let world = World::with_torch();
    let lib = world.site("t").join("torch/lib");
    let install = |needs: &[&str]| {
        let built =
            native::library(&lib.join("ops.so"), &native::fatbin(&[75], None), &[&["-ltorch_cuda"], needs].concat());
        let contents =
            distribution("ops", "1.0", &[], None, [("ops/_C.so".into(), std::fs::read(built).unwrap())].into());
        for (path, bytes) in contents {
            write(world.site("t").join(path), bytes);
        }
    };
    install(&[]);
    contains(world.with("SIM_GPUS", "T4:75").json("check t", 0)["checks"][2].to_string(), &["1 extension loaded"]);
    first(&world.with("SIM_GPUS", "RTX 3090:86").json("check t", 3), "extension-gpu-mismatch");
    let runtime = native::library(&lib.join("libcudart.so.9"), "", &[]);
    install(&["-l:libcudart.so.9"]);
    disk::remove(&runtime).unwrap();
    contains(first(&world.json("check t", 3), "extension-load-failed").to_string(), &["libcudart.so.9"]);
}

#[test]
fn a_build_tool_that_itself_needs_the_environment_is_an_error() {
    let world = World::new();
    packages::sdist(&world.path("served/simple"), "packaging", "import torch");
    world.write("cuenv.yaml", "template: torch112\ndependencies:\n  - pip: [extension]\n");
    contains(world.refused("lock", 1, "build-needs-torch"), &["packaging"]);
}

#[test]
fn a_wheel_on_pypi_that_is_empty_or_for_another_cuda_is_refused() {
    let world = World::new();
    for (release, reason) in [("mslk 0.0.0", "empty package"), ("torchcodec 0.14.0", "built for CUDA 13")] {
        world.publish(&format!("{release} {}", crate::world::LINUX), &[]);
        let pin = release.replace(' ', "==");
        world.write("cuenv.yaml", format!("template: torch112\nroute: wheels\ndependencies: [{{pip: [{pin}]}}]\n"));
        contains(world.refused("lock", 1, "unsolvable"), &[reason]);
    }
}

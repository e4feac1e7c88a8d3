//! Commands that answer from the catalogue alone, and mistakes on the command line.

use super::transcript::record;
use crate::world::World;

fn first_lines(text: &str) -> String {
    text.split_inclusive('\n').take(6).collect()
}

#[test]
fn templates_and_codes() {
    record("templates", World::new, |seen, world| {
        for line in [
            "templates --framework torch --cuda 11 --gpu h100",
            "templates --framework tf --cuda 10",
            "templates torch14",
            "templates torch-2.5-cu124 --yaml",
            "templates tf210",
            "templates cuda-12.4",
            "templates troch14",
            "templates --framework caffe",
            "templates --gpu 'rtx 3091'",
            "explain gpu-too-new",
            "explain gpu-to-new",
        ] {
            seen.run(world, line);
        }
        world.write("mine.yaml", "name: mine\ncuda: eleven\npython: '3.7'\nroutes: [{route: wheels}]\n");
        seen.run(world, "templates mine.yaml");
        world.write("mine.yaml", "name: mine\ncuda: '11.3'\npython: '3.7'\nroutes: [{route: wheels, colour: red}]\n");
        seen.run(world, "templates mine.yaml");
        if !seen.is_json() {
            for line in ["explain --all", "completions bash", "hook bash", "hook fish"] {
                seen.run_showing(world, line, first_lines);
            }
        }
    });
}

#[test]
fn plans() {
    record("plan", World::new, |seen, world| {
        for line in [
            "plan torch14",
            "plan torch14 --gpu 'RTX 3090'",
            "plan torch112 --gpu rtx3090 --driver 461.33",
            "plan torch112 --gpu 'RTX 4090'",
            "plan torch112 --gpu h100",
            "plan torch112 --gpu h100 --driver 460.32",
            "plan torch --gpu 'Quadro P5000'",
            "plan torch112 --gpu sm_75 --driver 441.22 --platform win-64",
            "plan cuda-10.1 --gpu a100",
            "plan torch14 --route conda-forge",
            "plan torch14 --driver new",
            "plan",
        ] {
            seen.run(world, line);
        }
        for (file, contents) in [
            (
                "environment.yml",
                "channels: [defaults, pytorch]\ndependencies: [python=3.8, pytorch=1.8.1, cudatoolkit=11.1]\n",
            ),
            ("unmatched.yml", "dependencies: [pytorch=1.8.1, cudatoolkit=11.6]\n"),
            ("cpu.txt", "torch==1.12.1+cpu\n"),
            ("nightly.txt", "torch==1.13.0.dev20220801+cu113\n"),
            ("jax.txt", "jax[cuda12]==0.4.30\n"),
            (
                "pyproject.toml",
                "[project]\nname = 'p'\nrequires-python = '>=3.9'\ndependencies = ['torch>=2.1,<2.3']\n",
            ),
            ("broken.toml", "[project]\nname = \n"),
            ("broken.txt", "six\nnumpy=>1\n"),
            ("empty.txt", "# nothing\n"),
        ] {
            world.write(file, contents);
            seen.run(world, &format!("plan --file {file} --gpu a100"));
        }
        seen.run(world, "plan --file absent.yml");
    });
}

#[test]
fn mistakes() {
    record("mistakes", World::new, |seen, world| {
        for line in [
            "craete x",
            "create",
            "create a/b --template torch14",
            "create x",
            "create x 'numpy=>1=' --template torch14",
            "create x --pip 'a=1' --template torch14",
            "list",
            "info",
            "info nothing",
            "remove",
            "run -n nothing -- true",
            "lock",
            "sync",
            "allow",
            "unpack absent.pack",
            "doctor --prefix .",
            "doctor --python absent",
            "deactivate",
        ] {
            seen.run(world, line);
        }
        seen.run(&world.with("CUENV_TORCH_INDEX", "ftp://h.test"), "plan torch14");
        seen.run(&world.with("CUENV_CHECK_TIMEOUT", "soon"), "plan torch14");
        for contents in [
            "name: x\ndependancies: [a]\n",
            "format: 2\n",
            "dependencies:\n  - pip:\n    - a=1\n",
            "dependencies: [a\n",
            "<<<<<<< HEAD\nname: x\n",
            "gpus: [rtx3091]\n",
            "template: torch112\ncuda: '10.2'\n",
            "template: troch14\n",
            "dependencies:\n  - pip: [-r absent.txt]\n",
        ] {
            world.write("cuenv.yaml", contents);
            seen.show_file(world, "cuenv.yaml");
            seen.run(world, "lock");
        }
    });
}

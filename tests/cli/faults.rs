//! The fault harness: kills and a full disk at seeded points, and eight commands at once.
//!
//! `CUENV_TEST_SEED` picks other points, and `CUENV_TEST_POINTS` more of them for each command.

use std::process::Command;

use cuenv::util::{files, paths};

use crate::{
    lab::{installed, spec},
    support::{read, sandbox::*, setting},
    world::World,
};

struct Case {
    /// `cuenv.yaml` lists `p0 p1`, and `=PACKAGES` in place of a command rewrites it.
    setup: &'static [&'static str],
    command: &'static str,
    environment: &'static str,
    /// The installed packages before the command.
    old: &'static str,
    /// The installed packages after it.
    new: &'static str,
}

const CASES: [Case; 6] = [
    Case { setup: &[], command: "create e --file cuenv.yaml --no-check", environment: "e", old: "", new: "p0 p1" },
    Case {
        setup: &["sync --no-check", "=p1 p2"],
        command: "sync --no-check",
        environment: "work",
        old: "p0 p1",
        new: "p1 p2",
    },
    Case {
        setup: &["sync --no-check", "drop p0 --no-check"],
        command: "add p2 --no-check",
        environment: "work",
        old: "p1",
        new: "p1 p2",
    },
    Case {
        setup: &["sync --no-check", "add p2 --no-check"],
        command: "rollback --to 1",
        environment: "work",
        old: "p0 p1 p2",
        new: "p0 p1",
    },
    Case {
        setup: &["sync --no-check", "add p2 --no-check"],
        command: "remove .",
        environment: "work",
        old: "p0 p1 p2",
        new: "",
    },
    Case {
        setup: &["sync --no-check", "drop p0 --no-check"],
        command: "gc --all --yes",
        environment: "work",
        old: "p1",
        new: "p1",
    },
];

fn copy_state(world: &World, from: &str, to: &str) {
    for folder in ["home", "work", "user"] {
        let source = world.path(from).join(folder);
        let destination = world.path(to).join(folder);
        files::remove(&destination).unwrap();
        std::fs::create_dir_all(&source).unwrap();
        std::fs::create_dir_all(&destination).unwrap();
        assert!(Command::new("cp").arg("-aT").args([source, destination]).status().unwrap().success());
    }
}

fn project_files(world: &World) -> [String; 2] {
    ["cuenv.yaml", "cuenv.lock"].map(|name| std::fs::read_to_string(world.directory.join(name)).unwrap_or_default())
}

/// Strikes each case's command at `points` of its changes to the disk. Returns how many runs it stopped.
fn strike(fault: &str, points: u64) -> usize {
    let mut random = fastrand::Rng::with_seed(setting("CUENV_TEST_SEED", 10));
    let mut stopped = 0;
    for case in &CASES {
        let world = World::lab();
        world.write("cuenv.yaml", spec("p0 p1"));
        for step in case.setup {
            if let Some(packages) = step.strip_prefix('=') {
                world.write("cuenv.yaml", spec(packages));
            } else {
                world.cuenv(step).exits(0);
            }
        }
        copy_state(&world, ".", "before");
        let old_files = project_files(&world);
        world.with_fault("FAULT_COUNT", world.path("count").display()).cuenv(case.command).exits(0);
        let new_files = project_files(&world);
        let mut all_points: Vec<_> = (1..=read(world.path("count")).parse::<u32>().unwrap()).collect();
        random.shuffle(&mut all_points);
        for point in all_points.into_iter().cycle().take(setting("CUENV_TEST_POINTS", points) as usize) {
            copy_state(&world, "before", ".");
            let ran = world.with_fault(fault, point).cuenv(&format!("--json {}", case.command));
            println!("{} with {fault}={point}: {ran:?}", case.command);
            // A run that was killed has the status -1.
            assert!(ran.status <= 0 || ran.stdout.contains("disk-full"));
            stopped += usize::from(ran.status != 0);

            let found = installed(&world, case.environment);
            assert!(found == case.new || (found == case.old && ran.status != 0), "{found}");
            for (index, contents) in project_files(&world).iter().enumerate() {
                assert!(*contents == old_files[index] || *contents == new_files[index], "{contents}");
            }
            // With the old environment, the project is the old one too.
            assert!(found == case.new || project_files(&world) == old_files);

            let again = world.cuenv(case.command);
            assert!(
                again.status == 0
                    || (found == case.new
                        && ["exists already", "has no environment"].iter().any(|said| again.stderr.contains(said))),
                "{again:?}"
            );
            assert_eq!(installed(&world, case.environment), case.new);
            assert_eq!(project_files(&world), new_files);
            assert!(
                files::entries(&world.directory)
                    .unwrap()
                    .iter()
                    .all(|path| paths::file_name(path).starts_with("cuenv."))
            );
            // The cache must be sound too, and a removed environment's name free.
            world.write("cuenv.yaml", spec("p0 p1 p2"));
            world.cuenv("sync --no-check").exits(0);
            assert_eq!(installed(&world, "work"), "p0 p1 p2");
        }
    }
    stopped
}

#[test]
fn a_kill_at_any_point_leaves_the_old_or_the_new_and_the_next_command_succeeds() {
    let stopped = strike("FAULT_KILL", 36);
    assert!(stopped >= 200, "{stopped}");
}

#[test]
fn so_does_a_disk_that_fills_at_any_point() {
    let stopped = strike("FAULT_FULL", 10);
    assert!(stopped >= 25, "{stopped}");
}

/// Runs these commands side by side, expects each to succeed, and gives their joined stderr.
fn at_once(user: &Sandbox, lines: impl Iterator<Item = String>) -> String {
    let children: Vec<_> = lines.map(|line| user.cuenv_command(&line).spawn().unwrap()).collect();
    let mut said = String::new();
    for child in children {
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
        said.push_str(&String::from_utf8_lossy(&output.stderr));
    }
    said
}

#[test]
fn eight_commands_share_one_cache_and_one_environment_with_or_without_locks() {
    for fault in ["FAULT_NONE", "FAULT_NO_LOCKS"] {
        let world = World::lab();
        let user = world.with_fault(fault, 1);
        world.write("cuenv.yaml", spec("p0 p1"));
        let creating = (0..7).map(|index| format!("create e{index} --file cuenv.yaml --no-check"));
        at_once(&user, creating.chain(["gc --all --yes".into()]));
        for index in 0..7 {
            assert_eq!(installed(&world, &format!("e{index}")), "p0 p1");
        }
        let fetched =
            world.server.requests().iter().filter(|request| request.starts_with("GET /lab/linux-64/p0-")).count();
        assert_eq!(fetched, 1);

        let said = at_once(&user, (2..10).map(|index| format!("add p{index} --no-check")));
        assert!(cuenv::regex!("Waiting for process [0-9]+ on .*, which is changing work").is_match(&said), "{said}");
        assert_eq!(installed(&world, "work"), "p0 p1 p2 p3 p4 p5 p6 p7 p8 p9");
        world.cuenv("lock --check").exits(0);

        // A holder that is killed blocks no one.
        user.with("FAULT_KILL", "12").cuenv("drop p9 --no-check").exits(-1);
        user.cuenv("drop p9 --no-check").exits(0);
    }
}

#[test]
fn pypi_packages_install_where_there_are_no_locks() {
    let world = World::new();
    let lockless = world.without("CUENV_CACHE_DIR").with_fault("FAULT_NO_LOCKS", 1);
    is_healthy(&lockless.json("create t --template torch112 --pip gamma --pip plain", 0));
}

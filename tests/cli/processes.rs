//! A killed command's children, jobs in other containers, and commands on other hosts.

use std::io::BufRead;

use crate::{
    lab::{installed, spec},
    support::{read, skip, wait_until},
    world::World,
};

#[test]
fn a_build_dies_with_its_command_and_its_generation_is_never_used_again() {
    let world = World::with_python(&[]);
    let id_file = world.path("id");
    // In a process group of its own, as under ninja.
    let setup = format!(
        "import os, time\nif 'CUENV_PREFIX' in os.environ:\n os.setpgid(0, 0)\n \
        open('{0}.new', 'w').write(str(os.getpid())); os.rename('{0}.new', '{0}'); time.sleep(600)",
        id_file.display()
    );
    world.write_tree("slow", &setup);
    let mut adding = world.cuenv_command("add --pip ./slow").spawn().unwrap();
    wait_until(|| id_file.exists());
    adding.kill().unwrap();
    adding.wait().unwrap();
    let state = format!("/proc/{}/stat", read(id_file));
    wait_until(|| std::fs::read_to_string(&state).map_or(true, |state| state.contains(") Z ")));
    assert_eq!(world.json("add --pip tk --no-check", 0)["generation"], 3);
}

#[test]
fn a_job_keeps_its_files_across_containers_either_way() {
    let world = World::lab();
    const UNSHARE: &str = "--pid --fork --mount-proc";
    if world.exec("unshare", &format!("{UNSHARE} true")).status != 0 {
        return skip("this user cannot make a PID namespace");
    }
    let mut container = world.sandbox.clone();
    container.program.splice(..0, format!("unshare {UNSHARE}").split(' ').map(String::from));
    world.write("cuenv.yaml", spec("p0"));
    world.cuenv("sync --no-check").exits(0);
    for (job_side, change_side) in [(&world.sandbox, &container), (&container, &container)] {
        let prefix = world.prefix(".");
        let mut job = job_side.cuenv_command("run -- sh -c 'echo; read line'").spawn().unwrap();
        std::io::BufReader::new(job.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        for line in ["add p1 --no-check", "drop p1 --no-check", "gc --all --yes"] {
            change_side.cuenv(line).exits(0);
        }
        assert_eq!(read(prefix.join("share/p0/0")), "p0 0");
        drop(job.stdin.take());
        job.wait().unwrap();
    }
}

#[test]
fn hosts_exclude_each_other_where_locks_hold_on_each_alone() {
    let world = World::lab();
    world.write("cuenv.yaml", spec("p0"));
    let add = |index| {
        world.with_fault("FAULT_HOST", format!("node{index}")).cuenv_command(&format!("add p{index} --no-check"))
    };
    let children: Vec<_> = (1..7).map(|index| add(index).spawn().unwrap()).collect();
    for output in children.into_iter().map(|child| child.wait_with_output().unwrap()) {
        assert!(output.status.success(), "{output:?}");
    }
    assert_eq!(installed(&world, "work"), "p0 p1 p2 p3 p4 p5 p6");
}

//! A real Slurm with four nodes on this machine, whose simulated drivers differ. It needs root, so it runs with `--ignored`.

use serde_json::json;

use crate::{
    support::{cluster::Cluster, native, repository, sandbox::*},
    world::World,
};

/// Slurm has a node's tasks take over what this prints.
const TASK_PROLOG: &str = r#"#!/bin/sh
echo 'export SIM_GPUS=A100:80,A100:80'
case $SLURMD_NODENAME in
    n2) [ -z "$OLDER" ] || echo "export SIM_GPUS=$OLDER" ;;
    n3) echo 'export SIM_CUDA=10020'; echo 'export SIM_RELEASE=440.33' ;;
    n4) [ -z "$DIES" ] || echo "export LD_PRELOAD=$DIES" ;;
esac
"#;

#[test]
#[ignore = "needs root and Debian's Slurm"]
fn each_node_is_checked_and_a_job_runs_from_a_pack() {
    let world = World::with_torch();
    let Some(cluster) = Cluster::start(&world, TASK_PROLOG) else { return };
    let user = &cluster.user;
    let report = user.json("check t --slurm -- --nodes=4", 3);
    assert_eq!(report["odd"], json!(["n3"]));
    assert_eq!(report["groups"][0]["nodes"], json!(["n1", "n2", "n4"]));
    assert_eq!(ladder(&report["nodes"]["n1"]), "ppppppp");
    first(&report["nodes"]["n3"], "driver-too-old");
    let table = user.exec("salloc", "--nodes=4 cuenv check t --slurm").exits(3).stdout;
    println!("{table}");
    contains(table, &["n1,n2,n4", "2 x A100", "440.33", "FAIL: driver (driver-too-old)", "--exclude=n3"]);
    // From inside an interactive step, which holds the processors already.
    let nested = user
        .exec("srun", "--nodes=2 --nodelist=n1,n2 sh -c '[ $SLURM_PROCID != 0 ] || timeout 100 cuenv check t --slurm'");
    contains(nested.exits(0).stdout, &["All 2 nodes are alike"]);
    let dying = native::library(
        &world.path("dies.so"),
        "void _exit(int); __attribute__((constructor)) void start(void) { _exit(9); }",
        &[],
    );
    let report = user.with("DIES", dying).json("check t --slurm -- --nodelist=n1,n2,n4", 3);
    assert_eq!(report["odd"], json!(["n4"]));
    assert_eq!(report["nodes"]["n4"]["error"]["code"], "no-answer");
    user.refused("check t --slurm -- --nodes=9 --immediate", 1, "slurm-failed");

    let variants = "variants: {new: {gpus: [a100]}, old: {gpus: [p100]}}";
    world.write("mixed/cuenv.yaml", format!("dependencies: [python=3.7]\n{variants}\n"));
    let in_project = user.at("mixed").with("OLDER", "P100:60");
    in_project.cuenv("sync --no-check --variant old").exits(0);
    assert_eq!(in_project.json("check --slurm -- --nodelist=n2", 0)["nodes"]["n2"]["variant"], "old");
    in_project.cuenv("sync --no-check --variant new").exits(0);
    let nodes = &in_project.json("check --slurm -- --nodelist=n1,n2", 0)["nodes"];
    assert_eq!([&nodes["n1"]["variant"], &nodes["n2"]["variant"]], ["new", "old"]);
    let activated =
        "eval \"$(cuenv hook bash)\"\ncuenv activate --variant old\ncuenv check --slurm --json -- --nodelist=n1\n";
    contains(in_project.feeding(activated).exec("bash", "").stdout, &[r#""variant": "old""#]);

    // What `module load cuda` does: another cuDNN, ahead of everything.
    native::cuda_library(&world.path("module/lib64"), "cudnn", [8, 0, 5]);
    world.cuenv("pack t -o t.pack").exits(0);
    world.server.requests();
    let job = format!(
        "--wait --nodelist=n1,n2 --output=job.log {} t.pack python -c 'import torch; print(\"cudnn\", torch.backends.cudnn.version())'",
        repository().join("docs/job.sbatch").display()
    );
    let ran = user
        .searching(&world.path("module/lib64"))
        .with("CUDA_HOME", world.path("module"))
        .with("SLURM_TMPDIR", world.path("local"))
        .exec("sbatch", &job);
    let log = world.read("job.log");
    assert_eq!((ran.status, log.matches("cudnn 8302").count()), (0, 2), "{log}");
    contains(log, &["All 2 nodes are alike"]);
    assert!(world.server.requests().is_empty());
    assert!(cuenv::util::files::entries(&world.path("local")).unwrap().is_empty());
}

//! A real Slurm with four nodes on this machine, whose simulated drivers differ. It needs root, so it runs with `--ignored`.

use std::{
    process::{Child, Stdio},
    time::Duration,
};

use serde_json::json;

use crate::{
    support::{native, read, repository, sandbox::*, script, tool, write},
    world::World,
};

/// Slurm has a node's tasks take over what this prints.
const NODES: &str = r#"#!/bin/sh
echo 'export SIM_GPUS=A100:80,A100:80'
case $SLURMD_NODENAME in
    n3) echo 'export SIM_CUDA=10020'; echo 'export SIM_RELEASE=440.33' ;;
    n4) [ -z "$DIES" ] || echo "export LD_PRELOAD=$DIES" ;;
esac
"#;

struct Cluster {
    user: Sandbox,
    daemons: Vec<Child>,
    _folder: tempfile::TempDir,
}

impl Cluster {
    fn start(world: &World) -> Option<Self> {
        let controller = tool("slurmctld")?;
        let daemon = tool("slurmd")?;
        // Short, since sockets are made in it.
        let folder = tempfile::tempdir().unwrap();
        let listeners: Vec<_> = (0..5).map(|_| std::net::TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();
        let at = folder.path().display();
        let prolog = script(folder.path().join("prolog"), NODES);
        let host = cuenv::util::os::host_name();
        let nodes: String = (1..5)
            .map(|node| {
                format!("NodeName=n{node} NodeHostname=localhost NodeAddr=127.0.0.1 Port={} CPUs=1\n", ports[node])
            })
            .collect();
        let settings = format!(
            "ClusterName=test\nSlurmctldHost={}(127.0.0.1)\nSlurmctldPort={}\nSlurmUser=root\nAuthType=auth/munge\nAuthInfo=socket={at}/munge\n\
             CommunicationParameters=NoInAddrAny,NoCtldInAddrAny\nStateSaveLocation={at}/state\nSlurmdSpoolDir={at}/%n\nSlurmctldPidFile={at}/controller.pid\n\
             SlurmdPidFile={at}/%n.pid\nProctrackType=proctrack/pgid\nTaskPlugin=task/none\nMpiDefault=none\nSlurmdParameters=config_overrides\n\
             ReturnToService=2\nMailProg=/bin/true\nTaskProlog={}\n{nodes}PartitionName=all Nodes=n[1-4] Default=YES State=UP\n",
            host.split('.').next().unwrap(),
            ports[0],
            prolog.display()
        );
        let user = world.with("SLURM_CONF", write(folder.path().join("slurm.conf"), settings));
        write(folder.path().join("key"), std::iter::repeat_with(|| fastrand::u8(..)).take(64).collect::<Vec<_>>());
        let start = |program: &std::path::Path, line: &str| {
            let log = std::fs::File::options().create(true).append(true).open(world.path("slurm.log")).unwrap();
            user.command(program, line).stdout(Stdio::null()).stderr(log).spawn().unwrap()
        };
        let mut daemons = vec![start(
            &tool("munged")?,
            &format!("-F -f -S {at}/munge --key-file {at}/key --pid-file {at}/munge.pid --seed-file {at}/seed"),
        )];
        std::thread::sleep(Duration::from_secs(1));
        daemons.push(start(&controller, "-D -i"));
        daemons.extend((1..5).map(|node| start(&daemon, &format!("-D -N n{node}"))));
        let cluster = Self { user: user.clone(), daemons, _folder: folder };
        let is_up = |_| {
            std::thread::sleep(Duration::from_millis(500));
            user.exec("sinfo", "-h -o '%D %t'").stdout.trim() == "4 idle"
        };
        assert!((0..60).any(is_up), "{}", read(world.path("slurm.log")));
        Some(cluster)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.daemons.iter_mut().for_each(|daemon| drop(daemon.kill().and_then(|()| daemon.wait())));
    }
}

#[test]
#[ignore = "needs root and Debian's Slurm"]
fn each_node_is_checked_and_a_job_runs_from_a_pack() {
    let world = World::with_torch();
    let Some(cluster) = Cluster::start(&world) else { return };
    let user = &cluster.user;
    let report = user.json("check t --slurm -- --nodes=4", 3);
    assert_eq!((&report["odd"], &report["groups"][0]["nodes"]), (&json!(["n3"]), &json!(["n1", "n2", "n4"])));
    assert_eq!(ladder(&report["nodes"]["n1"]), "ppppppp");
    first(&report["nodes"]["n3"], "driver-too-old");
    let table = user.exec("salloc", "--nodes=4 cuenv check t --slurm").exits(3).stdout;
    println!("{table}");
    contains(table, &["n1,n2,n4", "2 x A100", "440.33", "FAIL: driver (driver-too-old)", "--exclude=n3"]);
    let dying = native::library(
        &world.path("dies.so"),
        "void _exit(int); __attribute__((constructor)) void start(void) { _exit(9); }",
        &[],
    );
    let report = user.with("DIES", dying).json("check t --slurm -- --nodelist=n1,n2,n4", 3);
    assert_eq!((&report["odd"], text(&report["nodes"]["n4"]["error"]["code"])), (&json!(["n4"]), "no-answer"));
    user.refused("check t --slurm -- --nodes=9 --immediate", 1, "slurm-failed");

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
    assert!(
        world.server.requests().is_empty() && cuenv::util::files::entries(&world.path("local")).unwrap().is_empty()
    );
}

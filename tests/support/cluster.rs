//! A real Slurm with four nodes on this machine. It needs root.

use std::{
    process::{Child, Stdio},
    time::Duration,
};

use super::{read, sandbox::Sandbox, script, tool, write};

pub struct Cluster {
    pub user: Sandbox,
    daemons: Vec<Child>,
    _folder: tempfile::TempDir,
}

impl Cluster {
    /// `prolog` is a script whose output a node's tasks take over.
    pub fn start(world: &Sandbox, prolog: &str) -> Option<Self> {
        let controller = tool("slurmctld")?;
        let daemon = tool("slurmd")?;
        // Short, since sockets are made in it.
        let folder = tempfile::tempdir().unwrap();
        let listeners: Vec<_> = (0..5).map(|_| std::net::TcpListener::bind("127.0.0.1:0").unwrap()).collect();
        let ports: Vec<_> = listeners.into_iter().map(|listener| listener.local_addr().unwrap().port()).collect();
        let at = folder.path().display();
        let prolog = script(folder.path().join("prolog"), prolog);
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
        for daemon in &mut self.daemons {
            if daemon.kill().is_ok() {
                let _ = daemon.wait();
            }
        }
    }
}

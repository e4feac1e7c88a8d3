//! Real packages beside a real torch, and an all-reduce between real Slurm nodes.

use crate::{
    USER, created,
    support::{cluster::Cluster, sandbox::*},
};

#[test]
#[ignore = "downloads real packages"]
fn a_package_gets_the_dependency_and_the_cuda_libraries_that_it_needs() {
    let line = "create beside --template torch-1.13-cu117 --pip transformers --pip ctranslate2";
    let report = USER.json(line, 0);
    is_healthy(&report);
    contains(report["findings"].to_string(), &["breakage-avoided", "transformers<", "ctranslate2>=2.17,<4"]);
    assert_eq!(named(&report["packages"], "transformers")["imports"], true);
    contains(named(&report["packages"], "ctranslate2").to_string(), &["nvidia/cudnn/lib/libcudnn_cnn_infer.so.8"]);
    USER.cuenv("remove beside").exits(0);
}

#[test]
#[ignore = "downloads real packages, and needs root and Debian's Slurm"]
fn nodes_without_gpus_reduce_through_gloo() {
    created("torch-1.13-cu117");
    let Some(cluster) = Cluster::start(&USER, "#!/bin/sh\n") else { return };
    let report = cluster.user.json("check torch-1.13-cu117 --deep --slurm -- --nodes=3", 0);
    for node in ["n1", "n2", "n3"] {
        let collectives = rung(&report["nodes"][node], "collectives");
        assert_eq!(collectives["status"], "not-checked");
        contains(text(&collectives["detail"]), &["gloo all-reduce across 3 nodes at", "B/s", "NCCL was not tried"]);
    }
}

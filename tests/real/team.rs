//! The team example, less the variants that need the PyTorch wheel index.

use serde_json::Value;

use crate::{
    USER,
    support::{read, repository, sandbox::*},
};

#[test]
#[ignore = "downloads real packages"]
fn the_cpu_variant_trains_through_a_task_on_a_fifth_of_the_bytes() {
    let example = repository().join("environments/team");
    let project = USER.at("team");
    let manifest = read(example.join("cuenv.yaml")).replace(", win-64]", "]").replace(", osx-arm64]", "]");
    let lines = manifest.lines().filter(|line| !line.contains("pascal:") && !line.contains("grace:"));
    project.write("cuenv.yaml", cuenv::util::text::join(lines, "\n"));
    project.write("train.py", read(example.join("train.py")));

    let variants = project.json("lock", 0)["variants"].take();
    let sizes = |name: &str| {
        let packages = named(&variants, name)["platforms"]["linux-64"]["packages"].as_array().unwrap();
        packages.iter().map(|package: &Value| package["size"].as_u64())
    };
    let for_cpu: u64 = sizes("cpu").map(|size| size.expect("conda gives each size")).sum();
    // The lock may lack the size of a wheel, which only makes this smaller.
    let with_cuda: u64 = sizes("cluster").flatten().sum();
    assert!(5 * for_cpu < with_cuda, "{for_cpu} against {with_cuda}");

    assert_eq!(project.json("sync --variant cpu", 0)["verdict"], "pass");
    let trained = project.cuenv("run --variant cpu train --steps 200").exits(0).stdout;
    contains(trained, &["All checks passed", "cpu: the loss went from", "to 0.0000"]);
}

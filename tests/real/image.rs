//! A real torch in an image, under Apptainer.

use std::os::unix::process::CommandExt;

use serde_json::Value;

use crate::{
    USER,
    support::{containers::BaseImage, native, sandbox::*, tool, write},
};

const NOBODY: u32 = 65534;

#[test]
#[ignore = "downloads real packages"]
fn torch_runs_under_apptainer_and_an_added_package_is_a_small_change() {
    let user = USER.at("image");
    let Some((base, apptainer)) = BaseImage::new(&user).zip(tool("apptainer")) else { return };
    base.save("base", "");
    user.write("cuenv.yaml", "template: torch14\n");
    user.cuenv("lock").exits(0);
    let line = "image --base base.tar -o torch.tar";
    user.cuenv(line).exits(0);
    user.cuenv("add --pip tabulate --no-check").exits(0);
    let layers = user.json(line, 0)["layers"].take();
    let bytes = |are_reused: bool| -> u64 {
        let matching = layers.as_array().unwrap().iter().filter(|layer| layer["reused"] == are_reused);
        matching.map(|layer| layer["bytes"].as_u64().unwrap()).sum()
    };
    assert!((1..bytes(true) / 50).contains(&bytes(false)), "{layers:#}");

    // A folder that the user `nobody` can read.
    let public = tempfile::tempdir().unwrap();
    cuenv::util::os::set_mode(public.path(), true, true).unwrap();
    let root = public.path().join("root");
    let tools = format!("{}:/usr/bin:/bin", apptainer.parent().unwrap().display());
    let user = user.with("PATH", tools).with("APPTAINER_TMPDIR", public.path());
    user.exec(&apptainer, &format!("build --sandbox {} oci-archive:torch.tar", root.display())).exits(0);
    let home = public.path().join("home");
    write(home.join(".local/lib/python3.6/site-packages/torch.py"), "raise SystemExit('shadowed')");
    let driver = public.path().join("libcuda.so.1");
    std::fs::copy(native::driver().join("libcuda.so.1"), &driver).unwrap();

    let exec = |command: &str| {
        let mounts = format!("--home {} --bind {}:/.singularity.d/libs/libcuda.so.1", home.display(), driver.display());
        let host = user.with("SIM_GPUS", "Tesla T4:75").without("CUENV_HOST_ROOT");
        let mut command = host.command(&apptainer, &format!("exec --userns {mounts} {} {command}", root.display()));
        if cuenv::util::os::is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.current_dir(public.path());
        user.finish(command)
    };
    let code = "import os, tabulate, torch; print(torch.ones(3).sum().item(), os.access(torch.__file__, os.W_OK))";
    assert_eq!(exec(&format!("python -c '{code}'")).exits(0).stdout, "3.0 False\n");
    let report: Value = serde_json::from_str(&exec("cuenv check --json").stdout).unwrap();
    // No real torch takes a simulated driver, so `compute` cannot pass.
    assert!(ladder(&report).starts_with("pppppp"), "{report:#}");
    assert_eq!(report["gpus"][0]["name"], "Tesla T4");
}

//! An environment's life on Windows: create, run, check, change, roll back, remove.

use std::io::{BufRead, BufReader};

use crate::{
    channel,
    support::{sandbox::*, scratch, skip, write},
    user::*,
};

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn an_environment_is_created_run_changed_rolled_back_and_removed() {
    let user = User::new();
    let report = user.json("create t --template lab", 0);
    contains(text(&report["prefix"]), &[r"Jürgen M\cuenv\envs\t\1"]);
    assert!(ladder(&report).starts_with("ppp") && text(&report["python_version"]).starts_with("3.7"), "{report:#}");
    contains(report["findings"].to_string(), &["win-non-ascii-path", "$env:CUENV_HOME"]);
    assert_eq!(user.python("-n t", "import sys, torch; print(sys.platform, torch.__version__)"), "win32 1.12.1");
    user.cuenv("run -n t -- python -c 'raise SystemExit(42)'").exits(42);
    user.cuenv("run -n t -- nosuch").exits(127);
    contains(user.cuenv("run -n t -- pip --version").exits(0).stdout, &["pip "]);

    user.cuenv("add -n t scripted deep --no-check").exits(0);
    assert_eq!(
        user.python("-n t", "import os; print(os.environ['FROM_SCRIPT'] == os.environ['CONDA_PREFIX'] + r'\\share')"),
        "True"
    );
    assert_eq!(user.cuenv("run -n t -- greet you").exits(0).stdout.trim(), "hello you");
    contains(user.json("check t", 0)["findings"].to_string(), &["win-long-paths"]);
    let generation = "import os, sys; print(os.path.basename(sys.prefix), 'FROM_SCRIPT' in os.environ)";
    let launcher = user.starting(&local(&report["python"]));
    assert_eq!(launcher.python_directly(generation), "2 True");
    contains(user.feeding("echo in %CUENV_ENV%\r\nexit\r\n").cuenv("shell t").exits(0).stdout, &["in t"]);

    user.cuenv("rollback t").exits(0);
    assert_eq!(launcher.python_directly(generation), "1 False");
    for line in [
        "list",
        "info t",
        "history t",
        "export t --format explicit",
        "repair t --no-check",
        "gc --dry-run",
        "plan torch112",
        "hook powershell",
    ] {
        user.json(line, 0);
    }
    user.cuenv("pack t -o t.pack").exits(0);
    assert_eq!(user.json("remove t", 0)["kept"], serde_json::json!([]));
    let elsewhere = user.with("CUENV_CACHE_DIR", spelled(user.path("empty"))).with("CUENV_LINK_MODE", "copy");
    assert!(ladder(&elsewhere.json("unpack t.pack u --offline", 0)).starts_with("ppp"));
    user.refused("create nul --template lab", 2, "invalid-name");
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn the_simulated_driver_takes_the_ladder_to_the_top() {
    let user = User::new();
    if !has_driver() {
        return skip("CUENV_TEST_INSTALL_DRIVER is not set");
    }
    user.create("3.7");
    let machine = user.with("SIM_GPUS", "RTX 3090:86").with("SIM_RELEASE", "551.61");
    let report = machine.json("check t --require-gpu", 0);
    assert_eq!((ladder(&report).as_str(), text(&report["driver"]["release"])), ("ppppppp", "551.61"));
    contains(text(&named(&report["libraries"], "driver")["path"]), &["nvcuda.dll"]);
    first(&machine.with("SIM_GPUS", "H100:90").json("check t", 3), "gpu-too-new");
    first(&machine.with("SIM_CUDA", "10020").json("check t", 3), "driver-too-old");
    assert_eq!(
        first(&machine.with("CUDA_VISIBLE_DEVICES", "-1").json("doctor t", 3), "visible-devices-hides-gpu")["fix"],
        "Remove-Item Env:CUDA_VISIBLE_DEVICES"
    );
    let hung = machine.with("SIM_FAIL", "cuInit:hang").with("CUENV_CHECK_TIMEOUT", "15").json("check t", 3);
    assert!(!text(&first(&hung, "driver-hung")["fix"]).contains("sudo"));
    contains(machine.cuenv("bench t").exits(0).stdout, &["Task Manager", "N/A", "GPU 0 (RTX 3090)"]);
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn a_running_python_keeps_its_files_and_stops_nothing() {
    let user = User::new();
    let prefix = user.create("3.7");
    let job = "run -n t -- python -c 'import torch; print(flush=True); input(); import decimal; raise SystemExit(7)'";
    let mut child = user.cuenv_command(job).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    user.cuenv("add -n t scripted --no-check").exits(0);
    user.cuenv("drop -n t scripted --no-check").exits(0);
    user.refused("remove t", 1, "in-use");
    assert!(prefix.join("python.exe").exists());
    // Its DLLs are hard links to the ones that are loaded.
    user.cuenv("create other --template lab --no-check").exits(0);
    assert_eq!(user.json("remove other", 0)["kept"], serde_json::json!([]));
    std::io::Write::write_all(child.stdin.as_mut().unwrap(), b"\n").unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
    user.cuenv("remove t").exits(0);
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn ctrl_c_reaches_the_command_and_cuenv_waits_for_its_status() {
    let user = User::new();
    user.create("3.7");
    // A console of its own, so that the event stays there.
    let source = r#"#include <windows.h>
        int main(int count, char **words) {
            char line[4096]; STARTUPINFOA start = {sizeof start}; PROCESS_INFORMATION child; DWORD status;
            wsprintfA(line, "\"%s\" run -n t -- python job.py", words[1]);
            SetConsoleCtrlHandler(0, 0);
            if (!CreateProcessA(0, line, 0, 0, 0, CREATE_NO_WINDOW, 0, 0, &start, &child)) return 99;
            WaitForSingleObject(child.hProcess, INFINITE); GetExitCodeProcess(child.hProcess, &status);
            return status;
        }"#;
    channel::dll(&user.path("console.exe"), source, &[]);
    user.write("job.py", "import ctypes, time\ntry:\n    ctypes.windll.kernel32.GenerateConsoleCtrlEvent(0, 0)\n    time.sleep(30)\nexcept KeyboardInterrupt:\n    time.sleep(1)\n    raise SystemExit(5)\n");
    user.starting(&user.path("console.exe")).cuenv(&format!("'{}'", spelled(user.program.last().unwrap()))).exits(5);
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn a_toolchain_takes_the_newest_msvc_that_its_nvcc_accepts() {
    let user = User::new();
    let toolkit = user.path("CUDA/v11.3");
    let studio = user.path("programs/Microsoft Visual Studio/2022/BuildTools/VC");
    channel::dll(
        &toolkit.join("bin/nvcc.exe"),
        "int puts(const char *); int main(void) { puts(\"release 11.3\"); return 0; }",
        &[],
    );
    write(studio.join("Auxiliary/Build/vcvars64.bat"), "@set \"ASKED_FOR=%*\"\r\n@set VCToolsVersion=14.29.30133\r\n");
    if cfg!(windows) {
        return skip("this machine's own Visual Studio would be found");
    }
    let machine =
        user.with("CUDA_PATH_V11_3", spelled(&toolkit)).with("VSINSTALLDIR", spelled(studio.parent().unwrap()));
    let create = "create t --template lab --toolchain --no-check";
    machine.refused(create, 1, "msvc-missing");
    write(studio.join("Tools/MSVC/14.44.35207/bin/Hostx64/x64/cl.exe"), "");
    contains(machine.refused(create, 1, "msvc-too-new"), &["up to 14.29", "14.44.35207", "v142"]);
    write(studio.join("Tools/MSVC/14.29.30133/bin/Hostx64/x64/cl.exe"), "");
    machine.cuenv(create).exits(0);
    let seen = user.python(
        "-n t",
        "import os; print([os.environ[name] for name in ('ASKED_FOR', 'DISTUTILS_USE_SDK', 'CUDACXX')])",
    );
    contains(seen, &["-vcvars_ver=14.29.30133", "'1'", "nvcc.exe"]);
}

#[test]
#[ignore = "needs Wine"]
fn the_default_folder_of_a_user_with_an_umlaut_is_ascii() {
    if cfg!(windows) {
        return skip("it would move this user's own folders");
    }
    let user = User::new();
    let folder = r"C:\users\Jürgen M\AppData\Local";
    let key = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Explorer\User Shell Folders";
    std::fs::create_dir_all(scratch().join("wine/drive_c/users/Jürgen M/AppData/Local")).unwrap();
    user.starting("reg.exe".as_ref())
        .cuenv(&format!("add '{key}' /v 'Local AppData' /t REG_EXPAND_SZ /d '{folder}' /f"))
        .exits(0);
    user.write("cuenv.yaml", "dependencies: []\n");
    let report = user.without("CUENV_HOME").json("sync --no-check", 0);
    assert!(
        text(&report["prefix"]).is_ascii() && text(&report["prefix"]).starts_with(r"C:\users\J"),
        "{}",
        report["prefix"]
    );
}

#[test]
#[ignore = "needs Windows or Wine, and conda-forge"]
fn a_variants_task_runs_as_on_linux() {
    let user = User::new();
    user.write("show.py", "import os, sys; print(os.environ['KIND'], open('log').read().strip(), sys.argv[1:])");
    user.write(
        "cuenv.yaml",
        "dependencies: [python=3.7]
variants: {a: {variables: {KIND: a}}, b: {variables: {KIND: b}}}
tasks:
  first: echo $KIND > log
  show: {run: python show.py, after: first}
  fail: python -c 'raise SystemExit(7)' && echo no
",
    );
    user.cuenv("sync --variant b --no-check").exits(0);
    let shown = user.cuenv("run --variant b show 'two  words' %KIND% '$KIND' *").exits(0).stdout;
    assert_eq!(shown.trim(), "b b ['two  words', '%KIND%', '$KIND', '*']");
    user.cuenv("run --variant b fail").exits(7);
    let launcher = user.starting(&local(&user.json("info --variant b", 0)["python"]));
    contains(launcher.python_directly("import sys; print(sys.executable)"), &[r".b\bin\python.exe"]);
}

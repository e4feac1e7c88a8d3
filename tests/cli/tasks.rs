//! `run TASK`.

use crate::{
    support::{self, sandbox::*},
    world::World,
};

fn project(tasks: &str) -> World {
    let world = World::new();
    world.write("cuenv.yaml", format!("dependencies: [python=3.7]\ntasks:\n{tasks}"));
    world.cuenv("sync --no-check").exits(0);
    world
}

#[test]
fn a_task_runs_in_the_projects_folder_after_those_that_it_needs() {
    let world = project(
        "  first: echo one > log
  second: {run: echo two >> log, after: first}
  all: {after: [first, second, show]}
  show: cat log && python -c 'import sys; print(sys.version[:3])'
  fail: exit 7
  never: {run: echo no, after: fail}
  env: echo task
",
    );
    assert_eq!(world.at("inner").cuenv("run all").exits(0).stdout, "one\ntwo\n3.7\n");
    assert_eq!(world.cuenv("run never").exits(7).stdout, "");
    assert_eq!(world.cuenv("run env").exits(0).stdout, "task\n");
    contains(world.cuenv("run -- env").exits(0).stdout, &["CUENV_PREFIX="]);
    assert_eq!(world.json("run fail", 7)["runs"][0]["status"], 7);

    let lock = world.read("cuenv.lock");
    world.write("cuenv.yaml", "dependencies: [python=3.7]\ntasks: {other: echo new}\n");
    assert_eq!(world.cuenv("run --no-sync other").exits(0).stdout, "new\n");
    world.write("cuenv.yaml", "dependencies: [python=3.7]\npaths: {PYTHONPATH: [src]}\n");
    world.cuenv("sync --locked --no-check").exits(0);
    assert_eq!(world.read("cuenv.lock"), lock);
}

#[test]
fn arguments_stay_text() {
    let world = project("  show: python -c 'import json, sys; print(json.dumps(sys.argv[1:]))'\n");
    let words = [
        "--lr=1",
        "",
        "a  b",
        " edges ",
        "$HOME",
        "$(touch x)",
        "`touch x`",
        "; touch x",
        "*",
        "~",
        "it's",
        "\"",
        "\\",
        "a\nb",
        "é",
        "#",
    ];
    let mut command = world.cuenv_command("run show");
    command.args(words);
    assert_eq!(serde_json::from_str::<Vec<String>>(&world.finish(command).exits(0).stdout).unwrap(), words);
    assert_eq!(world.cuenv("run show -- --json").exits(0).stdout, "[\"--json\"]\n");
}

#[test]
fn mistakes_are_named_before_anything_runs() {
    let world = project(
        "  start: echo ran > ran
  a: {run: echo a, after: [start, b]}
  b: {after: a}
  typo: {after: [start, strat]}
  loop: {run: 'for x in 1; do echo; done', after: start}
  ended: NAME=value
",
    );
    contains(world.cuenv("run a").exits(125).stderr, &["a -> b -> a"]);
    contains(world.cuenv("run typo").exits(125).stderr, &["no task `strat`", "`start`"]);
    contains(world.cuenv("run loop").exits(125).stderr, &["the task `loop`"]);
    contains(world.cuenv("run ended touch ran").exits(125).stderr, &["arguments can follow"]);
    contains(world.cuenv("run strat").exits(127).stderr, &["`start`"]);
    assert!(!world.directory.join("ran").exists());
}

#[test]
fn a_signal_reaches_the_tasks_program_and_stops_the_later_tasks() {
    let world = project("  wait: python wait.py\n  later: {run: echo ran > ran, after: wait}\n");
    let script = "import signal, sys, time\nsignal.signal(signal.SIGTERM, lambda *_: sys.exit(open('saved', 'w').close()))\n\
                  open('ready', 'w').close()\ntime.sleep(60)\n";
    world.write("wait.py", script);
    let mut child = world.cuenv_command("run later").spawn().unwrap();
    support::wait_until(|| world.directory.join("ready").exists());
    send_signal(&child, libc::SIGTERM);
    assert!(!child.wait().unwrap().success());
    assert!(world.directory.join("saved").exists() && !world.directory.join("ran").exists());
}

#[test]
fn arguments_go_to_the_last_command_wherever_the_text_ends() {
    for ending in ["", ";", " # why", " | cat -", " 2> errors"] {
        let world = project(&format!("  say: 'true && echo one{ending}'\n"));
        let expected = if ending.contains("cat") { "one\ntwo" } else { "one two\n" };
        world.write("two", "two");
        assert_eq!(world.cuenv("run say two").exits(0).stdout, expected);
    }
    let nested = project(&format!("  deep: {}true{}\n", "(".repeat(2000), ")".repeat(2000)));
    contains(nested.cuenv("run deep").exits(125).stderr, &["past the limit"]);
}

/// Runs the task `wait` at a terminal, presses Ctrl-C, runs `afterwards`, and gives cuenv's status.
fn status_after_ctrl_c(world: &World, afterwards: &str) -> String {
    // Tests that run in the background start with Ctrl-C ignored.
    let terminal = format!(
        "import os, pty, signal, sys
signal.signal(signal.SIGINT, signal.SIG_DFL)
child, terminal = pty.fork()
if child == 0: os.execv(sys.argv[1], [sys.argv[1], 'run', 'wait'])
while b'ready' not in os.read(terminal, 999): pass
os.write(terminal, b'\\x03')
{afterwards}
print(os.WEXITSTATUS(os.waitpid(child, 0)[1]))
"
    );
    world.write("terminal.py", terminal);
    world.cuenv(&format!("run python terminal.py {CUENV}")).exits(0).stdout
}

#[test]
fn ctrl_c_at_a_terminal_reaches_the_program_once_and_ends_the_task() {
    let world = project("  wait: python wait.py; echo ran > ran\n");
    let script = "import time
try: print('ready', flush=True); time.sleep(60)
except KeyboardInterrupt: time.sleep(0.5); open('saved', 'w')
";
    world.write("wait.py", script);
    assert_eq!(status_after_ctrl_c(&world, ""), "130\n");
    assert!(world.directory.join("saved").exists() && !world.directory.join("ran").exists());
}

#[test]
fn a_program_that_outlives_ctrl_c_still_gets_later_signals() {
    let world = project("  wait: python wait.py & /bin/sleep 60; echo ran > ran\n");
    let script = "import signal, sys, time
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(open('saved', 'w').close()))
try: print('ready', flush=True); time.sleep(60)
except KeyboardInterrupt: time.sleep(0.5); print('going on', flush=True); time.sleep(60)
";
    world.write("wait.py", script);
    let ask_to_save = "while b'going on' not in os.read(terminal, 999): pass\nos.kill(child, signal.SIGUSR1)";
    assert_eq!(status_after_ctrl_c(&world, ask_to_save), "130\n");
    assert!(world.directory.join("saved").exists() && !world.directory.join("ran").exists());
}

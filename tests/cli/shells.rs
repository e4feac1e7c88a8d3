//! The hook, in the four real shells.

use std::collections::BTreeMap;

use crate::{
    support::{native, sandbox::*, tool},
    world::World,
};

const AWKWARD: &str = "it's \"x\" $(touch hacked) `touch hacked` \\n\nü ‘’ !! %F ";

struct Dialect {
    program: &'static str,
    arguments: &'static str,
    load: &'static str,
    /// What the shell would do on showing a prompt, where it shows none without a terminal.
    prompt: &'static str,
    print_prompt: &'static str,
    /// The user's own change of variables, which leaving a project must keep.
    change: &'static str,
}

const POSIX_CHANGE: &str = "export PATH=/mine:$PATH KEPT=1";

fn drive(dialect: &Dialect) {
    let Some(program) = tool(dialect.program) else { return };
    let world = World::new();
    let one = "one's $(touch hacked) ü";
    let toolkit = world.path("toolkit");
    native::cuda_library(&toolkit, "cudnn", [8, 0, 5]);
    world.write(
        &format!("{one}/cuenv.yaml"),
        format!(
            "template: torch112\ndependencies: [scripted]\nvariables: {{AWKWARD: {}, SHARED: one}}\n",
            serde_json::json!(AWKWARD)
        ),
    );
    world.write("two/cuenv.yaml", "template: torch-1.11-cu113\n");
    world.write("cloned/cuenv.yaml", "template: torch112\nvariables: {SHARED: cloned}\n");
    for project in [one, "two"] {
        world.at(project).cuenv("sync --no-check").exits(0);
    }
    world.cuenv("create named --template torch112 --no-check").exits(0);
    let user = world
        .searching(&toolkit)
        .with("SHARED", "mine")
        .with("CONDA_PREFIX", "/opt/conda")
        .with("PYTHONHOME", "")
        .with("ONE", world.directory.join(one))
        .with("TERM", "dumb");
    let enter_one = if dialect.program == "pwsh" { "cd -LiteralPath $env:ONE" } else { "cd \"$ONE\"" };
    let steps = [
        ("start", ""),
        ("one", enter_one),
        ("two", "cd ../two"),
        ("left", "cd .."),
        ("cloned", "cd cloned"),
        ("allowed", "cuenv allow"),
        ("named", "cuenv activate named"),
        ("stays", "cd ../two"),
        ("back", "cuenv deactivate"),
        ("edited", "sh -c 'echo name: x >> cuenv.yaml'"),
        ("again", enter_one),
        ("changed", dialect.change),
        ("end", "cd .."),
    ];
    let snapshot = |name: &str| format!("sh -c 'env -0 > {}'", world.path(name).display());
    let script: String = steps
        .iter()
        .map(|(name, step)| {
            format!(
                "{step}\n{}\n{}\n{}\n",
                dialect.prompt,
                snapshot(name),
                if *name == "two" { dialect.print_prompt } else { "" }
            )
        })
        .collect();
    let ran = user.feeding(format!("{}\n{script}exit\n", dialect.load)).exec(program, dialect.arguments);
    let seen = |name: &str| -> BTreeMap<String, String> {
        let listing = std::fs::read_to_string(world.path(name)).unwrap_or_else(|_| panic!("{ran:?}"));
        listing
            .split('\0')
            .filter_map(|pair| pair.split_once('='))
            .filter(|(name, _)| !["PWD", "OLDPWD", "_"].contains(name))
            .map(|(name, value)| (name.into(), value.into()))
            .collect()
    };

    let start = seen("start");
    let inside = seen("one");
    let prefix = world.at(one).json("info", 0)["prefix"].as_str().unwrap().to_string();
    assert_eq!(
        ["AWKWARD", "SHARED", "CONDA_PREFIX", "FROM_SCRIPT"].map(|name| inside[name].as_str()),
        [AWKWARD, "one", "/opt/conda", &format!("{prefix}/share")],
        "{ran:?}"
    );
    assert!(inside["PATH"].starts_with(&format!("{prefix}/bin:")));
    assert!(!inside["LD_LIBRARY_PATH"].contains(toolkit.to_str().unwrap()));
    let in_two = seen("two");
    assert_eq!(in_two["CUENV_ENV"], "two");
    assert_eq!(in_two["SHARED"], "mine");
    assert!(!in_two["PATH"].contains(&prefix));
    for outside in ["left", "cloned", "allowed", "edited"] {
        assert_eq!(seen(outside), start, "{outside}");
    }
    assert_eq!(["named", "stays", "back"].map(|name| seen(name)["CUENV_ENV"].clone()), ["named", "named", "two"]);
    let mut expected = start.clone();
    expected.extend([("PATH".into(), format!("/mine:{}", start["PATH"])), ("KEPT".into(), "1".into())]);
    assert_eq!(seen("end"), expected);
    let said = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(
        ["is not allowed yet", "a sync is due in cloned", "two has changed"].map(|line| said.matches(line).count()),
        [1, 1, 1],
        "{said}"
    );
    contains(&ran.stdout, &["(two) "]);
    assert!(!walkdir::WalkDir::new(&world.directory).into_iter().flatten().any(|entry| entry.file_name() == "hacked"));
}

#[test]
fn bash() {
    drive(&Dialect {
        program: "bash",
        arguments: "--norc -i",
        load: "eval \"$(cuenv hook bash)\"",
        prompt: "",
        print_prompt: "echo \"$PS1\"",
        change: POSIX_CHANGE,
    });
}

#[test]
fn zsh() {
    drive(&Dialect {
        program: "zsh",
        arguments: "-f -i +Z",
        load: "eval \"$(cuenv hook zsh)\"",
        prompt: "",
        print_prompt: "echo \"$PS1\"",
        change: POSIX_CHANGE,
    });
}

#[test]
fn fish() {
    drive(&Dialect {
        program: "fish",
        arguments: "",
        load: "cuenv hook fish | source",
        prompt: "emit fish_prompt",
        print_prompt: "fish_prompt",
        change: "set -gx PATH /mine $PATH; set -gx KEPT 1",
    });
}

#[test]
fn powershell() {
    let load = "cuenv hook powershell | Out-String | Invoke-Expression";
    let change = "$env:PATH = \"/mine:$env:PATH\"; $env:KEPT = '1'";
    drive(&Dialect {
        program: "pwsh",
        arguments: "-NoProfile -NonInteractive -Command \"Invoke-Expression ([Console]::In.ReadToEnd())\"",
        load,
        prompt: "$null = prompt",
        print_prompt: "prompt",
        change,
    });
}

#[test]
fn activate_without_the_hook_says_how_to_get_it() {
    contains(World::with_torch().refused("activate t", 2, "hook-missing"), &["cuenv hook bash"]);
}

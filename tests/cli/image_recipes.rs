//! `export --format dockerfile` and `apptainer`.

use crate::{
    support::{sandbox::*, tool},
    world::World,
};

const PROJECT: &str = "\
dependencies: [python=3.7, {pip: ['-r needs/base.txt', '-e ./mine']}]
groups: {dev: [alpha]}
variants: {gpu: {template: torch112}, default: {}}
variables: {AWKWARD: 'a \"b\" $(touch /tmp/c) \\ ''d''', LINES: \"a\\nFROM b\"}
";

/// Apptainer joins the sections of one name, and refuses a long one.
fn section(definition: &str, name: &str) -> String {
    assert!(definition.split("\n%").all(|section| section.len() < 64 << 10));
    let start = format!("{name}\n");
    cuenv::util::text::join(definition.split("\n%").filter_map(|section| section.strip_prefix(&start)), "\n")
}

/// Follows an Apptainer definition with this machine as its base. Returns what `command` then prints under `exec`.
fn follow(world: &World, definition: &str, command: &str) -> String {
    let opt = world.path("opt");
    for line in section(definition, "files").lines().filter(|line| !line.is_empty()) {
        let [from, to] = &shlex::split(line).unwrap()[..] else { panic!("{line}") };
        let to = opt.join(to.strip_prefix("/opt/").unwrap());
        cuenv::util::files::make_room(&to).unwrap();
        world.exec("cp", &format!("-rL {} {}", if from == "cuenv" { CUENV } else { from }, to.display())).exits(0);
    }
    let in_container = |script: &str| {
        let mounts = format!(
            "--dev-bind / / --bind {} /opt --ro-bind /bin/true /usr/bin/apt-get --tmpfs /var/lib/apt",
            opt.display()
        );
        let mut bwrap = world.without("CUENV_CACHE_DIR").command("bwrap", &format!("{mounts} sh -e"));
        bwrap.arg(world.write("script.sh", script));
        world.finish(bwrap).exits(0).stdout
    };
    in_container(&section(definition, "post"));
    in_container(&format!("{}\ncd /\n{command}", section(definition, "environment")))
}

#[test]
fn a_projects_recipe_copies_what_the_lock_needs_and_installs_from_it() {
    let world = World::new();
    let Some(_) = tool("bwrap") else { return };
    world.write_tree("mine", "");
    world.write("needs/base.txt", "gamma\n");
    world.write("cuenv.yaml", PROJECT);
    world.refused("export --format dockerfile", 1, "lock-stale");
    world.cuenv("lock").exits(0);

    let docker = world.cuenv("export --format dockerfile --variant gpu --no-group dev --base lab/base:1").exits(0);
    contains(docker.stderr, &["cannot spell the value of LINES"]);
    contains(
        &docker.stdout,
        &[
            "\nFROM --platform=linux/amd64 lab/base:1\n",
            "COPY [\"cuenv.lock\", \"/opt/project/cuenv.lock\"]",
            "cuenv sync --locked --variant gpu --no-group dev",
            r#"AWKWARD="a \"b\" \$(touch /tmp/c) \\ 'd'""#,
            "NVIDIA_REQUIRE_CUDA=\"cuda>=11.0\"",
        ],
    );
    assert!(!docker.stdout.contains(crate::support::scratch().to_str().unwrap()));

    contains(
        world.cuenv("export --format dockerfile --variant default").exits(0).stdout,
        &["--locked --variant default"],
    );

    let definition = world.cuenv("export --format apptainer --variant gpu --no-group dev").exits(0).stdout;
    let printed = follow(
        &world,
        &definition,
        "printenv AWKWARD; cuenv run --no-sync -- gamma; gamma; python -c 'import mine, torch'; ! python -c 'import alpha'; cuenv check",
    );
    contains(printed, &["a \"b\" $(touch /tmp/c) \\ 'd'\n/opt/cuenv/projects/project-", "import"]);
}

#[test]
fn a_named_environments_recipe_holds_its_lock() {
    let world = World::new();
    let Some(_) = tool("bwrap") else { return };
    world.write("long.yaml", format!("template: torch112\nvariables: {{LONG: \"\\n{}\"}}\n", "x".repeat(44_000)));
    world.cuenv("create t --file long.yaml --no-check").exits(0);
    contains(world.cuenv("export t --format dockerfile").exits(0).stdout, &["/opt/project/cuenv.lock\nversion: "]);
    let definition = world.cuenv("export t --format apptainer").exits(0).stdout;
    assert_eq!(follow(&world, &definition, "python -c 'import torch; print(torch.__version__)'"), "1.12.1\n");
}

#[test]
fn what_a_recipe_cannot_or_must_not_copy_is_refused() {
    let world = World::new();
    for (name, contents) in crate::packages::source_tree("outside", "") {
        world.write(&format!("../outside/{name}"), contents);
    }
    let index = world.server.url.replace("://", "://me:pa55word@");
    for (rest, said) in [
        ("{pip: [../outside]}]".to_string(), "which a recipe cannot copy"),
        (format!("{{pip: ['--extra-index-url {index}/simple', gamma]}}]"), "cuenv.yaml holds a credential"),
        ("alpha]\nvariables: {HF_TOKEN: abcdefgh}".into(), "the variable HF_TOKEN holds a credential"),
    ] {
        world.lock_anew(&format!("dependencies: [python=3.7, {rest}\n"));
        contains(world.refused("export --format dockerfile", 2, "invalid-argument"), &[said]);
    }
    world.refused("export --format dockerfile --base 'a\nRUN b'", 2, "invalid-argument");
    world.refused("export --format explicit --base debian", 2, "usage");
}

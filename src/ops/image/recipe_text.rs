//! A recipe, as a Dockerfile and as an Apptainer definition.

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::{
    env::store::project::{self, ProjectFiles},
    ops::image::place::{self, PROJECT, Processor},
    util::text,
};

pub struct Recipe {
    pub base: String,
    pub processor: Processor,
    /// From the project's folder, which the builder is started in.
    pub copied: Vec<String>,
    /// A named environment has no folder to copy from, so the recipe holds its two files.
    pub embedded: Option<ProjectFiles>,
    pub system_packages: Vec<&'static str>,
    /// The flags that choose its variant and its groups.
    pub selection: Vec<String>,
    pub variables: Vec<(String, String)>,
}

impl Recipe {
    fn heading(&self, build: &str) -> String {
        format!(
            "# Written by `cuenv export`. Put a cuenv for {} in this folder, as `cuenv`, then:\n#   {build}\n",
            self.processor.machine_kind
        )
    }

    fn prepare_system(&self) -> String {
        let install = format!("apt-get install -y --no-install-recommends {}", self.system_packages.join(" "));
        format!("if command -v apt-get; then apt-get update && {install} && rm -rf /var/lib/apt/lists/*; fi")
    }

    /// `sync` runs the checks too, short of the GPU.
    fn install(&self) -> String {
        let home = place::HOME;
        let selection: String = self.selection.iter().map(|word| format!(" {}", text::shell_word(word))).collect();
        // Packages also ship files that are not valid Python.
        let compile = r#"sh -c 'python -m compileall -q -j 0 "$CUENV_PREFIX/lib" >/dev/null || true'"#;
        [
            format!("cd {PROJECT}"),
            format!("export CUENV_HOME={home} CUENV_CONFIG_DIR={home}/config PATH={}:$PATH", place::PROGRAM_FOLDER),
            format!("cuenv sync --locked{selection}"),
            format!("cuenv run{selection} -- {compile}"),
            format!("rm -rf {home}/cache"),
            format!("chmod -R a+rX {home} {PROJECT}"),
        ]
        .join(" \\\n    && ")
    }

    /// Sections that write the embedded files. They are in base64, which Apptainer reads nothing into.
    fn embedding_sections(&self) -> Vec<String> {
        // Apptainer takes 64 KiB in a section, and joins those of one name.
        const BYTES_PER_SECTION: usize = 30_000;
        let mut sections = Vec::new();
        for (name, contents) in self.embedded_files() {
            for piece in contents.as_bytes().chunks(BYTES_PER_SECTION) {
                let lines = text::join(piece.chunks(90).map(|line| STANDARD.encode(line)), "\n");
                let write = format!("mkdir -p {PROJECT} && base64 -d >> {PROJECT}/{name}");
                sections.push(format!("\n%post\n    {write} <<'END-OF-FILE'\n{lines}\nEND-OF-FILE"));
            }
        }
        sections
    }

    fn embedded_files(&self) -> impl Iterator<Item = (&'static str, &String)> {
        self.embedded.iter().flat_map(|texts| project::FILE_NAMES.into_iter().zip([&texts.manifest, &texts.lock]))
    }

    pub fn dockerfile(&self) -> String {
        let mut lines = vec![
            self.heading("docker build -t NAME ."),
            format!("FROM --platform=linux/{} {}", self.processor.architecture, self.base),
            "USER root".into(),
            format!("RUN {}", self.prepare_system()),
            format!("COPY cuenv {}", place::PROGRAM),
            format!("WORKDIR {PROJECT}"),
        ];
        lines.extend(self.copied.iter().map(|name| format!("COPY [\"{name}\", \"{PROJECT}/{name}\"]")));
        for (name, text) in self.embedded_files() {
            // No line of YAML that cuenv wrote is this word alone.
            lines.push(format!("COPY <<'END-OF-FILE' {PROJECT}/{name}\n{}\nEND-OF-FILE", text.trim_end_matches('\n')));
        }
        lines.push(format!("RUN chmod 755 {} && {}", place::PROGRAM, self.install()));
        let quoted = |value: &str| value.replace('\\', r"\\").replace('"', "\\\"").replace('$', r"\$");
        let set = |(name, value): &(String, String)| format!("{name}=\"{}\"", quoted(value));
        lines.push(format!("ENV {}", text::join(self.variables.iter().map(set), " \\\n    ")));
        lines.push("VOLUME /tmp".into());
        lines.push(format!("ENTRYPOINT [\"{}\", \"run\", \"--no-sync\", \"--\"]", place::PROGRAM));
        lines.push("CMD [\"sh\"]\n".into());
        lines.join("\n")
    }

    pub fn definition(&self) -> String {
        let mut lines = vec![
            self.heading("apptainer build NAME.sif THIS-FILE"),
            format!("Bootstrap: docker\nFrom: {}\n", self.base),
            format!("%files\n    cuenv {}", place::PROGRAM),
        ];
        lines.extend(self.copied.iter().map(|name| format!("    \"{name}\" \"{PROJECT}/{name}\"")));
        lines.extend(self.embedding_sections());
        lines.push(format!("\n%post\n    {}\n    chmod 755 {}", self.prepare_system(), place::PROGRAM));
        // A failure inside a chain of `&&` does not end a script.
        lines.push(format!("    {} || exit\n\n%environment", self.install()));
        lines.extend(
            self.variables.iter().map(|(name, value)| format!("    export {name}={}", text::shell_word(value))),
        );
        lines.push(format!("\n%runscript\n    exec {} run --no-sync -- \"${{@:-sh}}\"\n", place::PROGRAM));
        lines.join("\n")
    }
}

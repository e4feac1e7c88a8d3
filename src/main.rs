fn main() -> std::process::ExitCode {
    cuenv::commands::main(std::env::args_os().collect()).into()
}

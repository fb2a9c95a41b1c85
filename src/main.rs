fn main() -> std::process::ExitCode {
    dbtriage::environment::hide_from_driver();
    dbtriage::cli::run()
}

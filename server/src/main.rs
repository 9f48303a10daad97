fn main() -> std::process::ExitCode {
    dart_gates::cli::main()
}

//! Has the linker follow `code_order.ld`.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=src/code_order.ld");
    let variable = |name| env::var(name).unwrap_or_default();
    // GNU ld and lld understand the script. Flags or a linker of the user's own may mean another.
    let has_usual_linker =
        variable("CARGO_ENCODED_RUSTFLAGS").is_empty() && variable("RUSTC_LINKER").is_empty();
    if variable("CARGO_CFG_TARGET_OS") == "linux"
        && variable("PROFILE") == "release"
        && has_usual_linker
    {
        let folder = variable("CARGO_MANIFEST_DIR");
        println!("cargo::rustc-link-arg-bins=-T{folder}/src/code_order.ld");
    }
}

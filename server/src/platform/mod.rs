//! All code that is compiled for only some operating systems. It imports nothing from this crate,
//! so it can be type-checked for another system without a C cross-compiler.

pub mod paths;

cfg_select! {
    windows => {
        mod windows;
        pub use windows::*;
    }
    _ => {
        mod unix;
        pub use unix::*;
    }
}

/// Logic that differs by system takes this as a value, so that it compiles and is tested on all.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Os {
    Linux,
    Windows,
    /// macOS and the BSDs.
    OtherUnix,
}

impl Os {
    pub const CURRENT: Self = cfg_select! {
        windows => Self::Windows,
        target_os = "linux" => Self::Linux,
        _ => Self::OtherUnix,
    };
}

/// The pipes of a child process.
pub type Pipes = (
    Option<std::process::ChildStdin>,
    Option<std::process::ChildStdout>,
    Option<std::process::ChildStderr>,
);

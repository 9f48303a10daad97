//! File system access and package-relative paths.

pub mod disk;
pub mod paths;

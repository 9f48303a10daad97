//! End-to-end tests: run the binary and the real Dart SDK on copies of small packages. All except
//! `portable` need a Unix shell.
#![cfg_attr(not(unix), allow(dead_code, unused_imports))]

mod support;

#[cfg(unix)]
mod batch;
#[cfg(unix)]
mod conformance;
#[cfg(unix)]
mod docs;
#[cfg(unix)]
mod engine;
#[cfg(unix)]
mod install;
mod portable;
#[cfg(unix)]
mod server;

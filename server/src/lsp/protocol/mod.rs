//! The transport, the wire types and the conversions to them. Holds no workspace state.

pub mod capabilities;
pub mod client;
pub mod config;
pub mod convert;
pub mod ext;
pub mod transport;

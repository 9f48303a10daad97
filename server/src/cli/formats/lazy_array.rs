//! Streaming serialization of arrays.

use serde::{Serialize, Serializer};

/// Creates each element as it is serialized, since a document can be gigabytes in size.
pub struct LazyArray<F>(pub F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for LazyArray<F> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0())
    }
}

//! The `dartGates/status` request.

use serde_json::{Value, json};

use crate::lsp::state::GlobalState;

pub fn handle_status(state: &mut GlobalState) -> Value {
    state.run_deferred_updates();
    json!(state.build_status())
}

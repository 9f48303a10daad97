//! Routes each LSP method to its handler. Every method sends its task to the main loop before its
//! first `await`, which preserves the order of edits and requests.

use lsp_types::*;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::oneshot;
use tower_lsp::jsonrpc::{Error, Result};
use tower_lsp::{LanguageServer, LspService};

use super::main_loop::MainLoopHandle;
use crate::lsp::handlers::{
    code_action, code_lens, completion, details, did_save, document_link, document_sync,
    execute_command, hover, lifecycle, rename, status, workspace,
};
use crate::lsp::protocol::client::Responder;
use crate::lsp::protocol::config::RawInitializeParams;
use crate::lsp::protocol::ext::{DETAILS_METHOD, STATUS_METHOD};

pub struct Backend {
    main_loop: MainLoopHandle,
}

impl Backend {
    pub fn build_service(main_loop: MainLoopHandle) -> LspService<Self> {
        let (service, _unused_client) = LspService::build(|_| Self { main_loop })
            .custom_method("window/workDoneProgress/cancel", Self::cancel_progress)
            .custom_method(STATUS_METHOD, Self::get_status)
            .custom_method(DETAILS_METHOD, Self::get_details)
            .finish();
        service
    }

    async fn cancel_progress(&self, params: WorkDoneProgressCancelParams) {
        self.main_loop.send_task(move |state| state.runs.cancel_by_token(&params.token));
    }

    async fn get_status(&self, _: Value) -> Result<Value> {
        self.main_loop.query_when_quiescent(status::handle_status).await
    }

    async fn get_details(&self, gate: TextDocumentIdentifier) -> Result<Option<Value>> {
        self.main_loop.query_when_quiescent(|state| details::handle_details(state, gate)).await
    }
}

/// Detects the cancellation of a command: tower-lsp cancels a request by dropping its future.
struct CancellationGuard<'a>(&'a MainLoopHandle);

impl Drop for CancellationGuard<'_> {
    fn drop(&mut self) {
        self.0.send_task(|state| state.runs.remove_cancelled_commands());
    }
}

#[tower_lsp::async_trait]
impl LanguageServer for Backend {
    /// `connection` has moved the client's parameters into `initialization_options`.
    async fn initialize(&self, params: InitializeParams) -> Result<InitializeResult> {
        let params =
            RawInitializeParams::deserialize(params.initialization_options.unwrap_or_default())
                .map_err(|error| Error::invalid_params(error.to_string()))?;
        self.main_loop.query_state(|state| lifecycle::handle_initialize(state, params)).await
    }

    async fn initialized(&self, _: InitializedParams) {
        self.main_loop.send_task(lifecycle::handle_initialized);
    }

    /// Responds once the runs have terminated their processes.
    async fn shutdown(&self) -> Result<()> {
        self.main_loop.send_task(lifecycle::handle_shutdown);
        self.main_loop.query_when_quiescent(|_| ()).await
    }

    async fn did_change_configuration(&self, params: DidChangeConfigurationParams) {
        self.main_loop.send_task(|state| workspace::handle_configuration_change(state, params));
    }

    async fn did_change_workspace_folders(&self, params: DidChangeWorkspaceFoldersParams) {
        self.main_loop.send_task(|state| workspace::handle_folders_change(state, params));
    }

    async fn did_change_watched_files(&self, params: DidChangeWatchedFilesParams) {
        self.main_loop.send_task(|state| workspace::handle_watched_files_change(state, params));
    }

    async fn did_open(&self, params: DidOpenTextDocumentParams) {
        self.main_loop.send_task(|state| document_sync::handle_did_open(state, params));
    }

    async fn did_change(&self, params: DidChangeTextDocumentParams) {
        self.main_loop.send_task(|state| document_sync::handle_did_change(state, params));
    }

    async fn did_close(&self, params: DidCloseTextDocumentParams) {
        self.main_loop.send_task(|state| document_sync::handle_did_close(state, params));
    }

    async fn did_save(&self, params: DidSaveTextDocumentParams) {
        self.main_loop.send_task(|state| did_save::handle_did_save(state, params));
    }

    async fn did_rename_files(&self, params: RenameFilesParams) {
        self.main_loop.send_task(|state| rename::handle_did_rename(state, params));
    }

    async fn will_rename_files(&self, params: RenameFilesParams) -> Result<Option<WorkspaceEdit>> {
        self.main_loop.query_state(|state| rename::handle_will_rename(state, params)).await
    }

    async fn hover(&self, params: HoverParams) -> Result<Option<Hover>> {
        self.main_loop.query_state(|state| hover::handle_hover(state, params)).await
    }

    async fn completion(&self, params: CompletionParams) -> Result<Option<CompletionResponse>> {
        self.main_loop.query_state(|state| completion::handle_completion(state, params)).await
    }

    async fn code_action(&self, params: CodeActionParams) -> Result<Option<CodeActionResponse>> {
        self.main_loop.query_state(|state| code_action::handle_code_action(state, params)).await
    }

    async fn document_link(&self, params: DocumentLinkParams) -> Result<Option<Vec<DocumentLink>>> {
        self.main_loop.query_state(|state| document_link::handle_document_link(state, params)).await
    }

    async fn code_lens(&self, params: CodeLensParams) -> Result<Option<Vec<CodeLens>>> {
        self.main_loop
            .query_when_quiescent(|state| code_lens::handle_code_lens(state, params))
            .await
    }

    async fn execute_command(&self, params: ExecuteCommandParams) -> Result<Option<Value>> {
        let _guard = CancellationGuard(&self.main_loop);
        let (sender, receiver) = oneshot::channel();
        let responder = Responder::new(sender);
        self.main_loop
            .send_task(|state| execute_command::handle_execute_command(state, params, responder));
        receiver.await.map_err(|_| Error::internal_error())?.map(Some)
    }
}

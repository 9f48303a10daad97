//! The client's capabilities, and those that the server announces in return.

use lsp_types::notification::{DidChangeWatchedFiles, Notification};
use lsp_types::*;
use serde_json::{Value, json};

use super::convert::Encoding;
use super::ext;

#[derive(Debug, Clone, Copy, Default)]
pub struct ClientFeatures {
    pub encoding: Encoding,
    pub related_information: bool,
    pub markdown_hover: bool,
    pub code_action_literals: bool,
    pub apply_edit: bool,
    pub create_file: bool,
    pub code_lens_refresh: bool,
    pub watched_files: bool,
    pub work_done_progress: bool,
    pub status_notifications: bool,
    pub run_notifications: bool,
    pub show_document: bool,
    will_rename: bool,
}

impl ClientFeatures {
    pub fn from_json(capabilities: &Value, options: &Value) -> Self {
        let get_value = |pointer| capabilities.pointer(pointer).unwrap_or(&Value::Null);
        let is_enabled = |pointer| *get_value(pointer) == true;
        // Lists are in the client's order of preference, and may contain unknown values.
        let get_strings =
            |pointer| get_value(pointer).as_array().into_iter().flatten().filter_map(Value::as_str);
        let encoding = get_strings("/general/positionEncodings").find_map(Encoding::from_name);
        let hover_format = get_strings("/textDocument/hover/contentFormat")
            .find(|format| matches!(*format, "markdown" | "plaintext"));
        let literal_support = get_value("/textDocument/codeAction/codeActionLiteralSupport");
        let mut file_operations = get_strings("/workspace/workspaceEdit/resourceOperations");
        Self {
            encoding: encoding.unwrap_or_default(),
            related_information: is_enabled("/textDocument/publishDiagnostics/relatedInformation"),
            markdown_hover: hover_format == Some("markdown"),
            code_action_literals: literal_support.is_object(),
            apply_edit: is_enabled("/workspace/applyEdit"),
            create_file: file_operations.any(|operation| operation == "create"),
            code_lens_refresh: is_enabled("/workspace/codeLens/refreshSupport"),
            watched_files: is_enabled("/workspace/didChangeWatchedFiles/dynamicRegistration"),
            work_done_progress: is_enabled("/window/workDoneProgress"),
            status_notifications: options["statusNotifications"] == true,
            run_notifications: options["runNotifications"] == true,
            show_document: is_enabled("/window/showDocument/support"),
            will_rename: is_enabled("/workspace/fileOperations/willRename"),
        }
    }
}

pub fn build_server_capabilities(features: ClientFeatures) -> ServerCapabilities {
    let pattern = FileOperationPattern { glob: "**/*".into(), matches: None, options: None };
    let renames = FileOperationRegistrationOptions {
        filters: vec![FileOperationFilter { scheme: Some("file".into()), pattern }],
    };
    let actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QUICKFIX, ext::ADD_ENTRY_KIND]),
        ..Default::default()
    };
    ServerCapabilities {
        position_encoding: Some(features.encoding.to_kind()),
        text_document_sync: Some(TextDocumentSyncCapability::Options(TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::INCREMENTAL),
            save: Some(true.into()),
            ..Default::default()
        })),
        code_action_provider: Some(if features.code_action_literals {
            actions.into()
        } else {
            true.into()
        }),
        code_lens_provider: Some(CodeLensOptions { resolve_provider: None }),
        hover_provider: Some(true.into()),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec!["\"".into()]),
            ..Default::default()
        }),
        document_link_provider: Some(DocumentLinkOptions {
            resolve_provider: None,
            work_done_progress_options: Default::default(),
        }),
        execute_command_provider: Some(ExecuteCommandOptions {
            commands: ext::COMMANDS.map(String::from).into(),
            work_done_progress_options: WorkDoneProgressOptions { work_done_progress: Some(true) },
        }),
        workspace: Some(WorkspaceServerCapabilities {
            workspace_folders: Some(WorkspaceFoldersServerCapabilities {
                supported: Some(true),
                change_notifications: Some(OneOf::Left(true)),
            }),
            // With both `willRename` and `didRename`, the edit could be applied twice.
            file_operations: Some(WorkspaceFileOperationsServerCapabilities {
                will_rename: Some(renames.clone()),
                did_rename: (!features.will_rename).then_some(renames),
                ..Default::default()
            }),
        }),
        ..Default::default()
    }
}

/// File events only trigger an earlier disk poll. Polling detects the changes that they miss.
pub fn build_watcher_registration() -> RegistrationParams {
    let method = DidChangeWatchedFiles::METHOD;
    let options = json!({"watchers": [{"globPattern": "**/*.{dart,json,yaml,info}"}]});
    let registration =
        Registration { id: method.into(), method: method.into(), register_options: Some(options) };
    RegistrationParams { registrations: vec![registration] }
}

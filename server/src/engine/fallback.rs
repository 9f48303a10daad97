//! Why a test file or a mutant runs under a slower execution strategy.

use std::fmt::{self, Display};

/// Displays as a clause that follows "because".
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum FallbackReason {
    // Known before any test runs.
    OneByOne,
    MissingSdk,
    MissingPackageConfig,
    CustomTestCommand,
    UnresolvedImport(String),
    TestConfig {
        file_name: String,
    },
    RunnerAnnotation(String),
    /// `file` uses `api`, which only a slower strategy provides.
    Api {
        api: String,
        file: String,
    },
    SdkLibrary {
        uri: &'static str,
        file: String,
    },
    UnreadableDependency(String),
    StopwatchNeedsColdCode,
    RequiresFlutter,
    RequiresOtherPlatform,
    FlutterTestConfig,
    FlutterConditionalImport,

    // Observed for a test file.
    TestsDoNotCompile(String),
    DryRunFailed(String),
    BaselineDiffers,
    UnobservedPaths,
    EngineError(String),

    // Observed for one mutant.
    FilesNotCopyable,
    NamesTrappedApi,
    FileCopiesDoNotCompile(String),
    UnconfirmedUnderLoad,
    BlockedWithRetry,
    /// The driver's or the VM's own description.
    Inconclusive(String),
}

impl FallbackReason {
    pub fn applies_to_all_files(&self) -> bool {
        matches!(
            self,
            Self::OneByOne
                | Self::MissingSdk
                | Self::MissingPackageConfig
                | Self::CustomTestCommand
        )
    }

    /// The file that is the cause, if that can be another than the test file.
    pub fn get_file(&self) -> Option<&str> {
        match self {
            Self::Api { file, .. } | Self::SdkLibrary { file, .. } => Some(file),
            _ => None,
        }
    }

    pub fn from_error(error: &anyhow::Error) -> Self {
        error.downcast_ref().cloned().unwrap_or_else(|| Self::EngineError(format!("{error:#}")))
    }
}

impl std::error::Error for FallbackReason {}

impl Display for FallbackReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let clause = match self {
            Self::OneByOne => "--one-by-one is set",
            Self::MissingSdk => "there is no Dart SDK",
            Self::MissingPackageConfig => "there is no usable package config",
            Self::CustomTestCommand => {
                "the test command is not a plain `dart test` or `flutter test`"
            }
            Self::UnresolvedImport(text) | Self::EngineError(text) | Self::Inconclusive(text) => {
                text
            }
            Self::TestConfig { file_name } => &format!("{file_name} has settings"),
            Self::RunnerAnnotation(name) => &format!("it has `@{name}`"),
            Self::Api { api, file } => &format!("{file} uses `{api}`"),
            Self::SdkLibrary { uri, file } => &format!("{file} imports {uri}"),
            Self::UnreadableDependency(uri) => {
                &format!("its tests import {uri}, which cannot be read")
            }
            Self::StopwatchNeedsColdCode => "a `Stopwatch` would measure warm code",
            Self::RequiresFlutter => "its tests need Flutter",
            Self::RequiresOtherPlatform => "its tests import a library that the VM lacks",
            Self::FlutterTestConfig => "it has a flutter_test_config.dart",
            Self::FlutterConditionalImport => {
                "Flutter may resolve a conditional import differently"
            }
            Self::TestsDoNotCompile(error) => {
                &format!("its tests do not compile on the plain VM: {error}")
            }
            Self::DryRunFailed(cause) => &format!("the dry run failed ({cause})"),
            Self::NamesTrappedApi => "the mutant may use process state",
            Self::BaselineDiffers => "the baseline and the dry run ran different tests",
            Self::UnobservedPaths => {
                "its tests access files outside the package from another isolate or process"
            }
            Self::FilesNotCopyable => {
                "a file between the gate and its tests belongs to another package"
            }
            Self::FileCopiesDoNotCompile(error) => {
                &format!("the unmutated file copies do not compile: {error}")
            }
            Self::UnconfirmedUnderLoad => "a test with timers may have failed because of CPU load",
            Self::BlockedWithRetry => "a test with `retry` is blocked",
        };
        f.write_str(clause)
    }
}

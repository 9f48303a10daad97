// Reads the editor's settings. Their scopes in package.json prevent a workspace from setting
// `runOnSave` or `serverPath`.

import { homedir } from "node:os";
import path from "node:path";
import * as vscode from "vscode";
import { showInformation } from "./messages";
import type { Settings } from "./protocol";

const getConfiguration = () => vscode.workspace.getConfiguration("dartGates");

export function getServerSettings(): Settings {
  return {
    runOnSave: getConfiguration().get("runOnSave") === true,
    idleTests: getConfiguration().get("idleTests") === true,
    sdkPath: getDartExtensionSdkPath(),
    diffBase: parseTextSetting(getConfiguration().get("diffBase")),
    fileLenses: getConfiguration().get("fileLenses") !== false,
  };
}

export function affectsServerSettings(change: vscode.ConfigurationChangeEvent): boolean {
  return ["dartGates", "dart.sdkPath", "dart.flutterSdkPath"].some((section) =>
    change.affectsConfiguration(section),
  );
}

export function getConfiguredServerPath(): string | null {
  return parsePathSetting(getConfiguration().get("serverPath"));
}

export async function toggleRunOnSave(): Promise<void> {
  const isEnabled = !getServerSettings().runOnSave;
  await getConfiguration().update("runOnSave", isEnabled, vscode.ConfigurationTarget.Global);
  showInformation(`run on save is ${isEnabled ? "on" : "off"}`);
}

/** `flutterSdkPath` takes precedence, because a Flutter SDK also supports plain Dart packages. */
function getDartExtensionSdkPath(): string | null {
  const dart = vscode.workspace.getConfiguration("dart");
  const sdkPath =
    parsePathSetting(dart.get("flutterSdkPath")) ?? parsePathSetting(dart.get("sdkPath"));
  const baseDirectory = getWorkspaceBaseDirectory();
  return sdkPath && baseDirectory ? path.resolve(baseDirectory, sdkPath) : sdkPath;
}

/** As in the Dart extension: the directory of a saved workspace file, or else the first folder. */
function getWorkspaceBaseDirectory(): string | undefined {
  const { workspaceFile, workspaceFolders } = vscode.workspace;
  if (workspaceFile?.scheme === "file") return path.dirname(workspaceFile.fsPath);
  return workspaceFolders?.find(({ uri }) => uri.scheme === "file")?.uri.fsPath;
}

function parseTextSetting(value: unknown): string | null {
  return typeof value === "string" && value.trim() !== "" ? value : null;
}

function parsePathSetting(value: unknown): string | null {
  const text = parseTextSetting(value);
  return text && /^~[/\\]/.test(text) ? path.join(homedir(), text.slice(2)) : text;
}

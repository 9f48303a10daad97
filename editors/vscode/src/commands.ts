// Completes the arguments of the server's commands, whether from a code lens, a code action or the
// palette, and shows the response.

import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as vscode from "vscode";
import type { Location } from "vscode-languageclient/node";
import { escapeIcons } from "./format";
import { showInformation, showLocation } from "./messages";
import { entryForms, promptForFields } from "./prompts";
import { ServerCommand, type Package } from "./protocol";

const MANIFEST = "test-gates.json";
const SAVE_TIMEOUT_MS = 10_000;
const SAVE_POLL_INTERVAL_MS = 20;

const fileCommands: string[] = [
  ServerCommand.mutateFile,
  ServerCommand.mutateGate,
  ServerCommand.addGate,
];
const packageCommands: string[] = [ServerCommand.mutatePackage, ServerCommand.mutateChangedLines];
const runCommands: string[] = [
  ServerCommand.mutateFile,
  ServerCommand.mutateGate,
  ...packageCommands,
  ServerCommand.retestMutant,
  ServerCommand.runCoverage,
  ServerCommand.runAll,
];

/** Resolves to `undefined` if the user cancels a prompt. */
export async function executeCommand(
  command: string,
  givenArguments: unknown[],
  packages: Package[],
  sendCommand: (args: unknown[]) => Promise<unknown>,
): Promise<unknown> {
  let args: unknown[] | undefined = givenArguments;
  if (args.length === 0 && [...fileCommands, ...packageCommands].includes(command)) {
    const uri = await (fileCommands.includes(command)
      ? selectFile(packages, command !== ServerCommand.addGate)
      : selectPackage(packages));
    args = uri && [uri];
  }
  const form = entryForms[command];
  if (args && form) args = await promptForFields(form, args);
  if (!args) return undefined;

  if (runCommands.includes(command)) await saveInputs();
  const response = await sendCommand(
    args.map((value) => (value instanceof vscode.Uri ? value.toString() : value)),
  );
  if (form) {
    const entry = response as Location;
    await saveDocument(await vscode.workspace.openTextDocument(vscode.Uri.parse(entry.uri)));
    showInformation(form.confirmation, { "Show Entry": () => showLocation(entry) });
  }
  return response;
}

/** Saves the modified documents that a run reads from disk. Other documents stay unsaved. */
export async function saveInputs(): Promise<void> {
  const inputs = vscode.workspace.textDocuments.filter(
    (document) => document.isDirty && document.uri.scheme === "file" && isRunInput(document),
  );
  await Promise.all(inputs.map(saveDocument));
}

/** `save` resolves early if another save is in progress, as the Testing view's is during a run. */
async function saveDocument(document: vscode.TextDocument): Promise<void> {
  const deadline = Date.now() + SAVE_TIMEOUT_MS;
  const { version } = document;
  await document.save();
  while (document.isDirty && document.version === version) {
    if (Date.now() > deadline) throw new Error(`cannot save ${path.basename(document.fileName)}`);
    await sleep(SAVE_POLL_INTERVAL_MS);
  }
}

function isRunInput({ languageId, fileName }: vscode.TextDocument): boolean {
  return languageId === "dart" || [MANIFEST, "pubspec.yaml"].includes(path.basename(fileName));
}

/** Returns the active Dart file, or else opens the library file that the user picks. */
async function selectFile(
  packages: Package[],
  acceptsManifest: boolean,
): Promise<vscode.Uri | undefined> {
  const active = vscode.window.activeTextEditor?.document;
  const isManifest = acceptsManifest && path.basename(active?.fileName ?? "") === MANIFEST;
  if (active?.uri.scheme === "file" && (active.languageId === "dart" || isManifest)) {
    return active.uri;
  }
  const searches = packages.map(({ root }) =>
    vscode.workspace.findFiles(
      new vscode.RelativePattern(vscode.Uri.parse(root), "lib/**/*.dart"),
      "**/*.{g,freezed,gr,mocks}.dart",
    ),
  );
  const items = (await Promise.all(searches))
    .flat()
    .map((uri) => ({ label: escapeIcons(vscode.workspace.asRelativePath(uri)), uri }))
    .sort((a, b) => a.label.localeCompare(b.label));
  const item = await vscode.window.showQuickPick(items, { placeHolder: "Select a Dart file" });
  if (item) await vscode.window.showTextDocument(item.uri);
  return item?.uri;
}

/** Returns a URI in the package of the active file, in the only package, or in a picked one. */
async function selectPackage(packages: Package[]): Promise<vscode.Uri | undefined> {
  const items = packages.map(({ name, root }) => {
    const uri = vscode.Uri.parse(root);
    return { label: escapeIcons(name), description: vscode.workspace.asRelativePath(uri), uri };
  });
  const active = vscode.window.activeTextEditor?.document.uri;
  const containsActiveFile = ({ uri }: { uri: vscode.Uri }) =>
    active?.scheme === "file" && active.fsPath.startsWith(uri.fsPath + path.sep);
  if (items.some(containsActiveFile)) return active;
  if (items.length === 1) return items[0]?.uri;
  return (await vscode.window.showQuickPick(items, { placeHolder: "Select a package" }))?.uri;
}

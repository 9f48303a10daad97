// Notifications. VS Code truncates one to a single line unless it has a button.

import * as vscode from "vscode";
import { MessageType, type Location } from "vscode-languageclient/node";
import type { RunMessage } from "./protocol";

/** By button title. */
type Actions = Record<string, () => unknown>;

export const showLogAction: Actions = {
  "Show Log": () => vscode.commands.executeCommand("dartGates.showLog"),
};

export function showInformation(message: string, actions: Actions = {}): void {
  void showNotification(vscode.window.showInformationMessage, message, actions);
}

export function showWarning(message: string, actions = showLogAction): void {
  void showNotification(vscode.window.showWarningMessage, message, actions);
}

export function showRunMessage({ type, message, location }: RunMessage): void {
  const showProblems = () => vscode.commands.executeCommand("workbench.action.problems.focus");
  const actions: Actions = location
    ? { "Go to Failure": () => showLocation(location) }
    : { "Show Problems": showProblems };
  if (type === MessageType.Info) showInformation(message, actions);
  else showWarning(message, { ...actions, ...showLogAction });
}

export async function showLocation({ uri, range: { start } }: Location): Promise<void> {
  const selection = new vscode.Range(start.line, start.character, start.line, start.character);
  await vscode.window.showTextDocument(vscode.Uri.parse(uri), { selection });
}

async function showNotification(
  show: (message: string, ...titles: string[]) => Thenable<string | undefined>,
  message: string,
  actions: Actions,
): Promise<void> {
  // A notification renders `[text](command:…)` as a link, and `message` may quote a test's name.
  const text = message.replaceAll("](", "]\u200b(");
  const title = await show(`Dart Gates: ${text}`, ...Object.keys(actions));
  if (title !== undefined) await actions[title]?.();
}

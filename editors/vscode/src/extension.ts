// Connects the server to VS Code. In an untrusted workspace VS Code does not load this file.

import * as vscode from "vscode";
import { showMenu, showMenuCommand } from "./menu";
import { Server } from "./server";
import { affectsServerSettings, toggleRunOnSave } from "./settings";
import { StatusBar } from "./statusBar";
import { TestingView } from "./testing/view";

let activeServer: Server | undefined;

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const server = new Server(context.extensionPath);
  const statusBar = new StatusBar();
  activeServer = server;

  context.subscriptions.push(
    statusBar,
    new TestingView(server),
    server.onStatus((status) => {
      statusBar.update(status);
      setContext("dartGates.hasPackages", status.packages.length > 0);
      setContext(
        "dartGates.hasManifest",
        status.packages.some(({ manifest }) => manifest !== null),
      );
    }),
    vscode.workspace.onDidChangeConfiguration(async (change) => {
      if (change.affectsConfiguration("dartGates.serverPath")) await server.restart();
      else if (affectsServerSettings(change)) await server.sendSettings();
    }),
    // The first workspace folder is the base of a relative SDK path.
    vscode.workspace.onDidChangeWorkspaceFolders(() => server.sendSettings()),
    vscode.commands.registerCommand("dartGates.openWalkthrough", () =>
      openWalkthrough(`${context.extension.id}#start`),
    ),
    vscode.commands.registerCommand(showMenuCommand, () => showMenu(server.packages)),
    vscode.commands.registerCommand("dartGates.toggleRunOnSave", toggleRunOnSave),
    vscode.commands.registerCommand("dartGates.restart", () => server.restart()),
    vscode.commands.registerCommand("dartGates.showLog", () => {
      server.log.show();
    }),
  );
  await server.restart();
}

export async function deactivate(): Promise<void> {
  await activeServer?.stop();
}

async function openWalkthrough(id: string): Promise<void> {
  // VS Code registers walkthroughs on first use, too late to open one with that same command. This
  // use has no other effect: it is rejected, since no step has the id.
  await vscode.commands
    .executeCommand("welcome.markStepIncomplete", id)
    .then(undefined, () => undefined);
  await vscode.commands.executeCommand("workbench.action.openWalkthrough", id);
}

function setContext(key: string, value: boolean): void {
  void vscode.commands.executeCommand("setContext", key, value);
}

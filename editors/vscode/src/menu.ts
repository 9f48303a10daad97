// The quick pick that a click on the status bar item opens.

import * as vscode from "vscode";
import { ServerCommand, type Package } from "./protocol";
import { getServerSettings } from "./settings";

export const showMenuCommand = "dartGates.showMenu";

export async function showMenu(packages: Package[]): Promise<void> {
  const isRunning = packages.some(({ running }) => running);
  const gateItems = [
    { label: "$(run-all) Run All", command: ServerCommand.runAll },
    { label: "$(run-coverage) Run Coverage", command: ServerCommand.runCoverage },
  ];
  const clearItem = {
    label: "$(clear-all) Clear Results Outside Gates",
    command: ServerCommand.clearResults,
  };
  const cancelItem = { label: "$(debug-stop) Cancel Run", command: ServerCommand.cancel };
  const toggleLabel = `Turn Run on Save ${getServerSettings().runOnSave ? "Off" : "On"}`;
  const selectedItem = await vscode.window.showQuickPick(
    [
      ...(isRunning ? [cancelItem] : []),
      ...(packages.some(({ manifest }) => manifest !== null) ? gateItems : []),
      { label: "$(file-code) Mutate This File", command: ServerCommand.mutateFile },
      { label: "$(git-compare) Mutate Changed Lines", command: ServerCommand.mutateChangedLines },
      { label: "$(package) Mutate Package", command: ServerCommand.mutatePackage },
      ...(packages.some(({ files }) => files.length > 0) ? [clearItem] : []),
      { label: `$(save) ${toggleLabel}`, command: "dartGates.toggleRunOnSave" },
      { label: "$(error) Show Problems", command: "workbench.action.problems.focus" },
      { label: "$(beaker) Show Mutants", command: "workbench.view.testing.focus" },
      { label: "$(output) Show Log", command: "dartGates.showLog" },
    ],
    { title: "Dart Gates" },
  );
  if (selectedItem) await vscode.commands.executeCommand(selectedItem.command);
}

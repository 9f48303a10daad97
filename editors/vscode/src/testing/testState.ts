// Maps the results of files and mutants to VS Code's test states: a killed mutant passes.

import * as vscode from "vscode";
import type { FileStatus, Mutant } from "../protocol";
import { formatCount } from "../format";

export function formatMutantStatus({ allowed, status }: Mutant): string {
  return allowed ? "allowed" : status.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase();
}

export function reportMutant(run: vscode.TestRun, item: vscode.TestItem, mutant: Mutant): void {
  // No message: VS Code would render it in the editor, duplicating the diagnostic.
  if (mutant.killed === false) run.failed(item, []);
  else if (mutant.killed) run.passed(item);
  else run.skipped(item);
}

export function reportFile(run: vscode.TestRun, item: vscode.TestItem, file: FileStatus): void {
  const message = `The Problems view lists this gate's ${formatCount(file.errors, "problem")}.`;
  if (file.failure !== null) run.errored(item, new vscode.TestMessage(file.failure));
  else if (file.errors > 0) run.failed(item, new vscode.TestMessage(message));
  else run.passed(item);
}

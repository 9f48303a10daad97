// Converts a gate's coverage to the types of VS Code's coverage view.

import * as vscode from "vscode";
import type { FileDetails, FileStatus } from "../protocol";

export class GateCoverage extends vscode.FileCoverage {
  readonly statements: vscode.StatementCoverage[];

  constructor(gate: FileStatus, { lines, branches }: FileDetails) {
    super(
      vscode.Uri.parse(gate.uri),
      new vscode.TestCoverageCount(lines.filter(({ hit }) => hit).length, lines.length),
      new vscode.TestCoverageCount(branches.filter(({ taken }) => taken).length, branches.length),
    );
    // The Dart VM also reports branches on lines that have no hit count, such as `} else {`.
    const hitsByLine = new Map([
      ...branches.map(({ line, taken }) => [line, taken] as const),
      ...lines.map(({ line, hit }) => [line, hit] as const),
    ]);
    this.statements = Array.from(hitsByLine, ([line, hit]) => {
      const position = new vscode.Position(line, 0);
      const lineBranches = branches
        .filter((branch) => branch.line === line)
        .map(({ taken }) => new vscode.BranchCoverage(taken, position));
      return new vscode.StatementCoverage(hit, position, lineBranches);
    });
  }
}

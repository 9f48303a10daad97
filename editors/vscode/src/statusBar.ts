// The status bar item: a summary of all gates or, without a manifest, of the mutated files.

import * as vscode from "vscode";
import { showMenuCommand } from "./menu";
import type { Package, Status } from "./protocol";
import { formatCount, formatCoverageSummary, escapeIcons } from "./format";

const MAX_TOOLTIP_FILES = 12;

export class StatusBar implements vscode.Disposable {
  private readonly item = vscode.window.createStatusBarItem(
    "status",
    vscode.StatusBarAlignment.Left,
  );

  constructor() {
    this.item.name = "Dart Gates";
    this.item.command = showMenuCommand;
  }

  update({ packages }: Status): void {
    if (packages.length === 0) {
      this.item.hide();
      return;
    }
    const hasManifest = packages.some(({ manifest }) => manifest !== null);
    const [icon, state] = packages.some(({ running }) => running)
      ? ["sync~spin", "running"]
      : (hasManifest ? getGatesState : getFilesState)(packages);
    const label = `${hasManifest ? "Gates" : "Mutants"}: ${state}`;
    this.item.text = `$(${icon}) ${label}`;
    this.item.accessibilityInformation = { label, role: "button" };
    this.item.tooltip = formatTooltip(packages);
    this.item.show();
  }

  dispose(): void {
    this.item.dispose();
  }
}

function getFilesState(packages: Package[]): [icon: string, state: string] {
  const files = packages.flatMap(({ files }) => files);
  const survivorCount = sumCounts(files.map(({ mutation }) => mutation?.survivors ?? 0));
  if (files.length === 0) return ["beaker", "not run"];
  if (files.some(({ failure }) => failure !== null)) return ["warning", "errored"];
  if (survivorCount > 0) return ["info", formatCount(survivorCount, "survivor")];
  if (files.some(({ mutation }) => mutation?.stale)) return ["history", "out of date"];
  return ["pass", "no survivors"];
}

function getGatesState(packages: Package[]): [icon: string, state: string] {
  const gates = packages.flatMap(({ gates }) => gates);
  const errorCount = sumCounts(packages.map(({ errors }) => errors));
  const survivorCount = sumCounts(gates.map(({ mutation }) => mutation?.survivors ?? 0));
  if (errorCount > 0) {
    return [
      "error",
      formatCount(errorCount, errorCount === survivorCount ? "survivor" : "problem"),
    ];
  }
  if (gates.some(({ mutation }) => mutation?.stale)) return ["history", "out of date"];
  if (gates.some(({ coverage }) => coverage?.stale)) return ["history", "coverage out of date"];
  const gatesWithoutResults = gates.filter(({ coverage, mutation }) => !coverage || !mutation);
  if (gatesWithoutResults.length > 0)
    return ["circle-large-outline", `${gatesWithoutResults.length} to run`];
  return ["pass", `${gates.length} passing`];
}

/** Returns plain text, so that no file name is parsed as Markdown. Failing gates sort first. */
function formatTooltip(packages: Package[]): string {
  const lines = packages
    .flatMap(({ name, gates, files }) => [
      ...gates.map((file) => ({ name, file, detail: formatCoverageSummary(file) })),
      ...files.map((file) => ({ name, file, detail: "not a gate" })),
    ])
    .sort((a, b) => b.file.errors - a.file.errors)
    .map(({ name, file, detail }) => {
      const label = packages.length > 1 ? `${name}: ${file.path}` : file.path;
      return `${label} · ${file.label} · ${detail}`;
    });
  const omittedCount = lines.splice(MAX_TOOLTIP_FILES).length;
  if (omittedCount > 0) lines.push(`and ${omittedCount} more`);
  return escapeIcons(lines.join("\n")) || "Run mutation tests";
}

function sumCounts(counts: number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

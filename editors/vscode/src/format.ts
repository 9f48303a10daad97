// Formats the server's results for display.

import type { FileStatus } from "./protocol";

export function formatCount(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatCoverageSummary({ coverage }: FileStatus): string {
  if (coverage === null) return "no coverage yet";
  const { lines, linesHit, branches, branchesTaken, stale } = coverage;
  const counts = `${linesHit}/${lines} lines, ${branchesTaken}/${branches} branches`;
  return stale ? `${counts}, out of date` : counts;
}

/** Prevents VS Code from rendering `$(name)` in `text` as an icon. */
export function escapeIcons(text: string): string {
  return text.replaceAll("$(", "$\u200b(");
}

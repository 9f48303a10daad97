// Helpers for executable lookup, process listing and polling.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

/** Only a failing test reaches this timeout, so it is long enough for a loaded machine. */
export const TIMEOUT_MS = 60_000;

/** Retries `assertion` until it stops throwing. Rethrows its error after `TIMEOUT_MS`. */
export async function waitUntil(assertion: () => unknown): Promise<void> {
  const deadline = Date.now() + TIMEOUT_MS;
  for (;;) {
    try {
      await assertion();
      return;
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/** Returns the command lines that contain `text`. */
export function findProcesses(text: string): string[] {
  const listing = execFileSync("ps", ["-A", "-ww", "-o", "args="], { encoding: "utf8" });
  return listing.split("\n").filter((line) => line.includes(text));
}

/** Kills the only process whose command line starts with `directory` and ends with `suffix`. */
export function killProcess(directory: string, suffix: string): void {
  const listing = execFileSync("ps", ["-A", "-ww", "-o", "pid=,args="], { encoding: "utf8" });
  const lines = listing
    .split("\n")
    .filter((it) => it.includes(` ${directory}/`) && it.endsWith(suffix));
  assert.equal(lines.length, 1);
  process.kill(Number.parseInt(lines.join()), "SIGKILL");
}

export function findOnPath(name: string): string {
  const directories = (process.env.PATH ?? "").split(path.delimiter);
  const executable = directories.map((directory) => path.join(directory, name)).find(existsSync);
  assert.ok(executable, `${name} is not on PATH`);
  return realpathSync(executable);
}

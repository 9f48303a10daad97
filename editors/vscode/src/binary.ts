// Finds the dart-gates binary.

import { accessSync, chmodSync, constants, statSync } from "node:fs";
import path from "node:path";
import { getConfiguredServerPath } from "./settings";

const EXECUTABLE_SUFFIX = process.platform === "win32" ? ".exe" : "";

/** Returns the absolute path of the binary. Throws if `dartGates.serverPath` is invalid. */
export function findBinary(extensionPath: string): string {
  const serverPath = getConfiguredServerPath();
  if (serverPath === null) return prepareBundledBinary(extensionPath);
  const binary = listCandidatePaths(serverPath).find(isExecutable);
  if (binary === undefined) {
    throw new Error(
      `dartGates.serverPath "${serverPath}" names no executable, by absolute path or on PATH.`,
    );
  }
  return binary;
}

function prepareBundledBinary(extensionPath: string): string {
  const binary = path.join(extensionPath, "dist", `dart-gates${EXECUTABLE_SUFFIX}`);
  // A .vsix that was packed on Windows has no executable bits.
  if (!isExecutable(binary)) chmodSync(binary, 0o755);
  return binary;
}

/** Excludes relative paths, which would let the open repository supply the binary. */
function listCandidatePaths(serverPath: string): string[] {
  const isBareName = path.basename(serverPath) === serverPath;
  const searchDirectories = (process.env.PATH ?? "").split(path.delimiter);
  return (
    isBareName
      ? searchDirectories.map((directory) => path.join(directory, serverPath))
      : [serverPath]
  )
    .filter((file) => path.isAbsolute(file))
    .flatMap((file) => [file, file + EXECUTABLE_SUFFIX]);
}

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

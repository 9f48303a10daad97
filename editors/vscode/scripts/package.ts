// Builds the .vsix with the server binary bundled. Arguments, such as --target, are passed to
// `vsce package`.

import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdirSync, rmSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build } from "esbuild";

const extensionRoot = path.dirname(import.meta.dirname);
const repositoryRoot = path.join(extensionRoot, "../..");
const outputDirectory = path.join(extensionRoot, "dist");
const vsceArguments = process.argv.slice(2);

function getBinaryName(platform: string): string {
  return platform.startsWith("win32") ? "dart-gates.exe" : "dart-gates";
}

function parseTargetPlatform(): string {
  const { values } = parseArgs({
    options: { target: { type: "string", short: "t" } },
    strict: false,
  });
  return typeof values.target === "string" ? values.target : process.platform;
}

function findOrBuildBinary(): string {
  const { DART_GATES_BINARY, CARGO_TARGET_DIR, INIT_CWD } = process.env;
  // npm changes the working directory; INIT_CWD is the one in which it was invoked.
  if (DART_GATES_BINARY) return path.resolve(INIT_CWD ?? ".", DART_GATES_BINARY);
  execFileSync("cargo", ["build", "--release", "--locked"], {
    cwd: repositoryRoot,
    stdio: "inherit",
  });
  const targetDirectory = path.resolve(repositoryRoot, CARGO_TARGET_DIR ?? "target");
  return path.join(targetDirectory, "release", getBinaryName(process.platform));
}

rmSync(outputDirectory, { recursive: true, force: true });
mkdirSync(outputDirectory);
mkdirSync(path.join(extensionRoot, "build"), { recursive: true });

const bundledBinary = path.join(outputDirectory, getBinaryName(parseTargetPlatform()));
copyFileSync(findOrBuildBinary(), bundledBinary);
chmodSync(bundledBinary, 0o755);
copyFileSync(
  path.join(repositoryRoot, "schema/test-gates.schema.json"),
  path.join(outputDirectory, "test-gates.schema.json"),
);
copyFileSync(path.join(repositoryRoot, "LICENSE"), path.join(extensionRoot, "LICENSE"));

await build({
  entryPoints: [path.join(extensionRoot, "src/extension.ts")],
  outfile: path.join(outputDirectory, "extension.cjs"),
  bundle: true,
  minify: true,
  external: ["vscode"],
  platform: "node",
  // The Node.js version embedded in the oldest VS Code that `engines.vscode` accepts.
  target: "node20",
});

const vsce = fileURLToPath(import.meta.resolve("@vscode/vsce/vsce"));
execFileSync(
  process.execPath,
  [vsce, "package", "--no-dependencies", "--allow-missing-repository", ...vsceArguments],
  { cwd: extensionRoot, stdio: "inherit" },
);
